/* What a trace has shown so far, as tallies, and what follows from them.
 *
 * A trace holds no replies. But a cache-aside service writes what it misses, so whether a write
 * follows a read says whether the read missed. The tallies test that rule, and apply it. They are
 * doubles because a history that keeps only some keys gives each a weight. */
#ifndef KAPASITE_REPLAY_EVIDENCE_H
#define KAPASITE_REPLAY_EVIDENCE_H

#include "replay/feed.h"

enum {
    KB_IDLE_CLASSES = 256,
    KB_MOST_COUNTED_READS = 32
};

/* Of some events, how many a write followed. */
typedef struct kb_follow_tally {
    double all, followed;
} kb_follow_tally;

/* Of the keys that were read while presumed, with no fill following. */
typedef enum kb_unfilled_class {
    KB_UNFILLED_EARLY,   /* never written */
    KB_UNFILLED_LATE,    /* never written, and still read after the longest TTL had passed */
    KB_UNFILLED_WRITTEN, /* written or removed since */
    KB_UNFILLED_CLASSES
} kb_unfilled_class;

#define KB_ALL_UNFILLED_CLASSES ((1U << KB_UNFILLED_CLASSES) - 1)

typedef struct kb_key_tally {
    double keys, reads;
} kb_key_tally;

/* All zeros is a trace that has not begun. */
typedef struct kb_evidence {
    kb_follow_tally sure_misses;        /* a key's first read since it went */
    kb_follow_tally first_reads;        /* of presumed keys */
    kb_follow_tally deletes_after_miss; /* a fill may start with one */
    double writes_before_first_read;    /* close before: a fill's pattern, in reverse */
    double old_keys_filled;             /* presumed keys that hit for a while, and then missed */
    kb_key_tally unfilled[KB_UNFILLED_CLASSES];

    /* Reads of live keys, by idle class. Keys whose every read is followed by a write are left out,
     * as they are being updated. */
    kb_follow_tally live_reads[KB_IDLE_CLASSES];
    double live_hits;                 /* all reads of live keys... */
    double rewrites[KB_IDLE_CLASSES]; /* ...and those that a write followed */
    double evicted_old_reads;         /* among `unfilled`, though they missed */
    uint32_t least_evicted_class;     /* 0 if the cache does not seem to evict */
    uint64_t live_follows, next_review;

    double keys_by_reads[KB_MOST_COUNTED_READS + 1]; /* the last is for that many or more */
    double writes, written_bytes;                    /* of values */
    double timed_writes, ttl_sum, endless_writes;
    int64_t longest_ttl; /* of the timed writes */
} kb_evidence;

/* What to believe of the keys that are read before the trace shows whether they are there. */
typedef enum kb_start_rule {
    KB_START_IGNORED, /* nothing: the cache starts empty, and every miss stores its key */
    KB_START_INFERRED,
    KB_START_EMPTY,
    KB_START_WARM
} kb_start_rule;

typedef struct kb_verdict {
    uint32_t traits;          /* bits of kb_trace_trait */
    bool trusts_fills;        /* a miss that no fill follows stored nothing */
    uint32_t absent_classes;  /* a bit for each kb_unfilled_class whose keys were not there */
    kb_key_tally old, absent; /* the unfilled reads that hit, and those that missed */
    double hits;              /* of the traced cache */
} kb_verdict;

kb_verdict kb_judge_trace(const kb_evidence *evidence, kb_start_rule rule, int64_t now);

/* Two parts of that, which are quicker to ask for. */
bool kb_trace_shows_fills(const kb_evidence *evidence);
bool kb_trusts_fills(const kb_evidence *evidence, kb_start_rule rule);

/* Brings `least_evicted_class` up to date. */
void kb_review_eviction(kb_evidence *evidence);

/* Whether a write that follows this read shows that the key had been evicted. */
static inline bool kb_was_evicted(const kb_evidence *evidence, kb_read_context read) {
    return evidence->least_evicted_class != 0 && read.idle_class >= evidence->least_evicted_class;
}

/* The TTL that most writes have, and the longest. Each is KB_TTL_FOREVER if none is known. */
int64_t kb_usual_ttl(const kb_evidence *evidence);
int64_t kb_longest_ttl(const kb_evidence *evidence);

#endif
