/* A part's figures, from a run that is between rows. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_READOUT_H
#define KAPASITE_SIM_SERVICE_ENGINE_READOUT_H

#include "sim/service/engine/world.h"

enum {
    KK_FIGURES = KK_FIGURE_COST_PER_MONTH + 1
};

/* One part over one period. */
typedef struct kk_view {
    const kk_world *world;
    uint32_t period, part, id;
} kk_view;

/* KAPASITE_OK if the model has such a part, with figures. */
kapasite_status kk_part_check(const kk_service *model, uint32_t part, uint32_t id,
                              bool needs_summary);

/* It is in the world's spare buckets, and lasts until the next one of that measure. */
kapasite_histogram kk_times_of(kk_view view, uint32_t measure);

kk_pool_summary kk_summary_of(kk_view view);

double kk_figure_of(kk_view view, uint32_t figure);

/* Of every pool and every backoff, as of the last advance. */
uint64_t kk_whole_backlog(const kk_world *world);

/* Likewise, those that wait at one pool; and its attempts since turn 0. */
uint64_t kk_backlog_of_pool(const kk_live_pool *pool, uint64_t *attempts);

/* One of the endpoint's accounts, for one request; NANs if none has ended. */
kk_account kk_mean_account(const kk_world *world, uint32_t endpoint, size_t place);

/* `turns` are those of a kk_account, for one request. */
kk_time_part kk_time_part_of(const kk_service *model, uint32_t operation, const double *turns);

#endif
