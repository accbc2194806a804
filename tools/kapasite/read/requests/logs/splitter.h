/* Tells which kind of log a file is, and splits its lines into pairs. */
#ifndef COMMAND_READ_REQUESTS_LOGS_SPLITTER_H
#define COMMAND_READ_REQUESTS_LOGS_SPLITTER_H

#include "read/requests/logs/formats.h"
#include "read/requests/logs/template.h"
#include "read/text/json_pairs.h"
#include "read/text/lines.h"

typedef enum log_syntax {
    SYNTAX_TEMPLATE,
    SYNTAX_JSON,
    SYNTAX_WORDS
} log_syntax;

enum {
    KEY_SLOTS = 1 << 16
};

typedef struct log_splitter {
    line_reader *lines;
    const log_format *format; /* NULL if the file is not a log */
    log_syntax syntax;
    line_template compiled;
    json_splitter *json, *envelope;

    slice line;                  /* the latest */
    pair_list pairs;             /* of that line; none if it does not have the log's form */
    bool is_key_seen[KEY_SLOTS]; /* by its digest */
} log_splitter;

/* Looks ahead, and goes back. It must be freed whether or not `format` is found. */
log_splitter *splitter_new(line_reader *lines);
void splitter_free(log_splitter *log);

void splitter_recognise(log_splitter *log, const char *wanted_key);
bool splitter_use_directive(log_splitter *log, const char *directive, problem *why);

/* Whether the lines ahead have a key that no earlier call saw, or are mostly not in the log's form.
 * It is far quicker than recognising them afresh. Looks ahead, and goes back. */
bool splitter_sees_change(log_splitter *log);

/* The next line, other than a W3C log's directives. */
read_result splitter_next(log_splitter *log, problem *why);

#endif
