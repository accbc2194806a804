#include "read/requests/records.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    CONVINCING_LINES = 50, /* of one form, enough to stop looking for more */
    START_BYTES = 4096
};

/* Where log collectors keep the line that a program wrote. */
#define MESSAGE_KEYS "log message msg line textPayload record.message @message"

record_reader *records_new(line_reader *lines, const file_hints *hints) {
    record_reader *records = allocate(1, sizeof *records);
    records->lines = lines;
    records->json = json_splitter_new();
    records->wrapper_json = json_splitter_new();
    table_open(&records->table, lines, hints->mark);
    return records;
}

void records_free(record_reader *records) {
    for (size_t i = 0; i < MOST_TEMPLATES; i++) {
        template_free(&records->templates[i]);
    }
    table_close(&records->table);
    json_splitter_free(records->json);
    json_splitter_free(records->wrapper_json);
    free(records->uncoloured);
    free(records);
}

/* MOST_PAIRS if there is none. */
static size_t place_of_message(const pair_list *wrapper) {
    for (size_t i = wrapper->count; i-- > 0;) {
        if (slice_is_any(wrapper->items[i].key, MESSAGE_KEYS)) {
            return i;
        }
    }
    return MOST_PAIRS;
}

/* Takes the message out of the wrapper. Its other values, such as a time or a pod, stay there. */
static slice unwrapped(pair_list *wrapper, slice line) {
    size_t place = place_of_message(wrapper);
    if (place < MOST_PAIRS) {
        line = wrapper->items[place].value;
        wrapper->items[place] = wrapper->items[--wrapper->count];
    }
    while (line.size && (line.data[line.size - 1] == '\n' || line.data[line.size - 1] == '\r')) {
        line.size--;
    }
    return line;
}

/* A program that thinks it writes to a terminal puts "ESC[32m" around words. */
static slice uncoloured(record_reader *records, slice line) {
    records->uncoloured = reserve(records->uncoloured, &records->uncoloured_capacity, line.size, 1);
    slice plain = {records->uncoloured, 0};
    while (line.size) {
        slice code = line;
        bool is_code = slice_skip(&code, "\x1b[");
        while (is_code && code.size && (is_digit(code.data[0]) || code.data[0] == ';')) {
            code = slice_after(code, 1);
        }
        if (is_code && slice_skip(&code, "m")) {
            line = code;
        } else {
            records->uncoloured[plain.size++] = line.data[0];
            line = slice_after(line, 1);
        }
    }
    return plain;
}

/* The object may follow a prefix, and be an item of a list. */
static bool split_object(record_reader *records) {
    slice line = records->line;
    const char *first = memchr(line.data, '{', line.size);
    const char *last = first ? slice_last(line, '}') : NULL;
    return last && last > first &&
           split_json(records->json, (slice){first, (size_t)(last - first) + 1}, &records->pairs);
}

static bool match_template(record_reader *records) {
    slice rest;
    if (records->format && records->format->split) {
        return records->format->split(records->line, &records->pairs);
    }
    for (size_t i = 0; i < records->template_count; i++) {
        size_t next = (records->last_template + i) % records->template_count;
        if (template_match(&records->templates[next], records->line, &records->pairs, &rest)) {
            records->last_template = next;
            if (records->format && records->format->next_word) {
                pairs_add_words(&records->pairs, rest, records->format->next_word);
            }
            return true;
        }
    }
    return false;
}

static void split_line(record_reader *records, slice line) {
    pair_list *pairs = &records->pairs;
    if (records->wrapping == SYNTAX_JSON &&
        !split_json(records->wrapper_json, line, &records->wrapper)) {
        records->wrapper.count = 0;
    }
    line = records->wrapping ? unwrapped(&records->wrapper, line) : line;
    line = memchr(line.data, '\x1b', line.size) ? uncoloured(records, line) : line;
    records->line = slice_trimmed(line);
    records->reason = OMIT_NOT_REQUEST;
    pairs->count = 0;
    if (records->syntax == SYNTAX_WORDS) {
        pairs_add_words(pairs, records->line, 1);
    } else if (!(records->syntax == SYNTAX_JSON ? split_object(records)
                                                : match_template(records))) {
        pairs->count = 0;
    }
    for (size_t i = 0; records->wrapping && pairs->count && i < records->wrapper.count; i++) {
        pairs_add(pairs, records->wrapper.items[i].key, records->wrapper.items[i].value);
    }
}

