#include "ttl/expiry/tracker.h"

/* The lazy policy tracks nothing, and so finds nothing. */

static void track_nothing(kb_tracker *tracker, kb_slot entry, int64_t now) {
    (void)tracker;
    (void)entry;
    (void)now;
}

static void untrack_nothing(kb_tracker *tracker, const kb_record *record) {
    (void)tracker;
    (void)record;
}

static int64_t never_due(const kb_tracker *tracker) {
    (void)tracker;
    return KB_TTL_FOREVER;
}

static uint64_t endless_capacity(uint32_t pages) {
    (void)pages;
    return UINT64_MAX;
}

static const kb_policy lazy_policy = {
    .track = track_nothing,
    .untrack = untrack_nothing,
    .next_due = never_due,
    .capacity = endless_capacity,
};

const kb_policy *const kb_policies[KB_POLICIES] = {
    [KB_EXPIRY_ORDERED] = &kb_ordered_policy,
    [KB_EXPIRY_SAMPLED] = &kb_sampled_policy,
    [KB_EXPIRY_LAZY] = &lazy_policy,
    [KB_EXPIRY_REDIS] = &kb_redis_policy,
};

static void use_all_pages(kb_tracker *tracker) {
    const kb_policy *policy = kb_policy_of(tracker);
    if (policy->occupy_pages != NULL) {
        policy->occupy_pages(tracker);
    }
    tracker->room = policy->capacity(tracker->pages.count);
}

void kb_tracker_rebuild(kb_tracker *tracker, int64_t now) {
    const kb_policy *policy = kb_policy_of(tracker);
    kb_pages_recount(&tracker->pages);
    memset(&tracker->state, 0, sizeof tracker->state);
    if (tracker->slots != 0) {
        memset(kb_follow(tracker, tracker->slots), 0, policy->slots_size);
    }
    tracker->quiet_until = KB_TTL_FOREVER;
    tracker->last_sweep = now;
    if (policy->start != NULL) {
        policy->start(tracker, now);
    }
    use_all_pages(tracker);
}

void kb_tracker_start(kb_tracker *tracker, kb_table *table, const kb_ttl_config *config,
                      int64_t now) {
    *tracker = (kb_tracker){
        .expiry = config->expiry,
        .table = kb_link_to(tracker, table),
        .sample_size = config->sample_size,
        .sample_rounds = config->sample_rounds,
        .sample_repeat_share = config->sample_repeat_share,
        .sample_period = config->sample_period,
        .random = kapasite_random_start(config->seed, config->rng, config->rng_context),
    };
    kb_tracker_rebuild(tracker, now);
}

kapasite_status kb_tracker_grow(kb_tracker *tracker) {
    const kb_policy *policy = kb_policy_of(tracker);
    kb_table *table = kb_tracked_table(tracker);
    kapasite_status status = KAPASITE_OK;
    if (policy->slots_size != 0 && tracker->slots == 0) {
        void *slots = kb_take_table(&table->memory, KB_WHEEL_SLOTS, 0, policy->slots_size, &status);
        if (slots == NULL) {
            return status;
        }
        kb_set_link(&tracker->slots, kb_link_to(tracker, memset(slots, 0, policy->slots_size)));
    }
    /* A page that compaction was half way out of comes back first. */
    if (table->entries.used >= policy->capacity(tracker->pages.count)) {
        status = kb_pages_push(&tracker->pages, &table->memory, KB_TRACKER_PAGE);
    }
    if (status == KAPASITE_OK) {
        use_all_pages(tracker);
    }
    return status;
}

bool kb_tracker_has_spare_page(const kb_tracker *tracker) {
    const uint64_t entries = kb_tracked_table(tracker)->entries.used;
    return tracker->pages.count > 0 &&
           kb_policy_of(tracker)->capacity(tracker->pages.count - 1) > entries + entries / 4;
}

uint64_t kb_tracker_shrink(kb_tracker *tracker, uint64_t budget) {
    const kb_policy *policy = kb_policy_of(tracker);
    uint64_t left = budget;
    tracker->room = policy->capacity(tracker->pages.count - 1);
    if (policy->vacate_page == NULL || policy->vacate_page(tracker, &left)) {
        kb_pages_pop(&tracker->pages, &kb_tracked_table(tracker)->memory);
    }
    return kapasite_max(1, budget - left);
}

void kb_tracker_clear(kb_tracker *tracker) {
    const kb_policy *policy = kb_policy_of(tracker);
    kb_memory *memory = &kb_tracked_table(tracker)->memory;
    kb_pages_clear(&tracker->pages, memory);
    kb_drop_table(memory, tracker, &tracker->slots);
    tracker->room = policy->capacity(0);
    tracker->quiet_until = KB_TTL_FOREVER;
    if (policy->clear != NULL) {
        policy->clear(tracker);
    }
}
