#include "study/diagnosis.h"

#include "sim/figures.h"

enum {
    MOST_SUSPECTS = 6,
    MOST_REMEDIED =
        3, /* of the suspects, the fullest, which also get fixes that a team could make */
    MOST_OF_CACHES = 3,
    MOST_FIXES = MOST_SUSPECTS + 5 * MOST_REMEDIED + MOST_OF_CACHES + 4
};

/* Gains closer than the first are alike, and latencies whose ratio is over the second. */
static const double alike_gains = 0.03, notable_saving = 0.9;

typedef struct diagnosis {
    kk_question *question;
    const kk_judgement *as_it_is;
    kk_fix fixes[MOST_FIXES];
    kk_service_what_if results[MOST_FIXES];
    size_t count;
    size_t suspects; /* the first so many each lift all of one suspect */
} diagnosis;

const kk_service_what_if *kk_what_if_in(const kk_service_report *report, uint32_t fix,
                                        uint32_t id) {
    for (size_t i = 0; i < report->what_ifs.count; i++) {
        if (report->what_ifs.items[i].fix == fix && report->what_ifs.items[i].id == id) {
            return &report->what_ifs.items[i];
        }
    }
    return NULL;
}

static const kk_service_what_if *as_is_in(const kk_service_report *report) {
    return &report->what_ifs.items[0];
}

static const kk_service_what_if *ideal_in(const kk_service_report *report) {
    return &report->what_ifs.items[1];
}

static bool is_steady(const kk_service_what_if *what_if) {
    return (what_if->flags & KK_REPORT_STEADY) != 0;
}

double kk_weighed_gain(const kk_service_report *report, const kk_service_what_if *what_if) {
    const kk_findings *runs = &report->measurement;
    const double one_success =
        kk_ratio(1, (double)(runs->turns - runs->warmup_turns) * (double)runs->runs);
    const double as_is = as_is_in(report)->goodput;
    return (what_if->goodput - as_is) /
           fmax(fmax(as_is, ideal_in(report)->goodput / 100), one_success);
}

bool kk_has_evidence(const kk_service_report *report) {
    const kk_service_what_if *ideal = ideal_in(report);
    return report->estimates[0].requests != 0 || (report->findings.flags & KK_REPORT_CUT_SHORT) == 0
               ? as_is_in(report)->goodput != 0 || ideal->goodput != 0 || ideal->failed_share != 0
               : false;
}

bool kk_serves_all(const kk_service_report *report) {
    return kk_weighed_gain(report, ideal_in(report)) < KK_NEGLIGIBLE_GAIN &&
           is_steady(as_is_in(report));
}

bool kk_is_retry_storm(const kk_service_report *report) {
    const kk_service_what_if *fewer = kk_what_if_in(report, KK_FIX_NO_RETRIES, 0);
    const bool stays_down =
        !is_steady(as_is_in(report)) || report->measurement.recovery == KK_RECOVERY_NEVER;
    const double gain = fewer != NULL && is_steady(fewer) ? kk_weighed_gain(report, fewer) : 0;
    return gain >= KK_NEGLIGIBLE_GAIN &&
           (stays_down || gain >= kk_weighed_gain(report, ideal_in(report)) / 2);
}

/* Open traffic is the same in every variant, so what differs is the share of it that is served. To
 * go by that leaves out the chance in how many requests came. */
static double share_served(const kk_judgement *j, const kk_pool_estimates *whole) {
    const bool ends_all = kk_is_steady_by(j) &&
                          j->conclusion.findings.recovery <= KK_RECOVERY_COMPLETE &&
                          whole->goodput.mean > 0;
    return ends_all ? 1 - whole->failed_share.mean
                    : kk_ratio(whole->goodput.mean, kk_request_rate_of(&j->batch));
}

static kk_service_what_if result_of(const diagnosis *d, const kk_judgement *j, const kk_fix *fix) {
    const kk_pool_estimates whole = kk_estimates_at(&j->batch, 0),
                            *as_is = d->question->report->estimates;
    const double share = share_served(d->as_it_is, as_is);
    const double rate =
        share > 0 ? as_is->goodput.mean / share : kk_request_rate_of(&d->as_it_is->batch);
    const bool is_same_traffic = j->estimate.first.clients == 0 && rate > 0;
    kk_service_what_if result = {
        .flags = kk_flags_of(j), .fix = fix->kind, .id = fix->id, .value = fix->value};
    if ((result.flags & KK_REPORT_DEADLOCK) == 0) {
        result.goodput = is_same_traffic ? rate * share_served(j, &whole) : whole.goodput.mean;
        result.failed_share = whole.failed_share.mean;
        result.latency_mean = whole.latency_mean.mean;
        result.latency_p99 = whole.latency_p99.mean;
        result.mean_in_flight = whole.mean_in_flight.mean;
        result.peak_in_flight = whole.peak_in_flight.mean;
    }
    return result;
}

