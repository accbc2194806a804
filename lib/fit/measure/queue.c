#include "fit/measure/queue.h"

#include "core/arithmetic.h"
#include "core/elementary.h"

#include <math.h>

enum {
    MOST_IN_FLIGHT = 65535,
    LEVEL_BITS = 4, /* 16 levels to an octave */
    FEWEST_TO_COMPARE = 15,
    FEWEST_TO_SHOW_WORKERS = 50,
    STANDARD_ERRORS = 5,
    ONE_SLIP_IN = 200 /* calls may be a slip of the clock */
};

/* ---- One queue ---- */

static double first_free(const kk_busy_workers *busy) {
    return busy->origin + (double)busy->ends.next_due * 1e-9;
}

static bool hold_until(kapasite_arena *arena, kk_busy_workers *busy, double start, double end) {
    if (busy->ends.array.capacity == 0) {
        *busy = (kk_busy_workers){KK_NO_TIMERS, start};
    }
    const double nanoseconds = fmin(fmax((end - busy->origin) * 1e9 + 0.5, 0), 0x1p62);
    return kk_timers_push(&busy->ends, (kk_timer){(uint64_t)nanoseconds, 0}, arena);
}

static void free_busy_workers(kapasite_arena *arena, kk_busy_workers *busy) {
    kapasite_arena_give_back(arena, busy->ends.array.elements);
    *busy = (kk_busy_workers){.origin = 0};
}

uint16_t kk_number_replica(kapasite_arena *arena, kapasite_names *replicas, kk_text name) {
    if (name.size == 0) {
        return 0;
    }
    const uint32_t id = replicas->keys.count < KK_MOST_FITTED_REPLICAS
                            ? kapasite_names_add(arena, replicas, 0, name)
                            : kapasite_names_find(replicas, 0, name);
    return id != KAPASITE_NO_ID ? (uint16_t)(id + 1) : 0;
}

static kk_replica_queue *replica_of(kapasite_arena *arena, kk_fitted_queue *queue,
                                    const kk_timed *call) {
    if (!KAPASITE_RESERVE(arena, queue->replicas, (size_t)call->replica + 1)) {
        return NULL;
    }
    queue->replicas.count = (size_t)kapasite_max(queue->replicas.count, call->replica + 1U);
    return &queue->replicas.items[call->replica];
}

void kk_queue_free(kapasite_arena *arena, kk_fitted_queue *queue) {
    for (size_t i = 0; i < queue->replicas.count; i++) {
        free_busy_workers(arena, &queue->replicas.items[i].taken);
        free_busy_workers(arena, &queue->replicas.items[i].watched);
    }
    kapasite_arena_give_back(arena, queue->replicas.items);
    kapasite_arena_give_back(arena, queue);
}

static bool can_find_wait(const kk_timed *call) {
    return kk_holds_a_worker(call) && (call->flags & KK_FIT_INPUT_ROUGH_START) == 0;
}

/* A call that ends before any worker is free never had one. If it failed, it gave up in the queue;
 * if not, it needed none, and keeps its time. */
static bool take_worker(kapasite_arena *arena, kk_fitted_queue *queue, kk_timed *call) {
    kk_replica_queue *replica = replica_of(arena, queue, call);
    if (replica == NULL) {
        return false;
    }
    double start = call->start + (double)call->wait;
    const double end = call->start + call->duration;
    if (replica->taken.ends.count == queue->workers) {
        const double free_at = first_free(&replica->taken);
        call->flags |= free_at > start + KK_CLOCK_SLACK ? KK_TIMED_BLOCKED : 0;
        if (free_at > end + KK_CLOCK_SLACK) {
            call->flags |= KK_TIMED_PASSED;
            if ((call->flags & KK_FIT_INPUT_FAILED) != 0) {
                call->wait = (float)call->duration;
            }
            return true;
        }
        kk_timers_pop(&replica->taken.ends);
        if (free_at > start) {
            start = free_at;
            call->wait = (float)fmin(start - call->start, call->duration);
        }
    }
    return hold_until(arena, &replica->taken, start, fmax(start, end));
}

bool kk_take_out_waits(kapasite_arena *arena, kk_fitted_queue *queue, kk_call_batch *batch) {
    for (size_t i = 0; queue->workers != 0 && i < batch->count; i++) {
        kk_timed *call = &batch->calls[i];
        if (can_find_wait(call) && !take_worker(arena, queue, call)) {
            return false;
        }
        batch->own[i] = kk_served_time(call);
    }
    return true;
}

/* ---- Searches for a number of workers ---- */

typedef bool (*workers_test)(void *context, uint64_t workers);

