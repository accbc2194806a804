/* One cell, as an amount, a timestamp, a heading and text to show. */
#include "read/text/cells.h"
#include "read/text/timestamp.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice cell = {(const char *)data, size};
    for (decimal_mark mark = MARK_UNKNOWN; mark <= MARK_PROBABLY_COMMA; mark++) {
        amount read;
        problem why;
        if (read_amount(cell, mark, time_unit_named, &read, &why) &&
            !(isfinite(read.number) && read.number >= 0)) {
            abort();
        }
    }
    int64_t milliseconds = 0;
    read_timestamp(cell, &(date_order){ORDER_UNKNOWN}, &milliseconds);
    heading title = heading_of(cell);
    char *safe = printable(cell);
    if (strlen(title.name) > size || strpbrk(safe, "\x1b\r\n\a")) {
        abort();
    }
    free(safe);
    return 0;
}
