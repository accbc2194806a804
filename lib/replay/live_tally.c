#include "replay/live_tally.h"

#include "core/assert.h"

static int64_t page_start(int64_t time) {
    return time & ~(int64_t)(KB_DEADLINE_PAGE_TICKS - 1);
}

/* Counts as dead what the open page has due from `first` through `last`. */
static void pass_ticks(kb_live_tally *tally, int64_t first, int64_t last) {
    for (int64_t tick = first; tick <= last && tick < KB_DEADLINE_PAGE_TICKS; tick++) {
        kb_entry_tally *due = &tally->page.due[tick];
        tally->live.entries -= due->entries;
        tally->live.bytes -= due->bytes;
        tally->page.entries -= due->entries;
        *due = (kb_entry_tally){0};
    }
}

/* A page that is wholly past may come after the one that stays open. */
static void on_page_leaving(void *context, const kb_entry *entry) {
    kb_live_tally *tally = context;
    const kb_deadline_page *page = entry->value;
    if (entry->cause != KB_CAUSE_EXPIRED) {
        return;
    }
    for (int64_t tick = 0; tick < KB_DEADLINE_PAGE_TICKS; tick++) {
        const kb_entry_tally due = page->due[tick];
        if (entry->deadline + tick <= tally->now) {
            tally->live.entries -= due.entries;
            tally->live.bytes -= due.bytes;
        } else {
            tally->page.due[tick] = due;
            tally->page.entries += due.entries;
        }
    }
}

void kb_live_tally_open(kb_live_tally *tally, kapasite_arena *arena) {
    const kb_ttl_config config = {.on_removal = on_page_leaving, .removal_context = tally};
    *tally = (kb_live_tally){.arena = arena, .later_pages = kb_trace_store_new(arena, config)};
}

void kb_live_tally_close(kb_live_tally *tally) {
    kb_ttl_store_destroy(tally->later_pages);
}

/* NULL if nothing is due on it. */
static kb_deadline_page *page_at(kb_live_tally *tally, int64_t start) {
    void *found = &tally->page;
    if (start > tally->now) {
        kb_ttl_store_update(tally->later_pages, &start, sizeof start, &found, NULL);
    }
    return found;
}

static kb_deadline_page *add_page(kb_live_tally *tally, int64_t start) {
    static const kb_deadline_page blank;
    kb_trace_store_ok(tally->arena,
                      kb_ttl_store_put(tally->later_pages, &start, sizeof start, &blank,
                                       sizeof blank, start - page_start(tally->now)));
    return page_at(tally, start);
}

void kb_live_tally_add(kb_live_tally *tally, int64_t deadline, uint64_t charge) {
    KAPASITE_ASSERT(deadline > tally->now && deadline != KB_TTL_FOREVER);
    const int64_t start = page_start(deadline);
    kb_deadline_page *page = page_at(tally, start);
    if (page != NULL || (page = add_page(tally, start)) != NULL) {
        tally->live.entries++;
        tally->live.bytes += charge;
        page->entries++;
        page->due[deadline - start].entries++;
        page->due[deadline - start].bytes += charge;
    }
}

void kb_live_tally_remove(kb_live_tally *tally, int64_t deadline, uint64_t charge) {
    if (!kapasite_arena_ok(tally->arena)) {
        return;
    }
    const int64_t start = page_start(deadline);
    kb_deadline_page *page = page_at(tally, start);
    KAPASITE_ASSERT(page != NULL && page->due[deadline - start].bytes >= charge);
    tally->live.entries--;
    tally->live.bytes -= charge;
    page->due[deadline - start].entries--;
    page->due[deadline - start].bytes -= charge;
    if (--page->entries == 0 && page != &tally->page) {
        kb_ttl_store_remove(tally->later_pages, &start, sizeof start);
    }
}

void kb_live_tally_advance(kb_live_tally *tally, int64_t now) {
    KAPASITE_ASSERT(now > tally->now);
    const int64_t start = page_start(tally->now);
    pass_ticks(tally, tally->now + 1 - start, now - start);
    tally->now = now;
    if (page_start(now) != start) {
        kb_ttl_store_set_time(tally->later_pages, page_start(now));
        kb_ttl_store_sweep(tally->later_pages, KB_TTL_NO_BUDGET);
    }
}

int64_t kb_live_tally_next_death(const kb_live_tally *tally) {
    int64_t when = tally->now + 1;
    if (tally->page.entries == 0) {
        kb_ttl_store_next_sweep(tally->later_pages, &when);
    }
    return when > tally->now ? when : tally->now + 1;
}
