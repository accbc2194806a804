/* Structs from programs older and newer than the library, and structs cut short. An input lives
 * in a block of exactly its size, so that AddressSanitizer sees a stray read.
 *
 * This is built from the frozen headers, so `sizeof` gives the sizes of 1.0. */
#include "support/test.h"

/* Room for fields that no release will have for a long time. */
enum {
    FAR_FUTURE = 4096
};

static const kb_ttl_config store_config = {.flags = KB_TTL_MANUAL_CLOCK,
                                           .struct_size = sizeof store_config};
static const kb_put_options put_options = {.struct_size = sizeof put_options, .ttl = 5};
static const kb_key_class key_class = {.ttl = 5, .share = 1};
static const kb_workload_config workload = {.struct_size = sizeof workload,
                                            .turns = 9,
                                            .puts_per_turn = 2,
                                            .classes = &key_class,
                                            .class_count = 1,
                                            .class_size = sizeof key_class};
static const kk_pool_config pool = {
    .struct_size = sizeof pool, .turns = 50, .workers = 2, .arrival_rate = 1, .call = {.mean = 3}};
static const kk_change change = {
    .struct_size = sizeof change, .kind = KK_CHANGE_WORKERS, .time = 10, .value = 4};
static const kk_pool_target target = {.struct_size = sizeof target, .limit = 10};
static const kk_study_options study = {.struct_size = sizeof study, .runs = 2};

/* Fresh handles for each call, so that the same call gives the same bytes. */
typedef struct handles {
    kb_ttl_store *store;
    kb_turn_iter *store_turns;
    kb_entry_iter *entries;
    kk_pool_sim *sim;
    kk_turn_iter *pool_turns;
} handles;

static handles open_handles(void) {
    handles open = {0};
    assert_ok(kb_ttl_store_create(&store_config, &open.store));
    assert_ok(kb_ttl_store_put(open.store, "key", 3, "value", 5, 100));
    assert_ok(kb_turn_iter_create(open.store, &workload, 3, &open.store_turns));
    assert_ok(kb_entry_iter_create(open.store, &open.entries));
    assert_ok(kk_pool_sim_create(&pool, &open.sim));
    assert_ok(kk_turn_iter_create(open.sim, 20, &open.pool_turns));
    return open;
}

static void close_handles(const handles *open) {
    kb_entry_iter_destroy(open->entries);
    kb_turn_iter_destroy(open->store_turns);
    kb_ttl_store_destroy(open->store);
    kk_turn_iter_destroy(open->pool_turns);
    kk_pool_sim_destroy(open->sim);
}

/* A copy of `from`, cut or padded with zeros to `size` bytes. */
static unsigned char *resized(const void *from, size_t from_size, size_t size) {
    unsigned char *block = calloc(size, 1);
    require(block != NULL);
    memcpy(block, from, from_size < size ? from_size : size);
    return block;
}

/* Inputs */

static const void *const inputs[] = {&store_config, &put_options, &workload, &pool,
                                     &change,       &target,      &study};

/* Passes `given` where `original` would go. Returns the status, and the check's text in `why`. */
static kapasite_status pass_input(const handles *open, const void *original, const void *given,
                                  const char **why) {
    handles made = {0};
    kk_pool_sizing sizing;
    kapasite_status status = KAPASITE_OK;
    if (original == &store_config) {
        *why = kb_ttl_config_check(given);
        status = kb_ttl_store_create(given, &made.store);
    } else if (original == &put_options) {
        *why = kb_put_options_check(given);
        status = kb_ttl_store_put_with(open->store, "k", 1, "v", 1, given);
    } else if (original == &workload) {
        *why = kb_workload_config_check(given);
        status = kb_turn_iter_create(open->store, given, 1, &made.store_turns);
    } else if (original == &pool) {
        *why = kk_pool_config_check(given);
        status = kk_pool_sim_create(given, &made.sim);
    } else if (original == &change) {
        *why = kk_change_check(given);
        status = kk_pool_sim_schedule(open->sim, given);
    } else if (original == &target) {
        *why = kk_pool_target_check(given);
        status = kk_pool_size(&pool, given, &study, &sizing, sizeof sizing);
    } else {
        *why = kk_study_options_check(given);
        status = kk_pool_size(&pool, &target, given, &sizing, sizeof sizing);
    }
    close_handles(&made);
    return status;
}

