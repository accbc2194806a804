/* A model's caches, as real stores on the run's clock, and their loads under single flight. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_CACHES_H
#define KAPASITE_SIM_SERVICE_ENGINE_CACHES_H

#include "sim/service/engine/world.h"
#include "sim/service/flows.h"

/* Puts the caches that start warm in their steady state. It takes no time to speak of, however many
 * entries they hold. */
void kk_caches_start(kk_world *world, const kk_flows *flows);

/* Does so again, after a stretch without their traffic. */
void kk_caches_warm_again(kk_world *world);

/* A cache settles by the gets that it sees, so it lags behind a schedule whose clock runs fast.
 * This moves on to its new steady state any that would have reached it by now. */
void kk_caches_catch_up(kk_world *world);

void kk_caches_release(kk_world *world);

typedef enum kk_cache_answer {
    KK_CACHE_HIT,
    KK_CACHE_JOINED, /* the task now waits for another's load */
    KK_CACHE_MISS    /* the task is to load the key, and then to call kk_cache_end_load() */
} kk_cache_answer;

/* For a task at a cache step. */
kk_cache_answer kk_cache_read(kk_world *world, kk_task *task);

/* Puts the key if it was loaded. Returns the tasks that had joined, linked in their order. */
kk_task *kk_cache_end_load(kk_world *world, kk_task *task, bool is_loaded);

/* Puts a task at the end of the ring of those that wait for a leader's load. */
void kk_follow_leader(kk_task *task, kk_task *leader);

void kk_cache_empty(kk_live_cache *cache);

/* For a replica that starts. */
void kk_cache_empty_store(kk_live_cache *cache, uint32_t index);

/* After a change to its settings. */
void kk_cache_refit(kk_live_cache *cache);

uint64_t kk_cache_live_entries(const kk_live_cache *cache);

#endif
