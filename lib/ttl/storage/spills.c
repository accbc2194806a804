#include "ttl/storage/spills.h"

kb_spill *kb_spills_take(kb_spills *spills, kb_memory *memory, size_t body_size,
                         kapasite_status *status) {
    const size_t size = kb_spills_block_size(spills, body_size);
    unsigned char *block = kb_memory_take(memory, size, status);
    if (block == NULL) {
        return NULL;
    }
    kb_spill *spill = (void *)(block + spills->prefix);
    spill->size = (uint32_t)size;
    atomic_init(&spill->pins, 0);
    spills->largest = size > spills->largest ? size : spills->largest;
    return spill;
}

static void free_spill(const kb_spills *spills, kb_memory *memory, kb_spill *spill) {
    kb_memory_give_back(memory, (unsigned char *)spill - spills->prefix, spill->size);
}

size_t kb_spills_guard_of(const kb_spills *spills, const kb_spill *spill) {
    size_t input = 0;
    while (input < KB_GUARDED_INPUTS &&
           (uintptr_t)spills->guarded[input] - (uintptr_t)spill >= spill->size) {
        input++;
    }
    return input;
}

void kb_spills_give_back(kb_spills *spills, kb_memory *memory, kb_spill *spill) {
    const size_t input = kb_spills_guard_of(spills, spill);
    if (input < KB_GUARDED_INPUTS) {
        spills->reprieved[input] = spill;
    } else {
        free_spill(spills, memory, spill);
    }
}

void kb_spills_lift_guards(kb_spills *spills, kb_memory *memory) {
    for (size_t input = 0; input < KB_GUARDED_INPUTS; input++) {
        kb_spill *spill = spills->reprieved[input];
        if (spill != NULL) {
            free_spill(spills, memory, spill);
        }
        spills->guarded[input] = NULL;
        spills->reprieved[input] = NULL;
    }
}
