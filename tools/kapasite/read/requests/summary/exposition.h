/* One line of Prometheus's text format, or OpenMetrics's: name{label="value",...} number */
#ifndef COMMAND_READ_REQUESTS_SUMMARY_EXPOSITION_H
#define COMMAND_READ_REQUESTS_SUMMARY_EXPOSITION_H

#include "read/text/pairs.h"

/* Takes a name and its labels, whose values keep their escapes. */
bool take_series(slice *text, slice *name, pair_list *labels);

/* A number as Go writes it, "+Inf" and "NaN" among them. Anything after a space is ignored. */
bool read_metric_value(slice text, double *value);

#endif
