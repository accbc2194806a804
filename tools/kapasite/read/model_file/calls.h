/* The options of a call, and an operation's steps. */
#ifndef COMMAND_READ_MODEL_FILE_CALLS_H
#define COMMAND_READ_MODEL_FILE_CALLS_H

#include "read/model_file/field.h"

/* Of a call_settings: what traffic and steps both take, and what only steps do. */
extern const field_spec retry_fields[], repeat_fields[];

/* Of a model_step: `work` and `wait`. */
extern const field_spec own_time_fields[];

bool read_model_time(reading *from, const node *value, const char *label, option_reader read,
                     model_time *time);

/* Refuses an option that would do nothing without another. */
bool check_call(reading *from, const node *at, const call_settings *call);

/* Into a step_list, whose steps it replaces. */
bool read_steps(reading *from, const node *list, void *field);

#endif
