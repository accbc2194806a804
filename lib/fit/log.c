#include "fit/log.h"

#include "fit/failures.h"
#include "fit/grouping.h"
#include "model/route.h"

enum {
    MOST_ROUTES_HELD = 8192,
    ROUTES_AFTER_GROUPING = 1024
};

/* The most of all time that routes may have, and yet be left out of the pool on a guess. */
#define NEGLIGIBLE_LOAD 0.05

static bool regroup(kk_log_fit *log, size_t most) {
    const size_t count = log->routes.count;
    kk_route_use *uses = kapasite_arena_take(log->arena, count, sizeof *uses);
    kk_logged_route *grouped = kapasite_arena_take(log->arena, count, sizeof *grouped);
    if (uses == NULL || grouped == NULL) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        uses[i] = (kk_route_use){log->routes.items[i].lines, log->routes.items[i].time_of_lines};
    }
    uint32_t *new_ids = kk_group_routes(log->arena, &log->names, uses, most);
    if (new_ids == NULL) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        kk_logged_route *from = &log->routes.items[i];
        kk_logged_route *into = &grouped[new_ids[i]];
        into->measured_time += from->measured_time;
        into->unserved += from->unserved;
        kk_moments_merge(&into->logs, &from->logs);
        kk_passing_add(&into->passing, from->passing);
        into->lines += from->lines;
        into->time_of_lines += from->time_of_lines;
        into->wait_of_failures += from->wait_of_failures;
        if (!kk_tally_absorb(log->arena, &into->served, &from->served) ||
            !kk_tally_absorb(log->arena, &into->failures, &from->failures)) {
            return false;
        }
    }
    for (size_t i = 0; i < log->pending.count; i++) {
        log->pending.items[i].id = new_ids[log->pending.items[i].id];
    }
    kapasite_arena_give_back(log->arena, log->routes.items);
    kapasite_arena_give_back(log->arena, new_ids);
    kapasite_arena_give_back(log->arena, uses);
    log->routes.items = grouped;
    log->routes.capacity = count;
    log->routes.count = log->names.keys.count;
    return true;
}

/* A route's usual time is taken against that of all routes so far, so that a queue that grows
 * throughout does not become what is usual. That of all routes has their differences taken out, so
 * that it does not move with their mix. */
static bool serve_logged(kk_log_fit *log, kk_logged_route *route, kk_station_call *call) {
    if (route->logs.count >= KK_FEWEST_TO_KNOW_A_ROUTE) {
        call->usual_log = kk_moments_mean(&route->logs) - kk_moments_mean(&log->logs);
    }
    if (!kk_station_serve(log->arena, &log->station, call)) {
        return false;
    }
    kk_passing_add(&route->passing, call->outcome);
    if (call->outcome.calls > 0) {
        const double log_of_time = kk_log_of_time(call->duration);
        kk_moments_add(&route->logs, log_of_time);
        kk_moments_add(&log->logs, log_of_time - call->usual_log);
    }
    return true;
}

/* Requests outside the config's period still pass through the station, since they held workers. */
static bool take_in(kk_log_fit *log, kk_ranked request) {
    const bool has_start = (request.flags & KK_FIT_INPUT_NO_START) == 0;
    const bool is_late = has_start && request.key < log->latest_arrival;
    const bool is_counted =
        kk_traffic_count(&log->traffic, log->config, request.key, request.value, request.flags);
    const bool is_used = is_counted && (request.flags & KK_FIT_INPUT_FAILED) == 0;
    kk_logged_route *route = &log->routes.items[request.id];
    kk_station_call call = {.start = request.key,
                            .duration = request.value,
                            .flags = request.flags | (is_used ? 0 : KK_FIT_INPUT_FAILED)};
    log->out_of_order += is_late;
    if ((request.flags & KK_FIT_INPUT_NO_WORKER) != 0) {
        route->unserved += is_used;
    } else if (has_start && !is_late) {
        log->latest_arrival = request.key;
        if (!serve_logged(log, route, &call)) {
            return false;
        }
    } else if (is_late && log->station.workers > 0) {
        return true;
    }
    if (is_used) {
        route->measured_time += request.value;
        return kk_tally_add(log->arena, &route->served, call.duration);
    }
    if (!is_counted || (request.flags & KK_FIT_INPUT_NO_WORKER) != 0) {
        return true;
    }
    route->wait_of_failures += request.value - call.duration;
    return kk_tally_add(log->arena, &route->failures, call.duration);
}

static bool take_in_earliest(kk_log_fit *log) {
    if (!log->traffic.has_origin) {
        kk_traffic_find_origin(&log->traffic, &log->pending);
        log->latest_arrival = log->pending.items[0].key;
    }
    return take_in(log, kk_ranking_pop(&log->pending));
}

