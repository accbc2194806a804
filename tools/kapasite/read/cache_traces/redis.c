#include "read/cache_traces/redis.h"

#include "read/cache_traces/redis_keys.h"
#include "read/cache_traces/redis_lists.h"
#include "read/cache_traces/redis_members.h"
#include "read/cache_traces/redis_strings.h"

#include <stdlib.h>

enum {
    LONGEST_NAME = 24
};

struct redis_model {
    keyspace keys;
    kb_ttl_store *commands; /* by name, in small letters */
};

static void learn_commands(redis_model *model, const redis_command *commands) {
    for (const redis_command *each = commands; each->names; each++) {
        for (span name, rest = span_of(each->names); rest.size;) {
            span_split(rest, " ", &name, &rest);
            checked(kb_ttl_store_put(model->commands, name.data, name.size, each, sizeof *each,
                                     KB_TTL_FOREVER));
        }
    }
}

redis_model *redis_model_new(void) {
    redis_model *model = allocate(1, sizeof *model);
    kb_ttl_config config = {.struct_size = sizeof config,
                            .flags = KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH};
    checked(kb_ttl_store_create(&config, &model->commands));
    learn_commands(model, redis_key_commands);
    learn_commands(model, redis_string_commands);
    learn_commands(model, redis_list_commands);
    learn_commands(model, redis_member_commands);
    return model;
}

void redis_model_free(redis_model *model) {
    if (model) {
        keyspace_free(&model->keys);
        kb_ttl_store_destroy(model->commands);
        free(model);
    }
}

static const redis_command *command_named(const redis_model *model, span name) {
    char small[LONGEST_NAME] = "";
    size_t size = 0;
    for (; size < name.size && size < sizeof small; size++) {
        small[size] = lower_case(name.data[size]);
    }
    const void *found = NULL;
    kb_ttl_store_get(model->commands, small, size, &found, NULL);
    return found;
}

void model_redis_command(redis_model *model, uint32_t database, const span *words, size_t count,
                         trace_step *step) {
    const redis_command *known = command_named(model, words[0]);
    model->keys.step = step;
    if (known) {
        redis_call call = {&model->keys, database, words + 1, count - 1, known->variant};
        step->is_invalid =
            call.count < known->least || call.count > known->most || !known->model(&call);
    }
    step->skipped = words[0];
    step->skips = !known || step->is_invalid;
}
