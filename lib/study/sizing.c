/* One pool is searched along its own sizes. Several are first searched together, along the ladder
 * of allocation.h, and then each in turn comes down as far as it can. */
#include "core/elementary.h"
#include "study/question.h"

enum {
    /* So many pools are tried with one fewer in vain. Arithmetic speaks for the rest. */
    MOST_TRIED_IN_VAIN = 8
};

/* A size is settled to within one, or this share of itself. */
static const double size_tolerance = 0.003;

typedef struct sizer {
    kk_question *question;
    kk_study *study;
    kk_dimension *dimensions;
    size_t count;
    kk_allocation allocation;
    kk_settings settings;
    int64_t *best;        /* the sizes of `answer` */
    kk_judgement *answer; /* the leanest so far, or NULL */
    kk_bracket *brackets; /* for each dimension, of its latest search */
    int64_t rung;         /* at which they all met the targets together */
    bool was_lucky;       /* short runs let sizes pass that longer ones did not */
    size_t moving;        /* the dimension that a ladder is about */
} sizer;

static const struct {
    const char *field;
    uint32_t fix;
} kinds[] = {[KK_SIZE_WORKERS] = {"workers", KK_FIX_WORKERS},
             [KK_SIZE_REPLICAS] = {"replicas", KK_FIX_REPLICAS},
             [KK_SIZE_AUTOSCALE_MIN] = {"autoscale.min", KK_FIX_AUTOSCALE_MIN},
             [KK_SIZE_AUTOSCALE_TARGET] = {"autoscale.target", KK_FIX_AUTOSCALE_TARGET}};

static double value_at(const kk_dimension *dimension, int64_t size) {
    if (dimension->setting == KK_SIZE_AUTOSCALE_TARGET) {
        return (double)(dimension->most + 1 - size) / dimension->steps_in_one;
    }
    return dimension->setting == KK_SIZE_WORKERS && size == KK_MAX_COUNT ? (double)INFINITY
                                                                         : (double)size;
}

static kk_variant as_sized(sizer *s) {
    s->settings.count = 0;
    for (const kk_dimension *each = s->dimensions; each < s->dimensions + s->count; each++) {
        kk_add_setting(s->study, &s->settings, KK_PART_POOL, each->pool, kinds[each->setting].field,
                       value_at(each, each->size));
    }
    return kk_variant_of(&s->settings, 1);
}

static void return_to_best(sizer *s) {
    for (size_t i = 0; i < s->count; i++) {
        s->dimensions[i].size = s->best[i];
    }
}

static kk_variant with_one_moved(void *context, int64_t size) {
    sizer *s = context;
    return_to_best(s);
    s->dimensions[s->moving].size = size;
    return as_sized(s);
}

static kk_variant with_all_moved(void *context, int64_t rung) {
    sizer *s = context;
    kk_allocate_on_rung(&s->allocation, rung);
    return as_sized(s);
}

static int64_t tolerance_at(int64_t size) {
    return (int64_t)fmax((double)size * size_tolerance, 1);
}

/* Takes over the bracket's answer, whose sizes the dimensions have. What other brackets kept is
 * then out of date. */
static void adopt(sizer *s, kk_bracket *bracket) {
    kk_judgement_release(s->answer);
    s->answer = bracket->answer;
    bracket->answer = NULL;
    for (size_t i = 0; i < s->count; i++) {
        s->best[i] = s->dimensions[i].size;
        if (&s->brackets[i] != bracket) {
            kk_bracket_release(&s->brackets[i]);
        }
    }
}

