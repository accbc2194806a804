/* A trace, kept so that it can be run at many sizes, as a cache-aside service would have run it.
 *
 * Each read carries what its miss would store. Past a budget, only the keys whose hash is under a
 * threshold are kept, and the threshold falls whenever the budget is reached again.
 *
 * One hot key that is absent, often deleted or soon expired can cause a large share of all the
 * misses, and a sample either lacks it or overrates it. So the misses of a cache with no limit are
 * also counted as the trace goes by, for all keys, and they correct the sample's. */
#ifndef KAPASITE_REPLAY_RECORDING_H
#define KAPASITE_REPLAY_RECORDING_H

#include "core/list.h"
#include "replay/history.h"
#include "replay/warm_start.h"

/* At a limit, misses on evicted keys are among the expired. */
typedef enum kb_miss_cause {
    KB_MISS_FIRST,
    KB_MISS_REMOVED,
    KB_MISS_EXPIRED,
    KB_MISS_ABSENT,
    KB_MISS_CAUSES
} kb_miss_cause;

typedef struct kb_recording {
    /* The owner sets these four, and zeroes the rest. */
    kb_replay_config cache; /* with no limit */
    kb_start_rule start_rule;
    kb_what_if what_if; /* but for its evidence */
    int64_t warmup;

    kb_history history;
    KAPASITE_LIST(kb_trace_event) events;
    uint64_t budget;    /* in events */
    uint64_t threshold; /* the greatest hash that is kept */
    uint64_t keys;      /* that are kept */
    uint64_t thin_history_at;
    uint64_t reads, all_reads;               /* after the warm-up, and with it; of every key */
    double unlimited_misses[KB_MISS_CAUSES]; /* after the warm-up, of every key */

    /* As of kb_recording_settle(). */
    kb_verdict verdict;
    kb_warm_start warm_start;                       /* with KB_TRACE_WARM */
    uint64_t sized_keys, unsized_keys, absent_keys; /* of those kept */
    double bytes_error;
    double shortfall[KB_MISS_CAUSES]; /* how far the sample, scaled up, falls short */
} kb_recording;

void kb_recording_open(kb_recording *recording, kapasite_arena *arena, uint64_t budget);

void kb_recording_add(kb_recording *recording, kb_trace_event *event, const kb_key_name *name);

/* Gives the reads what the trace told only later, or never. More events may follow. */
void kb_recording_settle(kb_recording *recording, int64_t now, bool untold_get_mean);

/* One run, from an empty start. Figures are after the warm-up, and scaled up to the whole trace. */
typedef struct kb_recording_run {
    double misses[KB_MISS_CAUSES];
    double old_hits; /* on old keys that no miss would have stored in an empty cache */
    double entries;  /* the mean while it was full, or else the most */
    double peak_bytes;
    int64_t filled_at;
    kb_warm_tally tallies[KB_MOST_FAMILIES]; /* of the sample, with KB_TRACE_WARM */
} kb_recording_run;

/* `usable_bytes` leaves out the fixed cost, and is UINT64_MAX for no limit. */
kb_recording_run kb_run_recording(const kb_recording *recording, uint64_t usable_bytes);

#endif
