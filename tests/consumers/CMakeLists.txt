add_custom_target(consumers_inputs ALL)
add_dependencies(consumers_inputs amalgamation digest)

function(kapasite_add_consumer way)
    add_test(NAME consumers.${way} ${ARGN} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run"
             ${way} ${PROJECT_VERSION} "${PROJECT_BINARY_DIR}")
    set_tests_properties(consumers.${way} PROPERTIES LABELS linking)
endfunction()

kapasite_add_consumer(shared)
# Each of these compiles the library again, so it runs only under `ctest -C Full`.
foreach(way amalgamation static absolute_libdir subproject)
    kapasite_add_consumer(${way} CONFIGURATIONS Full)
endforeach()
# Both install this tree, and so write its manifest.
set_tests_properties(consumers.shared PROPERTIES DEPENDS install)