/* Down from the best sizes, or anywhere if there are none yet. */
static void search_dimension(sizer *s, size_t index, double budget) {
    const kk_dimension *dimension = &s->dimensions[index];
    const bool is_known = s->answer != NULL;
    const int64_t size = s->best[index];
    const bool is_rough = s->count > MOST_TRIED_IN_VAIN;
    const int64_t grain = 1 + (int64_t)((double)size / 40 / fmax(s->study->options.effort, 1));
    const int64_t stride = dimension->setting == KK_SIZE_AUTOSCALE_TARGET
                               ? 8
                               : 1 + (int64_t)(sqrt((double)size) / (is_known ? 1.5 : 8));
    const kk_ladder ladder = {
        .variant_at = with_one_moved,
        .context = s,
        .lowest = dimension->least,
        .highest = is_known ? size - 1 : dimension->most,
        .first = is_known ? (int64_t)fmax((double)(size - stride), (double)dimension->least) : size,
        .stride = stride,
        .resolution = is_rough ? grain : 1,
        .blur = s->count > 1 ? grain : 1,
        .tolerance = is_rough ? 0 : tolerance_at(size),
        .budget = budget,
        .is_subtle = s->count > 1,
        .is_last = s->count == 1 || s->was_lucky,
        .is_met_above = is_known};
    kk_bracket *bracket = &s->brackets[index];
    s->moving = index;
    kk_bracket_release(bracket);
    *bracket = kk_search(s->study, &ladder);
    if (bracket->answer != NULL) {
        with_one_moved(s, bracket->met);
        adopt(s, bracket);
    }
}

/* More workers can do harm, by moving a queue past where it is cut short, or by crowding. So where
 * the most will not do, a few will be tried, up to `end`. */
static void look_among_few(sizer *s, int64_t end, double budget) {
    const kk_subject *subject = &s->study->subject;
    const bool can_harm = s->dimensions->setting == KK_SIZE_WORKERS &&
                          (subject->can_collapse || subject->watch_count > subject->target_count);
    for (int64_t size = s->dimensions->least; can_harm && size < end && s->answer == NULL;
         size += 1 + size / 4) {
        s->best[0] = size;
        kk_judgement *j = kk_judge(s->study, with_one_moved(s, size), 0);
        kk_judge_in_full(s->study, kk_meets(j) ? j : NULL, kk_most_work(s->study));
        kk_prove(s->study, j, kk_most_work(s->study));
        if (kk_meets(j)) {
            s->answer = j;
            search_dimension(s, 0, budget);
        } else {
            kk_judgement_release(j);
        }
    }
}

/* Where several pools share the blame, late requests come in rare bursts. */
static void search_together(sizer *s) {
    const int64_t cheapest = kk_cheapest_rung(&s->allocation);
    const kk_ladder ladder = {.variant_at = with_all_moved,
                              .context = s,
                              .lowest = cheapest,
                              .highest = KK_HIGHEST_RUNG,
                              .first = cheapest > 0 ? cheapest : 0,
                              .stride = KK_RUNGS_IN_FOLD / 2,
                              .resolution = KK_RUNGS_IN_FOLD / 2,
                              .is_subtle = true};
    kk_bracket bracket = kk_search(s->study, &ladder);
    if (bracket.answer != NULL) {
        s->rung = bracket.met;
        with_all_moved(s, bracket.met);
        adopt(s, &bracket);
    }
    kk_bracket_release(&bracket);
}

static kk_variant with_all_raised(void *context, int64_t rung) {
    sizer *s = context;
    kk_allocate_on_rung(&s->allocation, rung);
    for (size_t i = 0; i < s->count; i++) {
        kk_dimension *dimension = &s->dimensions[i];
        dimension->size = dimension->size > s->best[i] ? dimension->size : s->best[i];
    }
    return as_sized(s);
}

/* Sizes that were trimmed on the same draws fit those draws' luck. If they do not stand in longer
 * runs, those that lie furthest under their arithmetic go up again. */
