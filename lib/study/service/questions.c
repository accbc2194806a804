/* The public studies of a service, and their goals. */
#include "model/checks.h"
#include "sim/service/engine/layout.h"
#include "study/question.h"
#include "study/service/reading.h"
#include "study/service/setup.h"

#define FIRST_TARGET_SIZE KAPASITE_SIZE_THROUGH(kk_service_target, max_failed_share)

static kapasite_fault read_service_target(const kk_service_goal *goal, size_t index,
                                          const kk_service *model, kk_service_target *target) {
    const void *given = (const unsigned char *)goal->targets + index * (size_t)goal->target_size;
    uint32_t size = 0;
    memcpy(&size, given, sizeof size);
    if (size != goal->target_size) {
        return kapasite_invalid("target_size: must be each target's struct_size");
    }
    kapasite_fault fault =
        kapasite_struct_in(target, sizeof *target, given, FIRST_TARGET_SIZE, KK_TARGET_FLAGS);
    if (fault.text == NULL) {
        fault = kk_target_complete(target);
    }
    const kapasite_status status =
        fault.text == NULL ? kk_part_check(model, target->part, target->id, true) : KAPASITE_OK;
    return status == KAPASITE_OK
               ? fault
               : (kapasite_fault){status, "part, id: name no traffic, operation or pool"};
}

static uint32_t setting_in(const kk_service_goal *goal, size_t index) {
    return goal->settings != NULL ? goal->settings[index] : KK_SIZE_WORKERS;
}

static kapasite_fault check_sized_pools(const kk_service_goal *goal, const kk_service *model) {
    bool is_named[KK_MAX_PARTS + 1] = {false}, has_replicas = false;
    for (size_t i = 0; i < goal->pool_count; i++) {
        const uint32_t id = goal->pools[i], setting = setting_in(goal, i);
        if (id == 0 || id > kk_count_of(model, KK_PART_POOL) || is_named[id]) {
            return kapasite_invalid("pools: each must name a pool, once");
        }
        const kk_service_pool *pool = kk_pool_of(model, id);
        if (setting > KK_SIZE_AUTOSCALE_TARGET) {
            return kapasite_unsupported("settings: one is unknown, or needs a newer library");
        }
        if (setting == KK_SIZE_REPLICAS && (pool->per != 0 || kk_is_autoscaled(pool))) {
            return kapasite_invalid(
                "settings: the replicas of a pool with per or an autoscaler cannot be sized");
        }
        if (setting > KK_SIZE_REPLICAS && !kk_is_autoscaled(pool)) {
            return kapasite_invalid("settings: a pool has no autoscaler to size");
        }
        is_named[id] = true;
        has_replicas = has_replicas || setting == KK_SIZE_REPLICAS;
    }
    return kk_invalid_if(goal->spare != 0 && !has_replicas,
                         "spare: needs a pool whose replicas are sized");
}

static kapasite_fault read_goal(kk_service_goal *goal, const kk_service_goal *given,
                                const kk_service *model) {
    kapasite_fault fault = kapasite_struct_in(
        goal, sizeof *goal, given, KAPASITE_SIZE_THROUGH(kk_service_goal, max_workers), 0);
    if (fault.text != NULL || model == NULL) {
        return fault.text != NULL ? fault : kapasite_invalid("service: is NULL");
    }
    const kapasite_fault faults[] = {
        kk_count_check(goal->target_count, 1, KK_MAX_PARTS, "targets: there must be 1 to 4096"),
        kk_invalid_if(goal->targets == NULL, "targets: is NULL"),
        kk_invalid_if(goal->target_size < FIRST_TARGET_SIZE ||
                          goal->target_size > KAPASITE_MAX_STRUCT_SIZE,
                      "target_size: must be sizeof(kk_service_target)"),
        kk_invalid_if(goal->pool_count != 0 && goal->pools == NULL, "pools: is NULL"),
        kk_count_check(goal->max_workers, 0, KK_MAX_COUNT, "max_workers: must be at most 2^24"),
        kk_unsupported_if(goal->reserved_pointer != NULL, "reserved_pointer: must be NULL"),
        kk_count_check(goal->spare, 0, KK_MAX_REPLICAS, "spare: must be at most 2^18"),
    };
    fault = KK_FIRST_FAULT(faults);
    for (size_t i = 0; fault.text == NULL && i < goal->target_count; i++) {
        kk_service_target target;
        fault = read_service_target(goal, i, model, &target);
    }
    return fault.text != NULL ? fault : check_sized_pools(goal, model);
}

const char *kk_service_goal_check(const kk_service *service, const kk_service_goal *goal) {
    kk_service_goal local;
    return read_goal(&local, goal, service).text;
}

/* Every replica takes memory in a run, so they are tried only up to far more than their load. */
static int64_t most_replicas_for(const kk_judgement *as_it_is, const kk_studied_service *s,
                                 uint32_t id) {
    double needed = 0;
    for (size_t limit = 0; limit < kk_limits_in(s->subject); limit++) {
        const kk_load *load = &as_it_is->estimate.limits[limit].busiest;
        if (s->plan->graph.host[kk_pool_of_limit(limit)] == id) {
            needed = fmax(needed, kk_fullness_of(load) * load->most_replicas);
        }
    }
    return (int64_t)fmin(16 * needed + 64, KK_MAX_REPLICAS / 4.0);
}

