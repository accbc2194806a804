#include "study/search.h"

#include "core/assert.h"

enum {
    /* After so many rungs in a row that do not meet, the search looks at the top of the ladder. */
    STRIDES_BEFORE_TOP = 4,
    MOST_SUSPECTS = 8
};

typedef struct search {
    kk_study *study;
    const kk_ladder *ladder;
    kk_bracket b;
    int64_t lowest_unsure; /* at this level of work; `met` if there is none */
    double work;           /* the most for each judgement */
    double end;            /* of the budget */
    bool is_in_full;
} search;

static bool is_same_variant(const kk_judgement *j, kk_variant variant) {
    bool is_same =
        j != NULL && j->variant.traffic == variant.traffic && j->variant.count == variant.count;
    for (size_t i = 0; is_same && i < variant.count; i++) {
        is_same = j->variant.settings[i].value == variant.settings[i].value;
    }
    return is_same;
}

static void replace(kk_judgement **kept, kk_judgement *j) {
    if (*kept != j) {
        kk_judgement_release(*kept);
    }
    *kept = j;
}

/* Whether `met` is known to meet. */
static bool has_top(const search *s) {
    return s->b.answer != NULL || s->ladder->is_met_above;
}

static void judge_in_full(const search *s, kk_judgement *j, double work) {
    kk_judge_in_full(s->study, j, work);
    if (s->ladder->is_last) {
        kk_prove(s->study, j, work);
    }
}

/* Neighbouring rungs may be one variant, whose judgement then serves both. */
static void try_rung(search *s, int64_t rung) {
    kk_bracket *b = &s->b;
    KAPASITE_ASSERT(rung > b->missed && rung < b->met);
    const kk_variant variant = s->ladder->variant_at(s->ladder->context, rung);
    kk_judgement *j = is_same_variant(b->answer, variant) ? b->answer : NULL;
    const bool is_last_hope = rung == s->ladder->highest && !has_top(s);
    const double work = is_last_hope ? kk_most_work(s->study) : s->work;
    const bool is_full = s->is_in_full && work >= kk_usual_work(s->study);
    if (j == NULL && is_same_variant(b->runner_up, variant)) {
        j = b->runner_up;
        kk_judge_further(s->study, j, work);
    } else if (j == NULL) {
        j = kk_judge(s->study, variant, is_full ? 0 : work);
        b->tried++;
    }
    if (s->is_in_full && j != NULL &&
        (kk_meets(j) || (is_full && j->ruling == KK_UNSURE && !j->is_beyond_runs))) {
        judge_in_full(s, j, work);
    }
    if (is_last_hope && kk_meets(j)) {
        s->work = fmax(s->work, j->work); /* with less, no lower rung could be shown to meet */
    }
    b->beyond_runs =
        j != NULL && j->is_beyond_runs && rung > b->beyond_runs ? rung : b->beyond_runs;
    b->highest_tried = rung > b->highest_tried ? rung : b->highest_tried;
    if (kk_meets(j)) {
        b->runner_up = b->runner_up != j ? b->runner_up : NULL;
        replace(&b->answer, j);
        b->met = rung;
    } else if (j == NULL || j->ruling == KK_MISSES) {
        b->missed = rung;
    }
    if (b->next >= b->met) {
        replace(&b->runner_up, NULL);
        b->next = b->missed;
    }
    if (!kk_meets(j) && (rung >= b->next || j == b->runner_up)) {
        replace(&b->runner_up, j);
        b->next = rung > b->next ? rung : b->next;
    } else if (!kk_meets(j)) {
        kk_judgement_release(j);
    }
    if (rung == b->missed && s->lowest_unsure <= rung) {
        s->lowest_unsure = b->next > rung ? b->next : b->met;
    } else if (rung != b->missed && rung < s->lowest_unsure) {
        s->lowest_unsure = rung;
    }
}

static bool is_exact(const kk_judgement *j) {
    return j != NULL && j->watches[j->worst].is_exact;
}

static int64_t finest_gap(const search *s) {
    const kk_judgement *below = s->b.runner_up;
    if (!has_top(s) || (is_exact(s->b.answer) && is_exact(below))) {
        return 1;
    }
    const bool is_blurred =
        below != NULL && below->ruling == KK_UNSURE && s->ladder->blur > s->ladder->resolution;
    return is_blurred ? s->ladder->blur : s->ladder->resolution;
}

