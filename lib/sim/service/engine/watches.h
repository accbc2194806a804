/* Shows a study's watches the requests and attempts of the parts that they are about. A traffic's
 * latency is its requests', and its wait is their attempts' at the endpoint. An operation's and a
 * pool's times are those of its attempts. An attempt that is turned away fails in both measures. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_WATCHES_H
#define KAPASITE_SIM_SERVICE_ENGINE_WATCHES_H

#include "sim/service/engine/world.h"

/* In place of a kk_part: the latency of the requests that traffic sends to an operation. */
enum {
    KK_PART_ENDPOINT = KK_MODEL_LISTS
};

/* Before the run begins. The watch must outlast the world. */
void kk_world_watch(kk_world *world, uint32_t part, uint32_t id, uint32_t measure, kk_watch *watch);

/* Each ends now. */
void kk_show_request(const kk_world *world, const kk_task *task, bool succeeded);
void kk_show_attempt(const kk_world *world, const kk_task *task, uint32_t measure, bool succeeded);

static inline void kk_note_attempt(const kk_world *world, const kk_task *task, uint32_t measure,
                                   bool succeeded) {
    if (KAPASITE_UNLIKELY(world->watches_attempts[measure])) {
        kk_show_attempt(world, task, measure, succeeded);
    }
}

static inline void kk_note_refusal(const kk_world *world, const kk_task *task) {
    kk_note_attempt(world, task, KK_MEASURE_WAIT, false);
    kk_note_attempt(world, task, KK_MEASURE_LATENCY, false);
}

/* At the end of a run. */
void kk_show_unfinished(const kk_world *world);

/* The attempts that a queue which serves the newest first has passed over since before `turn`. */
uint64_t kk_passed_over_since(const kk_world *world, uint64_t turn);

#endif
