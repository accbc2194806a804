#include "ttl/storage/pages.h"

enum {
    FIRST_TABLE_SIZE = 16
};

static kapasite_status resize_table(kb_pages *pages, kb_memory *memory, uint32_t size) {
    kapasite_status status = KAPASITE_OK;
    uint32_t **table = kb_memory_resize(memory, pages->table, kb_pages_table_bytes(pages),
                                        size * sizeof *table, &status);
    if (table != NULL) {
        pages->table = table;
        pages->table_size = size;
    }
    return status;
}

kapasite_status kb_pages_push(kb_pages *pages, kb_memory *memory) {
    kapasite_status status = KAPASITE_OK;
    if (pages->count == pages->table_size) {
        status =
            resize_table(pages, memory, pages->count == 0 ? FIRST_TABLE_SIZE : pages->count * 2);
    }
    uint32_t *page = status == KAPASITE_OK ? kb_memory_take(memory, KB_PAGE_SIZE, &status) : NULL;
    if (page != NULL) {
        pages->table[pages->count++] = page;
    }
    return status;
}

void kb_pages_pop(kb_pages *pages, kb_memory *memory) {
    kb_memory_give_back(memory, pages->table[--pages->count], KB_PAGE_SIZE);
    if (pages->table_size > FIRST_TABLE_SIZE && pages->count <= pages->table_size / 4) {
        (void)resize_table(pages, memory,
                           pages->table_size / 2); /* the larger one serves as well */
    }
}

void kb_pages_clear(kb_pages *pages, kb_memory *memory) {
    for (uint32_t page = 0; page < pages->count; page++) {
        kb_memory_give_back(memory, pages->table[page], KB_PAGE_SIZE);
    }
    kb_memory_give_back(memory, pages->table, kb_pages_table_bytes(pages));
    *pages = (kb_pages){0};
}
