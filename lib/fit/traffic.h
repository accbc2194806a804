/* The rate of arrivals, how bursty they are, and when they are busiest, in constant memory. */
#ifndef KAPASITE_FIT_TRAFFIC_H
#define KAPASITE_FIT_TRAFFIC_H

#include "fit/base/heap.h"
#include "fit/base/tally.h"

#include <kapasite/fit.h>

enum {
    KK_TRAFFIC_BINS = 4096
};

/* All zeros has seen nothing. */
typedef struct kk_traffic_meter {
    uint64_t requests;
    kk_moments failures;

    bool has_origin;
    double origin; /* when the recording began, before any request is left out */

    double arrivals, first, last;
    /* A ring: bin n is for the times from n * width, after the origin. The width doubles. */
    double bins[KK_TRAFFIC_BINS];
    double width;

    int64_t second;
    double seconds_seen;
    double recent[3]; /* the arrivals in that second, and in the two before it */
    double roughness; /* the sum of the squared second differences of such counts */
} kk_traffic_meter;

/* Comes before any request with a start is counted. `requests` are the first, and at least one,
 * with their arrivals as keys and their durations as values. */
void kk_traffic_find_origin(kk_traffic_meter *meter, const kk_ranking *requests);

/* Counts a request, unless it lies outside the config's period; then it is false. Requests should
 * come in order of arrival. One that does not is missing from the dispersion alone. */
bool kk_traffic_count(kk_traffic_meter *meter, const kk_fit_config *config, double arrival,
                      double duration, uint32_t flags);

/* Fills in what the summary says of requests and arrivals. */
void kk_traffic_summarise(const kk_traffic_meter *meter, kk_fit_summary *summary);

#endif
