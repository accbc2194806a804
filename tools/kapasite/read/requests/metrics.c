#include "read/requests/metrics.h"

#include "base/memory.h"
#include "read/requests/format.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FAMILIES = 100000,
    MOST_SERIES_BUCKETS = 10000,
    MOST_QUERY_VALUES = 20000000,
    TELLING_POINTS = 20
};

#define MUCH_OF_THE_SUM 0.25
#define SAME_COUNT 0.02 /* two counts of the same requests may be read a moment apart */

/* The servers' histograms of OpenTelemetry, Micrometer, Istio, ingress-nginx and prom-client. */
#define SERVER_METRICS                                                                             \
    "httpserverrequestduration httpserverduration httpserverrequests istiorequestduration "        \
    "nginxingresscontrollerrequestduration httprequestduration"

/* Most labels divide the requests. These, and any with such a value, tell apart services, phases
 * or copies that may each count the same request. */
#define SCOPE_LABELS                                                                               \
    "service_name service.name destination_workload application job phase prometheus_replica"
#define SCOPE_VALUES "total request upstream subroute"

typedef enum sample_kind {
    SAMPLE_SUM,
    SAMPLE_COUNT,
    SAMPLE_BUCKET,
    SAMPLE_QUANTILE,
    SAMPLE_PLAIN,
    SAMPLE_KINDS
} sample_kind;

/* One bucket, sum, count or quantile of a series, through the scrapes. */
typedef struct counter {
    sample_kind kind;
    double bound;
    double first, increase;
    double latest, time;
    double next; /* from a scrape that is still being read; else NAN */
} counter;

typedef struct metric_family {
    char *name;
    bool has[SAMPLE_KINDS]; /* a value above 0, of that kind */
    double least_bound;
} metric_family;

typedef struct metric_series {
    size_t family;
    char *route;
    char *scope; /* as --column would name it: label="value" */
    uint64_t replica;
    omission reason;    /* to leave it out, if the metric has better series */
    size_t label_count; /* of those that narrow it down */
    bool failed, has_outcome, is_chosen;
    bool is_rate; /* its values are a second's, and not totals */
    size_t first_scrape;
    double first_time, last_time;
    counter *counters; /* by kind, and then by bound */
    rate_point *rates; /* from a range query: of all its requests */
    size_t count, capacity, rate_count, rate_capacity;
    sample_kind rate_kind;
} metric_series;

struct metric_store {
    file_hints hints;
    slice wanted; /* a family's name, or empty */
    pair_list wanted_labels;
    json_t *numbers; /* of families by name, and of series by the hash of their labels */
    metric_family *families;
    metric_series *series;
    size_t family_count, family_capacity, series_count, series_capacity;
    size_t samples, earlier_scrapes, scrapes;
    uint64_t other_lines;
    double start, end, step;
    double process_start, last_process_start; /* in the latest scrape, and in the one before */
    size_t processes;                         /* in the latest scrape */
    double failed_share; /* by a counter, where the chosen series do not tell outcomes */
    bool is_query;
    bool counts_from_zero; /* the first scrape's own counts are wanted too */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared here */
#define EACH_SERIES(each, store)                                                                   \
    for (metric_series *each = (store)->series;                                                    \
         (each) && (each) < (store)->series + (store)->series_count; (each)++)
/* NOLINTEND(bugprone-macro-parentheses) */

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

static size_t replica_number(json_t *replicas, const metric_series *series) {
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
static void end_scrapes(metric_store *store) {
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

/* ---- Choosing the metric and its series ---- */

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

static bool choose_family(const metric_store *store, size_t *chosen, problem *why) {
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

/* Whether a series' first values count, beside their increases. One that appears later is a new
 * pod's, and began at 0. */
static bool counts_first(const metric_store *store, const metric_series *series) {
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

/* A request counts once: on the server's side, in one scope, and not as a connection. */
static bool choose_series(metric_store *store, size_t family, problem *why) {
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
