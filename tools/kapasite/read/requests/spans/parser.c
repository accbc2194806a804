/* One table says where each format keeps what, since their keys do not clash. Lists make no
 * difference, so a file may hold one document, one on each line, or a list of them. */
#include "read/requests/spans/parser.h"

#include "base/memory.h"
#include "cli/progress.h"
#include "read/requests/spans/draft.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

/* What an object is. */
typedef enum span_place {
    PLACE_IGNORED,
    PLACE_TOP, /* a document, a trace, or a span by itself */
    PLACE_BATCH,
    PLACE_SCOPE,
    PLACE_SPAN,
    PLACE_RESOURCE,
    PLACE_RESOURCE_ATTRIBUTES, /* these two are a map, or in a list, one key and its value */
    PLACE_ATTRIBUTES,
    PLACE_VALUE,
    PLACE_STATUS,
    PLACE_CONTEXT,
    PLACE_LINK,
    PLACE_LOCAL,
    PLACE_REMOTE,
    PLACE_PROCESSES,
    PLACE_PROCESS,
    SPAN_PLACES
} span_place;

/* What a key's value is: if an object, and if not. */
typedef struct key_meaning {
    span_place place;
    span_field field;
} key_meaning;

typedef struct key_rule {
    slice key; /* an empty one ends the rules, and gives the meaning of any other key */
    key_meaning meaning;
} key_rule;

/* clang-format off */
#define OBJECT(key, place) {{key, sizeof(key) - 1}, {place, FIELD_NONE}}
#define TEXT(key, field) {{key, sizeof(key) - 1}, {PLACE_IGNORED, field}}
/* clang-format on */
#define NO_OTHER OBJECT("", PLACE_IGNORED)

static const key_rule top_rules[] = {
    OBJECT("resourceSpans", PLACE_BATCH),
    OBJECT("resource_spans", PLACE_BATCH),
    OBJECT("batches", PLACE_BATCH), /* Tempo */
    OBJECT("trace", PLACE_TOP),
    OBJECT("result", PLACE_TOP), /* Jaeger */
    OBJECT("data", PLACE_TOP),
    OBJECT("spans", PLACE_SPAN),
    OBJECT("processes", PLACE_PROCESSES),
    OBJECT("resource", PLACE_RESOURCE), /* the console exporter */
    NO_OTHER,
};

static const key_rule batch_rules[] = {
    OBJECT("resource", PLACE_RESOURCE),
    OBJECT("scopeSpans", PLACE_SCOPE),
    OBJECT("scope_spans", PLACE_SCOPE),
    OBJECT("instrumentationLibrarySpans", PLACE_SCOPE),
    NO_OTHER,
};

static const key_rule span_rules[] = {
    /* OTLP */
    TEXT("traceId", FIELD_TRACE),
    TEXT("spanId", FIELD_ID),
    TEXT("parentSpanId", FIELD_PARENT),
    TEXT("name", FIELD_NAME),
    TEXT("traceState", FIELD_TRACE_STATE),
    TEXT("kind", FIELD_KIND),
    TEXT("startTimeUnixNano", FIELD_START_NS),
    TEXT("endTimeUnixNano", FIELD_END_NS),
    OBJECT("attributes", PLACE_ATTRIBUTES),
    OBJECT("status", PLACE_STATUS),
    /* Zipkin */
    TEXT("id", FIELD_ID),
    TEXT("parentId", FIELD_PARENT),
    TEXT("timestamp", FIELD_START_US),
    TEXT("duration", FIELD_DURATION_US),
    OBJECT("localEndpoint", PLACE_LOCAL),
    OBJECT("remoteEndpoint", PLACE_REMOTE),
    OBJECT("tags", PLACE_ATTRIBUTES),
    /* Jaeger */
    TEXT("traceID", FIELD_TRACE),
    TEXT("spanID", FIELD_ID),
    TEXT("parentSpanID", FIELD_PARENT),
    TEXT("operationName", FIELD_NAME),
    TEXT("startTime", FIELD_START_US),
    TEXT("processID", FIELD_PROCESS),
    OBJECT("process", PLACE_LOCAL),
    OBJECT("references", PLACE_LINK),
    /* OTLP with the names of its protocol buffers */
    TEXT("trace_id", FIELD_TRACE),
    TEXT("span_id", FIELD_ID),
    TEXT("trace_state", FIELD_TRACE_STATE),
    TEXT("parent_span_id", FIELD_PARENT),
    TEXT("start_time_unix_nano", FIELD_START_NS),
    TEXT("end_time_unix_nano", FIELD_END_NS),
    /* The console exporter of OpenTelemetry for Python */
    OBJECT("context", PLACE_CONTEXT),
    TEXT("parent_id", FIELD_PARENT),
    TEXT("start_time", FIELD_START_DATE),
    TEXT("end_time", FIELD_END_DATE),
    NO_OTHER,
};

static const key_rule pair_rules[] = {
    TEXT("key", FIELD_KEY), {{"value", 5}, {PLACE_VALUE, FIELD_VALUE}}, NO_OTHER};

