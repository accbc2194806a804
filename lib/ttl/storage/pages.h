/* An array of 32-bit words that grows and shrinks a page at a time, so that it is never copied.
 * The expiry policies keep their references in one; a record's `position` is its word. */
#ifndef KAPASITE_TTL_PAGES_H
#define KAPASITE_TTL_PAGES_H

#include "ttl/storage/memory.h"

enum {
    KB_PAGE_WORDS = 1024,
    KB_PAGE_SIZE = KB_PAGE_WORDS * sizeof(uint32_t)
};

typedef struct kb_pages {
    uint32_t **table;
    uint32_t count, table_size;
} kb_pages;

static inline uint32_t *kb_pages_word(const kb_pages *pages, uint32_t position) {
    return &pages->table[position / KB_PAGE_WORDS][position % KB_PAGE_WORDS];
}

static inline size_t kb_pages_table_bytes(const kb_pages *pages) {
    return pages->table_size * sizeof *pages->table;
}

kapasite_status kb_pages_push(kb_pages *pages, kb_memory *memory);
void kb_pages_pop(kb_pages *pages, kb_memory *memory);
void kb_pages_clear(kb_pages *pages, kb_memory *memory);

#endif
