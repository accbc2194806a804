/* What happens to a service while it runs. */
#ifndef COMMAND_READ_MODEL_FILE_CHANGES_H
#define COMMAND_READ_MODEL_FILE_CHANGES_H

#include "read/model_file/field.h"

bool read_changes(reading *from, const node *list);

static inline bool is_incident(const model_change *change) {
    return change->kind <= KK_SERVICE_FLUSH;
}

/* The kind of part that a change is about. */
enum kk_part changed_part(const model_change *change);

/* "outage of db". The caller frees it. */
char *change_in_words(const service_model *model, const model_change *change);

/* What a setting with an `until` goes back to. */
double value_after(const service_model *model, const model_change *change);

/* A setting's value in the library's unit. */
double value_in_turns(const model_change *change, double value, double turns_per_second);

#endif
