add_custom_target(consumers_inputs ALL)
add_dependencies(consumers_inputs amalgamation digest)
foreach(way shared static absolute_libdir subproject amalgamation)
    add_test(NAME consumers.${way} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run"
             ${way} ${PROJECT_VERSION} "${PROJECT_BINARY_DIR}")
    set_tests_properties(consumers.${way} PROPERTIES LABELS linking)
endforeach()
# Both install this tree, and so write its manifest.
set_tests_properties(consumers.shared PROPERTIES DEPENDS install)
