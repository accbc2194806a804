/* The seam between the studies and an engine. A study sees a model only as a **subject**: pools
 * with limits, a schedule, the parts that it watches, and a few calls. `weigh` says what arithmetic
 * knows of it, and `run` simulates it once. The pool's engine shows itself as two pools, its
 * workers and its dependency. All times are in turns. */
#ifndef KAPASITE_STUDY_SUBJECT_H
#define KAPASITE_STUDY_SUBJECT_H

#include "model/profile.h"
#include "model/settings.h"
#include "sim/watch.h"

#include <kapasite/service_study.h>

/* A field of the model's table, and its value. An id of 0 is every part that has the field. */
typedef struct kk_setting {
    kk_field_ref at;
    double value;
} kk_setting;

/* The model with some fields set, and held so whatever its schedule says. */
typedef struct kk_variant {
    const kk_setting *settings;
    size_t count;
    double traffic; /* multiplies all of it */
    bool without_incidents;
} kk_variant;

#define KK_AS_IT_IS ((kk_variant){.traffic = 1})

/* Each pool has one limit of each kind. Their order is that of kk_service_cause. */
typedef enum kk_limit_kind {
    KK_LIMIT_WORKERS,
    KK_LIMIT_CORES,
    KK_LIMIT_RATE,
    KK_LIMIT_SLOWDOWN,
    KK_LIMIT_KINDS
} kk_limit_kind;

static inline size_t kk_limit_of(uint32_t pool, kk_limit_kind kind) {
    return (size_t)(pool - 1) * KK_LIMIT_KINDS + kind;
}

static inline uint32_t kk_pool_of_limit(size_t limit) {
    return (uint32_t)(limit / KK_LIMIT_KINDS) + 1;
}

static inline uint32_t kk_cause_of_limit(size_t limit) {
    return KK_CAUSE_WORKERS + (uint32_t)(limit % KK_LIMIT_KINDS);
}

/* Parts that share nothing are run apart, in up to so many groups, each at a speed of its own. */
enum {
    KK_MOST_GROUPS = 4
};

/* What one limit is asked for, over all its pool's replicas, if nothing waits and nothing is
 * retried. A rate is taken as one server, which each start holds for the gap between two. */
typedef struct kk_load {
    double offered;  /* how many are held on average */
    double sure;     /* the part of that which comes however much fails or is turned away */
    double capacity; /* of one replica; 0 for no limit */
    double replicas; /* under an autoscaler, those that it would come to */
    double most_replicas;
    kk_profile hold;          /* how long each is held */
    double brief, brief_hold; /* the part of `offered` whose holds are far shorter than the rest */
    double irregularity;      /* of its arrivals: 1 at random, and 0 evenly paced */
    double room;              /* how many may wait in a replica, or INFINITY */
    double patience;          /* the wait at which an attempt fails, or INFINITY */
    double round;             /* of the closed clients who reach it, if nothing waits; else 0 */
    double depth;             /* how many workers of other pools each waiting attempt holds */
    uint32_t group;
    bool is_pooled;   /* its replicas serve as if from one queue */
    bool takes_turns; /* they are sent its attempts in turn, which evens out their arrivals */
    bool is_lifo;
    bool is_quota;    /* its cores are a CPU limit */
    bool may_be_more; /* than `offered`: it is held while waiting for another limit, or retried */
    bool is_down;     /* in an outage, or lost */
    bool is_lost;     /* all its replicas have crashed or hang */
    bool is_autoscaled;
} kk_load;

typedef struct kk_group_demand {
    double rate;     /* requests a turn; for closed clients, about what the limits allow */
    double cost;     /* of simulating a turn, where a request through a plain M/M/c pool is 1 */
    double attempts; /* the most in a turn, with every call and retry */
    double reach;    /* as in kk_profile, of its slowest requests */
    double fill;     /* the cost of a lead-in that long */
    double memory;   /* how long its clients remember: a round, or timeouts and backoffs */
    double lag;     /* how much longer its caches or autoscalers need to follow what has happened */
    double fastest; /* the most that its autoscalers let the schedule's clock speed up; else 0 */
} kk_group_demand;

/* The whole model over some span, with each traffic at its highest rate there. */
typedef struct kk_demand {
    kk_group_demand groups[KK_MOST_GROUPS];
    kk_profile request; /* its latency if nothing waits */
    double timeout;     /* the longest that any attempt has; 0 if none has one, or under LIFO */
    double clients;
    double variation;      /* the logarithm of the most by which a rate differs within the span */
    double shortest_piece; /* of the rate's curve there */
    /* Loads under their capacities prove it steady: no retries, and nothing holds one limit while
     * it waits for another. When in doubt, false: the runs then decide. */
    bool loads_suffice;
    bool starts_empty; /* the model says so, and it must have no lead-in */
    bool is_elastic;   /* an autoscaler is at work, so no rate is too low to matter */
} kk_demand;

/* A moment of the schedule. An **upset** is trouble that passes, and has a start and an end. */
typedef struct kk_event {
    uint64_t at;
    uint32_t change;               /* as the model numbers them */
    bool starts_upset, ends_upset; /* both, for a flush; neither, for a lasting change */
    bool is_cancelled;             /* by the variant */
} kk_event;

