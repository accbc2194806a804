/* The hottest keys of a trace, sampled or not, in a cache with no limit.
 *
 * A hot key that is often deleted, or soon expires, can cause a large share of all the misses. A
 * sample either lacks it or overrates it, so those misses are counted here, over the whole trace.
 */
#ifndef KAPASITE_REPLAY_HOT_KEYS_H
#define KAPASITE_REPLAY_HOT_KEYS_H

#include "replay/stories.h"
#include "replay/subject.h"

typedef enum kb_hot_miss {
    KB_HOT_EXPIRED,
    KB_HOT_REMOVED,
    KB_HOT_CAUSES,
    KB_NO_HOT_MISS = KB_HOT_CAUSES
} kb_hot_miss;

typedef struct kb_hot_keys {
    struct kb_candidate *candidates;
    kb_stories stories;
    kb_subject cache;
} kb_hot_keys;

/* Of `cache`, only the TTLs matter. They must stay where they are, and be closed even if memory
 * runs out. */
void kb_hot_keys_open(kb_hot_keys *hot, kb_room *room, const kb_replay_config *cache);
void kb_hot_keys_close(kb_hot_keys *hot);

/* Takes every action, and says whether it is a hot key's miss. */
kb_hot_miss kb_hot_keys_hear(kb_hot_keys *hot, const kb_replay_action *action);

#endif
