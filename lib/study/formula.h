/* A target's time without a run: exactly for an M/M/c queue, and roughly for any one line or
 * crowd of clients whose runs could never be long enough. A run starts empty, so one that is too
 * short flatters the queue, and a size taken from it would be too small. */
#ifndef KAPASITE_STUDY_FORMULA_H
#define KAPASITE_STUDY_FORMULA_H

#include "study/erlang.h"
#include "study/outlook.h"

/* The rest take the outlook's loads from `study->loads`. */

bool kk_has_exact_formula(const kk_study *study, const kk_outlook *outlook);

double kk_exact_time(const kk_study *study, const kk_outlook *outlook,
                     const kk_pool_target *target);

/* Whether the approximation applies, and is better than runs with this much work each. */
bool kk_needs_approximation(const kk_study *study, const kk_outlook *outlook, double allowance);

/* `unhindered` is the target's time if nothing waits. The ends are a generous range. */
kk_interval kk_approximate_time(const kk_study *study, const kk_outlook *outlook,
                                const kk_pool_target *target, kk_interval unhindered);

/* The M/M/c queue that waits about as a limit does (Allen and Cunneen). */
kk_erlang_queue kk_queue_like(const kk_load *load, const kk_demand *demand);

#endif
