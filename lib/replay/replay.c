/* A replay: the same events, put through a cache for each expiry policy. */
#include "core/arithmetic.h"
#include "core/assert.h"
#include "replay/history.h"
#include "replay/sim_cache.h"
#include "replay/warm_start.h"

#include <kapasite/ttl_stats.h>

#include <math.h>

enum {
    REFILL_FLAGS = KB_REPLAY_REFILL | KB_REPLAY_REFILL_IF_SHOWN,
    INFER_FLAGS = KB_REPLAY_INFER | KB_REPLAY_INFER_IF_SHOWN,
    KNOWN_REPLAY_FLAGS = REFILL_FLAGS | INFER_FLAGS | KB_REPLAY_DATABASES | KB_REPLAY_WAS_EVICTING |
                         KB_REPLAY_HAD_ABSENT_KEYS,

    USUAL_SWEEP_PERIOD = 1000,
    REDIS_SWEEP_PERIOD = 100,
    USUAL_SWEEP_ROUND = 20,
    MOST_SWEEPS_IN_GAP = 2000000,

    KEYS_BEFORE_FORGETTING = 1000000
};

#define FILLS_TO_RULE_OUT_WARMTH 1e4

/* A cache that is swept on its policy's schedule, and whose dead memory is watched. */
typedef struct policy_run {
    kb_sim_cache cache;
    /* With no limit every policy has the same live entries, and the first run's tally serves all.
     */
    kb_live_tally own_tally;
    const kb_live_tally *tally;
    int64_t period, next_sweep, swept_at;
    uint64_t round_size;    /* what a sweep looks at even if nothing is dead */
    uint64_t idle_examined; /* the sum of that, over the sweeps that were not run */
    uint64_t sweeps_in_gap; /* since the last event */
    uint64_t hits, misses, refills;
    uint64_t peak_dead_bytes, recent_peak_dead_bytes;
} policy_run;

struct kb_replay {
    kb_feed feed;
    kb_what_if what_if;
    int64_t now; /* that the caches have reached */
    int64_t last_event_at;

    policy_run runs[KB_MAX_REPLAY_POLICIES];
    size_t run_count;
    uint64_t shared_hits, shared_misses; /* every policy's, known without asking its store */

    kb_history history; /* used only to refill or to infer */
    uint64_t forget_at; /* a count of its keys */
    /* A cache that also stores the old keys. It is needed only under a limit or a changed TTL:
     * otherwise, every unfilled read of an old key is a hit. */
    kb_sim_cache warm;
    kb_warm_tally warm_tallies[KB_MOST_FAMILIES];
    kb_warm_start warm_start; /* as of the latest figures that were read */

    uint32_t flags;
    bool is_limited;
    bool is_stuck;      /* in a gap that needs too many sweeps */
    bool has_forgotten; /* so a store may hold a dead entry that no record tells of */
    bool started_empty; /* so surely that `warm` has been closed */
};

static kapasite_fault read_policy(kb_replay_policy *policy, const kb_replay_config *config,
                                  size_t index) {
    const size_t size = (size_t)config->policy_size;
    const unsigned char *given = (const unsigned char *)config->policies + index * size;
    if (!kapasite_copy_known(policy, sizeof *policy, given, size) || policy->reserved != 0 ||
        policy->expiry > KB_EXPIRY_REDIS) {
        return kapasite_unsupported("policies: one is unknown, or needs a newer library");
    }
    const kb_ttl_config store = {
        .struct_size = sizeof store, .expiry = policy->expiry, .sample_size = policy->sample_size};
    const char *fault = kb_ttl_config_check(&store);
    return fault != NULL ? kapasite_invalid(fault) : KAPASITE_NO_FAULT;
}

static kapasite_fault read_policies(kb_replay_config *config, kb_replay_policy *policies) {
    if (config->policy_count == 0) {
        policies[config->policy_count++] = (kb_replay_policy){.expiry = KB_EXPIRY_ORDERED};
        return KAPASITE_NO_FAULT;
    }
    if (config->policies == NULL || config->policy_count > KB_MAX_REPLAY_POLICIES) {
        return kapasite_invalid("policy_count: must be at most 16, and 0 with no policies");
    }
    if (config->policy_size < sizeof *policies || config->policy_size > KAPASITE_MAX_STRUCT_SIZE) {
        return kapasite_invalid("policy_size: must be set to the sizeof of a policy");
    }
    kapasite_fault fault = KAPASITE_NO_FAULT;
    for (size_t i = 0; i < config->policy_count && fault.text == NULL; i++) {
        fault = read_policy(&policies[i], config, i);
    }
    return fault;
}

