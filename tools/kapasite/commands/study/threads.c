#include "commands/study/threads.h"

#include "base/memory.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    STACK_BYTES = 1 << 20
};

typedef struct job {
    thread_pool *threads;
    kk_task_fn task;
    void *batch;
    uint64_t count, next;
    pthread_mutex_t lock; /* over `next` and the meter */
} job;

static uint64_t usable_cores(void) {
#ifdef __linux__
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0) {
        return (uint64_t)CPU_COUNT(&cores);
    }
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (uint64_t)online : 1;
}

thread_pool thread_pool_of(uint64_t size) {
    return (thread_pool){.size = size ? size : usable_cores(), .meter = progress_start()};
}

static void *take_tasks(void *context) {
    job *work = context;
    pthread_mutex_lock(&work->lock);
    while (work->next < work->count) {
        uint64_t index = work->next++;
        pthread_mutex_unlock(&work->lock);
        work->task(work->batch, index);
        pthread_mutex_lock(&work->lock);
        progress_update(&work->threads->meter, (double)++work->threads->runs_done, "run",
                        (double)NAN);
    }
    pthread_mutex_unlock(&work->lock);
    return NULL;
}

/* The caller works too, so a thread that cannot be started only costs time. */
void spread_over_threads(void *context, kk_task_fn task, void *batch, uint64_t count) {
    job work = {context, task, batch, count, 0, PTHREAD_MUTEX_INITIALIZER};
    size_t wanted = (size_t)(work.threads->size < count ? work.threads->size : count);
    pthread_t *ids = allocate(wanted, sizeof *ids);
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, STACK_BYTES);
    size_t started = 0;
    while (started + 1 < wanted &&
           pthread_create(&ids[started], &small_stack, take_tasks, &work) == 0) {
        started++;
    }
    take_tasks(&work);
    while (started) {
        pthread_join(ids[--started], NULL);
    }
    pthread_attr_destroy(&small_stack);
    free(ids);
}
