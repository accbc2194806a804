#include "read/requests/logs/splitter.h"

#include "base/memory.h"
#include "read/requests/logs/dialects.h"
#include "read/text/cells.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Enough lines of one form to stop looking for more. */
    CONVINCING_LINES = 50
};

log_splitter *splitter_new(line_reader *lines) {
    log_splitter *log = allocate(1, sizeof *log);
    log->lines = lines;
    log->json = json_splitter_new();
    log->envelope = json_splitter_new();
    return log;
}

void splitter_free(log_splitter *log) {
    template_free(&log->compiled);
    json_splitter_free(log->json);
    json_splitter_free(log->envelope);
    free(log);
}

/* Docker keeps each line of a container's output inside a JSON object. */
static slice unwrapped(log_splitter *log, slice line) {
    slice rest = line;
    if (slice_skip(&rest, "{\"log\":") && split_json(log->envelope, line, &log->pairs) &&
        pairs_find(&log->pairs, slice_of("stream")).data) {
        line = log->pairs.items[0].value;
        while (line.size && strchr("\r\n", line.data[line.size - 1])) {
            line.size--;
        }
    }
    return slice_trimmed(line);
}

/* The object may follow a prefix, and be an item of a list. */
static bool split_object(log_splitter *log) {
    slice line = log->line;
    const char *first = memchr(line.data, '{', line.size);
    const char *last = memrchr(line.data, '}', line.size);
    return first && last > first &&
           split_json(log->json, (slice){first, (size_t)(last - first) + 1}, &log->pairs);
}

static void split_line(log_splitter *log) {
    slice rest;
    log->pairs.count = 0;
    if (log->syntax == SYNTAX_WORDS) {
        pairs_add_words(&log->pairs, log->line, 1);
    } else if (log->syntax == SYNTAX_JSON) {
        log->pairs.count = split_object(log) ? log->pairs.count : 0;
    } else if (template_match(&log->compiled, log->line, &log->pairs, &rest) &&
               log->format->next_word) {
        pairs_add_words(&log->pairs, rest, log->format->next_word);
    }
}

/* A W3C log names its fields, and names them again whenever they change. */
static bool obey_directive(log_splitter *log, slice line, problem *why) {
    if (!slice_skip(&line, "#Fields:")) {
        return true;
    }
    char *text = template_from_w3c(line, slice_has(lines_peek(log->lines), "\t") ? '\t' : ' ');
    bool compiled = template_compile(&log->compiled, text, why) || lines_blame(log->lines, why);
    free(text);
    return compiled;
}

read_result splitter_next(log_splitter *log, problem *why) {
    slice line;
    read_result result = READ_OK;
    while ((result = lines_next(log->lines, &line, why)) == READ_OK && log->format == &w3c_format &&
           line.data[0] == '#') {
        if (!obey_directive(log, line, why)) {
            return READ_FAILED;
        }
    }
    if (result == READ_OK) {
        log->line = unwrapped(log, line);
        split_line(log);
    }
    return result;
}

bool splitter_sees_change(log_splitter *log) {
    line_position start = log->lines->position;
    problem met_again_later;
    bool has_new_key = false;
    int lead = 0; /* of the lines that are in its form */
    while (splitter_next(log, &met_again_later) == READ_OK) {
        lead += log->pairs.count ? 1 : -1;
        for (size_t i = 0; i < log->pairs.count; i++) {
            bool *is_seen = &log->is_key_seen[slice_hash(log->pairs.items[i].key, 0) % KEY_SLOTS];
            has_new_key |= !*is_seen;
            *is_seen = true;
        }
    }
    lines_seek(log->lines, start);
    return has_new_key || lead < 0;
}

/* How one way of splitting fares on the first lines. */
typedef struct trial {
    const log_format *format;
    log_syntax syntax;
    size_t lines;
    size_t split;    /* lines that have its form */
    size_t requests; /* those of them that look like requests */
    size_t rows;     /* other lines that look like a table's */
} trial;

static bool names_a_duration(const pair_list *pairs, const char *wanted_key) {
    for (size_t i = 0; i < pairs->count; i++) {
        slice key = pairs->items[i].key;
        if (!is_numbered(key) &&
            (wanted_key ? slice_is(key, wanted_key) : meaning_of(key).role == ROLE_DURATION)) {
            return true;
        }
    }
    return false;
}