/* `given` may be NULL. `config->policy_count` becomes at least 1. */
static kapasite_fault read_replay_config(kb_replay_config *config, kb_replay_policy *policies,
                                         const kb_replay_config *given) {
    const kb_replay_config usual = {.struct_size = sizeof usual};
    kapasite_fault fault = kapasite_struct_in(
        config, sizeof *config, given != NULL ? given : &usual,
        KAPASITE_SIZE_THROUGH(kb_replay_config, reserved_pointer), KNOWN_REPLAY_FLAGS);
    if (fault.text == NULL) {
        fault = kb_check_replayed_cache(config);
    }
    return fault.text != NULL ? fault : read_policies(config, policies);
}

const char *kb_replay_config_check(const kb_replay_config *config) {
    kb_replay_config copy;
    kb_replay_policy policies[KB_MAX_REPLAY_POLICIES];
    return read_replay_config(&copy, policies, config).text;
}

static void open_run(kb_replay *replay, policy_run *run, const kb_replay_config *config,
                     kb_replay_policy policy) {
    kb_sim_cache_open(&run->cache, &replay->feed.arena, config, policy);
    run->cache.next_sweep = KB_TTL_FOREVER;
    run->tally = &replay->runs[0].own_tally;
    if (replay->is_limited || run == replay->runs) {
        kb_live_tally_open(&run->own_tally, &replay->feed.arena);
        run->tally = run->cache.live = &run->own_tally;
    }
    run->period = config->sweep_period ? config->sweep_period : USUAL_SWEEP_PERIOD;
    if (policy.expiry == KB_EXPIRY_SAMPLED) {
        run->round_size = policy.sample_size ? policy.sample_size : USUAL_SWEEP_ROUND;
    } else if (policy.expiry == KB_EXPIRY_REDIS) {
        run->round_size = USUAL_SWEEP_ROUND;
        run->period = REDIS_SWEEP_PERIOD;
    }
    run->next_sweep = policy.expiry == KB_EXPIRY_LAZY ? KB_TTL_FOREVER : run->period;
}

static kb_entry_tally dead_in(const policy_run *run) {
    return (kb_entry_tally){run->cache.timed.entries - run->tally->live.entries,
                            run->cache.timed.bytes - run->tally->live.bytes};
}

static void move_runs(kb_replay *replay, int64_t now, bool notes_peaks) {
    for (policy_run *run = replay->runs; run < replay->runs + replay->run_count; run++) {
        kb_sim_cache_set_time(&run->cache, now);
        const uint64_t dead = notes_peaks ? dead_in(run).bytes : 0;
        run->peak_dead_bytes = kapasite_max(run->peak_dead_bytes, dead);
        run->recent_peak_dead_bytes = kapasite_max(run->recent_peak_dead_bytes, dead);
    }
}

/* With nothing dead, a sweep is one round that finds nothing. Such sweeps are counted, not run, so
 * that a quiet week in a trace takes no time. */
static void pass_idle_sweeps(policy_run *run, int64_t until) {
    const int64_t next_death = kb_live_tally_next_death(run->tally);
    const int64_t last_idle = next_death <= until ? next_death - 1 : until;
    const int64_t count = (last_idle - run->next_sweep) / run->period + 1;
    uint64_t work = 0;
    if (run->cache.timed.entries != 0 &&
        !__builtin_mul_overflow((uint64_t)count, run->round_size, &work)) {
        run->idle_examined += work;
    }
    run->next_sweep += count * run->period;
}

/* The run whose sweep is due first. */
static policy_run *next_to_sweep(kb_replay *replay) {
    policy_run *first = replay->runs;
    for (policy_run *run = first + 1; run < replay->runs + replay->run_count; run++) {
        first = run->next_sweep < first->next_sweep ? run : first;
    }
    return first;
}

