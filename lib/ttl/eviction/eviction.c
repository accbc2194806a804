#include "ttl/eviction/eviction.h"

#define WHOLE_STORE (UINT64_C(1) << 32)
#define FIRST_SHARE (WHOLE_STORE / 10)
#define LEAST_SHARE (WHOLE_STORE / 100)
#define MOST_SHARE (WHOLE_STORE / 10 * 9)

enum {
    EARNERS =
        1 << KB_NO_CREDIT | 1 << KB_SOME_CREDIT | 1 << KB_LATE | 1 << KB_YOUNG | 1 << KB_UNPROVEN,
    /* What a miss moves the share by, in quarters of an entry: on each part's newest ghosts, and
     * on others. A small store moves it as one of the least size would, or it would only swing. */
    PROBATION_GHOST_STEP = 48,
    MAIN_GHOST_STEP = 52,
    OLD_GHOST_STEP = 1,
    LEAST_SIZE_FOR_STEPS = 1024,
    /* The main part's ghosts below these ages come straight back; and count as avoidable misses,
     * as all of probation's do. That is what best matches a store of twice the size. */
    RETURNING_AGE = 1,
    AVOIDABLE_AGE = 3,
    LEAST_QUIET_HITS = 64,
    SMALL_GHOST_PAGES = 8,
};

void kb_eviction_start(kb_eviction *eviction, kb_table *table) {
    *eviction = (kb_eviction){
        .share = FIRST_SHARE,
        .hits_at_arrival = table->hits,
        .misses_answered = table->misses,
        .probation.table = kb_link_to(&eviction->probation, table),
    };
}

void kb_eviction_adjust(kb_eviction *eviction, bool may_evict, bool weighs_size) {
    eviction->weighs_size = weighs_size;
    eviction->earners = may_evict ? EARNERS : 0;
    eviction->full_at = 0;
    if (!may_evict) {
        kb_ghosts_rest(&eviction->ghosts);
    }
}

void kb_eviction_clear(kb_eviction *eviction) {
    kb_queue_clear(&eviction->probation.queue, &kb_eviction_table(eviction)->memory);
    eviction->probation.entries = eviction->probation.charge = 0;
    kb_ghosts_clear(&eviction->ghosts, &kb_eviction_table(eviction)->memory);
    eviction->share = FIRST_SHARE;
    eviction->full_at = 0;
    eviction->main_pace = 0;
    eviction->scale = (kb_scale){0};
}

static void move_share(kb_eviction *eviction, kb_ghost ghost) {
    const uint32_t quarter_entry =
        UINT32_MAX / 4 /
        (uint32_t)kapasite_max(kb_eviction_table(eviction)->entries.used, LEAST_SIZE_FOR_STEPS);
    const uint64_t if_new = ghost.part == KB_PROBATION ? PROBATION_GHOST_STEP : MAIN_GHOST_STEP;
    const uint64_t step =
        kapasite_max(quarter_entry, 1) * (ghost.age == 0 ? if_new : OLD_GHOST_STEP);
    eviction->share = ghost.part == KB_PROBATION
                          ? kapasite_min(eviction->share + step, MOST_SHARE)
                          : kapasite_max(eviction->share, LEAST_SHARE + step) - step;
}

void kb_eviction_learn_from_miss(kb_eviction *eviction, uint64_t hash) {
    const kb_ghost ghost = kb_ghosts_find(&eviction->ghosts, hash);
    if (ghost.place != NULL) {
        move_share(eviction, ghost);
        eviction->avoidable_misses += ghost.part == KB_PROBATION || ghost.age < AVOIDABLE_AGE;
    }
}

static kb_ghost take_ghost(kb_eviction *eviction, uint64_t hash) {
    const kb_ghost ghost = kb_ghosts_find(&eviction->ghosts, hash);
    if (ghost.place != NULL) {
        *ghost.place = 0;
    }
    return ghost;
}

void kb_eviction_note_removal(kb_eviction *eviction, uint64_t hash) {
    (void)take_ghost(eviction, hash);
}

kapasite_status kb_eviction_grow(kb_eviction *eviction) {
    kapasite_status status = KAPASITE_OK;
    if (kb_queue_room(&eviction->probation.queue) < KB_QUEUE_BLOCK_REFS) {
        status = kb_queue_grow(&eviction->probation.queue, &kb_eviction_table(eviction)->memory);
    }
    if (status == KAPASITE_OK &&
        kb_ghosts_room(&eviction->ghosts) < kb_eviction_ghosts_wanted(eviction)) {
        status = kb_ghosts_grow(&eviction->ghosts, &kb_eviction_table(eviction)->memory);
    }
    return status;
}

/* Slots that entries have left can make the queue longer than the store. */
static uint64_t queue_excess(const kb_eviction *eviction, uint64_t leeway) {
    const uint64_t length = kb_queue_length(&eviction->probation.queue);
    const uint64_t entries =
        kb_eviction_is_on(eviction) ? kb_eviction_table(eviction)->entries.used : 0;
    return length - kapasite_min(length, entries + kapasite_min(entries, leeway));
}

