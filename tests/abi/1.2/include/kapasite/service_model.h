/** @file
 * The description of a whole service: **traffic** calls **operations**, which run in **pools**,
 * read **caches** and call each other.
 *
 * An operation waits for a worker of its pool, and holds it through all its steps. So a connection
 * pool is a pool, and a transaction is an operation that holds a connection while it calls others.
 *
 * **Ids.** The parts of each kind are numbered from 1, in the order they are added, and 0 is none.
 * A part may name one that has yet to be added.
 *
 * **Names.** A part may have a name, and so may be found by it. service_fields.h reads and sets
 * its fields by their names.
 *
 * **Errors.** The first refusal sticks, as a stream's error does: that call and all later ones give
 * 0, and so do calls with a NULL model. So add everything, then ask kk_service_check() once.
 *
 * Simulations and studies only read a model, so threads may share one that none of them changes.
 */
#ifndef KAPASITE_SERVICE_MODEL_H
#define KAPASITE_SERVICE_MODEL_H

#include <kapasite/service_change.h>
#include <kapasite/service_parts.h>
#include <kapasite/status.h>

/** A model of a service. */
typedef struct kk_service kk_service;

/** Makes an empty model, which the caller destroys. O(1).
 * @param allocator Copied; its simulations and reports use it too. NULL means malloc and free.
 * @param out Receives the model, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_service_create(const kapasite_allocator *allocator,
                                               kk_service **out);

/** Frees the model. Its simulations and reports live on. Cannot fail; O(parts). */
KAPASITE_API void kk_service_destroy(kk_service *service);

/** Makes a copy of a model, which the caller destroys. O(parts + samples + arrivals).
 * @param service A model that has refused nothing.
 * @param out Receives the copy, or NULL on failure.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_service_copy(const kk_service *service, kk_service **out);

/** Adds a copy of `pool`. O(1). @return Its id, or 0. */
KAPASITE_API uint32_t kk_service_add_pool(kk_service *service, const kk_service_pool *pool);

/** Adds a copy of `cache`. O(1). @return Its id, or 0. */
KAPASITE_API uint32_t kk_service_add_cache(kk_service *service, const kk_service_cache *cache);

/** Adds an operation with no steps yet. O(1). @return Its id, or 0. */
KAPASITE_API uint32_t kk_service_add_operation(kk_service *service,
                                               const kk_service_operation *operation);

/** Adds a copy of `step` to the end of an operation that has been added. O(samples).
 * @return Its number in that operation, from 1; or 0. That is not its id as a #KK_PART_STEP, which
 * counts all the model's steps, and which kk_service_next_step() gives.
 */
KAPASITE_API uint32_t kk_service_add_step(kk_service *service, uint32_t operation,
                                          const kk_service_step *step);

/** Adds a copy of `traffic`. O(mix + arrivals + samples). @return Its id, or 0. */
KAPASITE_API uint32_t kk_service_add_traffic(kk_service *service,
                                             const kk_service_traffic *traffic);

/** Adds a copy of `change`; up to #KK_MAX_CHANGES, in any order. O(1). @return Its id, or 0. */
KAPASITE_API uint32_t kk_service_add_change(kk_service *service, const kk_service_change *change);

/** Removes a change. Each later one's id falls by 1. O(changes).
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID.
 */
KAPASITE_API kapasite_status kk_service_remove_change(kk_service *service, uint32_t change);

/** How many parts of a #kk_part the model has, which is also the last id. O(1). */
KAPASITE_API uint32_t kk_service_count(const kk_service *service, uint32_t part);

/** The id, as a #KK_PART_STEP, of an operation's step that follows the one with id `step`; or of
 * its first, if `step` is 0. It is 0 past the last. O(1). */
KAPASITE_API uint32_t kk_service_next_step(const kk_service *service, uint32_t operation,
                                           uint32_t step);

/** Reads a part back, as the struct that added it, with its defaults filled in and without its
 * `options`. What it points to lasts until the model is changed or destroyed. O(1).
 * @param service The model.
 * @param part,id A #kk_part other than the whole service, and its id.
 * @param out,out_size Receive the struct, whose `struct_size` says how many bytes hold data.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID.
 */
KAPASITE_API kapasite_status kk_service_get_part(const kk_service *service, uint32_t part,
                                                 uint32_t id, void *out, size_t out_size);

/** The most bytes in a part's name. */
#define KK_MAX_NAME 200

/** Gives a traffic, an operation, a pool or a cache its name, which is copied. O(1).
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID if the part has a name already, if the name is empty,
 * or if another part of that kind has it; #KAPASITE_ERR_LIMIT past #KK_MAX_NAME;
 * #KAPASITE_ERR_NO_MEMORY, which sticks as a refusal does.
 */
KAPASITE_API kapasite_status kk_service_set_name(kk_service *service, uint32_t part, uint32_t id,
                                                 const char *name);

/** A part's name, which lasts until another part is named or the model is destroyed; NULL if it has
 * none. O(1). */
KAPASITE_API const char *kk_service_name(const kk_service *service, uint32_t part, uint32_t id);

/** The id of the part of that kind whose name is these `size` bytes; 0 if there is none. O(1). */
KAPASITE_API uint32_t kk_service_find(const kk_service *service, uint32_t part, const char *name,
                                      size_t size);

/** What is wrong with a model, and where. */
typedef struct kk_service_fault {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    int32_t status;       /**< The #kapasite_status that a simulation or a study would give. */
    uint32_t part;        /**< A #kk_part. */
    uint32_t id;          /**< The id that the part has, or would have had. */
    /** From 1, an operation's step or a traffic's entry of `mix`, `curve` or `arrivals`; else 0. */
    uint64_t item;
} kk_service_fault;

/** Says why `service` cannot be simulated: the first refusal, or else an id that names nothing,
 * operations that call each other in a circle, no traffic, or a limit that only the whole model
 * passes. A model that has set its "second" may not have closed clients that would be turned away
 * at once and never pause, since they would ask again every turn. O(parts + steps).
 * @param service The model.
 * @param out,out_size Receive the place, or zeros for a good model. `out` may be NULL.
 * @return NULL for a good model; else static text that starts with the wrong field and a colon. A
 * field of kk_call_options is named as if it were the step's or the traffic's own.
 */
KAPASITE_API const char *kk_service_check(const kk_service *service, kk_service_fault *out,
                                          size_t out_size);

#endif
