/* A trace, kept so that it can be run at many sizes, as a cache-aside service would have run it.
 *
 * Each read carries what its miss would store. Past a budget, only the keys whose hash is under a
 * threshold are kept, and the threshold falls whenever the budget is reached again. */
#ifndef KAPASITE_REPLAY_RECORDING_H
#define KAPASITE_REPLAY_RECORDING_H

#include "replay/hot_keys.h"

/* The notes on a read. */
enum kb_read_note {
    KB_NOTE_FIRST = 1,   /* its key had never been read or written */
    KB_NOTE_REMOVED = 2, /* its key had just been removed */
    KB_NOTE_UNSIZED = 4, /* the trace had not yet told its size */
    KB_NOTE_UNTIMED = 8, /* or its TTL */
    KB_NOTE_HOT = 16     /* shifted by a kb_hot_miss: it is among `hot_misses` */
};

typedef struct kb_recording {
    kb_room *room;
    kb_stories stories; /* a mark tells where the key's last action is */
    kb_replay_action *actions;
    size_t count, capacity;
    uint64_t least_budget, heard; /* in actions */
    uint64_t threshold;           /* the greatest hash that is kept */
    uint64_t keys;
    uint64_t sized_keys, unsized_keys; /* as of kb_recording_settle() */
    double bytes_error;                /* likewise */
    kb_hot_keys hot;
    uint64_t hot_misses[KB_HOT_CAUSES]; /* of every key, after the warm-up */
    /* As of kb_recording_settle(): how far the sample, scaled up, falls short of those. */
    double shortfall[KB_HOT_CAUSES];
    int64_t warmup;
    bool flushes_databases;
} kb_recording;

/* It must stay where it is, and be closed even if memory runs out. */
void kb_recording_open(kb_recording *recording, kb_room *room, const kb_replay_config *cache,
                       uint64_t budget, int64_t warmup);
void kb_recording_close(kb_recording *recording);

void kb_recording_add(kb_recording *recording, const kb_replay_action *action);

/* Gives the reads what the trace told only later, or never. More actions may follow. */
void kb_recording_settle(kb_recording *recording, bool untold_get_mean);

/* Of the keys, those that are kept. */
static inline double kb_recording_share(const kb_recording *recording) {
    return (double)(int64_t)((recording->threshold >> 11) + 1) * 0x1p-53;
}

#endif
