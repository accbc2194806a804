/* Exporters order their lines in many ways, so all samples are kept, and then sorted into runs: the
 * values of one bucket, sum or count of one series, in order of time. */
#include "read/requests/metrics.h"

#include "base/memory.h"
#include "read/requests/format.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FAMILIES = 100000,
    MOST_QUERY_VALUES = 10000000,
    MOST_LISTED = 12
};

/* The servers' histograms of OpenTelemetry, Micrometer, Istio, ingress-nginx and prom-client. */
#define SERVER_METRICS                                                                             \
    "httpserverrequestduration httpserverduration httpserverrequests istiorequestduration "        \
    "nginxingresscontrollerrequestduration httprequestduration"

/* Labels that tell one service from another. A request that passes through both is in both. */
#define SERVICE_LABELS "service_name service.name destination_workload application job"

typedef enum sample_kind {
    SAMPLE_SUM,
    SAMPLE_COUNT,
    SAMPLE_BUCKET,
    SAMPLE_QUANTILE,
    SAMPLE_PLAIN,
    SAMPLE_KINDS
} sample_kind;

typedef struct sample {
    double bound, value, time;
    uint32_t series, order, scrape, kind;
} sample;

typedef struct metric_family {
    char *name;
    bool has[SAMPLE_KINDS]; /* a value above 0, of that kind */
    double least_bound;
} metric_family;

typedef struct metric_series {
    size_t family;
    char *route;
    char *service; /* as --column would name it: label="value" */
    uint64_t replica;
    bool failed, is_client_side, is_long_lived;
    bool is_of_query;
    bool is_rate; /* its values are a second's, and not totals */
    const sample *first, *end;
} metric_series;

struct metric_store {
    file_hints hints;
    slice wanted; /* a family's name, or empty */
    pair_list wanted_labels;
    json_t *numbers; /* of families by name, and of series by the hash of their labels */
    metric_family *families;
    metric_series *series;
    sample *samples;
    size_t family_count, family_capacity, series_count, series_capacity, count, capacity;
    size_t earlier_scrapes, scrapes;
    uint64_t other_lines;
    double start, end;
    bool counts_from_zero; /* the first scrape's own counts are wanted too */
};

/* ---- Keeping the samples ---- */

static bool take_suffix(slice *name, const char *suffix) {
    size_t size = strlen(suffix);
    bool found = name->size > size && slice_is(slice_after(*name, name->size - size), suffix);
    name->size -= found ? size : 0;
    return found;
}

/* Leaves the family's name in `name`. */
static sample_kind kind_of(slice *name, const pair_list *labels, slice *bound) {
    if ((*bound = pairs_find(labels, slice_of("le"))).data) {
        take_suffix(name, "_bucket");
        return SAMPLE_BUCKET;
    }
    if ((*bound = pairs_find(labels, slice_of("quantile"))).data) {
        return SAMPLE_QUANTILE;
    }
    *bound = slice_of("0");
    if (take_suffix(name, "_sum")) {
        return SAMPLE_SUM;
    }
    return take_suffix(name, "_count") ? SAMPLE_COUNT : SAMPLE_PLAIN;
}

static bool has_wanted_labels(const metric_store *store, const pair_list *labels) {
    for (size_t i = 0; i < store->wanted_labels.count; i++) {
        const pair *label = &store->wanted_labels.items[i];
        slice value = pairs_find(labels, label->key);
        if (!slice_equals(value.data ? value : slice_of(""), label->value)) {
            return false;
        }
    }
    return true;
}

/* The number that the key was first given. */
static size_t number_for(json_t *numbers, slice key, size_t next) {
    const json_t *known = json_object_getn(numbers, key.data, key.size);
    if (!known) {
        json_object_setn_new_nocheck(numbers, key.data, key.size, json_integer((json_int_t)next));
    }
    return known ? (size_t)json_integer_value(known) : next;
}

