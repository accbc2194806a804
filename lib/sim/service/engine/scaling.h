/* A pool's autoscaler at work: it samples the replicas, decides, and scales the fleet. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_SCALING_H
#define KAPASITE_SIM_SERVICE_ENGINE_SCALING_H

#include "sim/service/engine/world.h"
#include "sim/service/flows.h"

/* At the start of the run. `flows` are those of its first turn. */
void kk_autoscaling_start(kk_world *world, kk_fleet *fleet, const kk_flows *flows);

/* Leaves what came before time 0 out of the first sample. */
void kk_autoscaling_after_lead_in(const kk_world *world, kk_fleet *fleet);

/* The events of those kinds. */
void kk_meet_sample(kk_world *world, kk_fleet *fleet, uint64_t time);
void kk_meet_decision(kk_world *world, kk_fleet *fleet, uint64_t time);

#endif
