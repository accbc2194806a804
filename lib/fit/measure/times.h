/* Measured times with weights, and the sorting that the whole fit uses. */
#ifndef KAPASITE_FIT_MEASURE_TIMES_H
#define KAPASITE_FIT_MEASURE_TIMES_H

#include "core/list.h"
#include "core/moments.h"

/* Sorts elements that start with a double, by that. It is stable, so that every platform gives the
 * same order, and quick where they are nearly in order. */
bool kk_sort(kapasite_arena *arena, void *items, size_t count, size_t size);

/* An id to be sorted. */
typedef struct kk_keyed {
    double key;
    uint32_t id;
} kk_keyed;

typedef KAPASITE_LIST(kk_keyed) kk_keyed_list;

#define KK_SORT_LIST(arena, list) kk_sort(arena, (list).items, (list).count, sizeof *(list).items)

typedef struct kk_weighted {
    double time, weight;
} kk_weighted;

/* All zeros has no times. */
typedef struct kk_times {
    KAPASITE_LIST(kk_weighted) list;
    double count, weight; /* of all that were added, which may be more than the list holds */
    double sum, squares;  /* weighted */
} kk_times;

/* Only adds to the totals. */
static inline void kk_times_count(kk_times *times, double time, double weight) {
    times->count++;
    times->weight += weight;
    times->sum += weight * time;
    times->squares += weight * time * time;
}

/* Keeps every time. */
bool kk_times_append(kapasite_arena *arena, kk_times *times, double time, double weight);

/* Keeps the list to a few thousand, by joining neighbours. The mean stays exact. */
bool kk_times_add(kapasite_arena *arena, kk_times *times, double time, double weight);

/* Likewise, and leaves `from` empty. */
bool kk_times_absorb(kapasite_arena *arena, kk_times *into, kk_times *from);

void kk_times_free(kapasite_arena *arena, kk_times *times);

static inline double kk_times_mean(const kk_times *times) {
    return times->weight > 0 ? times->sum / times->weight : 0;
}

double kk_times_variance(const kk_times *times);

/* These three take a sorted list that is not empty. The quantile is by nearest rank. */
double kk_times_quantile(const kk_times *times, double share);
double kk_times_mean_of_quickest(const kk_times *times, double share);

/* Each of `means` is the mean of an equal slice of the weight, which keeps a heavy tail's load. */
void kk_times_slice(const kk_times *times, double *means, size_t count);

/* Whether two means are over `errors` standard errors apart. */
bool kk_means_differ(const kapasite_moments *one, const kapasite_moments *other, double errors);

#endif
