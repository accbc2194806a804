/* The search for the fewest workers.
 *
 * Two what-ifs frame it. With no limit at all, the workers held are the offered load, where the
 * search starts. With any number of workers, their peak is where it can stop, and tells whether to
 * search at all. */
#include "pool/study.h"
#include "pool/summary.h"
#include "study/interval.h"
#include "study/target.h"

/* How one variant did against the target. */
typedef struct trial {
    bool meets, is_cut_short, has_requests;
    kk_interval time;
    double failed_share, backlog, overdue;
    double served_share; /* completed attempts, in time or not, over new requests */
    double held_workers, peak_in_flight;
} trial;

typedef struct search {
    kk_study study;
    kk_pool_target target;
    kk_pool_sizing result;
    kapasite_status status; /* once it is an error, every trial fails at no cost */
} search;

static trial judge(const kk_study *study) {
    const kk_pool_estimates estimates = kk_study_estimates(study, 0);
    kk_moments time = {0}, overdue = {0}, held = {0};
    double completed = 0, ended = 0;
    for (size_t run = 0; run < study->options.runs; run++) {
        const kk_pool_summary *summary = &study->outcomes[run].summary;
        kk_moments_add(&time, study->outcomes[run].target_time);
        kk_moments_add(&overdue, (double)study->outcomes[run].overdue);
        kk_moments_add(&held, summary->worker_utilization * (double)summary->workers);
        completed += (double)summary->completed;
        ended += (double)(summary->succeeded + summary->failed);
    }
    return (trial){.meets = ended != 0 && time.mean < study->target->limit &&
                            (estimates.flags & KK_STATS_STEADY) != 0 &&
                            estimates.failed_share.mean <= study->target->max_failed_share,
                   .is_cut_short = (estimates.flags & KK_STATS_CUT_SHORT) != 0,
                   .has_requests = ended != 0,
                   .time = kk_moments_interval(&time),
                   .failed_share = estimates.failed_share.mean,
                   .backlog = estimates.backlog.mean,
                   .overdue = overdue.mean,
                   .served_share = kk_ratio(completed, (double)estimates.requests),
                   .held_workers = held.mean,
                   .peak_in_flight = estimates.peak_in_flight.high};
}

static trial try_variant(search *s, kk_variant variant) {
    if (s->status == KAPASITE_OK) {
        s->status = kk_study_run(&s->study, &variant);
    }
    return s->status == KAPASITE_OK ? judge(&s->study) : (trial){0};
}

static trial try_lifting(search *s, uint32_t lifts) {
    return try_variant(s, (kk_variant){.lifts = KK_LIFT_WORKERS | lifts});
}

static void report_trial(kk_pool_sizing *result, const trial *tried) {
    result->achieved = tried->time;
    result->failed_share = tried->failed_share;
    result->backlog = tried->backlog;
    result->overdue = tried->overdue;
}

/* Keeps the latest success, and the latest miss: the search ends with them side by side. */
static bool try_size(search *s, uint64_t workers) {
    kk_pool_sizing *result = &s->result;
    const trial tried = try_variant(s, (kk_variant){.workers = workers});
    result->searched_from =
        result->sizes_tried++ == 0 ? workers : kapasite_min(result->searched_from, workers);
    result->searched_to = kapasite_max(result->searched_to, workers);
    if (tried.meets) {
        result->workers = workers;
        report_trial(result, &tried);
    } else {
        result->with_one_fewer = tried.time;
    }
    return tried.meets;
}

/* Whether the worker queue does more than delay. If not, more workers never hurt. */
static bool sheds_load(const kk_pool_config *config) {
    return (config->flags & (KK_POOL_QUEUE_LIMIT | KK_POOL_DROP_ABANDONED)) != 0 ||
           config->queue_order != KK_QUEUE_FIFO;
}

/* Returns the last size that missed, or 0. */
static uint64_t climb(search *s, uint64_t from, uint64_t to) {
    const uint64_t slowness = sheds_load(&s->study.config) ? 8 : 2;
    uint64_t missed = 0;
    for (uint64_t workers = from; missed < to && s->status == KAPASITE_OK;) {
        if (try_size(s, workers)) {
            break;
        }
        missed = workers;
        workers = kapasite_min(workers + 1 + (workers - from) / slowness, to);
    }
    return missed;
}

/* A short run can pass with fewer workers than its load, so the first size is not taken on trust.
 */
