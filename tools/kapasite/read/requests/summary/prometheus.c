/* Exporters order their lines in many ways, so all are kept, and then sorted by series. */
#include "read/requests/summary/prometheus.h"

#include "base/memory.h"
#include "read/requests/logs/roles.h"
#include "read/requests/summary/curve.h"
#include "read/requests/summary/exposition.h"
#include "read/text/cells.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TELLING_LINES = 20,
    MOST_FAMILIES = 100000,
    MOST_NAME_BYTES = 255,
    MOST_LISTED_FAMILIES = 12
};

typedef enum sample_kind {
    SAMPLE_BUCKET,
    SAMPLE_QUANTILE,
    SAMPLE_COUNT,
    SAMPLE_SUM,
    SAMPLE_OTHER
} sample_kind;

typedef struct sample {
    uint64_t series; /* a digest of its labels, but for the bound */
    uint64_t line;
    double bound, value;
    uint32_t family;
    uint8_t kind;
    bool failed;
} sample;

typedef struct metric_family {
    char *name;
    bool has[SAMPLE_OTHER]; /* a value above 0, of that kind */
} metric_family;

typedef struct scrape {
    request_sink *sink;
    slice wanted; /* a family's name, or empty */
    pair_list wanted_labels, labels;
    json_t *family_numbers; /* by name */
    metric_family *families;
    size_t family_count, family_capacity;
    sample *samples;
    size_t count, capacity;
} scrape;

static const char *const suffixes[SAMPLE_OTHER] = {"_bucket", "", "_count", "_sum"};

static bool take_suffix(slice *name, const char *suffix) {
    size_t size = strlen(suffix);
    bool found = name->size > size && slice_is(slice_after(*name, name->size - size), suffix);
    name->size -= found ? size : 0;
    return found;
}

/* Leaves the family's name in `name`. */
static sample_kind kind_of(slice *name, const pair_list *labels, slice *bound) {
    if ((*bound = pairs_find(labels, slice_of("le"))).data) {
        take_suffix(name, suffixes[SAMPLE_BUCKET]);
        return SAMPLE_BUCKET;
    }
    if ((*bound = pairs_find(labels, slice_of("quantile"))).data) {
        return SAMPLE_QUANTILE;
    }
    *bound = slice_of("0");
    return take_suffix(name, suffixes[SAMPLE_COUNT]) ? SAMPLE_COUNT
           : take_suffix(name, suffixes[SAMPLE_SUM]) ? SAMPLE_SUM
                                                     : SAMPLE_OTHER;
}

bool is_prometheus(line_reader *lines) {
    line_position start = lines->position;
    pair_list *labels = allocate(1, sizeof *labels);
    problem met_again_later;
    slice line;
    slice name;
    double value = 0;
    bool found = false;
    for (int i = 0; !found && i < TELLING_LINES; i++) {
        found = lines_next(lines, &line, &met_again_later) == READ_OK &&
                (slice_has((slice){line.data, line.size < 7 ? line.size : 7}, "# TYPE ") ||
                 (take_series(&line, &name, labels) && labels->count &&
                  read_metric_value(line, &value)));
    }
    free(labels);
    lines_seek(lines, start);
    return found;
}

static bool is_wanted(const scrape *all, slice family) {
    for (size_t i = 0; i < all->wanted_labels.count; i++) {
        const pair *label = &all->wanted_labels.items[i];
        slice value = pairs_find(&all->labels, label->key);
        if (!slice_equals(value.data ? value : slice_of(""), label->value)) {
            return false;
        }
    }
    return family.size <= MOST_NAME_BYTES;
}

static bool find_family(scrape *all, slice name, uint32_t *number, problem *why) {
    const json_t *known = json_object_getn(all->family_numbers, name.data, name.size);
    *number = (uint32_t)(known ? (size_t)json_integer_value(known) : all->family_count);
    if (known) {
        return true;
    }
    json_object_setn_new_nocheck(all->family_numbers, name.data, name.size, json_integer(*number));
    all->families =
        reserve(all->families, &all->family_capacity, all->family_count + 1, sizeof(metric_family));
    all->families[all->family_count++] = (metric_family){.name = slice_copy(name)};
    return all->family_count <= MOST_FAMILIES || FAIL(why, "past the limit of 100,000 metrics");
}