/* The least number that passes a test which all greater ones pass too. */
static uint64_t least_that_passes(workers_test passes, void *context, uint64_t guess) {
    uint64_t failing = 0;
    uint64_t passing = 0;
    uint64_t tried = kapasite_max(guess, 1);
    for (uint64_t stride = 1; passing != failing + 1; stride *= 2) {
        *(passes(context, tried) ? &passing : &failing) = tried;
        if (passing == 0) {
            tried = failing + stride;
        } else if (failing == 0 && passing > stride) {
            tried = passing - stride;
        } else {
            tried = (failing + passing) / 2;
        }
    }
    return passing;
}

typedef struct plain_replay {
    kapasite_arena *arena;
    const kk_timed *calls;
    size_t count;
    double limit;
} plain_replay;

static bool keeps_waits_short(void *context, uint64_t workers) {
    const plain_replay *replay = context;
    kk_busy_workers busy = {.origin = 0};
    size_t late = 0;
    for (size_t i = 0; i < replay->count && late <= replay->count / 100; i++) {
        const kk_timed *call = &replay->calls[i];
        double start = call->start;
        if (busy.ends.count == workers) {
            start = fmax(start, first_free(&busy));
            kk_timers_pop(&busy.ends);
        }
        late += start - call->start > replay->limit;
        hold_until(replay->arena, &busy, start, start + kk_served_time(call));
    }
    free_busy_workers(replay->arena, &busy);
    return late <= replay->count / 100;
}

uint64_t kk_workers_needed(kapasite_arena *arena, const kk_timed *calls, size_t count, double limit,
                           uint64_t guess) {
    const uint64_t workers =
        least_that_passes(keeps_waits_short, &(plain_replay){arena, calls, count, limit}, guess);
    return kapasite_arena_ok(arena) ? workers : 0;
}

/* What the batch's times would be if the pool had some number of workers. */
typedef struct workers_trial {
    kapasite_arena *arena;
    const kk_call_batch *batch;
    bool compares_times;
    uint64_t calls, passed;
    kapasite_moments blocked, unblocked; /* the excess of those that had to wait, and the others */
} workers_trial;

/* A kind that takes no time may be files, which a proxy serves without a worker. */
static bool surely_needs_a_worker(const kk_call_batch *batch, const kk_timed *call) {
    const kk_usual *usual = &batch->usual[call->kind];
    return kk_is_evidence(call) && usual->sum > KK_CLOCK_SLACK * (double)usual->logs.count;
}

static void try_workers(workers_trial *trial, uint64_t workers) {
    const kk_call_batch *batch = trial->batch;
    *trial = (workers_trial){trial->arena, batch, .compares_times = trial->compares_times};
    kk_fitted_queue *queue = kapasite_arena_take(trial->arena, 1, sizeof *queue);
    if (queue == NULL) {
        return;
    }
    queue->workers = workers;
    for (size_t i = 0; i < batch->count; i++) {
        kk_timed call = batch->calls[i];
        if (!can_find_wait(&call) || !take_worker(trial->arena, queue, &call) ||
            !surely_needs_a_worker(batch, &call)) {
            continue;
        }
        trial->calls++;
        trial->passed += (call.flags & KK_TIMED_PASSED) != 0;
        if (trial->compares_times) {
            kapasite_moments_add(
                (call.flags & KK_TIMED_BLOCKED) != 0 ? &trial->blocked : &trial->unblocked,
                kk_log_of_time(kk_served_time(&call)) - batch->usual[call.kind].logs.mean);
        }
    }
    kk_queue_free(trial->arena, queue);
}

static bool lets_all_end(void *context, uint64_t workers) {
    workers_trial *trial = context;
    try_workers(trial, workers);
    return trial->passed <= trial->calls / ONE_SLIP_IN;
}

/* With too few workers, too much is taken out of the calls that waited. */
static bool takes_out_no_more_than_the_wait(void *context, uint64_t workers) {
    workers_trial *trial = context;
    return lets_all_end(trial, workers) &&
           (trial->blocked.count == 0 || trial->blocked.mean >= trial->unblocked.mean);
}

/* With the right number, a call's time is the same whether or not it waited. This says by how much
 * that fails, and is infinite if chance cannot explain it. */
static double misfit_of(workers_trial *trial, uint64_t workers) {
    const kapasite_moments *blocked = &trial->blocked;
    const kapasite_moments *unblocked = &trial->unblocked;
    if (workers == 0 || !lets_all_end(trial, workers) ||
        kapasite_min(blocked->count, unblocked->count) < FEWEST_TO_SHOW_WORKERS) {
        return (double)INFINITY;
    }
    const double error = sqrt(1 / (double)blocked->count + 1 / (double)unblocked->count);
    const double spread = sqrt(kapasite_moments_variance(unblocked));
    const double shift = fabs(blocked->mean - unblocked->mean);
    const double widening = fabs(sqrt(kapasite_moments_variance(blocked)) - spread);
    const bool is_alike =
        shift <= 0.03 + 3 * error * spread && widening <= 0.03 + (0.1 + 3 * error) * spread;
    return is_alike ? shift : (double)INFINITY;
}

