#include "sim/pool/engine/summary.h"

static void report_counts(kk_pool_summary *out, const kk_meter *meter, const kk_span *span) {
    const kk_pool_counts *start = &span->start, *end = &meter->tally;
    out->turn = end->turn;
    out->turns = end->turn - start->turn;
    out->requests = end->requests - start->requests;
    out->attempts = out->requests + (end->retries - start->retries);
    out->succeeded = span->latency.count;
    out->completed = out->succeeded + (end->late - start->late);
    out->failed = end->failed - start->failed;
    out->timed_out = end->timed_out - start->timed_out;
    out->rejected = end->rejected - start->rejected;
    out->dropped = end->dropped - start->dropped;
    out->calls_started = span->wait.count;
    out->delayed = span->wait.count - span->wait.buckets[0];
    out->peak_in_flight = span->peak_in_flight;
    out->peak_queued = span->peak_queued;
    out->total_attempts = end->requests + end->retries;
    out->total_completed = meter->warmup_successes + meter->measured.latency.count + end->late;
    out->total_rejected = end->rejected;
    out->total_dropped = end->dropped;
}

static uint64_t age_of_first(const kk_engine *engine, const kk_queue *queue, bool holds_records) {
    if (queue->count == 0) {
        return 0;
    }
    const uint64_t entry = *kk_queue_at(queue, 0);
    return engine->now - (holds_records ? kk_attempt_at(engine, entry)->arrived : entry);
}

static void report_levels(kk_pool_summary *out, const kk_engine *engine) {
    const kk_level *levels = engine->meter.levels;
    out->workers = engine->workers;
    out->queued = levels[KK_QUEUED].count;
    out->in_flight = engine->in_flight;
    out->awaiting_core = levels[KK_AWAITING_CORE].count;
    out->awaiting_dependency = levels[KK_AWAITING_DEPENDENCY].count;
    out->awaiting_retry = engine->retries.count;
    out->oldest_age =
        kapasite_max(age_of_first(engine, &engine->for_worker, engine->mode == KK_TRACKED),
                     kapasite_max(age_of_first(engine, &engine->for_core, true),
                                  age_of_first(engine, &engine->for_admission, true)));
}

/* The reference model does not count a non-blocking worker as held while it awaits a token. */
static kapasite_wide blocked_turns_of(const kk_engine *engine, const kapasite_wide *stage_turns) {
    if (!engine->blocks && engine->is_reference) {
        return (kapasite_wide){0, 0};
    }
    const kapasite_wide waiting =
        kapasite_wide_add(stage_turns[KK_AWAITING_CORE], stage_turns[KK_AWAITING_DEPENDENCY]);
    return engine->blocks ? kapasite_wide_add(waiting, stage_turns[KK_CALLING]) : waiting;
}

static void report_worker_time(kk_pool_summary *out, const kk_engine *engine,
                               const kk_pool_counts *start) {
    const kk_pool_counts *end = &engine->meter.tally;
    kapasite_wide stage_turns[KK_STAGES], in_flight = {0, 0};
    for (kk_stage stage = KK_QUEUED; stage < KK_STAGES; stage++) {
        stage_turns[stage] =
            kapasite_wide_subtract(end->stage_turns[stage], start->stage_turns[stage]);
        in_flight =
            stage != KK_QUEUED ? kapasite_wide_add(in_flight, stage_turns[stage]) : in_flight;
    }
    const kapasite_wide working = stage_turns[KK_WORKING];
    const kapasite_wide blocked = blocked_turns_of(engine, stage_turns);
    const double held = kapasite_wide_to_double(kapasite_wide_add(working, blocked));
    const double turns = (double)out->turns;
    out->working_turns = kapasite_wide_saturated(working);
    out->blocked_turns = kapasite_wide_saturated(blocked);
    out->flags |= (working.high | blocked.high) != 0 ? KK_STATS_SATURATED : 0U;
    out->mean_queued = kk_ratio(kapasite_wide_to_double(stage_turns[KK_QUEUED]), turns);
    out->mean_in_flight = kk_ratio(kapasite_wide_to_double(in_flight), turns);
    out->worker_utilization = kk_ratio(held, kk_gained(end->worker_turns, start->worker_turns));
    out->wait_share = kk_ratio(kapasite_wide_to_double(blocked), held);
    out->core_wait_share = kk_ratio(kapasite_wide_to_double(stage_turns[KK_AWAITING_CORE]), held);
    out->core_utilization =
        kk_ratio(kapasite_wide_to_double(working), (double)engine->config.cores * turns);
}

static void report_dependency(kk_pool_summary *out, const kk_engine *engine,
                              const kk_pool_counts *start) {
    const kk_pool_counts *end = &engine->meter.tally;
    const uint64_t rate_since = engine->dependency.rate_since;
    const bool is_one_rate = rate_since == 0 || out->turns <= end->turn - rate_since;
    /* Under one rate the product is exact where a difference would round; published values lie on
     * rounding ties. */
    const double offered = is_one_rate ? engine->dependency.rate * (double)out->turns
                                       : end->tokens_offered - start->tokens_offered;
    out->dependency_utilization =
        kk_ratio((double)(end->tokens_taken - start->tokens_taken), offered);
    out->slot_utilization = kk_ratio(kk_gained(end->used_slot_turns, start->used_slot_turns),
                                     kk_gained(end->slot_turns, start->slot_turns));
}

static void report_backlog(kk_pool_summary *out, const kk_engine *engine,
                           const kk_pool_counts *start) {
    const uint64_t clients = engine->config.clients;
    out->backlog_growth = (double)kapasite_max(engine->meter.tally.backlog, clients) -
                          (double)kapasite_max(start->backlog, clients);
    if (engine->memory.status != KAPASITE_OK) {
        out->flags |= KK_STATS_CUT_SHORT;
    } else if (kk_is_steady(out->backlog_growth, (double)out->attempts)) {
        out->flags |= KK_STATS_STEADY;
    }
}

static kk_pool_summary summarize(const kk_engine *engine, const kk_span *span, bool is_warmup) {
    kk_pool_summary out = {.filled_size = sizeof out, .flags = is_warmup ? KK_STATS_WARMUP : 0U};
    report_counts(&out, &engine->meter, span);
    kk_report_shares(&out);
    report_levels(&out, engine);
    report_worker_time(&out, engine, &span->start);
    report_dependency(&out, engine, &span->start);
    report_backlog(&out, engine, &span->start);
    kk_report_times(&out, &span->latency, &span->wait);
    return out;
}

kk_pool_summary kk_summarize_row(const kk_engine *engine) {
    return summarize(engine, &engine->meter.row, engine->meter.row.is_warmup);
}

kk_pool_summary kk_summarize_run(const kk_engine *engine) {
    return summarize(engine, &engine->meter.measured, kk_is_warming_up(engine));
}

kapasite_status kk_span_quantile(const kk_span *span, uint32_t measure, double share, double *out) {
    if (out == NULL || !(share >= 0 && share <= 1)) {
        return KAPASITE_ERR_INVALID;
    }
    if (measure > KK_MEASURE_WAIT) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    kapasite_histogram_quantiles(measure == KK_MEASURE_WAIT ? &span->wait : &span->latency, &share,
                                 1, out);
    return KAPASITE_OK;
}
