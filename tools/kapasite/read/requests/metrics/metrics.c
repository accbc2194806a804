#include "read/requests/metrics/metrics.h"

#include "base/memory.h"
#include "read/requests/format.h"
#include "read/requests/metrics/choice.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TELLING_POINTS = 20
};

static bool histogram_of(const metric_store *store, const metric_series *series, histogram *shape,
                         problem *why) {
    double sum = 0;
    double scale = series->is_rate && store->step > 0 ? store->step : 1;
    bool is_added = true;
    /* A query has no sum unless it asks for one. Its buckets are then spread as
     * histogram_quantile() spreads them, so that the percentiles are those on the user's dashboard.
     */
    *shape = (histogram){.failed = series->failed, .is_even = store->is_query, .is_reached = true};
    for (const counter *each = series->counters;
         is_added && each < series->counters + series->count; each++) {
        double counted = scale * (each->increase + (counts_first(store, series) ? each->first : 0));
        if (each->kind == SAMPLE_SUM || each->kind == SAMPLE_COUNT) {
            *(each->kind == SAMPLE_SUM ? &sum : &shape->total) = counted;
        } else if (each->kind == SAMPLE_BUCKET) {
            /* A query rounds each bucket by itself. */
            counted = store->is_query && shape->count
                          ? fmax(counted, shape->points[shape->count - 1].rank)
                          : counted;
            shape->is_reached = false;
            shape->total = fmax(shape->total, counted);
            is_added = histogram_add(shape, each->bound, counted, why);
        } else if (each->kind == SAMPLE_QUANTILE && shape->is_reached) {
            is_added = histogram_add(shape, each->latest, fmin(each->bound, 1) * shape->total, why);
        }
    }
    shape->mean = shape->total > 0 ? sum / shape->total : 0;
    return is_added;
}

static void add_rates(const metric_series *series, route_metrics *route) {
    if (series->is_chosen && series->rate_count) {
        size_t count = route->rate_count + series->rate_count;
        route->rates = or_exit(realloc(route->rates, count * sizeof(rate_point)));
        memcpy(route->rates + route->rate_count, series->rates,
               series->rate_count * sizeof(rate_point));
        route->rate_count = merge_rate_points(route->rates, count);
    }
}

/* ---- As a file of times, or of a rate ---- */

/* Seconds are Prometheus's convention, and buckets in any other unit start higher than these.
 * OpenTelemetry fixes the units of its own two. */
static unit_evidence unit_of(const metric_family *family) {
    heading title = heading_of(slice_of(family->name));
    unit_evidence evidence = {.stated = title.time_unit};
    if ((!title.name[0] && family->least_bound < 0.5) ||
        heading_is(&title, "httpserverrequestduration")) {
        evidence.usual = time_unit_named(slice_of("s"));
    } else if (heading_is(&title, "httpserverduration")) {
        evidence.usual = time_unit_named(slice_of("ms"));
    }
    return evidence;
}

static bool send_times(metric_store *store, const metric_family *family, request_sink *sink,
                       problem *why) {
    histogram_sender sender = {sink, .unit = unit_of(family)};
    file_account *account = sink->account;
    const char *name = store->wanted_labels.count ? store->hints.column : family->name;
    double unspread = 0; /* requests */
    double unspread_sum = 0;
    double sum = 0;
    bool is_sent = true;
    account->format.name =
        family->has[SAMPLE_BUCKET] ? "a Prometheus histogram" : "a Prometheus summary";
    account->field = formatted("%s", name[0] ? name : "le");
    EACH_SERIES(each, store) {
        histogram shape = {0};
        if (!is_sent || &store->families[each->family] != family) {
            continue;
        }
        is_sent = histogram_of(store, each, &shape, why);
        if (!each->is_chosen) {
            account->left_out[each->reason] += (uint64_t)fmin(shape.total, MOST_WEIGHT);
            histogram_clear(&shape);
        }
        is_sent =
            is_sent && (!shape.count || shape.total == 0 || sender_send(&sender, &shape, why));
        account->is_uncounted |= each->is_rate && isnan(store->step);
        sum += shape.mean * shape.total;
        /* A summary's quantiles are NaN once it has been idle for a while. */
        unspread += shape.count ? 0 : shape.total;
        unspread_sum += shape.count ? 0 : shape.mean * shape.total;
        account->left_out[OMIT_NO_SPREAD] += !shape.count && shape.total > 0;
        histogram_clear(&shape);
    }
    sender_close(&sender);
    account->failed += store->failed_share * account->requests;
    if (is_sent && (unspread > account->requests || unspread_sum > MUCH_OF_THE_SUM * sum)) {
        sender.unit.typical = sum / (unspread + account->requests);
        return sink_choose_unit(sink, sender.unit, why) &&
               refuse_bare_mean(account->unit ? sender.unit.typical * account->unit->size : 0, why);
    }
    return is_sent;
}