bool kk_looks_queued(kapasite_arena *arena, const kk_call_batch *batch) {
    kk_fitted_queue *queue = kapasite_arena_take(arena, 1, sizeof *queue);
    if (queue == NULL) {
        return false;
    }
    double inflation = 0;
    const bool is_queued = kk_watch_crowding(arena, queue, batch) &&
                           (kk_queue_findings(queue, &inflation).flags & KK_FIT_POOL_QUEUED) != 0;
    kk_queue_free(arena, queue);
    return is_queued;
}

bool kk_count_workers(kapasite_arena *arena, kk_fitted_queue *queue, const kk_call_batch *batch,
                      bool may_show) {
    workers_trial trial = {.arena = arena, .batch = batch};
    if (queue->least_workers == 0 || !lets_all_end(&trial, queue->least_workers)) {
        queue->least_workers = least_that_passes(lets_all_end, &trial, queue->least_workers + 1);
    }
    if (may_show && queue->workers == 0 && kk_looks_queued(arena, batch)) {
        trial.compares_times = true;
        const uint64_t enough =
            least_that_passes(takes_out_no_more_than_the_wait, &trial, queue->least_workers);
        const double misfits[] = {misfit_of(&trial, enough), misfit_of(&trial, enough - 1)};
        queue->are_workers_shown = isfinite(misfits[0]) || isfinite(misfits[1]);
        if (queue->are_workers_shown) {
            queue->workers = misfits[0] <= misfits[1] ? enough : enough - 1;
        }
    }
    return kapasite_arena_ok(arena);
}

/* ---- The test for queueing ---- */

static size_t crowd_level_of(uint64_t in_flight) {
    const uint32_t shift = kapasite_highest_bit(in_flight | 1u << LEVEL_BITS) - LEVEL_BITS;
    return ((size_t)shift << LEVEL_BITS) + (size_t)(in_flight >> shift);
}

static void count_call(kk_fitted_queue *queue, kk_replica_queue *replica, const kk_timed *call) {
    replica->first = replica->calls++ == 0 ? call->start : replica->first;
    replica->last = call->start;
    if ((call->flags & KK_TIMED_PROBE) == 0) {
        queue->repeats += call->replica == queue->latest_replica;
        queue->latest_replica = call->replica;
    }
    queue->calls++;
    queue->exact_calls += can_find_wait(call);
    queue->passed += (call->flags & KK_TIMED_PASSED) != 0;
    queue->waited += (double)call->wait;
}

/* A log has calls with one stamp in order of their durations, so they must not count each other.
 * Each is let in only once the stamp has moved on. A slow spell's crowd is left out, unless there
 * are waits, which it may have caused. */
static bool let_in(kapasite_arena *arena, kk_fitted_queue *queue, const kk_call_batch *batch,
                   size_t i) {
    const kk_timed *call = &batch->calls[i];
    if (!kk_holds_a_worker(call) || (call->flags & KK_TIMED_PASSED) != 0) {
        return true;
    }
    const double start = call->start + (double)call->wait;
    const double spell = queue->waited > 0 ? 0 : batch->own[i] * (batch->slowness[i] - 1);
    const double held = kk_served_time(call) - spell;
    return hold_until(arena, &queue->replicas.items[call->replica].watched, start,
                      start + held - fmin(KK_CLOCK_SLACK, held / 4));
}

bool kk_watch_crowding(kapasite_arena *arena, kk_fitted_queue *queue, const kk_call_batch *batch) {
    size_t next_to_enter = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const kk_timed *call = &batch->calls[i];
        kk_replica_queue *replica = replica_of(arena, queue, call);
        if (replica == NULL) {
            return false;
        }
        while (batch->calls[next_to_enter].start < call->start) {
            let_in(arena, queue, batch, next_to_enter++);
        }
        kk_timers *ends = &replica->watched.ends;
        while (ends->count > MOST_IN_FLIGHT ||
               (ends->count > 0 &&
                first_free(&replica->watched) <= call->start + (double)call->wait)) {
            kk_timers_pop(ends);
        }
        if (kk_is_evidence(call)) {
            count_call(queue, replica, call);
        }
        if (kk_is_evidence(call) && (call->flags & KK_TIMED_PASSED) == 0) {
            kk_crowd_level *level = &queue->levels[crowd_level_of(ends->count)];
            kapasite_moments_add(&level->excess, batch->excess[i]);
            level->time += kk_served_time(call);
            level->others += (double)ends->count;
            level->waited += (double)call->wait > KK_CLOCK_SLACK;
        }
    }
    while (next_to_enter < batch->count) {
        let_in(arena, queue, batch, next_to_enter++);
    }
    return kapasite_arena_ok(arena);
}

