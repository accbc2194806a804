/* write_manual man|bash|zsh: prints the command's man page, or its completion for a shell. */
#include "completions.h"
#include "man_page.h"

#include "commands.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    const char *kind = argc == 2 ? argv[1] : "";
    if (strcmp(kind, "man") == 0) {
        print_man_page(all_commands());
    } else if (strcmp(kind, "bash") == 0) {
        print_bash_completion(all_commands());
    } else if (strcmp(kind, "zsh") == 0) {
        print_zsh_completion(all_commands());
    } else {
        fputs("usage: write_manual man|bash|zsh\n", stderr);
        return STATUS_USAGE;
    }
    return fflush(stdout) == 0 && !ferror(stdout) ? STATUS_DONE : STATUS_FAILED;
}
