/* What a restore gives back, and with how much time left. */
#include "snapshot/forgery.h"
#include "snapshot/sample.h"

#include <time.h>

static void either_handle_restores_what_either_saved(void **state) {
    const subject saved = make_sample(kind_in(state));
    tape reel = record(saved);
    for (kind which = STORE; which < KINDS; which++) {
        const subject restored = make(which, MANUAL);
        kb_restore_counts counts;
        const kb_restore_options options = counting_into(&counts);
        reel.most_per_read = which == STORE ? 7 : 0;
        assert_ok(play(restored, reel, &options));
        require_same(restored, saved);
        assert_int_equal(counts.restored, entries_in(saved));
        assert_int_equal(counts.expired + counts.left_out, 0);
        end(restored);
    }
    free(reel.bytes);
    end(saved);
}

static void require_round_trip(kind which, subject saved) {
    const subject restored = make(which, MANUAL);
    const tape reel = record(saved);
    assert_ok(play(restored, reel, NULL));
    require_same(restored, saved);
    free(reel.bytes);
    end(restored);
}

static void entries_of_any_size_survive(void **state) {
    static unsigned char noise[1 << 20];
    uint64_t random = 2;
    for (size_t i = 0; i < sizeof noise; i++) {
        noise[i] = (unsigned char)test_below(&random, 256);
    }
    const subject saved = make(kind_in(state), MANUAL);
    require_round_trip(kind_in(state), saved);
    for (size_t size = 65440; size < 65550; size++) {
        assert_ok(CALL(saved, put, noise + size, 8, noise, size, 5));
    }
    for (int i = 0; i < 1000; i++) {
        const size_t size = (size_t)test_below(&random, UINT64_C(2) << test_below(&random, 15));
        assert_ok(CALL(saved, put, noise + i, (size_t)test_below(&random, 200), noise, size, 9));
    }
    assert_ok(CALL(saved, put, noise, KB_MAX_KEY_SIZE, NULL, 0, 1));
    assert_ok(CALL(saved, put, noise + 1, KB_MAX_KEY_SIZE, noise, sizeof noise, 1));
    require_round_trip(kind_in(state), saved);
    end(saved);
}

static void time_left_moves_to_the_new_clock(void **state) {
    const subject saved = make(kind_in(state), MANUAL), restored = make(kind_in(state), MANUAL);
    put_text(saved, "dead", "", 1000);
    put_text(saved, "runs out", "", 1500);
    put_text(saved, "just lives", "", 1501);
    put_text(saved, "forever", "", KB_TTL_FOREVER);
    put_text(saved, "nearly forever", "", KB_TTL_FOREVER - 1);
    assert_ok(CALL(saved, set_time, 1000));
    const tape reel = record(saved);

    kb_restore_counts counts;
    kb_restore_options options = counting_into(&counts);
    options.flags = KB_RESTORE_ELAPSED;
    options.elapsed = 500;
    assert_ok(CALL(restored, set_time, 70000));
    assert_ok(play(restored, reel, &options));
    assert_true(counts.restored == 3 && counts.expired == 1 && counts.left_out == 0);
    assert_int_equal(time_left_of(restored, "just lives"), 1);
    assert_int_equal(time_left_of(restored, "forever"), KB_TTL_FOREVER);
    assert_int_equal(time_left_of(restored, "nearly forever"), KB_TTL_FOREVER - 1 - 70000);
    free(reel.bytes);
    end(saved);
    end(restored);
}

/* Of an entry saved with 1,000,000 ticks left. */
static int64_t left_after(kind which, kb_ttl_config config, int64_t saved_at_ms,
                          const kb_restore_options *options) {
    const subject it = make(which, config);
    const tape reel = forge(saved_at_ms, "\x02\x00\xc0\x84\x3dk", 6, 1);
    assert_ok(play(it, reel, options));
    const int64_t left = time_left_of(it, "k");
    free(reel.bytes);
    end(it);
    return left;
}

static void the_default_clock_takes_off_the_wall_time_and_never_adds(void **state) {
    const kind which = kind_in(state);
    const kb_ttl_config plain = {0};
    const int64_t now = (int64_t)time(NULL) * 1000, slack = 60000;
    assert_in_range(left_after(which, plain, now - 400000, NULL), 600000 - slack, 600000);
    assert_in_range(left_after(which, plain, now + 50000, NULL), 1000000 - slack, 1000000);
    assert_int_equal(left_after(which, plain, now - 1000000, NULL), 0);
    assert_int_equal(left_after(which, plain, INT64_MIN, NULL), 0);
    assert_int_equal(left_after(which, MANUAL, now - 400000, NULL), 1000000);

    const kb_restore_options told = {
        .struct_size = sizeof told, .flags = KB_RESTORE_ELAPSED, .elapsed = 100000};
    assert_in_range(left_after(which, plain, 0, &told), 900000 - slack, 900000);
    assert_in_range(left_after(which, plain, INT64_MAX, &told), 900000 - slack, 900000);
}

