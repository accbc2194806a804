/** @file
 * The parts of a service: pools, caches, the steps of operations, and traffic.
 *
 * Times are in turns and rates are per turn, with the ranges of pool_config.h. A field that a part
 * does not use must be 0.
 */
#ifndef KAPASITE_SERVICE_PARTS_H
#define KAPASITE_SERVICE_PARTS_H

#include <kapasite/pool_config.h>
#include <kapasite/service_autoscale.h>

/** The kinds of part. A kind and an id name one part of a model. */
enum kk_part {
    KK_PART_SERVICE = 0,   /**< The whole service, with id 0. Its figures are of all traffic. */
    KK_PART_TRAFFIC = 1,   /**< A kk_service_traffic. */
    KK_PART_OPERATION = 2, /**< A kk_service_operation. */
    KK_PART_POOL = 3,      /**< A kk_service_pool. */
    KK_PART_CACHE = 4,     /**< A kk_service_cache. */
    KK_PART_CHANGE = 5,    /**< A kk_service_change. It has no figures. */
    KK_PART_STEP = 6 /**< A kk_service_step, numbered through the whole model. It has no figures. */
};

/** Bits of kk_service_pool::flags. */
enum kk_service_pool_flag {
    /** A worker is held for #KK_STEP_WORK alone. An operation waits for one to start, and again
     * for each later stretch of work; no limit on the queue applies to those later waits. */
    KK_SERVICE_POOL_NONBLOCKING = 1,
    /** kk_service_pool::queue_limit is set. Without this the queue has no limit. */
    KK_SERVICE_POOL_QUEUE_LIMIT = 2,
    /** A free worker takes the newest attempt, not the oldest. */
    KK_SERVICE_POOL_LIFO = 4,
    /** An attempt whose caller has given up is dropped when its turn for a worker comes. */
    KK_SERVICE_POOL_DROP_ABANDONED = 8,
    /** All replicas take from one queue, to which `queue_limit` applies. One that has crashed or
     * hangs takes nothing. Not with `per` or a `balance`. */
    KK_SERVICE_POOL_SHARED_QUEUE = 16,
    /** Its autoscaler has a `behavior`, even if `scale_up` and `scale_down` are the defaults. */
    KK_SERVICE_POOL_BEHAVIOR = 32,
    /** It starts with the replicas that its autoscaler would have come to under the first turn's
     * traffic. Without this it starts with `replicas`, brought within the least and the most. */
    KK_SERVICE_POOL_SETTLED = 64,
    KK_SERVICE_POOL_WORK_SHARE = 128 /**< kk_service_pool::work_share is set. */
};

/** Values of kk_service_pool::balance. A replica's load is its attempts, queued or started. */
enum kk_balance {
    KK_BALANCE_ROUND_ROBIN = 0, /**< Each replica in turn. */
    KK_BALANCE_RANDOM = 1,      /**< Any replica, each as likely as another. */
    KK_BALANCE_LEAST_BUSY = 2,  /**< The least load; of equals, the one longest at that load. */
    KK_BALANCE_TWO_CHOICES = 3  /**< The lesser load of two different replicas, drawn at random. */
};

/** Workers, threads or connections. Each replica has its own queue and all of these limits.
 *
 * A replica is **ready** while it gets a share of the traffic. An attempt that finds none ready is
 * rejected, unless the queue is shared. A pool with `per` has no start-up, health checks or
 * autoscaler of its own. */
