#include "sim/service/parts/sharing.h"

#include <string.h>

static uint64_t turns_to_next_end(const kk_progress *progress) {
    double end = 0;
    memcpy(&end, &progress->steps.next_due, sizeof end);
    return end > progress->made ? kk_whole_turns((end - progress->made) / progress->speed + 0.5)
                                : 0;
}

void kk_sharing_catch_up(kk_sharing *sharing, uint64_t now) {
    const double turns = (double)(int64_t)(now - sharing->since);
    for (kk_progress *progress = sharing->of; progress < sharing->of + 2; progress++) {
        progress->made = progress->steps.count != 0 ? progress->made + turns * progress->speed : 0;
    }
    sharing->since = now;
}

void kk_sharing_add(kk_sharing *sharing, bool is_work, kk_timer length_and_item,
                    kapasite_arena *memory) {
    kk_progress *progress = &sharing->of[is_work];
    const double end = progress->made + (double)(int64_t)length_and_item.due;
    memcpy(&length_and_item.due, &end, sizeof end);
    kk_timers_push(&progress->steps, length_and_item, memory);
}

bool kk_sharing_take_ended(kk_sharing *sharing, uint64_t *item) {
    for (kk_progress *progress = sharing->of; progress < sharing->of + 2; progress++) {
        if (progress->steps.count != 0 && turns_to_next_end(progress) == 0) {
            *item = kk_timers_pop(&progress->steps);
            return true;
        }
    }
    return false;
}

uint64_t kk_sharing_retune(kk_sharing *sharing, const kk_service_pool *pool) {
    kk_progress *waits = &sharing->of[false], *work = &sharing->of[true];
    const uint64_t working = work->steps.count, all = working + waits->steps.count;
    sharing->busy_cores = pool->cores != 0 ? kapasite_min(working, pool->cores) : working;
    waits->speed = all > 1 ? 1 / kk_slowdown_at(pool, (double)all) : 1;
    work->speed = sharing->busy_cores < working
                      ? waits->speed * (double)sharing->busy_cores / (double)working
                      : waits->speed;
    sharing->held_up =
        all - kk_whole_turns((double)(sharing->busy_cores + waits->steps.count) * waits->speed);
    uint64_t due = KK_NEVER;
    for (const kk_progress *progress = sharing->of; progress < sharing->of + 2; progress++) {
        if (progress->steps.count != 0) {
            due = kapasite_min(due, sharing->since + turns_to_next_end(progress));
        }
    }
    return due;
}