static uint64_t descend(search *s) {
    for (uint64_t stride = 1; s->result.workers > 1; stride *= 2) {
        const uint64_t workers = s->result.workers - kapasite_min(stride, s->result.workers - 1);
        if (!try_size(s, workers)) {
            return workers;
        }
    }
    return 0;
}

static void search_between(search *s, uint64_t from, uint64_t to) {
    uint64_t missed = climb(s, from, to);
    if (missed == 0) {
        missed = descend(s);
    }
    while (s->result.workers > missed + 1) {
        const uint64_t middle = missed + (s->result.workers - missed) / 2;
        missed = try_size(s, middle) ? missed : middle;
    }
}

static uint64_t size_near(const search *s, double workers) {
    return kapasite_min(kk_whole_turns(workers > 1 ? workers : 1), s->target.max_workers);
}

/* Closed clients slow down with the pool, so their load without limits is no lower bound. */
static uint64_t first_size(const search *s) {
    if (s->study.config.arrivals == KK_ARRIVALS_CLOSED) {
        return 1;
    }
    return size_near(s, s->result.offered_load * (1 - s->target.max_failed_share));
}

/* Where unlimited workers miss, fewer can do better only by shedding, and then only if what lies
 * beyond the workers can serve enough. */
static bool is_worth_searching(const search *s, const trial *unlimited) {
    return unlimited->meets || (sheds_load(&s->study.config) &&
                                (s->study.config.arrivals == KK_ARRIVALS_CLOSED ||
                                 unlimited->served_share >= 0.99 - s->target.max_failed_share));
}

static uint32_t limit_in_the_way(search *s) {
    static const struct {
        uint32_t lift, obstacle;
    } limits[] = {{KK_LIFT_CORES, KK_OBSTACLE_CORES},
                  {KK_LIFT_SLOTS, KK_OBSTACLE_DEPENDENCY_SLOTS},
                  {KK_LIFT_RATE, KK_OBSTACLE_DEPENDENCY_RATE},
                  {KK_LIFT_OUTAGES, KK_OBSTACLE_OUTAGE}};
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        if (try_lifting(s, limits[i].lift).meets) {
            return limits[i].obstacle;
        }
    }
    return KK_OBSTACLE_SEVERAL_LIMITS;
}

static uint32_t obstacle_without_limits(const search *s, const trial *ideal) {
    if (ideal->is_cut_short) {
        return KK_OBSTACLE_BACKLOG_CAP;
    }
    if (!ideal->has_requests) {
        return KK_OBSTACLE_NO_REQUESTS;
    }
    return ideal->failed_share > s->target.max_failed_share ? KK_OBSTACLE_TIMEOUT
                                                            : KK_OBSTACLE_SERVICE_TIME;
}

static void size_pool(search *s) {
    kk_pool_sizing *result = &s->result;
    const trial ideal = try_lifting(s, KK_LIFT_LIMITS), unlimited = try_lifting(s, 0);
    result->offered_load = ideal.held_workers;
    result->without_limits = ideal.time;
    if (ideal.meets && is_worth_searching(s, &unlimited)) {
        const uint64_t from = first_size(s), peak = size_near(s, unlimited.peak_in_flight);
        search_between(s, from, unlimited.meets ? s->target.max_workers : kapasite_max(from, peak));
    }
    if (result->workers != 0) {
        return;
    }
    report_trial(result, &unlimited);
    result->with_one_fewer = (kk_interval){0, 0, 0};
    if (!ideal.meets) {
        result->obstacle = obstacle_without_limits(s, &ideal);
    } else {
        result->obstacle = unlimited.meets ? KK_OBSTACLE_MAX_WORKERS : limit_in_the_way(s);
    }
}

kapasite_status kk_pool_size(const kk_pool_config *config, const kk_pool_target *target,
                             const kk_study_options *options, kk_pool_sizing *out,
                             size_t out_size) {
    search s = {.study.target = &s.target};
    s.status = kapasite_output_ok(out, out_size) ? kk_target_read(&s.target, target).status
                                                 : KAPASITE_ERR_INVALID;
    if (s.status == KAPASITE_OK) {
        s.status = kk_study_start(&s.study, config, options, KK_DEFAULT_RUNS, 1);
    }
    if (s.status != KAPASITE_OK) {
        return s.status;
    }
    size_pool(&s);
    if (s.status == KAPASITE_OK) {
        kapasite_struct_out(out, out_size, &s.result, sizeof s.result);
    }
    kk_study_finish(&s.study);
    return s.status;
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
    };
    return obstacle < sizeof names / sizeof *names ? names[obstacle] : "unknown";
}
