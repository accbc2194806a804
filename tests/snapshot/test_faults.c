/* Damaged and hostile snapshots, and callbacks and allocations that fail. */
#include "snapshot/forgery.h"
#include "snapshot/sample.h"

enum {
    HEADER_SIZE = 32,
    END_MARK_SIZE = 32,
    BUFFER_SIZE = 65536
};

typedef struct verdict {
    kapasite_status status;
    kb_snapshot_info info;
    uint64_t peak_bytes;
} verdict;

static verdict inspect(tape reel) {
    counting_allocator counter;
    counting_allocator_start(&counter);
    kb_snapshot_reader *reader = NULL;
    assert_ok(kb_snapshot_reader_create(tape_read, &reel, &counter.hooks, &reader));
    verdict found = {0};
    kb_snapshot_entry entry;
    while (found.status == KAPASITE_OK) {
        found.status = kb_snapshot_reader_next(reader, &entry, sizeof entry);
    }
    assert_int_equal(kb_snapshot_reader_next(reader, &entry, sizeof entry), found.status);
    assert_ok(kb_snapshot_reader_info(reader, &found.info, sizeof found.info));
    kb_snapshot_reader_destroy(reader);
    assert_int_equal(counter.bytes, 0);
    found.peak_bytes = counter.peak_bytes;
    return found;
}

/* `saved` makes one block, so a restore gives all of it if the damage lies later, and else none. */
static void require_damage_found(kind which, subject saved, tape reel, size_t whole, size_t at) {
    const size_t end_mark = whole - END_MARK_SIZE;
    const subject it = make(which, MANUAL);
    assert_int_equal(play(it, reel, NULL), KAPASITE_ERR_CORRUPT);
    assert_int_equal(require_within(it, saved), at >= end_mark ? entries_in(saved) : 0);
    end(it);

    const verdict found = inspect(reel);
    assert_int_equal(found.status, KAPASITE_ERR_CORRUPT);
    assert_non_null(found.info.problem);
    assert_int_equal(found.info.problem_offset, at >= end_mark      ? end_mark
                                                : at >= HEADER_SIZE ? HEADER_SIZE
                                                                    : 0);
}

static void every_flipped_bit_and_every_cut_is_found(void **state) {
    const subject saved = make(kind_in(state), MANUAL);
    put_small_sample(saved);
    const tape whole = record(saved);
    assert_int_equal(inspect(whole).status, KAPASITE_DONE);
    for (size_t at = 0; at < whole.size; at++) {
        for (int bit = 0; bit < 8; bit++) {
            whole.bytes[at] ^= 1U << bit;
            require_damage_found(kind_in(state), saved, whole, whole.size, at);
            whole.bytes[at] ^= 1U << bit;
        }
        tape cut = whole;
        cut.size = at;
        require_damage_found(kind_in(state), saved, cut, whole.size, at);
    }
    free(whole.bytes);
    end(saved);
}

static void the_blocks_before_the_damage_stay(void **state) {
    const subject saved = make_sample(kind_in(state));
    const tape reel = record(saved);
    uint64_t restored_before = 0;
    for (size_t at = 40; at < reel.size; at += 4001) {
        const subject it = make(kind_in(state), MANUAL);
        kb_restore_counts counts;
        const kb_restore_options options = counting_into(&counts);
        reel.bytes[at] ^= 0x10;
        assert_int_equal(play(it, reel, &options), KAPASITE_ERR_CORRUPT);
        reel.bytes[at] ^= 0x10;
        assert_int_equal(require_within(it, saved), counts.restored);
        assert_true(counts.restored >= restored_before);
        restored_before = counts.restored;
        end(it);
    }
    assert_in_range(restored_before, 1, entries_in(saved) - 1);
    free(reel.bytes);
    end(saved);
}

/* Frees the tape. */
static verdict require_refused(tape reel, kapasite_status status, const char *words) {
    const verdict found = inspect(reel);
    assert_int_equal(found.status, status);
    require(found.info.problem != NULL && strstr(found.info.problem, words) != NULL);
    const subject it = make(STORE, MANUAL);
    assert_int_equal(play(it, reel, NULL), status);
    end(it);
    free(reel.bytes);
    return found;
}