/* Moves the clock, with the sweeps on the way. */
static kapasite_status advance_caches(kb_replay *replay, int64_t now) {
    if (now <= replay->now) {
        return KAPASITE_OK;
    }
    for (policy_run *run; (run = next_to_sweep(replay))->next_sweep <= now;) {
        if (run->next_sweep > run->cache.now) {
            /* What dies at the very instant of the sweep that reclaims it was never dead memory. */
            move_runs(replay, run->next_sweep - 1, true);
            move_runs(replay, run->next_sweep, false);
        }
        if (dead_in(run).entries == 0) {
            pass_idle_sweeps(run, now);
            continue;
        }
        run->sweeps_in_gap = run->swept_at > replay->last_event_at ? run->sweeps_in_gap + 1 : 1;
        if (run->round_size != 0 && run->sweeps_in_gap > MOST_SWEEPS_IN_GAP) {
            replay->is_stuck = true;
            return KAPASITE_ERR_LIMIT;
        }
        kb_ttl_store_sweep(run->cache.store, KB_TTL_NO_BUDGET);
        run->swept_at = run->next_sweep;
        run->next_sweep += run->period;
    }
    move_runs(replay, now, true);
    if (replay->warm.store != NULL) {
        kb_sim_cache_set_time(&replay->warm, now);
    }
    replay->now = now;
    return KAPASITE_OK;
}

/* `refill` may be NULL. */
static void read_in_run(policy_run *run, const kb_trace_event *read, const kb_refill *refill) {
    uint64_t misses = kb_sim_cache_use(&run->cache, &read->key) ? 0 : read->repeats;
    if (misses != 0 && refill != NULL && kb_sim_cache_store(&run->cache, &read->key, *refill)) {
        run->refills++;
        misses = 1;
    }
    run->misses += misses;
    run->hits += read->repeats - misses;
}

static void apply_to_runs(kb_replay *replay, const kb_trace_event *event, const kb_refill *refill) {
    for (size_t i = 0; i < replay->run_count; i++) {
        if (event->kind == KB_OP_READ) {
            read_in_run(&replay->runs[i], event, refill);
        } else {
            kb_sim_cache_change(&replay->runs[i].cache, event);
        }
    }
}

static const kb_family *family_of(const kb_replay *replay, const kb_trace_event *event) {
    return &replay->history.evidence.families[event->family];
}

/* The policies' caches refill only once the trace has shown that the service does. The warm cache
 * does not wait for that: to infer that a cache was warm is to take it that the service fills. */
static bool is_refilling(const kb_replay *replay, const kb_trace_event *event) {
    if (replay->what_if.refill_rule != KB_REFILL_UNLESS_SHOWN) {
        return replay->what_if.refill_rule == KB_REFILL_ALWAYS;
    }
    return !event->is_never_filled && kb_shows_fills(family_of(replay, event));
}

/* A service that fills gives the key its whole TTL again. Otherwise it gets what it had left. */
static kb_refill refill_of(const kb_replay *replay, kb_trace_event read,
                           const kb_key_record *record) {
    if (record->deadline == KB_TTL_FOREVER) {
        read.ttl = KB_TTL_FOREVER;
    } else if (!kb_shows_fills(family_of(replay, &read))) {
        read.ttl = record->deadline - read.time;
    }
    return (kb_refill){kb_refill_deadline(replay->what_if.ttl_rule, &read),
                       read.key_charge + record->value_charge};
}

/* With no limit, the policies differ only in which dead entries they hold. So the key's record can
 * answer most reads for all of them. */
static void replay_read(kb_replay *replay, const kb_trace_event *read, kb_key_record *record) {
    if (!replay->is_limited && record->cached_until > read->time) {
        KAPASITE_ASSERT(kb_ttl_store_peek(replay->runs[0].cache.store, &read->key, sizeof read->key,
                                          NULL, 0) == KAPASITE_OK);
        replay->shared_hits += read->repeats;
    } else if (read->read.presence == KB_KEY_LIVE && is_refilling(replay, read)) {
        const kb_refill refill = refill_of(replay, *read, record);
        apply_to_runs(replay, read, &refill);
        record->cached_until = refill.deadline;
    } else if (!replay->is_limited && !replay->has_forgotten && record->cached_until == 0) {
        replay->shared_misses += read->repeats;
    } else {
        apply_to_runs(replay, read, NULL);
        record->cached_until = 0;
    }
}

