#include "ttl/memory.h"

#include "core/arithmetic.h"

#include <string.h>

void *kb_memory_take(kb_memory *memory, size_t size, kapasite_status *status) {
    if (!kb_memory_has_room(memory, size)) {
        *status = KB_NO_ROOM;
        return NULL;
    }
    void *block = kapasite_allocate(&memory->allocator, size);
    if (block == NULL) {
        *status = KAPASITE_ERR_NO_MEMORY;
        return NULL;
    }
    memory->taken += size;
    memory->peak = kapasite_max(memory->peak, memory->taken);
    *status = KAPASITE_OK;
    return block;
}

void *kb_memory_resize(kb_memory *memory, void *block, size_t size, size_t new_size,
                       kapasite_status *status) {
    void *resized = kb_memory_take(memory, new_size, status);
    if (resized != NULL && block != NULL) {
        memcpy(resized, block, size < new_size ? size : new_size);
        kb_memory_give_back(memory, block, size);
    }
    return resized;
}

void kb_memory_give_back(kb_memory *memory, void *block, size_t size) {
    memory->taken -= size;
    kapasite_release(&memory->allocator, block, size);
}
