#include "replay/feed.h"

#include "core/arithmetic.h"
#include "core/assert.h"
#include "core/compiler.h"
#include "core/xxh3.h"

#include <string.h>

#define MOST_MEMBERS (UINT64_C(1) << 32)

enum {
    MOST_ENTRY_OVERHEAD = 1 << 30,
    RECORDED_OUTCOMES = KB_OPERATION_HIT | KB_OPERATION_MISSED,
    KNOWN_OPERATION_FLAGS = KB_OPERATION_KEY_BYTES | RECORDED_OUTCOMES | KB_OPERATION_MEMBER_TTLS
};

kapasite_fault kb_check_replayed_cache(const kb_replay_config *config) {
    const kb_footprint_model *footprint = kb_footprint_model_of(config->footprint);
    if (config->eviction > KB_EVICTION_LRU) {
        return kapasite_unsupported("eviction: is unknown, or needs a newer library");
    }
    if (footprint == NULL) {
        return kapasite_unsupported("footprint: is unknown, or needs a newer library");
    }
    if (config->reserved_pointer != NULL) {
        return kapasite_unsupported("reserved_pointer: must be NULL");
    }
    if (config->entry_overhead > MOST_ENTRY_OVERHEAD) {
        return kapasite_invalid("entry_overhead: must be at most 2^30");
    }
    if (config->max_bytes != 0 && config->max_bytes <= footprint->fixed_bytes) {
        return kapasite_invalid("max_bytes: must be above the footprint's fixed cost");
    }
    if (config->fixed_ttl < 0) {
        return kapasite_invalid("fixed_ttl: must not be negative");
    }
    if (config->max_ttl < 0) {
        return kapasite_invalid("max_ttl: must not be negative");
    }
    if (config->sweep_period < 0 || config->sweep_period > KB_MOST_TRACE_TIME) {
        return kapasite_invalid("sweep_period: must be from 0 to 2^60");
    }
    return kapasite_allocator_check(config->allocator);
}

void *kb_feed_new(const kb_replay_config *config, size_t size, void (*apply_batch)(kb_feed *feed)) {
    KAPASITE_ASSERT(size >= sizeof(kb_feed));
    kapasite_arena arena = kapasite_arena_start(config->allocator);
    kb_feed *feed = kapasite_arena_take(&arena, 1, size);
    if (feed != NULL) {
        feed->arena = arena;
        feed->footprint = kb_footprint_model_of(config->footprint);
        feed->entry_overhead = config->entry_overhead;
        feed->seed = config->seed;
        feed->takes_database_flushes = config->flags & KB_REPLAY_DATABASES;
        feed->apply_batch = apply_batch;
    }
    return feed;
}

kapasite_status kb_feed_enter(kb_feed *feed) {
    if (feed->is_busy) {
        return KAPASITE_ERR_REENTRY;
    }
    feed->is_busy = kapasite_arena_ok(&feed->arena);
    return feed->arena.status;
}

bool kb_feed_leave(kb_feed *feed) {
    KAPASITE_ASSERT(feed->is_busy);
    feed->is_busy = false;
    return feed->is_doomed;
}

bool kb_feed_may_close(kb_feed *feed) {
    feed->is_doomed = feed->is_busy;
    feed->is_busy = true;
    return !feed->is_doomed;
}

kapasite_status kb_feed_set_time(kb_feed *feed, int64_t time) {
    if (time > KB_MOST_TRACE_TIME || time < -KB_MOST_TRACE_TIME) {
        return KAPASITE_ERR_INVALID;
    }
    if (!feed->has_started) {
        feed->origin = time;
        feed->has_started = true;
    }
    if (time - feed->origin > feed->now) {
        feed->now = time - feed->origin;
    }
    return KAPASITE_OK;
}

static bool has_both(uint32_t bits, uint32_t pair) {
    return (bits & pair) == pair;
}

static kapasite_status check_conditions(uint32_t kind, uint32_t conditions) {
    uint32_t known = KB_PUT_IF_ABSENT | KB_PUT_IF_PRESENT | KB_PUT_KEEP_TTL;
    bool clash = has_both(conditions, KB_PUT_IF_ABSENT | KB_PUT_IF_PRESENT);
    if (kind == KB_OP_SET_TTL) {
        known = KB_IF_NO_TTL | KB_IF_HAS_TTL | KB_IF_LATER | KB_IF_EARLIER;
        clash = has_both(conditions, KB_IF_LATER | KB_IF_EARLIER) ||
                ((conditions & KB_IF_NO_TTL) && conditions != KB_IF_NO_TTL);
    }
    if (conditions > known) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    return clash ? KAPASITE_ERR_INVALID : KAPASITE_OK;
}

static kapasite_status check_operation(const kb_feed *feed, const kb_operation *given) {
    if (given->kind > KB_OP_FLUSH_ALL || given->flags > KNOWN_OPERATION_FLAGS ||
        given->value_type > KB_VALUE_STREAM) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    if ((given->key == NULL && given->key_size != 0) || has_both(given->flags, RECORDED_OUTCOMES) ||
        (given->kind == KB_OP_FLUSH_DATABASE && !feed->takes_database_flushes)) {
        return KAPASITE_ERR_INVALID;
    }
    if (given->key_size > KB_MAX_KEY_SIZE || given->database >= KB_MAX_DATABASES ||
        given->key_bytes > KB_MAX_ITEM_BYTES || given->value_bytes > KB_MAX_ITEM_BYTES ||
        given->encoded_bytes > KB_MAX_ITEM_BYTES || given->members > MOST_MEMBERS ||
        given->repeats > KB_MAX_REPEATS) {
        return KAPASITE_ERR_LIMIT;
    }
    return given->conditions == 0 ? KAPASITE_OK : check_conditions(given->kind, given->conditions);
}

