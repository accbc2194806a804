#include "fit/log.h"

#include "fit/check/self_check.h"
#include "fit/findings.h"
#include "fit/measure/routes.h"
#include "model/route.h"

#include <math.h>
#include <string.h>

enum {
    BATCH_SIZE = 1 << 15,
    MOST_ROUTES_HELD = 8192,
    ROUTES_AFTER_GROUPING = 256,
    MOST_SAMPLED = 1 << 16,
    FEWEST_TO_KNOW_A_ROUTE = 5
};

/* The most of all time that routes may have, and yet be left out of the pool on a guess. */
#define NEGLIGIBLE_LOAD 0.05

static bool merge_route(kapasite_arena *arena, kk_logged_route *into, kk_logged_route *from) {
    into->served_sum += from->served_sum;
    into->served_squares += from->served_squares;
    into->measured_sum += from->measured_sum;
    into->failures_measured_sum += from->failures_measured_sum;
    kapasite_moments_merge(&into->usual.logs, &from->usual.logs);
    into->usual.sum += from->usual.sum;
    into->unserved += from->unserved;
    into->blocked += from->blocked;
    into->passed += from->passed;
    into->gave_up += from->gave_up;
    into->probes += from->probes;
    into->lines += from->lines;
    into->time_of_lines += from->time_of_lines;
    return kk_times_absorb(arena, &into->successes, &from->successes) &&
           kk_times_absorb(arena, &into->failures, &from->failures);
}

static bool regroup(kk_log_fit *log, size_t most) {
    kapasite_arena *arena = log->fitted->arena;
    const size_t count = log->routes.count;
    kk_route_use *uses = kapasite_arena_take(arena, count, sizeof *uses);
    kk_logged_route *grouped = kapasite_arena_take(arena, count, sizeof *grouped);
    for (size_t i = 0; grouped != NULL && i < count; i++) {
        uses[i] = (kk_route_use){log->routes.items[i].lines, log->routes.items[i].time_of_lines};
    }
    uint32_t *new_ids = grouped != NULL ? kk_group_routes(arena, &log->names, uses, most) : NULL;
    if (new_ids == NULL) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!merge_route(arena, &grouped[new_ids[i]], &log->routes.items[i])) {
            return false;
        }
    }
    for (size_t i = 0; i < log->waiting.count; i++) {
        log->waiting.items[i].kind = new_ids[log->waiting.items[i].kind];
    }
    for (size_t i = 0; i < log->sample.count; i++) {
        log->sample.items[i].kind = new_ids[log->sample.items[i].kind];
    }
    kapasite_arena_give_back(arena, log->routes.items);
    kapasite_arena_give_back(arena, new_ids);
    kapasite_arena_give_back(arena, uses);
    log->routes.items = grouped;
    log->routes.capacity = count;
    log->routes.count = log->names.keys.count;
    for (size_t i = 0; i < log->routes.count; i++) {
        grouped[i].flags = kk_flags_of_route(log->excluded, kapasite_names_text(&log->names, i));
    }
    return true;
}

/* The choice goes by a hash, so that no pattern in the log can bias it. */
static bool offer_to_sample(kk_log_fit *log, const kk_timed *request) {
    if (log->sample.count == MOST_SAMPLED) {
        size_t kept = 0;
        for (size_t i = 0; i < MOST_SAMPLED; i++) {
            if ((kapasite_hash_step(log->stride, i) >> 63) != 0) {
                log->sample.items[kept++] = log->sample.items[i];
            }
        }
        log->sample.count = kept;
        log->stride++;
    }
    kk_timed served = *request;
    served.duration = kk_served_time(request);
    served.wait = 0;
    const bool is_chosen =
        log->stride == 0 || kapasite_hash_step(0, log->offered++) >> (64 - log->stride) == 0;
    return !is_chosen || KAPASITE_APPEND(log->fitted->arena, log->sample, served);
}

