/* Two workers get and overwrite 100,000 entries, each a 16-byte key and a 100-byte value, drawn
 * flat. They are processes on a shared cache or on LMDB, or threads on one private cache. The three
 * take turns, and a ratio is the median over rounds.
 *
 *   measure FOLDER */
#include <kapasite/cache.h>

#include <lmdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    KEYS = 100000,
    VALUE_WORDS = 13,
    VALUE_SIZE = 100,
    WORKERS = 2,
    ROUNDS = 7,
    BATCH = 256,
};

static const double turn_seconds = 0.3;

typedef enum side {
    SHARED,
    PRIVATE,
    LMDB,
    SIDES
} side;

typedef struct turn {
    side side;
    uint64_t read_percent;
    atomic_uint arrivals, ready;
    atomic_ulong calls;
} turn;

/* One worker's way in. */
typedef struct client {
    kb_cache *cache;
    MDB_env *files;
    MDB_dbi table;
    MDB_txn *reader;
} client;

static const kb_ttl_config limits = {sizeof limits, .max_bytes = 64 << 20};
static const kb_cache_config config = {sizeof config, .store = &limits};
static kb_cache *private_cache;

static void insist(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "failed to %s\n", what);
        _exit(EXIT_FAILURE);
    }
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* LMDB is at its fastest: it never syncs, writes in place, and reuses its reading transaction. */
static client join(side which) {
    client me = {0};
    if (which == PRIVATE) {
        me.cache = private_cache;
    } else if (which == SHARED) {
        insist(kb_cache_open("shared.cache", &config, &me.cache) == KAPASITE_OK, "open the cache");
    } else {
        const unsigned flags = MDB_NOSYNC | MDB_NOMETASYNC | MDB_WRITEMAP | MDB_NOTLS;
        insist(mdb_env_create(&me.files) == 0 && mdb_env_set_mapsize(me.files, 1 << 29) == 0 &&
                   mdb_env_open(me.files, ".", flags, 0600) == 0 &&
                   mdb_txn_begin(me.files, NULL, MDB_RDONLY, &me.reader) == 0 &&
                   mdb_dbi_open(me.reader, NULL, 0, &me.table) == 0,
               "open LMDB");
        mdb_txn_reset(me.reader);
    }
    return me;
}

static void get(const client *me, uint64_t key[2]) {
    uint64_t value[VALUE_WORDS];
    if (me->cache != NULL) {
        insist(kb_cache_get(me->cache, key, 16, value, VALUE_SIZE, NULL) == KAPASITE_OK, "get");
    } else {
        MDB_val found = {0};
        insist(mdb_txn_renew(me->reader) == 0 &&
                   mdb_get(me->reader, me->table, &(MDB_val){16, key}, &found) == 0,
               "get");
        memcpy(value, found.mv_data, found.mv_size);
        mdb_txn_reset(me->reader);
    }
    insist(value[0] == key[0], "get the right value");
}

static void put(const client *me, uint64_t key[2]) {
    uint64_t value[VALUE_WORDS] = {key[0]};
    if (me->cache != NULL) {
        insist(kb_cache_put(me->cache, key, 16, value, VALUE_SIZE, 600000) == KAPASITE_OK, "put");
    } else {
        MDB_txn *writer = NULL;
        insist(mdb_txn_begin(me->files, NULL, 0, &writer) == 0 &&
                   mdb_put(writer, me->table, &(MDB_val){16, key}, &(MDB_val){VALUE_SIZE, value},
                           0) == 0 &&
                   mdb_txn_commit(writer) == 0,
               "put");
    }
}

static void make_key(uint64_t key[2], uint64_t number) {
    key[0] = number * UINT64_C(0xd6e8feb86659fd93);
    key[1] = number;
}

