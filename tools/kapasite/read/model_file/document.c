#include "read/model_file/document.h"

#include "base/memory.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

enum {
    BYTES_PER_NODE = 64
};

typedef struct builder {
    document *made;
    slice text;
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    json_t *anchors;    /* by name, places in `anchored` */
    const node **anchored;
    size_t anchored_count, anchored_capacity;
    size_t weight;
    problem *why;
} builder;

static bool blame_line(const document *read, size_t line, problem *why) {
    if (!read->path) {
        return read->label && FAIL_AT(why, "%s", read->label);
    }
    why->status = STATUS_FAILED;
    return FAIL_AT(why, "%s:%zu", strcmp(read->path, "-") ? read->path : "standard input", line);
}

bool blame_node(const node *at, problem *why) {
    return blame_line(at->home, at->line, why);
}

#define REFUSE(from, line, ...)                                                                    \
    (problem_set((from)->why, STATUS_USAGE, __VA_ARGS__),                                          \
     blame_line((from)->made, line, (from)->why), false)

static size_t line_of_byte(slice text, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset && i < text.size; i++) {
        line += text.data[i] == '\n';
    }
    return line;
}

static bool line_has_tab(slice text, size_t line) {
    slice wanted = text;
    while (line--) {
        slice_split(text, "\n", &wanted, &text);
    }
    return memchr(wanted.data, '\t', wanted.size) != NULL;
}

static bool refuse_syntax(builder *from) {
    const yaml_parser_t *parser = &from->parser;
    if (parser->error == YAML_MEMORY_ERROR) {
        out_of_memory();
    }
    if (parser->error == YAML_READER_ERROR) {
        return REFUSE(from, line_of_byte(from->text, parser->problem_offset),
                      "not YAML text in UTF-8: %s", parser->problem);
    }
    size_t line = parser->problem_mark.line + 1;
    const char *hint = line_has_tab(from->text, line) ? "; indent with spaces, not tabs" : "";
    return parser->context
               ? REFUSE(from, line, "not valid YAML: %s, %s from line %zu%s", parser->problem,
                        parser->context, parser->context_mark.line + 1, hint)
               : REFUSE(from, line, "not valid YAML: %s%s", parser->problem, hint);
}

static bool advance(builder *from) {
    yaml_event_delete(&from->event);
    return yaml_parser_parse(&from->parser, &from->event) || refuse_syntax(from);
}

static size_t current_line(const builder *from) {
    return from->event.start_mark.line + 1;
}

static node *new_node(builder *from, node_kind kind) {
    node *made = allocate(1, sizeof *made);
    *made = (node){.kind = kind,
                   .home = from->made,
                   .line = current_line(from),
                   .weight = 1,
                   .before = from->made->newest};
    return from->made->newest = made;
}

static void add_item(node *parent, const node *item) {
    parent->items =
        reserve(parent->items, &parent->capacity, parent->count + 1, sizeof(const node *));
    parent->items[parent->count++] = item;
}

static bool count_weight(builder *from, size_t weight) {
    from->weight += weight;
    return from->weight <= MOST_DOCUMENT_NODES ||
           REFUSE(from, current_line(from),
                  "past the limit of 1,000,000 values, with every alias written out");
}

/* Only a finished node gets its name, so no alias can lead to itself. */
static void name_node(builder *from, const char *anchor, const node *named) {
    if (anchor) {
        from->anchored = reserve(from->anchored, &from->anchored_capacity, from->anchored_count + 1,
                                 sizeof(const node *));
        json_object_set_new(from->anchors, anchor, json_integer((json_int_t)from->anchored_count));
        from->anchored[from->anchored_count++] = named;
    }
}

static bool take_alias(builder *from, const node **taken) {
    const char *anchor = (const char *)from->event.data.alias.anchor;
    const json_t *place = json_object_get(from->anchors, anchor);
    if (!place || !from->anchored) {
        return REFUSE(from, current_line(from),
                      "the alias *%.60s names no anchor that ends above it", anchor);
    }
    *taken = from->anchored[json_integer_value(place)];
    return count_weight(from, (*taken)->weight);
}

