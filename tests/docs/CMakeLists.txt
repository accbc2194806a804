separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
kapasite_add_script(docs.programs check_programs.py
    "${test_prefix}/${CMAKE_INSTALL_INCLUDEDIR}" "${test_prefix}/${CMAKE_INSTALL_LIBDIR}" ${flags})
set_tests_properties(docs.programs PROPERTIES FIXTURES_REQUIRED installed)
kapasite_add_script(docs.manual test_manual.py "${test_prefix}")
set_tests_properties(docs.manual PROPERTIES FIXTURES_REQUIRED installed)
foreach(tutorial IN ITEMS cache capacity)
    kapasite_add_script(docs.${tutorial}_tutorial follow_tutorial.py
        "${PROJECT_SOURCE_DIR}/docs/tutorials/${tutorial}.md" "${test_prefix}/${CMAKE_INSTALL_BINDIR}"
        "${test_prefix}/${CMAKE_INSTALL_LIBDIR}" ${flags})
    set_tests_properties(docs.${tutorial}_tutorial PROPERTIES FIXTURES_REQUIRED installed)
endforeach()
kapasite_add_script(docs.links check_links.py)
