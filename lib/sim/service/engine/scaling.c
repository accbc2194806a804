#include "sim/service/engine/scaling.h"

#include "sim/figures.h"
#include "sim/service/engine/fleet.h"

#include <math.h>

static uint64_t period_of(const kk_world *world, kk_event_kind kind) {
    const double seconds = kind == KK_EVENT_SAMPLE ? KK_SAMPLE_SECONDS : KK_DECISION_SECONDS;
    return kk_whole_turns(ceil(seconds * kk_second_of(world->model)));
}

static void plan_for_fleet(kk_world *world, const kk_fleet *fleet, kk_event_kind kind,
                           uint64_t time) {
    kk_plan_event(world, kind, fleet->host->host, time);
}

void kk_autoscaling_start(kk_world *world, kk_fleet *fleet, const kk_flows *flows) {
    const kk_service_pool *settings = &fleet->host->settings;
    if ((settings->flags & KK_SERVICE_POOL_SETTLED) != 0) {
        kk_fleet_start_with(world, fleet, kk_settled_replicas(flows, fleet->host->host));
    }
    kk_autoscaler_start(fleet->autoscaler, settings, fleet->desired, 0);
    for (kk_event_kind kind = KK_EVENT_SAMPLE; kind <= KK_EVENT_DECISION; kind++) {
        plan_for_fleet(world, fleet, kind,
                       kapasite_random_below(&fleet->random, period_of(world, kind)));
    }
}

void kk_autoscaling_after_lead_in(const kk_world *world, kk_fleet *fleet) {
    for (uint32_t index = 0; index < fleet->used; index++) {
        fleet->members[index].use_at_sample = kk_use_so_far(fleet, index, world->now);
    }
    fleet->sampled_turn = world->now;
}

/* A replica that hangs cannot say how busy its workers are. Its CPU is measured from outside. */
static bool can_be_sampled(const kk_fleet *fleet, const kk_member *member) {
    return member->life == KK_RUNNING && (fleet->host->settings.autoscale_metric == KK_METRIC_CPU ||
                                          !kk_member_hangs(fleet, member));
}

/* On a clock that is k times fast, a sample has k times fewer requests, and its noise would make
 * the autoscaler keep more replicas. A moving average of about k samples is as steady as a real
 * one. */
static void smooth_sample(const kk_world *world, kk_fleet *fleet) {
    double use = 0;
    for (const kk_member *each = fleet->members; each < fleet->members + fleet->used; each++) {
        use += each->pod.has_sample ? each->pod.used : 0;
    }
    if (world->clock.speed <= 1 || !fleet->has_sample || use == 0) {
        fleet->smoothed_use = use;
        return;
    }
    fleet->smoothed_use += (use - fleet->smoothed_use) * 2 / (double)(world->clock.speed + 1);
    for (kk_member *each = fleet->members; each < fleet->members + fleet->used; each++) {
        each->pod.used *= fleet->smoothed_use / use;
    }
}

/* The first sample may begin before the run does. For that time, the replicas are taken to have
 * been at their target, which argues for no change. */
void kk_meet_sample(kk_world *world, kk_fleet *fleet, uint64_t time) {
    const kk_live_pool *pool = fleet->host;
    const double turns = (double)(world->now - fleet->sampled_turn);
    const double in_run = fmin((double)time / (double)period_of(world, KK_EVENT_SAMPLE), 1);
    const double at_target = kk_full_use(&pool->settings) * pool->settings.autoscale_target;
    for (uint32_t index = 0; index < fleet->used; index++) {
        kk_member *member = &fleet->members[index];
        const uint64_t use = kk_use_so_far(fleet, index, world->now);
        member->pod.has_sample = can_be_sampled(fleet, member) && turns > 0;
        member->pod.sampled_at = (double)time / kk_second_of(world->model);
        member->pod.used = in_run * kk_ratio((double)(use - member->use_at_sample), turns) +
                           (1 - in_run) * at_target;
        member->use_at_sample = use;
    }
    smooth_sample(world, fleet);
    fleet->queued_at_sample = (double)pool->joint.counts[KK_IN_QUEUE];
    fleet->sampled_turn = world->now;
    fleet->has_sample = true;
    plan_for_fleet(world, fleet, KK_EVENT_SAMPLE, time + period_of(world, KK_EVENT_SAMPLE));
}

void kk_meet_decision(kk_world *world, kk_fleet *fleet, uint64_t time) {
    const double now = (double)time / kk_second_of(world->model);
    kk_metrics metrics = {.queued = fleet->queued_at_sample};
    for (kk_member *member = fleet->members; member < fleet->members + fleet->used; member++) {
        if (member->life != KK_ABSENT) {
            member->pod.is_starting = !member->has_been_ready;
            kk_metrics_add(&metrics, &member->pod, now);
        }
    }
    const kk_service_pool *settings = &fleet->host->settings;
    const uint64_t desired = fleet->has_sample ? kk_autoscaler_decide(fleet->autoscaler, settings,
                                                                      &metrics, fleet->desired, now)
                                               : kk_allowed_replicas(settings, fleet->desired);
    if (desired != fleet->desired) {
        kk_fleet_scale(world, fleet, desired, time);
    }
    plan_for_fleet(world, fleet, KK_EVENT_DECISION, time + period_of(world, KK_EVENT_DECISION));
}
