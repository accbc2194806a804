/* How much of a cache is dead, known at every instant without a census.
 *
 * The live entries are tallied by deadline, in a store of the ledger's own: a tally's key is its
 * deadline, and so is its expiry. As time passes, that store's sweep hands over the tallies that
 * have died. A tally that empties is removed, so memory follows the entries held.
 */
#ifndef COMMAND_TTL_LEDGER_H
#define COMMAND_TTL_LEDGER_H

#include <kapasite/ttl_store.h>

#include <stdbool.h>

typedef struct tally {
    uint64_t entries, bytes;
} tally;

typedef struct ledger {
    kb_ttl_store *by_deadline;
    int64_t now;
    uint64_t mortal_entries; /* those that have a deadline, past or not */
    tally dead;
} ledger;

/* The ledger must stay where it is until it is closed. */
void ledger_open(ledger *book);
void ledger_close(ledger *book);

void ledger_add(ledger *book, int64_t deadline, uint64_t charge);
void ledger_remove(ledger *book, int64_t deadline, uint64_t charge);
void ledger_advance(ledger *book, int64_t now);

/* Nothing dies before this time, which may be KB_TTL_FOREVER. */
int64_t ledger_next_death(const ledger *book);

#endif
