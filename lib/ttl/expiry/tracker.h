/* A tracker keeps track of a store's entries that have a deadline, and finds the dead ones. How it
 * does so is its policy: one file, and one line in tracker.c. */
#ifndef KAPASITE_TTL_TRACKER_H
#define KAPASITE_TTL_TRACKER_H

#include "core/random.h"
#include "ttl/index/table.h"
#include "ttl/storage/pages.h"

#include <kapasite/ttl_config.h>

typedef struct kb_tracker kb_tracker;

enum {
    KB_RECLAIM_BATCH = 32,
    KB_WHEEL_LEVELS = 13,
};

/* Removes up to a batch of dead entries, which the policy has already untracked. */
typedef void (*kb_reclaim_fn)(kb_tracker *tracker, const kb_slot *dead, uint32_t count);

/* A step marked "optional" is NULL where there is nothing to do. */
typedef struct kb_policy {
    size_t slots_size; /* of a block that it needs from the first entry on, which starts zeroed */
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
    bool (*sweep)(kb_tracker *tracker, int64_t now, uint64_t *budget, kb_reclaim_fn reclaim);
    int64_t (*next_due)(const kb_tracker *tracker);
    /* Only for a policy that knows exactly what is due, and keeps `quiet_until`: does that work, in
     * which puts then share. Returns the units spent. */
    uint64_t (*catch_up)(kb_tracker *tracker, int64_t now, uint64_t budget, kb_reclaim_fn reclaim);

    /* How many entries so many of the pages can track. Room is kept for every entry held, deadline
     * or not, so that giving one a deadline cannot fail. */
    uint64_t (*capacity)(uint32_t pages);
    /* Optional: makes use of all the pages. */
    void (*occupy_pages)(kb_tracker *tracker);
    /* Optional: moves out of the last page, spending from `budget`. False if that ran out. */
    bool (*vacate_page)(kb_tracker *tracker, uint64_t *budget);
} kb_policy;

/* Each policy's state, which its file explains. */

typedef struct kb_wheel {
    uint64_t cursor;     /* never past the present, nor the end of a slot in use */
    uint64_t wake;       /* no slot in use begins earlier */
    uint32_t chunks;     /* in the pool; a chunk is named by the position of its first word */
    uint32_t first_free; /* free chunks are chained too, and start with KB_NONE */
    uint32_t levels_in_use;
    uint64_t slots_in_use[KB_WHEEL_LEVELS];
} kb_wheel;

typedef struct kb_sampler {
    uint32_t count;              /* the references fill the start of the pages */
    uint64_t round, drawn, dead; /* of a cycle that its budget cut short */
    int64_t next_cycle;
} kb_sampler;

typedef struct kb_cycler {
    uint32_t count;  /* of entries, and of buckets */
    uint32_t cursor; /* counts with its bits reversed, so that no split or merge makes it skip */
    uint32_t passed; /* live entries of the cursor's bucket that a cut cycle has seen */
    uint32_t seen, dead, seen_in_cycle;
    int64_t next_cycle;
} kb_cycler;

struct kb_tracker {
    int64_t quiet_until; /* there is nothing to catch up with before this */
    uint64_t room;       /* for so many entries */
    uint32_t expiry;     /* a kb_expiry */
    kb_link table;       /* the kb_table whose entries it tracks */
    kb_link slots;       /* the block of kb_policy::slots_size */
    kb_pages pages;      /* a record's `position` is its word here, unless the policy repoints */
    union {
        kb_wheel wheel;
        kb_sampler sampler;
        kb_cycler cycler;
    } state;

    int64_t last_sweep;
    uint64_t examined, rounds;
    uint64_t sample_size, sample_rounds; /* these four are from the config */
    double sample_repeat_share;
    int64_t sample_period;
    kapasite_random random;
};

enum {
    KB_POLICIES = KB_EXPIRY_REDIS + 1
};

