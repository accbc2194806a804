/* The seam between the studies and an engine. A study sees a model only as a **subject**: numbered
 * limits, numbered targets, a schedule, and two functions. `weigh` says what arithmetic knows, and
 * `run` simulates once. Both take a **variant**, which resizes or lifts limits and scales traffic.
 *
 * `run` is called on any thread, so it only reads the model. All times are in turns. */
#ifndef KAPASITE_STUDY_SUBJECT_H
#define KAPASITE_STUDY_SUBJECT_H

#include "model/profile.h"

#include <kapasite/pool_sizing.h>

#include <stdbool.h>

/* The first four have a capacity and a load. The rest can only be lifted. */
typedef enum kk_limit_kind {
    KK_LIMIT_WORKERS,
    KK_LIMIT_CORES,
    KK_LIMIT_SLOTS,
    KK_LIMIT_RATE,
    KK_LIMIT_OUTAGES,
    KK_LIMIT_RETRIES,  /* lifted, nothing is retried; "no limits" leaves it alone */
    KK_LIMIT_BLOCKING, /* lifted, calls hold no worker; likewise */
    KK_LIMIT_ABSENT    /* a number that this model has no use for */
} kk_limit_kind;

#define KK_AS_GIVEN UINT64_C(0)
#define KK_LIFTED UINT64_MAX

typedef struct kk_variant {
    /* For each limit: KK_AS_GIVEN, KK_LIFTED or, for workers, how many in each replica. The last
     * two also set aside its scheduled changes. */
    const uint64_t *sizes;
    /* Multiplies every arrival rate, scheduled ones too, and every number of clients, which is then
     * rounded, to at least 1. */
    double traffic;
} kk_variant;

/* One limit of one replica, if nothing waits and nothing is retried. */
typedef struct kk_load {
    double offered;  /* how many are held on average; for a rate, calls a turn */
    double capacity; /* in the same unit; 0 for no limit */
    kk_profile hold; /* how long each is held; for a rate, zeros */
    /* How many can wait before some are shed, roughly: the queue's limit, or the arrivals in a
     * longest wait. Only with `is_shed`. */
    double room;
    /* Less than `offered` may get here, or be served: this limit or one before it turns requests
     * away, or `offered` is a guess. If false, `offered` is a true lower bound, which vetoes. */
    bool is_shed;
    bool is_closed; /* part of `offered` is from closed clients, who slow down; no veto either */
} kk_load;

/* The whole model, as it stands at some turn. */
typedef struct kk_demand {
    double request_rate;  /* new requests a turn; for closed clients, about what the limits allow */
    double deciding_rate; /* the least of those on which a target turns; 0 if none does */
    double attempts;      /* that a request may make at most, with all its calls and retries */
    double cost;          /* of simulating a request, where one through a plain M/M/c pool is 1 */
    kk_profile request;   /* its latency if nothing waits */
    /* The longest time for which anything else remembers the start: a client's round, a TTL, a
     * cold cache's filling, all of a request's timeouts and backoffs. */
    double memory;
    double timeout; /* the longest that any attempt has; 0 if none has one */
    /* Where closed clients ask for more than a limit serves, are served in turn and never fail: the
     * mean wait that Little's law forces on them. Else 0. */
    double forced_wait;
    bool is_lifo;       /* some queue serves the newest first */
    bool is_retrograde; /* something does less in all as it takes on more */
    bool is_paced;      /* no arrivals are random */
    /* Loads under their capacities prove it steady: no retries, and nothing holds one limit while
     * it waits for another. When in doubt, false: the runs then decide. */
    bool loads_suffice;
    /* It is exactly M/M/c at the one limit with a capacity, so Erlang's formula holds. */
    bool is_erlang;
    /* Arrivals are open, and every request passes once through each limit, so that its wait can be
     * approximated, and its time without one does not depend on the traffic. */
    bool is_one_line;
    bool can_fail; /* with that: requests can time out, or be turned away */
} kk_demand;

/* A scheduled change. An outage, slow spell or flush is an upset, and anything else a setting. */
typedef struct kk_event {
    uint64_t at, until; /* equal, for a setting or a flush */
    bool is_upset;
} kk_event;

typedef struct kk_run_order {
    kk_variant variant;
    uint64_t turns, warmup_turns;
    uint64_t run;             /* added to the model's own run number */
    uint64_t row_turns;       /* for kk_outcome::pulse */
    size_t rows, watched_row; /* of the pulse; growth is judged from the end of the second on */
    uint64_t resample;        /* unless 0, the seed for kk_duration_resample() on each duration */
} kk_run_order;

/* All traffic, from turn 0 to the end of a row, warm-up included. */
typedef struct kk_pulse {
    double backlog; /* at that moment */
    double attempts, succeeded, failed, latency_sum;
} kk_pulse;

/* One queue, over the watched rows. */
typedef struct kk_trend {
    double growth, attempts;
} kk_trend;

typedef struct kk_usage {
    double held, peak; /* in one replica, on average and at most; lifted limits too */
    double share;      /* of its capacity; 0 with no limit */
} kk_usage;

/* One run against one target. */
typedef struct kk_score {
    double time;    /* kk_target_time(), with the overdue added to the times */
    double overdue; /* unfinished at the end, and already past the target's limit */
    double ended, failed_share;
} kk_score;

/* What a run measured after its warm-up, over all traffic. It starts as zeros. */
typedef struct kk_outcome {
    bool is_cut_short; /* at the backlog's cap */
    bool is_deadlocked;
    uint64_t turn; /* where it ended */
    double requests, attempts, completed, succeeded, failed, timed_out, rejected;
    double failed_share, goodput, backlog, backlog_growth; /* as in kk_pool_summary */
    double starved; /* waiting at the end since before the middle of the measured turns, in a queue
                     * that serves the newest first */
    double mean_in_flight, peak_in_flight, latency_mean, latency_p99;

    /* The study's arrays, which the run fills in. */
    kk_usage *usage;  /* for each limit */
    kk_trend *trends; /* likewise, with a pulse; left as zeros where the whole backlog tells it */
    kk_score *scores; /* for each target */
    double *figures;  /* the engine's own, or NULL if they are not wanted */
    /* NULL, or row i ends at turn (i + 1) * row_turns, for each such turn up to `turns`. */
    kk_pulse *pulse;

    kapasite_status status; /* the study's own */
} kk_outcome;

typedef struct kk_subject {
    const void *model;
    const kk_limit_kind *limits;
    const kk_pool_target *targets; /* read by kk_target_read(); what each is about is the model's */
    size_t limit_count, target_count, figure_count, event_count;
    size_t fewest_samples; /* of any duration that has samples; else 0 */
    bool can_deadlock;
    bool is_replay; /* a run is the whole of its traffic, so none can be too short */

    kk_event (*event)(const void *model, size_t index); /* in any order */
    /* With the settings changed up to and at `turn`, and no upset. `loads` start as zeros. */
    kk_demand (*weigh)(const void *model, kk_variant variant, uint64_t turn, kk_load *loads);
    /* KAPASITE_OK, also if cut short or deadlocked; or KAPASITE_ERR_NO_MEMORY. */
    kapasite_status (*run)(const void *model, const kk_run_order *order, kk_outcome *outcome);
} kk_subject;

#endif
