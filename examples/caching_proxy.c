/* A caching HTTP proxy on libuv. Two threads, each with an event loop, share one cache.
 *
 *     python3 -m http.server --bind 127.0.0.1 8000 &
 *     examples/run caching_proxy 8000 8080 &
 *     curl -i http://127.0.0.1:8080/README.md
 *     curl -X PURGE http://127.0.0.1:8080/docs/     (forgets every path that starts so)
 *
 * However many clients ask for a page at once, on either thread, the origin is asked once. The
 * cache holds the waiting requests, so the proxy has no table of them. A response is read straight
 * into the cache's memory, and written to the clients from there.
 *
 * It speaks just enough HTTP for that: it forwards none of a client's headers, passes on only the
 * status of a response that is not a 200, and closes each connection after one request. */
#define _POSIX_C_SOURCE 200809L

#include <kapasite/cache.h>

#include <uv.h>

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    THREADS = 2,
    CACHE_BYTES = 64 << 20,
    LONGEST_HEAD = 8192,
    FIRST_READ_BYTES = 16384,
    DEFAULT_MAX_AGE_S = 60,
    LONGEST_MAX_AGE_S = 365 * 86400,
    ORIGIN_TIMEOUT_MS = 10000,
    RETRY_AFTER_MS = 1000,
    BAD_GATEWAY = 502,
    GATEWAY_TIMEOUT = 504
};

typedef struct worker {
    uv_thread_t thread;
    uv_loop_t loop;
    uv_tcp_t listener;
    uv_poll_t queue_watcher;
    uv_signal_t stop_signal;
    kb_cache *cache;
    kb_fetch_queue *queue;
    struct sockaddr_in origin;
} worker;

typedef struct client {
    uv_tcp_t socket;
    uv_write_t write;
    kb_waiter *waiter; /* while another request's load is awaited */
    kb_pin *page;      /* while it is being sent */
    char request[LONGEST_HEAD], path[LONGEST_HEAD], reply[128];
    size_t received;
} client;

/* One request to the origin. */
typedef struct download {
    uv_tcp_t socket;
    uv_timer_t timeout;
    uv_connect_t connect;
    uv_write_t write;
    kb_load *load;  /* NULL once it has ended */
    kb_pin *stale;  /* the page that it refreshes, if any */
    client *client; /* that waits for it, if any */
    char request[2 * LONGEST_HEAD + 128];
    char *response; /* the load's reserved room */
    size_t received, capacity;
} download;

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "caching_proxy: cannot %s\n", what);
        exit(EXIT_FAILURE);
    }
}

/* --- Reading HTTP --- */

/* Copies a message's head, through its blank line, as a string. It is empty if there is none. */
static void copy_head(char head[LONGEST_HEAD], const char *message, size_t size) {
    size = size < LONGEST_HEAD ? size : LONGEST_HEAD - 1;
    memcpy(head, size > 0 ? message : "", size);
    head[size] = '\0';
    const char *end = strstr(head, "\r\n\r\n");
    head[end != NULL ? end - head + 4 : 0] = '\0';
}

/* Copies the value of a header, which is empty if there is none. */
static void copy_header(char value[LONGEST_HEAD], const char *head, const char *name) {
    value[0] = '\0';
    for (const char *line = strchr(head, '\n'); line != NULL; line = strchr(line + 1, '\n')) {
        if (strncasecmp(line + 1, name, strlen(name)) == 0) {
            sscanf(line + 1 + strlen(name), " %8191[^\r]", value);
        }
    }
}

static int64_t directive_ms(const char *cache_control, const char *name, long long otherwise_s) {
    const char *found = strstr(cache_control, name);
    const long long seconds = found ? strtoll(found + strlen(name), NULL, 10) : otherwise_s;
    if (seconds < 0) {
        return 0;
    }
    return 1000 * (seconds < LONGEST_MAX_AGE_S ? seconds : LONGEST_MAX_AGE_S);
}

static kb_put_options lifetime_of(const char *head) {
    char control[LONGEST_HEAD];
    copy_header(control, head, "Cache-Control:");
    kb_put_options options = {
        .struct_size = sizeof options,
        .ttl = directive_ms(control, "max-age=", DEFAULT_MAX_AGE_S),
        .stale_ttl = directive_ms(control, "stale-while-revalidate=", 0),
    };
    if (options.ttl + options.stale_ttl == 0 || strstr(control, "no-") ||
        strstr(control, "private")) {
        /* With a deadline that is already past, it reaches only those who are waiting for it. */
        return (kb_put_options){
            .struct_size = sizeof options, .flags = KB_PUT_DEADLINE, .deadline = INT64_MIN};
    }
    return options;
}

