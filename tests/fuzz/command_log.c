/* Logs, for their times and for their arrivals. The first byte picks the hints, and the rest of the
 * first line, if any, is the user's --log-format. */
#include "measurements.h"

static bool check_start(const request *taken, void *context, problem *why) {
    (void)context;
    (void)why;
    if (!isfinite(taken->start)) {
        abort();
    }
    return true;
}

static void read_arrivals(slice log, file_hints hints) {
    line_reader lines;
    file_account account = {0};
    problem why;
    hints.use = FOR_ARRIVALS;
    if (lines_open_memory(&lines, log.data, log.size, &why)) {
        read_requests(&lines, &hints, check_start, NULL, &account, &why);
    }
    account_free(&account);
    lines_close(&lines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice directive;
    slice log;
    if (size && slice_split((slice){(const char *)data + 1, size - 1}, "\n", &directive, &log)) {
        char *format = slice_copy(directive);
        file_hints hints = hints_from(data[0], "rt");
        hints.log_format = format[0] ? format : NULL;
        read_and_check((const uint8_t *)log.data, log.size, &hints);
        read_arrivals(log, hints);
        free(format);
    }
    return 0;
}
