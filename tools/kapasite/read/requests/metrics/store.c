#include "read/requests/metrics/store.h"

#include "base/memory.h"
#include "read/requests/format.h"
#include "read/requests/histogram.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FAMILIES = 100000,
    MOST_SERIES_BUCKETS = 10000,
    MOST_QUERY_VALUES = 20000000
};

/* Most labels divide the requests. These, and any with such a value, tell apart services, phases
 * or copies that may each count the same request. */
#define SCOPE_LABELS                                                                               \
    "service_name service.name destination_workload application job phase prometheus_replica"
#define SCOPE_VALUES "total request upstream subroute"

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

/* A metric that is made from traces has every service in it, and names each by such a label. */
static bool names_traced_service(const pair_list *labels, slice key) {
    return (slice_is(key, "server") && pairs_find(labels, slice_of("client")).data) ||
           (slice_is(key, "service") && pairs_find(labels, slice_of("span_kind")).data);
}

/* Labels have the names that a log's fields do. */
static metric_series describe_series(const exposed_sample *found, size_t family) {
    metric_series series = {.family = family, .first_time = found->time, .last_time = found->time};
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
        if (slice_is_any(label->key, SCOPE_LABELS) || slice_is_any(label->value, SCOPE_VALUES) ||
            names_traced_service(&found->labels, label->key)) {
            append(&series.scope, "%s%.*s=\"%.*s\"", series.scope ? "," : "", EXCERPT(label->key),
                   EXCERPT(label->value));
        }
        series.label_count += label->value.size && !slice_is_any(label->value, "all _all *");
        is_http |= slice_is(label->key, "response_code");
    }
    request details = blank_request();
    read_details(&row, is_http, &details);
    series.route =
        formatted("%.*s%s%.*s", (int)(details.name.size ? details.method.size : 0),
                  details.method.data, details.method.size && details.name.size ? " " : "",
                  (int)details.name.size, details.name.data);
    series.replica = details.replica.size ? slice_hash(details.replica, 0) : 0;
    /* OpenTelemetry marks a response that broke off after its status had been sent. */
    details.failed |=
        details.status < 400 && pairs_find(&found->labels, slice_of("error_type")).size;
    series.failed = details.failed;
    series.has_outcome = row.of[ROLE_STATUS].size || row.of[ROLE_GRPC_STATUS].size ||
                         row.of[ROLE_VERDICT].size || details.failed;
    series.reason = side_of(row.of[ROLE_SIDE]) == SIDE_CLIENT ? OMIT_CLIENT_SIDE : OMIT_NONE;
    series.reason = details.is_long_lived ? OMIT_CONNECTION : series.reason;
    /* A query's functions drop a counter's name. */
    slice name = found->name;
    series.is_rate = found->is_query_result && !take_suffix(&name, "_total") &&
                     !take_suffix(&name, "_bucket") && !take_suffix(&name, "_count") &&
                     !take_suffix(&name, "_sum");
    return series;
}

static metric_series *series_of(metric_store *store, const exposed_sample *found, size_t family) {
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
        store->series[number].first_scrape = store->scrapes - 1;
    }
    return &store->series[number];
}

/* Counters only grow, so if one has fallen, or one bucket's own share has, they are those of a
 * process that started afresh, or of another process. */
static bool has_fallen(const metric_series *series) {
    const counter *end = series->counters + series->count;
    double rise_below = 0;
    for (const counter *each = series->counters; each < end && each->kind != SAMPLE_QUANTILE;
         each++) {
        double rise = each->next - each->latest;
        if (rise < 0 || rise < rise_below - 0.01 * each->next - 2) {
            return true;
        }
        rise_below = each->kind == SAMPLE_BUCKET ? rise : 0;
    }
    return false;
}

/* Adds a scrape's values to the increases. */
static void end_scrape(metric_series *series, bool is_fresh) {
    const counter *end = series->counters + series->count;
    is_fresh = is_fresh || series->is_rate || has_fallen(series);
    for (counter *each = series->counters; each < end; each++) {
        if (!isnan(each->next)) {
            each->increase += each->next - (is_fresh ? 0 : each->latest);
            each->latest = each->next;
            each->next = (double)NAN;
        }
    }
}

size_t replica_number(json_t *replicas, const metric_series *series) {
    slice key = {(const char *)&series->replica, sizeof series->replica};
    return number_for(replicas, key, json_object_size(replicas));
}

/* What a series had counted as of the scrape before, if the latest has it too. */
static double earlier_count(const metric_series *series) {
    for (const counter *each = series->counters; each < series->counters + series->count; each++) {
        if (each->kind == SAMPLE_COUNT && !isnan(each->next)) {
            return each->latest;
        }
    }
    return 0;
}

/* A process restarts whole, though a quiet route may soon pass its old count. One small series that
 * falls alone has only been dropped and made again. A second process may also have counted more
 * than the first, but says that it started at another time; some clients' figure wavers. */
void end_scrapes(metric_store *store) {
    bool is_another =
        store->processes == 1 && fabs(store->process_start - store->last_process_start) > 1.5;
    json_t *replicas = json_object();
    double *surplus = allocate(store->series_count + 1, sizeof *surplus); /* of fallen counts */
    EACH_SERIES(each, store) {
        surplus[replica_number(replicas, each)] +=
            earlier_count(each) * (has_fallen(each) - MUCH_OF_THE_SUM);
    }
    EACH_SERIES(each, store) {
        end_scrape(each, is_another || surplus[replica_number(replicas, each)] > 0);
    }
    free(surplus);
    json_decref(replicas);
    store->last_process_start = store->processes == 1 ? store->process_start : (double)NAN;
    store->processes = 0;
}

