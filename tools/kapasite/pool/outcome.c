#include "pool/outcome.h"

#include "base/memory.h"

#include <math.h>

#define TOLERATED_FAILURES 0.01

typedef enum measure {
    PER_TURN,
    SHARE,
    AMOUNT,
    SIGNED_AMOUNT,
    OF_WORKERS,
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

const figure outcome_figures[] = {
    {"throughput_per_s", "Throughput", AS_RATE, 0},
    {"goodput_per_s", "Goodput (answered in time)", AS_RATE, 0},
    {"failed_share", "Requests that failed", AS_SHARE, 0},
    {"rejected_share", "Attempts rejected", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"timed_out_share", "Attempts timed out", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"dropped_share", "Attempts dropped", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"latency_ms.mean", "Latency, mean", AS_MILLISECONDS, 0},
    {"latency_ms.p50", "Latency, p50", AS_MILLISECONDS, 0},
    {"latency_ms.p99", "Latency, p99", AS_MILLISECONDS, 0},
    {"queue_wait_ms.mean", "Queue wait, mean", AS_MILLISECONDS, 0},
    {"queue_wait_ms.p99", "Queue wait, p99", AS_MILLISECONDS, 0},
    {"backlog.at_end", "Still waiting at the end", AS_NUMBER, 0},
    {"backlog.oldest_ms", "Oldest of them", AS_MILLISECONDS, FIGURE_UNLESS_ZERO},
    {"in_flight.mean", "In flight, mean", AS_NUMBER, 0},
    {"worker_utilization", "Workers held", AS_SHARE, 0},
    {"blocked_share", "Held time spent blocked", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"core_utilization", "Cores used", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"dependency_utilization", "Dependency's rate used", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"slot_utilization", "Dependency's slots used", AS_SHARE, FIGURE_UNLESS_ZERO},
    {0},
};

static void record_estimate(json_t *record, const char *path, const kk_interval *estimate,
                            measure kind, const timing *chosen) {
    static const kk_interval unknown = {(double)NAN, (double)NAN, (double)NAN};
    double scale = kind == PER_TURN ? chosen->turns_per_second
                   : kind >= TIME   ? 1000 / chosen->turns_per_second
                                    : 1;
    const kk_interval *range = estimate && chosen->runs > 1 ? estimate : &unknown;
    double low = range->low < 0 && kind != SIGNED_AMOUNT ? 0 : range->low;
    double high = range->high > 1 && kind == SHARE ? 1 : range->high;
    record_set_real(record, path, (estimate ? estimate : &unknown)->mean * scale);
    record_set_interval(record, path, low * scale, high * scale);
}

void record_time(json_t *record, const char *path, const kk_interval *turns, const timing *chosen) {
    record_estimate(record, path, turns, TIME, chosen);
}

/* Behind a growing queue, times only tell how long the run was. LIFO serves from the queue's other
 * end, so the times of those that it serves do settle. Unlimited workers have no share held. */
static bool has_meaning(measure kind, const kk_pool_estimates *estimates, const plan *pool) {
    if (kind == OF_WORKERS && !pool->model->workers.given && pool->config.workers == KK_MAX_COUNT) {
        return false;
    }
    bool settles =
        (estimates->flags & KK_STATS_STEADY) ||
        (pool->model->lifo && estimates->mean_queued.mean >= estimates->backlog.mean / 4);
    bool was_measured = estimates->requests > 0 || !(estimates->flags & KK_STATS_CUT_SHORT);
    return was_measured && (kind == LATENCY ? settles && estimates->goodput.mean > 0
                            : kind == WAIT  ? settles && estimates->throughput.mean > 0
                                            : true);
}

void record_outcome(json_t *record, const kk_pool_estimates *estimates, const plan *pool,
                    const timing *chosen) {
    record_set(record, "steady", json_boolean(estimates->flags & KK_STATS_STEADY));
    record_set(record, "cut_short", json_boolean(estimates->flags & KK_STATS_CUT_SHORT));
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const kk_interval *estimate = (const void *)((const char *)estimates + fields[i].offset);
        record_estimate(record, fields[i].path,
                        has_meaning(fields[i].kind, estimates, pool) ? estimate : NULL,
                        fields[i].kind, chosen);
    }
    record_set_count(record, "requests", estimates->requests);
    record_set_count(record, "runs", chosen->runs);
    record_set_real(record, "duration_s", chosen->seconds);
    record_set_real(record, "warmup_s", chosen->warmup_seconds);
    /* The intervals go last, after all that they are about. */
    json_t *intervals = json_incref(json_object_get(record, "ci95"));
    json_object_del(record, "ci95");
    json_object_set_new(record, "ci95", intervals);
}

bool is_steady(const json_t *record) {
    return json_is_true(json_object_get(record, "steady"));
}

bool keeps_up(const json_t *record) {
    return is_steady(record) && record_number(record, "failed_share") <= TOLERATED_FAILURES &&
           record_number(record, "goodput_per_s") > 0;
}

static void conclude_on_overload(report *found, const json_t *record) {
    if (isnan(record_number(record, "throughput_per_s"))) {
        report_say(found, "The pool is overloaded: its backlog outgrew the simulator's memory "
                          "before the warm-up ended.");
        return;
    }
    report_say(found,
               "The pool is overloaded: attempts arrive at %s and finish at %s, so its backlog "
               "grew to %s and never settled.",
               record_show(record, "attempts_per_s", AS_RATE).text,
               record_show(record, "throughput_per_s", AS_RATE).text,
               record_show(record, "backlog.at_end", AS_COUNT).text);
    if (record_number(record, "timed_out_share") > 0) {
        report_say(found, " Requests succeed at %s.",
                   record_show(record, "goodput_per_s", AS_RATE).text);
    }
    report_say(found,
               isnan(record_number(record, "latency_ms.p99"))
                   ? " It has no steady latency."
                   : " The latency shown is that of the requests it serves; the rest are starved.");
}

void conclude_on_outcome(report *found, const json_t *record) {
    if (!is_steady(record)) {
        conclude_on_overload(found, record);
        return;
    }
    double failed = record_number(record, "failed_share");
    if (record_number(record, "goodput_per_s") == 0) {
        report_say(found, failed > 0
                              ? "Every request fails."
                              : "No request finished after the warm-up; lengthen --duration.");
        return;
    }
    if (keeps_up(record)) {
        report_say(found, "The pool keeps up: it");
    } else {
        bool mostly_rejected =
            record_number(record, "rejected_share") >= record_number(record, "timed_out_share");
        report_say(found, "The backlog is steady, but %s of requests fail, because %s. The pool",
                   show(AS_SHARE, failed).text,
                   mostly_rejected ? "the queue is full" : "they time out");
    }
    report_say(found,
               " serves %s with a p99 latency of %s, and its workers are held %s of the time.",
               record_show(record, "goodput_per_s", AS_RATE).text,
               record_show(record, "latency_ms.p99", AS_MILLISECONDS).text,
               record_show(record, "worker_utilization", AS_SHARE).text);
}