/* A W3C log names its fields, and names them again whenever they change. */
static bool obey_field_list(record_reader *records, slice names, problem *why) {
    const char *separator = slice_has(lines_peek(records->lines), "\t") ? "\t" : " ";
    char *text = formatted("%s", "");
    names = slice_trimmed(names);
    for (size_t count = 0; names.size && count <= MOST_TEMPLATE_FIELDS; count++) {
        slice name = take_spaced_value(&names);
        names = slice_trimmed(names);
        append(&text, "${%.*s}%s", EXCERPT(name), names.size ? separator : "");
    }
    bool is_compiled = template_compile(records->templates, text, why);
    records->template_count = is_compiled;
    free(text);
    return is_compiled || lines_blame(records->lines, why);
}

read_result records_next(record_reader *records, problem *why) {
    if (records->syntax == SYNTAX_TABLE) {
        return table_next(&records->table, &records->pairs, &records->reason, why);
    }
    read_result result = READ_OK;
    if (records->wrapping == SYNTAX_TABLE) {
        result = table_next(&records->table, &records->wrapper, &records->reason, why);
        split_line(records, slice_of(""));
        return result;
    }
    const char *field_list = records->format ? records->format->field_list : NULL;
    slice line;
    while ((result = lines_next(records->lines, &line, why)) == READ_OK && field_list &&
           line.data[0] == field_list[0]) {
        if (slice_skip(&line, field_list) && !obey_field_list(records, line, why)) {
            return READ_FAILED;
        }
    }
    if (result == READ_OK) {
        split_line(records, line);
    }
    return result;
}

bool records_see_change(record_reader *records) {
    line_position start = records->lines->position;
    problem met_again_later;
    bool has_new_key = false;
    int lead = 0; /* of the lines that are in its form */
    while (records_next(records, &met_again_later) == READ_OK) {
        lead += records->pairs.count ? 1 : -1;
        for (size_t i = 0; i < records->pairs.count; i++) {
            uint64_t hash = slice_hash(records->pairs.items[i].key, 0);
            has_new_key |= !records->is_key_seen[hash % COUNT_OF(records->is_key_seen)];
            records->is_key_seen[hash % COUNT_OF(records->is_key_seen)] = true;
        }
    }
    lines_seek(records->lines, start);
    return has_new_key || lead < 0;
}

/* "12ms", "1.5 s", or seconds as nginx writes them. */
static bool starts_with_time(slice text) {
    size_t whole = leading_digits(text);
    size_t decimals = decimals_of(text);
    text = slice_after(text, whole + (decimals ? decimals + 1 : 0));
    bool is_like_nginx = decimals == 3 && whole <= 2 && (!text.size || strchr(" \"", text.data[0]));
    slice_skip(&text, " ");
    return is_like_nginx || slice_skip(&text, "ms") || slice_skip(&text, "\xc2\xb5s") ||
           (decimals && slice_skip(&text, "s"));
}

bool looks_timed(const record_reader *records) {
    static const char *const words[] = {"uration", "atency", "lapsed", "_ms", "took"};
    slice line = records->line;
    slice keyword = records->templates[0].keyword;
    if (records->syntax == SYNTAX_TEMPLATE && keyword.size) {
        return memmem(line.data, line.size, keyword.data, keyword.size);
    }
    for (size_t i = 0; records->syntax != SYNTAX_TEMPLATE && i < COUNT_OF(words); i++) {
        if (slice_has(line, words[i])) {
            return true;
        }
    }
    for (size_t i = 1; i < line.size; i++) {
        char before = line.data[i - 1];
        if (is_digit(line.data[i]) &&
            (before == ' ' || before == '=' || before == '"' || before == '(') &&
            starts_with_time(slice_after(line, i))) {
            return true;
        }
    }
    return records->syntax == SYNTAX_TEMPLATE && !records->pairs.count &&
           (slice_has(line, " HTTP/1.1\" ") || slice_has(line, " HTTP/2.0\" "));
}

bool is_mostly_named(const pair_list *pairs) {
    size_t named = 0;
    for (size_t i = 0; i < pairs->count; i++) {
        named += pairs->items[i].key.size && !is_numbered(pairs->items[i].key);
    }
    return named * 2 > pairs->count;
}

