/* Steps through a process one instruction at a time: test_cache_steps [STRIDE]
 *
 * A process that is killed leaves just what it has written. So each time an instruction changes a
 * shared cache, the file is copied to another, in which the writer is no member and so counts as
 * dead, and a new process's view of that is checked. A long call is checked at every STRIDE-th
 * change after its first hundred. With a STRIDE of 1 there are more and longer calls too. */
#define _GNU_SOURCE
#include "cache/history/pattern.h"
#include "cache/inside/invariants.h"
#include "cache/processes.h"
#include "cache/state.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum {
    KEYS = 700,
    /* Of a file, these tests use only its start, and the arena's map at its end. */
    HEAD_SIZE = 340 << 10,
    TAIL_SIZE = 20 << 10,
    LARGEST = 100000,
};

static uint64_t stride = 40;

static bool is_thorough(void) {
    return stride == 1;
}

/* A child stops before and after each call that is to be stepped through. */
static void mark_step(void) {
    require(raise(SIGSTOP) == 0);
}

static pid_t start_traced(void) {
    const pid_t child = fork_child();
    if (child == 0 && ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0) {
        _exit(77);
    }
    return child;
}

/* False once the child has ended. */
static bool await_mark(pid_t child) {
    int status = 0;
    require(waitpid(child, &status, 0) == child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 77) {
        skip();
    }
    require(WIFSTOPPED(status) ? WSTOPSIG(status) == SIGSTOP
                               : WIFEXITED(status) && WEXITSTATUS(status) == 0);
    return WIFSTOPPED(status);
}

/* False at the next mark. */
static bool step(pid_t child) {
    int status = 0;
    require(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) == 0 &&
            waitpid(child, &status, 0) == child);
    require(WIFSTOPPED(status) && (WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGSTOP));
    return WSTOPSIG(status) == SIGTRAP;
}

static uint64_t words[LARGEST / 8];

/* The value is made before the mark, if there is one. */
static void put(kb_cache *cache, uint32_t key, size_t size, int64_t ttl, bool is_stepped) {
    static uint64_t versions;
    fill_pattern(words, size, ++versions << 32 | key);
    if (is_stepped) {
        mark_step();
    }
    assert_ok(kb_cache_put(cache, &key, sizeof key, words, size, ttl));
    if (is_stepped) {
        mark_step();
    }
}

static void fill(kb_cache *cache, uint32_t first, uint32_t end, size_t size, int64_t ttl) {
    for (uint32_t key = first; key < end; key++) {
        put(cache, key, key % 50 == 49 ? 2400 : size, ttl + key % 40, false);
    }
}

#define STEPPED(call) (mark_step(), (void)(call), mark_step())

static void insert(kb_cache *cache) {
    for (uint32_t key = 0; key < 600; key++) { /* it steps through each put that grows a table */
        const kb_ttl_store *store = &kb_shard_at(cache, 0)->store;
        const bool splits =
            !kb_index_has_room(&store->table.index, kb_cache_key(cache, &key, sizeof key).hash);
        const bool is_telling =
            key < 2 || store->table.slabs.numbered == store->table.slabs.table_size;
        put(cache, key, 24, 100,
            (splits && (key < 25 || is_thorough())) || (is_telling && key % 8 == 0));
    }
}

static void overwrite(kb_cache *cache) {
    static const size_t sizes[] = {24, 32, 200, 3000, 3000, 70000, 70000, 8, 8};
    fill(cache, 0, 20, 24, 100);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        put(cache, 5, sizes[i], i % 2 == 0 ? KB_TTL_FOREVER : 5000, true);
    }
    STEPPED(kb_cache_add(cache, &(uint32_t){5}, 4, INT64_C(1) << 32, 100, NULL));
}

