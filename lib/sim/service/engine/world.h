/* The state of one run of a service; service_sim.h has the rules that it follows.
 *
 * The model is laid out once as **live** parts that point at each other. What moves through them is
 * the **task**: a call, together with its current attempt. A retry, or the next call in a row, uses
 * the same task again. When a caller gives up, the call moves to a new task, and the old one runs
 * on as an attempt alone.
 *
 * Nothing recurses while tasks move. Whatever an event lets go on joins the **agenda**, which is
 * worked through in order before the next event. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_WORLD_H
#define KAPASITE_SIM_SERVICE_ENGINE_WORLD_H

#include "sim/arrivals.h"
#include "sim/clock.h"
#include "sim/limiter.h"
#include "sim/service/parts/autoscaler.h"
#include "sim/service/parts/breaker.h"
#include "sim/service/parts/calendar.h"
#include "sim/service/parts/gauges.h"
#include "sim/service/parts/load_order.h"
#include "sim/service/plan.h"
#include "sim/service/popularity.h"
#include "sim/slab.h"
#include "sim/watch.h"

#include <kapasite/ttl_store.h>

typedef struct kk_task kk_task;
typedef struct kk_world kk_world;
typedef struct kk_live_pool kk_live_pool;
typedef struct kk_live_operation kk_live_operation;
typedef struct kk_live_recording kk_live_recording;
typedef struct kk_live_step kk_live_step;
typedef struct kk_live_traffic kk_live_traffic;

/* A duration. One that is fixed and whole needs no sampler. */
typedef struct kk_lengths {
    kk_sampler *sampler;
    uint64_t fixed;
} kk_lengths;

static inline uint64_t kk_next_length(const kk_lengths *lengths) {
    return lengths->sampler != NULL ? kk_sampler_draw(lengths->sampler) : lengths->fixed;
}

/* Tasks in order, linked through themselves. A task is in at most one. */
typedef struct kk_task_list {
    kk_task *first, *last;
} kk_task_list;

/* The next four are for sharing.h. */
typedef struct kk_progress {
    kk_timers steps; /* due at the bits of a double, which sort as it does */
    double made, speed;
} kk_progress;

/* Linux's limit on CPU: so many turns of work in each period, and then none until the next. */
typedef struct kk_quota {
    double allowance; /* for each period; 0 is no limit */
    double left; /* of this one. A turn is not split, so it may go below 0, and is then owed. */
    uint64_t period, period_end;
    bool is_spent;
    bool has_worked, has_stopped; /* in this period */
} kk_quota;

/* The periods in which a pool's replicas had work, and those of them in which it was stopped. */
typedef struct kk_throttling {
    uint64_t periods, stopped;
} kk_throttling;

typedef struct kk_sharing {
    kk_progress of[2]; /* waits, then work */
    uint64_t since;
    uint64_t busy_cores;
    uint64_t held_up;  /* its steps, less the whole steps' worth of progress that they make */
    kk_level off_core; /* its work steps, less `busy_cores` */
    kk_quota quota;
    kk_throttling *throttling; /* its pool's */
} kk_sharing;

#define KK_NO_SHARING ((kk_sharing){.of = {{.steps = KK_NO_TIMERS}, {.steps = KK_NO_TIMERS}}})

/* Why a replica starts nothing. */
enum kk_replica_obstacle {
    KK_IN_OUTAGE = 1,
    KK_HUNG = 2,      /* nothing in it goes on */
    KK_DOWN = 4,      /* it holds nothing, and refuses all that it is sent */
    KK_NO_REPLICA = 8 /* it is a pool's `front` */
};

/* The product of the slow spells under way. */
typedef struct kk_slowness {
    uint64_t spells;
    double fraction; /* with the next, the product, which no double might hold */
    int64_t exponent;
    double factor; /* the same, within 2^-100 and 2^100; unset while there is no spell */
} kk_slowness;

/* A place for one replica of a pool. Replicas come and go, and a place is used again. Between
 * events:
 *
 *     rank.load == queued + its attempts that have started
 *     queued == 0, if it has a free worker, a token and no obstacle
 *     rank.load == 0, if it is down */
