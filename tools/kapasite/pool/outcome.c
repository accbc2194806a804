#include "pool/outcome.h"

#include "base/memory.h"

#include <math.h>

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

void record_outcome(json_t *record, const kk_pool_estimates *estimates, const plan *pool,
                    const timing *chosen) {
    bool steady = estimates->flags & KK_STATS_STEADY;
    bool serves = estimates->failed_share.mean <= 0.01 && estimates->goodput.mean > 0;
    blanks left_out = {!steady && !(pool->model->lifo &&
                                    estimates->mean_queued.mean >= estimates->backlog.mean / 4),
                       !pool->model->workers.given && pool->config.workers == KK_MAX_COUNT};
    record_estimates(record, estimates, left_out, chosen);
    record_findings(record,
                    &(kk_findings){.flags = !steady  ? 0U
                                            : serves ? KK_FOUND_STEADY | KK_FOUND_KEEPS_UP
                                                     : KK_FOUND_STEADY},
                    chosen);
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
