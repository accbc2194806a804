/* What holds for any pool, tried on seeded random ones. */
#include "pool/plain_model.h"

enum {
    POOLS = 600,
    CHANGES = 4
};

typedef struct dice {
    uint64_t state;
    bool fixed_only;
    kk_change changes[CHANGES];
} dice;

static uint64_t roll(dice *d, uint64_t sides) {
    return test_below(&d->state, sides);
}

static uint64_t maybe(dice *d, uint64_t most) {
    return roll(d, 2) == 0 ? 0 : 1 + roll(d, most);
}

static kk_duration any_duration(dice *d, uint64_t most) {
    const double mean = (double)maybe(d, most);
    return d->fixed_only || mean == 0 || roll(d, 3) == 0 ? fixed(mean) : exponential(mean);
}

static double any_rate(dice *d) {
    return 0.125 * (double)(1 << roll(d, 5));
}

static kk_change any_change(dice *d, bool closed) {
    const uint32_t kind = (uint32_t)(closed ? 3 + roll(d, 7) : 1 + roll(d, 9));
    kk_change change = change_at(roll(d, 8) * 20, kind, 0);
    if (kind == KK_CHANGE_ARRIVAL_RATE || kind == KK_CHANGE_DEPENDENCY_RATE) {
        change.value = any_rate(d);
    } else if (kind == KK_CHANGE_WORKERS || kind == KK_CHANGE_DEPENDENCY_SLOTS ||
               kind == KK_CHANGE_OUTAGE) {
        change.value = (double)(1 + roll(d, 25));
    } else if (kind == KK_CHANGE_CALL) {
        change.duration = any_duration(d, 12);
    }
    return change;
}

static void add_clients_habits(dice *d, kk_pool_config *c) {
    c->timeout = any_duration(d, 30);
    c->flags |= c->timeout.mean != 0 && roll(d, 2) == 0 ? KK_POOL_DROP_ABANDONED : 0;
    c->retries = maybe(d, 3);
    c->backoff = c->retries != 0 ? any_duration(d, 6) : fixed(0);
    if (roll(d, 3) == 0) {
        *c = with_clients(*c, 1 + roll(d, 12));
        c->think = any_duration(d, 10);
    }
}

static kk_pool_config any_pool(dice *d) {
    kk_pool_config c = paced_pool(200, 1 + roll(d, 10), 0);
    c.arrival_rate = any_rate(d);
    c.seed = roll(d, 1000);
    c.arrivals = d->fixed_only ? KK_ARRIVALS_PACED : (uint32_t)roll(d, 2);
    c.flags = roll(d, 2) == 0 ? KK_POOL_NONBLOCKING : 0;
    c.queue_order = (uint32_t)roll(d, 2);
    c.cores = maybe(d, 3);
    c.work = any_duration(d, 5);
    c.call = any_duration(d, 12);
    c.dependency_slots = maybe(d, 6);
    c.dependency_rate = roll(d, 2) == 0 ? any_rate(d) : 0;
    c.dependency_burst = 1 + roll(d, 5);
    c = roll(d, 2) == 0 ? with_queue(c, roll(d, 6)) : c;
    add_clients_habits(d, &c);
    for (size_t i = 0; i < CHANGES; i++) {
        d->changes[i] = any_change(d, c.clients != 0);
    }
    return with_changes(c, d->changes, maybe(d, CHANGES));
}

static void assert_same_counters(const kk_pool_summary *a, const kk_pool_summary *b) {
    assert_true(a->attempts == b->attempts && a->completed == b->completed);
    assert_true(a->succeeded == b->succeeded && a->failed == b->failed);
    assert_true(a->timed_out == b->timed_out && a->rejected == b->rejected);
    assert_true(a->dropped == b->dropped && a->calls_started == b->calls_started);
    assert_true(a->working_turns == b->working_turns && a->blocked_turns == b->blocked_turns);
    assert_int_equal(a->peak_in_flight, b->peak_in_flight);
}

static void the_engine_equals_a_plain_model(void **state) {
    (void)state;
    static plain_model plain;
    dice d = {.state = 1, .fixed_only = true};
    for (int i = 0; i < POOLS; i++) {
        const kk_pool_config config = any_pool(&d);
        const kk_pool_summary s = simulate(config);
        plain_run(&plain, config);
        assert_same_counters(&s, &plain.counts);
        assert_int_equal(s.queued, plain.at[QUEUED]);
        assert_near(s.latency_mean * (double)s.succeeded, plain.latency_sum, 1e-6);
        assert_near(s.wait_mean * (double)s.calls_started, plain.wait_sum, 1e-6);
    }
}

static void add_row(kk_pool_summary *sum, const kk_turn_stats *row) {
    sum->attempts += row->attempts;
    sum->completed += row->completed;
    sum->succeeded += row->succeeded;
    sum->failed += row->failed;
    sum->timed_out += row->timed_out;
    sum->rejected += row->rejected;
    sum->dropped += row->dropped;
    sum->calls_started += row->calls_started;
    sum->working_turns += row->working_turns;
    sum->blocked_turns += row->blocked_turns;
    sum->peak_in_flight = later(sum->peak_in_flight, row->peak_in_flight);
}

