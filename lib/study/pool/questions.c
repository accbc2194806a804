/* The public studies of a pool. Each asks its question as a service would, and reads the report. */
#include "model/checks.h"
#include "sim/pool/config.h"
#include "study/pool/subject.h"
#include "study/pool/verdict.h"
#include "study/question.h"

#include <kapasite/pool_capacity.h>

static kapasite_fault read_pool_target(const kk_pool_target *given, kk_service_target *target,
                                       int64_t *most) {
    kk_pool_target own;
    const kapasite_fault fault =
        kapasite_struct_in(&own, sizeof own, given,
                           KAPASITE_SIZE_THROUGH(kk_pool_target, max_workers), KK_TARGET_FLAGS);
    if (fault.text != NULL) {
        return fault;
    }
    *target = (kk_service_target){.flags = own.flags,
                                  .measure = own.measure,
                                  .reserved = own.reserved,
                                  .quantile = own.quantile,
                                  .limit = own.limit,
                                  .max_failed_share = own.max_failed_share};
    *most = own.max_workers != 0 ? (int64_t)own.max_workers : KK_MAX_COUNT;
    const kapasite_fault faults[] = {
        kk_target_complete(target),
        kk_count_check(own.max_workers, 0, KK_MAX_COUNT, "max_workers: must be at most 2^24")};
    return KK_FIRST_FAULT(faults);
}

const char *kk_pool_target_check(const kk_pool_target *target) {
    kk_service_target local;
    int64_t most = 0;
    return read_pool_target(target, &local, &most).text;
}

static kapasite_status start_pool_study(kk_study *study, const kk_pool_config *given,
                                        uint32_t asked, const kk_service_target *target,
                                        const kk_study_options *given_options) {
    kk_study_options options;
    kk_pool_config config = {0};
    kapasite_struct_in(&config, sizeof config, given,
                       KAPASITE_SIZE_THROUGH(kk_pool_config, reserved_pointer), UINT32_MAX);
    kapasite_fault fault = kk_study_options_read(&options, given_options,
                                                 (kk_length){config.turns, config.warmup_turns});
    if (fault.text == NULL) {
        const kk_left_open open = {asked == KK_QUESTION_SIZE,
                                   (options.flags & KK_STUDY_AUTO_LENGTH) != 0,
                                   (options.flags & KK_STUDY_AUTO_WARMUP) != 0};
        fault = kk_config_read(&config, given, open);
    }
    if (fault.text != NULL) {
        return fault.status;
    }
    if (config.rng != NULL) {
        config.seed = config.rng(config.rng_context);
        config.rng = NULL;
    }
    config.flags |= kk_duration_is_unset(&config.think) ? 0U : KK_POOL_STAGGERED;
    const kapasite_allocator allocator = kapasite_allocator_or_default(config.allocator);
    *study = kk_study_start(&options, (kk_length){config.turns, config.warmup_turns}, &allocator);
    if (asked == KK_QUESTION_DIAGNOSE && options.runs == 0 && !kk_chooses_length(study)) {
        study->options.runs = 1;
    }
    kk_take_pool(study, &config, target);
    return KAPASITE_OK;
}

static uint32_t obstacle_in(const kk_service_findings *found) {
    static const uint32_t obstacles[] = {[KK_CAUSE_WORKERS] = KK_OBSTACLE_WORKERS,
                                         [KK_CAUSE_CORES] = KK_OBSTACLE_CORES,
                                         [KK_CAUSE_RATE] = KK_OBSTACLE_DEPENDENCY_RATE,
                                         [KK_CAUSE_OUTAGE] = KK_OBSTACLE_OUTAGE,
                                         [KK_CAUSE_SEVERAL_LIMITS] = KK_OBSTACLE_SEVERAL_LIMITS,
                                         [KK_CAUSE_SERVICE_TIME] = KK_OBSTACLE_SERVICE_TIME,
                                         [KK_CAUSE_TIMEOUT] = KK_OBSTACLE_TIMEOUT,
                                         [KK_CAUSE_MAX_WORKERS] = KK_OBSTACLE_MAX_WORKERS,
                                         [KK_CAUSE_BUDGET] = KK_OBSTACLE_BACKLOG_CAP,
                                         [KK_CAUSE_NO_REQUESTS] = KK_OBSTACLE_NO_REQUESTS};
    const bool lacks_slots = found->cause == KK_CAUSE_WORKERS && found->bottleneck == KK_DEPENDENCY;
    return lacks_slots ? KK_OBSTACLE_DEPENDENCY_SLOTS : obstacles[found->cause];
}