typedef struct kk_replica {
    kk_rank rank; /* first, so that a rank is its replica */
    kk_live_pool *pool;
    uint32_t obstacles;
    bool is_ready;
    bool pulls;             /* it takes from its pool's shared queue */
    bool is_idle;           /* it is in its pool's list of those that might take more */
    uint64_t queued;        /* the length of `queue` */
    kk_limiter *limiter;    /* NULL until its pool has a rate */
    kk_level held, working; /* workers, and attempts in a work step */
    kk_task_list resuming, queue;
    kk_sharing *sharing; /* NULL until its pool has cores, a quota or a slowdown */
    kk_timer token_alarm;
    kk_calendar_entry sharing_alarm;
    kk_task_list hung;    /* the attempts that would have gone on */
    kk_slowness slowness; /* of the spells that struck it, apart from its whole pool's */
    struct kk_replica *next_idle;

    /* For the search for a deadlock. */
    uint64_t stuck_workers;
    bool is_stuck, is_awaited;
} kk_replica;

typedef enum kk_life {
    KK_ABSENT, /* never made, or taken away; it may still be finishing its attempts */
    KK_STARTING,
    KK_RUNNING,
    KK_CRASHED
} kk_life;

/* One replica's life. Its times are on the schedule's clock. */
typedef struct kk_member {
    kk_life life;
    uint64_t serial;                   /* tells it from the others that have had its place */
    bool is_old;                       /* a rollout has begun since it was made */
    struct kk_member *earlier, *later; /* in its group */
    uint64_t runs_at;                  /* while it starts */
    uint32_t crashes, hangs;           /* under way, apart from its whole fleet's */

    bool is_ready, has_been_ready;
    uint32_t place_in_ready;

    /* Checks are simulated only while they may change whether it is ready. */
    uint64_t check_at;        /* KK_NEVER if none is to come */
    bool is_being_checked;    /* and hangs, so that the check times out at `check_at` */
    uint64_t contrary_checks; /* in a row: failures if it is ready, and else passes */

    kk_pod pod;
    uint64_t use_at_sample; /* the integral of what the autoscaler measures */
} kk_member;

/* Members in the order that they joined it. */
typedef struct kk_member_group {
    kk_member *first, *last;
    uint32_t count;
} kk_member_group;

/* The replicas of a pool, together with those of the pools that are `per` it: its **family**. A
 * replica has one index in all of them.
 *
 *     ready_count <= alive_count <= places, and alive_count == desired outside a rollout */
typedef struct kk_fleet {
    kk_live_pool *host;
    kk_member *members; /* by index */
    uint32_t used;      /* the places that have ever had a member */
    uint32_t *ready;    /* indices, for the balancer */
    uint32_t ready_count, alive_count, desired;
    kk_member_group alive[2][2]; /* by whether they are old, and whether they are ready */
    kk_member_group taken_away;
    uint32_t crashes, hangs; /* under way, of the whole pool */
    uint64_t serial;
    kk_portion surge, unavailable; /* of the latest rollout */
    bool is_review_due;
    kapasite_random random;

    kk_autoscaler *autoscaler; /* or NULL */
    uint64_t sampled_turn;
    double queued_at_sample;
    double smoothed_use; /* of all its sampled replicas together */
    bool has_sample;
} kk_fleet;

static inline bool kk_is_rolling_out(const kk_fleet *fleet) {
    return fleet->alive[true][false].count + fleet->alive[true][true].count != 0;
}

/* What a pool has offered and used since turn 0, over all its replicas. */
typedef struct kk_pool_totals {
    double workers, cores, tokens;
    double ready, paid_for; /* turns of replicas */
    kapasite_wide busy_cores, held_up;
    uint64_t tokens_taken, held_up_now;
    kk_throttling throttling;
} kk_pool_totals;

struct kk_live_pool {
    kk_replica *only; /* where every attempt goes, if there is no choice; else NULL */
    kk_replica *replicas;
    const uint32_t *ready;  /* its fleet's */
    uint32_t count, places; /* of replicas: the ready ones, and the most that there can be */
    uint64_t workers;       /* UINT64_MAX for no limit */
    uint64_t slow_spells;   /* under way, in all of it or in some replicas */
    bool takes_turns;       /* it has several ready replicas, and plain round robin */
    bool blocks, shares_work, shares_waits;
    bool is_in_family; /* it has `per`, or something has it as its `per` */
    uint32_t host, next_in_turn;
    kk_joint_peaks joint;
    kk_service_pool settings;

