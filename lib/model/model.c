#include "model/model.h"

#include <string.h>

static const struct {
    size_t element_size, most;
    const char *too_many;
} list_rules[KK_MODEL_LISTS] = {
    [KK_STEP_LIST] = {sizeof(kk_model_step), KK_MAX_STEPS, "step: a model has at most 65536"},
    [KK_PART_TRAFFIC] = {sizeof(kk_model_traffic), KK_MAX_PARTS,
                         "traffic: a model has at most 4096"},
    [KK_PART_OPERATION] = {sizeof(kk_model_operation), KK_MAX_PARTS,
                           "operation: a model has at most 4096"},
    [KK_PART_POOL] = {sizeof(kk_service_pool), KK_MAX_PARTS, "pool: a model has at most 4096"},
    [KK_PART_CACHE] = {sizeof(kk_service_cache), KK_MAX_PARTS, "cache: a model has at most 4096"},
    [KK_PART_CHANGE] = {sizeof(kk_service_change), KK_MAX_CHANGES,
                        "change: a model has at most 2^20"},
};

static kk_service *make_blank(const kapasite_allocator *allocator) {
    kapasite_arena arena = kapasite_arena_start(allocator);
    kk_service *model = kapasite_arena_take(&arena, 1, sizeof *model);
    if (model != NULL) {
        model->arena = arena;
    }
    return model;
}

static kk_service *keep_if_sound(kk_service *model) {
    if (!kapasite_arena_ok(&model->arena)) {
        kk_service_destroy(model);
        return NULL;
    }
    return model;
}

static void own_samples(kk_service *model, kk_duration *duration) {
    const size_t count = duration->sample_count;
    duration->samples =
        kapasite_arena_copy(&model->arena, duration->samples, count, sizeof(double));
    if (count != 0 && (model->fewest_samples == 0 || count < model->fewest_samples)) {
        model->fewest_samples = count;
    }
}

static void own_call(kk_service *model, kk_call_options *call) {
    own_samples(model, &call->timeout);
    own_samples(model, &call->backoff);
}

static void own_step(kk_service *model, kk_model_step *step) {
    own_samples(model, &step->given.duration);
    own_call(model, &step->call);
}

static void own_traffic(kk_service *model, kk_model_traffic *traffic) {
    kk_service_traffic *given = &traffic->given;
    given->mix =
        kapasite_arena_copy(&model->arena, given->mix, given->mix_count, sizeof *given->mix);
    given->arrivals = kapasite_arena_copy(&model->arena, given->arrivals, given->arrival_count,
                                          sizeof *given->arrivals);
    own_samples(model, &given->think);
    own_call(model, &traffic->call);
}

/* Appends a part, with copies of what it points to. A failure shows in the arena. */
static void append_part(kk_service *model, uint32_t list, const void *part) {
    const size_t size = list_rules[list].element_size;
    kk_part_list *parts = &model->lists[list];
    if (!kapasite_buffer_cover(&parts->array, parts->count, size, &model->arena)) {
        return;
    }
    void *kept = (unsigned char *)parts->array.elements + parts->count++ * size;
    if (part == NULL) {
        return;
    }
    memcpy(kept, part, size);
    if (list == KK_STEP_LIST) {
        own_step(model, kept);
    } else if (list == KK_PART_TRAFFIC) {
        own_traffic(model, kept);
    }
}

