#include "commands/pool/timeline.h"

#include <kapasite/pool_sim.h>

#include <math.h>

enum column {
    TIME,
    WARMUP,
    ATTEMPTS,
    THROUGHPUT,
    GOODPUT,
    REJECTED,
    TIMED_OUT,
    LATENCY_MEAN,
    LATENCY_P50,
    LATENCY_P99,
    WAIT_MEAN,
    WAIT_P99,
    QUEUED,
    BACKLOG,
    OLDEST,
    IN_FLIGHT,
    WORKERS,
    UTILIZATION,
    COLUMNS
};

static const char *const columns[COLUMNS] = {"time_s",
                                             "warmup",
                                             "attempts_per_s",
                                             "throughput_per_s",
                                             "goodput_per_s",
                                             "rejected_per_s",
                                             "timed_out_per_s",
                                             "latency_ms_mean",
                                             "latency_ms_p50",
                                             "latency_ms_p99",
                                             "queue_wait_ms_mean",
                                             "queue_wait_ms_p99",
                                             "queued_mean",
                                             "backlog_at_end",
                                             "backlog_oldest_ms",
                                             "in_flight_mean",
                                             "workers",
                                             "worker_utilization"};

static const chart charts[] = {
    {"Throughput",
     AS_RATE,
     {{GOODPUT, "goodput"}, {THROUGHPUT, "finished"}, {ATTEMPTS, "arriving"}}},
    {"Latency of successes", AS_MILLISECONDS, {{LATENCY_P99, "p99"}, {LATENCY_P50, "p50"}}},
    {"Queue", AS_NUMBER, {{QUEUED, "waiting for a worker"}, {IN_FLIGHT, "in flight"}}},
    {"Workers held", AS_SHARE, {{UTILIZATION, "working or blocked"}}},
    {0},
};

const series_layout pool_series = {"scenario", columns, COLUMNS, charts};

static void add_row(series *all, const kk_turn_stats *row, const timing *chosen) {
    double seconds = (double)row->turns / chosen->turns_per_second;
    double milliseconds = 1000 / chosen->turns_per_second;
    double latency_unit = row->succeeded ? milliseconds : (double)NAN;
    double wait_unit = row->calls_started ? milliseconds : (double)NAN;
    double values[COLUMNS] = {
        [TIME] = (double)row->turn / chosen->turns_per_second,
        [WARMUP] = (row->flags & KK_STATS_WARMUP) != 0,
        [ATTEMPTS] = (double)row->attempts / seconds,
        [THROUGHPUT] = (double)row->completed / seconds,
        [GOODPUT] = (double)row->succeeded / seconds,
        [REJECTED] = (double)row->rejected / seconds,
        [TIMED_OUT] = (double)row->timed_out / seconds,
        [LATENCY_MEAN] = row->latency_mean * latency_unit,
        [LATENCY_P50] = row->latency_p50 * latency_unit,
        [LATENCY_P99] = row->latency_p99 * latency_unit,
        [WAIT_MEAN] = row->wait_mean * wait_unit,
        [WAIT_P99] = row->wait_p99 * wait_unit,
        [QUEUED] = row->mean_queued,
        [BACKLOG] = (double)(row->queued + row->awaiting_core + row->awaiting_dependency),
        [OLDEST] = (double)row->oldest_age * milliseconds,
        [IN_FLIGHT] = row->mean_in_flight,
        [WORKERS] = (double)row->workers,
        [UTILIZATION] = row->worker_utilization,
    };
    if (row->turns) {
        series_add_row(all, values);
    }
}

kapasite_status add_timeline(series *all, const char *name, const kk_pool_config *config,
                             const timing *chosen, double row_seconds) {
    kk_pool_sim *sim = NULL;
    kk_turn_iter *rows = NULL;
    kapasite_status status = kk_pool_sim_create(config, &sim);
    if (status == KAPASITE_OK) {
        status = kk_turn_iter_create(sim, (uint64_t)fmax(1, round(turns_in(chosen, row_seconds))),
                                     &rows);
    }
    series_add_track(all, name);
    kk_turn_stats row;
    while (status == KAPASITE_OK &&
           (status = kk_turn_iter_next(rows, &row, sizeof row)) == KAPASITE_OK) {
        add_row(all, &row, chosen);
    }
    kk_turn_iter_destroy(rows);
    kk_pool_sim_destroy(sim);
    return status == KAPASITE_DONE || status == KAPASITE_ERR_LIMIT ? KAPASITE_OK : status;
}
