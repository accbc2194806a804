/* Tells probes and excluded routes from the rest, and makes few routes of many, by what the traffic
 * shows. Where a path goes on in many ways, each of them rare, as /users/ada and /users/bob do,
 * that segment becomes a star. What is still rare then becomes one route, which is a star alone. A
 * route that is seldom called but slow is not rare. */
#ifndef KAPASITE_FIT_MEASURE_ROUTES_H
#define KAPASITE_FIT_MEASURE_ROUTES_H

#include "core/names.h"

enum {
    KK_FIT_MOST_POOLS = 64,
    KK_PROBES_OF_POOL = KK_FIT_MOST_POOLS + 1, /* added to its id, for the tag of their routes */
    KK_FIT_MOST_ROUTES = 24                    /* of a pool, in a model */
};

#define KK_OTHER_ROUTES ((kk_text){"*", 1})

/* The KK_TIMED_ flags that a folded route gives its requests. `excluded` has the patterns. */
uint16_t kk_flags_of_route(const kapasite_names *excluded, kk_text route);

typedef struct kk_route_use {
    double count, time;
} kk_route_use;

/* Each route's tag is its pool's id, and pools are grouped apart. Replaces `routes` by at most
 * `most` for each pool, and the star; they are in order of their weight. Unless `most` is
 * KK_FIT_MOST_ROUTES, rare ones are kept while there is room. Returns the new id of each old route,
 * in the arena, or NULL. */
uint32_t *kk_group_routes(kapasite_arena *arena, kapasite_names *routes, const kk_route_use *uses,
                          size_t most);

#endif
