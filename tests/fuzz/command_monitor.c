/* One line of redis-cli monitor. Every key must start with a database in range. */
#include "trace/monitor.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    monitor_words words = {0};
    trace_step step = {0};
    problem why;
    if (read_monitor_line(&words, (span){(const char *)data, size}, &step, &why)) {
        for (size_t i = 0; i < step.count; i++) {
            span key = step.operations[i].key;
            if (key.size < DATABASE_BYTES || (unsigned char)key.data[0] >= MOST_DATABASES >> 8) {
                abort();
            }
        }
    }
    monitor_words_free(&words);
    free(step.operations);
    return 0;
}
