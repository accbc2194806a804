find_package(PkgConfig REQUIRED)

# Finds a library that only the command needs, or stops and names its package.
function(kapasite_command_needs module least_version package)
    pkg_check_modules(KAPASITE_${module} QUIET IMPORTED_TARGET "${module}>=${least_version}")
    if(NOT KAPASITE_${module}_FOUND)
        message(SEND_ERROR
            "The kapasite command needs ${module} ${least_version} or later (Debian: ${package})")
        return()
    endif()
    target_link_libraries(kapasite_command_parts PUBLIC PkgConfig::KAPASITE_${module})
endfunction()

# Everything but main(), so that fuzzers can link the parsers.
file(GLOB_RECURSE parts CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM parts "${CMAKE_CURRENT_SOURCE_DIR}/main.c")
add_library(kapasite_command_parts STATIC ${parts})
kapasite_compile_as_source(kapasite_command_parts)
target_include_directories(kapasite_command_parts PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(kapasite_command_parts SYSTEM PRIVATE "${kapasite_xxhash_folder}")
target_compile_definitions(kapasite_command_parts PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64)

target_link_libraries(kapasite_command_parts PUBLIC kapasite::kapasite Threads::Threads m)
kapasite_command_needs(libarchive 3.3.3 libarchive-dev)
kapasite_command_needs(zlib 1.2 zlib1g-dev)
kapasite_command_needs(jansson 2.14 libjansson-dev)
kapasite_command_needs(yajl 2.0.4 libyajl-dev)
kapasite_command_needs(yaml-0.1 0.2.2 libyaml-dev)

# libcsv comes with no file for pkg-config.
find_path(KAPASITE_CSV_INCLUDE_DIR csv.h DOC "The folder that holds csv.h")
find_library(KAPASITE_CSV_LIBRARY csv DOC "The csv library")
if(KAPASITE_CSV_INCLUDE_DIR AND KAPASITE_CSV_LIBRARY)
    file(STRINGS "${KAPASITE_CSV_INCLUDE_DIR}/csv.h" csv_is_recent REGEX "define CSV_MAJOR [3-9]")
endif()
if(NOT csv_is_recent)
    message(FATAL_ERROR "The kapasite command needs libcsv 3.0 or later (Debian: libcsv-dev)")
endif()
target_include_directories(kapasite_command_parts SYSTEM PUBLIC "${KAPASITE_CSV_INCLUDE_DIR}")
target_link_libraries(kapasite_command_parts PUBLIC "${KAPASITE_CSV_LIBRARY}")

add_executable(kapasite_command main.c)
kapasite_compile_as_source(kapasite_command)
target_link_libraries(kapasite_command PRIVATE kapasite_command_parts)

# The library is found from the command's own place, so a prefix can be moved.
file(RELATIVE_PATH library_folder "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
if(APPLE)
    set(own_folder "@loader_path")
else()
    set(own_folder "$ORIGIN")
endif()
set_target_properties(kapasite_command PROPERTIES
    OUTPUT_NAME kapasite INSTALL_RPATH "${own_folder}/${library_folder}")

install(TARGETS kapasite_command RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
