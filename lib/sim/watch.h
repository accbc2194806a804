/* A **watch** counts one part's times for a study, by when their requests arrived, so that a target
 * can be judged over any window of a schedule. The study cuts its run into rows, and each row's
 * arrivals are counted in one of the watch's slots. */
#ifndef KAPASITE_SIM_WATCH_H
#define KAPASITE_SIM_WATCH_H

#include "core/histogram.h"

#include <stdbool.h>

/* All but `seen` count a request as many times as the schedule's clock was fast. */
typedef struct kk_slot {
    double timed;  /* requests that have a time: those that succeeded, and the overdue */
    double late;   /* of those, the ones past the limit */
    double sum;    /* of their times */
    double failed; /* the other requests */
    double seen;   /* of both kinds, how many were simulated */
} kk_slot;

typedef struct kk_logged_row {
    uint64_t turn; /* at which it began */
    double weight;
    size_t slot;
} kk_logged_row;

/* Slow requests are the likeliest to straddle either end of a run, so to count those at both ends
 * would count them twice. */
typedef enum kk_counting {
    KK_COUNT_ENDED,   /* what ends in the rows: fair where the run starts and stays steady */
    KK_COUNT_ARRIVED, /* what arrives in them, and has ended or is overdue */
    KK_COUNT_BOTH     /* where some may have been starving since the warm-up */
} kk_counting;

/* The rows that a run has begun since its warm-up. Nothing is counted before the first. What
 * arrived before it, if that counts, belongs to it. */
typedef struct kk_row_log {
    kk_logged_row *rows;
    size_t count;
    kk_counting counting;
} kk_row_log;

typedef struct kk_watch {
    struct kk_watch *next; /* on the same times */
    const kk_row_log *log;
    uint64_t first_late; /* the least time that is past the limit */
    kk_slot *slots;
    uint64_t overdue; /* unfinished when the run ended, and already late */

    /* Unless `focus` is NULL, each time also joins `times`, as often as its slot's entry says. */
    const double *focus;
    kapasite_histogram *times;
} kk_watch;

/* Each of these takes the first watch of a list, or NULL. */
void kk_watch_time(kk_watch *watch, uint64_t arrived, uint64_t time);
void kk_watch_failure(kk_watch *watch, uint64_t arrived);

/* Times are counted as requests end, so a run that starves some would look quick. One that is
 * unfinished at the end, and already late, counts with its time so far. */
void kk_watch_unfinished(kk_watch *watch, uint64_t arrived, uint64_t time);

static inline void kk_add_watch(kk_watch **list, kk_watch *watch) {
    watch->next = *list;
    *list = watch;
}

#endif
