#include "read/requests/histogram.h"

#include "base/memory.h"
#include "base/show.h"
#include "read/text/cells.h"

#include <math.h>
#include <stdlib.h>

enum {
    SLICES = 32, /* of a bucket */
    BISECTIONS = 48
};

/* A slope is the logarithm of how much denser a bucket is at its top than at its bottom. */
#define STEEPEST_GUESS 6.0
#define OPEN_SLOPE (-20.0)
#define MOST_TILT 1e5

/* Rounded figures explain a mean that is this far from all that the buckets allow. */
#define ROUNDING 0.1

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

/* The least time that at least that share of the weight is no longer than. */
static double bins_quantile(const time_bins *bins, double quantile) {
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

typedef struct bucket {
    double low, high; /* in seconds */
    double weight, slope;
} bucket;

typedef struct bucket_list {
    bucket *at;
    size_t count;
    double weight;
} bucket_list;

bool histogram_add(histogram *shape, double time, double rank, problem *why) {
    if (shape->count == MOST_BUCKETS) {
        return FAIL(why, "past the limit of 1,000,000 buckets");
    }
    shape->points =
        reserve(shape->points, &shape->capacity, shape->count + 1, sizeof(histogram_point));
    shape->points[shape->count++] = (histogram_point){time, rank};
    return rank <= MOST_WEIGHT || FAIL(why, "%g is too many to be a count", rank);
}

void histogram_clear(histogram *shape) {
    free(shape->points);
    *shape = (histogram){0};
}

static int in_order_of_time(const void *one, const void *other) {
    const histogram_point *a = one;
    const histogram_point *b = other;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->rank > b->rank) - (a->rank < b->rank);
}

void histogram_sort(histogram *shape) {
    if (shape->count) {
        qsort(shape->points, shape->count, sizeof(histogram_point), in_order_of_time);
    }
}

static int in_order_of_rank(const void *one, const void *other) {
    double gap = ((const histogram_point *)one)->rank - ((const histogram_point *)other)->rank;
    return (gap > 0) - (gap < 0);
}

bool histogram_add_statistic(histogram *shape, slice name, double time, problem *why) {
    double quantile = 0;
    shape->mean = slice_is_any(name, "mean avg average") ? time : shape->mean;
    return !read_percentile(name, &quantile) || histogram_add(shape, time, quantile, why);
}

void histogram_count(histogram *shape, double total, double failed) {
    shape->total = fmin(total, MOST_WEIGHT);
    shape->failed = total > 0 ? fmin(failed / total, 1) : 0;
    shape->is_reached = true;
    if (shape->count) {
        qsort(shape->points, shape->count, sizeof(histogram_point), in_order_of_rank);
    }
    for (size_t i = 0; i < shape->count; i++) {
        shape->points[i].rank *= shape->total;
        shape->points[i].time = fmax(shape->points[i].time, shape->points[i ? i - 1 : 0].time);
    }
}

static bool cut_into_buckets(histogram *shape, const unit *bare, bucket_list *buckets,
                             problem *why) {
    double low = 0;
    for (size_t i = 0; i < shape->count; i++) {
        const histogram_point *point = &shape->points[i];
        double high = point->time * bare->size;
        if (point->rank < buckets->weight) {
            return FAIL(why, "fewer requests took up to %s than up to %s, which cannot be",
                        isinf(high) ? "any time" : show(AS_SECONDS, high).text,
                        show(AS_SECONDS, low).text);
        }
        /* Nothing is known to lie below the least time that a request took. */
        if (!isinf(high) && (buckets->count || point->rank > 0 || !shape->is_reached)) {
            buckets->at[buckets->count++] = (bucket){low, high, point->rank - buckets->weight, 0};
        }
        shape->total = fmax(shape->total, point->rank);
        buckets->weight = isinf(high) ? buckets->weight : point->rank;
        low = isinf(high) ? low : high;
    }
    if (shape->total > buckets->weight) {
        buckets->at[buckets->count++] =
            (bucket){low, (double)INFINITY, shape->total - buckets->weight, 0};
        buckets->weight = shape->total;
    }
    return true;
}

static bool has_density(const bucket *one) {
    return one->high > one->low && !isinf(one->high);
}

