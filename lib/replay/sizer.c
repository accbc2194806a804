#include "replay/sizer.h"

#include "core/arithmetic.h"
#include "replay/config.h"
#include "replay/rerun.h"

#include <math.h>

enum {
    USUAL_SAMPLE_AFTER = 1000000
};

static kb_replay_config cache_of(const kb_sizer_config *config) {
    return (kb_replay_config){.eviction = config->eviction,
                              .footprint = config->footprint,
                              .entry_overhead = config->entry_overhead,
                              .fixed_ttl = config->fixed_ttl,
                              .max_ttl = config->max_ttl,
                              .seed = config->seed,
                              .allocator = config->allocator,
                              .reserved_pointer = config->reserved_pointer};
}

static kapasite_fault read_sizer_config(kb_sizer_config *config, const kb_sizer_config *given) {
    const kb_sizer_config usual = {.struct_size = sizeof usual};
    const kapasite_fault fault =
        kapasite_struct_in(config, sizeof *config, given != NULL ? given : &usual,
                           KAPASITE_SIZE_THROUGH(kb_sizer_config, reserved_pointer), 0);
    if (fault.text != NULL) {
        return fault;
    }
    if (config->warmup < 0) {
        return kapasite_invalid("warmup: must not be negative");
    }
    if (config->sample_after > KB_MAX_SAMPLE_AFTER) {
        return kapasite_invalid("sample_after: must be at most 2^26");
    }
    if (config->value_bytes > KB_MAX_ITEM_BYTES) {
        return kapasite_invalid("value_bytes: must be at most 64 GiB");
    }
    const kb_replay_config cache = cache_of(config);
    return kb_replay_check_cache(&cache);
}

const char *kb_sizer_config_check(const kb_sizer_config *config) {
    kb_sizer_config copy;
    return read_sizer_config(&copy, config).text;
}

