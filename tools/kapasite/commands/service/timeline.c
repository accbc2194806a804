#include "commands/service/timeline.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_CELLS = 50000000
};

typedef enum metric_kind {
    TIME,
    WARMUP,
    ATTEMPTS,
    THROUGHPUT,
    GOODPUT,
    FAILED,
    REJECTED,
    TIMED_OUT,
    LATENCY_MEAN,
    LATENCY_P50,
    LATENCY_P99,
    QUEUED,
    IN_FLIGHT,
    UTILIZATION,
    REPLICAS,
    HIT_SHARE,
    MISSES,
    METRIC_KINDS
} metric_kind;

static const char *const metric_names[METRIC_KINDS] = {
    "time_s",         "warmup",         "attempts_per_s",  "throughput_per_s",   "goodput_per_s",
    "failed_per_s",   "rejected_per_s", "timed_out_per_s", "latency_ms_mean",    "latency_ms_p50",
    "latency_ms_p99", "queued_mean",    "in_flight_mean",  "worker_utilization", "replicas_mean",
    "hit_share",      "misses_per_s"};

#define HAS(kind) (1U << (kind))

/* Each part's columns, as bits. The whole service's are numbered as their metrics are. */
static const unsigned metrics_of[PART_KINDS] = {
    [KK_PART_SERVICE] = HAS(UTILIZATION) - 1,
    [KK_PART_TRAFFIC] = HAS(GOODPUT) | HAS(FAILED) | HAS(LATENCY_P99),
    [KK_PART_OPERATION] = HAS(GOODPUT) | HAS(FAILED) | HAS(LATENCY_P99),
    [KK_PART_POOL] =
        HAS(ATTEMPTS) | HAS(THROUGHPUT) | HAS(QUEUED) | HAS(UTILIZATION) | HAS(REPLICAS),
    [KK_PART_CACHE] = HAS(HIT_SHARE) | HAS(MISSES),
};

static uint32_t count_of(const scenario *one, enum kk_part kind) {
    return kind == KK_PART_SERVICE ? 1 : one->counts[kind];
}

static size_t bits_in(unsigned bits) {
    return (size_t)__builtin_popcount(bits);
}

/* `index` counts the parts of a kind from 0. */
static size_t column_of(const scenario *one, enum kk_part kind, uint32_t index,
                        metric_kind metric) {
    size_t column = index * bits_in(metrics_of[kind]);
    for (enum kk_part earlier = KK_PART_SERVICE; earlier < kind; earlier++) {
        column += count_of(one, earlier) * bits_in(metrics_of[earlier]);
    }
    return column + bits_in(metrics_of[kind] & (HAS(metric) - 1));
}

static void name_columns(timeline *rows) {
    const scenario *one = rows->parts;
    size_t width = column_of(one, KK_PART_CACHE, count_of(one, KK_PART_CACHE), TIME);
    char **name = rows->columns = allocate(width, sizeof *rows->columns);
    for (enum kk_part kind = KK_PART_SERVICE; kind <= KK_PART_CACHE; kind++) {
        for (uint32_t id = 1; id <= count_of(one, kind); id++) {
            for (metric_kind metric = TIME; metric < METRIC_KINDS; metric++) {
                if (metrics_of[kind] & HAS(metric)) {
                    *name++ = kind ? formatted("%s_%s_%s", words_for[kind].section,
                                               one->parts[kind][id].name, metric_names[metric])
                                   : formatted("%s", metric_names[metric]);
                }
            }
        }
    }
    rows->layout =
        (series_layout){"scenario", (const char *const *)rows->columns, width, rows->charts};
}

static void read_summary(const kk_pool_summary *row, double second, double values[METRIC_KINDS]) {
    double seconds = (double)row->turns / second;
    double latency_unit = row->succeeded ? 1000 / second : (double)NAN;
    values[TIME] = (double)row->turn / second;
    values[WARMUP] = (row->flags & KK_STATS_WARMUP) != 0;
    values[ATTEMPTS] = (double)row->attempts / seconds;
    values[THROUGHPUT] = (double)row->completed / seconds;
    values[GOODPUT] = (double)row->succeeded / seconds;
    values[FAILED] = (double)row->failed / seconds;
    values[REJECTED] = (double)row->rejected / seconds;
    values[TIMED_OUT] = (double)row->timed_out / seconds;
    values[LATENCY_MEAN] = row->latency_mean * latency_unit;
    values[LATENCY_P50] = row->latency_p50 * latency_unit;
    values[LATENCY_P99] = row->latency_p99 * latency_unit;
    values[QUEUED] = row->mean_queued;
    values[IN_FLIGHT] = row->mean_in_flight;
    values[UTILIZATION] = row->workers ? row->worker_utilization : (double)NAN;
}