typedef struct kk_service_pool {
    uint32_t struct_size; /**< `sizeof(kk_service_pool)`. */
    uint32_t flags;       /**< Bits of #kk_service_pool_flag; none by default. */
    uint32_t balance;     /**< A #kk_balance; round robin by default. */
    /** A pool's id, to have one replica inside each of that pool's; 0 by default. A call goes to
     * the one that its nearest caller in that pool is in, and by `balance` if there is none. */
    uint32_t per;

    uint64_t workers; /**< Up to #KK_MAX_COUNT; 0 is no limit. */
    /** Up to #KK_MAX_COUNT; 0 is no limit. More work than there are cores shares them equally. */
    uint64_t cores;
    uint64_t replicas; /**< Up to #KK_MAX_REPLICAS; 0 means 1. Must be 0 with `per`. */
    /** With #KK_SERVICE_POOL_QUEUE_LIMIT, how many attempts may wait; 0 is no waiting room. */
    uint64_t queue_limit;
    /** An attempt that has waited this long leaves the queue and fails. 0 is for ever. */
    uint64_t max_wait;

    double rate;    /**< Operations started a turn; 0 is no limit. */
    uint64_t burst; /**< Starts that an idle replica saves up, up to #KK_MAX_COUNT; 0 means 4. */

    /** The universal scalability law's first term, from 0 to 1. While n of a replica's operations
     * are in a work or wait step, each runs `1 + contention (n - 1) + coherency n (n - 1)` times
     * slower. */
    double contention;
    double coherency; /**< Its second term, from 0 to 1. */

    /** The cores that #KK_METRIC_CPU is a share of, from 0.001 to 2^24; 0 means `cpu_limit`. */
    double cpu_request;
    /** A quota of cores, likewise; 0 is no limit. In each tenth of a second, work runs at full
     * speed until this many tenths of a second's work are done, and then all of it stops. */
    double cpu_limit;
    double cost;      /**< Of one replica for a month, in any currency; up to 2^48. */
    uint64_t startup; /**< From a replica's creation or restart until it can take requests. */

    /** From the end of one health check to the start of the next. With 0 there are none: a crash is
     * noticed at once, and a hang never. */
    uint64_t health_every;
    uint64_t health_timeout; /**< Until a check of a hung replica fails; 0 means 2 seconds. */
    uint64_t health_fall;    /**< Failures in a row that take a replica out; 0 means 3. */
    uint64_t health_rise;    /**< Passes in a row that bring it back; 0 means 2. */

    uint64_t autoscale_min;      /**< The least replicas; 0 means 1. */
    uint64_t autoscale_max;      /**< The most, up to #KK_MAX_REPLICAS; 0 is no autoscaler. */
    uint32_t autoscale_metric;   /**< A #kk_autoscale_metric; workers by default. */
    uint32_t reserved;           /**< Must be 0. */
    double autoscale_target;     /**< A share, or for a queue a count; 0 means 0.8. */
    kk_scaling_rules scale_up;   /**< The `scaleUp` of the autoscaler's `behavior`. */
    kk_scaling_rules scale_down; /**< Its `scaleDown`. */

    /** With #KK_SERVICE_POOL_WORK_SHARE, for measured times, which do not tell work from waiting:
     * only this share of each work step needs a core, and the rest is a wait. In an operation with
     * no work step, it is the share of each wait. Up to 1. 0 means that it is not known, and a
     * model is then refused if it gives the pool cores, or anything else that depends on work. */
    double work_share;
} kk_service_pool;

/** Bits of kk_service_cache::flags. */
enum kk_service_cache_flag {
    /** A miss on a key that is being loaded waits for that load, and shares its outcome. */
    KK_SERVICE_CACHE_SINGLE_FLIGHT = 1,
    /** It starts empty. Without this it starts as if the traffic had always been reading it. */
    KK_SERVICE_CACHE_COLD = 2
};

/** A real kb_ttl_store, and the keys that are read from it. */
typedef struct kk_service_cache {
    uint32_t struct_size; /**< `sizeof(kk_service_cache)`. */
    uint32_t flags;       /**< Bits of #kk_service_cache_flag; none by default. */
    /** A pool's id, to have one store in each of its replicas; 0 by default. A caller that is in
     * none of them reads one at random. */
    uint32_t per;
    uint32_t reserved; /**< Must be 0. */

    uint64_t keys; /**< How many keys there are, from 1 to #KK_MAX_CACHE_KEYS; required. */
    double zipf;   /**< Key k is read in proportion to `k^-zipf`. From 0, uniform, to 10. */
    uint64_t ttl;  /**< Up to #KK_MAX_TURNS; 0 is for ever. */
    /** Each TTL is cut by a uniform share of itself, from 0 up to this. From 0 to 1. */
    double ttl_jitter;
    uint64_t max_entries; /**< In each store; 0 is no limit. */
} kk_service_cache;

/** Bits of kk_call_options::flags. */
enum kk_call_flag {
    KK_CALL_OPTIONAL = 1,    /**< Its failure does not fail the caller. Not for traffic. */
    KK_CALL_CHANCE = 2,      /**< kk_call_options::chance is set. Not for traffic. */
    KK_CALL_RETRY_BUDGET = 4 /**< kk_call_options::retry_budget is set. */
};

