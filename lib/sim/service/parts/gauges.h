/* What is measured of one traffic or operation. Counts and integrals run from turn 0, and a
 * period's figures are the difference of two readings. Times are gathered for the open row, and
 * added to the run's as it closes. */
#ifndef KAPASITE_SIM_SERVICE_PARTS_GAUGES_H
#define KAPASITE_SIM_SERVICE_PARTS_GAUGES_H

#include "core/histogram.h"
#include "core/list.h"
#include "sim/level.h"

#include <kapasite/service_sim.h>

enum {
    KK_PERIODS = KK_PERIOD_ROW + 1,
    KK_MEASURES = KK_MEASURE_WAIT + 1,
    KK_BUFFERED_TIMES = 31
};

typedef enum kk_place {
    KK_IN_QUEUE,
    KK_IN_FLIGHT,
    KK_AT_WORK,
    KK_RESUMING, /* in flight, and waiting for a non-blocking pool's worker again */
    KK_BACKING_OFF,
    KK_PLACES,
    KK_PEAKED_PLACES = KK_IN_FLIGHT + 1
} kk_place;

typedef enum kk_count {
    KK_COUNT_REQUESTS, /* of traffic alone, as is the next */
    KK_COUNT_FAILED,
    KK_COUNT_TIMED_OUT,
    KK_COUNT_ATTEMPTS, /* from here to the dropped, the pool's side of an attempt */
    KK_COUNT_COMPLETED,
    KK_COUNT_REJECTED,
    KK_COUNT_EXPIRED, /* among the rejected */
    KK_COUNT_DROPPED,
    KK_COUNT_RETRIES, /* of the calls that it makes, as are the next two */
    KK_COUNT_DENIED,
    KK_COUNT_BROKEN,
    KK_COUNTS
} kk_count;

typedef struct kk_reading {
    uint64_t counts[KK_COUNTS];
    kapasite_wide turns_in[KK_PLACES];
    uint64_t backlog;
} kk_reading;

/* A histogram with only as many buckets as its values need. */
typedef struct kk_lean_histogram {
    kapasite_histogram values;
    kapasite_buffer buckets;
} kk_lean_histogram;

/* Times on their way to a histogram. Filed together, their cache misses overlap. */
typedef struct kk_time_buffer {
    uint64_t count, times[KK_BUFFERED_TIMES];
} kk_time_buffer;

typedef struct kk_peaks {
    uint64_t in[KK_PERIODS][KK_PEAKED_PLACES];
} kk_peaks;

typedef struct kk_gauges {
    kk_level levels[KK_PLACES];
    kk_peaks peaks;
    uint64_t undelayed; /* waits of 0 that are yet to be filed */
    kk_reading total;   /* its counts are live, and the rest is as of the last close */
    kk_time_buffer buffers[KK_MEASURES];
    kk_lean_histogram times[KK_PERIODS][KK_MEASURES];
    kk_reading start[KK_PERIODS];
    double earlier_successes, earlier_latency; /* of the rows before the open one */
} kk_gauges;

/* The peaks of several gauges together, which their own do not tell. */
typedef struct kk_joint_peaks {
    uint64_t counts[KK_PEAKED_PLACES];
    kk_peaks peaks;
} kk_joint_peaks;

void kk_gauges_start(kk_gauges *gauges);

/* Brings the integrals and the open row's times up to `now`; see KK_LONGEST_SLICE. */
void kk_gauges_catch_up(kk_gauges *gauges, uint64_t now, kapasite_arena *memory);

/* Gives a traffic the attempts of an operation that has no others. The first comes before the
 * traffic catches up, and the second before its row closes. */
void kk_gauges_mirror(kk_gauges *traffic, kk_joint_peaks *joint, const kk_gauges *operation);
void kk_gauges_mirror_waits(kk_gauges *traffic, const kk_gauges *operation, kapasite_arena *memory);

void kk_gauges_open_row(kk_gauges *gauges);

/* A row of the warm-up moves the run's start up to its own end. Any other counts `weight` times. */
void kk_gauges_close_row(kk_gauges *gauges, bool is_warmup, uint64_t weight,
                         kapasite_arena *memory);

void kk_joint_peaks_open_row(kk_joint_peaks *joint);

void kk_joint_peaks_close_row(kk_joint_peaks *joint, bool is_warmup);

void kk_gauges_file(kk_gauges *gauges, uint32_t measure, kapasite_arena *memory);

static inline void kk_gauges_time(kk_gauges *gauges, uint32_t measure, uint64_t time,
                                  kapasite_arena *memory) {
    kk_time_buffer *buffer = &gauges->buffers[measure];
    const uint64_t count = ++buffer->count;
    buffer->times[count - 1] = time;
    if (KAPASITE_UNLIKELY(count == KK_BUFFERED_TIMES)) {
        kk_gauges_file(gauges, measure, memory);
    }
}

static inline void kk_gauges_wait(kk_gauges *gauges, uint64_t wait, kapasite_arena *memory) {
    if (wait == 0) {
        gauges->undelayed++;
    } else {
        kk_gauges_time(gauges, KK_MEASURE_WAIT, wait, memory);
    }
}

/* For the places with peaks. */
static inline void kk_gauges_enter(kk_gauges *gauges, kk_joint_peaks *joint, kk_place place,
                                   uint64_t now) {
    kk_level_enter(&gauges->levels[place], now);
    kk_raise_peak(&gauges->peaks.in[KK_PERIOD_ROW][place], gauges->levels[place].count);
    kk_raise_peak(&joint->peaks.in[KK_PERIOD_ROW][place], ++joint->counts[place]);
}

static inline void kk_gauges_leave(kk_gauges *gauges, kk_joint_peaks *joint, kk_place place,
                                   uint64_t now) {
    kk_level_leave(&gauges->levels[place], now);
    joint->counts[place]--;
}

static inline uint64_t kk_backlog_at(const kk_gauges *gauges) {
    const kk_level *levels = gauges->levels;
    return levels[KK_IN_QUEUE].count + levels[KK_RESUMING].count + levels[KK_BACKING_OFF].count;
}

#endif
