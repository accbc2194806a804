# The library, its headers and licences, and the files by which CMake and pkg-config find them.
# Each of those files finds the rest from its own place, so a prefix can be moved.
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/kapasite")
install(TARGETS kapasite EXPORT kapasite)
install(DIRECTORY include/kapasite TYPE INCLUDE)
install(FILES LICENSE "${kapasite_xxhash_folder}/LICENSE.xxhash" TYPE DOC)

include(cmake/Cdef.cmake)
kapasite_write_cdef("${PROJECT_BINARY_DIR}/kapasite.cdef")
install(FILES "${PROJECT_BINARY_DIR}/kapasite.cdef" DESTINATION "${CMAKE_INSTALL_DATADIR}/kapasite")

install(EXPORT kapasite NAMESPACE kapasite:: FILE kapasite-targets.cmake
        DESTINATION "${package_folder}")
write_basic_package_version_file(kapasite-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_file(cmake/kapasite-config.cmake.in kapasite-config.cmake @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/kapasite-config.cmake"
              "${PROJECT_BINARY_DIR}/kapasite-config-version.cmake"
        DESTINATION "${package_folder}")

file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
string(REGEX REPLACE "/$" "" pc_to_prefix "${pc_to_prefix}")
file(RELATIVE_PATH prefix_to_headers "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
set(pc_private_libraries "-lm")
if(NOT WIN32)
    string(APPEND pc_private_libraries " -pthread")
endif()
set(pc_libraries "-lkapasite")
if(NOT BUILD_SHARED_LIBS)
    # With no shared object to choose, a link must work without --static too.
    string(APPEND pc_libraries " ${pc_private_libraries}")
endif()
configure_file(cmake/kapasite.pc.in kapasite.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/kapasite.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