static void foreign_and_later_files_are_told_apart(void **state) {
    (void)state;
    tape text = {0};
    assert_ok(tape_write(&text, "hi\n", 3));
    require_refused(text, KAPASITE_ERR_CORRUPT, "not a snapshot");
    require_refused((tape){0}, KAPASITE_ERR_CORRUPT, "empty");
    require_refused(forge_header(0, 0).reel, KAPASITE_ERR_CORRUPT, "version 0");
    require_refused(forge_header(1, 0).reel, KAPASITE_ERR_CORRUPT, "cut short");
    const verdict later =
        require_refused(forge_header(2, 0).reel, KAPASITE_ERR_UNSUPPORTED, "newer");
    assert_int_equal(later.info.version, 2);
}

static void blocks_cannot_change_places(void **state) {
    (void)state;
    const size_t block_size = 16 + 4 + 8;
    forgery fake = forge_header(1, 0);
    for (int key = 'a'; key <= 'b'; key++) {
        forge_number(&fake, 4);
        forge_part(&fake, (char[]){2, 0, 0, (char)key}, 4);
    }
    forge_number(&fake, 0);
    forge_number(&fake, 2);
    assert_int_equal(inspect(fake.reel).status, KAPASITE_DONE);
    for (unsigned char *at = fake.reel.bytes + HEADER_SIZE, *stop = at + block_size; at < stop;
         at++) {
        const unsigned char first = at[0];
        at[0] = at[block_size];
        at[block_size] = first;
    }
    assert_int_equal(require_refused(fake.reel, KAPASITE_ERR_CORRUPT, "damaged").info.entries, 0);
}

static void sound_checksums_do_not_excuse_nonsense(void **state) {
    (void)state;
#define BLOCK(text)                                                                                \
    { text, sizeof(text) - 1 }
    const struct {
        const char *bytes;
        size_t size;
    } blocks[] = {
        BLOCK("\x02\x00"),                                             /* no time left */
        BLOCK("\x03\x00\x01"),                                         /* no charge */
        BLOCK("\x04\x00\x01k"),                                        /* half a key */
        BLOCK("\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x01"),     /* a value of 2^64 - 1 */
        BLOCK("\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff\x7f"),         /* 2^63 - 1 left */
        BLOCK("\x01\x00\x01\x80\x80\x80\x80\x80\x80\x80\x80\x80\x02"), /* a charge of 2^64 */
        BLOCK("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x00\x00\x01"), /* 11 bytes */
    };
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        require_refused(forge(0, blocks[i].bytes, blocks[i].size, 1), KAPASITE_ERR_CORRUPT,
                        "does not allow");
    }
    static const char long_key[5 + KB_MAX_KEY_SIZE + 1] = "\x82\x80\x08\x00\x01";
    require_refused(forge(0, long_key, sizeof long_key, 1), KAPASITE_ERR_CORRUPT, "does not allow");
    require_refused(forge(0, "\x00\x00\x01", 3, 2), KAPASITE_ERR_CORRUPT, "counts");
}

static void no_size_makes_the_reader_allocate_much_more_than_it_has_read(void **state) {
    (void)state;
    static const char padding[1 << 20];
    for (size_t real = 1; real <= sizeof padding; real *= 4) {
        forgery fake = forge_header(1, 0);
        forge_number(&fake, KB_MAX_VALUE_SIZE);
        assert_ok(tape_write(&fake.reel, padding, real));
        const verdict found = require_refused(fake.reel, KAPASITE_ERR_CORRUPT, "cut short");
        assert_in_range(found.peak_bytes, 1, 3 * real + BUFFER_SIZE + 1024);
    }
    forgery fake = forge_header(1, 0);
    forge_number(&fake, UINT64_MAX);
    assert_in_range(require_refused(fake.reel, KAPASITE_ERR_CORRUPT, "larger").peak_bytes, 1, 1024);
}

static void any_write_may_fail(void **state) {
    const subject saved = make_sample(kind_in(state)), twin = make_sample(STORE);
    kapasite_status status = KAPASITE_ERR_IO;
    for (uint64_t call = 1; status != KAPASITE_OK; call++) {
        tape reel = {.fail_call = call};
        status = CALL(saved, save_to, tape_write, &reel);
        if (reel.calls >= call) {
            assert_true(status == KAPASITE_ERR_IO && errno == EPIPE && reel.calls == call);
        } else {
            require(status == KAPASITE_OK && call > 6);
        }
        free(reel.bytes);
    }
    require_same(saved, twin);
    end(saved);
    end(twin);
}

