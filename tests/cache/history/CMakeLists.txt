# The cache from outside, through its public calls alone. tests/long/cache runs both for longer.
kapasite_add_suite(cache_linearizable test_linearizable.c history.c key_model.c recorder.c)
kapasite_add_suite(cache_soak test_soak.c)
# A failure on any thread ends the program, and a hang is a failure.
set_tests_properties(cache_linearizable cache_soak PROPERTIES
    ENVIRONMENT CMOCKA_TEST_ABORT=1 TIMEOUT 600)
