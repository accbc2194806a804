/* Lines of redis-cli monitor. Each operation must be one that a replay takes. */
#include "read/cache_traces/monitor.h"

#include <kapasite/replay.h>

#include <stdlib.h>

static void check_step(kb_replay *replay, const trace_step *step) {
    for (size_t i = 0; i < step->count; i++) {
        const kb_operation *made = &step->operations[i];
        if (made->key_size <= KB_MAX_KEY_SIZE &&
            kb_replay_step(replay, step->time, made, 1, sizeof *made) != KAPASITE_OK) {
            abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kb_replay_config config = {.struct_size = sizeof config,
                               .flags = KB_REPLAY_DATABASES | KB_REPLAY_INFER,
                               .footprint = KB_FOOTPRINT_REDIS_8};
    kb_replay *replay = NULL;
    checked(kb_replay_create(&config, &replay));
    monitor_reader words = {0};
    trace_step step = {0};
    problem why;
    for (slice line, rest = {(const char *)data, size}; rest.size;) {
        slice_split(rest, "\n", &line, &rest);
        if (read_monitor_line(&words, line, &step, &why)) {
            check_step(replay, &step);
        }
    }
    monitor_close(&words);
    free(step.operations);
    kb_replay_destroy(replay);
    return 0;
}
