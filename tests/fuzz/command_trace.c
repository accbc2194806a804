/* Traces in every format, replayed. The first byte picks the options. The ledger of dead memory
 * must agree with the store's own census. */
#include "trace/reader.h"
#include "ttl/trial.h"

#include <stdlib.h>

static void check_ledger(const cache *held) {
    kb_ttl_census census;
    if (kb_ttl_store_census(held->store, 0, &census, sizeof census) != KAPASITE_OK ||
        census.dead_entries != held->book.dead.entries ||
        census.dead_bytes != held->book.dead.bytes ||
        census.dead_bytes + census.live_bytes != held->held_bytes) {
        abort();
    }
}

static void replay(trace_reader *trace, uint8_t options) {
    cache_settings settings = {.max_entries = {true, options & 1 ? 3 : 0},
                               .max_ttl = {options & 2, 5},
                               .refill = options & 4};
    output_settings output = {.series_path = options & 8 ? "-" : NULL};
    problem why;
    trial run;
    trial_open(&run, &settings, &output, trace->format == TRACE_MONITOR);
    while (trace_next(trace, &why) == READ_OK && trial_apply(&run, &trace->step, &why)) {
        for (size_t i = 0; i < run.count; i++) {
            check_ledger(run.caches[i]);
        }
    }
    trial_close(&run);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) {
        return 0;
    }
    trace_hints hints = {.format = (trace_format)(data[0] >> 6)};
    line_reader lines;
    problem why;
    if (lines_open_memory(&lines, data + 1, size - 1, &why)) {
        trace_reader trace;
        if (trace_open(&trace, &lines, &hints, &why)) {
            replay(&trace, data[0]);
        }
        trace_close(&trace);
    }
    lines_close(&lines);
    return 0;
}
