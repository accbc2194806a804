#include "replay/evidence.h"

#include <math.h>

enum {
    MOST_CHILDREN = 16 /* past that, the word is taken for an id, such as a user's name */
};

#define ENOUGH_TO_JUDGE 20.0
#define NEARLY_ALL 0.9
#define MOST_DOUBTFUL_SHARE 0.05 /* of all reads */
#define MOST_MISSES 0.7
#define LEAST_EVICTED_SHARE 0.6 /* of the reads of the keys that have been idle longest */
#define MOST_UPDATED_SHARE 0.25 /* of the reads of those that have been idle least */

static uint8_t child_family(kb_evidence *evidence, uint8_t parent, uint32_t word) {
    kb_family *families = evidence->families;
    for (size_t i = parent + 1U; i <= evidence->last_family; i++) {
        if (families[i].parent == parent && families[i].word == word) {
            return (uint8_t)i;
        }
    }
    if (families[parent].children == MOST_CHILDREN ||
        evidence->last_family + 1 == KB_MOST_FAMILIES) {
        return parent;
    }
    families[parent].children++;
    families[++evidence->last_family] = (kb_family){.word = word, .parent = parent};
    return (uint8_t)evidence->last_family;
}

/* One part of a name, between separators. */
typedef struct name_part {
    size_t end;
    uint32_t word; /* a hash of what stands before its id; 0 for nothing */
    bool has_id;
} name_part;

/* The word is "item" in "item42", "item_" in "item_f3a9", and nothing in "f3a9". */
static name_part read_part(const kb_key_name *name, size_t start) {
    name_part part = {.end = start};
    uint32_t word_to_mark = 0;
    bool is_binary = false;
    for (; part.end < name->size; part.end++) {
        const unsigned char c = name->bytes[part.end];
        if (c == ':' || c == '/' || c == '|' || c == '#') {
            break;
        }
        const bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
        const bool is_text = c >= ' ' && c <= '~';
        is_binary |= !is_text;
        part.has_id |= (c >= '0' && c <= '9') || !is_text;
        if (!part.has_id) {
            part.word = part.word * 131 + c;
            word_to_mark = is_letter ? word_to_mark : part.word;
        } else if (is_letter) {
            part.word = word_to_mark;
        }
    }
    part.word = is_binary ? 0 : part.word;
    return part;
}

uint8_t kb_family_of(kb_evidence *evidence, const kb_key_name *name) {
    uint8_t family = 0;
    bool has_id = false;
    for (size_t start = 0; start < name->size;) {
        const name_part part = read_part(name, start);
        has_id |= part.has_id;
        /* In a name with no other id, the last part is one. */
        if (part.word != 0 && (has_id || part.end < name->size)) {
            family = child_family(evidence, family, part.word);
        }
        start = part.end + 1;
    }
    return family;
}

static bool needs_slow_fills(kb_follow_tally misses) {
    return misses.all >= ENOUGH_TO_JUDGE && 50 * misses.followed_slowly > misses.all &&
           misses.followed + misses.followed_slowly >= MOST_MISSES * misses.all;
}

/* Within a longer time more writes come by chance, so they count only if most misses have one. */
int64_t kb_longest_fill(const kb_family *family) {
    const bool is_slow =
        needs_slow_fills(family->sure_misses) || needs_slow_fills(family->first_reads);
    return is_slow ? KB_LONGEST_SLOW_FILL : KB_LONGEST_QUICK_FILL;
}

static double fills_of(const kb_family *family, kb_follow_tally misses) {
    const bool is_slow =
        misses.followed_slowly != 0 && kb_longest_fill(family) == KB_LONGEST_SLOW_FILL;
    return misses.followed + (is_slow ? misses.followed_slowly : 0);
}

static bool leaves_misses_unfilled(const kb_family *family) {
    const kb_follow_tally misses = family->sure_misses;
    return misses.all >= ENOUGH_TO_JUDGE && 2 * fills_of(family, misses) < misses.all;
}

/* The keys that were read, and written or removed later. */
static double keys_read_first(const kb_family *family) {
    return family->first_reads.followed + family->unfilled[KB_UNFILLED_WRITTEN].keys +
           family->unfilled[KB_UNFILLED_SLOWLY_WRITTEN].keys;
}