static void read_part_row(const kk_service_sim *sim, enum kk_part kind, uint32_t id, double second,
                          double values[METRIC_KINDS]) {
    if (kind != KK_PART_CACHE) {
        kk_pool_summary row = {0};
        kk_service_sim_summary(sim, KK_PERIOD_ROW, kind, id, &row, sizeof row);
        read_summary(&row, second, values);
        if (kind == KK_PART_POOL) {
            kk_service_sim_figure(sim, KK_PERIOD_ROW, kind, id, KK_FIGURE_REPLICAS_MEAN,
                                  &values[REPLICAS]);
        }
        return;
    }
    kk_service_sim_figure(sim, KK_PERIOD_ROW, kind, id, KK_FIGURE_HIT_SHARE, &values[HIT_SHARE]);
    kk_service_sim_figure(sim, KK_PERIOD_ROW, kind, id, KK_FIGURE_MISS_RATE, &values[MISSES]);
    values[MISSES] *= second;
    values[HIT_SHARE] = values[HIT_SHARE] + values[MISSES] > 0 ? values[HIT_SHARE] : (double)NAN;
}

static void read_row(const kk_service_sim *sim, const scenario *one, const service_plan *plan,
                     double *cell) {
    for (enum kk_part kind = KK_PART_SERVICE; kind <= KK_PART_CACHE; kind++) {
        for (uint32_t id = 1; id <= count_of(one, kind); id++) {
            double values[METRIC_KINDS] = {0};
            uint32_t own =
                kind ? find_part(plan->service, kind, slice_of(one->parts[kind][id].name)) : 0;
            read_part_row(sim, kind, own, plan->chosen.turns_per_second, values);
            for (metric_kind metric = TIME; metric < METRIC_KINDS; metric++) {
                if (metrics_of[kind] & HAS(metric)) {
                    *cell++ = own || !kind ? values[metric] : (double)NAN;
                }
            }
        }
    }
}

static kapasite_status run_rows(series *all, const scenario *one, const service_plan *plan,
                                uint64_t row_turns) {
    kk_service_sim *sim = NULL;
    double *cells = allocate(all->layout->width, sizeof *cells);
    kapasite_status status = kk_service_sim_create(plan->service, &plan->config, &sim);
    while (status == KAPASITE_OK &&
           (status = kk_service_sim_next_row(sim, row_turns)) == KAPASITE_OK) {
        read_row(sim, one, plan, cells);
        if (isfinite(cells[ATTEMPTS])) {
            series_add_row(all, cells);
        }
    }
    kk_service_sim_destroy(sim);
    free(cells);
    return status == KAPASITE_DONE || status == KAPASITE_ERR_LIMIT ? KAPASITE_OK : status;
}

bool add_track(timeline *rows, series *all, const char *name, const service_plan *plan,
               double row_seconds, problem *why) {
    if (!rows->columns) {
        name_columns(rows);
        all->layout = &rows->layout;
    }
    double count = plan->chosen.seconds / row_seconds;
    if (count > MOST_SERIES_ROWS + 1 ||
        count * (double)(all->count + 1) * (double)rows->layout.width > MOST_CELLS) {
        return MISUSE(why, "the series is past the limit of 100,000 rows, or 50,000,000 figures in "
                           "all; lengthen --interval");
    }
    series_add_track(all, name);
    uint64_t row_turns = whole_turns(&plan->chosen, row_seconds);
    return study_succeeded(run_rows(all, rows->parts, plan, row_turns ? row_turns : 1), why);
}

static double column_total(const series *all, size_t column) {
    double total = 0;
    for (size_t i = 0; i < all->count; i++) {
        for (size_t row = 0; row < all->tracks[i].rows; row++) {
            total += fmax(0, track_value(all, &all->tracks[i], row, column));
        }
    }
    return total;
}

/* How far its least and its greatest are apart. */
static double column_range(const series *all, size_t column) {
    double least = (double)INFINITY;
    double most = 0;
    for (size_t i = 0; i < all->count; i++) {
        for (size_t row = 0; row < all->tracks[i].rows; row++) {
            least = fmin(least, track_value(all, &all->tracks[i], row, column));
            most = fmax(most, track_value(all, &all->tracks[i], row, column));
        }
    }
    return most - least > 1e-6 ? most - least : 0;
}

