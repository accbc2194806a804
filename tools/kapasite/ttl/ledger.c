#include "ttl/ledger.h"

#include "ttl/checked.h"

static void on_tally_leaving(void *context, const kb_entry *entry) {
    ledger *book = context;
    const tally *due = entry->value;
    if (entry->cause == KB_CAUSE_EXPIRED) {
        book->dead.entries += due->entries;
        book->dead.bytes += due->bytes;
    }
}

void ledger_open(ledger *book) {
    *book = (ledger){.by_deadline = new_store(
                         (kb_ttl_config){.on_removal = on_tally_leaving, .removal_context = book})};
}

void ledger_close(ledger *book) {
    kb_ttl_store_destroy(book->by_deadline);
}

static tally *tally_at(ledger *book, int64_t deadline) {
    void *found = NULL;
    kb_ttl_store_update(book->by_deadline, &deadline, sizeof deadline, &found, NULL);
    return found;
}

void ledger_add(ledger *book, int64_t deadline, uint64_t charge) {
    if (deadline == KB_TTL_FOREVER) {
        return;
    }
    book->mortal_entries++;
    tally *due = tally_at(book, deadline);
    if (due) {
        due->entries++;
        due->bytes += charge;
    } else {
        tally first = {1, charge};
        checked(kb_ttl_store_put(book->by_deadline, &deadline, sizeof deadline, &first,
                                 sizeof first, deadline - book->now));
    }
}

void ledger_remove(ledger *book, int64_t deadline, uint64_t charge) {
    if (deadline == KB_TTL_FOREVER) {
        return;
    }
    book->mortal_entries--;
    tally *due = deadline <= book->now ? &book->dead : tally_at(book, deadline);
    due->entries--;
    due->bytes -= charge;
    if (due != &book->dead && due->entries == 0) {
        kb_ttl_store_remove(book->by_deadline, &deadline, sizeof deadline);
    }
}

void ledger_advance(ledger *book, int64_t now) {
    book->now = now;
    kb_ttl_store_set_time(book->by_deadline, now);
    if (ledger_next_death(book) <= now) {
        kb_ttl_store_sweep(book->by_deadline, KB_TTL_NO_BUDGET);
    }
}

int64_t ledger_next_death(const ledger *book) {
    int64_t when = KB_TTL_FOREVER;
    kb_ttl_store_next_sweep(book->by_deadline, &when);
    return when;
}
