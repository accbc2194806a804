/* Puts a shard's store right after a process was killed in the middle of changing it.
 *
 * The records are the truth. The links from the handle to its blocks each change in one store, and
 * a record becomes an entry, or stops being one, in one store too. Everything else may be half
 * written, and is worked out again. The index and the expiry policy keep their blocks and are
 * refilled, so a rebuild needs no memory; eviction starts afresh. A rebuild can itself be cut short
 * and run again. */
#ifndef KAPASITE_TTL_REBUILD_H
#define KAPASITE_TTL_REBUILD_H

#include "ttl/store.h"

typedef bool (*kb_belongs_fn)(void *context, const kb_ttl_store *store, kb_record *record);

/* Drops the entries that are dead, and those that `belongs` denies. It frees nothing: afterwards
 * the host frees the blocks that kb_store_owns() denies, counts the bytes of the rest, and sets the
 * limits again. */
void kb_store_rebuild(kb_ttl_store *store, kb_belongs_fn belongs, void *context);

/* Whether a link of the store leads to this block of `size` bytes, whose contents may be garbage.
 * It denies the blocks of eviction. */
bool kb_store_owns(const kb_ttl_store *store, const kb_block *block, size_t size);

/* The size of the block that starts at `block`, or 0 if none does. */
typedef size_t (*kb_measure_fn)(void *context, const void *block);

/* Whether all that a rebuild trusts is in order, in a store that anything may have damaged. It
 * writes nothing. `fresh` is a new store with the same config. */
bool kb_store_is_sound(const kb_ttl_store *store, const kb_ttl_store *fresh, kb_measure_fn measure,
                       void *context);

/* Makes a sound store as `fresh` is, and keeps only its counters and what a rebuild
 * trusts. */
void kb_store_restart(kb_ttl_store *store, const kb_ttl_store *fresh);

#endif