/* --- Answering a client --- */

static void free_client(uv_handle_t *socket) {
    client *self = socket->data;
    kb_pin_release(self->page);
    free(self);
}

static void close_client(client *self) {
    if (!uv_is_closing((uv_handle_t *)&self->socket)) {
        kb_waiter_cancel(self->waiter);
        uv_close((uv_handle_t *)&self->socket, free_client);
    }
}

static void on_sent(uv_write_t *write, int error) {
    (void)error;
    close_client(write->handle->data);
}

static void send_parts(client *self, const uv_buf_t *parts, unsigned count) {
    uv_read_stop((uv_stream_t *)&self->socket);
    if (uv_write(&self->write, (uv_stream_t *)&self->socket, parts, count, on_sent) != 0) {
        close_client(self);
    }
}

static void send_status(client *self, int status) {
    snprintf(self->reply, sizeof self->reply, "HTTP/1.0 %d \r\nContent-Length: 0\r\n\r\n", status);
    const uv_buf_t reply = {.base = self->reply, .len = strlen(self->reply)};
    send_parts(self, &reply, 1);
}

/* The client keeps the pin until the page has been sent, whatever happens to its key meanwhile. */
static void send_page(client *self, kb_pin *page) {
    self->page = page;
    kb_pin_info info;
    kb_pin_describe(page, &info, sizeof info);
    snprintf(self->reply, sizeof self->reply, "HTTP/1.0 200 OK\r\nAge: %lld\r\nX-Cache: %s\r\n",
             (long long)info.age / 1000, info.flags & KB_PIN_STALE ? "stale" : "fresh");
    size_t size = 0;
    const char *response = kb_pin_value(page, &size);
    char *headers = (char *)memchr(response, '\n', size) + 1;
    const uv_buf_t parts[] = {{.base = self->reply, .len = strlen(self->reply)},
                              {.base = headers, .len = size - (size_t)(headers - response)}};
    send_parts(self, parts, 2);
}

/* --- Asking the origin --- */

static void free_download(uv_handle_t *timeout) {
    free(timeout->data);
}

static void close_timeout(uv_handle_t *socket) {
    download *self = socket->data;
    uv_close((uv_handle_t *)&self->timeout, free_download);
}

static void close_download(download *self) {
    self->load = NULL;
    kb_pin_release(self->stale);
    uv_timer_stop(&self->timeout);
    uv_close((uv_handle_t *)&self->socket, close_timeout);
}

/* For a second, every request for the path gets this status, or else the stale page. */
static void fail_download(download *self, int status) {
    if (self->load == NULL) {
        return; /* closing its socket has cancelled a connect */
    }
    kb_load_fail_with(self->load, RETRY_AFTER_MS, &status, sizeof status);
    if (self->client != NULL) {
        send_status(self->client, status);
    }
    close_download(self);
}

static void finish_download(download *self) {
    char head[LONGEST_HEAD], length[LONGEST_HEAD];
    copy_head(head, self->response, self->received);
    copy_header(length, head, "Content-Length:");
    const char *space = strchr(head, ' ');
    const long status = space != NULL ? strtol(space, NULL, 10) : 0;
    const bool is_whole = !length[0] || strtoull(length, NULL, 10) == self->received - strlen(head);
    const kb_put_options lifetime = lifetime_of(head);

    if (status == 304 && self->stale != NULL) {
        kb_load_renew(self->load, self->stale, &lifetime);
        close_download(self);
    } else if (status == 200 && is_whole) {
        kb_pin *page = NULL;
        kb_load_commit(self->load, self->received, &lifetime, self->client ? &page : NULL);
        if (page != NULL) {
            send_page(self->client, page);
        } else if (self->client != NULL) {
            send_status(self->client, 500);
        }
        close_download(self);
    } else {
        fail_download(self, status >= 400 && status < 600 ? (int)status : BAD_GATEWAY);
    }
}

static void lend_response_room(uv_handle_t *socket, size_t suggested, uv_buf_t *room) {
    (void)suggested;
    download *self = socket->data;
    if (self->received == self->capacity) {
        const size_t wanted = self->capacity > 0 ? 2 * self->capacity : FIRST_READ_BYTES;
        void *grown = NULL;
        if (kb_load_reserve(self->load, wanted, &grown) != KAPASITE_OK) {
            *room = (uv_buf_t){0}; /* the read then fails */
            return;
        }
        self->response = grown;
        self->capacity = wanted;
    }
    *room =
        (uv_buf_t){.base = self->response + self->received, .len = self->capacity - self->received};
}

