# These look at the cache's own structures, and need Linux. tests/long/cache runs them for longer.
foreach(suite kills model steps)
    kapasite_add_suite(cache_${suite} test_${suite}.c invariants.c ../../ttl/invariants.c)
    kapasite_link_internals(test_cache_${suite})
    set_tests_properties(cache_${suite} PROPERTIES ENVIRONMENT CMOCKA_TEST_ABORT=1 TIMEOUT 600)
endforeach()
# glibc copies with an instruction that takes a step for each byte, unless told not to.
set(copying glibc.cpu.x86_rep_movsb_threshold=1000000:glibc.cpu.x86_rep_stosb_threshold=1000000)
set_property(TEST cache_steps APPEND PROPERTY ENVIRONMENT GLIBC_TUNABLES=${copying} LD_BIND_NOW=1)
