#include "service/engine/traffic.h"

#include "service/model/flows.h"

static uint64_t next_replayed(const kk_live_traffic *traffic) {
    return traffic->replayed < traffic->settings.given.arrival_count
               ? kk_replay_time(&traffic->settings, traffic->replayed)
               : KK_NEVER;
}

void kk_traffic_refit(kk_world *world, kk_live_traffic *traffic) {
    const kk_service_traffic *given = &traffic->settings.given;
    kk_arrival_clock *clock = &traffic->clock;
    const uint64_t was_due = clock->next_due;
    for (; traffic->present < given->clients && world->backlog.status == KAPASITE_OK;
         traffic->present++) {
        world->clients++;
        kk_let_client_think(world, traffic, 0);
    }
    if (given->kind == KK_TRAFFIC_REPLAYED) {
        clock->next_due = next_replayed(traffic);
    } else {
        kk_arrivals_set_rate(clock, given->rate, world->now);
    }
    if (clock->next_due != was_due && clock->next_due != KK_NEVER) {
        clock->next_due = kapasite_max(clock->next_due, world->now);
        const kk_timer next = {clock->next_due, (uint64_t)(traffic - world->traffics)};
        kk_timers_push(&world->arrivals, next, &world->backlog);
    }
}

kk_live_operation *kk_replay_next(const kk_world *world, kk_live_traffic *traffic) {
    const uint32_t named = traffic->settings.given.arrivals[traffic->replayed++].operation;
    traffic->clock.next_due = next_replayed(traffic);
    return named != 0 ? &world->operations[named] : NULL;
}
