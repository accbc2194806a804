find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# kapasite_add_suite(<name> <sources>...): a cmocka program, linked as users link the library.
function(kapasite_add_suite name)
    add_executable(test_${name} ${ARGN})
    target_include_directories(test_${name} PRIVATE
        "${PROJECT_SOURCE_DIR}/tests" "${PROJECT_SOURCE_DIR}/lib")
    target_include_directories(test_${name} SYSTEM PRIVATE "${KAPASITE_XXHASH_INCLUDE_DIR}")
    target_compile_options(test_${name} PRIVATE -Wall -Wextra -ffp-contract=off)
    target_link_libraries(test_${name} PRIVATE kapasite::kapasite PkgConfig::CMOCKA m)
    add_test(NAME ${name} COMMAND test_${name})
endfunction()

add_subdirectory(core)
add_subdirectory(pool)
add_subdirectory(ttl)
if(KAPASITE_BUILD_COMMAND)
    add_subdirectory(command)
endif()
