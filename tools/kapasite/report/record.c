#include "report/record.h"

#include <math.h>
#include <stdlib.h>

void record_set(json_t *record, const char *path, json_t *value) {
    slice key;
    slice rest = slice_of(path);
    while (slice_split(rest, ".", &key, &rest)) {
        if (!json_object_getn(record, key.data, key.size)) {
            json_object_setn_new(record, key.data, key.size, json_object());
        }
        record = json_object_getn(record, key.data, key.size);
    }
    json_object_setn_new(record, key.data, key.size, value);
}

void record_set_count(json_t *record, const char *path, uint64_t count) {
    record_set(record, path,
               count <= INT64_MAX ? json_integer((json_int_t)count) : json_real((double)count));
}

void record_set_real(json_t *record, const char *path, double value) {
    record_set(record, path, isfinite(value) ? json_real(value) : json_null());
}

void record_set_interval(json_t *record, const char *path, double low, double high) {
    json_t *interval = json_object();
    record_set_real(interval, "low", low);
    record_set_real(interval, "high", high);
    char *interval_path = formatted("ci95.%s", path);
    record_set(record, interval_path, interval);
    free(interval_path);
}

static const json_t *record_get(const json_t *record, const char *path) {
    slice key;
    slice rest = slice_of(path);
    while (slice_split(rest, ".", &key, &rest)) {
        record = json_object_getn(record, key.data, key.size);
    }
    return json_object_getn(record, key.data, key.size);
}

double record_number(const json_t *record, const char *path) {
    const json_t *value = record_get(record, path);
    return json_is_number(value) ? json_number_value(value) : (double)NAN;
}

const char *record_text(const json_t *record, const char *path) {
    return json_string_value(record_get(record, path));
}

void record_remove(json_t *record, const char *key) {
    json_object_del(record, key);
    json_object_del(json_object_get(record, "ci95"), key);
}

shown record_show(const json_t *record, const char *path, quantity kind) {
    const json_t *value = record_get(record, path);
    if (json_is_boolean(value)) {
        return json_is_true(value) ? (shown){"yes"} : (shown){"no"};
    }
    return json_is_number(value) ? show(kind, json_number_value(value)) : (shown){"-"};
}

double record_interval_end(const json_t *record, const char *path, const char *end) {
    return record_number(record_get(json_object_get(record, "ci95"), path), end);
}

json_t *records_in(json_t *by_name) {
    json_t *list = json_array();
    for (void *at = json_object_iter(by_name); at; at = json_object_iter_next(by_name, at)) {
        json_array_append(list, json_object_iter_value(at));
    }
    return list;
}

const char *record_name(const json_t *record) {
    return json_string_value(json_object_get(record, "name"));
}

json_t *safe_string(slice text) {
    char *safe = printable(text);
    json_t *string = json_string(safe);
    free(safe);
    return string;
}
