#include "sim/service/engine/fleet.h"

#include "core/assert.h"
#include "sim/service/engine/caches.h"
#include "sim/service/engine/pools.h"
#include "sim/service/engine/steps.h"

#include <math.h>

/* One thing that happens to a fleet, which may touch many of its replicas. */
typedef struct fleet_event {
    kk_world *world;
    kk_fleet *fleet;
    uint64_t time;
    bool has_casualties; /* a replica has gone down with attempts in it */
} fleet_event;

static void fail_casualties(fleet_event *event) {
    if (event->has_casualties) {
        kk_fail_attempts_in_crashed(event->world);
        event->has_casualties = false;
    }
}

static double seconds_at(const fleet_event *event) {
    return (double)event->time / kk_second_of(event->world->model);
}

static void plan_for_member(const fleet_event *event, kk_event_kind kind, uint32_t index,
                            uint64_t time) {
    const kk_replica *replica = &event->fleet->host->replicas[index];
    kk_plan_event(event->world, kind, (size_t)(replica - event->world->replicas), time);
}

static void join_group(kk_member_group *group, kk_member *member) {
    member->earlier = group->last;
    member->later = NULL;
    *(group->last != NULL ? &group->last->later : &group->first) = member;
    group->last = member;
    group->count++;
}

static void leave_group(kk_member_group *group, const kk_member *member) {
    *(member->earlier != NULL ? &member->earlier->later : &group->first) = member->later;
    *(member->later != NULL ? &member->later->earlier : &group->last) = member->earlier;
    group->count--;
}

static kk_member_group *group_of(kk_fleet *fleet, const kk_member *member) {
    return &fleet->alive[member->is_old][member->is_ready];
}

static uint32_t index_of_member(const kk_fleet *fleet, const kk_member *member) {
    return (uint32_t)(member - fleet->members);
}

/* ---- Which replicas get traffic ---- */

static kk_replica *only_choice_in(kk_live_pool *pool) {
    if (kk_shares_queue(&pool->settings)) {
        return &pool->front;
    }
    const bool may_go_home = pool->settings.per != 0 && pool->places > 1;
    return pool->count == 1 && !may_go_home ? &pool->replicas[pool->ready[0]] : NULL;
}

static void list_as_ready(kk_fleet *fleet, uint32_t index, bool is_ready) {
    kk_member *member = &fleet->members[index];
    if (is_ready) {
        member->place_in_ready = fleet->ready_count++;
        fleet->ready[member->place_in_ready] = index;
    } else {
        const uint32_t last = fleet->ready[--fleet->ready_count];
        fleet->ready[member->place_in_ready] = last;
        fleet->members[last].place_in_ready = member->place_in_ready;
    }
}

static void set_readiness(const fleet_event *event, uint32_t index, bool is_ready) {
    kk_fleet *fleet = event->fleet;
    kk_member *member = &fleet->members[index];
    if (member->is_ready == is_ready) {
        return;
    }
    leave_group(group_of(fleet, member), member);
    member->is_ready = is_ready;
    join_group(group_of(fleet, member), member);
    member->has_been_ready = true;
    member->contrary_checks = 0;
    member->pod.ready_at = seconds_at(event);
    list_as_ready(fleet, index, is_ready);
    if (kk_is_rolling_out(fleet) && !fleet->is_review_due) {
        fleet->is_review_due = true;
        kk_plan_event(event->world, KK_EVENT_ROLLOUT_STEP,
                      (size_t)(fleet->host - event->world->pools), event->time);
    }
}

static bool is_hung_aside(const kk_replica *replica) {
    return (replica->obstacles & KK_HUNG) != 0 && !replica->is_ready;
}

