#include "read/requests/summary/bins.h"

#include "base/memory.h"

#include <math.h>

/* From a nanosecond to 34 years; anything beyond goes in the bin at that end. */
enum {
    LEAST_OCTAVE = -30,
    OCTAVES = 61,
    BINS_PER_OCTAVE = 512,
    BINS = OCTAVES * BINS_PER_OCTAVE
};

struct time_bins {
    struct {
        double weight, sum;
    } at[BINS];
    double weight;
};

time_bins *bins_new(void) {
    return allocate(1, sizeof(time_bins));
}

static size_t bin_of(double seconds) {
    int octave = 0;
    if (!(seconds >= ldexp(1, LEAST_OCTAVE) && seconds < ldexp(1, LEAST_OCTAVE + OCTAVES - 1))) {
        return seconds > 1 ? BINS - 1 : 0;
    }
    double fraction = frexp(seconds, &octave) * 2 - 1;
    return (size_t)(octave - LEAST_OCTAVE) * BINS_PER_OCTAVE + (size_t)(fraction * BINS_PER_OCTAVE);
}

void bins_add(time_bins *bins, double seconds, double weight) {
    if (weight > 0) {
        size_t bin = bin_of(seconds);
        bins->at[bin].weight += weight;
        bins->at[bin].sum += weight * seconds;
        bins->weight += weight;
    }
}

double bins_quantile(const time_bins *bins, double quantile) {
    double below = 0;
    double time = 0;
    for (size_t bin = 0; bin < BINS && below < quantile * bins->weight * (1 - 1e-12); bin++) {
        below += bins->at[bin].weight;
        time = bins->at[bin].weight > 0 ? bins->at[bin].sum / bins->at[bin].weight : time;
    }
    return time;
}

void bins_slice(const time_bins *bins, double *means, size_t count) {
    double from = 0; /* in slices */
    for (size_t part = 0; part < count; part++) {
        means[part] = 0;
    }
    for (size_t bin = 0; bin < BINS; bin++) {
        double weight = bins->at[bin].weight;
        double to = fmin(from + weight / bins->weight * (double)count, (double)count);
        while (from < to) {
            double edge = fmin(floor(from) + 1, to);
            means[(size_t)from] += (edge - from) * bins->at[bin].sum / weight;
            from = edge;
        }
    }
}
