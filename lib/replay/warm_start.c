#include "replay/warm_start.h"

#include "core/assert.h"
#include "core/elementary.h"

#include <math.h>

enum {
    FITTING_ROUNDS = 1000,
    BISECTIONS = 50,
    MOST_COUNTED_TTLS = 8 /* in a trace; past that, how it starts among them matters little */
};

/* Reads in the length of the trace. Each further rate is twice the last. */
#define LEAST_RATE 0.0625
#define ENDLESS 1e4 /* lengths of the trace: longer than any key of those rates stays idle */
#define MOST_UNEXPLAINED_SHARE 0.03 /* of all reads */
#define SETTLED_SHARE 1e-5          /* of the keys, that a round of fitting may still move */
#define CLOSE_ENOUGH 0.998          /* of a gain that only an endless cache would reach in full */

bool kb_refills(const kb_what_if *what_if, const kb_trace_event *event) {
    if (what_if->refill_rule != KB_REFILL_UNLESS_SHOWN) {
        return what_if->refill_rule == KB_REFILL_ALWAYS;
    }
    return !event->is_never_filled &&
           !kb_shows_no_fills(&what_if->evidence->families[event->family]);
}

bool kb_adapt_change(const kb_what_if *what_if, bool refills, kb_trace_event *change) {
    const kb_evidence *evidence = what_if->evidence;
    if (!change->follows_read) {
        return true;
    }
    const bool was_live = change->read.presence == KB_KEY_LIVE;
    if (!refills) {
        if (was_live && what_if->refill_rule == KB_REFILL_UNLESS_SHOWN &&
            kb_writes_back(&evidence->families[change->family]) && change->kind == KB_OP_WRITE &&
            !(change->conditions & KB_PUT_IF_ABSENT)) {
            change->conditions |= KB_PUT_IF_PRESENT;
        }
        return true;
    }
    if (was_live && !kb_was_evicted(evidence, change->read)) {
        return true;
    }
    if (change->kind == KB_OP_WRITE) {
        change->conditions |= KB_PUT_IF_ABSENT;
    } else if (change->kind == KB_OP_SET_TTL) {
        change->conditions = KB_IF_EARLIER;
    }
    return change->kind != KB_OP_DELETE;
}

static const kb_ttl_tally *ttls_of(const kb_what_if *what_if, const kb_trace_event *event) {
    return &what_if->evidence->families[event->family].ttls;
}

/* By then, every key from before the trace has expired, unless it was renewed. */
static int64_t end_of_old_keys(const kb_what_if *what_if, const kb_trace_event *read) {
    return kb_ruled_ttl(what_if->ttl_rule, kb_longest_ttl(ttls_of(what_if, read)));
}

int64_t kb_old_key_deadline(const kb_what_if *what_if, const kb_trace_event *read, bool is_full) {
    const int64_t end = end_of_old_keys(what_if, read);
    if (!kb_refills(what_if, read)) {
        return read->is_first_read && !is_full && read->time < end ? end : 0;
    }
    const int64_t usual = kb_usual_ttl(ttls_of(what_if, read));
    const int64_t ttl = kb_ruled_ttl(what_if->ttl_rule, usual);
    if (ttl != usual) {
        return kb_trace_deadline(read->time, ttl);
    }
    /* It lasts until the trace shows that it has gone. */
    return kb_trace_deadline(read->time, kb_ruled_ttl(what_if->ttl_rule, KB_TTL_FOREVER));
}

bool kb_old_key_expired(const kb_what_if *what_if, const kb_trace_event *event, int64_t ttl) {
    KAPASITE_ASSERT(event->read.presence == KB_KEY_PRESUMED);
    const int64_t own = ttl != KB_TTL_FOREVER ? ttl : kb_usual_ttl(ttls_of(what_if, event));
    return !kb_was_evicted(what_if->evidence, event->read) &&
           kb_ruled_ttl(what_if->ttl_rule, own) == own;
}

