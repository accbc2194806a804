/* What a file says of one span, and what that means. The formats differ in where they put things,
 * but share the names of attributes, which are OpenTelemetry's of any age. */
#ifndef COMMAND_READ_REQUESTS_SPANS_DRAFT_H
#define COMMAND_READ_REQUESTS_SPANS_DRAFT_H

#include "base/text.h"

#include <kapasite/fit.h>

typedef enum span_field {
    FIELD_NONE,
    FIELD_TRACE,
    FIELD_ID,
    FIELD_PARENT,
    FIELD_PREDECESSOR, /* it led to this span, and did not wait for it */
    FIELD_NAME,
    FIELD_KIND,
    FIELD_START_NS,
    FIELD_END_NS,
    FIELD_START_US,
    FIELD_DURATION_US,
    FIELD_START_DATE,
    FIELD_END_DATE,
    FIELD_STATUS,
    FIELD_ERROR,
    FIELD_HTTP_STATUS,
    FIELD_METHOD,
    FIELD_ROUTE,
    FIELD_PATH,
    FIELD_URL,
    FIELD_QUERY,
    FIELD_ADDRESS,
    FIELD_PORT,
    FIELD_PEER,
    FIELD_DATABASE,
    FIELD_VERB, /* of a database */
    FIELD_CACHE_KEY,
    FIELD_OWN_PORT,
    FIELD_TRACE_STATE,
    FIELD_SAMPLER,
    FIELD_SAMPLED_SHARE,
    FIELD_SAMPLED_ONE_IN,
    FIELD_PROCESS, /* stands for a service, which the file names elsewhere */
    /* Where it ran. Of the last three, the first that is there names the replica. */
    FIELD_OWN_SERVICE,
    FIELD_OWN_NAMESPACE,
    FIELD_OWN_POD,
    FIELD_OWN_INSTANCE,
    FIELD_OWN_HOST,
    SPAN_FIELDS,

    /* Of what lies around or within a span. */
    FIELD_SERVICE = SPAN_FIELDS, /* and then the other four of where it ran */
    FIELD_PROCESS_ID = FIELD_SERVICE + SPAN_FIELDS - FIELD_OWN_SERVICE,
    FIELD_KEY,
    FIELD_VALUE,
    FIELD_LINK_KIND,
    FIELD_LINK_TRACE,
    FIELD_LINK_SPAN,
    ALL_FIELDS
} span_field;

enum {
    MOST_FIELD_BYTES = 400 /* the rest of a value is dropped */
};

typedef struct span_draft {
    uint64_t present; /* a bit for each field */
    size_t sizes[ALL_FIELDS];
    char bytes[ALL_FIELDS][MOST_FIELD_BYTES];
    char name[2 * MOST_FIELD_BYTES + 1], peer[3 * MOST_FIELD_BYTES + 2],
        instance[2 * MOST_FIELD_BYTES + 1], detail[KK_FIT_MAX_NAME + 1];
} span_draft;

static inline bool draft_has(const span_draft *draft, span_field field) {
    return draft->present >> field & 1;
}

/* Empty if it is not there. */
static inline slice draft_text(const span_draft *draft, span_field field) {
    return (slice){draft->bytes[field], draft_has(draft, field) ? draft->sizes[field] : 0};
}

static inline void draft_drop(span_draft *draft, span_field field) {
    draft->present &= ~(UINT64_C(1) << field);
}

static inline void draft_drop_span(span_draft *draft) {
    draft->present &= UINT64_MAX << SPAN_FIELDS;
}

void draft_set(span_draft *draft, span_field field, slice value);

/* FIELD_NONE for an attribute that is of no use here. */
span_field field_of_attribute(slice key);

/* The same for an id however it is padded, in either case; 0 for an id of zeros, or none. */
uint64_t hash_of_id(slice id);

/* Fills in what a span lacks of where it ran, from the five fields at `first`. */
void place_span(const span_draft *draft, span_field first, kk_fit_span *placed);

/* The span borrows from the draft. Its service is empty unless the draft names one. */
kk_fit_span finish_draft(span_draft *draft);

#endif
