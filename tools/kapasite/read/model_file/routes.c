#include "read/model_file/routes.h"

#include "base/memory.h"

#include <kapasite/fit.h>

#include <stdlib.h>

enum {
    MOST_KNOWN_ROUTES = 10000
};

static void add_pattern(router *routes, span pattern, uint32_t id) {
    char folded[KK_FIT_MAX_NAME + 1];
    kk_route_fold(pattern.data, pattern.size, folded, sizeof folded);
    if (!json_object_get(routes->patterns, folded)) {
        json_object_set_new_nocheck(routes->patterns, folded, json_integer(id));
    }
}

/* By id. The caller frees it. */
static bool *find_callees(const service_model *model, uint32_t *count) {
    const part_list *operations = &model->parts[KK_PART_OPERATION];
    bool *is_called = allocate(operations->count + 1, sizeof *is_called);
    for (size_t i = 0; i < operations->count; i++) {
        const step_list *steps = &operations->items[i].operation.steps;
        for (size_t at = 0; at < steps->count; at++) {
            uint32_t callee = steps->items[at].operation;
            *count += callee && !is_called[callee];
            is_called[callee] = true;
        }
    }
    return is_called;
}

static void add_names(router *routes, const service_model *model) {
    uint32_t count = model->parts[KK_PART_OPERATION].count;
    uint32_t callees = 0;
    bool *is_called = find_callees(model, &callees);
    for (uint32_t id = 1; id <= count; id++) {
        const model_part *part = part_of(model, KK_PART_OPERATION, id);
        if (!is_called[id] && !part->operation.routes) {
            char *below = formatted("/%s/**", part->name);
            add_pattern(routes, span_of(part->name), id);
            add_pattern(routes, span_of(callees + 1 == count ? "*" : below), id);
            free(below);
        }
    }
    free(is_called);
}

router router_for(const service_model *model, bool by_name_too) {
    router routes = {json_object(), json_object()};
    for (uint32_t id = 1; id <= model->parts[KK_PART_OPERATION].count; id++) {
        const node *given = part_of(model, KK_PART_OPERATION, id)->operation.routes;
        for (size_t i = 0; given && i < count_of_values(given); i++) {
            add_pattern(&routes, value_at(given, i)->text, id);
        }
    }
    if (by_name_too) {
        add_names(&routes, model);
    }
    return routes;
}

/* Borrowed; null if no pattern fits. */
static json_t *best_match(json_t *patterns, const char *route) {
    json_t *best = json_null();
    uint32_t best_fit = 0;
    for (void *at = json_object_iter(patterns); at; at = json_object_iter_next(patterns, at)) {
        uint32_t fit = kk_route_match(json_object_iter_key(at), route);
        if (fit > best_fit) {
            best_fit = fit;
            best = json_object_iter_value(at);
        }
    }
    return best;
}

uint32_t operation_for(router *routes, const request *logged) {
    char route[KK_FIT_MAX_NAME + 1];
    char *text = formatted("%.*s %.*s", (int)logged->method.size,
                           logged->method.size ? logged->method.data : "", (int)logged->name.size,
                           logged->name.size ? logged->name.data : "");
    span whole = span_trimmed(span_of(text));
    kk_route_fold(whole.data, whole.size, route, sizeof route);
    free(text);
    json_t *id = json_object_get(routes->known, route);
    if (!id) {
        if (json_object_size(routes->known) == MOST_KNOWN_ROUTES) {
            json_object_clear(routes->known);
        }
        char *as_written = printable(span_of(route));
        id = best_match(routes->patterns, as_written);
        free(as_written);
        json_object_set_nocheck(routes->known, route, id);
    }
    return (uint32_t)json_integer_value(id);
}

void free_router(router *routes) {
    json_decref(routes->patterns);
    json_decref(routes->known);
}
