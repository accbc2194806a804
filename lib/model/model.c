#include "model/model.h"

#include "core/assert.h"
#include "model/curve.h"

#include <string.h>

static const struct {
    size_t element_size, public_size, most;
    const char *too_many;
} list_rules[KK_MODEL_LISTS] = {
    [KK_PART_SERVICE] = {sizeof(kk_model_settings), 0, 0, NULL},
    [KK_PART_TRAFFIC] = {sizeof(kk_model_traffic), sizeof(kk_service_traffic), KK_MAX_PARTS,
                         "traffic: a model has at most 4096"},
    [KK_PART_OPERATION] = {sizeof(kk_model_operation), sizeof(kk_service_operation), KK_MAX_PARTS,
                           "operation: a model has at most 4096"},
    [KK_PART_POOL] = {sizeof(kk_service_pool), sizeof(kk_service_pool), KK_MAX_PARTS,
                      "pool: a model has at most 4096"},
    [KK_PART_CACHE] = {sizeof(kk_service_cache), sizeof(kk_service_cache), KK_MAX_PARTS,
                       "cache: a model has at most 4096"},
    [KK_PART_CHANGE] = {sizeof(kk_service_change), sizeof(kk_service_change), KK_MAX_CHANGES,
                        "change: a model has at most 2^20"},
    [KK_PART_STEP] = {sizeof(kk_model_step), sizeof(kk_service_step), KK_MAX_STEPS,
                      "step: a model has at most 65536"},
};

static bool takes_parts(const kk_service *model) {
    return model != NULL && model->refusal.fault.text == NULL;
}

bool kk_has_part(const kk_service *model, uint32_t part, uint32_t id) {
    return takes_parts(model) && part < KK_MODEL_LISTS && id <= kk_count_of(model, part) &&
           (id != 0 || part == KK_PART_SERVICE);
}

void *kk_part_of(const kk_service *model, uint32_t part, uint32_t id) {
    KAPASITE_ASSERT(part < KK_MODEL_LISTS && id <= kk_count_of(model, part));
    return (unsigned char *)model->lists[part].array.elements + id * list_rules[part].element_size;
}

kapasite_status kk_memory_status(kk_service *model) {
    if (!kapasite_arena_ok(&model->arena)) {
        model->refusal.fault =
            (kapasite_fault){KAPASITE_ERR_NO_MEMORY, "allocator: is out of memory"};
    }
    return model->arena.status;
}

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

void kk_own_samples(kk_service *model, kk_duration *duration) {
    const size_t count = duration->sample_count;
    kk_duration_own(duration, &model->arena);
    if (count != 0 && (model->fewest_samples == 0 || count < model->fewest_samples)) {
        model->fewest_samples = count;
    }
}

void kk_own_recording(kk_service *model, kk_recording *recording) {
    if (recording->count == 0) {
        return;
    }
    kk_recorded_step *steps =
        kapasite_arena_take(&model->arena, (size_t)recording->count + 1, sizeof *steps);
    uint32_t *starts = kapasite_arena_take(&model->arena, recording->runs, sizeof *starts);
    if (starts == NULL) {
        return;
    }
    memcpy(steps, recording->steps, recording->count * sizeof *steps);
    for (uint32_t at = 0, run = 0; at < recording->count; at++) {
        if (steps[at].start == KK_RECORDED_FIRST) {
            starts[run++] = at;
        }
    }
    recording->steps = steps;
    recording->run_starts = starts;
}

void kk_keep_route(kk_service *model, kk_model_route route) {
    route.pattern = kapasite_arena_copy(&model->arena, route.pattern, strlen(route.pattern) + 1, 1);
    (void)(route.pattern != NULL && KAPASITE_APPEND(&model->arena, model->labels.routes, route));
}

static void keep_name(kk_service *model, uint32_t part, uint32_t id, kk_text name) {
    kk_labels *labels = &model->labels;
    if (KAPASITE_RESERVE(&model->arena, labels->name_of[part], (size_t)id + 1) &&
        KAPASITE_APPEND(&model->arena, labels->id_of_name, id)) {
        labels->name_of[part].items[id] =
            kapasite_names_add(&model->arena, &labels->names, part, name) + 1;
    }
}

static void own_policies(kk_service *model, kk_scaling_rules *rules) {
    rules->policies = kapasite_arena_copy(&model->arena, rules->policies, rules->policy_count,
                                          sizeof *rules->policies);
}