static void prove_sizes(sizer *s) {
    kk_prove(s->study, s->answer, kk_proving_work(s->study));
    if (s->answer == NULL || kk_meets(s->answer)) {
        return;
    }
    const kk_ladder ladder = {
        .variant_at = with_all_raised,
        .context = s,
        .lowest = KK_LOWEST_RUNG,
        .highest = KK_HIGHEST_RUNG,
        .first = s->rung > KK_LOWEST_RUNG + KK_RUNGS_IN_FOLD ? s->rung - KK_RUNGS_IN_FOLD : s->rung,
        .stride = KK_RUNGS_IN_FOLD / 2,
        .resolution = KK_RUNGS_IN_FOLD / 2,
        .is_subtle = true,
        .is_last = true};
    kk_bracket bracket = kk_search(s->study, &ladder);
    if (bracket.answer != NULL) {
        with_all_raised(s, bracket.met);
    }
    adopt(s, &bracket);
    kk_bracket_release(&bracket);
    s->was_lucky = true;
}

/* How many deviations of its use a pool would have idle, if it were notably smaller. */
static double room_to_spare(const sizer *s, size_t index) {
    const kk_dimension *dimension = &s->dimensions[index];
    const double size = (double)s->best[index];
    double used = 0;
    for (kk_limit_kind kind = KK_LIMIT_WORKERS; kind < KK_LIMIT_KINDS; kind++) {
        used =
            fmax(used, size * kk_usage_of(&s->answer->batch, kk_limit_of(dimension->pool, kind)));
    }
    return (0.95 * size - 1 - used) / sqrt(used + 1);
}

/* Those most likely to have some to spare come first, and the largest and dearest of them. */
static void trim(sizer *s, double budget) {
    double *promise = kapasite_arena_take(&s->study->arena, s->count, sizeof *promise);
    size_t *order = kapasite_arena_take(&s->study->arena, s->count, sizeof *order);
    for (size_t i = 0; order != NULL && s->answer != NULL && i < s->count; i++) {
        const double room = fmax(fmin(room_to_spare(s, i), 20), -20);
        promise[i] = s->best[i] > s->dimensions[i].least
                         ? s->dimensions[i].cost * (double)s->best[i] * kapasite_exp(room)
                         : -1;
    }
    const size_t count = order != NULL ? kk_highest_of(promise, s->count, order, s->count) : 0;
    const double end = s->study->spent + budget;
    for (size_t i = 0, in_vain = 0; s->answer != NULL && i < count && in_vain < MOST_TRIED_IN_VAIN;
         i++) {
        const int64_t size = s->best[order[i]];
        const double left = end - s->study->spent;
        const double for_the_rest = 3 * kk_usual_work(s->study) * (double)(count - i - 1);
        search_dimension(s, order[i], fmax(left / 3, left - for_the_rest));
        in_vain += s->best[order[i]] == size;
        in_vain += s->study->spent > end && s->count > MOST_TRIED_IN_VAIN ? MOST_TRIED_IN_VAIN : 0;
    }
}

/* Tries to give up one of a dear pool for more of a cheap one. Returns whether that saved anything.
 */
static bool trade(sizer *s, size_t dear, size_t cheap) {
    const kk_dimension *from = &s->dimensions[dear], *to = &s->dimensions[cheap];
    const double more = fmin(ceil(from->cost / to->cost) - 1, (double)(to->most - s->best[cheap]));
    if (more < 1 || s->best[dear] <= from->least) {
        return false;
    }
    return_to_best(s);
    s->dimensions[dear].size--;
    s->dimensions[cheap].size += (int64_t)more;
    kk_bracket traded = {.answer = kk_judge(s->study, as_sized(s), kk_usual_work(s->study))};
    if (kk_meets(traded.answer)) {
        kk_judge_in_full(s->study, traded.answer, kk_usual_work(s->study));
    }
    const bool saves = kk_meets(traded.answer);
    if (saves) {
        adopt(s, &traded);
        search_dimension(s, cheap, kk_usual_work(s->study));
    }
    kk_bracket_release(&traded);
    return saves;
}

