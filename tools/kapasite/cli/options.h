/* Subcommands and their options, as tables that drive both parsing and --help. */
#ifndef COMMAND_CLI_OPTIONS_H
#define COMMAND_CLI_OPTIONS_H

#include "base/problem.h"

/* Reads an option's value into its field. The value lasts as long as the process. */
typedef bool (*option_reader)(slice value, void *field, problem *why);

typedef struct option_spec {
    const char *name;
    const char *value; /* what --help calls the value; NULL for a switch, whose value is "on" */
    option_reader read;
    size_t offset;    /* of the field, in the group's struct */
    const char *help; /* says "repeatable" or "Repeat" if values add up; else the last one wins */
} option_spec;

typedef struct option_group {
    const char *title;
    const option_spec *options; /* ends at one with no name */
    size_t offset;              /* of the group's struct, in the command's settings */
} option_group;

enum {
    MOST_OPERANDS = 100
};

typedef struct operand_list {
    const char *items[MOST_OPERANDS];
    size_t count;
} operand_list;

typedef struct command {
    const char *family, *name;
    const char *operand;        /* what --help calls its operand; NULL if it takes none */
    const char *second_operand; /* likewise; it goes into a const char * of the settings, ... */
    size_t second_offset;       /* ... which is here */
    /* With this in its place, it takes any number, into an operand_list at `second_offset`. */
    bool repeats_operand;
    const char *summary;
    const char *details;
    const char *examples;
    const option_group *groups; /* ends at one with no title */
    size_t settings_size;       /* the settings start as zeros */
    bool (*run)(const void *settings, const char *operand, problem *why);
} command;

typedef struct arguments {
    void *settings;
    const char *operand;
    bool wants_help;
} arguments;

/* `words[0]` is the subcommand's name. */
bool parse_arguments(const command *chosen, int count, char **words, arguments *parsed,
                     problem *why);

/* What the last parse_arguments() has to warn of, for the report. NULL past the last warning. */
const char *option_warning(size_t index);

/* NULL if no group has it. Else `field_offset` receives its field's place in the settings. */
const option_spec *find_option(const option_group *groups, slice name, size_t *field_offset);

#endif
