#include "ttl/cache.h"

#include "ttl/checked.h"

#include <stdlib.h>

enum {
    MOST_SWEEPS_IN_GAP = 2000000
};

static uint64_t greater(uint64_t one, uint64_t other) {
    return one > other ? one : other;
}

static void on_removal(void *context, const kb_entry *entry) {
    cache *held = context;
    ledger_remove(&held->book, entry->deadline, entry->charge);
    held->held_bytes -= entry->charge;
    if (held->by_database) {
        databases_remove(held->by_database, (span){entry->key, entry->key_size});
    }
}

cache *cache_new(const cache_settings *settings, policy expiry, bool has_databases) {
    cache *held = allocate(1, sizeof *held);
    held->expiry = expiry;
    held->store = new_store((kb_ttl_config){.expiry = expiry.expiry,
                                            .sample_size = expiry.sample_size,
                                            .max_entries = settings->max_entries.value,
                                            .max_charged_bytes = settings->max_memory.value,
                                            .seed = settings->seed.value,
                                            .on_removal = on_removal,
                                            .removal_context = held});
    ledger_open(&held->book);
    held->by_database = has_databases ? allocate(1, sizeof *held->by_database) : NULL;
    held->fixed_ttl = settings->ttl.given ? ticks_of(settings->ttl.value) : 0;
    held->max_ttl = settings->max_ttl.given ? ticks_of(settings->max_ttl.value) : KB_TTL_FOREVER;
    held->entry_overhead = settings->entry_overhead.value;
    held->sweep_period = ticks_of(real_or(settings->sweep_every, 1));
    held->next_sweep = expiry.expiry == KB_EXPIRY_LAZY ? KB_TTL_FOREVER : held->sweep_period;
    return held;
}

void cache_free(cache *held) {
    if (held) {
        kb_ttl_store_destroy(held->store);
        ledger_close(&held->book);
        databases_free(held->by_database);
        free(held);
    }
}

kb_ttl_stats cache_stats(const cache *held) {
    kb_ttl_stats stats = {0};
    kb_ttl_store_stats(held->store, &stats, sizeof stats);
    return stats;
}

static void set_clock(cache *held, int64_t now) {
    if (now > held->book.now) {
        kb_ttl_store_set_time(held->store, now);
        ledger_advance(&held->book, now);
    }
}

static void note_dead_peak(cache *held) {
    held->peak_dead_bytes = greater(held->peak_dead_bytes, held->book.dead.bytes);
    held->recent_peak_dead_bytes = greater(held->recent_peak_dead_bytes, held->book.dead.bytes);
}

/* With nothing dead, a sweep is one round that finds nothing. Such sweeps are counted, not run, so
 * that a quiet week in a trace takes no time. */
static void pass_idle_sweeps(cache *held, int64_t until) {
    int64_t next_death = ledger_next_death(&held->book);
    int64_t last_idle = next_death <= until ? next_death - 1 : until;
    int64_t count = (last_idle - held->next_sweep) / held->sweep_period + 1;
    uint64_t work = 0;
    if (held->book.mortal_entries &&
        !__builtin_mul_overflow((uint64_t)count, held->expiry.sample_size, &work)) {
        held->idle_examined += work;
    }
    held->next_sweep += count * held->sweep_period;
}

bool cache_advance(cache *held, int64_t now, problem *why) {
    while (held->next_sweep <= now) {
        /* What dies at the very instant of the sweep that reclaims it was never dead memory. */
        set_clock(held, held->next_sweep - 1);
        note_dead_peak(held);
        set_clock(held, held->next_sweep);
        if (held->book.dead.entries == 0) {
            pass_idle_sweeps(held, now);
            continue;
        }
        if (held->expiry.sample_size && ++held->sweeps_in_gap > MOST_SWEEPS_IN_GAP) {
            return FAIL(why, "the gap before this time is past the limit of 2,000,000 sweeps; "
                             "check the time, or lengthen --sweep-every");
        }
        kb_ttl_store_sweep(held->store, KB_TTL_NO_BUDGET);
        held->next_sweep += held->sweep_period;
    }
    set_clock(held, now);
    note_dead_peak(held);
    return true;
}

void cache_finish(cache *held) {
    if (held->book.now % held->sweep_period != 0) {
        kb_ttl_store_sweep(held->store, KB_TTL_NO_BUDGET);
    }
}

/* The TTL that the what-ifs make of the trace's. One that is already past stays so. */
static int64_t ttl_in_force(const cache *held, int64_t ttl) {
    ttl = held->fixed_ttl && ttl > 0 ? held->fixed_ttl : ttl;
    return ttl < held->max_ttl ? ttl : held->max_ttl;
}

