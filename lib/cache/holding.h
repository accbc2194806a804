/* Holds on a value: a caller's pins, and a call's own while it reads without the lock. */
#ifndef KAPASITE_CACHE_HOLDING_H
#define KAPASITE_CACHE_HOLDING_H

#include "cache/block.h"

/* Makes `count` pins of a live record, all the same pointer; or NULL for want of memory. The shard
 * is locked. */
kb_pin *kb_pin_record(kb_shard *shard, kb_record *record, uint32_t count);

/* The same, of a block from kb_block_copy(). */
kb_pin *kb_pin_copy(kb_pin *copy, uint32_t count);

/* Ends a hold from kb_block_hold(), and may run the listener. No lock may be held. */
void kb_let_go(kb_pin *held);

#endif
