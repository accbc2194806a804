#include "read/requests/jmeter.h"

#include "read/text/cells.h"

#include <math.h>

bool is_transaction(const fields *row) {
    slice message = row->of[ROLE_KIND];
    return message.size && slice_skip(&message, "Number of samples in transaction");
}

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

bool is_jmeter_request(jmeter_rows *seen, const fields *row, double seconds, omission *reason) {
    *reason = seen->has_only_transactions ? OMIT_SUB_RESULT : OMIT_TRANSACTION;
    if (is_transaction(row) != seen->has_only_transactions) {
        return false;
    }
    jmeter_parent own = {.thread =
                             row->of[ROLE_THREAD].size ? slice_hash(row->of[ROLE_THREAD], 0) : 0,
                         .start = (double)NAN};
    field_rules rules = {0};
    instant stamp;
    own.start = read_stamp(row, &rules, &stamp) ? round(stamp.seconds * 1000) : own.start;
    own.end = own.start + round(seconds * 1000);
    own.identity = slice_hash(row->of[ROLE_NAME], own.thread);
    *reason = OMIT_SUB_RESULT;
    if (row->of[ROLE_NAME].size && is_sub_result(seen, &own, row->of[ROLE_NAME])) {
        return false;
    }
    seen->recent[seen->count++ % RECENT_PARENTS] = own;
    return true;
}
