#include "pool/study.h"

#include "pool/overdue.h"
#include "pool/summary.h"

static kapasite_fault read_options(kk_study_options *options, const kk_study_options *given) {
    if (given == NULL) {
        *options = (kk_study_options){0};
        return KAPASITE_NO_FAULT;
    }
    const kapasite_fault fault =
        kapasite_struct_in(options, sizeof *options, given,
                           KAPASITE_SIZE_THROUGH(kk_study_options, spread_context), 0);
    if (fault.text == NULL && options->runs > KK_MAX_RUNS) {
        return kapasite_past_limit("runs: must be at most 100000");
    }
    return fault;
}

const char *kk_study_options_check(const kk_study_options *options) {
    kk_study_options local;
    return read_options(&local, options).text;
}

static size_t batch_size(const kk_study *study) {
    return study->variant_count * (size_t)study->options.runs;
}

kapasite_status kk_study_start(kk_study *study, const kk_pool_config *config,
                               const kk_study_options *options, uint64_t default_runs,
                               size_t variant_count) {
    kapasite_status status = study->target != NULL
                                 ? kk_config_read_unsized(&study->config, config).status
                                 : kk_config_read(&study->config, config).status;
    if (status == KAPASITE_OK) {
        status = read_options(&study->options, options).status;
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    if (study->options.runs == 0) {
        study->options.runs = default_runs;
    }
    if (study->config.rng != NULL) {
        study->config.seed = study->config.rng(study->config.rng_context);
        study->config.rng = NULL;
    }
    study->allocator = kapasite_allocator_or_default(study->config.allocator);
    study->variant_count = variant_count;
    study->outcomes = kapasite_allocate(&study->allocator, batch_size(study) * sizeof(kk_outcome));
    return study->outcomes != NULL ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
}

void kk_study_finish(kk_study *study) {
    kapasite_release(&study->allocator, study->outcomes, batch_size(study) * sizeof(kk_outcome));
}

/* Returns the kinds of change that would undo the variant. */
static uint32_t apply_variant(kk_pool_config *config, kk_variant variant) {
    uint32_t ignored_kinds = 0;
    if (variant.workers != 0 || (variant.lifts & KK_LIFT_WORKERS) != 0) {
        config->workers = variant.workers != 0 ? variant.workers : KK_UNLIMITED_WORKERS;
        ignored_kinds |= KK_KIND_BIT(KK_CHANGE_WORKERS);
    }
    if ((variant.lifts & KK_LIFT_CORES) != 0) {
        config->cores = 0;
    }
    if ((variant.lifts & KK_LIFT_SLOTS) != 0) {
        config->dependency_slots = 0;
        ignored_kinds |= KK_KIND_BIT(KK_CHANGE_DEPENDENCY_SLOTS);
    }
    if ((variant.lifts & KK_LIFT_RATE) != 0) {
        config->dependency_rate = 0;
        ignored_kinds |= KK_KIND_BIT(KK_CHANGE_DEPENDENCY_RATE);
    }
    if ((variant.lifts & KK_LIFT_OUTAGES) != 0) {
        ignored_kinds |= KK_KIND_BIT(KK_CHANGE_OUTAGE);
    }
    if ((variant.lifts & KK_LIFT_BLOCKING) != 0) {
        config->flags |= KK_POOL_NONBLOCKING;
    }
    return ignored_kinds;
}

/* Adds to the engine's histograms, so the summary is taken first. */
static void measure_target(kk_outcome *outcome, kk_engine *engine, const kk_pool_target *target) {
    kk_span *span = &engine->meter.measured;
    kapasite_histogram *times = target->measure == KK_MEASURE_WAIT ? &span->wait : &span->latency;
    outcome->overdue = kk_add_overdue(times, engine, target);
    if ((target->flags & KK_TARGET_MEAN) != 0) {
        outcome->target_time = kk_ratio(kapasite_wide_to_double(times->sum), (double)times->count);
    } else {
        kapasite_histogram_quantiles(times, &target->quantile, 1, &outcome->target_time);
    }
}

static void make_run(void *batch, uint64_t index) {
    const kk_study *study = batch;
    if (index >= batch_size(study)) {
        return;
    }
    kk_outcome *outcome = &study->outcomes[index];
    kk_pool_config config = study->config;
    const uint32_t ignored_kinds =
        apply_variant(&config, study->variants[index / study->options.runs]);
    config.run += index % study->options.runs;
    kk_engine *engine = kk_engine_create(&config, ignored_kinds);
    if (engine == NULL) {
        outcome->status = KAPASITE_ERR_NO_MEMORY;
        return;
    }
    const kapasite_status status = kk_engine_run(engine);
    outcome->status = status == KAPASITE_ERR_LIMIT ? KAPASITE_OK : status; /* flagged instead */
    outcome->summary = kk_summarize_run(engine);
    if (study->target != NULL) {
        measure_target(outcome, engine, study->target);
    }
    kk_engine_destroy(engine);
}

static void spread_in_turn(void *context, kk_task_fn task, void *batch, uint64_t count) {
    (void)context;
    for (uint64_t index = 0; index < count; index++) {
        task(batch, index);
    }
}

kapasite_status kk_study_run(kk_study *study, const kk_variant *variants) {
    const size_t count = batch_size(study);
    const kk_spread_fn spread =
        study->options.spread != NULL ? study->options.spread : spread_in_turn;
    for (size_t i = 0; i < count; i++) {
        study->outcomes[i].status = KAPASITE_AGAIN;
    }
    study->variants = variants;
    spread(study->options.spread_context, make_run, study, count);
    study->variants = NULL;
    kapasite_status status = KAPASITE_OK;
    for (size_t i = 0; i < count && status == KAPASITE_OK; i++) {
        status = study->outcomes[i].status;
    }
    return status;
}
