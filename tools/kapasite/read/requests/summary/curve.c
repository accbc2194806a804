#include "read/requests/summary/curve.h"

#include "base/memory.h"
#include "base/show.h"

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

typedef struct bucket {
    double low, high; /* in seconds */
    double weight, slope;
} bucket;

typedef struct bucket_list {
    bucket *at;
    size_t count;
    double weight;
} bucket_list;

bool curve_add(curve *shape, double time, double rank, problem *why) {
    if (shape->count == MOST_CURVE_POINTS) {
        return FAIL(why, "past the limit of 1,000,000 buckets");
    }
    shape->points = reserve(shape->points, &shape->capacity, shape->count + 1, sizeof(curve_point));
    shape->points[shape->count++] = (curve_point){time, rank};
    return rank <= MOST_WEIGHT || FAIL(why, "%g is too many to be a count", rank);
}

void curve_clear(curve *shape) {
    free(shape->points);
    *shape = (curve){0};
}

static int in_order_of_time(const void *one, const void *other) {
    const curve_point *a = one;
    const curve_point *b = other;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->rank > b->rank) - (a->rank < b->rank);
}

void curve_sort(curve *shape) {
    if (shape->count) {
        qsort(shape->points, shape->count, sizeof(curve_point), in_order_of_time);
    }
}

static int in_order_of_rank(const void *one, const void *other) {
    double gap = ((const curve_point *)one)->rank - ((const curve_point *)other)->rank;
    return (gap > 0) - (gap < 0);
}

void curve_level(curve *shape) {
    qsort(shape->points, shape->count, sizeof(curve_point), in_order_of_rank);
    for (size_t i = 1; i < shape->count; i++) {
        shape->points[i].time = fmax(shape->points[i].time, shape->points[i - 1].time);
    }
}

static bool cut_into_buckets(curve *shape, const unit *bare, bucket_list *buckets, problem *why) {
    double low = 0;
    curve_sort(shape);
    for (size_t i = 0; i < shape->count; i++) {
        const curve_point *point = &shape->points[i];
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

static void note_ends(curve_sender *sender, const bucket *own, bool is_reached) {
    double at_top = is_reached && !isinf(own->high) ? own->weight * 1e-6 : 0;
    bins_add(sender->lows, own->low, own->weight - at_top);
    bins_add(sender->lows, own->high, at_top);
    bins_add(sender->highs, own->high, own->weight);
    sender->past_last += isinf(own->high) ? own->weight : 0;
}

static bool send_buckets(curve_sender *sender, const curve *shape, bucket_list *buckets,
                         problem *why) {
    double mean = shape->mean * sender->sink->account->unit->size;
    if (isinf(buckets->at[0].high) && buckets->at[0].low == 0) {
        return mean > 0 ? FAIL(why, "it gives only a mean, and no spread; exp:%.4gms assumes one",
                               mean * 1000)
                        : FAIL(why, "it gives no times");
    }
    for (bucket *own = buckets->at; own < buckets->at + buckets->count; own++) {
        own->slope = guess_slope(buckets, own);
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

bool sender_open(curve_sender *sender, request_sink *sink, const unit *own, problem *why) {
    file_account *account = sink->account;
    *sender = (curve_sender){.sink = sink, .lows = bins_new(), .highs = bins_new()};
    account->is_summary = true;
    if (sink->hints->only_arrivals) {
        return FAIL(why, "this is %s, which does not say when requests arrived; give a log",
                    account->format.name);
    }
    return account_choose_unit(account, sink->hints, own) ||
           FAIL(why, "nothing says what unit '%s' is in; add --unit ms (or s, us, ns)",
                account->field);
}

bool sender_send(curve_sender *sender, curve *shape, problem *why) {
    bucket_list buckets = {.at = allocate(shape->count + 1, sizeof(bucket))};
    bool sent = cut_into_buckets(shape, sender->sink->account->unit, &buckets, why) &&
                (buckets.weight <= 0 || send_buckets(sender, shape, &buckets, why));
    free(buckets.at);
    return sent;
}

static void add_doubts(const curve_sender *sender) {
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

void sender_close(curve_sender *sender) {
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

bool send_curve(request_sink *sink, curve *shape, const unit *own, problem *why) {
    curve_sender sender;
    bool sent = sender_open(&sender, sink, own, why) && sender_send(&sender, shape, why);
    sender_close(&sender);
    return sent;
}
