#include "sim/service/engine/traffic.h"

#include "sim/service/flows.h"

#include <math.h>

enum {
    ROUNDS_TO_SETTLE = 4 /* for closed clients */
};

static uint64_t next_replayed(const kk_live_traffic *traffic) {
    return traffic->replayed < traffic->settings.given.arrival_count
               ? kk_replay_time(&traffic->settings, traffic->replayed)
               : KK_NEVER;
}

/* A random moment meets a round in proportion to its length, so a new one replaces `round`, the
 * last client's, with Metropolis's odds. */
static uint64_t first_pause(kk_live_traffic *traffic, double *round) {
    const uint64_t think = kk_next_length(&traffic->think);
    if ((traffic->settings.given.flags & KK_SERVICE_TRAFFIC_IN_STEP) != 0 ||
        traffic->settings.think_time == 0) {
        return think;
    }
    const double drawn = (double)think + traffic->request_time;
    *round = kapasite_random_unit(&traffic->clock.random) * *round <= drawn ? drawn : *round;
    return kk_whole_turns(kapasite_random_unit(&traffic->clock.random) * *round);
}

void kk_traffic_refit(kk_world *world, kk_live_traffic *traffic) {
    const kk_service_traffic *given = &traffic->settings.given;
    kk_arrival_clock *clock = &traffic->clock;
    const uint64_t was_due = clock->next_due;
    const size_t id = (size_t)(traffic - world->traffics);
    for (double round = 0; traffic->share != 0 && traffic->present < given->clients &&
                           world->backlog.status == KAPASITE_OK;
         traffic->present++) {
        world->clients++;
        kk_wake_at(world, world->now + first_pause(traffic, &round),
                   kk_stamp_for(world, KK_OWNER_TRAFFIC, id));
    }
    if (given->kind == KK_TRAFFIC_REPLAYED) {
        clock->next_due = next_replayed(traffic);
    } else if (given->curve_count != 0) {
        kk_arrivals_follow_curve(clock, &traffic->settings, traffic->share, world->clock,
                                 world->now);
    } else {
        const double rate = traffic->share != 0 ? kk_scaled_rate(given->rate, traffic->share) : 0;
        kk_arrivals_set_rate(clock, rate, world->now);
    }
    if (clock->next_due != was_due && clock->next_due != KK_NEVER) {
        clock->next_due = kapasite_max(clock->next_due, world->now);
        kk_timers_push(&world->arrivals, (kk_timer){clock->next_due, id}, &world->backlog);
    }
}

/* Clients cannot be split by what they ask for, so they come all together. */
static double lasts_for(const kk_world *world, const kk_live_traffic *traffic, uint32_t endpoint) {
    const kk_model_traffic *settings = &traffic->settings;
    if (settings->given.kind == KK_TRAFFIC_CLOSED) {
        return ROUNDS_TO_SETTLE * (settings->think_time + traffic->request_time);
    }
    return world->operations[endpoint].reach;
}

void kk_traffic_admit(kk_world *world, kk_live_traffic *traffic, double turns) {
    const kk_service_traffic *given = &traffic->settings.given;
    double admitted = 0, all = 0;
    for (size_t i = 0; i < given->mix_count; i++) {
        const bool is_admitted = lasts_for(world, traffic, given->mix[i].operation) >= turns;
        traffic->mix[i].end = is_admitted ? given->mix[i].weight : 0;
        admitted += traffic->mix[i].end;
        all += given->mix[i].weight;
    }
    if (admitted > 0) {
        kk_choices_arrange(traffic->mix, (uint32_t)given->mix_count);
    }
    traffic->share =
        all > 0 ? admitted / all : lasts_for(world, traffic, given->operation) >= turns;
    kk_traffic_refit(world, traffic);
}

kk_live_operation *kk_replay_next(const kk_world *world, kk_live_traffic *traffic) {
    const uint32_t named = traffic->settings.given.arrivals[traffic->replayed++].operation;
    traffic->clock.next_due = next_replayed(traffic);
    return named != 0 ? &world->operations[named] : NULL;
}
