/* Latency files. The first byte picks the user's hints. */
#include "latency/samples.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const columns[] = {NULL, NULL, "2", "latency"};
    if (size == 0) {
        return 0;
    }
    file_hints hints = {.column = columns[data[0] & 3],
                        .unit = data[0] & 4 ? time_unit_named(span_of("ms")) : NULL,
                        .mark = (decimal_mark)(data[0] >> 3 & 3)};
    line_reader lines;
    latency_samples samples = {0};
    problem why;
    if (lines_open_memory(&lines, data + 1, size - 1, &why) &&
        read_latencies(&lines, &hints, &samples, &why)) {
        for (size_t i = 0; i < samples.count; i++) {
            if (!(samples.times[i] >= 0 && samples.times[i] <= MOST_SECONDS)) {
                abort();
            }
        }
    }
    free_latencies(&samples);
    lines_close(&lines);
    return 0;
}
