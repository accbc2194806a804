# The part of the ABI's tests that needs no libabigail. ./run has the rest.
file(GLOB size_records CONFIGURE_DEPENDS */released.c)
add_library(released_sizes OBJECT ${size_records})
target_link_libraries(released_sizes PRIVATE kapasite::kapasite)

# Programs built from the headers of 1.0, which run with today's library.
kapasite_add_suite(abi.structs structs.c)
add_executable(old_program ../platforms/print_digest.c ../platforms/digest.c)
target_link_libraries(old_program PRIVATE kapasite_test_support)
foreach(program test_abi.structs old_program)
    target_include_directories(${program} BEFORE PRIVATE 1.0/include)
endforeach()

if(NOT CMAKE_CROSSCOMPILING)
    add_test(NAME abi.old_program COMMAND bash -ec [[old=$("$0"); new=$("$1"); test "$old" = "$new"]]
             $<TARGET_FILE:old_program> $<TARGET_FILE:print_digest>)
    if(BUILD_SHARED_LIBS)
        kapasite_add_script(abi.exports check_exports.py $<TARGET_FILE:kapasite>)
    endif()
endif()
if(KAPASITE_BUILD_COMMAND)
    file(GLOB command_records CONFIGURE_DEPENDS */command.txt)
    kapasite_add_script(abi.command command_surface.py
                        check $<TARGET_FILE:kapasite_command> ${command_records})
    kapasite_add_script(abi.command_checker test_command_surface.py $<TARGET_FILE:kapasite_command>)
endif()
