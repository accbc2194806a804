#include "study/study.h"

#include "study/interval.h"

#include <string.h>

enum {
    KNOWN_STUDY_FLAGS = KK_STUDY_AUTO_LENGTH | KK_STUDY_AUTO_WARMUP | KK_STUDY_RESAMPLE
};

kapasite_fault kk_study_options_read(kk_study_options *options, const kk_study_options *given) {
    if (given == NULL) {
        *options = (kk_study_options){0};
        return KAPASITE_NO_FAULT;
    }
    const kapasite_fault fault = kapasite_struct_in(
        options, sizeof *options, given, KAPASITE_SIZE_THROUGH(kk_study_options, spread_context),
        KNOWN_STUDY_FLAGS);
    if (fault.text != NULL) {
        return fault;
    }
    if (options->runs > KK_MAX_RUNS) {
        return kapasite_past_limit("runs: must be at most 100000");
    }
    if (options->effort != 0 && !(options->effort >= 0.001 && options->effort <= 1e6)) {
        return kapasite_invalid("effort: must be 0, or a number from 0.001 to 1000000");
    }
    return KAPASITE_NO_FAULT;
}

const char *kk_study_options_check(const kk_study_options *options) {
    kk_study_options local;
    return kk_study_options_read(&local, options).text;
}

void *kk_study_allocate(kk_study *study, size_t count, size_t size) {
    if (study->status != KAPASITE_OK) {
        return NULL;
    }
    const bool fits = count <= PTRDIFF_MAX / size;
    void *block = fits ? kapasite_allocate(&study->allocator, count != 0 ? count * size : 1) : NULL;
    if (block == NULL) {
        study->status = KAPASITE_ERR_NO_MEMORY;
        return NULL;
    }
    return memset(block, 0, count * size);
}

void kk_study_release(kk_study *study, void *block, size_t count, size_t size) {
    kapasite_release(&study->allocator, block, count != 0 ? count * size : 1);
}

static void spread_in_turn(void *context, kk_task_fn task, void *batch, uint64_t count) {
    (void)context;
    for (uint64_t index = 0; index < count; index++) {
        task(batch, index);
    }
}

kk_study kk_study_start(const kk_subject *subject, const kk_study_options *options, kk_length given,
                        const kapasite_allocator *allocator) {
    kk_study study = {
        .subject = *subject, .options = *options, .given = given, .allocator = *allocator};
    study.chooses_runs = options->runs == 0 && kk_chooses_length(&study);
    study.options.runs = options->runs != 0 ? options->runs : KK_DEFAULT_RUNS;
    study.options.effort = options->effort != 0 ? options->effort : 1;
    study.options.spread = options->spread != NULL ? options->spread : spread_in_turn;
    study.story = kk_story_of(subject, kk_chooses_length(&study) ? UINT64_MAX : given.turns);
    study.sizes = kk_study_allocate(&study, subject->limit_count, sizeof *study.sizes);
    study.loads = kk_study_allocate(&study, subject->limit_count, sizeof *study.loads);
    return study;
}

kapasite_status kk_study_finish(kk_study *study) {
    kk_study_release(study, study->outcomes, study->outcome_bytes, 1);
    kk_study_release(study, study->loads, study->subject.limit_count, sizeof *study->loads);
    kk_study_release(study, study->sizes, study->subject.limit_count, sizeof *study->sizes);
    return study->status;
}

kk_variant kk_as_given(kk_study *study) {
    memset(study->sizes, 0, study->subject.limit_count * sizeof *study->sizes);
    return (kk_variant){study->sizes, 1};
}

kk_variant kk_without_limits(kk_study *study) {
    for (size_t limit = 0; limit < study->subject.limit_count; limit++) {
        study->sizes[limit] =
            study->subject.limits[limit] <= KK_LIMIT_OUTAGES ? KK_LIFTED : KK_AS_GIVEN;
    }
    return (kk_variant){study->sizes, 1};
}

kk_demand kk_study_weigh(kk_study *study, kk_variant variant, uint64_t turn) {
    memset(study->loads, 0, study->subject.limit_count * sizeof *study->loads);
    return study->subject.weigh(study->subject.model, variant, turn, study->loads);
}

/* Takes the next `count` elements of a block, or with a NULL block only counts their bytes. */
static void *carve(unsigned char *block, uint64_t *used, size_t count, size_t size) {
    void *start = block != NULL && count != 0 ? block + (size_t)*used : NULL;
    *used += ((uint64_t)count * size + 7) / 8 * 8;
    return start;
}

