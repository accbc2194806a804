#include "commands/fit/over_time.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

enum {
    USUAL_ROWS = 100
};

enum {
    TIME,
    SUCCESSES,
    MEAN_LATENCY,
    COLUMNS
};

static const char *const columns[COLUMNS] = {"time_s", "goodput_per_s", "latency_mean_ms"};
static const chart charts[] = {{"Mean latency", AS_MILLISECONDS, {{MEAN_LATENCY, "mean"}}},
                               {"Successes", AS_RATE, {{SUCCESSES, "successes"}}},
                               {0}};
static const series_layout layout = {"source", columns, COLUMNS, charts};

typedef struct row_grid {
    double seconds;
    size_t count;
} row_grid;

static void add_row(series *rows, row_grid grid, size_t row, double successes, double mean) {
    series_add_row(rows,
                   (double[COLUMNS]){(double)(row + 1) * grid.seconds, successes / grid.seconds,
                                     successes > 0 ? mean * 1000 : (double)NAN});
}

static void add_measured(series *rows, row_grid grid, const recording *log) {
    struct {
        double count, time;
    } *sums = allocate(grid.count, sizeof *sums);
    for (const recorded_request *each = log->requests; each < log->requests + log->count; each++) {
        double row = floor((each->start + each->duration) / grid.seconds);
        if ((!each->failed || each->is_slow_failure) && row < (double)grid.count) {
            sums[(size_t)row].count++;
            sums[(size_t)row].time += each->duration;
        }
    }
    series_add_track(rows, "measured");
    for (size_t row = 0; row < grid.count; row++) {
        add_row(rows, grid, row, sums[row].count, sums[row].time / fmax(1, sums[row].count));
    }
    free(sums);
}

/* A run that ends early just has fewer rows. */
static bool add_predicted(series *rows, row_grid grid, const comparison *both, problem *why) {
    const timing *chosen = &both->plan->chosen;
    kk_service_config config = both->plan->config;
    config.warmup_turns = 0;
    kk_service_sim *sim = NULL;
    if (!study_succeeded(kk_service_sim_create(both->plan->service, &config, &sim), why)) {
        return false;
    }
    series_add_track(rows, "predicted");
    kk_pool_summary row_figures;
    for (size_t row = 0;
         row < grid.count &&
         kk_service_sim_next_row(sim, whole_turns(chosen, grid.seconds)) == KAPASITE_OK &&
         kk_service_sim_summary(sim, KK_PERIOD_ROW, KK_PART_TRAFFIC, both->traffic, &row_figures,
                                sizeof row_figures) == KAPASITE_OK;
         row++) {
        add_row(rows, grid, row, (double)row_figures.succeeded,
                row_figures.latency_mean / chosen->turns_per_second);
    }
    kk_service_sim_destroy(sim);
    return true;
}

bool compare_over_time(series *rows, const comparison *both, optional_real interval, problem *why) {
    const recorded_request *last = &both->log->requests[both->log->count - 1];
    double length = fmax(fmin(last->start + last->duration, both->plan->chosen.seconds), 1e-3);
    double seconds = real_or(interval, length / USUAL_ROWS);
    if (length / seconds > MOST_SERIES_ROWS) {
        return MISUSE(why, "the series is past the limit of 100,000 rows; lengthen --interval");
    }
    row_grid grid = {seconds, (size_t)fmax(1, floor(length / seconds + 1e-9))};
    rows->layout = &layout;
    add_measured(rows, grid, both->log);
    return add_predicted(rows, grid, both, why);
}