static void replay_change(kb_replay *replay, kb_trace_event change, kb_key_record *record) {
    /* A fill of an entry that is surely not there needs no guard. */
    const bool may_be_held = replay->is_limited || record->cached_until > change.time;
    const bool is_plain =
        !change.follows_read || (!may_be_held && change.read.presence != KB_KEY_LIVE);
    if (is_plain ||
        kb_adapt_change(&replay->what_if, may_be_held && is_refilling(replay, &change), &change)) {
        apply_to_runs(replay, &change, NULL);
        record->cached_until =
            kb_deadline_after(&change, replay->what_if.ttl_rule, record->cached_until);
    }
}

/* Which presumed keys are absent is known only later, and their hits are then taken back. */
static void read_warm_cache(kb_replay *replay, kb_trace_event read, kb_key_record *record) {
    const kb_evidence *evidence = &replay->history.evidence;
    const kb_family *family = family_of(replay, &read);
    const bool is_presumed = read.read.presence == KB_KEY_PRESUMED;
    const bool is_late = record->unfilled_class == KB_UNFILLED_LATE &&
                         !(replay->flags & KB_REPLAY_INFER) &&
                         kb_late_keys_are_absent(evidence, family);
    const bool is_old = is_presumed && !is_late && record->unfilled_class != KB_UNFILLED_MISSED;
    if (!read.is_sized) {
        read.value_charge = (uint64_t)kb_mean_value_charge(evidence, family);
    }
    const uint64_t misses = kb_model_read(&replay->what_if, &replay->warm, &read, is_old,
                                          read.read.presence == KB_KEY_LIVE, replay->warm_tallies);
    record->last_read_hit = misses == 0;
    if (is_presumed) {
        replay->warm_tallies[read.family].reads.old_hits +=
            is_old ? 0 : (double)(read.repeats - misses);
        kb_history_count_hits(&replay->history, record, (int64_t)(read.repeats - misses));
    }
}

static void change_warm_cache(kb_replay *replay, kb_trace_event change, kb_key_record *record) {
    const bool fills_presumed = change.follows_read && change.read.presence == KB_KEY_PRESUMED &&
                                change.kind != KB_OP_SET_TTL && change.kind != KB_OP_DELETE &&
                                !kb_writes_back(family_of(replay, &change));
    /* The fill shows that the key was not there after all, so it replaces what was presumed. */
    if (fills_presumed && (record->was_filled_first || !record->last_read_hit ||
                           kb_old_key_expired(&replay->what_if, &change, change.ttl))) {
        const int64_t false_hits = record->was_filled_first
                                       ? record->modelled_hits
                                       : record->last_read_hit && record->modelled_hits != 0;
        kb_history_count_hits(&replay->history, record, -false_hits);
        kb_sim_cache_remove(&replay->warm, &change.key);
    }
    if (kb_adapt_change(&replay->what_if, kb_refills(&replay->what_if, &change), &change)) {
        kb_sim_cache_change(&replay->warm, &change);
    }
}

static bool has_history(const kb_replay *replay) {
    return replay->flags & (REFILL_FLAGS | INFER_FLAGS);
}

static void apply_event(kb_replay *replay, kb_trace_event *event, const kb_key_name *name) {
    kb_key_record *record =
        has_history(replay) ? kb_history_add(&replay->history, event, name) : NULL;
    const bool has_warm_cache = replay->warm.store != NULL;
    if (record == NULL) {
        apply_to_runs(replay, event, NULL);
        if (has_warm_cache && kb_event_flushes(event)) {
            kb_sim_cache_change(&replay->warm, event);
        }
    } else if (event->kind == KB_OP_READ) {
        replay_read(replay, event, record);
        if (has_warm_cache) {
            read_warm_cache(replay, *event, record);
        }
    } else {
        replay_change(replay, *event, record);
        if (has_warm_cache) {
            change_warm_cache(replay, *event, record);
        }
    }
}

static kb_verdict judge_replay(kb_replay *replay) {
    kb_start_rule rule = KB_START_IGNORED;
    if (replay->flags & KB_REPLAY_INFER) {
        rule = KB_START_WARM;
    } else if (replay->flags & KB_REPLAY_INFER_IF_SHOWN) {
        rule = replay->started_empty ? KB_START_EMPTY : KB_START_INFERRED;
    }
    return kb_judge_trace(&replay->history.evidence, rule, replay->now);
}

