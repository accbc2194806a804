# Finds a library that only the command needs, or stops and names its package.
function(kapasite_command_needs name header library package)
    find_path(KAPASITE_${name}_INCLUDE_DIR ${header} DOC "The folder that holds ${header}")
    find_library(KAPASITE_${name}_LIBRARY ${library} DOC "The ${library} library")
    if(NOT KAPASITE_${name}_INCLUDE_DIR OR NOT KAPASITE_${name}_LIBRARY)
        message(SEND_ERROR "The kapasite command needs lib${library} (Debian: ${package})")
        return()
    endif()
    target_include_directories(kapasite_command_parts SYSTEM PUBLIC "${KAPASITE_${name}_INCLUDE_DIR}")
    target_link_libraries(kapasite_command_parts PUBLIC "${KAPASITE_${name}_LIBRARY}")
endfunction()

# Everything but main(), so that fuzzers can link the parsers.
file(GLOB_RECURSE parts CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM parts "${CMAKE_CURRENT_SOURCE_DIR}/main.c")
add_library(kapasite_command_parts STATIC ${parts})
kapasite_compile_as_source(kapasite_command_parts)
target_include_directories(kapasite_command_parts PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(kapasite_command_parts PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64)

target_link_libraries(kapasite_command_parts PUBLIC kapasite::kapasite Threads::Threads m)
kapasite_command_needs(ARCHIVE archive.h archive libarchive-dev)
kapasite_command_needs(CSV csv.h csv libcsv-dev)
kapasite_command_needs(JANSSON jansson.h jansson libjansson-dev)
kapasite_command_needs(YAJL yajl/yajl_parse.h yajl libyajl-dev)
kapasite_command_needs(YAML yaml.h yaml libyaml-dev)

add_executable(kapasite_command main.c)
kapasite_compile_as_source(kapasite_command)
target_link_libraries(kapasite_command PRIVATE kapasite_command_parts)

# The library is found from the command's own place, so a prefix can be moved.
file(RELATIVE_PATH library_folder "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(kapasite_command PROPERTIES
    OUTPUT_NAME kapasite INSTALL_RPATH "$ORIGIN/${library_folder}")

install(TARGETS kapasite_command RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
