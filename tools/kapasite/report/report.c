#include "report/report.h"

#include "cli/options.h"

#include <math.h>
#include <stdlib.h>

report report_new(const char *title, const series_layout *layout) {
    report made = {.title = title,
                   .facts = json_array(),
                   .tables = json_array(),
                   .document = json_object(),
                   .rows = json_array(),
                   .warnings = json_array(),
                   .over_time = {.layout = layout}};
    for (size_t i = 0; option_warning(i); i++) {
        report_warn(&made, "%s", option_warning(i));
    }
    return made;
}

void report_free(report *found) {
    json_decref(found->facts);
    json_decref(found->tables);
    json_decref(found->document);
    json_decref(found->rows);
    json_decref(found->warnings);
    free(found->conclusion);
    series_free(&found->over_time);
    plots_free(found->plots);
    bar_charts_free(found->bars);
    graph_free(found->picture);
}

plot *report_add_plot(report *found, const char *title, axis_style across, axis_style up) {
    plot **end = &found->plots;
    while (*end) {
        end = &(*end)->next;
    }
    return *end = plot_new(title, across, up);
}

bar_chart *report_add_bars(report *found, const char *title, quantity kind, bar_style style) {
    bar_chart **end = &found->bars;
    while (*end) {
        end = &(*end)->next;
    }
    return *end = bar_chart_new(title, kind, style);
}

static json_t *safe_line(const char *format, va_list values) PRINTF_LIKE(1, 0);

static json_t *safe_line(const char *format, va_list values) {
    char *text = formatted_from(format, values);
    json_t *line = safe_string(slice_of(text));
    free(text);
    return line;
}

void report_fact(report *found, const char *label, const char *format, ...) {
    va_list values;
    va_start(values, format);
    json_array_append_new(found->facts, json_pack("[so]", label, safe_line(format, values)));
    va_end(values);
}

void report_warn(report *found, const char *format, ...) {
    va_list values;
    va_start(values, format);
    json_array_append_new(found->warnings, safe_line(format, values));
    va_end(values);
}

void report_say(report *found, const char *format, ...) {
    va_list values;
    va_start(values, format);
    json_t *words = safe_line(format, values);
    va_end(values);
    append(&found->conclusion, "%s", json_string_value(words));
    json_decref(words);
}

static json_t *add_array(json_t *parent) {
    json_t *child = json_array();
    json_array_append_new(parent, child);
    return child;
}

static void add_text(json_t *row, const char *text) {
    json_array_append_new(row, json_string(text));
}

static void add_figure(json_t *row, const json_t *record, const figure *wanted) {
    double value = record_number(record, wanted->path);
    double margin = record_interval_end(record, wanted->path, "high") - value;
    if (record_text(record, wanted->path)) {
        add_text(row, record_text(record, wanted->path));
    } else if ((wanted->options & FIGURE_WITH_MARGIN) && margin > value * 1e-9 && value > 0) {
        json_array_append_new(
            row, json_sprintf("%s \u00b1 %s", show(wanted->kind, value).text,
                              show(AS_SHARE, ceil(margin / value * 1000) / 1000).text));
    } else {
        add_text(row, record_show(record, wanted->path, wanted->kind).text);
    }
}

static bool is_worth_showing(const json_t *records, const figure *wanted) {
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        if (record_number(record, wanted->path) > 0 || record_text(record, wanted->path)) {
            return true;
        }
    }
    return !(wanted->options & FIGURE_UNLESS_ZERO);
}

static void add_interval(json_t *row, const json_t *record, const figure *wanted) {
    double low = record_interval_end(record, wanted->path, "low");
    double high = record_interval_end(record, wanted->path, "high");
    json_array_append_new(row, isnan(low) ? json_string("-")
                                          : json_sprintf("%s to %s", show(wanted->kind, low).text,
                                                         show(wanted->kind, high).text));
}

void report_estimates(report *found, json_t *record, const figure *figures) {
    json_t *table = add_array(found->tables);
    json_array_append_new(table, json_pack("[sss]", "", "Mean", "95% interval"));
    json_t *records = json_pack("[O]", record);
    for (const figure *wanted = figures; wanted->path; wanted++) {
        if (is_worth_showing(records, wanted)) {
            json_t *row = add_array(table);
            add_text(row, wanted->label);
            add_figure(row, record, wanted);
            add_interval(row, record, wanted);
        }
    }
    json_decref(records);
}

static json_t *row_each(const char *corner, const json_t *records, const figure *figures) {
    json_t *table = json_pack("[[s]]", corner);
    for (size_t i = 0; i < json_array_size(records); i++) {
        add_text(add_array(table), record_name(json_array_get(records, i)));
    }
    for (const figure *wanted = figures; wanted->path; wanted++) {
        if (!is_worth_showing(records, wanted)) {
            continue;
        }
        add_text(json_array_get(table, 0), wanted->label);
        for (size_t i = 0; i < json_array_size(records); i++) {
            add_figure(json_array_get(table, i + 1), json_array_get(records, i), wanted);
        }
    }
    return table;
}

void report_row_each(report *found, const char *corner, const json_t *records,
                     const figure *figures) {
    json_array_append_new(found->tables, row_each(corner, records, figures));
}

void report_column_each(report *found, const json_t *records, const figure *figures) {
    json_t *upright = row_each("", records, figures);
    json_t *table = add_array(found->tables);
    for (size_t column = 0; column < json_array_size(json_array_get(upright, 0)); column++) {
        json_t *row = add_array(table);
        for (size_t i = 0; i < json_array_size(upright); i++) {
            json_array_append(row, json_array_get(json_array_get(upright, i), column));
        }
    }
    json_decref(upright);
}
