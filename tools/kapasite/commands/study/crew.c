#include "commands/study/crew.h"

#include "base/memory.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum {
    STACK_BYTES = 1 << 20
};

typedef struct shift {
    crew *hands;
    kk_task_fn task;
    void *batch;
    uint64_t count, next;
    pthread_mutex_t lock; /* over `next` and the crew */
} shift;

crew crew_of(uint64_t size) {
    cpu_set_t cores;
    if (size == 0) {
        size = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (uint64_t)CPU_COUNT(&cores) : 1;
    }
    return (crew){.size = size, .meter = progress_start()};
}

static void *take_tasks(void *context) {
    shift *work = context;
    pthread_mutex_lock(&work->lock);
    while (work->next < work->count) {
        uint64_t index = work->next++;
        pthread_mutex_unlock(&work->lock);
        work->task(work->batch, index);
        pthread_mutex_lock(&work->lock);
        progress_update(&work->hands->meter, (double)++work->hands->runs_done, "run", (double)NAN);
    }
    pthread_mutex_unlock(&work->lock);
    return NULL;
}

/* The caller works too, so a thread that cannot be started only costs time. */
void crew_spread(void *context, kk_task_fn task, void *batch, uint64_t count) {
    shift work = {context, task, batch, count, 0, PTHREAD_MUTEX_INITIALIZER};
    size_t wanted = (size_t)(work.hands->size < count ? work.hands->size : count);
    pthread_t *threads = allocate(wanted, sizeof *threads);
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, STACK_BYTES);
    size_t started = 0;
    while (started + 1 < wanted &&
           pthread_create(&threads[started], &small_stack, take_tasks, &work) == 0) {
        started++;
    }
    take_tasks(&work);
    while (started) {
        pthread_join(threads[--started], NULL);
    }
    pthread_attr_destroy(&small_stack);
    free(threads);
}
