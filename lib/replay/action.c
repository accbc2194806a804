#include "replay/action.h"

#include "core/arithmetic.h"
#include "core/compiler.h"
#include "core/structs.h"
#include "core/xxh3.h"

#define MOST_MEMBERS (UINT64_C(1) << 32)

static kapasite_status check_conditions(uint32_t kind, uint32_t conditions) {
    const uint32_t either = KB_PUT_IF_ABSENT | KB_PUT_IF_PRESENT;
    const uint32_t both_ways = KB_IF_LATER | KB_IF_EARLIER;
    if (kind != KB_OP_SET_TTL) {
        return conditions > (either | KB_PUT_KEEP_TTL) ? KAPASITE_ERR_UNSUPPORTED
               : (conditions & either) == either       ? KAPASITE_ERR_INVALID
                                                       : KAPASITE_OK;
    }
    const bool clash = (conditions & both_ways) == both_ways ||
                       ((conditions & KB_IF_NO_TTL) && conditions != KB_IF_NO_TTL);
    return conditions > (KB_IF_NO_TTL | KB_IF_HAS_TTL | both_ways) ? KAPASITE_ERR_UNSUPPORTED
           : clash                                                 ? KAPASITE_ERR_INVALID
                                                                   : KAPASITE_OK;
}

static kapasite_status check_operation(const kb_operation *given, size_t size) {
    if (given->kind > KB_OP_FLUSH_ALL || given->flags > KB_OPERATION_KEY_BYTES ||
        given->value_type > KB_VALUE_STREAM || !kapasite_is_zero(given + 1, size - sizeof *given)) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    if (given->key == NULL && given->key_size != 0) {
        return KAPASITE_ERR_INVALID;
    }
    if (given->key_size > KB_MAX_KEY_SIZE || given->database >= KB_MAX_DATABASES ||
        given->key_bytes > KB_MAX_ITEM_BYTES || given->value_bytes > KB_MAX_ITEM_BYTES ||
        given->members > MOST_MEMBERS || given->repeats > KB_MAX_REPEATS) {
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

static void set_charges(const kb_intake *intake, const kb_operation *given,
                        kb_replay_action *action) {
    uint64_t key = given->flags & KB_OPERATION_KEY_BYTES ? given->key_bytes : given->key_size;
    const bool is_untold = given->kind == KB_OP_READ && given->value_bytes == 0;
    uint64_t value = is_untold ? intake->untold_value_bytes : given->value_bytes;
    if (intake->footprint->entry_bytes != NULL) {
        const uint64_t whole = intake->footprint->entry_bytes(
            (kb_item_shape){key, value, given->members, given->value_type, given->longest_member});
        /* No value is cheaper than an integer. */
        key = intake->footprint->entry_bytes(
            (kb_item_shape){.key_bytes = key, .value_type = KB_VALUE_INTEGER});
        value = whole - key;
    }
    if (given->kind == KB_OP_APPEND) {
        value = given->value_bytes > KB_MAX_ITEM_BYTES / action->repeats
                    ? KB_MAX_ITEM_BYTES
                    : given->value_bytes * action->repeats;
        action->conditions |= KB_PUT_KEEP_TTL;
    }
    action->key_charge = key + intake->entry_overhead;
    action->value_charge = value;
}

kapasite_status kb_intake_action(const kb_intake *intake, const kb_operation *operations,
                                 size_t index, size_t operation_size, kb_replay_action *action) {
    const void *element = (const unsigned char *)operations + index * operation_size;
    const kb_operation *given = element;
    const kapasite_status status = check_operation(given, operation_size);
    if (KAPASITE_UNLIKELY(status != KAPASITE_OK)) {
        return status;
    }
    *action = (kb_replay_action){.key = digest_of(given, intake->seed),
                                 .time = intake->now,
                                 .ttl = given->ttl,
                                 .repeats = given->repeats != 0 ? (uint32_t)given->repeats : 1,
                                 .kind = (uint8_t)given->kind,
                                 .conditions = (uint8_t)given->conditions,
                                 .tells_size = given->value_bytes != 0};
    set_charges(intake, given, action);
    return KAPASITE_OK;
}
