#include "replay/recording.h"

#include "core/arithmetic.h"
#include "replay/foresight.h"

#include <math.h>

enum {
    FEWEST_KEYS = 2000,
    MOST_BUDGETS = 8,  /* how far a long trace, or one of few keys, may pass its budget */
    LONG_SHARE = 16,   /* a long trace keeps at least one action in this many */
    BURST_LENGTH = 32, /* in actions */
    BURSTS_IN_TTL = 64,
    /* In a story's mark. */
    HAS_COME_UP = 1,
    INDEX_SHIFT = 1
};

void kb_recording_open(kb_recording *recording, kb_room *room, const kb_replay_config *cache,
                       uint64_t budget, int64_t warmup) {
    *recording = (kb_recording){
        .room = room, .least_budget = budget, .threshold = UINT64_MAX, .warmup = warmup};
    kb_stories_open(&recording->stories, room);
    kb_hot_keys_open(&recording->hot, room, cache);
}

void kb_recording_close(kb_recording *recording) {
    kb_stories_close(&recording->stories);
    kb_hot_keys_close(&recording->hot);
    kapasite_release(&recording->room->allocator, recording->actions,
                     recording->capacity * sizeof(kb_replay_action));
}

static void mark_last_action(kb_story *story, size_t index) {
    story->mark = (story->mark & HAS_COME_UP) | (uint32_t)(index + 1) << INDEX_SHIFT;
}

/* NULL unless the key's last action was a read. */
static kb_replay_action *last_read(const kb_recording *recording, const kb_story *story) {
    const uint32_t place = story->mark >> INDEX_SHIFT;
    kb_replay_action *last = place != 0 ? &recording->actions[place - 1] : NULL;
    return last != NULL && last->kind == KB_OP_READ ? last : NULL;
}

/* Gives up a quarter of the keys. */
static void thin_out(kb_recording *recording) {
    recording->threshold -= recording->threshold / 4;
    size_t kept = 0;
    for (size_t i = 0; i < recording->count; i++) {
        kb_foresee_from(recording->stories.by_key, recording->actions, i, recording->count);
        const kb_replay_action *action = &recording->actions[i];
        const bool has_key = !kb_action_flushes(action);
        if (has_key && action->key.hash > recording->threshold) {
            recording->keys -= kb_stories_forget(&recording->stories, &action->key);
            continue;
        }
        if (has_key) {
            mark_last_action(kb_stories_find(&recording->stories, &action->key), kept);
        }
        recording->actions[kept++] = *action;
    }
    recording->count = kept;
}

static bool is_over_budget(const kb_recording *recording) {
    if (recording->count < recording->least_budget || recording->keys == 0) {
        return false;
    }
    return recording->count >= MOST_BUDGETS * recording->least_budget ||
           (recording->keys >= FEWEST_KEYS && recording->count >= recording->heard / LONG_SHARE);
}

static void tell_size(kb_replay_action *read, const kb_story *story) {
    read->value_charge = story->is_sized ? story->value_charge : read->value_charge;
    read->ttl = story->ttl != 0 ? story->ttl : KB_TTL_FOREVER;
    read->notes = (uint8_t)((read->notes & ~(KB_NOTE_UNSIZED | KB_NOTE_UNTIMED)) |
                            (story->is_sized ? 0 : KB_NOTE_UNSIZED) |
                            (story->ttl != 0 ? 0 : KB_NOTE_UNTIMED));
}

/* One hot key could use up a sample's budget. But a read close behind another hits at any size
 * worth asking about, so it can be a repeat of that one. */
static bool joins_burst(const kb_recording *recording, const kb_replay_action *last,
                        const kb_replay_action *read) {
    const int64_t ttl = kb_subject_ttl_for(&recording->hot.cache, last->ttl);
    return recording->threshold != UINT64_MAX && read->notes == 0 &&
           recording->actions + recording->count - last <= BURST_LENGTH &&
           read->time - last->time <= ttl / BURSTS_IN_TTL &&
           (read->time < recording->warmup) == (last->time < recording->warmup) &&
           last->repeats <= KB_MAX_REPEATS;
}

/* Whether the action only adds to its key's last read. */
static bool absorb(kb_recording *recording, const kb_replay_action *action, kb_news news) {
    kb_replay_action *last = last_read(recording, news.story);
    if (last != NULL && news.is_fill && action->kind == KB_OP_WRITE) {
        tell_size(last, news.story);
        last->ttl = action->ttl;
        last->notes &= (uint8_t)~KB_NOTE_UNTIMED;
        return true;
    }
    if (last != NULL && action->kind == KB_OP_READ && !news.follows_removal &&
        joins_burst(recording, last, action)) {
        last->repeats += action->repeats;
        return true;
    }
    return false;
}

