/* Where each format keeps what, as one table: their keys do not clash. Lists make no difference, so
 * a file may hold one document, one on each line, or a list of them. */
#ifndef COMMAND_READ_REQUESTS_SPANS_GRAMMAR_H
#define COMMAND_READ_REQUESTS_SPANS_GRAMMAR_H

#include "read/requests/spans/draft.h"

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

key_meaning meaning_of_key(span_place place, bool is_listed, span key);

/* The field that an attribute fills, in either place of attributes. */
span_field field_of_attribute_in(span_place place, span key);

#endif
