/* A model of a service, and the calls that build one. Each list is indexed by id. Its element 0 is
 * no part, except that pool 0, which has no limits, is where operations with no pool run. */
#ifndef KAPASITE_MODEL_MODEL_H
#define KAPASITE_MODEL_MODEL_H

#include "core/list.h"
#include "model/change.h"

#include <kapasite/service_model.h>

/* A fault, and the part that has it. */
typedef struct kk_refusal {
    kapasite_fault fault;
    uint32_t part, id;
    uint64_t item;
} kk_refusal;

enum {
    KK_STEP_LIST = KK_PART_SERVICE, /* the other lists are at their kk_part */
    KK_MODEL_LISTS = KK_PART_CHANGE + 1
};

typedef struct kk_part_list {
    kapasite_buffer array;
    size_t count;
} kk_part_list;

struct kk_service {
    kk_part_list lists[KK_MODEL_LISTS];
    kapasite_arena arena; /* of samples, mixes and arrivals; its memory serves the lists too */
    kk_refusal refusal;
    size_t fewest_samples; /* of any duration that has some; else 0 */
};

/* A model of its own, with all that the parts point to. NULL if out of memory. */
kk_service *kk_service_copy(const kk_service *model);

/* A model whose parts may be altered, but point to the same samples, mixes and arrivals. */
kk_service *kk_service_draft(const kk_service *model);

/* Undoes all alterations to a draft of `model`. */
void kk_service_reset(kk_service *draft, const kk_service *model);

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
    return (const kk_model_step *)model->lists[KK_STEP_LIST].array.elements + id;
}

static inline const kk_model_traffic *kk_traffic_of(const kk_service *model, uint32_t id) {
    return (const kk_model_traffic *)model->lists[KK_PART_TRAFFIC].array.elements + id;
}

static inline const kk_service_change *kk_change_of(const kk_service *model, uint32_t id) {
    return (const kk_service_change *)model->lists[KK_PART_CHANGE].array.elements + id;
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
