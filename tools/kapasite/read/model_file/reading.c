/* The reader's notes on each part, and the placing of the library's faults at their lines. */
#include "read/model_file/reading.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_NAMED_IN_CIRCLE = 8
};

part_notes *notes_on(reading *from, part_ref part) {
    size_t had = from->notes[part.kind].capacity;
    part_notes *items = reserve(from->notes[part.kind].items, &from->notes[part.kind].capacity,
                                (size_t)part.id + 1, sizeof *items);
    memset(items + had, 0, (from->notes[part.kind].capacity - had) * sizeof *items);
    from->notes[part.kind].items = items;
    return &items[part.id];
}

static uint32_t add_blank_part(kk_service *model, enum kk_part kind) {
    switch (kind) {
    case KK_PART_POOL:
        return kk_service_add_pool(model,
                                   &(kk_service_pool){.struct_size = sizeof(kk_service_pool)});
    case KK_PART_CACHE:
        return kk_service_add_cache(
            model, &(kk_service_cache){.struct_size = sizeof(kk_service_cache), .keys = 1});
    case KK_PART_OPERATION:
        return kk_service_add_operation(
            model, &(kk_service_operation){.struct_size = sizeof(kk_service_operation)});
    default:
        return kk_service_add_traffic(
            model, &(kk_service_traffic){.struct_size = sizeof(kk_service_traffic)});
    }
}

bool add_named_part(reading *from, enum kk_part kind, const node *name) {
    if (kk_service_count(from->model, kind) == KK_MAX_PARTS) {
        return REFUSE(from, name, "'%s' is past the limit of 4,096 names", words_for[kind].section);
    }
    part_ref added = {kind, add_blank_part(from->model, kind)};
    if (!added.id) {
        out_of_memory();
    }
    notes_on(from, added)->at = name;
    char *text = printable(name->text);
    bool good = succeeded(kk_service_set_name(from->model, kind, added.id, text)) ||
                REFUSE(from, name, "a name must have from 1 to %d bytes", KK_MAX_NAME);
    free(text);
    return good;
}

bool blame_part(reading *from, part_ref part, const node *at) {
    problem_locate(from->why, "%s '%s'", words_for[part.kind].noun,
                   kk_service_name(from->model, part.kind, part.id));
    return blame_node(at ? at : notes_on(from, part)->at, from->why);
}

/* Whether calls lead from `id` to `goal`. If so, `next` has the way. */
static bool leads_to(const kk_service *model, uint32_t id, uint32_t goal, uint32_t *next) {
    for (uint32_t step = 0; id != goal && (step = kk_service_next_step(model, id, step));) {
        uint32_t callee = step_of(model, step).operation;
        if (callee && !next[callee]) {
            next[id] = callee;
            if (leads_to(model, callee, goal, next)) {
                return true;
            }
        }
    }
    return id == goal;
}

static void name_circle(const kk_service *model, uint32_t first, uint32_t last, problem *why) {
    uint32_t *next = allocate(kk_service_count(model, KK_PART_OPERATION) + 1, sizeof *next);
    char *names = formatted("%s", kk_service_name(model, KK_PART_OPERATION, first));
    bool is_circle = leads_to(model, first, last, next);
    for (uint32_t id = first, count = 0; is_circle && id != last; count++) {
        id = next[id];
        if (count < MOST_NAMED_IN_CIRCLE || id == last) {
            append(&names, " -> %s%s", count > MOST_NAMED_IN_CIRCLE ? "... -> " : "",
                   kk_service_name(model, KK_PART_OPERATION, id));
        }
    }
    problem_set(why, STATUS_FAILED, "its calls go in a circle: %s -> %s", names,
                kk_service_name(model, KK_PART_OPERATION, first));
    free(names);
    free(next);
}

static bool blame_step(reading *from, const kk_service_fault *fault, const char *refusal) {
    uint32_t step = 0;
    for (uint64_t number = 0; number < fault->item; number++) {
        step = kk_service_next_step(from->model, fault->id, step);
    }
    if (strstr(refusal, "circle")) {
        name_circle(from->model, step_of(from->model, step).operation, fault->id, from->why);
    }
    return blame_part(from, (part_ref){KK_PART_OPERATION, fault->id},
                      notes_on(from, (part_ref){KK_PART_STEP, step})->at);
}

bool check_as_library(reading *from) {
    kk_service_fault fault;
    const char *refusal = kk_service_check(from->model, &fault, sizeof fault);
    if (succeeded((kapasite_status)fault.status)) {
        return true;
    }
    /* The library names a struct's member: the file's field, with underscores for hyphens. */
    problem_set(from->why, STATUS_FAILED, "%s", refusal);
    for (char *at = from->why->message; *at && *at != ':'; at++) {
        *at = (char)(*at == '_' ? '-' : *at);
    }
    slice member = slice_of(from->why->message);
    if (slice_skip(&member, "autoscale") || slice_skip(&member, "health")) {
        from->why->message[member.data - from->why->message] = '.';
    }
    part_ref part = {(enum kk_part)fault.part, fault.id};
    if (part.id == 0) {
        return blame_node(from->source->file->root, from->why);
    }
    if (part.kind == KK_PART_CHANGE) {
        return blame_node(notes_on(from, part)->at, from->why);
    }
    if (part.kind == KK_PART_OPERATION && fault.item) {
        return blame_step(from, &fault, refusal);
    }
    return blame_part(from, part, NULL);
}
