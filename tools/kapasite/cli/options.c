#include "cli/options.h"

#include "base/memory.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONG_OPTION = 256
};

typedef struct given_option {
    const option_spec *spec;
    const char *value;
    char *warning;
} given_option;

/* The single-valued options of the command line, which a process has only one of. */
static struct {
    given_option *items;
    size_t count, capacity;
} given;

static void forget_given(void) {
    while (given.count) {
        free(given.items[--given.count].warning);
    }
}

/* A repeat is no error, since a script may append an option to override its own default. */
static void note_given(const option_spec *spec, const char *value) {
    given_option *seen = given.items;
    size_t at = 0;
    while (at < given.count && seen[at].spec != spec) {
        at++;
    }
    if (at == given.count) {
        given.items = reserve(seen, &given.capacity, given.count + 1, sizeof *seen);
        given.items[given.count++] = (given_option){spec, value, NULL};
    } else if (seen[at].warning || strcmp(seen[at].value, value) != 0) {
        free(seen[at].warning);
        seen[at].warning = formatted("--%s is given more than once; only the last, '%.*s', is used",
                                     spec->name, EXCERPT(slice_of(value)));
    }
}

const char *option_warning(size_t index) {
    for (size_t at = 0; at < given.count; at++) {
        if (given.items[at].warning && index-- == 0) {
            return given.items[at].warning;
        }
    }
    return NULL;
}

const option_spec *find_option(const option_group *groups, slice name, size_t *field_offset) {
    for (const option_group *group = groups; group->title; group++) {
        for (const option_spec *spec = group->options; spec->name; spec++) {
            if (slice_equals(name, slice_of(spec->name))) {
                *field_offset = group->offset + spec->offset;
                return spec;
            }
        }
    }
    return NULL;
}

static struct option *getopt_table(const option_group *groups) {
    size_t capacity = 0;
    size_t count = 0;
    struct option *table = reserve(NULL, &capacity, 2, sizeof *table);
    table[count++] = (struct option){"help", no_argument, NULL, 'h'};
    for (const option_group *group = groups; group->title; group++) {
        for (const option_spec *spec = group->options; spec->name; spec++) {
            table = reserve(table, &capacity, count + 2, sizeof *table);
            table[count++] = (struct option){
                spec->name, spec->value ? required_argument : no_argument, NULL, LONG_OPTION};
        }
    }
    table[count] = (struct option){0};
    return table;
}

static size_t common_start(slice typed, const char *name) {
    size_t size = 0;
    while (size < typed.size && name[size] == lower_case(typed.data[size])) {
        size++;
    }
    return size;
}

static bool refuse_unknown(const struct option *table, const char *word, slice name, problem *why) {
    const char *nearest = NULL;
    size_t best = 2;
    for (; table->name; table++) {
        size_t score = common_start(name, table->name);
        if (score > best) {
            best = score;
            nearest = table->name;
        }
    }
    int size = (int)strcspn(word, "=");
    return nearest ? MISUSE(why, "unknown option %.*s; did you mean --%s?", size, word, nearest)
                   : MISUSE(why, "unknown option %.*s", size, word);
}

/* Abbreviations, which getopt takes, are refused: a later option could make them ambiguous. */
static bool apply_option(const command *chosen, const struct option *table, const char *word,
                         int found, void *settings, problem *why) {
    slice name = {word, strcspn(word, "=")};
    size_t offset = 0;
    const option_spec *spec =
        slice_skip(&name, "--") ? find_option(chosen->groups, name, &offset) : NULL;
    if (!spec) {
        return refuse_unknown(table, word, name, why);
    }
    if (found != LONG_OPTION) {
        return MISUSE(why, "--%s %s", spec->name, spec->value ? "needs a value" : "takes no value");
    }
    if (spec->value && !strstr(spec->help, "repeatable") && !strstr(spec->help, "Repeat")) {
        note_given(spec, optarg);
    }
    return spec->read(slice_of(spec->value ? optarg : "on"), (char *)settings + offset, why) ||
           FAIL_AT(why, "--%s", spec->name);
}

/* The first operand that is still missing, with its name; NULL if none is. */
static const char **next_operand(const command *chosen, arguments *parsed, const char **name) {
    const char **second = (void *)((char *)parsed->settings + chosen->second_offset);
    *name = parsed->operand ? chosen->second_operand : chosen->operand;
    return !*name ? NULL : !parsed->operand ? &parsed->operand : !*second ? second : NULL;
}

static bool take_operand(const command *chosen, const char *word, arguments *parsed, problem *why) {
    const char *name = NULL;
    const char **operand = next_operand(chosen, parsed, &name);
    operand_list *list = (void *)((char *)parsed->settings + chosen->second_offset);
    if (chosen->repeats_operand && list->count < MOST_OPERANDS) {
        list->items[list->count++] = word;
        operand = &parsed->operand;
    }
    if (!operand) {
        return MISUSE(why, "unexpected argument '%s'", word);
    }
    *operand = word;
    return true;
}

static bool parse_options(const command *chosen, const struct option *table, int count,
                          char **words, arguments *parsed, problem *why) {
    optind = 0;
    for (bool good = true; good && !parsed->wants_help;) {
        const char *word = words[optind ? optind : 1];
        /* "-" keeps the words in order, and ":" keeps getopt quiet. */
        int found = getopt_long(count, words, "-:h", table, NULL);
        if (found == -1) {
            return true;
        }
        parsed->wants_help = found == 'h';
        good = parsed->wants_help ||
               (found == 1 ? take_operand(chosen, word, parsed, why)
                           : apply_option(chosen, table, word, found, parsed->settings, why));
    }
    return parsed->wants_help;
}

bool parse_arguments(const command *chosen, int count, char **words, arguments *parsed,
                     problem *why) {
    forget_given();
    struct option *table = getopt_table(chosen->groups);
    bool good = parse_options(chosen, table, count, words, parsed, why);
    free(table);
    if (!good || parsed->wants_help) {
        return good;
    }
    for (int rest = optind; rest < count; rest++) {
        if (!take_operand(chosen, words[rest], parsed, why)) {
            return false;
        }
    }
    const char *missing = NULL;
    return !next_operand(chosen, parsed, &missing) ||
           MISUSE(why, "name the %s to read, or - for standard input", missing);
}
