cmake_minimum_required(VERSION 3.21)
project(uses_the_package LANGUAGES C CXX)

foreach(other_major 0.9 2.0)
    find_package(kapasite ${other_major} QUIET)
    if(kapasite_FOUND)
        message(FATAL_ERROR "Version ${kapasite_VERSION} was taken for ${other_major}")
    endif()
endforeach()

find_package(kapasite 1.0 REQUIRED)
include(../programs.cmake)