static void remove_and_retime(kb_cache *cache) {
    fill(cache, 40, 50, 24, 100);
    STEPPED(kb_cache_set_ttl(cache, &(uint32_t){43}, 4, 99999, 0));
    STEPPED(kb_cache_remove(cache, &(uint32_t){44}, 4));
    STEPPED(kb_cache_remove(cache, &(uint32_t){49}, 4));
    STEPPED(kb_cache_clear(cache));
}

static void evict(kb_cache *cache) {
    fill(cache, 0, 600, 400, 100);
    put(cache, 600, 400, 100, true);
    put(cache, 601, 1000, 100, true);
    put(cache, 602, 5000, 100, is_thorough());
}

static void expire_and_compact(kb_cache *cache) {
    for (uint32_t key = 0; key < 500; key++) {
        put(cache, key, 160, key % 10 == 0 ? 5000 : 100, false);
    }
    assert_ok(kb_cache_set_time(cache, 200));
    STEPPED(kb_cache_sweep(cache, 3));
    while (stats_of(cache).held_entries > (is_thorough() ? 200 : 50)) {
        kb_cache_sweep(cache, 5);
    }
    STEPPED(kb_cache_sweep(cache, is_thorough() ? KB_TTL_NO_BUDGET : 10));
}

/* Every other value goes, so that blocks must move aside for the large one. */
static void evacuate(kb_cache *cache) {
    for (uint32_t key = 0; key < 12; key++) {
        put(cache, key, 19000, 100, false);
    }
    for (uint32_t key = 0; key < 12; key += 2) {
        assert_ok(kb_cache_remove(cache, &key, sizeof key));
    }
    put(cache, 100, 66000, 100, true);
}

static void load_and_pin(kb_cache *cache) {
    const kb_put_options options = {sizeof options, .ttl = 10, .stale_ttl = 100};
    const uint32_t key = 0;
    answer got = {0};
    void *room = NULL;
    kb_pin *pins[9];
    STEPPED(kb_cache_fetch(cache, &key, sizeof key, NULL, &got.value, &got.load));
    STEPPED(kb_load_reserve(got.load, 3000, &room));
    fill_pattern(room, 3000, key);
    STEPPED(kb_load_commit(got.load, 3000, &options, &pins[0]));
    for (size_t i = 1; i < COUNT_OF(pins) - 1; i++) {
        assert_ok(kb_cache_pin(cache, &key, sizeof key, &pins[i]));
    }
    assert_ok(kb_cache_set_time(cache, 10));
    STEPPED(kb_cache_fetch(cache, &key, sizeof key, NULL, &pins[8], &got.load));
    STEPPED(kb_load_renew(got.load, pins[8], &options));
    STEPPED(kb_cache_remove(cache, &key, sizeof key));
    for (size_t i = 0; i < COUNT_OF(pins); i += 4) {
        STEPPED(kb_pin_release(pins[i]));
    }
    STEPPED(kb_load_fail_with(begin_load(cache, "other"), 5, TEXT("why")));
    begin_load(cache, "\1\1\1\1");
    put(cache, 0x01010101, 8, 100, true);
}

static void move_homes(kb_cache *cache) {
    fill(cache, 44, 52, 24, 100);
    begin_load(cache, "a");
    begin_load(cache, "b");
    kb_ttl_limits limits = {sizeof limits, .max_entries = 100, .max_bytes = 2 * MIB};
    STEPPED((kb_cache_set_limits(cache, &limits), kb_cache_sweep(cache, 1)));
    require(kb_route(cache, 1) == kb_route(cache, 0));
    if (is_thorough()) {
        limits.max_entries = 0;
        STEPPED((kb_cache_set_limits(cache, &limits), kb_cache_sweep(cache, 1)));
        require(kb_route(cache, 1) != kb_route(cache, 0));
    }
}