    kk_load_order load_order;
    kapasite_random random;

    /* It stands for the balancer. It holds the shared queue, or refuses what finds no replica. */
    kk_replica front;
    kk_replica *first_idle, *last_idle;

    kk_fleet *fleet;
    kk_live_pool *next_in_family; /* from the host */
    kk_live_operation *first_operation;
    uint64_t outages;         /* under way */
    uint64_t reliefs_to_come; /* changes that could end a deadlock in it */
    kk_slowness slowness;

    kk_level busy_cores, held_up;  /* the sums of those of kk_sharing */
    uint32_t paid_for, hung_aside; /* replicas that are alive; that hang, and are not ready */
    uint64_t changed_at, integrated_at;
    kk_pool_totals at_change, total, start[KK_PERIODS];
    uint32_t most_ready[KK_PERIODS];
    bool is_deadlocked;
    kk_watch *watches[KK_MEASURES];
};

typedef struct kk_cache_counts {
    uint64_t gets, misses, loads, evictions;
    uint64_t puts; /* of loads that succeeded */
} kk_cache_counts;

/* The entries that a cache is taken to have held when it was put in its steady state. They are in
 * no store; see caches.c. */
typedef struct kk_warm_entries {
    bool *is_in;     /* by store */
    uint32_t stores; /* how many have them; 0 once none is left */
    kk_service_cache settings;
    kk_occupancy occupancy;
    uint64_t seed, since;
    uint64_t puts_to_review; /* until the next look at how much room is left for them */
} kk_warm_entries;

/* When a cache was last disturbed, or known to be in its steady state. */
typedef struct kk_cache_mark {
    uint64_t turn, time;
    kk_cache_counts counts;
    double get_rate; /* at each store, in the last steady state */
    double memory;   /* how long it takes to come to another */
    bool is_disturbed;
} kk_cache_mark;

typedef struct kk_live_cache {
    kk_world *world;
    kk_service_cache settings;
    kk_popularity popularity;
    const kk_live_pool *pool; /* that it has a store in each replica of; pool 0 has one replica */
    kb_ttl_store **stores;    /* each NULL until it is needed */
    kapasite_random random;
    kk_cache_counts total, start[KK_PERIODS];
    kk_warm_entries warm;
    kk_cache_mark mark;
} kk_live_cache;

/* The fields of a kk_time_part. */
typedef enum kk_use {
    KK_USE_QUEUED,
    KK_USE_SERVED,
    KK_USE_BACKOFF,
    KK_USE_JOINED,
    KK_USES
} kk_use;

typedef struct kk_account {
    double turns[KK_USES];
} kk_account;

/* Where calls are made from: a step, or a traffic. */
typedef struct kk_site {
    kk_live_traffic *traffic; /* or NULL */
    kk_gauges *gauges;        /* of the traffic, or of the step's operation */
    bool shows_attempts;      /* in its own gauges, as well as in their operations' */
    uint32_t whole_times;     /* its `times`, or 0 if that has a fraction */
    bool has_timeout;
    bool is_probe_traffic; /* which takes no turn at a balancer */
    bool is_parallel;      /* it is one of a group of several */
    kk_breaker *breaker;
    const kk_live_operation *last_endpoint; /* whose account was looked up last */
    kk_account *last_account;
    kk_lengths timeout, backoff;
    kk_call_options call;
    double saved_retries;
    kapasite_random choices, jitter;

    /* Since the warm-up, the time that its attempts lost in their own queues, and in those below.
     */
    double lost_at_callee, lost_below;
} kk_site;

enum {
    KK_STEP_END = 0, /* follows an operation's last step */
    /* See guides.h. */
    KK_STEP_DIVIDE = KK_STEP_CACHE + 1,
    KK_STEP_BEGIN_RUN,
    KK_STEP_FOLLOW_RUN
};

struct kk_live_step {
    uint32_t kind;
    bool is_nonblocking; /* as its pool is */
    bool is_choice;      /* it begins a group of alternatives */
    bool is_guided;      /* its length is in the task */
    kk_live_step *next;  /* the step after its group */
    kk_lengths lengths;
    kk_live_operation *callee;
    kk_live_cache *cache;
    kk_site *site;          /* with a callee */
    double work_share;      /* if it is guided */
    kapasite_random random; /* for keys, and for rounding in a slow spell */
};