static void trade_while_it_pays(sizer *s) {
    const double end = s->study->spent + kk_most_work(s->study);
    for (size_t pair = 0; s->count <= MOST_TRIED_IN_VAIN && pair < s->count * s->count &&
                          s->answer != NULL && s->study->spent < end;) {
        pair = trade(s, pair / s->count, pair % s->count) ? 0 : pair + 1;
    }
}

static bool is_one_fewer(const sizer *s, const kk_judgement *j, size_t index) {
    bool is_so = j != NULL;
    for (size_t i = 0; is_so && i < s->count; i++) {
        is_so =
            j->variant.settings[i].value == value_at(&s->dimensions[i], s->best[i] - (i == index));
    }
    return is_so;
}

/* What arithmetic expects of one fewer: the answer's time, grown as the share of late requests
 * does. */
static void report_estimated_fewer(sizer *s, size_t index, kk_service_what_if named) {
    size_t target = 0;
    return_to_best(s);
    const double loss = kk_cost_of_one_fewer(&s->allocation, index, &target);
    const kk_service_target_findings *now = &s->question->report->targets[target];
    const double waiting = fmax(now->achieved.mean - now->without_limits.mean, 0);
    const double time = now->achieved.mean + waiting * kapasite_log(1 + loss);
    named.flags = KK_REPORT_STEADY | KK_REPORT_UNSURE | KK_REPORT_BY_FORMULA;
    named.misses = KK_MISS_TIME;
    named.target = (uint32_t)target;
    named.achieved = (kk_interval){time, now->achieved.low,
                                   time + waiting * kapasite_log(1 + loss) + now->achieved.high -
                                       now->achieved.mean};
    (void)KAPASITE_APPEND(&s->question->report->arena, s->question->report->what_ifs, named);
}

/* Returns whether its size is settled. */
static bool report_dimension(sizer *s, size_t index) {
    const kk_dimension *dimension = &s->dimensions[index];
    kk_bracket *bracket = &s->brackets[index];
    const int64_t size = s->best[index], added = dimension->spare;
    const bool was_searched = bracket->met != 0, is_at_least = size == dimension->least;
    int64_t possible = is_at_least || !was_searched ? size : bracket->missed + 1;
    possible = possible < size ? possible : size;
    kk_service_pool_findings *found = &s->question->report->pools[dimension->pool];
    found->size = value_at(dimension, size + added);
    found->leanest_possible = value_at(dimension, possible + added);
    found->searched_from = (uint64_t)dimension->least;
    found->searched_to =
        (uint64_t)(bracket->highest_tried > size && bracket->highest_tried < KK_MAX_COUNT
                       ? bracket->highest_tried
                       : size);
    const kk_service_what_if named = {.fix = kinds[dimension->setting].fix,
                                      .id = dimension->pool,
                                      .value =
                                          size > 1 ? value_at(dimension, size - 1 + added) : 0};
    if (size > 1 && !was_searched && !is_at_least) {
        report_estimated_fewer(s, index, named);
    } else if (size > 1) {
        s->moving = index;
        if (!is_one_fewer(s, bracket->runner_up, index)) {
            kk_judgement_release(bracket->runner_up);
            bracket->runner_up =
                kk_judge(s->study, with_one_moved(s, size - 1),
                         s->count > MOST_TRIED_IN_VAIN ? 0 : kk_usual_work(s->study));
        }
        kk_report_what_if(s->question, named, bracket->runner_up);
    }
    return size - possible <= tolerance_at(size);
}

static void report_sizes(sizer *s) {
    kk_service_report *report = s->question->report;
    kk_report_on(s->question, s->answer);
    kk_report_hindrance(s->question, (kk_hindrance){KK_CAUSE_NONE, 0}, NULL);
    for (size_t i = 0; kk_study_ok(s->study) && i < s->count; i++) {
        const bool is_settled = report_dimension(s, i);
        report->findings.doubts |= kk_doubts_of_search(&s->brackets[i], is_settled);
    }
}