/* Another process has died with the lock, a pin and a load. */
static void recover(kb_cache *cache) {
    sigset_t signals;
    require(sigemptyset(&signals) == 0 && sigaddset(&signals, SIGCHLD) == 0);
    require(sigprocmask(SIG_BLOCK, &signals, NULL) == 0); /* or it would stop for its tracer */
    fill(cache, 47, 52, 24, 100);
    const pid_t other = fork_child();
    if (other == 0) {
        kb_pin *pin = NULL;
        assert_ok(kb_cache_pin(cache, &(uint32_t){49}, 4, &pin));
        assert_ok(kb_cache_remove(cache, &(uint32_t){49}, 4));
        begin_load(cache, "a");
        atomic_store(&kb_shard_at(cache, 0)->lock.holder, cache->member);
        _exit(0);
    }
    await_children(&other, 1);
    STEPPED(fetch_stats_of(cache));
}

typedef struct seen_entry {
    uint64_t label; /* 0 for none */
    size_t size;
    int64_t deadline;
} seen_entry;

typedef struct stage {
    char copy_path[80];
    unsigned char *original, *copy, *last; /* the last is what was copied last */
    size_t size;
    seen_entry before[KEYS], other[KEYS]; /* the second is anything else that was seen */
    bool was_missing[KEYS];
    uint64_t steps, checks;
} stage;

static bool is_same(seen_entry one, seen_entry other) {
    return one.label == other.label && one.size == other.size && one.deadline == other.deadline;
}

static size_t head_size(const stage *it) {
    return it->size < HEAD_SIZE + TAIL_SIZE ? it->size - TAIL_SIZE : HEAD_SIZE;
}

static void copy_file(const stage *it, unsigned char *to) {
    memcpy(to, it->original, head_size(it));
    memcpy(to + it->size - TAIL_SIZE, it->original + it->size - TAIL_SIZE, TAIL_SIZE);
}

static bool has_changed(const stage *it) {
    const size_t tail = it->size - TAIL_SIZE;
    return memcmp(it->last, it->original, head_size(it)) != 0 ||
           memcmp(it->last + tail, it->original + tail, TAIL_SIZE) != 0;
}

static uint32_t note_entry(void *seen, const kb_entry *entry) {
    uint32_t key = 0;
    memcpy(&key, entry->key, sizeof key);
    require(entry->key_size == sizeof key && is_pattern(entry->value, entry->value_size));
    require(*(const uint32_t *)entry->value == key && ((seen_entry *)seen)[key % KEYS].label == 0);
    ((seen_entry *)seen)[key % KEYS] =
        (seen_entry){*(const uint64_t *)entry->value + 1, entry->value_size, entry->deadline};
    return KB_KEEP;
}

/* What the cache would hold if the writer were killed now. */
static void survey(stage *it, seen_entry seen[KEYS]) {
    copy_file(it, it->copy);
    kb_cache *cache = NULL;
    uint64_t cursor = 0;
    assert_ok(kb_cache_open(it->copy_path, NULL, &cache));
    if (it->checks++ % 2 == 0) { /* which finds a dead holder without a wait */
        fetch_stats_of(cache);
    }
    memset(seen, 0, KEYS * sizeof *seen);
    assert_ok(kb_cache_scan(cache, &cursor, KB_TTL_NO_BUDGET, note_entry, seen));
    check_cache(cache, false);
    put(cache, KEYS, 3000, 100, false);
    kb_cache_destroy(cache);
}

static void note_survey(stage *it) {
    seen_entry seen[KEYS];
    survey(it, seen);
    for (size_t key = 0; key < KEYS; key++) {
        it->was_missing[key] |= seen[key].label == 0;
        if (seen[key].label != 0 && !is_same(seen[key], it->before[key])) {
            require(it->other[key].label == 0 || is_same(seen[key], it->other[key]));
            it->other[key] = seen[key];
        }
    }
}

/* At each step an entry is as it was before or as it is after. Only one that changes may be lost.
 */
