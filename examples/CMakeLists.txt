# A project of its own, which uses libkapasite as yours would. Each source file is one program.
cmake_minimum_required(VERSION 3.21)
project(kapasite_examples LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
# A fused multiply-add could change a published figure's last digit.
add_compile_options(-Wall -Wextra -ffp-contract=off)

find_package(kapasite 1.2 REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBUV IMPORTED_TARGET libuv)
if(NOT LIBUV_FOUND)
    message(FATAL_ERROR "The examples need libuv (Debian: libuv1-dev)")
endif()

include(programs.cmake)
foreach(name source IN ZIP_LISTS example_names example_sources)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE kapasite::kapasite Threads::Threads m)
    file(STRINGS ${source} uses_libuv REGEX "^#include <uv.h>")
    if(uses_libuv)
        target_link_libraries(${name} PRIVATE PkgConfig::LIBUV)
    endif()
endforeach()
