add_library(kapasite)
add_library(kapasite::kapasite ALIAS kapasite)

if(KAPASITE_AMALGAMATED)
    # With none of the flags below, as in a user's own build.
    target_sources(kapasite PRIVATE "${kapasite_amalgamation}/kapasite.c")
    add_dependencies(kapasite amalgamation)
    kapasite_warn(kapasite)
else()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    target_sources(kapasite PRIVATE ${sources})
    kapasite_compile_as_source(kapasite)
    # Pairing two counters in a vector stalls the load that follows a store to either one.
    target_compile_options(kapasite PRIVATE -fno-tree-slp-vectorize)
    if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
        target_compile_options(kapasite PRIVATE -fno-plt)
    endif()
endif()
set_target_properties(kapasite PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
    C_VISIBILITY_PRESET hidden DEFINE_SYMBOL KAPASITE_BUILDING_SHARED POSITION_INDEPENDENT_CODE ON)
target_include_directories(kapasite
    PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
           "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>"
    PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(kapasite SYSTEM PRIVATE "${kapasite_xxhash_folder}")
target_link_libraries(kapasite PRIVATE m)
if(NOT WIN32)
    # For locks alone. It adds nothing where the C library has them, as musl and glibc 2.34 do.
    target_link_libraries(kapasite PRIVATE Threads::Threads)
endif()
if(KAPASITE_ASSERTIONS)
    target_compile_definitions(kapasite PRIVATE KAPASITE_ASSERTIONS)
endif()
if(KAPASITE_PORTABLE)
    target_compile_definitions(kapasite PRIVATE KAPASITE_PORTABLE)
endif()
if(BUILD_SHARED_LIBS AND NOT WIN32 AND NOT APPLE)
    set(symbol_map "${PROJECT_SOURCE_DIR}/cmake/kapasite.map")
    target_link_options(kapasite PRIVATE "LINKER:--version-script=${symbol_map}")
    set_target_properties(kapasite PROPERTIES LINK_DEPENDS "${symbol_map}")
endif()