uint64_t kb_model_read(const kb_what_if *what_if, kb_sim_cache *cache, const kb_trace_event *read,
                       bool is_old, bool may_store, kb_warm_tally *tallies) {
    const bool is_full = cache->evicted != 0;
    uint64_t misses = 0;
    bool is_stored = false;
    if (!kb_sim_cache_use(cache, &read->key)) {
        kb_refill entry = {.charge = read->key_charge + read->value_charge};
        if (is_old) {
            entry.deadline = kb_old_key_deadline(what_if, read, is_full);
        } else if (may_store && kb_refills(what_if, read)) {
            entry.deadline = kb_refill_deadline(what_if->ttl_rule, read);
        }
        is_stored = entry.deadline != 0 && kb_sim_cache_store(cache, &read->key, entry);
        misses = is_stored ? 1 : read->repeats;
    }
    if (tallies != NULL) {
        kb_warm_tally *tally = &tallies[read->family];
        kb_tally_reads(&tally->reads, read->repeats, (double)misses,
                       is_full || read->time > end_of_old_keys(what_if, read));
        if (is_old) {
            tally->reads.old_hits += (double)(read->repeats - misses);
            tally->old_keys_stored += is_stored && read->is_first_read;
        }
    }
    return misses;
}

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
        double moved = 0, all = 0;
        for (size_t i = 0; i < KB_READ_RATES; i++) {
            moved += fabs(shared[i] - keys[i]);
            all += shared[i];
            keys[i] = fmax(shared[i], 1e-30);
        }
        if (moved <= SETTLED_SHARE * all) {
            break;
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

/* The chance that a key's first read comes before `until`, and hits, where it is kept while it has
 * been idle for less than `most_idle`. */
static double kept_share(double rate, double most_idle, double until) {
    const double end = fmin(most_idle, until);
    return 1 - decay(rate * end) - rate * end * decay(rate * most_idle);
}

/* The same under a TTL that is never renewed. A live key has any part of it left. */
static double lasting_share(double rate, double ttl, double until) {
    if (ttl >= ENDLESS) {
        return 1 - decay(rate * until);
    }
    const double end = fmin(ttl, until), unread = decay(rate * end);
    const double lasting = (1 - unread) * (1 - 1 / (rate * ttl)) + unread * end / ttl;
    return live_share(rate, ttl) * fmax(lasting, 0);
}

/* How many more misses a key has before `until`, under such a TTL, from an empty start than in the
 * steady state. From an empty start, its nth miss takes n reads and n - 1 TTLs. */
static double misses_of_empty_start(double rate, double ttl, double until) {
    const double live = live_share(rate, ttl);
    if (until > MOST_COUNTED_TTLS * ttl) {
        return live * live / 2;
    }
    double misses = 0;
    for (int n = 1; (n - 1) * ttl < until; n++) {
        const double reads = rate * (until - (n - 1) * ttl);
        double chance = decay(reads);
        misses += 1;
        for (int fewer = 1; fewer <= n; fewer++) {
            misses -= chance;
            chance *= reads / fewer;
        }
    }
    return misses - rate * until * (1 - live);
}

static double read_keys(const kb_family_fit *fit, double until) {
    double keys = 0;
    for (size_t i = 0; i < KB_READ_RATES; i++) {
        keys += fit->keys[i] * (1 - decay(rate_at(i) * until));
    }
    return keys;
}

/* The formulas' hits on first reads before `until`, as a share of all first reads. */
static double first_hits(const kb_family_fit *fit, double ttl, double most_idle, double until) {
    double hits = 0;
    for (size_t i = 0; i < KB_READ_RATES; i++) {
        const double rate = rate_at(i);
        const double live = fit->renewed_share * kept_share(rate, ttl, until) +
                            (1 - fit->renewed_share) * lasting_share(rate, ttl, until);
        hits += fit->keys[i] * fmin(kept_share(rate, most_idle, until), live);
    }
    return hits / read_keys(fit, 1);
}

/* Under the traced TTL, the trace shows when each old key expires. Under another, a modelled cache
 * gives it the whole TTL from its first read, and so is spared some later misses. These are those,
 * for each first read. A key that is evicted or renewed in the meantime has none. */
static double early_expiries(const kb_family_fit *fit, double most_idle, double until) {
    double misses = 0;
    for (size_t i = 0; i < KB_READ_RATES && fit->has_other_ttl && fit->ttl < ENDLESS; i++) {
        const double rate = rate_at(i);
        const double restarts = rate * (decay(rate * most_idle) + fit->renewed_share);
        misses +=
            fit->keys[i] * decay(restarts * fmin(fit->ttl, 1) / 2) *
            (lasting_share(rate, fit->ttl, until) - misses_of_empty_start(rate, fit->ttl, until));
    }
    return misses / read_keys(fit, 1);
}

/* Brings the formulas' share of first reads that hit into line with the trace. If the traced cache
 * had more hits than they expect, hits are scaled up below that point, and misses down above it. If
 * it had fewer, it also met new keys or evicted ones, and that lowers only the ceiling. */
static double matched_share(const kb_family_fit *fit, double share) {
    const double traced = fit->traced_share, expected = fit->expected_share;
    if (traced > expected && share > expected) {
        return 1 - (1 - share) * (1 - traced) / (1 - expected);
    }
    return traced > expected ? share * traced / expected : share;
}

static double first_hit_share(const kb_family_fit *fit, double most_idle) {
    const double share = matched_share(fit, first_hits(fit, fit->ttl, most_idle, 1));
    return fmin(share / CLOSE_ENOUGH, fit->most_share);
}

static bool has_old_keys(const kb_family_fit *fit) {
    return fit->family->old.keys > 0 && fit->family->first_reads.all > 0;
}

static double first_reads_of(const kb_family *family) {
    return fmax(family->first_reads.all - family->absent.keys, family->old.keys);
}

static void match_trace(kb_family_fit *fit, double traced_ttl, bool evicts) {
    const double traced = fit->family->old.keys / first_reads_of(fit->family);
    fit->traced_share = traced;
    fit->expected_share = fmax(first_hits(fit, traced_ttl, ENDLESS, 1), 1e-12);
    const double most = matched_share(fit, first_hits(fit, fit->ttl, ENDLESS, 1));
    /* A larger cache would have kept the evicted keys. */
    const double found = evicts ? 1 : fmin(traced / fit->expected_share, 1);
    fit->most_share = fmax(found * most, fmin(most, traced));
    fit->unexplained_share = (1 - found) * fit->expected_share;
}

static kb_family_fit fit_family(const kb_what_if *what_if, const kb_family *family, double length) {
    const int64_t traced_ttl = kb_usual_ttl(&family->ttls);
    const int64_t ttl = kb_ruled_ttl(what_if->ttl_rule, traced_ttl);
    const double keys = fmax(family->keys, 1);
    kb_family_fit fit = {.family = family,
                         .ttl = fmin((double)ttl / length, ENDLESS),
                         .has_other_ttl = ttl != traced_ttl,
                         .renewed_share = fmin(family->renewals / fmax(family->traced.all, 1), 1),
                         .entry_bytes = family->key_bytes / keys +
                                        kb_mean_value_charge(what_if->evidence, family),
                         .stored_share = fmax(1 - family->absent.keys / keys, 0),
                         .new_keys = family->new_keys - family->unfilled[KB_UNFILLED_WRITTEN].keys -
                                     family->unfilled[KB_UNFILLED_SLOWLY_WRITTEN].keys -
                                     family->first_reads.followed - family->deletes};
    if (family->keys > 0) {
        fit_rates(family->keys_by_reads, fit.keys);
    }
    if (has_old_keys(&fit) && !kb_shows_no_fills(family)) {
        match_trace(&fit, fmin((double)traced_ttl / length, ENDLESS),
                    kb_shows_eviction(what_if->evidence));
    }
    return fit;
}

void kb_fit_warm_start(kb_warm_start *start, const kb_what_if *what_if, uint64_t deadline_bytes,
                       int64_t duration, int64_t warmup) {
    const double length = fmax((double)duration, 1);
    start->count = what_if->evidence->last_family + 1;
    start->warmup = fmin((double)warmup / length, 1);
    for (size_t i = 0; i < start->count; i++) {
        kb_family_fit *fit = &start->fits[i];
        *fit = fit_family(what_if, &what_if->evidence->families[i], length);
        fit->entry_bytes += fit->ttl < ENDLESS ? (double)deadline_bytes : 0;
    }
}

/* Keys that are written and not read again pile up too. */
static kb_room contents_at(const kb_warm_start *start, double most_idle) {
    kb_room contents = {0};
    for (const kb_family_fit *fit = start->fits; fit < start->fits + start->count; fit++) {
        double entries = 0;
        for (size_t i = 0; i < KB_READ_RATES; i++) {
            entries += fit->keys[i] *
                       fmin(1 - decay(rate_at(i) * most_idle), live_share(rate_at(i), fit->ttl));
        }
        entries = fmax(entries * fit->stored_share, fit->new_keys * fmin(most_idle, fit->ttl));
        contents.entries += entries;
        contents.bytes += entries * fit->entry_bytes;
    }
    return contents;
}

/* Of a family that is not refilled, the share of first reads that come after an eviction. */
static double evicted_share(const kb_family_fit *fit, double most_idle) {
    return fmax(1 - first_hits(fit, ENDLESS, most_idle, 1) / CLOSE_ENOUGH, 0);
}

static bool gains_no_more(const kb_warm_start *start, double most_idle) {
    for (const kb_family_fit *fit = start->fits; fit < start->fits + start->count; fit++) {
        if (has_old_keys(fit) && most_idle < fit->ttl &&
            (kb_shows_no_fills(fit->family) ? evicted_share(fit, most_idle) > 0
                                            : first_hit_share(fit, most_idle) < fit->most_share)) {
            return false;
        }
    }
    return true;
}

/* How long a cache with that room keeps a key that is not used. If `is_sparing`, it is no longer
 * than brings a gain. */
static double idle_time_in(const kb_warm_start *start, kb_room room, bool is_sparing) {
    double low = 0, high = ENDLESS;
    for (int i = 0; i < BISECTIONS; i++) {
        const double middle = (low + high) / 2;
        const kb_room contents = contents_at(start, middle);
        if (contents.entries >= room.entries || contents.bytes >= room.bytes ||
            (is_sparing && gains_no_more(start, middle))) {
            high = middle;
        } else {
            low = middle;
        }
    }
    return high;
}

static double gain_of_refilled(const kb_family_fit *fit, double most_idle, double warmup) {
    const double whole = first_hits(fit, fit->ttl, most_idle, 1);
    const double share = first_hit_share(fit, most_idle);
    const double counted = 1 - first_hits(fit, fit->ttl, most_idle, warmup) / fmax(whole, 1e-12);
    const double expiries =
        early_expiries(fit, most_idle, 1) - early_expiries(fit, most_idle, warmup);
    return first_reads_of(fit->family) *
           (share * counted - expiries * fmin(share / fmax(whole, 1e-12), 1));
}

/* The modelled cache stored just the old keys that a warm one could have held. */
static double gain_of_unfilled(const kb_family_fit *fit, double most_idle, kb_warm_tally tally) {
    tally.reads.misses -= tally.old_keys_stored;
    tally.reads.old_hits += tally.old_keys_stored;
    const double evicted = tally.old_keys_stored * evicted_share(fit, most_idle);
    return tally.old_keys_stored - kb_hidden_misses(&tally.reads, evicted);
}

double kb_warm_gain(const kb_warm_start *start, kb_room room, const kb_warm_tally *tallies,
                    double share) {
    const double most_idle = idle_time_in(start, room, false);
    double gain = 0;
    for (size_t i = 0; i < start->count; i++) {
        const kb_family_fit *fit = &start->fits[i];
        if (has_old_keys(fit)) {
            gain += kb_shows_no_fills(fit->family)
                        ? gain_of_unfilled(fit, most_idle, tallies[i]) / share
                        : gain_of_refilled(fit, most_idle, start->warmup);
        }
    }
    return gain;
}

double kb_warm_gain_of_evicted(const kb_warm_start *start) {
    double gain = 0;
    for (const kb_family_fit *fit = start->fits; fit < start->fits + start->count; fit++) {
        gain += first_reads_of(fit->family) * (fit->most_share - fit->traced_share);
    }
    return gain;
}

uint32_t kb_warm_traits(const kb_warm_start *start) {
    double reads = 0, unexplained = 0;
    for (const kb_family_fit *fit = start->fits; fit < start->fits + start->count; fit++) {
        reads += fit->family->traced.all;
        unexplained += first_reads_of(fit->family) * fit->unexplained_share;
    }
    return unexplained > MOST_UNEXPLAINED_SHARE * reads ? KB_TRACE_PERHAPS_EVICTS : 0;
}

kb_room kb_warm_contents(const kb_warm_start *start, kb_room room) {
    /* A trace that outlasts the TTLs has itself shown all that the cache can hold. */
    if (gains_no_more(start, 1)) {
        return (kb_room){0};
    }
    return contents_at(start, idle_time_in(start, room, true));
}