static bool take_scalar(builder *from, bool in_brackets, const node **taken) {
    slice text = {(const char *)from->event.data.scalar.value, from->event.data.scalar.length};
    bool is_plain = from->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    bool is_empty = is_plain && (text.size == 0 || slice_is_any(text, "null ~"));
    node *made = new_node(from, is_empty ? NODE_NOTHING : NODE_TEXT);
    made->bytes = slice_copy(text);
    made->text = (slice){made->bytes, text.size};
    made->ends_at_comma = is_plain && in_brackets;
    made->is_quoted = !is_plain;
    made->weight += text.size / BYTES_PER_NODE;
    name_node(from, (const char *)from->event.data.scalar.anchor, made);
    *taken = made;
    return strlen(made->text.data) == text.size ? count_weight(from, made->weight)
                                                : REFUSE(from, made->line, "a text holds a NUL");
}

static bool note_key(builder *from, json_t *lines, const node *key) {
    if (key->kind != NODE_TEXT) {
        return REFUSE(from, key->line, "a name is missing before ':', or is not text");
    }
    const json_t *first = json_object_get(lines, key->text.data);
    if (first) {
        return REFUSE(from, key->line, "'%.*s' is given twice, here and on line %d",
                      EXCERPT(key->text), (int)json_integer_value(first));
    }
    json_object_set_new(lines, key->text.data, json_integer((json_int_t)key->line));
    return true;
}

/* YAML's "<<: *defaults" adds the keys that the map does not have yet. */
static bool merge(builder *from, node *map, json_t *lines, const node *source) {
    if (source->kind != NODE_MAP) {
        return REFUSE(from, source->line, "'<<' merges maps only");
    }
    for (size_t i = 0; i < source->count; i += 2) {
        if (!json_object_get(lines, source->items[i]->text.data)) {
            json_object_set_new(lines, source->items[i]->text.data, json_null());
            add_item(map, source->items[i]);
            add_item(map, source->items[i + 1]);
        }
    }
    return true;
}

static bool finish_map(builder *from, node *map) {
    json_t *lines = json_object();
    const node *merged = NULL;
    size_t written = map->count;
    bool good = true;
    map->count = 0;
    for (size_t i = 0; good && i < written; i += 2) {
        good = note_key(from, lines, map->items[i]);
        if (good && slice_is(map->items[i]->text, "<<")) {
            merged = map->items[i + 1];
        } else {
            map->items[map->count++] = map->items[i];
            map->items[map->count++] = map->items[i + 1];
        }
    }
    for (size_t i = 0; good && merged && i < count_of_values(merged); i++) {
        good = merge(from, map, lines, value_at(merged, i));
    }
    json_decref(lines);
    return good;
}

static bool take_node(builder *from, size_t depth, bool in_brackets, const node **taken);

static bool take_items(builder *from, node *parent, size_t depth, bool in_brackets) {
    while (advance(from)) {
        if (from->event.type == YAML_MAPPING_END_EVENT ||
            from->event.type == YAML_SEQUENCE_END_EVENT) {
            return parent->kind == NODE_LIST || finish_map(from, parent);
        }
        const node *item = NULL;
        if (!take_node(from, depth + 1, in_brackets, &item)) {
            break;
        }
        add_item(parent, item);
        parent->weight += item->weight;
    }
    return false;
}

static bool take_collection(builder *from, size_t depth, const node **taken) {
    const yaml_event_t *start = &from->event;
    bool is_map = start->type == YAML_MAPPING_START_EVENT;
    bool in_brackets = is_map ? start->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE
                              : start->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
    const char *anchor = (const char *)(is_map ? start->data.mapping_start.anchor
                                               : start->data.sequence_start.anchor);
    char *name = anchor ? slice_copy(slice_of(anchor)) : NULL;
    node *made = new_node(from, is_map ? NODE_MAP : NODE_LIST);
    bool good = count_weight(from, 1) && take_items(from, made, depth, in_brackets);
    name_node(from, name, made);
    free(name);
    *taken = made;
    return good;
}

