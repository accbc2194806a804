/* A threaded server's cache before a slow back end. Sixteen threads serve four popular pages, which
 * take 20 ms to render and may be kept for 200 ms. With a plain get, every thread that meets an
 * expired page renders it. With a fetch one does, and with a refresh window no other even waits. */
#define _POSIX_C_SOURCE 200809L

#include <kapasite/cache.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    THREADS = 16,
    PAGES = 4,
    RENDER_MS = 20,
    PAGE_TTL_MS = 200,
    RUN_MS = 1000
};

typedef struct page {
    char html[4096];
} page;

typedef struct server {
    const char *name;
    void (*serve)(struct server *self, unsigned number);
    int64_t refresh_window;
    kb_cache *cache;
    atomic_uint threads, requests, renders;
} server;

static void check(int is_fine) {
    if (!is_fine) {
        fputs("stampede: a call failed\n", stderr);
        exit(EXIT_FAILURE);
    }
}

static void sleep_ms(long ms) {
    nanosleep(&(struct timespec){.tv_nsec = ms * 1000000}, NULL);
}

static void render(server *self, unsigned number, page *out) {
    self->renders++;
    sleep_ms(RENDER_MS);
    snprintf(out->html, sizeof out->html, "<h1>Page %u</h1>", number);
}

static void respond(server *self, const page *found) {
    check(found->html[0] == '<');
    self->requests++;
}

static void serve_by_get(server *self, unsigned number) {
    page copy = {0};
    if (kb_cache_get(self->cache, &number, sizeof number, &copy, sizeof copy, NULL) !=
        KAPASITE_OK) {
        render(self, number, &copy);
        kb_cache_put(self->cache, &number, sizeof number, &copy, sizeof copy, PAGE_TTL_MS);
    }
    respond(self, &copy);
}

static void serve_by_fetch(server *self, unsigned number) {
    const kb_fetch_options options = {.struct_size = sizeof options,
                                      .wait_ms = KB_TTL_FOREVER,
                                      .refresh_window = self->refresh_window};
    kb_pin *pin = NULL;
    kb_load *load = NULL;
    check(kb_cache_fetch(self->cache, &number, sizeof number, &options, &pin, &load) >= 0);
    if (pin != NULL) {
        respond(self, kb_pin_value(pin, NULL)); /* with no copy */
    }
    if (load != NULL) {
        page fresh = {0};
        render(self, number, &fresh);
        kb_load_finish(load, &fresh, sizeof fresh, PAGE_TTL_MS);
        if (pin == NULL) {
            respond(self, &fresh);
        }
    }
    kb_pin_release(pin);
}

static int64_t now_in(const kb_cache *cache) {
    int64_t now = 0;
    check(kb_cache_now(cache, &now) == KAPASITE_OK);
    return now;
}

static void *work(void *context) {
    server *self = context;
    const int64_t end = now_in(self->cache) + RUN_MS;
    for (unsigned turn = self->threads++; now_in(self->cache) < end; turn++) {
        self->serve(self, turn % PAGES);
        sleep_ms(1);
    }
    return NULL;
}

static void run(server *self) {
    pthread_t threads[THREADS];
    check(kb_cache_create(NULL, &self->cache) == KAPASITE_OK);
    for (size_t i = 0; i < THREADS; i++) {
        check(pthread_create(&threads[i], NULL, work, self) == 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        check(pthread_join(threads[i], NULL) == 0);
    }
    kb_fetch_stats stats;
    check(kb_cache_fetch_stats(self->cache, &stats, sizeof stats) == KAPASITE_OK);
    printf("%-24s%10u%16u%18llu\n", self->name, self->requests, self->renders,
           (unsigned long long)stats.shared);
    kb_cache_destroy(self->cache);
}

int main(void) {
    server servers[] = {
        {.name = "get, then put", .serve = serve_by_get},
        {.name = "fetch", .serve = serve_by_fetch},
        {.name = "fetch, refreshing ahead", .serve = serve_by_fetch, .refresh_window = 50},
    };
    printf("%-24s%10s%16s%18s\n", "", "requests", "back-end calls", "waits for a load");
    for (size_t i = 0; i < sizeof servers / sizeof *servers; i++) {
        run(&servers[i]);
    }
    return 0;
}
