#include "study/report.h"

#include "core/assert.h"

void kk_open_report(kk_question *question, const uint32_t *counts) {
    kk_study *study = &question->study;
    kapasite_arena arena = kapasite_arena_start(&study->arena.allocator);
    kk_service_report *report =
        kk_study_ok(study) ? kapasite_arena_take(&arena, 1, sizeof *report) : NULL;
    if (report == NULL) {
        kk_study_fail(study, arena.status);
        return;
    }
    const size_t sheets = kk_sheets_in(counts);
    memcpy(report->counts, counts, sizeof report->counts);
    report->pool_count = study->subject.pools;
    report->target_count = study->subject.target_count;
    report->estimates = kapasite_arena_take(&arena, sheets, sizeof *report->estimates);
    report->figures = kapasite_arena_take(&arena, sheets * KK_FIGURES, sizeof *report->figures);
    report->time_of =
        kapasite_arena_take(&arena, counts[KK_PART_OPERATION] + 1, sizeof *report->time_of);
    report->pools = kapasite_arena_take(&arena, report->pool_count + 1, sizeof *report->pools);
    report->targets = kapasite_arena_take(&arena, report->target_count, sizeof *report->targets);
    report->arena = arena;
    question->report = report;
    kk_study_fail(study, arena.status);
}

kapasite_status kk_close_report(kk_question *question, kk_service_report **out) {
    if (question->report != NULL) {
        kk_study_fail(&question->study, question->report->arena.status);
    }
    const kapasite_status status = kk_study_finish(&question->study);
    *out = status == KAPASITE_OK ? question->report : NULL;
    kk_service_report_destroy(status == KAPASITE_OK ? NULL : question->report);
    return status;
}

void kk_service_report_destroy(kk_service_report *report) {
    if (report != NULL) {
        kapasite_arena_release(&report->arena);
    }
}

static uint32_t flags_of_ruling(kk_ruling ruling) {
    return (ruling == KK_MEETS ? KK_REPORT_MEETS_GOAL : 0U) |
           (ruling == KK_UNSURE ? KK_REPORT_UNSURE : 0U);
}

uint32_t kk_flags_of(const kk_judgement *j) {
    const bool has_runs = j->has_runs;
    return (kk_is_steady_by(j) ? KK_REPORT_STEADY : 0U) |
           (has_runs && j->conclusion.deadlocked_runs != 0 ? KK_REPORT_DEADLOCK : 0U) |
           (has_runs && j->conclusion.is_cut_short ? KK_REPORT_CUT_SHORT : 0U);
}

static uint32_t approximation_in(const kk_judgement *j) {
    return j != NULL && j->watches[j->worst].is_approximate ? KK_DOUBT_APPROXIMATE : 0U;
}

uint32_t kk_doubts_of_search(const kk_bracket *bracket, bool is_settled) {
    return (is_settled ? 0U : KK_DOUBT_CLOSE_CALL) | approximation_in(bracket->answer) |
           (bracket->beyond_runs > bracket->missed ? KK_DOUBT_APPROXIMATE : 0U);
}

static void report_loads(kk_service_pool_findings *found, const kk_estimate *estimate,
                         uint32_t pool) {
    const kk_limit_estimate *limits = &estimate->limits[kk_limit_of(pool, KK_LIMIT_WORKERS)];
    found->offered_load = limits[KK_LIMIT_WORKERS].last.offered;
    for (size_t kind = 0; kind < KK_LIMIT_KINDS; kind++) {
        found->load = fmax(found->load, kk_fullness_of(&limits[kind].last));
        if (limits[kind].peak_load > found->peak_load) {
            found->peak_load = limits[kind].peak_load;
            found->limit = kk_cause_of_limit(kind);
        }
    }
}

/* The failures of the part that does worst: the target's own, or those of any traffic or endpoint.
 */
static size_t most_failing(const kk_subject *subject, const kk_judgement *j) {
    size_t worst = j->worst;
    for (size_t i = subject->target_count; i < subject->watch_count; i++) {
        const kk_score *score = &j->watches[i].score, *so_far = &j->watches[worst].score;
        worst = score->failures.worst.mean > so_far->failures.worst.mean ? i : worst;
    }
    return worst;
}

