#include "fit/station.h"

#include "core/arithmetic.h"
#include "core/elementary.h"

#include <math.h>

enum {
    MOST_IN_FLIGHT = 65535,
    LEVEL_BITS = 4, /* 16 levels to an octave */
    FEWEST_TO_COMPARE = 15,
    STANDARD_ERRORS = 5
};

/* Two stamps, each good to a millisecond, can be this far out. */
#define CLOCK_SLACK 0.002
/* Keeps the logarithm of a time that was logged as 0 near those of its neighbours. */
#define LEAST_TIME 1e-4

double kk_log_of_time(double seconds) {
    return kapasite_log(seconds + LEAST_TIME);
}

static size_t crowd_level_of(uint64_t in_flight) {
    const uint32_t shift = kapasite_highest_bit(in_flight | 1u << LEVEL_BITS) - LEVEL_BITS;
    return ((size_t)shift << LEVEL_BITS) + (size_t)(in_flight >> shift);
}

/* Requests with the same stamp do not count each other, since the order among them is that of their
 * durations. */
static bool join_crowd(kapasite_arena *arena, kk_crowding *crowd, const kk_station_call *call) {
    const double start = call->start;
    kk_ranking *ends = &crowd->ends;
    if (start != crowd->latest_start || ends->count >= MOST_IN_FLIGHT) {
        while (ends->count > 0 && (ends->items[0].key <= start || ends->count >= MOST_IN_FLIGHT)) {
            kk_ranking_pop(ends);
        }
        crowd->latest_start = start;
        crowd->started_then = 0;
    }
    if ((call->flags & KK_FIT_INPUT_FAILED) == 0) {
        kk_crowd_level *level = &crowd->levels[crowd_level_of(ends->count - crowd->started_then)];
        kk_moments_add(&level->logs, kk_log_of_time(call->duration) - call->usual_log);
        level->time += call->duration;
    }
    crowd->started_then++;
    return kk_ranking_push(arena, ends, (kk_ranked){.key = start + call->duration, .value = start});
}

/* In a first-come-first-served queue, each earlier request that outlasts this one holds another
 * worker. In a large crowd only some requests are looked at, so that the cost stays constant. */
static void count_overtaken(kk_station *station, double arrival, double end) {
    const kk_ranking *ends = &station->measured.ends;
    if (station->calls % (ends->count / 16 + 1) != 0) {
        return;
    }
    size_t overtaken = 0;
    for (size_t i = 0; i < ends->count; i++) {
        overtaken += ends->items[i].key > end + CLOCK_SLACK && ends->items[i].value < arrival;
    }
    station->overtook[kapasite_min(overtaken, KK_MOST_OVERTAKEN - 1)] += ends->count / 16 + 1;
}

/* A request that ends before any worker is free never had one. If it failed, it gave up in the
 * queue; if not, it needed none, and keeps its time. */
static bool take_worker(kapasite_arena *arena, kk_station *station, kk_station_call *call) {
    const double arrival = call->start;
    const double end = arrival + call->duration;
    if (station->free_at.count == station->workers) {
        call->outcome.blocked = station->free_at.items[0].key > arrival + CLOCK_SLACK;
        if (station->free_at.items[0].key > end + CLOCK_SLACK) {
            call->outcome.passed = 1;
            call->duration = (call->flags & KK_FIT_INPUT_FAILED) != 0 ? 0 : call->duration;
            return true;
        }
        call->start = fmax(arrival, kk_ranking_pop(&station->free_at).key);
    }
    call->duration = fmax(0, call->duration - (call->start - arrival));
    return kk_ranking_push(arena, &station->free_at, (kk_ranked){.key = fmax(call->start, end)}) &&
           join_crowd(arena, &station->served, call);
}