/* How one way of splitting fares on the first lines. */
typedef struct trial {
    syntax syntax;
    const request_format *format;
    syntax wrapping;
    double merit; /* above 1 if any line is a request; else the share of lines that have its form */
} trial;

static void adopt(record_reader *records, trial chosen) {
    problem never;
    records->syntax = chosen.syntax;
    records->format = chosen.format;
    records->wrapping = chosen.wrapping;
    records->template_count = records->last_template = 0;
    records->templates[0].keyword.size = 0;
    for (size_t i = 0; chosen.format && i < MOST_TEMPLATES && chosen.format->templates[i]; i++) {
        records->template_count +=
            template_compile(&records->templates[i], chosen.format->templates[i], &never);
    }
}

static bool names_a_duration(const pair_list *pairs, const char *wanted) {
    for (size_t i = 0; i < pairs->count; i++) {
        slice key = pairs->items[i].key;
        slice value = pairs->items[i].value;
        bool is_time = slice_is(key, "time") && looks_numeric(value) &&
                       !is_digit(value.data[value.size - 1]); /* as in "time=12ms" */
        if (!is_numbered(key) &&
            (wanted ? slice_is(key, wanted) : is_time || meaning_of(key).role == ROLE_DURATION)) {
            return true;
        }
    }
    return false;
}

/* Whether the line starts or ends with a number, however a table would part it. */
static bool is_like_row(slice line) {
    size_t first = 0;
    size_t last = line.size;
    while (first < line.size && !strchr(",;|\t ", line.data[first])) {
        first++;
    }
    while (last && !strchr(",;|\t", line.data[last - 1])) {
        last--;
    }
    return looks_numeric((slice){line.data, first}) || looks_numeric(slice_after(line, last));
}

static void try_syntax(record_reader *records, trial tried, const char *wanted, trial *best) {
    line_position start = records->lines->position;
    problem met_again_later;
    size_t lines = 0;
    size_t split = 0; /* lines that have its form */
    size_t requests = 0;
    size_t rows = 0; /* other lines, that look like a table's */
    bool is_loose = tried.syntax == SYNTAX_WORDS || tried.format == &sentence_format;
    adopt(records, tried);
    for (; requests < CONVINCING_LINES && records_next(records, &met_again_later) == READ_OK;
         lines++) {
        const pair_list *pairs = &records->pairs;
        bool is_request = tried.format
                              ? pairs->count > 0
                              : names_a_duration(pairs, wanted) || format_with_keys(pairs, false);
        requests += is_request;
        split += tried.syntax == SYNTAX_WORDS ? is_mostly_named(pairs) : pairs->count > 0;
        rows += !is_request && is_loose && is_like_row(records->line);
    }
    lines_seek(records->lines, start);
    /* "duration=60s" in a title, or in a cell, does not make a table a log. */
    bool is_table = rows > requests && rows * 2 >= lines;
    bool needs_most = !requests || (tried.format && tried.format->is_all_numbers) ||
                      (tried.wrapping && tried.syntax == SYNTAX_WORDS);
    if (!is_table && (!needs_most || split * 2 > lines)) {
        tried.merit = (double)(requests ? lines + requests : split) / (double)lines;
        *best = tried.merit > best->merit ? tried : *best;
    }
}

static void try_each_syntax(record_reader *records, syntax wrapping, const char *wanted,
                            trial *best) {
    const request_format *each = NULL;
    for (size_t i = 0; best->merit < 2 && (each = format_at(i)); i++) {
        if (each->templates[0]) {
            try_syntax(records, (trial){SYNTAX_TEMPLATE, each, wrapping, 0}, wanted, best);
        }
    }
    /* What a template finds may have keys in it too, and is no less the template's for that. */
    if (best->merit < 1.1) {
        try_syntax(records, (trial){SYNTAX_JSON, NULL, wrapping, 0}, wanted, best);
        try_syntax(records, (trial){SYNTAX_WORDS, NULL, wrapping, 0}, wanted, best);
    }
    if (best->merit <= 1 && !wanted) {
        try_syntax(records, (trial){SYNTAX_TEMPLATE, &sentence_format, wrapping, 0}, NULL, best);
    }
}

