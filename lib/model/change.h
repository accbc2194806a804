/* Reads a caller's change, and says what each kind does to the settings of a part. */
#ifndef KAPASITE_MODEL_CHANGE_H
#define KAPASITE_MODEL_CHANGE_H

#include "model/parts.h"

#include <kapasite/service_change.h>

/* Copies `given`, and checks all that does not depend on its target. */
kapasite_fault kk_service_change_read(kk_service_change *change, const kk_service_change *given);

/* The kk_part that a checked change's `target` is an id of. */
uint32_t kk_part_changed_by(const kk_service_change *change);

static inline bool kk_is_incident(const kk_service_change *change) {
    return change->kind <= KK_SERVICE_FLUSH;
}

/* An incident changes no setting. */
void kk_change_pool(kk_service_pool *pool, const kk_service_change *change);
void kk_change_cache(kk_service_cache *cache, const kk_service_change *change);
void kk_change_traffic(kk_model_traffic *traffic, const kk_service_change *change);

#endif
