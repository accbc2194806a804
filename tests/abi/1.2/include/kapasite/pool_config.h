/** @file
 * The description of a pool, its traffic and its dependency. The fields describe request class 0
 * and dependency 0, the only ones in this release.
 */
#ifndef KAPASITE_POOL_CONFIG_H
#define KAPASITE_POOL_CONFIG_H

#include <kapasite/hooks.h>
#include <kapasite/pool_change.h>

/** The most workers, cores, clients or slots, and the largest burst: 2^24. */
#define KK_MAX_COUNT 16777216

/** The highest rate, 2^20 a turn. The lowest, other than 0, is one in #KK_MAX_TURNS. */
#define KK_MAX_RATE 1048576

/** The most retries of one request. */
#define KK_MAX_RETRIES 1000

/** Bits of kk_pool_config::flags. */
enum kk_pool_flag {
    /** The rules of the published model, in which taking a token costs a turn and unused tokens
     * lapse. It takes only `turns` (up to 2^32), `workers`, a paced `arrival_rate`, fixed whole
     * `work` and `call` of at least 1, `dependency_rate` and #KK_POOL_NONBLOCKING. */
    KK_POOL_REFERENCE_MODEL = 1,
    /** A worker is freed when its call starts, not when it ends. */
    KK_POOL_NONBLOCKING = 2,
    /** kk_pool_config::queue_limit is set. Without this the queue has no limit. */
    KK_POOL_QUEUE_LIMIT = 4,
    /** An attempt that timed out in the queue is dropped when its turn for a worker comes.
     * Without this it still runs. Needs a timeout. */
    KK_POOL_DROP_ABANDONED = 8,
    /** Each closed client starts at a random point of its round, as if it had long been running.
     * Without this all begin to think at turn 0, and with a fixed `think` they come in waves for
     * thousands of rounds. Needs a think time. */
    KK_POOL_STAGGERED = 16
};

/** Values of kk_pool_config::arrivals. */
enum kk_arrivals {
    KK_ARRIVALS_PACED = 0,   /**< Number k, from 0, joins at `floor(k / arrival_rate)`. */
    KK_ARRIVALS_POISSON = 1, /**< At random, `arrival_rate` a turn on average. */
    /** Each of `clients` thinks, sends one request, and waits until it succeeds or fails. */
    KK_ARRIVALS_CLOSED = 2
};

/** Values of kk_pool_config::queue_order. */
enum kk_queue_order {
    KK_QUEUE_FIFO = 0, /**< A free worker takes the oldest attempt. */
    KK_QUEUE_LIFO = 1  /**< A free worker takes the newest attempt. */
};

/** A simulation's settings. Only `struct_size`, `turns` and `workers` are required. */
typedef struct kk_pool_config {
    uint32_t struct_size; /**< `sizeof(kk_pool_config)`. */
    uint32_t flags;       /**< Bits of #kk_pool_flag; none by default. */
    uint32_t arrivals;    /**< A #kk_arrivals; paced by default. */
    uint32_t queue_order; /**< A #kk_queue_order; FIFO by default. */

    /** The run's length, with its warm-up. From 1 to #KK_MAX_TURNS. */
    uint64_t turns;
    /** The first turns, which the summary leaves out. Less than `turns`; 0 by default. */
    uint64_t warmup_turns;

    /** Requests a turn, up to #KK_MAX_RATE; 0 is none. Must be 0 with closed arrivals. */
    double arrival_rate;
    /** From 1 to #KK_MAX_COUNT with closed arrivals; else it must be 0. */
    uint64_t clients;
    /** A client's pause before each request; 0 by default. Only with closed arrivals. */
    kk_duration think;

    /** From 1 to #KK_MAX_COUNT. */
    uint64_t workers;
    /** How many workers can do local work at once, up to #KK_MAX_COUNT; 0 is no limit. */
    uint64_t cores;
    /** With #KK_POOL_QUEUE_LIMIT, how many attempts may wait for a worker: any number, and 0 is no
     * waiting room. Else it must be 0. */
    uint64_t queue_limit;
    /** A request's local work; 0 by default. */
    kk_duration work;

    /** A request's call to the dependency; 0 by default. */
    kk_duration call;
    /** Calls at once, up to #KK_MAX_COUNT; 0 is no limit. */
    uint64_t dependency_slots;
    /** Calls started a turn, up to #KK_MAX_RATE; 0 is no limit. */
    double dependency_rate;
    /** Tokens that an idle dependency saves up, up to #KK_MAX_COUNT; 0 means 4. It is allowed
     * without a `dependency_rate`, since a change can set one later. */
    uint64_t dependency_burst;

    /** How long a client waits for each attempt; a draw lasts at least a turn. All zeros is for
     * ever. */
    kk_duration timeout;
    /** Further attempts after a timeout or rejection, up to #KK_MAX_RETRIES; 0 by default. */
    uint64_t retries;
    /** Retry n waits a draw of this, times 2^(n-1); 0 by default. Needs `retries`. */
    kk_duration backoff;
    /** Each backoff is cut by a uniform share of itself, from 0 up to this. From 0 (the default)
     * to 1, which is "full jitter". Needs a `backoff`. */
    double backoff_jitter;

    /** A hard cap on the memory for attempts, queues and timers, past which the run ends with
     * #KAPASITE_ERR_LIMIT. From 4,096 bytes to 16 GiB; 0 means 256 MiB. */
    uint64_t max_backlog_bytes;

    /** Seeds the built-in generator. Any number; 0 by default. */
    uint64_t seed;
    /** Which of the seed's independent runs this is. Any number; 0 by default, and with `rng`. */
    uint64_t run;
    /** Replaces the built-in generator; NULL by default. Draws are taken ahead, in batches. */
    kapasite_rng_fn rng;
    void *rng_context; /**< Passed to `rng`. */

    const kk_change *changes; /**< Scheduled changes, in any order; copied. NULL by default. */
    size_t change_count;      /**< Up to #KK_MAX_CHANGES; 0 by default. */
    uint64_t change_size;     /**< `sizeof(kk_change)`, if there are any. */

    const kapasite_allocator *allocator; /**< Copied. NULL means malloc and free. */
    const void *reserved_pointer;        /**< Must be NULL. */
} kk_pool_config;

/** Says why kk_pool_sim_create() would refuse `config`. O(samples + changes).
 *
 * A `workers` of 0 is checked last, so this also says why kk_pool_size(), which allows it, refused.
 * @return NULL for a good config; else static text that starts with the wrong field. For one of
 * `changes`, that is a field of kk_change: call kk_change_check() on each to find which. One that
 * passes it can still be refused for its `kind`, by closed arrivals or the reference model.
 */
KAPASITE_API const char *kk_pool_config_check(const kk_pool_config *config);

#endif