/* Gives up what has proved needless, so that a long trace costs little more than its live keys. */
static void shed_needless_work(kb_replay *replay) {
    kb_history *history = &replay->history;
    if (replay->warm.store != NULL && !(replay->flags & KB_REPLAY_INFER) &&
        judge_replay(replay).empty_fills >= FILLS_TO_RULE_OUT_WARMTH) {
        replay->started_empty = true;
        kb_sim_cache_close(&replay->warm);
    }
    if (history->records.count >= replay->forget_at) {
        const kb_verdict verdict = judge_replay(replay);
        kb_history_forget_dead(history, replay->now,
                               verdict.traits & (KB_TRACE_WARM | KB_TRACE_ABSENT_KEYS));
        replay->has_forgotten = true;
        replay->forget_at = kapasite_max(2 * history->records.count, KEYS_BEFORE_FORGETTING);
    }
}

/* Whether the policies' stores are likely to be asked about the event. */
static bool reaches_stores(const kb_replay *replay, const kb_trace_event *event) {
    if (replay->is_limited || event->kind != KB_OP_READ || !has_history(replay)) {
        return true;
    }
    const kb_key_record *record = kb_history_find(&replay->history, &event->key);
    return record != NULL && record->cached_until != 0 && record->cached_until <= event->time;
}

/* Looks up the batch's keys together, so that the processor's cache misses overlap. */
static void prefetch_batch(const kb_replay *replay) {
    const kb_feed *feed = &replay->feed;
    if (has_history(replay)) {
        kb_history_prefetch(&replay->history, feed->batch, feed->batch_count);
    }
    kb_lookup keys[KB_FEED_BATCH];
    size_t count = 0;
    for (size_t i = 0; i < feed->batch_count; i++) {
        keys[count] = (kb_lookup){.key = &feed->batch[i].key, .key_size = sizeof(kb_digest)};
        count += reaches_stores(replay, &feed->batch[i]);
    }
    for (size_t i = 0; i < replay->run_count; i++) {
        kb_ttl_store_peek_many(replay->runs[i].cache.store, keys, count, sizeof *keys);
    }
    if (replay->warm.store != NULL) {
        kb_ttl_store_peek_many(replay->warm.store, keys, count, sizeof *keys);
    }
}

/* No event waits behind a gap that could be too long, so only memory can fail here. */
static void apply_replay_batch(kb_feed *feed) {
    kb_replay *replay = (kb_replay *)feed;
    prefetch_batch(replay);
    for (size_t i = 0; i < feed->batch_count && kapasite_arena_ok(&feed->arena); i++) {
        kb_trace_event *event = &feed->batch[i];
        advance_caches(replay, event->time);
        apply_event(replay, event, &feed->names[i]);
        replay->last_event_at = event->time;
        /* By the count of events, so that the figures do not hang on when they are read. */
        if (replay->history.events % 4096 == 4095) {
            shed_needless_work(replay);
        }
    }
}

static void open_replay(kb_replay *replay, const kb_replay_config *config,
                        const kb_replay_policy *policies) {
    kapasite_arena *arena = &replay->feed.arena;
    replay->flags = config->flags;
    replay->what_if = (kb_what_if){
        &replay->history.evidence, {config->fixed_ttl, config->max_ttl}, KB_REFILL_NEVER};
    if (config->flags & REFILL_FLAGS) {
        replay->what_if.refill_rule =
            config->flags & KB_REPLAY_REFILL ? KB_REFILL_ALWAYS : KB_REFILL_UNLESS_SHOWN;
    }
    replay->is_limited = config->max_bytes != 0 || config->max_entries != 0;
    replay->forget_at = KEYS_BEFORE_FORGETTING;
    replay->run_count = config->policy_count;
    for (size_t i = 0; i < replay->run_count; i++) {
        open_run(replay, &replay->runs[i], config, policies[i]);
    }
    kb_history_open(&replay->history, arena);
    replay->history.evidence.is_told_evicting = config->flags & KB_REPLAY_WAS_EVICTING;
    replay->history.evidence.is_told_absent = config->flags & KB_REPLAY_HAD_ABSENT_KEYS;
    if ((config->flags & INFER_FLAGS) &&
        (replay->is_limited || config->fixed_ttl != 0 || config->max_ttl != 0)) {
        kb_sim_cache_open(&replay->warm, arena, config, (kb_replay_policy){0});
    }
}

