#include "ttl/storage/memory.h"

#include "core/arithmetic.h"

#include <string.h>

bool kb_memory_has_room(kb_memory *memory, size_t size) {
    const uint64_t ballast = kb_memory_ballast(memory);
    const bool adds_pages = ballast != 0 && !kb_heap_has_gap_for(&memory->heap, size);
    return kb_quota_grants(&memory->bytes, size + (adds_pages ? ballast : 0));
}

void *kb_memory_take(kb_memory *memory, size_t size, kapasite_status *status) {
    if (!kb_memory_has_room(memory, size)) {
        *status = KB_NO_ROOM;
        return NULL;
    }
    void *block = memory->uses_heap ? kb_heap_take(&memory->heap, size)
                                    : kapasite_allocate(&memory->allocator, size);
    if (block == NULL) {
        *status = KAPASITE_ERR_NO_MEMORY;
        return NULL;
    }
    memory->bytes.used += size;
    memory->peak = kapasite_max(memory->peak, memory->bytes.used);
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
    memory->bytes.used -= size;
    if (memory->uses_heap && block != NULL) {
        kb_heap_give_back(&memory->heap, block, size);
    } else {
        kapasite_release(&memory->allocator, block, size);
    }
}
