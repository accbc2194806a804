/* The page heap, which is a store's allocator unless the caller names one. */
#include "ttl/fixture.h"
#include "ttl/storage/heap.h"

enum {
    BLOCKS = 3000
};

typedef struct block {
    unsigned char *start;
    size_t size;
} block;

static void take(kb_heap *heap, block *slot, size_t size, unsigned char mark) {
    *slot = (block){kb_heap_take(heap, size), size};
    require(slot->start != NULL && (uintptr_t)slot->start % 16 == 0);
    memset(slot->start, mark, size);
}

/* An overlap with another block, or a purge of its pages, would have changed some byte. */
static void give_back(kb_heap *heap, block *slot, unsigned char mark) {
    require(slot->start[0] == mark && memcmp(slot->start, slot->start + 1, slot->size - 1) == 0);
    kb_heap_give_back(heap, slot->start, slot->size);
    *slot = (block){0};
}

static void require_empty(kb_heap *heap) {
    static const kb_hole *const none[KB_HOLE_CLASSES];
    kb_heap_drop_regions(heap);
    assert_true(heap->used == 0 && heap->dirty == 0 && heap->stranded == 0);
    assert_memory_equal(heap->holes, none, sizeof none);
}

static void blocks_of_any_size_keep_their_bytes(void **state) {
    (void)state;
    static block blocks[BLOCKS];
    kb_heap heap = {0};
    uint64_t random = 1, used = 0;
    for (int step = 0; step < 40000; step++) {
        const size_t at = test_below(&random, BLOCKS);
        const uint64_t bits = step % 2000 == 0 ? 23 : test_below(&random, 17);
        if (blocks[at].start != NULL) {
            used -= blocks[at].size;
            give_back(&heap, &blocks[at], (unsigned char)(at | 1));
        } else if (step / 10000 % 2 == 0 || step % 8 == 0) { /* it grows and shrinks by turns */
            take(&heap, &blocks[at], 1 + test_below(&random, UINT64_C(1) << bits),
                 (unsigned char)(at | 1));
            used += blocks[at].size;
            kb_heap_trim(&heap, kb_heap_dirty_at_rest(&heap));
            require(heap.dirty <= used / 32 + 64 * KIB);
        }
        require(heap.used == used);
    }
    for (size_t at = 0; at < BLOCKS; at++) {
        if (blocks[at].start != NULL) {
            give_back(&heap, &blocks[at], (unsigned char)(at | 1));
        }
    }
    require_empty(&heap);
}

static void freed_neighbours_make_room_for_a_larger_block(void **state) {
    (void)state;
    kb_heap heap = {0};
    block ballast, small[20], large;
    take(&heap, &ballast, MIB, 1); /* so that the others come from one region */
    for (size_t i = 0; i < COUNT_OF(small); i++) {
        take(&heap, &small[i], 10000, 2);
    }
    const unsigned char *const second = small[1].start;
    for (size_t i = 0; i < 18; i++) {
        give_back(&heap, &small[1 + i * 7 % 18], 2);
    }
    take(&heap, &large, 150000, 3);
    assert_ptr_equal(large.start, second);
    give_back(&heap, &large, 3);
    give_back(&heap, &small[0], 2);
    give_back(&heap, &small[19], 2);
    give_back(&heap, &ballast, 1);
    require_empty(&heap);
}

static bool accept_any(void *context, const void *start) {
    (void)context;
    (void)start;
    return true;
}

static void gaps_under_a_page_are_counted_as_stranded(void **state) {
    (void)state;
    static block blocks[BLOCKS];
    kb_heap heap = {0};
    block ballast;
    take(&heap, &ballast, MIB, 1);
    for (size_t i = 0; i < BLOCKS; i++) {
        take(&heap, &blocks[i], 1000, 2);
    }
    const uint64_t before = heap.stranded;
    for (size_t i = 0; i < BLOCKS; i += 2) {
        give_back(&heap, &blocks[i], 2);
    }
    assert_in_range(heap.stranded - before, UINT64_C(990) * BLOCKS / 2,
                    UINT64_C(1010) * BLOCKS / 2);
    assert_non_null(kb_heap_block_after_gap(&heap, accept_any, NULL));
    for (size_t i = 1; i < BLOCKS; i += 2) {
        give_back(&heap, &blocks[i], 2);
    }
    give_back(&heap, &ballast, 1);
    require_empty(&heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_of_any_size_keep_their_bytes),
        cmocka_unit_test(freed_neighbours_make_room_for_a_larger_block),
        cmocka_unit_test(gaps_under_a_page_are_counted_as_stranded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
