#include "study/pool/subject.h"

#include "sim/pool/engine/overdue.h"
#include "sim/pool/engine/summary.h"
#include "study/estimates.h"
#include "study/target.h"

static kk_event event_of_pool(const void *model, size_t index) {
    const kk_change change = kk_change_at(&((const kk_pool_model *)model)->config, index);
    const bool is_outage = change.kind == KK_CHANGE_OUTAGE;
    return (kk_event){change.time, change.time + (is_outage ? (uint64_t)change.value : 0),
                      is_outage};
}

static void run_with_pulse(kk_engine *engine, uint64_t row_turns, kk_pulse *pulse) {
    double succeeded = 0, latency_sum = 0;
    while (!kk_engine_has_ended(engine)) {
        kk_engine_run_row(engine, row_turns - engine->now % row_turns);
        const kk_pool_counts *tally = &engine->meter.tally;
        succeeded += (double)engine->meter.row.latency.count;
        latency_sum += kapasite_wide_to_double(engine->meter.row.latency.sum);
        if (engine->now % row_turns == 0 && engine->memory.status == KAPASITE_OK) {
            pulse[engine->now / row_turns - 1] =
                (kk_pulse){(double)tally->backlog, (double)(tally->requests + tally->retries),
                           succeeded, (double)tally->failed, latency_sum};
        }
    }
}

static void report_usage(kk_usage *usage, const kk_pool_summary *summary) {
    usage[KK_LIMIT_WORKERS] =
        (kk_usage){summary->worker_utilization * (double)summary->workers,
                   (double)summary->peak_in_flight, summary->worker_utilization};
    usage[KK_LIMIT_CORES].share = summary->core_utilization;
    usage[KK_LIMIT_SLOTS].share = summary->slot_utilization;
    usage[KK_LIMIT_RATE].share = summary->dependency_utilization;
}

/* Adds to the engine's histograms, so the summary is taken first. */
static kk_score score_of_run(kk_engine *engine, const kk_pool_summary *summary,
                             const kk_pool_target *target) {
    kk_span *span = &engine->meter.measured;
    kapasite_histogram *times = target->measure == KK_MEASURE_WAIT ? &span->wait : &span->latency;
    const uint64_t overdue = kk_add_overdue(times, engine, target);
    return (kk_score){kk_target_time(target, times), (double)overdue,
                      (double)(summary->succeeded + summary->failed), summary->failed_share};
}

static void report_run(kk_outcome *outcome, kk_engine *engine, const kk_pool_target *target) {
    const kk_pool_summary summary = kk_summarize_run(engine);
    kk_outcome_set(outcome, &summary);
    outcome->starved = (double)kk_count_starved(engine);
    report_usage(outcome->usage, &summary);
    if (outcome->figures != NULL) {
        kk_figures_set(outcome->figures, &summary);
    }
    if (target != NULL) {
        outcome->scores[0] = score_of_run(engine, &summary, target);
    }
}

