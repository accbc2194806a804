/* What a trace has shown so far, as tallies, and what follows from them.
 *
 * A trace holds no replies. But a cache-aside service writes what it misses, so whether a write
 * follows a read says whether the read missed. The tallies test that rule, and apply it. One server
 * holds keys that are used in different ways, so they are kept for each family of keys. They are
 * doubles because a history that keeps only some keys gives each a weight. */
#ifndef KAPASITE_REPLAY_EVIDENCE_H
#define KAPASITE_REPLAY_EVIDENCE_H

#include "replay/feed.h"

enum {
    KB_IDLE_CLASSES = 256,
    KB_MOST_COUNTED_READS = 32,
    KB_MOST_FAMILIES = 64,
    KB_POPULAR_KEYS = 40, /* that a family's start is judged by */
    /* Milliseconds from a miss to the write that it causes. */
    KB_LONGEST_QUICK_FILL = 1000,
    KB_LONGEST_SLOW_FILL = 10000
};

/* Of some events, how many a write followed. */
typedef struct kb_follow_tally {
    double all, followed;
    double followed_slowly; /* not among `followed` */
} kb_follow_tally;

/* Of the keys that were read while presumed, with no fill following. */
typedef enum kb_unfilled_class {
    KB_UNFILLED_EARLY,          /* never written */
    KB_UNFILLED_LATE,           /* never written, and still read after the longest TTL had passed */
    KB_UNFILLED_MISSED,         /* never written, and the trace records that its reads missed */
    KB_UNFILLED_WRITTEN,        /* written or removed since */
    KB_UNFILLED_SLOWLY_WRITTEN, /* written soon enough for a slow fill, before any was known of */
    KB_UNFILLED_CLASSES
} kb_unfilled_class;

#define KB_ALL_UNFILLED_CLASSES ((1U << KB_UNFILLED_CLASSES) - 1)

typedef struct kb_key_tally {
    double keys, reads;
    double modelled_hits; /* those of the reads that hit in a replay's warm cache */
} kb_key_tally;

/* Of the values that were told. Each is weighted by its TTL, as that is how long it stays: so their
 * mean is that of the values in a cache, which the ones that are never told are among. */
typedef struct kb_size_tally {
    double weight, weighted_bytes;
} kb_size_tally;

typedef struct kb_ttl_tally {
    double timed, endless, sum;
    int64_t longest; /* of the timed writes */
} kb_ttl_tally;

/* How one family's reads fared, in a cache that took its old keys to be there. */
typedef struct kb_read_tally {
    double all, misses;
    double old_hits;
    /* Those that came once the cache could no longer hold anything from before the trace. */
    double settled, settled_misses;
} kb_read_tally;

static inline void kb_tally_reads(kb_read_tally *tally, double reads, double misses,
                                  bool is_settled) {
    tally->all += reads;
    tally->misses += misses;
    if (is_settled) {
        tally->settled += reads;
        tally->settled_misses += misses;
    }
}

/* The keys whose names have the same words, as "user:17:cart" and "user:52:cart" have. */
typedef struct kb_family {
    uint32_t word; /* a hash of the one that it adds to its parent's */
    uint8_t parent, children;

    kb_follow_tally sure_misses;        /* a key's first read since it went */
    kb_follow_tally first_reads;        /* of presumed keys */
    kb_follow_tally popular_keys;       /* those of the first keys to be read often */
    kb_follow_tally live_reads;         /* here `followed` is by an update */
    kb_follow_tally deletes_after_miss; /* a fill may start with one */
    double new_keys;                    /* that were written before they were read */
    double new_keys_read;
    double new_keys_read_soon; /* a fill's pattern, in reverse */
    double old_keys_filled;    /* presumed keys that hit for a while, and then missed */
    double evicted_old_reads;  /* among `unfilled`, though they missed */
    kb_key_tally unfilled[KB_UNFILLED_CLASSES];
    kb_read_tally traced;

    double keys_by_reads[KB_MOST_COUNTED_READS + 1]; /* the last is for that many or more */
    double keys, key_bytes;
    kb_size_tally sizes;
    double renewals, deletes;
    kb_ttl_tally ttls;
    uint64_t ttls_after_reads; /* a bit for each class of TTL that a key read first has had */

    /* As of kb_judge_trace(). */
    bool has_start;           /* its presumed keys were judged to be old or absent */
    uint32_t absent_classes;  /* a bit for each kb_unfilled_class whose keys were not there */
    kb_key_tally old, absent; /* the unfilled reads that hit, and those that missed */
} kb_family;