static bool send_rates(metric_store *store, const metric_family *family, request_sink *sink,
                       problem *why) {
    route_metrics all = {0};
    EACH_SERIES(each, store) {
        add_rates(each, &all);
    }
    /* A query such as sum(requests_total) drops the name that would show it to be a counter. */
    bool is_like_counter = !store->hints.rate_column && !family->name[0] &&
                           all.rate_count >= TELLING_POINTS &&
                           all.rates[0].rate < all.rates[all.rate_count - 1].rate;
    bool is_sent = all.rate_count || FAIL(why, "a scrape does not say when requests arrived; give "
                                               "a log, or the JSON of a range query");
    sink->account->series = SERIES_OF_RATES;
    for (size_t i = 0; is_sent && i < all.rate_count; i++) {
        request point = blank_request();
        point.start = all.rates[i].time;
        point.weight = all.rates[i].rate;
        is_like_counter &=
            point.weight == floor(point.weight) && (!i || point.weight >= all.rates[i - 1].rate);
        is_sent = sink_send(sink, &point, why);
    }
    free(all.rates);
    return is_sent &&
           (!is_like_counter || FAIL(why, "its values only rise, as a counter's do; put rate() in "
                                          "the query, or add --rate-column all if they are rates"));
}

static bool send_metrics(metric_store *store, request_sink *sink, problem *why) {
    size_t chosen = 0;
    bool wants_times = wants_durations(sink->hints);
    unsigned takes = TAKES_COLUMN | (wants_times ? TAKES_UNIT : TAKES_RATE_COLUMN);
    sink->account->left_out[OMIT_NOT_METRIC] = store->other_lines;
    return sink_begin(sink, metric_formats[0].label, takes, why) &&
           choose_family(store, &chosen, why) && choose_series(store, chosen, why) &&
           (wants_times ? send_times : send_rates)(store, &store->families[chosen], sink, why);
}

static read_result read_metrics(line_reader *lines, request_sink *sink, problem *why) {
    if (!holds_metrics(lines)) {
        return READ_END;
    }
    metric_store *store = metrics_new(sink->hints);
    store->counts_from_zero = true;
    bool is_read = metrics_add(store, lines, why) && send_metrics(store, sink, why);
    metrics_free(store);
    return is_read ? READ_OK : READ_FAILED;
}

const request_format metric_formats[] = {
    {{"prometheus", "Prometheus metrics"}, .read_document = read_metrics},
    {.label = {0}},
};

/* ---- By route ---- */

/* Adds `share` of its requests. Only the bounds that both have are kept, since only there is the
 * sum known. */
static void merge_histogram(histogram *into, const histogram *added, double share, double scale,
                            problem *why) {
    if (share == 0) {
        return;
    }
    double total = share * added->total;
    size_t kept = 0;
    for (size_t i = 0, own = 0; i < added->count; i++) {
        histogram_point point = {added->points[i].time * scale, share * added->points[i].rank};
        while (own < into->count && into->points[own].time < point.time) {
            own++;
        }
        if (into->total == 0) {
            kept += histogram_add(into, point.time, point.rank, why);
        } else if (own < into->count && into->points[own].time == point.time) {
            point.rank += into->points[own++].rank;
            into->points[kept++] = point;
        }
    }
    into->count = kept;
    into->is_even = added->is_even;
    into->mean = (into->mean * into->total + added->mean * scale * total) / (into->total + total);
    into->total += total;
}

static int in_order_of_route(const void *one, const void *other) {
    return strcmp(((const metric_series *)one)->route, ((const metric_series *)other)->route);
}

bool metrics_finish(metric_store *store, service_metrics *found, problem *why) {
    *found = (service_metrics){.duration = (double)NAN, .scrapes = store->scrapes};
    request_sink sink = {&store->hints, .account = &found->account};
    if (!send_metrics(store, &sink, why) || !sink_check(&sink, why)) {
        return false;
    }
    json_t *replicas = json_object();
    route_metrics *route = NULL;
    found->routes = allocate(store->series_count, sizeof *found->routes);
    qsort(store->series, store->series_count, sizeof *store->series, in_order_of_route);
    EACH_SERIES(each, store) {
        histogram shape = {0};
        if (each->is_chosen && histogram_of(store, each, &shape, why) && shape.total > 0 &&
            !shape.is_reached) {
            if (!route || strcmp(route->name, each->route) != 0) {
                route = &found->routes[found->route_count++];
                route->name = formatted("%s", each->route);
            }
            double failed = each->failed ? 1 : store->failed_share;
            merge_histogram(&route->failed, &shape, failed, found->account.unit->size, why);
            merge_histogram(&route->succeeded, &shape, 1 - failed, found->account.unit->size, why);
            add_rates(each, route);
            double length = store->is_query
                                ? store->end - store->start + (each->is_rate ? store->step : 0)
                                : each->last_time - each->first_time;
            found->duration = length > 0 ? fmax(found->duration, length) : found->duration;
            if (each->replica) {
                replica_number(replicas, each);
            }
        }
        histogram_clear(&shape);
    }
    found->replicas = json_object_size(replicas);
    json_decref(replicas);
    return found->route_count ||
           FAIL(why, "no histogram's buckets counted a request between the scrapes");
}

void free_service_metrics(service_metrics *found) {
    for (size_t i = 0; i < found->route_count; i++) {
        free(found->routes[i].name);
        free(found->routes[i].rates);
        histogram_clear(&found->routes[i].succeeded);
        histogram_clear(&found->routes[i].failed);
    }
    free(found->routes);
    account_free(&found->account);
}