/* `own` is its time without its wait or any slow spell. */
static bool count_in_route(kk_log_fit *log, const kk_timed *request, double own) {
    kapasite_arena *arena = log->fitted->arena;
    kk_logged_route *route = &log->routes.items[request->kind];
    const double weight = (double)request->weight;
    const double served = kk_served_time(request);
    const bool has_unknown_wait = (request->flags & KK_TIMED_LATE) != 0 && log->queue.workers != 0;
    if ((request->flags & KK_TIMED_EXCLUDED) != 0 || has_unknown_wait) {
        return true;
    }
    route->probes += (request->flags & KK_TIMED_PROBE) != 0 ? weight : 0;
    kk_times *times = &route->successes;
    const bool has_failed = (request->flags & KK_FIT_INPUT_FAILED) != 0;
    if (has_failed && (double)request->wait > KK_CLOCK_SLACK && served <= KK_CLOCK_SLACK) {
        route->gave_up += weight;
        return true;
    }
    if (has_failed) {
        times = &route->failures;
        route->failures_measured_sum += weight * request->duration;
        own = (request->flags & KK_FIT_INPUT_NO_WORKER) != 0 ? 0 : own;
    } else {
        route->served_sum += weight * served;
        route->served_squares += weight * served * served;
        route->measured_sum += weight * request->duration;
        route->unserved += (request->flags & KK_FIT_INPUT_NO_WORKER) != 0 ? weight : 0;
        route->blocked += (request->flags & KK_TIMED_BLOCKED) != 0;
        route->passed += (request->flags & KK_TIMED_PASSED) != 0;
    }
    times->count += (request->flags & KK_FIT_INPUT_NO_START) != 0 ? weight - 1 : 0;
    return kk_times_add(arena, times, own, weight) && offer_to_sample(log, request);
}

/* ---- Batches ---- */

/* A log of nothing but probes is a load test of that route. */
static void flag_requests(kk_log_fit *log, kk_timed *requests, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!log->has_users) {
            requests[i].flags &= (uint16_t)~KK_TIMED_PROBE;
        }
        if (log->taken > 0 && requests[i].start < log->latest_start) {
            requests[i].flags |= KK_TIMED_LATE;
            log->out_of_order++;
        } else {
            log->latest_start = requests[i].start;
        }
    }
    kk_exclude_by_period(&log->arrivals, log->fitted->config, requests, count);
}

static bool work_out_times(kk_log_fit *log, kk_call_batch *batch) {
    kapasite_arena *arena = log->fitted->arena;
    const bool may_show_workers = (log->fitted->config->flags & KK_FIT_KEEP_WAITS) == 0 &&
                                  log->fitted->config->sampled == 0 && !log->has_known_waits;
    const kk_usual *history = batch->history;
    batch->history = NULL;
    kk_batch_compare(batch);
    if (!kk_count_workers(arena, &log->queue, batch, may_show_workers) ||
        !kk_take_out_waits(arena, &log->queue, batch)) {
        return false;
    }
    batch->history = history;
    kk_batch_compare(batch);
    return kk_find_spells(arena, batch, 1, &log->spells) &&
           kk_watch_crowding(arena, &log->queue, batch);
}

static bool take_batch(kk_log_fit *log, kk_timed *requests, size_t count, double next_start) {
    kapasite_arena *arena = log->fitted->arena;
    flag_requests(log, requests, count);
    kk_usual *history = kapasite_arena_take(arena, log->routes.count, sizeof *history);
    kk_call_batch batch = {requests, count, log->routes.count, .history = NULL};
    for (size_t i = 0; history != NULL && i < log->routes.count; i++) {
        history[i] = log->routes.items[i].usual;
        batch.history = history[i].logs.count > 0 ? history : batch.history;
    }
    bool good = kk_batch_open(arena, &batch) && work_out_times(log, &batch) &&
                kk_add_arrivals(arena, &log->arrivals, &batch, next_start,
                                (log->fitted->config->flags & KK_FIT_UNCHECKED) == 0);
    for (size_t i = 0; good && i < count; i++) {
        kk_usual *usual = &log->routes.items[requests[i].kind].usual;
        if (kk_is_evidence(&requests[i])) {
            kapasite_moments_add(&usual->logs,
                                 batch.excess[i] + batch.usual[requests[i].kind].logs.mean);
            usual->sum += batch.own[i];
        }
        good = count_in_route(log, &requests[i], batch.own[i]);
    }
    kk_batch_close(arena, &batch);
    kapasite_arena_give_back(arena, history);
    log->taken += count;
    return good;
}

