/* A store's entries, without any order among them: the records, their index and their memory.
 * Expiry and eviction each keep an order over a table. */
#ifndef KAPASITE_TTL_INDEX_TABLE_H
#define KAPASITE_TTL_INDEX_TABLE_H

#include "ttl/index/index.h"

typedef struct kb_table {
    uint64_t hits, misses; /* in a shard, those that its cache has told it of */
    uint64_t entry_overhead;
    kb_quota entries, charged;
    kb_index index;
    kb_slabs slabs;
    kb_memory memory;
} kb_table;

static inline kb_quota *kb_quota_for(kb_table *table, kb_resource resource) {
    if (resource == KB_BYTES) {
        return &table->memory.bytes;
    }
    return resource == KB_ENTRIES ? &table->entries : &table->charged;
}

static inline uint64_t kb_charge_of(const kb_table *table, kb_record *record) {
    if (record->header.has_charge) {
        return kb_load_word(record->body + kb_charge_offset(record->header));
    }
    const kb_pair pair = kb_record_pair(&table->slabs, record);
    return kb_plain_charge(pair.key_size, pair.value_size, table->entry_overhead);
}

/* Whether a cache has lent the record's spill, or is reading it. */
static inline bool kb_is_held(const kb_table *table, const kb_record *record) {
    kb_host *host = table->memory.host;
    return kb_is_spilled(record) && host != NULL &&
           host->is_held(host, &kb_record_spill(&table->slabs, record)->block);
}

#endif