/* Labels have the names that a log's fields do. */
static metric_series describe_series(const exposed_sample *found, size_t family) {
    metric_series series = {.family = family, .is_of_query = found->is_query_result};
    fields row = {0};
    int ranks[ROLES] = {0};
    bool is_http = false;
    for (size_t i = 0; i < found->labels.count; i++) {
        const pair *label = &found->labels.items[i];
        meaning means = meaning_of(label->key);
        /* Prometheus's own "endpoint" is the port that it scrapes. */
        means.rank =
            slice_is(label->key, "endpoint") && !slice_has(label->value, "/") ? 0 : means.rank;
        if (means.rank > ranks[means.role] && label->value.size) {
            row.of[means.role] = label->value;
            ranks[means.role] = means.rank;
        }
        if (!series.service && slice_is_any(label->key, SERVICE_LABELS)) {
            series.service = formatted("%.*s=\"%.*s\"", EXCERPT(label->key), EXCERPT(label->value));
        }
        is_http |= slice_is(label->key, "response_code");
    }
    request details = blank_request();
    read_details(&row, is_http, &details);
    series.route =
        formatted("%.*s%s%.*s", (int)(details.name.size ? details.method.size : 0),
                  details.method.data, details.method.size && details.name.size ? " " : "",
                  (int)details.name.size, details.name.data);
    series.replica = details.replica.size ? slice_hash(details.replica, 0) : 0;
    series.failed = details.failed;
    series.is_long_lived = details.is_long_lived;
    series.is_client_side = side_of(row.of[ROLE_SIDE]) == SIDE_CLIENT;
    /* A query's functions drop the name, and a recording rule's has colons. */
    series.is_rate = found->is_query_result && (!found->name.size || slice_has(found->name, ":"));
    return series;
}

static uint32_t series_of(metric_store *store, const exposed_sample *found, size_t family) {
    uint64_t hash = family;
    for (size_t i = 0; i < found->labels.count; i++) {
        const pair *label = &found->labels.items[i];
        if (!slice_is(label->key, "le") && !slice_is(label->key, "quantile")) {
            hash += slice_hash(label->value, slice_hash(label->key, 0));
        }
    }
    char key[1 + sizeof hash] = "{";
    memcpy(key + 1, &hash, sizeof hash);
    size_t number = number_for(store->numbers, (slice){key, sizeof key}, store->series_count);
    if (number == store->series_count) {
        store->series = reserve(store->series, &store->series_capacity, ++store->series_count,
                                sizeof(metric_series));
        store->series[number] = describe_series(found, family);
    }
    return (uint32_t)number;
}

static bool keep_sample(const exposed_sample *found, void *context, problem *why) {
    metric_store *store = context;
    slice name = found->name;
    slice bound;
    sample kept = {.value = found->value,
                   .time = found->time,
                   .order = (uint32_t)store->count,
                   .scrape = (uint32_t)(store->earlier_scrapes + found->scrape),
                   .kind = kind_of(&name, &found->labels, &bound)};
    store->scrapes = kept.scrape + 1;
    if ((kept.kind == SAMPLE_PLAIN && !found->is_query_result) ||
        !has_wanted_labels(store, &found->labels) || !read_metric_value(bound, &kept.bound) ||
        !(kept.bound >= 0 && kept.value >= 0) || isinf(kept.value)) {
        return true;
    }
    size_t number = number_for(store->numbers, name, store->family_count);
    if (number == store->family_count) {
        store->families = reserve(store->families, &store->family_capacity, ++store->family_count,
                                  sizeof(metric_family));
        store->families[number] =
            (metric_family){slice_copy(name), .least_bound = (double)INFINITY};
    }
    metric_family *family = &store->families[number];
    family->has[kept.kind] |= kept.value > 0;
    family->least_bound =
        kept.bound > 0 ? fmin(family->least_bound, kept.bound) : family->least_bound;
    if (store->family_count > MOST_FAMILIES) {
        return FAIL(why, "past the limit of 100,000 metrics");
    }
    if (store->wanted.size && !slice_equals(name, store->wanted)) {
        return true;
    }
    if (store->count == (found->is_query_result ? MOST_QUERY_VALUES : MOST_BUCKETS)) {
        return found->is_query_result
                   ? FAIL(why, "past the limit of 10,000,000 values; ask for a longer step")
                   : FAIL(why,
                          "past the limit of 1,000,000 buckets; choose one metric with --column");
    }
    kept.series = series_of(store, found, number);
    store->samples = reserve(store->samples, &store->capacity, store->count + 1, sizeof kept);
    store->samples[store->count++] = kept;
    return true;
}

