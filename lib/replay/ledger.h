/* How much of a cache is dead, known at every instant without a census.
 *
 * The live entries are tallied by deadline, on pages of 16 milliseconds. The pages to come are in a
 * store of the ledger's own, where each expires as its time begins, and the sweep hands it over. A
 * page that empties is removed, so memory follows the entries held.
 */
#ifndef KAPASITE_REPLAY_LEDGER_H
#define KAPASITE_REPLAY_LEDGER_H

#include "replay/room.h"

typedef struct kb_headcount {
    uint64_t entries, bytes;
} kb_headcount;

enum {
    KB_PAGE_TICKS = 16
};

typedef struct kb_ledger_page {
    uint64_t entries;
    kb_headcount due[KB_PAGE_TICKS];
} kb_ledger_page;

typedef struct kb_ledger {
    kb_room *room;
    kb_ttl_store *later_pages;
    kb_ledger_page page; /* the one that `now` is on */
    int64_t now;
    uint64_t mortal_entries; /* those that have a deadline, past or not */
    kb_headcount dead;
} kb_ledger;

/* The ledger must stay where it is until it is closed. */
void kb_ledger_open(kb_ledger *ledger, kb_room *room);
void kb_ledger_close(kb_ledger *ledger);

void kb_ledger_add(kb_ledger *ledger, int64_t deadline, uint64_t charge);
void kb_ledger_remove(kb_ledger *ledger, int64_t deadline, uint64_t charge);
void kb_ledger_advance(kb_ledger *ledger, int64_t now);

/* Nothing dies before this time, which may be KB_TTL_FOREVER. */
int64_t kb_ledger_next_death(const kb_ledger *ledger);

#endif