/* A step that a recording names. */
typedef struct kk_guided_step {
    kk_live_step *live;
    double scale; /* of recorded lengths; below 0 where the step's own duration is drawn */
} kk_guided_step;

struct kk_live_recording {
    kk_recording recorded;
    kk_guided_step *steps; /* by number */
    kk_live_step *last_guide;
    uint32_t *shuffled; /* the runs that have yet to be drawn, each + 1; 0 for one in its place */
    uint32_t undrawn;
    kapasite_random random;
};

struct kk_live_operation {
    kk_live_pool *pool;
    kk_live_step *steps;
    uint32_t id, height;
    uint64_t fails;        /* the chance, out of 2^53 */
    kk_account *account;   /* its own as an endpoint, or NULL */
    double ended_requests; /* as an endpoint, since the warm-up */
    double lost_below;     /* by its attempts since then, in the queues of others */
    kk_live_operation *next_in_pool;
    double reach; /* as in kk_profile, of its latency if nothing waits */
    kk_watch *watches[KK_MEASURES], *endpoint_watches;
    kk_live_recording *recording; /* or NULL */
    kk_gauges gauges;
    kapasite_random random; /* for its failures */
};

struct kk_live_traffic {
    kk_site site;
    kk_model_traffic settings;
    kk_live_operation *operation; /* NULL with a mix */
    kk_choice *mix;
    kk_lengths think;
    double request_time; /* on average, if nothing waits */
    uint64_t present;    /* clients, among them those who are to leave */
    size_t replayed;
    double share; /* of its requests that are sent: 1, except in a lead-in */
    kk_watch *watches[KK_MEASURES];
    kk_gauges gauges;
    kk_arrival_clock clock; /* its `next_due` serves a replay too */
};

typedef enum kk_task_state {
    KK_TASK_FREE,
    KK_TASK_BACKING_OFF,
    /* On the agenda: */
    KK_TASK_BROKEN,  /* a breaker failed the call */
    KK_TASK_REFUSED, /* the attempt was rejected */
    KK_TASK_FAILING, /* one of its calls failed */
    KK_TASK_READY,   /* to go on at `step` */
    /* Waiting: */
    KK_TASK_QUEUED,
    KK_TASK_RESUMING,
    KK_TASK_SERVED, /* in a work or wait step */
    KK_TASK_CALLING,
    KK_TASK_JOINED, /* for another's load */
    KK_TASK_HUNG    /* for its replica's hang to end */
} kk_task_state;

/* The part of a task that outlasts an attempt. */
typedef struct kk_call {
    kk_site *site;
    kk_live_operation *operation;
    kk_task *caller; /* NULL for a request, and once abandoned */
    const kk_live_operation *endpoint;
    const kk_recorded_step *recorded; /* the entry of the caller's run that made it, or NULL */
    kk_account *account;              /* NULL once no request waits for it */
    uint64_t born, lost;              /* `lost` is its attempts' time in any queue */
    uint32_t calls_left, retries;
    uint32_t notes;    /* see ledger.h */
    bool is_tentative; /* it is under a parallel group, so its time may not count */
    bool has_failed;   /* one of its optional calls in a row */
} kk_call;

struct kk_task {
    kk_calendar_entry step_end; /* first, so that an entry is its task */
    kk_task *next, *previous;
    uint32_t index;
    kk_task_state state;
    bool is_abandoned, is_probe, holds_worker;
    bool hung_while_failing;
    kk_call call;

    kk_live_step *step;
    kk_replica *replica;
    kk_replica *home;        /* its own or its nearest caller's, in a pool that is in a family */
    kk_task *callees;        /* the newest */
    kk_task *older, *newer;  /* among its caller's callees */
    uint64_t arrived, since; /* `since` is when it came to its state */
    uint64_t queued, served, lost_below;
    uint64_t timeout, max_wait; /* the stamps of those timers; 0 for none */

    const kk_recorded_step *entry; /* the next of its recorded run */
    uint64_t lengths[2];           /* of the guided steps that come next */

    /* In a cache step. */
    uint64_t key;
    uint32_t store;
    bool leads_load;
    union {
        kk_task *leader;    /* if joined */
        kk_task *followers; /* else: the last of a ring */
    };
};

typedef struct kk_victim {
    uint32_t index;
    uint64_t serial;
} kk_victim;

