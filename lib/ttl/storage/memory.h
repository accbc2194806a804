/* Where a store's memory comes from, and how it is held to max_bytes.
 *
 * A store is made of **blocks**, each of which starts by saying what it is. They refer to each
 * other by **links** and never by pointers, since a shared cache lies at another address in each
 * process. One link leads to each block, so a block can be moved, and one that no link leads to is
 * known to be garbage.
 *
 * Throughout the store, a function that needs memory gives KB_NO_ROOM when the cap is in the way.
 * It has then changed nothing, and can be called again once something has been freed. */
#ifndef KAPASITE_TTL_STORAGE_MEMORY_H
#define KAPASITE_TTL_STORAGE_MEMORY_H

#include "core/allocator.h"
#include "core/assert.h"
#include "core/racy.h"
#include "ttl/storage/heap.h"

#include <kapasite/ttl_entry.h>

#define KB_NO_ROOM KAPASITE_AGAIN
#define KB_NO_LIMIT UINT64_MAX

/* The distance to something from the struct that owns the link; 0 for nothing. */
typedef uintptr_t kb_link;

static inline kb_link kb_link_to(const void *owner, const void *target) {
    return (uintptr_t)target - (uintptr_t)owner;
}

static inline void *kb_follow(const void *owner, kb_link link) {
    return (void *)((uintptr_t)owner + link); /* NOLINT(performance-no-int-to-ptr) */
}

/* The one store that makes a change of blocks take effect: all before it is done, and all after it
 * is yet to be. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the check misses atomic stores */
static inline void kb_set_link(kb_link *link, kb_link value) {
    KAPASITE_IN_ORDER();
    KAPASITE_RACY_STORE(link[0], value);
    KAPASITE_IN_ORDER();
}

/* What can be limited. */
typedef enum kb_resource {
    KB_ENTRIES,
    KB_BYTES,
    KB_CHARGED,
    KB_RESOURCES
} kb_resource;

typedef struct kb_amounts {
    uint64_t of[KB_RESOURCES];
} kb_amounts;

typedef struct kb_quota {
    uint64_t used;
    /* What a put may not pass. That is the limit, except in a store that is still on its way down
     * to a lowered one, and in a shard, whose cap is what its cache has leased to it. */
    uint64_t cap;
    uint64_t limit;  /* to plan by; a shard's is its even share */
    uint64_t wanted; /* the cap that the last refused claim would have needed */
} kb_quota;

static inline bool kb_quota_covers(const kb_quota *quota, uint64_t more) {
    return quota->used + more >= more && quota->used + more <= quota->cap;
}

/* The same, and notes what a refusal would take to lift. */
static inline bool kb_quota_grants(kb_quota *quota, uint64_t more) {
    if (kb_quota_covers(quota, more)) {
        return true;
    }
    quota->wanted = quota->used + more >= more ? quota->used + more : KB_NO_LIMIT;
    return false;
}

typedef enum kb_block_kind {
    KB_SPILL,
    KB_SLAB,
    KB_SLAB_TABLE,
    KB_SEGMENT,
    KB_DIRECTORY,
    KB_WHEEL_SLOTS,
    KB_TRACKER_PAGE, /* each kind of page is followed by its table's */
    KB_TRACKER_PAGE_TABLE,
    KB_GHOST_PAGE,
    KB_GHOST_PAGE_TABLE,
    KB_QUEUE_BLOCK,
    KB_FILLER, /* no part of any store */
} kb_block_kind;

typedef struct kb_block {
    uint32_t size;                  /* all of it */
    __extension__ uint8_t kind : 4; /* a kb_block_kind */
    /* The rest is for a cache. */
    __extension__ uint8_t source : 4;
    uint8_t heap, shard, flags;
} kb_block;

/* Any block but a spill. Links lead past this, to its contents. */
typedef struct kb_table_block {
    kb_block block;
    uint32_t number; /* which slab, page or segment */
    uint32_t count;  /* a segment's entries */
} kb_table_block;

static inline kb_table_block *kb_block_of(const void *contents) {
    return kb_follow(contents, -(kb_link)sizeof(kb_table_block));
}

static inline size_t kb_contents_size(const void *contents) {
    return kb_block_of(contents)->block.size - sizeof(kb_table_block);
}

typedef struct kb_memory kb_memory;

/* The cache that a store is a shard of. It provides the blocks, sets the quotas' caps and makes
 * room: a shard's put gives KB_NO_ROOM, with what each quota wanted. */
typedef struct kb_host kb_host;
struct kb_host {
    /* Fills in the block's header, or sets `status`. */
    kb_block *(*take)(kb_host *host, kb_memory *memory, kb_block header, kapasite_status *status);
    void (*give_back)(kb_host *host, kb_memory *memory, kb_block *block);
    /* Whether a spill must stay in place and unchanged. */
    bool (*is_held)(kb_host *host, const kb_block *spill);
    /* Whether a block in the memory's heap is that store's own, and not held. */
    bool (*may_move)(kb_host *host, kb_memory *memory, const kb_block *block);
    /* Takes over the spill of an entry that has left, which is still counted in `bytes`. */
    void (*adopt)(kb_host *host, kb_memory *memory, kb_block *spill, const kb_entry *entry);
};

struct kb_memory {
    kb_quota bytes;
    uint64_t peak;
    uint32_t grain;          /* blocks come in multiples of this power of two */
    uint32_t block_overhead; /* the heap's own header, where blocks may be tiny */
    bool may_overdraw;       /* to shrink a table, since it is on its way down to a lowered limit */
    bool is_ledger;          /* these three are for the host */
    uint8_t shard;
    uint32_t wanted_run; /* the size of a block that was within the cap, and found no place */
    kb_host *host;       /* or NULL. In a shared cache, whoever locks the shard sets it. */
    kb_heap *heap;       /* or NULL. Without a host, the blocks come from it, or else from this: */
    kapasite_allocator allocator;
};

static inline size_t kb_rounded_size(const kb_memory *memory, size_t size) {
    return (size + memory->grain - 1) & ~((size_t)memory->grain - 1);
}

/* What a block of this size counts for against the cap. */
static inline uint64_t kb_block_cost(const kb_memory *memory, size_t size) {
    return kb_rounded_size(memory, size) + memory->block_overhead;
}

/* These return the block, or NULL; `status` is set either way. A refusal sets `bytes.wanted`. */
kb_block *kb_memory_take(kb_memory *memory, kb_block_kind kind, size_t size,
                         kapasite_status *status);
void kb_memory_give_back(kb_memory *memory, kb_block *block);

/* The same for any other block than a spill, by its contents. */
void *kb_take_table(kb_memory *memory, kb_block_kind kind, uint32_t number, size_t size,
                    kapasite_status *status);

static inline void kb_give_back_table(kb_memory *memory, void *contents) {
    kb_memory_give_back(memory, &kb_block_of(contents)->block);
}

/* For a smaller table in place of a larger. It may pass the cap for a moment, unless a caller's
 * allocator would see a limit passed that was not passed already. Or NULL. */
void *kb_take_smaller_table(kb_memory *memory, kb_block_kind kind, size_t size);

/* A copy of a block at another address, whatever the cap; or NULL. */
kb_block *kb_memory_copy(kb_memory *memory, const kb_block *block);

/* Frees what a link leads to, if anything. */
void kb_drop_table(kb_memory *memory, const void *owner, kb_link *link);

#endif
