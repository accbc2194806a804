#include "fit/base/heap.h"

static bool ranks_before(const kk_ranked *one, const kk_ranked *other) {
    return one->key != other->key ? one->key < other->key : one->value < other->value;
}

static void lift(kk_ranked *items, size_t hole, kk_ranked entry) {
    while (hole > 0 && ranks_before(&entry, &items[(hole - 1) / 2])) {
        items[hole] = items[(hole - 1) / 2];
        hole = (hole - 1) / 2;
    }
    items[hole] = entry;
}

bool kk_ranking_push(kapasite_arena *arena, kk_ranking *heap, kk_ranked entry) {
    if (!KAPASITE_GROW_TO(arena, *heap, heap->count + 1, false)) {
        return false;
    }
    lift(heap->items, heap->count++, entry);
    return true;
}

/* The last entry nearly always belongs at the bottom, so the hole sinks all the way first. */
kk_ranked kk_ranking_pop(kk_ranking *heap) {
    kk_ranked *items = heap->items;
    const kk_ranked least = items[0];
    const size_t count = --heap->count;
    size_t hole = 0;
    for (size_t child = 1; child < count; child = 2 * hole + 1) {
        child += child + 1 < count && ranks_before(&items[child + 1], &items[child]);
        items[hole] = items[child];
        hole = child;
    }
    lift(items, hole, items[count]);
    return least;
}
