/* What the suites with several processes share. They need Linux. */
#ifndef KAPASITE_TESTS_CACHE_PROCESSES_H
#define KAPASITE_TESTS_CACHE_PROCESSES_H

#include "cache/rig.h"
#include "support/counting_allocator.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* In the working folder. It is fixed by the first call, so that children have the same. */
static inline const char *cache_path(void) {
    static char path[64];
    if (path[0] == 0) {
        snprintf(path, sizeof path, "shared-%ld.cache", (long)getpid());
    }
    return path;
}

static inline kapasite_status try_shared(const char *path, uint64_t max_bytes, kb_cache **out) {
    const kb_ttl_config store = {.struct_size = sizeof store, .max_bytes = max_bytes};
    const kb_cache_config config = {.struct_size = sizeof config, .store = &store};
    return kb_cache_open(path, &config, out);
}

static inline kb_cache *open_shared(const char *path, uint64_t max_bytes) {
    kb_cache *cache = NULL;
    assert_ok(try_shared(path, max_bytes, &cache));
    return cache;
}

static inline void close_shared(kb_cache *cache) {
    kb_cache_destroy(cache);
    require(unlink(cache_path()) == 0);
}

/* Zeroed, and shared with the children of later forks. */
static inline void *shared_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED);
    return memory;
}

/* The child ends with its parent, so that a failure leaves none behind. */
static inline pid_t fork_child(void) {
    const pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    return child;
}

static inline void await_children(const pid_t *children, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int status = 0;
        require(waitpid(children[i], &status, 0) == children[i]);
        require(WIFEXITED(status) && WEXITSTATUS(status) == 0);
    }
}

/* It must not have ended by itself. */
static inline void kill_child(pid_t child) {
    int status = 0;
    require(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child);
    require(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

#endif
