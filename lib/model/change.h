/* Reads a caller's change. A setting's range, and what it does, come from its row of the table. */
#ifndef KAPASITE_MODEL_CHANGE_H
#define KAPASITE_MODEL_CHANGE_H

#include "model/parts.h"

#include <kapasite/service_change.h>

/* Copies `given`, and checks all that does not depend on its target. */
kapasite_fault kk_service_change_read(kk_service_change *change, const kk_service_change *given);

/* The kk_part that a checked change's `target` is an id of. */
uint32_t kk_part_changed_by(const kk_service_change *change);

/* An incident sets no field. A kind of 0 is a change that a variant has cancelled. */
static inline bool kk_is_incident(const kk_service_change *change) {
    return kk_field_changed_by(change->kind) == NULL;
}

static inline bool kk_is_none(kk_portion portion) {
    return portion.count == 0 && portion.share == 0;
}

/* So many of `replicas`. A share is rounded up, or else down. A count may come to more than all. */
uint64_t kk_portion_of(kk_portion portion, uint64_t replicas, bool rounds_up);

/* Makes a setting in the part that it is about, as the model keeps that. Incidents do nothing. */
void kk_change_part(void *part, const kk_service_change *change);

#endif