metric_store *metrics_new(const file_hints *hints) {
    metric_store *store = allocate(1, sizeof *store);
    store->hints = *hints;
    store->numbers = json_object();
    store->start = store->end = (double)NAN;
    return store;
}

bool metrics_add(metric_store *store, line_reader *lines, problem *why) {
    const char *column = store->hints.column;
    slice choice = slice_of(column ? column : "");
    if (column && (!take_series(&choice, &store->wanted, &store->wanted_labels) || choice.size)) {
        return FAIL(why, "%s: --column must name a metric, as name or name{label=\"value\"}",
                    lines->name);
    }
    take_suffix(&store->wanted, "_bucket");
    store->earlier_scrapes = store->scrapes;
    return read_exposition(lines, keep_sample, store, &store->other_lines, why);
}

void metrics_free(metric_store *store) {
    for (size_t i = 0; i < store->family_count; i++) {
        free(store->families[i].name);
    }
    for (size_t i = 0; i < store->series_count; i++) {
        free(store->series[i].route);
        free(store->series[i].service);
    }
    json_decref(store->numbers);
    free(store->families);
    free(store->series);
    free(store->samples);
    free(store);
}

/* ---- Choosing the metric and its series ---- */

static bool has_spread(const metric_family *family) {
    return family->has[SAMPLE_BUCKET] || family->has[SAMPLE_QUANTILE];
}

/* 0 for a family that is of no use. A runtime's own metrics are never the requests, and a client's
 * are only if there is nothing else. */
static int merit_of(const metric_store *store, const metric_family *family) {
    slice name = slice_of(family->name);
    slice prefix;
    heading title = heading_of(name);
    if (!wants_durations(&store->hints)) {
        return family->has[SAMPLE_PLAIN] || family->has[SAMPLE_COUNT] || family->has[SAMPLE_BUCKET];
    }
    slice_split(name, "_", &prefix, &(slice){0});
    if (title.byte_unit || slice_is_any(prefix, "go jvm python nodejs process dotnet") ||
        !(has_spread(family) || family->has[SAMPLE_COUNT])) {
        return 0;
    }
    bool is_time =
        title.time_unit || meaning_of(name).role == ROLE_DURATION || strstr(title.name, "time");
    if (!is_time || strstr(title.name, "client")) {
        return is_time || family->has[SAMPLE_BUCKET];
    }
    return 2 + has_spread(family) + 2 * heading_is(&title, SERVER_METRICS);
}

static bool ask_for_family(const metric_store *store, const char *trouble, int least_merit,
                           problem *why) {
    char *listed = NULL;
    size_t count = 0;
    for (size_t i = 0; i < store->family_count; i++) {
        if (merit_of(store, &store->families[i]) >= least_merit && count++ < MOST_LISTED) {
            append(&listed, "%s%.120s", listed ? ", " : "; choose among ", store->families[i].name);
        }
    }
    problem_set(why, STATUS_FAILED, "%s%s%s%s", trouble, listed ? listed : "",
                count > MOST_LISTED ? ", ..." : "", listed ? " with --column" : "");
    free(listed);
    return false;
}

