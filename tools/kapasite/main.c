/* The kapasite command: picks the subcommand, runs it, and turns its outcome into an exit status.
 */
#include "base/memory.h"
#include "cli/help.h"
#include "commands.h"

#include <kapasite/version.h>

#include <errno.h>
#include <jansson.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool asks_for_help(const char *word) {
    return slice_is_any(slice_of(word), "--help -h help");
}

/* The first command of `family`, if `name` is NULL. */
static const command *find_command(const char *family, const char *name) {
    for (const command *const *each = all_commands(); *each; each++) {
        if (strcmp((*each)->family, family) == 0 && (!name || strcmp((*each)->name, name) == 0)) {
            return *each;
        }
    }
    return NULL;
}

static bool run_command(const command *chosen, int count, char **words, problem *why) {
    arguments parsed = {.settings = allocate(1, chosen->settings_size)};
    bool done = parse_arguments(chosen, count, words, &parsed, why);
    if (done && parsed.wants_help) {
        print_command_help(chosen);
    } else if (done) {
        done = chosen->run(parsed.settings, parsed.operand, why);
    }
    free(parsed.settings);
    return done;
}

static bool refuse_command(const char *family, const char *word, problem *why) {
    char *choices = NULL;
    for (const command *const *each = all_commands(); *each; each++) {
        if (!family || strcmp((*each)->family, family) == 0) {
            append(&choices, "%s%s %s", choices ? ", " : "", (*each)->family, (*each)->name);
        }
    }
    if (word) {
        problem_set(why, STATUS_USAGE, "unknown command '%s'; try --help, or one of: %s", word,
                    choices);
    } else {
        problem_set(why, STATUS_USAGE, "no command; try --help, or one of: %s", choices);
    }
    free(choices);
    return false;
}

/* `words` ends with NULL, and leaves out the program's name. */
static bool dispatch(int count, char **words, problem *why) {
    if (count > 0 && slice_is_any(slice_of(words[0]), "--version -V")) {
        printf("kapasite %s\n", kapasite_version());
        return true;
    }
    const char *family = count > 0 && find_command(words[0], NULL) ? words[0] : NULL;
    const char *name = words[family ? 1 : 0];
    if (name && asks_for_help(name)) {
        print_overview(all_commands(), family);
        return true;
    }
    const command *chosen = family && name ? find_command(family, name) : NULL;
    return chosen ? run_command(chosen, count - 1, words + 1, why)
                  : refuse_command(family, name, why);
}

/* A reader that has seen enough, such as head, is no failure. */
static bool flush_output(problem *why) {
    return (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE ||
           FAIL(why, "standard output: %s", strerror(errno));
}

static void *allocate_for_json(size_t size) {
    return or_exit(malloc(size));
}

int main(int argc, char **argv) {
    /* Output is UTF-8, and numbers have a point, whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    json_set_alloc_funcs(allocate_for_json, free);

    problem why;
    if (dispatch(argc - 1, argv + 1, &why) && flush_output(&why)) {
        return STATUS_DONE;
    }
    char *message = printable(slice_of(why.message));
    fprintf(stderr, "kapasite: %s\n", message);
    free(message);
    return (int)why.status;
}
