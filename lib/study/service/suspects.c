/* The diagnosis of a service: which what-ifs to try, and what they show. */
#include "model/duration.h"
#include "study/diagnosis.h"
#include "study/service/reading.h"

#include <math.h>

enum {
    MOST_SUSPECT_POOLS = 6,
    MOST_REMEDIED_POOLS = 3, /* the fullest, which also get fixes that a team could make */
    MOST_SUSPECT_CACHES = 3,
    MOST_FIXES = MOST_SUSPECT_POOLS + 3 * MOST_REMEDIED_POOLS + MOST_SUSPECT_CACHES + 3
};

/* Closer than these, two fixes tie, and stay in the order they were lined up in. */
static const double gain_resolution = 0.005, latency_resolution = 0.98;

/* The fixes that lift all of one suspect come first. */
typedef struct lineup {
    kk_inquiry *inquiry;
    uint64_t *sizes; /* a variant for each fix */
    kk_fix fixes[MOST_FIXES];
    kk_service_what_if named[MOST_FIXES];
    size_t count, suspects;
    const kk_fix *no_retries; /* or NULL */
} lineup;

/* Returns its variant, to be filled in. */
static uint64_t *add_fix(lineup *l, uint32_t fix, uint32_t id, double value) {
    uint64_t *sizes = l->sizes + l->count * l->inquiry->study.subject.limit_count;
    l->fixes[l->count] = (kk_fix){.sizes = sizes};
    l->named[l->count++] = (kk_service_what_if){.fix = fix, .id = id, .value = value};
    return sizes;
}

/* Returns whether the model has that limit. */
static bool add_lifting(lineup *l, size_t limit, uint32_t fix, uint32_t id, double value) {
    const bool applies = l->inquiry->study.subject.limits[limit] != KK_LIMIT_ABSENT;
    if (applies) {
        add_fix(l, fix, id, value)[limit] = KK_LIFTED;
    }
    return applies;
}

/* Lists the fullest limit of each of the fullest pools. */
static size_t list_suspect_pools(kk_inquiry *inquiry, size_t *fullest) {
    const kk_service *model = inquiry->brief.model;
    size_t limits[MOST_SUSPECT_POOLS * KK_ON_BLOCKING], count = 0;
    const size_t listed =
        kk_busiest_limits(&inquiry->study, limits, sizeof limits / sizeof *limits);
    for (size_t i = 0; i < listed && count < MOST_SUSPECT_POOLS; i++) {
        size_t earlier = 0;
        while (earlier < count &&
               kk_pool_of_limit(model, fullest[earlier]) != kk_pool_of_limit(model, limits[i])) {
            earlier++;
        }
        if (earlier == count) {
            fullest[count++] = limits[i];
        }
    }
    return count;
}

/* Twice what the pool has after the last change. */
static void add_doubling(lineup *l, size_t limit) {
    const uint32_t id = kk_pool_of_limit(l->inquiry->brief.model, limit);
    const kk_service_pool *pool = kk_pool_of(l->inquiry->scales->draft, id);
    const uint64_t workers = kapasite_min(2 * pool->workers, KK_MAX_COUNT);
    const uint64_t cores = kapasite_min(2 * pool->cores, KK_MAX_COUNT);
    const double rate = kk_pool_of(l->inquiry->brief.model, id)->rate;
    if (limit == kk_limit_of_pool(id, KK_ON_WORKERS)) {
        add_fix(l, KK_FIX_WORKERS, id, (double)workers)[limit] = workers;
    } else if (limit == kk_limit_of_pool(id, KK_ON_CORES)) {
        add_fix(l, KK_FIX_CORES, id, (double)cores)[limit] = cores;
    } else if (limit == kk_limit_of_pool(id, KK_ON_RATE) && rate != 0) {
        add_fix(l, KK_FIX_RATE, id, kk_scaled_rate(rate, 2))[limit] = 2;
    }
}

