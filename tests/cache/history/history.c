/* The search is Wing and Gong's, depth first, and visits no position twice. */
#include "history.h"

#include "key_model.h"
#include "support/test.h"

#include <inttypes.h>

typedef struct position {
    uint16_t taken[MOST_THREADS]; /* each thread's calls that have their place */
    key_model key;
} position;

typedef struct search {
    const history *calls;
    position *visited; /* an open hash set; no position in it is all zeros */
    size_t capacity, count;
    position furthest;
    size_t furthest_depth;
} search;

static const position start;

static position *slot_of(const search *all, const position *wanted) {
    uint64_t words[sizeof *wanted / 8], hash = 0;
    memcpy(words, wanted, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        hash = (hash ^ words[i] ^ (hash >> 31)) * UINT64_C(0x9e3779b97f4a7c15);
    }
    for (size_t at = (size_t)(hash >> 32);; at++) {
        position *slot = &all->visited[at % all->capacity];
        if (memcmp(slot, wanted, sizeof *slot) == 0 || memcmp(slot, &start, sizeof *slot) == 0) {
            return slot;
        }
    }
}

static void grow(search *all) {
    const search old = *all;
    all->capacity = old.capacity ? 4 * old.capacity : 2048;
    all->visited = calloc(all->capacity, sizeof *all->visited);
    require(all->visited != NULL);
    for (size_t i = 0; i < old.capacity; i++) {
        *slot_of(all, &old.visited[i]) = old.visited[i];
    }
    free(old.visited);
}

static bool is_first_visit(search *all, const position *here) {
    if (2 * all->count >= all->capacity) {
        grow(all);
    }
    position *slot = slot_of(all, here);
    const bool is_new = memcmp(slot, here, sizeof *slot) != 0;
    *slot = *here;
    all->count += is_new;
    return is_new;
}

static const call *next_of(const history *calls, const position *here, size_t thread) {
    const size_t index = here->taken[thread];
    return index < calls->counts[thread] ? &calls->calls[thread][index] : NULL;
}

/* No call that starts after this can come next. UINT64_MAX when none is left. */
static uint64_t first_end(const history *calls, const position *here) {
    uint64_t end = UINT64_MAX;
    for (size_t thread = 0; thread < MOST_THREADS; thread++) {
        const call *next = next_of(calls, here, thread);
        end = next && next->ended < end ? next->ended : end;
    }
    return end;
}

static bool can_finish(search *all, const position *here, size_t depth) {
    if (depth > all->furthest_depth) {
        all->furthest = *here;
        all->furthest_depth = depth;
    }
    const uint64_t end = first_end(all->calls, here);
    for (size_t thread = 0; thread < MOST_THREADS; thread++) {
        const call *next = next_of(all->calls, here, thread);
        if (!next || next->started > end) {
            continue;
        }
        const int64_t first = next->earliest > here->key.now ? next->earliest : here->key.now;
        for (int64_t now = first; now <= next->latest; now++) {
            position there = *here;
            there.taken[thread]++;
            if (model_call(&there.key, next, now) && is_first_visit(all, &there) &&
                can_finish(all, &there, depth + 1)) {
                return true;
            }
        }
    }
    return end == UINT64_MAX;
}

static bool find_order(const history *calls, position *furthest) {
    search all = {.calls = calls};
    const bool found = can_finish(&all, &start, 0);
    *furthest = all.furthest;
    free(all.visited);
    return found;
}

bool is_linearizable(const history *calls) {
    position furthest;
    return find_order(calls, &furthest);
}

static void print_call(const call *made, size_t thread, bool has_place) {
    static const char *const names[CALL_KINDS] = {
        "get",      "pin",           "put",       "put if absent", "remove",    "clear",
        "overtake", "remove_prefix", "remove_if", "set_ttl",       "time_left", "add",
        "swap",     "take",          "fetch",     "finish",        "fail"};
    print_error("%c thread %d, %" PRIu64 "..%" PRIu64 " at time %" PRId64 "..%" PRId64
                ": %s, given %" PRId64 "/%" PRId64 ", ticks %" PRId64 ", timeout %" PRId64
                ", load %" PRId64 ": status %d, saw %" PRId64 "/%" PRId64 "\n",
                has_place ? ' ' : '?', (int)thread, made->started, made->ended, made->earliest,
                made->latest, names[made->kind], made->given.number, made->given.size, made->ticks,
                made->load_timeout, made->load, made->status, made->seen.number, made->seen.size);
}

void explain_history(const history *calls) {
    position stuck;
    find_order(calls, &stuck);
    print_error("The longest order leaves %" PRId64 "/%" PRId64 " until %" PRId64 ", load %" PRId64
                ", at time %" PRId64 ". No call marked ? can follow:\n",
                stuck.key.held.number, stuck.key.held.size, stuck.key.deadline, stuck.key.load,
                stuck.key.now);
    for (size_t thread = 0; thread < MOST_THREADS; thread++) {
        const size_t taken = stuck.taken[thread];
        for (size_t i = taken > 4 ? taken - 4 : 0; i <= taken && i < calls->counts[thread]; i++) {
            print_call(&calls->calls[thread][i], thread, i < taken);
        }
    }
}
