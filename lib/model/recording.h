/* Checks an operation's recorded runs, and sums them up. */
#ifndef KAPASITE_MODEL_RECORDING_H
#define KAPASITE_MODEL_RECORDING_H

#include "model/model.h"

/* For each run, its time in step number `step`, or with `is_call` how often it made that call. NULL
 * if the arena fails. */
double *kk_recorded_totals(const kk_recording *recording, uint32_t step, bool is_call,
                           kapasite_arena *arena);

#endif