static bool choose_family(const metric_store *store, size_t *chosen, problem *why) {
    if (store->wanted.size) {
        *chosen = store->count ? store->series[0].family : 0;
        return store->count || ask_for_family(store, "--column matches nothing", 1, why);
    }
    int best = 0;
    size_t rivals = 0;
    for (size_t i = 0; i < store->family_count; i++) {
        int merit = merit_of(store, &store->families[i]);
        rivals = merit > best ? 1 : rivals + (merit == best);
        *chosen = merit > best ? i : *chosen;
        best = merit > best ? merit : best;
    }
    if (best == 0) {
        return FAIL(why,
                    "found no %s: these are Prometheus metrics, but no histogram or summary of "
                    "requests' times has counted any",
                    wants_durations(&store->hints) ? "latencies" : "arrivals");
    }
    return rivals == 1 ||
           ask_for_family(store, "more than one metric could be the requests", best, why);
}

static int in_order_of_runs(const void *one, const void *other) {
    const sample *a = one;
    const sample *b = other;
    double keys[][2] = {{a->series, b->series},
                        {a->kind, b->kind},
                        {a->bound, b->bound},
                        {a->time, b->time},
                        {a->order, b->order}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i][0] < keys[i][1] || keys[i][0] > keys[i][1]) {
            return keys[i][0] < keys[i][1] ? -1 : 1;
        }
    }
    return 0;
}

/* Gives each series that counts its samples. A request counts once: on the server's side, in one
 * service, and not as a connection. */
static bool choose_series(metric_store *store, size_t family, file_account *account, problem *why) {
    bool has_servers = false;
    const metric_series *earlier = NULL;
    qsort(store->samples, store->count, sizeof(sample), in_order_of_runs);
    for (size_t i = 0; i < store->series_count; i++) {
        has_servers |= store->series[i].family == family && !store->series[i].is_client_side;
    }
    for (const sample *each = store->samples; each < store->samples + store->count; each++) {
        metric_series *series = &store->series[each->series];
        if (series->family != family || series->is_long_lived ||
            (has_servers && series->is_client_side)) {
            continue;
        }
        if (earlier && earlier->service && series->service &&
            strcmp(earlier->service, series->service) != 0) {
            return FAIL(why,
                        "it has several services, such as %s and %s, and a request may be in both; "
                        "choose one, as in --column '%s{%s}'",
                        earlier->service, series->service, store->families[family].name,
                        series->service);
        }
        earlier = series;
        series->first = series->first ? series->first : each;
        series->end = each + 1;
        store->start = fmin(store->start, each->time);
        store->end = fmax(store->end, each->time);
    }
    account->left_out[OMIT_NOT_METRIC] = store->other_lines;
    return true;
}

/* ---- What a series counted ---- */

static const sample *end_of_run(const sample *run, const sample *end) {
    const sample *next = run;
    while (next < end && next->kind == run->kind && next->bound == run->bound) {
        next++;
    }
    return next;
}

/* Whether the series' values at that place in its runs are those of a process that has started
 * afresh, or of another process: one of its counts has fallen, or one bucket's own share has. */
static bool is_reset(const metric_series *series, size_t length, size_t place) {
    double lower_rise = 0;
    for (const sample *run = series->first; run + length <= series->end; run += length) {
        double rise = run[place].value - run[place - 1].value;
        if (run[0].bound != run[length - 1].bound || run[0].kind != run[length - 1].kind) {
            break;
        }
        if (run->kind != SAMPLE_QUANTILE &&
            (rise < 0 || rise < lower_rise - 0.01 * run[place].value - 2)) {
            return true;
        }
        lower_rise = run->kind == SAMPLE_BUCKET ? rise : 0;
    }
    return false;
}