static void show_member_to_pool(fleet_event *event, uint32_t index, kk_live_pool *pool,
                                uint32_t troubles) {
    kk_world *world = event->world;
    kk_replica *replica = &pool->replicas[index];
    const bool is_ready = event->fleet->members[index].is_ready;
    kk_pool_note_change(pool, world->now);
    if (pool->settings.balance == KK_BALANCE_LEAST_BUSY && pool->places > 1) {
        if (is_ready && !replica->is_ready) {
            kk_load_order_add(&pool->load_order, &replica->rank, &world->backlog);
        } else if (!is_ready) {
            kk_load_order_remove(&pool->load_order, &replica->rank);
        }
    }
    pool->hung_aside -= is_hung_aside(replica);
    replica->obstacles = (replica->obstacles & KK_IN_OUTAGE) | troubles;
    replica->is_ready = is_ready;
    replica->pulls = is_ready && kk_shares_queue(&pool->settings);
    pool->hung_aside += is_hung_aside(replica);
    pool->count = event->fleet->ready_count;
    pool->paid_for = event->fleet->alive_count;
    pool->only = only_choice_in(pool);
    pool->takes_turns = pool->count > 1 && pool->only == NULL && pool->settings.per == 0 &&
                        pool->settings.balance == KK_BALANCE_ROUND_ROBIN;
    if (troubles == 0) {
        kk_resume_after_hang(world, replica);
        kk_dispatch(world, replica);
    }
    event->has_casualties |= troubles == KK_DOWN && replica->rank.load != 0;
}

/* `troubles` is KK_HUNG, KK_DOWN or 0. */
static void show_member(fleet_event *event, uint32_t index, uint32_t troubles) {
    for (kk_live_pool *pool = event->fleet->host; pool != NULL; pool = pool->next_in_family) {
        show_member_to_pool(event, index, pool, troubles);
    }
}

/* ---- Health ---- */

static bool is_sound(const kk_fleet *fleet, const kk_member *member) {
    return member->life == KK_RUNNING && !kk_member_hangs(fleet, member);
}

static void plan_check(const fleet_event *event, uint32_t index, uint64_t delay) {
    event->fleet->members[index].check_at = event->time + delay;
    plan_for_member(event, KK_EVENT_HEALTH_CHECK, index, event->time + delay);
}

/* The checks of a replica that has been as it is for long are at any point of their period. */
static void review_health(const fleet_event *event, uint32_t index) {
    kk_fleet *fleet = event->fleet;
    kk_member *member = &fleet->members[index];
    const uint64_t every = fleet->host->settings.health_every;
    if (every == 0) {
        set_readiness(event, index, member->life == KK_RUNNING);
    } else if (!member->has_been_ready) {
        set_readiness(event, index, is_sound(fleet, member));
    } else if (member->is_being_checked && !kk_member_hangs(fleet, member)) {
        member->is_being_checked = false;
        plan_check(event, index, 0);
    } else if (member->check_at == KK_NEVER && is_sound(fleet, member) != member->is_ready) {
        plan_check(event, index, kapasite_random_below(&fleet->random, every));
    }
}

static uint32_t troubles_of(const kk_fleet *fleet, const kk_member *member) {
    if (member->life == KK_CRASHED || (member->life == KK_STARTING && member->has_been_ready)) {
        return KK_DOWN;
    }
    return kk_member_hangs(fleet, member) ? KK_HUNG : 0;
}

static void empty_caches_of(const fleet_event *event, uint32_t index) {
    kk_world *world = event->world;
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_CACHE); id++) {
        if (world->caches[id].pool->fleet == event->fleet) {
            kk_cache_empty_store(&world->caches[id], index);
        }
    }
}

static void start_up(const fleet_event *event, uint32_t index) {
    kk_member *member = &event->fleet->members[index];
    const uint64_t startup = event->fleet->host->settings.startup;
    member->life = startup != 0 ? KK_STARTING : KK_RUNNING;
    member->runs_at = event->time + startup;
    member->pod.has_sample = false;
    empty_caches_of(event, index);
    if (startup != 0) {
        plan_for_member(event, KK_EVENT_STARTED, index, member->runs_at);
    }
}

/* Brings a replica that is alive into line with the incidents that it is under. */
static void review_member(fleet_event *event, uint32_t index) {
    kk_fleet *fleet = event->fleet;
    kk_member *member = &fleet->members[index];
    KAPASITE_ASSERT(member->life != KK_ABSENT);
    if (member->crashes != 0 || fleet->crashes != 0) {
        member->life = KK_CRASHED;
    } else if (member->life == KK_CRASHED) {
        start_up(event, index);
    }
    review_health(event, index);
    show_member(event, index, troubles_of(fleet, member));
}

