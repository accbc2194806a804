foreach(suite faults replay sizing)
    kapasite_add_suite(replay_${suite} test_${suite}.c)
endforeach()