/* Where a formula gave a target's time, the part's own figure is that too. */
static void adopt_time(kk_service_report *report, const kk_service_target *target,
                       kk_interval time) {
    static const double quantiles[] = {0.5, 0.9, 0.95, 0.99, 0.999};
    kk_pool_estimates *part =
        &report->estimates[kk_sheet_of(report->counts, target->part, target->id)];
    kk_interval *const latencies[] = {&part->latency_p50, &part->latency_p90, &part->latency_p95,
                                      &part->latency_p99, &part->latency_p999};
    kk_interval *const waits[] = {&part->wait_p50, &part->wait_p90, &part->wait_p95,
                                  &part->wait_p99, &part->wait_p999};
    const bool is_wait = target->measure == KK_MEASURE_WAIT;
    if (kk_is_on_mean(target)) {
        *(is_wait ? &part->wait_mean : &part->latency_mean) = time;
    }
    for (size_t i = 0; !kk_is_on_mean(target) && i < sizeof quantiles / sizeof *quantiles; i++) {
        if (fabs(target->quantile - quantiles[i]) < 1e-9) {
            *(is_wait ? waits : latencies)[i] = time;
        }
    }
}

/* No target is met by a model that is not steady, or that fails too much of some traffic. */
static kk_ruling ruling_on_all_targets(const kk_subject *subject, const kk_judgement *j) {
    kk_ruling ruling = kk_is_steady_by(j) ? KK_MEETS : KK_MISSES;
    for (size_t i = subject->target_count; i < subject->watch_count; i++) {
        ruling = kk_worse_of(ruling, j->watches[i].ruling);
    }
    return ruling;
}

static void report_targets(kk_service_report *report, const kk_subject *subject,
                           const kk_judgement *j) {
    const bool is_steady = kk_is_steady_by(j);
    const kk_ruling on_all = ruling_on_all_targets(subject, j);
    for (size_t i = 0; i < subject->target_count; i++) {
        const kk_ruled_watch *watch = &j->watches[i];
        const bool is_by_formula = watch->is_exact || watch->is_approximate;
        report->targets[i] = (kk_service_target_findings){
            .flags = flags_of_ruling(kk_worse_of(on_all, watch->ruling)) |
                     (is_by_formula ? KK_REPORT_BY_FORMULA : 0U),
            .achieved = watch->score.achieved,
            .without_limits = report->targets[i].without_limits,
            .failed_share = watch->score.failures.worst.mean,
            .window_from = j->estimate.window != 0 ? watch->score.from : 0,
            .window_to = j->estimate.window != 0 ? watch->score.to : 0,
            .overdue = watch->score.overdue};
        if (is_by_formula && is_steady && !j->estimate.has_schedule &&
            isfinite(watch->score.achieved.high)) {
            adopt_time(report, &subject->targets[i], watch->score.achieved);
        }
    }
}

static kk_service_findings findings_of(const kk_subject *subject, const kk_judgement *j) {
    kk_service_findings found = {.flags = kk_flags_of(j),
                                 .doubts = j->conclusion.findings.doubts,
                                 .deadlocked_runs = j->conclusion.deadlocked_runs,
                                 .factor = j->variant.traffic,
                                 .rate = j->estimate.rate,
                                 .peak_rate = j->estimate.peak_rate};
    if (subject->target_count != 0) {
        found.flags |= flags_of_ruling(j->ruling);
        found.misses = j->misses;
        found.doubts = (j->ruling == KK_UNSURE ? KK_DOUBT_CLOSE_CALL : 0U) | approximation_in(j);
    }
    for (size_t i = subject->target_count; i < subject->watch_count; i++) {
        const kk_score *score = &j->watches[i].score;
        const double share =
            subject->target_count != 0 ? score->failures.worst.mean : score->failed_share;
        if (share > found.failing_share) {
            found.failing_share = share;
            found.failing_part = subject->targets[i].part <= KK_PART_TRAFFIC
                                     ? subject->targets[i].part
                                     : KK_PART_OPERATION;
            found.failing_id = subject->targets[i].id;
        }
    }
    return found;
}

