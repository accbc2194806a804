/* How an entry lies in memory.
 *
 * A record is a 16-byte header and a body. The body is the key and the value, each padded to 8
 * bytes, and then a **trailer**: the charge, if the put named one, and the times of an entry that
 * can go stale. A key and value too large for a slab are **spilled** into a block of their own, and
 * a kb_stub takes their place. So every entry has a small record in a slab.
 *
 * A cache's readers see all of a record but `position` without a lock (core/racy.h). */
#ifndef KAPASITE_TTL_STORAGE_RECORD_H
#define KAPASITE_TTL_STORAGE_RECORD_H

#include "ttl/storage/bytes.h"
#include "ttl/storage/memory.h"

enum {
    KB_WORD = 8,
    KB_MAX_RECORD_SIZE = 2048,
    KB_SIZE_MASK = 0x7ff,
    KB_SPILLED = KB_SIZE_MASK, /* as a key's size */
    KB_STANDING_MASK = 7,
};

/* Where an entry stands with eviction, whose headers explain the words. */
typedef enum kb_standing {
    KB_NO_CREDIT,
    KB_SOME_CREDIT,
    KB_FULL_CREDIT,
    KB_LATE, /* from here on it is on probation, and its slot is in the queue */
    KB_YOUNG,
    KB_YOUNG_READ,
    KB_UNPROVEN,
    KB_PROVEN,
} kb_standing;

typedef union kb_header {
    uint32_t word;
    struct {
        unsigned key_size : 11;
        unsigned standing : 3; /* a kb_standing */
        unsigned vacant : 1;   /* a free slot, not an entry */
        unsigned has_charge : 1;
        unsigned has_times : 1;
        unsigned level : 4;       /* of the timing wheel */
        unsigned value_size : 11; /* 0 if spilled */
    };
} kb_header;

typedef struct kb_record {
    kapasite_whole_int64 deadline;
    uint32_t position; /* in the expiry policy's pages; when vacant, the next vacancy */
    kb_header header;
    unsigned char body[];
} kb_record;

typedef struct kb_stub {
    uint64_t spill; /* a kb_link from the store's kb_slabs */
    uint64_t hash;  /* of the key */
} kb_stub;

typedef struct kb_times {
    int64_t stored_at, fresh_until;
} kb_times;

typedef struct kb_spill {
    kb_block block;
    uint32_t key_size, value_size;
    union { /* for a cache */
        struct {
            _Atomic uint32_t holders; /* those that are counted: see cache/holds.h */
            _Atomic uint32_t pins;    /* of them, a caller's */
        };
        struct kb_spill *next_departed; /* once there are none, in a queue for the listener */
        uint64_t padding;
    };
    unsigned char body[];
} kb_spill;

_Static_assert(sizeof(kb_record) == 16 && sizeof(kb_spill) == 24, "bodies are aligned");
_Static_assert(KB_MAX_RECORD_SIZE - sizeof(kb_record) < KB_SPILLED, "inline sizes fit");

static inline void kb_record_set_header(kb_record *record, kb_header header) {
    KAPASITE_RACY_STORE(record->header.word, header.word);
}

static inline void kb_record_set_standing(kb_record *record, kb_standing standing) {
    kb_header header = record->header;
    header.standing = standing & KB_STANDING_MASK;
    kb_record_set_header(record, header);
}

/* This alone makes a record an entry, or ends it, for a process that rebuilds the store. */
static inline void kb_record_set_vacant(kb_record *record, bool is_vacant) {
    kb_header header = record->header;
    header.vacant = is_vacant;
    KAPASITE_IN_ORDER();
    kb_record_set_header(record, header);
    KAPASITE_IN_ORDER();
}

static inline void kb_record_set_deadline(kb_record *record, int64_t deadline) {
    KAPASITE_RACY_STORE(record->deadline, deadline);
}

/* Readies a slot for a new entry. It is vacant until that is written. */
static inline void kb_record_reset(kb_record *record, bool is_queued) {
    kb_header header = {.word = 0};
    header.vacant = true;
    header.standing = is_queued ? KB_LATE : KB_NO_CREDIT;
    kb_record_set_header(record, header);
    KAPASITE_IN_ORDER();
}

static inline bool kb_is_spilled(const kb_record *record) {
    return record->header.key_size == KB_SPILLED;
}

static inline bool kb_record_is_queued(const kb_record *record) {
    return record->header.standing >= KB_LATE;
}

/* Only these have a position in the expiry policy's pages. */
static inline bool kb_record_expires(const kb_record *record) {
    return record->deadline != KB_TTL_FOREVER;
}

static inline size_t kb_padded(size_t size) {
    return (size + KB_WORD - 1) & ~(size_t)(KB_WORD - 1);
}

/* Of a key and a value together. */
static inline size_t kb_pair_size(size_t key_size, size_t value_size) {
    return kb_padded(key_size) + kb_padded(value_size);
}

static inline size_t kb_trailer_size(bool has_charge, bool has_times) {
    return (has_charge ? sizeof(uint64_t) : 0) + (has_times ? sizeof(kb_times) : 0);
}

/* Offsets into a record's body. */

static inline size_t kb_charge_offset(kb_header header) {
    return header.key_size == KB_SPILLED ? sizeof(kb_stub)
                                         : kb_pair_size(header.key_size, header.value_size);
}

static inline size_t kb_times_offset(kb_header header) {
    return kb_charge_offset(header) + kb_trailer_size(header.has_charge, false);
}

static inline size_t kb_body_size(kb_header header) {
    return kb_charge_offset(header) + kb_trailer_size(header.has_charge, header.has_times);
}

static inline kb_stub kb_record_stub(const kb_record *record) {
    kb_stub stub;
    memcpy(&stub, record->body, sizeof stub);
    return stub;
}

static inline void kb_record_set_spill(kb_record *record, kb_link spill) {
    KAPASITE_IN_ORDER();
    KAPASITE_RACY_STORE(*(kapasite_whole_int64 *)(void *)record->body, (int64_t)spill);
    KAPASITE_IN_ORDER();
}

/* The record has them. */
static inline kb_times kb_record_times(const kb_record *record) {
    kb_times times;
    memcpy(&times, record->body + kb_times_offset(record->header), sizeof times);
    return times;
}

static inline int64_t kb_record_fresh_until(const kb_record *record) {
    const int64_t own =
        record->header.has_times ? kb_record_times(record).fresh_until : KB_TTL_FOREVER;
    return own < record->deadline ? own : record->deadline;
}

/* A key and its value, wherever they lie. */
typedef struct kb_pair {
    unsigned char *key, *value;
    size_t key_size, value_size;
} kb_pair;

static inline kb_pair kb_pair_at(unsigned char *start, size_t key_size, size_t value_size) {
    return (kb_pair){start, start + kb_padded(key_size), key_size, value_size};
}

static inline kb_pair kb_spill_pair(kb_spill *spill) {
    return kb_pair_at(spill->body, spill->key_size, spill->value_size);
}

/* What an entry is charged, unless its put names a charge. */
static inline uint64_t kb_plain_charge(size_t key_size, size_t value_size, uint64_t overhead) {
    return overhead + key_size + value_size;
}

#endif
