#include "fit/measure/routes.h"

#include "fit/measure/batch.h"
#include "model/route.h"

#include <string.h>

enum {
    DEEPEST_SEGMENT = 8,
    MANY_SIBLINGS = 12,
    ROUTE_TAGS = 2 * KK_PROBES_OF_POOL
};

#define FEW_CALLS 2
#define RARE_COUNT_SHARE 0.005
#define RARE_TIME_SHARE 0.01
#define RARE_SIBLING_SHARE 0.02

static bool is_probe_route(kk_text route) {
    static const char *const probes[] = {"/health/**",
                                         "/healthz/**",
                                         "/healthcheck",
                                         "/health-check",
                                         "/health_check",
                                         "/_health",
                                         "/livez/**",
                                         "/readyz/**",
                                         "/live",
                                         "/ready",
                                         "/liveness",
                                         "/readiness",
                                         "/ping",
                                         "/up",
                                         "/metrics",
                                         "/actuator/health/**",
                                         "/actuator/prometheus",
                                         "/q/health/**",
                                         "/q/metrics",
                                         "/-/healthy",
                                         "/-/ready",
                                         "/api/health",
                                         "/api/healthz",
                                         "/grpc.health.v1.Health/Check",
                                         "grpc.health.v1.Health/Check"};
    /* "/health/{id}" is somebody's product. */
    if (memchr(route.data, '{', route.size) != NULL ||
        memchr(route.data, ':', route.size) != NULL) {
        return false;
    }
    for (size_t i = 0; i < sizeof probes / sizeof *probes; i++) {
        if (kk_route_match(probes[i], route.data) != 0) {
            return true;
        }
    }
    return false;
}

uint16_t kk_flags_of_route(const kapasite_names *excluded, kk_text route) {
    for (size_t i = 0; i < excluded->keys.count; i++) {
        if (kk_route_match(kapasite_names_text(excluded, i).data, route.data) != 0) {
            return KK_TIMED_EXCLUDED;
        }
    }
    return is_probe_route(route) ? KK_TIMED_PROBE : 0;
}

typedef struct grouping {
    kapasite_arena *arena;
    kapasite_names *routes;
    kk_route_use *uses; /* of `routes`, as they now are */
    uint32_t *new_ids;  /* of the routes that were given */
    size_t given;
    kk_route_use totals[ROUTE_TAGS];

    /* Scratch, each with room for all that were given. */
    kk_route_use *sums;
    uint32_t *moves, *siblings;
} grouping;

static void add_use(kk_route_use *sum, kk_route_use added) {
    sum->count += added.count;
    sum->time += added.time;
}

static uint64_t pool_of_route(const grouping *all, size_t route) {
    return all->routes->keys.items[route].tag;
}

static kk_route_use share_of_pool(const grouping *all, size_t route, kk_route_use use) {
    const kk_route_use total = all->totals[pool_of_route(all, route)];
    return (kk_route_use){total.count > 0 ? use.count / total.count : 0,
                          total.time > 0 ? use.time / total.time : 0};
}

static void clear_sums(grouping *all) {
    memset(all->sums, 0, all->given * sizeof *all->sums);
}

/* Makes `renamed` the routes, where route i has become `moves[i]`. */
static void adopt(grouping *all, const kapasite_names *renamed) {
    clear_sums(all);
    for (size_t i = 0; i < all->routes->keys.count; i++) {
        add_use(&all->sums[all->moves[i]], all->uses[i]);
    }
    memcpy(all->uses, all->sums, all->given * sizeof *all->uses);
    for (size_t i = 0; i < all->given; i++) {
        all->new_ids[i] = all->moves[all->new_ids[i]];
    }
    kapasite_names_free(all->arena, all->routes);
    *all->routes = *renamed;
}

/* A branch is a route up to the end of one segment, and a fork is the same up to its start. */
typedef struct route_level {
    uint32_t depth;
    kapasite_names branches, forks;
} route_level;

static bool weigh_branches(grouping *all, route_level *level) {
    clear_sums(all);
    for (size_t i = 0; i < all->routes->keys.count; i++) {
        const kk_text route = kapasite_names_text(all->routes, i);
        size_t start = 0;
        size_t end = 0;
        all->moves[i] = KAPASITE_NO_ID;
        if (kk_route_segment(route, level->depth, &start, &end)) {
            all->moves[i] = kapasite_names_add(all->arena, &level->branches, pool_of_route(all, i),
                                               (kk_text){route.data, end});
            if (all->moves[i] == KAPASITE_NO_ID) {
                return false;
            }
            add_use(&all->sums[all->moves[i]], all->uses[i]);
        }
    }
    return true;
}

static bool is_rare_branch(const grouping *all, size_t route) {
    const kk_route_use use = all->sums[all->moves[route]];
    const kk_route_use share = share_of_pool(all, route, use);
    return use.count <= FEW_CALLS ||
           (share.count < RARE_SIBLING_SHARE / 4 && share.time < RARE_SIBLING_SHARE);
}

/* Counts each fork's rare branches, and leaves in `moves` the fork of each route that is on one. A
 * fork that already has a star is known to have many. */
