#include "ttl/invariants.h"
#include "ttl/model_state.h"

static unsigned char key_buffer[KB_MAX_KEY_SIZE], value_buffer[200 * KIB];

static void hear_removal(void *context, const kb_entry *entry) {
    model *m = context;
    const uint32_t id = id_of(entry);
    require_entry(m, entry);
    if (!is_live(m, id)) {
        const uint64_t lag = (uint64_t)m->now - (uint64_t)entry->deadline;
        m->lag = m->lag + lag < lag ? UINT64_MAX : m->lag + lag;
        require(entry->cause == KB_CAUSE_EXPIRED);
    } else if (id == m->target) {
        require(entry->cause == m->target_cause);
    } else {
        require(m->clearing ? entry->cause == KB_CAUSE_CLEARED
                            : m->may_evict && entry->cause == KB_CAUSE_EVICTED);
    }
    m->lasted[id] &= entry->cause == KB_CAUSE_REPLACED;
    free(m->rows[id].value);
    m->rows[id] = (row){0};
    require(kb_ttl_store_peek(m->store, entry->key, entry->key_size, NULL, 0) ==
            KAPASITE_NOT_FOUND);
    /* A put may have stored its value by now, and the model has not yet. */
    const bool in_step = m->target_cause != KB_CAUSE_REPLACED || id == m->target;
    if (++m->by_cause[entry->cause] % 64 == 0 && in_step) {
        require_census(m, 0);
    }
}

static key choose_key(const model *m) {
    return spell((uint32_t)choose(m, m->keys), key_buffer);
}

/* Spread over the wheel's levels, with most of them low. */
static int64_t choose_ticks(const model *m) {
    const uint64_t bits = choose(m, 8) == 0 ? choose(m, 63) : choose(m, 13);
    return 1 + (int64_t)choose(m, UINT64_C(1) << bits);
}

static int64_t choose_ttl(const model *m) {
    return choose(m, 10) == 0 ? KB_TTL_FOREVER - (int64_t)choose(m, 2) : choose_ticks(m);
}

static size_t choose_value(const model *m) {
    static const uint64_t bounds[] = {1, 40, 40, 40, 40, 40, 300, 2600};
    const uint64_t bound = choose(m, 64) == 0 ? sizeof value_buffer : bounds[choose(m, 8)];
    const size_t size = choose(m, bound);
    const uint64_t first = choose(m, 256);
    for (size_t i = 0; i < size; i++) {
        value_buffer[i] = (unsigned char)(first + i * 7);
    }
    return size;
}

static kb_put_options choose_options(const model *m) {
    static const uint32_t conditions[] = {0, 0, KB_PUT_IF_ABSENT, KB_PUT_IF_PRESENT};
    kb_put_options options = {sizeof options, .ttl = choose_ttl(m)};
    if (choose(m, 2) == 0) {
        return options;
    }
    options.flags = conditions[choose(m, 4)];
    options.flags |= choose(m, 32) & (KB_PUT_KEEP_TTL | KB_PUT_DEADLINE | KB_PUT_CHARGE);
    options.charge = options.flags & KB_PUT_CHARGE ? choose(m, 3000) : 0;
    if (options.flags & KB_PUT_DEADLINE) {
        options.deadline = choose(m, 6) == 0 ? m->now : deadline_after(m, options.ttl);
        options.ttl = 0;
    } else if ((options.flags & KB_PUT_KEEP_TTL) && choose(m, 4) == 0) {
        options.ttl = 0;
    }
    return options;
}

static int64_t expected_deadline(const model *m, uint32_t id, const kb_put_options *options) {
    if ((options->flags & KB_PUT_KEEP_TTL) && is_live(m, id)) {
        return m->rows[id].deadline;
    }
    return options->flags & KB_PUT_DEADLINE
               ? options->deadline
               : deadline_after(m, options->ttl != 0 ? options->ttl : KB_TTL_FOREVER);
}

/* The status if there is room, and the cause that a live old value is then given. */
static kapasite_status expected_outcome(model *m, uint32_t id, uint32_t flags, int64_t deadline) {
    if ((flags & KB_PUT_IF_ABSENT) && is_live(m, id)) {
        return KAPASITE_NOT_APPLIED;
    }
    if ((flags & KB_PUT_IF_PRESENT) && !is_live(m, id)) {
        return KAPASITE_NOT_FOUND;
    }
    m->target_cause = deadline > m->now ? KB_CAUSE_REPLACED : KB_CAUSE_REMOVED;
    return deadline > m->now ? KAPASITE_OK : KAPASITE_NOT_APPLIED;
}

