/* What each column of a table holds, going by its header. */
#ifndef COMMAND_READ_REQUESTS_COLUMNS_H
#define COMMAND_READ_REQUESTS_COLUMNS_H

#include "read/requests/tools.h"

typedef struct table_layout {
    const table_tool *tool;
    size_t columns[ROLES]; /* NO_COLUMN for a role that none has */
    field_rules rules;
    size_t width;       /* of a whole row */
    bool is_sure_count; /* the count column's name can mean nothing else */
} table_layout;

table_layout empty_layout(const table_tool *tool);

/* The index that a choice such as "3" means, or NO_COLUMN if the choice is a name or NULL. */
size_t numbered_column(const char *wanted);

/* In a header: the first of the columns that best fit `wanted`, or a duration if that is NULL, and
 * in `rivals` how many they are. */
size_t best_column(const row_reader *rows, const char *wanted, size_t *rivals);

/* In a header: the column that best fits a role, other than `taken`; else NO_COLUMN. */
size_t column_for(const row_reader *rows, role wanted, size_t taken);

/* Gives the other columns of a header their roles, once the duration has its own. */
bool assign_columns(const row_reader *rows, request_sink *sink, table_layout *layout, problem *why);

/* Lists the latest row's cells, and is always false. */
bool ask_for_column(const row_reader *rows, const char *trouble, const char *option, problem *why);

#endif
