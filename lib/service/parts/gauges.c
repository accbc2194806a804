#include "service/parts/gauges.h"

void kk_gauges_start(kk_gauges *gauges) {
    for (size_t span = 0; span < KK_SPANS; span++) {
        for (size_t measure = 0; measure < KK_MEASURES; measure++) {
            gauges->times[span][measure].values = kapasite_histogram_over(NULL);
        }
    }
}

void kk_gauges_release(kk_gauges *gauges, kk_memory *memory) {
    for (size_t span = 0; span < KK_SPANS; span++) {
        for (size_t measure = 0; measure < KK_MEASURES; measure++) {
            kk_array_release(&gauges->times[span][measure].buckets, sizeof(uint64_t), memory);
        }
    }
}

bool kk_lean_histogram_cover(kk_lean_histogram *histogram, uint64_t value, kk_memory *memory) {
    const bool fits =
        kk_array_cover(&histogram->buckets, kapasite_bucket_of(value), sizeof(uint64_t), memory);
    histogram->values.buckets = histogram->buckets.elements;
    return fits;
}

void kk_gauges_integrate(kk_gauges *gauges, uint64_t now) {
    for (size_t place = 0; place < KK_PLACES; place++) {
        kk_level_integrate(gauges->levels[place], now, &gauges->total.turns_in[place]);
    }
    gauges->total.backlog = kk_backlog_at(gauges);
}

void kk_gauges_open_row(kk_gauges *gauges) {
    const kapasite_histogram *latencies = &gauges->times[KK_SPAN_ROW][KK_MEASURE_LATENCY].values;
    gauges->earlier_successes += (double)latencies->count;
    gauges->earlier_latency += kapasite_wide_to_double(latencies->sum);
    gauges->start[KK_SPAN_ROW] = gauges->total;
    for (size_t measure = 0; measure < KK_MEASURES; measure++) {
        kapasite_histogram_clear(&gauges->times[KK_SPAN_ROW][measure].values);
    }
    for (size_t place = 0; place < KK_PEAKED_PLACES; place++) {
        gauges->peaks.in[KK_SPAN_ROW][place] = gauges->levels[place].count;
    }
}

static void keep_peaks_of_row(kk_peaks *peaks) {
    for (size_t place = 0; place < KK_PEAKED_PLACES; place++) {
        kk_raise_peak(&peaks->in[KK_SPAN_RUN][place], peaks->in[KK_SPAN_ROW][place]);
    }
}

void kk_gauges_close_row(kk_gauges *gauges, bool is_warmup, kk_memory *memory) {
    if (is_warmup) {
        gauges->start[KK_SPAN_RUN] = gauges->total;
        return;
    }
    keep_peaks_of_row(&gauges->peaks);
    for (size_t measure = 0; measure < KK_MEASURES; measure++) {
        const kapasite_histogram *row = &gauges->times[KK_SPAN_ROW][measure].values;
        kk_lean_histogram *run = &gauges->times[KK_SPAN_RUN][measure];
        if (row->count != 0 && kk_lean_histogram_cover(run, row->greatest, memory)) {
            kapasite_histogram_merge(&run->values, row);
        }
    }
}

void kk_crowd_open_row(kk_crowd *crowd) {
    memcpy(crowd->peaks.in[KK_SPAN_ROW], crowd->counts, sizeof crowd->counts);
}

void kk_crowd_close_row(kk_crowd *crowd, bool is_warmup) {
    if (!is_warmup) {
        keep_peaks_of_row(&crowd->peaks);
    }
}