static bool count_rare_siblings(grouping *all, route_level *level) {
    memset(all->siblings, 0, all->given * sizeof *all->siblings);
    uint32_t next_branch = 0;
    for (size_t i = 0; i < all->routes->keys.count; i++) {
        const kk_text route = kapasite_names_text(all->routes, i);
        size_t start = 0;
        size_t end = 0;
        if (!kk_route_segment(route, level->depth, &start, &end)) {
            continue;
        }
        const uint32_t fork = kapasite_names_add(all->arena, &level->forks, pool_of_route(all, i),
                                                 (kk_text){route.data, start});
        if (fork == KAPASITE_NO_ID) {
            return false;
        }
        const bool is_rare = is_rare_branch(all, i) && route.data[start] != '{';
        if (all->moves[i] == next_branch) {
            next_branch++;
            all->siblings[fork] += route.data[start] == '*' ? MANY_SIBLINGS : is_rare;
        }
        all->moves[i] = is_rare ? fork : KAPASITE_NO_ID;
    }
    return true;
}

static kk_text with_star(kk_text route, uint32_t depth, kk_route_buffer *buffer) {
    size_t start = 0;
    size_t end = 0;
    kk_route_segment(route, depth, &start, &end);
    memcpy(buffer->bytes, route.data, start);
    buffer->bytes[start] = '*';
    memcpy(buffer->bytes + start + 1, route.data + end, route.size - end);
    return (kk_text){buffer->bytes, start + 1 + route.size - end};
}

static bool star_rare_segments(grouping *all, uint32_t depth) {
    route_level level = {.depth = depth};
    if (!weigh_branches(all, &level) || !count_rare_siblings(all, &level)) {
        return false;
    }
    kapasite_names renamed = {0};
    for (size_t i = 0; i < all->routes->keys.count; i++) {
        kk_route_buffer buffer;
        kk_text route = kapasite_names_text(all->routes, i);
        if (all->moves[i] != KAPASITE_NO_ID && all->siblings[all->moves[i]] >= MANY_SIBLINGS) {
            route = with_star(route, depth, &buffer);
        }
        all->moves[i] = kapasite_names_add(all->arena, &renamed, pool_of_route(all, i), route);
        if (all->moves[i] == KAPASITE_NO_ID) {
            return false;
        }
    }
    adopt(all, &renamed);
    kapasite_names_free(all->arena, &level.branches);
    kapasite_names_free(all->arena, &level.forks);
    return true;
}

static bool keep_heaviest(grouping *all, size_t most) {
    kk_keyed_list order = {0};
    size_t left[ROUTE_TAGS] = {0};
    size_t seen[ROUTE_TAGS] = {0};
    size_t kept[ROUTE_TAGS] = {0};
    for (size_t i = 0; i < all->routes->keys.count; i++) {
        const kk_route_use share = share_of_pool(all, i, all->uses[i]);
        left[pool_of_route(all, i)]++;
        if (!KAPASITE_APPEND(all->arena, order,
                             ((kk_keyed){-share.count - share.time, (uint32_t)i}))) {
            return false;
        }
    }
    if (!KK_SORT_LIST(all->arena, order)) {
        return false;
    }
    kapasite_names renamed = {0};
    for (size_t i = 0; i < order.count; i++) {
        const uint32_t id = order.items[i].id;
        const uint64_t pool = pool_of_route(all, id);
        const kk_route_use share = share_of_pool(all, id, all->uses[id]);
        const bool is_rare = most == KK_FIT_MOST_ROUTES && share.count < RARE_COUNT_SHARE &&
                             share.time < RARE_TIME_SHARE;
        const bool is_only_one_left_over = --left[pool] == 0 && seen[pool] == kept[pool];
        const bool keep = (kept[pool] < most && !is_rare) || is_only_one_left_over;
        seen[pool]++;
        kept[pool] += keep;
        all->moves[id] =
            kapasite_names_add(all->arena, &renamed, pool,
                               keep ? kapasite_names_text(all->routes, id) : KK_OTHER_ROUTES);
        if (all->moves[id] == KAPASITE_NO_ID) {
            return false;
        }
    }
    adopt(all, &renamed);
    kapasite_arena_give_back(all->arena, order.items);
    return true;
}

uint32_t *kk_group_routes(kapasite_arena *arena, kapasite_names *routes, const kk_route_use *uses,
                          size_t most) {
    const size_t given = routes->keys.count;
    grouping all = {.arena = arena, .routes = routes, .given = given};
    all.uses = kapasite_arena_take(arena, 2 * given, sizeof *all.uses);
    all.moves = kapasite_arena_take(arena, 2 * given, sizeof *all.moves);
    all.new_ids = kapasite_arena_take(arena, given, sizeof *all.new_ids);
    if (all.uses == NULL || all.moves == NULL || all.new_ids == NULL) {
        return NULL;
    }
    all.sums = all.uses + given;
    all.siblings = all.moves + given;
    for (uint32_t i = 0; i < given; i++) {
        all.uses[i] = uses[i];
        all.new_ids[i] = i;
        add_use(&all.totals[pool_of_route(&all, i)], uses[i]);
    }
    bool good = true;
    for (uint32_t depth = 1; good && depth <= DEEPEST_SEGMENT; depth++) {
        good = routes->keys.count < MANY_SIBLINGS || star_rare_segments(&all, depth);
    }
    good = good && keep_heaviest(&all, most);
    kapasite_arena_give_back(arena, all.uses);
    kapasite_arena_give_back(arena, all.moves);
    return good ? all.new_ids : NULL;
}