kapasite_status kk_pool_study(const kk_pool_config *config, uint32_t asked,
                              const kk_pool_target *given_target, const kk_study_options *options,
                              kk_service_report **out) {
    static const uint32_t no_parts[KK_PART_CACHE + 1] = {0};
    kk_service_target target;
    kk_dimension workers = {.pool = KK_CALLER, .cost = 1};
    kk_question question = {0};
    kapasite_status status = kk_question_check(asked, given_target != NULL, out);
    if (status == KAPASITE_OK && given_target != NULL) {
        status = read_pool_target(given_target, &target, &workers.most).status;
    }
    if (status == KAPASITE_OK) {
        status = start_pool_study(&question.study, config, asked,
                                  given_target != NULL ? &target : NULL, options);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_open_report(&question, no_parts);
    kk_answer_question(&question, asked, &workers, 1);
    if (kk_study_ok(&question.study) && asked == KK_QUESTION_DIAGNOSE) {
        question.report->findings.verdict = kk_verdict_on(question.report);
    } else if (kk_study_ok(&question.study)) {
        question.report->findings.obstacle = obstacle_in(&question.report->findings);
    }
    return kk_close_report(&question, out);
}

kapasite_status kk_pool_measure(const kk_pool_config *config, const kk_study_options *options,
                                kk_pool_estimates *estimates, size_t estimates_size,
                                kk_findings *findings, size_t findings_size) {
    if (!kapasite_output_ok(estimates, estimates_size) ||
        !kapasite_output_ok(findings, findings_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kk_service_report *report = NULL;
    const kapasite_status status =
        kk_pool_study(config, KK_QUESTION_MEASURE, NULL, options, &report);
    kk_service_report_estimates(report, KK_PART_SERVICE, 0, estimates, estimates_size);
    kk_service_report_measurement(report, findings, findings_size);
    kk_service_report_destroy(report);
    return status;
}

kapasite_status kk_pool_replicate(const kk_pool_config *config, const kk_study_options *options,
                                  kk_pool_estimates *out, size_t out_size) {
    kk_findings findings;
    return kk_pool_measure(config, options, out, out_size, &findings, sizeof findings);
}

kapasite_status kk_pool_examine(const kk_pool_config *config, const kk_study_options *options,
                                kk_pool_diagnosis *diagnosis, size_t diagnosis_size,
                                kk_pool_estimates *estimates, size_t estimates_size,
                                kk_findings *findings, size_t findings_size) {
    if (!kapasite_output_ok(diagnosis, diagnosis_size) ||
        !kapasite_output_ok(estimates, estimates_size) ||
        !kapasite_output_ok(findings, findings_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kk_service_report *report = NULL;
    const kapasite_status status =
        kk_pool_study(config, KK_QUESTION_DIAGNOSE, NULL, options, &report);
    if (report != NULL) {
        const kk_pool_diagnosis found = kk_diagnosis_in(report);
        kapasite_struct_out(diagnosis, diagnosis_size, &found, sizeof found);
    }
    kk_service_report_estimates(report, KK_PART_SERVICE, 0, estimates, estimates_size);
    kk_service_report_measurement(report, findings, findings_size);
    kk_service_report_destroy(report);
    return status;
}

kapasite_status kk_pool_diagnose(const kk_pool_config *config, const kk_study_options *options,
                                 kk_pool_diagnosis *out, size_t out_size) {
    kk_pool_estimates estimates;
    kk_findings findings;
    return kk_pool_examine(config, options, out, out_size, &estimates, sizeof estimates, &findings,
                           sizeof findings);
}

/* What came just short of the answer. */
static kk_service_what_if runner_up_in(const kk_service_report *report) {
    return report->what_ifs.count != 0 ? report->what_ifs.items[0] : (kk_service_what_if){0};
}

/* All zeros if the target's time is by formula. */
static kk_findings runs_behind(const kk_service_report *report) {
    return (report->targets->flags & KK_REPORT_BY_FORMULA) != 0 ? (kk_findings){0}
                                                                : report->measurement;
}

kapasite_status kk_pool_size(const kk_pool_config *config, const kk_pool_target *target,
                             const kk_study_options *options, kk_pool_sizing *out,
                             size_t out_size) {
    kk_service_report *report = NULL;
    const kapasite_status status =
        kapasite_output_ok(out, out_size)
            ? kk_pool_study(config, KK_QUESTION_SIZE, target, options, &report)
            : KAPASITE_ERR_INVALID;
    if (report == NULL) {
        return status;
    }
    const kk_service_pool_findings *pool = &report->pools[KK_CALLER];
    const kk_service_what_if fewer = runner_up_in(report);
    const kk_findings runs = runs_behind(report);
    const kk_pool_sizing sizing = {.obstacle = report->findings.obstacle,
                                   .workers = (uint64_t)fmin(pool->size, KK_MAX_COUNT),
                                   .searched_from = pool->searched_from,
                                   .searched_to = pool->searched_to,
                                   .sizes_tried = report->findings.candidates,
                                   .offered_load = pool->offered_load,
                                   .achieved = report->targets->achieved,
                                   .failed_share = report->findings.failing_share,
                                   .with_one_fewer = fewer.achieved,
                                   .without_limits = report->targets->without_limits,
                                   .backlog = report->estimates->backlog.mean,
                                   .overdue = report->targets->overdue,
                                   .doubts = report->findings.doubts,
                                   .one_fewer_misses = fewer.misses,
                                   .one_fewer_failed_share = fewer.failed_share,
                                   .turns = runs.turns,
                                   .warmup_turns = runs.warmup_turns,
                                   .runs = runs.runs,
                                   .fewest_possible =
                                       (uint64_t)fmin(pool->leanest_possible, KK_MAX_COUNT)};
    kapasite_struct_out(out, out_size, &sizing, sizeof sizing);
    kk_service_report_destroy(report);
    return status;
}

kapasite_status kk_pool_capacity(const kk_pool_config *config, const kk_pool_target *target,
                                 const kk_study_options *options, kk_pool_headroom *out,
                                 size_t out_size) {
    kk_service_report *report = NULL;
    const kapasite_status status =
        kapasite_output_ok(out, out_size)
            ? kk_pool_study(config, KK_QUESTION_CAPACITY, target, options, &report)
            : KAPASITE_ERR_INVALID;
    if (report == NULL) {
        return status;
    }
    const kk_service_findings *found = &report->findings;
    const kk_service_what_if beyond = runner_up_in(report);
    const kk_findings runs = found->factor != 0 ? runs_behind(report) : (kk_findings){0};
    const kk_pool_headroom headroom = {
        .obstacle = found->obstacle,
        .doubts = found->doubts,
        .beyond_misses = beyond.misses | found->misses,
        .factor = found->factor,
        .arrival_rate = config->clients == 0 ? found->rate : 0,
        .clients = (uint64_t)fmin((double)config->clients * found->factor + 0.5, KK_MAX_COUNT),
        .achieved = found->factor != 0 ? report->targets->achieved : (kk_interval){0},
        .failed_share = found->factor != 0 ? found->failing_share : 0,
        .beyond = found->factor != 0 ? beyond.achieved : report->targets->without_limits,
        .beyond_failed_share = beyond.failed_share,
        .turns = runs.turns,
        .warmup_turns = runs.warmup_turns,
        .runs = runs.runs,
        .most_possible = found->most_possible};
    kapasite_struct_out(out, out_size, &headroom, sizeof headroom);
    kk_service_report_destroy(report);
    return status;
}

const char *kk_obstacle_name(uint32_t obstacle) {
    static const char *const names[] = {
        [KK_OBSTACLE_NONE] = "none",
        [KK_OBSTACLE_SERVICE_TIME] = "service_time",
        [KK_OBSTACLE_TIMEOUT] = "timeout",
        [KK_OBSTACLE_CORES] = "cores",
        [KK_OBSTACLE_DEPENDENCY_SLOTS] = "dependency_slots",
        [KK_OBSTACLE_DEPENDENCY_RATE] = "dependency_rate",
        [KK_OBSTACLE_OUTAGE] = "outage",
        [KK_OBSTACLE_SEVERAL_LIMITS] = "several_limits",
        [KK_OBSTACLE_MAX_WORKERS] = "max_workers",
        [KK_OBSTACLE_BACKLOG_CAP] = "backlog_cap",
        [KK_OBSTACLE_NO_REQUESTS] = "no_requests",
        [KK_OBSTACLE_WORKERS] = "workers",
    };
    return obstacle < sizeof names / sizeof *names ? names[obstacle] : "unknown";
}
