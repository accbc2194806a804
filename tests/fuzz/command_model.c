/* A model file, through the reader and the library's check, and then for a short run. Lines after a
 * form feed are settings. */
#include "base/memory.h"
#include "commands/service/plan.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WORK = 2000,
    MOST_SETTINGS = 16
};

/* The fuzzer must open no file. */
static bool names_a_file(const document *source, slice settings) {
    for (const node *each = source->newest; each; each = each->before) {
        if (each->bytes && strcasestr(each->bytes, "file:")) {
            return true;
        }
    }
    return settings.size && (strcasestr(settings.data, "file:") || strchr(settings.data, '\\'));
}

/* What passed the checks must be something that the library can run. */
static void run_briefly(const service_plan *plan) {
    kk_service_config config = plan->config;
    config.max_attempts = config.max_cache_entries = MOST_WORK;
    config.max_backlog_bytes = 1 << 20;
    kk_service_sim *sim = NULL;
    kapasite_status status = kk_service_sim_create(plan->service, &config, &sim);
    if (status == KAPASITE_OK) {
        status = kk_service_sim_next_row(sim, config.turns);
    }
    if (status != KAPASITE_OK && status != KAPASITE_DONE && status != KAPASITE_ERR_LIMIT) {
        abort();
    }
    kk_service_sim_destroy(sim);
}

static bool try_model(const document *source, slice settings, problem *why) {
    const timing_settings length = {.duration = {true, 30}};
    service_plan plan = {0};
    model_files files = {0};
    setting split[MOST_SETTINGS];
    size_t count = 0;
    bool good = true;
    while (good && settings.size && count < MOST_SETTINGS) {
        slice line;
        slice_split(settings, "\n", &line, &settings);
        split[count].option = "--set";
        good = split_setting(line, &split[count++], why);
    }
    good = good &&
           build_plan(&plan, (model_source){source, split, count, .files = &files}, &length, why);
    if (good) {
        run_briefly(&plan);
    }
    kk_service_destroy(plan.service);
    return good;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *input = slice_copy((slice){size ? (const char *)data : "", size});
    slice text;
    slice settings;
    slice_split(slice_of(input), "\f", &text, &settings);
    document source;
    problem why = {0};
    bool good = parse_document("model", text, &source, &why) &&
                (names_a_file(&source, settings) || try_model(&source, settings, &why));
    bool has_place = strncmp(why.message, "model:", strlen("model:")) == 0;
    if (!good && (!why.message[0] || (!has_place && settings.size == 0))) {
        abort();
    }
    free_document(&source);
    free(input);
    return 0;
}
