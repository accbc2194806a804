/* One timed run: contenders call|work|busy|loop|reference WORKERS REQUESTS [CALL NONBLOCKING].
 * `call`, `work` and `loop` simulate M/M/c at 90% load, with a mean service time of 1. `busy` adds
 * slots, timeouts and retries. Each prints its CPU seconds, its completions, and their mean
 * latency.
 */
#include <kapasite/pool.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct result {
    double completed, latency;
} result;

static const double load = 0.9;

static result run_library(kk_pool_config config, double turns_per_unit) {
    kk_pool_sim *sim = NULL;
    kk_pool_summary summary;
    if (kk_pool_sim_create(&config, &sim) != KAPASITE_OK || kk_pool_sim_run(sim) != KAPASITE_OK ||
        kk_pool_sim_summary(sim, &summary, sizeof summary) != KAPASITE_OK) {
        abort();
    }
    kk_pool_sim_destroy(sim);
    return (result){(double)summary.completed, summary.latency_mean / turns_per_unit};
}

/* Turns are so short that events hardly ever share a boundary, which would flatter the library. */
static result library(const char *kind, size_t workers, double requests) {
    const double service = 2e7, rate = load * (double)workers / service;
    kk_pool_config config = {.struct_size = sizeof config,
                             .turns = (uint64_t)(requests / rate),
                             .workers = workers,
                             .arrivals = KK_ARRIVALS_POISSON,
                             .arrival_rate = rate};
    *(strcmp(kind, "work") == 0 ? &config.work : &config.call) =
        (kk_duration){.shape = KK_DURATION_EXPONENTIAL, .mean = service};
    /* The slots are the servers. Up to 1 attempt in 1,000 times out, too few to start a storm. */
    if (strcmp(kind, "busy") == 0) {
        config.dependency_slots = workers;
        config.workers = 2 * workers;
        config.timeout.mean = (7 + 200 / (double)workers) * service;
        config.retries = 2;
        config.backoff.mean = service;
    }
    return run_library(config, service);
}

static result reference(size_t workers, double turns, double call, uint32_t flags) {
    return run_library((kk_pool_config){.struct_size = sizeof(kk_pool_config),
                                        .flags = KK_POOL_REFERENCE_MODEL | flags,
                                        .turns = (uint64_t)turns,
                                        .workers = workers,
                                        .arrival_rate = 3,
                                        .work = {.mean = 1},
                                        .call = {.mean = call},
                                        .dependency_rate = 2},
                       1);
}

/* The special-purpose loop: a binary heap, a ring, xoshiro256++ and log. It keeps only a mean. */
typedef struct departure {
    double time, arrived;
} departure;

static inline double exponential(uint64_t *s) {
    const uint64_t sum = s[0] + s[3], bits = (sum << 23 | sum >> 41) + s[0], shifted = s[1] << 17;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= shifted;
    s[3] = s[3] << 45 | s[3] >> 19;
    return -log(1 - (double)(int64_t)(bits >> 11) * 0x1p-53);
}

static inline void add(departure *heap, size_t hole, departure added) {
    for (; hole > 0 && added.time < heap[(hole - 1) / 2].time; hole = (hole - 1) / 2) {
        heap[hole] = heap[(hole - 1) / 2];
    }
    heap[hole] = added;
}

static inline void replace_top(departure *heap, size_t count, departure added) {
    size_t hole = 0;
    for (size_t child = 1; child < count; child = 2 * hole + 1) {
        child += child + 1 < count && heap[child + 1].time < heap[child].time;
        if (added.time <= heap[child].time) {
            break;
        }
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = added;
}

static result loop(size_t workers, double requests) {
    enum {
        RING = 4096,
        MAX_WORKERS = 1 << 20
    };
    static double queue[RING];
    static departure heap[MAX_WORKERS];
    uint64_t state[4] = {0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9, 0x94d049bb133111eb, 1};
    const double gap = 1 / (load * (double)workers), end = requests * gap;
    double arrival = gap * exponential(state), latency = 0;
    size_t busy = 0, head = 0, tail = 0, completed = 0;
    while (arrival < end) {
        if (busy != 0 && heap[0].time <= arrival) {
            latency += heap[0].time - heap[0].arrived;
            completed++;
            const departure next =
                head != tail ? (departure){heap[0].time + exponential(state), queue[head++ % RING]}
                             : heap[--busy];
            replace_top(heap, busy, next);
            continue;
        }
        if (busy < workers) {
            add(heap, busy++, (departure){arrival + exponential(state), arrival});
        } else {
            queue[tail++ % RING] = arrival;
        }
        arrival += gap * exponential(state);
    }
    return (result){(double)completed, latency / (double)completed};
}

int main(int argc, char **argv) {
    if (argc != 4 && argc != 6) {
        return EXIT_FAILURE;
    }
    const size_t workers = strtoul(argv[2], NULL, 10);
    const double size = strtod(argv[3], NULL);
    /* The reference model's runs are short, so they are timed warm and in bulk. */
    const int repeats = argc == 6 ? 100 : 1;
    const clock_t started = clock();
    result got = {0, 0};
    for (int i = 0; i < repeats; i++) {
        if (argc == 6) {
            got = reference(workers, size, strtod(argv[4], NULL),
                            argv[5][0] == '1' ? KK_POOL_NONBLOCKING : 0);
        } else {
            got = strcmp(argv[1], "loop") == 0 ? loop(workers, size)
                                               : library(argv[1], workers, size);
        }
    }
    printf("%.9f %.0f %.6f\n", (double)(clock() - started) / CLOCKS_PER_SEC / repeats,
           got.completed, got.latency);
    return EXIT_SUCCESS;
}
