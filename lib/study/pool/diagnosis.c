/* The rule that pool_diagnosis.h states. */
#include "study/diagnosis.h"

#include "study/estimates.h"
#include "study/measure.h"
#include "study/pool/subject.h"

enum what_if {
    NO_CALLER_LIMITS,
    NO_DEPENDENCY_LIMITS,
    NONBLOCKING,
    FEWER_RETRIES,
    WHAT_IFS
};

static const uint64_t what_ifs[WHAT_IFS][KK_POOL_LIMITS] = {
    [NO_CALLER_LIMITS] = {[KK_LIMIT_WORKERS] = KK_LIFTED, [KK_LIMIT_CORES] = KK_LIFTED},
    [NO_DEPENDENCY_LIMITS] =
        {[KK_LIMIT_SLOTS] = KK_LIFTED, [KK_LIMIT_RATE] = KK_LIFTED, [KK_LIMIT_OUTAGES] = KK_LIFTED},
    [NONBLOCKING] = {[KK_LIMIT_BLOCKING] = KK_LIFTED},
    [FEWER_RETRIES] = {[KK_LIMIT_RETRIES] = KK_LIFTED},
};

static const double small_gain = 0.02, least_gain = 0.01, dominance = 3,
                    clear_nonblocking_gain = 0.1, nearly_all = 0.95, well_short = 0.75;

/* With no floor, two fixes that both gain nothing must not pass for one that stands out. */
static bool stands_out(double gain, double rival, double least) {
    return gain > 0 && gain >= least && gain >= dominance * rival;
}

/* Gains too small to compare leave only the question of which fix ends the overload. */
static bool is_blocked(const kk_fix *nonblocking, const kk_fix *unlimited, double share_on_calls) {
    const double gain = nonblocking->result.gain;
    const bool does_as_well = unlimited->result.gain < least_gain
                                  ? nonblocking->is_steady || !unlimited->is_steady
                                  : gain >= unlimited->result.gain / 2;
    return !nonblocking->changes_nothing &&
           (gain >= clear_nonblocking_gain || (does_as_well && share_on_calls >= 0.5));
}

/* As without an outage, although more workers would also clear up after it sooner. */
static bool is_enough_alone(const kk_baseline *base, const kk_fix *fix, const kk_fix *rival) {
    const double all = base->no_limits.result.gain;
    return all >= small_gain && fix->is_steady && fix->result.gain >= nearly_all * all &&
           rival->result.gain <= well_short * all;
}

/* Whether `fix` is the one to make, rather than `rival`. Where the gains do not tell, as when a
 * slow overload has yet to show, it is the only one that ends the overload or the starving. */
static bool prevails(const kk_baseline *base, const kk_fix *fix, const kk_fix *rival) {
    const double least = base->no_limits.result.gain < small_gain ? 0 : least_gain;
    return stands_out(fix->result.gain, rival->result.gain, least) ||
           is_enough_alone(base, fix, rival) ||
           (fix->is_steady && !rival->is_steady && !base->as_is.is_steady) ||
           (rival->changes_nothing && !fix->changes_nothing);
}

static bool times_out_anyway(const kk_baseline *base) {
    return base->mostly_times_out && base->no_limits.failed_share > KK_TOLERATED_FAILURES &&
           base->no_limits.failed_share >= base->as_is.failed_share / 2;
}

static uint32_t verdict_on(const kk_baseline *base, const kk_fix *fixes, double share_on_calls) {
    if (kk_serves_all(base) && (base->findings.flags & KK_FOUND_KEEPS_UP) != 0) {
        return KK_VERDICT_HEALTHY;
    }
    if (base->no_limits.result.gain < small_gain && times_out_anyway(base)) {
        return KK_VERDICT_TIMEOUT_TOO_SHORT;
    }
    if (kk_is_retry_storm(base, &fixes[FEWER_RETRIES])) {
        return KK_VERDICT_RETRY_STORM;
    }
    if (prevails(base, &fixes[NO_DEPENDENCY_LIMITS], &fixes[NO_CALLER_LIMITS])) {
        return KK_VERDICT_DEPENDENCY_SATURATED;
    }
    if (prevails(base, &fixes[NO_CALLER_LIMITS], &fixes[NO_DEPENDENCY_LIMITS])) {
        return is_blocked(&fixes[NONBLOCKING], &fixes[NO_CALLER_LIMITS], share_on_calls)
                   ? KK_VERDICT_WORKERS_BLOCKED
                   : KK_VERDICT_WORKERS_BUSY;
    }
    return KK_VERDICT_SEVERAL_LIMITS;
}