static bool may_be_refused(const model *m, const row *wanted, size_t bytes_involved) {
    const kb_ttl_config *config = &m->config;
    return (config->flags & KB_TTL_REFUSE_WHEN_FULL) ||
           (config->max_charged_bytes != 0 && wanted->charge > config->max_charged_bytes) ||
           (config->max_bytes != 0 && bytes_involved + 48 * KIB > config->max_bytes);
}

static unsigned char *copy_of(const void *bytes, size_t size) {
    unsigned char *copy = malloc(size + 1);
    require(copy != NULL);
    return memcpy(copy, bytes, size);
}

/* `lender_size` is that of the entry which the key or the value is borrowed from. */
static void put(model *m, key k, const void *value, size_t size, kb_put_options options,
                size_t lender_size) {
    const row wanted = {
        .value = copy_of(value, size),
        .value_size = size,
        .deadline = expected_deadline(m, k.id, &options),
        .charge = options.flags & KB_PUT_CHARGE ? options.charge
                                                : k.size + size + m->config.entry_overhead,
    };
    const kapasite_status expected = expected_outcome(m, k.id, options.flags, wanted.deadline);
    const size_t involved = 2 * k.size + size + m->rows[k.id].value_size + lender_size;
    const uint64_t evicted = m->by_cause[KB_CAUSE_EVICTED];
    const bool was_live = is_live(m, k.id);
    m->target = k.id;
    m->may_evict = expected == KAPASITE_OK && !(m->config.flags & KB_TTL_REFUSE_WHEN_FULL);
    const kapasite_status status =
        options.flags == 0
            ? kb_ttl_store_put(m->store, k.bytes, k.size, value, size, options.ttl)
            : kb_ttl_store_put_with(m->store, k.bytes, k.size, value, size, &options);
    if (status == KAPASITE_OK) {
        require(expected == KAPASITE_OK && m->rows[k.id].value == NULL);
        m->rows[k.id] = wanted;
        return;
    }
    free(wanted.value);
    const bool removes = m->target_cause == KB_CAUSE_REMOVED;
    require(is_live(m, k.id) == (was_live && !removes));
    require(status == KAPASITE_ERR_NO_MEMORY || m->by_cause[KB_CAUSE_EVICTED] == evicted);
    require(status == expected ||
            (expected == KAPASITE_OK && status == KAPASITE_ERR_NO_MEMORY &&
             m->memory.calls >= m->memory.fail_call && m->memory.fail_call != 0) ||
            (expected == KAPASITE_OK && status == KAPASITE_ERR_LIMIT &&
             may_be_refused(m, &wanted, involved)));
}

static void do_put(model *m) {
    const key k = choose_key(m);
    const size_t size = choose_value(m);
    put(m, k, value_buffer, size, choose_options(m), 0);
}

/* Small entries by the hundred, so that the index splits and the wheel's pool grows. */
static void do_many_puts(model *m) {
    const kb_put_options options = {sizeof options, .ttl = choose_ticks(m)};
    const uint64_t first = choose(m, m->keys), count = choose(m, m->keys), size = choose(m, 24);
    for (uint64_t i = 0; i < count; i++) {
        put(m, spell((uint32_t)((first + i) % m->keys), key_buffer), value_buffer, size, options,
            0);
    }
}

static void count_read(model *m, uint32_t id, kapasite_status status, const void *value,
                       size_t size) {
    if (status == KAPASITE_OK) {
        require(is_live(m, id));
        require_value(&m->rows[id], value, size);
        m->hits++;
    } else {
        require(status == KAPASITE_NOT_FOUND && m->rows[id].value == NULL);
        require(value == NULL && size == 0);
        m->misses++;
    }
}

static const void *get(model *m, key k, size_t *size) {
    const void *value = m;
    const kapasite_status status = kb_ttl_store_get(m->store, k.bytes, k.size, &value, size);
    count_read(m, k.id, status, value, *size);
    return value;
}

static void do_get(model *m) {
    size_t size = 1;
    get(m, choose_key(m), &size);
}

