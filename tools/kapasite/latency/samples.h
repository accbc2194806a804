/* Measured durations, from a list, a spreadsheet's CSV or a load tester's export. */
#ifndef COMMAND_LATENCY_SAMPLES_H
#define COMMAND_LATENCY_SAMPLES_H

#include "latency/layout.h"

enum {
    MOST_SAMPLES = 10000000
};

/* What the user said about the file. Zeros leave everything to the file itself. */
typedef struct latency_hints {
    const char *column;
    const unit *unit;
    decimal_mark mark;
} latency_hints;

typedef struct latency_samples {
    double *times; /* in seconds, as read */
    size_t count, capacity;
    double mean; /* in seconds */
    latency_layout layout;
    const unit *unit;     /* of the first sample */
    uint64_t empty_cells; /* rows with no duration */
    uint64_t total_rows;  /* rows such as a spreadsheet's "Total", which are left out */
} latency_samples;

/* The samples must be freed whether or not this succeeds. */
bool read_latencies(line_reader *lines, const latency_hints *hints, latency_samples *samples,
                    problem *why);
void free_latencies(latency_samples *samples);

#endif
