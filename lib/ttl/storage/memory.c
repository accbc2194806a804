#include "ttl/storage/memory.h"

#include "core/arithmetic.h"
#include "ttl/storage/bytes.h"

static kb_block *take_uncapped(kb_memory *memory, kb_block_kind kind, size_t size,
                               kapasite_status *status) {
    const kb_block header = {.size = (uint32_t)kb_rounded_size(memory, size), .kind = kind & 0xf};
    kb_block *block = NULL;
    *status = KAPASITE_ERR_NO_MEMORY;
    if (memory->host != NULL) {
        block = memory->host->take(memory->host, memory, header, status);
    } else {
        KAPASITE_ASSERT(memory->heap != NULL || memory->allocator.allocate != NULL);
        block = memory->heap != NULL ? kb_heap_take(memory->heap, header.size)
                                     : kapasite_allocate(&memory->allocator, header.size);
        if (block != NULL) {
            *block = header;
        }
    }
    if (block != NULL) {
        memory->bytes.used += kb_block_cost(memory, size);
        *status = KAPASITE_OK;
    }
    return block;
}

kb_block *kb_memory_take(kb_memory *memory, kb_block_kind kind, size_t size,
                         kapasite_status *status) {
    if (!kb_quota_grants(&memory->bytes, kb_block_cost(memory, size))) {
        *status = KB_NO_ROOM;
        return NULL;
    }
    kb_block *block = take_uncapped(memory, kind, size, status);
    memory->peak = kapasite_max(memory->peak, memory->bytes.used);
    return block;
}

void kb_memory_give_back(kb_memory *memory, kb_block *block) {
    const size_t size = block->size;
    KAPASITE_ASSERT(memory->bytes.used >= kb_block_cost(memory, size));
    memory->bytes.used -= kb_block_cost(memory, size);
    if (memory->host != NULL) {
        memory->host->give_back(memory->host, memory, block);
    } else if (memory->heap != NULL) {
        kb_heap_give_back(memory->heap, block, size);
    } else {
        kapasite_release(&memory->allocator, block, size);
    }
}

static void *contents_of(kb_block *block, uint32_t number) {
    if (block == NULL) {
        return NULL;
    }
    kb_table_block *table = (kb_table_block *)block;
    table->number = number;
    table->count = 0;
    return table + 1;
}

void *kb_take_table(kb_memory *memory, kb_block_kind kind, uint32_t number, size_t size,
                    kapasite_status *status) {
    return contents_of(kb_memory_take(memory, kind, sizeof(kb_table_block) + size, status), number);
}

void *kb_take_smaller_table(kb_memory *memory, kb_block_kind kind, size_t size) {
    kapasite_status status = KAPASITE_OK;
    if (memory->heap != NULL || memory->allocator.allocate == NULL || memory->may_overdraw) {
        kb_block *block = take_uncapped(memory, kind, sizeof(kb_table_block) + size, &status);
        memory->wanted_run = 0;
        return contents_of(block, 0);
    }
    const uint64_t wanted = memory->bytes.wanted;
    void *table = kb_take_table(memory, kind, 0, size, &status);
    memory->bytes.wanted = wanted;
    return table;
}

kb_block *kb_memory_copy(kb_memory *memory, const kb_block *block) {
    kapasite_status status = KAPASITE_OK;
    kb_block *copy = take_uncapped(memory, block->kind, block->size, &status);
    memory->wanted_run = 0;
    if (copy != NULL) {
        memcpy(copy + 1, block + 1, block->size - sizeof *block);
    }
    return copy;
}

void kb_drop_table(kb_memory *memory, const void *owner, kb_link *link) {
    if (*link != 0) {
        void *contents = kb_follow(owner, *link);
        kb_set_link(link, 0);
        kb_give_back_table(memory, contents);
    }
}
