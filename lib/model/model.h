/* A model of a service, and the calls that build one. Each list is indexed by id. Its element 0 is
 * no part, with two exceptions: pool 0, which has no limits, is where operations with no pool run,
 * and the whole service's list holds its kk_model_settings. */
#ifndef KAPASITE_MODEL_MODEL_H
#define KAPASITE_MODEL_MODEL_H

#include "core/names.h"
#include "model/change.h"

#include <kapasite/service_model.h>

/* A fault, and the part that has it. */
typedef struct kk_refusal {
    kapasite_fault fault;
    uint32_t part, id;
    uint64_t item;
} kk_refusal;

enum {
    KK_MODEL_LISTS = KK_PART_STEP + 1 /* each is at its kk_part */
};

typedef struct kk_part_list {
    kapasite_buffer array;
    size_t count;
} kk_part_list;

typedef struct kk_model_route {
    uint32_t operation;
    const char *pattern;
} kk_model_route;

/* What people and logs call the parts. No simulation depends on it. */
typedef struct kk_labels {
    kapasite_names names;                               /* tagged with their kk_part */
    KAPASITE_LIST(uint32_t) id_of_name;                 /* by a name's number */
    KAPASITE_LIST(uint32_t) name_of[KK_PART_CACHE + 1]; /* by id: the name's number + 1, or 0 */
    KAPASITE_LIST(kk_model_route) routes;
} kk_labels;

struct kk_service {
    kk_part_list lists[KK_MODEL_LISTS];
    kk_labels labels;
    kapasite_arena arena;
    kk_refusal refusal;
    size_t fewest_samples; /* of any duration that has some; else 0 */
};

/* A model of its own, with all that the parts point to. NULL if out of memory. */
kk_service *kk_copy_model(const kk_service *model);

/* A model whose parts may be altered, but which borrows its samples, mixes, arrivals and labels. */
kk_service *kk_service_draft(const kk_service *model);

/* Undoes all alterations to a draft of `model`. */
void kk_service_reset(kk_service *draft, const kk_service *model);

/* Whether `model` is one that has refused nothing, and has this part. */
bool kk_has_part(const kk_service *model, uint32_t part, uint32_t id);

/* The part, as the model keeps it. */
void *kk_part_of(const kk_service *model, uint32_t part, uint32_t id);

/* These copy what their argument points to. A failure shows in kk_memory_status(). */
void kk_own_samples(kk_service *model, kk_duration *duration);
void kk_own_recording(kk_service *model, kk_recording *recording);
void kk_keep_route(kk_service *model, kk_model_route route);

/* Makes any failure of the arena the model's refusal, and returns it. */
kapasite_status kk_memory_status(kk_service *model);

static inline const kk_model_settings *kk_settings_of(const kk_service *model) {
    return model->lists[KK_PART_SERVICE].array.elements;
}

/* In turns. A model that does not say is taken to count microseconds. */
static inline double kk_second_of(const kk_service *model) {
    return kk_settings_of(model)->second != 0 ? kk_settings_of(model)->second : 1e6;
}

static inline void *kk_parts_to_alter(kk_service *draft, uint32_t list) {
    return draft->lists[list].array.elements;
}

/* The last id in a list. */
static inline uint32_t kk_count_of(const kk_service *model, uint32_t list) {
    return (uint32_t)model->lists[list].count - 1;
}

static inline const kk_service_pool *kk_pool_of(const kk_service *model, uint32_t id) {
    return (const kk_service_pool *)model->lists[KK_PART_POOL].array.elements + id;
}

static inline const kk_service_cache *kk_cache_of(const kk_service *model, uint32_t id) {
    return (const kk_service_cache *)model->lists[KK_PART_CACHE].array.elements + id;
}

static inline const kk_model_operation *kk_operation_of(const kk_service *model, uint32_t id) {
    return (const kk_model_operation *)model->lists[KK_PART_OPERATION].array.elements + id;
}

static inline const kk_model_step *kk_step_of(const kk_service *model, uint32_t id) {
    return (const kk_model_step *)model->lists[KK_PART_STEP].array.elements + id;
}

static inline const kk_model_traffic *kk_traffic_of(const kk_service *model, uint32_t id) {
    return (const kk_model_traffic *)model->lists[KK_PART_TRAFFIC].array.elements + id;
}

static inline const kk_service_change *kk_change_of(const kk_service *model, uint32_t id) {
    return (const kk_service_change *)model->lists[KK_PART_CHANGE].array.elements + id;
}

/* The share of a step's duration that needs a core. */
static inline double kk_work_share_of(const kk_service *model, const kk_model_step *step) {
    const kk_model_operation *owner = kk_operation_of(model, step->owner);
    const kk_service_pool *pool = kk_pool_of(model, owner->given.pool);
    const bool is_work = step->given.kind == KK_STEP_WORK;
    if ((pool->flags & KK_SERVICE_POOL_WORK_SHARE) == 0) {
        return is_work;
    }
    return is_work || (step->given.kind == KK_STEP_WAIT && !owner->has_work) ? pool->work_share : 0;
}

/* Each gives NULL past the operation's last step. */
static inline const kk_model_step *kk_first_step(const kk_service *model, uint32_t operation) {
    const uint32_t id = kk_operation_of(model, operation)->first_step;
    return id != 0 ? kk_step_of(model, id) : NULL;
}

static inline const kk_model_step *kk_next_step(const kk_service *model,
                                                const kk_model_step *step) {
    return step->next != 0 ? kk_step_of(model, step->next) : NULL;
}

#endif