/* Gives the series the value, and returns its counter's place. */
static counter *count_value(metric_series *series, counter added) {
    size_t place = series->count;
    while (place && (series->counters[place - 1].kind != added.kind
                         ? series->counters[place - 1].kind > added.kind
                         : series->counters[place - 1].bound >= added.bound)) {
        place--;
    }
    counter *own = place < series->count ? &series->counters[place] : NULL;
    if (own && own->kind == added.kind && own->bound == added.bound) {
        if (!isnan(own->next)) {
            end_scrape(series, false);
        }
        own->next = added.first;
        return own;
    }
    series->counters =
        reserve(series->counters, &series->capacity, series->count + 1, sizeof added);
    own = &series->counters[place];
    memmove(own + 1, own, (series->count++ - place) * sizeof added);
    *own = added;
    return own;
}

/* A query gives all the values of one counter, and then those of the next. */
static void note_rate(metric_store *store, metric_series *series, counter *own, double time) {
    double before = own->increase;
    double step = time - own->time;
    end_scrape(series, false);
    own->time = time;
    store->step = step > 0 ? fmin(store->step, step) : store->step;
    double rate = series->is_rate ? own->latest : (own->increase - before) / step;
    bool counts_all = own->kind == SAMPLE_COUNT || own->kind == SAMPLE_PLAIN || isinf(own->bound);
    if (counts_all && isfinite(rate + time) &&
        (!series->rate_count || series->rate_kind == own->kind)) {
        series->rates = reserve(series->rates, &series->rate_capacity, series->rate_count + 1,
                                sizeof(rate_point));
        series->rates[series->rate_count++] = (rate_point){time, rate};
        series->rate_kind = own->kind;
    }
}

static size_t family_of(metric_store *store, slice name, counter added) {
    size_t number = number_for(store->numbers, name, store->family_count);
    if (number == store->family_count) {
        store->families = reserve(store->families, &store->family_capacity, ++store->family_count,
                                  sizeof(metric_family));
        store->families[number] =
            (metric_family){slice_copy(name), .least_bound = (double)INFINITY};
    }
    metric_family *family = &store->families[number];
    family->has[added.kind] |= added.first > 0;
    family->least_bound =
        added.bound > 0 ? fmin(family->least_bound, added.bound) : family->least_bound;
    return number;
}

static bool counts_requests(slice name) {
    return take_suffix(&name, "_total") &&
           (slice_has(name, "request") || slice_has(name, "response") ||
            slice_has(name, "handled") || slice_has(name, "calls"));
}

static bool keep_sample(const exposed_sample *found, void *context, problem *why) {
    metric_store *store = context;
    slice name = found->name;
    slice bound;
    counter added = {kind_of(&name, &found->labels, &bound), .first = found->value,
                     .latest = found->value, .time = found->time, .next = (double)NAN};
    if (store->scrapes && (store->processes || !found->is_query_result) &&
        store->scrapes != store->earlier_scrapes + found->scrape + 1) {
        end_scrapes(store);
    }
    if (slice_is(name, "process_start_time_seconds")) {
        store->process_start = found->value;
        store->processes++;
    }
    store->scrapes = store->earlier_scrapes + found->scrape + 1;
    store->is_query = found->is_query_result;
    bool may_count_outcomes = added.kind == SAMPLE_PLAIN && !store->is_query &&
                              wants_durations(&store->hints) && counts_requests(name);
    if ((added.kind == SAMPLE_PLAIN && !store->is_query && !may_count_outcomes) ||
        !has_wanted_labels(store, &found->labels) || !read_metric_value(bound, &added.bound) ||
        !(added.bound >= 0 && added.first >= 0) || isinf(added.first)) {
        return true;
    }
    size_t family = family_of(store, name, added);
    if (family == MOST_FAMILIES) {
        return FAIL(why, "past the limit of 100,000 metrics");
    }
    if (store->wanted.size && !slice_equals(name, store->wanted) && !may_count_outcomes) {
        return true;
    }
    metric_series *series = series_of(store, found, family);
    if (store->samples++ == (store->is_query ? MOST_QUERY_VALUES : MOST_BUCKETS) ||
        series->count == MOST_SERIES_BUCKETS || store->series_count > MOST_BUCKETS) {
        return FAIL(why, "past the limit of 1,000,000 buckets, 10,000 in a series, or 20,000,000 "
                         "values of a query; choose one metric with --column");
    }
    counter *own = count_value(series, added);
    if (found->time < own->time && !store->is_query) {
        return FAIL(why, "this scrape is older than the one before it; give them in order");
    }
    if (store->is_query) {
        note_rate(store, series, own, found->time);
    }
    series->last_time = fmax(series->last_time, found->time);
    return true;
}

metric_store *metrics_new(const file_hints *hints) {
    metric_store *store = allocate(1, sizeof *store);
    store->hints = *hints;
    store->numbers = json_object();
    store->start = store->end = store->step = store->last_process_start = (double)NAN;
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
    EACH_SERIES(each, store) {
        free(each->route);
        free(each->scope);
        free(each->counters);
        free(each->rates);
    }
    json_decref(store->numbers);
    free(store->families);
    free(store->series);
    free(store);
}