bool kk_log_add(kk_log_fit *log, const kk_fit_request *request) {
    if (log->routes.count == MOST_ROUTES_HELD && !regroup(log, ROUTES_AFTER_GROUPING)) {
        return false;
    }
    kk_route_buffer buffer;
    const kk_text name = kk_route_folded(request->route, &buffer);
    const uint32_t id =
        kapasite_names_add(log->arena, &log->names, 0, name.size > 0 ? name : KK_OTHER_ROUTES);
    if (id == KAPASITE_NO_ID || !KAPASITE_RESERVE(log->arena, log->routes, log->names.keys.count)) {
        return false;
    }
    log->routes.count = log->names.keys.count;
    log->routes.items[id].lines++;
    log->routes.items[id].time_of_lines += request->duration;
    log->added++;

    const kk_ranked added = {request->start, request->duration, id, request->flags};
    if ((request->flags & KK_FIT_INPUT_NO_START) != 0) {
        return take_in(log, added);
    }
    return kk_ranking_push(log->arena, &log->pending, added) &&
           (log->pending.count <= KK_FIT_REORDER_DEPTH || take_in_earliest(log));
}

static bool keep_slow_failures(kk_log_fit *log) {
    kk_moments successes = {0};
    for (size_t i = 0; i < log->routes.count; i++) {
        kk_moments_merge(&successes, &log->routes.items[i].served.all);
    }
    for (size_t i = 0; i < log->routes.count; i++) {
        kk_logged_route *route = &log->routes.items[i];
        const double mean_wait = route->wait_of_failures / fmax(1, route->failures.all.count);
        kk_tally_keep_above(&route->failures, kk_slow_failure_time(&route->served.all, &successes));
        route->measured_time += route->failures.all.sum + route->failures.all.count * mean_wait;
        if (!kk_tally_absorb(log->arena, &route->served, &route->failures)) {
            return false;
        }
    }
    return true;
}

bool kk_log_end(kk_log_fit *log) {
    while (log->pending.count > 0) {
        if (!take_in_earliest(log)) {
            return false;
        }
    }
    return keep_slow_failures(log);
}

static bool passes_the_queue(const kk_logged_route *route) {
    return route->passing.blocked >= KK_FEWEST_TO_KNOW_A_ROUTE &&
           4 * route->passing.passed > 3 * route->passing.blocked;
}

/* A proxy's log also has the files that it served by itself. They end at once, even when every
 * worker is busy. Returns whether that explains the routes that do so. */
static bool excuse_passing_routes(kk_log_fit *log) {
    kk_passing excused = {0};
    double excused_time = 0;
    double all_time = 0;
    for (size_t i = 0; i < log->routes.count; i++) {
        const kk_logged_route *route = &log->routes.items[i];
        all_time += route->served.all.sum;
        if (passes_the_queue(route)) {
            kk_passing_add(&excused, route->passing);
            excused_time += route->served.all.sum;
        }
    }
    return excused_time < NEGLIGIBLE_LOAD * all_time && kk_station_excuse(&log->station, excused);
}

bool kk_log_make_model(kk_log_fit *log, kk_fitted *model) {
    double served = 0;
    for (size_t i = 0; i < log->routes.count; i++) {
        kk_logged_route *route = &log->routes.items[i];
        route->lines = route->served.all.count;
        route->time_of_lines = route->served.all.sum;
        served += route->lines;
    }
    if (!regroup(log, KK_FIT_MOST_ROUTES)) {
        return false;
    }
    const bool is_excused = excuse_passing_routes(log);
    kk_fit_pool pool = kk_station_findings(&log->station);
    pool.name = KAPASITE_NO_TEXT;
    pool.flags |= KK_FIT_POOL_FRONT;
    if (!KAPASITE_APPEND(log->arena, model->pools, pool)) {
        return false;
    }
    for (size_t i = 0; i < log->routes.count; i++) {
        const kk_logged_route *route = &log->routes.items[i];
        if (route->lines == 0) {
            continue;
        }
        const bool is_outside = (double)route->unserved == route->served.all.count ||
                                (is_excused && passes_the_queue(route));
        const uint32_t id =
            kk_fitted_add_operation(log->arena, model, kapasite_names_text(&log->names, i),
                                    is_outside ? 0 : 1, &route->served.all, route->measured_time);
        if (id == 0 ||
            !kk_fitted_add_time(log->arena, model, id, KK_FIT_STEP_WHOLE_TIME, &route->served)) {
            return false;
        }
        kk_fitted_at(model, id)->facts.share = route->lines / served;
    }
    kk_traffic_summarise(&log->traffic, &model->summary);
    model->summary.out_of_order = log->out_of_order;
    return true;
}
