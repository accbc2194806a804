/* A YAML file as a tree whose nodes know their lines. An alias shares the nodes that it names, but
 * counts towards the limits as a copy would, so that no walk of the tree can outgrow them. */
#ifndef COMMAND_READ_MODEL_FILE_DOCUMENT_H
#define COMMAND_READ_MODEL_FILE_DOCUMENT_H

#include "base/problem.h"

enum {
    MOST_DOCUMENT_BYTES = 16 << 20,
    MOST_DOCUMENT_NODES = 1000000,
    MOST_NESTING = 32
};

typedef enum node_kind {
    NODE_NOTHING, /* left empty, or null */
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP
} node_kind;

typedef struct node {
    node_kind kind;
    bool ends_at_comma; /* unquoted inside brackets, where a comma would have ended it */
    size_t line;
    span text;
    char *bytes; /* of the text, terminated */
    /* A list's items; or a map's keys and values in turn. Keys are text, and differ. */
    const struct node **items;
    size_t count, capacity;
    size_t weight;       /* its nodes, with aliases written out and long texts counted as several */
    struct node *before; /* in the order of making, for freeing */
} node;

typedef struct document {
    const char *path; /* NULL for a value from the command line */
    const node *root;
    node *newest;
} document;

/* The document borrows `path`, which may be "-". It must be freed even if these fail. */
bool read_document(const char *path, document *read, problem *why);
bool parse_document(const char *path, span text, document *read, problem *why);

/* A value from the command line: YAML if it starts with a bracket, and else text as it stands. */
bool parse_value(span text, document *read, problem *why);
void free_document(document *read);

/* NULL unless `map` is a map that has the key. */
const node *node_under(const node *map, const char *key);

/* For a field that takes one value or a list of them. */
static inline size_t count_of_values(const node *values) {
    return values->kind == NODE_LIST ? values->count : 1;
}

static inline const node *value_at(const node *values, size_t index) {
    return values->kind == NODE_LIST ? values->items[index] : values;
}

/* Returns false, having put the file and the line before the problem, which is now the file's. */
bool blame_line(const document *read, size_t line, problem *why);

#endif
