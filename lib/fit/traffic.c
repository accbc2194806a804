#include "fit/traffic.h"

#include <math.h>
#include <string.h>

enum {
    FEWEST_SECONDS = 20,
    FEWEST_ARRIVALS = 50,
    FEWEST_MISSING = 20 /* arrivals, for a lull not to be chance */
};

#define BURSTY_DISPERSION 1.5
#define UNEVEN_RATIO 1.2

static int64_t bin_of_time(const kk_traffic_meter *meter, double time) {
    return (int64_t)floor((time - meter->origin) / meter->width);
}

static size_t place_in_ring(int64_t bin) {
    return (size_t)((uint64_t)bin % KK_TRAFFIC_BINS);
}

/* Bins 2n and 2n + 1 become bin n. */
static void widen_bins(kk_traffic_meter *meter) {
    double merged[KK_TRAFFIC_BINS] = {0};
    for (int64_t bin = bin_of_time(meter, meter->first); bin <= bin_of_time(meter, meter->last);
         bin++) {
        merged[place_in_ring((bin - (bin & 1)) / 2)] += meter->bins[place_in_ring(bin)];
    }
    memcpy(meter->bins, merged, sizeof merged);
    meter->width *= 2;
}

static void add_to_bins(kk_traffic_meter *meter, double arrival) {
    if (meter->arrivals++ == 0) {
        meter->first = meter->last = arrival;
        meter->width = 1;
        meter->second = bin_of_time(meter, arrival);
    }
    const double first = fmin(meter->first, arrival);
    const double last = fmax(meter->last, arrival);
    while (bin_of_time(meter, last) - bin_of_time(meter, first) >= KK_TRAFFIC_BINS) {
        widen_bins(meter);
    }
    meter->first = first;
    meter->last = last;
    meter->bins[place_in_ring(bin_of_time(meter, arrival))]++;
}

/* Second differences are blind to a rate that is level or changes steadily. For Poisson arrivals
 * their squares average six times the rate. After three empty seconds they are 0. */
static void add_to_roughness(kk_traffic_meter *meter, double arrival) {
    const int64_t second = (int64_t)floor(arrival - meter->origin);
    for (int passed = 0; meter->second < second && passed < 3; passed++, meter->second++) {
        const double bend = meter->recent[0] - 2 * meter->recent[1] + meter->recent[2];
        meter->roughness += ++meter->seconds_seen >= 3 ? bend * bend : 0;
        meter->recent[2] = meter->recent[1];
        meter->recent[1] = meter->recent[0];
        meter->recent[0] = 0;
    }
    if (meter->second <= second) {
        meter->second = second;
        meter->recent[0]++;
    }
}

/* A request is written down when it ends, so a recording has long ones that arrived before it
 * began, but not the short ones that came with them. It was surely on for the first to end. */
void kk_traffic_find_origin(kk_traffic_meter *meter, const kk_ranking *requests) {
    const kk_ranked *all = requests->items;
    kk_ranked first_to_end = all[0];
    double last = all[0].key;
    for (size_t i = 1; i < requests->count; i++) {
        if (all[i].key + all[i].value < first_to_end.key + first_to_end.value) {
            first_to_end = all[i];
        }
        last = fmax(last, all[i].key);
    }
    double earlier = 0;
    for (size_t i = 0; i < requests->count; i++) {
        earlier += all[i].key < first_to_end.key;
    }
    const double later = (double)requests->count - earlier;
    const double lead = first_to_end.key - all[0].key;
    const bool lacks_arrivals =
        later >= FEWEST_ARRIVALS &&
        later * lead > (2 * earlier + FEWEST_MISSING) * (last - first_to_end.key);
    meter->origin = lacks_arrivals ? first_to_end.key : all[0].key;
    meter->has_origin = true;
}