/** How a step, or traffic, makes its calls. It has one budget and one breaker for all replicas. */
typedef struct kk_call_options {
    uint32_t struct_size; /**< `sizeof(kk_call_options)`. */
    uint32_t flags;       /**< Bits of #kk_call_flag; none by default. */

    /** Calls in a row, up to #KK_MAX_CALLS; 0 means 1. A fraction is rounded at random, which keeps
     * the mean. Not for traffic. */
    double times;
    /** With #KK_CALL_CHANCE, the chance that the calls are made at all, from 0 to 1. */
    double chance;

    kk_duration timeout;   /**< As in kk_pool_config. The callee runs on after it. */
    uint64_t retries;      /**< Further attempts after any failure, up to #KK_MAX_RETRIES. */
    kk_duration backoff;   /**< As in kk_pool_config. */
    double backoff_jitter; /**< As in kk_pool_config. Needs a `backoff`. */
    /** With #KK_CALL_RETRY_BUDGET, the retries that each call earns, from 0 to #KK_MAX_RETRIES. Up
     * to 10 are saved (or one call's earnings, if that is more), and a run starts with none. */
    double retry_budget;

    /** The breaker opens when at least this share of the last `breaker_window` attempts failed. Up
     * to 1; 0 is no breaker. While it is open, calls fail at once and are not retried. */
    double breaker_share;
    uint64_t breaker_window; /**< Up to #KK_MAX_BREAKER_WINDOW; 0 means 20. */
    /** How long it stays open, from 1 to #KK_MAX_TURNS; required with a breaker. Then one attempt
     * goes through, and another after each such pause, until one of them succeeds and closes it. */
    uint64_t breaker_pause;
} kk_call_options;

/** Values of kk_service_step::kind. */
enum kk_step_kind {
    KK_STEP_WORK = 1, /**< `duration` on a core. */
    KK_STEP_WAIT = 2, /**< `duration` that needs no core. */
    KK_STEP_CALL = 3, /**< Runs `operation`, and waits for it. */
    /** Draws a key and gets it from `cache`. On a miss it calls `operation`, unless that is 0, and
     * puts the key if all the calls that it made succeeded. */
    KK_STEP_CACHE = 4
};

/** Bits of kk_service_step::flags. */
enum kk_step_flag {
    /** This call starts together with the step before, which is a call too. Such a group ends with
     * its last call, or at the first failure; the others are then abandoned. */
    KK_STEP_PARALLEL = 1,
    /** This call is an alternative to the step before, which is a call too. One draw picks at most
     * one of such a group, each by its `chance`; the chances add up to at most 1.001. */
    KK_STEP_ALTERNATIVE = 2
};

/** One step of an operation. */
typedef struct kk_service_step {
    uint32_t struct_size; /**< `sizeof(kk_service_step)`. */
    uint32_t flags;       /**< Bits of #kk_step_flag; none by default. */
    uint32_t kind;        /**< A #kk_step_kind; required. */
    uint32_t operation;   /**< The id of the operation to call. */
    uint32_t cache;       /**< The id of the cache to read. */
    uint32_t reserved;    /**< Must be 0. */
    kk_duration duration; /**< Of work or a wait; copied with its samples. */

    const kk_call_options *options; /**< Of a call or a miss; copied. NULL for the defaults. */
    const void *reserved_pointer;   /**< Must be NULL. */
} kk_service_step;

/** Something that can be called. It waits for a worker, and holds it through all its steps. */
typedef struct kk_service_operation {
    uint32_t struct_size; /**< `sizeof(kk_service_operation)`. */
    uint32_t flags;       /**< Must be 0. */
    uint32_t pool;        /**< Its pool's id; 0 for something outside, with no limit. */
    uint32_t reserved;    /**< Must be 0. */
    double fails;         /**< The chance that it fails after its last step, from 0 to 1. */
} kk_service_operation;

/** Values of kk_service_traffic::kind. */
enum kk_traffic_kind {
    KK_TRAFFIC_POISSON = 0, /**< At random, at `rate`. */
    KK_TRAFFIC_PACED = 1,   /**< Evenly, at `rate`. */
    KK_TRAFFIC_CLOSED = 2,  /**< Each of `clients` thinks, sends a request, and waits for it. */
    KK_TRAFFIC_REPLAYED = 3 /**< At the times in `arrivals`, once. */
};

