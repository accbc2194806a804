/* The public studies of a pool, but for its diagnosis. */
#include "study/capacity.h"
#include "study/measure.h"
#include "study/pool/subject.h"
#include "study/sizing.h"

#include <kapasite/pool_capacity.h>

kapasite_status kk_pool_measure(const kk_pool_config *config, const kk_study_options *options,
                                kk_pool_estimates *estimates, size_t estimates_size,
                                kk_findings *findings, size_t findings_size) {
    if (!kapasite_output_ok(estimates, estimates_size) ||
        !kapasite_output_ok(findings, findings_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kk_pool_study pool;
    kapasite_status status =
        kk_pool_study_start(&pool, (kk_pool_question){.config = config, .options = options});
    if (status != KAPASITE_OK) {
        return status;
    }
    const kk_findings found = kk_study_measure(&pool.study, (kk_variant){NULL, 1});
    const kk_pool_estimates figures = kk_estimates_of_pool(&pool.study, &found);
    status = kk_study_finish(&pool.study);
    if (status == KAPASITE_OK) {
        kapasite_struct_out(estimates, estimates_size, &figures, sizeof figures);
        kapasite_struct_out(findings, findings_size, &found, sizeof found);
    }
    return status;
}

kapasite_status kk_pool_replicate(const kk_pool_config *config, const kk_study_options *options,
                                  kk_pool_estimates *out, size_t out_size) {
    kk_findings findings;
    return kk_pool_measure(config, options, out, out_size, &findings, sizeof findings);
}

static kk_pool_sizing sizing_of(const kk_sizing *found, const kk_sized_pool *pool) {
    return (kk_pool_sizing){.obstacle = found->hindrance.obstacle,
                            .workers = pool->workers,
                            .searched_from = pool->searched_from,
                            .searched_to = pool->searched_to,
                            .sizes_tried = found->sizes_tried,
                            .offered_load = pool->offered_load,
                            .achieved = found->achieved.time,
                            .failed_share = found->achieved.failed_share.mean,
                            .with_one_fewer = pool->with_one_fewer.time,
                            .without_limits = found->without_limits.time,
                            .backlog = found->achieved.backlog,
                            .overdue = found->achieved.overdue,
                            .doubts = found->doubts,
                            .one_fewer_misses = pool->with_one_fewer.misses,
                            .one_fewer_failed_share = pool->with_one_fewer.failed_share.mean,
                            .turns = found->length.turns,
                            .warmup_turns = found->length.warmup_turns,
                            .runs = found->achieved.runs};
}

kapasite_status kk_pool_size(const kk_pool_config *config, const kk_pool_target *target,
                             const kk_study_options *options, kk_pool_sizing *out,
                             size_t out_size) {
    const kk_pool_question asked = {.config = config,
                                    .options = options,
                                    .target = target,
                                    .needs_target = true,
                                    .finds_workers = true};
    kk_pool_study pool;
    kapasite_status status = kapasite_output_ok(out, out_size) ? kk_pool_study_start(&pool, asked)
                                                               : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_sized_pool workers = {.limit = KK_LIMIT_WORKERS};
    const kk_sizing found = kk_study_size(&pool.study, &workers, 1);
    status = kk_study_finish(&pool.study);
    if (status == KAPASITE_OK) {
        const kk_pool_sizing sizing = sizing_of(&found, &workers);
        kapasite_struct_out(out, out_size, &sizing, sizeof sizing);
    }
    return status;
}

static kk_pool_headroom headroom_of(const kk_headroom *found, kk_pool_config config) {
    const uint64_t as_given[KK_POOL_LIMITS] = {KK_AS_GIVEN};
    const double clients = (double)config.clients;
    kk_apply_variant(&config, (kk_variant){as_given, found->factor});
    const bool is_whole = clients != 0 && found->factor != 0;
    return (kk_pool_headroom){.obstacle = found->hindrance.obstacle,
                              .doubts = found->doubts,
                              .beyond_misses = found->beyond.misses,
                              .factor = is_whole ? (double)config.clients / clients : found->factor,
                              .arrival_rate = config.clients == 0 ? found->request_rate : 0,
                              .clients = found->factor != 0 ? config.clients : 0,
                              .achieved = found->achieved.time,
                              .failed_share = found->achieved.failed_share.mean,
                              .beyond = found->beyond.time,
                              .beyond_failed_share = found->beyond.failed_share.mean,
                              .turns = found->length.turns,
                              .warmup_turns = found->length.warmup_turns,
                              .runs = found->achieved.runs};
}

kapasite_status kk_pool_capacity(const kk_pool_config *config, const kk_pool_target *target,
                                 const kk_study_options *options, kk_pool_headroom *out,
                                 size_t out_size) {
    const kk_pool_question asked = {
        .config = config, .options = options, .target = target, .needs_target = true};
    kk_pool_study pool;
    kapasite_status status = kapasite_output_ok(out, out_size) ? kk_pool_study_start(&pool, asked)
                                                               : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    const kk_headroom found = kk_study_capacity(&pool.study);
    status = kk_study_finish(&pool.study);
    if (status == KAPASITE_OK) {
        const kk_pool_headroom headroom = headroom_of(&found, pool.model.config);
        kapasite_struct_out(out, out_size, &headroom, sizeof headroom);
    }
    return status;
}
