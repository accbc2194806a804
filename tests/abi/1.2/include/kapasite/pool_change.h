/** @file
 * Something that happens to a pool while it runs.
 *
 * Give changes in kk_pool_config::changes, where diagnosis, sizing and replication see them too, or
 * to kk_pool_sim_schedule(). Changes with the same time apply in the order given. Shrinking a limit
 * interrupts nothing.
 */
#ifndef KAPASITE_POOL_CHANGE_H
#define KAPASITE_POOL_CHANGE_H

#include <kapasite/export.h>
#include <kapasite/pool_duration.h>

/** The most changes waiting to apply: 2^20. */
#define KK_MAX_CHANGES 1048576

/** Values of kk_change::kind. A `value` has the range of the config's field, without 0. */
enum kk_change_kind {
    /** `value` is the new kk_pool_config::arrival_rate. The share of a paced gap that is still
     * owed is served at the new rate. After no arrivals, the first paced one is at this boundary.
     */
    KK_CHANGE_ARRIVAL_RATE = 1,
    /** No new request arrives until the next #KK_CHANGE_ARRIVAL_RATE. Retries go on. */
    KK_CHANGE_NO_ARRIVALS = 2,
    /** `value` is the new kk_pool_config::workers. */
    KK_CHANGE_WORKERS = 3,
    /** `value` is the new kk_pool_config::dependency_slots. */
    KK_CHANGE_DEPENDENCY_SLOTS = 4,
    /** The dependency takes any number of calls at once. */
    KK_CHANGE_UNLIMITED_SLOTS = 5,
    /** `value` is the new kk_pool_config::dependency_rate. The share of a token that is still owed
     * is earned at the new rate. Saved tokens are kept, up to what the new rate would have earned
     * since turn 0. After no limit, the first token is at this boundary. */
    KK_CHANGE_DEPENDENCY_RATE = 6,
    /** The dependency takes calls at any rate. */
    KK_CHANGE_UNLIMITED_RATE = 7,
    /** `duration` is the new kk_pool_config::call, for calls that have yet to start. */
    KK_CHANGE_CALL = 8,
    /** For `value` whole turns no call is admitted. Calls that have started finish. */
    KK_CHANGE_OUTAGE = 9
};

/** One change. A field that the kind does not use must be 0. */
typedef struct kk_change {
    uint32_t struct_size; /**< `sizeof(kk_change)`. */
    uint32_t flags;       /**< Must be 0. */
    uint32_t kind;        /**< A #kk_change_kind; required. */
    uint32_t target;      /**< Which request class or dependency; must be 0. */
    /** The boundary after this turn; 0 is the start. Up to #KK_MAX_TURNS. A change at or past the
     * run's end does nothing. */
    uint64_t time;
    double value;         /**< A rate, a count or a length, as the kind says. */
    kk_duration duration; /**< For #KK_CHANGE_CALL; copied with its samples. */
} kk_change;

/** Says why any simulation would refuse `change`. kk_pool_sim_schedule_check() also checks it
 * against one simulation. O(samples).
 * @return NULL for a good change; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kk_change_check(const kk_change *change);

#endif
