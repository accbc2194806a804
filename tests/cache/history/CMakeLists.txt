# Histories of calls, and a soak. tests/long/cache runs these for longer.
set(checker history.c key_model.c recorder.c)
set(suites cache_linearizable cache_soak)
kapasite_add_suite(cache_linearizable test_linearizable.c ${checker})
kapasite_add_suite(cache_soak test_soak.c)
if(has_shared_caches)
    target_compile_definitions(test_cache_linearizable PRIVATE HAS_SHARED_CACHES)
endif()
# Its own copy of the reads takes the place of the library's. A sanitizer would stop at its races.
if(has_shared_caches AND NOT KAPASITE_AMALGAMATED AND NOT CMAKE_C_FLAGS MATCHES sanitize)
    set(reads read.c fetching.c calls/get.c)
    list(TRANSFORM reads PREPEND "${PROJECT_SOURCE_DIR}/lib/cache/")
    set_source_files_properties(${reads} PROPERTIES COMPILE_OPTIONS -O2)
    kapasite_add_suite(cache_read_races test_read_races.c ${checker} ${reads})
    kapasite_link_internals(test_cache_read_races)
    target_compile_definitions(test_cache_read_races PRIVATE KAPASITE_READ_HOOK=pause_reader
        $<TARGET_PROPERTY:kapasite,COMPILE_DEFINITIONS>)
    list(APPEND suites cache_read_races)
endif()
# A failure on any thread ends the program, and a hang is a failure.
set_tests_properties(${suites} PROPERTIES ENVIRONMENT CMOCKA_TEST_ABORT=1 TIMEOUT 600)
