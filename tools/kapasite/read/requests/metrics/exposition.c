#include "read/requests/metrics/exposition.h"

#include "base/memory.h"
#include "base/number.h"
#include "read/text/json.h"
#include "read/text/timestamp.h"

#include <math.h>
#include <stdlib.h>

enum {
    TELLING_LINES = 20
};

typedef struct exposition {
    exposed_sample sample;
    sample_taker take;
    void *context;
    problem *why;
    char *copies[2 * MOST_PAIRS]; /* of a JSON series' labels */
    size_t copy_count, value_count;
    bool was_refused;
} exposition;

static bool take_mark(slice *text, const char *mark) {
    bool found = slice_skip(text, mark);
    *text = slice_trimmed(*text);
    return found;
}

/* Since Prometheus 3, a name with dots or other signs in it is quoted. */
static slice take_name(slice *text) {
    slice name = {text->data, 0};
    if (text->size && text->data[0] == '"') {
        name = take_spaced_value(text);
    } else {
        while (name.size < text->size &&
               (is_in_key(name.data[name.size]) || name.data[name.size] == ':')) {
            name.size++;
        }
        *text = slice_after(*text, name.size);
    }
    *text = slice_trimmed(*text);
    return name;
}

bool take_series(slice *text, slice *name, pair_list *labels) {
    *text = slice_trimmed(*text);
    *name = take_name(text);
    labels->count = 0;
    bool has_braces = take_mark(text, "{");
    while (has_braces && !take_mark(text, "}")) {
        slice key = take_name(text);
        bool is_label = take_mark(text, "=");
        if (!key.size || (is_label ? !text->size || text->data[0] != '"' : name->size > 0)) {
            return false;
        }
        if (is_label) {
            pairs_add(labels, key, take_name(text));
        } else {
            *name = key;
        }
        take_mark(text, ",");
    }
    return name->size ? !is_digit(name->data[0]) : has_braces;
}

bool read_metric_value(slice text, double *value) {
    bool is_negative = slice_skip(&text, "-");
    slice_skip(&text, "+");
    *value = slice_is(text, "nan") ? (double)NAN : (double)INFINITY;
    bool is_read = slice_is_any(text, "nan inf infinity") ||
                   (take_number(&text, MARK_POINT, value) == NUMBER_OK && text.size == 0);
    *value = is_negative ? -*value : *value;
    return is_read;
}

/* "12 1714564800000", or as promtool has it, "12 @[1714564800.000]". */
static bool parse_value(slice text, exposed_sample *sample) {
    slice value;
    slice_split(text, " ", &value, &text);
    bool is_in_seconds = slice_skip(&text, "@[");
    slice_split(text, is_in_seconds ? "]" : " ", &text, &(slice){0});
    instant stamp = {(double)NAN, 0};
    sample->time = read_instant(text, &(date_order){0}, &stamp) ? stamp.seconds : (double)NAN;
    return read_metric_value(value, &sample->value);
}

/* name{...} and a value; promtool puts "=>" between them. Gives what follows the series. */
static bool parse_series(slice *line, exposed_sample *sample) {
    bool is_series = take_series(line, &sample->name, &sample->labels);
    sample->is_query_result = is_series && take_mark(line, "=>");
    return is_series && (sample->name.size || sample->is_query_result);
}

static bool is_query_json(const line_reader *lines) {
    slice start = lines_peek(lines);
    slice_skip(&start, "\xef\xbb\xbf");
    bool has_results = slice_has(start, "\"values\"") || slice_has(start, "\"value\"");
    bool is_lokis = slice_has(start, "\"streams\"");
    return (slice_skip(&start, "{") || slice_skip(&start, "[")) && !is_lokis &&
           (slice_has(start, "\"resultType\"") ||
            (has_results &&
             (slice_has(start, "\"metric\":{") || slice_has(start, "\"metric\": {"))));
}

