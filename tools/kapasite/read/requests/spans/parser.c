#include "read/requests/spans/parser.h"

#include "base/memory.h"
#include "cli/progress.h"
#include "read/requests/spans/grammar.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum {
    MOST_SPAN_NESTING = 100,
    MOST_STRING_BYTES = 8 << 20 /* yajl starts a string afresh with each block */
};

typedef struct open_value {
    span_place place; /* of an object, or of the objects in a list */
    bool is_list;
} open_value;

typedef struct span_parser {
    span_batch *batch;
    problem *why;
    open_value open[MOST_SPAN_NESTING + 1]; /* the first stands for the file */
    size_t depth;
    key_meaning next;
    size_t bytes_since_value;
    span_draft draft;
} span_parser;

static int on_number(void *context, const char *text, size_t size) {
    span_parser *parser = context;
    parser->bytes_since_value = 0;
    if (parser->next.field && !parser->open[parser->depth].is_list) {
        draft_set(&parser->draft, parser->next.field, (span){text, size});
    }
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t size) {
    return on_number(context, (const char *)text, size);
}

static int on_boolean(void *context, int value) {
    return value ? on_number(context, "true", 4) : on_number(context, "false", 5);
}

static int on_key(void *context, const unsigned char *text, size_t size) {
    span_parser *parser = context;
    span key = {(const char *)text, size};
    const open_value *object = &parser->open[parser->depth];
    parser->next = meaning_of_key(object->place, object[-1].is_list, key);
    if (object->place == PLACE_PROCESSES) {
        draft_set(&parser->draft, FIELD_KEY, key);
    }
    return true;
}

static bool enter(span_parser *parser, bool is_list) {
    if (parser->depth == MOST_SPAN_NESTING) {
        return FAIL(parser->why, "past the limit of %d levels of nesting", MOST_SPAN_NESTING);
    }
    const open_value *outer = &parser->open[parser->depth++];
    span_place place = outer->is_list ? outer->place : parser->next.place;
    parser->open[parser->depth] = (open_value){place, is_list};
    if (place == PLACE_SPAN) {
        draft_drop_span(&parser->draft);
    }
    return true;
}

static int on_object(void *context) {
    return enter(context, false);
}

static int on_list(void *context) {
    return enter(context, true);
}

static int on_list_end(void *context) {
    ((span_parser *)context)->depth--;
    return true;
}

static bool end_span(span_parser *parser) {
    span_draft *draft = &parser->draft;
    bool good = true;
    if (draft_has(draft, FIELD_ID)) {
        kk_fit_span made = finish_draft(draft);
        span service = draft_text(draft, FIELD_SERVICE);
        made.service = made.service.size ? made.service : (kk_text){service.data, service.size};
        good = batch_add(parser->batch, &made, draft_text(draft, FIELD_PROCESS), parser->why);
    }
    draft_drop_span(draft);
    return good;
}

static bool end_batch(span_parser *parser) {
    span service = draft_text(&parser->draft, FIELD_SERVICE);
    draft_drop(&parser->draft, FIELD_SERVICE);
    return batch_end(parser->batch, service, parser->why);
}

static void end_pair(span_parser *parser, span_place place) {
    span_draft *draft = &parser->draft;
    span key = draft_text(draft, FIELD_KEY);
    span value = draft_text(draft, FIELD_VALUE);
    if (place == PLACE_PROCESS) {
        batch_name_process(parser->batch, key, value);
    } else {
        draft_set(draft, field_of_attribute_in(place, key), value);
    }
    draft_drop(draft, FIELD_KEY);
    draft_drop(draft, FIELD_VALUE);
}

