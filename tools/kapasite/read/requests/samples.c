#include "read/requests/samples.h"

#include "base/memory.h"
#include "read/requests/histogram.h"
#include "read/requests/queueing.h"

#include <math.h>
#include <stdlib.h>

/* More than the 100,000 that a study would take for a small sample, and draw again. */
enum {
    MOST_SLICES = 1 << 17
};

typedef struct collector {
    latency_samples *samples;
    size_t capacity;
    time_bins *bins; /* once the times no longer fit, or have weights */
    bool has_fractions;
    queue_watch queueing;
} collector;

static void move_to_bins(collector *kept) {
    latency_samples *samples = kept->samples;
    kept->bins = bins_new();
    for (size_t i = 0; i < samples->count; i++) {
        bins_add(kept->bins, samples->times[i], 1);
    }
}

static bool collect(const request *taken, void *context, problem *why) {
    collector *kept = context;
    latency_samples *samples = kept->samples;
    (void)why;
    watch_request(&kept->queueing, taken, &samples->account);
    if (!kept->bins && (taken->weight != 1 || samples->count == MOST_KEPT_TIMES)) {
        move_to_bins(kept);
    }
    if (kept->bins) {
        bins_add(kept->bins, taken->duration, taken->weight);
        kept->has_fractions |= taken->weight != floor(taken->weight);
    } else {
        samples->times =
            reserve(samples->times, &kept->capacity, samples->count + 1, sizeof(double));
        samples->times[samples->count++] = taken->duration;
    }
    return true;
}

static void slice_bins(const collector *kept) {
    latency_samples *samples = kept->samples;
    double requests = samples->account.requests;
    samples->count = kept->has_fractions || requests > MOST_SLICES ? MOST_SLICES : (size_t)requests;
    free(samples->times);
    samples->times = allocate(samples->count, sizeof(double));
    bins_slice(kept->bins, samples->times, samples->count);
}

bool read_latencies(line_reader *lines, const file_hints *hints, latency_samples *samples,
                    problem *why) {
    *samples = (latency_samples){0};
    collector kept = {.samples = samples};
    file_hints wanted = *hints;
    wanted.use = FOR_TIMES;
    bool read = read_requests(lines, &wanted, collect, &kept, &samples->account, why);
    end_watch(&kept.queueing, &samples->account);
    if (read && kept.bins) {
        slice_bins(&kept);
    }
    samples->mean = read ? samples->account.total_duration / samples->account.requests : 0;
    free(kept.bins);
    return read;
}

bool read_latency_file(const char *path, const file_hints *hints, latency_samples *samples,
                       problem *why) {
    line_reader lines;
    *samples = (latency_samples){0};
    bool read = lines_open(&lines, path, why) && read_latencies(&lines, hints, samples, why);
    lines_close(&lines);
    return read;
}

void free_latencies(latency_samples *samples) {
    free(samples->times);
    account_free(&samples->account);
}
