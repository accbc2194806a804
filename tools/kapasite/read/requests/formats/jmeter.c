/* JMeter's CSV. A transaction's row sums up requests that have their own, and a sub-result, such as
 * a redirect or a page's image, is part of its parent's time. */
#include "read/requests/format.h"

#include <math.h>

enum {
    RECENT_PARENTS = 32 /* threads write at once, so a sub-result may not follow directly */
};

typedef struct jmeter_parent {
    uint64_t identity; /* of its thread and label */
    uint64_t thread;
    double start, end; /* in ms; NAN if unknown */
    bool has_children;
} jmeter_parent;

typedef struct jmeter_rows {
    jmeter_parent recent[RECENT_PARENTS];
    size_t count;
} jmeter_rows;

/* Takes "-12" from the end of a label, and says whether it was "-0". */
static bool take_index(slice *label, bool *is_first) {
    size_t size = label->size;
    while (size && is_digit(label->data[size - 1])) {
        size--;
    }
    if (size == label->size || size == 0 || label->data[size - 1] != '-') {
        return false;
    }
    *is_first = slice_is(slice_after(*label, size), "0");
    label->size = size - 1;
    return true;
}

static bool starts_within(const jmeter_parent *row, const jmeter_parent *parent) {
    return row->start >= parent->start && row->start < parent->end;
}

/* Sub-results are named after their parent, as Home-0, Home-1 and Home-1-0, or by their URL. */
static bool is_sub_result(jmeter_rows *seen, const jmeter_parent *row, slice label) {
    size_t known = seen->count < RECENT_PARENTS ? seen->count : RECENT_PARENTS;
    slice url = label;
    bool is_first = false;
    if (slice_skip(&url, "http://") || slice_skip(&url, "https://")) {
        for (size_t i = 0; i < known; i++) {
            if (row->thread && seen->recent[i].thread == row->thread &&
                starts_within(row, &seen->recent[i]) && row->end <= seen->recent[i].end) {
                return true;
            }
        }
    }
    for (int depth = 0; depth < 4 && take_index(&label, &is_first); depth++) {
        uint64_t identity = slice_hash(label, row->thread);
        for (jmeter_parent *parent = seen->recent; parent < seen->recent + known; parent++) {
            if (parent->identity == identity &&
                (is_first || parent->has_children || starts_within(row, parent))) {
                return parent->has_children = true;
            }
        }
    }
    return false;
}

static omission sift(void *state, const fields *row, request *found) {
    jmeter_rows *seen = state;
    slice message = row->of[ROLE_KIND];
    slice thread = row->of[ROLE_THREAD];
    slice label = row->of[ROLE_NAME];
    if (slice_skip(&message, "Number of samples in transaction")) {
        return OMIT_TRANSACTION;
    }
    jmeter_parent own = {.thread = thread.size ? slice_hash(thread, 0) : 0,
                         .start = round(found->start * 1000)};
    own.end = own.start + round(found->duration * 1000);
    own.identity = label.size ? slice_hash(label, own.thread) : 0;
    if (is_sub_result(seen, &own, label)) {
        return OMIT_PART;
    }
    seen->recent[seen->count++ % RECENT_PARENTS] = own;
    return OMIT_NONE;
}

static bool is_its_row(const row_reader *rows) {
    return slice_is_any(rows_cell(rows, 7), "true false") && looks_numeric(rows_cell(rows, 1));
}

const request_format jmeter_formats[] = {
    {{"jmeter", "JMeter's CSV"},
     .signs = "elapsed timeStamp|threadName|responseMessage label|success|responseCode",
     .is_table = true,
     .implied_header =
         "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success",
     .is_its_row = is_its_row,
     .names = {[ROLE_DURATION] = "elapsed",
               [ROLE_KIND] = "responseMessage",
               [ROLE_THREAD] = "threadName"},
     .whole_unit = "ms",
     .stamps = STAMP_START,
     .sift = sift,
     .state_size = sizeof(jmeter_rows)},
    {{"jmeter-xml", "JMeter's XML"}, .mark = "<testResults", .cure = "have it save CSV instead"},
    {{"xml", "XML"}, .mark = "<?xml", .cure = "have the tool save CSV instead"},
    {.label = {0}},
};