/* The requests that one value of a run adds to those before it. */
static double increase_at(const metric_store *store, const metric_series *series, const sample *run,
                          size_t length, size_t place) {
    const sample *own = &run[place];
    if (series->is_rate) {
        return own->value * (length > 1 ? own[place == 0].time - own[(place == 0) - 1].time : 1);
    }
    if (place > 0) {
        bool is_like_first =
            end_of_run(series->first,
                       series->first + length + (series->first + length < series->end)) ==
            series->first + length;
        bool has_reset = own->value < own[-1].value ||
                         (!series->is_of_query && is_like_first && is_reset(series, length, place));
        return has_reset ? own->value : own->value - own[-1].value;
    }
    /* A series that appears later is a new pod's, and began at 0. */
    bool is_later = isnan(own->time)
                        ? own->scrape > 0
                        : own->time > store->start + fmin((store->end - store->start) / 2, 60);
    bool is_alone =
        series->is_of_query ? store->end == store->start || isnan(store->end) : store->scrapes == 1;
    return is_later || is_alone || (store->counts_from_zero && !series->is_of_query) ? own->value
                                                                                     : 0;
}

static bool histogram_of(const metric_store *store, const metric_series *series, histogram *shape,
                         problem *why) {
    double sum = 0;
    bool is_added = true;
    *shape = (histogram){.failed = series->failed, .is_reached = true};
    for (const sample *run = series->first, *next; is_added && run < series->end; run = next) {
        double increase = 0;
        next = end_of_run(run, series->end);
        for (size_t place = 0; run + place < next; place++) {
            increase += increase_at(store, series, run, (size_t)(next - run), place);
        }
        if (run->kind == SAMPLE_SUM || run->kind == SAMPLE_COUNT) {
            *(run->kind == SAMPLE_SUM ? &sum : &shape->total) = increase;
        } else if (run->kind == SAMPLE_BUCKET) {
            /* Rates are rounded each by itself. */
            bool is_rounded = series->is_of_query && shape->count;
            increase = is_rounded ? fmax(increase, shape->points[shape->count - 1].rank) : increase;
            shape->is_reached = false;
            shape->total = fmax(shape->total, increase);
            is_added = histogram_add(shape, run->bound, increase, why);
        } else if (run->kind == SAMPLE_QUANTILE && shape->is_reached) {
            is_added =
                histogram_add(shape, next[-1].value, fmin(run->bound, 1) * shape->total, why);
        }
    }
    shape->mean = shape->total > 0 ? sum / shape->total : 0;
    return is_added;
}

/* Adds the series' rate at each moment of a range query, from the run that counts all its requests.
 */
static void add_rates(const metric_store *store, const metric_series *series,
                      route_metrics *route) {
    const sample *run = series->end - 1;
    while (run > series->first && run[-1].kind == run->kind && run[-1].bound == run->bound) {
        run--;
    }
    size_t length = (size_t)(series->end - run);
    if (!series->is_of_query || (length < 2 && !series->is_rate) || run->kind == SAMPLE_SUM ||
        run->kind == SAMPLE_QUANTILE) {
        return;
    }
    route->rates =
        or_exit(realloc(route->rates, (route->rate_count + length) * sizeof(rate_point)));
    for (size_t place = !series->is_rate; place < length; place++) {
        double step = place ? run[place].time - run[place - 1].time : 0;
        double rate = series->is_rate ? run[place].value
                                      : increase_at(store, series, run, length, place) / step;
        if (isfinite(rate + run[place].time)) {
            route->rates[route->rate_count++] = (rate_point){run[place].time, rate};
        }
    }
    route->rate_count = merge_rate_points(route->rates, route->rate_count);
}

/* ---- As a file of times, or of a rate ---- */

/* Seconds are Prometheus's convention, and buckets in any other unit start higher than these. */
static unit_evidence unit_of(const metric_family *family) {
    heading title = heading_of(slice_of(family->name));
    bool is_seconds = (!title.name[0] && family->least_bound < 0.5) ||
                      heading_is(&title, "httpserverrequestduration");
    const char *usual = heading_is(&title, "httpserverduration") ? "ms" : "s";
    bool has_usual = is_seconds || usual[0] == 'm';
    return (unit_evidence){title.time_unit,
                           .usual = has_usual ? time_unit_named(slice_of(usual)) : NULL};
}

