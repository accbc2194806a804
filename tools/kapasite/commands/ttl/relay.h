/* Hands a trace's steps to a second thread, so that reading and replaying overlap.
 *
 * There are two batches: the reader fills one while the other is taken, and they swap at a barrier.
 * A trace that fits in one needs no thread. */
#ifndef COMMAND_COMMANDS_TTL_RELAY_H
#define COMMAND_COMMANDS_TTL_RELAY_H

#include "read/cache_traces/step.h"

typedef bool (*step_taker)(void *context, const trace_step *step, problem *why);

typedef struct relay relay;

/* Until relay_finish(), `take` may run on another thread. */
relay *relay_start(step_taker take, void *context);

/* Copies the step, which is from line `line`. False once `take` has refused one. */
bool relay_pass(relay *hand, const trace_step *step, uint64_t line);

/* Waits until every step is taken, and frees the relay. If one was refused, gives its line. */
bool relay_finish(relay *hand, uint64_t *line, problem *why);

#endif