/* Gains need far fewer requests than the latency of the model as it is. With a schedule, each
 * is followed at least as far as that was, and further if it escapes a collapse. */
static kk_service_what_if try_fix(const diagnosis *d, const kk_fix *fix) {
    kk_study *study = &d->question->study;
    kk_judgement *j = kk_judgement_start(study, fix->variant, d->as_it_is->estimate.horizon);
    const bool collapses = !kk_is_steady_by(d->as_it_is) && study->subject.can_collapse;
    kk_judge_briefly(study, j,
                     collapses ? d->as_it_is->work
                               : fmax(kk_usual_work(study) / KK_LENGTHENING, kk_least_work(study)));
    const kk_service_what_if result =
        kk_study_ok(study) ? result_of(d, j, fix) : (kk_service_what_if){0};
    kk_judgement_release(j);
    return result;
}

static void add_setting_fix(diagnosis *d, uint32_t kind, uint32_t pool, const char *field,
                            double value) {
    kk_settings list = {0};
    kk_add_setting(&d->question->study, &list, KK_PART_POOL, pool, field, value);
    d->fixes[d->count++] = (kk_fix){kind, pool, value, kk_variant_of(&list, 1), true};
}

/* Twice what the pool has of its fullest limit, after the last change. An autoscaler that lags may
 * keep enough for the peak. */
static void add_doubling(diagnosis *d, uint32_t pool) {
    const uint32_t cause = d->question->report->pools[pool].limit;
    const kk_limit_estimate *limits =
        &d->as_it_is->estimate.limits[kk_limit_of(pool, KK_LIMIT_WORKERS)];
    const kk_load *load = &limits[cause != KK_CAUSE_NONE ? cause - KK_CAUSE_WORKERS : 0].last;
    const double twice = fmin(2 * load->capacity, KK_MAX_COUNT);
    if (load->capacity == 0) {
        return;
    }
    if (load->is_autoscaled && d->question->report->pools[pool].peak_load >= 1) {
        const kk_load *busiest = &limits[cause - KK_CAUSE_WORKERS].busiest;
        const double enough =
            fmin(ceil(1.25 * busiest->offered / load->capacity), load->most_replicas);
        add_setting_fix(d, KK_FIX_AUTOSCALE_MIN, pool, "autoscale.min", enough);
    }
    if (cause == KK_CAUSE_WORKERS) {
        add_setting_fix(d, KK_FIX_WORKERS, pool, "workers", twice);
    } else if (cause == KK_CAUSE_CORES && !load->is_quota) {
        add_setting_fix(d, KK_FIX_CORES, pool, "cores", twice);
    } else if (cause == KK_CAUSE_CORES) {
        add_setting_fix(d, KK_FIX_CPU_LIMIT, pool, "cpu-limit", twice);
    } else if (cause == KK_CAUSE_RATE) {
        add_setting_fix(d, KK_FIX_RATE, pool, "rate", fmin(2 / load->hold.mean, KK_MAX_RATE));
    }
}

/* Those of the subject's own fixes that are about this pool; with an id of 0, all others. */
static void add_own_fixes(diagnosis *d, uint32_t pool) {
    const kk_subject *subject = &d->question->study.subject;
    for (size_t i = 0, caches = 0; i < subject->fix_count; i++) {
        const kk_fix *fix = &subject->fixes[i];
        const bool is_of_cache = fix->kind == KK_FIX_SINGLE_FLIGHT;
        if (is_of_cache ? pool == 0 && caches++ < MOST_OF_CACHES : fix->id == pool) {
            d->fixes[d->count++] = *fix;
        }
    }
}

