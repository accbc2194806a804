#include "report/formats.h"

#include <csv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DIGITS = 12
};

void write_json(FILE *out, const report *found) {
    json_t *document = json_copy(found->document);
    json_object_set_new(document, "conclusion", json_string(found->conclusion));
    json_object_set(document, "warnings", found->warnings);
    json_dumpf(document, out, JSON_INDENT(2) | JSON_REAL_PRECISION(DIGITS));
    fputc('\n', out);
    json_decref(document);
}

/* An apostrophe keeps a spreadsheet from running the text as a formula. */
static void write_text_cell(FILE *out, const char *text) {
    char first = text[strspn(text, " ")];
    char *cell = formatted("%s%s", first && strchr("=+-@", first) ? "'" : "", text);
    if (strpbrk(cell, "\",; ")) {
        csv_fwrite(out, cell, strlen(cell));
    } else {
        fputs(cell, out);
    }
    free(cell);
}

static void write_number_cell(FILE *out, double value) {
    if (!isnan(value)) {
        fprintf(out, "%.*g", value == floor(value) ? 17 : DIGITS, value);
    }
}

static void write_cell(FILE *out, const json_t *value) {
    if (json_is_string(value)) {
        write_text_cell(out, json_string_value(value));
    } else if (json_is_boolean(value)) {
        fputs(json_is_true(value) ? "true" : "false", out);
    } else if (json_is_number(value)) {
        write_number_cell(out, json_number_value(value));
    }
}

/* Nested keys are joined with underscores. Lists are left out. */
static void flatten(json_t *record, const char *prefix, json_t *flat) {
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at)) {
        json_t *value = json_object_iter_value(at);
        char *key = formatted("%s%s%s", prefix, *prefix ? "_" : "", json_object_iter_key(at));
        if (json_is_object(value)) {
            flatten(value, key, flat);
        } else if (!json_is_array(value)) {
            json_object_set(flat, key, value);
        }
        free(key);
    }
}

/* Writes the keys of `columns` if `flat` is NULL. */
static void write_row(FILE *out, json_t *columns, const json_t *flat) {
    const char *separator = "";
    for (void *at = json_object_iter(columns); at; at = json_object_iter_next(columns, at)) {
        fputs(separator, out);
        separator = ",";
        if (flat) {
            write_cell(out, json_object_get(flat, json_object_iter_key(at)));
        } else {
            write_text_cell(out, json_object_iter_key(at));
        }
    }
    fputc('\n', out);
}

void write_csv(FILE *out, const report *found) {
    json_t *columns = json_object();
    for (size_t i = 0; i < json_array_size(found->rows); i++) {
        flatten(json_array_get(found->rows, i), "", columns);
    }
    write_row(out, columns, NULL);
    for (size_t i = 0; i < json_array_size(found->rows); i++) {
        json_t *flat = json_object();
        flatten(json_array_get(found->rows, i), "", flat);
        write_row(out, columns, flat);
        json_decref(flat);
    }
    json_decref(columns);
}

static void write_track(FILE *out, const series *all, const track *rows) {
    for (size_t row = 0; row < rows->rows; row++) {
        write_text_cell(out, rows->name);
        for (size_t column = 0; column < all->layout->width; column++) {
            fputc(',', out);
            write_number_cell(out, track_value(all, rows, row, column));
        }
        fputc('\n', out);
    }
}

void write_series_csv(FILE *out, const report *found) {
    const series *all = &found->over_time;
    if (!all->layout) {
        return;
    }
    fputs(all->layout->track_key, out);
    for (size_t column = 0; column < all->layout->width; column++) {
        fputc(',', out);
        write_text_cell(out, all->layout->columns[column]);
    }
    fputc('\n', out);
    for (size_t i = 0; i < all->count; i++) {
        write_track(out, all, &all->tracks[i]);
    }
}
