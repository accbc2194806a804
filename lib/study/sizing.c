/* Two what-ifs frame the search. With no limit at all, the workers held are the offered load, where
 * it starts. With any number of workers, their peak is where it can stop, and tells whether to
 * search at all.
 *
 * The search is along a ladder. With one pool, a rung is a size. Several pools first rise together,
 * each by the root of its load, which shares the waiting fairly; then each in turn comes down until
 * none can. If the answer is a close call, it is all done again from there with longer runs. */
#include "study/sizing.h"

#include "sim/turns.h"
#include "study/formula.h"

#include <math.h>

#define ALL_POOLS SIZE_MAX

enum {
    MOST_RUNGS_PAST_STORM = 16
};

typedef struct bounds {
    uint64_t least;       /* that arithmetic allows */
    uint64_t first;       /* to try */
    uint64_t peak;        /* with any number */
    double share_of_rung; /* when all pools rise together */
} bounds;

typedef struct search {
    kk_trials trials;
    kk_sized_pool *pools;
    bounds *bounds;
    size_t count;
    uint64_t most;
    bool sheds, is_closed; /* a queue does more than delay, so that more workers can hurt */
    bool is_retrograde;
    kk_trial unlimited;
    kk_sizing result;

    size_t moving; /* a pool, or ALL_POOLS */
    uint64_t met;  /* the lowest rung known to meet the targets; 0 for none */
} search;

static uint64_t size_near(const search *s, double workers) {
    return kapasite_min(kk_whole_turns(fmax(workers, 1)), s->most);
}

static uint64_t size_on_rung(const search *s, size_t pool, uint64_t rung) {
    if (s->moving != ALL_POOLS) {
        return pool == s->moving ? rung : s->pools[pool].workers;
    }
    const bounds *b = &s->bounds[pool];
    return size_near(s, (double)b->first + ceil((double)(rung - 1) * b->share_of_rung));
}

static kk_variant variant_on_rung(const search *s, uint64_t rung) {
    const kk_variant variant = kk_as_given(s->trials.study);
    for (size_t pool = 0; pool < s->count; pool++) {
        s->trials.study->sizes[s->pools[pool].limit] = size_on_rung(s, pool, rung);
    }
    return variant;
}

static kk_variant with_any_number(const search *s) {
    const kk_variant variant = kk_as_given(s->trials.study);
    for (size_t pool = 0; pool < s->count; pool++) {
        s->trials.study->sizes[s->pools[pool].limit] = KK_LIFTED;
    }
    return variant;
}

/* Keeps the latest success, and the latest miss: the search ends with them side by side. */
static bool try_rung(search *s, uint64_t rung) {
    const kk_trial tried = kk_try_if_possible(&s->trials, variant_on_rung(s, rung));
    s->result.sizes_tried++;
    for (size_t i = 0; i < s->count; i++) {
        kk_sized_pool *pool = &s->pools[i];
        const uint64_t size = size_on_rung(s, i, rung);
        pool->searched_from =
            pool->searched_to != 0 ? kapasite_min(pool->searched_from, size) : size;
        pool->searched_to = kapasite_max(pool->searched_to, size);
    }
    if (tried.misses == 0) {
        s->met = rung;
        s->result.achieved = tried;
    } else if (s->moving != ALL_POOLS) {
        s->pools[s->moving].with_one_fewer = tried;
    }
    return tried.misses == 0;
}

/* Returns the last rung that missed, or 0. */
static uint64_t climb(search *s, uint64_t from, uint64_t to, uint64_t slowness) {
    uint64_t missed = 0;
    for (uint64_t rung = from; missed < to && s->trials.study->status == KAPASITE_OK;) {
        if (try_rung(s, rung)) {
            break;
        }
        missed = rung;
        rung = kapasite_min(rung + 1 + (rung - from) / slowness, to);
    }
    return missed;
}

/* Likewise, from the rung that met the targets. */
static uint64_t descend(search *s, uint64_t least) {
    for (uint64_t stride = 1; s->met > least; stride *= 2) {
        const uint64_t rung = s->met - kapasite_min(stride, s->met - least);
        if (!try_rung(s, rung)) {
            return rung;
        }
    }
    if (s->met != 0 && s->moving != ALL_POOLS) {
        s->pools[s->moving].with_one_fewer =
            (kk_trial){.misses = least > 1 ? KK_MISS_OVERLOADED : 0U, .is_clear = true};
    }
    return least - 1;
}

