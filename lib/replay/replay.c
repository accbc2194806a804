/* The replay's handle: the same actions, put through each of its caches. They wait until there is
 * a batch to foresee, or until a call needs their outcome. */
#include "replay/config.h"
#include "replay/foresight.h"
#include "replay/warmth.h"

struct kb_replay {
    kb_room room;
    kb_intake intake;
    int64_t now; /* that the caches have reached */
    int64_t last_action_at;
    bool has_databases;
    bool is_stuck; /* in a gap that needs too many sweeps */

    kb_replay_action waiting[KB_FORESEEN_ACTIONS];
    size_t waiting_count;

    /* One for each policy, then the original if there is one, then the twins. */
    kb_swept caches[2 * KB_MAX_REPLAY_POLICIES + 1];
    size_t cache_count, policy_count;
    /* For refills, the cache as the trace had it: no limit, and its own TTLs. */
    kb_subject *original;
    /* Open for refills under other TTLs, where the caches miss at other times than the trace. */
    kb_stories fills;
    kb_warmth warmth;
};

static kb_swept *add_cache(kb_replay *replay, const kb_replay_config *config,
                           kb_replay_policy policy) {
    kb_swept *cache = &replay->caches[replay->cache_count++];
    kb_swept_open(cache, &replay->room, config, policy);
    return cache;
}

static void add_twins(kb_replay *replay, const kb_replay_config *config,
                      const kb_replay_policy *policies) {
    const bool is_limited = config->max_bytes != 0 || config->max_entries != 0;
    kb_warmth *warmth = &replay->warmth;
    *warmth = (kb_warmth){.twins = &replay->caches[replay->cache_count],
                          .twin_count = is_limited ? config->policy_count : 1,
                          .refills = config->flags & KB_REPLAY_REFILL};
    kb_stories_open(&warmth->stories, &replay->room);
    for (size_t i = 0; i < warmth->twin_count; i++) {
        add_cache(replay, config, is_limited ? policies[i] : (kb_replay_policy){0});
    }
}

static void add_caches(kb_replay *replay, const kb_replay_config *config,
                       const kb_replay_policy *policies) {
    for (size_t i = 0; i < config->policy_count; i++) {
        add_cache(replay, config, policies[i]);
    }
    if (config->flags & KB_REPLAY_REFILL) {
        const kb_replay_config untouched = {.flags = config->flags, .footprint = config->footprint};
        replay->original = &add_cache(replay, &untouched, (kb_replay_policy){0})->subject;
        if (config->fixed_ttl != 0 || config->max_ttl != 0) {
            kb_stories_open(&replay->fills, &replay->room);
        }
    }
    if (config->flags & KB_REPLAY_INFER) {
        add_twins(replay, config, policies);
    }
}

