#include "sim/service/engine/layout.h"

#include "model/checks.h"
#include "model/settings.h"
#include "sim/service/engine/caches.h"
#include "sim/service/engine/changes.h"
#include "sim/service/engine/fleet.h"
#include "sim/service/engine/guides.h"
#include "sim/service/engine/ledger.h"
#include "sim/service/engine/pools.h"
#include "sim/service/engine/tasks.h"

#include <math.h>

enum {
    USUAL_CACHE_ENTRIES = 1 << 24
};

kapasite_fault kk_service_config_read(kk_service_config *config, const kk_service_config *given,
                                      bool is_length_open, bool is_warmup_open) {
    const kapasite_fault fault = kapasite_struct_in(
        config, sizeof *config, given, KAPASITE_SIZE_THROUGH(kk_service_config, rng_context), 0);
    if (fault.text != NULL) {
        return fault;
    }
    config->warmup_turns = is_warmup_open ? 0 : config->warmup_turns;
    config->turns = is_length_open ? KK_MAX_TURNS : config->turns;
    if (config->max_backlog_bytes == 0) {
        config->max_backlog_bytes = KK_USUAL_BACKLOG_BYTES;
    }
    if (config->max_cache_entries == 0) {
        config->max_cache_entries = USUAL_CACHE_ENTRIES;
    }
    const kapasite_fault faults[] = {
        kk_count_check(config->turns, 1, KK_MAX_TURNS, "turns: must be from 1 to 2^48"),
        kk_invalid_if(config->warmup_turns >= config->turns,
                      "warmup_turns: must be less than turns"),
        kk_backlog_bytes_check(config->max_backlog_bytes),
        kk_invalid_if(config->rng != NULL && config->run != 0, "run: must be 0 with an rng"),
    };
    return KK_FIRST_FAULT(faults);
}

typedef enum stream_use {
    STREAM_OWN,
    STREAM_LENGTHS,
    STREAM_TIMEOUT,
    STREAM_BACKOFF,
    STREAM_CHOICES,
    STREAM_JITTER,
    STREAM_FLEET
} stream_use;

/* Names the owner of some streams: a list of the model, and an id in it. */
static uint64_t stream_owner(uint32_t list, uint32_t id) {
    return (uint64_t)list << 40 | (uint64_t)id << 8;
}

static kapasite_random stream_of(const kk_world *world, uint64_t owner, stream_use use) {
    const kk_service_config *config = &world->config;
    const uint64_t run_seed = kapasite_derive_seed(config->seed, config->run);
    return kapasite_random_start(kapasite_derive_seed(run_seed, owner | use), config->rng,
                                 config->rng_context);
}

static kk_lengths sampled_lengths(kk_world *world, const kk_duration *duration, uint64_t owner,
                                  stream_use use) {
    kk_sampler *sampler = kapasite_arena_take(&world->arena, 1, sizeof *sampler);
    if (sampler != NULL) {
        sampler->source = *duration;
        sampler->random = stream_of(world, owner, use);
        sampler->ziggurats = &world->ziggurats;
    }
    return (kk_lengths){.sampler = sampler};
}

static kk_lengths lengths_of(kk_world *world, const kk_duration *duration, uint64_t owner,
                             stream_use use) {
    return duration->shape == KK_DURATION_FIXED && duration->mean == floor(duration->mean)
               ? (kk_lengths){.fixed = kk_whole_turns(duration->mean)}
               : sampled_lengths(world, duration, owner, use);
}

static kk_site site_of(kk_world *world, const kk_call_options *call, uint64_t owner,
                       kk_gauges *gauges) {
    kk_site site = {.gauges = gauges,
                    .whole_times = call->times == (uint32_t)call->times ? (uint32_t)call->times : 0,
                    .has_timeout = !kk_duration_is_unset(&call->timeout),
                    .call = *call,
                    .choices = stream_of(world, owner, STREAM_CHOICES),
                    .jitter = stream_of(world, owner, STREAM_JITTER)};
    if (call->breaker_share != 0) {
        site.breaker = kapasite_arena_take(&world->arena, 1, sizeof *site.breaker);
    }
    site.timeout = lengths_of(world, &call->timeout, owner, STREAM_TIMEOUT);
    if (!kk_duration_is_unset(&call->backoff)) {
        site.backoff = sampled_lengths(world, &call->backoff, owner, STREAM_BACKOFF);
    }
    return site;
}