kapasite_status kk_service_create(const kapasite_allocator *allocator, kk_service **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    if (kapasite_allocator_check(allocator).text != NULL) {
        return KAPASITE_ERR_INVALID;
    }
    const kapasite_allocator chosen = kapasite_allocator_or_default(allocator);
    kk_service *model = make_blank(&chosen);
    if (model == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    const kk_service_pool outside = {.replicas = 1, .burst = 1};
    for (uint32_t list = 0; list < KK_MODEL_LISTS; list++) {
        append_part(model, list, list == KK_PART_POOL ? &outside : NULL);
    }
    *out = keep_if_sound(model);
    return *out != NULL ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
}

void kk_service_reset(kk_service *draft, const kk_service *model) {
    for (uint32_t list = 0; list < KK_MODEL_LISTS; list++) {
        memcpy(draft->lists[list].array.elements, model->lists[list].array.elements,
               model->lists[list].count * list_rules[list].element_size);
    }
}

kk_service *kk_service_draft(const kk_service *model) {
    kk_service *draft = make_blank(&model->arena.allocator);
    for (uint32_t list = 0; draft != NULL && list < KK_MODEL_LISTS; list++) {
        draft->lists[list].count = model->lists[list].count;
        kapasite_buffer_cover(&draft->lists[list].array, kk_count_of(model, list),
                              list_rules[list].element_size, &draft->arena);
        draft = keep_if_sound(draft);
    }
    if (draft != NULL) {
        kk_service_reset(draft, model);
    }
    return draft;
}

kk_service *kk_service_copy(const kk_service *model) {
    kk_service *copy = kk_service_draft(model);
    if (copy == NULL) {
        return NULL;
    }
    kk_model_step *steps = kk_parts_to_alter(copy, KK_STEP_LIST);
    for (uint32_t id = 1; id <= kk_count_of(copy, KK_STEP_LIST); id++) {
        own_step(copy, &steps[id]);
    }
    kk_model_traffic *traffics = kk_parts_to_alter(copy, KK_PART_TRAFFIC);
    for (uint32_t id = 1; id <= kk_count_of(copy, KK_PART_TRAFFIC); id++) {
        own_traffic(copy, &traffics[id]);
    }
    return keep_if_sound(copy);
}

void kk_service_destroy(kk_service *service) {
    if (service != NULL) {
        kapasite_arena_release(&service->arena);
    }
}

static bool takes_parts(const kk_service *model) {
    return model != NULL && model->refusal.fault.text == NULL;
}

/* Adds a part that has been read, or keeps the refusal. Returns whether it was added. */
static bool admit_part(kk_service *model, uint32_t list, const void *part, kk_refusal verdict) {
    if (verdict.fault.text == NULL && kk_count_of(model, list) == list_rules[list].most) {
        verdict.fault = kapasite_past_limit(list_rules[list].too_many);
    }
    if (verdict.fault.text == NULL) {
        append_part(model, list, part);
    }
    if (!kapasite_arena_ok(&model->arena)) {
        verdict.fault = (kapasite_fault){KAPASITE_ERR_NO_MEMORY, "allocator: is out of memory"};
    }
    model->refusal = verdict;
    return takes_parts(model);
}

static uint32_t add_part(kk_service *model, uint32_t list, const void *part, kapasite_fault fault,
                         uint64_t item) {
    if (!takes_parts(model)) {
        return 0;
    }
    const uint32_t id = kk_count_of(model, list) + 1;
    return admit_part(model, list, part, (kk_refusal){fault, list, id, item}) ? id : 0;
}

uint32_t kk_service_add_pool(kk_service *service, const kk_service_pool *pool) {
    kk_service_pool local;
    return add_part(service, KK_PART_POOL, &local, kk_service_pool_read(&local, pool), 0);
}

uint32_t kk_service_add_cache(kk_service *service, const kk_service_cache *cache) {
    kk_service_cache local;
    return add_part(service, KK_PART_CACHE, &local, kk_service_cache_read(&local, cache), 0);
}

uint32_t kk_service_add_operation(kk_service *service, const kk_service_operation *operation) {
    kk_model_operation local;
    const kapasite_fault fault = kk_service_operation_read(&local, operation);
    return add_part(service, KK_PART_OPERATION, &local, fault, 0);
}

uint32_t kk_service_add_traffic(kk_service *service, const kk_service_traffic *traffic) {
    kk_model_traffic local;
    uint64_t item = 0;
    const kapasite_fault fault = kk_service_traffic_read(&local, traffic, &item);
    return add_part(service, KK_PART_TRAFFIC, &local, fault, item);
}

uint32_t kk_service_add_change(kk_service *service, const kk_service_change *change) {
    kk_service_change local;
    return add_part(service, KK_PART_CHANGE, &local, kk_service_change_read(&local, change), 0);
}

static uint32_t link_last_step(kk_service *model, uint32_t id) {
    kk_model_operation *operations = model->lists[KK_PART_OPERATION].array.elements;
    kk_model_operation *operation = &operations[id];
    kk_model_step *steps = model->lists[KK_STEP_LIST].array.elements;
    uint32_t *link =
        operation->last_step != 0 ? &steps[operation->last_step].next : &operation->first_step;
    *link = operation->last_step = kk_count_of(model, KK_STEP_LIST);
    return ++operation->step_count;
}

uint32_t kk_service_add_step(kk_service *service, uint32_t operation, const kk_service_step *step) {
    if (!takes_parts(service)) {
        return 0;
    }
    kk_model_step local;
    kk_refusal verdict = {kk_service_step_read(&local, step), KK_PART_OPERATION, operation, 0};
    if (operation == 0 || operation > kk_count_of(service, KK_PART_OPERATION)) {
        verdict.fault = kapasite_invalid("operation: must be added before its steps");
    } else {
        verdict.item = kk_operation_of(service, operation)->step_count + 1;
    }
    return admit_part(service, KK_STEP_LIST, &local, verdict) ? link_last_step(service, operation)
                                                              : 0;
}