static fleet_event event_at(kk_world *world, const kk_replica *replica, uint64_t time,
                            uint32_t *index) {
    *index = (uint32_t)(replica - replica->pool->replicas);
    return (fleet_event){world, replica->pool->fleet, time, false};
}

void kk_meet_start(kk_world *world, const kk_replica *replica, uint64_t time) {
    uint32_t index = 0;
    fleet_event event = event_at(world, replica, time, &index);
    kk_member *member = &event.fleet->members[index];
    if (member->life == KK_STARTING && member->runs_at == time) {
        member->life = KK_RUNNING;
        review_member(&event, index);
    }
}

void kk_meet_health_check(kk_world *world, const kk_replica *replica, uint64_t time) {
    uint32_t index = 0;
    fleet_event event = event_at(world, replica, time, &index);
    const kk_fleet *fleet = event.fleet;
    const kk_service_pool *settings = &fleet->host->settings;
    kk_member *member = &fleet->members[index];
    if (member->check_at != time) {
        return;
    }
    member->is_being_checked = kk_member_hangs(fleet, member) && !member->is_being_checked;
    if (member->is_being_checked) {
        plan_check(&event, index, settings->health_timeout);
        return;
    }
    member->check_at = KK_NEVER;
    const bool passes = is_sound(fleet, member);
    member->contrary_checks = passes != member->is_ready ? member->contrary_checks + 1 : 0;
    if (member->contrary_checks == (passes ? settings->health_rise : settings->health_fall)) {
        set_readiness(&event, index, passes);
        show_member(&event, index, troubles_of(fleet, member));
    } else if (member->contrary_checks != 0) {
        plan_check(&event, index, settings->health_every);
    }
}

/* ---- Making replicas, and taking them away ---- */

static bool is_finishing(const kk_fleet *fleet, uint32_t index) {
    const kk_live_pool *pool = fleet->host;
    while (pool != NULL && pool->replicas[index].rank.load == 0) {
        pool = pool->next_in_family;
    }
    return pool != NULL;
}

/* Only if no place is empty does a new replica take one in which an old one is still finishing, and
 * take over its attempts. */
static uint32_t take_place(kk_fleet *fleet) {
    kk_member *chosen = fleet->taken_away.first;
    const bool has_unused = fleet->used < fleet->host->places;
    if (has_unused && (chosen == NULL || is_finishing(fleet, index_of_member(fleet, chosen)))) {
        return fleet->used++;
    }
    KAPASITE_ASSERT(chosen != NULL);
    for (kk_member *member = chosen; member != NULL; member = member->later) {
        if (!is_finishing(fleet, index_of_member(fleet, member))) {
            chosen = member;
            break;
        }
    }
    leave_group(&fleet->taken_away, chosen);
    return index_of_member(fleet, chosen);
}

static kk_member *add_member(fleet_event *event, kk_life life) {
    kk_fleet *fleet = event->fleet;
    const uint32_t index = take_place(fleet);
    kk_member *member = &fleet->members[index];
    *member = (kk_member){.life = life,
                          .serial = ++fleet->serial,
                          .check_at = KK_NEVER,
                          .pod.created_at = seconds_at(event),
                          .use_at_sample = kk_use_so_far(fleet, index, event->world->now)};
    join_group(group_of(fleet, member), member);
    fleet->alive_count++;
    for (kk_live_pool *pool = fleet->host; pool != NULL; pool = pool->next_in_family) {
        pool->slow_spells -= pool->replicas[index].slowness.spells;
        pool->replicas[index].slowness.spells = 0;
    }
    review_member(event, index);
    return member;
}

