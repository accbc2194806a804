/* An array of 32-bit words that grows and shrinks a page at a time, so that it is never copied.
 * The expiry policies keep their references in one; a record's `position` is its word. */
#ifndef KAPASITE_TTL_STORAGE_PAGES_H
#define KAPASITE_TTL_STORAGE_PAGES_H

#include "ttl/storage/memory.h"

enum {
    KB_PAGE_WORDS = 1024,
    KB_PAGE_SIZE = KB_PAGE_WORDS * sizeof(uint32_t),
    KB_PAGE_BYTES = sizeof(kb_table_block) + KB_PAGE_SIZE,
};

/* All zeros is an empty one. The first `count` links of its table lead to pages, and the rest are
 * 0. */
typedef struct kb_pages {
    kb_link table;
    uint32_t count;
} kb_pages;

static inline kb_link *kb_pages_links(const kb_pages *pages) {
    return kb_follow(pages, pages->table);
}

static inline uint32_t *kb_page_at(const kb_pages *pages, uint32_t number) {
    return kb_follow(pages, kb_pages_links(pages)[number]);
}

static inline uint32_t *kb_pages_word(const kb_pages *pages, uint32_t position) {
    return &kb_page_at(pages, position / KB_PAGE_WORDS)[position % KB_PAGE_WORDS];
}

static inline uint32_t kb_pages_capacity(const kb_pages *pages) {
    return pages->table != 0 ? (uint32_t)(kb_contents_size(kb_pages_links(pages)) / sizeof(kb_link))
                             : 0;
}

static inline size_t kb_pages_table_bytes(const kb_pages *pages) {
    return pages->table != 0 ? kb_block_of(kb_pages_links(pages))->block.size : 0;
}

/* `kind` is that of the pages. */
kapasite_status kb_pages_push(kb_pages *pages, kb_memory *memory, kb_block_kind kind);
void kb_pages_pop(kb_pages *pages, kb_memory *memory);
void kb_pages_clear(kb_pages *pages, kb_memory *memory);

/* Sets `count` from the table, after a change that was cut short. */
void kb_pages_recount(kb_pages *pages);

#endif
