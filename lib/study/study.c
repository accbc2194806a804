#include "study/study.h"

#include "model/checks.h"
#include "sim/timers.h"

#include <math.h>

/* A few seconds of one core, and a twentieth of a second. */
static const double most_work = 40e6, usual_work = 2.5e6, least_work = 100e3;

kapasite_fault kk_study_options_read(kk_study_options *options, const kk_study_options *given,
                                     kk_length length) {
    *options = (kk_study_options){0};
    kapasite_fault fault = KAPASITE_NO_FAULT;
    if (given != NULL) {
        fault = kapasite_struct_in(options, sizeof *options, given,
                                   KAPASITE_SIZE_THROUGH(kk_study_options, spread_context),
                                   KK_STUDY_AUTO_LENGTH | KK_STUDY_AUTO_WARMUP | KK_STUDY_RESAMPLE);
    }
    if (length.turns == 0 && !(options->flags & KK_STUDY_AUTO_LENGTH)) {
        options->flags |=
            KK_STUDY_AUTO_LENGTH | (length.warmup_turns == 0 ? KK_STUDY_AUTO_WARMUP : 0U);
    }
    const double effort = options->effort;
    const kapasite_fault faults[] = {
        fault,
        kk_count_check(options->runs, 0, KK_MAX_RUNS, "runs: must be at most 100000"),
        kk_invalid_if(effort != 0 && !(effort >= 0.001 && effort <= 1e6),
                      "effort: must be 0, or a number from 0.001 to 1000000"),
        kk_count_check(options->window_turns, 0, KK_MAX_TURNS,
                       "window_turns: must be at most 2^48"),
    };
    return KK_FIRST_FAULT(faults);
}

const char *kk_study_options_check(const kk_study_options *options) {
    kk_study_options local;
    return kk_study_options_read(&local, options, (kk_length){0}).text;
}

kapasite_fault kk_target_complete(kk_service_target *target) {
    const bool sets_failures = (target->flags & KK_TARGET_FAILED_SHARE) != 0;
    const kapasite_fault faults[] = {
        kk_unsupported_if(target->measure > KK_MEASURE_WAIT,
                          "measure: is unknown, or needs a newer library"),
        kk_unsupported_if(target->reserved != 0, "reserved: must be 0"),
        kk_share_check(target->quantile, "quantile: must be a number from 0 to 1, such as 0.99"),
        kk_invalid_if(kk_is_on_mean(target) && target->quantile != 0,
                      "quantile: must be 0 with KK_TARGET_MEAN"),
        kk_invalid_if(!kk_is_in_time(target, 0) || !isfinite(target->limit),
                      "limit: must be a number of turns above 0"),
        kk_invalid_if(!(target->max_failed_share >= 0 && target->max_failed_share < 1),
                      "max_failed_share: must be a number from 0 to below 1"),
        kk_invalid_if(!sets_failures && target->max_failed_share != 0,
                      "max_failed_share: needs KK_TARGET_FAILED_SHARE"),
    };
    target->quantile = target->quantile != 0 ? target->quantile : 0.99;
    target->max_failed_share = sets_failures ? target->max_failed_share : KK_TOLERATED_FAILURES;
    return KK_FIRST_FAULT(faults);
}

void kk_spread_in_turn(void *context, kk_task_fn task, void *batch, uint64_t count) {
    (void)context;
    for (uint64_t index = 0; index < count; index++) {
        task(batch, index);
    }
}

kk_study kk_study_start(const kk_study_options *options, kk_length given,
                        const kapasite_allocator *allocator) {
    kk_study study = {
        .options = *options, .given = given, .arena = kapasite_arena_start(allocator)};
    study.options.effort = options->effort != 0 ? options->effort : 1;
    study.options.spread = options->spread != NULL ? options->spread : kk_spread_in_turn;
    return study;
}

kapasite_status kk_study_finish(kk_study *study) {
    const kapasite_status status = study->arena.status;
    kapasite_arena_release(&study->arena);
    return status;
}

double kk_most_work(const kk_study *study) {
    return most_work * study->options.effort;
}