static uint32_t steady_among(const kk_baseline *base, const kk_fix *fixes) {
    return (base->as_is.is_steady ? KK_WHAT_IF_AS_IS : 0U) |
           (base->no_limits.is_steady ? KK_WHAT_IF_NO_LIMITS : 0U) |
           (fixes[NO_CALLER_LIMITS].is_steady ? KK_WHAT_IF_NO_CALLER_LIMITS : 0U) |
           (fixes[NO_DEPENDENCY_LIMITS].is_steady ? KK_WHAT_IF_NO_DEPENDENCY_LIMITS : 0U) |
           (fixes[NONBLOCKING].is_steady ? KK_WHAT_IF_NONBLOCKING : 0U) |
           (fixes[FEWER_RETRIES].is_steady ? KK_WHAT_IF_FEWER_RETRIES : 0U);
}

static kk_pool_diagnosis diagnose(kk_study *study, kk_findings *findings) {
    kk_fix fixes[WHAT_IFS];
    for (size_t i = 0; i < WHAT_IFS; i++) {
        fixes[i] = (kk_fix){.sizes = what_ifs[i]};
    }
    const kk_baseline base = kk_study_fixes(study, fixes, WHAT_IFS);
    *findings = base.findings;
    if (!base.has_evidence) {
        return (kk_pool_diagnosis){.flags = base.flags & KK_DIAGNOSIS_CUT_SHORT};
    }
    const kk_pool_estimates pool = kk_study_estimates_at(study, 0);
    kk_pool_diagnosis out = {.flags = base.flags,
                             .turns = base.length.turns - base.length.warmup_turns,
                             .requests = base.requests,
                             .worker_utilization = pool.worker_utilization.mean,
                             .wait_share = pool.wait_share.mean,
                             .core_utilization = pool.core_utilization.mean,
                             .dependency_utilization = pool.dependency_utilization.mean,
                             .slot_utilization = pool.slot_utilization.mean,
                             .failed_share = pool.failed_share.mean,
                             .as_is = base.as_is.result,
                             .no_limits = kk_result_of(&base, &base.no_limits),
                             .no_caller_limits = kk_result_of(&base, &fixes[NO_CALLER_LIMITS]),
                             .no_dependency_limits =
                                 kk_result_of(&base, &fixes[NO_DEPENDENCY_LIMITS]),
                             .nonblocking = kk_result_of(&base, &fixes[NONBLOCKING]),
                             .fewer_retries = kk_result_of(&base, &fixes[FEWER_RETRIES]),
                             .failed_share_without_limits = base.no_limits.failed_share,
                             .steady_what_ifs = steady_among(&base, fixes),
                             .doubts = base.doubts};
    out.verdict = verdict_on(&base, fixes, pool.wait_share.mean - pool.core_wait_share.mean);
    return out;
}

typedef struct examination {
    kk_pool_diagnosis diagnosis;
    kk_pool_estimates estimates;
    kk_findings findings;
} examination;

/* A diagnosis that was cut short has shortened the study, which the figures must not be. */
static kapasite_status examine(const kk_pool_config *config, const kk_study_options *options,
                               bool wants_figures, examination *out) {
    const kk_pool_question asked = {.config = config, .options = options, .default_runs = 1};
    kk_pool_study pool;
    const kapasite_status status = kk_pool_study_start(&pool, asked);
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_study *study = &pool.study;
    study->options.flags &= wants_figures ? UINT32_MAX : ~(uint32_t)KK_STUDY_RESAMPLE;
    const kk_study_options as_asked = study->options;
    const kk_length given = study->given;
    out->diagnosis = diagnose(study, &out->findings);
    if (wants_figures && (out->diagnosis.flags & KK_DIAGNOSIS_CUT_SHORT) != 0) {
        study->options = as_asked;
        study->given = given;
        out->findings = kk_study_measure(study, (kk_variant){NULL, 1});
    }
    out->estimates = kk_estimates_of_pool(study, &out->findings);
    return kk_study_finish(study);
}

kapasite_status kk_pool_diagnose(const kk_pool_config *config, const kk_study_options *options,
                                 kk_pool_diagnosis *out, size_t out_size) {
    examination found;
    const kapasite_status status = kapasite_output_ok(out, out_size)
                                       ? examine(config, options, false, &found)
                                       : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        kapasite_struct_out(out, out_size, &found.diagnosis, sizeof found.diagnosis);
    }
    return status;
}

kapasite_status kk_pool_examine(const kk_pool_config *config, const kk_study_options *options,
                                kk_pool_diagnosis *diagnosis, size_t diagnosis_size,
                                kk_pool_estimates *estimates, size_t estimates_size,
                                kk_findings *findings, size_t findings_size) {
    const bool has_outputs = kapasite_output_ok(diagnosis, diagnosis_size) &&
                             kapasite_output_ok(estimates, estimates_size) &&
                             kapasite_output_ok(findings, findings_size);
    examination found;
    const kapasite_status status =
        has_outputs ? examine(config, options, true, &found) : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        kapasite_struct_out(diagnosis, diagnosis_size, &found.diagnosis, sizeof found.diagnosis);
        kapasite_struct_out(estimates, estimates_size, &found.estimates, sizeof found.estimates);
        kapasite_struct_out(findings, findings_size, &found.findings, sizeof found.findings);
    }
    return status;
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
