# These look at the cache's own structures, and need Linux. tests/long/cache runs them for longer.
set(suites kills model)
# Stepping through each instruction is bearable only in optimised code, with no sanitizer.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT CMAKE_C_FLAGS MATCHES sanitize)
    list(APPEND suites steps)
endif()
# glibc copies with an instruction that takes a step for each byte, unless told not to.
set(copying glibc.cpu.x86_rep_movsb_threshold=1000000:glibc.cpu.x86_rep_stosb_threshold=1000000)
foreach(suite IN LISTS suites)
    kapasite_add_suite(cache_${suite} test_${suite}.c invariants.c ../../ttl/invariants.c)
    kapasite_link_internals(test_cache_${suite})
    set_tests_properties(cache_${suite} PROPERTIES TIMEOUT 600
        ENVIRONMENT "CMOCKA_TEST_ABORT=1;GLIBC_TUNABLES=${copying};LD_BIND_NOW=1")
endforeach()