static double guess_slope(const bucket_list *buckets, const bucket *own) {
    const bucket *before = own > buckets->at && has_density(own - 1) ? own - 1 : own;
    const bucket *after =
        own + 1 < buckets->at + buckets->count && has_density(own + 1) ? own + 1 : own;
    if (!has_density(own) || before == after || before->weight + after->weight == 0) {
        return 0;
    }
    double rise = log(after->weight / (after->high - after->low)) -
                  log(before->weight / (before->high - before->low));
    double run = (after->low + after->high - before->low - before->high) / 2;
    return fmax(-STEEPEST_GUESS, fmin(STEEPEST_GUESS, rise / run * (own->high - own->low)));
}

/* The last bucket may have no top. Its times then fall off exponentially, and tilting stretches
 * them, faster than it moves the rest. */
static bucket tilted(bucket own, double tilt) {
    if (isinf(own.high)) {
        double reach = -OPEN_SLOPE * own.low / 2 * exp(fmin(3 * tilt, 100));
        return (bucket){own.low, fmin(own.low + reach, fmax(own.low, MOST_DURATION)), own.weight,
                        OPEN_SLOPE};
    }
    own.slope += tilt;
    return own;
}

/* Where a bucket's mean lies, from 0 at its bottom to 1 at its top. */
static double centre(double slope) {
    return fabs(slope) < 1e-4 ? 0.5 + slope / 12 : -1 / expm1(-slope) - 1 / slope;
}

/* On the same scale, the place below which that share of a bucket lies. */
static double place_of(double share, double slope) {
    if (share <= 0 || share >= 1 || fabs(slope) < 1e-9) {
        return share;
    }
    return slope < 0 ? log1p(share * expm1(slope)) / slope
                     : 1 + log1p((1 - share) * expm1(-slope)) / slope;
}

static double mean_with(const bucket_list *buckets, double tilt) {
    double sum = 0;
    for (size_t i = 0; i < buckets->count; i++) {
        if (buckets->at[i].weight > 0) {
            bucket own = tilted(buckets->at[i], tilt);
            sum += own.weight * (own.low + (own.high - own.low) * centre(own.slope));
        }
    }
    return sum / buckets->weight;
}

static double tilt_for(const bucket_list *buckets, double mean) {
    double low = -asinh(MOST_TILT);
    double high = -low;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(mean_with(buckets, sinh(middle)) < mean ? &low : &high) = middle;
    }
    return sinh(high);
}

static bool send_time(request_sink *sink, double time, double weight, double failed, problem *why) {
    request good = blank_request();
    good.duration = time;
    good.weight = weight * (1 - failed);
    request bad = good;
    bad.weight = weight * failed;
    bad.failed = true;
    return (good.weight <= 0 || sink_send(sink, &good, why)) &&
           (bad.weight <= 0 || sink_send(sink, &bad, why));
}

/* As slices of equal weight, each at its own mean. */
static bool send_bucket(request_sink *sink, bucket own, double scale, double failed, problem *why) {
    double from = 0;
    for (int part = 1; part <= SLICES; part++) {
        double to = place_of((double)part / SLICES, own.slope);
        double place = from + (to - from) * centre(own.slope * (to - from));
        double time = (own.low + (own.high - own.low) * place) * scale;
        if (!send_time(sink, time, own.weight / SLICES, failed, why)) {
            return false;
        }
        from = to;
    }
    return true;
}

static void note_ends(histogram_sender *sender, const bucket *own, bool is_reached) {
    double at_top = is_reached && !isinf(own->high) ? own->weight * 1e-6 : 0;
    bins_add(sender->lows, own->low, own->weight - at_top);
    bins_add(sender->lows, own->high, at_top);
    bins_add(sender->highs, own->high, own->weight);
    sender->past_last += isinf(own->high) ? own->weight : 0;
}

bool refuse_bare_mean(double mean, problem *why) {
    return mean > 0 ? FAIL(why, "it gives only a mean, and no spread; exp:%.4gms assumes one",
                           mean * 1000)
                    : FAIL(why, "it gives no times");
}

