/* The first bytes seed a random service, and the rest overwrite its fields. It must be refused with
 * a reason, or run with its attempts conserved and give the same bits in rows as at once. */
#include "service/sketch.h"

/* Bound the work of one input. */
enum {
    MAX_ROWS = 40,
    MAX_ATTEMPTS = 20000,
    MAX_ENTRIES = 5000,
    MAX_TICKING_TURNS = 10000, /* an autoscaler or a quota has events with no new attempts */
    MAX_BACKLOG_BYTES = 1 << 20
};

typedef struct input {
    const uint8_t *next, *end;
} input;

#define PICK(in, array) ((array)[byte(in) % COUNT_OF(array)])

static void expect(bool holds) {
    if (!holds) {
        abort();
    }
}

static uint8_t byte(input *in) {
    return in->next < in->end ? *in->next++ : 0;
}

static double number(input *in) {
    static const double extremes[] = {NAN, INFINITY, -1, 1e-320, 0x1p-48, 0x1p20, 0x1p48, 1e300};
    const uint8_t chosen = byte(in);
    return chosen >= 248 ? extremes[chosen - 248] : chosen / 16.0;
}

static uint64_t count(input *in) {
    const uint8_t chosen = byte(in);
    return chosen >= 248 ? UINT64_MAX >> (8 * (chosen - 248)) : chosen;
}

static void edit(input *in, sketch *s, kk_service_config *config) {
    kk_service_pool *pool = &PICK(in, s->pools);
    kk_service_cache *cache = &PICK(in, s->caches);
    const uint32_t operation = 1 + byte(in) % OPERATIONS;
    sketch_step *step = &s->steps[operation][byte(in) % STEPS];
    kk_service_traffic *traffic = &PICK(in, s->traffics);
    kk_call_options *call = byte(in) % 2 == 0 ? &step->call : &PICK(in, s->traffic_calls);
    kk_service_change *change = &PICK(in, s->changes);
    kk_arrival *arrival = &PICK(in, s->arrivals);
    kk_duration *const durations[] = {&step->given.duration, &traffic->think, &call->timeout,
                                      &call->backoff};
    kk_duration *duration = PICK(in, durations);
    uint32_t *const words[] = {&pool->flags,           &pool->balance,     &pool->per,
                               &cache->flags,          &cache->per,        &s->pool_of[operation],
                               &step->given.kind,      &step->given.flags, &step->given.cache,
                               &step->given.operation, &traffic->kind,     &traffic->operation,
                               &call->flags,           &change->kind,      &change->target,
                               &arrival->operation,    &duration->shape,   &pool->autoscale_metric,
                               &pool->scale_up.select};
    uint64_t *const counts[] = {
        &pool->workers,        &pool->cores,          &pool->replicas,      &pool->queue_limit,
        &pool->max_wait,       &pool->burst,          &cache->keys,         &cache->ttl,
        &cache->max_entries,   &traffic->clients,     &call->retries,       &call->breaker_window,
        &call->breaker_pause,  &change->time,         &change->until,       &arrival->time,
        &config->turns,        &config->warmup_turns, &pool->startup,       &pool->health_every,
        &pool->health_timeout, &pool->autoscale_min,  &pool->autoscale_max, &change->replicas.count,
        &change->surge.count};
    double *const numbers[] = {&pool->rate,
                               &pool->contention,
                               &pool->coherency,
                               &cache->zipf,
                               &cache->ttl_jitter,
                               &traffic->rate,
                               &call->times,
                               &call->chance,
                               &call->retry_budget,
                               &call->breaker_share,
                               &change->value,
                               &call->backoff_jitter,
                               &duration->mean,
                               &duration->sigma,
                               &duration->low,
                               &duration->high,
                               &pool->cpu_request,
                               &pool->cpu_limit,
                               &pool->autoscale_target,
                               &change->replicas.share,
                               &change->unavailable.share,
                               &s->fails[operation]};
    const uint8_t type = byte(in) % 3;
    if (type == 0) {
        uint32_t *field = PICK(in, words);
        *field = byte(in) % 24;
    } else if (type == 1) {
        uint64_t *field = PICK(in, counts);
        *field = count(in);
    } else {
        double *field = PICK(in, numbers);
        *field = number(in);
    }
}

static void check_row(const kk_service_sim *sim, uint32_t part, uint32_t id) {
    const kk_pool_summary row = summary_over(sim, KK_PERIOD_ROW, part, id);
    expect(row.total_attempts == row.total_completed + row.total_rejected + row.total_dropped +
                                     row.queued + row.in_flight);
    expect(row.latency_p50 <= row.latency_p99 && row.latency_max <= (double)row.turn);
    expect(row.wait_max <= (double)row.turn && isfinite(row.worker_utilization));
    expect(isfinite(row.core_utilization) && isfinite(row.dependency_utilization));
}

/* False if the rows ran out before the run did. */
static bool run_in_rows(kk_service_sim *sim, uint64_t turns) {
    for (int i = 0; i < MAX_ROWS; i++) {
        const kapasite_status status = kk_service_sim_next_row(sim, turns);
        if (status != KAPASITE_OK) {
            expect(status == KAPASITE_DONE || status == KAPASITE_ERR_LIMIT);
            return status == KAPASITE_DONE;
        }
        check_row(sim, KK_PART_SERVICE, 0);
        for (uint32_t id = 1; id <= POOLS; id++) {
            check_row(sim, KK_PART_POOL, id);
        }
    }
    return false;
}

static void check_against_one_go(const kk_service *model, const kk_service_config *config,
                                 const kk_service_sim *stepped) {
    kk_service_sim *sim = NULL;
    expect(kk_service_sim_create(model, config, &sim) == KAPASITE_OK);
    expect(kk_service_sim_run(sim) == KAPASITE_OK);
    const kk_pool_summary at_once = summary_of(sim, KK_PART_SERVICE, 0);
    const kk_pool_summary in_rows = summary_of(stepped, KK_PART_SERVICE, 0);
    assert_memory_equal(&at_once, &in_rows, sizeof at_once);
    kk_service_sim_destroy(sim);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input in = {.next = data, .end = data + size};
    kk_service_config config =
        *CONFIG(.turns = BUSY_TURNS, .max_attempts = MAX_ATTEMPTS, .max_cache_entries = MAX_ENTRIES,
                .max_backlog_bytes = MAX_BACKLOG_BYTES, .seed = byte(&in));
    sketch s;
    draw_sketch(&s, config.seed << 8 | byte(&in), false);
    while (in.next < in.end) {
        edit(&in, &s, &config);
    }
    for (uint32_t id = 1; id <= POOLS; id++) {
        const bool ticks = s.pools[id].autoscale_max != 0 || s.pools[id].cpu_limit != 0;
        config.turns = ticks && config.turns > MAX_TICKING_TURNS ? MAX_TICKING_TURNS : config.turns;
    }
    kk_service *model = new_model();
    add_sketch(model, &s);
    kk_service_fault fault;
    const bool is_sound = kk_service_check(model, &fault, sizeof fault) == NULL;
    expect(is_sound == (fault.status == KAPASITE_OK));
    kk_service_sim *sim = NULL;
    const kapasite_status status = kk_service_sim_create(model, &config, &sim);
    expect((status == KAPASITE_OK) == (is_sound && kk_service_config_check(&config) == NULL));
    if (status == KAPASITE_OK && run_in_rows(sim, 1 + config.turns / (MAX_ROWS / 2))) {
        check_against_one_go(model, &config, sim);
    }
    kk_service_sim_destroy(sim);
    kk_service_destroy(model);
    return 0;
}