static kb_replay_action *append_action(kb_recording *recording, const kb_replay_action *action) {
    if (recording->count == recording->capacity) {
        kb_replay_action *moved =
            kb_room_grow(recording->room, recording->actions, &recording->capacity, sizeof *moved);
        if (moved == NULL) {
            return NULL;
        }
        recording->actions = moved;
    }
    recording->actions[recording->count] = *action;
    return &recording->actions[recording->count++];
}

static void keep_action(kb_recording *recording, const kb_replay_action *action) {
    const kb_news news = kb_stories_hear(&recording->stories, action);
    recording->keys += news.is_first;
    recording->flushes_databases |= action->kind == KB_OP_FLUSH_DATABASE;
    if (news.story != NULL && absorb(recording, action, news)) {
        return;
    }
    const kb_replay_action guarded = kb_unless_hit(action, news);
    /* A fill that its read did not absorb must still tell its size. */
    kb_replay_action *kept = append_action(recording, news.is_fill ? action : &guarded);
    if (kept == NULL || news.story == NULL) {
        return;
    }
    if (kept->kind == KB_OP_READ) {
        kept->notes |= !(news.story->mark & HAS_COME_UP) ? KB_NOTE_FIRST
                       : news.follows_removal            ? KB_NOTE_REMOVED
                                                         : 0;
        tell_size(kept, news.story);
    }
    news.story->mark |= kept->kind == KB_OP_READ || news.story->is_sized ? HAS_COME_UP : 0;
    mark_last_action(news.story, recording->count - 1);
    if (is_over_budget(recording)) {
        thin_out(recording);
    }
}

void kb_recording_add(kb_recording *recording, const kb_replay_action *action) {
    recording->heard++;
    kb_replay_action noted = *action;
    const kb_hot_miss miss = kb_hot_keys_hear(&recording->hot, action);
    if (miss != KB_NO_HOT_MISS && action->time >= recording->warmup) {
        recording->hot_misses[miss]++;
        noted.notes = (uint8_t)(KB_NOTE_HOT << miss);
    }
    if (action->key.hash <= recording->threshold || kb_action_flushes(action)) {
        keep_action(recording, &noted);
    }
}

/* Over the keys whose size was told. It also counts them, and the others, and finds how far
 * the sum of their sizes hangs on which keys were sampled. */
static uint64_t mean_value_charge(kb_recording *recording) {
    kb_entry_iter *walk = NULL;
    if (!kb_room_allowed(recording->room, kb_entry_iter_create(recording->stories.by_key, &walk))) {
        return 0;
    }
    uint64_t sum = 0;
    double squares = 0;
    recording->sized_keys = recording->unsized_keys = 0;
    for (kb_entry entry; kb_entry_iter_next(walk, &entry, sizeof entry) == KAPASITE_OK;) {
        const kb_story *story = entry.value;
        sum = kapasite_add_saturating(sum, story->value_charge);
        squares += (double)story->value_charge * (double)story->value_charge;
        recording->sized_keys += story->is_sized;
        recording->unsized_keys += !story->is_sized && (story->mark & HAS_COME_UP);
    }
    kb_entry_iter_destroy(walk);
    recording->bytes_error =
        sqrt((1 - kb_recording_share(recording)) * squares) / (double)kapasite_max(sum, 1);
    return sum / kapasite_max(recording->sized_keys, 1);
}

static double shortfall_of(const kb_recording *recording, kb_hot_miss cause) {
    uint64_t sampled = 0;
    for (size_t i = 0; i < recording->count; i++) {
        sampled += (recording->actions[i].notes & KB_NOTE_HOT << cause) != 0;
    }
    return (double)recording->hot_misses[cause] - (double)sampled / kb_recording_share(recording);
}

void kb_recording_settle(kb_recording *recording, bool untold_get_mean) {
    for (kb_hot_miss cause = 0; cause < KB_HOT_CAUSES; cause++) {
        recording->shortfall[cause] = shortfall_of(recording, cause);
    }
    const uint64_t mean = mean_value_charge(recording);
    for (size_t i = 0; i < recording->count; i++) {
        kb_replay_action *read = &recording->actions[i];
        if (!(read->notes & (KB_NOTE_UNSIZED | KB_NOTE_UNTIMED))) {
            continue;
        }
        const kb_story *story = kb_stories_find(&recording->stories, &read->key);
        if (read->notes & KB_NOTE_UNSIZED) {
            read->value_charge = story->is_sized   ? story->value_charge
                                 : untold_get_mean ? mean
                                                   : read->value_charge;
        }
        if (read->notes & KB_NOTE_UNTIMED) {
            read->ttl = story->ttl != 0 ? story->ttl : KB_TTL_FOREVER;
        }
    }
}