/* About how many first reads a write followed that would have followed a hit too. */
static double updated_first_reads(const kb_family *family) {
    const kb_follow_tally live = family->live_reads;
    return family->first_reads.all * live.followed / fmax(live.all, 1);
}

/* Like sessions, its keys come into being by a write, and are read only then. */
static bool creates_keys(const kb_family *family) {
    return family->new_keys_read >= ENOUGH_TO_JUDGE &&
           family->new_keys_read > 2 * (keys_read_first(family) - updated_first_reads(family));
}

/* With few sure misses to go by, chance must be ruled out. Where reads and writes are unrelated, a
 * key's first two operations are a write and a read as often as a read and a write. */
bool kb_shows_fills(const kb_family *family) {
    if (family->sure_misses.all >= ENOUGH_TO_JUDGE && !leaves_misses_unfilled(family)) {
        return true;
    }
    if (creates_keys(family)) {
        return false;
    }
    const double chance =
        2 * family->new_keys_read_soon + fmin(updated_first_reads(family), family->new_keys_read);
    const double fills = fills_of(family, family->first_reads) - chance;
    if (leaves_misses_unfilled(family)) {
        return fills > MOST_MISSES * family->first_reads.all + ENOUGH_TO_JUDGE;
    }
    return fills + family->sure_misses.followed > 0;
}

bool kb_shows_no_fills(const kb_family *family) {
    return (leaves_misses_unfilled(family) || creates_keys(family)) && !kb_shows_fills(family);
}

