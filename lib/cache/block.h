/* The blocks that a cache lends: a kb_pin, then a spill with its body.
 *
 * The spill counts its holders: pins, and calls that are reading it without the lock. A holder is
 * added under the shard's lock, and lets go without it. Once the entry has left, the last holder
 * disposes of the block. A value that lies in a slab can move, so it is lent as a copy, which is a
 * block that belongs to no entry. */
#ifndef KAPASITE_CACHE_BLOCK_H
#define KAPASITE_CACHE_BLOCK_H

#include "cache/shard.h"

/* In kb_spill::pins, above the count. */
#define KB_HAS_LEFT (UINT32_C(1) << 31)

struct kb_pin {
    kb_shard *shard;
    kb_pin *next; /* in a queue for the listener */
    int64_t deadline;
    _Atomic uint32_t lent; /* the holders that are a caller's pins */
    uint8_t cause;         /* KB_CAUSE_NONE if the listener is not to hear of it */
    bool has_charge;
    bool is_copy;    /* from the cache's allocator, and not its shard's memory */
    bool is_counted; /* against max_bytes */
};

enum {
    KB_PIN_SIZE = 32
};
_Static_assert(sizeof(kb_pin) <= KB_PIN_SIZE, "a pin fits before its spill");

static inline kb_spill *kb_pin_spill(const kb_pin *pin) {
    void *spill = (unsigned char *)kapasite_without_const(pin) + KB_PIN_SIZE;
    return spill;
}

static inline kb_pin *kb_spill_pin(kb_spill *spill) {
    void *pin = (unsigned char *)spill - KB_PIN_SIZE;
    return pin;
}

/* Whether a store would have spilled it too. Only such a block counts while it is pinned. */
static inline bool kb_block_is_large(const kb_pin *pin) {
    return !pin->is_copy &&
           kb_pin_spill(pin)->size >= KB_PIN_SIZE + sizeof(kb_spill) + KB_LEAST_SPILLED_BODY;
}

static inline void kb_queue_append(kb_pin_queue *queue, kb_pin *pin) {
    pin->next = NULL;
    *(queue->first != NULL ? &queue->last->next : &queue->first) = pin;
    queue->last = pin;
}

/* NULL if it is empty. */
static inline kb_pin *kb_queue_take(kb_pin_queue *queue) {
    kb_pin *pin = queue->first;
    if (pin != NULL) {
        queue->first = pin->next;
    }
    return pin;
}

/* A block with no holders yet, and room for a charge; or NULL. It needs no lock. */
kb_pin *kb_block_copy(kb_shard *shard, kb_bytes key, kb_bytes value);
void kb_block_free_copy(kb_pin *pin);

/* As the listener sees a block whose entry has left. */
kb_entry kb_block_describe(const kb_pin *pin, int64_t now);

/* The rest take a locked shard. */

/* Adds holders to the block of a spilled record. */
kb_pin *kb_block_hold(kb_shard *shard, const kb_record *record, uint32_t holders);

/* A kb_landlord's `adopt`. It frees the block, or queues it for the listener, or leaves it to its
 * holders. */
void kb_block_adopt(void *shard, kb_record *record, uint32_t cause);

void kb_block_stop_counting(kb_pin *pin);
void kb_block_free(kb_pin *pin);

#endif
