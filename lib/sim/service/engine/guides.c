#include "sim/service/engine/guides.h"

#include "core/assert.h"
#include "sim/service/engine/calls.h"

static kk_live_step guide_at(kk_live_step *live, uint32_t kind) {
    return (kk_live_step){.kind = kind, .next = live + 1};
}

/* Makes the step at `live` take its length from the task, and divides it if it must. */
static kk_live_step *lay_out_guided_time(kk_live_step *live, double work_share) {
    live->is_guided = true;
    live->work_share = work_share;
    live->kind = work_share > 0 ? KK_STEP_WORK : KK_STEP_WAIT;
    live->next = live + 1;
    if (work_share > 0 && work_share < 1) {
        live[1] = live[0];
        live++;
        live->kind = KK_STEP_WAIT;
        live->next = live + 1;
    }
    return live + 1;
}

kk_live_step *kk_lay_out_work_share(kk_live_step *live, double work_share) {
    if (work_share == 0 || work_share == 1) {
        live->kind = work_share == 1 ? KK_STEP_WORK : KK_STEP_WAIT;
        return live->next = live + 1;
    }
    live[1] = live[0];
    live[0] = guide_at(live, KK_STEP_DIVIDE);
    return lay_out_guided_time(live + 1, work_share);
}

static kk_live_recording *start_recording(kk_world *world, const kk_live_operation *operation) {
    const kk_recording *recorded = &kk_operation_of(world->model, operation->id)->recording;
    kk_live_recording *recording = kapasite_arena_take(&world->arena, 1, sizeof *recording);
    kk_guided_step *steps =
        kapasite_arena_take(&world->arena, (size_t)recorded->last_step + 1, sizeof *steps);
    if (steps == NULL) {
        return NULL;
    }
    *recording = (kk_live_recording){.recorded = *recorded, .steps = steps};
    return recording;
}

kk_live_step *kk_lay_out_recorded(kk_world *world, kk_live_operation *operation, uint32_t number,
                                  const kk_model_step *step, kk_live_step *live) {
    if (operation->recording == NULL) {
        operation->recording = start_recording(world, operation);
    }
    kk_live_recording *recording = operation->recording;
    if (!kapasite_arena_ok(&world->arena)) {
        return live + 1;
    }
    if (number == recording->recorded.first_step) {
        recording->random = kapasite_random_start(kapasite_random_bits(&live->random),
                                                  world->config.rng, world->config.rng_context);
        live[1] = live[0];
        live[0] = guide_at(live, KK_STEP_BEGIN_RUN);
        live++;
    }
    kk_guided_step *guided = &recording->steps[number];
    guided->live = live;
    if (step->given.kind == KK_STEP_CALL) {
        kk_site *site = live->site;
        site->call.times *= site->call.chance / step->recorded.mean;
        site->is_parallel = recording->recorded.has_branches;
        live = live->next = live + 1;
    } else {
        const bool is_scaled =
            step->given.duration.shape == KK_DURATION_FIXED && step->recorded.mean > 0;
        guided->scale = is_scaled ? step->given.duration.mean / step->recorded.mean : -1;
        live = lay_out_guided_time(live, kk_work_share_of(world->model, step));
    }
    *live = guide_at(live, KK_STEP_FOLLOW_RUN);
    recording->last_guide = live;
    return live + 1;
}

static void divide_length(kk_task *task, kk_live_step *step, uint64_t length) {
    task->lengths[0] = length;
    if (step->work_share > 0 && step->work_share < 1) {
        task->lengths[0] = kk_round_at_random((double)length * step->work_share, &step->random);
        task->lengths[1] = length - task->lengths[0];
    }
}

/* Each run once, by Fisher and Yates's shuffle, so that a short simulation sees the whole
 * recording. After that any, since runs that keep their turn would even out the load. */
static uint32_t draw_run(kk_world *world, kk_live_recording *recording) {
    const uint32_t runs = recording->recorded.runs;
    if (recording->shuffled == NULL) {
        recording->shuffled = kapasite_arena_take(&world->arena, runs, sizeof(uint32_t));
        recording->undrawn = recording->shuffled != NULL ? runs : 0;
    }
    if (recording->undrawn == 0) {
        return (uint32_t)kapasite_random_below(&recording->random, runs);
    }
    uint32_t *shuffled = recording->shuffled;
    const uint32_t place = (uint32_t)kapasite_random_below(&recording->random, recording->undrawn);
    const uint32_t last = --recording->undrawn;
    const uint32_t run = shuffled[place] != 0 ? shuffled[place] - 1 : place;
    shuffled[place] = shuffled[last] != 0 ? shuffled[last] : last + 1;
    return run;
}

static const kk_recorded_step *begin_recorded_run(kk_world *world, const kk_task *task) {
    kk_live_recording *recording = task->call.operation->recording;
    const kk_recorded_step *call = task->call.recorded;
    const bool is_named = call != NULL && task->call.retries == 0 && call->value >= 1 &&
                          call->value <= recording->recorded.runs;
    const uint32_t run = is_named ? (uint32_t)call->value - 1 : draw_run(world, recording);
    return &recording->recorded.steps[recording->recorded.run_starts[run]];
}

void kk_guide_miss(kk_task *task) {
    const kk_live_recording *own = task->call.operation->recording;
    kk_call *miss = &task->callees->call;
    if (own != NULL && miss->operation->recording != NULL && task->call.retries == 0 &&
        miss->operation->recording->recorded.runs == own->recorded.runs) {
        miss->recorded = task->call.recorded;
    }
}

/* Starts each branch of the group at the task's entry, and moves the task past the group. */
static void call_branches(kk_world *world, kk_task *task, const kk_live_recording *recording) {
    if (task->step->is_nonblocking && task->holds_worker) {
        kk_free_worker(world, task);
    }
    do {
        uint64_t times = 0;
        const kk_recorded_step *entry = kk_first_call_made(recording, task->entry, &times);
        if (entry != NULL) {
            kk_start_calls(world, task, recording->steps[entry->step].live, times, entry);
        }
        do {
            task->entry++;
        } while (task->entry->start == KK_RECORDED_NEXT);
    } while (task->entry->start == KK_RECORDED_BRANCH);
    task->state = KK_TASK_CALLING;
    task->since = world->now;
}

bool kk_take_guide(kk_world *world, kk_task *task) {
    if (task->step->kind == KK_STEP_DIVIDE) {
        divide_length(task, task->step->next, kk_next_length(&task->step->next->lengths));
        return true;
    }
    const kk_live_recording *recording = task->call.operation->recording;
    if (task->step->kind == KK_STEP_BEGIN_RUN) {
        task->entry = begin_recorded_run(world, task);
    } else if (task->entry->start == KK_RECORDED_FIRST) {
        task->step = recording->last_guide;
        return true;
    }
    KAPASITE_ASSERT(task->entry->start <= KK_RECORDED_AFTER && task->callees == NULL);
    const kk_guided_step *guided = &recording->steps[task->entry->step];
    kk_live_step *step = guided->live;
    if (step->kind == KK_STEP_CALL) {
        task->step = step;
        call_branches(world, task, recording);
        return task->callees == NULL;
    }
    divide_length(task, step,
                  guided->scale >= 0
                      ? kk_round_at_random(task->entry->value * guided->scale, &step->random)
                      : kk_next_length(&step->lengths));
    task->entry++;
    task->step = step - 1;
    return true;
}