bool kk_traffic_count(kk_traffic_meter *meter, const kk_fit_config *config, double arrival,
                      double duration, uint32_t flags) {
    if ((flags & KK_FIT_INPUT_NO_START) == 0) {
        const double since = arrival - meter->origin;
        if ((config->from > 0 && since < config->from) ||
            (config->until > 0 && since >= config->until)) {
            return false;
        }
        const bool was_under_way = since < 0 && since + duration >= 0;
        if (!was_under_way) {
            add_to_bins(meter, arrival);
            add_to_roughness(meter, arrival);
        }
    }
    meter->requests++;
    if ((flags & KK_FIT_INPUT_FAILED) != 0) {
        kk_moments_add(&meter->failures, duration);
    }
    return true;
}

static void judge_bursts(const kk_traffic_meter *meter, kk_fit_summary *summary) {
    if (summary->length < FEWEST_SECONDS || meter->arrivals < FEWEST_ARRIVALS) {
        return;
    }
    summary->dispersion = meter->roughness / (6 * summary->rate * (summary->length - 2));
    const double error = sqrt(4 / summary->length + 1 / meter->arrivals);
    if (summary->dispersion > fmax(BURSTY_DISPERSION, 1 + 4 * error)) {
        summary->flags |= KK_FIT_SUMMARY_BURSTY;
    }
}

typedef struct period {
    double from, length, rate;
} period;

static period busiest_of_length(const kk_traffic_meter *meter, double length) {
    const int64_t bins = (int64_t)ceil(length / meter->width);
    const int64_t first = bin_of_time(meter, meter->first);
    period busiest = {.length = (double)bins * meter->width};
    double inside = 0;
    double most = 0;
    for (int64_t bin = first; bin <= bin_of_time(meter, meter->last); bin++) {
        inside += meter->bins[place_in_ring(bin)];
        inside -= bin - bins >= first ? meter->bins[place_in_ring(bin - bins)] : 0;
        if (inside > most) {
            most = inside;
            busiest.from =
                fmax(0, meter->origin + (double)(bin + 1 - bins) * meter->width - meter->first);
        }
    }
    busiest.rate = most / busiest.length;
    return busiest;
}

static bool is_clearly_busier(period busy, double rate, double dispersion) {
    const double expected = rate * busy.length;
    return busy.rate > UNEVEN_RATIO * rate &&
           busy.rate * busy.length > expected + 4.5 * sqrt(expected * fmax(1, dispersion)) + 4;
}

/* A period that is longer than the peak, as an hour is around a short load test, would dilute it.
 * So it shrinks for as long as that makes it clearly busier. */
static void find_busiest(const kk_traffic_meter *meter, kk_fit_summary *summary) {
    static const double lengths[] = {3600, 900, 300, 60, 30, 10, 5, 0};
    const double *length = lengths;
    while (*length > summary->length / 10) {
        length++;
    }
    if (*length == 0 || meter->arrivals < FEWEST_ARRIVALS) {
        return;
    }
    period busiest = busiest_of_length(meter, *length);
    if (is_clearly_busier(busiest, summary->rate, summary->dispersion)) {
        summary->flags |= KK_FIT_SUMMARY_UNEVEN;
        while (*++length > 0) {
            const period shorter = busiest_of_length(meter, *length);
            if (!is_clearly_busier(shorter, busiest.rate, summary->dispersion)) {
                break;
            }
            busiest = shorter;
        }
    }
    summary->busiest_from = busiest.from;
    summary->busiest_length = busiest.length;
    summary->busiest_rate = busiest.rate;
}

void kk_traffic_summarise(const kk_traffic_meter *meter, kk_fit_summary *summary) {
    summary->requests = meter->requests;
    summary->failed = (uint64_t)meter->failures.count;
    summary->failed_mean = kk_moments_mean(&meter->failures);
    summary->start = meter->first;
    summary->length = meter->last - meter->first;
    if (summary->length > 1e-6) {
        summary->rate = (meter->arrivals - 1) / summary->length;
        judge_bursts(meter, summary);
        find_busiest(meter, summary);
    }
}