static void take_away(fleet_event *event, kk_member *member) {
    kk_fleet *fleet = event->fleet;
    const uint32_t index = index_of_member(fleet, member);
    const bool cannot_finish = troubles_of(fleet, member) != 0;
    set_readiness(event, index, false);
    leave_group(group_of(fleet, member), member);
    join_group(&fleet->taken_away, member);
    member->life = KK_ABSENT;
    member->check_at = KK_NEVER;
    fleet->alive_count--;
    show_member(event, index, cannot_finish ? KK_DOWN : 0);
}

/* Each gives the one that is to go first, or NULL if none may. Replicas that are not ready go
 * before those that are, and otherwise the latest. */
static kk_member *spare_new_member(const kk_fleet *fleet) {
    const kk_member_group *fresh = fleet->alive[false];
    if (fresh[false].count + fresh[true].count <= fleet->desired) {
        return NULL;
    }
    return fresh[false].last != NULL ? fresh[false].last : fresh[true].last;
}

/* Enough must stay ready, counting on no new replica that is not ready yet. */
static kk_member *spare_old_member(const kk_fleet *fleet, uint64_t unavailable) {
    const kk_member_group *old = fleet->alive[true];
    if (fleet->ready_count + old[false].count + unavailable <= fleet->desired) {
        return NULL;
    }
    return old[false].last != NULL ? old[false].last : old[true].last;
}

static bool may_add_member(const kk_fleet *fleet, uint64_t surge) {
    const kk_member_group *fresh = fleet->alive[false];
    return fresh[false].count + fresh[true].count < fleet->desired &&
           fleet->alive_count < kapasite_min(fleet->desired + surge, fleet->host->places);
}

static void keep_to_desired(fleet_event *event) {
    kk_fleet *fleet = event->fleet;
    const uint64_t surge = kk_portion_of(fleet->surge, fleet->desired, true);
    const uint64_t asked = kk_portion_of(fleet->unavailable, fleet->desired, false);
    const uint64_t unavailable = surge + asked != 0 ? asked : 1;
    for (;;) {
        kk_member *spare = spare_new_member(fleet);
        spare = spare != NULL ? spare : spare_old_member(fleet, unavailable);
        if (spare != NULL) {
            take_away(event, spare);
        } else if (may_add_member(fleet, surge)) {
            fail_casualties(event);        /* before their place is taken */
            add_member(event, KK_CRASHED); /* which it leaves by starting up */
        } else {
            break;
        }
    }
    fail_casualties(event);
    KAPASITE_ASSERT(fleet->ready_count <= fleet->alive_count);
    KAPASITE_ASSERT(kk_is_rolling_out(fleet) || fleet->alive_count == fleet->desired);
}

void kk_fleet_start_with(kk_world *world, kk_fleet *fleet, uint64_t count) {
    fleet_event event = {world, fleet, 0, false};
    for (; fleet->desired < count; fleet->desired++) {
        kk_pod *pod = &add_member(&event, KK_RUNNING)->pod;
        pod->created_at = pod->ready_at = -HUGE_VAL;
    }
}

void kk_fleet_scale(kk_world *world, kk_fleet *fleet, uint64_t desired, uint64_t time) {
    const uint64_t most = world->plan->graph.most_replicas[fleet->host->host];
    fleet->desired = (uint32_t)kapasite_min(desired, most);
    keep_to_desired(&(fleet_event){world, fleet, time, false});
}

void kk_fleet_roll_out(kk_world *world, kk_fleet *fleet, const kk_service_change *rollout) {
    for (kk_member_group *fresh = fleet->alive[false]; fresh < fleet->alive[false] + 2; fresh++) {
        while (fresh->first != NULL) {
            kk_member *member = fresh->first;
            leave_group(fresh, member);
            member->is_old = true;
            join_group(group_of(fleet, member), member);
        }
    }
    fleet->surge = rollout->surge;
    fleet->unavailable = rollout->unavailable;
    keep_to_desired(&(fleet_event){world, fleet, rollout->time, false});
}

void kk_meet_rollout_step(kk_world *world, kk_fleet *fleet, uint64_t time) {
    keep_to_desired(&(fleet_event){world, fleet, time, false});
    fleet->is_review_due = false;
}

/* ---- Incidents ---- */