/* Returns the place after its replicas. */
static kk_replica *lay_out_pool(kk_world *world, uint32_t id, kk_replica *replica) {
    const kk_graph *graph = &world->plan->graph;
    kk_live_pool *pool = &world->pools[id];
    pool->settings = *kk_pool_of(world->model, id);
    pool->host = graph->host[id];
    pool->replicas = replica;
    pool->places = kk_places_of(graph, id);
    pool->blocks = kk_holds_workers_throughout(&pool->settings);
    pool->random = stream_of(world, stream_owner(KK_PART_POOL, id), STREAM_OWN);
    pool->front.pool = pool;
    pool->front.obstacles = kk_shares_queue(&pool->settings) ? KK_NO_REPLICA : KK_DOWN;
    if (pool->settings.per != 0) {
        kk_live_pool *host = &world->pools[pool->host];
        pool->is_in_family = world->pools[pool->settings.per].is_in_family = true;
        pool->next_in_family = host->next_in_family;
        host->next_in_family = pool;
    }
    for (; replica < pool->replicas + pool->places; replica++) {
        replica->pool = pool;
        replica->token_alarm = replica->sharing_alarm.timer = KK_NO_ALARM;
    }
    return replica;
}

/* Returns false if out of memory. */
static bool lay_out_fleet(kk_world *world, kk_live_pool *host) {
    const kk_service_pool *settings = &host->settings;
    kapasite_arena *arena = &world->arena;
    kk_fleet *fleet = kapasite_arena_take(arena, 1, sizeof *fleet);
    if (fleet == NULL) {
        return false;
    }
    fleet->host = host;
    fleet->members = kapasite_arena_take(arena, host->places, sizeof *fleet->members);
    fleet->ready = kapasite_arena_take(arena, host->places, sizeof *fleet->ready);
    fleet->random = stream_of(world, stream_owner(KK_PART_POOL, host->host), STREAM_FLEET);
    if (kk_is_autoscaled(settings)) {
        fleet->autoscaler = kapasite_arena_take_unzeroed(arena, 1, sizeof *fleet->autoscaler);
    }
    for (kk_live_pool *pool = host; pool != NULL; pool = pool->next_in_family) {
        pool->fleet = fleet;
        pool->ready = fleet->ready;
        kk_pool_refit(world, pool);
    }
    if (!kapasite_arena_ok(arena)) {
        return false;
    }
    const bool settles =
        kk_is_autoscaled(settings) && (settings->flags & KK_SERVICE_POOL_SETTLED) != 0;
    kk_fleet_start_with(world, fleet,
                        kk_allowed_replicas(settings, settles ? 0 : settings->replicas));
    return true;
}

static bool lay_out_pools(kk_world *world) {
    kk_replica *replica = world->replicas;
    for (uint32_t id = 0; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        replica = lay_out_pool(world, id, replica);
    }
    bool good = true;
    for (uint32_t id = 0; good && id <= kk_parts_in(world, KK_PART_POOL); id++) {
        good = world->pools[id].host != id || lay_out_fleet(world, &world->pools[id]);
    }
    return good;
}

static void lay_out_cache(kk_world *world, uint32_t id) {
    kk_live_cache *cache = &world->caches[id];
    cache->world = world;
    cache->settings = *kk_cache_of(world->model, id);
    kk_popularity_fit(&cache->popularity, &cache->settings, &world->arena);
    cache->pool = &world->pools[cache->settings.per];
    cache->stores = kapasite_arena_take(&world->arena, cache->pool->places, sizeof(kb_ttl_store *));
    cache->warm.is_in = kapasite_arena_take(&world->arena, cache->pool->places, sizeof(bool));
    cache->random = stream_of(world, stream_owner(KK_PART_CACHE, id), STREAM_OWN);
    if (cache->settings.per != 0) {
        world->pools[cache->settings.per].is_in_family = true;
    }
}

