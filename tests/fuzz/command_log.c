/* Logs, for their times and for their arrivals. The first byte picks the hints, and the rest of the
 * first line, if any, is the user's --log-format. */
#include "measurements.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice directive;
    slice log;
    if (size && slice_split((slice){(const char *)data + 1, size - 1}, "\n", &directive, &log)) {
        char *format = slice_copy(directive);
        file_hints hints = hints_from(data[0], "rt");
        hints.log_format = format[0] ? format : NULL;
        read_and_check((const uint8_t *)log.data, log.size, &hints);
        read_arrivals((const uint8_t *)log.data, log.size, hints);
        free(format);
    }
    return 0;
}
