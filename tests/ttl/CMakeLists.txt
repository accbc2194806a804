set(suites calls callbacks eviction faults hash heap limits memory model pauses published redis scan
    sizes sweep workload)
# These ask the kernel itself, so an emulator will not do.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SIZEOF_VOID_P EQUAL 8 AND NOT CMAKE_CROSSCOMPILING)
    list(APPEND suites resident suspend)
endif()
foreach(suite IN LISTS suites)
    kapasite_add_suite(ttl_${suite} test_${suite}.c)
endforeach()
target_sources(test_ttl_model PRIVATE model.c invariants.c)
target_sources(test_ttl_memory PRIVATE invariants.c)
foreach(suite hash heap memory model)
    kapasite_link_internals(test_ttl_${suite})
endforeach()
