find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

foreach(suite examples latency_files output pool redis replay trace_files)
    add_test(NAME command_${suite}
        COMMAND Python3::Interpreter -B -m unittest test_${suite}
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    set_tests_properties(command_${suite} PROPERTIES
        ENVIRONMENT "KAPASITE_COMMAND=$<TARGET_FILE:kapasite_command>")
endforeach()