static void do_put_borrowed_value(model *m) {
    const key lender = choose_key(m);
    size_t size = 0;
    const unsigned char *value = get(m, lender, &size);
    if (value != NULL) {
        const size_t skipped = choose(m, 2) * choose(m, size + 1);
        const key k = choose(m, 3) == 0 ? lender : choose_key(m);
        put(m, k, value + skipped, size - skipped, choose_options(m), lender.size + size);
    }
}

static void do_put_borrowed_key(model *m) {
    const key lender = choose_key(m), k = spell((uint32_t)choose(m, m->keys), value_buffer);
    put(m, lender, k.bytes, k.size, (kb_put_options){.ttl = choose_ticks(m)}, 0);
    size_t size = 0;
    const void *borrowed = get(m, lender, &size);
    if (borrowed != NULL && size == k.size && memcmp(borrowed, k.bytes, size) == 0) {
        m->target_cause = KB_CAUSE_NONE;
        const size_t value_size = choose_value(m);
        put(m, (key){borrowed, size, k.id}, value_buffer, value_size, choose_options(m),
            lender.size + size);
    }
}

static void do_get_extend(model *m) {
    const key k = choose_key(m);
    const int64_t ttl = choose_ttl(m);
    const void *value = m;
    size_t size = 1;
    const kapasite_status status =
        kb_ttl_store_get_extend(m->store, k.bytes, k.size, ttl, &value, &size);
    count_read(m, k.id, status, value, size);
    if (status == KAPASITE_OK && deadline_after(m, ttl) > m->rows[k.id].deadline) {
        m->rows[k.id].deadline = deadline_after(m, ttl);
    }
}

static void do_get_extend_until(model *m) {
    const key k = choose_key(m);
    const int64_t ttl = choose_ttl(m);
    const int64_t latest = choose(m, 6) == 0 ? m->now : deadline_after(m, choose_ttl(m));
    const void *value = m;
    size_t size = 1;
    m->target = k.id;
    m->target_cause = latest > m->now ? KB_CAUSE_NONE : KB_CAUSE_REMOVED;
    const kapasite_status status =
        kb_ttl_store_get_extend_until(m->store, k.bytes, k.size, ttl, latest, &value, &size);
    count_read(m, k.id, status, value, size);
    if (status == KAPASITE_OK) {
        int64_t *deadline = &m->rows[k.id].deadline;
        *deadline = deadline_after(m, ttl) > *deadline ? deadline_after(m, ttl) : *deadline;
        *deadline = latest < *deadline ? latest : *deadline;
        require(is_live(m, k.id));
    }
}

static void do_get_entry(model *m) {
    const key k = choose_key(m);
    kb_entry entry;
    const kapasite_status status =
        kb_ttl_store_get_entry(m->store, k.bytes, k.size, &entry, sizeof entry);
    count_read(m, k.id, status, entry.value, entry.value_size);
    if (status == KAPASITE_OK) {
        require_entry(m, &entry);
    }
}

static void do_update(model *m) {
    const key k = choose_key(m);
    void *value = m;
    size_t size = 1;
    const kapasite_status status = kb_ttl_store_update(m->store, k.bytes, k.size, &value, &size);
    count_read(m, k.id, status, value, size);
    if (size > 0) {
        ((unsigned char *)value)[size - 1] = ++m->rows[k.id].value[size - 1];
    }
}

static void do_get_many(model *m) {
    enum {
        MOST = 40
    };
    static unsigned char buffers[MOST][KB_MAX_KEY_SIZE];
    kb_lookup lookups[MOST];
    uint32_t ids[MOST];
    const size_t count = choose(m, MOST + 1);
    for (size_t i = 0; i < count; i++) {
        ids[i] = (uint32_t)choose(m, m->keys);
        lookups[i] = (kb_lookup){buffers[i], spell(ids[i], buffers[i]).size, m, 1};
    }
    assert_ok(kb_ttl_store_get_many(m->store, lookups, count, sizeof *lookups));
    for (size_t i = 0; i < count; i++) {
        count_read(m, ids[i], lookups[i].value != NULL ? KAPASITE_OK : KAPASITE_NOT_FOUND,
                   lookups[i].value, lookups[i].value_size);
    }
}

