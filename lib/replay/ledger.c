#include "replay/ledger.h"

static void on_tally_leaving(void *context, const kb_entry *entry) {
    kb_ledger *ledger = context;
    const kb_headcount *due = entry->value;
    if (entry->cause == KB_CAUSE_EXPIRED) {
        ledger->dead.entries += due->entries;
        ledger->dead.bytes += due->bytes;
    }
}

void kb_ledger_open(kb_ledger *ledger, kb_room *room) {
    const kb_ttl_config config = {.on_removal = on_tally_leaving, .removal_context = ledger};
    *ledger = (kb_ledger){.room = room, .by_deadline = kb_room_store(room, config)};
}

void kb_ledger_close(kb_ledger *ledger) {
    kb_ttl_store_destroy(ledger->by_deadline);
}

static kb_headcount *tally_at(kb_ledger *ledger, int64_t deadline) {
    void *found = NULL;
    kb_ttl_store_update(ledger->by_deadline, &deadline, sizeof deadline, &found, NULL);
    return found;
}

void kb_ledger_add(kb_ledger *ledger, int64_t deadline, uint64_t charge) {
    if (deadline == KB_TTL_FOREVER) {
        return;
    }
    ledger->mortal_entries++;
    kb_headcount *due = tally_at(ledger, deadline);
    if (due != NULL) {
        due->entries++;
        due->bytes += charge;
        return;
    }
    const kb_headcount first = {1, charge};
    kb_room_allowed(ledger->room, kb_ttl_store_put(ledger->by_deadline, &deadline, sizeof deadline,
                                                   &first, sizeof first, deadline - ledger->now));
}

void kb_ledger_remove(kb_ledger *ledger, int64_t deadline, uint64_t charge) {
    if (deadline == KB_TTL_FOREVER || ledger->room->ran_out) {
        return;
    }
    ledger->mortal_entries--;
    kb_headcount *due = deadline <= ledger->now ? &ledger->dead : tally_at(ledger, deadline);
    due->entries--;
    due->bytes -= charge;
    if (due != &ledger->dead && due->entries == 0) {
        kb_ttl_store_remove(ledger->by_deadline, &deadline, sizeof deadline);
    }
}

void kb_ledger_advance(kb_ledger *ledger, int64_t now) {
    ledger->now = now;
    kb_ttl_store_set_time(ledger->by_deadline, now);
    if (kb_ledger_next_death(ledger) <= now) {
        kb_ttl_store_sweep(ledger->by_deadline, KB_TTL_NO_BUDGET);
    }
}

int64_t kb_ledger_next_death(const kb_ledger *ledger) {
    int64_t when = KB_TTL_FOREVER;
    kb_ttl_store_next_sweep(ledger->by_deadline, &when);
    return when;
}
