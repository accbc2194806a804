# The man page and the shells' completions, written from the tables that parse the options.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    message(STATUS "With no emulator, the command gets no man page and no completions")
    return()
endif()

add_executable(write_manual completions.c main.c man_page.c)
kapasite_compile_as_source(write_manual)
target_link_libraries(write_manual PRIVATE kapasite_command_parts)

foreach(kind man bash zsh)
    add_custom_command(OUTPUT kapasite.${kind} COMMAND write_manual ${kind} > kapasite.${kind}
                       DEPENDS write_manual)
endforeach()
add_custom_target(manual ALL DEPENDS kapasite.man kapasite.bash kapasite.zsh)

set(KAPASITE_ZSH_COMPLETIONS "${CMAKE_INSTALL_DATADIR}/zsh/site-functions" CACHE STRING
    "Where the completion for zsh is installed")
set(written "${CMAKE_CURRENT_BINARY_DIR}/kapasite")
install(FILES "${written}.man" RENAME kapasite.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${written}.bash" RENAME kapasite
        DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES "${written}.zsh" RENAME _kapasite DESTINATION "${KAPASITE_ZSH_COMPLETIONS}")
