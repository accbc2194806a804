#include "fit/measure/times.h"

#include "core/assert.h"

#include <math.h>
#include <string.h>

enum {
    MOST_TIMES_HELD = 8192
};

#define TIMES_AFTER_JOINING 5000

static double key_of_item(const char *item) {
    double key = 0;
    memcpy(&key, item, sizeof key);
    return key;
}

/* Only the part of the left half that is out of place goes through `spare`. */
static void merge_sort(char *items, size_t count, size_t size, char *spare) {
    if (count < 2) {
        return;
    }
    char *right = items + count / 2 * size;
    const char *end = items + count * size;
    merge_sort(items, count / 2, size, spare);
    merge_sort(right, count - count / 2, size, spare);
    char *out = right;
    while (out > items && key_of_item(out - size) > key_of_item(right)) {
        out -= size;
    }
    const char *left_end = spare + (right - out);
    memcpy(spare, out, (size_t)(right - out));
    for (const char *left = spare; left < left_end; out += size) {
        if (right < end && key_of_item(right) < key_of_item(left)) {
            memcpy(out, right, size);
            right += size;
        } else {
            memcpy(out, left, size);
            left += size;
        }
    }
}

bool kk_sort(kapasite_arena *arena, void *items, size_t count, size_t size) {
    char few[512];
    if (count / 2 * size <= sizeof few) {
        merge_sort(items, count, size, few);
        return true;
    }
    char *spare = kapasite_arena_take_unzeroed(arena, count / 2, size);
    if (spare == NULL) {
        return false;
    }
    merge_sort(items, count, size, spare);
    kapasite_arena_give_back(arena, spare);
    return true;
}

bool kk_times_append(kapasite_arena *arena, kk_times *times, double time, double weight) {
    KAPASITE_ASSERT(time >= 0 && weight > 0);
    kk_times_count(times, time, weight);
    return KAPASITE_APPEND(arena, times->list, ((kk_weighted){time, weight}));
}

/* A log's times are mostly whole milliseconds, so joining equal ones is often enough. */
static bool make_room(kapasite_arena *arena, kk_times *times) {
    if (times->list.count < MOST_TIMES_HELD) {
        return true;
    }
    double *means = kapasite_arena_take_unzeroed(arena, TIMES_AFTER_JOINING, sizeof *means);
    if (means == NULL || !KK_SORT_LIST(arena, times->list)) {
        return false;
    }
    kk_weighted *items = times->list.items;
    size_t last = 0;
    for (size_t i = 1; i < times->list.count; i++) {
        if (items[i].time == items[last].time) {
            items[last].weight += items[i].weight;
        } else {
            items[++last] = items[i];
        }
    }
    times->list.count = last + 1;
    if (times->list.count > TIMES_AFTER_JOINING) {
        kk_times_slice(times, means, TIMES_AFTER_JOINING);
        times->list.count = TIMES_AFTER_JOINING;
        for (size_t i = 0; i < TIMES_AFTER_JOINING; i++) {
            items[i] = (kk_weighted){means[i], times->weight / TIMES_AFTER_JOINING};
        }
    }
    kapasite_arena_give_back(arena, means);
    return true;
}

bool kk_times_add(kapasite_arena *arena, kk_times *times, double time, double weight) {
    return make_room(arena, times) && kk_times_append(arena, times, time, weight);
}

bool kk_times_absorb(kapasite_arena *arena, kk_times *into, kk_times *from) {
    if (into->list.items == NULL) {
        *into = *from;
        *from = (kk_times){.count = 0};
        return true;
    }
    const double count = into->count + from->count;
    for (size_t i = 0; i < from->list.count; i++) {
        if (!kk_times_add(arena, into, from->list.items[i].time, from->list.items[i].weight)) {
            return false;
        }
    }
    into->count = count;
    kk_times_free(arena, from);
    return true;
}

void kk_times_free(kapasite_arena *arena, kk_times *times) {
    kapasite_arena_give_back(arena, times->list.items);
    *times = (kk_times){.count = 0};
}

double kk_times_variance(const kk_times *times) {
    const double mean = kk_times_mean(times);
    return times->weight > 0 ? fmax(0, times->squares / times->weight - mean * mean) : 0;
}

double kk_times_quantile(const kk_times *times, double share) {
    KAPASITE_ASSERT(times->list.count > 0);
    double left = share * times->weight * (1 - 1e-12);
    size_t at = 0;
    while (at + 1 < times->list.count && left > times->list.items[at].weight) {
        left -= times->list.items[at++].weight;
    }
    return times->list.items[at].time;
}

/* Walks up through the times. */
typedef struct times_cursor {
    const kk_weighted *at, *last;
    double used; /* of the weight at `at` */
} times_cursor;

static double mean_of_next(times_cursor *cursor, double weight) {
    double sum = 0;
    double left = weight;
    while (cursor->at < cursor->last && cursor->at->weight - cursor->used < left) {
        sum += (cursor->at->weight - cursor->used) * cursor->at->time;
        left -= cursor->at->weight - cursor->used;
        cursor->at++;
        cursor->used = 0;
    }
    cursor->used += left;
    return (sum + left * cursor->at->time) / weight;
}

static times_cursor first_of_times(const kk_times *times) {
    KAPASITE_ASSERT(times->list.count > 0);
    return (times_cursor){times->list.items, times->list.items + times->list.count - 1, 0};
}

double kk_times_mean_of_quickest(const kk_times *times, double share) {
    times_cursor cursor = first_of_times(times);
    return mean_of_next(&cursor, times->weight * share);
}

void kk_times_slice(const kk_times *times, double *means, size_t count) {
    times_cursor cursor = first_of_times(times);
    for (size_t i = 0; i < count; i++) {
        const double mean = mean_of_next(&cursor, times->weight / (double)count);
        means[i] = fmax(mean, i > 0 ? means[i - 1] : 0);
    }
}

bool kk_means_differ(const kapasite_moments *one, const kapasite_moments *other, double errors) {
    const double gap = one->mean - other->mean;
    /* The pooled variance, times the sum of the counts' inverses. */
    const double squared_error =
        (one->squares + other->squares) / ((double)one->count * (double)other->count);
    return gap * gap > errors * errors * squared_error;
}