/* All zeros is a trace that has not begun. */
typedef struct kb_evidence {
    bool is_told_evicting, is_told_absent; /* the caller's answers, where a trace cannot tell */

    kb_family families[KB_MOST_FAMILIES]; /* the first has the names with no words */
    size_t last_family;
    kb_ttl_tally ttls;
    kb_size_tally sizes;

    /* Reads of live keys, by idle class. Keys whose every read is followed by a write are left out,
     * as they are being updated. */
    kb_follow_tally live_reads[KB_IDLE_CLASSES];
    double rewrites[KB_IDLE_CLASSES]; /* all the reads of live keys that a write followed */
    double recorded_evictions;        /* reads of live keys that the trace says missed */
    uint32_t least_evicted_class;     /* 0 if the reads do not show eviction */
    uint64_t live_follows, next_review;
} kb_evidence;

/* What to believe of the keys that are read before the trace shows whether they are there. */
typedef enum kb_start_rule {
    KB_START_IGNORED, /* nothing: the cache starts empty */
    KB_START_INFERRED,
    KB_START_EMPTY,
    KB_START_WARM
} kb_start_rule;

/* Sums over the families. */
typedef struct kb_verdict {
    uint32_t traits; /* bits of kb_trace_trait */
    kb_key_tally old, absent;
    kb_follow_tally sure_misses;
    double hits;        /* of the traced cache */
    double empty_fills; /* the first reads that were filled, if they show an empty start */
} kb_verdict;

/* The index of the family of a key that has not come up before. */
uint8_t kb_family_of(kb_evidence *evidence, const kb_key_name *name);

/* Also sets the families' own verdicts, so nothing that runs as the events come may use those. */
kb_verdict kb_judge_trace(kb_evidence *evidence, kb_start_rule rule, int64_t now);

/* Whether the service stores these keys when it misses them, and whether it does not. The trace may
 * show neither. */
bool kb_shows_fills(const kb_family *family);
bool kb_shows_no_fills(const kb_family *family);

/* Whether the service writes these keys back after it reads them, and so only if the read hit. */
bool kb_writes_back(const kb_family *family);

int64_t kb_longest_fill(const kb_family *family);

/* Whether a miss that no fill follows is known to have stored nothing. */
bool kb_trusts_fills(const kb_evidence *evidence, const kb_family *family, kb_start_rule rule);

/* Whether a key that outlasts the family's TTLs, unfilled, is for that alone known not to exist. */
bool kb_late_keys_are_absent(const kb_evidence *evidence, const kb_family *family);

/* A service that does not fill gives no sign of which old keys were still there. But it missed as
 * often at first as it did once settled. Returns how many of `old_hits` that takes back, or
 * `otherwise` if the cache never settled. */
double kb_hidden_misses(const kb_read_tally *reads, double otherwise);

/* Brings `least_evicted_class` up to date. */
void kb_review_eviction(kb_evidence *evidence);
bool kb_shows_eviction(const kb_evidence *evidence);

/* Whether a write that follows this read shows that the key had been evicted. */
static inline bool kb_was_evicted(const kb_evidence *evidence, kb_read_context read) {
    return evidence->least_evicted_class != 0 && read.idle_class >= evidence->least_evicted_class;
}

/* The TTL that most writes have, and the longest. Each is KB_TTL_FOREVER if none is known. */
int64_t kb_usual_ttl(const kb_ttl_tally *ttls);

static inline int64_t kb_longest_ttl(const kb_ttl_tally *ttls) {
    return ttls->timed > 0 && ttls->endless < 1 ? ttls->longest : KB_TTL_FOREVER;
}

/* For a value whose size the trace does not tell. */
double kb_mean_value_charge(const kb_evidence *evidence, const kb_family *family);

#endif
