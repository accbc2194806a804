/* The snapshot format, which docs/snapshots.md specifies. What is here can never change.
 *
 * A snapshot is a chain of **parts**, each followed by its checksum, which the checksum before it
 * seeds. So a part can be neither changed, moved, dropped nor taken from another snapshot:
 *
 *     header, (size, entries)..., 0, count
 *
 * A size is a part of its own, so that it is known to be sound before it is followed. */
#ifndef KAPASITE_SNAPSHOT_FORMAT_H
#define KAPASITE_SNAPSHOT_FORMAT_H

#include "ttl/index/hash.h"

#include <kapasite/snapshot.h>

#define KB_SNAPSHOT_MAGIC "\x89KAPSN\r\n"

enum {
    KB_SNAPSHOT_VERSION = 1,
    KB_MAGIC_SIZE = 8,
    KB_HEADER_SIZE = 24, /* the magic; the version under the flags; the wall time */
    KB_NUMBER_SIZE = 8,  /* of a checksum, a block's size or the count */
    KB_MAX_VARINT_SIZE = 10,
    KB_MAX_LEAD_SIZE = 4 * KB_MAX_VARINT_SIZE, /* the numbers before an entry's key */
    KB_MAX_BLOCK_SIZE = KB_MAX_LEAD_SIZE + KB_MAX_KEY_SIZE + KB_MAX_VALUE_SIZE,
    KB_SNAPSHOT_BUFFER_SIZE = 65536,
};

/* An entry as a snapshot holds it. */
typedef struct kb_saved {
    kb_bytes key, value;
    int64_t time_left; /* at least 1, or KB_TTL_FOREVER */
    uint64_t charge;
    bool has_charge;
} kb_saved;

static inline __attribute__((nonnull)) uint64_t kb_checksum(const unsigned char *part, size_t size,
                                                            uint64_t previous) {
    return XXH64(part, size, previous);
}

static inline unsigned char *kb_put_number(unsigned char *at, uint64_t number) {
    for (int i = 0; i < KB_NUMBER_SIZE; i++) {
        at[i] = (unsigned char)(number >> 8 * i);
    }
    return at + KB_NUMBER_SIZE;
}

static inline unsigned char *kb_put_varint(unsigned char *at, uint64_t number) {
    for (; number >= 0x80; number >>= 7) {
        *at++ = (unsigned char)(number | 0x80);
    }
    *at = (unsigned char)number;
    return at + 1;
}

/* Writes the numbers that precede the key, and returns their end. */
static KAPASITE_ALWAYS_INLINE unsigned char *kb_put_lead(unsigned char *at, const kb_saved *entry) {
    at = kb_put_varint(at, (uint64_t)entry->key.size << 1 | entry->has_charge);
    at = kb_put_varint(at, entry->value.size);
    at = kb_put_varint(at, entry->time_left == KB_TTL_FOREVER ? 0 : (uint64_t)entry->time_left);
    return entry->has_charge ? kb_put_varint(at, entry->charge) : at;
}

static inline kb_bytes kb_take_bytes(kb_bytes *rest, size_t size) {
    const kb_bytes taken = {rest->data, size};
    *rest = (kb_bytes){rest->data + size, rest->size - size};
    return taken;
}

/* False if it is cut short or passes 64 bits. */
static KAPASITE_ALWAYS_INLINE bool kb_take_varint(kb_bytes *rest, uint64_t *number) {
    *number = 0;
    for (uint32_t shift = 0; rest->size > 0 && shift < 64; shift += 7) {
        const uint64_t byte = *kb_take_bytes(rest, 1).data;
        *number |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            return shift < 63 || byte <= 1;
        }
    }
    return false;
}

/* False if `rest` does not start with a whole entry within the limits. */
static KAPASITE_ALWAYS_INLINE bool kb_take_entry(kb_bytes *rest, kb_saved *entry) {
    uint64_t key_field = 0, value_size = 0, time_left = 0, charge = 0;
    if (!kb_take_varint(rest, &key_field) || !kb_take_varint(rest, &value_size) ||
        !kb_take_varint(rest, &time_left) || (key_field & 1 && !kb_take_varint(rest, &charge))) {
        return false;
    }
    const uint64_t key_size = key_field >> 1;
    if (key_size > KB_MAX_KEY_SIZE || value_size > KB_MAX_VALUE_SIZE ||
        key_size + value_size > rest->size || time_left >= KB_TTL_FOREVER) {
        return false;
    }
    entry->key = kb_take_bytes(rest, (size_t)key_size);
    entry->value = kb_take_bytes(rest, (size_t)value_size);
    entry->time_left = time_left == 0 ? KB_TTL_FOREVER : (int64_t)time_left;
    entry->charge = charge;
    entry->has_charge = key_field & 1;
    return true;
}

#endif
