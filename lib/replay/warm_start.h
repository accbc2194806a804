/* What a cache that had long been running would have held when the trace began.
 *
 * The trace shows which keys the traced cache held: call them the old keys. A cache with another
 * limit or TTL would have held others, and that hangs on traffic from before the trace, and on keys
 * that the trace never reads. So a modelled cache starts empty, and stores an old key when its
 * first read misses. How many more hits a warm one would have had is estimated here.
 *
 * Each key is taken to be read at a steady rate. How many of a family's keys have each rate is
 * fitted to how many the trace reads once, twice and so on, which also tells how many it does not
 * read at all. The hits then follow from the usual formulas for a TTL cache and for LRU (Che's
 * approximation). */
#ifndef KAPASITE_REPLAY_WARM_START_H
#define KAPASITE_REPLAY_WARM_START_H

#include "replay/evidence.h"
#include "replay/sim_cache.h"

enum {
    KB_READ_RATES = 12
};

typedef enum kb_refill_rule {
    KB_REFILL_NEVER,
    KB_REFILL_UNLESS_SHOWN, /* that the service does not */
    KB_REFILL_ALWAYS
} kb_refill_rule;

/* The traced service, put before another cache. */
typedef struct kb_what_if {
    const kb_evidence *evidence;
    kb_ttl_rule ttl_rule;
    kb_refill_rule refill_rule;
} kb_what_if;

/* Whether the service stores this event's key when it misses. */
bool kb_refills(const kb_what_if *what_if, const kb_trace_event *event);

/* Rewrites a change for a cache in which the read before it may have gone the other way. A fill
 * must leave alone an entry that hit, and nothing is written back after a miss. Returns false if
 * nothing is left of the change. */
bool kb_adapt_change(const kb_what_if *what_if, bool refills, kb_trace_event *change);

/* The deadline that a modelled cache gives an old key when this read misses, or 0 to leave it out.
 * A cache that `is_full` has already evicted. */
int64_t kb_old_key_deadline(const kb_what_if *what_if, const kb_trace_event *read, bool is_full);

/* Whether this read of an old key, which a fill with `ttl` followed, misses in a modelled cache
 * too: the key's own TTL ran out, and the rule has not changed that TTL. */
bool kb_old_key_expired(const kb_what_if *what_if, const kb_trace_event *event, int64_t ttl);

/* How a family fared in a modelled cache. */
typedef struct kb_warm_tally {
    kb_read_tally reads;
    double old_keys_stored; /* at their first reads, which are among the misses */
} kb_warm_tally;

/* Puts a read through a modelled cache, and returns its misses. A miss stores an old key as above,
 * and another if `may_store` and the service does. `tallies` has one for each family, or is NULL.
 */
uint64_t kb_model_read(const kb_what_if *what_if, kb_sim_cache *cache, const kb_trace_event *read,
                       bool is_old, bool may_store, kb_warm_tally *tallies);

/* Times are in lengths of the trace. */
typedef struct kb_family_fit {
    const kb_family *family;
    double keys[KB_READ_RATES]; /* of each rate, seen or not */
    double ttl;
    bool has_other_ttl;
    double renewed_share; /* the changes that give a key a new deadline, for each read */
    double entry_bytes, stored_share, new_keys;
    /* Of the first reads, the share that hit: in the traced cache, in the formulas for that cache,
     * and at most. */
    double traced_share, expected_share, most_share;
    double unexplained_share; /* that missed, though neither TTLs nor known evictions explain it */
} kb_family_fit;

typedef struct kb_warm_start {
    kb_family_fit fits[KB_MOST_FAMILIES];
    size_t count;
    double warmup;
} kb_warm_start;

typedef struct kb_room {
    double entries, bytes;
} kb_room;

/* The trace has been judged, and shows KB_TRACE_WARM. */
void kb_fit_warm_start(kb_warm_start *start, const kb_what_if *what_if, uint64_t deadline_bytes,
                       int64_t duration, int64_t warmup);

/* How many more hits a warm cache with that room has than the modelled one whose `tallies` these
 * are. They cover `share` of the keys. */
double kb_warm_gain(const kb_warm_start *start, kb_room room, const kb_warm_tally *tallies,
                    double share);

/* With no limit and the traced TTLs, the hits on first reads that the traced cache lacked. */
double kb_warm_gain_of_evicted(const kb_warm_start *start);

/* KB_TRACE_PERHAPS_EVICTS or 0. */
uint32_t kb_warm_traits(const kb_warm_start *start);

/* What a warm cache with that room holds, where that may be more than the trace shows; otherwise
 * zeros. With endless room, it is the least with which the gain grows no more. */
kb_room kb_warm_contents(const kb_warm_start *start, kb_room room);

#endif