static void read_labels(const pair_list *labels, sample *found) {
    for (size_t at = 0; at < labels->count; at++) {
        const pair *label = &labels->items[at];
        if (!slice_is_any(label->key, "le quantile")) {
            found->series += slice_hash(label->value, slice_hash(label->key, 0));
            found->failed |= label->value.size == 3 && label->value.data[0] == '5' &&
                             (slice_has(label->key, "status") || slice_has(label->key, "code"));
        }
    }
}

static bool read_sample(scrape *all, slice line, uint64_t number, problem *why) {
    sample found = {.line = number};
    slice name;
    slice bound;
    if (!take_series(&line, &name, &all->labels) || !read_metric_value(line, &found.value)) {
        return sink_omit(all->sink, OMIT_NOT_METRIC);
    }
    found.kind = (uint8_t)kind_of(&name, &all->labels, &bound);
    if (found.kind == SAMPLE_OTHER || !is_wanted(all, name) || !isfinite(found.value) ||
        !read_metric_value(bound, &found.bound) || !(found.bound >= 0 && found.value >= 0)) {
        return true;
    }
    if (!find_family(all, name, &found.family, why)) {
        return false;
    }
    all->families[found.family].has[found.kind] |= found.value > 0;
    if (all->wanted.size && !slice_equals(name, all->wanted)) {
        return true;
    }
    if (all->count == MOST_CURVE_POINTS) {
        return FAIL(why, "past the limit of 1,000,000 buckets; choose one metric with --column");
    }
    read_labels(&all->labels, &found);
    all->samples = reserve(all->samples, &all->capacity, all->count + 1, sizeof(sample));
    all->samples[all->count++] = found;
    return true;
}

static bool read_samples(scrape *all, line_reader *lines, problem *why) {
    slice line;
    read_result result = READ_OK;
    lines_stream(lines);
    while ((result = lines_next(lines, &line, why)) == READ_OK) {
        if (slice_trimmed(line).data[0] != '#' &&
            !read_sample(all, line, lines->position.number, why)) {
            return lines_blame(lines, why);
        }
    }
    return result == READ_END;
}

/* 0 for a family with no times. A runtime's own metrics are never the requests. */
static int merit_of(const metric_family *family) {
    slice name = slice_of(family->name);
    slice prefix;
    heading title = heading_of(name);
    slice_split(name, "_", &prefix, &name);
    if (title.byte_unit || slice_is_any(prefix, "go jvm python nodejs process dotnet") ||
        !(family->has[SAMPLE_BUCKET] || family->has[SAMPLE_COUNT] ||
          family->has[SAMPLE_QUANTILE])) {
        return 0;
    }
    bool is_time = title.time_unit || speaks_of_duration(title.name) || strstr(title.name, "time");
    bool has_spread = family->has[SAMPLE_BUCKET] || family->has[SAMPLE_QUANTILE];
    return 2 * is_time * (1 + has_spread) + (!is_time && family->has[SAMPLE_BUCKET]);
}

static bool ask_for_family(const scrape *all, const char *trouble, int least_merit, problem *why) {
    char *listed = NULL;
    size_t count = 0;
    for (size_t i = 0; i < all->family_count; i++) {
        if (merit_of(&all->families[i]) >= least_merit && count++ < MOST_LISTED_FAMILIES) {
            append(&listed, "%s%.120s", listed ? ", " : "", all->families[i].name);
        }
    }
    problem_set(why, STATUS_FAILED, "%s%s%s%s%s", trouble, listed ? "; choose among " : "",
                listed ? listed : "", count > MOST_LISTED_FAMILIES ? ", ..." : "",
                listed ? " with --column" : "");
    free(listed);
    return false;
}

static bool choose_family(const scrape *all, uint32_t *chosen, problem *why) {
    if (all->wanted.size) {
        *chosen = all->count ? all->samples[0].family : 0;
        return all->count || ask_for_family(all, "--column matches nothing", 1, why);
    }
    int best = 0;
    size_t rivals = 0;
    for (uint32_t i = 0; i < all->family_count; i++) {
        int merit = merit_of(&all->families[i]);
        rivals = merit > best ? 1 : rivals + (merit == best);
        *chosen = merit > best ? i : *chosen;
        best = merit > best ? merit : best;
    }
    if (best == 0) {
        return FAIL(why, "found no latencies: these are Prometheus metrics, but no histogram or "
                         "summary of requests' times has counted any");
    }
    return rivals == 1 ||
           ask_for_family(all, "more than one metric could be the latency", best, why);
}

