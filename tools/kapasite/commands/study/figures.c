#include "commands/study/figures.h"

#include "base/memory.h"

#include <math.h>

typedef enum measure {
    PER_TURN,
    SHARE,
    AMOUNT,
    SIGNED_AMOUNT,
    OF_WORKERS,
    SECONDS,
    TIME,
    LATENCY,
    WAIT
} measure;

#define FROM(field) offsetof(kk_pool_estimates, field)

static const struct {
    const char *path;
    size_t offset;
    measure kind;
} fields[] = {
    {"throughput_per_s", FROM(throughput), PER_TURN},
    {"goodput_per_s", FROM(goodput), PER_TURN},
    {"attempts_per_s", FROM(attempt_rate), PER_TURN},
    {"failed_share", FROM(failed_share), SHARE},
    {"rejected_share", FROM(rejected_share), SHARE},
    {"timed_out_share", FROM(timed_out_share), SHARE},
    {"dropped_share", FROM(dropped_share), SHARE},
    {"waited_share", FROM(delayed_share), SHARE},
    {"latency_ms.mean", FROM(latency_mean), LATENCY},
    {"latency_ms.p50", FROM(latency_p50), LATENCY},
    {"latency_ms.p90", FROM(latency_p90), LATENCY},
    {"latency_ms.p95", FROM(latency_p95), LATENCY},
    {"latency_ms.p99", FROM(latency_p99), LATENCY},
    {"latency_ms.p999", FROM(latency_p999), LATENCY},
    {"latency_ms.max", FROM(latency_max), LATENCY},
    {"queue_wait_ms.mean", FROM(wait_mean), WAIT},
    {"queue_wait_ms.p50", FROM(wait_p50), WAIT},
    {"queue_wait_ms.p90", FROM(wait_p90), WAIT},
    {"queue_wait_ms.p95", FROM(wait_p95), WAIT},
    {"queue_wait_ms.p99", FROM(wait_p99), WAIT},
    {"queue_wait_ms.p999", FROM(wait_p999), WAIT},
    {"queue_wait_ms.max", FROM(wait_max), WAIT},
    {"queued.mean", FROM(mean_queued), AMOUNT},
    {"queued.peak", FROM(peak_queued), AMOUNT},
    {"in_flight.mean", FROM(mean_in_flight), AMOUNT},
    {"in_flight.peak", FROM(peak_in_flight), AMOUNT},
    {"backlog.at_end", FROM(backlog), AMOUNT},
    {"backlog.growth", FROM(backlog_growth), SIGNED_AMOUNT},
    {"backlog.oldest_ms", FROM(oldest_age), TIME},
    {"worker_utilization", FROM(worker_utilization), OF_WORKERS},
    {"blocked_share", FROM(wait_share), SHARE},
    {"core_utilization", FROM(core_utilization), SHARE},
    {"dependency_utilization", FROM(dependency_utilization), AMOUNT},
    {"slot_utilization", FROM(slot_utilization), AMOUNT},
};

static double scale_of(measure kind, double second) {
    if (kind >= SECONDS) {
        return (kind == SECONDS ? 1 : 1000) / second;
    }
    return kind == PER_TURN ? second : 1;
}

static void record_estimate(json_t *record, const char *path, const kk_interval *estimate,
                            measure kind, const timing *chosen) {
    static const kk_interval unknown = {(double)NAN, (double)NAN, (double)NAN};
    double scale = scale_of(kind, chosen->turns_per_second);
    const kk_interval *range = estimate && chosen->runs > 1 ? estimate : &unknown;
    double low = range->low < 0 && kind != SIGNED_AMOUNT ? 0 : range->low;
    double high = range->high > 1 && kind == SHARE ? 1 : range->high;
    record_set_real(record, path, (estimate ? estimate : &unknown)->mean * scale);
    record_set_interval(record, path, low * scale, high * scale);
}

void record_time(json_t *record, const char *path, const kk_interval *turns, const timing *chosen) {
    record_estimate(record, path, turns, TIME, chosen);
}

void record_seconds(json_t *record, const char *path, const kk_interval *turns,
                    const timing *chosen) {
    record_estimate(record, path, turns, SECONDS, chosen);
}

void record_rate(json_t *record, const char *path, const kk_interval *per_turn,
                 const timing *chosen) {
    record_estimate(record, path, per_turn, PER_TURN, chosen);
}

void record_share(json_t *record, const char *path, const kk_interval *share,
                  const timing *chosen) {
    record_estimate(record, path, share, SHARE, chosen);
}

static bool has_meaning(measure kind, const kk_pool_estimates *estimates, blanks left_out) {
    if (estimates->requests == 0 && (estimates->flags & KK_STATS_CUT_SHORT)) {
        return false;
    }
    switch (kind) {
    case OF_WORKERS:
        return !left_out.utilization;
    case LATENCY:
        return !left_out.times && estimates->goodput.mean > 0;
    case WAIT:
        return !left_out.times && estimates->throughput.mean > 0;
    default:
        return true;
    }
}

void record_estimates(json_t *record, const kk_pool_estimates *estimates, blanks left_out,
                      const timing *chosen) {
    record_set(record, "cut_short", json_boolean(estimates->flags & KK_STATS_CUT_SHORT));
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const kk_interval *estimate = (const void *)((const char *)estimates + fields[i].offset);
        record_estimate(record, fields[i].path,
                        has_meaning(fields[i].kind, estimates, left_out) ? estimate : NULL,
                        fields[i].kind, chosen);
    }
    record_set_count(record, "requests", estimates->requests);
}

void put_intervals_last(json_t *record) {
    json_t *intervals = json_incref(json_object_get(record, "ci95"));
    json_object_del(record, "ci95");
    json_object_set_new(record, "ci95", intervals);
}
