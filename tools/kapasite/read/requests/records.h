/* A file's rows as named values, whatever their syntax. */
#ifndef COMMAND_READ_REQUESTS_RECORDS_H
#define COMMAND_READ_REQUESTS_RECORDS_H

#include "read/requests/table.h"
#include "read/requests/template.h"
#include "read/text/json.h"

typedef enum syntax {
    SYNTAX_NONE,
    SYNTAX_TEMPLATE,
    SYNTAX_JSON,
    SYNTAX_WORDS, /* key=value, or LTSV */
    SYNTAX_TABLE
} syntax;

typedef struct record_reader {
    line_reader *lines;
    syntax syntax;
    const request_format *format; /* whose templates are used; NULL for the other syntaxes */
    syntax wrapping; /* of rows that each hold a log's line, as Docker's JSON and Loki's CSV do */

    /* The latest row. If it does not have the file's form, it has no pairs, and a reason. */
    slice line;
    pair_list pairs;
    omission reason;

    table_reader table;
    line_template templates[MOST_TEMPLATES];
    size_t template_count, last_template;
    json_splitter *json, *wrapper_json;
    pair_list wrapper;
    char *uncoloured;
    size_t uncoloured_capacity;
    bool is_key_seen[1 << 16]; /* by its hash */
} record_reader;

record_reader *records_new(line_reader *lines, const file_hints *hints);
void records_free(record_reader *records);

/* Looks ahead to find the syntax, and leaves the reader at the first row. READ_END, with a problem,
 * if those lines have no form that is known. */
read_result records_recognise(record_reader *records, request_sink *sink, problem *why);

/* The same for lines further on, which can only be a log's. */
bool records_recognise_log(record_reader *records, const file_hints *hints, problem *why);

/* Whether the lines ahead have a key that no earlier call saw, or are mostly not in the log's form.
 * It is far quicker than recognising them afresh. Looks ahead, and goes back. */
bool records_see_change(record_reader *records);

read_result records_next(record_reader *records, problem *why);

/* Whether the latest line, in which no duration was found, seems to have a request's time. */
bool looks_timed(const record_reader *records);

/* Whether most of the latest row's values have names. If not, a name may be a sentence's word. */
bool is_mostly_named(const pair_list *pairs);

#endif
