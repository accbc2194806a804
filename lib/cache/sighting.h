/* An entry as it was under the lock, to be read without it. A small one is copied, and a spilled
 * one is held. */
#ifndef KAPASITE_CACHE_SIGHTING_H
#define KAPASITE_CACHE_SIGHTING_H

#include "cache/shard.h"

typedef struct kb_sighting {
    kb_entry entry;
    bool has_charge; /* of its own */
    kb_pin *held;    /* or NULL */
} kb_sighting;

/* The bytes that a sighting copies: a multiple of 8, under KB_MAX_RECORD_SIZE. */
static inline size_t kb_sighting_copy_size(const kb_record *record) {
    return record->spilled ? 0 : kb_body_size(record->key_size, record->value_size, false);
}

/* The shard is entered, and `copy` is aligned to 8. */
kb_sighting kb_sight(kb_shard *shard, kb_record *record, unsigned char *copy);

/* Whether a record of the same key still has that value. Its shard is locked. */
bool kb_sighting_has_value(const kb_sighting *sighting, kb_record *record);

/* It may run the listener, so no lock may be held. */
void kb_sighting_end(const kb_sighting *sighting);

#endif