/* The order is also that of preference among fixes that do alike: a setting before a rewrite. */
static void line_up(diagnosis *d) {
    kk_study *study = &d->question->study;
    const kk_subject *subject = &study->subject;
    double *fullness = kapasite_arena_take(&study->arena, subject->pools, sizeof *fullness);
    for (size_t limit = 0; fullness != NULL && limit < kk_limits_in(subject); limit++) {
        const double peak = d->as_it_is->estimate.limits[limit].peak_load;
        double *most = &fullness[kk_pool_of_limit(limit) - 1];
        *most = limit % KK_LIMIT_KINDS == 0 ? (subject->is_pool ? 0 : -1) : *most;
        *most = peak > 0 ? fmax(*most, fmax(peak, kk_usage_of(&d->as_it_is->batch, limit))) : *most;
    }
    size_t fullest[MOST_SUSPECTS];
    const size_t count =
        fullness != NULL ? kk_highest_of(fullness, subject->pools, fullest, MOST_SUSPECTS) : 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t pool = (uint32_t)fullest[i] + 1;
        kk_settings list = {0};
        for (kk_limit_kind kind = KK_LIMIT_WORKERS; kind < KK_LIMIT_KINDS; kind++) {
            kk_add_lifting(study, &list, pool, kind);
        }
        const kk_variant lifted = {list.items, list.count, 1,
                                   subject->is_pool && pool == subject->incidents_pool};
        if (fullness[pool - 1] > 0 || lifted.without_incidents || pool == 1) {
            d->fixes[d->count++] =
                (kk_fix){.kind = KK_FIX_NO_LIMITS, .id = pool, .variant = lifted};
        }
    }
    if (subject->has_incidents && !subject->is_pool) {
        d->fixes[d->count++] = (kk_fix){.kind = KK_FIX_NO_INCIDENTS,
                                        .variant = {.traffic = 1, .without_incidents = true}};
    }
    d->suspects = d->count;
    add_own_fixes(d, 0);
    for (size_t i = 0; i < count && i < MOST_REMEDIED; i++) {
        add_doubling(d, (uint32_t)fullest[i] + 1);
    }
    for (size_t i = 0; i < count && i < MOST_REMEDIED; i++) {
        add_own_fixes(d, (uint32_t)fullest[i] + 1);
    }
}

/* The one ranking of what-ifs. */
static bool is_better(const kk_service_report *report, const kk_service_what_if *a,
                      const kk_service_what_if *b) {
    const bool a_deadlocks = (a->flags & KK_REPORT_DEADLOCK) != 0;
    if (a_deadlocks || (b->flags & KK_REPORT_DEADLOCK) != 0) {
        return !a_deadlocks;
    }
    if (is_steady(a) != is_steady(b)) {
        return is_steady(a);
    }
    const double gain = kk_weighed_gain(report, a), rival = kk_weighed_gain(report, b);
    /* Fixes that both end a collapse are compared by all that they serve, since what they gain
     * depends on how long it was followed. */
    const bool end_collapse = is_steady(a) && report->measurement.recovery == KK_RECOVERY_NEVER;
    const double scale = fmax(gain, rival) + (end_collapse ? 1 : 0);
    if (fabs(gain - rival) > alike_gains * fmax(scale, 1.0 / 3)) {
        return gain > rival;
    }
    return is_steady(a) && gain < KK_NEGLIGIBLE_GAIN &&
           a->latency_p99 < notable_saving * b->latency_p99;
}

static void rank(diagnosis *d) {
    kk_service_report *report = d->question->report;
    size_t order[MOST_FIXES];
    for (size_t i = 0; i < d->count; i++) {
        size_t place = i;
        for (; place > 0 && is_better(report, &d->results[i], &d->results[order[place - 1]]);
             place--) {
            order[place] = order[place - 1];
        }
        order[place] = i;
    }
    size_t best = d->count;
    for (size_t i = 0; report->findings.cause != KK_CAUSE_NONE && i < d->count; i++) {
        const kk_service_what_if *rival = best < d->count ? &d->results[best] : as_is_in(report);
        best = d->fixes[i].is_advisable && is_better(report, &d->results[i], rival) ? i : best;
    }
    for (size_t i = 0; i < d->count; i++) {
        d->results[order[i]].flags |= order[i] == best ? KK_REPORT_RECOMMENDED : 0U;
        (void)KAPASITE_APPEND(&report->arena, report->what_ifs, d->results[order[i]]);
    }
}

/* A steady what-if beats one that is not, whatever a short run made of their gains. The latency
 * behind a growing queue is only that of the lucky. */
static double worth_of(const kk_service_report *report, const kk_service_what_if *what_if,
                       bool by_latency) {
    const kk_service_what_if *as_is = as_is_in(report);
    if (by_latency) {
        return is_steady(what_if) ? 1 - kk_ratio(what_if->latency_mean, as_is->latency_mean) : 0;
    }
    return kk_weighed_gain(report, what_if) + (is_steady(what_if) && !is_steady(as_is) ? 1 : 0);
}

/* An incident leaves nothing to spare. */
static double load_of_suspect(const kk_service_report *report, const kk_fix *fix) {
    return fix->kind == KK_FIX_NO_INCIDENTS ? 1 : report->pools[fix->id].peak_load;
}

/* The suspect whose lifting gains most or, where all is served, saves most time. Lifting a pool
 * that is blocked on another can do about as well, by freeing the requests that do not need that
 * one. Among such, the queues tell, unless an incident elsewhere made them; else the highest load
 * does. */
