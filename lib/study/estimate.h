/* What arithmetic says of a variant before any run. It walks through the schedule, and cuts it into
 * **phases**: at each event, and wherever a rate has drifted by more than a few percent while
 * anyone has to wait. A model with no schedule is one phase, which has no end. */
#ifndef KAPASITE_STUDY_ESTIMATE_H
#define KAPASITE_STUDY_ESTIMATE_H

#include "study/queueing.h"

typedef struct kk_phase_of_group {
    double rate, cost, attempts, fastest; /* as in kk_group_demand */
    double memory;                        /* of its slowest queue */
    double swing;                         /* a backlog that chance could well build up in it */
    double settling;                      /* how long it takes to show what an event has done */
    double unsettled_until; /* before that time, a backlog or a cache is known to be moving */
} kk_phase_of_group;

typedef struct kk_phase {
    uint64_t from, to;
    bool follows_event;
    bool is_quiet;     /* next to nobody waits */
    double load;       /* of the fullest limit */
    double rate;       /* of all groups */
    double drain;      /* how long a backlog that it starts with takes to drain, or 0 */
    double request;    /* the mean latency, if nothing waits */
    double steadiness; /* the time in which the rate changes by a tenth; INFINITY if it is level */
    kk_phase_of_group groups[KK_MOST_GROUPS];
} kk_phase;

/* The trouble that a model is to recover from: its last upset or, with none, its whole schedule. */
typedef struct kk_outline {
    uint64_t first, last; /* when the schedule starts and ends */
    uint64_t calm_from,
        calm_to; /* the undisturbed time before the trouble, under the same settings */
    bool has_upset;
    uint64_t trouble_end;
    uint64_t next_setting; /* UINT64_MAX for none */
} kk_outline;

/* One limit, over the whole schedule. */
typedef struct kk_limit_estimate {
    kk_load last;    /* in the last phase */
    kk_load busiest; /* where it is offered most for each replica */
    kk_load lasting; /* where it is fullest, of the phases that last until its queue has settled */
    size_t lasting_phase;
    double peak_load; /* the highest fullness */
    double fluid;     /* the work that is left over at the end of the latest phase */
    /* The same of the sure load; the longest wait that this makes, and how long it takes to. */
    double sure_fluid, sure_wait, sure_span;
} kk_limit_estimate;

typedef struct kk_estimate {
    KAPASITE_LIST(kk_phase) phases;
    kk_limit_estimate *limits;
    kk_demand first, last; /* in the first phase, and in the last */
    uint64_t busiest_time;
    kk_formula *formulas; /* for each target */

    bool has_schedule, is_replay;
    kk_outline outline;
    uint64_t horizon;       /* with a schedule, the time by which its whole effect has shown */
    uint64_t whole_horizon; /* where to go on to, unless the runs have shown a collapse by then */
    uint64_t effects_until; /* its last event, or when caches and replicas have followed that */
    uint64_t window;        /* 0 if a target is about the whole run */

    double rate;                 /* of new requests, in the last phase */
    double mean_rate, peak_rate; /* over the schedule */
    double load, peak_load;      /* of the fullest limit: in the last phase, and in any */
    double time_behind; /* for how long open traffic outgrows some limit, before the last phase */
    uint64_t behind_until; /* when it last does */
    bool outgrows;         /* in some phase, which may be the last */
    bool is_over_capacity; /* in the last phase it surely does */
    bool is_surely_steady;
} kk_estimate;

/* Its memory is the arena's. A schedule is followed up to `least_horizon` at least. */
kk_estimate kk_estimate_of(kk_study *study, kk_variant variant, uint64_t least_horizon,
                           kapasite_arena *arena);

void kk_note_peak(kk_estimate *estimate, size_t limit, double fullness);

/* Walks through a variant's schedule, for a look at the loads at times that do not go back. */
typedef struct kk_walk {
    kk_study *study;
    size_t next_event;
    uint64_t varies_until;
    bool is_replay;
} kk_walk;

kk_walk kk_walk_start(kk_study *study, kk_variant variant);

/* Applies the events up to `from`, and weighs the model. */
kk_demand kk_weigh_between(kk_walk *walk, uint64_t from, uint64_t to, kk_load *loads);

#endif