/* Those that come first in this order are struck first. */
typedef enum victim_rank {
    UNTOUCHED,
    SLOWED,
    HANGING,
    NOT_RUNNING,
    VICTIM_RANKS
} victim_rank;

static victim_rank rank_as_victim(const kk_live_pool *pool, uint32_t index) {
    const kk_member *member = &pool->fleet->members[index];
    if (member->life != KK_RUNNING) {
        return NOT_RUNNING;
    }
    if (kk_member_hangs(pool->fleet, member)) {
        return HANGING;
    }
    return pool->replicas[index].slowness.spells != 0 ? SLOWED : UNTOUCHED;
}

static void choose_victims(kk_world *world, kk_scheduled *incident) {
    const kk_live_pool *pool = &world->pools[incident->change.target];
    const kk_fleet *fleet = pool->fleet;
    uint64_t started = 0;
    for (uint32_t index = 0; index < fleet->used; index++) {
        started += fleet->members[index].life != KK_ABSENT && fleet->members[index].has_been_ready;
    }
    const uint64_t count =
        kapasite_min(kk_portion_of(incident->change.replicas, started, true), fleet->alive_count);
    incident->victims = kapasite_arena_take(&world->arena, (size_t)count, sizeof(kk_victim));
    const kk_member *const longest_ready_first[] = {
        fleet->alive[true][true].first, fleet->alive[false][true].first,
        fleet->alive[true][false].first, fleet->alive[false][false].first};
    for (victim_rank rank = 0; incident->victims != NULL && rank < VICTIM_RANKS; rank++) {
        for (size_t group = 0; group < 4; group++) {
            for (const kk_member *member = longest_ready_first[group];
                 member != NULL && incident->victim_count < count; member = member->later) {
                const kk_victim victim = {index_of_member(fleet, member), member->serial};
                if (rank_as_victim(pool, victim.index) == rank) {
                    incident->victims[incident->victim_count++] = victim;
                }
            }
        }
    }
}

static void count_incident(uint32_t *under_way, bool is_end) {
    *under_way = is_end ? *under_way - 1 : *under_way + 1;
}

static void strike_all(fleet_event *event, const kk_service_change *change, bool is_end) {
    kk_live_pool *pool = &event->world->pools[change->target];
    kk_fleet *fleet = event->fleet;
    if (change->kind == KK_SERVICE_SLOW) {
        kk_change_slowness(pool, &pool->slowness, change->value, is_end);
        return;
    }
    count_incident(change->kind == KK_SERVICE_CRASH ? &fleet->crashes : &fleet->hangs, is_end);
    for (uint32_t index = 0; index < fleet->used; index++) {
        if (fleet->members[index].life != KK_ABSENT) {
            review_member(event, index);
        }
    }
}

/* A replica that has taken its place is none of this incident's. */
static void strike_victim(fleet_event *event, const kk_service_change *change, kk_victim victim,
                          bool is_end) {
    kk_live_pool *pool = &event->world->pools[change->target];
    kk_member *member = &event->fleet->members[victim.index];
    if (member->serial != victim.serial) {
        return;
    }
    if (change->kind == KK_SERVICE_SLOW) {
        kk_change_slowness(pool, &pool->replicas[victim.index].slowness, change->value, is_end);
    } else if (member->life != KK_ABSENT) {
        count_incident(change->kind == KK_SERVICE_CRASH ? &member->crashes : &member->hangs,
                       is_end);
        review_member(event, victim.index);
    }
}

void kk_fleet_strike(kk_world *world, kk_scheduled *incident, bool is_end) {
    const kk_service_change *change = &incident->change;
    fleet_event event = {world, world->pools[change->target].fleet,
                         is_end ? change->until : change->time, false};
    if (kk_is_none(change->replicas)) {
        strike_all(&event, change, is_end);
    } else if (!is_end) {
        choose_victims(world, incident);
    }
    for (uint32_t i = 0; i < incident->victim_count; i++) {
        strike_victim(&event, change, incident->victims[i], is_end);
    }
    if (is_end) {
        kapasite_arena_give_back(&world->arena, incident->victims);
    }
    fail_casualties(&event);
}