extern const kb_policy kb_ordered_policy, kb_sampled_policy, kb_redis_policy;
extern const kb_policy *const kb_policies[KB_POLICIES];

static inline const kb_policy *kb_policy_of(const kb_tracker *tracker) {
    return kb_policies[tracker->expiry];
}

static inline kb_table *kb_tracked_table(const kb_tracker *tracker) {
    return kb_follow(tracker, tracker->table);
}

static inline const kb_slabs *kb_tracked_slabs(const kb_tracker *tracker) {
    return &kb_tracked_table(tracker)->slabs;
}

/* So that an entry that never expires never does. */
#define KB_LAST_TICK (KB_TTL_FOREVER - 1)

/* `time + ticks`, where overflow, or a wait of KB_TTL_FOREVER, means never. `ticks` >= 0. */
static inline int64_t kb_time_after(int64_t time, int64_t ticks) {
    return ticks == KB_TTL_FOREVER || time > KB_TTL_FOREVER - ticks ? KB_TTL_FOREVER : time + ticks;
}

/* Whether no dead entry can escape catching up. */
static inline bool kb_tracker_is_exact(const kb_tracker *tracker) {
    return kb_policy_of(tracker)->catch_up != NULL;
}

static inline bool kb_tracker_is_behind(const kb_tracker *tracker, int64_t now) {
    return now >= tracker->quiet_until;
}

static inline uint64_t kb_tracker_catch_up(kb_tracker *tracker, int64_t now, uint64_t budget,
                                           kb_reclaim_fn reclaim) {
    return kb_tracker_is_behind(tracker, now)
               ? kb_policy_of(tracker)->catch_up(tracker, now, budget, reclaim)
               : 0;
}

/* `deadline` is after `now`. */
static inline void kb_tracker_set_deadline(kb_tracker *tracker, kb_slot entry, int64_t deadline,
                                           int64_t now) {
    const bool had_deadline = kb_record_expires(entry.record);
    if (had_deadline && deadline != KB_TTL_FOREVER) {
        if (kb_policy_of(tracker)->retime != NULL) {
            kb_policy_of(tracker)->retime(tracker, entry, deadline, now);
        }
        kb_record_set_deadline(entry.record, deadline);
        return;
    }
    if (had_deadline) {
        kb_policy_of(tracker)->untrack(tracker, entry.record);
    }
    kb_record_set_deadline(entry.record, deadline);
    if (deadline != KB_TTL_FOREVER) {
        kb_policy_of(tracker)->track(tracker, entry, now);
    }
}

/* Gives a record the deadline and the place of another. */
static inline void kb_tracker_move(kb_tracker *tracker, const kb_record *from, kb_slot to) {
    kb_header header = to.record->header;
    header.level = from->header.level;
    kb_record_set_header(to.record, header);
    kb_record_set_deadline(to.record, from->deadline);
    to.record->position = from->position;
    if (kb_record_expires(from) && kb_policy_of(tracker)->repoint != NULL) {
        kb_policy_of(tracker)->repoint(tracker, from, to.ref);
    } else if (kb_record_expires(from) && tracker->pages.count != 0) {
        *kb_pages_word(&tracker->pages, from->position) = to.ref;
    }
}

void kb_tracker_start(kb_tracker *tracker, kb_table *table, const kb_ttl_config *config,
                      int64_t now);

/* Makes room for one entry more. */
kapasite_status kb_tracker_grow(kb_tracker *tracker);

/* Whether it would have a quarter to spare without its last page. */
bool kb_tracker_has_spare_page(const kb_tracker *tracker);

/* Works towards dropping that page. Returns the work spent: from 1 to `budget`. */
uint64_t kb_tracker_shrink(kb_tracker *tracker, uint64_t budget);

void kb_tracker_clear(kb_tracker *tracker);

/* Forgets every entry, whatever state it is in, and keeps its memory. */
void kb_tracker_rebuild(kb_tracker *tracker, int64_t now);

#endif
