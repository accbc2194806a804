/* A record is a JSON object of figures. Every output is drawn from records, so they all agree.
 * A path such as "latency_ms.p99" names a figure in a nested object. */
#ifndef COMMAND_REPORT_RECORD_H
#define COMMAND_REPORT_RECORD_H

#include "base/show.h"
#include "base/text.h"

#include <jansson.h>
#include <stdint.h>

/* Takes over `value`. */
void record_set(json_t *record, const char *path, json_t *value);

void record_set_count(json_t *record, const char *path, uint64_t count);

/* NAN becomes null. */
void record_set_real(json_t *record, const char *path, double value);

/* Goes under "ci95", at the figure's own path. */
void record_set_interval(json_t *record, const char *path, double low, double high);

/* NAN if the figure is missing or null. */
double record_number(const json_t *record, const char *path);

/* NULL unless it is a string. */
const char *record_text(const json_t *record, const char *path);

/* Removes a figure that is not nested, and its interval. */
void record_remove(json_t *record, const char *key);

/* A dash if the figure is missing or null; yes or no for a boolean. */
shown record_show(const json_t *record, const char *path, quantity kind);

/* `end` is "low" or "high". */
double record_interval_end(const json_t *record, const char *path, const char *end);

/* The values of an object, as a list that the caller releases. */
json_t *records_in(json_t *by_name);

const char *record_name(const json_t *record);

/* A JSON string of any bytes, made printable. */
json_t *safe_string(slice text);

#endif