static bool send_times(metric_store *store, const metric_family *family, request_sink *sink,
                       problem *why) {
    histogram_sender sender = {sink, .unit = unit_of(family)};
    file_account *account = sink->account;
    double unspread = 0; /* requests, and the time of all */
    double sum = 0;
    bool is_sent = true;
    account->field = formatted("%s", store->wanted_labels.count ? store->hints.column
                                     : family->name[0]          ? family->name
                                                                : "le");
    for (const metric_series *each = store->series;
         is_sent && each < store->series + store->series_count; each++) {
        histogram shape = {0};
        is_sent = !each->first || histogram_of(store, each, &shape, why);
        account->is_uncounted |= each->is_rate && !(store->end > store->start);
        sum += shape.mean * shape.total;
        /* A summary's quantiles are NaN once it has been idle for a while. */
        unspread += shape.count ? 0 : shape.total;
        account->left_out[OMIT_NO_SPREAD] += !shape.count && shape.total > 0;
        is_sent =
            is_sent && (!shape.count || shape.total == 0 || sender_send(&sender, &shape, why));
        histogram_clear(&shape);
    }
    sender_close(&sender);
    if (is_sent && unspread > account->requests) {
        sender.unit.typical = sum / (unspread + account->requests);
        return sink_choose_unit(sink, sender.unit, why) &&
               refuse_bare_mean(account->unit ? sender.unit.typical * account->unit->size : 0, why);
    }
    return is_sent;
}

/* A query such as sum(requests_total) drops the name that would show it to be a counter. */
static bool is_like_counter(const route_metrics *all) {
    enum {
        TELLING_POINTS = 20
    };
    bool is_like = all->rate_count >= TELLING_POINTS &&
                   all->rates[0].rate < all->rates[all->rate_count - 1].rate;
    for (size_t i = 1; is_like && i < all->rate_count; i++) {
        is_like = all->rates[i].rate >= all->rates[i - 1].rate &&
                  all->rates[i].rate == floor(all->rates[i].rate);
    }
    return is_like;
}

static bool send_rates(metric_store *store, const metric_family *family, request_sink *sink,
                       problem *why) {
    route_metrics all = {0};
    slice name = slice_of(family->name);
    bool is_gauge = family->has[SAMPLE_PLAIN] && !take_suffix(&name, "_total");
    for (metric_series *each = store->series; each < store->series + store->series_count; each++) {
        each->is_rate |= is_gauge;
        if (each->first) {
            add_rates(store, each, &all);
        }
    }
    sink->account->series = SERIES_OF_RATES;
    bool is_sent = all.rate_count || FAIL(why, "a scrape does not say when requests arrived; give "
                                               "a log, or the JSON of a range query");
    if (!store->hints.rate_column && !family->name[0] && is_like_counter(&all)) {
        is_sent = FAIL(why, "its values only rise, as a counter's do; put rate() in the query, or "
                            "add --rate-column all if they are rates");
    }
    for (size_t i = 0; is_sent && i < all.rate_count; i++) {
        request point = blank_request();
        point.start = all.rates[i].time;
        point.weight = all.rates[i].rate;
        is_sent = sink_send(sink, &point, why);
    }
    free(all.rates);
    return is_sent;
}

static bool send_metrics(metric_store *store, request_sink *sink, problem *why) {
    size_t chosen = 0;
    bool wants_times = wants_durations(sink->hints);
    if (!sink_begin(sink, metric_formats[0].label,
                    TAKES_COLUMN | (wants_times ? TAKES_UNIT : TAKES_RATE_COLUMN), why) ||
        !choose_family(store, &chosen, why) || !choose_series(store, chosen, sink->account, why)) {
        return false;
    }
    const metric_family *family = &store->families[chosen];
    if (!wants_times) {
        return send_rates(store, family, sink, why);
    }
    sink->account->format.name =
        family->has[SAMPLE_BUCKET] ? "a Prometheus histogram" : "a Prometheus summary";
    return send_times(store, family, sink, why);
}