static void step_through_call(stage *it, pid_t child) {
    survey(it, it->before);
    memset(it->other, 0, sizeof it->other);
    memset(it->was_missing, 0, sizeof it->was_missing);
    copy_file(it, it->last);
    for (uint64_t steps = 0, changes = 0; step(child); steps++, it->steps++) {
        const bool looks = changes < 100 || steps % stride == 0;
        if (looks && has_changed(it)) {
            copy_file(it, it->last);
            note_survey(it);
            changes++;
        }
    }
    seen_entry after[KEYS];
    survey(it, after);
    for (size_t key = 0; key < KEYS; key++) {
        require(it->other[key].label == 0 || is_same(it->other[key], after[key]));
        require(!it->was_missing[key] || after[key].label == 0 ||
                !is_same(after[key], it->before[key]));
    }
}

static unsigned char *map_file(const char *path, size_t *size) {
    struct stat facts;
    const int file = open(path, O_RDWR);
    require(file >= 0 && fstat(file, &facts) == 0);
    *size = (size_t)facts.st_size;
    unsigned char *bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(bytes != MAP_FAILED && close(file) == 0);
    return bytes;
}

static void kill_at_every_step(void (*write)(kb_cache *), uint32_t expiry) {
    static stage it;
    const kb_ttl_config store = {sizeof store, KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH,
                                 .expiry = expiry,
                                 .max_bytes = write == move_homes ? 2 * MIB : 256 << 10};
    const kb_cache_config config = {sizeof config, .store = &store, .shards = 2};
    kb_cache *cache = NULL,
             *keeper = NULL; /* the keeper has the copy open, so that none restarts it */
    snprintf(it.copy_path, sizeof it.copy_path, "%s.copy", cache_path());
    assert_ok(kb_cache_open(cache_path(), &config, &cache));
    const pid_t child = start_traced();
    if (child == 0) {
        write(cache);
        _exit(0);
    }
    assert_ok(kb_cache_open(it.copy_path, &config, &keeper));
    it.original = map_file(cache_path(), &it.size);
    it.copy = map_file(it.copy_path, &it.size);
    require((it.last = malloc(it.size)) != NULL);
    for (it.steps = it.checks = 0; await_mark(child);) {
        step_through_call(&it, child);
        require(ptrace(PTRACE_CONT, child, NULL, NULL) == 0);
    }
    print_message("%lu steps, %lu checks\n", (unsigned long)it.steps, (unsigned long)it.checks);
    free(it.last);
    require(munmap(it.original, it.size) == 0 && munmap(it.copy, it.size) == 0 &&
            unlink(it.copy_path) == 0);
    kb_cache_destroy(keeper);
    close_shared(cache);
}

static void a_writer_may_be_killed_at_any_step(void **state) {
    (void)state;
    static void (*const writes[])(kb_cache *) = {
        insert,   overwrite,    remove_and_retime, evict,  expire_and_compact,
        evacuate, load_and_pin, move_homes,        recover};
    for (uint32_t expiry = 0; expiry <= (is_thorough() ? KB_EXPIRY_REDIS : 0); expiry++) {
        for (size_t i = 0; i < COUNT_OF(writes); i++) {
            kill_at_every_step(writes[i], expiry);
        }
    }
}

/* ## Writes to what every thread reads */

enum {
    KINDS_OF_HIT = 8,
    COUNTED_CALLS = 40
};

static void hit(kb_cache *cache, uint32_t i) {
    const uint32_t key = i % 2 == 0 ? 49 : 1;
    answer got = {0};
    kb_cache_lookup lookup = {&key, sizeof key, words, sizeof words, 0, 0, 0};
    if (i % KINDS_OF_HIT / 2 == 0) {
        assert_ok(kb_cache_get_many(cache, &lookup, 1, sizeof lookup));
    } else if (i % KINDS_OF_HIT / 2 == 1) {
        assert_ok(kb_cache_time_left(cache, &key, sizeof key, &(int64_t){0}));
    } else {
        assert_ok(i % KINDS_OF_HIT / 2 == 2
                      ? kb_cache_pin(cache, &key, sizeof key, &got.value)
                      : kb_cache_fetch(cache, &key, sizeof key, NULL, &got.value, &got.load));
    }
    kb_pin_release(got.value);
}

