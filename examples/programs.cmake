# Lists the examples: first.c is the program `first`, and first.cpp is `first_cpp`.
file(GLOB example_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_LIST_DIR}"
     "${CMAKE_CURRENT_LIST_DIR}/*.c" "${CMAKE_CURRENT_LIST_DIR}/*.cpp")
list(TRANSFORM example_sources REPLACE "\\.c$" "" OUTPUT_VARIABLE example_names)
list(TRANSFORM example_names REPLACE "\\.cpp$" "_cpp")
