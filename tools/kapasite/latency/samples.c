#include "latency/samples.h"

#include "base/memory.h"

#include <stdlib.h>

typedef struct sample_reader {
    row_reader rows;
    const latency_hints *hints;
    latency_samples *samples;
    bool
        has_requests; /* until then, JMeter's transactions are kept in case they are all there is */
} sample_reader;

static bool is_transaction(const sample_reader *reader) {
    const latency_layout *layout = &reader->samples->layout;
    span message = rows_cell(&reader->rows, layout->row_kind);
    return layout->source == FROM_JMETER && span_skip(&message, "Number of samples in transaction");
}

static bool is_other_metric(const sample_reader *reader) {
    const latency_layout *layout = &reader->samples->layout;
    return layout->source == FROM_K6 &&
           !span_is(rows_cell(&reader->rows, layout->row_kind), "http_req_duration");
}

static bool is_total_row(const row_reader *rows) {
    span label = rows_cell(rows, 0);
    return label.size && !is_digit(label.data[0]) &&
           span_is_any(label, "total totals total: sum average avg mean median");
}

static bool is_comment(const row_reader *rows) {
    span first = rows_cell(rows, 0);
    return span_is(first, "#") || span_skip(&first, "# ");
}

static bool add_sample(sample_reader *reader, span cell, problem *why) {
    latency_samples *samples = reader->samples;
    amount duration;
    if (!read_amount(cell, reader->rows.mark, time_unit_named, &duration, why)) {
        return false;
    }
    const unit *given = reader->hints->unit ? reader->hints->unit : samples->layout.unit;
    given = duration.unit ? duration.unit : given;
    if (!given) {
        return FAIL(why, "nothing says what unit '%.*s' is in; add --unit ms (or s, us, ns)",
                    EXCERPT(cell));
    }
    if (duration.number * given->size > MOST_SECONDS) {
        return FAIL(why, "%.*s %s is too long to be a latency; check --column and --unit",
                    EXCERPT(cell), given->symbol);
    }
    if (samples->count == MOST_SAMPLES) {
        return FAIL(why, "past the limit of 10,000,000 samples; a random part of them will do");
    }
    samples->unit = samples->count ? samples->unit : given;
    samples->times =
        reserve(samples->times, &samples->capacity, samples->count + 1, sizeof(double));
    samples->times[samples->count++] = duration.number * given->size;
    return true;
}

static bool read_row(sample_reader *reader, problem *why) {
    latency_samples *samples = reader->samples;
    span cell = rows_cell(&reader->rows, samples->layout.duration);
    bool transaction = is_transaction(reader);
    if (is_total_row(&reader->rows)) {
        samples->total_rows++;
    } else if (is_other_metric(reader) || (transaction && reader->has_requests) ||
               is_comment(&reader->rows)) {
        return true;
    } else if (cell.size == 0) {
        samples->empty_cells++;
    } else if (samples->count == 0 && time_unit_named(cell)) {
        samples->layout.unit = time_unit_named(cell);
    } else {
        samples->count = transaction || reader->has_requests ? samples->count : 0;
        reader->has_requests = !transaction;
        return add_sample(reader, cell, why) || lines_blame(reader->rows.lines, why);
    }
    return true;
}

static bool read_rows(sample_reader *reader, problem *why) {
    latency_samples *samples = reader->samples;
    rows_learn_mark(&reader->rows, samples->layout.duration);
    lines_stream(reader->rows.lines);
    read_result result = READ_OK;
    while ((result = rows_next(&reader->rows, why)) == READ_OK) {
        if (!read_row(reader, why)) {
            return false;
        }
    }
    for (size_t i = 0; i < samples->count; i++) {
        samples->mean += samples->times[i] / (double)samples->count;
    }
    return result == READ_END &&
           (samples->count ||
            FAIL(why, "%s: found no latencies: %s", reader->rows.lines->name,
                 samples->layout.source == FROM_K6 ? "no metric is http_req_duration"
                                                   : "the column is empty"));
}

bool read_latencies(line_reader *lines, const latency_hints *hints, latency_samples *samples,
                    problem *why) {
    *samples = (latency_samples){0};
    sample_reader reader = {.hints = hints, .samples = samples};
    rows_open(&reader.rows, lines, hints->mark);
    bool read = find_latency_layout(&reader.rows, hints->column, &samples->layout, why) &&
                read_rows(&reader, why);
    rows_close(&reader.rows);
    return read;
}

void free_latencies(latency_samples *samples) {
    free(samples->times);
    free(samples->layout.column_name);
}
