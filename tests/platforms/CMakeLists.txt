add_executable(print_digest print_digest.c digest.c)
target_link_libraries(print_digest PRIVATE kapasite_test_support)
add_subdirectory(digests)

# ./run builds this on each platform. Only CMake knows the platform's emulator.
set(printing COMMAND print_digest > digest.txt)
foreach(program IN LISTS digest_programs)
    list(APPEND printing COMMAND ${program} >> digest.txt)
endforeach()
add_custom_command(OUTPUT digest.txt ${printing} DEPENDS print_digest ${digest_programs} kapasite)
add_custom_target(digest DEPENDS digest.txt)
