#include "replay/rerun.h"

#include "replay/foresight.h"
#include "replay/subject.h"

enum {
    RECLAIM_PERIOD = 100 /* milliseconds: so short that the dead take next to no room */
};

typedef struct runner {
    kb_subject subject;
    int64_t warmup, next_reclaim;
    uint64_t censuses, census_entries; /* taken at each miss of the full cache */
    kb_rerun result;
} runner;

static void pass_time(runner *run, int64_t now) {
    kb_subject_set_time(&run->subject, now);
    if (now >= run->next_reclaim) {
        kb_ttl_store_sweep(run->subject.store, KB_TTL_NO_BUDGET);
        run->next_reclaim = now + RECLAIM_PERIOD;
    }
}

static void run_read(runner *run, const kb_replay_action *read) {
    kb_subject *subject = &run->subject;
    const uint64_t misses_before = subject->misses;
    const uint64_t evicted_before = subject->evicted;
    const kb_fill fill = {read->ttl, read->key_charge + read->value_charge};
    if (kb_subject_read(subject, read, &fill)) {
        return;
    }
    if (subject->evicted != evicted_before) {
        run->censuses++;
        run->census_entries += subject->held.entries;
    }
    if (read->time >= run->warmup) {
        run->result.misses += subject->misses - misses_before;
        run->result.first_misses += (read->notes & KB_NOTE_FIRST) != 0;
        run->result.removed_misses += (read->notes & KB_NOTE_REMOVED) != 0;
    }
}

static void run_action(runner *run, const kb_replay_action *action) {
    if (action->time > run->subject.now) {
        pass_time(run, action->time);
    }
    if (action->kind == KB_OP_READ) {
        run_read(run, action);
    } else {
        kb_subject_change(&run->subject, action);
    }
    if (run->result.filled_at == KB_TTL_FOREVER && run->subject.evicted != 0) {
        run->result.filled_at = action->time;
    }
}

kapasite_status kb_run_recording(const kb_recording *recording, kb_replay_config cache,
                                 kb_rerun *result) {
    kb_room *room = recording->room;
    runner run = {.warmup = recording->warmup, .result.filled_at = KB_TTL_FOREVER};
    cache.flags = recording->flushes_databases ? KB_REPLAY_DATABASES : 0;
    kb_subject_open(&run.subject, room, &cache, (kb_replay_policy){.expiry = KB_EXPIRY_ORDERED});
    for (size_t i = 0; i < recording->count && !room->ran_out; i++) {
        kb_foresee_from(run.subject.store, recording->actions, i, recording->count);
        run_action(&run, &recording->actions[i]);
    }
    *result = run.result;
    result->peak_bytes = run.subject.peak.bytes;
    result->entries = run.censuses != 0 ? (double)run.census_entries / (double)run.censuses
                                        : (double)run.subject.peak.entries;
    kb_subject_close(&run.subject);
    return kb_room_status(room);
}
