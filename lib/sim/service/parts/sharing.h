/* The steps of one replica that slow each other down: work on shared cores or under a quota,
 * and any step under the universal scalability law.
 *
 * All work advances at one speed, and all waits at another. So each kind has a clock of its
 * progress, a step ends at a fixed point on that clock, and a change of speed touches no step. */
#ifndef KAPASITE_SIM_SERVICE_PARTS_SHARING_H
#define KAPASITE_SIM_SERVICE_PARTS_SHARING_H

#include "model/parts.h"
#include "sim/level.h"
#include "sim/timers.h"

typedef struct kk_progress {
    kk_timers steps; /* due at the bits of a double, which sort as it does */
    double made, speed;
} kk_progress;

/* Linux's limit on CPU: so many turns of work in each period, and then none until the next. */
typedef struct kk_quota {
    double allowance; /* for each period; 0 is no limit */
    double left; /* of this one. A turn is not split, so it may go below 0, and is then owed. */
    uint64_t period, period_end;
    bool is_spent;
    bool has_worked, has_stopped; /* in this period */
} kk_quota;

/* The periods in which a pool's replicas had work, and those of them in which it was stopped. */
typedef struct kk_throttling {
    uint64_t periods, stopped;
} kk_throttling;

typedef struct kk_sharing {
    kk_progress of[2]; /* waits, then work */
    uint64_t since;
    uint64_t busy_cores;
    uint64_t held_up;  /* its steps, less the whole steps' worth of progress that they make */
    kk_level off_core; /* its work steps, less `busy_cores` */
    kk_quota quota;
    kk_throttling *throttling; /* its pool's */
} kk_sharing;

#define KK_NO_SHARING ((kk_sharing){.of = {{.steps = KK_NO_TIMERS}, {.steps = KK_NO_TIMERS}}})

/* Comes before any of the next four. */
void kk_sharing_catch_up(kk_sharing *sharing, uint64_t now);

void kk_sharing_add(kk_sharing *sharing, bool is_work, kk_timer length_and_item,
                    kapasite_arena *memory);

/* Takes out one step that ends on this boundary, if there is any. */
bool kk_sharing_take_ended(kk_sharing *sharing, uint64_t *item);

/* Forgets all its steps. */
void kk_sharing_clear(kk_sharing *sharing);

/* Sets the speeds. Returns the next boundary at which a step ends or a speed changes, or KK_NEVER.
 */
uint64_t kk_sharing_retune(kk_sharing *sharing, const kk_service_pool *pool);

#endif
