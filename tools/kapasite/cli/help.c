#include "cli/help.h"

#include "cli/wrap.h"

#include <stdio.h>
#include <string.h>

enum {
    HELP_COLUMN = 25
};

static bool is_in(const command *listed, const char *family) {
    return !family || strcmp(listed->family, family) == 0;
}

void print_overview(const command *const *commands, const char *family) {
    printf("Usage: kapasite %s%sCOMMAND [OPTION]...\n\n"
           "Answers capacity questions about worker pools, services and TTL caches.\n\nCommands:\n",
           family ? family : "", family ? " " : "");
    for (const command *const *each = commands; *each; each++) {
        if (is_in(*each, family)) {
            int used = printf("  %s %s", (*each)->family, (*each)->name);
            printf("%*s%s\n", 20 - used, "", (*each)->summary);
        }
    }
    puts("\nExamples:");
    for (const command *const *each = commands; *each; each++) {
        if (is_in(*each, family)) {
            printf("%.*s\n", (int)strcspn((*each)->examples, "\n"), (*each)->examples);
        }
    }
    puts("\nEach command takes --help, and --version shows the version. See also: man kapasite");
}

static void print_option(const char *name, const char *value, const char *help) {
    int used = printf("  --%s %s", name, value ? value : "");
    printf("%*s", used < HELP_COLUMN ? HELP_COLUMN - used : 1, "");
    write_wrapped(stdout, help, HELP_COLUMN);
}

void print_command_help(const command *chosen) {
    const char *const operands[] = {chosen->operand, chosen->second_operand, NULL};
    printf("Usage: kapasite %s %s [OPTION]...", chosen->family, chosen->name);
    for (const char *const *each = operands; *each; each++) {
        printf(" %s", *each);
    }
    printf("%s\n\n%s.\n\n", chosen->repeats_operand ? "..." : "", chosen->summary);
    write_wrapped(stdout, chosen->details, 0);
    printf("\nExamples:\n%s", chosen->examples);
    for (const option_group *group = chosen->groups; group->title; group++) {
        printf("\n%s:\n", group->title);
        for (const option_spec *spec = group->options; spec->name; spec++) {
            print_option(spec->name, spec->value, spec->help);
        }
    }
    print_option("help", NULL, "show this help");
    puts("\nExit status: 0 done, 1 bad input or a failed run, 2 bad usage,\n3 a missed target.");
}
