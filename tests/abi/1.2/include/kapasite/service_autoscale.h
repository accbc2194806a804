/** @file
 * A pool's autoscaler, which follows Kubernetes's HorizontalPodAutoscaler with its defaults.
 *
 * Every 15 seconds each replica's use is measured, and every 15 seconds the autoscaler decides from
 * the latest measurements; each run draws the phases of both. It asks for the replicas that would
 * bring the use to its target, unless that is within 10% already. Replicas that are not ready count
 * as idle when it scales up, and it scales down only as far as the most that it asked for in the
 * last 300 seconds. Without a `behavior`, one step up at most doubles the replicas, or reaches 4.
 *
 * Seconds follow from the model's "second"; see kk_service_set().
 */
#ifndef KAPASITE_SERVICE_AUTOSCALE_H
#define KAPASITE_SERVICE_AUTOSCALE_H

#include <stddef.h>
#include <stdint.h>

/** Values of kk_service_pool::autoscale_metric. */
enum kk_autoscale_metric {
    KK_METRIC_WORKERS = 0, /**< The share of a replica's `workers` that are busy. */
    KK_METRIC_CPU = 1,     /**< The cores that a replica uses, over its `cpu_request`. */
    KK_METRIC_QUEUE = 2    /**< The attempts that are queued, for each replica. */
};

/** Which of a pool's kk_scaling_rules is meant. */
enum kk_scaling_direction {
    KK_SCALING_UP = 0,  /**< kk_service_pool::scale_up. */
    KK_SCALING_DOWN = 1 /**< kk_service_pool::scale_down. */
};

/** Values of kk_scaling_policy::type. */
enum kk_scaling_policy_type {
    KK_POLICY_PODS = 0,   /**< So many replicas. */
    KK_POLICY_PERCENT = 1 /**< So many percent of the replicas at the period's start. */
};

/** The most that the replicas may change by in any period. This layout is frozen. */
typedef struct kk_scaling_policy {
    uint32_t type;           /**< A #kk_scaling_policy_type. */
    uint32_t value;          /**< From 1 to 2^31 - 1. */
    uint32_t period_seconds; /**< From 1 to 1800. */
    uint32_t reserved;       /**< Must be 0. */
} kk_scaling_policy;

/** Values of kk_scaling_rules::select. */
enum kk_scaling_select {
    KK_SELECT_MAX = 0,     /**< The policy that allows the greatest change applies. */
    KK_SELECT_MIN = 1,     /**< The one that allows the least. */
    KK_SELECT_DISABLED = 2 /**< There is no scaling in this direction. */
};

/** Bits of kk_scaling_rules::flags. */
enum kk_scaling_flag {
    KK_SCALING_WINDOW = 1,   /**< kk_scaling_rules::window_seconds is set. */
    KK_SCALING_TOLERANCE = 2 /**< kk_scaling_rules::tolerance is set. */
};

/** The `scaleUp` or the `scaleDown` of a `behavior`. All zeros is Kubernetes's defaults. This
 * layout is frozen; any later rule will be a field of the pool. */
typedef struct kk_scaling_rules {
    uint32_t select; /**< A #kk_scaling_select. */
    uint32_t flags;  /**< Bits of #kk_scaling_flag; none by default. */

    /** With #KK_SCALING_WINDOW, up to 3600; else 0 for scaling up, and 300 for scaling down. It
     * goes only as far as all that it asked for in this time agree. */
    uint64_t window_seconds;
    /** With #KK_SCALING_TOLERANCE, the share by which use may miss its target; else 0.1. */
    double tolerance;

    /** Copied. With none, each 15 seconds may add 4 replicas or 100%, or take away 100%. */
    const kk_scaling_policy *policies;
    size_t policy_count; /**< Up to #KK_MAX_POLICIES. */
} kk_scaling_rules;

/** The most policies for one direction. */
#define KK_MAX_POLICIES 64

#endif
