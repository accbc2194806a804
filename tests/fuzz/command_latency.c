/* Lists and tables of times, from people and from load testers. The first byte picks the hints. */
#include "measurements.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size) {
        file_hints hints = hints_from(data[0], "latency");
        read_and_check(data + 1, size - 1, &hints);
        read_arrivals(data + 1, size - 1, hints);
    }
    return 0;
}