static void assert_within_limits(const kk_pool_config *c, const kk_turn_stats *row) {
    assert_true((c->flags & KK_POOL_QUEUE_LIMIT) == 0 || row->peak_queued <= c->queue_limit);
    assert_true(row->core_utilization <= 1);
    if (c->change_count == 0) {
        const double tokens = c->dependency_rate * (double)row->turns + (double)c->dependency_burst;
        assert_true(row->worker_utilization <= 1 && row->slot_utilization <= 1);
        assert_true(c->dependency_rate == 0 || (double)row->calls_started <= tokens);
    }
}

static void assert_rows_add_up(kk_pool_config config, uint64_t turns_per_row) {
    kk_pool_sim *sim = create(config);
    kk_turn_iter *iter = NULL;
    kk_pool_summary sum = {0};
    assert_ok(kk_turn_iter_create(sim, turns_per_row, &iter));
    for (kk_turn_stats row; kk_turn_iter_next(iter, &row, sizeof row) == KAPASITE_OK;) {
        assert_conserved(&row);
        assert_within_limits(&config, &row);
        assert_int_equal((row.flags & KK_STATS_WARMUP) != 0, row.turn <= config.warmup_turns);
        if ((row.flags & KK_STATS_WARMUP) == 0) {
            add_row(&sum, &row);
        }
    }
    const kk_pool_summary stepped = summary_of(sim), at_once = simulate(config);
    assert_same_counters(&sum, &at_once);
    assert_memory_equal(&stepped, &at_once, sizeof at_once);
    kk_turn_iter_destroy(iter);
    kk_pool_sim_destroy(sim);
}

static void rows_of_any_length_conserve_and_add_up(void **state) {
    (void)state;
    dice d = {.state = 2};
    for (int i = 0; i < POOLS; i++) {
        kk_pool_config config = any_pool(&d);
        config.warmup_turns = maybe(&d, 199);
        assert_rows_add_up(config, 1);
        assert_rows_add_up(config, 2 + roll(&d, 250));
    }
    assert_rows_add_up(published_pool(), 777);
}

/* One queue, with changes that may take it out of that class and back. */
static kk_pool_config any_single_queue(dice *d) {
    const kk_duration shapes[] = {fixed(1 + (double)roll(d, 40)),
                                  exponential(0.5),
                                  exponential(40),
                                  {.shape = KK_DURATION_LOGNORMAL, .mean = 30, .sigma = 2}};
    const kk_duration step = shapes[roll(d, COUNT_OF(shapes))];
    const uint64_t workers = 1 + roll(d, roll(d, 2) == 0 ? 4 : 100);
    const double rate = (0.3 + (double)roll(d, 12) / 10) * (double)workers / step.mean;
    kk_pool_config c = paced_pool(1 + (uint64_t)(3000 / rate), workers, rate);
    c.arrivals = (uint32_t)roll(d, 2);
    c.seed = roll(d, 1000);
    c.warmup_turns = roll(d, c.turns);
    c.flags = roll(d, 4) == 0 ? KK_POOL_NONBLOCKING : 0;
    c.cores = roll(d, 4) == 0 ? workers : 0;
    c.dependency_slots = roll(d, 4) == 0 ? workers : 0;
    *(roll(d, 2) == 0 ? &c.work : &c.call) = step;
    for (size_t i = 0; i < CHANGES; i++) {
        d->changes[i] = any_change(d, false);
        d->changes[i].time = roll(d, c.turns);
    }
    return with_changes(c, d->changes, maybe(d, CHANGES));
}

/* Rows of a few requests are too short for the engine's fast way, and a whole run is not. */
static void the_fast_way_leaves_what_each_boundary_would(void **state) {
    (void)state;
    dice d = {.state = 4};
    for (int i = 0; i < POOLS / 2; i++) {
        kk_pool_config config = any_single_queue(&d);
        assert_rows_add_up(config, 1 + config.turns / 400);
        assert_rows_add_up(config, 1 + config.turns / (2 + roll(&d, 10)));
    }
}

/* Once a pool has drained, the time that it held attempts is the sum of their latencies. */
static void littles_law_holds_exactly(void **state) {
    (void)state;
    dice d = {.state = 3};
    const kk_change stop = change_at(200, KK_CHANGE_NO_ARRIVALS, 0);
    for (int i = 0; i < POOLS; i++) {
        kk_pool_config config = with_changes(any_pool(&d), &stop, 1);
        config.turns = 100000;
        if (config.clients == 0 && config.timeout.mean == 0 && config.retries == 0) {
            const kk_pool_summary s = simulate(config);
            assert_int_equal(s.queued + s.in_flight, 0);
            assert_near(s.mean_queued + s.mean_in_flight, s.throughput * s.latency_mean, 1e-9);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_engine_equals_a_plain_model),
        cmocka_unit_test(rows_of_any_length_conserve_and_add_up),
        cmocka_unit_test(the_fast_way_leaves_what_each_boundary_would),
        cmocka_unit_test(littles_law_holds_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
