/* A distribution of times in bounded memory. It keeps only the buckets that are in use, 128 to an
 * octave, and each keeps its sum: so the mean is exact, and a quantile is good to 1%. */
#ifndef KAPASITE_FIT_TALLY_H
#define KAPASITE_FIT_TALLY_H

#include "core/list.h"

#include <kapasite/pool_duration.h>

typedef struct kk_moments {
    double count, sum, squares;
} kk_moments;

static inline void kk_moments_add(kk_moments *moments, double value) {
    moments->count++;
    moments->sum += value;
    moments->squares += value * value;
}

static inline void kk_moments_merge(kk_moments *into, const kk_moments *from) {
    into->count += from->count;
    into->sum += from->sum;
    into->squares += from->squares;
}

static inline double kk_moments_mean(const kk_moments *moments) {
    return moments->count > 0 ? moments->sum / moments->count : 0;
}

double kk_moments_variance(const kk_moments *moments);

/* Whether two means are over `errors` standard errors apart. */
bool kk_moments_differ(const kk_moments *one, const kk_moments *other, double errors);

typedef struct kk_tally_bucket {
    double count, sum;
    size_t place;
} kk_tally_bucket;

/* All zeros is an empty tally. */
typedef struct kk_tally {
    KAPASITE_LIST(kk_tally_bucket) buckets; /* in ascending order */
    kk_moments all;
} kk_tally;

bool kk_tally_add(kapasite_arena *arena, kk_tally *tally, double seconds);

/* Leaves `from` empty. */
bool kk_tally_absorb(kapasite_arena *arena, kk_tally *into, kk_tally *from);

/* Forgets the times up to `seconds`. */
void kk_tally_keep_above(kk_tally *tally, double seconds);

/* The mean of the quickest `share` of the times. */
double kk_tally_trimmed_mean(const kk_tally *tally, double share);

/* A fixed time, if the spread is small beside `scale`; else samples, in the arena. */
bool kk_tally_to_duration(kapasite_arena *arena, const kk_tally *tally, double scale,
                          kk_duration *out);

#endif
