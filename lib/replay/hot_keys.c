#include "replay/hot_keys.h"

enum {
    CONTESTS = 1024,
    PLACES_IN_CONTEST = 4,
    VOTES_TO_BE_HOT = 8,
    MOST_VOTES = 256, /* so that a key that has cooled soon gives up its place */
    /* In a story's mark. */
    HAS_BEEN_READ = 1,
    HAS_BEEN_CHANGED = 2
};

typedef struct kb_candidate {
    kb_digest key;
    uint32_t votes; /* 0 for a free place */
    bool is_hot;
} kb_candidate;

#define CANDIDATES_SIZE (sizeof(kb_candidate) * CONTESTS * PLACES_IN_CONTEST)

void kb_hot_keys_open(kb_hot_keys *hot, kb_room *room, const kb_replay_config *cache) {
    const kb_replay_config unlimited = {
        .flags = KB_REPLAY_DATABASES, .fixed_ttl = cache->fixed_ttl, .max_ttl = cache->max_ttl};
    hot->candidates = kb_room_take(room, CANDIDATES_SIZE);
    kb_stories_open(&hot->stories, room);
    kb_subject_open(&hot->cache, room, &unlimited, (kb_replay_policy){.expiry = KB_EXPIRY_LAZY});
}

void kb_hot_keys_close(kb_hot_keys *hot) {
    kb_subject_close(&hot->cache);
    kb_stories_close(&hot->stories);
    kapasite_release(&hot->stories.room->allocator, hot->candidates, CANDIDATES_SIZE);
}

static void take_vote_from(kb_hot_keys *hot, kb_candidate *loser) {
    if (--loser->votes == 0 && loser->is_hot) {
        kb_stories_forget(&hot->stories, &loser->key);
        kb_subject_remove(&hot->cache, &loser->key);
    }
}

/* Misra and Gries's count: a key with no place takes a vote from each that has one. Returns whether
 * the key is hot. */
static bool vote_for(kb_hot_keys *hot, const kb_digest *key) {
    kb_candidate *places =
        &hot->candidates[(size_t)(key->more_hash % CONTESTS) * PLACES_IN_CONTEST];
    kb_candidate *vacant = NULL;
    for (kb_candidate *place = places; place < places + PLACES_IN_CONTEST; place++) {
        if (place->votes == 0) {
            vacant = place;
        } else if (place->key.hash == key->hash) {
            place->votes += place->votes < MOST_VOTES;
            place->is_hot |= place->votes >= VOTES_TO_BE_HOT;
            return place->is_hot;
        }
    }
    if (vacant != NULL) {
        *vacant = (kb_candidate){.key = *key, .votes = 1};
        return false;
    }
    for (size_t i = 0; i < PLACES_IN_CONTEST; i++) {
        take_vote_from(hot, &places[i]);
    }
    return false;
}

/* A key's first read here only finds that its past is unknown. */
static kb_hot_miss read_hot_key(kb_hot_keys *hot, const kb_replay_action *read, kb_news news) {
    kb_story *story = news.story;
    const kb_fill fill = {.ttl = story->ttl != 0 ? story->ttl : KB_TTL_FOREVER};
    const bool is_hit = kb_subject_read(&hot->cache, read, &fill);
    const bool was_read = story->mark & HAS_BEEN_READ;
    story->mark |= HAS_BEEN_READ;
    return is_hit || !was_read    ? KB_NO_HOT_MISS
           : news.follows_removal ? KB_HOT_REMOVED
                                  : KB_HOT_EXPIRED;
}

/* A key's first change here always applies, since its reads were stored with no known TTL. */
static void change_hot_key(kb_hot_keys *hot, const kb_replay_action *change, kb_news news) {
    const kb_replay_action guarded = kb_unless_hit(change, news);
    kb_subject_change(&hot->cache, news.story->mark & HAS_BEEN_CHANGED ? &guarded : change);
    news.story->mark |= HAS_BEEN_CHANGED;
}

kb_hot_miss kb_hot_keys_hear(kb_hot_keys *hot, const kb_replay_action *action) {
    if (!kb_action_flushes(action) && !vote_for(hot, &action->key)) {
        return KB_NO_HOT_MISS;
    }
    kb_subject_set_time(&hot->cache, action->time);
    const kb_news news = kb_stories_hear(&hot->stories, action);
    if (kb_action_flushes(action)) {
        kb_subject_change(&hot->cache, action);
    } else if (news.story != NULL && action->kind == KB_OP_READ) {
        return read_hot_key(hot, action, news);
    } else if (news.story != NULL) {
        change_hot_key(hot, action, news);
    }
    return KB_NO_HOT_MISS;
}