static void a_wall_clock_far_behind_the_save_restores_nothing(void **state) {
    const int64_t saves[] = {(int64_t)time(NULL) * 1000 + 400000, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(saves); i++) {
        const subject it = make(kind_in(state), (kb_ttl_config){0});
        const tape reel = forge(saves[i], "\x02\x00\xc0\x84\x3dk", 6, 1);
        assert_int_equal(play(it, reel, NULL), KAPASITE_ERR_CLOCK);
        assert_int_equal(time_left_of(it, "k"), 0);
        free(reel.bytes);
        end(it);
    }
}

static void no_deadline_creeps_later_on_the_default_clock(void **state) {
    const subject it = make(kind_in(state), (kb_ttl_config){0});
    put_text(it, "k", "v", 3600000);
    for (int round = 0; round < 2000; round++) {
        const int64_t deadline = look_up(it, "k", 1).deadline;
        const tape reel = record(it);
        assert_ok(CALL(it, remove, "k", 1));
        assert_ok(play(it, reel, NULL));
        assert_in_range(look_up(it, "k", 1).deadline, deadline - 60000, deadline);
        free(reel.bytes);
    }
    end(it);
}

static int64_t read_time(void *time) {
    return *(const int64_t *)time;
}

static void pass_time(void *time) {
    *(int64_t *)time += 100;
}

static void a_slow_save_or_restore_lengthens_no_life(void **state) {
    int64_t now = -5000;
    const kb_ttl_config config = {.clock = read_time, .clock_context = &now};
    const subject saved = make(kind_in(state), config), restored = make(kind_in(state), config);
    for (uint32_t i = 0; i < 400; i++) {
        assert_ok(CALL(saved, put, &i, sizeof i, (char[1000]){0}, 1000, 100000));
    }
    put_text(saved, "brief", "", 1000);
    tape reel = {.on_call = pass_time, .context = &now};
    assert_ok(CALL(saved, save_to, tape_write, &reel));
    const kb_restore_options options = {
        .struct_size = sizeof options, .flags = KB_RESTORE_ELAPSED, .elapsed = now + 5000};
    assert_ok(play(restored, reel, &options));
    require_same(restored, saved);
    assert_int_equal(time_left_of(restored, "brief"), 0);
    free(reel.bytes);
    end(saved);
    end(restored);
}

static void a_live_entry_stays_and_a_dead_one_yields(void **state) {
    const subject saved = make(STORE, MANUAL), it = make(kind_in(state), MANUAL);
    put_text(saved, "live", "saved", 100);
    put_text(saved, "dead", "saved", 100);
    put_text(it, "live", "newer", 50);
    put_text(it, "dead", "newer", 10);
    put_text(it, "other", "newer", 50);
    assert_ok(CALL(it, set_time, 10));
    const tape reel = record(saved);
    kb_restore_counts counts;
    const kb_restore_options options = counting_into(&counts);
    assert_ok(play(it, reel, &options));
    assert_true(counts.restored == 1 && counts.left_out == 1);
    assert_int_equal(time_left_of(it, "live"), 40);
    assert_int_equal(time_left_of(it, "dead"), 100);
    assert_int_equal(time_left_of(it, "other"), 40);
    free(reel.bytes);
    end(saved);
    end(it);
}

static void limits_apply_as_to_any_put(void **state) {
    const subject saved = make_sample(STORE);
    const tape reel = record(saved);
    for (uint32_t refuses = 0; refuses < 2; refuses++) {
        kb_ttl_config config = MANUAL;
        config.max_entries = 100;
        config.flags |= refuses ? KB_TTL_REFUSE_WHEN_FULL : 0;
        const subject it = make(kind_in(state), config);
        kb_restore_counts counts;
        const kb_restore_options options = counting_into(&counts);
        assert_ok(play(it, reel, &options));
        assert_int_equal(require_within(it, saved), 100);
        assert_int_equal(counts.restored, refuses ? 100 : entries_in(saved));
        assert_int_equal(counts.restored + counts.left_out, entries_in(saved));
        end(it);
    }
    free(reel.bytes);
    end(saved);
}

