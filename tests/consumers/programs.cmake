# Builds consumer.c as C and as C++, against whichever kapasite::kapasite the project has.
configure_file("${CMAKE_CURRENT_LIST_DIR}/consumer.c" consumer.cpp COPYONLY)
add_executable(consumer_c "${CMAKE_CURRENT_LIST_DIR}/consumer.c")
add_executable(consumer_cpp "${CMAKE_CURRENT_BINARY_DIR}/consumer.cpp")
foreach(program consumer_c consumer_cpp)
    target_compile_options(${program} PRIVATE -Wall -Wextra -Wpedantic -Werror)
    target_link_libraries(${program} PRIVATE kapasite::kapasite)
endforeach()