/* A batch's outcomes and all their arrays are one block. Returns its size. */
static uint64_t lay_out(const kk_subject *subject, const kk_batch *batch, void *block) {
    uint64_t used = 0;
    kk_outcome *outcomes = carve(block, &used, batch->runs, sizeof *outcomes);
    for (size_t run = 0; run < batch->runs; run++) {
        kk_outcome outcome = {.status = KAPASITE_AGAIN};
        outcome.usage = carve(block, &used, subject->limit_count, sizeof(kk_usage));
        outcome.trends = carve(block, &used, run < batch->pulsed_runs ? subject->limit_count : 0,
                               sizeof(kk_trend));
        outcome.scores = carve(block, &used, subject->target_count, sizeof(kk_score));
        outcome.figures =
            carve(block, &used, batch->has_figures ? subject->figure_count : 0, sizeof(double));
        outcome.pulse =
            carve(block, &used, run < batch->pulsed_runs ? batch->order.rows : 0, sizeof(kk_pulse));
        if (outcomes != NULL) {
            outcomes[run] = outcome;
        }
    }
    return used;
}

static void make_run(void *context, uint64_t index) {
    const kk_study *study = context;
    if (index >= study->batch.runs) {
        return;
    }
    kk_run_order order = study->batch.order;
    /* Resamples share their draws, so that they differ by their samples alone. */
    *(order.resample != 0 ? &order.resample : &order.run) += index;
    kk_outcome *outcome = &study->outcomes[index];
    outcome->status = study->subject.run(study->subject.model, &order, outcome);
}

static void prepare_batch(kk_study *study, const kk_batch *batch) {
    const double most = (double)study->options.max_requests;
    if (most != 0 && batch->attempts * (double)batch->runs > most && study->status == KAPASITE_OK) {
        study->status = KAPASITE_ERR_LIMIT;
    }
    kk_study_release(study, study->outcomes, study->outcome_bytes, 1);
    const uint64_t bytes = lay_out(&study->subject, batch, NULL);
    study->outcome_bytes = bytes < SIZE_MAX ? (size_t)bytes : SIZE_MAX;
    study->outcomes = kk_study_allocate(study, study->outcome_bytes, 1);
    lay_out(&study->subject, batch, study->outcomes);
    study->batch = *batch;
}

void kk_study_run(kk_study *study, kk_batch batch) {
    prepare_batch(study, &batch);
    if (study->status == KAPASITE_OK) {
        study->options.spread(study->options.spread_context, make_run, study, batch.runs);
        study->spent += batch.cost * (double)batch.runs;
    }
    for (size_t run = 0; run < batch.runs && study->status == KAPASITE_OK; run++) {
        study->status = study->outcomes[run].status;
    }
    if (study->status != KAPASITE_OK) {
        study->batch.runs = study->batch.pulsed_runs = 0;
    }
}

kk_kept_batch kk_study_set_aside(kk_study *study) {
    const kk_kept_batch kept = {study->batch, study->outcomes, study->outcome_bytes};
    study->batch = (kk_batch){0};
    study->outcomes = NULL;
    return kept;
}

void kk_study_restore(kk_study *study, kk_kept_batch kept) {
    kk_study_release(study, study->outcomes, study->outcome_bytes, 1);
    study->batch = kept.batch;
    study->outcomes = kept.outcomes;
    study->outcome_bytes = kept.outcome_bytes;
}

kk_interval kk_over_runs(const kk_study *study, size_t offset) {
    kapasite_moments moments = {0};
    for (size_t run = 0; run < study->batch.runs; run++) {
        double value = 0;
        memcpy(&value, (const unsigned char *)&study->outcomes[run] + offset, sizeof value);
        kapasite_moments_add(&moments, value);
    }
    return kk_moments_interval(&moments);
}

kk_usage kk_usage_of(const kk_study *study, size_t limit) {
    kapasite_moments held = {0}, peak = {0}, share = {0};
    for (size_t run = 0; run < study->batch.runs; run++) {
        const kk_usage *usage = &study->outcomes[run].usage[limit];
        kapasite_moments_add(&held, usage->held);
        kapasite_moments_add(&peak, usage->peak);
        kapasite_moments_add(&share, usage->share);
    }
    return (kk_usage){held.mean, kk_moments_interval(&peak).high, share.mean};
}