static uint32_t size_of_input(const void *input) {
    return *(const uint32_t *)input;
}

/* Passes `original` as a struct of `size` bytes, with the top bit of byte `marked` set (0 for
 * none). A refusal must name `field`. */
static void expect_input(const void *original, uint32_t size, size_t marked,
                         kapasite_status expected, const char *field) {
    unsigned char *given =
        resized(original, size_of_input(original), size < sizeof size ? sizeof size : size);
    memcpy(given, &size, sizeof size);
    given[marked] |= marked > 0 ? 0x80 : 0;
    const handles open = open_handles();
    const char *why = NULL;
    assert_int_equal(pass_input(&open, original, given, &why), expected);
    require(field == NULL ? why == NULL : why != NULL && strncmp(why, field, strlen(field)) == 0);
    close_handles(&open);
    free(given);
}

static void an_input_of_the_first_release_is_accepted(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        expect_input(inputs[i], size_of_input(inputs[i]), 0, KAPASITE_OK, NULL);
    }
}

static void a_truncated_input_is_refused(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        for (uint32_t size = 0; size < size_of_input(inputs[i]); size++) {
            expect_input(inputs[i], size, 0, KAPASITE_ERR_INVALID, "struct_size");
        }
    }
}

static void a_newer_input_is_accepted_while_it_asks_for_nothing_new(void **state) {
    (void)state;
    const size_t last_flags_byte = 7;
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        const void *input = inputs[i];
        expect_input(input, size_of_input(input) + 8, 0, KAPASITE_OK, NULL);
        expect_input(input, FAR_FUTURE, 0, KAPASITE_OK, NULL);
        expect_input(input, FAR_FUTURE, FAR_FUTURE - 1, KAPASITE_ERR_UNSUPPORTED, "struct_size");
        expect_input(input, FAR_FUTURE, last_flags_byte, KAPASITE_ERR_UNSUPPORTED, "flags");
    }
}

/* Outputs */

typedef enum output {
    STATS,
    CENSUS,
    STORE_ROW,
    SUMMARY,
    POOL_ROW,
    ESTIMATES,
    DIAGNOSIS,
    SIZING,
    PEEKED_ENTRY,
    GOTTEN_ENTRY,
    WALKED_ENTRY,
    OUTPUT_COUNT
} output;

static kapasite_status call_for_output(const handles *open, output which, void *out, size_t size) {
    switch (which) {
    case STATS:
        return kb_ttl_store_stats(open->store, out, size);
    case CENSUS:
        return kb_ttl_store_census(open->store, 0, out, size);
    case STORE_ROW:
        return kb_turn_iter_next(open->store_turns, out, size);
    case SUMMARY:
        assert_ok(kk_pool_sim_run(open->sim));
        return kk_pool_sim_summary(open->sim, out, size);
    case POOL_ROW:
        return kk_turn_iter_next(open->pool_turns, out, size);
    case ESTIMATES:
        return kk_pool_replicate(&pool, &study, out, size);
    case DIAGNOSIS:
        return kk_pool_diagnose(&pool, &study, out, size);
    case SIZING:
        return kk_pool_size(&pool, &target, &study, out, size);
    case PEEKED_ENTRY:
        return kb_ttl_store_peek(open->store, "key", 3, out, size);
    case GOTTEN_ENTRY:
        return kb_ttl_store_get_entry(open->store, "key", 3, out, size);
    default:
        return kb_entry_iter_next(open->entries, out, size);
    }
}

/* Offers `size` bytes of 0xee, and checks that the byte after them is left alone. */
static unsigned char *read_output(output which, size_t size, kapasite_status expected) {
    unsigned char *out = malloc(size + 1);
    require(out != NULL);
    memset(out, 0xee, size + 1);
    const handles open = open_handles();
    assert_int_equal(call_for_output(&open, which, out, size), expected);
    close_handles(&open);
    assert_int_equal(out[size], 0xee);
    return out;
}

