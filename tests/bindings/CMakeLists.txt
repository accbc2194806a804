enable_language(CXX)
separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
foreach(way exceptions no-exceptions)
    kapasite_add_suite(bindings.cpp_${way} wrapper.cpp)
    target_compile_features(test_bindings.cpp_${way} PRIVATE cxx_std_17)
    target_compile_options(test_bindings.cpp_${way} PRIVATE ${flags} -O0 -f${way})
    target_link_options(test_bindings.cpp_${way} PRIVATE ${flags})
endforeach()

# The system's packages serve the system's Python, which may not be the first on the path.
execute_process(COMMAND "${KAPASITE_PYTHON}" -c "import cffi" RESULT_VARIABLE lacks_cffi ERROR_QUIET)
if(lacks_cffi)
    set(KAPASITE_PYTHON /usr/bin/python3)
endif()
set(installed "${test_prefix}/${CMAKE_INSTALL_DATADIR}/kapasite/kapasite.cdef"
              "${test_prefix}/${CMAKE_INSTALL_LIBDIR}/libkapasite.so.1")
kapasite_add_script(bindings.cffi through_cffi.py ${installed})
add_test(NAME bindings.luajit
         COMMAND luajit "${CMAKE_CURRENT_SOURCE_DIR}/through_luajit.lua" ${installed})
set_tests_properties(bindings.cffi bindings.luajit PROPERTIES
    FIXTURES_REQUIRED installed LABELS linking)
