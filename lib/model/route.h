/* The text of routes. See kk_route_fold() and kk_route_match(). */
#ifndef KAPASITE_MODEL_ROUTE_H
#define KAPASITE_MODEL_ROUTE_H

#include <kapasite/service_routes.h>
#include <kapasite/text.h>

#include <stdbool.h>

typedef struct kk_route_buffer {
    char bytes[KK_FIT_MAX_NAME + 1];
} kk_route_buffer;

/* It is in the buffer, with a terminator. */
kk_text kk_route_folded(kk_text text, kk_route_buffer *buffer);

/* At most `most` bytes of `text`, without half a character at the end. Its data is never NULL. */
kk_text kk_text_cut(kk_text text, size_t most);

/* Finds the segment that follows slash number `depth`, from 1, of a folded route. False if it has
 * no such slash, or is a label and no path. */
bool kk_route_segment(kk_text route, uint32_t depth, size_t *start, size_t *end);

#endif
