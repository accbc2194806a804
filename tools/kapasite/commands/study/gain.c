#include "commands/study/gain.h"

#include <math.h>

static bool serves_nothing(const json_t *record) {
    return record_number(record, "goodput_per_s") == 0;
}

json_t *what_if_row(json_t *what_if, const json_t *as_is) {
    json_t *row = json_copy(what_if);
    if (serves_nothing(as_is)) {
        record_set(row, "gain", json_null());
    }
    return row;
}

void say_what_it_would_serve(report *found, const json_t *what_if, const json_t *as_is) {
    report_say(found, " would serve %s", record_show(what_if, "goodput_per_s", AS_RATE).text);
    if (!serves_nothing(as_is) && fabs(record_number(what_if, "gain")) >= NOTABLE_GAIN) {
        report_say(found, " (%s)", record_show(what_if, "gain", AS_GAIN).text);
    }
}
