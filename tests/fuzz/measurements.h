/* What the fuzzers of measurement files share. */
#ifndef FUZZ_MEASUREMENTS_H
#define FUZZ_MEASUREMENTS_H

#include "read/requests/samples.h"

#include <math.h>
#include <stdlib.h>

/* A byte picks what the user said. `name` is a column that the seeds have. */
static inline file_hints hints_from(uint8_t byte, const char *name) {
    const char *const columns[] = {NULL, NULL, "2", name};
    return (file_hints){.column = columns[byte & 3],
                        .unit = byte & 4 ? time_unit_named(slice_of("ms")) : NULL,
                        .mark = (decimal_mark)(byte >> 3 & 3),
                        .count_column = byte & 64 ? "1" : NULL};
}

/* Whatever is read must be times that a simulation can take, with the mean that is reported. */
static inline void read_and_check(const uint8_t *data, size_t size, const file_hints *hints) {
    line_reader lines;
    latency_samples samples = {0};
    problem why;
    if (lines_open_memory(&lines, data, size, &why) &&
        read_latencies(&lines, hints, &samples, &why)) {
        double sum = 0;
        for (size_t i = 0; i < samples.count; i++) {
            sum += samples.times[i];
            if (!(samples.times[i] >= 0 && samples.times[i] <= MOST_SECONDS)) {
                abort();
            }
        }
        if (!(fabs(sum / (double)samples.count - samples.mean) <= 1e-6 * samples.mean + 1e-9)) {
            abort();
        }
    }
    free_latencies(&samples);
    lines_close(&lines);
}

static inline bool check_start(const request *taken, void *context, problem *why) {
    (void)context;
    (void)why;
    if (!isfinite(taken->start + taken->weight)) {
        abort();
    }
    return true;
}

static inline void read_arrivals(const uint8_t *data, size_t size, file_hints hints) {
    line_reader lines;
    file_account account = {0};
    problem why;
    hints.use = FOR_ARRIVALS;
    if (lines_open_memory(&lines, data, size, &why)) {
        read_requests(&lines, &hints, check_start, NULL, &account, &why);
    }
    account_free(&account);
    lines_close(&lines);
}

#endif
