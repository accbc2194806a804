foreach(suite curves known_answers exact_cases properties studies bad_input)
    kapasite_add_suite(service_${suite} ${suite}.c)
endforeach()
kapasite_add_suite(service_plain_model agreement.c plain_model.c)