static void only_an_entrys_own_charge_travels(void **state) {
    kb_ttl_config config = MANUAL;
    config.entry_overhead = 100;
    const subject saved = make(kind_in(state), config), it = make(kind_in(state), MANUAL);
    put_text(saved, "a", "v", 10);
    put_charged(saved, "b", 102);
    const tape reel = record(saved);
    assert_ok(play(it, reel, NULL));
    assert_int_equal(look_up(it, "a", 1).charge, 2);
    assert_int_equal(look_up(it, "b", 1).charge, 102);
    free(reel.bytes);
    end(saved);
    end(it);
}

static void a_stream_can_go_on_after_a_snapshot(void **state) {
    const subject saved = make_sample(kind_in(state)), it = make(kind_in(state), MANUAL);
    tape reel = record(saved);
    const size_t size = reel.size;
    assert_ok(tape_write(&reel, "more", 4));
    assert_ok(CALL(it, restore_from, tape_read, &reel, NULL));
    assert_int_equal(reel.position, size);
    free(reel.bytes);
    end(saved);
    end(it);
}

static void call_back_in(void *context) {
    const subject *it = context;
    assert_int_equal(CALL(*it, put, "again", 5, "", 0, 1),
                     it->store != NULL ? KAPASITE_ERR_REENTRY : KAPASITE_OK);
}

static void a_callback_may_call_a_cache_but_not_a_store(void **state) {
    subject it = make_sample(kind_in(state));
    tape reel = {.on_call = call_back_in, .context = &it};
    assert_ok(CALL(it, save_to, tape_write, &reel));
    assert_ok(play(it, reel, NULL));
    free(reel.bytes);
    end(it);
}

static void bad_arguments_are_refused(void **state) {
    const subject it = make(kind_in(state), MANUAL), none = {0};
    assert_int_equal(CALL(it, save, NULL), KAPASITE_ERR_INVALID);
    assert_int_equal(CALL(it, save_to, NULL, NULL), KAPASITE_ERR_INVALID);
    assert_int_equal(CALL(it, restore, NULL, NULL), KAPASITE_ERR_INVALID);
    assert_int_equal(CALL(it, restore_from, NULL, NULL, NULL), KAPASITE_ERR_INVALID);
    assert_int_equal(kb_ttl_store_save(NULL, "never"), KAPASITE_ERR_INVALID);
    assert_int_equal(CALL(none, save, "never"), KAPASITE_ERR_INVALID);
    assert_int_equal(CALL(none, restore, "never", NULL), KAPASITE_ERR_INVALID);

    const uint32_t size = sizeof(kb_restore_options);
    const struct {
        kb_restore_options options;
        kapasite_status status;
        const char *field;
    } cases[] = {
        {{.struct_size = 0}, KAPASITE_ERR_INVALID, "struct_size"},
        {{.struct_size = size, .flags = 2}, KAPASITE_ERR_UNSUPPORTED, "flags"},
        {{.struct_size = size, .elapsed = 1}, KAPASITE_ERR_INVALID, "elapsed"},
        {{.struct_size = size, .flags = 1, .elapsed = -1}, KAPASITE_ERR_INVALID, "elapsed"},
        {{.struct_size = size, .counts_size = 8}, KAPASITE_ERR_INVALID, "counts_size"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(play(it, (tape){0}, &cases[i].options), cases[i].status);
        const char *text = kb_restore_options_check(&cases[i].options);
        require(text != NULL && strncmp(text, cases[i].field, strlen(cases[i].field)) == 0);
    }
    assert_null(kb_restore_options_check(NULL));
    end(it);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_BOTH(either_handle_restores_what_either_saved),
        FOR_BOTH(entries_of_any_size_survive),
        FOR_BOTH(time_left_moves_to_the_new_clock),
        FOR_BOTH(the_default_clock_takes_off_the_wall_time_and_never_adds),
        FOR_BOTH(a_wall_clock_far_behind_the_save_restores_nothing),
        FOR_BOTH(no_deadline_creeps_later_on_the_default_clock),
        FOR_BOTH(a_slow_save_or_restore_lengthens_no_life),
        FOR_BOTH(a_live_entry_stays_and_a_dead_one_yields),
        FOR_BOTH(limits_apply_as_to_any_put),
        FOR_BOTH(only_an_entrys_own_charge_travels),
        FOR_BOTH(a_stream_can_go_on_after_a_snapshot),
        FOR_BOTH(a_callback_may_call_a_cache_but_not_a_store),
        FOR_BOTH(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