/* A JSON log may be the user's own format, or may only wrap it. */
static bool use_directive(record_reader *records, slice directive, bool is_json, problem *why) {
    char *text = NULL;
    for (size_t i = 0; !text; i++) {
        records->format = format_at(i);
        text = records->format->translate ? records->format->translate(directive) : NULL;
    }
    adopt(records, (trial){SYNTAX_TEMPLATE, records->format,
                           is_json && text[0] != '{' ? SYNTAX_JSON : SYNTAX_NONE, 0});
    records->template_count = template_compile(records->templates, text, why);
    records->templates[0].is_lenient = true;
    free(text);
    return records->template_count || FAIL_AT(why, "--log-format");
}

static slice start_of(const line_reader *lines) {
    slice start = lines_peek(lines);
    slice_skip(&start, "\xef\xbb\xbf");
    start.size = start.size < START_BYTES ? start.size : START_BYTES;
    return start;
}

static bool has_directive(const file_hints *hints) {
    return hints->log_format && !slice_is_any(slice_of(hints->log_format), "combined common");
}

bool records_recognise_log(record_reader *records, const file_hints *hints, problem *why) {
    slice start = start_of(records->lines);
    bool is_json = slice_has(start, "\n{\"") || slice_skip(&start, "{");
    if (has_directive(hints)) {
        return use_directive(records, slice_of(hints->log_format), is_json, why);
    }
    trial best = {0};
    if (is_json) {
        try_syntax(records, (trial){SYNTAX_JSON, NULL, SYNTAX_NONE, 0}, hints->column, &best);
    }
    if (best.merit <= 1) {
        try_each_syntax(records, best.merit > 0 ? SYNTAX_JSON : SYNTAX_NONE, hints->column, &best);
    }
    best.syntax = best.syntax ? best.syntax : SYNTAX_TABLE;
    adopt(records, best);
    return best.syntax != SYNTAX_TABLE;
}

/* A stray NUL in a cell does not make it so. */
static bool is_binary(slice start) {
    size_t controls = 0;
    for (size_t i = 0; i < start.size; i++) {
        controls += (unsigned char)start.data[i] < '\t';
    }
    return controls > 2 && controls * 50 > start.size;
}

/* For a file that is no log, before it is tried as a table with no names. */
static bool check_text(slice start, problem *why) {
    slice first;
    slice rest;
    slice_split(start, "\n", &first, &rest);
    /* A log's line may start with "[info]" or "[12:00:00]". */
    bool is_list = slice_skip(&first, "[") &&
                   !(first.size && is_small_letter(lower_case(first.data[0]))) &&
                   (!slice_has(first, ":") || slice_has(first, "{"));
    if (is_list || slice_skip(&first, "{")) {
        return FAIL(why, "this JSON is not a line for each request; make it so with jq -c '%s'",
                    is_list ? ".[]" : ".");
    }
    return !is_binary(start) ||
           FAIL(why, "is not text. For vegeta's results, use 'vegeta encode'; for OTLP, export "
                     "JSON; Gatling wrote a text log until 3.11");
}

read_result records_recognise(record_reader *records, request_sink *sink, problem *why) {
    const file_hints *hints = sink->hints;
    slice start = start_of(records->lines);
    if (has_directive(hints)) {
        return records_recognise_log(records, hints, why) ? READ_OK : READ_FAILED;
    }
    const request_format *marked = NULL;
    for (size_t i = 0;
         (marked = format_at(i)) && !(marked->mark && slice_has(start, marked->mark));) {
        i++;
    }
    if (marked && marked->field_list) {
        adopt(records, (trial){SYNTAX_TEMPLATE, marked, SYNTAX_NONE, 0});
        return READ_OK;
    }
    if (find_named_header(&records->table, hints)) {
        trial best = {SYNTAX_TABLE, .merit = 1};
        if (!records->table.names_times && place_of_message(&records->table.names) < MOST_PAIRS) {
            try_each_syntax(records, SYNTAX_TABLE, hints->column, &best);
        }
        adopt(records, best);
        return READ_OK;
    }
    if (records_recognise_log(records, hints, why)) {
        return READ_OK;
    }
    if (marked) {
        problem_set(why, STATUS_FAILED, "this is %s; %s", marked->label.name, marked->cure);
    }
    if (marked || !check_text(start, why)) {
        return READ_FAILED;
    }
    return find_first_row(&records->table, sink, why) ? READ_OK : READ_END;
}
