#include "replay/warm_start.h"

#include "core/arithmetic.h"
#include "core/assert.h"
#include "core/elementary.h"

#include <math.h>

enum {
    FITTING_ROUNDS = 1000,
    BISECTIONS = 50
};

#define LEAST_RATE                                                                                 \
    0.0625          /* reads in the length of the trace; each further rate is twice the last */
#define ENDLESS 1e4 /* lengths of the trace: longer than any key of those rates stays idle */
#define CLOSE_ENOUGH 0.998 /* of a gain that only an endless cache would reach in full */

static double rate_at(size_t index) {
    return LEAST_RATE * (double)(1U << index);
}

static double decay(double exponent) {
    return exponent < 700 ? kapasite_exp(-exponent) : 0;
}

/* The chance of each count of reads, for a key of this rate that is read at all. */
static void fill_poisson_chances(double rate, double chances[KB_MOST_COUNTED_READS + 1]) {
    double chance = decay(rate) / (1 - decay(rate));
    double rest = 1;
    for (size_t reads = 1; reads < KB_MOST_COUNTED_READS; reads++) {
        chance *= rate / (double)reads;
        chances[reads] = chance;
        rest -= chance;
    }
    chances[KB_MOST_COUNTED_READS] = fmax(rest, 0);
}

/* Expectation-maximisation: each round shares the keys of each count among the rates, in proportion
 * to how many such keys each rate would give. */
static void fit_rates(const double *keys_by_reads, double keys[KB_READ_RATES]) {
    double chances[KB_READ_RATES][KB_MOST_COUNTED_READS + 1];
    for (size_t i = 0; i < KB_READ_RATES; i++) {
        fill_poisson_chances(rate_at(i), chances[i]);
        keys[i] = 1;
    }
    for (int round = 0; round < FITTING_ROUNDS; round++) {
        double shared[KB_READ_RATES] = {0};
        for (size_t reads = 1; reads <= KB_MOST_COUNTED_READS; reads++) {
            if (keys_by_reads[reads] <= 0) {
                continue;
            }
            double expected = 0;
            for (size_t i = 0; i < KB_READ_RATES; i++) {
                expected += keys[i] * chances[i][reads];
            }
            const double ratio = keys_by_reads[reads] / expected;
            for (size_t i = 0; i < KB_READ_RATES; i++) {
                shared[i] += keys[i] * chances[i][reads] * ratio;
            }
        }
        /* No rate may die out, lest a count be left with none that could give it. */
        for (size_t i = 0; i < KB_READ_RATES; i++) {
            keys[i] = fmax(shared[i], 1e-30);
        }
    }
    for (size_t i = 0; i < KB_READ_RATES; i++) {
        keys[i] /= 1 - decay(rate_at(i));
    }
}

/* The chance that a key is live, where each miss stores it for `ttl`. */
static double live_share(double rate, double ttl) {
    return ttl < ENDLESS ? rate * ttl / (1 + rate * ttl) : 1;
}

/* The chance that a key's first read comes before `until`, and hits. LRU keeps a key while it has
 * been idle for less than `most_idle`. Under a TTL, a live key has any part of it left. */
static double first_hit_share(double rate, double ttl, double most_idle, double until) {
    const double lru_end = fmin(most_idle, until), ttl_end = fmin(ttl, until);
    const double kept = 1 - decay(rate * lru_end) - rate * lru_end * decay(rate * most_idle);
    if (ttl >= ENDLESS) {
        return kept;
    }
    const double unread = decay(rate * ttl_end);
    const double lasting = (1 - unread) * (1 - 1 / (rate * ttl)) + unread * ttl_end / ttl;
    return fmin(kept, live_share(rate, ttl) * fmax(lasting, 0));
}

static double first_hits(const kb_warm_start *start, double ttl, double most_idle, double from) {
    double hits = 0;
    for (size_t i = 0; i < KB_READ_RATES; i++) {
        hits += start->keys[i] * (first_hit_share(rate_at(i), ttl, most_idle, 1) -
                                  first_hit_share(rate_at(i), ttl, most_idle, from));
    }
    return fmax(hits, 0);
}

static double gain_at(const kb_warm_start *start, double most_idle) {
    return start->scale * first_hits(start, start->ttl, most_idle, start->warmup);
}

static double entries_at(const kb_warm_start *start, double most_idle) {
    double entries = 0;
    for (size_t i = 0; i < KB_READ_RATES; i++) {
        entries += start->keys[i] *
                   fmin(1 - decay(rate_at(i) * most_idle), live_share(rate_at(i), start->ttl));
    }
    return entries;
}