static void on_response_bytes(uv_stream_t *socket, ssize_t size, const uv_buf_t *room) {
    (void)room;
    download *self = socket->data;
    if (size >= 0) {
        self->received += (size_t)size;
    } else if (size == UV_EOF) {
        finish_download(self);
    } else {
        fail_download(self, BAD_GATEWAY);
    }
}

static void on_connected(uv_connect_t *connect, int error) {
    download *self = connect->handle->data;
    const uv_buf_t request = {.base = self->request, .len = strlen(self->request)};
    if (error != 0 || uv_write(&self->write, connect->handle, &request, 1, NULL) != 0 ||
        uv_read_start(connect->handle, lend_response_room, on_response_bytes) != 0) {
        fail_download(self, BAD_GATEWAY);
    }
}

static void on_timeout(uv_timer_t *timeout) {
    fail_download(timeout->data, GATEWAY_TIMEOUT);
}

/* A refresh names the page's ETag, so that the origin can answer "not modified". */
static void write_request(download *self, const char *path) {
    char head[LONGEST_HEAD], etag[LONGEST_HEAD];
    size_t size = 0;
    const char *old = kb_pin_value(self->stale, &size);
    copy_head(head, old, size);
    copy_header(etag, head, "ETag:");
    if (etag[0] != '\0') {
        snprintf(self->request, sizeof self->request,
                 "GET %s HTTP/1.0\r\nIf-None-Match: %s\r\n\r\n", path, etag);
    } else {
        snprintf(self->request, sizeof self->request, "GET %s HTTP/1.0\r\n\r\n", path);
    }
}

/* The client waits for the download, unless it has been sent a stale page. */
static void start_download(client *asker, kb_load *load) {
    worker *owner = asker->socket.loop->data;
    download *self = calloc(1, sizeof *self);
    require(self != NULL, "allocate");
    self->load = load;
    if (asker->page != NULL) {
        kb_cache_pin(owner->cache, asker->path, strlen(asker->path), &self->stale);
    } else {
        self->client = asker;
        uv_read_stop((uv_stream_t *)&asker->socket); /* so that it stays until it is answered */
    }
    write_request(self, asker->path);
    uv_tcp_init(&owner->loop, &self->socket);
    uv_timer_init(&owner->loop, &self->timeout);
    self->socket.data = self->timeout.data = self;
    uv_timer_start(&self->timeout, on_timeout, ORIGIN_TIMEOUT_MS, 0);
    if (uv_tcp_connect(&self->connect, &self->socket, (struct sockaddr *)&owner->origin,
                       on_connected) != 0) {
        fail_download(self, BAD_GATEWAY);
    }
}

/* --- Serving a request --- */

/* Takes a fetch's answer, whether it came at once or after a wait. */
static void on_fetched(void *context, kapasite_status status, kb_pin *value, kb_load *load) {
    client *self = context;
    self->waiter = NULL;
    if (status == KAPASITE_OK) {
        send_page(self, value);
    } else if (status == KAPASITE_NOT_APPLIED) {
        send_status(self, *(const int *)kb_pin_value(value, NULL));
        kb_pin_release(value);
    } else if (load == NULL) {
        send_status(self, 500);
    }
    if (load != NULL) {
        start_download(self, load);
    }
}

static void serve(client *self) {
    worker *owner = self->socket.loop->data;
    char method[16];
    if (sscanf(self->request, "%15s %8191s", method, self->path) != 2 || self->path[0] != '/') {
        send_status(self, 400);
    } else if (strcmp(method, "PURGE") == 0) {
        /* A download that is under way cannot bring a purged page back. */
        const kapasite_status status =
            kb_cache_remove_prefix(owner->cache, self->path, strlen(self->path), NULL);
        send_status(self, status == KAPASITE_OK ? 200 : 500);
    } else if (strcmp(method, "GET") == 0) {
        const kb_fetch_options options = {
            .struct_size = sizeof options, .flags = KB_FETCH_REASON, .wait_ms = KB_TTL_FOREVER};
        kb_pin *value = NULL;
        kb_load *load = NULL;
        const kapasite_status status =
            kb_cache_fetch_async(owner->queue, self->path, strlen(self->path), &options, on_fetched,
                                 self, &value, &load, &self->waiter);
        if (self->waiter == NULL) {
            on_fetched(self, status, value, load);
        }
    } else {
        send_status(self, 501);
    }
}

static void lend_request_room(uv_handle_t *socket, size_t suggested, uv_buf_t *room) {
    (void)suggested;
    client *self = socket->data;
    *room = (uv_buf_t){.base = self->request + self->received,
                       .len = sizeof self->request - 1 - self->received};
}