static void merge_level(kk_crowd_level *into, const kk_crowd_level *from) {
    kapasite_moments_merge(&into->excess, &from->excess);
    into->time += from->time;
    into->waited += from->waited;
}

static double mean_of_level(const kk_crowd_level *level) {
    return level->time / (double)level->excess.count;
}

/* Compares the quietest 30% with the most crowded `share`, which must take `ratio` times as long.
 */
static bool rises_with_crowd(const kk_crowd_level *levels, const kk_crowd_level *all, double share,
                             double ratio, kk_fit_pool *pool, double *inflation) {
    const double calls = (double)all->excess.count;
    kk_crowd_level quiet = {.time = 0};
    kk_crowd_level crowded = {.time = 0};
    size_t low = 0;
    size_t high = KK_CROWD_LEVELS;
    while (low < high && (double)crowded.excess.count < share * calls &&
           (double)(crowded.excess.count + levels[high - 1].excess.count) < 0.9 * calls) {
        merge_level(&crowded, &levels[--high]);
    }
    while (low < high && (double)quiet.excess.count < 0.3 * calls) {
        merge_level(&quiet, &levels[low++]);
    }
    if (kapasite_min(quiet.excess.count, crowded.excess.count) < FEWEST_TO_COMPARE) {
        return false;
    }
    pool->quiet_mean = mean_of_level(&quiet);
    pool->crowded_mean = mean_of_level(&crowded);
    *inflation = quiet.time > 0 ? mean_of_level(all) / pool->quiet_mean : 1;
    return crowded.excess.mean - quiet.excess.mean > kapasite_log(ratio) &&
           pool->crowded_mean > pool->quiet_mean &&
           kk_means_differ(&quiet.excess, &crowded.excess, STANDARD_ERRORS);
}

/* Where the waits were measured, a call that waited found every other worker busy. 0 unless most of
 * those agree, and hardly any call found more. */
static uint64_t workers_behind_waits(const kk_crowd_level *levels, const kk_crowd_level *all) {
    uint64_t found_more = 0;
    for (size_t at = KK_CROWD_LEVELS; at-- > 0 && found_more <= all->excess.count / 20;) {
        if (levels[at].waited >= FEWEST_TO_SHOW_WORKERS && levels[at].waited > all->waited / 2) {
            return 1 + (uint64_t)(levels[at].others / (double)levels[at].excess.count + 0.5);
        }
        found_more += levels[at].excess.count;
    }
    return 0;
}

kk_fit_pool kk_queue_findings(const kk_fitted_queue *queue, double *inflation) {
    kk_crowd_level all = {.time = 0};
    for (size_t at = 0; at < KK_CROWD_LEVELS; at++) {
        merge_level(&all, &queue->levels[at]);
    }
    kk_fit_pool pool = {.flags = queue->are_workers_shown ? KK_FIT_POOL_WORKERS_SHOWN : 0,
                        .workers = queue->exact_calls > queue->calls / 2 ? queue->workers : 0,
                        .least_workers = kapasite_max(queue->least_workers, 1),
                        .calls = queue->calls,
                        .mean_wait = queue->waited / fmax((double)queue->calls, 1)};
    if (queue->workers == 0 && (pool.workers = workers_behind_waits(queue->levels, &all)) != 0) {
        pool.flags |= KK_FIT_POOL_WORKERS_SHOWN;
    }
    if (rises_with_crowd(queue->levels, &all, 0.3, 1.15, &pool, inflation) ||
        rises_with_crowd(queue->levels, &all, 0.05, 1.5, &pool, inflation)) {
        pool.flags |= KK_FIT_POOL_QUEUED;
    }
    if (kk_contradicts_workers(queue->passed, queue->calls)) {
        pool.flags |= KK_FIT_POOL_TOO_FEW_WORKERS;
    }
    return pool;
}

/* Each is asked who else served in the middle of its own life, so that those which only took each
 * other's place in a rollout do not count twice. */
uint64_t kk_count_replicas(const kk_fitted_queue *queue, uint32_t *balance) {
    const kk_replica_queue *replicas = queue->replicas.items;
    uint64_t most = 1;
    for (size_t i = 1; i < queue->replicas.count; i++) {
        const double middle = (replicas[i].first + replicas[i].last) / 2;
        uint64_t serving = 0;
        for (size_t other = 1; replicas[i].calls > 0 && other < queue->replicas.count; other++) {
            serving += replicas[other].calls > 0 && replicas[other].first <= middle &&
                       replicas[other].last >= middle;
        }
        most = kapasite_max(most, serving);
    }
    const bool is_random = most > 1 && 3 * queue->repeats * most > 2 * queue->calls;
    *balance = is_random ? KK_BALANCE_RANDOM : KK_BALANCE_ROUND_ROBIN;
    return most;
}
