#include "pool/plan.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

void convert_samples(inputs *loaded, const timing *chosen) {
    for (size_t file = 0; file < loaded->count; file++) {
        latency_samples *samples = &loaded->files[file].samples;
        for (size_t i = 0; i < samples->count; i++) {
            samples->times[i] = turns_in(chosen, samples->times[i]);
        }
    }
}

static kk_duration duration_of(const distribution *typed, step_name step, const inputs *loaded,
                               const timing *chosen) {
    kk_duration turns = typed->seconds;
    turns.mean = turns_in(chosen, turns.mean);
    turns.low = turns_in(chosen, turns.low);
    turns.high = turns_in(chosen, turns.high);
    const input_file *file = inputs_find(loaded, step, typed);
    if (file) {
        turns.samples = file->samples.times;
        turns.sample_count = file->samples.count;
    }
    return turns;
}

static kk_change change_of(const change *typed, const inputs *loaded, const timing *chosen) {
    kk_change made = {.struct_size = sizeof made,
                      .kind = typed->kind,
                      .time = whole_turns(chosen, typed->at),
                      .value = typed->value,
                      .duration = duration_of(&typed->call, STEP_CALL, loaded, chosen)};
    if (typed->kind == KK_CHANGE_ARRIVAL_RATE || typed->kind == KK_CHANGE_DEPENDENCY_RATE) {
        made.value /= chosen->turns_per_second;
    } else if (typed->kind == KK_CHANGE_OUTAGE) {
        made.value = fmax(1, (double)whole_turns(chosen, typed->value));
    }
    return made;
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
        .turns = whole_turns(chosen, chosen->seconds),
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

static void add_durations(kk_pool_config *config, const pool_model *model, const inputs *loaded,
                          const timing *chosen) {
    kk_duration *const fields[STEPS] = {&config->work, &config->call, &config->think,
                                        &config->timeout, &config->backoff};
    for (step_name step = 0; step < STEPS; step++) {
        *fields[step] = duration_of(&model->steps[step], step, loaded, chosen);
    }
    /* So that --vary can take the retries, or the backoff, down to 0. */
    if (config->retries && mean_time(loaded, STEP_BACKOFF, &model->steps[STEP_BACKOFF]) > 0) {
        config->backoff_jitter = model->jitter.value;
    } else {
        config->backoff = (kk_duration){0};
    }
}

bool make_plan(plan *made, const pool_model *model, const inputs *loaded, const timing *chosen,
               problem *why) {
    *made =
        (plan){model, config_of(model, chosen), allocate(model->planned.count, sizeof(kk_change))};
    add_durations(&made->config, model, loaded, chosen);
    for (size_t i = 0; i < model->planned.count; i++) {
        const change *typed = &model->planned.changes[i];
        if (typed->at >= chosen->seconds) {
            return MISUSE(why, "'%.*s' comes after the run's end at %s; lengthen --duration",
                          EXCERPT(typed->text), show(AS_SECONDS, chosen->seconds).text);
        }
        made->changes[i] = change_of(typed, loaded, chosen);
        made->config.changes = made->changes;
        made->config.change_size = sizeof(kk_change);
        made->config.change_count++;
    }
    const char *refusal = kk_pool_config_check(&made->config);
    return !refusal || MISUSE(why, "a value is out of the simulator's range, at %s a turn: %s",
                              show(AS_SECONDS, 1 / chosen->turns_per_second).text, refusal);
}

void free_plan(plan *made) {
    free(made->changes);
}
