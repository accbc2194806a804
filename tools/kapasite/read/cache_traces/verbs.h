/* The operations that memcached, Meta's traces and plain ones name. */
#ifndef COMMAND_READ_CACHE_TRACES_VERBS_H
#define COMMAND_READ_CACHE_TRACES_VERBS_H

#include "read/cache_traces/step.h"

typedef struct trace_verb {
    span name;
    uint32_t kind, conditions;
    bool then_sets_ttl;
    bool is_memcacheds; /* and no other cache's */
} trace_verb;

/* NULL for one that is not modelled. */
const trace_verb *verb_named(span name);

#endif
