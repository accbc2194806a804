foreach(suite calls changes fetch limits pins upkeep)
    kapasite_add_suite(cache_${suite} test_${suite}.c)
    # A failure on any thread ends the program, and a hang is a failure.
    set_tests_properties(cache_${suite} PROPERTIES ENVIRONMENT CMOCKA_TEST_ABORT=1 TIMEOUT 600)
endforeach()
add_subdirectory(history)
