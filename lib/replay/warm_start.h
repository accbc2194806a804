/* What a cache that had long been running would have held when the trace began.
 *
 * The trace shows which keys the traced cache held: call them the old keys. A cache with another
 * limit or TTL would have held others, and that hangs on traffic from before the trace, and on keys
 * that the trace never reads. So a modelled cache starts empty and misses each key's first read,
 * and the hits that a warm one would have had on those reads are estimated here.
 *
 * Each key is taken to be read at a steady rate. How many keys have each rate is fitted to how many
 * the trace reads once, twice and so on, which also tells how many it does not read at all. The
 * hits then follow from the usual formulas for a TTL cache and for LRU (Che's approximation). */
#ifndef KAPASITE_REPLAY_WARM_START_H
#define KAPASITE_REPLAY_WARM_START_H

#include "replay/evidence.h"

enum {
    KB_READ_RATES = 12
};

/* Times are in lengths of the trace. */
typedef struct kb_warm_start {
    double keys[KB_READ_RATES]; /* of each rate, seen or not */
    double ttl, warmup;
    /* Each turns the formulas' hits into a multiple of the traced cache's. */
    double scale, most_gain;
} kb_warm_start;

/* `old_keys` is above 0. */
kb_warm_start kb_fit_warm_start(const kb_evidence *evidence, double old_keys, kb_ttl_rule rule,
                                int64_t duration, int64_t warmup);

/* The hits on first reads in a cache with room for `entries`, as a multiple of the traced cache's.
 */
double kb_warm_gain(const kb_warm_start *start, double entries);

/* The entries past which that grows no more. */
double kb_warm_entries(const kb_warm_start *start);

/* The deadline that a modelled cache gives an old key when this read misses. */
int64_t kb_old_key_deadline(const kb_evidence *evidence, kb_ttl_rule rule,
                            const kb_trace_event *read);

/* Whether this read of an old key, which a fill with `ttl` followed, misses in a modelled cache
 * too: the key's own TTL ran out, and the rule has not changed that TTL. */
bool kb_old_key_expired(const kb_evidence *evidence, kb_ttl_rule rule, kb_read_context read,
                        int64_t ttl);

#endif