void kk_report_on(kk_question *question, kk_judgement *j) {
    kk_study *study = &question->study;
    kk_service_report *report = question->report;
    kk_judge_in_full(study, j, kk_most_work(study));
    kk_prove(study, j, kk_most_work(study));
    kk_resample(study, j);
    kk_time_targets(study, j);
    if (j == NULL || !kk_study_ok(study)) {
        return;
    }
    report->measurement = j->conclusion.findings;
    report->findings = findings_of(&study->subject, j);
    report->estimates[0] = kk_estimates_at(&j->batch, 0);
    report->estimates[0].flags &= ~(uint32_t)KK_STATS_STEADY;
    report->estimates[0].flags |= kk_is_steady_by(j) ? KK_STATS_STEADY : 0U;
    for (uint32_t pool = 1; pool <= report->pool_count; pool++) {
        report_loads(&report->pools[pool], &j->estimate, pool);
    }
    if (question->read_parts != NULL) {
        question->read_parts(question, j);
    }
    report_targets(report, &study->subject, j);
}

void kk_report_without_limits(kk_question *question, const kk_judgement *ideal) {
    for (size_t i = 0; kk_study_ok(&question->study) && i < question->report->target_count; i++) {
        question->report->targets[i].without_limits = ideal->watches[i].score.achieved;
    }
}

void kk_report_hindrance(kk_question *question, kk_hindrance hindrance, const kk_judgement *miss) {
    kk_service_findings *found = &question->report->findings;
    found->cause = hindrance.cause;
    found->bottleneck = hindrance.cause == KK_CAUSE_DEADLOCK ? found->bottleneck : hindrance.pool;
    found->misses = miss != NULL ? miss->misses : 0;
}

void kk_report_what_if(kk_question *question, kk_service_what_if named, kk_judgement *j) {
    kk_study *study = &question->study;
    if (j != NULL && kk_is_steady_by(j)) {
        kk_time_targets(study, j);
    }
    if (j == NULL || !kk_study_ok(study)) {
        return;
    }
    named.flags = kk_flags_of(j) | flags_of_ruling(j->ruling);
    named.misses = j->misses;
    named.target = j->worst < study->subject.target_count ? (uint32_t)j->worst : 0;
    named.achieved = j->watches[named.target].score.achieved;
    named.failed_share = j->watches[most_failing(&study->subject, j)].score.failures.worst.mean;
    (void)KAPASITE_APPEND(&question->report->arena, question->report->what_ifs, named);
}

static kapasite_status check_part(const kk_service_report *report, uint32_t part, uint32_t id,
                                  uint32_t last_part) {
    if (report != NULL && part > KK_PART_CHANGE) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    const bool exists = report != NULL && part <= last_part &&
                        (part == KK_PART_SERVICE ? id == 0 : id != 0 && id <= report->counts[part]);
    return exists ? KAPASITE_OK : KAPASITE_ERR_INVALID;
}