/* Below a wide band of unsure rungs, its edge need not be found closely. */
static bool is_lower_edge_found(const search *s) {
    const int64_t gap = s->lowest_unsure - s->b.missed;
    return gap <= finest_gap(s) || 3 * gap <= s->b.next - s->lowest_unsure;
}

static int64_t step_within(int64_t stride, int64_t gap) {
    return stride < gap / 2 ? stride : gap / 2;
}

/* Finds the lowest rung that meets. Strides double from `start`,
 * but never pass the middle of what is left. */
static void close_in(search *s, int64_t start, int64_t stride) {
    const kk_ladder *ladder = s->ladder;
    kk_bracket *b = &s->b;
    s->lowest_unsure = b->met;
    try_rung(s, start);
    const bool goes_down = b->met == start;
    for (int64_t step = stride, strides = 0; kk_study_ok(s->study); step *= 2) {
        const int64_t gap = b->met - b->next;
        if (gap <= finest_gap(s)) {
            break;
        }
        if (!has_top(s) && ++strides >= STRIDES_BEFORE_TOP) {
            try_rung(s, ladder->highest);
        } else {
            try_rung(s, goes_down ? b->met - step_within(step, gap)
                                  : b->next + step_within(step, gap));
        }
        step = step < gap ? step : gap;
    }
}

/* It only sets the range, and a miss is easier to show than a pass. */
static void find_lower_edge(search *s, int64_t stride) {
    const kk_bracket *b = &s->b;
    const double work = s->work;
    s->work /= KK_LENGTHENING;
    for (int64_t step = stride; kk_study_ok(s->study) && has_top(s) && !is_lower_edge_found(s);) {
        const int64_t gap = s->lowest_unsure - b->missed;
        try_rung(s, s->lowest_unsure - step_within(step, gap));
        step = step < gap ? 2 * step : gap;
    }
    s->work = work;
}

static double next_work(const search *s) {
    return fmax(s->b.runner_up->work * KK_LENGTHENING, kk_usual_work(s->study));
}

/* Whether more work could tell anything about the rungs below the answer, and is affordable. A
 * bracket that is nearly narrow enough is worth less, but none rests on cheap judgements. */
static bool is_worth_more(const search *s) {
    const kk_bracket *b = &s->b;
    const kk_judgement *below = b->runner_up;
    const int64_t width = b->met - b->missed, excess = width - s->ladder->tolerance;
    if (!kk_study_ok(s->study) || !has_top(s) || excess <= 0 || below == NULL ||
        below->ruling != KK_UNSURE || below->is_final || below->is_beyond_runs) {
        return false;
    }
    const double cost = (width > 3 ? 3 : 1) * next_work(s);
    if (below->work < kk_usual_work(s->study) && width > finest_gap(s)) {
        return true;
    }
    return cost * (excess == 1 ? KK_LENGTHENING : 1) <= s->end - s->study->spent;
}

/* Of many cheap judgements, one may pass by luck. The search then goes up from there, with full
 * ones. */
static void confirm(search *s) {
    kk_bracket *b = &s->b;
    const kk_ladder *ladder = s->ladder;
    s->work = fmax(s->work, kk_usual_work(s->study));
    s->is_in_full = true;
    judge_in_full(s, b->answer,
                  b->met == ladder->highest && !ladder->is_met_above ? kk_most_work(s->study)
                                                                     : s->work);
    if (!kk_study_ok(s->study) || b->answer == NULL || kk_meets(b->answer)) {
        return;
    }
    const int64_t failed = b->met, missed = b->answer->ruling == KK_MISSES ? failed : b->missed;
    replace(&b->runner_up, b->answer);
    b->answer = NULL;
    b->met = ladder->highest + 1;
    b->missed = b->next = failed;
    s->lowest_unsure = b->met;
    if (failed < ladder->highest) {
        close_in(s, failed + step_within(ladder->stride, b->met - failed), ladder->stride);
    }
    s->lowest_unsure = missed == failed || b->missed > failed ? s->lowest_unsure : failed;
    b->missed = b->missed > failed ? b->missed : missed;
}