bool holds_metrics(line_reader *lines) {
    line_position start = lines->position;
    exposed_sample *sample = allocate(1, sizeof *sample);
    problem met_again_later;
    slice line;
    bool found = is_query_json(lines);
    for (int i = 0;
         !found && i < TELLING_LINES && lines_next(lines, &line, &met_again_later) == READ_OK;
         i++) {
        found = slice_has((slice){line.data, line.size < 7 ? line.size : 7}, "# TYPE ") ||
                (parse_series(&line, sample) &&
                 (sample->is_query_result || (sample->labels.count && parse_value(line, sample))));
    }
    free(sample);
    lines_seek(lines, start);
    return found;
}

static void forget_labels(exposition *reader) {
    while (reader->copy_count) {
        free(reader->copies[--reader->copy_count]);
    }
    reader->sample.labels.count = reader->value_count = 0;
    reader->sample.name = slice_of("");
}

static slice kept_copy(exposition *reader, slice text) {
    return slice_of(reader->copies[reader->copy_count++] = slice_copy(text));
}

/* Over a range, promtool has a line for the series, and then one for each of its values. */
static bool parse_sample(exposition *reader, slice line, bool *has_value) {
    exposed_sample *sample = &reader->sample;
    *has_value = line.data[line.size - 1] != '>';
    if (reader->copy_count && is_digit(line.data[0])) {
        return parse_value(line, sample);
    }
    forget_labels(reader);
    line = *has_value ? line : kept_copy(reader, line);
    return parse_series(&line, sample) && (!*has_value || parse_value(line, sample));
}

/* A scrape begins wherever the file's first line comes again, whatever its value is then. */
static bool read_text(line_reader *lines, exposition *reader, uint64_t *other_lines) {
    uint64_t first_line = 0;
    slice line;
    read_result result = READ_OK;
    lines_stream(lines);
    while ((result = lines_next(lines, &line, reader->why)) == READ_OK) {
        line = slice_trimmed(line);
        bool has_value = false;
        const char *end = line.data[0] == '#' ? NULL : slice_last(line, '}');
        uint64_t hash =
            slice_hash((slice){line.data, end ? (size_t)(end - line.data) : line.size}, 0);
        reader->sample.scrape += hash == first_line;
        first_line = first_line ? first_line : hash;
        if (line.data[0] != '#' && !parse_sample(reader, line, &has_value)) {
            ++*other_lines;
        } else if (has_value && !reader->take(&reader->sample, reader->context, reader->why)) {
            return lines_blame(lines, reader->why);
        }
    }
    return result == READ_END;
}

/* Each series is {"metric": {labels}, "values": [[time, "value"], ...]}. */
static bool visit_value(void *context, slice key, slice value) {
    exposition *reader = context;
    exposed_sample *sample = &reader->sample;
    if (!slice_skip(&key, "data.result.")) {
        slice_skip(&key, "result.");
    }
    if (slice_skip(&key, "metric.")) {
        if (reader->value_count || reader->copy_count + 2 > COUNT_OF(reader->copies)) {
            forget_labels(reader);
        }
        if (slice_is(key, "__name__")) {
            sample->name = kept_copy(reader, value);
        } else {
            pairs_add(&sample->labels, kept_copy(reader, key), kept_copy(reader, value));
        }
    } else if (slice_is_any(key, "values value")) {
        bool is_time = reader->value_count++ % 2 == 0;
        bool is_read = read_metric_value(value, is_time ? &sample->time : &sample->value) &&
                       isfinite(sample->time);
        reader->was_refused =
            is_read && !is_time && !reader->take(sample, reader->context, reader->why);
        return is_read && !reader->was_refused;
    }
    return true;
}

bool read_exposition(line_reader *lines, sample_taker take, void *context, uint64_t *other_lines,
                     problem *why) {
    exposition *reader = allocate(1, sizeof *reader);
    problem refusal = {0};
    reader->take = take;
    reader->context = context;
    reader->sample.is_query_result = is_query_json(lines);
    reader->why = reader->sample.is_query_result ? &refusal : why;
    forget_labels(reader);
    bool is_read = reader->sample.is_query_result ? visit_json(lines, visit_value, reader, why)
                                                  : read_text(lines, reader, other_lines);
    if (reader->was_refused) {
        problem_set(why, refusal.status, "%s: %s", lines->name, refusal.message);
    }
    forget_labels(reader);
    free(reader);
    return is_read;
}
