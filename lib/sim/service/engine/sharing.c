#include "sim/service/engine/sharing.h"

#include "sim/service/engine/tasks.h"

#include <math.h>
#include <string.h>

static uint64_t turns_to_next_end(const kk_progress *progress) {
    double end = 0;
    memcpy(&end, &progress->steps.next_due, sizeof end);
    return end > progress->made ? kk_whole_turns((end - progress->made) / progress->speed + 0.5)
                                : 0;
}

static void spend_quota(kk_sharing *sharing, uint64_t now) {
    kk_quota *quota = &sharing->quota;
    const double cores = (double)(int64_t)sharing->busy_cores;
    if (now < quota->period_end) {
        quota->left -= cores * (double)(int64_t)(now - sharing->since);
        return;
    }
    const double owed = cores * (double)(quota->period_end - sharing->since) - quota->left;
    const uint64_t whole = (now - quota->period_end) / quota->period;
    const uint64_t start = quota->period_end + whole * quota->period;
    const double spare = (double)whole * (quota->allowance - cores * (double)quota->period);
    quota->left = quota->allowance - fmax(fmax(owed, 0) - spare, 0) - cores * (double)(now - start);
    quota->period_end = start + quota->period;
    quota->has_worked = quota->has_stopped = false;
    if (sharing->of[true].steps.count != 0) {
        quota->has_worked = now > start;
        sharing->throttling->periods += whole + quota->has_worked;
    }
}

static void catch_up_progress(kk_sharing *sharing, uint64_t now) {
    const double turns = (double)(int64_t)(now - sharing->since);
    kk_progress *waits = &sharing->of[false], *work = &sharing->of[true];
    const double working = sharing->quota.is_spent ? 0 : turns;
    waits->made = waits->steps.count != 0 ? waits->made + turns * waits->speed : 0;
    work->made = work->steps.count != 0 ? work->made + working * work->speed : 0;
    if (sharing->quota.allowance != 0) {
        spend_quota(sharing, now);
    }
    sharing->since = now;
}

static void add_shared_step(kk_sharing *sharing, bool is_work, kk_timer length_and_item,
                            kapasite_arena *memory) {
    kk_progress *progress = &sharing->of[is_work];
    const double end = progress->made + (double)(int64_t)length_and_item.due;
    memcpy(&length_and_item.due, &end, sizeof end);
    kk_timers_push(&progress->steps, length_and_item, memory);
}

/* Takes out one step that ends on this boundary, if there is any. */
static bool take_ended_step(kk_sharing *sharing, uint64_t *item) {
    for (kk_progress *progress = sharing->of; progress < sharing->of + 2; progress++) {
        if (progress->steps.count != 0 && turns_to_next_end(progress) == 0) {
            *item = kk_timers_pop(&progress->steps);
            return true;
        }
    }
    return false;
}

/* When the quota runs out at this many cores. */
static uint64_t end_of_quota(const kk_sharing *sharing) {
    const kk_quota *quota = &sharing->quota;
    const double cores = (double)(int64_t)sharing->busy_cores;
    if (quota->left <= cores * (double)(int64_t)(quota->period_end - sharing->since)) {
        return sharing->since + kk_whole_turns(ceil(quota->left / cores));
    }
    if (quota->allowance < cores * (double)(int64_t)quota->period) {
        return quota->period_end + kk_whole_turns(ceil(quota->allowance / cores));
    }
    return KK_NEVER;
}

/* There is work. Work that is done as the quota runs out still ends. */
static uint64_t keep_to_quota(kk_sharing *sharing, uint64_t next_end) {
    kk_quota *quota = &sharing->quota;
    if (next_end == sharing->since) {
        return next_end;
    }
    quota->is_spent = quota->left <= 0;
    sharing->throttling->periods += !quota->has_worked;
    quota->has_worked = true;
    if (!quota->is_spent) {
        return kapasite_min(next_end, end_of_quota(sharing));
    }
    sharing->throttling->stopped += !quota->has_stopped;
    quota->has_stopped = true;
    sharing->busy_cores = 0;
    return quota->period_end;
}

static uint64_t next_end_of(const kk_sharing *sharing, const kk_progress *progress) {
    return progress->steps.count != 0 ? sharing->since + turns_to_next_end(progress) : KK_NEVER;
}

/* Returns the next boundary at which a step ends or a speed changes, or KK_NEVER. */
static uint64_t set_speeds(kk_sharing *sharing, const kk_service_pool *pool) {
    kk_progress *waits = &sharing->of[false], *work = &sharing->of[true];
    const uint64_t working = work->steps.count, all = working + waits->steps.count;
    sharing->busy_cores = pool->cores != 0 ? kapasite_min(working, pool->cores) : working;
    waits->speed = all > 1 && kk_has_slowdown(pool) ? 1 / kk_slowdown_at(pool, (double)all) : 1;
    work->speed = sharing->busy_cores < working
                      ? waits->speed * (double)sharing->busy_cores / (double)working
                      : waits->speed;
    uint64_t due = next_end_of(sharing, work);
    sharing->quota.is_spent = false;
    if (sharing->quota.allowance != 0 && working != 0) {
        due = keep_to_quota(sharing, due);
    }
    sharing->held_up =
        all - kk_whole_turns((double)(sharing->busy_cores + waits->steps.count) * waits->speed);
    kk_level_move(&sharing->off_core, sharing->off_core.count, working - sharing->busy_cores,
                  sharing->since);
    return kapasite_min(due, next_end_of(sharing, waits));
}

static void retune_replica(kk_world *world, kk_replica *replica) {
    kk_live_pool *pool = replica->pool;
    kk_sharing *sharing = replica->sharing;
    const uint64_t busy_cores = sharing->busy_cores, held_up = sharing->held_up;
    const uint64_t due = set_speeds(sharing, &pool->settings);
    kk_level_move(&pool->busy_cores, busy_cores, sharing->busy_cores, world->now);
    kk_level_move(&pool->held_up, held_up, sharing->held_up, world->now);
    kk_set_sharing_alarm(world, replica, due);
}

void kk_reshare(kk_world *world, kk_replica *replica) {
    catch_up_progress(replica->sharing, world->now);
    retune_replica(world, replica);
}

KAPASITE_INLINE_CALLEES void kk_begin_shared_step(kk_world *world, const kk_task *task,
                                                  uint64_t length) {
    kk_replica *replica = task->replica;
    const kk_timer step = {length, kk_stamp_for(world, KK_OWNER_TASK, task->index)};
    catch_up_progress(replica->sharing, world->now);
    add_shared_step(replica->sharing, task->step->kind == KK_STEP_WORK, step, &world->backlog);
    retune_replica(world, replica);
}

KAPASITE_INLINE_CALLEES kk_task *kk_end_shared_step(kk_world *world, kk_replica *replica,
                                                    uint64_t stamp) {
    if (replica->sharing_alarm.timer.item != stamp) {
        return NULL;
    }
    uint64_t ended = 0;
    replica->sharing_alarm.timer = KK_NO_ALARM;
    catch_up_progress(replica->sharing, world->now);
    const bool has_ended = take_ended_step(replica->sharing, &ended);
    retune_replica(world, replica);
    return has_ended ? kk_task_at(world, kk_owner_index(ended)) : NULL;
}

void kk_forget_shared_steps(kk_world *world, kk_replica *replica) {
    kk_sharing *sharing = replica->sharing;
    catch_up_progress(sharing, world->now);
    for (kk_progress *progress = sharing->of; progress < sharing->of + 2; progress++) {
        progress->steps.count = 0;
        progress->steps.next_due = KK_NEVER;
    }
    retune_replica(world, replica);
}
