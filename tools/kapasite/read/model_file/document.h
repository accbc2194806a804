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

#define SPLIT_AT_COMMA "YAML splits a value at its comma inside brackets; put the value in quotes"

typedef enum node_kind {
    NODE_NOTHING, /* left empty, or null */
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP
} node_kind;

typedef struct node {
    node_kind kind;
    bool ends_at_comma; /* unquoted inside brackets, where a comma would have ended it */
    bool is_quoted;
    const struct document *home;
    size_t line;
    slice text;
    char *bytes; /* of the text, terminated */
    /* A list's items; or a map's keys and values in turn. Keys are text, and differ. */
    const struct node **items;
    size_t count, capacity;
    size_t weight;       /* its nodes, with aliases written out and long texts counted as several */
    struct node *before; /* in the order of making, for freeing */
} node;

typedef struct document {
    const char *path;  /* NULL for a setting's value */
    const char *label; /* of that setting, such as "--set web.workers"; or NULL */
    const node *root;
    node *newest;
} document;

/* The document borrows `path`, which may be "-". It must not move, and must be freed even if these
 * fail. */
bool read_document(const char *path, document *read, problem *why);
bool parse_document(const char *path, slice text, document *read, problem *why);

/* A value from the command line: YAML if it starts with a bracket, and else text as it stands. */
bool parse_value(const char *label, slice text, document *read, problem *why);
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

/* `null` is as good as leaving a key out. */
static inline bool is_null(const node *value) {
    return value->kind == NODE_NOTHING && value->text.size;
}

/* Returns false, having put the node's place before the problem: its file and line, which makes the
 * problem the file's, or its setting. */
bool blame_node(const node *at, problem *why);

#endif