/* Takes the earliest requests, in batches, until `kept` are left. */
static bool take_waiting(kk_log_fit *log, size_t kept) {
    if ((log->routes.count > 2 * (size_t)ROUTES_AFTER_GROUPING &&
         !regroup(log, ROUTES_AFTER_GROUPING)) ||
        !KK_SORT_LIST(log->fitted->arena, log->waiting)) {
        return false;
    }
    kk_timed *requests = log->waiting.items;
    const size_t count = log->waiting.count;
    for (size_t first = 0, end = 0; end < count - kept; first = end) {
        end = count - kept - first < BATCH_SIZE * 3 / 2 ? count - kept : first + BATCH_SIZE;
        if (!take_batch(log, requests + first, end - first,
                        end < count ? requests[end].start : (double)NAN)) {
            return false;
        }
    }
    if (kept > 0) {
        memmove(requests, requests + count - kept, kept * sizeof *requests);
    }
    log->waiting.count = kept;
    return true;
}

/* KAPASITE_NO_ID if memory runs out. Probes are grouped apart, so that they never join the others.
 */
static uint32_t find_route(kk_log_fit *log, kk_text text) {
    kapasite_arena *arena = log->fitted->arena;
    kk_route_buffer buffer;
    kk_text name = kk_route_folded(text, &buffer);
    name = name.size > 0 ? name : KK_OTHER_ROUTES;
    uint32_t id = kapasite_names_find(&log->names, 0, name);
    if (id != KAPASITE_NO_ID) {
        return id;
    }
    if (log->routes.count == MOST_ROUTES_HELD && !regroup(log, ROUTES_AFTER_GROUPING)) {
        return KAPASITE_NO_ID;
    }
    const uint16_t flags = kk_flags_of_route(log->excluded, name);
    id = kapasite_names_add(arena, &log->names, flags != 0 ? KK_PROBES_OF_POOL : 0, name);
    if (id == KAPASITE_NO_ID || !KAPASITE_RESERVE(arena, log->routes, log->names.keys.count)) {
        return KAPASITE_NO_ID;
    }
    log->routes.count = log->names.keys.count;
    log->routes.items[id].flags = flags;
    return id;
}

bool kk_log_add(kk_log_fit *log, const kk_fit_request *request) {
    kapasite_arena *arena = log->fitted->arena;
    kk_timed added = kk_timed_of(request, find_route(log, request->route));
    if (added.kind == KAPASITE_NO_ID) {
        return false;
    }
    kk_logged_route *route = &log->routes.items[added.kind];
    added.flags |= route->flags;
    log->has_users |= route->flags == 0;
    log->added++;
    if ((request->flags & KK_FIT_INPUT_PERIOD) != 0) {
        const kk_block period = {request->start, request->start + request->duration,
                                 request->weight, request->weight};
        return route->flags != 0 || period.until == period.from ||
               kk_add_period(arena, &log->arrivals, period);
    }
    route->lines += request->weight;
    route->time_of_lines += request->weight * request->duration;
    if ((request->flags & KK_FIT_INPUT_NO_START) != 0) {
        log->arrivals.excluded += route->flags == KK_TIMED_EXCLUDED ? request->weight : 0;
        kk_count_request(&log->arrivals, &added);
        return count_in_route(log, &added, kk_served_time(&added));
    }
    log->has_known_waits |= request->wait > 0;
    added.replica = kk_number_replica(arena, &log->replicas, request->replica);
    return KAPASITE_APPEND(arena, log->waiting, added) &&
           (log->waiting.count < KK_FIT_REORDER_DEPTH + BATCH_SIZE ||
            take_waiting(log, KK_FIT_REORDER_DEPTH));
}