/* A pool that slows down in a crowd can do more with fewer workers. */
static void add_thinning(lineup *l, uint32_t id) {
    const kk_service_pool *pool = kk_pool_of(l->inquiry->scales->draft, id);
    if (pool->coherency != 0 && kk_best_crowd(pool) < (double)pool->workers) {
        const double best = kk_best_crowd(pool);
        add_fix(l, KK_FIX_WORKERS, id, best)[kk_limit_of_pool(id, KK_ON_WORKERS)] = (uint64_t)best;
    }
}

static void line_up_pools(lineup *l) {
    const kk_service *model = l->inquiry->brief.model;
    size_t fullest[MOST_SUSPECT_POOLS];
    const size_t count = list_suspect_pools(l->inquiry, fullest);
    for (size_t i = 0; i < count; i++) {
        const uint32_t id = kk_pool_of_limit(model, fullest[i]);
        uint64_t *sizes = add_fix(l, KK_FIX_NO_LIMITS, id, 0);
        for (kk_pool_limit limit = KK_ON_WORKERS; limit < KK_ON_BLOCKING; limit++) {
            sizes[kk_limit_of_pool(id, limit)] = KK_LIFTED;
        }
    }
    add_lifting(l, kk_limit_of_service(model, KK_ON_INCIDENTS), KK_FIX_NO_INCIDENTS, 0, 0);
    l->suspects = l->count;
    for (size_t i = 0; i < count && i < MOST_REMEDIED_POOLS; i++) {
        const uint32_t id = kk_pool_of_limit(model, fullest[i]);
        add_doubling(l, fullest[i]);
        add_thinning(l, id);
        add_lifting(l, kk_limit_of_pool(id, KK_ON_BLOCKING), KK_FIX_NONBLOCKING, id, 0);
    }
}

static void line_up_the_rest(lineup *l) {
    const kk_service *model = l->inquiry->brief.model;
    if (add_lifting(l, kk_limit_of_service(model, KK_ON_RETRIES), KK_FIX_NO_RETRIES, 0, 0)) {
        l->no_retries = &l->fixes[l->count - 1];
    }
    add_lifting(l, kk_limit_of_service(model, KK_ON_UNBUDGETED_RETRIES), KK_FIX_RETRY_BUDGET, 0,
                KK_SUGGESTED_BUDGET);
    size_t caches = 0;
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_CACHE) && caches < MOST_SUSPECT_CACHES;
         id++) {
        caches += add_lifting(l, kk_limit_of_cache(model, id), KK_FIX_SINGLE_FLIGHT, id, 0);
    }
}

static kk_service_what_if what_if_of(kk_service_what_if named, const kk_baseline *base,
                                     const kk_fix *fix) {
    named.flags =
        (fix->is_steady ? KK_REPORT_STEADY : 0U) | (fix->is_deadlocked ? KK_REPORT_DEADLOCK : 0U);
    if (fix->is_deadlocked) {
        return named;
    }
    named.goodput = fix->result.goodput;
    named.gain = kk_result_of(base, fix).gain;
    named.failed_share = fix->failed_share;
    named.latency_mean = fix->result.latency_mean;
    named.latency_p99 = fix->result.latency_p99;
    return named;
}

static bool is_better_fix(const kk_fix *a, const kk_fix *b) {
    if (a->is_deadlocked || b->is_deadlocked) {
        return !a->is_deadlocked;
    }
    if (a->is_steady != b->is_steady) {
        return a->is_steady;
    }
    return fabs(a->result.gain - b->result.gain) > gain_resolution
               ? a->result.gain > b->result.gain
               : a->result.latency_mean < latency_resolution * b->result.latency_mean;
}