static read_result read_metrics(line_reader *lines, request_sink *sink, problem *why) {
    if (!holds_metrics(lines)) {
        return READ_END;
    }
    metric_store *store = metrics_new(sink->hints);
    store->counts_from_zero = true;
    bool is_read = metrics_add(store, lines, why) &&
                   (send_metrics(store, sink, why) || FAIL_AT(why, "%s", lines->name));
    metrics_free(store);
    return is_read ? READ_OK : READ_FAILED;
}

const request_format metric_formats[] = {
    {{"prometheus", "Prometheus metrics"}, .read_document = read_metrics},
    {.label = {0}},
};

/* ---- By route ---- */

/* Only the bounds that both have are kept, since only there is the sum known. A summary's quantiles
 * do not add up at all, so the series with more requests speaks for both. */
static void merge_histogram(histogram *into, histogram *added) {
    double total = into->total + added->total;
    double sum = into->mean * into->total + added->mean * added->total;
    if (into->total == 0 || (added->is_reached && added->total > into->total)) {
        histogram swapped = *into;
        *into = *added;
        *added = swapped;
    }
    size_t kept = 0;
    for (size_t i = 0, other = 0; added->total > 0 && i < into->count; i++) {
        histogram_point point = into->points[i];
        while (other + 1 < added->count && added->points[other].time < point.time) {
            other++;
        }
        if (into->is_reached || (added->count && added->points[other].time == point.time)) {
            point.rank = into->is_reached ? point.rank * total / into->total
                                          : point.rank + added->points[other].rank;
            into->points[kept++] = point;
        }
    }
    into->count = added->total > 0 ? kept : into->count;
    into->total = total;
    into->mean = total > 0 ? sum / total : 0;
}

static int in_order_of_route(const void *one, const void *other) {
    return strcmp(((const metric_series *)one)->route, ((const metric_series *)other)->route);
}

static bool ignore_request(const request *taken, void *context, problem *why) {
    (void)taken;
    (void)context;
    (void)why;
    return true;
}

static void add_to_route(const metric_store *store, const metric_series *series, histogram *shape,
                         service_metrics *found) {
    route_metrics *route = &found->routes[found->route_count ? found->route_count - 1 : 0];
    if (!route->name || strcmp(route->name, series->route) != 0) {
        route = &found->routes[found->route_count++];
        route->name = formatted("%s", series->route);
    }
    for (size_t i = 0; i < shape->count; i++) {
        shape->points[i].time *= found->account.unit->size;
    }
    shape->mean *= found->account.unit->size;
    merge_histogram(series->failed ? &route->failed : &route->succeeded, shape);
    add_rates(store, series, route);
}

bool metrics_finish(metric_store *store, service_metrics *found, problem *why) {
    *found = (service_metrics){.duration = (double)NAN, .scrapes = store->scrapes};
    request_sink sink = {&store->hints, &found->account, .take = ignore_request};
    if (!send_metrics(store, &sink, why) || !sink_check(&sink, why)) {
        return false;
    }
    json_t *replicas = json_object();
    found->routes = allocate(store->series_count, sizeof *found->routes);
    qsort(store->series, store->series_count, sizeof *store->series, in_order_of_route);
    for (const metric_series *each = store->series; each < store->series + store->series_count;
         each++) {
        histogram shape = {0};
        if (each->first && histogram_of(store, each, &shape, why) && shape.total > 0 &&
            shape.count) {
            const sample *last = end_of_run(each->first, each->end) - 1;
            double step =
                each->is_rate && last > each->first ? each->first[1].time - each->first->time : 0;
            double length = each->is_of_query ? store->end - store->start + step
                                              : last->time - each->first->time;
            found->duration = length > 0 ? fmax(found->duration, length) : found->duration;
            add_to_route(store, each, &shape, found);
            if (each->replica) {
                number_for(replicas, (slice){(const char *)&each->replica, sizeof each->replica},
                           0);
            }
        }
        histogram_clear(&shape);
    }
    found->replicas = json_object_size(replicas);
    json_decref(replicas);
    return found->route_count || FAIL(why, "no request was counted between the scrapes");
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
