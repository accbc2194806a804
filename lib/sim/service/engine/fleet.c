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

/* ---- Which replicas get traffic ---- */

static kk_replica *only_choice_in(kk_live_pool *pool) {
    if (kk_shares_queue(&pool->settings)) {
        return &pool->front;
    }
    const bool may_go_home = pool->settings.per != 0 && pool->room > 1;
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
    member->is_ready = is_ready;
    member->has_been_ready = true;
    member->contrary_checks = 0;
    member->pod.ready_at = seconds_at(event);
    list_as_ready(fleet, index, is_ready);
    if (fleet->is_rolling && !fleet->is_review_due) {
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
    if (pool->settings.balance == KK_BALANCE_LEAST_BUSY && pool->room > 1) {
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

static void make_member(fleet_event *event, uint32_t index, kk_life life) {
    kk_fleet *fleet = event->fleet;
    fleet->alive[fleet->alive_count++] = index;
    fleet->members[index] = (kk_member){.life = life,
                                        .serial = ++fleet->serial,
                                        .generation = fleet->generation,
                                        .check_at = KK_NEVER,
                                        .pod.created_at = seconds_at(event)};
    for (kk_live_pool *pool = fleet->host; pool != NULL; pool = pool->next_in_family) {
        pool->slow_spells -= pool->replicas[index].slowness.spells;
        pool->replicas[index].slowness.spells = 0;
    }
    fleet->members[index].use_at_sample = kk_use_so_far(fleet, index, event->world->now);
    review_member(event, index);
}

/* Only if no place is empty does a new replica take one in which an old one is still finishing, and
 * take over its attempts. Returns how many it made. */
static uint64_t add_members(fleet_event *event, uint64_t count) {
    kk_fleet *fleet = event->fleet;
    uint64_t made = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t index = 0; made < count && index < fleet->host->room; index++) {
            if (fleet->members[index].life == KK_ABSENT &&
                (pass == 1 || !is_finishing(fleet, index))) {
                make_member(event, index, KK_CRASHED); /* which it leaves by starting up */
                made++;
            }
        }
    }
    return made;
}

static void take_away(fleet_event *event, uint32_t index) {
    kk_member *member = &event->fleet->members[index];
    const bool cannot_finish = troubles_of(event->fleet, member) != 0;
    member->life = KK_ABSENT;
    member->check_at = KK_NEVER;
    event->fleet->alive_count--;
    set_readiness(event, index, false);
    show_member(event, index, cannot_finish ? KK_DOWN : 0);
}

/* Takes away up to `count` of the old replicas or of the new, of those that are ready or of those
 * that are not, the newest first. Returns how many it took. */
static uint64_t remove_members(fleet_event *event, uint64_t count, bool is_old, bool is_ready) {
    kk_fleet *fleet = event->fleet;
    const uint32_t had = fleet->alive_count;
    for (uint32_t place = had; place-- > 0 && had - fleet->alive_count < count;) {
        const kk_member *member = &fleet->members[fleet->alive[place]];
        if ((member->generation != fleet->generation) == is_old && member->is_ready == is_ready) {
            take_away(event, fleet->alive[place]);
        }
    }
    for (uint32_t place = 0, kept = 0; kept < fleet->alive_count; place++) {
        if (fleet->members[fleet->alive[place]].life != KK_ABSENT) {
            fleet->alive[kept++] = fleet->alive[place];
        }
    }
    fail_casualties(event);
    return had - fleet->alive_count;
}

typedef struct fleet_census {
    uint64_t old, old_ready, fresh;
} fleet_census;

static fleet_census census_of(const kk_fleet *fleet) {
    fleet_census census = {0};
    for (uint32_t place = 0; place < fleet->alive_count; place++) {
        const kk_member *member = &fleet->members[fleet->alive[place]];
        const bool is_old = member->generation != fleet->generation;
        census.old += is_old;
        census.old_ready += is_old && member->is_ready;
        census.fresh += !is_old;
    }
    return census;
}

static uint64_t excess_of(uint64_t count, uint64_t over) {
    return count > over ? count - over : 0;
}

/* Old replicas go while enough stay ready, counting on none of the new that are not. Returns how
 * many went. */
static uint64_t retire_old_members(fleet_event *event, uint64_t unavailable) {
    const kk_fleet *fleet = event->fleet;
    const fleet_census census = census_of(fleet);
    const uint64_t least_ready = excess_of(fleet->desired, unavailable);
    const uint64_t counted_on = fleet->ready_count + census.old - census.old_ready;
    return remove_members(event, excess_of(counted_on, least_ready), true, false) +
           remove_members(event, excess_of(fleet->ready_count, least_ready), true, true);
}

static void keep_to_desired(fleet_event *event) {
    kk_fleet *fleet = event->fleet;
    const uint64_t surge = kk_portion_of(fleet->surge, fleet->desired, true);
    const uint64_t unavailable = kk_portion_of(fleet->unavailable, fleet->desired, false);
    const uint64_t spare = excess_of(census_of(fleet).fresh, fleet->desired);
    const uint64_t unready = remove_members(event, spare, false, false);
    remove_members(event, spare - unready, false, true);
    for (uint64_t moves = 1; moves != 0;) {
        const uint64_t lacking = fleet->desired - census_of(fleet).fresh;
        const uint64_t allowed = excess_of(fleet->desired + surge, fleet->alive_count);
        moves = add_members(event, kapasite_min(lacking, allowed));
        moves += retire_old_members(event, surge + unavailable != 0 ? unavailable : 1);
    }
    fail_casualties(event);
    fleet->is_rolling = census_of(fleet).old != 0;
    KAPASITE_ASSERT(fleet->ready_count <= fleet->alive_count);
    KAPASITE_ASSERT(fleet->is_rolling || fleet->alive_count == fleet->desired);
}

void kk_fleet_start_with(kk_world *world, kk_fleet *fleet, uint64_t count) {
    fleet_event event = {world, fleet, 0, false};
    for (; fleet->desired < count; fleet->desired++) {
        make_member(&event, fleet->desired, KK_RUNNING);
        kk_pod *pod = &fleet->members[fleet->desired].pod;
        pod->created_at = pod->ready_at = -HUGE_VAL;
    }
}

void kk_fleet_scale(kk_world *world, kk_fleet *fleet, uint64_t desired, uint64_t time) {
    const uint64_t most = world->plan->graph.most_replicas[fleet->host->host];
    fleet->desired = (uint32_t)kapasite_min(desired, most);
    keep_to_desired(&(fleet_event){world, fleet, time, false});
}

void kk_fleet_roll_out(kk_world *world, kk_fleet *fleet, const kk_service_change *rollout) {
    fleet->generation++;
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
    for (uint32_t place = 0; place < fleet->alive_count; place++) {
        started += fleet->members[fleet->alive[place]].has_been_ready;
    }
    const uint64_t count =
        kapasite_min(kk_portion_of(incident->change.replicas, started, true), fleet->alive_count);
    incident->victims = kapasite_arena_take(&world->arena, (size_t)count, sizeof(kk_victim));
    for (victim_rank rank = 0; incident->victims != NULL && rank < VICTIM_RANKS; rank++) {
        for (uint32_t place = 0; place < fleet->alive_count && incident->victim_count < count;
             place++) {
            const uint32_t index = fleet->alive[place];
            if (rank_as_victim(pool, index) == rank) {
                incident->victims[incident->victim_count++] =
                    (kk_victim){index, fleet->members[index].serial};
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
    for (uint32_t place = 0; place < fleet->alive_count; place++) {
        review_member(event, fleet->alive[place]);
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