/* `most` is the judgement with every dimension at its most. */
static void report_obstacle(sizer *s, const kk_judgement *ideal, kk_judgement *most) {
    kk_report_on(s->question, most);
    if (!kk_study_ok(s->study)) {
        return;
    }
    kk_hindrance hindrance = kk_hindrance_without_limits(ideal);
    if (kk_meets(ideal)) {
        hindrance = kk_limit_in_the_way(s->study, most);
    }
    for (size_t i = 0; i < s->count; i++) {
        const bool is_its_own =
            s->dimensions[i].setting != KK_SIZE_WORKERS || hindrance.cause == KK_CAUSE_WORKERS;
        if (hindrance.pool == s->dimensions[i].pool && hindrance.cause <= KK_CAUSE_SLOWDOWN &&
            is_its_own && s->dimensions[i].setting <= KK_SIZE_REPLICAS) {
            hindrance.cause = KK_CAUSE_MAX_WORKERS;
        }
    }
    const kk_judgement *miss = kk_meets(ideal) ? most : ideal;
    kk_service_findings *found = &s->question->report->findings;
    kk_report_hindrance(s->question, hindrance, miss);
    found->flags &= ~(uint32_t)KK_REPORT_MEETS_GOAL;
    found->doubts = miss->ruling != KK_MISSES ? KK_DOUBT_CLOSE_CALL : 0U;
}

static void search_sizes(sizer *s, const kk_judgement *most) {
    const double budget = 2 * kk_most_work(s->study);
    s->allocation =
        kk_allocation_start(s->study, most->variant, &most->estimate, s->dimensions, s->count);
    if (!kk_study_ok(s->study) ||
        (most->estimate.is_over_capacity && !s->study->subject.can_collapse)) {
        return;
    }
    if (s->count == 1) {
        kk_allocate_on_rung(&s->allocation, 0);
        s->best[0] = s->dimensions[0].size;
        search_dimension(s, 0, budget);
        look_among_few(
            s,
            (int64_t)fmin(
                (double)s->best[0],
                4 * most->estimate.limits[kk_limit_of(s->dimensions->pool, KK_LIMIT_WORKERS)]
                        .busiest.offered),
            budget);
        return;
    }
    search_together(s);
    trim(s, s->count > MOST_TRIED_IN_VAIN ? budget * 0.6 : budget);
    trade_while_it_pays(s);
    prove_sizes(s);
    if (s->was_lucky) {
        trim(s, budget / 2);
    }
}

void kk_answer_sizing(kk_question *question, kk_dimension *dimensions, size_t count) {
    kk_study *study = &question->study;
    sizer s = {question,
               study,
               dimensions,
               count,
               .best = kapasite_arena_take(&study->arena, count, sizeof *s.best),
               .brackets = kapasite_arena_take(&study->arena, count, sizeof *s.brackets)};
    for (size_t i = 0; i < count; i++) {
        dimensions[i].size = dimensions[i].most;
    }
    kk_judgement *ideal = kk_judge_without_limits(study, 1);
    kk_judgement *most = kk_judgement_start(study, as_sized(&s), 0);
    kk_report_without_limits(question, ideal);
    if (most != NULL && ideal != NULL && ideal->ruling != KK_MISSES) {
        search_sizes(&s, most);
    }
    if (s.answer != NULL) {
        report_sizes(&s);
    } else if (most != NULL && ideal != NULL) {
        report_obstacle(&s, ideal, most);
    }
    for (size_t i = 0; s.brackets != NULL && i < count; i++) {
        if (kk_study_ok(study)) {
            question->report->findings.candidates += s.brackets[i].tried;
        }
        kk_bracket_release(&s.brackets[i]);
    }
    kk_judgement_release(s.answer);
    kk_judgement_release(most);
    kk_judgement_release(ideal);
}