kk_bracket kk_search(kk_study *study, const kk_ladder *ladder) {
    search s = {study,
                ladder,
                .b = {.missed = ladder->lowest - 1,
                      .met = ladder->highest + 1,
                      .next = ladder->lowest - 1,
                      .highest_tried = ladder->lowest,
                      .beyond_runs = ladder->lowest - 1},
                .work = ladder->is_subtle ? kk_usual_work(study) : kk_least_work(study),
                .end = study->spent + ladder->budget,
                .is_in_full = ladder->is_subtle};
    kk_bracket *b = &s.b;
    s.lowest_unsure = b->met;
    if (b->met - b->missed > 1) {
        close_in(&s, ladder->first, ladder->stride);
    }
    confirm(&s);
    if (ladder->tolerance != 0) {
        find_lower_edge(&s, ladder->stride);
    }
    while (ladder->tolerance != 0 && is_worth_more(&s)) {
        const int64_t stride = (b->met - b->missed + 2) / 4;
        s.work = next_work(&s);
        b->next = b->missed;
        close_in(&s, b->met - stride, stride);
        find_lower_edge(&s, stride);
    }
    if (b->next < ladder->lowest) {
        replace(&b->runner_up, NULL);
    } else if (!is_same_variant(b->runner_up, ladder->variant_at(ladder->context, b->next))) {
        replace(&b->runner_up,
                kk_judge(study, ladder->variant_at(ladder->context, b->next), s.work));
    }
    return s.b;
}

void kk_bracket_release(kk_bracket *bracket) {
    replace(&bracket->answer, NULL);
    replace(&bracket->runner_up, NULL);
}

kk_hindrance kk_hindrance_without_limits(const kk_judgement *ideal) {
    kk_hindrance found = {KK_CAUSE_SERVICE_TIME, 0};
    if (ideal->has_runs && ideal->conclusion.is_cut_short) {
        found.cause = KK_CAUSE_BUDGET;
    } else if ((ideal->misses & KK_MISS_NO_REQUESTS) != 0) {
        found.cause = KK_CAUSE_NO_REQUESTS;
    } else if ((ideal->misses & KK_MISS_FAILURES) != 0) {
        found.cause = KK_CAUSE_TIMEOUT;
    }
    return found;
}

/* `limit` is past the last to leave out the incidents instead. */
static kk_ruling ruling_without(kk_study *study, const kk_judgement *miss, size_t limit) {
    const bool is_limit = limit < kk_limits_in(&study->subject);
    kk_settings list = {0};
    for (size_t i = 0; i < miss->variant.count; i++) {
        (void)KAPASITE_APPEND(&study->arena, list, miss->variant.settings[i]);
    }
    if (is_limit) {
        kk_add_lifting(study, &list, kk_pool_of_limit(limit), limit % KK_LIMIT_KINDS);
    }
    const kk_variant variant = {list.items, list.count, miss->variant.traffic, !is_limit};
    kk_judgement *j = kk_judge(study, variant, kk_usual_work(study));
    const kk_ruling ruling = j != NULL ? j->ruling : KK_MISSES;
    kk_judgement_release(j);
    kapasite_arena_give_back(&study->arena, list.items);
    return ruling;
}

kk_hindrance kk_limit_in_the_way(kk_study *study, const kk_judgement *miss) {
    const kk_subject *subject = &study->subject;
    const size_t limits = kk_limits_in(subject);
    double *fullness = kapasite_arena_take(&study->arena, limits, sizeof *fullness);
    if (miss->has_runs && miss->conclusion.deadlocked_runs != 0) {
        return (kk_hindrance){KK_CAUSE_DEADLOCK, 0};
    }
    for (size_t limit = 0; fullness != NULL && limit < limits; limit++) {
        const double peak = miss->estimate.limits[limit].peak_load;
        fullness[limit] = peak > 0 ? peak : -1;
    }
    size_t suspects[MOST_SUSPECTS + 1];
    size_t count = fullness != NULL ? kk_highest_of(fullness, limits, suspects, MOST_SUSPECTS) : 0;
    const size_t fullest = count != 0 ? suspects[0] : limits;
    if (subject->has_incidents) {
        suspects[count++] = limits;
    }
    for (size_t i = 0; i < count; i++) {
        if (count == 1 || ruling_without(study, miss, suspects[i]) == KK_MEETS) {
            return suspects[i] == limits ? (kk_hindrance){KK_CAUSE_OUTAGE, subject->incidents_pool}
                                         : (kk_hindrance){kk_cause_of_limit(suspects[i]),
                                                          kk_pool_of_limit(suspects[i])};
        }
    }
    return (kk_hindrance){KK_CAUSE_SEVERAL_LIMITS,
                          fullest < limits ? kk_pool_of_limit(fullest) : 0};
}