kapasite_status kb_replay_create(const kb_replay_config *config, kb_replay **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_replay_config checked;
    kb_replay_policy policies[KB_MAX_REPLAY_POLICIES];
    const kapasite_fault fault = read_replay_config(&checked, policies, config);
    if (fault.text != NULL) {
        return fault.status;
    }
    kb_replay *replay = kb_feed_new(&checked, sizeof *replay, apply_replay_batch);
    if (replay == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    open_replay(replay, &checked, policies);
    if (!kapasite_arena_ok(&replay->feed.arena)) {
        kb_replay_destroy(replay);
        return KAPASITE_ERR_NO_MEMORY;
    }
    *out = replay;
    return KAPASITE_OK;
}

void kb_replay_destroy(kb_replay *replay) {
    if (replay == NULL || !kb_feed_may_close(&replay->feed)) {
        return;
    }
    for (size_t i = 0; i < replay->run_count; i++) {
        kb_sim_cache_close(&replay->runs[i].cache);
        kb_live_tally_close(&replay->runs[i].own_tally);
    }
    kb_sim_cache_close(&replay->warm);
    kapasite_arena_release(&replay->feed.arena);
}

static kapasite_status enter_replay(kb_replay *replay) {
    if (replay == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    return replay->is_stuck ? KAPASITE_ERR_LIMIT : kb_feed_enter(&replay->feed);
}

static kapasite_status leave_replay(kb_replay *replay, kapasite_status status) {
    if (kb_feed_leave(&replay->feed)) {
        kb_replay_destroy(replay);
    }
    return status;
}

/* Brings the caches up to the latest step. */
static kapasite_status settle_caches(kb_replay *replay) {
    const kapasite_status status = kb_feed_drain(&replay->feed);
    return status == KAPASITE_OK ? advance_caches(replay, replay->feed.now) : status;
}

kapasite_status kb_replay_step(kb_replay *replay, int64_t time, const kb_operation *operations,
                               size_t count, size_t operation_size) {
    kapasite_status status = enter_replay(replay);
    if (status != KAPASITE_OK) {
        return status;
    }
    status = kb_feed_set_time(&replay->feed, time);
    if (status == KAPASITE_OK && replay->feed.now - replay->last_event_at >= MOST_SWEEPS_IN_GAP) {
        status = settle_caches(replay);
    }
    if (status == KAPASITE_OK) {
        status = kb_feed_add(&replay->feed, operations, count, operation_size);
    }
    return leave_replay(replay, status);
}

static kapasite_status for_each_run(kb_replay *replay, void (*visit)(policy_run *run)) {
    kapasite_status status = enter_replay(replay);
    if (status != KAPASITE_OK) {
        return status;
    }
    status = settle_caches(replay);
    for (size_t i = 0; i < replay->run_count && status == KAPASITE_OK; i++) {
        visit(&replay->runs[i]);
    }
    return leave_replay(replay, status);
}

static void sweep_unless_just_swept(policy_run *run) {
    if (run->cache.now % run->period != 0) {
        kb_ttl_store_sweep(run->cache.store, KB_TTL_NO_BUDGET);
    }
}

kapasite_status kb_replay_sweep(kb_replay *replay) {
    return for_each_run(replay, sweep_unless_just_swept);
}

static void restart_recent_peak(policy_run *run) {
    run->recent_peak_dead_bytes = dead_in(run).bytes;
}

kapasite_status kb_replay_mark(kb_replay *replay) {
    return for_each_run(replay, restart_recent_peak);
}

/* Every figure but the inferred ones. */
static kb_replay_stats stats_of_run(const kb_replay *replay, const policy_run *run) {
    const kb_sim_cache *cache = &run->cache;
    kb_ttl_stats store = {0};
    kb_ttl_store_stats(cache->store, &store, sizeof store);
    return (kb_replay_stats){
        .now = cache->now,
        .hits = run->hits + replay->shared_hits,
        .misses = run->misses + replay->shared_misses,
        .refills = run->refills,
        .evicted = cache->evicted,
        .refused = cache->refused,
        .held_entries = cache->held.entries,
        .held_bytes = cache->held.bytes,
        .dead_entries = dead_in(run).entries,
        .dead_bytes = dead_in(run).bytes,
        .peak_held_bytes = cache->peak.bytes,
        .peak_dead_bytes = run->peak_dead_bytes,
        .recent_peak_dead_bytes = run->recent_peak_dead_bytes,
        .expired = store.expired_on_access + store.expired_by_sweep + store.expired_at_limit,
        .expired_by_sweep = store.expired_by_sweep,
        .lag_sum = kapasite_add_saturating(
            store.access_lag_sum,
            kapasite_add_saturating(store.sweep_lag_sum, store.limit_lag_sum)),
        .lag_max = kapasite_max(store.access_lag_max,
                                kapasite_max(store.sweep_lag_max, store.limit_lag_max)),
        .sweep_examined = store.sweep_examined + run->idle_examined,
    };
}

/* With the traced TTLs and no limit, the old keys' reads hit as they did in the trace, and so may
 * those of the keys that it had evicted. */
static double traced_warm_hits(kb_replay *replay, const kb_verdict *verdict) {
    double hits = (double)(replay->runs[0].hits + replay->shared_hits) + verdict->old.reads;
    if (verdict->traits & KB_TRACE_EVICTS) {
        hits += kb_warm_gain_of_evicted(&replay->warm_start);
    }
    return hits;
}

/* A policy has the warm cache's hits, less what it loses to the best policy. */
static double modelled_warm_hits(kb_replay *replay, const policy_run *run) {
    const kb_evidence *evidence = &replay->history.evidence;
    kb_warm_tally tallies[KB_MOST_FAMILIES];
    double hits = (double)run->hits;
    for (size_t i = 0; i < replay->run_count; i++) {
        hits = fmin(hits, (double)run->hits - (double)replay->runs[i].hits);
    }
    for (size_t i = 0; i <= evidence->last_family; i++) {
        tallies[i] = replay->warm_tallies[i];
        kb_read_tally *reads = &tallies[i].reads;
        reads->misses += reads->old_hits - evidence->families[i].old.modelled_hits;
        reads->old_hits = evidence->families[i].old.modelled_hits;
        hits += reads->all - reads->misses;
    }
    const kb_room room = {(double)replay->warm.most.entries, (double)replay->warm.most.bytes};
    return hits + kb_warm_gain(&replay->warm_start, room, tallies, 1);
}

static uint64_t count_within(double count, uint64_t most) {
    return kapasite_min((uint64_t)(fmax(count, 0) + 0.5), most);
}

static void add_inferences(kb_replay *replay, const policy_run *run, kb_replay_stats *stats) {
    kb_verdict verdict = judge_replay(replay);
    const uint64_t reads = stats->hits + stats->misses;
    stats->inferred_hits = stats->hits;
    if (verdict.traits & KB_TRACE_WARM) {
        kb_fit_warm_start(&replay->warm_start, &replay->what_if, replay->warm.deadline_bytes,
                          replay->now, 0);
        verdict.traits |= kb_warm_traits(&replay->warm_start);
        const double hits = replay->warm.store != NULL ? modelled_warm_hits(replay, run)
                                                       : traced_warm_hits(replay, &verdict);
        stats->inferred_hits = count_within(hits, reads);
    }
    stats->traced_hits = count_within(verdict.hits, reads);
    stats->inferred_keys = (uint64_t)verdict.old.keys;
    stats->known_misses = (uint64_t)verdict.sure_misses.all;
    stats->known_fills = (uint64_t)verdict.sure_misses.followed;
    stats->traits = verdict.traits;
    stats->absent_keys = (uint64_t)verdict.absent.keys;
}

kapasite_status kb_replay_read(kb_replay *replay, size_t policy, kb_replay_stats *out,
                               size_t out_size) {
    const bool is_valid =
        replay != NULL && policy < replay->run_count && kapasite_output_ok(out, out_size);
    kapasite_status status = is_valid ? enter_replay(replay) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    status = settle_caches(replay);
    kb_replay_stats stats = stats_of_run(replay, &replay->runs[policy]);
    if (out_size > offsetof(kb_replay_stats, inferred_hits)) {
        add_inferences(replay, &replay->runs[policy], &stats);
    }
    kapasite_struct_out(out, out_size, &stats, sizeof stats);
    return leave_replay(replay, status);
}