/* The least idle time at which `rising` reaches `wanted`, or ENDLESS. */
static double idle_time_for(const kb_warm_start *start,
                            double (*rising)(const kb_warm_start *start, double most_idle),
                            double wanted) {
    double low = 0, high = ENDLESS;
    for (int i = 0; i < BISECTIONS; i++) {
        const double middle = (low + high) / 2;
        if (rising(start, middle) >= wanted) {
            high = middle;
        } else {
            low = middle;
        }
    }
    return high;
}

kb_warm_start kb_fit_warm_start(const kb_evidence *evidence, double old_keys, kb_ttl_rule rule,
                                int64_t duration, int64_t warmup) {
    KAPASITE_ASSERT(old_keys > 0);
    const double length = fmax((double)duration, 1);
    const int64_t usual_ttl = kb_usual_ttl(evidence);
    const double traced_ttl = (double)usual_ttl / length;
    kb_warm_start start = {.ttl = (double)kb_ruled_ttl(rule, usual_ttl) / length,
                           .warmup = fmin((double)warmup / length, 1)};
    fit_rates(evidence->keys_by_reads, start.keys);

    /* The formulas may expect more old keys than the trace has, since it can also miss new keys and
     * evicted ones; that lowers only the ceiling, and not even that if eviction shows, for a larger
     * cache would have kept them. If they expect fewer, they are scaled up. */
    const double found_share = fmin(old_keys / first_hits(&start, traced_ttl, ENDLESS, 0), 1);
    const double traced = found_share * first_hits(&start, traced_ttl, ENDLESS, start.warmup);
    if (traced < 1e-9) {
        start.most_gain = 1;
        return start;
    }
    const double unlimited = first_hits(&start, start.ttl, ENDLESS, start.warmup) / traced;
    const bool grows = evidence->least_evicted_class != 0;
    start.most_gain = grows ? unlimited : fmin(unlimited, fmax(found_share * unlimited, 1));
    start.scale = 1 / (CLOSE_ENOUGH * traced);
    return start;
}

double kb_warm_gain(const kb_warm_start *start, double entries) {
    if (start->scale == 0) {
        return start->most_gain;
    }
    return fmin(gain_at(start, idle_time_for(start, entries_at, entries)), start->most_gain);
}

double kb_warm_entries(const kb_warm_start *start) {
    /* A trace that outlasts the TTL has itself shown all that the cache can hold. */
    if (start->scale == 0 || start->ttl <= 1) {
        return 0;
    }
    return entries_at(start, idle_time_for(start, gain_at, start->most_gain));
}

int64_t kb_old_key_deadline(const kb_evidence *evidence, kb_ttl_rule rule,
                            const kb_trace_event *read) {
    const int64_t usual = kb_usual_ttl(evidence);
    const int64_t ttl = kb_ruled_ttl(rule, usual);
    if (ttl == usual) {
        /* It lasts until the trace shows that it has gone, but no longer than any write would. */
        const int64_t longest = kb_longest_ttl(evidence);
        const int64_t cut = kb_trace_deadline(read->time, kb_ruled_ttl(rule, KB_TTL_FOREVER));
        return read->time < longest && longest < cut ? longest : cut;
    }
    if (read->is_first_read && ttl != KB_TTL_FOREVER) {
        /* Old keys were stored at all times before the trace, so their deadlines are spread. One
         * that is first read late is read seldom, and is the likelier not to have been live. */
        const uint64_t draw = (uint64_t)read->key.more_hash << 32;
        const uint64_t second_draw = (uint64_t)read->key.last_hash << 48;
        const int64_t deadline = (int64_t)kapasite_multiply_high(draw, (uint64_t)ttl);
        if (deadline > read->time &&
            (int64_t)kapasite_multiply_high(second_draw, (uint64_t)ttl) >= read->time) {
            return deadline;
        }
    }
    return kb_trace_deadline(read->time, ttl);
}

bool kb_old_key_expired(const kb_evidence *evidence, kb_ttl_rule rule, kb_read_context read,
                        int64_t ttl) {
    KAPASITE_ASSERT(read.presence == KB_KEY_PRESUMED);
    const int64_t own = ttl != KB_TTL_FOREVER ? ttl : kb_usual_ttl(evidence);
    return !kb_was_evicted(evidence, read) && kb_ruled_ttl(rule, own) == own;
}