static void insert_new(kb_cache *cache, uint32_t i) {
    put(cache, 1000000 + i, 24, 100, false);
}

static void hear(void *context, const kb_entry *entry) {
    (void)context, (void)entry;
}

/* The handle, the state and the summaries; and for a hit the shard and the large value too. */
static size_t shared_parts(kb_cache *cache, bool is_hit, struct iovec parts[3]) {
    const kb_key key = kb_cache_key(cache, &(uint32_t){49}, 4);
    kb_shard *shard = kb_shard_of(cache, key.hash);
    parts[0] = (struct iovec){cache, kb_link_to(cache, cache->readers->readers)};
    if (is_hit) {
        const kb_record *record = kb_find(&shard->store, key).record;
        require(record != NULL);
        parts[1] = (struct iovec){shard, sizeof *shard};
        parts[2] = (struct iovec){kb_spill_of(&shard->store, record), 64};
    }
    return is_hit ? 3 : 1;
}

static uint64_t count_shared_writes(kb_ttl_config store, uint32_t entries,
                                    void (*call)(kb_cache *, uint32_t)) {
    store.flags = KB_TTL_FIXED_HASH;
    kb_cache *cache = manual_cache(store, 0);
    fill(cache, 0, entries, 24, 100);
    for (uint32_t i = 0; i < 2 * COUNTED_CALLS && call == hit; i++) {
        hit(cache, i); /* eviction has now heard enough of them */
    }
    struct iovec parts[3];
    const size_t count = shared_parts(cache, call == hit, parts);
    const pid_t child = start_traced();
    if (child == 0) {
        mark_step();
        for (uint32_t i = 0; i < COUNTED_CALLS; i++) {
            call(cache, i);
        }
        mark_step();
        _exit(0);
    }
    static unsigned char seen[2][32 << 10];
    uint64_t writes = 0, steps = 0;
    require(await_mark(child));
    do {
        const ssize_t size = process_vm_readv(
            child, &(struct iovec){seen[steps % 2], sizeof seen[0]}, 1, parts, count, 0);
        require(size > 0);
        writes += steps++ != 0 && memcmp(seen[0], seen[1], (size_t)size) != 0;
    } while (step(child));
    print_message("%lu shared writes in %d calls\n", (unsigned long)writes, COUNTED_CALLS);
    kill_child(child);
    kb_cache_destroy(cache);
    return writes;
}

static void a_hit_writes_nothing_shared_and_a_put_seldom_writes_outside_its_shard(void **state) {
    (void)state;
    assert_int_equal(count_shared_writes((kb_ttl_config){.max_bytes = 64 * MIB}, 5000, hit), 0);
    assert_in_range(count_shared_writes((kb_ttl_config){.max_entries = 100000}, 20000, insert_new),
                    0, COUNTED_CALLS / 4);
    assert_in_range(count_shared_writes((kb_ttl_config){.max_entries = 20000}, 40000, insert_new),
                    0, COUNTED_CALLS / 4);
    assert_in_range(count_shared_writes((kb_ttl_config){.on_removal = hear}, 20000, insert_new), 0,
                    COUNTED_CALLS / 4);
    assert_in_range(count_shared_writes((kb_ttl_config){.max_entries = 20000, .on_removal = hear},
                                        40000, insert_new),
                    0, COUNTED_CALLS / 4);
}

int main(int argc, char **argv) {
    stride = argc > 1 ? strtoull(argv[1], NULL, 10) : stride;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hit_writes_nothing_shared_and_a_put_seldom_writes_outside_its_shard),
        cmocka_unit_test(a_writer_may_be_killed_at_any_step),
    };
    cpu_set_t one; /* a step costs less where the two take turns on one processor */
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    cache_path();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
