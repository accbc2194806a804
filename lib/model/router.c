/* The routes that operations stand for, and the router that sorts requests by them. */
#include "model/model.h"
#include "model/route.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_RECENT_ROUTES = 10000
};

/* Operations' ids, by the ids of folded routes. */
typedef struct route_table {
    kapasite_names routes;
    KAPASITE_LIST(uint32_t) operations;
} route_table;

struct kk_router {
    kapasite_arena arena;
    route_table patterns, recent;
};

kapasite_status kk_service_add_route(kk_service *service, uint32_t operation, const char *pattern) {
    if (!kk_has_part(service, KK_PART_OPERATION, operation) || pattern == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    kk_keep_route(service, (kk_model_route){operation, pattern});
    return kk_memory_status(service);
}

const char *kk_service_route(const kk_service *service, uint32_t operation, uint64_t index) {
    for (size_t i = 0; service != NULL && i < service->labels.routes.count; i++) {
        const kk_model_route *route = &service->labels.routes.items[i];
        if (route->operation == operation && index-- == 0) {
            return route->pattern;
        }
    }
    return NULL;
}

/* Of two operations with one route, the first keeps it. */
static void remember_route(kk_router *router, route_table *table, kk_text route, uint32_t id) {
    if (KAPASITE_RESERVE(&router->arena, table->operations, table->operations.count + 1) &&
        kapasite_names_add(&router->arena, &table->routes, 0, route) == table->operations.count) {
        table->operations.items[table->operations.count++] = id;
    }
}

static void add_pattern(kk_router *router, const char *pattern, uint32_t id) {
    kk_route_buffer folded;
    remember_route(router, &router->patterns,
                   kk_route_folded((kk_text){pattern, strlen(pattern)}, &folded), id);
}

static void add_names_as_patterns(kk_router *router, const kk_service *model) {
    const uint32_t count = kk_count_of(model, KK_PART_OPERATION);
    bool *is_spoken_for = kapasite_arena_take(&router->arena, count + 1, sizeof(bool));
    if (is_spoken_for == NULL) {
        return;
    }
    uint32_t uncalled = count;
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_STEP); id++) {
        const uint32_t callee = kk_step_of(model, id)->given.operation;
        if (callee != 0 && callee <= count && !is_spoken_for[callee]) {
            is_spoken_for[callee] = true;
            uncalled--;
        }
    }
    for (size_t i = 0; i < model->labels.routes.count; i++) {
        is_spoken_for[model->labels.routes.items[i].operation] = true;
    }
    for (uint32_t id = 1; id <= count; id++) {
        const char *name = kk_service_name(model, KK_PART_OPERATION, id);
        if (is_spoken_for[id]) {
            continue;
        }
        if (uncalled == 1) {
            add_pattern(router, "*", id);
        }
        if (name != NULL) {
            kk_route_buffer below;
            snprintf(below.bytes, sizeof below.bytes, "/%s/**", name);
            add_pattern(router, name, id);
            add_pattern(router, below.bytes, id);
        }
    }
}

kapasite_status kk_router_create(const kk_service *service, uint32_t flags, kk_router **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    if (!kk_has_part(service, KK_PART_SERVICE, 0)) {
        return KAPASITE_ERR_INVALID;
    }
    if ((flags & ~(uint32_t)KK_ROUTER_BY_NAME) != 0) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    kapasite_arena arena = kapasite_arena_start(&service->arena.allocator);
    kk_router *router = kapasite_arena_take(&arena, 1, sizeof *router);
    if (router == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    router->arena = arena;
    for (size_t i = 0; i < service->labels.routes.count; i++) {
        const kk_model_route *route = &service->labels.routes.items[i];
        add_pattern(router, route->pattern, route->operation);
    }
    if (flags == KK_ROUTER_BY_NAME) {
        add_names_as_patterns(router, service);
    }
    if (!kapasite_arena_ok(&router->arena)) {
        kk_router_destroy(router);
        return KAPASITE_ERR_NO_MEMORY;
    }
    *out = router;
    return KAPASITE_OK;
}

void kk_router_destroy(kk_router *router) {
    if (router != NULL) {
        kapasite_arena_release(&router->arena);
    }
}

static uint32_t best_match(const route_table *patterns, const char *route) {
    uint32_t best = 0, best_fit = 0;
    for (size_t i = 0; i < patterns->operations.count; i++) {
        const uint32_t fit = kk_route_match(kapasite_names_text(&patterns->routes, i).data, route);
        if (fit > best_fit) {
            best_fit = fit;
            best = patterns->operations.items[i];
        }
    }
    return best;
}

/* If memory runs out it remembers no more, and gives the same answers. */
uint32_t kk_router_find(kk_router *router, const char *text, size_t size) {
    if (router == NULL || (text == NULL && size != 0)) {
        return 0;
    }
    kk_route_buffer folded;
    const kk_text route = kk_route_folded((kk_text){text != NULL ? text : "", size}, &folded);
    route_table *recent = &router->recent;
    const uint32_t known = kapasite_names_find(&recent->routes, 0, route);
    if (known != KAPASITE_NO_ID) {
        return recent->operations.items[known];
    }
    if (recent->operations.count == MOST_RECENT_ROUTES) {
        kapasite_names_free(&router->arena, &recent->routes);
        recent->operations.count = 0;
    }
    const uint32_t id = best_match(&router->patterns, route.data);
    remember_route(router, recent, route, id);
    return id;
}
