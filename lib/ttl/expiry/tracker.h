/* A tracker keeps track of a store's entries that have a deadline, and finds the dead ones. How it
 * does so is its policy: one file, and one line in policies.c. */
#ifndef KAPASITE_TTL_TRACKER_H
#define KAPASITE_TTL_TRACKER_H

#include "core/random.h"
#include "ttl/index/index.h"
#include "ttl/storage/pages.h"

#include <kapasite/ttl_config.h>

typedef struct kb_tracker kb_tracker;

/* A step marked "optional" is NULL where there is nothing to do. */
typedef struct kb_policy {
    size_t state_size;
    /* Optional: sets up the state, which is zeroed; and forgets every entry. */
    void (*start)(kb_tracker *tracker, int64_t now);
    void (*clear)(kb_tracker *tracker);

    /* None of these three is called for an entry, or with a deadline, that never expires. */
    void (*track)(kb_tracker *tracker, kb_slot entry, int64_t now);
    void (*untrack)(kb_tracker *tracker, const kb_record *record);
    /* Optional: moves a tracked entry to where another deadline belongs. */
    void (*retime)(kb_tracker *tracker, kb_slot entry, int64_t deadline, int64_t now);
    /* Optional: follows a tracked entry to another record, where `position` is no word of the
     * pages. */
    void (*repoint)(kb_tracker *tracker, const kb_record *from, kb_ref to);

    /* Optional: takes what it spends from `budget`. False if that ran out first. */
    bool (*sweep)(kb_tracker *tracker, int64_t now, uint64_t *budget);
    int64_t (*next_due)(const kb_tracker *tracker);
    /* Only for a policy that knows exactly what is due, and keeps `quiet_until`: does that work, in
     * which puts then share. Returns the units spent. */
    uint64_t (*catch_up)(kb_tracker *tracker, int64_t now, uint64_t budget);

    /* How many entries so many of the pages can track. Room is kept for every entry held, deadline
     * or not, so that giving one a deadline cannot fail. */
    uint64_t (*capacity)(uint32_t pages);
    /* Optional: makes use of all the pages. */
    void (*occupy_pages)(kb_tracker *tracker);
    /* Optional: moves out of the last page, spending from `budget`. False if that ran out. */
    bool (*vacate_page)(kb_tracker *tracker, uint64_t *budget);
} kb_policy;

enum {
    KB_RECLAIM_BATCH = 32
};

/* Removes up to a batch of dead entries, which the policy has already untracked. */
typedef void (*kb_reclaim_fn)(void *store, const kb_slot *dead, uint32_t count);

struct kb_tracker {
    const kb_policy *policy;
    void *state;         /* the policy's */
    int64_t quiet_until; /* there is nothing to catch up with before this */
    uint64_t room;       /* for so many entries */
    kb_pages pages;      /* a record's `position` is its word here, unless the policy repoints */

    const kb_slabs *slabs;
    const kb_index *index;
    const kb_ttl_config *config;
    kb_reclaim_fn reclaim;
    void *store;

    kapasite_random random;
    int64_t last_sweep;
    uint64_t examined, rounds;
};

/* So that an entry that never expires never does. */
#define KB_LAST_TICK (KB_TTL_FOREVER - 1)

/* `time + ticks`, where overflow, or a wait of KB_TTL_FOREVER, means never. `ticks` >= 0. */
static inline int64_t kb_time_after(int64_t time, int64_t ticks) {
    return ticks == KB_TTL_FOREVER || time > KB_TTL_FOREVER - ticks ? KB_TTL_FOREVER : time + ticks;
}

/* Whether no dead entry can escape catching up. */
static inline bool kb_tracker_is_exact(const kb_tracker *tracker) {
    return tracker->policy->catch_up != NULL;
}

static inline bool kb_tracker_is_behind(const kb_tracker *tracker, int64_t now) {
    return now >= tracker->quiet_until;
}

static inline uint64_t kb_tracker_catch_up(kb_tracker *tracker, int64_t now, uint64_t budget) {
    return kb_tracker_is_behind(tracker, now) ? tracker->policy->catch_up(tracker, now, budget) : 0;
}

/* `deadline` is after `now`. */
static inline void kb_tracker_set_deadline(kb_tracker *tracker, kb_slot entry, int64_t deadline,
                                           int64_t now) {
    const bool had_deadline = kb_record_expires(entry.record);
    if (had_deadline && deadline != KB_TTL_FOREVER) {
        if (tracker->policy->retime != NULL) {
            tracker->policy->retime(tracker, entry, deadline, now);
        }
        entry.record->deadline = deadline;
        return;
    }
    if (had_deadline) {
        tracker->policy->untrack(tracker, entry.record);
    }
    entry.record->deadline = deadline;
    if (deadline != KB_TTL_FOREVER) {
        tracker->policy->track(tracker, entry, now);
    }
}

/* Gives a record the deadline and the place of another. */
static inline void kb_tracker_move(kb_tracker *tracker, const kb_record *from, kb_slot to) {
    to.record->deadline = from->deadline;
    to.record->position = from->position;
    to.record->level = from->level;
    if (kb_record_expires(from) && tracker->policy->repoint != NULL) {
        tracker->policy->repoint(tracker, from, to.ref);
    } else if (kb_record_expires(from) && tracker->pages.count != 0) {
        *kb_pages_word(&tracker->pages, from->position) = to.ref;
    }
}

/* Makes room for one more than `entries`. */
kapasite_status kb_tracker_grow(kb_tracker *tracker, kb_memory *memory, uint64_t entries);

/* Whether it would have a quarter to spare without its last page. */
bool kb_tracker_has_spare_page(const kb_tracker *tracker, uint64_t entries);

/* Works towards dropping that page. Returns the work spent: from 1 to `budget`. */
uint64_t kb_tracker_shrink(kb_tracker *tracker, kb_memory *memory, uint64_t budget);

void kb_tracker_clear(kb_tracker *tracker, kb_memory *memory);

#endif