/* Copies out item `index` of `count`, or says that there is none. */
static kapasite_status read_item(const void *items, size_t count, size_t size, uint64_t index,
                                 void *out, size_t out_size) {
    if (!kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    if (index >= count) {
        return KAPASITE_DONE;
    }
    kapasite_struct_out(out, out_size, (const unsigned char *)items + (size_t)index * size, size);
    return KAPASITE_OK;
}

kapasite_status kk_service_report_findings(const kk_service_report *report,
                                           kk_service_findings *out, size_t out_size) {
    return report != NULL
               ? read_item(&report->findings, 1, sizeof report->findings, 0, out, out_size)
               : KAPASITE_ERR_INVALID;
}

kapasite_status kk_service_report_measurement(const kk_service_report *report, kk_findings *out,
                                              size_t out_size) {
    return report != NULL
               ? read_item(&report->measurement, 1, sizeof report->measurement, 0, out, out_size)
               : KAPASITE_ERR_INVALID;
}

kapasite_status kk_service_report_estimates(const kk_service_report *report, uint32_t part,
                                            uint32_t id, kk_pool_estimates *out, size_t out_size) {
    const kapasite_status status = check_part(report, part, id, KK_PART_POOL);
    return status != KAPASITE_OK ? status
                                 : read_item(kk_estimates_in(report, part, id), 1,
                                             sizeof(kk_pool_estimates), 0, out, out_size);
}

kapasite_status kk_service_report_figure(const kk_service_report *report, uint32_t part,
                                         uint32_t id, uint32_t figure, kk_interval *out) {
    if (report == NULL || out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    const kapasite_status status = figure < KK_FIGURES ? check_part(report, part, id, KK_PART_CACHE)
                                                       : KAPASITE_ERR_UNSUPPORTED;
    if (status == KAPASITE_OK) {
        *out = *kk_figure_in(report, part, id, figure);
    }
    return status;
}

kapasite_status kk_service_report_time_part(const kk_service_report *report, uint32_t endpoint,
                                            uint64_t index, kk_time_part *out, size_t out_size) {
    const kapasite_status status = check_part(report, KK_PART_OPERATION, endpoint, KK_PART_POOL);
    if (status != KAPASITE_OK) {
        return status;
    }
    const kk_stretch own = report->time_of[endpoint];
    return read_item(own.count != 0 ? report->time_parts.items + own.first : NULL, own.count,
                     sizeof(kk_time_part), index, out, out_size);
}

kapasite_status kk_service_report_pool(const kk_service_report *report, uint32_t pool,
                                       kk_service_pool_findings *out, size_t out_size) {
    if (report == NULL || pool == 0 || pool > report->pool_count) {
        return KAPASITE_ERR_INVALID;
    }
    return read_item(&report->pools[pool], 1, sizeof *report->pools, 0, out, out_size);
}

kapasite_status kk_service_report_target(const kk_service_report *report, uint64_t index,
                                         kk_service_target_findings *out, size_t out_size) {
    return report != NULL ? read_item(report->targets, report->target_count,
                                      sizeof *report->targets, index, out, out_size)
                          : KAPASITE_ERR_INVALID;
}

kapasite_status kk_service_report_what_if(const kk_service_report *report, uint64_t index,
                                          kk_service_what_if *out, size_t out_size) {
    return report != NULL ? read_item(report->what_ifs.items, report->what_ifs.count,
                                      sizeof(kk_service_what_if), index, out, out_size)
                          : KAPASITE_ERR_INVALID;
}

const char *kk_service_cause_name(uint32_t cause) {
    static const char *const names[] = {
        [KK_CAUSE_NONE] = "none",
        [KK_CAUSE_WORKERS] = "workers",
        [KK_CAUSE_CORES] = "cores",
        [KK_CAUSE_RATE] = "rate",
        [KK_CAUSE_SLOWDOWN] = "slowdown",
        [KK_CAUSE_OUTAGE] = "outage",
        [KK_CAUSE_SEVERAL_LIMITS] = "several_limits",
        [KK_CAUSE_SERVICE_TIME] = "service_time",
        [KK_CAUSE_TIMEOUT] = "timeout",
        [KK_CAUSE_RETRIES] = "retries",
        [KK_CAUSE_DEADLOCK] = "deadlock",
        [KK_CAUSE_MAX_WORKERS] = "max_workers",
        [KK_CAUSE_BUDGET] = "budget",
        [KK_CAUSE_NO_REQUESTS] = "no_requests",
    };
    return cause < sizeof names / sizeof *names ? names[cause] : "unknown";
}

const char *kk_service_fix_name(uint32_t fix) {
    static const char *const names[] = {
        [KK_FIX_NONE] = "none",
        [KK_FIX_WORKERS] = "workers",
        [KK_FIX_CORES] = "cores",
        [KK_FIX_RATE] = "rate",
        [KK_FIX_NO_LIMITS] = "no_limits",
        [KK_FIX_NONBLOCKING] = "nonblocking",
        [KK_FIX_NO_RETRIES] = "no_retries",
        [KK_FIX_RETRY_BUDGET] = "retry_budget",
        [KK_FIX_SINGLE_FLIGHT] = "single_flight",
        [KK_FIX_NO_INCIDENTS] = "no_incidents",
        [KK_FIX_TRAFFIC] = "traffic",
        [KK_FIX_REPLICAS] = "replicas",
        [KK_FIX_AUTOSCALE_MIN] = "autoscale.min",
        [KK_FIX_AUTOSCALE_TARGET] = "autoscale.target",
        [KK_FIX_CPU_LIMIT] = "cpu-limit",
    };
    return fix < sizeof names / sizeof *names ? names[fix] : "unknown";
}
