/* Threads that make random calls on a few keys of a real cache, and record them. */
#ifndef KAPASITE_TESTS_RECORDER_H
#define KAPASITE_TESTS_RECORDER_H

#include "history.h"

enum {
    KEYS = 3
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
    RACE_COUNT
} planted_race;

/* The seed picks the calls, the threads' number (2 to 8), the shards, the clock and the policy. */
void record_histories(uint64_t seed, planted_race race, history histories[KEYS]);

#endif
