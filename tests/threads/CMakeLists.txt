find_package(Threads REQUIRED)
kapasite_add_suite(threads parallel_handles.c ../platforms/digest.c)
target_link_libraries(test_threads PRIVATE Threads::Threads)
