#include "read/cache_traces/verbs.h"

#define NAMED(text) .name = {text, sizeof(text) - 1}

/* The commonest come first. */
static const trace_verb verbs[] = {
    {NAMED("get"), .kind = KB_OP_READ},
    {NAMED("set"), .kind = KB_OP_WRITE},
    {NAMED("delete"), .kind = KB_OP_DELETE},
    {NAMED("gets"), .kind = KB_OP_READ, .is_memcacheds = true},
    {NAMED("get_lease"), .kind = KB_OP_READ},
    {NAMED("read"), .kind = KB_OP_READ},
    {NAMED("set_lease"), .kind = KB_OP_WRITE},
    {NAMED("put"), .kind = KB_OP_WRITE},
    {NAMED("write"), .kind = KB_OP_WRITE},
    {NAMED("add"), .kind = KB_OP_WRITE, .conditions = KB_PUT_IF_ABSENT, .is_memcacheds = true},
    {NAMED("replace"), .kind = KB_OP_WRITE, .conditions = KB_PUT_IF_PRESENT, .is_memcacheds = true},
    {NAMED("cas"), .kind = KB_OP_WRITE, .conditions = KB_PUT_IF_PRESENT, .is_memcacheds = true},
    {NAMED("append"), .kind = KB_OP_APPEND, .conditions = KB_PUT_IF_PRESENT},
    {NAMED("prepend"), .kind = KB_OP_APPEND, .conditions = KB_PUT_IF_PRESENT,
     .is_memcacheds = true},
    {NAMED("incr"), .kind = KB_OP_INCREMENT, .conditions = KB_PUT_IF_PRESENT},
    {NAMED("decr"), .kind = KB_OP_INCREMENT, .conditions = KB_PUT_IF_PRESENT},
    {NAMED("touch"), .kind = KB_OP_SET_TTL, .is_memcacheds = true},
    {NAMED("expire"), .kind = KB_OP_SET_TTL},
    {NAMED("gat"), .kind = KB_OP_READ, .then_sets_ttl = true, .is_memcacheds = true},
    {NAMED("gats"), .kind = KB_OP_READ, .then_sets_ttl = true, .is_memcacheds = true},
    {NAMED("del"), .kind = KB_OP_DELETE},
    {NAMED("remove"), .kind = KB_OP_DELETE},
    {NAMED("flush_all"), .kind = KB_OP_FLUSH_ALL, .is_memcacheds = true},
    {NAMED("flushall"), .kind = KB_OP_FLUSH_ALL},
};

static bool is_called(const trace_verb *verb, span name) {
    if (verb->name.size != name.size) {
        return false;
    }
    size_t same = 0;
    while (same < name.size && lower_case(name.data[same]) == verb->name.data[same]) {
        same++;
    }
    return same == name.size;
}

const trace_verb *verb_named(span name) {
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (is_called(&verbs[i], name)) {
            return &verbs[i];
        }
    }
    return NULL;
}
