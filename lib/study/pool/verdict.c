#include "study/pool/verdict.h"

#include "study/diagnosis.h"
#include "study/pool/subject.h"

enum {
    ENOUGH_FOR_VERDICT = 10000
};

typedef struct outcome {
    double gain;
    bool is_steady, was_tried;
} outcome;

/* A what-if that would change nothing is the pool as it is. */
static const kk_service_what_if *or_as_it_is(const kk_service_report *report, uint32_t fix,
                                             uint32_t id) {
    const kk_service_what_if *found = kk_what_if_in(report, fix, id);
    return found != NULL ? found : report->what_ifs.items;
}

static outcome outcome_of(const kk_service_report *report, uint32_t fix, uint32_t id) {
    const kk_service_what_if *what_if = or_as_it_is(report, fix, id);
    return (outcome){kk_weighed_gain(report, what_if), (what_if->flags & KK_REPORT_STEADY) != 0,
                     what_if->fix == fix};
}

/* Whether `fix` is the one to make, rather than `rival`. Where the gains do not tell, as when a
 * slow overload has yet to show, it is the only one that ends the overload or the starving. */
static bool prevails(const kk_service_report *report, outcome fix, outcome rival) {
    const double all = outcome_of(report, KK_FIX_NO_LIMITS, 0).gain;
    const bool matters = all >= KK_NEGLIGIBLE_GAIN;
    const bool stands_out = fix.gain > 0 && fix.gain >= 3 * rival.gain &&
                            (!matters || fix.gain >= KK_NEGLIGIBLE_GAIN / 2);
    const bool is_enough = matters && fix.is_steady &&
                           all - fix.gain <= fmax(0.05 * all, KK_NEGLIGIBLE_GAIN / 2) &&
                           rival.gain <= 0.75 * all;
    const bool steadies =
        fix.is_steady && !rival.is_steady && !outcome_of(report, KK_FIX_NONE, 0).is_steady;
    return stands_out || is_enough || steadies || (fix.was_tried && !rival.was_tried);
}

/* Gains too small to compare leave only the question of which fix ends the overload. */
static bool is_blocked(const kk_service_report *report, outcome unlimited) {
    const outcome nonblocking = outcome_of(report, KK_FIX_NONBLOCKING, KK_CALLER);
    const double on_calls =
        report->estimates->wait_share.mean - report->estimates->core_wait_share.mean;
    const bool does_as_well = unlimited.gain < KK_NEGLIGIBLE_GAIN / 2
                                  ? nonblocking.is_steady || !unlimited.is_steady
                                  : nonblocking.gain >= unlimited.gain / 2;
    return nonblocking.was_tried && (nonblocking.gain >= 0.1 || (does_as_well && on_calls >= 0.5));
}

static bool times_out_anyway(const kk_service_report *report) {
    const kk_pool_estimates *pool = report->estimates;
    const double even_so = or_as_it_is(report, KK_FIX_NO_LIMITS, 0)->failed_share;
    return pool->timed_out_share.mean > pool->rejected_share.mean &&
           even_so > KK_TOLERATED_FAILURES && even_so >= pool->failed_share.mean / 2;
}

uint32_t kk_verdict_on(const kk_service_report *report) {
    const outcome caller = outcome_of(report, KK_FIX_NO_LIMITS, KK_CALLER);
    const outcome dependency = outcome_of(report, KK_FIX_NO_LIMITS, KK_DEPENDENCY);
    if (!kk_has_evidence(report)) {
        return KK_VERDICT_INCONCLUSIVE;
    }
    if (kk_serves_all(report) && (report->measurement.flags & KK_FOUND_KEEPS_UP) != 0) {
        return KK_VERDICT_HEALTHY;
    }
    if (outcome_of(report, KK_FIX_NO_LIMITS, 0).gain < KK_NEGLIGIBLE_GAIN &&
        times_out_anyway(report)) {
        return KK_VERDICT_TIMEOUT_TOO_SHORT;
    }
    if (kk_is_retry_storm(report)) {
        return KK_VERDICT_RETRY_STORM;
    }
    if (prevails(report, dependency, caller)) {
        return KK_VERDICT_DEPENDENCY_SATURATED;
    }
    if (prevails(report, caller, dependency)) {
        return is_blocked(report, caller) ? KK_VERDICT_WORKERS_BLOCKED : KK_VERDICT_WORKERS_BUSY;
    }
    return KK_VERDICT_SEVERAL_LIMITS;
}

