#include "commands/pool/outcome.h"

#include <math.h>
#include <string.h>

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

/* Newest first, those who are served have a latency even while the rest pile up. */
void record_outcome(json_t *record, const measurement *got, const plan *pool) {
    const kk_pool_estimates *estimates = &got->estimates;
    bool serves_newest =
        pool->model->lifo && estimates->mean_queued.mean >= estimates->backlog.mean / 4;
    blanks left_out = {.times = !(got->findings.flags & KK_FOUND_STEADY) && !serves_newest,
                       .utilization =
                           !pool->model->workers.given && pool->config.workers == KK_MAX_COUNT};
    record_estimates(record, estimates, left_out, &pool->chosen);
    record_findings(record, &got->findings, &pool->chosen);
}

static void say_why_overloaded(report *found, const json_t *record) {
    shown arriving = record_show(record, "attempts_per_s", AS_RATE);
    shown finishing = record_show(record, "throughput_per_s", AS_RATE);
    shown backlog = record_show(record, "backlog.at_end", AS_COUNT);
    report_say(found, "The pool is overloaded: ");
    if (isnan(record_number(record, "throughput_per_s"))) {
        report_say(found, "its backlog outgrew the simulator's memory before the warm-up ended.");
    } else if (json_is_true(json_object_get(record, "over_capacity"))) {
        report_say(found, "it is offered %s of its capacity, so its backlog never settles.",
                   show_load(record_number(record, "load")).text);
    } else if (record_number(record, "attempts_per_s") >
                   record_number(record, "throughput_per_s") &&
               strcmp(arriving.text, finishing.text) != 0) {
        report_say(found,
                   "attempts arrive at %s and finish at %s, so its backlog grew to %s and never "
                   "settled.",
                   arriving.text, finishing.text, backlog.text);
    } else {
        report_say(found, "its backlog grew to %s and never settled.", backlog.text);
    }
}

static void conclude_on_overload(report *found, const json_t *record) {
    say_why_overloaded(found, record);
    if (record_number(record, "timed_out_share") > 0) {
        report_say(found, " In these runs, requests succeed at %s.",
                   record_show(record, "goodput_per_s", AS_RATE).text);
    }
    report_say(found,
               isnan(record_number(record, "latency_ms.p99"))
                   ? " It has no steady latency."
                   : " The latency shown is that of the requests it serves; the rest are starved.");
}

static void conclude_on_steady_pool(report *found, const json_t *record) {
    if (keeps_up(record)) {
        report_say(found, "The pool keeps up: it");
    } else if (fails_too_many(record)) {
        bool mostly_rejected =
            record_number(record, "rejected_share") >= record_number(record, "timed_out_share");
        report_say(found, "The backlog is steady, but %s of requests fail, because %s. The pool",
                   record_show(record, "failed_share", AS_SHARE).text,
                   mostly_rejected ? "the queue is full" : "they time out");
    } else {
        report_say(found, "The backlog is steady, but that is not the whole story. The pool");
    }
    report_say(found,
               " serves %s with a p99 latency of %s, and its workers are held %s of the time.",
               record_show(record, "goodput_per_s", AS_RATE).text,
               record_show(record, "latency_ms.p99", AS_MILLISECONDS).text,
               record_show(record, "worker_utilization", AS_SHARE).text);
}

void conclude_on_outcome(report *found, const json_t *record) {
    if (!is_steady(record)) {
        conclude_on_overload(found, record);
    } else if (record_number(record, "goodput_per_s") > 0) {
        conclude_on_steady_pool(found, record);
    } else {
        report_say(found, record_number(record, "failed_share") > 0
                              ? "Every request fails."
                              : "No request finished after the warm-up; lengthen --duration.");
    }
    say_findings(found, record);
}
