/* How many of the entries with a deadline are still live, at every instant and without a census.
 * The rest of those that a cache holds are its dead.
 *
 * The live entries are tallied by deadline, on pages of 16 milliseconds. The pages to come are in a
 * store of the tally's own, where each expires as its time begins, and the sweep hands it over. A
 * page that empties is removed, so memory follows the entries held.
 */
#ifndef KAPASITE_REPLAY_LIVE_TALLY_H
#define KAPASITE_REPLAY_LIVE_TALLY_H

#include "replay/feed.h"

typedef struct kb_entry_tally {
    uint64_t entries, bytes;
} kb_entry_tally;

enum {
    KB_DEADLINE_PAGE_TICKS = 16
};

typedef struct kb_deadline_page {
    uint64_t entries;
    kb_entry_tally due[KB_DEADLINE_PAGE_TICKS];
} kb_deadline_page;

typedef struct kb_live_tally {
    kapasite_arena *arena;
    kb_ttl_store *later_pages;
    kb_deadline_page page; /* the one that `now` is on */
    int64_t now;
    kb_entry_tally live;
} kb_live_tally;

/* The tally must stay where it is until it is closed. */
void kb_live_tally_open(kb_live_tally *tally, kapasite_arena *arena);
void kb_live_tally_close(kb_live_tally *tally);

/* Each takes an entry that is live and has a deadline. */
void kb_live_tally_add(kb_live_tally *tally, int64_t deadline, uint64_t charge);
void kb_live_tally_remove(kb_live_tally *tally, int64_t deadline, uint64_t charge);
void kb_live_tally_advance(kb_live_tally *tally, int64_t now);

/* Nothing dies before this time, which may be KB_TTL_FOREVER. */
int64_t kb_live_tally_next_death(const kb_live_tally *tally);

#endif
