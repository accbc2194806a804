#include "replay/swept.h"

#include "core/arithmetic.h"

#include <kapasite/ttl_stats.h>

enum {
    USUAL_PERIOD = 1000,
    REDIS_PERIOD = 100,
    USUAL_ROUND = 20
};

void kb_swept_open(kb_swept *cache, kb_room *room, const kb_replay_config *config,
                   kb_replay_policy policy) {
    *cache = (kb_swept){.period = config->sweep_period ? config->sweep_period : USUAL_PERIOD};
    kb_ledger_open(&cache->ledger, room);
    kb_subject_open(&cache->subject, room, config, policy);
    cache->subject.ledger = &cache->ledger;
    if (policy.expiry == KB_EXPIRY_SAMPLED) {
        cache->round_size = policy.sample_size ? policy.sample_size : USUAL_ROUND;
    } else if (policy.expiry == KB_EXPIRY_REDIS) {
        cache->round_size = USUAL_ROUND;
        cache->period = REDIS_PERIOD;
    }
    cache->next_sweep = policy.expiry == KB_EXPIRY_LAZY ? KB_TTL_FOREVER : cache->period;
}

void kb_swept_close(kb_swept *cache) {
    kb_subject_close(&cache->subject);
    kb_ledger_close(&cache->ledger);
}

static void move_and_note_peak(kb_swept *cache, int64_t now) {
    kb_subject_set_time(&cache->subject, now);
    const uint64_t dead = cache->ledger.dead.bytes;
    cache->peak_dead_bytes = kapasite_max(cache->peak_dead_bytes, dead);
    cache->recent_peak_dead_bytes = kapasite_max(cache->recent_peak_dead_bytes, dead);
}

/* With nothing dead, a sweep is one round that finds nothing. Such sweeps are counted, not run, so
 * that a quiet week in a trace takes no time. */
static void pass_idle_sweeps(kb_swept *cache, int64_t until) {
    const int64_t next_death = kb_ledger_next_death(&cache->ledger);
    const int64_t last_idle = next_death <= until ? next_death - 1 : until;
    const int64_t count = (last_idle - cache->next_sweep) / cache->period + 1;
    uint64_t work = 0;
    if (cache->ledger.mortal_entries != 0 &&
        !__builtin_mul_overflow((uint64_t)count, cache->round_size, &work)) {
        cache->idle_examined += work;
    }
    cache->next_sweep += count * cache->period;
}

bool kb_swept_advance(kb_swept *cache, int64_t now, int64_t last_action_at) {
    if (last_action_at == cache->subject.now) {
        cache->sweeps_in_gap = 0;
    }
    while (cache->next_sweep <= now) {
        /* What dies at the very instant of the sweep that reclaims it was never dead memory. */
        move_and_note_peak(cache, cache->next_sweep - 1);
        kb_subject_set_time(&cache->subject, cache->next_sweep);
        if (cache->ledger.dead.entries == 0) {
            pass_idle_sweeps(cache, now);
            continue;
        }
        if (cache->round_size != 0 && ++cache->sweeps_in_gap > KB_MOST_SWEEPS_IN_GAP) {
            return false;
        }
        kb_ttl_store_sweep(cache->subject.store, KB_TTL_NO_BUDGET);
        cache->next_sweep += cache->period;
    }
    move_and_note_peak(cache, now);
    return true;
}

void kb_swept_finish(kb_swept *cache) {
    if (cache->subject.now % cache->period != 0) {
        kb_ttl_store_sweep(cache->subject.store, KB_TTL_NO_BUDGET);
    }
}

void kb_swept_mark(kb_swept *cache) {
    cache->recent_peak_dead_bytes = cache->ledger.dead.bytes;
}

kb_replay_stats kb_swept_stats(const kb_swept *cache) {
    const kb_subject *subject = &cache->subject;
    kb_ttl_stats store = {0};
    kb_ttl_store_stats(subject->store, &store, sizeof store);
    return (kb_replay_stats){
        .now = subject->now,
        .hits = subject->hits,
        .misses = subject->misses,
        .refills = subject->fills,
        .evicted = subject->evicted,
        .refused = subject->refused,
        .held_entries = subject->held.entries,
        .held_bytes = subject->held.bytes,
        .dead_entries = cache->ledger.dead.entries,
        .dead_bytes = cache->ledger.dead.bytes,
        .peak_held_bytes = subject->peak.bytes,
        .peak_dead_bytes = cache->peak_dead_bytes,
        .recent_peak_dead_bytes = cache->recent_peak_dead_bytes,
        .expired = store.expired_on_access + store.expired_by_sweep + store.expired_at_limit,
        .expired_by_sweep = store.expired_by_sweep,
        .lag_sum = kapasite_add_saturating(
            store.access_lag_sum,
            kapasite_add_saturating(store.sweep_lag_sum, store.limit_lag_sum)),
        .lag_max = kapasite_max(store.access_lag_max,
                                kapasite_max(store.sweep_lag_max, store.limit_lag_max)),
        .sweep_examined = store.sweep_examined + cache->idle_examined,
    };
}
