#include "read/requests/metrics/choice.h"

#include "base/memory.h"
#include "read/requests/format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAME_COUNT 0.02 /* two counts of the same requests may be read a moment apart */

/* The servers' histograms of OpenTelemetry, Micrometer, Istio, ingress-nginx and prom-client. */
#define SERVER_METRICS                                                                             \
    "httpserverrequestduration httpserverduration httpserverrequests istiorequestduration "        \
    "nginxingresscontrollerrequestduration httprequestduration"

/* 0 for a family that is of no use. A runtime's own metrics are never the requests, and a client's
 * are only if there is nothing else. */
static int merit_of(const metric_store *store, const metric_family *family) {
    slice name = slice_of(family->name);
    slice prefix;
    heading title = heading_of(name);
    bool has_spread = family->has[SAMPLE_BUCKET] || family->has[SAMPLE_QUANTILE];
    if (!wants_durations(&store->hints)) {
        return family->has[SAMPLE_PLAIN] || family->has[SAMPLE_COUNT] || family->has[SAMPLE_BUCKET];
    }
    slice_split(name, "_", &prefix, &(slice){0});
    if (title.byte_unit || slice_is_any(prefix, "go jvm python nodejs process dotnet") ||
        !(has_spread || family->has[SAMPLE_COUNT])) {
        return 0;
    }
    bool is_time =
        title.time_unit || meaning_of(name).role == ROLE_DURATION || strstr(title.name, "time");
    if (!is_time || strstr(title.name, "client")) {
        return is_time || has_spread;
    }
    return 2 + has_spread + 2 * heading_is(&title, SERVER_METRICS);
}

bool choose_family(const metric_store *store, size_t *chosen, problem *why) {
    EACH_SERIES(each, store) {
        if (store->wanted.size &&
            slice_equals(slice_of(store->families[each->family].name), store->wanted) &&
            (store->is_query || each->counters->kind != SAMPLE_PLAIN)) {
            *chosen = each->family;
            return true;
        }
    }
    int best = 1;
    choice_list rivals = {0};
    for (size_t i = 0; i < store->family_count; i++) {
        int merit = merit_of(store, &store->families[i]);
        if (merit > best && !store->wanted.size) {
            best = merit;
            rivals = (choice_list){0};
        }
        if (merit >= best) {
            *chosen = i;
            add_choice(&rivals, "%.120s", store->families[i].name);
        }
    }
    if (store->wanted.size) {
        return ask_to_choose(&rivals, "--column matches nothing", "--column", why);
    }
    if (!rivals.count) {
        return FAIL(why,
                    "found no latencies: these are Prometheus metrics, but no histogram or summary "
                    "of requests' times has counted any; a query must keep the label 'le'");
    }
    return rivals.count == 1 ||
           ask_to_choose(&rivals, "more than one metric could be the requests", "--column", why);
}

/* 0 if the series has no sum and count, which are its first two counters. */
static double latest_mean(const metric_series *series) {
    const counter *sum = series->counters;
    bool has_both = series->count > 1 && sum[1].kind == SAMPLE_COUNT && sum[1].latest > 0;
    return has_both ? sum[0].latest / sum[1].latest : 0;
}

bool counts_first(const metric_store *store, const metric_series *series) {
    double lateness = series->first_time - store->start;
    bool is_later = isnan(lateness) ? series->first_scrape > 0
                                    : lateness > fmin((store->end - store->start) / 2, 60);
    bool is_wanted =
        store->is_query ? isnan(store->step) : store->counts_from_zero || store->scrapes == 1;
    return series->is_rate || is_later || is_wanted;
}

/* Over all the scrapes; 0 if it has no counter of that kind. */
static double amount_of(const metric_store *store, const metric_series *series, sample_kind kind) {
    for (const counter *each = series->counters; each < series->counters + series->count; each++) {
        if (each->kind == kind) {
            return each->increase + (counts_first(store, series) ? each->first : 0);
        }
    }
    return 0;
}

static bool are_same(double one, double other) {
    return one > 0 && fabs(one - other) <= SAME_COUNT * one;
}

/* The series with the fewest labels are totals, if they come to the same as all the others. */
static void leave_out_totals(metric_store *store) {
    size_t fewest = SIZE_MAX;
    double counts[2] = {0};
    double sums[2] = {0};
    EACH_SERIES(each, store) {
        fewest = each->is_chosen && each->label_count < fewest ? each->label_count : fewest;
    }
    EACH_SERIES(each, store) {
        if (each->is_chosen) {
            counts[each->label_count == fewest] += amount_of(store, each, SAMPLE_COUNT);
            sums[each->label_count == fewest] += amount_of(store, each, SAMPLE_SUM);
        }
    }
    EACH_SERIES(each, store) {
        if (each->is_chosen && each->label_count == fewest && are_same(counts[0], counts[1]) &&
            are_same(sums[0], sums[1])) {
            each->is_chosen = false;
            each->reason = OMIT_TOTAL;
        }
    }
}

/* Where a histogram has no label for the outcome, a counter of the same requests may. */
static double failed_share_by_counter(const metric_store *store) {
    struct outcomes {
        double all, failed;
    } *of = allocate(store->family_count + 1, sizeof *of);
    double requests = 0;
    bool has_outcomes = false;
    EACH_SERIES(each, store) {
        requests += each->is_chosen ? amount_of(store, each, SAMPLE_COUNT) : 0;
        has_outcomes |= each->is_chosen && each->has_outcome;
        if (each->has_outcome && !each->reason &&
            !strstr(store->families[each->family].name, "client")) {
            double count = amount_of(store, each, SAMPLE_PLAIN);
            of[each->family].all += count;
            of[each->family].failed += each->failed ? count : 0;
        }
    }
    double share = 0;
    for (size_t i = 0; i < store->family_count && !has_outcomes; i++) {
        share = are_same(requests, of[i].all) ? fmax(share, of[i].failed / of[i].all) : share;
    }
    free(of);
    return share;
}

bool choose_series(metric_store *store, size_t family, problem *why) {
    omission best = OMISSION_KINDS;
    EACH_SERIES(each, store) {
        best = each->family == family && each->reason < best ? each->reason : best;
    }
    end_scrapes(store);
    const metric_series *outermost = NULL;
    const metric_series *other = NULL;
    EACH_SERIES(each, store) {
        each->is_chosen = each->family == family && each->reason == best;
        if (each->is_chosen) {
            store->start = fmin(store->start, each->first_time);
            store->end = fmax(store->end, each->last_time);
        }
    }
    leave_out_totals(store);
    store->failed_share = failed_share_by_counter(store);
    EACH_SERIES(each, store) {
        if (each->is_chosen && each->scope &&
            (!outermost || latest_mean(each) >= latest_mean(outermost))) {
            outermost = each;
        }
    }
    EACH_SERIES(each, store) {
        if (outermost && each->is_chosen &&
            (!each->scope || strcmp(each->scope, outermost->scope) != 0)) {
            other = other && other->scope ? other : each;
        }
    }
    return !other ||
           FAIL(why,
                "it has several services or phases, such as %s and %s, and a request may be in "
                "both; choose one, as in --column '%s{%s}'",
                outermost->scope, other->scope ? other->scope : "the rest",
                store->families[family].name, outermost->scope);
}