static KAPASITE_INLINE_CALLEES kb_digest digest_of(const kb_operation *given, uint64_t seed) {
    const XXH128_hash_t hash = XXH3_128bits_withSeed(given->key != NULL ? given->key : "",
                                                     given->key_size, seed + given->database);
    return (kb_digest){hash.low64, (uint32_t)hash.high64, (uint16_t)(hash.high64 >> 32),
                       (uint16_t)given->database};
}

static void set_charges(const kb_feed *feed, const kb_operation *given, kb_trace_event *event) {
    const kb_footprint_model *footprint = feed->footprint;
    uint64_t key = given->flags & KB_OPERATION_KEY_BYTES ? given->key_bytes : given->key_size;
    const bool is_untold = given->kind == KB_OP_READ && given->value_bytes == 0;
    uint64_t value = is_untold ? feed->untold_value_bytes : given->value_bytes;
    if (footprint->entry_bytes != NULL) {
        const kb_item_shape item = {.key_bytes = key,
                                    .value_bytes = value,
                                    .members = given->members,
                                    .encoded_bytes = given->encoded_bytes,
                                    .value_type = given->value_type,
                                    .longest_member = given->longest_member,
                                    .has_member_ttls = given->flags & KB_OPERATION_MEMBER_TTLS};
        /* No value is cheaper than an integer. */
        key = footprint->entry_bytes(
            footprint, &(kb_item_shape){.key_bytes = key, .value_type = KB_VALUE_INTEGER});
        const uint64_t whole = footprint->entry_bytes(footprint, &item);
        KAPASITE_ASSERT(whole >= key);
        value = whole - key;
    }
    if (given->kind == KB_OP_APPEND) {
        value = given->value_bytes > KB_MAX_ITEM_BYTES / event->repeats
                    ? KB_MAX_ITEM_BYTES
                    : given->value_bytes * event->repeats;
        event->conditions |= KB_PUT_KEEP_TTL;
    }
    event->key_charge = key + feed->entry_overhead;
    event->value_charge = value;
}

kapasite_status kb_feed_add(kb_feed *feed, const kb_operation *operations, size_t count,
                            size_t operation_size) {
    if (count != 0 &&
        (operations == NULL || operation_size < offsetof(kb_operation, encoded_bytes))) {
        return KAPASITE_ERR_INVALID;
    }
    for (size_t i = 0; i < count; i++) {
        const void *element = (const unsigned char *)operations + i * operation_size;
        const kb_operation *given = element;
        kb_operation copy;
        if (KAPASITE_UNLIKELY(operation_size != sizeof copy)) {
            if (!kapasite_copy_known(&copy, sizeof copy, element, operation_size)) {
                return KAPASITE_ERR_UNSUPPORTED;
            }
            given = &copy;
        }
        const kapasite_status status = check_operation(feed, given);
        if (KAPASITE_UNLIKELY(status != KAPASITE_OK)) {
            return status;
        }
        kb_key_name *name = &feed->names[feed->batch_count];
        name->size = (uint8_t)kapasite_min(given->key_size, sizeof name->bytes);
        memcpy(name->bytes, given->key != NULL ? given->key : "", name->size);
        kb_trace_event *event = &feed->batch[feed->batch_count++];
        *event = (kb_trace_event){.key = digest_of(given, feed->seed),
                                  .time = feed->now,
                                  .ttl = given->ttl,
                                  .repeats = given->repeats != 0 ? (uint32_t)given->repeats : 1,
                                  .kind = (uint8_t)given->kind,
                                  .conditions = (uint8_t)given->conditions,
                                  .flags = (uint8_t)given->flags,
                                  .is_sized = given->value_bytes != 0};
        set_charges(feed, given, event);
        if (feed->batch_count == KB_FEED_BATCH && kb_feed_drain(feed) != KAPASITE_OK) {
            break;
        }
    }
    return feed->arena.status;
}

kapasite_status kb_feed_drain(kb_feed *feed) {
    KAPASITE_ASSERT(feed->is_busy);
    if (feed->batch_count != 0) {
        feed->apply_batch(feed);
        feed->batch_count = 0;
    }
    return feed->arena.status;
}

kb_ttl_store *kb_trace_store_new(kapasite_arena *arena, kb_ttl_config config) {
    /* Left to itself, a large store takes pages from the operating system, which beats malloc. */
    const bool has_default =
        arena->allocator.allocate == kapasite_allocator_or_default(NULL).allocate;
    config.struct_size = sizeof config;
    config.flags = KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH;
    config.allocator = has_default ? NULL : &arena->allocator;
    KAPASITE_ASSERT(kb_ttl_config_check(&config) == NULL);
    kb_ttl_store *store = NULL;
    kb_trace_store_ok(arena, kb_ttl_store_create(&config, &store));
    return store;
}
