/* The rules of service_sim.h, followed turn by turn with lists that are searched, for an exact
 * sketch. It shares no code with the library. */
#ifndef KAPASITE_TESTS_SERVICE_PLAIN_MODEL_H
#define KAPASITE_TESTS_SERVICE_PLAIN_MODEL_H

#include "sketch.h"

typedef struct plain_tally {
    uint64_t attempts, succeeded, failed, completed, timed_out, rejected, dropped, started;
    uint64_t latency_sum, wait_sum, queued_turns, running_turns, queued, running;
} plain_tally;

typedef struct plain_result {
    plain_tally operations[OPERATIONS + 1], traffics[TRAFFICS + 1];
    uint64_t gets[CACHES + 1], hits[CACHES + 1];
    uint64_t request_turns[OPERATIONS + 1], requests[OPERATIONS + 1]; /* ended, by endpoint */
    uint64_t running_in[POOLS + 1];                                   /* at the end */
} plain_result;

plain_result run_plain_model(const sketch *given, uint64_t turns);

#endif
