kapasite_add_suite(threads parallel_handles.c ../platforms/digest.c)
