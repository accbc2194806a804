/* Any bytes make a pool and its changes. It must be refused with a reason, or run with its
 * invariants intact and give the same bits in rows as at once. */
#include <kapasite/pool.h>

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Bounds the work of one input: a run stops after this many rows or attempts. */
enum {
    MAX_ROWS = 200,
    MAX_ATTEMPTS = 20000,
    CHANGES = 4
};

typedef struct input {
    const uint8_t *next, *end;
    double samples[3];
    kk_change changes[CHANGES];
} input;

static void expect(bool holds) {
    if (!holds) {
        abort();
    }
}

static uint8_t byte(input *in) {
    return in->next < in->end ? *in->next++ : 0;
}

static double number(input *in) {
    static const double extremes[] = {NAN, INFINITY, -1, 1e-320, 0x1p-48, 0x1p24, 0x1p48, 1e300};
    const uint8_t chosen = byte(in);
    return chosen >= 248 ? extremes[chosen - 248] : chosen / 8.0;
}

static uint64_t count(input *in) {
    const uint8_t chosen = byte(in);
    return chosen >= 252 ? UINT64_MAX >> (16 * (chosen - 252)) : chosen;
}

static kk_duration duration(input *in) {
    kk_duration made = {.shape = byte(in) % 6};
    if (made.shape == KK_DURATION_SAMPLES) {
        made.samples = in->samples;
        made.sample_count = byte(in) % 4;
    } else if (made.shape == KK_DURATION_UNIFORM) {
        made.low = number(in);
        made.high = number(in);
    } else {
        made.mean = number(in);
        made.sigma = made.shape == KK_DURATION_LOGNORMAL ? number(in) : 0;
    }
    return made;
}

static void read_changes(input *in, kk_pool_config *config) {
    config->changes = in->changes;
    config->change_size = sizeof(kk_change);
    config->change_count = byte(in) % (CHANGES + 1);
    for (kk_change *change = in->changes; change < in->changes + config->change_count; change++) {
        *change = (kk_change){.struct_size = sizeof *change, .kind = byte(in) % 11};
        change->time = count(in);
        change->value = number(in);
        change->duration = duration(in);
    }
}

static kk_pool_config read_config(input *in) {
    kk_pool_config c = {.struct_size = sizeof c, .turns = 1, .workers = 1};
    uint64_t *const counts[] = {
        &c.turns,       &c.workers,          &c.warmup_turns,     &c.clients, &c.cores,
        &c.queue_limit, &c.dependency_slots, &c.dependency_burst, &c.retries, &c.seed};
    double *const numbers[] = {&c.arrival_rate, &c.dependency_rate, &c.backoff_jitter,
                               &in->samples[0], &in->samples[1],    &in->samples[2]};
    c.flags = byte(in) % 17;
    c.arrivals = byte(in) % 4;
    c.queue_order = byte(in) % 3;
    c.max_backlog_bytes = UINT64_C(4096) << (byte(in) % 8);
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        *counts[i] += count(in);
    }
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        *numbers[i] = number(in);
    }
    c.work = duration(in);
    c.call = duration(in);
    c.think = duration(in);
    c.timeout = duration(in);
    c.backoff = duration(in);
    read_changes(in, &c);
    return c;
}

static void check_row(const kk_pool_config *config, const kk_turn_stats *row) {
    expect(row->total_attempts == row->total_completed + row->total_rejected + row->total_dropped +
                                      row->queued + row->in_flight);
    expect(row->succeeded <= row->completed && row->oldest_age <= row->turn);
    expect(row->latency_p50 <= row->latency_p99 && row->latency_max <= (double)row->turn);
    expect(row->wait_mean <= row->wait_max && row->wait_max <= (double)row->turn);
    expect(row->core_utilization <= 1 && isfinite(row->dependency_utilization));
    expect(config->change_count != 0 || row->worker_utilization <= 1);
    expect((config->flags & KK_POOL_QUEUE_LIMIT) == 0 || row->peak_queued <= config->queue_limit);
}

static void check_against_one_go(const kk_pool_config *config, const kk_pool_sim *stepped) {
    kk_pool_sim *sim = NULL;
    unsigned char at_once[sizeof(kk_pool_summary)], in_rows[sizeof at_once];
    kk_pool_summary summary;
    expect(kk_pool_sim_create(config, &sim) == KAPASITE_OK);
    kk_pool_sim_run(sim);
    expect(kk_pool_sim_summary(sim, &summary, sizeof summary) == KAPASITE_OK);
    memcpy(at_once, &summary, sizeof summary);
    expect(kk_pool_sim_summary(stepped, &summary, sizeof summary) == KAPASITE_OK);
    memcpy(in_rows, &summary, sizeof summary);
    expect(memcmp(at_once, in_rows, sizeof at_once) == 0);
    kk_pool_sim_destroy(sim);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input in = {.next = data, .end = data + size};
    const kk_pool_config config = read_config(&in);
    kk_pool_sim *sim = NULL;
    kk_turn_iter *iter = NULL;
    kapasite_status status = kk_pool_sim_create(&config, &sim);
    expect((status == KAPASITE_OK) == (kk_pool_config_check(&config) == NULL));
    if (status != KAPASITE_OK) {
        return 0;
    }
    expect(kk_turn_iter_create(sim, 1 + byte(&in) % 16, &iter) == KAPASITE_OK);
    kk_turn_stats row = {0};
    for (int i = 0; i < MAX_ROWS && row.total_attempts < MAX_ATTEMPTS && status == KAPASITE_OK;
         i++) {
        status = kk_turn_iter_next(iter, &row, sizeof row);
        check_row(&config, &row);
    }
    if (status != KAPASITE_OK) {
        expect(status == KAPASITE_DONE || status == KAPASITE_ERR_LIMIT);
        check_against_one_go(&config, sim);
    }
    kk_pool_sim_destroy(sim);
    kk_turn_iter_destroy(iter);
    return 0;
}
