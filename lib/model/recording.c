#include "model/recording.h"

#include <math.h>

double *kk_recorded_totals(const kk_recording *recording, uint32_t step, bool is_call,
                           kapasite_arena *arena) {
    double *totals = kapasite_arena_take(arena, recording->runs, sizeof *totals);
    for (uint32_t at = 0, runs = 0; totals != NULL && at < recording->count; at++) {
        const kk_recorded_step *taken = &recording->steps[at];
        runs += taken->start == KK_RECORDED_FIRST;
        if (taken->step == step) {
            totals[runs - 1] += is_call ? 1 : taken->value;
        }
    }
    return totals;
}

/* One of the operation's steps, and how often the recording names it. */
typedef struct named_step {
    kk_model_step *step;
    double mentions;
} named_step;

static bool is_call_step(const named_step *named) {
    return named->step->given.kind == KK_STEP_CALL;
}

/* `before` is NULL for the first. */
static bool is_sound_entry(const kk_recorded_step *entry, const kk_recorded_step *before,
                           const named_step *steps, uint32_t step_count) {
    if (entry->step == 0 || entry->step > step_count || entry->start > KK_RECORDED_NEXT ||
        !(entry->value >= 0 && entry->value <= (double)KK_MAX_TURNS)) {
        return false;
    }
    const named_step *named = &steps[entry->step];
    if (named->step->given.kind == KK_STEP_CACHE ||
        (is_call_step(named) && entry->value != floor(entry->value))) {
        return false;
    }
    if (before == NULL) {
        return entry->start == KK_RECORDED_FIRST;
    }
    return entry->start <= KK_RECORDED_AFTER ||
           (is_call_step(named) && is_call_step(&steps[before->step]));
}

/* Checks the entries, and fills in all that follows from them. */
static bool survey_recording(kk_recording *recording, named_step *steps, uint32_t step_count) {
    recording->first_step = step_count;
    for (uint32_t at = 0; at < recording->count; at++) {
        const kk_recorded_step *entry = &recording->steps[at];
        if (!is_sound_entry(entry, at > 0 ? entry - 1 : NULL, steps, step_count)) {
            return false;
        }
        steps[entry->step].mentions++;
        recording->runs += entry->start == KK_RECORDED_FIRST;
        recording->has_branches |= entry->start == KK_RECORDED_BRANCH;
        if (entry->step < recording->first_step) {
            recording->first_step = entry->step;
        }
        if (entry->step > recording->last_step) {
            recording->last_step = entry->step;
        }
    }
    for (uint32_t number = recording->first_step; number <= recording->last_step; number++) {
        if (steps[number].mentions == 0) {
            return false;
        }
    }
    return recording->count == 0 || (steps[recording->first_step].step->given.flags == 0 &&
                                     (recording->last_step == step_count ||
                                      steps[recording->last_step + 1].step->given.flags == 0));
}

static void note_recorded_use(const kk_recording *recording, uint32_t number,
                              const named_step *named, kapasite_arena *arena) {
    kk_profile use = {0};
    if (is_call_step(named) && named->mentions > 0) {
        use.mean = named->mentions / recording->runs;
    } else if (named->mentions > 0) {
        double *totals = kk_recorded_totals(recording, number, false, arena);
        if (totals != NULL) {
            use = kk_profile_of(&(kk_duration){
                .shape = KK_DURATION_SAMPLES, .samples = totals, .sample_count = recording->runs});
        }
        kapasite_arena_give_back(arena, totals);
    }
    named->step->recorded = use;
    kk_note_durations(named->step, KK_PART_STEP);
}

kapasite_status kk_service_set_recording(kk_service *service, uint32_t operation,
                                         const kk_recorded_step *steps, size_t count) {
    if (!kk_has_part(service, KK_PART_OPERATION, operation) || (steps == NULL && count != 0)) {
        return KAPASITE_ERR_INVALID;
    }
    if (count > KK_MAX_SAMPLES) {
        return KAPASITE_ERR_LIMIT;
    }
    kk_model_operation *owner = kk_part_of(service, KK_PART_OPERATION, operation);
    named_step *named =
        kapasite_arena_take(&service->arena, (size_t)owner->step_count + 1, sizeof *named);
    if (named == NULL) {
        return kk_memory_status(service);
    }
    for (uint32_t number = 1, id = owner->first_step; number <= owner->step_count; number++) {
        named[number].step = kk_part_of(service, KK_PART_STEP, id);
        id = named[number].step->next;
    }
    kk_recording recording = {.steps = steps, .count = (uint32_t)count};
    const bool is_sound = count == 0 || survey_recording(&recording, named, owner->step_count);
    if (is_sound) {
        kk_own_recording(service, &recording);
        owner->recording = recording;
        for (uint32_t number = 1; number <= owner->step_count; number++) {
            note_recorded_use(&recording, number, &named[number], &service->arena);
        }
    }
    kapasite_arena_give_back(&service->arena, named);
    return is_sound ? kk_memory_status(service) : KAPASITE_ERR_INVALID;
}

const kk_recorded_step *kk_service_recording(const kk_service *service, uint32_t operation,
                                             size_t *count) {
    kk_recording recording = {.count = 0};
    if (kk_has_part(service, KK_PART_OPERATION, operation)) {
        recording = kk_operation_of(service, operation)->recording;
    }
    if (count != NULL) {
        *count = recording.count;
    }
    return recording.count != 0 ? recording.steps : NULL;
}
