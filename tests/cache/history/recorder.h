/* Threads or processes that make random calls on a few keys of a real cache, and record them. */
#ifndef KAPASITE_TESTS_RECORDER_H
#define KAPASITE_TESTS_RECORDER_H

#include "history.h"

enum {
    KEYS = 3,
    CHURN = 8, /* the bit of a seed that makes the index and the shards keep changing */
};

/* Each spoils one kind of call, so that the real cache behaves as one with that race would. */
typedef enum planted_race {
    NO_RACE,
    PUT_LEAVES_A_GAP,
    ADD_LOSES_UPDATES,
    TOKEN_IS_TAKEN_TWICE,
    GET_MIXES_TWO_VALUES,
    LOAD_BEATS_A_WRITE,
    LOAD_IS_GIVEN_TWICE,
    TTL_REVIVES_AN_ENTRY,
    PURGE_SPARES_A_LOAD,
    RACE_COUNT
} planted_race;

typedef enum actor_kind {
    THREADS,
    PROCESSES /* which need Linux */
} actor_kind;

/* The seed picks the calls, the actors' number (2 to 8), the shards, the clock and the policy.
 * Returns the first key's history that is not linearizable, or NULL. */
const history *first_wrong_history(uint64_t seed, actor_kind kind, planted_race race);

/* Of the last round's calls, those that another actor's call started or ended inside. */
uint64_t overlapped_calls(void);

/* Now and then lets another thread run. */
void stumble(void);

#endif