/* The rounds of every judgement fall on the same amounts, so that two of one variant agree. */
static double round_from(const kk_study *study, double least) {
    double work = kk_most_work(study);
    while (work / KK_LENGTHENING >= least) {
        work /= KK_LENGTHENING;
    }
    return work;
}

double kk_least_work(const kk_study *study) {
    return round_from(study, least_work);
}

static double usual_for_effort(const kk_study *study) {
    return fmax(usual_work, kk_most_work(study) * usual_work / most_work);
}

double kk_proving_work(const kk_study *study) {
    return round_from(study, usual_for_effort(study) * KK_LENGTHENING);
}

/* A collapse can be long in coming, unless a schedule brings it on. */
double kk_usual_work(const kk_study *study) {
    const kk_subject *subject = &study->subject;
    const bool awaits_collapse =
        subject->can_collapse && (subject->target_count != 0 || subject->event_count == 0);
    return awaits_collapse ? kk_proving_work(study) : round_from(study, usual_for_effort(study));
}

uint64_t kk_round_length(double turns) {
    const uint64_t whole = (uint64_t)ceil(fmin(turns, (double)KK_MAX_TURNS / 2));
    uint64_t place = 1;
    while (whole / place >= 100) {
        place *= 10;
    }
    return (whole + place - 1) / place * place;
}

void kk_add_events(kk_study *study, kk_events *list, uint32_t change, uint64_t at, uint64_t until) {
    const kk_event start = {at, change, .starts_upset = until != 0};
    (void)KAPASITE_APPEND(&study->arena, *list, start);
    if (until > at) {
        (void)KAPASITE_APPEND(&study->arena, *list,
                              ((kk_event){until, change, .ends_upset = true}));
    }
}

void kk_set_events(kk_study *study, const kk_events *list) {
    kk_timers heap = {.next_due = KK_NEVER, .is_heap = true};
    for (size_t i = 0; i < list->count; i++) {
        kk_timers_push(&heap, (kk_timer){list->items[i].at, i}, &study->arena);
    }
    kk_subject *subject = &study->subject;
    subject->events = kapasite_arena_take(&study->arena, list->count, sizeof(kk_event));
    for (; kk_study_ok(study) && heap.count != 0; subject->event_count++) {
        subject->events[subject->event_count] = list->items[kk_timers_pop(&heap)];
    }
}

void kk_add_setting(kk_study *study, kk_settings *list, uint32_t part, uint32_t id,
                    const char *field, double value) {
    const kk_setting setting = {kk_field_of(part, id, field), value};
    (void)KAPASITE_APPEND(&study->arena, *list, setting);
}

void kk_add_lifting(kk_study *study, kk_settings *list, uint32_t pool, kk_limit_kind kind) {
    static const char *const fields[KK_LIMIT_KINDS][2] = {
        [KK_LIMIT_WORKERS] = {"workers"},
        [KK_LIMIT_CORES] = {"cores", "cpu-limit"},
        [KK_LIMIT_RATE] = {"rate"},
        [KK_LIMIT_SLOWDOWN] = {"slowdown.contention", "slowdown.coherency"}};
    for (size_t i = 0; i < 2 && fields[kind][i] != NULL; i++) {
        kk_add_setting(study, list, KK_PART_POOL, pool, fields[kind][i],
                       kind == KK_LIMIT_SLOWDOWN ? 0 : (double)INFINITY);
    }
}

kk_variant kk_without_limits(kk_study *study, double traffic) {
    kk_settings list = {0};
    for (kk_limit_kind kind = KK_LIMIT_WORKERS; kind < KK_LIMIT_KINDS; kind++) {
        kk_add_lifting(study, &list, 0, kind);
    }
    return (kk_variant){list.items, list.count, traffic, true};
}

size_t kk_highest_of(const double *values, size_t count, size_t *indexes, size_t most) {
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i] < 0) {
            continue;
        }
        size_t place = listed;
        listed += listed < most;
        for (; place > 0 && values[i] > values[indexes[place - 1]]; place--) {
            if (place < most) {
                indexes[place] = indexes[place - 1];
            }
        }
        if (place < most) {
            indexes[place] = i;
        }
    }
    return listed;
}
