/* Reading a map of the file into a struct, by a table of its fields. */
#ifndef COMMAND_READ_MODEL_FILE_FIELD_H
#define COMMAND_READ_MODEL_FILE_FIELD_H

#include "read/model_file/model.h"

typedef struct reading {
    service_model *model;
    problem *why;
    bool is_setting; /* the nodes come from the command line, and so have no lines to blame */
} reading;

/* A field has one of the two readers, or else holds the id of a part. */
typedef struct field_spec {
    const char *name; /* NULL ends a table */
    size_t offset;
    option_reader read_text;
    bool (*read_node)(reading *from, const node *value, void *field);
    enum kk_part names;
} field_spec;

/* A list of them ends at one with no fields. */
typedef struct field_group {
    const field_spec *fields;
    size_t offset;
} field_group;

/* Each returns false. The first puts a node's line before the problem. */
bool blame(reading *from, const node *at);
#define REFUSE(from, at, ...) (problem_set((from)->why, STATUS_USAGE, __VA_ARGS__), blame(from, at))

static inline size_t line_of(const reading *from, const node *at) {
    return from->is_setting ? COMMAND_LINE : at->line;
}

/* NULL if no group has it. Else `offset` receives the field's place in the groups' struct. */
const field_spec *find_field(const field_group *groups, span name, size_t *offset);

/* Returns false, having named the nearest field. */
bool refuse_field(const field_group *groups, span name, problem *why);

/* `label` names the value in a message. */
bool read_text_with(reading *from, const node *value, const char *label, option_reader read,
                    void *field);
bool read_name_of(reading *from, const node *value, enum kk_part kind, uint32_t *id);
bool read_field(reading *from, const field_spec *spec, const node *value, void *field);

/* `what` is the map's name in a message. A field with no reader and no kind is left to the caller.
 */
bool read_map(reading *from, const node *map, const char *what, const field_group *groups,
              void *into);

#endif