kapasite_status kb_replay_create(const kb_replay_config *config, kb_replay **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_replay_config checked;
    kb_replay_policy policies[KB_MAX_REPLAY_POLICIES];
    const kapasite_fault fault = kb_replay_config_read(&checked, policies, config);
    if (fault.text != NULL) {
        return fault.status;
    }
    kb_room room = kb_room_start(checked.allocator);
    kb_replay *replay = kb_room_take(&room, sizeof *replay);
    if (replay == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    replay->room = room;
    replay->intake = kb_intake_for(&checked);
    replay->has_databases = checked.flags & KB_REPLAY_DATABASES;
    replay->policy_count = checked.policy_count;
    add_caches(replay, &checked, policies);
    if (replay->room.ran_out) {
        kb_replay_destroy(replay);
        return KAPASITE_ERR_NO_MEMORY;
    }
    *out = replay;
    return KAPASITE_OK;
}

void kb_replay_destroy(kb_replay *replay) {
    if (replay == NULL || !kb_room_may_close(&replay->room)) {
        return;
    }
    for (size_t i = 0; i < replay->cache_count; i++) {
        kb_swept_close(&replay->caches[i]);
    }
    kb_stories_close(&replay->fills);
    kb_stories_close(&replay->warmth.stories);
    kapasite_release(&replay->room.allocator, replay, sizeof *replay);
}

static kapasite_status enter_replay(kb_replay *replay) {
    return replay == NULL     ? KAPASITE_ERR_INVALID
           : replay->is_stuck ? KAPASITE_ERR_LIMIT
                              : kb_room_enter(&replay->room);
}

static kapasite_status leave_replay(kb_replay *replay, kapasite_status status) {
    if (kb_room_leave(&replay->room)) {
        kb_replay_destroy(replay);
    }
    return status;
}

static kapasite_status advance_caches(kb_replay *replay, int64_t now) {
    for (size_t i = 0; i < replay->cache_count && now > replay->now; i++) {
        if (!kb_swept_advance(&replay->caches[i], now, replay->last_action_at)) {
            replay->is_stuck = true;
            return KAPASITE_ERR_LIMIT;
        }
    }
    replay->now = now > replay->now ? now : replay->now;
    return KAPASITE_OK;
}

/* What a miss stores again, or NULL. A key that the trace filled gets its whole TTL, as it did
 * then.
 */
static const kb_fill *refill_for(const kb_replay *replay, const kb_replay_action *action,
                                 const kb_story *story, kb_fill *fill) {
    if (replay->original == NULL || action->kind != KB_OP_READ ||
        !kb_subject_copy(replay->original, &action->key, fill)) {
        return NULL;
    }
    fill->ttl = story != NULL && story->was_filled && story->ttl != 0 ? story->ttl : fill->ttl;
    return fill;
}

static void apply_action(kb_replay *replay, const kb_replay_action *action) {
    const kb_news news =
        replay->fills.room != NULL ? kb_stories_hear(&replay->fills, action) : (kb_news){0};
    const kb_replay_action guarded = kb_unless_hit(action, news);
    kb_fill copy;
    const kb_fill *fill = refill_for(replay, action, news.story, &copy);
    for (size_t i = 0; i < replay->cache_count - replay->warmth.twin_count; i++) {
        kb_subject *subject = &replay->caches[i].subject;
        if (action->kind == KB_OP_READ) {
            kb_subject_read(subject, action, fill);
        } else {
            kb_subject_change(subject, subject == replay->original ? action : &guarded);
        }
    }
    if (replay->warmth.twin_count != 0) {
        kb_warmth_apply(&replay->warmth, &guarded, fill);
    }
    replay->last_action_at = action->time;
}

/* No action waits behind a gap that could be too long, so only memory can fail here. */
static void apply_waiting(kb_replay *replay) {
    for (size_t i = 0; i < replay->cache_count; i++) {
        kb_foresee(replay->caches[i].subject.store, replay->waiting, replay->waiting_count);
    }
    if (replay->warmth.twin_count != 0) {
        kb_foresee(replay->warmth.stories.by_key, replay->waiting, replay->waiting_count);
    }
    for (size_t i = 0; i < replay->waiting_count && !replay->room.ran_out; i++) {
        if (replay->waiting[i].time > replay->now) {
            advance_caches(replay, replay->waiting[i].time);
        }
        apply_action(replay, &replay->waiting[i]);
    }
    replay->waiting_count = 0;
}

/* Brings the caches up to the latest step. */
static kapasite_status settle_caches(kb_replay *replay) {
    apply_waiting(replay);
    return replay->room.ran_out ? KAPASITE_ERR_NO_MEMORY
                                : advance_caches(replay, replay->intake.now);
}

static kapasite_status take_operation(kb_replay *replay, const kb_operation *operations,
                                      size_t index, size_t operation_size) {
    kb_replay_action *action = &replay->waiting[replay->waiting_count];
    const kapasite_status status =
        kb_intake_action(&replay->intake, operations, index, operation_size, action);
    if (status != KAPASITE_OK) {
        return status;
    }
    if (action->kind == KB_OP_FLUSH_DATABASE && !replay->has_databases) {
        return KAPASITE_ERR_INVALID;
    }
    if (++replay->waiting_count == KB_FORESEEN_ACTIONS) {
        apply_waiting(replay);
    }
    return kb_room_status(&replay->room);
}

kapasite_status kb_replay_step(kb_replay *replay, int64_t time, const kb_operation *operations,
                               size_t count, size_t operation_size) {
    kapasite_status status = enter_replay(replay);
    if (status != KAPASITE_OK) {
        return status;
    }
    status = kb_intake_step(&replay->intake, time, operations, count, operation_size);
    if (status == KAPASITE_OK &&
        replay->intake.now - replay->last_action_at >= KB_MOST_SWEEPS_IN_GAP) {
        status = settle_caches(replay);
    }
    for (size_t i = 0; i < count && status == KAPASITE_OK; i++) {
        status = take_operation(replay, operations, i, operation_size);
    }
    return leave_replay(replay, status);
}

static kapasite_status for_each_policy(kb_replay *replay, void (*visit)(kb_swept *cache)) {
    kapasite_status status = enter_replay(replay);
    if (status != KAPASITE_OK) {
        return status;
    }
    status = settle_caches(replay);
    for (size_t i = 0; i < replay->policy_count && status == KAPASITE_OK; i++) {
        visit(&replay->caches[i]);
    }
    return leave_replay(replay, status);
}

kapasite_status kb_replay_sweep(kb_replay *replay) {
    return for_each_policy(replay, kb_swept_finish);
}

kapasite_status kb_replay_mark(kb_replay *replay) {
    return for_each_policy(replay, kb_swept_mark);
}

kapasite_status kb_replay_read(kb_replay *replay, size_t policy, kb_replay_stats *out,
                               size_t out_size) {
    const bool is_valid =
        replay != NULL && policy < replay->policy_count && kapasite_output_ok(out, out_size);
    kapasite_status status = is_valid ? enter_replay(replay) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    status = settle_caches(replay);
    kb_replay_stats stats = kb_swept_stats(&replay->caches[policy]);
    kb_warmth_report(&replay->warmth, policy, &stats);
    kapasite_struct_out(out, out_size, &stats, sizeof stats);
    return leave_replay(replay, status);
}
