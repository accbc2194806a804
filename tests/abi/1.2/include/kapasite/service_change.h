/** @file
 * Something that happens to a service while it runs.
 *
 * Give changes to kk_service_add_change(), where studies see them too, or to
 * kk_service_sim_schedule(). Changes with the same time apply in the order given. Shrinking a limit
 * interrupts nothing.
 */
#ifndef KAPASITE_SERVICE_CHANGE_H
#define KAPASITE_SERVICE_CHANGE_H

#include <stdint.h>

/** Values of kk_service_change::kind. Those named SET set one field of a part to `value`, which has
 * that field's range, and where 0 means what it does in the part's struct. `INFINITY` lifts a
 * limit. The rest are **incidents**. */
enum kk_service_change_kind {
    /** A pool starts nothing until `until`. What it has started goes on. */
    KK_SERVICE_OUTAGE = 1,
    /** Until `until`, each work or wait step that starts in a pool's `replicas` takes `value` times
     * as long: above 0, up to 2^20. Spells that overlap multiply. */
    KK_SERVICE_SLOW = 2,
    KK_SERVICE_FLUSH = 3, /**< A cache is emptied. */

    /** Of Poisson or paced traffic. A curve keeps its shape, and from then on is scaled as if this
     * were its mean. */
    KK_SERVICE_SET_RATE = 4,
    KK_SERVICE_SET_CLIENTS = 5, /**< Of closed traffic. Spare clients leave before they send. */
    KK_SERVICE_SET_TIMEOUT = 6, /**< Of traffic: a fixed, whole number of turns. */
    KK_SERVICE_SET_RETRIES = 7, /**< Of traffic. */

    KK_SERVICE_SET_WORKERS = 8, /**< Of a pool. */
    KK_SERVICE_SET_CORES = 9,   /**< Of a pool. */
    /** Of a pool without `per`. A replica that is taken away finishes what it has. One that is
     * added has empty caches, and is ready after its `startup`. An autoscaler goes on from there.
     */
    KK_SERVICE_SET_REPLICAS = 10,
    KK_SERVICE_SET_QUEUE_LIMIT = 11, /**< Of a pool, for attempts yet to come. */
    KK_SERVICE_SET_MAX_WAIT = 12,    /**< Of a pool, for attempts yet to come. */
    KK_SERVICE_SET_POOL_RATE = 13,   /**< Of a pool. */

    KK_SERVICE_SET_TTL = 14,         /**< Of a cache, for keys yet to be put. */
    KK_SERVICE_SET_MAX_ENTRIES = 15, /**< Of a cache, which keeps what fits. */
    KK_SERVICE_SET_KEYS = 16,        /**< Of a cache. */
    KK_SERVICE_SET_ZIPF = 17,        /**< Of a cache. */

    /** A pool's `replicas` fail what they hold, and what they are sent until they stop being ready.
     * At `until` they start up again, with empty caches. Not for a pool with `per`. */
    KK_SERVICE_CRASH = 18,
    /** Until `until`, a pool's `replicas` start nothing, and nothing in them gets past the step
     * that it is in. One that is taken away meanwhile fails what it holds. Not for a pool with
     * `per`. */
    KK_SERVICE_HANG = 19,
    /** Every replica of a pool is replaced, as a Kubernetes Deployment does it. It has no `until`.
     * With `surge` and `unavailable` both 0, each is a quarter. Not for a pool with `per`. */
    KK_SERVICE_ROLLOUT = 20,

    KK_SERVICE_SET_AUTOSCALE_MIN = 21 /**< Of a pool with an autoscaler, up to its most. */
};

/** Some of a pool's replicas: a count, or else a share of them. This layout is frozen. */
typedef struct kk_portion {
    uint64_t count; /**< Up to #KK_MAX_REPLICAS. */
    double share;   /**< From 0 to 1. Must be 0 with a `count`. */
} kk_portion;

/** One change. A field that the kind does not use must be 0. */
typedef struct kk_service_change {
    uint32_t struct_size; /**< `sizeof(kk_service_change)`. */
    uint32_t flags;       /**< Must be 0. */
    uint32_t kind;        /**< A #kk_service_change_kind; required. */
    uint32_t target;      /**< The id of the pool, cache or traffic that the kind is about. */
    /** The boundary after this turn; 0 is the start. Up to #KK_MAX_TURNS. */
    uint64_t time;
    /** When it ends: after `time`, up to #KK_MAX_TURNS. 0 is never. A setting then gives way to the
     * latest one that is still in force, or else to the model's own value. Up to #KK_MAX_PARTS of a
     * model's settings may have an end; one given to kk_service_sim_schedule() may not. */
    uint64_t until;
    double value; /**< As the kind says. */

    /** Of a crash, a hang or a slow spell. It strikes sound replicas first, and the oldest of them;
     * a share is of those that have started, rounded up. 0 is the whole pool, with any to come. */
    kk_portion replicas;
    kk_portion surge;       /**< Of a rollout: how many more there may be; rounded up. */
    kk_portion unavailable; /**< Of a rollout: how many fewer may be ready; rounded down. */
} kk_service_change;

#endif