/* A change, and the replicas that it struck while it lasts. */
typedef struct kk_scheduled {
    kk_service_change change;
    kk_victim *victims;
    uint32_t victim_count;
} kk_scheduled;

/* What a timer of `changes` is for, in the order that they take on a boundary. Spells end after the
 * other changes, so that nothing slips between one outage and the next. */
typedef enum kk_event_kind {
    KK_EVENT_CHANGE, /* of an entry of the schedule, as is the next */
    KK_EVENT_SPELL_END,
    KK_EVENT_STARTED, /* of one of the world's replicas, as is the next */
    KK_EVENT_HEALTH_CHECK,
    KK_EVENT_ROLLOUT_STEP, /* of a pool, as are the rest */
    KK_EVENT_SAMPLE,
    KK_EVENT_DECISION
} kk_event_kind;

enum {
    KK_EVENT_INDEX_BITS = 40
};

struct kk_world {
    uint64_t now, serial;
    /* In the order that they take on a boundary. The first has what the calendar will not take. */
    kk_timers step_ends, deadlines, changes, wakeups, arrivals;
    kk_task *agenda, **agenda_end;
    uint64_t next_change; /* as a turn; the timers of `changes` are times on `clock` */
    bool watches_requests, watches_attempts[KK_MEASURES];
    kk_clock clock;
    kk_watch *watches[KK_MEASURES]; /* of all traffic */

    kk_task *free_tasks;
    KAPASITE_LIST(kk_task *) task_blocks;
    kk_slab notes;
    kapasite_arena
        backlog;          /* under the config's cap. Any failure of the run ends up in its status */
    kapasite_arena arena; /* for all else */

    const kk_service *model;
    const kk_plan *plan;
    kk_service_config config;

    kk_live_pool *pools; /* by id, as are the next three */
    kk_live_cache *caches;
    kk_live_operation *operations;
    kk_live_traffic *traffics;
    kk_replica *replicas;
    kk_account *accounts; /* as in the plan's `reached` */
    kk_joint_peaks joint; /* of all traffic */

    KAPASITE_LIST(kk_scheduled) schedule;
    kb_ttl_store *loads; /* the task that leads each load under single flight */
    uint64_t cache_entries;
    uint64_t clients; /* of all closed traffic, among them those who are to leave */

    uint64_t events_to_check; /* until the next look at the caps and for a deadlock */
    uint64_t period_start[KK_PERIODS], backlog_at_start[KK_PERIODS];
    uint64_t *spare_buckets[KK_MEASURES]; /* for summing histograms */
    bool has_begun, is_row_warmup, is_deadlocked;
    uint64_t deadlock_turn;
    kk_calendar calendar; /* of the ends of steps */
    kk_ziggurats ziggurats;
};

static inline void kk_world_fail(kk_world *world, kapasite_status status) {
    world->backlog.status = world->backlog.status != KAPASITE_OK ? world->backlog.status : status;
}

static inline bool kk_was_cut_short(const kk_world *world) {
    return world->backlog.status != KAPASITE_OK || world->is_deadlocked;
}

/* On the schedule's clock. */
static inline uint64_t kk_time_now(const kk_world *world) {
    return kk_time_at(world->clock, world->now);
}

/* After any change to `changes` or `clock`. */
static inline void kk_note_next_change(kk_world *world) {
    world->next_change = kk_turn_at(world->clock, world->changes.next_due);
    world->next_change = kapasite_max(world->next_change, world->now);
}

/* `time` is on the schedule's clock. A failure shows in the arena. */
static inline void kk_plan_event(kk_world *world, kk_event_kind kind, size_t index, uint64_t time) {
    const kk_timer timer = {time, (uint64_t)kind << KK_EVENT_INDEX_BITS | index};
    kk_timers_push(&world->changes, timer, &world->arena);
    kk_note_next_change(world);
}

static inline bool kk_is_in_warmup(const kk_world *world) {
    return world->clock.speed == 0 || kk_time_now(world) < world->config.warmup_turns;
}

static inline bool kk_world_has_ended(const kk_world *world) {
    return kk_time_now(world) >= world->config.turns || kk_was_cut_short(world);
}

static inline uint32_t kk_parts_in(const kk_world *world, uint32_t part) {
    return kk_count_of(world->model, part);
}

#endif