static void lay_out_step(kk_world *world, kk_live_step *live, const kk_model_step *step,
                         kk_live_operation *operation) {
    const kk_service_step *given = &step->given;
    const kk_model_step *next = kk_next_step(world->model, step);
    const uint32_t next_flags = next != NULL ? next->given.flags : 0;
    const uint64_t owner =
        stream_owner(KK_PART_SERVICE, (uint32_t)(step - kk_step_of(world->model, 0)));
    *live = (kk_live_step){.kind = given->kind,
                           .is_nonblocking = !operation->pool->blocks,
                           .is_choice = next_flags == KK_STEP_ALTERNATIVE,
                           .lengths = lengths_of(world, &given->duration, owner, STREAM_LENGTHS),
                           .callee =
                               given->operation != 0 ? &world->operations[given->operation] : NULL,
                           .cache = given->cache != 0 ? &world->caches[given->cache] : NULL,
                           .random = stream_of(world, owner, STREAM_OWN)};
    if (live->callee != NULL) {
        live->site = kapasite_arena_take(&world->arena, 1, sizeof *live->site);
    }
    if (live->site != NULL) {
        *live->site = site_of(world, &step->call, owner, &operation->gauges);
        live->site->is_parallel = (given->flags | next_flags) == KK_STEP_PARALLEL;
    }
}

/* Returns the place after its steps, and the one that ends them. */
static kk_live_step *lay_out_operation(kk_world *world, uint32_t id, kk_live_step *live) {
    kk_live_operation *operation = &world->operations[id];
    operation->id = id;
    operation->height = world->plan->graph.height[id];
    operation->pool = &world->pools[kk_operation_of(world->model, id)->given.pool];
    operation->fails = (uint64_t)(kk_operation_of(world->model, id)->given.fails * 0x1p53);
    operation->random = stream_of(world, stream_owner(KK_PART_OPERATION, id), STREAM_OWN);
    operation->next_in_pool = operation->pool->first_operation;
    operation->pool->first_operation = operation;
    operation->steps = live;
    if (world->plan->reach_of[id].count != 0) {
        operation->account = &world->accounts[kk_place_in_reach(world->plan, id, id)];
    }
    kk_gauges_start(&operation->gauges);
    kk_live_step *group = live;
    const kk_recording *recording = &kk_operation_of(world->model, id)->recording;
    uint32_t number = 1;
    for (const kk_model_step *step = kk_first_step(world->model, id); step != NULL;
         step = kk_next_step(world->model, step), number++) {
        lay_out_step(world, live, step, operation);
        if (number >= recording->first_step && number <= recording->last_step) {
            group = live = kk_lay_out_recorded(world, operation, number, step, live);
        } else if (step->given.kind <= KK_STEP_WAIT) {
            live = kk_lay_out_work_share(live, kk_work_share_of(world->model, step));
        } else {
            group = step->given.flags != 0 ? group : live;
            group->next = ++live;
        }
    }
    return live + 1;
}

static void lay_out_traffic(kk_world *world, uint32_t id) {
    kk_live_traffic *traffic = &world->traffics[id];
    const kk_service_traffic *given = &traffic->settings.given;
    const uint64_t owner = stream_owner(KK_PART_TRAFFIC, id);
    traffic->settings = *kk_traffic_of(world->model, id);
    traffic->site = site_of(world, &traffic->settings.call, owner, &traffic->gauges);
    traffic->site.traffic = traffic;
    traffic->site.is_probe_traffic = kk_is_probe(given);
    traffic->operation = given->operation != 0 ? &world->operations[given->operation] : NULL;
    traffic->site.shows_attempts = kk_parts_in(world, KK_PART_TRAFFIC) > 1 ||
                                   given->operation == 0 || given->kind == KK_TRAFFIC_REPLAYED;
    traffic->think = lengths_of(world, &given->think, owner, STREAM_LENGTHS);
    traffic->clock.next_due = KK_NEVER;
    traffic->clock.is_poisson = given->kind == KK_TRAFFIC_POISSON;
    traffic->clock.random = stream_of(world, owner, STREAM_OWN);
    traffic->clock.ziggurats = &world->ziggurats;
    kk_gauges_start(&traffic->gauges);
    if (given->mix_count != 0) {
        traffic->mix = kapasite_arena_take(&world->arena, given->mix_count, sizeof *traffic->mix);
    }
}

static size_t replicas_in_all(const kk_world *world) {
    size_t replicas = 0;
    for (uint32_t id = 0; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        replicas += kk_places_of(&world->plan->graph, id);
    }
    return replicas;
}

