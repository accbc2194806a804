#include "sim/service/parts/gauges.h"

#include "sim/clock.h"

#include <string.h>

void kk_gauges_start(kk_gauges *gauges) {
    for (size_t period = 0; period < KK_PERIODS; period++) {
        for (size_t measure = 0; measure < KK_MEASURES; measure++) {
            gauges->times[period][measure].values = kapasite_histogram_over(NULL);
        }
    }
}

static bool cover_time(kk_lean_histogram *histogram, uint64_t value, kapasite_arena *memory) {
    const bool fits = kapasite_buffer_cover(&histogram->buckets, kapasite_bucket_of(value),
                                            sizeof(uint64_t), memory);
    histogram->values.buckets = histogram->buckets.elements;
    return fits;
}

static void add_times(kk_lean_histogram *into, const kapasite_histogram *times, uint64_t weight,
                      kapasite_arena *memory) {
    if (times->count != 0 && cover_time(into, times->greatest, memory)) {
        kapasite_histogram_merge_many(&into->values, times, weight);
    }
}

/* No time passes 2^48, so a buffer's sum cannot wrap. */
void kk_gauges_file(kk_gauges *gauges, uint32_t measure, kapasite_arena *memory) {
    kk_time_buffer *buffer = &gauges->buffers[measure];
    kk_lean_histogram *row = &gauges->times[KK_PERIOD_ROW][measure];
    const uint64_t *const times = buffer->times, *const end = times + buffer->count;
    uint64_t least = row->values.least, greatest = row->values.greatest, sum = 0;
    for (const uint64_t *time = times; time < end; time++) {
        least = kapasite_min(least, *time);
        greatest = kapasite_max(greatest, *time);
        sum += *time;
    }
    if (buffer->count != 0 && cover_time(row, greatest, memory)) {
        uint64_t *buckets = row->values.buckets;
        for (const uint64_t *time = times; time < end; time++) {
            buckets[kapasite_bucket_of(*time)]++;
        }
        row->values = (kapasite_histogram){buckets, row->values.count + buffer->count, least,
                                           greatest, row->values.sum};
        kapasite_wide_grow(&row->values.sum, sum);
    }
    buffer->count = 0;
}

static void file_undelayed(kk_gauges *gauges, kapasite_arena *memory) {
    const kapasite_histogram zeros = {.buckets = &gauges->undelayed, .count = gauges->undelayed};
    add_times(&gauges->times[KK_PERIOD_ROW][KK_MEASURE_WAIT], &zeros, 1, memory);
    gauges->undelayed = 0;
}

void kk_gauges_catch_up(kk_gauges *gauges, uint64_t now, kapasite_arena *memory) {
    kk_gauges_file(gauges, KK_MEASURE_LATENCY, memory);
    kk_gauges_file(gauges, KK_MEASURE_WAIT, memory);
    file_undelayed(gauges, memory);
    for (size_t place = 0; place < KK_PLACES; place++) {
        kk_level_integrate(gauges->levels[place], now, &gauges->total.turns_in[place]);
    }
    gauges->total.backlog = kk_backlog_at(gauges);
}

void kk_gauges_mirror(kk_gauges *traffic, kk_joint_peaks *joint, const kk_gauges *operation) {
    for (size_t count = KK_COUNT_ATTEMPTS; count <= KK_COUNT_DROPPED; count++) {
        traffic->total.counts[count] = operation->total.counts[count];
    }
    for (size_t place = 0; place < KK_PEAKED_PLACES; place++) {
        traffic->levels[place] = operation->levels[place];
    }
    traffic->peaks = joint->peaks = operation->peaks;
}

void kk_gauges_mirror_waits(kk_gauges *traffic, const kk_gauges *operation,
                            kapasite_arena *memory) {
    add_times(&traffic->times[KK_PERIOD_ROW][KK_MEASURE_WAIT],
              &operation->times[KK_PERIOD_ROW][KK_MEASURE_WAIT].values, 1, memory);
}

void kk_gauges_open_row(kk_gauges *gauges) {
    const kapasite_histogram *latencies = &gauges->times[KK_PERIOD_ROW][KK_MEASURE_LATENCY].values;
    gauges->earlier_successes += (double)latencies->count;
    gauges->earlier_latency += kapasite_wide_to_double(latencies->sum);
    gauges->start[KK_PERIOD_ROW] = gauges->total;
    for (size_t measure = 0; measure < KK_MEASURES; measure++) {
        kapasite_histogram_clear(&gauges->times[KK_PERIOD_ROW][measure].values);
    }
    for (size_t place = 0; place < KK_PEAKED_PLACES; place++) {
        gauges->peaks.in[KK_PERIOD_ROW][place] = gauges->levels[place].count;
    }
}

static void keep_peaks_of_row(kk_peaks *peaks) {
    for (size_t place = 0; place < KK_PEAKED_PLACES; place++) {
        kk_raise_peak(&peaks->in[KK_PERIOD_RUN][place], peaks->in[KK_PERIOD_ROW][place]);
    }
}

void kk_gauges_close_row(kk_gauges *gauges, bool is_warmup, uint64_t weight,
                         kapasite_arena *memory) {
    if (is_warmup) {
        gauges->start[KK_PERIOD_RUN] = gauges->total;
        return;
    }
    keep_peaks_of_row(&gauges->peaks);
    for (size_t measure = 0; measure < KK_MEASURES; measure++) {
        add_times(&gauges->times[KK_PERIOD_RUN][measure],
                  &gauges->times[KK_PERIOD_ROW][measure].values, weight, memory);
    }
    kk_reading *run = &gauges->start[KK_PERIOD_RUN];
    const kk_reading *row = &gauges->start[KK_PERIOD_ROW], *end = &gauges->total;
    for (size_t count = 0; count < KK_COUNTS; count++) {
        kk_count_again(&run->counts[count], row->counts[count], end->counts[count], weight - 1);
    }
    for (size_t place = 0; place < KK_PLACES; place++) {
        kk_count_wide_again(&run->turns_in[place], row->turns_in[place], end->turns_in[place],
                            weight - 1);
    }
}

void kk_joint_peaks_open_row(kk_joint_peaks *joint) {
    memcpy(joint->peaks.in[KK_PERIOD_ROW], joint->counts, sizeof joint->counts);
}

void kk_joint_peaks_close_row(kk_joint_peaks *joint, bool is_warmup) {
    if (!is_warmup) {
        keep_peaks_of_row(&joint->peaks);
    }
}
