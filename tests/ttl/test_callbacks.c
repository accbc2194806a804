/* What may happen inside the listener, the clock, the generator and the allocator. */
#include "support/counting_allocator.h"
#include "ttl/fixture.h"

typedef struct meddler {
    counting_allocator memory;
    kb_ttl_store *store;
    kb_entry_iter *iter;
    void (*meddle)(struct meddler *self);
    int64_t time;
    uint64_t clock_reads, heard, meddled;
} meddler;

static void run_meddler(meddler *self) {
    if (self->meddle != NULL) {
        self->meddled++;
        self->meddle(self);
    }
}

static void in_listener(void *context, const kb_entry *entry) {
    (void)entry;
    ((meddler *)context)->heard++;
    run_meddler(context);
}

static int64_t in_clock(void *context) {
    ((meddler *)context)->clock_reads++;
    run_meddler(context);
    return ((meddler *)context)->time;
}

static uint64_t in_generator(void *context) {
    run_meddler(context);
    return UINT64_MAX;
}

static void *in_allocator(void *context, size_t size) {
    run_meddler(context);
    return counted_allocate(context, size);
}

enum {
    LISTENER = 1,
    CLOCK = 2,
    GENERATOR = 4,
    ALLOCATOR = 8
};

static void open_with(meddler *self, int callbacks) {
    *self = (meddler){0};
    counting_allocator_start(&self->memory);
    self->memory.hooks.allocate = callbacks & ALLOCATOR ? in_allocator : counted_allocate;
    self->store = open_store((kb_ttl_config){
        .expiry = KB_EXPIRY_SAMPLED,
        .on_removal = callbacks & LISTENER ? in_listener : NULL,
        .clock = callbacks & CLOCK ? in_clock : NULL,
        .rng = callbacks & GENERATOR ? in_generator : NULL,
        .removal_context = self,
        .clock_context = self,
        .rng_context = self,
        .allocator = &self->memory.hooks,
    });
    put_text(self->store, "a bystander", 50);
    put_text(self->store, "k", 5);
}

/* A call that reaches the callback. */
static kapasite_status provoke(meddler *self, int callback) {
    if (callback == GENERATOR) {
        return kb_ttl_store_sweep(self->store, KB_TTL_NO_BUDGET);
    }
    return callback == ALLOCATOR ? put_number(self->store, 1, 5000, 5)
                                 : kb_ttl_store_remove(self->store, TEXT("k"));
}

static void try_every_change(meddler *self) {
    kb_ttl_store *store = self->store;
    kb_lookup lookup = {TEXT("a bystander"), NULL, 0};
    kb_entry_iter *iter = NULL;
    void *value = NULL;
    const kapasite_status statuses[] = {
        kb_ttl_store_put(store, TEXT("a bystander"), TEXT("v"), 1),
        put_with(store, "a bystander", (kb_put_options){.ttl = 1}),
        kb_ttl_store_get(store, TEXT("a bystander"), NULL, NULL),
        kb_ttl_store_update(store, TEXT("a bystander"), &value, NULL),
        kb_ttl_store_get_extend(store, TEXT("a bystander"), 99, NULL, NULL),
        kb_ttl_store_get_copy(store, TEXT("a bystander"), NULL, 0, NULL),
        kb_ttl_store_get_many(store, &lookup, 1, sizeof lookup),
        kb_ttl_store_remove(store, TEXT("a bystander")),
        kb_ttl_store_set_ttl(store, TEXT("a bystander"), 1, 0),
        kb_ttl_store_set_time(store, 99),
        kb_ttl_store_sweep(store, 1),
        kb_ttl_store_clear(store),
        kb_entry_iter_create(store, &iter),
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        assert_int_equal(statuses[i], KAPASITE_ERR_REENTRY);
    }
    assert_true(stats_of(store).held_entries > 0);
}

static void changes_from_a_callback_are_refused(void **state) {
    (void)state;
    for (int callback = LISTENER; callback <= ALLOCATOR; callback *= 2) {
        meddler self;
        open_with(&self, callback);
        self.meddle = try_every_change;
        assert_ok(provoke(&self, callback));
        self.meddle = NULL;
        assert_true(self.meddled > 0);
        assert_int_equal(time_left_of(self.store, "a bystander"), 50);
        kb_ttl_store_destroy(self.store);
    }
}

