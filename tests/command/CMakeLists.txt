find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

file(GLOB suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.py)
list(TRANSFORM suites REPLACE "^test_|\\.py$" "")
foreach(suite IN LISTS suites)
    add_test(NAME command_${suite}
        COMMAND Python3::Interpreter -B -m unittest test_${suite}
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    set_tests_properties(command_${suite} PROPERTIES
        ENVIRONMENT "KAPASITE_COMMAND=$<TARGET_FILE:kapasite_command>")
endforeach()

add_executable(make_shared_cache make_shared_cache.c)
target_link_libraries(make_shared_cache PRIVATE kapasite_test_support)
set_property(TEST command_inspect APPEND PROPERTY
    ENVIRONMENT "MAKE_SHARED_CACHE=$<TARGET_FILE:make_shared_cache>")

kapasite_add_suite(command_readers readers.c)
target_link_libraries(test_command_readers PRIVATE kapasite_command_parts)
