#include "read/requests/summary/summary.h"

#include "read/requests/summary/locust.h"
#include "read/requests/summary/prometheus.h"
#include "read/requests/summary/reports.h"
#include "read/requests/summary/spectrum.h"

enum {
    MOST_HEADER_BYTES = 4096
};

static read_result result_of(bool is_read) {
    return is_read ? READ_OK : READ_FAILED;
}

static read_result read_summary_table(row_reader *rows, request_sink *sink, problem *why) {
    line_position start = rows->lines->position;
    problem met_again_later;
    slice line;
    for (int tried = 0;
         tried < HEADER_SEARCH_LINES && lines_next(rows->lines, &line, &met_again_later) == READ_OK;
         tried++) {
        if (line.size > MOST_HEADER_BYTES) {
            continue;
        }
        if (!rows_split_widest(rows, line) || rows->width < 2) {
            rows_split(rows, line, ' ');
        }
        if (is_locust_header(rows)) {
            return result_of(read_locust(rows, sink, why));
        }
        if (is_spectrum_header(rows, sink->hints)) {
            return result_of(read_spectrum(rows, sink, why));
        }
    }
    lines_seek(rows->lines, start);
    return READ_END;
}

read_result read_if_summary(line_reader *lines, request_sink *sink, problem *why) {
    if (is_prometheus(lines)) {
        return result_of(read_prometheus(lines, sink, why));
    }
    row_reader rows;
    rows_open(&rows, lines, sink->hints->mark);
    read_result result = read_summary_table(&rows, sink, why);
    rows_close(&rows);
    return result == READ_END ? read_if_report(lines, sink, why) : result;
}
