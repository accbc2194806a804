add_executable(print_digest print_digest.c digest.c)
target_link_libraries(print_digest PRIVATE kapasite_test_support)

# ./run builds this on each platform. Only CMake knows the platform's emulator.
add_custom_command(OUTPUT digest.txt COMMAND print_digest > digest.txt DEPENDS print_digest kapasite)
add_custom_target(digest DEPENDS digest.txt)
