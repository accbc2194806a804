#include "replay/stories.h"

#define FLUSHES_SIZE (KB_MAX_DATABASES * sizeof(uint64_t))

enum {
    LONGEST_FILL = 1000 /* milliseconds from a miss to the write that it causes */
};

void kb_stories_open(kb_stories *stories, kb_room *room) {
    *stories = (kb_stories){.room = room};
    stories->by_key = kb_room_store(room, (kb_ttl_config){.expiry = KB_EXPIRY_LAZY});
    stories->flushes_of = kb_room_take(room, FLUSHES_SIZE);
}

void kb_stories_close(kb_stories *stories) {
    if (stories->room != NULL) {
        kb_ttl_store_destroy(stories->by_key);
        kapasite_release(&stories->room->allocator, stories->flushes_of, FLUSHES_SIZE);
    }
}

kb_story *kb_stories_find(kb_stories *stories, const kb_digest *key) {
    void *story = NULL;
    kb_ttl_store_update(stories->by_key, key, sizeof *key, &story, NULL);
    return story;
}

bool kb_stories_forget(kb_stories *stories, const kb_digest *key) {
    return kb_ttl_store_remove(stories->by_key, key, sizeof *key) == KAPASITE_OK;
}

static kb_story *begin_story(kb_stories *stories, const kb_digest *key) {
    const kb_story blank = {0};
    kb_room_allowed(stories->room, kb_ttl_store_put(stories->by_key, key, sizeof *key, &blank,
                                                    sizeof blank, KB_TTL_FOREVER));
    return kb_stories_find(stories, key);
}

static void hear_removal(kb_story *story) {
    story->deadline = 0;
    story->is_settled = story->was_removed = true;
    story->is_wanted = false;
}

static void hear_read(kb_story *story, const kb_replay_action *read, kb_news *news) {
    if (read->tells_size) {
        story->value_charge = read->value_charge;
        story->is_sized = true;
    }
    story->ttl = read->ttl > 0 && read->ttl != KB_TTL_FOREVER ? read->ttl : story->ttl;
    news->is_new_want = story->deadline <= read->time && !story->is_wanted;
    story->is_wanted = story->deadline <= read->time;
    story->was_removed = false;
    story->missed_at = story->is_wanted ? read->time : story->missed_at;
}

static bool is_close_behind_miss(const kb_story *story, const kb_replay_action *action) {
    return action->time - story->missed_at <= LONGEST_FILL;
}

static void hear_write(kb_story *story, const kb_replay_action *write, kb_news *news) {
    const bool is_live = story->deadline > write->time;
    const bool needs_entry = write->conditions & KB_PUT_IF_PRESENT;
    if (is_live ? (write->conditions & KB_PUT_IF_ABSENT) || write->kind == KB_OP_INCREMENT
                : needs_entry && (story->is_settled || write->kind != KB_OP_WRITE)) {
        return;
    }
    if (write->ttl <= 0) {
        hear_removal(story);
        return;
    }
    news->is_fill = story->is_wanted && !needs_entry && is_close_behind_miss(story, write);
    const bool keeps_ttl = write->conditions & KB_PUT_KEEP_TTL;
    story->was_filled =
        keeps_ttl && is_live ? story->was_filled : news->is_fill && write->kind == KB_OP_WRITE;
    story->ttl = keeps_ttl && write->ttl == KB_TTL_FOREVER ? story->ttl : write->ttl;
    story->deadline =
        keeps_ttl && is_live ? story->deadline : kb_trace_deadline(write->time, write->ttl);
    story->value_charge =
        write->value_charge + (is_live && write->kind == KB_OP_APPEND ? story->value_charge : 0);
    story->is_sized = story->is_settled = true;
    story->is_wanted = story->was_removed = false;
}

/* Of the conditions, only the one that counters use is heeded; the rest seldom fail. */
static void hear_new_ttl(kb_story *story, const kb_replay_action *change, kb_news *news) {
    const bool is_live = story->deadline > change->time;
    if (is_live && change->conditions == KB_IF_NO_TTL && story->deadline != KB_TTL_FOREVER) {
        return;
    }
    if (change->ttl <= 0) {
        hear_removal(story);
        return;
    }
    news->ends_fill = story->was_filled && story->deadline == KB_TTL_FOREVER &&
                      is_close_behind_miss(story, change);
    story->was_filled = news->ends_fill;
    story->ttl = change->ttl;
    story->deadline = is_live ? kb_trace_deadline(change->time, change->ttl) : story->deadline;
}

/* A flush reaches each story when its key next comes up. */
static void catch_up(const kb_stories *stories, kb_story *story, uint16_t database) {
    const uint64_t flushes = stories->flushes_of_all + stories->flushes_of[database];
    if (story->flushes != flushes) {
        story->flushes = flushes;
        hear_removal(story);
    }
}

kb_news kb_stories_hear(kb_stories *stories, const kb_replay_action *action) {
    if (kb_action_flushes(action)) {
        stories->flushes_of_all += action->kind == KB_OP_FLUSH_ALL;
        stories->flushes_of[action->key.database] += action->kind == KB_OP_FLUSH_DATABASE;
        return (kb_news){0};
    }
    kb_story *story = kb_stories_find(stories, &action->key);
    kb_news news = {.is_first = story == NULL};
    if (story == NULL && (story = begin_story(stories, &action->key)) == NULL) {
        return news;
    }
    catch_up(stories, story, action->key.database);
    news.story = story;
    news.is_unknown = !story->is_settled;
    news.follows_removal = story->was_removed;
    if (action->kind == KB_OP_READ) {
        hear_read(story, action, &news);
    } else if (action->kind == KB_OP_SET_TTL) {
        hear_new_ttl(story, action, &news);
    } else if (action->kind == KB_OP_DELETE) {
        hear_removal(story);
    } else {
        hear_write(story, action, &news);
    }
    return news;
}

kb_replay_action kb_unless_hit(const kb_replay_action *action, kb_news news) {
    kb_replay_action guarded = *action;
    if (news.is_fill && action->kind == KB_OP_WRITE) {
        guarded.conditions |= KB_PUT_IF_ABSENT;
    } else if (news.ends_fill) {
        guarded.conditions = KB_IF_EARLIER;
    }
    return guarded;
}