static bool has_spare_block(const kb_eviction *eviction) {
    const kb_queue *queue = &eviction->probation.queue;
    if (!kb_eviction_is_on(eviction)) {
        return queue->last != 0 &&
               (kb_queue_length(queue) == 0 || queue->tail.block != queue->last);
    }
    const uint64_t leeway =
        kapasite_min(kb_eviction_table(eviction)->entries.used / 8, KB_PAGE_WORDS);
    return kb_queue_room(queue) > UINT64_C(2) * KB_QUEUE_BLOCK_REFS + leeway;
}

static bool has_spare_ghosts(const kb_eviction *eviction) {
    const uint64_t wanted = kb_eviction_ghosts_wanted(eviction);
    const uint64_t kept = wanted != 0 ? wanted + wanted / 8 + KB_GHOST_PAGE_ENTRIES : 0;
    return kb_ghosts_room(&eviction->ghosts) > kept;
}

bool kb_eviction_has_spare(const kb_eviction *eviction, bool is_pressed) {
    const kb_queue *queue = &eviction->probation.queue;
    const bool is_small =
        eviction->ghosts.pages.count <= SMALL_GHOST_PAGES &&
        queue->end - queue->head.turn <= (uint64_t)SMALL_GHOST_PAGES * KB_PAGE_WORDS;
    if (is_small && !is_pressed && kb_eviction_is_on(eviction)) {
        return false;
    }
    return has_spare_ghosts(eviction) || has_spare_block(eviction) ||
           queue_excess(eviction, KB_PAGE_WORDS) != 0;
}

/* Those that it cuts off join the main part. */
static KAPASITE_NOINLINE uint64_t shorten_queue(kb_eviction *eviction, uint64_t budget) {
    const uint64_t turns = kapasite_min(queue_excess(eviction, KB_QUEUE_BLOCK_REFS), budget);
    for (uint64_t turn = 0; turn < turns; turn++) {
        (void)kb_probation_end_turn(&eviction->probation, KB_TTL_FOREVER, KB_NO_CREDIT);
    }
    return turns;
}

uint64_t kb_eviction_shrink(kb_eviction *eviction, uint64_t budget) {
    if (has_spare_ghosts(eviction)) {
        kb_ghosts_shrink(&eviction->ghosts, &kb_eviction_table(eviction)->memory);
    } else if (has_spare_block(eviction)) {
        kb_queue_shrink(&eviction->probation.queue, &kb_eviction_table(eviction)->memory);
    } else {
        return shorten_queue(eviction, kapasite_min(budget, KB_QUEUE_BLOCK_REFS));
    }
    return 1;
}

static bool has_empty(uint64_t share, uint64_t used, uint64_t full) {
    return used + kb_part_of(full, share) < full;
}

/* Until the first eviction, whether more than probation's share is still empty; then, half. */
static bool is_filling(const kb_eviction *eviction) {
    const kb_quota *entries = &kb_eviction_table(eviction)->entries,
                   *bytes = &kb_eviction_table(eviction)->memory.bytes;
    const uint64_t share = eviction->full_at == 0 ? eviction->share : WHOLE_STORE / 2;
    return (eviction->full_at == 0 || has_empty(share, entries->used, eviction->full_at)) &&
           has_empty(share, entries->used, entries->limit) &&
           has_empty(share, bytes->used, bytes->limit) &&
           has_empty(share, kb_eviction_table(eviction)->charged.used,
                     kb_eviction_table(eviction)->charged.limit);
}

/* Whether a get has missed for this new key, as far as counting can tell. */
static bool answers_miss(kb_eviction *eviction) {
    const bool answers = eviction->misses_answered < kb_eviction_table(eviction)->misses;
    eviction->misses_answered += answers;
    return answers;
}

static kb_standing first_standing(kb_eviction *eviction, uint64_t hash) {
    const bool was_missed = answers_miss(eviction);
    const kb_ghost ghost = take_ghost(eviction, hash);
    if (!kb_eviction_is_on(eviction) || (was_missed && is_filling(eviction))) {
        return KB_NO_CREDIT;
    }
    if (ghost.place == NULL) {
        return KB_YOUNG;
    }
    if (!was_missed) {
        move_share(eviction, ghost);
    }
    if (ghost.part == KB_PROBATION) {
        return KB_PROVEN;
    }
    return ghost.age < RETURNING_AGE ? KB_SOME_CREDIT : KB_YOUNG;
}

/* Youth is counted in arrivals. Where there are next to none, it outlasts any burst. */
static bool has_been_quiet(const kb_eviction *eviction) {
    const uint64_t hits = kb_eviction_table(eviction)->hits - eviction->hits_at_arrival;
    return eviction->full_at == 0 ||
           hits > LEAST_QUIET_HITS + kb_eviction_table(eviction)->entries.used / 2;
}

KAPASITE_INLINE_CALLEES void kb_eviction_place_new(kb_eviction *eviction, kb_slot entry,
                                                   uint64_t hash) {
    kb_probation *probation = &eviction->probation;
    kb_probation_place(probation, entry, first_standing(eviction, hash));
    if (has_been_quiet(eviction)) {
        kb_probation_trust(probation);
    }
    eviction->hits_at_arrival = kb_eviction_table(eviction)->hits;
    kb_probation_ripen(probation);
    if (kb_queue_length(&probation->queue) >
        kb_eviction_table(eviction)->entries.used + KB_QUEUE_BLOCK_REFS) {
        (void)shorten_queue(eviction, 2);
    }
}