static const kk_fix *culprit_among(const diagnosis *d) {
    const kk_service_report *report = d->question->report;
    const uint32_t by_queues = report->findings.bottleneck,
                   struck = d->question->study.subject.incidents_pool;
    const bool by_latency =
        kk_serves_all(report) && as_is_in(report)->failed_share <=
                                     ideal_in(report)->failed_share + KK_TOLERATED_FAILURES / 5;
    double most = 0;
    for (size_t i = 0; i < d->suspects; i++) {
        most = fmax(most, worth_of(report, &d->results[i], by_latency));
    }
    if ((by_latency && worth_of(report, ideal_in(report), true) < 1 - notable_saving) ||
        (kk_serves_all(report) && most <= 0.001)) {
        return NULL;
    }
    const bool any_helps = most >= KK_NEGLIGIBLE_GAIN / 4;
    const kk_fix *culprit = NULL;
    for (const kk_fix *fix = d->fixes; fix < d->fixes + d->suspects; fix++) {
        if (any_helps &&
            worth_of(report, &d->results[fix - d->fixes], by_latency) < notable_saving * most) {
            continue;
        }
        if (any_helps && by_queues != 0 && fix->id == by_queues &&
            (struck == 0 || struck == by_queues)) {
            return fix;
        }
        culprit = culprit == NULL || load_of_suspect(report, fix) > load_of_suspect(report, culprit)
                      ? fix
                      : culprit;
    }
    return culprit;
}

static void name_cause(const diagnosis *d) {
    kk_service_report *report = d->question->report;
    kk_service_findings *found = &report->findings;
    const kk_fix *culprit = culprit_among(d);
    const uint32_t struck = d->question->study.subject.incidents_pool;
    if (culprit == NULL) {
        found->bottleneck = 0;
        found->cause =
            found->failing_share > KK_TOLERATED_FAILURES ? KK_CAUSE_TIMEOUT : KK_CAUSE_NONE;
    } else if (culprit->kind == KK_FIX_NO_INCIDENTS) {
        found->bottleneck = struck != 0 ? struck : found->bottleneck;
        found->cause = KK_CAUSE_OUTAGE;
    } else {
        const kk_service_what_if *lifted = &d->results[culprit - d->fixes];
        const bool falls_short =
            !kk_serves_all(report) && !is_steady(lifted) &&
            kk_weighed_gain(report, lifted) < kk_weighed_gain(report, ideal_in(report)) / 2;
        found->bottleneck = culprit->id;
        found->cause = falls_short ? KK_CAUSE_SEVERAL_LIMITS : report->pools[culprit->id].limit;
        found->cause = found->cause == KK_CAUSE_NONE ? KK_CAUSE_OUTAGE : found->cause;
    }
}

/* Over a model that serves nothing, a gain is only a rank. */
static void set_gain(const kk_service_report *report, kk_service_what_if *what_if) {
    const double as_is = as_is_in(report)->goodput;
    if ((what_if->flags & KK_REPORT_DEADLOCK) == 0) {
        what_if->gain = as_is > 0 ? what_if->goodput / as_is - 1 : kk_weighed_gain(report, what_if);
    }
}

void kk_diagnose(kk_question *question, const kk_judgement *as_it_is) {
    diagnosis *d = &(diagnosis){.question = question, .as_it_is = as_it_is};
    kk_study *study = &d->question->study;
    kk_service_report *report = d->question->report;
    const kk_fix ideal = {.kind = KK_FIX_NO_LIMITS, .variant = kk_without_limits(study, 1)};
    kk_service_what_if as_is = result_of(d, d->as_it_is, &(kk_fix){.kind = KK_FIX_NONE});
    as_is.flags = report->findings.flags;
    (void)KAPASITE_APPEND(&report->arena, report->what_ifs, as_is);
    (void)KAPASITE_APPEND(&report->arena, report->what_ifs, try_fix(d, &ideal));
    line_up(d);
    for (size_t i = 0; i < d->count; i++) {
        d->results[i] = try_fix(d, &d->fixes[i]);
    }
    kk_study_fail(study, report->arena.status);
    if (!kk_study_ok(study)) {
        return;
    }
    const bool can_tell = kk_has_evidence(report) && (as_is.flags & KK_REPORT_DEADLOCK) == 0;
    if (can_tell) {
        name_cause(d);
    }
    rank(d);
    for (size_t i = 1; i < report->what_ifs.count; i++) {
        set_gain(report, &report->what_ifs.items[i]);
    }
    if (can_tell && kk_is_retry_storm(report)) {
        report->findings.cause = KK_CAUSE_RETRIES;
    }
}
