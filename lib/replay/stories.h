/* What a trace itself has shown of each key, whatever cache it is run through. */
#ifndef KAPASITE_REPLAY_STORIES_H
#define KAPASITE_REPLAY_STORIES_H

#include "replay/action.h"
#include "replay/room.h"

typedef struct kb_story {
    int64_t deadline;  /* as the trace's own writes left it; past if they left nothing */
    int64_t missed_at; /* its latest read while absent */
    int64_t ttl;       /* the latest that it was given, or 0 */
    uint64_t value_charge;
    uint64_t flushes; /* those that it has heard of */
    uint32_t mark;    /* for whoever keeps the stories */
    bool is_sized : 1;
    bool is_settled : 1;  /* a write or a removal has shown what became of it */
    bool was_removed : 1; /* and has not been read or written since */
    bool is_wanted : 1;   /* it has been read while absent, and not written since */
    bool was_filled : 1;  /* its deadline is from a fill */
} kb_story;

typedef struct kb_stories {
    kb_room *room;
    kb_ttl_store *by_key;
    uint64_t flushes_of_all;
    uint64_t *flushes_of; /* each database */
} kb_stories;

/* What an action turned out to be. */
typedef struct kb_news {
    kb_story *story; /* until the next call; NULL for a flush, or if memory ran out */
    bool is_first;   /* the key had not been seen */
    bool is_unknown; /* nothing had shown whether it was there */
    bool follows_removal;
    bool is_new_want; /* the first read since it went */
    bool is_fill;     /* a write that comes close behind a read of the absent key */
    bool ends_fill;   /* the TTL of a fill that came without one */
} kb_news;

/* They must be closed even if memory runs out. Closing zeroed ones does nothing. */
void kb_stories_open(kb_stories *stories, kb_room *room);
void kb_stories_close(kb_stories *stories);

kb_news kb_stories_hear(kb_stories *stories, const kb_replay_action *action);

/* The action for a cache in which the read before it may have hit. A fill must not renew that
 * entry.
 */
kb_replay_action kb_unless_hit(const kb_replay_action *action, kb_news news);

/* NULL for a key that has none. */
kb_story *kb_stories_find(kb_stories *stories, const kb_digest *key);

/* Whether the key had one. */
bool kb_stories_forget(kb_stories *stories, const kb_digest *key);

#endif
