/* A pre-fork server that kills its own workers, and goes on serving.
 *
 * Four worker processes serve pages from one cache. A page takes 2 ms to render, and is rendered by
 * one worker for all of them. Every 10 ms the master kills a worker with SIGKILL, wherever it is,
 * and starts another. Four clients check every byte that they get, and ask again if a connection
 * breaks. The workers do nothing to recover: the cache does.
 *
 *     examples/run prefork_server                       runs for a second
 *     examples/run prefork_server 60 /dev/shm/pages &   runs for a minute, and leaves that file
 *     kapasite ttl inspect /dev/shm/pages               shows the cache meanwhile */
#define _POSIX_C_SOURCE 200809L

#include <kapasite/cache.h>

#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WORKERS = 4,
    CLIENTS = 4,
    PAGES = 50,
    LARGEST_PAGE = 100 + 400 * PAGES,
    PAGE_TTL_MS = 250,
    RENDER_MS = 2,
    KILL_EVERY_MS = 10,
    CACHE_BYTES = 8 << 20
};

typedef struct server {
    kb_cache *cache;
    int listener;
    struct sockaddr_in address;
    int64_t end; /* on the cache's clock, which all the processes share */
} server;

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "prefork_server: cannot %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static void sleep_ms(long ms) {
    nanosleep(&(struct timespec){.tv_nsec = ms * 1000000}, NULL);
}

static int64_t now_in(const server *self) {
    int64_t now = 0;
    kb_cache_now(self->cache, &now);
    return now;
}

static size_t render(unsigned number, char page[LARGEST_PAGE]) {
    const size_t size = 100 + 400 * (size_t)(number % PAGES);
    for (size_t i = 0; i < size; i++) {
        page[i] = (char)('a' + (number + i) % 26);
    }
    return size;
}

/* If the worker that is rendering this page is killed, one of those that wait here takes over. */
static void serve(kb_cache *cache, int connection, unsigned number) {
    char key[32];
    snprintf(key, sizeof key, "page:%u", number);
    kb_pin *pin = NULL;
    kb_load *load = NULL;
    require(kb_cache_fetch(cache, key, strlen(key), NULL, &pin, &load) >= 0, "fetch");
    if (load != NULL) {
        char page[LARGEST_PAGE];
        sleep_ms(RENDER_MS);
        const size_t size = render(number, page);
        kb_load_finish(load, page, size, PAGE_TTL_MS);
        send(connection, page, size, MSG_NOSIGNAL);
    } else {
        size_t size = 0;
        const void *page = kb_pin_value(pin, &size);
        send(connection, page, size, MSG_NOSIGNAL);
        kb_pin_release(pin);
    }
}

static void run_worker(const server *self) {
    for (;;) {
        const int connection = accept(self->listener, NULL, NULL);
        require(connection >= 0, "accept");
        unsigned number = 0;
        while (recv(connection, &number, sizeof number, MSG_WAITALL) == sizeof number) {
            serve(self->cache, connection, number);
        }
        close(connection);
    }
}

/* Asks for pages until the connection breaks or the time is up. */
static void ask_for_pages(const server *self, int connection, unsigned *seed) {
    while (now_in(self) < self->end) {
        const unsigned number = (unsigned)rand_r(seed) % PAGES;
        char expected[LARGEST_PAGE], got[LARGEST_PAGE];
        const size_t size = render(number, expected);
        if (send(connection, &number, sizeof number, MSG_NOSIGNAL) != sizeof number ||
            recv(connection, got, size, MSG_WAITALL) != (ssize_t)size) {
            return;
        }
        require(memcmp(got, expected, size) == 0, "accept a wrong page");
    }
}

static void run_client(const server *self) {
    unsigned seed = (unsigned)getpid();
    while (now_in(self) < self->end) {
        const int connection = socket(AF_INET, SOCK_STREAM, 0);
        require(connection >= 0, "make a socket");
        if (connect(connection, (const struct sockaddr *)&self->address, sizeof self->address) ==
            0) {
            ask_for_pages(self, connection, &seed);
        }
        close(connection);
    }
}

static pid_t start(const server *self, void (*run)(const server *)) {
    const pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        run(self);
        _exit(EXIT_SUCCESS);
    }
    return child;
}

/* Whether the worker was still running, as it should be. */
static bool kill_worker(pid_t worker) {
    int status = 0;
    kill(worker, SIGKILL);
    return waitpid(worker, &status, 0) == worker && WIFSIGNALED(status) &&
           WTERMSIG(status) == SIGKILL;
}

static void open_server(server *self, const char *path) {
    const kb_ttl_config limits = {.struct_size = sizeof limits, .max_bytes = CACHE_BYTES};
    const kb_cache_config config = {.struct_size = sizeof config, .store = &limits};
    const kapasite_status status = kb_cache_open(path, &config, &self->cache);
    if (status != KAPASITE_OK) {
        fprintf(stderr, "prefork_server: cannot open the cache: %s\n",
                kapasite_status_text(status));
        exit(EXIT_FAILURE);
    }
    self->address.sin_family = AF_INET;
    self->address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof self->address;
    self->listener = socket(AF_INET, SOCK_STREAM, 0);
    require(self->listener >= 0 &&
                bind(self->listener, (struct sockaddr *)&self->address, size) == 0 &&
                getsockname(self->listener, (struct sockaddr *)&self->address, &size) == 0 &&
                listen(self->listener, SOMAXCONN) == 0,
            "listen");
}

static void report(const server *self, unsigned kills) {
    kb_ttl_stats stats;
    kb_fetch_stats loads;
    kb_cache_stats(self->cache, &stats, sizeof stats);
    kb_cache_fetch_stats(self->cache, &loads, sizeof loads);
    printf("%8u workers killed\n", kills);
    printf("%8llu requests\n", (unsigned long long)stats.hits + stats.misses);
    printf("%8llu pages rendered\n", (unsigned long long)loads.finished);
    printf("%8llu renders cut short by a kill\n", (unsigned long long)loads.failed);
    printf("%8llu bytes still pinned\n", (unsigned long long)loads.pinned_bytes);
}

int main(int count, char **arguments) {
    const long seconds = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
    require(count <= 3 && seconds > 0 && seconds <= 86400, "follow that; give [SECONDS [FILE]]");
    server self = {0};
    open_server(&self, count > 2 ? arguments[2] : NULL);
    self.end = now_in(&self) + 1000 * seconds;

    pid_t workers[WORKERS], clients[CLIENTS];
    for (size_t i = 0; i < WORKERS; i++) {
        workers[i] = start(&self, run_worker);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = start(&self, run_client);
    }
    bool all_well = true;
    unsigned kills = 0;
    for (; now_in(&self) < self.end; kills++) {
        sleep_ms(KILL_EVERY_MS);
        all_well &= kill_worker(workers[kills % WORKERS]);
        workers[kills % WORKERS] = start(&self, run_worker);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        int status = 0;
        all_well &= waitpid(clients[i], &status, 0) == clients[i] && status == 0;
    }
    for (size_t i = 0; i < WORKERS; i++) {
        all_well &= kill_worker(workers[i]);
    }

    report(&self, kills);
    puts(all_well ? "Every page was right, and no process hung or crashed." : "Something failed.");
    kb_cache_destroy(self.cache);
    return all_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