static void do_peek(model *m) {
    const key k = choose_key(m);
    kb_entry entry;
    const kapasite_status status =
        kb_ttl_store_peek(m->store, k.bytes, k.size, &entry, sizeof entry);
    require(status == (is_live(m, k.id) ? KAPASITE_OK : KAPASITE_NOT_FOUND));
    if (status == KAPASITE_OK) {
        require_entry(m, &entry);
    }
}

static void set_ttl(model *m, key k, int64_t ttl, uint32_t when) {
    row *held = &m->rows[k.id];
    const int64_t deadline = ttl > 0 ? deadline_after(m, ttl) : m->now;
    const bool permanent = held->deadline == KB_TTL_FOREVER;
    const bool refused = ((when & KB_IF_NO_TTL) && !permanent) ||
                         ((when & KB_IF_HAS_TTL) && permanent) ||
                         ((when & KB_IF_LATER) && deadline <= held->deadline) ||
                         ((when & KB_IF_EARLIER) && deadline >= held->deadline);
    const kapasite_status expected = !is_live(m, k.id) ? KAPASITE_NOT_FOUND
                                     : refused         ? KAPASITE_NOT_APPLIED
                                                       : KAPASITE_OK;
    m->target = k.id;
    m->target_cause = expected == KAPASITE_OK && ttl <= 0 ? KB_CAUSE_REMOVED : KB_CAUSE_NONE;
    require(expected == (ttl == 0 && when == 0
                             ? kb_ttl_store_remove(m->store, k.bytes, k.size)
                             : kb_ttl_store_set_ttl(m->store, k.bytes, k.size, ttl, when)));
    if (expected == KAPASITE_OK) {
        require((held->value == NULL) == (ttl <= 0));
        held->deadline = ttl > 0 ? deadline : 0;
    }
}

static void do_set_ttl(model *m) {
    static const uint32_t conditions[] = {
        0, KB_IF_NO_TTL, KB_IF_HAS_TTL, KB_IF_LATER, KB_IF_EARLIER, KB_IF_HAS_TTL | KB_IF_EARLIER};
    const key k = choose_key(m);
    const int64_t ttl = choose(m, 5) == 0 ? -(int64_t)choose(m, 3) : choose_ttl(m);
    set_ttl(m, k, ttl, conditions[choose(m, COUNT_OF(conditions))]);
}

static void do_remove(model *m) {
    set_ttl(m, choose_key(m), 0, 0);
}

static void do_move_clock(model *m) {
    const int64_t later = deadline_after(m, choose_ticks(m) / 4);
    m->now = m->clock_reading = later < KB_TTL_FOREVER ? later : m->now;
    if (m->config.clock == NULL) {
        assert_ok(kb_ttl_store_set_time(m->store, m->now));
        return;
    }
    int64_t told = 0;
    assert_ok(kb_ttl_store_now(m->store, &told));
    require(told == m->now);
    m->clock_reading -= (int64_t)choose(m, 1000);
}

static bool is_over_limit(const model *m, const kb_ttl_stats *stats) {
    return stats->held_entries > or_no_limit(m->config.max_entries) ||
           stats->held_bytes > or_no_limit(m->config.max_charged_bytes) ||
           stats->allocated_bytes > or_no_limit(m->config.max_bytes);
}

static void do_sweep(model *m) {
    const uint64_t budget = choose(m, 4) == 0 ? KB_TTL_NO_BUDGET : 1 + choose(m, 300);
    const kb_ttl_stats before = stats_of(m->store);
    m->may_evict = is_over_limit(m, &before) && !(m->config.flags & KB_TTL_REFUSE_WHEN_FULL);
    const kapasite_status status = kb_ttl_store_sweep(m->store, budget);
    const kb_ttl_stats after = stats_of(m->store);
    const uint64_t work = after.sweep_examined - before.sweep_examined + after.compaction_work -
                          before.compaction_work;
    require(status == KAPASITE_OK || status == KAPASITE_AGAIN);
    require(m->may_evict ? after.evicted - before.evicted <= budget
                         : work == budget || (status == KAPASITE_OK && work < budget));
    if (status == KAPASITE_OK) {
        m->has_new_limits = false;
        require(!m->may_evict || !is_over_limit(m, &after));
        require(next_sweep_of(m->store) > m->now);
        require(m->config.expiry != KB_EXPIRY_ORDERED || expected_census(m, 0).dead_entries == 0);
    }
}

