#include "read/cache_traces/header.h"

#include <stdlib.h>
#include <string.h>

/* A column with one of the usual names wins over one with another. */
static const struct {
    const char *usual, *other;
} spellings[FIELDS] = {
    [FIELD_TIME] = {"time optime timestamp", "ts t date datetime epoch unixtime eventtime"},
    [FIELD_OP] = {"op operation", "command cmd optype action method"},
    [FIELD_KEY] = {"key", "cachekey keyid keyname"},
    [FIELD_SIZE] = {"size valuesize", "bytes valuelength valuelen objectsize itemsize length"},
    [FIELD_TTL] = {"ttl", "exptime timetolive expiresin expires maxage"},
    [FIELD_KEY_SIZE] = {"keysize", "keylength keylen"},
    [FIELD_COUNT] = {"opcount", ""},
    [FIELD_HITS] = {"cachehits cachehit", "hits hit"},
};

static int fit_of(span cell, size_t column, trace_field field, const char *chosen) {
    heading title = heading_of(cell);
    if (chosen) {
        heading choice = heading_of(span_of(chosen));
        bool is_numbered = chosen[strspn(chosen, "0123456789")] == '\0' &&
                           strtoull(chosen, NULL, 10) == column + 1;
        return span_is(cell, chosen) || is_numbered
                   ? 2
                   : title.name[0] && strcmp(title.name, choice.name) == 0;
    }
    if (title.byte_unit && heading_is(&title, "key value")) {
        return field == (heading_is(&title, "key") ? FIELD_KEY_SIZE : FIELD_SIZE);
    }
    return heading_is(&title, spellings[field].usual) ? 2
                                                      : heading_is(&title, spellings[field].other);
}

static void match_field(const row_reader *rows, trace_field field, const char *chosen,
                        trace_header *header) {
    int best = 0;
    header->columns[field] = header->rivals[field] = NO_COLUMN;
    for (size_t column = 0; column < rows->width; column++) {
        int fit = fit_of(rows_cell(rows, column), column, field, chosen);
        if (fit > best) {
            best = fit;
            header->columns[field] = column;
            header->rivals[field] = NO_COLUMN;
        } else if (fit && fit == best) {
            header->rivals[field] = column;
        }
    }
}

int match_trace_header(const row_reader *rows, const char *const chosen[FIELDS],
                       trace_header *header) {
    int needed = 0;
    for (trace_field field = 0; field < FIELDS; field++) {
        match_field(rows, field, chosen[field], header);
        needed += field <= FIELD_KEY && header->columns[field] != NO_COLUMN;
    }
    return needed;
}

bool accept_trace_header(const row_reader *rows, const char *const chosen[FIELDS],
                         const trace_header *header, field_reader *fields, problem *why) {
    for (trace_field field = 0; field < FIELDS; field++) {
        const char *name = field_names[field];
        span cell = rows_cell(rows, header->columns[field]);
        bool is_needed = field == FIELD_TIME ? fields->rate == 0 : field <= FIELD_KEY;
        if (header->columns[field] == NO_COLUMN && (is_needed || chosen[field])) {
            return FAIL(
                why, "the header has no '%s' column; name the right one with --column %s=NAME%s",
                chosen[field] ? chosen[field] : name, name,
                field == FIELD_TIME ? ", or give the operations' rate, as in --rate 10k/s" : "");
        }
        if (header->rivals[field] != NO_COLUMN) {
            return FAIL(
                why,
                "both '%.*s' and '%.*s' could be the %s; choose with --column %s=NAME or %s=NUMBER",
                EXCERPT(cell), EXCERPT(rows_cell(rows, header->rivals[field])), name, name, name);
        }
        heading title = heading_of(cell);
        fields->has_exptimes |= field == FIELD_TTL && heading_is(&title, "exptime");
        if (!fields->of[field] && field < FIELD_COUNT) {
            fields->of[field] =
                field == FIELD_TIME || field == FIELD_TTL ? title.time_unit : title.byte_unit;
        }
    }
    return true;
}
