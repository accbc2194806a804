/* How an entry lies in memory.
 *
 * A record is a 16-byte header and a body: the key, the value and, if the put named one, the
 * charge, each padded to 8 bytes. A body too large for a slab is "spilled" into a block of its
 * own, and the record holds a pointer to that. So every entry has a small record in a slab. */
#ifndef KAPASITE_TTL_RECORD_H
#define KAPASITE_TTL_RECORD_H

#include "ttl/storage/bytes.h"

#include <kapasite/ttl_entry.h>

#include <stdatomic.h>

enum {
    KB_WORD = 8,
    KB_MAX_RECORD_SIZE = 2048,
    KB_INLINE_SIZE_MASK = 0x7ff,
    KB_STANDING_MASK = 7,
};

/* Where an entry stands with eviction, whose headers explain the words. A use that counts adds 1,
 * or proves a late entry. */
typedef enum kb_standing {
    KB_NO_CREDIT,
    KB_SOME_CREDIT,
    KB_FULL_CREDIT,
    KB_LATE, /* from here on it is on probation, and its slot is in the line */
    KB_YOUNG,
    KB_YOUNG_READ,
    KB_UNPROVEN,
    KB_PROVEN,
} kb_standing;

typedef struct kb_record {
    int64_t deadline;
    uint32_t position;        /* in the expiry policy's pages; when vacant, the next vacancy */
    unsigned key_size : 11;   /* 0 if spilled */
    unsigned standing : 3;    /* a kb_standing */
    unsigned spilled : 1;     /* the body is a pointer to a kb_spill */
    unsigned vacant : 1;      /* a free slot, not an entry */
    unsigned has_charge : 1;  /* the body ends with a charge */
    unsigned level : 4;       /* of the timing wheel */
    unsigned value_size : 11; /* 0 if spilled */
    unsigned char body[];
} kb_record;

typedef struct kb_spill {
    uint32_t size; /* of the whole block, with any prefix */
    uint32_t key_size, value_size;
    _Atomic uint32_t pins; /* 0 unless a cache has lent the body */
    unsigned char body[];
} kb_spill;

_Static_assert(sizeof(kb_record) == 16 && sizeof(kb_spill) == 16, "bodies are aligned");
_Static_assert(KB_MAX_RECORD_SIZE - sizeof(kb_record) <= KB_INLINE_SIZE_MASK, "inline sizes fit");

static inline size_t kb_padded(size_t size) {
    return (size + KB_WORD - 1) & ~(size_t)(KB_WORD - 1);
}

static inline size_t kb_body_size(size_t key_size, size_t value_size, bool has_charge) {
    return kb_padded(key_size) + kb_padded(value_size) + (has_charge ? sizeof(uint64_t) : 0);
}

static inline size_t kb_record_size(size_t body_size, bool spilled) {
    return sizeof(kb_record) + (spilled ? KB_WORD : body_size);
}

/* Readies a slot for a new entry. It is vacant until that is written. */
static inline void kb_record_reset(kb_record *record, bool is_in_line) {
    static const kb_record plain = {.vacant = true}, late = {.vacant = true, .standing = KB_LATE};
    *record = *(is_in_line ? &late : &plain);
}

static inline kb_spill *kb_record_spill(const kb_record *record) {
    void *spill = NULL;
    memcpy(&spill, record->body, sizeof spill);
    return spill;
}

static inline void kb_record_set_spill(kb_record *record, void *spill) {
    memcpy(record->body, &spill, sizeof spill);
}

/* The parts of a body, wherever it lies. */
typedef struct kb_body {
    unsigned char *key, *value;
    size_t key_size, value_size;
} kb_body;

static inline kb_body kb_body_at(unsigned char *start, size_t key_size, size_t value_size) {
    return (kb_body){start, start + kb_padded(key_size), key_size, value_size};
}

static inline kb_body kb_spill_body(kb_spill *spill) {
    return kb_body_at(spill->body, spill->key_size, spill->value_size);
}

static inline kb_body kb_record_body(kb_record *record) {
    if (KAPASITE_UNLIKELY(record->spilled)) {
        return kb_spill_body(kb_record_spill(record));
    }
    return kb_body_at(record->body, record->key_size, record->value_size);
}

static inline unsigned char *kb_body_charge(kb_body body) {
    return body.value + kb_padded(body.value_size);
}

/* What an entry is charged, unless its put names a charge. */
static inline uint64_t kb_plain_charge(size_t key_size, size_t value_size, uint64_t overhead) {
    return overhead + key_size + value_size;
}

static inline uint64_t kb_body_charged(kb_body body, bool has_charge, uint64_t overhead) {
    return has_charge ? kb_load_word(kb_body_charge(body))
                      : kb_plain_charge(body.key_size, body.value_size, overhead);
}

static inline uint64_t kb_record_charge(kb_record *record, uint64_t overhead) {
    return kb_body_charged(kb_record_body(record), record->has_charge, overhead);
}

static inline kb_bytes kb_record_key(kb_record *record) {
    const kb_body body = kb_record_body(record);
    return (kb_bytes){body.key, body.key_size};
}

static KAPASITE_ALWAYS_INLINE bool kb_record_has_key(kb_record *record, kb_bytes key) {
    const kb_bytes own = kb_record_key(record);
    return own.size == key.size && kb_bytes_match(key, own.data);
}

static inline bool kb_record_is_in_line(const kb_record *record) {
    return record->standing >= KB_LATE;
}

/* Only these have a position in the expiry policy's pages. */
static inline bool kb_record_expires(const kb_record *record) {
    return record->deadline != KB_TTL_FOREVER;
}

#endif
