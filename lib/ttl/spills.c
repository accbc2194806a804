#include "ttl/spills.h"

kb_spill *kb_spills_take(kb_spills *spills, kb_memory *memory, size_t body_size,
                         kapasite_status *status) {
    const size_t size = sizeof(kb_spill) + body_size;
    kb_spill *spill = kb_memory_take(memory, size, status);
    if (spill != NULL) {
        spill->size = (uint32_t)size;
        spills->largest = size > spills->largest ? size : spills->largest;
    }
    return spill;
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
        kb_memory_give_back(memory, spill, spill->size);
    }
}

void kb_spills_lift_guards(kb_spills *spills, kb_memory *memory) {
    for (size_t input = 0; input < KB_GUARDED_INPUTS; input++) {
        kb_spill *spill = spills->reprieved[input];
        if (spill != NULL) {
            kb_memory_give_back(memory, spill, spill->size);
        }
        spills->guarded[input] = NULL;
        spills->reprieved[input] = NULL;
    }
}