/* Removes some entries and sweeps as it goes. */
static void do_walk(model *m) {
    kb_entry_iter *iter = NULL;
    m->memory.fail_call = 0;
    assert_ok(kb_entry_iter_create(m->store, &iter));
    const uint64_t removing = choose(m, 5);
    bool seen[MAX_KEYS] = {false};
    uint64_t count = 0;
    for (kb_entry entry; kb_entry_iter_next(iter, &entry, sizeof entry) == KAPASITE_OK; count++) {
        const uint32_t id = id_of(&entry);
        require(is_live(m, id) && !seen[id]);
        require_entry(m, &entry);
        seen[id] = true;
        if (count % 4 < removing) {
            set_ttl(m, (key){entry.key, entry.key_size, id}, 0, 0);
        }
        if (count % 100 == 99) {
            do_sweep(m);
        }
    }
    for (uint32_t id = 0; id < m->keys; id++) {
        require(seen[id] || !is_live(m, id));
    }
    kb_entry_iter_destroy(iter);
    m->memory.peak_bytes = m->memory.bytes; /* an iterator lies outside the cap */
}

static uint32_t visit_entry(void *context, const kb_entry *entry) {
    model *m = context;
    const uint32_t id = id_of(entry);
    require(is_live(m, id) && !m->seen[id]);
    require_entry(m, entry);
    m->seen[id] = true;
    const bool removes = choose(m, 16) == 15;
    m->target = id;
    m->target_cause = removes ? KB_CAUSE_REMOVED : KB_CAUSE_NONE;
    return removes ? KB_REMOVE : KB_KEEP;
}

/* One step of a scan, which goes on among all the other calls. */
static void do_scan(model *m) {
    for (uint32_t id = 0; m->cursor == 0 && id < m->keys; id++) {
        m->seen[id] = false;
        m->lasted[id] = is_live(m, id);
    }
    const kapasite_status status =
        kb_ttl_store_scan(m->store, &m->cursor, 1 + choose(m, m->keys / 2), visit_entry, m);
    require(status == (m->cursor != 0 ? KAPASITE_AGAIN : KAPASITE_OK));
    for (uint32_t id = 0; m->cursor == 0 && id < m->keys; id++) {
        require(m->seen[id] || !m->lasted[id] || !is_live(m, id));
    }
}

static void choose_limits(model *m) {
    const uint64_t kinds = choose(m, 8);
    m->config.max_entries = kinds % 4 == 3 ? 1 + choose(m, m->keys) : 0;
    m->config.max_charged_bytes = kinds % 4 == 2 ? 1 + choose(m, 100000) : 0;
    m->config.max_bytes = kinds & 4 ? KB_MIN_MAX_BYTES + choose(m, 300 * KIB) : 0;
}

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static void note_most_allowed(model *m) {
    const kb_ttl_stats s = stats_of(m->store);
    m->most_entries = larger(or_no_limit(m->config.max_entries), s.held_entries);
    m->most_charged = larger(or_no_limit(m->config.max_charged_bytes), s.held_bytes);
    m->most_bytes = larger(or_no_limit(m->config.max_bytes), s.allocated_bytes);
    m->memory.peak_bytes = m->memory.bytes;
}

static void do_set_limits(model *m) {
    choose_limits(m);
    const kb_ttl_limits limits = {sizeof limits, 0, m->config.max_entries, m->config.max_bytes,
                                  m->config.max_charged_bytes};
    assert_ok(kb_ttl_store_set_limits(m->store, &limits));
    m->has_new_limits = true;
}

static void do_clear(model *m) {
    m->clearing = true;
    assert_ok(kb_ttl_store_clear(m->store));
    require(stats_of(m->store).held_entries == 0);
    memset(m->seen, 0, sizeof m->seen); /* the order of the rest of a scan may change */
}

static void do_census(model *m) {
    require_census(m, choose(m, 2) == 0 ? 0 : choose_ttl(m));
}

static void require_next_sweep_in_time(const model *m) {
    const int64_t due = next_sweep_of(m->store);
    require(due >= m->now);
    require(m->config.expiry != KB_EXPIRY_LAZY || due == KB_TTL_FOREVER || m->has_new_limits);
    for (uint32_t id = 0; m->config.expiry == KB_EXPIRY_ORDERED && id < m->keys; id++) {
        require(m->rows[id].value == NULL || due <= m->rows[id].deadline || due == m->now);
    }
}