/* Gives a part its own copy of all that it points to. */
static void own_part(kk_service *model, uint32_t list, void *part) {
    for (const kk_field *field = kk_next_field(list, NULL); field != NULL;
         field = kk_next_field(list, field)) {
        const bool is_another_steps =
            field->step_kind != 0 && field->step_kind != ((kk_service_step *)part)->kind;
        if (field->storage == KK_AS_DURATION && !is_another_steps) {
            kk_own_samples(model, kk_duration_in(field, kk_holder_in(part, list, field)));
        }
    }
    if (list == KK_PART_POOL) {
        own_policies(model, &((kk_service_pool *)part)->scale_up);
        own_policies(model, &((kk_service_pool *)part)->scale_down);
    } else if (list == KK_PART_OPERATION) {
        kk_own_recording(model, &((kk_model_operation *)part)->recording);
    } else if (list == KK_PART_TRAFFIC) {
        kk_service_traffic *traffic = part;
        traffic->mix = kapasite_arena_copy(&model->arena, traffic->mix, traffic->mix_count,
                                           sizeof(kk_mix_entry));
        traffic->arrivals = kapasite_arena_copy(&model->arena, traffic->arrivals,
                                                traffic->arrival_count, sizeof(kk_arrival));
        traffic->curve = kapasite_arena_copy(&model->arena, traffic->curve, traffic->curve_count,
                                             sizeof(kk_rate_point));
    }
}

/* A part of zeros, or NULL if the arena fails. */
static void *append_blank(kk_service *model, uint32_t list) {
    kk_part_list *parts = &model->lists[list];
    if (!kapasite_buffer_cover(&parts->array, parts->count, list_rules[list].element_size,
                               &model->arena)) {
        return NULL;
    }
    return kk_part_of(model, list, (uint32_t)parts->count++);
}

/* Appends a part that has been read. A failure shows in the arena. */
static void append_part(kk_service *model, uint32_t list, const void *part) {
    void *kept = append_blank(model, list);
    if (kept == NULL) {
        return;
    }
    memcpy(kept, part, list_rules[list].element_size);
    kk_fields_fill_defaults(list, kept, kk_second_of(model));
    if (list == KK_PART_STEP) {
        kk_fields_fill_defaults(KK_CALL_OPTIONS, &((kk_model_step *)kept)->call,
                                kk_second_of(model));
    } else if (list == KK_PART_TRAFFIC) {
        kk_fields_fill_defaults(KK_CALL_OPTIONS, &((kk_model_traffic *)kept)->call,
                                kk_second_of(model));
        kk_note_curve(kept);
    } else if (list == KK_PART_POOL) {
        kk_service_pool *pool = kept;
        kk_fields_fill_defaults(KK_SCALE_UP, &pool->scale_up, kk_second_of(model));
        kk_fields_fill_defaults(KK_SCALE_DOWN, &pool->scale_down, kk_second_of(model));
    }
    kk_note_durations(kept, list);
    own_part(model, list, kept);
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
    for (uint32_t list = 0; list < KK_MODEL_LISTS; list++) {
        append_blank(model, list);
    }
    if (kapasite_arena_ok(&model->arena)) {
        kk_fields_fill_defaults(KK_PART_POOL, kk_part_of(model, KK_PART_POOL, 0),
                                kk_second_of(model));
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
        draft->labels = model->labels;
    }
    return draft;
}

kk_service *kk_copy_model(const kk_service *model) {
    kk_service *copy = kk_service_draft(model);
    if (copy == NULL) {
        return NULL;
    }
    copy->labels = (kk_labels){.routes.count = 0};
    for (uint32_t list = KK_PART_TRAFFIC; list < KK_MODEL_LISTS; list++) {
        for (uint32_t id = 1; list != KK_PART_CHANGE && id <= kk_count_of(copy, list); id++) {
            const char *name = kk_service_name(model, list, id);
            own_part(copy, list, kk_part_of(copy, list, id));
            if (name != NULL) {
                keep_name(copy, list, id, (kk_text){name, strlen(name)});
            }
        }
    }
    for (size_t i = 0; i < model->labels.routes.count; i++) {
        kk_keep_route(copy, model->labels.routes.items[i]);
    }
    return keep_if_sound(copy);
}

kapasite_status kk_service_copy(const kk_service *service, kk_service **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    if (!takes_parts(service)) {
        return KAPASITE_ERR_INVALID;
    }
    *out = kk_copy_model(service);
    return *out != NULL ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
}

void kk_service_destroy(kk_service *service) {
    if (service != NULL) {
        kapasite_arena_release(&service->arena);
    }
}

