#include "replay/evidence.h"

#include <math.h>

#define ENOUGH_TO_JUDGE 20.0
#define NEARLY_ALL 0.9
#define LEAST_EVICTED_SHARE 0.6 /* of the reads of the keys that have been idle longest */
#define MOST_UPDATED_SHARE 0.25 /* of the reads of those that have been idle least */

static bool leaves_misses_unfilled(const kb_evidence *evidence) {
    const kb_follow_tally misses = evidence->sure_misses;
    return misses.all >= ENOUGH_TO_JUDGE && 2 * misses.followed < misses.all;
}

/* With few sure misses to go by, chance must be ruled out. Where reads and writes are unrelated, a
 * key's first two operations are a write and a read as often as a read and a write. */
bool kb_trace_shows_fills(const kb_evidence *evidence) {
    if (evidence->sure_misses.all >= ENOUGH_TO_JUDGE) {
        return !leaves_misses_unfilled(evidence);
    }
    return evidence->first_reads.followed + evidence->sure_misses.followed >
           2 * evidence->writes_before_first_read;
}

static void add_follows(kb_follow_tally *sum, kb_follow_tally more) {
    sum->all += more.all;
    sum->followed += more.followed;
}

/* Of the reads of keys that had only just been used, the share that a write followed. Such keys
 * are not evicted, so those writes are updates. */
static double updated_share(const kb_follow_tally *by_class) {
    kb_follow_tally whole = {0}, least_idle = {0};
    for (size_t i = 0; i < KB_IDLE_CLASSES; i++) {
        add_follows(&whole, by_class[i]);
    }
    const double enough = fmax(whole.all / 10, ENOUGH_TO_JUDGE);
    for (size_t i = 0; i < KB_IDLE_CLASSES && least_idle.all < enough; i++) {
        add_follows(&least_idle, by_class[i]);
    }
    return least_idle.all > 0 ? least_idle.followed / least_idle.all : 1;
}

/* An update is as likely after any read, while a fill after an eviction is likelier the longer the
 * key was idle. If the trace shows that rise, the fills are the writes from the class on at which
 * they outnumber the updates. */
void kb_review_eviction(kb_evidence *evidence) {
    const double updated = updated_share(evidence->live_reads);
    kb_follow_tally idlest = {0};
    bool rises = false;
    double best_surplus = 0;
    uint32_t best_class = 0;
    for (uint32_t i = KB_IDLE_CLASSES - 1; i > 0; i--) {
        add_follows(&idlest, evidence->live_reads[i]);
        const double margin = 2 * sqrt(fmax(idlest.all - idlest.followed, 0) + 1);
        rises |= idlest.followed - margin > LEAST_EVICTED_SHARE * idlest.all;
        const double surplus = idlest.followed - 2 * updated * idlest.all;
        if (surplus >= best_surplus) {
            best_surplus = surplus;
            best_class = i;
        }
    }
    evidence->least_evicted_class = rises && updated <= MOST_UPDATED_SHARE ? best_class : 0;
}

int64_t kb_usual_ttl(const kb_evidence *evidence) {
    if (evidence->timed_writes <= fmax(evidence->endless_writes, 0)) {
        return KB_TTL_FOREVER;
    }
    const double mean = evidence->ttl_sum / evidence->timed_writes;
    return mean < (double)KB_MOST_TRACE_TIME ? (int64_t)(mean + 0.5) : KB_TTL_FOREVER;
}

int64_t kb_longest_ttl(const kb_evidence *evidence) {
    const bool is_bounded = evidence->timed_writes > 0 && evidence->endless_writes < 1;
    return is_bounded ? evidence->longest_ttl : KB_TTL_FOREVER;
}

/* Which classes of unfilled keys were not there. Where nearly every other key's first read was
 * filled, the cache was empty, and none of them was. The exception is a long trace of a warm
 * cache, which shows itself by old keys that go and are filled. There, a key is absent only if it
 * is still being read when any old key would have expired. */
static uint32_t absent_classes(const kb_evidence *evidence, int64_t now) {
    const kb_follow_tally first = evidence->first_reads;
    if (first.followed == 0 || first.followed < NEARLY_ALL * (first.all - 1)) {
        return 0;
    }
    const double unwritten =
        evidence->unfilled[KB_UNFILLED_EARLY].keys + evidence->unfilled[KB_UNFILLED_LATE].keys;
    if (evidence->old_keys_filled < fmax(unwritten / 10, ENOUGH_TO_JUDGE)) {
        return KB_ALL_UNFILLED_CLASSES;
    }
    return now > kb_longest_ttl(evidence) ? 1U << KB_UNFILLED_LATE : 0;
}

bool kb_trusts_fills(const kb_evidence *evidence, kb_start_rule rule) {
    if (rule == KB_START_IGNORED || leaves_misses_unfilled(evidence)) {
        return false;
    }
    /* To call most keys absent would only say that the cache did not start empty. */
    if (rule == KB_START_EMPTY && 2 * evidence->first_reads.followed < evidence->first_reads.all) {
        return false;
    }
    return evidence->writes > 0 || rule == KB_START_WARM;
}

kb_verdict kb_judge_trace(const kb_evidence *evidence, kb_start_rule rule, int64_t now) {
    kb_verdict verdict = {.trusts_fills = kb_trusts_fills(evidence, rule)};
    if (rule == KB_START_EMPTY) {
        verdict.absent_classes = KB_ALL_UNFILLED_CLASSES;
    } else if (rule == KB_START_INFERRED) {
        verdict.absent_classes = absent_classes(evidence, now);
    }
    for (uint32_t i = 0; i < KB_UNFILLED_CLASSES && verdict.trusts_fills; i++) {
        kb_key_tally *sum = verdict.absent_classes & (1U << i) ? &verdict.absent : &verdict.old;
        sum->reads += evidence->unfilled[i].reads;
        if (sum == &verdict.old || i != KB_UNFILLED_WRITTEN) {
            sum->keys += evidence->unfilled[i].keys;
        }
    }
    verdict.hits = evidence->live_hits + fmax(verdict.old.reads - evidence->evicted_old_reads, 0);
    for (size_t i = evidence->least_evicted_class; i != 0 && i < KB_IDLE_CLASSES; i++) {
        verdict.hits -= evidence->rewrites[i];
    }
    verdict.traits |= kb_trace_shows_fills(evidence) ? KB_TRACE_FILLS : 0;
    verdict.traits |= evidence->least_evicted_class != 0 ? KB_TRACE_EVICTS : 0;
    verdict.traits |= verdict.old.keys >= 1 ? KB_TRACE_WARM : 0;
    verdict.traits |= verdict.absent.keys >= 1 ? KB_TRACE_ABSENT_KEYS : 0;
    verdict.traits |= leaves_misses_unfilled(evidence) ? KB_TRACE_UNFILLED : 0;
    return verdict;
}