/* Keys are made a batch ahead, so that no call waits for the stores that made its key. */
static void make_calls(const client *me, uint64_t *random, uint64_t read_percent) {
    uint64_t keys[BATCH][2];
    bool is_get[BATCH];
    for (size_t i = 0; i < BATCH; i++) {
        *random = *random * UINT64_C(6364136223846793005) + 1;
        make_key(keys[i], (*random >> 40) % KEYS);
        is_get[i] = (*random >> 20 & 0xfffff) % 100 < read_percent;
    }
    for (size_t i = 0; i < BATCH; i++) {
        (is_get[i] ? get : put)(me, keys[i]);
    }
}

static void *work(void *context) {
    turn *it = context;
    const client me = join(it->side);
    uint64_t random = ++it->arrivals, calls = 0, key[2];
    for (uint64_t number = 0; number < KEYS; number++) { /* which also maps every page */
        make_key(key, number);
        put(&me, key);
    }
    for (it->ready++; it->ready < WORKERS;) {
    }
    for (const double end = seconds() + turn_seconds; seconds() < end; calls += BATCH) {
        make_calls(&me, &random, it->read_percent);
    }
    it->calls += calls;
    return NULL;
}

static double millions_a_second(side which, uint64_t read_percent) {
    turn *it = mmap(NULL, sizeof *it, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    insist(it != MAP_FAILED, "map memory");
    *it = (turn){.side = which, .read_percent = read_percent};
    pthread_t threads[WORKERS];
    for (size_t i = 0; i < WORKERS; i++) {
        if (which == PRIVATE) {
            insist(pthread_create(&threads[i], NULL, work, it) == 0, "start a thread");
        } else if (fork() == 0) {
            alarm(60);
            work(it);
            _exit(0);
        }
    }
    for (size_t i = 0; i < WORKERS; i++) {
        int status = 0;
        insist(which == PRIVATE ? pthread_join(threads[i], NULL) == 0
                                : wait(&status) > 0 && status == 0,
               "run a worker");
    }
    const double speed = (double)it->calls / turn_seconds / 1e6;
    munmap(it, sizeof *it);
    return speed;
}

static int by_size(const void *one, const void *other) {
    const double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

static void print_spread(double values[ROUNDS]) {
    qsort(values, ROUNDS, sizeof *values, by_size);
    printf("%7.2f (%5.2f to %5.2f)", values[ROUNDS / 2], values[0], values[ROUNDS - 1]);
}

static void print_row(uint64_t read_percent) {
    double speeds[SIDES][ROUNDS], ratios[SIDES][ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        for (side which = SHARED; which < SIDES; which++) {
            speeds[which][round] = millions_a_second(which, read_percent);
            ratios[which][round] = speeds[SHARED][round] / speeds[which][round];
        }
    }
    printf("%4d%%", (int)read_percent);
    for (side which = SHARED; which < SIDES; which++) {
        qsort(speeds[which], ROUNDS, sizeof(double), by_size);
        printf("%9.1f", speeds[which][ROUNDS / 2]);
    }
    print_spread(ratios[PRIVATE]);
    print_spread(ratios[LMDB]);
    putchar('\n');
}

int main(int count, char **arguments) {
    insist(count == 2 && chdir(arguments[1]) == 0, "enter the folder");
    insist(kb_cache_create(&config, &private_cache) == KAPASITE_OK, "create a cache");
    setvbuf(stdout, NULL, _IOLBF, 0);
    const client keeper = join(SHARED); /* so that the workers join a cache that is in use */
    printf("Million calls a second, by two workers together\n");
    printf("Reads   shared  private     LMDB%24s%24s\n", "shared over private", "shared over LMDB");
    print_row(100);
    print_row(95);
    print_row(50);
    kb_ttl_stats stats;
    insist(kb_cache_stats(keeper.cache, &stats, sizeof stats) == KAPASITE_OK, "read the counters");
    printf("The shared cache takes %.0f bytes an entry.\n", (double)stats.allocated_bytes / KEYS);
    return EXIT_SUCCESS;
}