bool kk_log_end(kk_log_fit *log) {
    const bool good = take_waiting(log, 0);
    kapasite_arena_give_back(log->fitted->arena, log->waiting.items);
    log->waiting.items = NULL;
    return good;
}

/* ---- The model ---- */

static bool passes_the_queue(const kk_logged_route *route) {
    return route->blocked >= FEWEST_TO_KNOW_A_ROUTE && 4 * route->passed > 3 * route->blocked;
}

/* A proxy's log also has the files that it served by itself. They end at once, even when every
 * worker is busy. Takes such routes out of the queue's counts, unless the others contradict the
 * number of workers too: that is then the likelier cause. */
static bool excuse_passing_routes(kk_log_fit *log) {
    uint64_t calls = log->queue.calls;
    uint64_t passed = log->queue.passed;
    double excused_time = 0;
    double all_time = 0;
    for (size_t i = 0; i < log->routes.count; i++) {
        const kk_logged_route *route = &log->routes.items[i];
        all_time += route->served_sum;
        if (passes_the_queue(route)) {
            calls -= route->usual.logs.count;
            passed -= route->passed;
            excused_time += route->served_sum;
        }
    }
    if (excused_time >= NEGLIGIBLE_LOAD * all_time || kk_contradicts_workers(passed, calls)) {
        return false;
    }
    log->queue.calls = calls;
    log->queue.passed = passed;
    return true;
}

/* Adds the route's operation, with any part for its failures, and returns the operation's id. */
static uint32_t add_route(kk_log_fit *log, size_t index, bool may_pass_the_queue) {
    kk_fitted *fitted = log->fitted;
    const kk_logged_route *route = &log->routes.items[index];
    const kk_text name = kapasite_names_text(&log->names, index);
    const bool has_successes = route->successes.weight > 0;
    const bool is_outside = (has_successes && route->unserved == route->successes.weight) ||
                            (may_pass_the_queue && passes_the_queue(route));
    kk_times served = route->successes;
    served.sum = route->served_sum;
    served.squares = route->served_squares;
    const uint32_t id = has_successes ? kk_fitted_add_operation(fitted, name, !is_outside, &served,
                                                                route->measured_sum)
                                      : kk_fitted_add_operation(fitted, name, 1, &route->failures,
                                                                route->failures_measured_sum);
    if (id == 0) {
        return 0;
    }
    kk_fitted_operation *operation = kk_fitted_at(fitted, id);
    const double weight = route->successes.weight + route->failures.weight + route->gave_up;
    operation->weights[route->probes > weight / 2 && log->has_users ? KK_PROBES : KK_OBSERVED] =
        weight;
    operation->facts.count = (uint64_t)round(
        fmin(route->successes.count + route->failures.count + route->gave_up, 0x1p63));
    operation->facts.failed_share = route->failures.weight / weight;
    fitted->pools.items[0].held += is_outside ? 0 : route->served_sum + route->failures.sum;
    if (kk_failures_differ(&served, &route->failures)) {
        if (kk_fitted_add_operation(fitted, name, 0, &route->failures,
                                    route->failures_measured_sum) == 0) {
            return 0;
        }
        kk_make_failure_part(fitted, id, id + 1);
    }
    return id;
}

static bool add_steps(kk_log_fit *log, const uint32_t *operations) {
    kk_fitted *fitted = log->fitted;
    bool good = kk_start_service(fitted);
    for (size_t i = 0; good && i < log->routes.count; i++) {
        kk_logged_route *route = &log->routes.items[i];
        if (operations[i] == 0) {
            continue;
        }
        const uint32_t failure = kk_fitted_at(fitted, operations[i])->failure;
        good = kk_add_time_step(fitted, operations[i], KK_STEP_WAIT,
                                route->successes.weight > 0 ? &route->successes : &route->failures,
                                false) &&
               (failure == 0 ||
                kk_add_time_step(fitted, failure, KK_STEP_WAIT, &route->failures, false));
    }
    return good;
}

