#include "sim/service/engine/steps.h"

static double factor_of(const kk_slowness *slowness) {
    return slowness->spells != 0 ? slowness->factor : 1;
}

uint64_t kk_slowed_length(kk_live_step *step, uint64_t length, const kk_replica *replica) {
    const double factor = factor_of(&replica->pool->slowness) * factor_of(&replica->slowness);
    return kk_round_at_random((double)length * factor, &step->random);
}

static void retune_replica(kk_world *world, kk_replica *replica) {
    kk_live_pool *pool = replica->pool;
    kk_sharing *sharing = replica->sharing;
    const uint64_t busy_cores = sharing->busy_cores, held_up = sharing->held_up;
    const uint64_t due = kk_sharing_retune(sharing, &pool->settings);
    kk_level_move(&pool->busy_cores, busy_cores, sharing->busy_cores, world->now);
    kk_level_move(&pool->held_up, held_up, sharing->held_up, world->now);
    kk_set_sharing_alarm(world, replica, due);
}

void kk_reshare(kk_world *world, kk_replica *replica) {
    kk_sharing_catch_up(replica->sharing, world->now);
    retune_replica(world, replica);
}

void kk_begin_shared_step(kk_world *world, const kk_task *task, uint64_t length) {
    kk_replica *replica = task->replica;
    const kk_timer step = {length, kk_stamp_for(world, KK_OWNER_TASK, task->index)};
    kk_sharing_catch_up(replica->sharing, world->now);
    kk_sharing_add(replica->sharing, task->step->kind == KK_STEP_WORK, step, &world->backlog);
    retune_replica(world, replica);
}

kk_task *kk_end_shared_step(kk_world *world, kk_replica *replica, uint64_t stamp) {
    if (replica->sharing_alarm.timer.item != stamp) {
        return NULL;
    }
    uint64_t ended = 0;
    replica->sharing_alarm.timer = KK_NO_ALARM;
    kk_sharing_catch_up(replica->sharing, world->now);
    const bool has_ended = kk_sharing_take_ended(replica->sharing, &ended);
    retune_replica(world, replica);
    if (!has_ended) {
        return NULL;
    }
    kk_task *task = kk_task_at(world, kk_owner_index(ended));
    kk_end_timed_step(world, task);
    return task;
}

/* A load with no calls to make ends before anything can join it. */
bool kk_take_cache_step(kk_world *world, kk_task *task) {
    const kk_cache_answer answer = kk_cache_read(world, task);
    if (answer != KK_CACHE_MISS) {
        return answer == KK_CACHE_HIT;
    }
    if (task->step->callee != NULL && kk_call_out(world, task)) {
        return false;
    }
    kk_cache_end_load(world, task, true);
    return true;
}

void kk_go_on_in_trouble(kk_world *world, kk_task *task) {
    const bool has_started = task->state >= KK_TASK_FAILING;
    if (has_started && (task->replica->obstacles & KK_HUNG) != 0) {
        task->hung_while_failing = task->state == KK_TASK_FAILING;
        task->state = KK_TASK_HUNG;
        task->since = world->now;
        kk_line_append(&task->replica->hung, task);
    } else if (has_started) {
        kk_complete(world, task, false);
    } else if (task->state == KK_TASK_REFUSED || task->is_abandoned) {
        kk_answer(world, task, false);
    } else {
        kk_end_call(world, task, false);
    }
}

void kk_complete_by_chance(kk_world *world, kk_task *task) {
    kk_live_operation *operation = task->call.operation;
    kk_complete(world, task, kapasite_random_bits(&operation->random) >> 11 >= operation->fails);
}
