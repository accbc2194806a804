/* A session cache inside a libuv loop. Sessions slide while they are used, the oldest go at a byte
 * limit, one timer wakes the loop for the store's next sweep, and the listener frees each session.
 * The loop ends by itself when the last session has expired. */
#include <kapasite/ttl.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

enum {
    IDLE_MS = 200,
    MAX_SESSION_BYTES = 1 << 20,
    SWEEP_BUDGET = 1000, /* some tens of microseconds */
    BURSTS = 40,
    REQUESTS_PER_BURST = 100,
    REGULAR_USERS = 50,
};

typedef struct session {
    uint64_t requests;
    char cart[2000];
} session;

typedef struct server {
    kb_ttl_store *sessions;
    uv_timer_t sweeper, traffic;
    uint64_t requests, opened, closed[KB_CAUSE_CLEARED + 1];
} server;

/* The store holds only a pointer, and this is the one place where a session is freed. */
static void close_session(void *context, const kb_entry *entry) {
    server *self = context;
    self->closed[entry->cause]++;
    free(*(void *const *)entry->value);
}

static void sweep(uv_timer_t *timer);

static void arm_sweeper(server *self) {
    int64_t now, due;
    kb_ttl_store_next_sweep(self->sessions, &due);
    kb_ttl_store_now(self->sessions, &now);
    if (due == KB_TTL_FOREVER) {
        uv_timer_stop(&self->sweeper);
    } else {
        uv_timer_start(&self->sweeper, sweep, due > now ? (uint64_t)(due - now) : 0, 0);
    }
}

/* If the budget runs out, the next sweep is due at once, after the loop has served others. */
static void sweep(uv_timer_t *timer) {
    server *self = timer->data;
    kb_ttl_store_sweep(self->sessions, SWEEP_BUDGET);
    arm_sweeper(self);
}

static session *open_session(server *self, uint64_t user) {
    const kb_put_options options = {
        .struct_size = sizeof options,
        .flags = KB_PUT_CHARGE,
        .ttl = IDLE_MS,
        .charge = sizeof(session),
    };
    void *opened = calloc(1, sizeof(session));
    if (opened == NULL || kb_ttl_store_put_with(self->sessions, &user, sizeof user, &opened,
                                                sizeof opened, &options) != KAPASITE_OK) {
        free(opened); /* the store owns a value only after KAPASITE_OK */
        return NULL;
    }
    self->opened++;
    return opened;
}

static void serve(server *self, uint64_t user) {
    const void *value;
    const kapasite_status status =
        kb_ttl_store_get_extend(self->sessions, &user, sizeof user, IDLE_MS, &value, NULL);
    session *current = status == KAPASITE_OK ? *(void *const *)value : open_session(self, user);
    if (current != NULL) {
        current->requests++;
    }
}

/* Stands in for the network: half the requests are from regulars, half from one-time visitors. */
static void receive_burst(uv_timer_t *timer) {
    server *self = timer->data;
    for (int i = 0; i < REQUESTS_PER_BURST; i++, self->requests++) {
        serve(self, i % 2 ? REGULAR_USERS + self->requests : self->requests / 2 % REGULAR_USERS);
    }
    if (self->requests == (uint64_t)BURSTS * REQUESTS_PER_BURST) {
        uv_timer_stop(timer);
    }
    arm_sweeper(self);
}

int main(void) {
    server self = {.sweeper.data = &self, .traffic.data = &self};
    const kb_ttl_config config = {
        .struct_size = sizeof config,
        .max_charged_bytes = MAX_SESSION_BYTES,
        .on_removal = close_session,
        .removal_context = &self,
    };
    if (kb_ttl_store_create(&config, &self.sessions) != KAPASITE_OK) {
        return EXIT_FAILURE;
    }
    uv_loop_t *loop = uv_default_loop();
    uv_timer_init(loop, &self.sweeper);
    uv_timer_init(loop, &self.traffic);
    uv_timer_start(&self.traffic, receive_burst, 0, 5);
    uv_run(loop, UV_RUN_DEFAULT);

    kb_ttl_stats stats;
    kb_ttl_store_stats(self.sessions, &stats, sizeof stats);
    const uint64_t expired = self.closed[KB_CAUSE_EXPIRED], evicted = self.closed[KB_CAUSE_EVICTED];
    printf("%" PRIu64 " requests, %" PRIu64 " with a session\n", self.requests, stats.hits);
    printf("%" PRIu64 " sessions: %" PRIu64 " evicted, %" PRIu64 " expired\n", self.opened, evicted,
           expired);
    printf("%" PRIu64 " sweeps, at most %" PRIu64 " ms late\n", stats.sweep_rounds,
           stats.sweep_lag_max);

    kb_ttl_store_destroy(self.sessions);
    uv_close((uv_handle_t *)&self.sweeper, NULL);
    uv_close((uv_handle_t *)&self.traffic, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    return uv_loop_close(loop) == 0 && expired + evicted == self.opened ? EXIT_SUCCESS
                                                                        : EXIT_FAILURE;
}
