#include "read/text/json.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum {
    MOST_DEPTH = 64,
    MOST_KEY_BYTES = 128 /* a longer path is cut */
};

struct json_splitter {
    yajl_handle parser;
    pair_list *pairs;
    json_visitor visit; /* in place of the pairs */
    void *context;
    char *bytes; /* of the pairs: yajl's own last only for a callback */
    size_t used, capacity;
    char path[MOST_KEY_BYTES];
    size_t path_size;
    size_t prefix_sizes[MOST_DEPTH + 1];
    size_t depth, lists, objects;
};

static slice keep(json_splitter *splitter, const void *bytes, size_t size) {
    slice kept = {memcpy(splitter->bytes + splitter->used, bytes, size), size};
    splitter->used += size;
    return kept;
}

static int on_number(void *context, const char *text, size_t size) {
    json_splitter *splitter = context;
    if (splitter->visit) {
        return splitter->visit(splitter->context, (slice){splitter->path, splitter->path_size},
                               (slice){text, size});
    }
    if (!splitter->lists && splitter->pairs->count < MOST_PAIRS &&
        splitter->used + MOST_KEY_BYTES + size <= splitter->capacity) {
        slice key = keep(splitter, splitter->path, splitter->path_size);
        pairs_add(splitter->pairs, key, keep(splitter, text, size));
    }
    return splitter->depth > 0;
}

static int on_string(void *context, const unsigned char *text, size_t size) {
    return on_number(context, (const char *)text, size);
}

static int on_null(void *context) {
    return on_number(context, "", 0);
}

static int on_boolean(void *context, int value) {
    return value ? on_number(context, "true", 4) : on_number(context, "false", 5);
}

static void extend_path(json_splitter *splitter, const void *text, size_t size) {
    size_t room = MOST_KEY_BYTES - splitter->path_size;
    memcpy(splitter->path + splitter->path_size, text, size < room ? size : room);
    splitter->path_size += size < room ? size : room;
}

static int on_key(void *context, const unsigned char *text, size_t size) {
    json_splitter *splitter = context;
    splitter->path_size = splitter->prefix_sizes[splitter->depth];
    extend_path(splitter, text, size);
    return true;
}

static int on_object(void *context) {
    json_splitter *splitter = context;
    if (splitter->depth == MOST_DEPTH) {
        return false;
    }
    extend_path(splitter, ".", splitter->depth > 0);
    splitter->prefix_sizes[++splitter->depth] = splitter->path_size;
    return true;
}

static int on_object_end(void *context) {
    json_splitter *splitter = context;
    splitter->path_size = splitter->prefix_sizes[splitter->depth] - (splitter->depth > 1);
    splitter->objects += --splitter->depth == 0;
    return true;
}

static int on_list(void *context) {
    json_splitter *splitter = context;
    return (splitter->depth > 0 || splitter->visit) && ++splitter->lists < MOST_DEPTH;
}

static int on_list_end(void *context) {
    ((json_splitter *)context)->lists--;
    return true;
}

static void start_parser(json_splitter *splitter) {
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_object_end,
                                             .yajl_start_array = on_list,
                                             .yajl_end_array = on_list_end};
    splitter->parser = or_exit(yajl_alloc(&callbacks, NULL, splitter));
    yajl_config(splitter->parser, yajl_allow_multiple_values, 1);
    yajl_config(splitter->parser, yajl_dont_validate_strings, 1);
}

json_splitter *json_splitter_new(void) {
    json_splitter *splitter = allocate(1, sizeof *splitter);
    start_parser(splitter);
    return splitter;
}

void json_splitter_free(json_splitter *splitter) {
    yajl_free(splitter->parser);
    free(splitter->bytes);
    free(splitter);
}

bool split_json(json_splitter *splitter, slice text, pair_list *pairs) {
    splitter->bytes = reserve(splitter->bytes, &splitter->capacity,
                              text.size + (size_t)MOST_PAIRS * MOST_KEY_BYTES, 1);
    splitter->pairs = pairs;
    pairs->count = splitter->used = splitter->path_size = 0;
    splitter->depth = splitter->lists = splitter->objects = 0;
    if (yajl_parse(splitter->parser, (const unsigned char *)text.data, text.size) ==
            yajl_status_ok &&
        splitter->objects == 1 && splitter->depth == 0) {
        return true;
    }
    /* yajl cannot go on after an error. */
    yajl_free(splitter->parser);
    start_parser(splitter);
    return false;
}

bool visit_json(line_reader *lines, json_visitor visit, void *context, problem *why) {
    json_splitter *splitter = json_splitter_new();
    splitter->visit = visit;
    splitter->context = context;
    yajl_status status = yajl_status_ok;
    read_result result = READ_OK;
    slice block;
    while (status == yajl_status_ok && (result = lines_next_block(lines, &block, why)) == READ_OK) {
        slice_skip(&block, "\xef\xbb\xbf");
        status = yajl_parse(splitter->parser, (const unsigned char *)block.data, block.size);
    }
    bool is_whole = status == yajl_status_ok && splitter->depth == 0;
    json_splitter_free(splitter);
    return result != READ_FAILED &&
           (is_whole || FAIL(why, "%s: its JSON is damaged or cut short", lines->name));
}