static int in_order_of_series(const void *one, const void *other) {
    const sample *a = one;
    const sample *b = other;
    if (a->series != b->series) {
        return a->series < b->series ? -1 : 1;
    }
    if (a->kind != b->kind) {
        return a->kind > b->kind ? -1 : 1; /* the sum and the count come first */
    }
    return a->bound != b->bound ? (a->bound < b->bound ? -1 : 1) : (a->line < b->line ? -1 : 1);
}

/* Counters only grow, so of several scrapes in one file, the last has everything. */
static bool is_superseded(const sample *one, const sample *end) {
    return one + 1 < end && one[1].kind == one->kind && one[1].bound == one->bound;
}

static bool add_series(const sample *first, const sample *end, curve *shape, problem *why) {
    double sum = 0;
    bool has_buckets = end[-1].kind == SAMPLE_BUCKET;
    bool added = true;
    *shape = (curve){.failed = first->failed, .is_reached = !has_buckets};
    for (const sample *one = first; added && one < end; one++) {
        if (is_superseded(one, end)) {
            continue;
        }
        if (one->kind == SAMPLE_SUM || one->kind == SAMPLE_COUNT) {
            *(one->kind == SAMPLE_SUM ? &sum : &shape->total) = one->value;
        } else if (one->kind == SAMPLE_BUCKET) {
            shape->total = fmax(shape->total, one->value);
            added = curve_add(shape, one->bound, one->value, why);
        } else if (!has_buckets) {
            added = curve_add(shape, one->value, fmin(one->bound, 1) * shape->total, why);
        }
    }
    shape->mean = shape->total > 0 ? sum / shape->total : 0;
    return added;
}

static bool send_series(curve_sender *sender, const sample *first, const sample *end,
                        bool is_mean_only, problem *why) {
    curve shape;
    bool sent = add_series(first, end, &shape, why);
    if (sent && !shape.count && !is_mean_only) {
        /* A summary's quantiles are NaN once it has been idle for a while. */
        sender->sink->account->left_out[OMIT_NO_SPREAD] += shape.total > 0;
    } else {
        sent = sent && sender_send(sender, &shape, why);
    }
    curve_clear(&shape);
    return sent;
}

static bool send_family(scrape *all, uint32_t chosen, problem *why) {
    const metric_family *family = &all->families[chosen];
    bool is_mean_only = !family->has[SAMPLE_BUCKET] && !family->has[SAMPLE_QUANTILE];
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        all->samples[count] = all->samples[i];
        count += all->samples[i].family == chosen;
    }
    qsort(all->samples, count, sizeof(sample), in_order_of_series);
    all->sink->account->field =
        formatted("%s", all->wanted_labels.count ? all->sink->hints->column : family->name);
    all->sink->account->format.name =
        family->has[SAMPLE_BUCKET] ? "a Prometheus histogram" : "a Prometheus summary";
    curve_sender sender;
    bool sent = sender_open(&sender, all->sink, heading_of(slice_of(family->name)).time_unit, why);
    for (size_t first = 0, end = 0; sent && first < count; first = end) {
        while (end < count && all->samples[end].series == all->samples[first].series) {
            end++;
        }
        sent = send_series(&sender, all->samples + first, all->samples + end, is_mean_only, why) ||
               FAIL_AT(why, "%s", family->name);
    }
    sender_close(&sender);
    return sent;
}

static bool read_choice(scrape *all, const char *column, problem *why) {
    slice text = slice_of(column ? column : "");
    if (column && (!take_series(&text, &all->wanted, &all->wanted_labels) || text.size)) {
        return FAIL(why, "--column must name a metric, as name or name{label=\"value\"}");
    }
    take_suffix(&all->wanted, suffixes[SAMPLE_BUCKET]);
    return true;
}

bool read_prometheus(line_reader *lines, request_sink *sink, problem *why) {
    scrape *all = allocate(1, sizeof *all);
    uint32_t chosen = 0;
    all->sink = sink;
    all->family_numbers = json_object();
    sink->account->format = (file_format){"prometheus", "Prometheus metrics"};
    bool read = (read_choice(all, sink->hints->column, why) || FAIL_AT(why, "%s", lines->name)) &&
                read_samples(all, lines, why) &&
                ((choose_family(all, &chosen, why) && send_family(all, chosen, why)) ||
                 FAIL_AT(why, "%s", lines->name));
    for (size_t i = 0; i < all->family_count; i++) {
        free(all->families[i].name);
    }
    json_decref(all->family_numbers);
    free(all->families);
    free(all->samples);
    free(all);
    return read;
}
