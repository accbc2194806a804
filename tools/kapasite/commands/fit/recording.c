#include "commands/fit/recording.h"

#include "base/memory.h"
#include "read/requests/arrivals.h"
#include "read/requests/requests.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* As in the library's fit. */
enum {
    SLOW_FAILURE_RATIO = 3,
    FEWEST_TO_KNOW_A_ROUTE = 5
};

typedef struct recorder {
    recording *log;
    kk_router *router;
} recorder;

static bool record_request(const request *taken, void *context, problem *why) {
    recorder *into = context;
    recording *log = into->log;
    if (log->account.is_summary || taken->weight != 1) {
        return FAIL(why, "this is a summary, and a check replays each request");
    }
    if (isnan(taken->start)) {
        log->account.left_out[OMIT_NO_START]++;
        return true;
    }
    if (log->count == MOST_ARRIVALS) {
        return FAIL(why, "past the limit of 20,000,000 arrivals; the busiest hours will do");
    }
    uint32_t operation = operation_for(into->router, taken->method, taken->name);
    if (!operation && log->unmatched++ == 0) {
        log->unmatched_example = formatted("%.*s", EXCERPT(taken->name));
    }
    log->requests = reserve(log->requests, &log->capacity, log->count + 1, sizeof *log->requests);
    log->requests[log->count++] =
        (recorded_request){taken->start, taken->duration, operation, taken->failed, false};
    return true;
}

static int in_order_of_arrival(const void *first, const void *second) {
    const recorded_request *one = first;
    const recorded_request *other = second;
    double gap = one->start != other->start ? one->start - other->start
                                            : (double)one->operation - (double)other->operation;
    return (gap > 0) - (gap < 0);
}

static timed_request recorded_at(const void *requests, size_t place) {
    const recorded_request *found = (const recorded_request *)requests + place;
    return (timed_request){found->start, found->duration};
}

static void arrange(recording *log) {
    log->is_routed = log->unmatched < log->count;
    size_t kept = 0;
    for (size_t i = 0; i < log->count; i++) {
        if (log->requests[i].operation || !log->is_routed) {
            log->requests[kept++] = log->requests[i];
        }
    }
    log->count = kept;
    qsort(log->requests, log->count, sizeof *log->requests, in_order_of_arrival);
    size_t early = count_before_beginning(log->requests, log->count, recorded_at, &log->account);
    log->count -= early;
    memmove(log->requests, log->requests + early, log->count * sizeof *log->requests);
    for (size_t i = log->count; i-- > 0;) {
        log->requests[i].start -= log->requests[0].start;
    }
}

bool read_recording(const char *path, const file_hints *hints, const kk_service *model,
                    recording *log, problem *why) {
    *log = (recording){0};
    recorder into = {log, NULL};
    succeeded(kk_router_create(model, KK_ROUTER_BY_NAME, &into.router));
    bool good = read_request_file(path, hints, record_request, &into, &log->account, why) &&
                (log->count || FAIL(why, "%s: has no timestamps, so it cannot be replayed", path));
    kk_router_destroy(into.router);
    if (good) {
        arrange(log);
    }
    return good;
}

typedef struct successes {
    double count, time;
} successes;

static void add_success(successes *sum, double duration) {
    *sum = (successes){sum->count + 1, sum->time + duration};
}

void mark_slow_failures(recording *log, const kk_service *model, double predicted_share) {
    recorded_request *end = log->requests + log->count;
    successes *by_route =
        allocate(kk_service_count(model, KK_PART_OPERATION) + 1, sizeof *by_route);
    successes all = {0};
    for (const recorded_request *each = log->requests; each < end; each++) {
        if (!each->failed) {
            add_success(&by_route[each->operation], each->duration);
            add_success(&all, each->duration);
        }
    }
    double slow = 0;
    for (recorded_request *each = log->requests; each < end; each++) {
        successes own = by_route[each->operation];
        successes usual = own.count >= FEWEST_TO_KNOW_A_ROUTE ? own : all;
        each->is_slow_failure =
            each->failed && each->duration * usual.count > SLOW_FAILURE_RATIO * usual.time;
        slow += each->is_slow_failure;
    }
    bool model_has_them = 2 * predicted_share * (double)log->count >= slow;
    for (recorded_request *each = log->requests; model_has_them && each < end; each++) {
        each->is_slow_failure = false;
    }
    free(by_route);
}

void free_recording(recording *log) {
    free(log->requests);
    free(log->unmatched_example);
    account_free(&log->account);
}
