/* Traces in every format, replayed and sized. The first byte picks the options. The figures must
 * add up. */
#include "commands/ttl/comparison.h"
#include "read/cache_traces/reader.h"

#include <kapasite/replay_sizing.h>

#include <stdlib.h>

static void check_figures(const policy_comparison *run, size_t policy, uint64_t reads) {
    kb_replay_stats stats = {0};
    kb_replay_read(run->replay, policy, &stats, offsetof(kb_replay_stats, inferred_hits));
    if (stats.dead_entries > stats.held_entries || stats.dead_bytes > stats.held_bytes ||
        stats.hits + stats.misses != reads ||
        (run->config.max_entries && stats.held_entries > run->config.max_entries)) {
        abort();
    }
}

static void check_sizes(kb_sizer *sizer) {
    kb_size_point points[16];
    kb_size_point least;
    size_t count = 0;
    if (kb_sizer_curve(sizer, points, sizeof points / sizeof *points, sizeof *points, &count) !=
        KAPASITE_OK) {
        return;
    }
    const kb_size_point *best = &points[count - 1];
    if (kb_sizer_solve(sizer, best->inferred_hit_share / 2, &least, sizeof least) != KAPASITE_OK ||
        least.inferred_hit_share < best->inferred_hit_share / 2 ||
        least.memory_bytes > best->memory_bytes) {
        abort();
    }
}

static void replay(trace_reader *trace, uint8_t options) {
    cache_settings settings = {.max_entries = {true, options & 1 ? 3 : 0},
                               .max_ttl = {options & 2, 5},
                               .eviction = {true, options & 16 ? KB_EVICTION_LRU : 0}};
    output_settings output = {.series_path = options & 8 ? "-" : NULL};
    kb_replay_config config = config_of(&settings, KB_FOOTPRINT_REDIS, KB_FOOTPRINT_PLAIN);
    config.flags = KB_REPLAY_DATABASES |
                   (options & 4 ? KB_REPLAY_REFILL : KB_REPLAY_REFILL_IF_SHOWN) |
                   (options & 32 ? KB_REPLAY_INFER : KB_REPLAY_INFER_IF_SHOWN);
    kb_sizer_config sizing = {.struct_size = sizeof sizing,
                              .flags = (options & 32 ? KB_SIZER_WARM : KB_SIZER_INFER) |
                                       (options & 4 ? KB_SIZER_NO_REFILL : 0U),
                              .eviction = config.eviction,
                              .footprint = config.footprint,
                              .max_ttl = config.max_ttl,
                              .sample_after = options & 1 ? 2 : 0};
    kb_sizer *sizer = NULL;
    checked(kb_sizer_create(&sizing, &sizer));
    problem why;
    policy_comparison run;
    const trace_step *step = &trace->step;
    bool good = open_policies(&run, config, &settings, &output, &why);
    while (good && trace_next(trace, &why) == READ_OK &&
           step_policies(&run, step->time, step->operations, step->count, &why)) {
        for (size_t i = 0; i < run.policies.count; i++) {
            check_figures(&run, i, trace->counts.by_kind[KB_OP_READ]);
        }
        if (kb_sizer_step(sizer, step->time, step->operations, step->count,
                          sizeof *step->operations) != KAPASITE_OK) {
            abort();
        }
    }
    kb_replay_stats last = {0};
    if (good && kb_replay_read(run.replay, 0, &last, sizeof last) == KAPASITE_OK &&
        (last.inferred_hits > last.hits + last.misses ||
         last.traced_hits > last.hits + last.misses)) {
        abort();
    }
    check_sizes(sizer);
    kb_sizer_destroy(sizer);
    close_policies(&run);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) {
        return 0;
    }
    trace_hints hints = {.format = (trace_format)(data[0] >> 6)};
    line_reader lines;
    problem why;
    if (lines_open_memory(&lines, data + 1, size - 1, &why)) {
        trace_reader trace;
        if (trace_open(&trace, &lines, &hints, &why)) {
            replay(&trace, data[0]);
        }
        trace_close(&trace);
    }
    lines_close(&lines);
    return 0;
}