bool kb_writes_back(const kb_family *family) {
    return family->live_reads.followed > MOST_UPDATED_SHARE * family->live_reads.all &&
           creates_keys(family) && !kb_shows_fills(family);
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

bool kb_shows_eviction(const kb_evidence *evidence) {
    return evidence->is_told_evicting || evidence->least_evicted_class != 0 ||
           evidence->recorded_evictions >= ENOUGH_TO_JUDGE;
}

int64_t kb_usual_ttl(const kb_ttl_tally *ttls) {
    if (ttls->timed <= fmax(ttls->endless, 0)) {
        return KB_TTL_FOREVER;
    }
    const double mean = ttls->sum / ttls->timed;
    return mean < (double)KB_MOST_TRACE_TIME ? (int64_t)(mean + 0.5) : KB_TTL_FOREVER;
}

double kb_mean_value_charge(const kb_evidence *evidence, const kb_family *family) {
    const kb_size_tally sizes = family->sizes.weight > 0 ? family->sizes : evidence->sizes;
    return sizes.weight > 0 ? fmax(sizes.weighted_bytes, 0) / sizes.weight : 0;
}

double kb_hidden_misses(const kb_read_tally *reads, double otherwise) {
    if (reads->settled >= ENOUGH_TO_JUDGE) {
        otherwise = reads->all * reads->settled_misses / reads->settled - reads->misses;
    }
    return fmin(fmax(otherwise, 0), reads->old_hits);
}

/* Names with no words may hide keys of several kinds, some of which never expire. */
bool kb_late_keys_are_absent(const kb_evidence *evidence, const kb_family *family) {
    return evidence->is_told_absent ||
           (family != evidence->families && family->ttls.timed >= ENOUGH_TO_JUDGE &&
            kb_shows_fills(family));
}

static bool has_writes(const kb_ttl_tally *ttls) {
    return ttls->timed + ttls->endless > 0;
}

bool kb_trusts_fills(const kb_evidence *evidence, const kb_family *family, kb_start_rule rule) {
    return rule != KB_START_IGNORED && (has_writes(&evidence->ttls) || rule == KB_START_WARM) &&
           !kb_shows_no_fills(family);
}

static double unwritten_keys(const kb_family *family) {
    return family->unfilled[KB_UNFILLED_EARLY].keys + family->unfilled[KB_UNFILLED_LATE].keys;
}

static bool is_nearly_all(double filled, double first_reads) {
    return filled > 0 && filled >= NEARLY_ALL * (first_reads - 1);
}

/* Whether there are too many of the keys that surely were old for the unwritten ones not to be. */
static bool shows_old_keys(double surely_old, double unwritten) {
    return surely_old >= fmax(unwritten / 10, ENOUGH_TO_JUDGE);
}

/* A warm cache holds the keys that are far more popular than the rest. So whether those were filled
 * tells how it started, however many of the other keys do not exist. */
static kb_start_rule start_shown_by(const kb_family *family) {
    const kb_follow_tally popular = family->popular_keys;
    const double often_read = family->keys_by_reads[KB_MOST_COUNTED_READS];
    if (!kb_shows_fills(family) || popular.all < ENOUGH_TO_JUDGE || often_read < 1 ||
        often_read > family->keys_by_reads[1]) {
        return KB_START_IGNORED;
    }
    if (3 * popular.followed < popular.all) {
        const double filled = fills_of(family, family->first_reads);
        return is_nearly_all(filled, family->first_reads.all) ? KB_START_IGNORED : KB_START_WARM;
    }
    const double surely_old = family->unfilled[KB_UNFILLED_WRITTEN].keys +
                              family->unfilled[KB_UNFILLED_SLOWLY_WRITTEN].keys;
    return shows_old_keys(surely_old, unwritten_keys(family)) &&
                   kb_longest_fill(family) == KB_LONGEST_QUICK_FILL
               ? KB_START_IGNORED
               : KB_START_EMPTY;
}

/* What the families show together of how the cache started. */
typedef struct shown_start {
    double first_reads, filled;
    bool has_fills, is_empty;
} shown_start;

/* Where nearly every key's first read was filled, the cache was empty. The exception is a long
 * trace of a warm cache, which shows itself by old keys that go and are filled. */
static shown_start start_of_trace(const kb_evidence *evidence) {
    shown_start start = {0};
    double surely_old = 0, unwritten = 0;
    bool shows[KB_START_WARM + 1] = {false};
    for (size_t i = 0; i <= evidence->last_family; i++) {
        const kb_family *family = &evidence->families[i];
        if (kb_writes_back(family)) {
            continue;
        }
        start.first_reads += family->first_reads.all;
        start.filled += fills_of(family, family->first_reads);
        start.has_fills |= kb_shows_fills(family);
        surely_old += family->old_keys_filled;
        unwritten += unwritten_keys(family);
        shows[start_shown_by(family)] = true;
    }
    start.is_empty =
        (shows[KB_START_EMPTY] && !shows[KB_START_WARM]) ||
        (is_nearly_all(start.filled, start.first_reads) && !shows_old_keys(surely_old, unwritten));
    return start;
}

static uint32_t absent_classes(const kb_evidence *evidence, const kb_family *family,
                               const shown_start *start, int64_t now) {
    const kb_start_rule own = start_shown_by(family);
    if (own == KB_START_EMPTY || (start->is_empty && own != KB_START_WARM)) {
        return KB_ALL_UNFILLED_CLASSES;
    }
    if (evidence->is_told_absent && !has_writes(&family->ttls)) {
        return KB_ALL_UNFILLED_CLASSES;
    }
    if (kb_late_keys_are_absent(evidence, family)) {
        return now > kb_longest_ttl(&family->ttls) ? 1U << KB_UNFILLED_LATE : 0;
    }
    const bool are_few = is_nearly_all(start->filled, start->first_reads) &&
                         !kb_shows_no_fills(family) && now > kb_longest_ttl(&evidence->ttls);
    return are_few ? 1U << KB_UNFILLED_LATE : 0;
}

/* A service that writes whatever it reads makes the same trace on a warm cache as on an empty one.
 * Then only the other families, or the user, can tell which it was. */
static bool has_start(const kb_evidence *evidence, const kb_family *family, kb_start_rule rule,
                      const shown_start *start) {
    /* To call most keys absent would only say that the cache did not start empty. */
    if (rule == KB_START_EMPTY && 2 * start->filled < start->first_reads) {
        return false;
    }
    if (rule == KB_START_IGNORED || !kb_shows_no_fills(family)) {
        return kb_trusts_fills(evidence, family, rule);
    }
    return creates_keys(family) || (start->has_fills && !start->is_empty) ||
           (rule == KB_START_WARM && kb_longest_ttl(&family->ttls) != KB_TTL_FOREVER);
}

static void add_keys(kb_key_tally *sum, kb_key_tally more) {
    sum->keys += more.keys;
    sum->reads += more.reads;
    sum->modelled_hits += more.modelled_hits;
}

static void judge_family(const kb_evidence *evidence, kb_family *family, kb_start_rule rule,
                         const shown_start *start, int64_t now) {
    family->has_start = has_start(evidence, family, rule, start);
    family->absent_classes = rule == KB_START_EMPTY ? KB_ALL_UNFILLED_CLASSES : 0;
    if (rule == KB_START_INFERRED) {
        family->absent_classes = absent_classes(evidence, family, start, now);
    }
    family->absent_classes |= 1U << KB_UNFILLED_MISSED;
    if (kb_longest_fill(family) == KB_LONGEST_SLOW_FILL) {
        family->absent_classes |= 1U << KB_UNFILLED_SLOWLY_WRITTEN;
    }
    family->old = family->absent = (kb_key_tally){0};
    for (uint32_t i = 0; i < KB_UNFILLED_CLASSES && family->has_start; i++) {
        kb_key_tally unfilled = family->unfilled[i];
        const bool is_absent = family->absent_classes & (1U << i);
        unfilled.keys = is_absent && i >= KB_UNFILLED_WRITTEN ? 0 : unfilled.keys;
        add_keys(is_absent ? &family->absent : &family->old, unfilled);
    }
    if (kb_shows_no_fills(family)) {
        const double hits = family->traced.old_hits - kb_hidden_misses(&family->traced, 0);
        family->old.reads = fmin(family->old.reads, hits);
        family->old.keys = fmin(family->old.keys, family->old.reads);
    }
}

/* The reads of keys that are taken for old, though they outlast every TTL that the trace gives. */
static double doubtful_reads(const kb_family *family) {
    const bool are_old = family->has_start && !(family->absent_classes & (1U << KB_UNFILLED_LATE));
    return are_old && !kb_shows_no_fills(family) ? family->unfilled[KB_UNFILLED_LATE].reads : 0;
}

kb_verdict kb_judge_trace(kb_evidence *evidence, kb_start_rule rule, int64_t now) {
    const shown_start start = start_of_trace(evidence);
    kb_verdict verdict = {.empty_fills = start.is_empty ? start.filled : 0};
    double reads = 0, doubtful = 0;
    for (size_t i = 0; i <= evidence->last_family; i++) {
        kb_family *family = &evidence->families[i];
        judge_family(evidence, family, rule, &start, now);
        reads += family->traced.all;
        doubtful += doubtful_reads(family);
        add_keys(&verdict.old, family->old);
        add_keys(&verdict.absent, family->absent);
        verdict.sure_misses.all += family->sure_misses.all;
        verdict.sure_misses.followed += fills_of(family, family->sure_misses);
        verdict.hits +=
            family->live_reads.all + fmax(family->old.reads - family->evicted_old_reads, 0);
        verdict.traits |= kb_shows_no_fills(family) ? KB_TRACE_UNFILLED : 0;
    }
    for (size_t i = evidence->least_evicted_class; i != 0 && i < KB_IDLE_CLASSES; i++) {
        verdict.hits -= evidence->rewrites[i];
    }
    verdict.traits |= start.has_fills ? KB_TRACE_FILLS : 0;
    verdict.traits |= kb_shows_eviction(evidence) ? KB_TRACE_EVICTS : 0;
    verdict.traits |= verdict.old.keys >= 1 ? KB_TRACE_WARM : 0;
    verdict.traits |= verdict.absent.keys >= 1 ? KB_TRACE_ABSENT_KEYS : 0;
    if (rule == KB_START_INFERRED && start.has_fills &&
        doubtful > fmax(MOST_DOUBTFUL_SHARE * reads, ENOUGH_TO_JUDGE)) {
        verdict.traits |= KB_TRACE_PERHAPS_ABSENT_KEYS;
    }
    return verdict;
}
