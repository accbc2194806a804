#include "fit/base/tally.h"

#include "core/histogram.h"

#include <math.h>
#include <string.h>

enum {
    MOST_FITTED_SAMPLES = 5000
};

#define NEGLIGIBLE_SPREAD 0.02

double kk_moments_variance(const kk_moments *moments) {
    const double mean = kk_moments_mean(moments);
    return moments->count > 0 ? fmax(0, moments->squares / moments->count - mean * mean) : 0;
}

bool kk_moments_differ(const kk_moments *one, const kk_moments *other, double errors) {
    const double gap = kk_moments_mean(one) - kk_moments_mean(other);
    const double count = one->count + other->count;
    const double pooled =
        (kk_moments_variance(one) * one->count + kk_moments_variance(other) * other->count) / count;
    return gap * gap > errors * errors * pooled * (1 / one->count + 1 / other->count);
}

static bool add_to_bucket(kapasite_arena *arena, kk_tally *tally, kk_tally_bucket added) {
    size_t low = 0;
    for (size_t high = tally->buckets.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (tally->buckets.items[middle].place < added.place) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low < tally->buckets.count && tally->buckets.items[low].place == added.place) {
        tally->buckets.items[low].count += added.count;
        tally->buckets.items[low].sum += added.sum;
        return true;
    }
    if (!KAPASITE_RESERVE(arena, tally->buckets, tally->buckets.count + 1)) {
        return false;
    }
    kk_tally_bucket *at = &tally->buckets.items[low];
    memmove(at + 1, at, (tally->buckets.count++ - low) * sizeof *at);
    *at = added;
    return true;
}

bool kk_tally_add(kapasite_arena *arena, kk_tally *tally, double seconds) {
    kk_moments_add(&tally->all, seconds);
    const size_t place = kapasite_bucket_of((uint64_t)(fmin(seconds, 1e9) * 1e7));
    return add_to_bucket(arena, tally, (kk_tally_bucket){1, seconds, place});
}

bool kk_tally_absorb(kapasite_arena *arena, kk_tally *into, kk_tally *from) {
    for (size_t i = 0; i < from->buckets.count; i++) {
        if (!add_to_bucket(arena, into, from->buckets.items[i])) {
            return false;
        }
    }
    kk_moments_merge(&into->all, &from->all);
    kapasite_arena_give_back(arena, from->buckets.items);
    *from = (kk_tally){0};
    return true;
}

void kk_tally_keep_above(kk_tally *tally, double seconds) {
    size_t kept = 0;
    tally->all = (kk_moments){0};
    for (size_t i = 0; i < tally->buckets.count; i++) {
        const kk_tally_bucket bucket = tally->buckets.items[i];
        const double mean = bucket.sum / bucket.count;
        if (mean > seconds) {
            tally->buckets.items[kept++] = bucket;
            kk_moments_merge(&tally->all,
                             &(kk_moments){bucket.count, bucket.sum, bucket.sum * mean});
        }
    }
    tally->buckets.count = kept;
}

/* Walks up through the times. */
typedef struct tally_cursor {
    const kk_tally_bucket *bucket, *end;
    double used; /* of the bucket's count */
} tally_cursor;

static tally_cursor tally_start(const kk_tally *tally) {
    return (tally_cursor){tally->buckets.items, tally->buckets.items + tally->buckets.count, 0};
}

static double mean_of_next(tally_cursor *at, double count) {
    double sum = 0;
    for (double left = count; left > 0 && at->bucket < at->end;) {
        const double taken = fmin(left, at->bucket->count - at->used);
        sum += taken * at->bucket->sum / at->bucket->count;
        at->used += taken;
        left -= taken;
        if (left > 0) {
            *at = (tally_cursor){at->bucket + 1, at->end, 0};
        }
    }
    return sum / count;
}

double kk_tally_trimmed_mean(const kk_tally *tally, double share) {
    tally_cursor at = tally_start(tally);
    return mean_of_next(&at, tally->all.count * share);
}

/* Each sample is the mean of an equal slice of the times, which keeps a heavy tail's weight. */
bool kk_tally_to_duration(kapasite_arena *arena, const kk_tally *tally, double scale,
                          kk_duration *out) {
    if (sqrt(kk_moments_variance(&tally->all)) <= NEGLIGIBLE_SPREAD * scale) {
        *out = (kk_duration){.mean = kk_moments_mean(&tally->all)};
        return true;
    }
    const size_t count = (size_t)fmin(tally->all.count, MOST_FITTED_SAMPLES);
    double *samples = kapasite_arena_take(arena, count, sizeof *samples);
    tally_cursor at = tally_start(tally);
    for (size_t i = 0; samples != NULL && i < count; i++) {
        const double mean = mean_of_next(&at, tally->all.count / (double)count);
        samples[i] = i > 0 ? fmax(mean, samples[i - 1]) : mean;
    }
    *out = (kk_duration){.shape = KK_DURATION_SAMPLES, .samples = samples, .sample_count = count};
    return samples != NULL;
}
