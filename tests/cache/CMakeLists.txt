set(suites calls changes event_loop fetch limits pins progress purges upkeep)
# These ask much of the kernel itself, so an emulator will not do. They have processes and no
# threads, so ThreadSanitizer has nothing to see in them.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT CMAKE_CROSSCOMPILING_EMULATOR
        AND NOT CMAKE_C_FLAGS MATCHES sanitize=thread)
    set(has_shared_caches ON)
    list(APPEND suites sharing)
    add_subdirectory(inside)
endif()
foreach(suite IN LISTS suites)
    kapasite_add_suite(cache_${suite} test_${suite}.c)
    # A failure on any thread ends the program, and a hang is a failure.
    set_tests_properties(cache_${suite} PROPERTIES ENVIRONMENT CMOCKA_TEST_ABORT=1 TIMEOUT 600)
endforeach()
add_subdirectory(history)