static int64_t deadline_after(const cache *held, int64_t ttl) {
    return ttl >= KB_TTL_FOREVER - held->book.now ? KB_TTL_FOREVER : held->book.now + ttl;
}

static bool peek(const cache *held, span key, kb_entry *entry) {
    return kb_ttl_store_peek(held->store, key.data, key.size, entry, sizeof *entry) == KAPASITE_OK;
}

static bool put(cache *held, span key, uint32_t conditions, int64_t deadline, uint64_t charge) {
    kb_put_options options = {.struct_size = sizeof options,
                              .flags = conditions | KB_PUT_DEADLINE | KB_PUT_CHARGE,
                              .deadline = deadline,
                              .charge = charge};
    if (checked(kb_ttl_store_put_with(held->store, key.data, key.size, NULL, 0, &options)) !=
        KAPASITE_OK) {
        return false;
    }
    ledger_add(&held->book, deadline, charge);
    held->held_bytes += charge;
    held->peak_held_bytes = greater(held->peak_held_bytes, held->held_bytes);
    if (held->by_database) {
        databases_add(held->by_database, key);
    }
    return true;
}

static void apply_write(cache *held, const operation *write, uint64_t repeats) {
    uint32_t conditions = write->conditions & ~(uint32_t)KB_PUT_KEEP_TTL;
    int64_t deadline = deadline_after(held, ttl_in_force(held, write->ttl));
    uint64_t charge = write->key_bytes + held->entry_overhead;
    uint64_t value_bytes = write->value_bytes;
    kb_entry old;
    if ((write->conditions & KB_PUT_KEEP_TTL) && peek(held, write->key, &old)) {
        deadline = old.deadline;
        charge = write->kind == OP_APPEND ? old.charge : charge;
    }
    if (write->kind == OP_APPEND) {
        value_bytes =
            value_bytes > MOST_ITEM_BYTES / repeats ? MOST_ITEM_BYTES : value_bytes * repeats;
    }
    put(held, write->key, conditions, deadline, charge + value_bytes);
}

static bool touch(cache *held, span key) {
    return kb_ttl_store_get(held->store, key.data, key.size, NULL, NULL) == KAPASITE_OK;
}

static bool refill(cache *held, span key, const cache *original) {
    kb_entry entry;
    if (!original || !peek(original, key, &entry)) {
        return false;
    }
    int64_t left =
        entry.deadline == KB_TTL_FOREVER ? KB_TTL_FOREVER : entry.deadline - held->book.now;
    return put(held, key, 0, deadline_after(held, ttl_in_force(held, left)), entry.charge);
}

static void apply_read(cache *held, span key, uint64_t repeats, const cache *original) {
    uint64_t misses = touch(held, key) ? 0 : repeats;
    if (misses && refill(held, key, original)) {
        held->refills++;
        misses = 1;
    }
    held->misses += misses;
    held->hits += repeats - misses;
}

/* The listener hears nothing of a new deadline, so the ledger is told here. */
static void apply_ttl_change(cache *held, const operation *change) {
    kb_entry old;
    bool is_live = peek(held, change->key, &old);
    int64_t ttl = ttl_in_force(held, change->ttl);
    kapasite_status status = kb_ttl_store_set_ttl(held->store, change->key.data, change->key.size,
                                                  ttl, change->conditions);
    if (is_live && status == KAPASITE_OK && ttl > 0) {
        ledger_remove(&held->book, old.deadline, old.charge);
        ledger_add(&held->book, deadline_after(held, ttl), old.charge);
    }
}

void cache_apply(cache *held, const operation *applied, uint64_t repeats, const cache *original) {
    held->sweeps_in_gap = 0;
    switch (applied->kind) {
    case OP_READ:
        apply_read(held, applied->key, repeats, original);
        break;
    case OP_WRITE:
    case OP_APPEND:
    case OP_INCREMENT:
        if (applied->kind != OP_INCREMENT || !touch(held, applied->key)) {
            apply_write(held, applied, repeats);
        }
        break;
    case OP_SET_TTL:
        apply_ttl_change(held, applied);
        break;
    case OP_DELETE:
        kb_ttl_store_remove(held->store, applied->key.data, applied->key.size);
        break;
    case OP_FLUSH_DATABASE:
        databases_flush(held->by_database, applied->key, held->store);
        break;
    case OP_FLUSH_ALL:
        kb_ttl_store_clear(held->store);
        break;
    }
}
