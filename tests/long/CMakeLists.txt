# Built with the tests, so that it cannot rot, but started only by ./run.
add_executable(soak soak.c)
target_link_libraries(soak PRIVATE kapasite_test_support)