static void narrow(search *s, uint64_t missed) {
    while (s->met > missed + 1) {
        const uint64_t middle = missed + (s->met - missed) / 2;
        missed = try_rung(s, middle) ? missed : middle;
    }
}

/* Until every pool has been tried with one fewer beside the others' final sizes. */
static void trim_pools(search *s) {
    for (size_t pool = 0, settled = 0; settled < s->count; pool = (pool + 1) % s->count) {
        s->moving = pool;
        s->met = s->pools[pool].workers;
        narrow(s, descend(s, s->bounds[pool].least));
        settled = s->met == s->pools[pool].workers ? settled + 1 : 1;
        s->pools[pool].workers = s->met;
    }
}

static uint64_t top_rung(const search *s, uint64_t from) {
    double top = (double)from;
    for (size_t pool = 0; pool < s->count; pool++) {
        const bounds *b = &s->bounds[pool];
        const double size = (double)(s->unlimited.misses == 0 ? s->most : b->peak);
        top = fmax(top, (double)from + ceil((size - (double)b->first) / b->share_of_rung));
    }
    return (uint64_t)top;
}

static void search_sizes(search *s, bool is_first_round) {
    const bool is_alone = s->count == 1;
    const uint64_t from = is_alone ? s->bounds[0].first : 1;
    s->moving = is_alone ? 0 : ALL_POOLS;
    s->met = 0;
    const uint64_t missed = climb(s, from, top_rung(s, from), s->sheds && is_first_round ? 8 : 1);
    narrow(s, missed != 0 ? missed : descend(s, is_alone ? s->bounds[0].least : 1));
    for (size_t pool = 0; pool < s->count; pool++) {
        s->pools[pool].workers = s->met != 0 ? size_on_rung(s, pool, s->met) : 0;
    }
    if (s->met != 0 && !is_alone) {
        trim_pools(s);
    }
}

/* Erlang's formula, with the wait scaled by the variability, for the time that the first target
 * leaves for waiting. */
static double guess_size(const search *s, const kk_load *load, const kk_demand *demand) {
    const kk_study *study = s->trials.study;
    kk_pool_target wait = study->subject.targets[s->result.without_limits.target];
    wait.limit -= s->result.without_limits.time.mean;
    wait.measure = KK_MEASURE_WAIT;
    const double least = kk_least_capacity(load, demand);
    kk_erlang_queue queue = kk_queue_like(load, demand);
    queue.servers = least;
    while (queue.servers < (double)s->most && queue.servers > queue.load &&
           kk_erlang_time(queue, &wait) > fmax(wait.limit, 0)) {
        queue.servers += ceil((queue.servers - least + 1) / 16);
    }
    return queue.servers;
}

/* By Little's law, with all the waiting that the first target leaves room for. */
static double guess_closed_size(const search *s, const kk_load *load, const kk_demand *demand) {
    const kk_study *study = s->trials.study;
    const double spare = study->subject.targets[0].limit - s->result.without_limits.time.mean;
    return load->offered / (1 + fmax(spare, 0) / fmax(demand->memory, 1));
}

/* Closed clients slow down with the pool, so their load without limits is no lower bound. */
static void bound_pool(search *s, size_t pool, const kk_demand *demand) {
    const kk_study *study = s->trials.study;
    const kk_load *load = &study->loads[s->pools[pool].limit];
    const bool is_known = !load->is_shed && !load->is_closed;
    /* With a chosen length, the trial without limits may have had lighter traffic, or no run. */
    const bool is_unmeasured =
        kk_chooses_length(study) && (demand->is_one_line || demand->is_erlang);
    const double offered =
        is_known || is_unmeasured ? load->offered : kk_usage_of(study, s->pools[pool].limit).held;
    const double least = kk_least_capacity(load, demand);
    const double served = offered * (1 - study->subject.targets[0].max_failed_share);
    const bool guesses = s->count == 1 && kk_chooses_length(study);
    s->sheds = s->sheds || load->is_shed || demand->is_lifo || demand->is_retrograde;
    s->pools[pool].offered_load = offered;
    s->bounds[pool].least = size_near(s, least);
    const double first = load->is_closed
                             ? (guesses && !s->sheds ? guess_closed_size(s, load, demand) : 1)
                         : !is_known ? served
                         : guesses   ? guess_size(s, load, demand)
                                     : least;
    s->bounds[pool].first = size_near(s, first);
    s->is_retrograde = demand->is_retrograde;
    s->is_closed = s->is_closed || load->is_closed;
}

