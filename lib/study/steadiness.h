/* The one verdict on whether a backlog keeps growing. Arithmetic decides where it can, and else the
 * growth over the runs: since the warm-up or, with a schedule, over the second half of what follows
 * it. Growth counts only past what chance explains, and past what the runs show it to drain again,
 * as it does after each stampede or other stall. */
#ifndef KAPASITE_STUDY_STEADINESS_H
#define KAPASITE_STUDY_STEADINESS_H

#include "study/outlook.h"

typedef struct kk_steadiness {
    bool is_steady;
    bool is_clear; /* longer runs would hardly change it */
    bool is_cut_short, is_deadlocked;
} kk_steadiness;

/* Of the latest batch, whose loads are in `study->loads`. */
kk_steadiness kk_steadiness_of(const kk_study *study, const kk_outlook *outlook);

#endif
