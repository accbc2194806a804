/* The load testers whose tables are known by their columns. */
#ifndef COMMAND_READ_REQUESTS_TOOLS_H
#define COMMAND_READ_REQUESTS_TOOLS_H

#include "read/requests/logs/fields.h"
#include "read/text/rows.h"

typedef enum tool_quirk {
    QUIRK_NONE,
    QUIRK_JMETER, /* rows for transactions and sub-results */
    QUIRK_K6      /* rows for other metrics */
} tool_quirk;

/* Names are as a heading holds them, and separated by spaces. */
typedef struct table_tool {
    file_format format;
    const char *duration, *unit;
    const char *signs; /* other columns, of which it has at least `least_signs` */
    const char *stamp;
    const char *kind; /* the column that tells its requests from its other rows */
    const char *doubt;
    int least_signs;
    stamp_meaning stamps;
    status_codes codes;
    tool_quirk quirk;
} table_tool;

extern const table_tool plain_table;

/* The tool whose header the latest row is; else `plain_table`. */
const table_tool *tool_of_header(const row_reader *rows);

/* The header, with commas, of a tool that left it out and wrote the latest row; else NULL. */
const char *header_implied_by(const row_reader *rows);

#endif
