#include "commands/pool/plan.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

static const double *samples_in_turns(plan *made, const inputs *loaded, const input_file *file) {
    double **turns = &made->samples[file - loaded->files];
    if (!*turns) {
        *turns = allocate(file->samples.count, sizeof **turns);
        for (size_t i = 0; i < file->samples.count; i++) {
            (*turns)[i] = turns_in(&made->chosen, file->samples.times[i]);
        }
    }
    return *turns;
}

static kk_duration duration_of(plan *made, const distribution *typed, step_name step,
                               const inputs *loaded) {
    kk_duration turns = typed->seconds;
    turns.mean = turns_in(&made->chosen, turns.mean);
    turns.low = turns_in(&made->chosen, turns.low);
    turns.high = turns_in(&made->chosen, turns.high);
    const input_file *file = inputs_find(loaded, step, typed);
    if (file) {
        turns.samples = samples_in_turns(made, loaded, file);
        turns.sample_count = file->samples.count;
    }
    return turns;
}

static kk_change change_of(plan *made, const change *typed, const inputs *loaded) {
    kk_change turns = {.struct_size = sizeof turns,
                       .kind = typed->kind,
                       .time = whole_turns(&made->chosen, typed->at),
                       .value = typed->value,
                       .duration = duration_of(made, &typed->call, STEP_CALL, loaded)};
    if (typed->kind == KK_CHANGE_ARRIVAL_RATE || typed->kind == KK_CHANGE_DEPENDENCY_RATE) {
        turns.value /= made->chosen.turns_per_second;
    } else if (typed->kind == KK_CHANGE_OUTAGE) {
        turns.value = fmax(1, (double)whole_turns(&made->chosen, typed->value));
    }
    return turns;
}

static uint32_t flags_of(const pool_model *model) {
    return (uint32_t)((model->nonblocking ? KK_POOL_NONBLOCKING : 0) |
                      (model->queue.given ? KK_POOL_QUEUE_LIMIT : 0) |
                      (model->drop_abandoned ? KK_POOL_DROP_ABANDONED : 0));
}

static kk_pool_config config_of(const pool_model *model, const timing *chosen) {
    return (kk_pool_config){
        .struct_size = sizeof(kk_pool_config),
        .flags = flags_of(model),
        .arrivals = model->clients.given ? KK_ARRIVALS_CLOSED
                    : model->paced       ? KK_ARRIVALS_PACED
                                         : KK_ARRIVALS_POISSON,
        .queue_order = model->lifo ? KK_QUEUE_LIFO : KK_QUEUE_FIFO,
        .turns = chosen->seconds > 0 ? whole_turns(chosen, chosen->seconds) : KK_MAX_TURNS,
        .warmup_turns = whole_turns(chosen, chosen->warmup_seconds),
        .arrival_rate = model->rate.value / chosen->turns_per_second,
        .clients = model->clients.value,
        .workers = count_or(model->workers, KK_MAX_COUNT),
        .cores = model->cores.value,
        .queue_limit = model->queue.value,
        .dependency_slots = model->slots.value,
        .dependency_rate = model->dependency_rate.value / chosen->turns_per_second,
        .dependency_burst = model->burst.value,
        .retries = model->retries.value,
        .seed = chosen->seed,
    };
}

static void add_durations(plan *made, const inputs *loaded) {
    const pool_model *model = made->model;
    kk_pool_config *config = &made->config;
    kk_duration *const fields[STEPS] = {&config->work, &config->call, &config->think,
                                        &config->timeout, &config->backoff};
    for (step_name step = 0; step < STEPS; step++) {
        *fields[step] = duration_of(made, &model->steps[step], step, loaded);
    }
    if (mean_time(loaded, STEP_THINK, &model->steps[STEP_THINK]) > 0) {
        config->flags |= KK_POOL_STAGGERED;
    }
    /* So that --vary can take the retries, or the backoff, down to 0. */
    if (config->retries && mean_time(loaded, STEP_BACKOFF, &model->steps[STEP_BACKOFF]) > 0) {
        config->backoff_jitter = model->jitter.value;
    } else {
        config->backoff = (kk_duration){0};
    }
}

static bool add_changes(plan *made, const inputs *loaded, problem *why) {
    const schedule *planned = &made->model->planned;
    double end = made->chosen.seconds;
    for (size_t i = 0; i < planned->count; i++) {
        const change *typed = &planned->changes[i];
        if (end > 0 && typed->at >= end) {
            return MISUSE(why, "'%.*s' comes after the run's end at %s; lengthen --duration",
                          EXCERPT(typed->text), show(AS_SECONDS, end).text);
        }
        made->changes[i] = change_of(made, typed, loaded);
        made->config.changes = made->changes;
        made->config.change_size = sizeof(kk_change);
        made->config.change_count++;
    }
    return true;
}

static pace pace_of(const pool_model *model, const inputs *loaded) {
    pace asked = {.shortest_step = 1, .rate = peak_rate(model)};
    double round_trip = 0;
    for (step_name step = 0; step < STEPS; step++) {
        double mean = mean_time(loaded, step, &model->steps[step]);
        asked.shortest_step = mean > 0 ? fmin(asked.shortest_step, mean) : asked.shortest_step;
        round_trip += step <= STEP_THINK ? mean : 0;
    }
    if (model->clients.given && round_trip > 0) {
        asked.rate = (double)model->clients.value / round_trip;
    }
    for (size_t i = 0; i < model->planned.count; i++) {
        const change *each = &model->planned.changes[i];
        asked.last_change =
            fmax(asked.last_change, each->at + (each->kind == KK_CHANGE_OUTAGE ? each->value : 0));
    }
    return asked;
}

bool make_plan(plan *made, const pool_model *model, const inputs *loaded,
               const timing_settings *length, problem *why) {
    *made = (plan){.model = model,
                   .changes = allocate(model->planned.count, sizeof(kk_change)),
                   .samples = (double **)allocate(loaded->count, sizeof(double *)),
                   .file_count = loaded->count};
    if (!choose_timing(length, pace_of(model, loaded), &made->chosen, why)) {
        return false;
    }
    made->config = config_of(model, &made->chosen);
    add_durations(made, loaded);
    if (!add_changes(made, loaded, why)) {
        return false;
    }
    const char *refusal = kk_pool_config_check(&made->config);
    return !refusal || MISUSE(why, "a value is out of the simulator's range, at %s a turn: %s",
                              show(AS_SECONDS, 1 / made->chosen.turns_per_second).text, refusal);
}

void free_plan(plan *made) {
    for (size_t i = 0; i < made->file_count; i++) {
        free(made->samples[i]);
    }
    free((void *)made->samples);
    free(made->changes);
    *made = (plan){0};
}
