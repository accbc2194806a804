#include "ttl/eviction/ghosts.h"

kb_ghost kb_ghost_in(kb_ghost_bucket *bucket, uint16_t print) {
    for (uint32_t age = 0;; age++) {
        for (kb_part part = 0; part < KB_PARTS; part++) {
            if (bucket->rows[part][age] == print) {
                return (kb_ghost){&bucket->rows[part][age], part, age};
            }
        }
    }
}

/* With another count of buckets, the old ghosts are sought in the wrong ones until they age away.
 * So the count follows the entries only once it is out by a quarter. */
void kb_ghosts_suit(kb_ghosts *ghosts, uint64_t entries) {
    const uint64_t suited = kapasite_min(entries + KB_GHOST_AGES, kb_ghosts_room(ghosts));
    ghosts->buckets = (uint32_t)(suited * KB_PAGE_BUCKETS / KB_GHOST_PAGE_ENTRIES);
    ghosts->suits_from =
        (uint32_t)(suited - kapasite_min(suited, suited / 4 + UINT64_C(2) * KB_GHOST_AGES));
    ghosts->suits_until = (uint32_t)(suited + suited / 4);
}

void kb_ghosts_age(kb_ghosts *ghosts, kb_part part) {
    ghosts->next_to_age = ghosts->next_to_age + 1 < ghosts->buckets ? ghosts->next_to_age + 1 : 0;
    kb_ghost_bucket *bucket = kb_ghosts_bucket(ghosts, ghosts->next_to_age);
    for (kb_part row = 0; row < KB_PARTS; row++) {
        if (part == row || part == KB_PARTS) {
            kb_ghost_row_push(bucket->rows[row], 0);
        }
    }
}

kapasite_status kb_ghosts_grow(kb_ghosts *ghosts, kb_memory *memory) {
    const kapasite_status status = kb_pages_push(&ghosts->pages, memory, KB_GHOST_PAGE);
    if (status == KAPASITE_OK) {
        memset(kb_page_at(&ghosts->pages, ghosts->pages.count - 1), 0, KB_PAGE_SIZE);
    }
    return status;
}

void kb_ghosts_shrink(kb_ghosts *ghosts, kb_memory *memory) {
    if (ghosts->pages.count <= 1) {
        kb_ghosts_clear(ghosts, memory);
        return;
    }
    kb_pages_pop(&ghosts->pages, memory);
    if (ghosts->buckets > ghosts->pages.count * KB_PAGE_BUCKETS) {
        kb_ghosts_rest(ghosts);
    }
}

void kb_ghosts_clear(kb_ghosts *ghosts, kb_memory *memory) {
    kb_pages_clear(&ghosts->pages, memory);
    *ghosts = (kb_ghosts){0};
}
