#include "replay/ledger.h"

static int64_t page_start(int64_t time) {
    return time & ~(int64_t)(KB_PAGE_TICKS - 1);
}

/* Counts as dead what the open page has due from `first` through `last`. */
static void close_lines(kb_ledger *ledger, int64_t first, int64_t last) {
    for (int64_t line = first; line <= last && line < KB_PAGE_TICKS; line++) {
        kb_headcount *due = &ledger->page.due[line];
        ledger->dead.entries += due->entries;
        ledger->dead.bytes += due->bytes;
        ledger->page.entries -= due->entries;
        *due = (kb_headcount){0};
    }
}

/* A page that is wholly past may come after the one that stays open. */
static void on_page_leaving(void *context, const kb_entry *entry) {
    kb_ledger *ledger = context;
    const kb_ledger_page *page = entry->value;
    if (entry->cause != KB_CAUSE_EXPIRED) {
        return;
    }
    for (int64_t line = 0; line < KB_PAGE_TICKS; line++) {
        const bool is_past = entry->deadline + line <= ledger->now;
        kb_headcount *sum = is_past ? &ledger->dead : &ledger->page.due[line];
        sum->entries += page->due[line].entries;
        sum->bytes += page->due[line].bytes;
        ledger->page.entries += is_past ? 0 : page->due[line].entries;
    }
}

void kb_ledger_open(kb_ledger *ledger, kb_room *room) {
    const kb_ttl_config config = {.on_removal = on_page_leaving, .removal_context = ledger};
    *ledger = (kb_ledger){.room = room, .later_pages = kb_room_store(room, config)};
}

void kb_ledger_close(kb_ledger *ledger) {
    kb_ttl_store_destroy(ledger->later_pages);
}

/* NULL if nothing is due on it. */
static kb_ledger_page *page_at(kb_ledger *ledger, int64_t start) {
    void *found = &ledger->page;
    if (start > ledger->now) {
        kb_ttl_store_update(ledger->later_pages, &start, sizeof start, &found, NULL);
    }
    return found;
}

static kb_ledger_page *add_page(kb_ledger *ledger, int64_t start) {
    static const kb_ledger_page blank;
    kb_room_allowed(ledger->room,
                    kb_ttl_store_put(ledger->later_pages, &start, sizeof start, &blank,
                                     sizeof blank, start - page_start(ledger->now)));
    return page_at(ledger, start);
}

void kb_ledger_add(kb_ledger *ledger, int64_t deadline, uint64_t charge) {
    if (deadline == KB_TTL_FOREVER) {
        return;
    }
    const int64_t start = page_start(deadline);
    kb_ledger_page *page = page_at(ledger, start);
    if (page != NULL || (page = add_page(ledger, start)) != NULL) {
        ledger->mortal_entries++;
        page->entries++;
        page->due[deadline - start].entries++;
        page->due[deadline - start].bytes += charge;
    }
}

void kb_ledger_remove(kb_ledger *ledger, int64_t deadline, uint64_t charge) {
    if (deadline == KB_TTL_FOREVER || ledger->room->ran_out) {
        return;
    }
    const int64_t start = page_start(deadline);
    kb_ledger_page *page = deadline > ledger->now ? page_at(ledger, start) : NULL;
    kb_headcount *due = page != NULL ? &page->due[deadline - start] : &ledger->dead;
    ledger->mortal_entries--;
    due->entries--;
    due->bytes -= charge;
    if (page != NULL && --page->entries == 0 && page != &ledger->page) {
        kb_ttl_store_remove(ledger->later_pages, &start, sizeof start);
    }
}

void kb_ledger_advance(kb_ledger *ledger, int64_t now) {
    const int64_t start = page_start(ledger->now);
    close_lines(ledger, ledger->now + 1 - start, now - start);
    ledger->now = now;
    if (page_start(now) != start) {
        kb_ttl_store_set_time(ledger->later_pages, page_start(now));
        kb_ttl_store_sweep(ledger->later_pages, KB_TTL_NO_BUDGET);
    }
}

int64_t kb_ledger_next_death(const kb_ledger *ledger) {
    int64_t when = ledger->now + 1;
    if (ledger->page.entries == 0) {
        kb_ttl_store_next_sweep(ledger->later_pages, &when);
    }
    return when > ledger->now ? when : ledger->now + 1;
}