/* Jaeger also lists a span's links to other traces. */
static void end_link(span_draft *draft) {
    bool is_of_this_trace = !draft_has(draft, FIELD_TRACE) || !draft_has(draft, FIELD_LINK_TRACE) ||
                            hash_of_id(draft_text(draft, FIELD_TRACE)) ==
                                hash_of_id(draft_text(draft, FIELD_LINK_TRACE));
    bool follows = span_is(draft_text(draft, FIELD_LINK_KIND), "follows_from");
    if (is_of_this_trace) {
        draft_set(draft, follows ? FIELD_PREDECESSOR : FIELD_PARENT,
                  draft_text(draft, FIELD_LINK_SPAN));
    }
    for (span_field field = FIELD_LINK_KIND; field <= FIELD_LINK_SPAN; field++) {
        draft_drop(draft, field);
    }
}

static int on_object_end(void *context) {
    span_parser *parser = context;
    span_place place = parser->open[parser->depth--].place;
    switch (place) {
    case PLACE_TOP:
        return end_span(parser) && end_batch(parser);
    case PLACE_BATCH:
        return end_batch(parser);
    case PLACE_SPAN:
        return end_span(parser);
    case PLACE_LINK:
        end_link(&parser->draft);
        return true;
    case PLACE_ATTRIBUTES:
    case PLACE_RESOURCE_ATTRIBUTES:
    case PLACE_PROCESS:
        end_pair(parser, place);
        return true;
    default:
        return true;
    }
}

static uint64_t line_ends_in(span text) {
    uint64_t count = 0;
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = memchr(at, '\n', (size_t)(end - at))); at++) {
        count++;
    }
    return count;
}

static void explain_syntax(yajl_handle handle, problem *why) {
    unsigned char *cause = yajl_get_error(handle, false, NULL, 0);
    problem_set(why, STATUS_FAILED, "this is not JSON: %.*s", (int)strcspn((char *)cause, "\n"),
                (char *)cause);
    yajl_free_error(handle, cause);
}

static bool parse_block(span_parser *parser, yajl_handle handle, line_reader *lines, span block) {
    yajl_status status = yajl_parse(handle, (const unsigned char *)block.data, block.size);
    parser->bytes_since_value += block.size;
    if (status == yajl_status_error) {
        explain_syntax(handle, parser->why);
    }
    bool good = status == yajl_status_ok &&
                (parser->bytes_since_value <= MOST_STRING_BYTES ||
                 FAIL(parser->why, "a value is past the limit of %d MiB", MOST_STRING_BYTES >> 20));
    size_t used = yajl_get_bytes_consumed(handle);
    lines->position.number +=
        line_ends_in((span){block.data, used < block.size ? used : block.size});
    return good || lines_blame(lines, parser->why);
}

static bool parse_blocks(span_parser *parser, yajl_handle handle, line_reader *lines) {
    progress meter = progress_start();
    span block;
    read_result result = lines_next_block(lines, &block, parser->why);
    span_skip(&block, "\xef\xbb\xbf");
    lines->position.number = 1;
    while (result == READ_OK && parse_block(parser, handle, lines, block)) {
        progress_update(&meter, (double)parser->batch->count, "span", lines_share_read(lines));
        result = lines_next_block(lines, &block, parser->why);
    }
    progress_end(&meter);
    return result == READ_END;
}

bool parse_spans(line_reader *lines, span_batch *into, bool *is_cut_short, problem *why) {
    static const yajl_callbacks callbacks = {.yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_object_end,
                                             .yajl_start_array = on_list,
                                             .yajl_end_array = on_list_end};
    span_parser *parser = allocate(1, sizeof *parser);
    parser->batch = into;
    parser->why = why;
    parser->open[0] = (open_value){PLACE_TOP, .is_list = true};
    yajl_handle handle = or_exit(yajl_alloc(&callbacks, NULL, parser));
    yajl_config(handle, yajl_allow_multiple_values, 1);
    yajl_config(handle, yajl_dont_validate_strings, 1);
    bool good = parse_blocks(parser, handle, lines);
    *is_cut_short = parser->depth > 0;
    yajl_free(handle);
    free(parser);
    return good;
}