/* A target's time, where that is exactly the wait at one M/M/c queue, and perhaps the service. */
typedef struct kk_formula {
    bool is_exact, has_service;
    uint32_t pool;
} kk_formula;

/* One of the what-ifs that a diagnosis may try. */
typedef struct kk_fix {
    uint32_t kind, id; /* as in kk_service_what_if, as is the next */
    double value;
    kk_variant variant;
    bool is_advisable; /* a team could do it, and it means something for this model */
} kk_fix;

/* An engine's totals since its first turn, over all traffic. */
typedef struct kk_totals {
    uint64_t turn;
    double backlog; /* at that moment */
    double attempts, succeeded, failed, latency;
    double work; /* in the unit of kk_group_demand::cost */
} kk_totals;

/* One pool's queue, at some moment. */
typedef struct kk_queue_state {
    double backlog, attempts;
} kk_queue_state;

/* How kk_drive() takes an engine through a run. */
typedef struct kk_controls {
    void (*lead_in)(void *engine, uint64_t turns, uint64_t with_all_traffic);
    /* Takes the schedule's clock from one time to another. False if the run has ended early. */
    bool (*advance)(void *engine, uint64_t from, uint64_t to, uint64_t speed, kk_totals *totals);
    /* These two may be NULL. The first adds `sign` times each pool's state, by its id less 1. The
     * second adds the ready replicas of each pool in kk_subject::elastic. */
    void (*add_queues)(const void *engine, kk_queue_state *queues, double sign);
    void (*add_replicas)(const void *engine, double *replicas);
} kk_controls;

/* One run: what it is to be, and what it found. */
typedef struct kk_run {
    kk_variant variant;
    uint64_t turns, warmup_turns;
    uint64_t number;   /* added to the model's own run number */
    uint64_t resample; /* unless 0, the seed for kk_duration_resample() on each duration */
    size_t groups;     /* 1 if all are to be run together */
    kk_watch *watches; /* one for each of the subject's targets, to be put on its part */

    double
        *figures;  /* the engine's own, which start with kk_figures_set()'s of the whole; or NULL */
    double *usage; /* for each limit, the share that was used; NULL where `figures` is */
    double starved; /* waiting since before the middle of the run, while later ones are served */
    bool is_cut_short, is_deadlocked;

    struct kk_lane *lane; /* kk_drive()'s, as are the next two */
    const struct kk_run_plan *plan;
    size_t elastic_count;
    uint64_t middle; /* the turn at the middle of the measured time, for the latest group */
} kk_run;

struct kk_study;

typedef struct kk_subject {
    void *model;
    uint32_t pools;
    size_t groups, figure_count;
    kk_event *events; /* in order of time */
    size_t event_count;

    /* The goal's targets, with their defaults filled in. After them, up to `watch_count`, come the
     * traffics and endpoints that can fail, with no limit on their time. */
    const kk_service_target *targets;
    size_t target_count, watch_count;

    const kk_fix *fixes; /* those that are not about a limit's size */
    size_t fix_count;
    const uint32_t *elastic; /* the pools whose ready replicas only a run can tell */
    size_t elastic_count;

    double second;           /* in turns; 0 if the model does not say */
    size_t fewest_samples;   /* of any duration that has samples; else 0 */
    uint32_t incidents_pool; /* the pool that the last incident strikes, or 0 */
    bool has_incidents;
    bool
        is_pool; /* then both its pools are suspects, and lifting its dependency ends the outages */
    bool is_closed;    /* all its traffic is */
    bool can_collapse; /* by retries, a deadlock, or a crowd that slows it for good */
    bool is_thinnable; /* with no limits, its times do not depend on how much traffic there is */

    /* Sets `groups` anew. With no limits, traffics that share a pool are apart too. May be NULL. */
    void (*regroup)(struct kk_study *study, bool has_no_limits);

    /* The arithmetic walks through the schedule, on one thread. `begin` starts at time 0, marks
     * the events that the variant cancels, and returns until when the rate follows a curve or a
     * replay. `apply` makes an event happen. */
    uint64_t (*begin)(void *model, kk_variant variant, bool *is_replay);
    void (*apply)(void *model, kk_event event);
    /* Over a span with no event in it. `loads` start as zeros. */
    kk_demand (*weigh)(void *model, uint64_t from, uint64_t to, kk_load *loads);

    /* The next three are about what was last weighed. This one gives the loads again, as they are
     * if each pool, by its id less 1, makes its attempts wait so long. */
    void (*delay)(void *model, const kk_profile *waits, kk_load *loads);
    /* How many waits at each pool are part of one of a target's times. `visits` start as zeros. */
    void (*visits)(void *model, const kk_service_target *target, double *visits);
    kk_formula (*formula)(const void *model, const kk_service_target *target);

    /* On any thread, so it only reads the model. For each group it makes an engine, and hands that
     * to kk_drive(). KAPASITE_OK, also if cut short or deadlocked; or KAPASITE_ERR_NO_MEMORY. */
    kapasite_status (*run)(const void *model, kk_run *run);
} kk_subject;

static inline size_t kk_limits_in(const kk_subject *subject) {
    return (size_t)subject->pools * KK_LIMIT_KINDS;
}

#endif
