#include "read/requests/spans/table.h"

#include "base/memory.h"
#include "read/requests/format.h"
#include "read/requests/spans/draft.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SPAN_COLUMNS = 256
};

/* A time's cell is kept under the field for a date, whatever it holds. */
typedef struct span_table {
    row_reader rows;
    span_field fields[MOST_SPAN_COLUMNS];
    uint64_t present; /* a bit for each field */
    double duration_unit;
} span_table;

static span_field field_of_column(slice title, double *duration_unit) {
    static const struct {
        const char *names;
        span_field field;
        double unit;
    } columns[] = {
        {"traceid", FIELD_TRACE, 0},
        {"spanid", FIELD_ID, 0},
        {"parentid parentspanid parentspan", FIELD_PARENT, 0},
        {"name spanname operation operationname", FIELD_NAME, 0},
        {"kind spankind", FIELD_KIND, 0},
        {"service servicename service.name", FIELD_OWN_SERVICE, 0},
        {"pod podname", FIELD_OWN_POD, 0},
        {"statuscode", FIELD_STATUS, 0},
        {"start starttime starttimeunixnano timestamp", FIELD_START_DATE, 0},
        {"end endtime endtimeunixnano", FIELD_END_DATE, 0},
        {"durationns durationnano", FIELD_DURATION_US, 1e-9},
        {"durationus", FIELD_DURATION_US, 1e-6},
        {"durationms", FIELD_DURATION_US, 1e-3},
    };
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        slice name;
        for (slice rest = slice_of(columns[i].names); rest.size;) {
            slice_split(rest, " ", &name, &rest);
            if (is_same_name(title, name)) {
                *duration_unit = columns[i].unit > 0 ? columns[i].unit : *duration_unit;
                return columns[i].field;
            }
        }
    }
    return field_of_attribute(title);
}

static bool has_column(const span_table *table, span_field field) {
    return table->present >> field & 1;
}

/* The table must be closed. */
static bool open_table(span_table *table, line_reader *lines) {
    *table = (span_table){.present = 0};
    rows_open(&table->rows, lines, MARK_POINT);
    slice header;
    problem ignored;
    if (lines_next(lines, &header, &ignored) != READ_OK ||
        !rows_split_widest(&table->rows, header)) {
        return false;
    }
    for (size_t i = 0; i < table->rows.width && i < MOST_SPAN_COLUMNS; i++) {
        table->fields[i] =
            field_of_column(slice_trimmed(rows_cell(&table->rows, i)), &table->duration_unit);
        table->present |= UINT64_C(1) << table->fields[i];
    }
    return has_column(table, FIELD_TRACE) && has_column(table, FIELD_ID) &&
           has_column(table, FIELD_PARENT) && has_column(table, FIELD_START_DATE) &&
           (has_column(table, FIELD_END_DATE) || has_column(table, FIELD_DURATION_US));
}

bool is_table_of_spans(line_reader *lines) {
    line_position start = lines->position;
    span_table table;
    bool is_one = open_table(&table, lines);
    rows_close(&table.rows);
    lines_seek(lines, start);
    return is_one;
}

/* A date, or a count since 1970 in whichever unit puts it in this century. NAN for neither. */
static double read_moment(slice text) {
    double value = 0;
    slice rest = text;
    if (text.size && take_number(&rest, MARK_POINT, &value) == NUMBER_OK && !rest.size) {
        while (value > 1e11 && value < 1e20) {
            value /= 1000;
        }
        return value > 1e8 && value <= 1e11 ? value : (double)NAN;
    }
    date_order order = 0;
    instant read = {0};
    return read_instant(text, &order, &read) ? read.seconds : (double)NAN;
}

/* A Deployment's pod "cart-6f6cfc45b-d9pnv", or a StatefulSet's "cart-0", is of the service "cart".
 */
static slice service_of_pod(slice pod) {
    const char *last = slice_last(pod, '-');
    slice rest = {pod.data, last ? (size_t)(last - pod.data) : pod.size};
    if (!last || is_whole_number(slice_after(pod, rest.size + 1))) {
        return rest;
    }
    const char *hash = slice_last(rest, '-');
    size_t hash_size = hash ? (size_t)(last - hash) - 1 : 0;
    bool is_deployments = pod.size - rest.size == 6 && hash_size >= 6 && hash_size <= 10;
    return is_deployments ? (slice){pod.data, (size_t)(hash - pod.data)} : pod;
}

static bool take_row(const span_table *table, span_draft *draft, span_batch *into, problem *why) {
    draft->present = 0;
    for (size_t i = 0; i < table->rows.width && i < MOST_SPAN_COLUMNS; i++) {
        slice cell = slice_trimmed(rows_cell(&table->rows, i));
        bool is_no_parent =
            table->fields[i] == FIELD_PARENT && slice_is_any(cell, "root null none nil - -1");
        if (cell.size && !is_no_parent) {
            draft_set(draft, table->fields[i], cell);
        }
    }
    if (!draft_has(draft, FIELD_OWN_SERVICE)) {
        draft_set(draft, FIELD_OWN_SERVICE, service_of_pod(draft_text(draft, FIELD_OWN_POD)));
    }
    kk_fit_span made = finish_draft(draft);
    made.service = made.service.size ? made.service : UNKNOWN_SERVICE;
    made.start = read_moment(draft_text(draft, FIELD_START_DATE));
    slice duration = draft_text(draft, FIELD_DURATION_US);
    if (duration.size && take_number(&duration, MARK_POINT, &made.duration) == NUMBER_OK) {
        made.duration *= table->duration_unit;
    } else {
        made.duration = read_moment(draft_text(draft, FIELD_END_DATE)) - made.start;
    }
    if (isnan(made.start)) {
        return FAIL(why, "'%.*s' is not a date, or a time since 1970",
                    EXCERPT(draft_text(draft, FIELD_START_DATE)));
    }
    made.flags &= ~(uint32_t)(KK_FIT_INPUT_NO_START | KK_FIT_INPUT_NO_DURATION);
    made.flags |=
        made.duration >= 0 && made.duration <= MOST_DURATION ? 0 : KK_FIT_INPUT_NO_DURATION;
    return batch_add(into, &made, slice_of(""), why);
}

bool read_table_of_spans(line_reader *lines, span_batch *into, problem *why) {
    span_table table;
    span_draft *draft = allocate(1, sizeof *draft);
    open_table(&table, lines);
    rows_keep_header(&table.rows);
    lines_stream(lines);
    read_result result = rows_next(&table.rows, why);
    while (result == READ_OK && (take_row(&table, draft, into, why) || lines_blame(lines, why))) {
        result = rows_next(&table.rows, why);
    }
    rows_close(&table.rows);
    free(draft);
    return result == READ_END;
}
