/* When each traffic's requests come, and which operations they call. */
#ifndef KAPASITE_SIM_SERVICE_ENGINE_TRAFFIC_H
#define KAPASITE_SIM_SERVICE_ENGINE_TRAFFIC_H

#include "sim/service/engine/calls.h"

/* Brings its arrivals or its clients into line with its settings. */
void kk_traffic_refit(kk_world *world, kk_live_traffic *traffic);

/* From now on it sends only the requests that can last for `turns` or more. */
void kk_traffic_admit(kk_world *world, kk_live_traffic *traffic, double turns);

/* Returns the operation that the request which is due names, or NULL; and moves on to the next. */
kk_live_operation *kk_replay_next(const kk_world *world, kk_live_traffic *traffic);

static inline kk_live_operation *kk_choose_endpoint(const kk_world *world,
                                                    kk_live_traffic *traffic) {
    if (traffic->operation != NULL) {
        return traffic->operation;
    }
    const kk_service_traffic *given = &traffic->settings.given;
    const uint32_t drawn =
        kk_draw_choice(traffic->mix, (uint32_t)given->mix_count, &traffic->site.choices);
    return &world->operations[given->mix[drawn].operation];
}

/* Replaces the first of the arrivals' timers. With one traffic, that is one store. */
static inline void kk_await_arrival(kk_world *world, kk_timer next) {
    kk_timers *timers = &world->arrivals;
    if (KAPASITE_LIKELY(timers->count == 1)) {
        *kk_timers_at(timers, 0) = next;
        timers->next_due = next.due;
    } else {
        kk_timers_pop(timers);
        kk_timers_push(timers, next, &world->backlog);
    }
}

/* A timer's item is the traffic's id. A change of rate leaves it void. */
static inline void kk_take_arrival(kk_world *world) {
    const uint64_t id = kk_timers_peek(&world->arrivals);
    kk_live_traffic *traffic = &world->traffics[id];
    kk_live_operation *endpoint = NULL;
    if (KAPASITE_UNLIKELY(traffic->clock.next_due != world->now)) {
        kk_timers_pop(&world->arrivals);
        return;
    }
    if (KAPASITE_UNLIKELY(traffic->settings.given.kind == KK_TRAFFIC_REPLAYED)) {
        endpoint = kk_replay_next(world, traffic);
    } else {
        kk_arrivals_advance(&traffic->clock);
    }
    kk_await_arrival(world, (kk_timer){traffic->clock.next_due, id});
    kk_begin_request(world, traffic,
                     endpoint != NULL ? endpoint : kk_choose_endpoint(world, traffic));
}

static inline void kk_wake_client(kk_world *world, kk_live_traffic *traffic) {
    if (traffic->present > traffic->settings.given.clients) {
        traffic->present--;
        world->clients--;
    } else {
        kk_begin_request(world, traffic, kk_choose_endpoint(world, traffic));
    }
}

#endif
