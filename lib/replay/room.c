#include "replay/room.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 64
};

kb_room kb_room_start(const kapasite_allocator *given) {
    return (kb_room){.allocator = kapasite_allocator_or_default(given),
                     .is_callers = given != NULL};
}

void *kb_room_take(kb_room *room, size_t size) {
    void *block = kapasite_allocate(&room->allocator, size);
    room->ran_out |= block == NULL;
    return block != NULL ? memset(block, 0, size) : NULL;
}

void *kb_room_grow(kb_room *room, void *array, size_t *capacity, size_t element_size) {
    const size_t longer = *capacity != 0 ? 2 * *capacity : FIRST_CAPACITY;
    void *moved = *capacity <= UINT32_MAX / 2 && longer <= SIZE_MAX / element_size
                      ? kapasite_allocate(&room->allocator, longer * element_size)
                      : NULL;
    if (moved == NULL) {
        room->ran_out = true;
        return NULL;
    }
    if (array != NULL) {
        memcpy(moved, array, *capacity * element_size);
        kapasite_release(&room->allocator, array, *capacity * element_size);
    }
    *capacity = longer;
    return moved;
}

kb_ttl_store *kb_room_store(kb_room *room, kb_ttl_config config) {
    kb_ttl_store *store = NULL;
    config.struct_size = sizeof config;
    config.flags = KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH;
    config.allocator = room->is_callers ? &room->allocator : NULL;
    room->ran_out |= kb_ttl_store_create(&config, &store) != KAPASITE_OK;
    return store;
}
