#include "replay/warmth.h"

#include "core/arithmetic.h"

/* A story's mark has a bit for each twin that its latest read hit, and these. */
enum {
    READ_ONCE = 1 << KB_MAX_REPLAY_POLICIES,
    READ_AGAIN = READ_ONCE << 1,
    ENOUGH_MISSES_TO_JUDGE = 20
};

static kb_fill presumed_entry(const kb_warmth *warmth, const kb_replay_action *action) {
    const uint64_t mean = warmth->written.bytes / kapasite_max(warmth->written.entries, 1);
    return (kb_fill){KB_TTL_FOREVER,
                     action->key_charge + (action->tells_size ? action->value_charge : mean)};
}

/* A key cannot be left from before the trace once the cache has filled, or its TTLs have run out.
 */
static void presume_there(kb_warmth *warmth, const kb_replay_action *action) {
    for (size_t i = 0; i < warmth->twin_count; i++) {
        kb_subject *twin = &warmth->twins[i].subject;
        if (twin->evicted == 0 && action->time < kb_subject_ttl_for(twin, KB_TTL_FOREVER)) {
            kb_subject_store(twin, &action->key, presumed_entry(warmth, action));
        }
    }
}

static void read_twins(kb_warmth *warmth, const kb_replay_action *read, kb_news news,
                       const kb_fill *fill) {
    const kb_fill presumed = presumed_entry(warmth, read);
    fill = warmth->refills && news.is_unknown && news.story->ttl == 0 ? &presumed : fill;
    const bool was_read = news.story->mark & READ_ONCE;
    uint32_t mark = READ_ONCE | (was_read || read->repeats > 1 ? READ_AGAIN : 0);
    for (size_t i = 0; i < warmth->twin_count; i++) {
        mark |= (uint32_t)kb_subject_read(&warmth->twins[i].subject, read, fill) << i;
    }
    news.story->mark = mark;
    warmth->keys += news.is_unknown && !was_read;
    warmth->known_misses += !news.is_unknown && news.is_new_want;
}

static void take_back_last_read(kb_warmth *warmth, const kb_digest *key, uint32_t mark) {
    for (size_t i = 0; i < warmth->twin_count; i++) {
        kb_subject *twin = &warmth->twins[i].subject;
        twin->hits -= mark >> i & 1;
        twin->misses += mark >> i & 1;
        kb_subject_remove(twin, key);
    }
    warmth->keys -= !(mark & READ_AGAIN);
}

void kb_warmth_apply(kb_warmth *warmth, const kb_replay_action *action, const kb_fill *fill) {
    const kb_news news = kb_stories_hear(&warmth->stories, action);
    const bool expects_entry = action->kind == KB_OP_READ || action->kind == KB_OP_SET_TTL ||
                               (action->conditions & KB_PUT_IF_PRESENT);
    if (news.is_first && news.is_unknown && expects_entry) {
        presume_there(warmth, action);
    }
    if (action->kind == KB_OP_READ) {
        if (news.story != NULL) {
            read_twins(warmth, action, news, fill);
        }
        return;
    }
    if (news.is_fill && news.is_unknown) {
        take_back_last_read(warmth, &action->key, news.story->mark);
    }
    warmth->known_fills += news.is_fill && !news.is_unknown;
    if (action->kind == KB_OP_WRITE) {
        warmth->written.entries++;
        warmth->written.bytes =
            kapasite_add_saturating(warmth->written.bytes, action->value_charge);
    }
    for (size_t i = 0; i < warmth->twin_count; i++) {
        kb_subject_change(&warmth->twins[i].subject, action);
    }
}

void kb_warmth_report(const kb_warmth *warmth, size_t policy, kb_replay_stats *stats) {
    const bool is_belied = warmth->known_misses >= ENOUGH_MISSES_TO_JUDGE &&
                           2 * warmth->known_fills < warmth->known_misses;
    const bool infers = warmth->keys != 0 && !is_belied;
    stats->inferred_hits =
        infers ? warmth->twins[policy < warmth->twin_count ? policy : 0].subject.hits : stats->hits;
    stats->inferred_keys = infers ? warmth->keys : 0;
    stats->known_misses = warmth->known_misses;
    stats->known_fills = warmth->known_fills;
}
