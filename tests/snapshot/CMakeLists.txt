foreach(suite faults files round_trip running_cache)
    kapasite_add_suite(snapshot_${suite} test_${suite}.c)
endforeach()

add_executable(snapshot_sample sample.c)
target_link_libraries(snapshot_sample PRIVATE kapasite_test_support)
# A release saved this file. It must open for ever, so it is never made again.
add_test(NAME snapshot_version_1
         COMMAND snapshot_sample check "${CMAKE_CURRENT_SOURCE_DIR}/version1.snapshot")
if(NOT CMAKE_CROSSCOMPILING)
    kapasite_add_script(snapshot_specification test_specification.py $<TARGET_FILE:snapshot_sample>)
endif()

# ../platforms/run carries own.snapshot to another platform's folder, as foreign.snapshot.
add_custom_target(save_snapshot COMMAND snapshot_sample save own.snapshot)
add_custom_target(check_foreign_snapshot COMMAND snapshot_sample check foreign.snapshot)
