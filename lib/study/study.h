/* How studies work, for a pool or a service.
 *
 * Every question is put to one **judgement** (judge.h). Given a variant of the model, it says
 * whether that meets the targets, misses them, or is too close to tell. The figures that a user
 * sees are that judgement's. It works in three steps.
 *
 * 1. Arithmetic (estimate.h, queueing.h) walks through the schedule, and cuts it into **phases** of
 *    level load. It says what is overloaded, how long each queue takes to forget its past, and
 *    about how many requests each makes late. Where Erlang's formula is exact, it is the answer.
 *
 * 2. Runs (runs.h) follow those time scales. A lead-in starts them in the steady state, and parts
 *    that share nothing run apart. After each event a run goes turn by turn until its backlog has
 *    stopped moving. Then the schedule's clock speeds up, and a sample stands for the rest.
 *
 * 3. Requests are counted by when they arrived, and pooled over the runs (windows.h). A target is
 *    met if the share of late and failed requests is under its allowance by three standard errors
 *    in every window, and missed if it is that far over in any. An overload, a collapse or a
 *    deadlock is a miss (findings.h). Otherwise the runs are made again with four times the work,
 *    until the budget ends. Runs flatter a queue whose memory is long, since they seldom meet its
 *    bad spells. They can then still prove a miss, but arithmetic has to agree to a pass. It
 *    also speaks for a part that is too rare for the runs to see.
 *
 * One **search** (search.h) brackets the judgement along a ladder whose higher rungs are safer:
 * more workers or replicas (sizing.c), or less traffic (capacity.c). It starts where arithmetic
 * points, with cheap judgements, and spends more only while the bracket is too wide. Its answer is
 * the lowest rung that meets the targets. Rungs below that are too close to tell give it a range.
 *
 * A diagnosis (diagnosis.h) judges the model with each suspect's limits lifted and with each fix,
 * and ranks them. All questions end in a report (report.h).
 *
 * Work is counted in the unit of kk_group_demand::cost and never in time, so answers repeat. An
 * engine takes part as a subject (subject.h). A failure sticks, and after it all work is skipped.
 */
#ifndef KAPASITE_STUDY_STUDY_H
#define KAPASITE_STUDY_STUDY_H

#include "study/subject.h"

#include <math.h>
#include <string.h>

/* The share of requests that may fail, unless a target says otherwise. */
#define KK_TOLERATED_FAILURES 0.01

/* Each round of a judgement does this many times the work of the one before. */
#define KK_LENGTHENING 4.0

typedef struct kk_length {
    uint64_t turns, warmup_turns;
} kk_length;

typedef struct kk_study {
    kk_subject subject;
    kk_study_options options; /* `effort` and `spread` are set; `runs` may be 0 */
    kk_length given;
    kapasite_arena arena; /* its status is the study's */
    double spent;         /* the work of all its runs so far */

    /* For each target, once kk_judge_without_limits() has been called; else NULL. */
    struct kk_unhindered *unhindered;
    double *visits; /* a row of the subject's pools for each target */
} kk_study;

/* Copies and checks `given`, which may be NULL. A length of 0 is left to the study. */
kapasite_fault kk_study_options_read(kk_study_options *options, const kk_study_options *given,
                                     kk_length length);

#define KK_TARGET_FLAGS (KK_TARGET_MEAN | KK_TARGET_FAILED_SHARE | KK_TARGET_INCLUSIVE)

/* Rounding to turns makes a shorter step noticeably less than exponential. */
static inline bool kk_is_exponential(const kk_duration *duration) {
    return duration->shape == KK_DURATION_EXPONENTIAL && duration->mean >= 100;
}

/* Checks a target, and fills in its defaults. */
kapasite_fault kk_target_complete(kk_service_target *target);

/* `options` have been read. The subject is yet to be set, and may take memory from the arena. */
kk_study kk_study_start(const kk_study_options *options, kk_length given,
                        const kapasite_allocator *allocator);

/* A kk_spread_fn that uses the caller's thread. */
void kk_spread_in_turn(void *context, kk_task_fn task, void *batch, uint64_t count);

/* Returns its status. */
kapasite_status kk_study_finish(kk_study *study);

static inline bool kk_study_ok(const kk_study *study) {
    return kapasite_arena_ok(&study->arena);
}

static inline void kk_study_fail(kk_study *study, kapasite_status status) {
    study->arena.status = kk_study_ok(study) ? status : study->arena.status;
}

static inline bool kk_chooses_length(const kk_study *study) {
    return (study->options.flags & KK_STUDY_AUTO_LENGTH) != 0;
}

static inline bool kk_chooses_warmup(const kk_study *study) {
    return (study->options.flags & KK_STUDY_AUTO_WARMUP) != 0;
}

/* The work of a judgement's first round, of the least whose figures are shown, and of its last. */
double kk_least_work(const kk_study *study);
double kk_usual_work(const kk_study *study);
double kk_most_work(const kk_study *study);

/* That of the round which puts a doubtful pass to the test. */
double kk_proving_work(const kk_study *study);

/* A watch on a part's failures alone. */
static inline kk_service_target kk_watch_on_failures(uint32_t part, uint32_t id, double allowed) {
    return (kk_service_target){.part = part,
                               .id = id,
                               .quantile = 0.99,
                               .limit = (double)KK_MAX_TURNS,
                               .max_failed_share = allowed};
}

static inline bool kk_is_on_mean(const kk_service_target *target) {
    return (target->flags & KK_TARGET_MEAN) != 0;
}

/* A failed request is a slow one, unless the caller has set failures apart. */
static inline bool kk_failures_are_late(const kk_service_target *target) {
    return (target->flags & (KK_TARGET_MEAN | KK_TARGET_FAILED_SHARE)) == 0;
}

static inline bool kk_is_in_time(const kk_service_target *target, double time) {
    return (target->flags & KK_TARGET_INCLUSIVE) != 0 ? time <= target->limit
                                                      : time < target->limit;
}

/* Up to two figures, which read well where a turn is a decimal fraction of a second. */
uint64_t kk_round_length(double turns);

typedef KAPASITE_LIST(kk_event) kk_events;

/* Adds a change's start, and its end unless `until` is 0. */
void kk_add_events(kk_study *study, kk_events *list, uint32_t change, uint64_t at, uint64_t until);

/* Gives them to the subject, in order of time, and else as listed. */
void kk_set_events(kk_study *study, const kk_events *list);

/* A list of settings that is being made. */
typedef KAPASITE_LIST(kk_setting) kk_settings;

void kk_add_setting(kk_study *study, kk_settings *list, uint32_t part, uint32_t id,
                    const char *field, double value);

/* Adds the settings that lift a limit. */
void kk_add_lifting(kk_study *study, kk_settings *list, uint32_t pool, kk_limit_kind kind);

/* Every limit of every pool lifted, and no incident. */
kk_variant kk_without_limits(kk_study *study, double traffic);

static inline kk_variant kk_variant_of(const kk_settings *list, double traffic) {
    return (kk_variant){.settings = list->items, .count = list->count, .traffic = traffic};
}

/* Lists up to `most` indexes of the highest `values` that are not negative. Returns how many. */
size_t kk_highest_of(const double *values, size_t count, size_t *indexes, size_t most);

#endif