/* A share is found to a hundredth, and a queue's length to one. */
static kk_dimension dimension_of(const kk_judgement *as_it_is, const kk_studied_service *s,
                                 const kk_service_goal *goal, size_t index) {
    const uint32_t id = goal->pools[index];
    const kk_service_pool *pool = kk_pool_of(s->model, id);
    kk_dimension found = {
        .pool = id, .setting = setting_in(goal, index), .cost = pool->cost != 0 ? pool->cost : 1};
    if (found.setting == KK_SIZE_WORKERS) {
        found.most = goal->max_workers != 0 ? (int64_t)goal->max_workers : KK_MAX_COUNT;
        found.cost = 1;
    } else if (found.setting == KK_SIZE_REPLICAS) {
        found.most = most_replicas_for(as_it_is, s, id);
        found.spare = (int64_t)goal->spare;
    } else if (found.setting == KK_SIZE_AUTOSCALE_MIN) {
        found.most = (int64_t)pool->autoscale_max;
    } else {
        const bool is_share = pool->autoscale_metric != KK_METRIC_QUEUE;
        found.steps_in_one = is_share ? 100 : 1;
        found.most = (int64_t)fmin(is_share ? fmax(100 * pool->autoscale_target, 100)
                                            : 100 * ceil(pool->autoscale_target),
                                   KK_MAX_COUNT);
        found.usual =
            (double)found.most + 1 - floor(pool->autoscale_target * found.steps_in_one + 0.5);
    }
    return found;
}

static void ask_of_service(kk_question *question, kk_studied_service *s, uint32_t asked,
                           const kk_service_goal *goal) {
    kk_study *study = &question->study;
    kk_targets targets = {0};
    for (size_t i = 0; i < goal->target_count; i++) {
        kk_service_target target;
        read_service_target(goal, i, s->model, &target);
        (void)KAPASITE_APPEND(&study->arena, targets, target);
    }
    kk_take_service(study, s, targets);
    kk_open_report(question, s->counts);
    const size_t count = asked == KK_QUESTION_SIZE ? goal->pool_count : 0;
    kk_dimension *dimensions = kapasite_arena_take(&study->arena, count, sizeof *dimensions);
    kk_judgement *as_it_is = count != 0 ? kk_judgement_start(study, KK_AS_IT_IS, 0) : NULL;
    for (size_t i = 0; as_it_is != NULL && i < count; i++) {
        dimensions[i] = dimension_of(as_it_is, s, goal, i);
    }
    kk_judgement_release(as_it_is);
    kk_answer_question(question, asked, dimensions, count);
    kk_service_destroy(s->draft);
}

kapasite_status kk_service_study(const kk_service *service, const kk_service_config *config,
                                 uint32_t asked, const kk_service_goal *given_goal,
                                 const kk_study_options *given_options, kk_service_report **out) {
    static const kk_service_config defaults = {.struct_size = sizeof defaults};
    config = config != NULL ? config : &defaults;
    kk_studied_service s = {.model = service};
    kk_service_goal goal = {0};
    kk_study_options options;
    kk_plan *plan = NULL;
    kapasite_status status = kk_question_check(asked, given_goal != NULL, out);
    if (status == KAPASITE_OK) {
        kapasite_struct_in(&s.config, sizeof s.config, config,
                           KAPASITE_SIZE_THROUGH(kk_service_config, rng_context), 0);
        status = kk_study_options_read(&options, given_options,
                                       (kk_length){s.config.turns, s.config.warmup_turns})
                     .status;
    }
    if (status == KAPASITE_OK) {
        status =
            kk_service_config_read(&s.config, config, (options.flags & KK_STUDY_AUTO_LENGTH) != 0,
                                   (options.flags & KK_STUDY_AUTO_WARMUP) != 0)
                .status;
    }
    if (status == KAPASITE_OK && given_goal != NULL) {
        status = read_goal(&goal, given_goal, service).status;
    }
    if (status == KAPASITE_OK) {
        status = asked == KK_QUESTION_SIZE && goal.pool_count == 0 ? KAPASITE_ERR_INVALID
                                                                   : kk_plan_create(service, &plan);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    if (s.config.rng != NULL) {
        s.config.seed = s.config.rng(s.config.rng_context);
        s.config.rng = NULL;
    }
    s.plan = plan;
    options.flags &= asked == KK_QUESTION_MEASURE ? UINT32_MAX : ~(uint32_t)KK_STUDY_RESAMPLE;
    kk_question question = {kk_study_start(&options,
                                           (kk_length){s.config.turns, s.config.warmup_turns},
                                           &service->arena.allocator),
                            .read_parts = kk_read_service};
    ask_of_service(&question, &s, asked, &goal);
    kk_plan_destroy(plan);
    return kk_close_report(&question, out);
}

kapasite_status kk_service_replicate(const kk_service *service, const kk_service_config *config,
                                     const kk_study_options *options, kk_service_report **out) {
    return kk_service_study(service, config, KK_QUESTION_MEASURE, NULL, options, out);
}

kapasite_status kk_service_diagnose(const kk_service *service, const kk_service_config *config,
                                    const kk_study_options *options, kk_service_report **out) {
    return kk_service_study(service, config, KK_QUESTION_DIAGNOSE, NULL, options, out);
}

kapasite_status kk_service_size(const kk_service *service, const kk_service_config *config,
                                const kk_service_goal *goal, const kk_study_options *options,
                                kk_service_report **out) {
    return kk_service_study(service, config, KK_QUESTION_SIZE, goal, options, out);
}

kapasite_status kk_service_capacity(const kk_service *service, const kk_service_config *config,
                                    const kk_service_goal *goal, const kk_study_options *options,
                                    kk_service_report **out) {
    return kk_service_study(service, config, KK_QUESTION_CAPACITY, goal, options, out);
}