static bool has_other_limits(const search *s) {
    const kk_subject *subject = &s->trials.study->subject;
    size_t limits = 0;
    for (size_t limit = 0; limit < subject->limit_count; limit++) {
        limits += subject->limits[limit] <= KK_LIMIT_OUTAGES;
    }
    return limits > s->count;
}

static void frame(search *s) {
    kk_study *study = s->trials.study;
    s->result.without_limits = kk_try_without_limits(&s->trials, 1);
    const kk_demand demand = kk_study_weigh(study, with_any_number(s), study->story.settled);
    double greatest = 0;
    for (size_t pool = 0; pool < s->count; pool++) {
        bound_pool(s, pool, &demand);
        greatest = fmax(greatest, s->pools[pool].offered_load);
    }
    s->unlimited =
        has_other_limits(s) ? kk_try(&s->trials, with_any_number(s)) : s->result.without_limits;
    for (size_t pool = 0; pool < s->count; pool++) {
        s->bounds[pool].peak = size_near(s, kk_usage_of(study, s->pools[pool].limit).peak);
        s->bounds[pool].share_of_rung = sqrt((s->pools[pool].offered_load + 1) / (greatest + 1));
    }
}

/* Where unlimited workers miss, fewer can do better only by sparing what slows down in a crowd; or
 * by shedding, and then only if what lies beyond the workers can serve enough. */
static bool is_worth_searching(const search *s) {
    const double may_fail = s->trials.study->subject.targets[0].max_failed_share;
    return s->result.without_limits.misses == 0 &&
           (s->unlimited.misses == 0 || s->is_retrograde ||
            (s->sheds && (s->is_closed || s->unlimited.served_share >= 0.99 - may_fail)));
}

static bool is_sharp(const search *s) {
    bool is_clear = s->result.achieved.is_clear;
    for (size_t pool = 0; pool < s->count; pool++) {
        is_clear = is_clear && s->pools[pool].with_one_fewer.is_clear;
    }
    return is_clear;
}

static uint64_t tolerance_at(uint64_t workers) {
    return kapasite_max(workers * 3 / 1000, 1);
}

/* Whether a few more clearly meet the targets, and a few fewer in any pool clearly miss them. */
static bool is_within_tolerance(search *s) {
    kk_study *study = s->trials.study;
    for (s->moving = 0; s->moving < s->count; s->moving++) {
        const kk_sized_pool *pool = &s->pools[s->moving];
        const uint64_t gap = 1 + tolerance_at(pool->workers);
        if (!pool->with_one_fewer.is_clear && pool->workers > gap) {
            const kk_trial fewer =
                kk_try_if_possible(&s->trials, variant_on_rung(s, pool->workers - gap));
            if (fewer.misses == 0 || !fewer.is_clear) {
                return false;
            }
        }
    }
    if (s->result.achieved.is_clear) {
        return true;
    }
    const kk_variant variant = kk_as_given(study);
    for (const kk_sized_pool *pool = s->pools; pool < s->pools + s->count; pool++) {
        study->sizes[pool->limit] = pool->workers + tolerance_at(pool->workers);
    }
    const kk_trial more = kk_try(&s->trials, variant);
    return more.misses == 0 && more.is_clear;
}

static bool has_answer(const search *s) {
    return s->pools[0].workers != 0;
}

/* Longer runs would not change an answer that rests on the approximation. */
static uint32_t approximation_in(const search *s) {
    const kk_trial *fewer = &s->pools[0].with_one_fewer;
    const uint32_t of_fewer = fewer->is_clear ? 0U : fewer->doubts;
    return (s->result.achieved.doubts | of_fewer) & KK_DOUBT_APPROXIMATE;
}

