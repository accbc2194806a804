/* Which of JMeter's rows are requests. A transaction's row sums up requests that have their own,
 * and a sub-result, such as a redirect or a page's image, is part of its parent's time. */
#ifndef COMMAND_READ_REQUESTS_JMETER_H
#define COMMAND_READ_REQUESTS_JMETER_H

#include "read/requests/logs/fields.h"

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
    bool has_only_transactions; /* so they are the requests */
    jmeter_parent recent[RECENT_PARENTS];
    size_t count;
} jmeter_rows;

bool is_transaction(const fields *row);

/* Call it for each row in turn. If the row is no request, it says why. */
bool is_jmeter_request(jmeter_rows *seen, const fields *row, double seconds, omission *reason);

#endif