static const key_rule *const rules_of[SPAN_PLACES] = {
    [PLACE_IGNORED] = (const key_rule[]){NO_OTHER},
    [PLACE_TOP] = top_rules,
    [PLACE_BATCH] = batch_rules,
    [PLACE_SCOPE] = (const key_rule[]){OBJECT("spans", PLACE_SPAN), NO_OTHER},
    [PLACE_SPAN] = span_rules,
    [PLACE_RESOURCE] =
        (const key_rule[]){OBJECT("attributes", PLACE_RESOURCE_ATTRIBUTES), NO_OTHER},
    [PLACE_RESOURCE_ATTRIBUTES] = pair_rules,
    [PLACE_ATTRIBUTES] = pair_rules,
    [PLACE_VALUE] = (const key_rule[]){TEXT("", FIELD_VALUE)},
    [PLACE_STATUS] =
        (const key_rule[]){TEXT("code", FIELD_STATUS), TEXT("status_code", FIELD_STATUS), NO_OTHER},
    [PLACE_CONTEXT] =
        (const key_rule[]){TEXT("trace_id", FIELD_TRACE), TEXT("span_id", FIELD_ID), NO_OTHER},
    [PLACE_LINK] =
        (const key_rule[]){TEXT("refType", FIELD_LINK_KIND), TEXT("traceID", FIELD_LINK_TRACE),
                           TEXT("spanID", FIELD_LINK_SPAN), NO_OTHER},
    [PLACE_LOCAL] =
        (const key_rule[]){TEXT("serviceName", FIELD_OWN_SERVICE), TEXT("ipv4", FIELD_OWN_HOST),
                           TEXT("ipv6", FIELD_OWN_HOST), TEXT("port", FIELD_OWN_PORT),
                           OBJECT("tags", PLACE_ATTRIBUTES), NO_OTHER},
    [PLACE_REMOTE] = (const key_rule[]){TEXT("serviceName", FIELD_PEER), TEXT("port", FIELD_PORT),
                                        TEXT("ipv4", FIELD_ADDRESS), NO_OTHER},
    [PLACE_PROCESSES] = (const key_rule[]){OBJECT("", PLACE_PROCESS)},
    [PLACE_PROCESS] = (const key_rule[]){TEXT("serviceName", FIELD_SERVICE),
                                         OBJECT("tags", PLACE_RESOURCE_ATTRIBUTES), NO_OTHER},
};

static const key_rule *rule_for(const key_rule *rule, slice key) {
    while (rule->key.size &&
           (rule->key.size != key.size || memcmp(rule->key.data, key.data, key.size) != 0)) {
        rule++;
    }
    return rule;
}

static span_field field_of_attribute_in(span_place place, slice key) {
    if (place == PLACE_ATTRIBUTES) {
        return field_of_attribute(key);
    }
    span_field own =
        slice_equals(key, slice_of("service.name")) ? FIELD_OWN_SERVICE : field_of_attribute(key);
    return own >= FIELD_OWN_SERVICE ? own - FIELD_OWN_SERVICE + FIELD_SERVICE : FIELD_NONE;
}

static key_meaning meaning_of_key(span_place place, bool is_listed, slice key) {
    if (rules_of[place] == pair_rules && !is_listed) {
        return (key_meaning){PLACE_IGNORED, field_of_attribute_in(place, key)};
    }
    const key_rule *rule = rule_for(rules_of[place], key);
    return (place == PLACE_TOP && !rule->key.size ? rule_for(span_rules, key) : rule)->meaning;
}

static bool refuse_so_many(problem *why) {
    return FAIL(why, "past the limit of 10,000,000 spans; a part of the file will do");
}

static bool send_span(const span_batch *batch, const kk_fit_span *sent, problem *why) {
    kapasite_status status = kk_fit_add_span(batch->fit, sent);
    if (status == KAPASITE_ERR_NO_MEMORY) {
        out_of_memory();
    }
    return status == KAPASITE_OK ||
           (status == KAPASITE_ERR_LIMIT
                ? refuse_so_many(why)
                : FAIL(why, "a span starts after the year 30000; Jaeger and Zipkin count "
                            "microseconds"));
}

static kk_text kept_text(span_batch *batch, kk_text text) {
    batch->texts = batch->texts ? batch->texts : json_object();
    json_t *kept = json_object_getn(batch->texts, text.data, text.size);
    if (!kept) {
        kept = json_stringn_nocheck(text.data, text.size);
        json_object_setn_new_nocheck(batch->texts, text.data, text.size, kept);
    }
    return (kk_text){json_string_value(kept), text.size};
}