/* A spell slows every route alike. Where that is too far from the truth, the times keep it instead.
 * The sample is all that is left of them. */
static bool put_spells_back(kk_log_fit *log, const uint32_t *operations) {
    kapasite_arena *arena = log->fitted->arena;
    kk_times *served =
        kapasite_arena_take(arena, log->fitted->operations.count + 1, sizeof *served);
    for (const kk_timed *each = log->sample.items;
         served != NULL && each < log->sample.items + log->sample.count; each++) {
        if ((each->flags & KK_FIT_INPUT_FAILED) == 0) {
            kk_times_add(arena, &served[each->kind], each->duration, (double)each->weight);
        }
    }
    for (size_t i = 0; served != NULL && i < log->routes.count; i++) {
        if (served[operations[i]].count > 0) {
            log->routes.items[i].successes = served[operations[i]];
        }
    }
    return kapasite_arena_ok(arena) && kk_drop_spells(log->fitted);
}

static bool make_checked_model(kk_log_fit *log, const uint32_t *operations) {
    kk_fitted *fitted = log->fitted;
    for (size_t i = 0; i < log->sample.count; i++) {
        log->sample.items[i].kind = operations[log->sample.items[i].kind];
    }
    bool good =
        add_steps(log, operations) && kk_self_check(fitted, log->sample.items, log->sample.count);
    if (good && fitted->spells.count > 0 && !kk_passes_self_check(fitted)) {
        good = put_spells_back(log, operations) && add_steps(log, operations) &&
               kk_self_check(fitted, log->sample.items, log->sample.count);
    }
    return good;
}

static bool add_pool(kk_log_fit *log, bool *may_pass_the_queue) {
    kk_fitted_pool pool = {.facts = {.flags = KK_FIT_POOL_FRONT, .name = KAPASITE_NO_TEXT}};
    *may_pass_the_queue = excuse_passing_routes(log);
    kk_describe_pool(&pool, &log->queue);
    /* A proxy that logs its own queue has one for all the servers behind it. */
    if (log->has_known_waits && log->queue.workers == 0 && pool.settings.workers != 0 &&
        pool.settings.replicas > 1) {
        pool.settings.flags = KK_SERVICE_POOL_SHARED_QUEUE;
        pool.settings.balance = KK_BALANCE_ROUND_ROBIN;
    }
    return KAPASITE_APPEND(log->fitted->arena, log->fitted->pools, pool);
}

bool kk_log_make_model(kk_log_fit *log) {
    kk_fitted *fitted = log->fitted;
    double successes = 0;
    for (size_t i = 0; i < log->routes.count; i++) {
        kk_logged_route *route = &log->routes.items[i];
        route->lines = route->successes.weight + route->failures.weight;
        route->time_of_lines = route->served_sum + route->failures.sum;
        successes +=
            log->has_users && route->probes > route->lines / 2 ? 0 : route->successes.weight;
    }
    fitted->arrivals = &log->arrivals;
    fitted->spells = log->spells;
    bool may_pass_the_queue = false;
    if (!kk_finish_arrivals(fitted->arena, &log->arrivals, fitted->config->sampled,
                            &fitted->summary) ||
        !regroup(log, KK_FIT_MOST_ROUTES) || !add_pool(log, &may_pass_the_queue)) {
        return false;
    }
    fitted->summary.out_of_order = log->out_of_order;
    uint32_t *operations =
        kapasite_arena_take(fitted->arena, log->routes.count, sizeof *operations);
    if (operations == NULL || successes == 0) {
        return operations != NULL;
    }
    for (size_t i = 0; i < log->routes.count; i++) {
        if (log->routes.items[i].lines > 0 &&
            (operations[i] = add_route(log, i, may_pass_the_queue)) == 0) {
            return false;
        }
    }
    return make_checked_model(log, operations);
}