/* A waiting client is still read from, so that its waiter is cancelled if it hangs up. */
static void on_request_bytes(uv_stream_t *socket, ssize_t size, const uv_buf_t *room) {
    (void)room;
    client *self = socket->data;
    if (size < 0) {
        close_client(self);
        return;
    }
    self->received += (size_t)size;
    if (self->waiter == NULL && strstr(self->request, "\r\n\r\n") != NULL) {
        serve(self);
    }
}

static void on_connection(uv_stream_t *listener, int error) {
    if (error != 0) {
        return;
    }
    client *self = calloc(1, sizeof *self);
    require(self != NULL, "allocate");
    uv_tcp_init(listener->loop, &self->socket);
    self->socket.data = self;
    if (uv_accept(listener, (uv_stream_t *)&self->socket) != 0 ||
        uv_read_start((uv_stream_t *)&self->socket, lend_request_room, on_request_bytes) != 0) {
        close_client(self);
    }
}

/* --- The threads --- */

static void on_queue_ready(uv_poll_t *watcher, int error, int events) {
    (void)error, (void)events;
    const worker *self = watcher->loop->data;
    kb_fetch_queue_run(self->queue);
}

/* The loop then ends, once its requests have been answered. */
static void on_stop_signal(uv_signal_t *stop_signal, int number) {
    (void)number;
    worker *self = stop_signal->loop->data;
    uv_close((uv_handle_t *)&self->listener, NULL);
    uv_close((uv_handle_t *)stop_signal, NULL);
}

static void prepare(worker *self, int listening) {
    require(uv_loop_init(&self->loop) == 0, "make a loop");
    self->loop.data = self;
    require(kb_fetch_queue_create(self->cache, &self->queue) == KAPASITE_OK, "make a queue");
    uv_poll_init(&self->loop, &self->queue_watcher, (int)kb_fetch_queue_descriptor(self->queue));
    uv_poll_start(&self->queue_watcher, UV_READABLE, on_queue_ready);
    uv_unref((uv_handle_t *)&self->queue_watcher);
    uv_signal_init(&self->loop, &self->stop_signal);
    uv_signal_start(&self->stop_signal, on_stop_signal, SIGINT);
    uv_tcp_init(&self->loop, &self->listener);
    require(uv_tcp_open(&self->listener, dup(listening)) == 0 &&
                uv_listen((uv_stream_t *)&self->listener, SOMAXCONN, on_connection) == 0,
            "listen");
}

static void work(void *context) {
    worker *self = context;
    uv_run(&self->loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&self->queue_watcher, NULL);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    uv_loop_close(&self->loop);
    kb_fetch_queue_destroy(self->queue);
}

static struct sockaddr_in on_loopback(const char *port) {
    char *end = NULL;
    const long number = strtol(port, &end, 10);
    require(*end == '\0' && number >= 0 && number <= UINT16_MAX, "use that port");
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", (int)number, &address);
    return address;
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: caching_proxy ORIGIN_PORT PORT (a PORT of 0 takes any; Ctrl-C stops)\n",
              stderr);
        return EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in address = on_loopback(arguments[2]);
    socklen_t size = sizeof address;
    const int listening = socket(AF_INET, SOCK_STREAM, 0);
    require(listening >= 0 &&
                setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                bind(listening, (struct sockaddr *)&address, size) == 0 &&
                getsockname(listening, (struct sockaddr *)&address, &size) == 0,
            "bind that port");

    const kb_ttl_config limits = {.struct_size = sizeof limits, .max_bytes = CACHE_BYTES};
    const kb_cache_config config = {.struct_size = sizeof config, .store = &limits};
    kb_cache *cache = NULL;
    require(kb_cache_create(&config, &cache) == KAPASITE_OK, "make the cache");

    worker workers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        workers[i] = (worker){.cache = cache, .origin = on_loopback(arguments[1])};
        prepare(&workers[i], listening);
        require(uv_thread_create(&workers[i].thread, work, &workers[i]) == 0, "start a thread");
    }
    close(listening);
    printf("Listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);
    for (size_t i = 0; i < THREADS; i++) {
        uv_thread_join(&workers[i].thread);
    }

    kb_fetch_stats stats;
    kb_cache_fetch_stats(cache, &stats, sizeof stats);
    printf("%llu requests to the origin, %llu waits for one, %llu bytes still pinned\n",
           (unsigned long long)stats.loads, (unsigned long long)stats.shared,
           (unsigned long long)stats.pinned_bytes);
    kb_cache_destroy(cache);
    return 0;
}
