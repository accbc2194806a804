/* Histograms, percentiles and reports; and metrics by route. The first byte picks the hints. */
#include "measurements.h"
#include "read/requests/metrics/metrics.h"

static void read_by_route(const uint8_t *data, size_t size, const file_hints *hints) {
    line_reader lines;
    problem why;
    service_metrics found = {0};
    metric_store *store = metrics_new(hints);
    if (lines_open_memory(&lines, data, size, &why) && holds_metrics(&lines) &&
        metrics_add(store, &lines, &why) && metrics_finish(store, &found, &why)) {
        double times[8];
        histogram_times(&found.routes[0].succeeded, times, 8, &why);
    }
    free_service_metrics(&found);
    metrics_free(store);
    lines_close(&lines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size) {
        file_hints hints = hints_from(data[0], "a_seconds{code=\"200\"}");
        read_and_check(data + 1, size - 1, &hints);
        read_arrivals(data + 1, size - 1, hints);
        read_by_route(data + 1, size - 1, &hints);
    }
    return 0;
}