static kapasite_status run_pool(const void *model, const kk_run_order *order, kk_outcome *outcome) {
    const kk_pool_model *pool = model;
    kk_pool_config config = pool->config;
    const kk_alterations altered = {kk_apply_variant(&config, order->variant),
                                    order->variant.traffic, order->resample};
    config.turns = order->turns;
    config.warmup_turns = order->warmup_turns;
    config.run += order->run;
    kk_engine *engine = kk_engine_create(&config, altered);
    if (engine == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    if (outcome->pulse != NULL) {
        run_with_pulse(engine, order->row_turns, outcome->pulse);
    }
    const kapasite_status status = kk_engine_run(engine);
    report_run(outcome, engine, pool->target);
    kk_engine_destroy(engine);
    return status == KAPASITE_ERR_LIMIT ? KAPASITE_OK : status;
}

static size_t fewer_samples(size_t fewest, const kk_duration *duration) {
    const size_t count = duration->sample_count;
    return count != 0 && (fewest == 0 || count < fewest) ? count : fewest;
}

static kk_subject subject_of(kk_pool_study *pool) {
    const kk_pool_config *config = &pool->model.config;
    size_t samples = fewer_samples(fewer_samples(0, &config->work), &config->call);
    uint32_t kinds = 0;
    for (size_t i = 0; i < config->change_count; i++) {
        const kk_change change = kk_change_at(config, i);
        kinds |= KK_KIND_BIT(change.kind);
        samples = fewer_samples(samples, &change.duration);
    }
    const bool is_present[KK_POOL_LIMITS] = {
        [KK_LIMIT_WORKERS] = true,
        [KK_LIMIT_CORES] = config->cores != 0,
        [KK_LIMIT_SLOTS] =
            config->dependency_slots != 0 || (kinds & KK_KIND_BIT(KK_CHANGE_DEPENDENCY_SLOTS)) != 0,
        [KK_LIMIT_RATE] =
            config->dependency_rate != 0 || (kinds & KK_KIND_BIT(KK_CHANGE_DEPENDENCY_RATE)) != 0,
        [KK_LIMIT_OUTAGES] = (kinds & KK_KIND_BIT(KK_CHANGE_OUTAGE)) != 0,
        [KK_LIMIT_RETRIES] = config->retries != 0,
        [KK_LIMIT_BLOCKING] = (config->flags & KK_POOL_NONBLOCKING) == 0};
    for (kk_limit_kind kind = KK_LIMIT_WORKERS; kind < KK_LIMIT_ABSENT; kind++) {
        pool->limits[kind] = is_present[kind] ? kind : KK_LIMIT_ABSENT;
    }
    return (kk_subject){.model = &pool->model,
                        .limits = pool->limits,
                        .targets = pool->model.target,
                        .limit_count = KK_POOL_LIMITS,
                        .target_count = pool->model.target != NULL,
                        .figure_count = KK_SUMMARY_FIGURES,
                        .event_count = config->change_count,
                        .fewest_samples = fewer_samples(samples, &config->think),
                        .event = event_of_pool,
                        .weigh = kk_weigh_pool,
                        .run = run_pool};
}

static kapasite_status read_question(kk_pool_study *pool, kk_study_options *options,
                                     kk_pool_config *config, const kk_pool_question *asked) {
    kapasite_fault fault = kk_study_options_read(options, asked->options);
    if (fault.status == KAPASITE_OK && asked->needs_target) {
        fault = kk_target_read(&pool->target, asked->target);
    }
    if (fault.status == KAPASITE_OK) {
        const kk_left_open open = {.workers = asked->finds_workers,
                                   .length = (options->flags & KK_STUDY_AUTO_LENGTH) != 0,
                                   .warmup = (options->flags & KK_STUDY_AUTO_WARMUP) != 0};
        fault = kk_config_read(config, asked->config, open);
    }
    return fault.status;
}

kapasite_status kk_pool_study_start(kk_pool_study *pool, kk_pool_question asked) {
    kk_study_options options;
    kk_pool_config config;
    const kapasite_status status = read_question(pool, &options, &config, &asked);
    if (status != KAPASITE_OK) {
        return status;
    }
    if (config.rng != NULL) {
        config.seed = config.rng(config.rng_context);
        config.rng = NULL;
    }
    if (options.runs == 0 && (options.flags & KK_STUDY_AUTO_LENGTH) == 0) {
        options.runs = asked.default_runs;
    }
    if ((options.flags & (KK_STUDY_AUTO_LENGTH | KK_STUDY_AUTO_WARMUP)) != 0 &&
        !kk_duration_is_unset(&config.think)) {
        config.flags |= KK_POOL_STAGGERED;
    }
    pool->model = kk_pool_model_of(&config);
    pool->model.target = asked.needs_target ? &pool->target : NULL;
    const kk_subject subject = subject_of(pool);
    const kapasite_allocator allocator = kapasite_allocator_or_default(config.allocator);
    pool->study = kk_study_start(&subject, &options, (kk_length){config.turns, config.warmup_turns},
                                 &allocator);
    return KAPASITE_OK;
}

kk_pool_estimates kk_estimates_of_pool(const kk_study *study, const kk_findings *findings) {
    kk_pool_estimates estimates = kk_study_estimates_at(study, 0);
    estimates.flags &= ~(uint32_t)KK_STATS_STEADY;
    estimates.flags |= (findings->flags & KK_FOUND_STEADY) != 0 ? KK_STATS_STEADY : 0U;
    return estimates;
}