static void destroy_store(meddler *self) {
    kb_ttl_store_destroy(self->store);
    assert_true(self->memory.bytes > 0);
}

static void a_destroy_from_a_callback_waits_for_the_outer_call(void **state) {
    (void)state;
    for (int callback = LISTENER; callback <= ALLOCATOR; callback *= 2) {
        meddler self;
        open_with(&self, callback);
        self.meddle = destroy_store;
        assert_ok(provoke(&self, callback));
        assert_int_equal(self.memory.bytes, 0);
        assert_true(callback != LISTENER || self.heard == 2);
    }
}

static void destroy_both(meddler *self) {
    self->meddle = NULL;
    kb_entry_iter_destroy(self->iter);
    destroy_store(self);
}

static void an_iterator_may_be_destroyed_from_inside_its_own_step(void **state) {
    (void)state;
    meddler self;
    kb_entry entry;
    open_with(&self, CLOCK);
    assert_ok(kb_entry_iter_create(self.store, &self.iter));
    self.meddle = destroy_both;
    assert_ok(kb_entry_iter_next(self.iter, &entry, sizeof entry));
    assert_int_equal(self.memory.bytes, 0);
}

static void make_const_calls(meddler *self) {
    if (stats_of(self->store).held_entries == 1) {
        assert_true(has(self->store, "a bystander"));
        assert_int_equal(census_of(self->store, 0).live_entries, 1);
    }
}

static void a_call_reads_the_clock_once_even_if_the_listener_asks_the_time(void **state) {
    (void)state;
    meddler self;
    open_with(&self, CLOCK | LISTENER);
    self.meddle = make_const_calls;
    self.time = 5;
    self.clock_reads = 0;
    assert_int_equal(kb_ttl_store_get(self.store, TEXT("k"), NULL, NULL), KAPASITE_NOT_FOUND);
    assert_true(self.clock_reads == 1 && self.heard == 1);
    self.meddle = NULL;
    kb_ttl_store_destroy(self.store);
}

static void spoil(void *context, const kb_entry *entry) {
    (void)entry;
    memset(context, 0, 4000);
}

static void the_listener_may_free_what_the_new_value_is_copied_from(void **state) {
    (void)state;
    static const size_t sizes[][2] = {{8, 8}, {8, 800}, {4000, 4000}, {4000, 8}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        unsigned char source[4000];
        kb_ttl_store *store =
            open_store((kb_ttl_config){.on_removal = spoil, .removal_context = source});
        memset(source, 7, sizeof source);
        assert_ok(kb_ttl_store_put(store, TEXT("k"), source, sizes[i][0], 5));
        assert_ok(kb_ttl_store_put(store, TEXT("k"), source, sizes[i][1], 5));
        assert_int_equal(source[0], 0);
        assert_ok(kb_ttl_store_get_copy(store, TEXT("k"), source, sizeof source, NULL));
        assert_int_equal(source[0], 7);
        kb_ttl_store_destroy(store);
    }
}

static void in_release(void *context, void *block, size_t size) {
    run_meddler(context);
    counted_release(context, block, size);
}

static void freeing_an_iterator_is_a_call_too(void **state) {
    (void)state;
    meddler self = {0};
    counting_allocator_start(&self.memory);
    self.memory.hooks.release = in_release;
    self.store = open_store((kb_ttl_config){.allocator = &self.memory.hooks});
    put_text(self.store, "a bystander", 50);
    assert_ok(kb_entry_iter_create(self.store, &self.iter));
    self.meddle = try_every_change;
    kb_entry_iter_destroy(self.iter);
    self.meddle = NULL;
    assert_int_equal(self.meddled, 1);
    kb_ttl_store_destroy(self.store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_from_a_callback_are_refused),
        cmocka_unit_test(a_destroy_from_a_callback_waits_for_the_outer_call),
        cmocka_unit_test(an_iterator_may_be_destroyed_from_inside_its_own_step),
        cmocka_unit_test(a_call_reads_the_clock_once_even_if_the_listener_asks_the_time),
        cmocka_unit_test(the_listener_may_free_what_the_new_value_is_copied_from),
        cmocka_unit_test(freeing_an_iterator_is_a_call_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