static void require_counters(const model *m) {
    const kb_ttl_stats s = stats_of(m->store);
    const kb_ttl_census held = expected_census(m, 0);
    const uint64_t expired = s.expired_on_access + s.expired_by_sweep + s.expired_at_limit;
    require(s.held_entries == held.live_entries + held.dead_entries);
    require(s.held_bytes == held.live_bytes + held.dead_bytes);
    require(s.hits == m->hits && s.misses == m->misses && s.allocated_bytes == m->memory.bytes);
    require(expired == m->by_cause[KB_CAUSE_EXPIRED] && s.evicted == m->by_cause[KB_CAUSE_EVICTED]);
    require(s.replaced == m->by_cause[KB_CAUSE_REPLACED]);
    require(s.removed == m->by_cause[KB_CAUSE_REMOVED]);
    require(s.puts == s.held_entries + expired + s.replaced + s.removed + s.evicted + s.cleared);
    require(m->lag == UINT64_MAX || m->lag == s.access_lag_sum + s.sweep_lag_sum + s.limit_lag_sum);
    require(s.held_entries <= m->most_entries && s.held_bytes <= m->most_charged);
    require(m->memory.peak_bytes <= m->most_bytes && s.avoidable_misses <= s.misses);
}

static void step(model *m) {
    static const struct {
        void (*call)(model *);
        uint64_t weight;
    } calls[] = {
        {do_put, 60},
        {do_put_borrowed_value, 20},
        {do_put_borrowed_key, 10},
        {do_many_puts, 3},
        {do_get, 20},
        {do_get_entry, 5},
        {do_get_extend, 9},
        {do_get_extend_until, 6},
        {do_update, 10},
        {do_get_many, 5},
        {do_peek, 8},
        {do_set_ttl, 25},
        {do_remove, 10},
        {do_walk, 3},
        {do_sweep, 25},
        {do_move_clock, 20},
        {do_census, 6},
        {do_scan, 8},
        {do_set_limits, 2},
        {do_clear, 1},
    };
    size_t chosen = 0;
    for (uint64_t draw = choose(m, 256); draw >= calls[chosen].weight; chosen++) {
        draw -= calls[chosen].weight;
    }
    m->target = NO_KEY;
    m->target_cause = KB_CAUSE_NONE;
    m->may_evict = m->clearing = false;
    m->memory.fail_call = choose(m, 16) == 15 ? m->memory.calls + 1 + choose(m, 3) : 0;
    note_most_allowed(m);
    calls[chosen].call(m);
    check_invariants(m->store);
    require_counters(m);
    require_next_sweep_in_time(m);
}

static int64_t read_clock(void *context) {
    return ((const model *)context)->clock_reading;
}

static void choose_config(model *m, uint32_t policy) {
    static const uint32_t key_counts[] = {6, 60, 700, MAX_KEYS};
    const uint64_t features = choose(m, 256);
    m->keys = key_counts[choose(m, COUNT_OF(key_counts))];
    m->config = (kb_ttl_config){.expiry = policy,
                                .on_removal = hear_removal,
                                .removal_context = m,
                                .clock_context = m,
                                .allocator = &m->memory.hooks};
    m->config.hash_seed = m->config.seed = choose(m, 256);
    m->config.entry_overhead = features & 1 ? 64 : 0;
    m->config.flags = features % 8 >= 6 ? KB_TTL_REFUSE_WHEN_FULL : 0;
    choose_limits(m);
    m->config.clock = features & 64 ? read_clock : NULL;
    m->now = m->clock_reading = features >= 192 ? INT64_MIN + 2000 : 0;
}

kb_ttl_stats run_against_model(choices from, uint32_t policy) {
    static model m;
    m = (model){.from = from};
    counting_allocator_start(&m.memory);
    choose_config(&m, policy);
    m.store = open_store(m.config);
    do_move_clock(&m);
    while (from.more(from.context)) {
        step(&m);
    }
    const kb_ttl_stats stats = stats_of(m.store);
    m.target = NO_KEY;
    m.clearing = true;
    kb_ttl_store_destroy(m.store);
    const kb_ttl_census left = expected_census(&m, 0);
    require(m.memory.bytes == 0 && left.live_entries + left.dead_entries == 0);
    return stats;
}
