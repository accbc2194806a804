foreach(suite reference_model known_answers exact_cases studies findings properties bad_input)
    kapasite_add_suite(pool_${suite} ${suite}.c)
endforeach()