typedef struct part_chart {
    const char *title;
    quantity kind;
    enum kk_part part;
    metric_kind metric, ranked_by;
} part_chart;

static int by_column(const void *one, const void *other) {
    return ((const chart_line *)one)->column > ((const chart_line *)other)->column ? 1 : -1;
}

/* Draws the parts that rank highest, in the file's order so that they tend to keep their colours
 * from chart to chart. Says whether there is any line at all. */
static bool fill_chart(chart *made, const part_chart *wanted, const series *all,
                       const scenario *one) {
    double ranks[MOST_CHART_LINES] = {0};
    *made = (chart){.title = wanted->title, .kind = wanted->kind};
    for (uint32_t index = 0; index < count_of(one, wanted->part); index++) {
        chart_line line = {column_of(one, wanted->part, index, wanted->metric),
                           one->parts[wanted->part][index + 1].name};
        size_t ranked = column_of(one, wanted->part, index, wanted->ranked_by);
        double rank =
            wanted->ranked_by == REPLICAS ? column_range(all, ranked) : column_total(all, ranked);
        for (size_t at = 0; at < MOST_CHART_LINES; at++) {
            if (rank > ranks[at]) {
                chart_line passed = made->lines[at];
                double passed_rank = ranks[at];
                made->lines[at] = line;
                ranks[at] = rank;
                line = passed;
                rank = passed_rank;
            }
        }
    }
    size_t count = 0;
    while (count < MOST_CHART_LINES && made->lines[count].label) {
        count++;
    }
    qsort(made->lines, count, sizeof *made->lines, by_column);
    return count > 0;
}

static void mark_changes(series *all, const kk_service *model) {
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_CHANGE); id++) {
        kk_service_change change = change_of(model, id);
        bool lasts = change.kind == KK_SERVICE_OUTAGE || change.kind == KK_SERVICE_SLOW ||
                     change.kind == KK_SERVICE_CRASH || change.kind == KK_SERVICE_HANG;
        double start = (double)change.time / second_of(model);
        double end = lasts ? (double)INFINITY : start;
        char *label = change_in_words(model, &change);
        marks_add(&all->spells, start, change.until ? (double)change.until / second_of(model) : end,
                  label);
        free(label);
    }
}

void choose_charts(timeline *rows, series *all, const kk_service *model) {
    static const chart requests = {
        "Requests", AS_RATE, {{GOODPUT, "goodput"}, {FAILED, "failed"}, {ATTEMPTS, "arriving"}}};
    static const part_chart replicas = {"Ready replicas", AS_NUMBER, KK_PART_POOL, REPLICAS,
                                        REPLICAS};
    static const chart latency = {
        "Latency of successes", AS_MILLISECONDS, {{LATENCY_P99, "p99"}, {LATENCY_P50, "p50"}}};
    static const part_chart of_parts[TIMELINE_CHARTS - 3] = {
        {"p99 latency by operation", AS_MILLISECONDS, KK_PART_OPERATION, LATENCY_P99, GOODPUT},
        {"Failures by operation", AS_RATE, KK_PART_OPERATION, FAILED, FAILED},
        {"Waiting for a worker", AS_NUMBER, KK_PART_POOL, QUEUED, QUEUED},
        {"Workers held", AS_SHARE, KK_PART_POOL, UTILIZATION, UTILIZATION},
        {"Attempts by pool", AS_RATE, KK_PART_POOL, ATTEMPTS, ATTEMPTS},
        {"Cache hits", AS_SHARE, KK_PART_CACHE, HIT_SHARE, MISSES},
        {"Cache misses", AS_RATE, KK_PART_CACHE, MISSES, MISSES}};
    chart *next = rows->charts;
    *next++ = requests;
    next += fill_chart(next, &replicas, all, rows->parts);
    *next++ = latency;
    all->opening_charts = has_schedule(rows->parts) ? (size_t)(next - rows->charts) : 0;
    for (size_t i = 0; i < COUNT_OF(of_parts); i++) {
        next += fill_chart(next, &of_parts[i], all, rows->parts);
    }
    *next = (chart){0};
    mark_changes(all, model);
}

void free_timeline(timeline *rows) {
    for (size_t i = 0; i < rows->layout.width; i++) {
        free(rows->columns[i]);
    }
    free(rows->columns);
}
