/* The lives of a pool's replicas: how they are made, start, are checked, fail and are taken away. A
 * fleet keeps to its desired number as a Kubernetes Deployment does, in a rollout too. Times are on
 * the schedule's clock, and a failure shows in the world's arena. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_FLEET_H
#define KAPASITE_SIM_SERVICE_ENGINE_FLEET_H

#include "sim/service/engine/world.h"

/* Before the run: adds replicas that have long been running, until there are `count`. */
void kk_fleet_start_with(kk_world *world, kk_fleet *fleet, uint64_t count);

void kk_fleet_scale(kk_world *world, kk_fleet *fleet, uint64_t desired, uint64_t time);

void kk_fleet_roll_out(kk_world *world, kk_fleet *fleet, const kk_service_change *rollout);

/* Begins or ends a crash, a hang or a slow spell. */
void kk_fleet_strike(kk_world *world, kk_scheduled *incident, bool is_end);

/* The events of those kinds. `replica` is one of a host's. */
void kk_meet_start(kk_world *world, const kk_replica *replica, uint64_t time);
void kk_meet_health_check(kk_world *world, const kk_replica *replica, uint64_t time);
void kk_meet_rollout_step(kk_world *world, kk_fleet *fleet, uint64_t time);

/* The integral from turn 0, modulo 2^64, of what the autoscaler measures in one place. */
static inline uint64_t kk_use_so_far(const kk_fleet *fleet, uint32_t index, uint64_t now) {
    const kk_replica *replica = &fleet->host->replicas[index];
    if (fleet->host->settings.autoscale_metric != KK_METRIC_CPU) {
        return kk_level_total(replica->held, now);
    }
    const uint64_t working = kk_level_total(replica->working, now);
    return replica->sharing != NULL ? working - kk_level_total(replica->sharing->off_core, now)
                                    : working;
}

static inline bool kk_member_hangs(const kk_fleet *fleet, const kk_member *member) {
    return member->life == KK_RUNNING && (member->hangs != 0 || fleet->hangs != 0);
}

#endif