/* Each operation's steps end in one more. */
static size_t live_steps_in_all(const kk_service *model) {
    size_t count = 0;
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_OPERATION); id++) {
        const kk_model_operation *operation = kk_operation_of(model, id);
        const bool is_guided = operation->recording.count != 0 ||
                               kk_pool_of(model, operation->given.pool)->work_share != 0;
        count += 1 + (size_t)operation->step_count * (is_guided ? KK_MOST_LIVE_STEPS : 1);
    }
    return count;
}

/* Returns the room for the steps. It is taken last, so it is NULL after any failure. */
static kk_live_step *take_arrays(kk_world *world) {
    const kk_part_list *lists = world->model->lists;
    kapasite_arena *arena = &world->arena;
    world->pools = kapasite_arena_take(arena, lists[KK_PART_POOL].count, sizeof *world->pools);
    world->caches = kapasite_arena_take(arena, lists[KK_PART_CACHE].count, sizeof *world->caches);
    world->operations =
        kapasite_arena_take(arena, lists[KK_PART_OPERATION].count, sizeof *world->operations);
    world->traffics =
        kapasite_arena_take(arena, lists[KK_PART_TRAFFIC].count, sizeof *world->traffics);
    world->replicas = kapasite_arena_take(arena, replicas_in_all(world), sizeof *world->replicas);
    world->accounts =
        kapasite_arena_take(arena, world->plan->reached.count, sizeof *world->accounts);
    for (size_t measure = 0; measure < KK_MEASURES; measure++) {
        world->spare_buckets[measure] =
            kapasite_arena_take(arena, kapasite_bucket_of(KK_LONGEST_STEP) + 1, sizeof(uint64_t));
    }
    return kapasite_arena_take(arena, live_steps_in_all(world->model), sizeof(kk_live_step));
}

/* A setting's end is a setting too. Those come last, so that each sees all that began with it. */
static bool schedule_changes(kk_world *world) {
    const uint32_t count = kk_parts_in(world, KK_PART_CHANGE);
    bool good = true;
    for (uint32_t id = 1; good && id <= count; id++) {
        kk_service_change change = *kk_change_of(world->model, id);
        change.until = kk_is_incident(&change) ? change.until : 0;
        good = change.kind == 0 || kk_world_schedule(world, &change);
    }
    for (uint32_t id = 1; good && id <= count; id++) {
        const kk_service_change *change = kk_change_of(world->model, id);
        if (change->until != 0 && !kk_is_incident(change)) {
            const kk_service_change end = kk_end_of_setting(world->model, change);
            good = kk_world_schedule(world, &end);
        }
    }
    return good;
}

static bool lay_out_parts(kk_world *world, kk_live_step *steps) {
    if (!lay_out_pools(world)) {
        return false;
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_CACHE); id++) {
        lay_out_cache(world, id);
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_OPERATION); id++) {
        steps = lay_out_operation(world, id, steps);
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_TRAFFIC); id++) {
        lay_out_traffic(world, id);
    }
    return schedule_changes(world) && kapasite_arena_ok(&world->arena) &&
           world->backlog.status != KAPASITE_ERR_NO_MEMORY;
}

kk_world *kk_world_create(const kk_service *model, const kk_plan *plan,
                          const kk_service_config *config) {
    kapasite_arena arena = kapasite_arena_start(&model->arena.allocator);
    kk_world *world = kapasite_arena_take(&arena, 1, sizeof *world);
    if (world == NULL) {
        return NULL;
    }
    world->model = model;
    world->plan = plan;
    world->config = *config;
    world->arena = arena;
    world->backlog = kapasite_arena_capped(&arena.allocator, config->max_backlog_bytes);
    world->clock = KK_PLAIN_CLOCK;
    world->next_change = KK_NEVER;
    kk_calendar_start(&world->calendar);
    world->agenda_end = &world->agenda;
    world->step_ends = world->deadlines = world->wakeups = KK_NO_TIMERS;
    /* Ties between these go by their items, which only a heap heeds. */
    world->changes = world->arrivals = (kk_timers){.next_due = KK_NEVER, .is_heap = true};
    kk_live_step *steps = take_arrays(world);
    if (steps == NULL) {
        kapasite_arena_release(&world->arena);
        return NULL;
    }
    if (!lay_out_parts(world, steps)) {
        kk_world_destroy(world);
        return NULL;
    }
    return world;
}

void kk_world_destroy(kk_world *world) {
    kk_caches_release(world);
    kapasite_arena_release(&world->backlog);
    kapasite_arena_release(&world->arena);
}
