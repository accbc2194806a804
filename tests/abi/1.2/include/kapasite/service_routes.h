/** @file
 * Which of a model's operations a logged request stands for.
 *
 * A request's **route** is its method and path with the ids folded away, or else a label.
 */
#ifndef KAPASITE_SERVICE_ROUTES_H
#define KAPASITE_SERVICE_ROUTES_H

#include <kapasite/service_model.h>

/** The most bytes of a route, or of a name in a fit, that count. */
#define KK_FIT_MAX_NAME 160

/** Folds a request into its route: "get https://shop/item/7/?page=2" becomes "GET /item/{id}".
 * O(size).
 * @param text,size A method and a path, a path, or a label.
 * @param out,capacity Receive as many whole characters of the route as fit, and a terminator. All
 * of it fits in #KK_FIT_MAX_NAME + 1 bytes. `out` may be NULL if `capacity` is 0.
 * @return The whole route's length, as from snprintf(); 0 if `text` is NULL.
 */
KAPASITE_API size_t kk_route_fold(const char *text, size_t size, char *out, size_t capacity);

/** Says how well a route fits a pattern, where both are folded. Case is ignored, and so is a method
 * that only one of them has. In a pattern, a segment such as `{id}`, `:id`, `<id>` or `*` stands
 * for any one, a last segment of `**` for the rest, and `*` alone for every route. O(size).
 * @return 0 if it does not fit, or for a NULL pointer; else more for a more exact pattern.
 */
KAPASITE_API uint32_t kk_route_match(const char *pattern, const char *route);

/** Adds a copy of a pattern to the routes that an operation stands for. O(size).
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID; #KAPASITE_ERR_NO_MEMORY, which sticks as a refusal
 * does.
 */
KAPASITE_API kapasite_status kk_service_add_route(kk_service *service, uint32_t operation,
                                                  const char *pattern);

/** An operation's pattern number `index`, from 0, which lasts as long as the model; NULL past the
 * last. O(the model's patterns). */
KAPASITE_API const char *kk_service_route(const kk_service *service, uint32_t operation,
                                          uint64_t index);

/** Sorts requests into a model's operations. It remembers recent routes, so it is for one thread.
 */
typedef struct kk_router kk_router;

/** Bits of the `flags` of kk_router_create(). */
enum kk_router_flag {
    /** An operation that has no patterns, and that no other calls, stands for its own name: as a
     * label, or as the start of a path. If it is the only one that no other calls, it stands for
     * every request. */
    KK_ROUTER_BY_NAME = 1
};

/** Makes a router, which the caller destroys. It does not refer to the model. O(parts + patterns).
 * @param service The model, whose allocator it uses.
 * @param flags Bits of #kk_router_flag.
 * @param out Receives the router, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID; #KAPASITE_ERR_UNSUPPORTED; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_router_create(const kk_service *service, uint32_t flags,
                                              kk_router **out);

/** Frees the router. Cannot fail. */
KAPASITE_API void kk_router_destroy(kk_router *router);

/** The id of the operation whose pattern fits a request best, or 0 if none fits. `text` is as for
 * kk_route_fold(). O(size), and O(patterns) for a route that it has not seen lately. */
KAPASITE_API uint32_t kk_router_find(kk_router *router, const char *text, size_t size);

#endif
