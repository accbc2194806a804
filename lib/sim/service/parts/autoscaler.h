/* The decisions of Kubernetes's HorizontalPodAutoscaler, as of its release 1.34, from what it has
 * been told of the replicas. It knows nothing of a run. Times are in seconds.
 *
 * Each rounding is Kubernetes's own, since one replica more or less often hangs on it. */
#ifndef KAPASITE_SIM_SERVICE_PARTS_AUTOSCALER_H
#define KAPASITE_SIM_SERVICE_PARTS_AUTOSCALER_H

#include "model/parts.h"

/* A decision comes 15 seconds after the last one ended, so the two periods drift apart. */
#define KK_SAMPLE_SECONDS 15.0
#define KK_DECISION_SECONDS 15.01

/* Enough for the longest window, and the longest policy. */
enum {
    KK_KEPT_RECOMMENDATIONS = 256,
    KK_KEPT_SCALINGS = 128
};

/* One replica, as the autoscaler sees it. */
typedef struct kk_pod {
    bool is_starting, has_sample;
    double created_at, ready_at, sampled_at;
    double used; /* its busy workers or cores, on average over the sample */
} kk_pod;

/* What it has been told of them all. Start with zeros. */
typedef struct kk_metrics {
    uint64_t measured, unready, missing;
    double thousandths; /* used by the measured ones together */
    double queued;      /* for KK_METRIC_QUEUE, which needs nothing else */
} kk_metrics;

void kk_metrics_add(kk_metrics *metrics, const kk_pod *pod, double now);

typedef struct kk_dated_count {
    double time;
    uint64_t count;
} kk_dated_count;

/* The replicas that it has added, or has taken away. */
typedef struct kk_scalings {
    kk_dated_count of[KK_KEPT_SCALINGS];
    size_t count;
} kk_scalings;

typedef struct kk_autoscaler {
    bool has_behavior;
    kk_dated_count recommendations[KK_KEPT_RECOMMENDATIONS]; /* a ring */
    uint64_t recommended;                                    /* how many there have been */
    kk_scalings added, removed;
} kk_autoscaler;

void kk_autoscaler_start(kk_autoscaler *scaler, const kk_service_pool *pool, uint64_t replicas,
                         double now);

/* How many replicas the pool is to have in place of `current`. */
uint64_t kk_autoscaler_decide(kk_autoscaler *scaler, const kk_service_pool *pool,
                              const kk_metrics *metrics, uint64_t current, double now);

/* What one replica uses when it is fully used: its workers, or its request of cores. */
static inline double kk_full_use(const kk_service_pool *pool) {
    return pool->autoscale_metric == KK_METRIC_CPU ? kk_cpu_request_of(pool)
                                                   : (double)pool->workers;
}

#endif
