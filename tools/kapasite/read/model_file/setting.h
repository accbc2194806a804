/* NAME.FIELD=VALUE, as --set, --vary and a change's `set` take it. */
#ifndef COMMAND_READ_MODEL_FILE_SETTING_H
#define COMMAND_READ_MODEL_FILE_SETTING_H

#include "read/model_file/field.h"

typedef struct setting_place {
    enum kk_part kind;
    uint32_t id;
    const field_spec *field;
    size_t offset;   /* in the part, or in each of an operation's steps */
    bool is_in_step; /* a call's option, `work` or `wait` */
} setting_place;

/* `name` is NAME.FIELD. It may start with its section, as in pools.web.rate, where two parts share
 * a name. */
bool find_setting(const service_model *model, span name, setting_place *place, problem *why);

/* A `value` that starts with a bracket is read as YAML. The model keeps its own copy. */
bool apply_setting(service_model *model, span name, span value, problem *why);

/* Splits NAME.FIELD=VALUE. */
bool split_setting(span text, span *name, span *value, problem *why);

#endif