bool kk_station_serve(kapasite_arena *arena, kk_station *station, kk_station_call *call) {
    const kk_station_call measured = *call;
    const bool is_exact = (call->flags & KK_FIT_INPUT_ROUGH_START) == 0;
    if (!join_crowd(arena, &station->measured, call) ||
        (station->workers > 0 && is_exact && !take_worker(arena, station, call))) {
        return false;
    }
    if ((call->flags & KK_FIT_INPUT_FAILED) != 0) {
        call->outcome = (kk_passing){0};
        return true;
    }
    call->outcome.calls = 1;
    station->calls++;
    station->exact_calls += is_exact;
    station->contradictions += call->outcome.passed;
    station->waited += measured.duration - call->duration;
    /* One that took no time may have been a file, which overtakes without a worker. */
    if (is_exact && measured.duration > CLOCK_SLACK) {
        count_overtaken(station, measured.start, measured.start + measured.duration);
    }
    return true;
}

static bool is_contradicted(uint64_t contradictions, uint64_t calls) {
    return contradictions > calls / 100;
}

bool kk_station_excuse(kk_station *station, kk_passing excused) {
    if (is_contradicted(station->contradictions - excused.passed, station->calls - excused.calls)) {
        return false;
    }
    station->calls -= excused.calls;
    station->exact_calls -=
        excused.calls < station->exact_calls ? excused.calls : station->exact_calls;
    station->contradictions -= excused.passed;
    return true;
}

static void merge_level(kk_crowd_level *into, const kk_crowd_level *from) {
    kk_moments_merge(&into->logs, &from->logs);
    into->time += from->time;
}

/* Compares the quietest 30% with the most crowded `share`, which must take `ratio` times as long.
 */
static bool rises_with_crowd(const kk_crowding *crowd, double calls, double share, double ratio,
                             kk_fit_pool *pool) {
    kk_crowd_level quiet = {0};
    kk_crowd_level crowded = {0};
    size_t low = 0;
    size_t high = KK_CROWD_LEVELS;
    while (low < high && crowded.logs.count < share * calls &&
           crowded.logs.count + crowd->levels[high - 1].logs.count < 0.9 * calls) {
        merge_level(&crowded, &crowd->levels[--high]);
    }
    while (low < high && quiet.logs.count < 0.3 * calls) {
        merge_level(&quiet, &crowd->levels[low++]);
    }
    if (fmin(quiet.logs.count, crowded.logs.count) < FEWEST_TO_COMPARE) {
        return false;
    }
    pool->quiet_mean = quiet.time / quiet.logs.count;
    pool->crowded_mean = crowded.time / crowded.logs.count;
    return kk_moments_mean(&crowded.logs) - kk_moments_mean(&quiet.logs) > kapasite_log(ratio) &&
           pool->crowded_mean > pool->quiet_mean &&
           kk_moments_differ(&quiet.logs, &crowded.logs, STANDARD_ERRORS);
}

/* One request in 200 may be a slip of the clock. */
static uint64_t least_workers(const kk_station *station) {
    uint64_t above = 0;
    size_t workers = KK_MOST_OVERTAKEN;
    while (workers > 1 && (above += station->overtook[workers - 1]) <= station->calls / 200) {
        workers--;
    }
    return workers;
}

kk_fit_pool kk_station_findings(const kk_station *station) {
    const double calls = (double)station->calls;
    kk_fit_pool pool = {.workers = station->exact_calls > station->calls / 2 ? station->workers : 0,
                        .least_workers = least_workers(station),
                        .calls = station->calls,
                        .mean_wait = calls > 0 ? station->waited / calls : 0};
    const kk_crowding *crowd = pool.workers > 0 ? &station->served : &station->measured;
    if (rises_with_crowd(crowd, calls, 0.3, 1.15, &pool) ||
        rises_with_crowd(crowd, calls, 0.05, 1.5, &pool)) {
        pool.flags |= KK_FIT_POOL_QUEUED;
    }
    if (is_contradicted(station->contradictions, station->calls)) {
        pool.flags |= KK_FIT_POOL_TOO_FEW_WORKERS;
    }
    return pool;
}