static uint32_t filled_size_of(const unsigned char *out) {
    uint32_t size = 0;
    memcpy(&size, out, sizeof size);
    return size;
}

static void an_older_output_gets_its_part_and_a_newer_one_zeros(void **state) {
    (void)state;
    static const unsigned char zeros[FAR_FUTURE];
    for (output which = 0; which < OUTPUT_COUNT; which++) {
        unsigned char *whole = read_output(which, FAR_FUTURE, KAPASITE_OK);
        const size_t known = filled_size_of(whole);
        assert_in_range(known, 16, FAR_FUTURE - 1);
        assert_memory_equal(whole + known, zeros, FAR_FUTURE - known);
        for (size_t size = 8; size <= known; size += 4) {
            unsigned char *part = read_output(which, size, KAPASITE_OK);
            assert_int_equal(filled_size_of(part), size);
            /* An entry points into its own store, so only its header can be compared. */
            assert_memory_equal(part + 4, whole + 4, which < PEEKED_ENTRY ? size - 4 : 4);
            free(part);
        }
        free(whole);
    }
}

static void a_truncated_output_is_refused_and_untouched(void **state) {
    (void)state;
    for (output which = 0; which < OUTPUT_COUNT; which++) {
        for (size_t size = 0; size < 8; size++) {
            unsigned char *out = read_output(which, size, KAPASITE_ERR_INVALID);
            assert_memory_equal(out, "\xee\xee\xee\xee\xee\xee\xee\xee", size);
            free(out);
        }
    }
}

/* Arrays */

static unsigned char *pair_of(const void *element, size_t size, size_t stride) {
    unsigned char *pair = resized(element, size < stride ? size : stride, 2 * stride);
    memcpy(pair + stride, pair, stride);
    return pair;
}

/* Passes each kind of array with elements that are `extra` bytes longer than 1.0's. */
static void expect_arrays(ptrdiff_t extra, kapasite_status expected) {
    const handles open = open_handles();
    handles made = {0};

    const kb_lookup lookup = {.key = "key", .key_size = 3};
    const size_t stride = sizeof lookup + (size_t)extra;
    unsigned char *lookups = pair_of(&lookup, sizeof lookup, stride);
    assert_int_equal(kb_ttl_store_get_many(open.store, (void *)lookups, 2, stride), expected);
    require(expected != KAPASITE_OK || ((kb_lookup *)(lookups + stride))->value_size == 5);
    free(lookups);

    const kb_key_class half = {.ttl = 5, .share = 0.5};
    kb_workload_config two_classes = workload;
    two_classes.class_count = 2;
    two_classes.class_size = sizeof half + (size_t)extra;
    void *classes = pair_of(&half, sizeof half, (size_t)two_classes.class_size);
    two_classes.classes = classes;
    assert_int_equal(kb_turn_iter_create(open.store, &two_classes, 1, &made.store_turns), expected);
    free(classes);

    kk_change sized = change;
    sized.struct_size += (uint32_t)extra;
    kk_pool_config two_changes = pool;
    two_changes.change_count = 2;
    two_changes.change_size = sized.struct_size;
    void *changes = pair_of(&sized, sizeof sized, sized.struct_size);
    two_changes.changes = changes;
    assert_int_equal(kk_pool_sim_create(&two_changes, &made.sim), expected);
    free(changes);

    close_handles(&made);
    close_handles(&open);
}

static void arrays_go_by_their_element_size(void **state) {
    (void)state;
    expect_arrays(0, KAPASITE_OK);
    expect_arrays(FAR_FUTURE, KAPASITE_OK);
    expect_arrays(-8, KAPASITE_ERR_INVALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_input_of_the_first_release_is_accepted),
        cmocka_unit_test(a_truncated_input_is_refused),
        cmocka_unit_test(a_newer_input_is_accepted_while_it_asks_for_nothing_new),
        cmocka_unit_test(an_older_output_gets_its_part_and_a_newer_one_zeros),
        cmocka_unit_test(a_truncated_output_is_refused_and_untouched),
        cmocka_unit_test(arrays_go_by_their_element_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
