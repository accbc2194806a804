/* Calendar dates, as ISO 8601 and spreadsheets write them. */
#ifndef COMMAND_READ_TEXT_DATE_H
#define COMMAND_READ_TEXT_DATE_H

#include "base/text.h"

#include <stdint.h>

typedef enum date_order {
    ORDER_UNKNOWN,
    ORDER_DAY_FIRST,
    ORDER_MONTH_FIRST
} date_order;

typedef enum date_result {
    DATE_OK,
    DATE_MISSING,
    DATE_AMBIGUOUS /* as 01/05/2024 is, while the order is unknown */
} date_result;

/* Takes "2024-05-14", "14.05.2024", "14/05/24", "5/14/2024", "14 May 2024" or "May 14, 2024", as
 * days since 1970. A date that shows the order of day and month settles an unknown `order`. */
date_result take_date(slice *text, date_order *order, int64_t *days);

#endif