/** Bits of kk_service_traffic::flags. */
enum kk_service_traffic_flag {
    /** Closed clients begin with a whole `think`, so that a fixed one brings them in waves. Without
     * this each starts at a random point of its round, as if it had long been running. */
    KK_SERVICE_TRAFFIC_IN_STEP = 1,
    /** Health checks or scrapes. They do not grow when all traffic does, and each goes to a replica
     * at random, without taking a turn of the balancer. */
    KK_SERVICE_TRAFFIC_PROBE = 2
};

/** One operation's part of some traffic. This layout is frozen. */
typedef struct kk_mix_entry {
    uint32_t operation; /**< Its id. */
    uint32_t reserved;  /**< Must be 0. */
    double weight;      /**< Its share is this over the sum of the weights. From 0 to 2^64. */
} kk_mix_entry;

/** One request of replayed traffic. This layout is frozen. */
typedef struct kk_arrival {
    uint64_t time;      /**< Up to #KK_MAX_TURNS, and no earlier than the one before. */
    uint32_t operation; /**< Its id; 0 leaves it to the traffic's `operation` or `mix`. */
    uint32_t reserved;  /**< Must be 0. */
} kk_arrival;

/** One point of a **rate curve**. The rate is level before the first point, runs straight from each
 * to the next, and is level after the last. Two points with one time make a jump.
 *
 * A curve's **mean** is taken from turn 0 to its last point; if that leaves nothing, it is the last
 * rate. This layout is frozen. */
typedef struct kk_rate_point {
    uint64_t time; /**< Up to #KK_MAX_TURNS, and no earlier than the one before. */
    double rate;   /**< Requests a turn. */
} kk_rate_point;

/** Requests from outside. The operations that they call are the service's **endpoints**. */
typedef struct kk_service_traffic {
    uint32_t struct_size; /**< `sizeof(kk_service_traffic)`. */
    uint32_t flags;       /**< Bits of #kk_service_traffic_flag; none by default. */
    uint32_t kind;        /**< A #kk_traffic_kind; Poisson by default. */
    uint32_t operation;   /**< The id of the one operation to call; 0 with a `mix`. */

    /** Requests a turn, if Poisson or paced; 0 is none. With a `curve` it is the mean that the
     * whole curve is scaled to, and 0 means the curve's own. */
    double rate;
    uint64_t clients;  /**< If closed, from 1 to #KK_MAX_COUNT. */
    kk_duration think; /**< If closed, a client's pause before each request; 0 by default. */

    const kk_mix_entry *mix;    /**< The operations to draw from; copied. */
    size_t mix_count;           /**< Up to #KK_MAX_PARTS. */
    const kk_arrival *arrivals; /**< If replayed; copied. */
    size_t arrival_count;       /**< If replayed, from 1 to #KK_MAX_SAMPLES. */

    const kk_call_options *options; /**< Copied. NULL for the defaults. */
    const void *reserved_pointer;   /**< Must be NULL. */

    const kk_rate_point *curve; /**< If Poisson or paced, how the rate varies; copied. */
    size_t curve_count;         /**< Up to #KK_MAX_CURVE_POINTS; 0 for a level rate. */
} kk_service_traffic;

/** The most points in a rate curve: 2^20. */
#define KK_MAX_CURVE_POINTS 1048576

/** The most pools in a model, and likewise caches, operations and traffics. */
#define KK_MAX_PARTS 4096

/** The most steps in a model, over all its operations. */
#define KK_MAX_STEPS 65536

/** The most replicas in a model, over all its pools; and the most stores, over all its caches.
 * Those of a pool with an autoscaler or a rollout count twice. */
#define KK_MAX_REPLICAS 262144

/** The longest chain of calls below an endpoint. */
#define KK_MAX_CALL_DEPTH 128

/** The most attempts that one request could cause, if every call were made and retried: 2^24. */
#define KK_MAX_CALLS 16777216

/** The most keys in a cache: 2^40. */
#define KK_MAX_CACHE_KEYS UINT64_C(1099511627776)

/** The most attempts that a breaker remembers. */
#define KK_MAX_BREAKER_WINDOW 1024

#endif
