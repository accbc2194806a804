/* The cache under test: one real store, and what a trace's actions do to it.
 *
 * Under the store's eviction the store keeps the limits. Under LRU it has none, and a roster says
 * what to remove. */
#ifndef KAPASITE_REPLAY_SUBJECT_H
#define KAPASITE_REPLAY_SUBJECT_H

#include "replay/ledger.h"
#include "replay/roster.h"

#include <kapasite/replay.h>

/* What a miss stores. */
typedef struct kb_fill {
    int64_t ttl;
    uint64_t charge;
} kb_fill;

typedef struct kb_subject {
    kb_room *room;
    kb_ttl_store *store;
    kb_ledger *ledger; /* told of every deadline, unless it is NULL */
    kb_roster roster;
    bool has_roster, is_lru;

    int64_t fixed_ttl, max_ttl;
    uint64_t deadline_bytes;
    kb_headcount most; /* UINT64_MAX for no limit */

    int64_t now;
    kb_headcount held, peak;
    uint64_t hits, misses, fills, evicted, refused;
} kb_subject;

/* `config` has been checked. The subject must stay where it is, and be closed even if memory runs
 * out. Closing a zeroed one does nothing. */
void kb_subject_open(kb_subject *subject, kb_room *room, const kb_replay_config *config,
                     kb_replay_policy policy);
void kb_subject_close(kb_subject *subject);

void kb_subject_set_time(kb_subject *subject, int64_t now);

/* The TTL that the what-ifs make of the trace's. One that is already past stays so. */
int64_t kb_subject_ttl_for(const kb_subject *subject, int64_t ttl);

/* Counts a read's hits and misses, and returns whether it first hit. `fill` may be NULL. */
bool kb_subject_read(kb_subject *subject, const kb_replay_action *read, const kb_fill *fill);

/* Applies any action but a read. */
void kb_subject_change(kb_subject *subject, const kb_replay_action *action);

bool kb_subject_store(kb_subject *subject, const kb_digest *key, kb_fill fill);
void kb_subject_remove(kb_subject *subject, const kb_digest *key);

/* What another cache must store to match this one's entry. False if there is no live one. */
bool kb_subject_copy(const kb_subject *subject, const kb_digest *key, kb_fill *fill);

#endif