static void report_fixes(const lineup *l, const kk_baseline *base) {
    kk_service_report *report = l->inquiry->report;
    kk_service_what_if as_is = what_if_of((kk_service_what_if){0}, base, &base->as_is);
    as_is.flags = report->findings.flags;
    kk_report_add_what_if(report, as_is);
    kk_report_add_what_if(
        report, what_if_of((kk_service_what_if){.fix = KK_FIX_NO_LIMITS}, base, &base->no_limits));
    size_t order[MOST_FIXES];
    for (size_t i = 0; i < l->count; i++) {
        size_t place = i;
        for (; place > 0 && is_better_fix(&l->fixes[i], &l->fixes[order[place - 1]]); place--) {
            order[place] = order[place - 1];
        }
        order[place] = i;
    }
    for (size_t i = 0; i < l->count; i++) {
        kk_report_add_what_if(report, what_if_of(l->named[order[i]], base, &l->fixes[order[i]]));
    }
}

static bool falls_short(const kk_baseline *base, const kk_fix *fix) {
    return !kk_serves_all(base) && !fix->is_steady &&
           fix->result.gain < base->no_limits.result.gain / 2;
}

/* Lifting a pool that is blocked on another can gain as much, by freeing the requests that do not
 * need that one. The queues tell the two apart, unless an incident elsewhere made them. */
static size_t suspect_by_queues(const lineup *l) {
    const kk_service_report *report = l->inquiry->report;
    const uint32_t pool = report->findings.bottleneck,
                   struck = kk_pool_of_last_incident(report->shape);
    for (size_t i = 0; pool != 0 && (struck == 0 || struck == pool) && i < l->suspects; i++) {
        if (l->named[i].id == pool) {
            return i;
        }
    }
    return KK_NO_FIX;
}

static void name_suspect(const lineup *l, const kk_baseline *base) {
    kk_service_report *report = l->inquiry->report;
    kk_service_findings *found = &report->findings;
    const size_t suspect = kk_bottleneck_among(base, l->fixes, l->suspects, suspect_by_queues(l));
    if (suspect == KK_NO_FIX) {
        found->bottleneck = 0;
        found->cause =
            base->as_is.failed_share > KK_TOLERATED_FAILURES ? KK_CAUSE_TIMEOUT : KK_CAUSE_NONE;
    } else if (l->named[suspect].fix == KK_FIX_NO_INCIDENTS) {
        const uint32_t struck = kk_pool_of_last_incident(report->shape);
        found->bottleneck = struck != 0 ? struck : found->bottleneck;
        found->cause = KK_CAUSE_OUTAGE;
    } else {
        found->bottleneck = l->named[suspect].id;
        found->cause = falls_short(base, &l->fixes[suspect])
                           ? KK_CAUSE_SEVERAL_LIMITS
                           : report->pools[found->bottleneck].limit;
    }
    if (l->no_retries != NULL && kk_is_retry_storm(base, l->no_retries)) {
        found->cause = KK_CAUSE_RETRIES;
    }
}

static void answer_what_holds_it_back(kk_inquiry *inquiry) {
    kk_study *study = &inquiry->study;
    lineup l = {.inquiry = inquiry,
                .sizes = kapasite_arena_take(
                    &inquiry->arena, MOST_FIXES * study->subject.limit_count, sizeof(uint64_t))};
    if (l.sizes == NULL) {
        return;
    }
    line_up_pools(&l);
    line_up_the_rest(&l);
    const kk_baseline base = kk_study_fixes(study, l.fixes, l.count);
    kk_read_batch(inquiry, kk_as_given(study), base.findings);
    kk_service_findings *found = &inquiry->report->findings;
    found->flags |= (base.flags & KK_DIAGNOSIS_CUT_SHORT) != 0 ? KK_REPORT_CUT_SHORT : 0U;
    report_fixes(&l, &base);
    if (base.has_evidence && (found->flags & KK_REPORT_DEADLOCK) == 0) {
        name_suspect(&l, &base);
    }
}

kapasite_status kk_service_diagnose(const kk_service *service, const kk_service_config *config,
                                    const kk_study_options *options, kk_service_report **out) {
    return kk_inquire((kk_service_question){service, config, options, NULL, KK_NO_GOAL, false,
                                            answer_what_holds_it_back},
                      out);
}