/* Adds a part that has been read, or keeps the refusal. Returns whether it was added. */
static bool admit_part(kk_service *model, uint32_t list, const void *part, kk_refusal verdict) {
    if (verdict.fault.text == NULL && kk_count_of(model, list) == list_rules[list].most) {
        verdict.fault = kapasite_past_limit(list_rules[list].too_many);
    }
    if (verdict.fault.text == NULL) {
        append_part(model, list, part);
    }
    model->refusal = verdict;
    kk_memory_status(model);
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

kapasite_status kk_service_remove_change(kk_service *service, uint32_t change) {
    if (!kk_has_part(service, KK_PART_CHANGE, change)) {
        return KAPASITE_ERR_INVALID;
    }
    kk_service_change *removed = kk_part_of(service, KK_PART_CHANGE, change);
    memmove(removed, removed + 1,
            (kk_count_of(service, KK_PART_CHANGE) - change) * sizeof *removed);
    service->lists[KK_PART_CHANGE].count--;
    return KAPASITE_OK;
}

static uint32_t link_last_step(kk_service *model, uint32_t id) {
    kk_model_operation *operations = model->lists[KK_PART_OPERATION].array.elements;
    kk_model_operation *operation = &operations[id];
    kk_model_step *steps = model->lists[KK_PART_STEP].array.elements;
    uint32_t *link =
        operation->last_step != 0 ? &steps[operation->last_step].next : &operation->first_step;
    *link = operation->last_step = kk_count_of(model, KK_PART_STEP);
    steps[operation->last_step].owner = id;
    operation->has_work |= steps[operation->last_step].given.kind == KK_STEP_WORK;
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
    return admit_part(service, KK_PART_STEP, &local, verdict) ? link_last_step(service, operation)
                                                              : 0;
}

uint32_t kk_service_count(const kk_service *service, uint32_t part) {
    return service != NULL && part < KK_MODEL_LISTS ? kk_count_of(service, part) : 0;
}

uint32_t kk_service_next_step(const kk_service *service, uint32_t operation, uint32_t step) {
    if (step != 0) {
        return kk_has_part(service, KK_PART_STEP, step) ? kk_step_of(service, step)->next : 0;
    }
    return kk_has_part(service, KK_PART_OPERATION, operation)
               ? kk_operation_of(service, operation)->first_step
               : 0;
}

kapasite_status kk_service_get_part(const kk_service *service, uint32_t part, uint32_t id,
                                    void *out, size_t out_size) {
    if (!kk_has_part(service, part, id) || part == KK_PART_SERVICE ||
        !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_struct_out(out, out_size, kk_part_of(service, part, id), list_rules[part].public_size);
    return KAPASITE_OK;
}

static bool can_have_name(const kk_service *model, uint32_t part, uint32_t id) {
    return kk_has_part(model, part, id) && part != KK_PART_SERVICE && part <= KK_PART_CACHE;
}

kapasite_status kk_service_set_name(kk_service *service, uint32_t part, uint32_t id,
                                    const char *name) {
    if (!can_have_name(service, part, id) || name == NULL || *name == '\0' ||
        kk_service_name(service, part, id) != NULL) {
        return KAPASITE_ERR_INVALID;
    }
    const size_t size = strlen(name);
    if (size > KK_MAX_NAME) {
        return KAPASITE_ERR_LIMIT;
    }
    if (kk_service_find(service, part, name, size) != 0) {
        return KAPASITE_ERR_INVALID;
    }
    /* It may be the name of another kind of part, which moves as the table grows. */
    char copy[KK_MAX_NAME + 1];
    memcpy(copy, name, size + 1);
    keep_name(service, part, id, (kk_text){copy, size});
    return kk_memory_status(service);
}

const char *kk_service_name(const kk_service *service, uint32_t part, uint32_t id) {
    if (!can_have_name(service, part, id) || id >= service->labels.name_of[part].capacity) {
        return NULL;
    }
    const uint32_t number = service->labels.name_of[part].items[id];
    return number != 0 ? kapasite_names_text(&service->labels.names, number - 1).data : NULL;
}

uint32_t kk_service_find(const kk_service *service, uint32_t part, const char *name, size_t size) {
    if (!takes_parts(service) || name == NULL) {
        return 0;
    }
    const uint32_t number =
        kapasite_names_find(&service->labels.names, part, (kk_text){name, size});
    return number != KAPASITE_NO_ID ? service->labels.id_of_name.items[number] : 0;
}
