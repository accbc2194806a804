#include "read/requests/spans/grammar.h"

#include <string.h>

typedef struct key_rule {
    span key; /* an empty one ends the rules, and gives the meaning of any other key */
    key_meaning meaning;
} key_rule;

#define OBJECT(key, place)                                                                         \
    {                                                                                              \
        {key, sizeof(key) - 1}, {                                                                  \
            place, FIELD_NONE                                                                      \
        }                                                                                          \
    }
#define TEXT(key, field)                                                                           \
    {                                                                                              \
        {key, sizeof(key) - 1}, {                                                                  \
            PLACE_IGNORED, field                                                                   \
        }                                                                                          \
    }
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
    [PLACE_LOCAL] = (const key_rule[]){TEXT("serviceName", FIELD_OWN_SERVICE), NO_OTHER},
    [PLACE_REMOTE] = (const key_rule[]){TEXT("serviceName", FIELD_PEER), TEXT("port", FIELD_PORT),
                                        TEXT("ipv4", FIELD_ADDRESS), NO_OTHER},
    [PLACE_PROCESSES] = (const key_rule[]){OBJECT("", PLACE_PROCESS)},
    [PLACE_PROCESS] = (const key_rule[]){TEXT("serviceName", FIELD_VALUE), NO_OTHER},
};

static const key_rule *rule_for(const key_rule *rule, span key) {
    while (rule->key.size &&
           (rule->key.size != key.size || memcmp(rule->key.data, key.data, key.size) != 0)) {
        rule++;
    }
    return rule;
}

span_field field_of_attribute_in(span_place place, span key) {
    if (place == PLACE_ATTRIBUTES) {
        return field_of_attribute(key);
    }
    return span_equals(key, span_of("service.name")) ? FIELD_SERVICE : FIELD_NONE;
}

key_meaning meaning_of_key(span_place place, bool is_listed, span key) {
    if (rules_of[place] == pair_rules && !is_listed) {
        return (key_meaning){PLACE_IGNORED, field_of_attribute_in(place, key)};
    }
    const key_rule *rule = rule_for(rules_of[place], key);
    return (place == PLACE_TOP && !rule->key.size ? rule_for(span_rules, key) : rule)->meaning;
}