static bool is_mostly_named(const pair_list *pairs) {
    size_t named = 0;
    for (size_t i = 0; i < pairs->count; i++) {
        named += !is_numbered(pairs->items[i].key) && pairs->items[i].key.size;
    }
    return named * 2 > pairs->count;
}

/* Whether a cell of it, however it is parted, is a number. */
static bool is_like_row(slice line) {
    slice cell = {line.data, 0};
    for (const char *at = line.data; at < line.data + line.size; at++) {
        if (*at == ',' || *at == ';' || *at == '\t' || *at == '|') {
            if (looks_numeric(cell)) {
                return true;
            }
            cell = (slice){at + 1, 0};
        } else {
            cell.size++;
        }
    }
    return looks_numeric(cell) || looks_numeric((slice){line.data, word_size(line)});
}

static void judge_keyed_line(const log_splitter *log, const char *wanted_key, trial *tried) {
    const log_format *known = keyed_formats;
    while (known->format.key && !has_signs(known, &log->pairs)) {
        known++;
    }
    if (known->format.key && !tried->format->signs) {
        tried->format = known;
    }
    tried->split +=
        log->syntax == SYNTAX_JSON ? log->line.data[0] == '{' : is_mostly_named(&log->pairs);
    tried->requests += known->format.key || names_a_duration(&log->pairs, wanted_key);
}

static void adopt(log_splitter *log, const log_format *format, log_syntax syntax) {
    problem never;
    log->format = format;
    log->syntax = syntax;
    if (format && format->template) {
        template_compile(&log->compiled, format->template, &never);
    }
}

static trial try_format(log_splitter *log, const log_format *format, log_syntax syntax,
                        const char *wanted_key) {
    trial tried = {.format = format, .syntax = syntax};
    line_position start = log->lines->position;
    problem met_again_later;
    adopt(log, format, syntax);
    while (tried.requests < CONVINCING_LINES && splitter_next(log, &met_again_later) == READ_OK) {
        size_t requests = tried.requests;
        tried.lines++;
        if (log->pairs.count && syntax == SYNTAX_TEMPLATE) {
            tried.requests = ++tried.split;
        } else if (log->pairs.count) {
            judge_keyed_line(log, wanted_key, &tried);
        }
        tried.rows += syntax != SYNTAX_TEMPLATE && tried.requests == requests &&
                      !slice_has(log->line, "{\"") && is_like_row(log->line);
    }
    lines_seek(log->lines, start);
    /* "duration=60s" in a title, or in a cell, does not make a table a log. */
    if ((format->is_all_numbers && tried.split * 2 <= tried.lines) ||
        (tried.rows > tried.requests && tried.rows * 2 >= tried.lines)) {
        tried.requests = tried.split = 0;
    }
    return tried;
}

/* Requests count most. A file with none is still a log if most of its lines have one form. */
static double merit(const trial *tried) {
    double lines = (double)tried->lines;
    if (tried->requests) {
        return 1 + (double)tried->requests / lines;
    }
    return tried->split * 2 > tried->lines ? (double)tried->split / lines : 0;
}

static void keep_better(trial *best, trial tried) {
    *best = merit(&tried) > merit(best) ? tried : *best;
}

void splitter_recognise(log_splitter *log, const char *wanted_key) {
    trial best = {0};
    slice start = lines_peek(log->lines);
    if (slice_has(start, "#Fields:")) {
        adopt(log, &w3c_format, SYNTAX_TEMPLATE);
        return;
    }
    for (const log_format *format = templated_formats; format->format.key; format++) {
        keep_better(&best, try_format(log, format, SYNTAX_TEMPLATE, wanted_key));
    }
    /* What a template finds may have keys in it too, and is no less the template's for that. */
    if (merit(&best) < 1.1) {
        keep_better(&best, try_format(log, &json_format, SYNTAX_JSON, wanted_key));
        keep_better(&best, try_format(log, &key_value_format, SYNTAX_WORDS, wanted_key));
    }
    adopt(log, best.format, best.syntax);
}

bool splitter_use_directive(log_splitter *log, const char *directive, problem *why) {
    if (slice_is_any(slice_of(directive), "combined common")) {
        splitter_recognise(log, NULL);
        return true;
    }
    char *text = template_from_directive(directive, &log->format);
    bool compiled = template_compile(&log->compiled, text, why) || FAIL_AT(why, "--log-format");
    free(text);
    return compiled;
}
