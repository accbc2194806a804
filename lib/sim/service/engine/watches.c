#include "sim/service/engine/watches.h"

#include "sim/service/engine/tasks.h"

typedef enum ending {
    IN_TIME,
    IN_FAILURE,
    NOT_YET
} ending;

void kk_world_watch(kk_world *world, uint32_t part, uint32_t id, uint32_t measure,
                    kk_watch *watch) {
    const bool is_of_traffic = part <= KK_PART_TRAFFIC || part == KK_PART_ENDPOINT;
    if (is_of_traffic && measure == KK_MEASURE_LATENCY) {
        world->watches_requests = true;
    } else {
        world->watches_attempts[measure] = true;
    }
    switch (part) {
    case KK_PART_SERVICE:
        kk_add_watch(&world->watches[measure], watch);
        break;
    case KK_PART_TRAFFIC:
        kk_add_watch(&world->traffics[id].watches[measure], watch);
        break;
    case KK_PART_OPERATION:
        kk_add_watch(&world->operations[id].watches[measure], watch);
        break;
    case KK_PART_POOL:
        kk_add_watch(&world->pools[id].watches[measure], watch);
        break;
    default:
        kk_add_watch(&world->operations[id].endpoint_watches, watch);
    }
}

static inline void show_to(kk_watch *watch, uint64_t since, uint64_t now, ending how) {
    if (watch == NULL) {
        return;
    }
    if (how == IN_TIME) {
        kk_watch_time(watch, since, now - since);
    } else if (how == IN_FAILURE) {
        kk_watch_failure(watch, since);
    } else {
        kk_watch_unfinished(watch, since, now - since);
    }
}

static void show_request(const kk_world *world, const kk_task *task, ending how) {
    const kk_call *call = &task->call;
    show_to(world->watches[KK_MEASURE_LATENCY], call->born, world->now, how);
    show_to(call->site->traffic->watches[KK_MEASURE_LATENCY], call->born, world->now, how);
    show_to(call->operation->endpoint_watches, call->born, world->now, how);
}

static void show_attempt(const kk_world *world, const kk_task *task, uint32_t measure, ending how) {
    const kk_live_operation *operation = task->call.operation;
    const kk_live_traffic *traffic = task->call.site->traffic;
    show_to(operation->watches[measure], task->arrived, world->now, how);
    show_to(operation->pool->watches[measure], task->arrived, world->now, how);
    if (traffic != NULL && measure == KK_MEASURE_WAIT) {
        show_to(world->watches[measure], task->arrived, world->now, how);
        show_to(traffic->watches[measure], task->arrived, world->now, how);
    }
}

void kk_show_request(const kk_world *world, const kk_task *task, bool succeeded) {
    show_request(world, task, succeeded ? IN_TIME : IN_FAILURE);
}

void kk_show_attempt(const kk_world *world, const kk_task *task, uint32_t measure, bool succeeded) {
    show_attempt(world, task, measure, succeeded ? IN_TIME : IN_FAILURE);
}

void kk_show_unfinished(const kk_world *world) {
    for (size_t i = 0; i < kk_task_count(world); i++) {
        const kk_task *task = kk_task_at(world, i);
        if (task->state == KK_TASK_FREE || task->is_abandoned) {
            continue;
        }
        if (task->call.site->traffic != NULL) {
            show_request(world, task, NOT_YET);
        }
        if (task->state >= KK_TASK_QUEUED) {
            show_attempt(world, task, KK_MEASURE_LATENCY, NOT_YET);
        }
        if (task->state == KK_TASK_QUEUED) {
            show_attempt(world, task, KK_MEASURE_WAIT, NOT_YET);
        }
    }
}

uint64_t kk_passed_over_since(const kk_world *world, uint64_t turn) {
    uint64_t count = 0;
    for (size_t i = 0; i < kk_task_count(world); i++) {
        const kk_task *task = kk_task_at(world, i);
        count += task->state == KK_TASK_QUEUED && !task->is_abandoned && task->arrived < turn &&
                 (task->replica->pool->settings.flags & KK_SERVICE_POOL_LIFO) != 0;
    }
    return count;
}