bool batch_add(span_batch *batch, const kk_fit_span *added, slice process, problem *why) {
    bool is_untimed = added->flags & (KK_FIT_INPUT_NO_START | KK_FIT_INPUT_NO_DURATION);
    batch->untimed += is_untimed;
    if (added->kind == KK_SPAN_CONSUMER && !added->parent && !is_untimed) {
        batch->has_consumer_root = true;
        batch->consumer_start = added->start;
        batch->consumer_duration = added->duration;
    }
    if (batch->count++ == KK_FIT_MAX_SPANS) {
        return refuse_so_many(why);
    }
    if (added->service.size) {
        return send_span(batch, added, why);
    }
    batch->waiting =
        reserve(batch->waiting, &batch->capacity, batch->waiting_count + 1, sizeof *batch->waiting);
    kk_fit_span *kept = &batch->waiting[batch->waiting_count++];
    *kept = *added;
    kept->service = kept_text(batch, (kk_text){process.data, process.size});
    kept->name = kept_text(batch, added->name);
    kept->peer = kept_text(batch, added->peer);
    kept->detail = kept_text(batch, added->detail);
    kept->group = kept_text(batch, added->group);
    kept->instance = kept_text(batch, added->instance);
    return true;
}

static void batch_name_process(span_batch *batch, const span_draft *draft) {
    slice process = draft_text(draft, FIELD_PROCESS_ID);
    kk_fit_span place = {0};
    place_span(draft, FIELD_SERVICE, &place);
    json_t *texts = json_array();
    for (const kk_text *text = (kk_text[]){place.service, place.group, place.instance, {0}};
         text->data; text++) {
        json_array_append_new(texts, json_stringn_nocheck(text->data, text->size));
    }
    batch->services = batch->services ? batch->services : json_object();
    json_object_setn_new_nocheck(batch->services, process.data, process.size, texts);
}

static void forget_texts(span_batch *batch) {
    json_decref(batch->texts);
    json_decref(batch->services);
    batch->texts = batch->services = NULL;
}

/* Sends on the spans that wait. The draft may say where those with no process ran. */
static bool batch_end(span_batch *batch, const span_draft *draft, problem *why) {
    bool good = true;
    for (size_t i = 0; good && i < batch->waiting_count; i++) {
        kk_fit_span *sent = &batch->waiting[i];
        const json_t *process =
            json_object_getn(batch->services, sent->service.data, sent->service.size);
        kk_text *texts[] = {&sent->service, &sent->group, &sent->instance};
        sent->service.size = 0;
        for (size_t at = 0; at < json_array_size(process); at++) {
            const json_t *text = json_array_get(process, at);
            *texts[at] = texts[at]->size
                             ? *texts[at]
                             : (kk_text){json_string_value(text), json_string_length(text)};
        }
        place_span(draft, FIELD_SERVICE, sent);
        sent->service = sent->service.size ? sent->service : UNKNOWN_SERVICE;
        good = send_span(batch, sent, why);
    }
    batch->waiting_count = 0;
    forget_texts(batch);
    return good;
}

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
        draft_set(&parser->draft, parser->next.field, (slice){text, size});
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
    slice key = {(const char *)text, size};
    const open_value *object = &parser->open[parser->depth];
    parser->next = meaning_of_key(object->place, object[-1].is_list, key);
    if (object->place == PLACE_PROCESSES) {
        draft_set(&parser->draft, FIELD_PROCESS_ID, key);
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
        good = batch_add(parser->batch, &made, draft_text(draft, FIELD_PROCESS), parser->why);
    }
    draft_drop_span(draft);
    return good;
}

static void drop_place(span_draft *draft) {
    for (span_field field = FIELD_SERVICE; field < FIELD_PROCESS_ID; field++) {
        draft_drop(draft, field);
    }
}

static bool end_batch(span_parser *parser) {
    bool good = batch_end(parser->batch, &parser->draft, parser->why);
    drop_place(&parser->draft);
    return good;
}

static void end_pair(span_parser *parser, span_place place) {
    span_draft *draft = &parser->draft;
    span_field field = field_of_attribute_in(place, draft_text(draft, FIELD_KEY));
    if (field != FIELD_NONE) {
        draft_set(draft, field, draft_text(draft, FIELD_VALUE));
    }
    draft_drop(draft, FIELD_KEY);
    draft_drop(draft, FIELD_VALUE);
}

/* Jaeger also lists a span's links to other traces. */
static void end_link(span_draft *draft) {
    bool is_of_this_trace = !draft_has(draft, FIELD_TRACE) || !draft_has(draft, FIELD_LINK_TRACE) ||
                            hash_of_id(draft_text(draft, FIELD_TRACE)) ==
                                hash_of_id(draft_text(draft, FIELD_LINK_TRACE));
    bool follows = slice_is(draft_text(draft, FIELD_LINK_KIND), "follows_from");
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
        end_pair(parser, place);
        return true;
    case PLACE_PROCESS:
        batch_name_process(parser->batch, &parser->draft);
        drop_place(&parser->draft);
        return true;
    default:
        return true;
    }
}

static uint64_t line_ends_in(slice text) {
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

static bool parse_block(span_parser *parser, yajl_handle handle, line_reader *lines, slice block) {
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
        line_ends_in((slice){block.data, used < block.size ? used : block.size});
    return good || lines_blame(lines, parser->why);
}

static bool parse_blocks(span_parser *parser, yajl_handle handle, line_reader *lines) {
    progress meter = progress_start();
    slice block;
    read_result result = lines_next_block(lines, &block, parser->why);
    lines->position.number++;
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
    forget_texts(into);
    free(into->waiting);
    return good;
}
