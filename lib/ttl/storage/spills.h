/* The blocks that hold large bodies.
 *
 * A put's key or value may be borrowed from a block that the put must first evict. So the put
 * guards its inputs: a block that holds one outlives its entry until the guard is lifted. */
#ifndef KAPASITE_TTL_SPILLS_H
#define KAPASITE_TTL_SPILLS_H

#include "ttl/storage/memory.h"
#include "ttl/storage/record.h"

enum {
    KB_GUARDED_INPUTS = 2,
    KB_LEAST_SPILLED_BODY = KB_MAX_RECORD_SIZE - sizeof(kb_record) + 1,
};

typedef struct kb_spills {
    size_t least_body; /* KB_LEAST_SPILLED_BODY, or 0 where every body must have a block */
    size_t prefix;     /* bytes before each kb_spill, for the store's landlord */
    size_t largest;    /* no block is larger */
    const void *guarded[KB_GUARDED_INPUTS];
    kb_spill *reprieved[KB_GUARDED_INPUTS];
} kb_spills;

static inline bool kb_spills_want(const kb_spills *spills, size_t body_size) {
    return body_size >= spills->least_body;
}

static inline size_t kb_spills_block_size(const kb_spills *spills, size_t body_size) {
    return spills->prefix + sizeof(kb_spill) + body_size;
}

/* The prefix and the body are left unwritten. */
kb_spill *kb_spills_take(kb_spills *spills, kb_memory *memory, size_t body_size,
                         kapasite_status *status);
void kb_spills_give_back(kb_spills *spills, kb_memory *memory, kb_spill *spill);

/* Which guarded input lies in the block, or KB_GUARDED_INPUTS. */
size_t kb_spills_guard_of(const kb_spills *spills, const kb_spill *spill);
void kb_spills_lift_guards(kb_spills *spills, kb_memory *memory);

#endif