static bool send_buckets(histogram_sender *sender, const histogram *shape, bucket_list *buckets,
                         problem *why) {
    double mean = shape->mean * sender->sink->account->unit->size;
    if (isinf(buckets->at[0].high) && buckets->at[0].low == 0) {
        return refuse_bare_mean(mean, why);
    }
    for (bucket *own = buckets->at; own < buckets->at + buckets->count; own++) {
        own->slope = shape->is_even && mean == 0 ? 0 : guess_slope(buckets, own);
    }
    double tilt = mean > 0 ? tilt_for(buckets, mean) : 0;
    double reached = mean_with(buckets, tilt);
    double scale = mean > 0 && reached > 0 ? mean / reached : 1;
    sender->without_mean += mean > 0 ? 0 : buckets->weight;
    sender->at_odds += fabs(scale - 1) > ROUNDING ? buckets->weight : 0;
    for (const bucket *own = buckets->at; own < buckets->at + buckets->count; own++) {
        note_ends(sender, own, shape->is_reached);
        if (own->weight > 0 &&
            !send_bucket(sender->sink, tilted(*own, tilt), scale, shape->failed, why)) {
            return false;
        }
    }
    return true;
}

/* The first time, other than 0, that half of the requests took no longer than. */
static double typical_time(const histogram *shape) {
    double half = fmax(shape->total, shape->count ? shape->points[shape->count - 1].rank : 0) / 2;
    double time = 0;
    for (size_t i = 0;
         i < shape->count && (i == 0 || time == 0 || shape->points[i - 1].rank < half); i++) {
        time = isinf(shape->points[i].time) ? time : shape->points[i].time;
    }
    return time > 0 ? time : 1;
}

bool sender_send(histogram_sender *sender, histogram *shape, problem *why) {
    file_account *account = sender->sink->account;
    if (!wants_durations(sender->sink->hints)) {
        return FAIL(why, "this is %s, which does not say when requests arrived; give a log",
                    account->format.name);
    }
    histogram_sort(shape);
    if (!sender->lows) {
        sender->lows = bins_new();
        sender->highs = bins_new();
        sender->unit.typical = typical_time(shape);
        account->is_summary = true;
        if (!sink_choose_unit(sender->sink, sender->unit, why)) {
            return false;
        }
    }
    bucket_list buckets = {.at = allocate(shape->count + 1, sizeof(bucket))};
    bool sent = cut_into_buckets(shape, sender->sink->account->unit, &buckets, why) &&
                (buckets.weight <= 0 || send_buckets(sender, shape, &buckets, why));
    free(buckets.at);
    return sent;
}

static void add_doubts(const histogram_sender *sender) {
    file_account *account = sender->sink->account;
    if (sender->past_last > 0) {
        account_doubt(account,
                      "%s of its requests took longer than the last time that it gives, so the "
                      "slowest times are a guess",
                      show(AS_SHARE, sender->past_last / account->requests).text);
    }
    if (sender->without_mean > 0) {
        account_doubt(account, "it gives no sum or mean, so its mean is an estimate");
    }
    if (sender->at_odds > ROUNDING * account->requests) {
        account_doubt(account, "its mean is not one that its other figures allow, so they were "
                               "scaled to that mean; check that they cover the same requests");
    }
}

void sender_close(histogram_sender *sender) {
    static const double quantiles[BRACKETS] = {0.5, 0.9, 0.95, 0.99, 0.999};
    file_account *account = sender->sink->account;
    for (size_t i = 0; account->requests > 0 && i < BRACKETS; i++) {
        account->brackets[i] = (bracket){quantiles[i], bins_quantile(sender->lows, quantiles[i]),
                                         bins_quantile(sender->highs, quantiles[i])};
    }
    add_doubts(sender);
    free(sender->lows);
    free(sender->highs);
}

static bool add_to_bins(const request *taken, void *bins, problem *why) {
    (void)why;
    bins_add(bins, taken->duration, taken->weight);
    return true;
}

bool histogram_times(histogram *shape, double *times, size_t count, problem *why) {
    file_account account = {0};
    time_bins *bins = bins_new();
    request_sink sink = {&(file_hints){0}, &account, add_to_bins, .context = bins};
    histogram_sender sender = {&sink, .unit.stated = time_unit_named(slice_of("s"))};
    bool is_sent = sender_send(&sender, shape, why) &&
                   (account.requests > 0 || FAIL(why, "it has no requests"));
    if (is_sent) {
        bins_slice(bins, times, count);
    }
    sender_close(&sender);
    account_free(&account);
    free(bins);
    return is_sent;
}