static bool take_node(builder *from, size_t depth, bool in_brackets, const node **taken) {
    if (depth > MOST_NESTING) {
        return REFUSE(from, current_line(from), "nested past the limit of %d levels", MOST_NESTING);
    }
    switch (from->event.type) {
    case YAML_ALIAS_EVENT:
        return take_alias(from, taken);
    case YAML_SCALAR_EVENT:
        return take_scalar(from, in_brackets, taken);
    default:
        return take_collection(from, depth, taken);
    }
}

/* Empty documents, as after a last "---", do not count. */
static bool take_stream(builder *from) {
    while (advance(from)) {
        if (from->event.type == YAML_STREAM_END_EVENT) {
            return from->made->root || REFUSE(from, 1, "the file is empty");
        }
        const node *root = NULL;
        if (from->event.type != YAML_DOCUMENT_START_EVENT) {
            continue;
        }
        if (!advance(from) || !take_node(from, 0, false, &root)) {
            break;
        }
        if (root->kind != NODE_NOTHING && from->made->root) {
            return REFUSE(from, root->line,
                          "a second document starts here; a file holds one model");
        }
        from->made->root = root->kind == NODE_NOTHING ? from->made->root : root;
    }
    return false;
}

static bool parse_yaml(slice text, document *read, problem *why) {
    builder from = {.made = read, .text = text, .anchors = json_object(), .why = why};
    if (!yaml_parser_initialize(&from.parser)) {
        out_of_memory();
    }
    yaml_parser_set_input_string(&from.parser, (const unsigned char *)text.data, text.size);
    bool good = take_stream(&from);
    yaml_event_delete(&from.event);
    yaml_parser_delete(&from.parser);
    json_decref(from.anchors);
    free(from.anchored);
    return good;
}

bool parse_document(const char *path, slice text, document *read, problem *why) {
    *read = (document){.path = path};
    return parse_yaml(text, read, why);
}

bool parse_value(const char *label, slice text, document *read, problem *why) {
    *read = (document){.label = label};
    if (text.size && strchr("{[", text.data[0])) {
        return parse_yaml(text, read, why);
    }
    node *made = allocate(1, sizeof *made);
    *made = (node){.kind = NODE_TEXT, .home = read, .bytes = slice_copy(text)};
    made->text = (slice){made->bytes, text.size};
    read->root = read->newest = made;
    return true;
}

/* Text copied from a web page has no-break spaces, which YAML takes for letters. One that stands
 * where YAML wants a space becomes one. Returns the new size. */
static size_t mend_no_break_spaces(char *bytes, size_t size) {
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        bool is_no_break = i + 1 < size && bytes[i] == '\xc2' && bytes[i + 1] == '\xa0';
        if (is_no_break &&
            (kept == 0 || (bytes[kept - 1] && strchr(":-,{[ \n", bytes[kept - 1])))) {
            bytes[++i] = ' ';
        }
        bytes[kept++] = bytes[i];
    }
    return kept;
}

bool read_document(const char *path, document *read, problem *why) {
    *read = (document){.path = path};
    FILE *file = strcmp(path, "-") ? fopen(path, "rb") : stdin;
    if (!file) {
        return FAIL(why, "%s: %s", path, strerror(errno));
    }
    char *bytes = allocate(MOST_DOCUMENT_BYTES + 1, 1);
    slice text = {bytes, fread(bytes, 1, MOST_DOCUMENT_BYTES + 1, file)};
    bool good = (!ferror(file) || FAIL(why, "%s: %s", path, strerror(errno))) &&
                (text.size <= MOST_DOCUMENT_BYTES ||
                 FAIL(why, "%s: past the limit of 16 MiB for a model", path)) &&
                parse_yaml((slice){bytes, mend_no_break_spaces(bytes, text.size)}, read, why);
    if (file != stdin) {
        fclose(file);
    }
    free(bytes);
    return good;
}

void free_document(document *read) {
    while (read->newest) {
        node *freed = read->newest;
        read->newest = freed->before;
        free(freed->bytes);
        free(freed->items);
        free(freed);
    }
}

const node *node_under(const node *map, const char *key) {
    for (size_t i = 0; map->kind == NODE_MAP && i < map->count; i += 2) {
        if (slice_equals(map->items[i]->text, slice_of(key))) {
            return map->items[i + 1];
        }
    }
    return NULL;
}
