#include "ttl/storage/pages.h"

#include <string.h>

enum {
    FIRST_TABLE_SIZE = 16
};

static void use_page_table(kb_pages *pages, kb_memory *memory, kb_link *table) {
    kb_link *old = pages->table != 0 ? kb_pages_links(pages) : NULL;
    memset(table, 0, kb_contents_size(table));
    if (old != NULL) {
        memcpy(table, old, pages->count * sizeof *table);
    }
    kb_set_link(&pages->table, kb_link_to(pages, table));
    if (old != NULL) {
        kb_give_back_table(memory, old);
    }
}

kapasite_status kb_pages_push(kb_pages *pages, kb_memory *memory, kb_block_kind kind) {
    kapasite_status status = KAPASITE_OK;
    if (pages->count == kb_pages_capacity(pages)) {
        const size_t size = pages->count == 0 ? FIRST_TABLE_SIZE : (size_t)pages->count * 2;
        kb_link *table = kb_take_table(memory, kind + 1, 0, size * sizeof *table, &status);
        if (table == NULL) {
            return status;
        }
        use_page_table(pages, memory, table);
    }
    uint32_t *page = kb_take_table(memory, kind, pages->count, KB_PAGE_SIZE, &status);
    if (page != NULL) {
        kb_set_link(&kb_pages_links(pages)[pages->count++], kb_link_to(pages, page));
    }
    return status;
}

void kb_pages_pop(kb_pages *pages, kb_memory *memory) {
    KAPASITE_ASSERT(pages->count > 0);
    kb_drop_table(memory, pages, &kb_pages_links(pages)[--pages->count]);
    const uint32_t capacity = kb_pages_capacity(pages);
    if (capacity >= 2 * FIRST_TABLE_SIZE && pages->count <= capacity / 4) {
        const kb_block_kind kind = kb_block_of(kb_pages_links(pages))->block.kind;
        kb_link *table = kb_take_smaller_table(memory, kind, capacity / 2 * sizeof *table);
        if (table != NULL) { /* else the larger one serves as well */
            use_page_table(pages, memory, table);
        }
    }
}

void kb_pages_clear(kb_pages *pages, kb_memory *memory) {
    while (pages->count > 0) {
        kb_drop_table(memory, pages, &kb_pages_links(pages)[--pages->count]);
    }
    kb_drop_table(memory, pages, &pages->table);
}

void kb_pages_recount(kb_pages *pages) {
    pages->count = 0;
    while (pages->count < kb_pages_capacity(pages) && kb_pages_links(pages)[pages->count] != 0) {
        pages->count++;
    }
}
