/* The registry of formats.
 *
 * To add a format, describe it in a file under formats/, as a list that ends at an entry with no
 * key, and name that list in FORMAT_LISTS. Most formats need only to say how they are known, and
 * the unit of their times: the names of their fields say the rest. */
#ifndef COMMAND_READ_REQUESTS_FORMAT_H
#define COMMAND_READ_REQUESTS_FORMAT_H

#include "read/requests/fields.h"
#include "read/text/pairs.h"
#include "read/text/rows.h"

enum {
    MOST_TEMPLATES = 4
};

typedef struct request_format {
    file_format label;

    /* How it is known. A log's lines fit one of its templates (template.h); or its rows have all
     * of the names in `signs`, in any syntax, where "a|b" is either; or the file's first lines
     * have the text `mark`. */
    const char *templates[MOST_TEMPLATES];
    const char *signs;
    const char *mark;
    bool is_table;       /* its signs count only in a table's header */
    bool is_all_numbers; /* so one line that fits its template proves nothing */
    unsigned next_word;  /* the number of the first word after its template; 0 ignores them */

    /* In place of templates: gives a line's fields, and whether it is a request's. */
    bool (*split)(slice line, pair_list *pairs);

    /* Makes a template from the server's own --log-format; NULL if that is another server's. The
     * caller frees it. */
    char *(*translate)(slice directive);

    /* A line that starts with this lists the fields of the lines below it. */
    const char *field_list;

    /* The header that a tool may leave out, and whether the latest row is that tool's. */
    const char *implied_header;
    bool (*is_its_row)(const row_reader *rows);

    /* What its rows mean. */
    const char *names[ROLES]; /* of fields that the vocabulary does not know, or gets wrong */
    const char *kinds;        /* the values of ROLE_KIND that mark a request; the first is best */
    const char *whole_unit;   /* the usual unit of its times, where they are whole numbers */
    const char *decimal_unit; /* and where they have decimals */
    const char *rival_unit;   /* that another program writes in the same form */
    const char *offset_unit;  /* of stamps that count from the start of a test */
    stamp_meaning stamps;
    bool is_http;             /* a status of 0 is no answer */
    bool is_load_tester;      /* so it has rows for a server that it never reached */
    const char *failure_mark; /* in a line that tells of a failed request, and has no time */
    const char *doubt;        /* about every such file */
    const char *cure;         /* for a file that has no durations, or that cannot be read at all */

    /* Sees each request in turn, and may change it or say why it is none. The state starts as
     * zeros. */
    omission (*sift)(void *state, const fields *row, request *found);
    size_t state_size;

    /* For a format whose rows are not requests: a table that `is_header` knows by the latest row,
     * or a whole document. READ_END, with the reader where it was, is a file of another kind. */
    bool (*is_header)(const row_reader *rows, const file_hints *hints);
    bool (*read_table)(row_reader *rows, request_sink *sink, problem *why);
    read_result (*read_document)(line_reader *lines, request_sink *sink, problem *why);
} request_format;

/* Of two formats that fit a file as well, the earlier is taken. */
#define FORMAT_LISTS(LIST)                                                                         \
    LIST(trace_formats)                                                                            \
    LIST(metric_formats)                                                                           \
    LIST(report_formats)                                                                           \
    LIST(locust_formats)                                                                           \
    LIST(spectrum_formats)                                                                         \
    LIST(jmeter_formats)                                                                           \
    LIST(load_tester_formats)                                                                      \
    LIST(proxy_formats)                                                                            \
    LIST(server_formats)                                                                           \
    LIST(database_formats)                                                                         \
    LIST(directive_formats)

#define DECLARE_FORMATS(list) extern const request_format list[];
FORMAT_LISTS(DECLARE_FORMATS)

/* For a log that is none of those. */
extern const request_format sentence_format;

/* Each format in turn, from 0; NULL past the last. */
const request_format *format_at(size_t index);

/* Whether a key is that name, but for case, spaces, hyphens and underscores. */
bool is_same_name(slice key, slice name);

/* The first format whose signs are all among the keys; else NULL. */
const request_format *format_with_keys(const pair_list *keys, bool is_table);

#endif
