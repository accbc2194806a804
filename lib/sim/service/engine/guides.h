/* Steps that only decide what a task does next. They serve two things: a recorded run, and a step
 * of which only a share is work. Both need a length that is known before the step begins, so a
 * **guide** leaves it in the task, for the live steps that follow it.
 *
 *     a step with a share of work:   guide, work, wait
 *     recorded steps a and b:        guide, a, guide, b, guide
 *
 * Each guide's `next` is the live step after it. So the guide of a recorded run jumps to a step by
 * moving the task to the guide before that step, and the step's own `next` is a guide again. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_GUIDES_H
#define KAPASITE_SIM_SERVICE_ENGINE_GUIDES_H

#include "sim/service/engine/world.h"

enum {
    KK_MOST_LIVE_STEPS = 4 /* for one step of the model */
};

/* Both take a step that has been laid out in the ordinary way at `live`, and return the place after
 * all that it has become. The second is for each of the recorded steps, in order. */
kk_live_step *kk_lay_out_work_share(kk_live_step *live, double work_share);
kk_live_step *kk_lay_out_recorded(kk_world *world, kk_live_operation *operation, uint32_t number,
                                  const kk_model_step *step, kk_live_step *live);

/* For a task whose cache step has just called its miss, which has not begun its run yet. */
void kk_guide_miss(kk_task *task);

/* Returns whether the task goes straight on. */
bool kk_take_guide(kk_world *world, kk_task *task);

#endif
