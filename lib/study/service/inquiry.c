#include "study/service/inquiry.h"

#include "sim/service/engine/layout.h"
#include "study/service/circles.h"
#include "study/service/goal.h"
#include "study/target.h"

static kk_event event_of_service(const void *inquiry, size_t index) {
    const kk_service *model = ((const kk_inquiry *)inquiry)->brief.model;
    return kk_event_of_change(kk_change_of(model, (uint32_t)index + 1));
}

static double least_deciding_rate(const kk_brief *brief, const kk_flows *flows) {
    double least = 0;
    for (size_t i = 0; i < brief->target_count; i++) {
        const double rate = kk_rate_at_part(flows, brief->about[i].part, brief->about[i].id) *
                            kk_deciding_share(&brief->targets[i]);
        least = rate > 0 && (least == 0 || rate < least) ? rate : least;
    }
    return least;
}

static kk_demand weigh_inquiry(const void *model, kk_variant variant, uint64_t turn,
                               kk_load *loads) {
    const kk_inquiry *inquiry = model;
    kk_demand demand = kk_weigh_service(inquiry->scales, variant, turn, loads);
    demand.deciding_rate = least_deciding_rate(&inquiry->brief, &inquiry->scales->flows);
    return demand;
}

static kapasite_status run_inquiry(const void *inquiry, const kk_run_order *order,
                                   kk_outcome *outcome) {
    return kk_run_service(&((const kk_inquiry *)inquiry)->brief, order, outcome);
}

static kapasite_status read_arguments(kk_inquiry *inquiry, kk_study_options *options,
                                      const kk_service_question *asked) {
    kapasite_fault fault = kk_study_options_read(options, asked->options);
    if (fault.text == NULL) {
        fault = kk_service_config_read(&inquiry->brief.config, asked->config,
                                       (options->flags & KK_STUDY_AUTO_LENGTH) != 0,
                                       (options->flags & KK_STUDY_AUTO_WARMUP) != 0);
    }
    if (fault.text == NULL && asked->goal_use != KK_NO_GOAL) {
        fault = kk_goal_read(&inquiry->goal, asked->goal, asked->service);
    }
    const bool lacks_pools = asked->goal_use == KK_GOAL_WITH_POOLS && inquiry->goal.pool_count == 0;
    return fault.text == NULL && lacks_pools ? KAPASITE_ERR_INVALID : fault.status;
}

/* Left to choose, a study of a replay runs to its last request. */
static void fit_length_to_replay(kk_brief *brief, kk_study_options *options) {
    uint64_t end = 0;
    for (uint32_t id = 1; id <= kk_count_of(brief->model, KK_PART_TRAFFIC); id++) {
        end = kapasite_max(end, kk_replay_end(kk_traffic_of(brief->model, id)));
    }
    if (end > brief->config.warmup_turns + 1 && (options->flags & KK_STUDY_AUTO_LENGTH) != 0) {
        options->flags &= ~(uint32_t)KK_STUDY_AUTO_LENGTH;
        brief->config.turns = kapasite_min(end, KK_MAX_TURNS);
        brief->lasts_as_replay = kk_count_of(brief->model, KK_PART_CHANGE) == 0;
    }
}

static void take_targets(kk_inquiry *inquiry) {
    const size_t count = inquiry->goal.target_count;
    kk_pool_target *targets = kapasite_arena_take(&inquiry->arena, count, sizeof *targets);
    kk_service_target *about = kapasite_arena_take(&inquiry->arena, count, sizeof *about);
    for (size_t i = 0; about != NULL && i < count; i++) {
        kk_goal_target(&inquiry->goal, i, &targets[i], &about[i]);
    }
    inquiry->brief.targets = targets;
    inquiry->brief.about = about;
    inquiry->brief.target_count = count;
}

static kk_subject subject_of_inquiry(kk_inquiry *inquiry, size_t sized_pools) {
    const kk_service *model = inquiry->brief.model;
    take_targets(inquiry);
    kk_limit_kind *limits =
        kapasite_arena_take(&inquiry->arena, kk_limits_in(model), sizeof *limits);
    if (limits != NULL) {
        kk_list_limits(model, limits);
        for (size_t i = 0; i < sized_pools; i++) {
            limits[kk_limit_of_pool(inquiry->goal.pools[i], KK_ON_WORKERS)] = KK_LIMIT_WORKERS;
        }
    }
    return (kk_subject){
        .model = inquiry,
        .limits = limits,
        .targets = inquiry->brief.targets,
        .limit_count = kk_limits_in(model),
        .target_count = inquiry->brief.target_count,
        .figure_count = kk_account_figure(model, inquiry->brief.plan->reached.count),
        .event_count = kk_count_of(model, KK_PART_CHANGE),
        .fewest_samples = model->fewest_samples,
        .can_deadlock = limits != NULL && kk_waits_in_circle(model, limits, &inquiry->arena),
        .is_replay = inquiry->brief.lasts_as_replay,
        .event = event_of_service,
        .weigh = weigh_inquiry,
        .run = run_inquiry};
}

static kapasite_status conduct_inquiry(kk_inquiry *inquiry, const kk_study_options *options,
                                       const kk_service_question *asked) {
    const kk_service_config *config = &inquiry->brief.config;
    const kk_subject subject = subject_of_inquiry(
        inquiry, asked->goal_use == KK_GOAL_WITH_POOLS ? inquiry->goal.pool_count : 0);
    if (!kapasite_arena_ok(&inquiry->arena)) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    inquiry->study =
        kk_study_start(&subject, options, (kk_length){config->turns, config->warmup_turns},
                       &inquiry->arena.allocator);
    if (inquiry->study.status == KAPASITE_OK) {
        asked->answer(inquiry);
    }
    const kapasite_status status = kk_study_finish(&inquiry->study);
    return kapasite_arena_ok(&inquiry->arena) && kapasite_arena_ok(&inquiry->report->arena)
               ? status
               : KAPASITE_ERR_NO_MEMORY;
}

kapasite_status kk_inquire(kk_service_question asked, kk_service_report **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kk_inquiry inquiry = {.brief.model = asked.service};
    kk_study_options options;
    kapasite_status status = read_arguments(&inquiry, &options, &asked);
    status = status != KAPASITE_OK
                 ? status
                 : kk_report_create(asked.service, inquiry.goal.target_count, &inquiry.report);
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_service_config *config = &inquiry.brief.config;
    if (config->rng != NULL) {
        config->seed = config->rng(config->rng_context);
        config->rng = NULL;
    }
    fit_length_to_replay(&inquiry.brief, &options);
    if (!asked.may_resample || kk_count_of(asked.service, KK_PART_CHANGE) != 0) {
        options.flags &= ~(uint32_t)KK_STUDY_RESAMPLE;
    }
    inquiry.brief.plan = inquiry.report->plan;
    inquiry.arena = kapasite_arena_start(&asked.service->arena.allocator);
    kk_scales scales = kk_scales_start(asked.service, inquiry.brief.plan, &inquiry.arena);
    inquiry.scales = &scales;
    status = conduct_inquiry(&inquiry, &options, &asked);
    kk_service_destroy(scales.draft);
    kapasite_arena_release(&inquiry.arena);
    *out = status == KAPASITE_OK ? inquiry.report : NULL;
    kk_service_report_destroy(status == KAPASITE_OK ? NULL : inquiry.report);
    return status;
}