/* One round. Returns whether another should follow, with longer runs. */
static bool search_round(search *s) {
    const bool is_first = !has_answer(s);
    if (is_first || !s->unlimited.is_clear) {
        frame(s);
    }
    for (size_t pool = 0; pool < s->count; pool++) {
        s->bounds[pool].first = is_first ? s->bounds[pool].first : s->pools[pool].workers;
        s->pools[pool].workers = 0;
    }
    if (is_worth_searching(s)) {
        search_sizes(s, is_first);
    }
    const double trials = 2 + 2 * (double)s->count;
    const kk_trial *ideal = &s->result.without_limits;
    const bool is_clear =
        has_answer(s) ? is_sharp(s) : (ideal->misses != 0 ? ideal : &s->unlimited)->is_clear;
    const uint32_t rough = has_answer(s) ? approximation_in(s) : 0;
    s->result.doubts = rough;
    if (is_clear || (rough == 0 && kk_trials_lengthen(&s->trials, trials, 0.25))) {
        return !is_clear;
    }
    if (has_answer(s) && is_within_tolerance(s)) {
        return false;
    }
    s->result.doubts |= KK_DOUBT_CLOSE_CALL | s->result.achieved.doubts;
    return rough == 0 && kk_trials_lengthen(&s->trials, trials + 1, 1);
}

/* Takes every pool up, in growing strides, until the storms stop. */
static void outgrow_storms(search *s) {
    s->moving = ALL_POOLS;
    for (size_t pool = 0; pool < s->count; pool++) {
        s->bounds[pool].first = s->pools[pool].workers;
    }
    uint64_t rung = 1, stormy = 0;
    while (rung <= MOST_RUNGS_PAST_STORM &&
           kk_collapses_later(&s->trials, variant_on_rung(s, rung))) {
        stormy = rung;
        rung += 1 + rung / 3;
    }
    if (stormy == 0) {
        return;
    }
    const kk_trial tried = kk_try(&s->trials, variant_on_rung(s, rung));
    if (tried.misses != 0 || rung > stormy + 1 || rung > MOST_RUNGS_PAST_STORM || s->count > 1) {
        s->result.doubts |= KK_DOUBT_CLOSE_CALL;
    }
    if (tried.misses == 0) {
        s->result.achieved = tried;
        for (size_t i = 0; i < s->count; i++) {
            kk_sized_pool *pool = &s->pools[i];
            pool->workers = size_on_rung(s, i, rung);
            pool->searched_to = kapasite_max(pool->searched_to, pool->workers);
            pool->with_one_fewer = kk_collapse(&s->trials);
        }
    }
}

static void name_the_obstacle(search *s) {
    s->result.achieved = s->unlimited;
    for (size_t pool = 0; pool < s->count; pool++) {
        s->pools[pool].with_one_fewer = (kk_trial){0};
    }
    if (s->result.without_limits.misses != 0) {
        s->result.hindrance = kk_hindrance_without_limits(&s->result.without_limits);
    } else if (s->unlimited.misses == 0) {
        s->result.hindrance.obstacle = KK_OBSTACLE_MAX_WORKERS;
    } else {
        s->result.hindrance = kk_limit_in_the_way(&s->trials, with_any_number(s).traffic);
    }
}

kk_sizing kk_study_size(kk_study *study, kk_sized_pool *pools, size_t count) {
    search s = {.trials = kk_trials_start(study),
                .pools = pools,
                .bounds = kk_study_allocate(study, count, sizeof(bounds)),
                .count = count,
                .most = study->subject.targets[0].max_workers,
                .result.hindrance.limit = KK_NO_LIMIT};
    if (s.bounds == NULL) {
        return s.result;
    }
    for (size_t pool = 0; pool < count; pool++) {
        pools[pool] = (kk_sized_pool){.limit = pools[pool].limit};
    }
    while (search_round(&s)) {
    }
    if (has_answer(&s)) {
        outgrow_storms(&s);
    } else {
        name_the_obstacle(&s);
    }
    s.result.length = s.result.achieved.length;
    s.result.is_by_formula = s.result.achieved.is_by_formula;
    kk_study_release(study, s.bounds, count, sizeof(bounds));
    return s.result;
}
