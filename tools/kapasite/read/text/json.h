/* A JSON object as pairs, parsed by yajl. {"a": {"b": 1}} is the pair "a.b" and "1". Lists are
 * passed over, and null is an empty value. */
#ifndef COMMAND_READ_TEXT_JSON_H
#define COMMAND_READ_TEXT_JSON_H

#include "read/text/lines.h"
#include "read/text/pairs.h"

typedef struct json_splitter json_splitter;

json_splitter *json_splitter_new(void);
void json_splitter_free(json_splitter *splitter);

/* False unless `text` is one whole object. The pairs last until the next call. */
bool split_json(json_splitter *splitter, slice text, pair_list *pairs);

/* Gets each value of a document with its key, those in lists too. It returns false to stop. */
typedef bool (*json_visitor)(void *context, slice key, slice value);

/* Streams the rest of the file. */
bool visit_json(line_reader *lines, json_visitor visit, void *context, problem *why);

#endif