static void any_read_may_fail(void **state) {
    const subject saved = make_sample(STORE);
    tape reel = record(saved);
    for (kapasite_status status = KAPASITE_ERR_IO; status != KAPASITE_OK;) {
        const subject it = make(kind_in(state), MANUAL);
        reel.fail_call++;
        status = play(it, reel, NULL);
        require(status == KAPASITE_OK || (status == KAPASITE_ERR_IO && errno == EPIPE));
        assert_true(require_within(it, saved) == entries_in(saved) || status != KAPASITE_OK);
        end(it);
    }
    assert_true(reel.fail_call > 6);
    free(reel.bytes);
    end(saved);
}

static kapasite_status claim_done(void *context, void *buffer, size_t capacity, size_t *size) {
    (void)context, (void)buffer, (void)capacity;
    *size = 0;
    return KAPASITE_DONE;
}

static void a_callback_cannot_pass_for_the_end_mark(void **state) {
    const subject it = make(kind_in(state), MANUAL);
    assert_int_equal(CALL(it, restore_from, claim_done, NULL, NULL), KAPASITE_ERR_INVALID);
    end(it);
}

static void any_allocation_may_fail(void **state) {
    const subject expected = make_sample(STORE);
    const tape whole = record(expected);
    bool met_failure = true;
    for (uint64_t call = 1; met_failure; call++) {
        counting_allocator counter;
        counting_allocator_start(&counter);
        kb_ttl_config config = MANUAL;
        config.allocator = &counter.hooks;
        const subject it = make(kind_in(state), config);
        counter.fail_call = counter.calls + call;
        tape again = {0};
        kapasite_status status = play(it, whole, NULL);
        if (status == KAPASITE_OK) {
            status = CALL(it, save_to, tape_write, &again);
        }
        met_failure = counter.calls >= counter.fail_call;
        counter.fail_call = 0;
        require(status == KAPASITE_OK || (status == KAPASITE_ERR_NO_MEMORY && met_failure));
        assert_int_equal(inspect(again).status == KAPASITE_DONE, status == KAPASITE_OK);
        require_within(it, expected);

        assert_ok(play(it, whole, NULL));
        require_same(it, expected);
        free(again.bytes);
        end(it);
        assert_int_equal(counter.bytes, 0);
    }
    free(whole.bytes);
    end(expected);
}

static void a_save_takes_a_few_blocks_whatever_it_holds(void **state) {
    static const char large[4 << 20];
    counting_allocator counter;
    counting_allocator_start(&counter);
    const subject it = make(kind_in(state), (kb_ttl_config){.allocator = &counter.hooks});
    assert_ok(CALL(it, put, "large", 5, large, sizeof large, KB_TTL_FOREVER));
    for (uint32_t i = 0; i < 20000; i++) {
        assert_ok(CALL(it, put, &i, sizeof i, large, i % 500, KB_TTL_FOREVER));
    }
    const uint64_t before = counter.peak_bytes = counter.bytes;
    free(record(it).bytes);
    assert_in_range(counter.peak_bytes - before, 1, 4 * BUFFER_SIZE);
    assert_int_equal(counter.bytes, before);
    end(it);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOR_BOTH(every_flipped_bit_and_every_cut_is_found),
        FOR_BOTH(the_blocks_before_the_damage_stay),
        cmocka_unit_test(foreign_and_later_files_are_told_apart),
        cmocka_unit_test(blocks_cannot_change_places),
        cmocka_unit_test(sound_checksums_do_not_excuse_nonsense),
        cmocka_unit_test(no_size_makes_the_reader_allocate_much_more_than_it_has_read),
        FOR_BOTH(any_write_may_fail),
        FOR_BOTH(any_read_may_fail),
        FOR_BOTH(a_callback_cannot_pass_for_the_end_mark),
        FOR_BOTH(any_allocation_may_fail),
        FOR_BOTH(a_save_takes_a_few_blocks_whatever_it_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