kapasite_status kb_sizer_create(const kb_sizer_config *config, kb_sizer **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_sizer_config checked;
    const kapasite_fault fault = read_sizer_config(&checked, config);
    if (fault.text != NULL) {
        return fault.status;
    }
    kb_room room = kb_room_start(checked.allocator);
    kb_sizer *sizer = kb_room_take(&room, sizeof *sizer);
    if (sizer == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    sizer->room = room;
    sizer->cache = cache_of(&checked);
    sizer->intake = kb_intake_for(&sizer->cache);
    sizer->intake.untold_value_bytes = checked.value_bytes;
    kb_recording_open(&sizer->recording, &sizer->room, &sizer->cache,
                      checked.sample_after ? checked.sample_after : USUAL_SAMPLE_AFTER,
                      checked.warmup);
    if (sizer->room.ran_out) {
        kb_sizer_destroy(sizer);
        return KAPASITE_ERR_NO_MEMORY;
    }
    *out = sizer;
    return KAPASITE_OK;
}

void kb_sizer_destroy(kb_sizer *sizer) {
    if (sizer != NULL && kb_room_may_close(&sizer->room)) {
        kb_recording_close(&sizer->recording);
        kapasite_release(&sizer->room.allocator, sizer, sizeof *sizer);
    }
}

static kapasite_status enter_sizer(kb_sizer *sizer) {
    return sizer != NULL ? kb_room_enter(&sizer->room) : KAPASITE_ERR_INVALID;
}

kapasite_status kb_sizer_leave(kb_sizer *sizer, kapasite_status status) {
    if (kb_room_leave(&sizer->room)) {
        kb_sizer_destroy(sizer);
    }
    return status;
}

static kapasite_status record_action(kb_sizer *sizer, const kb_replay_action *action) {
    if (action->kind == KB_OP_READ && action->time >= sizer->recording.warmup) {
        sizer->reads += action->repeats;
    }
    kb_recording_add(&sizer->recording, action);
    return kb_room_status(&sizer->room);
}

kapasite_status kb_sizer_step(kb_sizer *sizer, int64_t time, const kb_operation *operations,
                              size_t count, size_t operation_size) {
    kapasite_status status = enter_sizer(sizer);
    if (status != KAPASITE_OK) {
        return status;
    }
    sizer->is_summarized = false;
    status = kb_intake_step(&sizer->intake, time, operations, count, operation_size);
    for (size_t i = 0; i < count && status == KAPASITE_OK; i++) {
        kb_replay_action action;
        status = kb_intake_action(&sizer->intake, operations, i, operation_size, &action);
        status = status == KAPASITE_OK ? record_action(sizer, &action) : status;
    }
    return kb_sizer_leave(sizer, status);
}

static uint64_t whole_number(double value) {
    return value < 0x1p63 ? (uint64_t)(value + 0.5) : UINT64_C(1) << 63;
}

/* The whole trace's misses. At a limit, those on evicted keys are among the expired. */
typedef struct miss_causes {
    double first, removed, expired, all;
} miss_causes;

/* A sample may or may not hold the few hottest keys, so its hits say little. Its misses are scaled
 * up, and corrected by the hot keys' own. */
static miss_causes misses_of(const kb_recording *recording, const kb_rerun *run) {
    const double share = kb_recording_share(recording);
    const uint64_t expired = run->misses - run->first_misses - run->removed_misses;
    miss_causes misses = {
        .first = (double)run->first_misses / share,
        .removed =
            fmax((double)run->removed_misses / share + recording->shortfall[KB_HOT_REMOVED], 0),
        .expired = fmax((double)expired / share + recording->shortfall[KB_HOT_EXPIRED], 0),
    };
    misses.all = misses.first + misses.removed + misses.expired;
    return misses;
}

static kb_size_point point_of(const kb_sizer *sizer, uint64_t memory_bytes, const kb_rerun *run) {
    const double share = kb_recording_share(&sizer->recording);
    const double reads = (double)sizer->reads;
    const double misses = fmin(misses_of(&sizer->recording, run).all, reads);
    return (kb_size_point){.memory_bytes = memory_bytes,
                           .entries = whole_number(run->entries / share),
                           .filled_at = run->filled_at,
                           .hit_share = (reads - misses) / reads,
                           .misses = misses};
}

static void summarize(kb_sizer *sizer, const kb_rerun *run) {
    const kb_recording *recording = &sizer->recording;
    const kb_footprint_model *footprint = sizer->intake.footprint;
    const double share = kb_recording_share(recording);
    const uint64_t peak = footprint->fixed_bytes + whole_number((double)run->peak_bytes / share);
    sizer->unlimited = point_of(sizer, peak, run);
    const miss_causes misses = misses_of(recording, run);
    const double each = misses.all > 0 ? sizer->unlimited.misses / misses.all : 0;
    sizer->summary = (kb_sizer_summary){
        .reads = sizer->reads,
        .duration = sizer->intake.now - recording->warmup,
        .sampled_share = share,
        .sampled_keys = recording->keys,
        .sized_keys = recording->sized_keys,
        .unsized_keys = recording->unsized_keys,
        .peak_bytes = sizer->unlimited.memory_bytes,
        .best_hit_share = sizer->unlimited.hit_share,
        .first_misses = each * misses.first,
        .removed_misses = each * misses.removed,
        .expired_misses = each * misses.expired,
        .sampled_bytes_error = recording->bytes_error,
    };
    sizer->point_count = 0;
    sizer->is_summarized = true;
}

kapasite_status kb_sizer_enter_question(kb_sizer *sizer) {
    kapasite_status status = enter_sizer(sizer);
    if (status != KAPASITE_OK || sizer->is_summarized) {
        return status;
    }
    if (sizer->reads == 0) {
        return kb_sizer_leave(sizer, KAPASITE_NOT_FOUND);
    }
    kb_recording_settle(&sizer->recording, sizer->intake.untold_value_bytes == 0);
    kb_rerun run;
    status = kb_run_recording(&sizer->recording, sizer->cache, &run);
    summarize(sizer, &run);
    return status == KAPASITE_OK ? status : kb_sizer_leave(sizer, status);
}

static kapasite_status run_at(kb_sizer *sizer, uint64_t memory_bytes, kb_size_point *point) {
    const uint64_t fixed = sizer->intake.footprint->fixed_bytes;
    const double usable = (double)(memory_bytes > fixed ? memory_bytes - fixed : 0);
    kb_replay_config cache = sizer->cache;
    cache.max_bytes = fixed + kapasite_max(whole_number(usable * sizer->summary.sampled_share), 1);
    kb_rerun run;
    const kapasite_status status = kb_run_recording(&sizer->recording, cache, &run);
    *point = point_of(sizer, memory_bytes, &run);
    return status;
}

kapasite_status kb_sizer_point(kb_sizer *sizer, uint64_t memory_bytes, kb_size_point *point) {
    if (memory_bytes >= sizer->unlimited.memory_bytes) {
        *point = sizer->unlimited;
        point->memory_bytes = memory_bytes;
        return KAPASITE_OK;
    }
    for (size_t i = 0; i < sizer->point_count; i++) {
        if (sizer->points[i].memory_bytes == memory_bytes) {
            *point = sizer->points[i];
            return KAPASITE_OK;
        }
    }
    const kapasite_status status = run_at(sizer, memory_bytes, point);
    if (status == KAPASITE_OK && sizer->point_count < KB_REMEMBERED_POINTS) {
        sizer->points[sizer->point_count++] = *point;
    }
    return status;
}
