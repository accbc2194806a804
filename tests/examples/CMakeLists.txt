# Builds the examples against the installed library, with this tree's flags, and runs each.
set(tree "${CMAKE_CURRENT_BINARY_DIR}/tree")
add_test(NAME examples.build COMMAND "${CMAKE_CTEST_COMMAND}"
    --build-and-test "${PROJECT_SOURCE_DIR}/examples" "${tree}"
    --build-generator "${CMAKE_GENERATOR}" --build-noclean
    --build-options "-DCMAKE_PREFIX_PATH=${test_prefix}"
                    "-DCMAKE_C_FLAGS=${CMAKE_C_FLAGS}" "-DCMAKE_CXX_FLAGS=${CMAKE_C_FLAGS}")
set_tests_properties(examples.build PROPERTIES FIXTURES_REQUIRED installed FIXTURES_SETUP examples)

include("${PROJECT_SOURCE_DIR}/examples/programs.cmake")
file(GLOB published CONFIGURE_DEPENDS *.rows)
foreach(name IN LISTS example_names)
    set(rows "${CMAKE_CURRENT_SOURCE_DIR}/${name}.rows")
    if(rows IN_LIST published)
        list(REMOVE_ITEM published "${rows}")
        kapasite_add_script(examples.${name} check_rows.py "${rows}" -- "${tree}/${name}")
    elseif(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
        kapasite_add_script(examples.${name} test_${name}.py "${tree}/${name}")
    else()
        add_test(NAME examples.${name} COMMAND "${tree}/${name}")
    endif()
    set_tests_properties(examples.${name} PROPERTIES FIXTURES_REQUIRED examples)
endforeach()
if(published)
    message(FATAL_ERROR "No example prints ${published}")
endif()

kapasite_add_script(examples.checker test_check_rows.py)