static void add_figures_of_what_ifs(kk_pool_diagnosis *out, const kk_service_report *report) {
    /* In the order of kk_what_if_bit. */
    const struct {
        kk_what_if *figures;
        uint32_t fix, id;
    } what_ifs[] = {{&out->as_is, KK_FIX_NONE, 0},
                    {&out->no_limits, KK_FIX_NO_LIMITS, 0},
                    {&out->no_caller_limits, KK_FIX_NO_LIMITS, KK_CALLER},
                    {&out->no_dependency_limits, KK_FIX_NO_LIMITS, KK_DEPENDENCY},
                    {&out->nonblocking, KK_FIX_NONBLOCKING, KK_CALLER},
                    {&out->fewer_retries, KK_FIX_NO_RETRIES, 0}};
    for (size_t i = 0; i < sizeof what_ifs / sizeof *what_ifs; i++) {
        const kk_service_what_if *found = or_as_it_is(report, what_ifs[i].fix, what_ifs[i].id);
        *what_ifs[i].figures =
            (kk_what_if){found->goodput,        found->gain,         found->mean_in_flight,
                         found->peak_in_flight, found->latency_mean, found->latency_p99};
        out->steady_what_ifs |= (found->flags & KK_REPORT_STEADY) != 0 ? 1U << i : 0U;
    }
}

kk_pool_diagnosis kk_diagnosis_in(const kk_service_report *report) {
    const kk_pool_estimates *pool = report->estimates;
    const uint32_t flags = report->findings.flags;
    const uint32_t cut_short = (flags & KK_REPORT_CUT_SHORT) != 0 ? KK_DIAGNOSIS_CUT_SHORT : 0U;
    if (report->findings.verdict == KK_VERDICT_INCONCLUSIVE) {
        return (kk_pool_diagnosis){.flags = cut_short};
    }
    kk_pool_diagnosis out = {
        .flags = cut_short | ((flags & KK_REPORT_STEADY) != 0 ? KK_DIAGNOSIS_STEADY : 0U) |
                 (pool->requests < ENOUGH_FOR_VERDICT ? KK_DIAGNOSIS_FEW_REQUESTS : 0U),
        .verdict = report->findings.verdict,
        .turns = report->measurement.turns - report->measurement.warmup_turns,
        .requests = pool->requests,
        .worker_utilization = pool->worker_utilization.mean,
        .wait_share = pool->wait_share.mean,
        .core_utilization = pool->core_utilization.mean,
        .dependency_utilization = pool->dependency_utilization.mean,
        .slot_utilization = pool->slot_utilization.mean,
        .failed_share = pool->failed_share.mean,
        .failed_share_without_limits = or_as_it_is(report, KK_FIX_NO_LIMITS, 0)->failed_share,
        .doubts = report->findings.doubts};
    add_figures_of_what_ifs(&out, report);
    return out;
}

const char *kk_verdict_name(uint32_t verdict) {
    static const char *const names[] = {
        [KK_VERDICT_INCONCLUSIVE] = "inconclusive",
        [KK_VERDICT_HEALTHY] = "healthy",
        [KK_VERDICT_TIMEOUT_TOO_SHORT] = "timeout_too_short",
        [KK_VERDICT_DEPENDENCY_SATURATED] = "dependency_saturated",
        [KK_VERDICT_WORKERS_BLOCKED] = "workers_blocked",
        [KK_VERDICT_WORKERS_BUSY] = "workers_busy",
        [KK_VERDICT_SEVERAL_LIMITS] = "several_limits",
        [KK_VERDICT_RETRY_STORM] = "retry_storm",
    };
    return verdict < sizeof names / sizeof *names ? names[verdict] : "unknown";
}
