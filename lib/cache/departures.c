#include "cache/departures.h"

/* A listener that puts can make more entries leave, and so on through a whole cache of dead ones.
 * Past this depth their blocks join the innermost queue, and the stack stops growing. */
enum {
    MOST_NESTED = 16
};

/* One thread's run of the listener over a queue. Only that thread touches `blocks`. */
struct kb_delivery {
    uint64_t thread;
    uint32_t depth;
    kb_pin_queue blocks;
    kb_delivery *next;
};

static kb_shard *registry_for(const kb_cache *cache, uint64_t thread) {
    return kb_shard_at(cache, thread * UINT64_C(0x9e3779b97f4a7c15) >> KB_SHARD_SHIFT);
}

/* The link to the thread's innermost delivery, or to NULL. The registry is locked. */
static kb_delivery **innermost_of(kb_shard *registry, uint64_t thread) {
    kb_delivery **link = &registry->deliveries;
    while (*link != NULL && (*link)->thread != thread) {
        link = &(*link)->next;
    }
    return link;
}

bool kb_is_in_listener(kb_cache *cache) {
    const uint64_t thread = kapasite_thread_id();
    kb_shard *registry = registry_for(cache, thread);
    kapasite_lock_take(&registry->lock);
    const bool is_inside = *innermost_of(registry, thread) != NULL;
    kapasite_lock_release(&registry->lock);
    return is_inside;
}

/* Returns the delivery that encloses it, if any. */
static kb_delivery *begin_delivery(kb_shard *registry, kb_delivery *delivery) {
    kapasite_lock_take(&registry->lock);
    kb_delivery *outer = *innermost_of(registry, delivery->thread);
    delivery->depth = outer != NULL ? outer->depth + 1 : 0;
    delivery->next = registry->deliveries;
    registry->deliveries = delivery;
    kapasite_lock_release(&registry->lock);
    return outer;
}

static void end_delivery(kb_shard *registry, const kb_delivery *delivery) {
    kapasite_lock_take(&registry->lock);
    *innermost_of(registry, delivery->thread) = delivery->next;
    kapasite_lock_release(&registry->lock);
}

/* `release` frees a block of a shard's, or stops counting it. */
static void give_up_room(kb_pin *pin, void (*release)(kb_pin *pin), kb_amounts *room) {
    kb_shard *shard = pin->shard;
    kapasite_lock_take(&shard->lock);
    release(pin);
    if (room != NULL) {
        kb_take_spare(shard, room);
    }
    kb_shard_unlock(shard);
}

static void free_block(kb_pin *pin, kb_amounts *room) {
    if (pin->is_copy) {
        kb_block_free_copy(pin);
    } else {
        give_up_room(pin, kb_block_free, room);
    }
}

static void deliver(kb_cache *cache, kb_pin_queue blocks, int64_t now, kb_amounts *room) {
    kb_delivery delivery = {.thread = kapasite_thread_id(), .blocks = blocks};
    kb_shard *registry = registry_for(cache, delivery.thread);
    kb_delivery *outer = begin_delivery(registry, &delivery);
    for (kb_pin *pin; (pin = kb_queue_take(&delivery.blocks)) != NULL;) {
        if (outer != NULL && delivery.depth == MOST_NESTED) {
            give_up_room(pin, kb_block_stop_counting, room);
            kb_queue_append(&outer->blocks, pin);
        } else {
            const kb_entry entry = kb_block_describe(pin, now);
            cache->config.on_removal(cache->config.removal_context, &entry);
            free_block(pin, room);
        }
    }
    end_delivery(registry, &delivery);
}

void kb_dispose(kb_pin_queue blocks, int64_t now, kb_amounts *room) {
    if (blocks.first != NULL && blocks.first->cause != KB_CAUSE_NONE) {
        deliver(blocks.first->shard->cache, blocks, now, room);
        return;
    }
    for (kb_pin *pin; (pin = kb_queue_take(&blocks)) != NULL;) {
        free_block(pin, room);
    }
}
