/* A subject that is swept on its policy's schedule, and whose dead memory is watched. */
#ifndef KAPASITE_REPLAY_SWEPT_H
#define KAPASITE_REPLAY_SWEPT_H

#include "replay/subject.h"

enum {
    KB_MOST_SWEEPS_IN_GAP = 2000000
};

typedef struct kb_swept {
    kb_subject subject;
    kb_ledger ledger;

    int64_t period, next_sweep;
    uint64_t round_size;    /* what a sweep looks at even if nothing is dead */
    uint64_t idle_examined; /* the sum of that, over the sweeps that were not run */
    uint64_t sweeps_in_gap; /* since the last action */
    uint64_t peak_dead_bytes, recent_peak_dead_bytes;
} kb_swept;

/* As kb_subject_open() and kb_subject_close(). */
void kb_swept_open(kb_swept *cache, kb_room *room, const kb_replay_config *config,
                   kb_replay_policy policy);
void kb_swept_close(kb_swept *cache);

/* Moves the clock, with the sweeps on the way. False if the gap needs too many. */
bool kb_swept_advance(kb_swept *cache, int64_t now, int64_t last_action_at);

/* Sweeps, unless a sweep was due at this instant. */
void kb_swept_finish(kb_swept *cache);

/* Starts the recent peak afresh. */
void kb_swept_mark(kb_swept *cache);

/* Every figure but the inferred ones. */
kb_replay_stats kb_swept_stats(const kb_swept *cache);

#endif
