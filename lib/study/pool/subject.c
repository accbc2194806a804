#include "study/pool/subject.h"

#include "sim/pool/engine/overdue.h"
#include "sim/pool/engine/summary.h"
#include "study/figures.h"

/* The config as it stands at some point of a variant's schedule. */
typedef struct pool_state {
    kk_pool_config config;
    kk_profile work, call, think, timeout, backoff;
    kk_profile call_wait;
    double traffic;
    size_t outages;
} pool_state;

typedef struct pool_model {
    const kk_subject *subject;
    pool_state given, now;
    kk_service_target targets[2];
    kk_fix fixes[2];
} pool_model;

static bool has_flag(const kk_pool_config *config, uint32_t flags) {
    return (config->flags & flags) != 0;
}

static bool can_fail(const pool_state *pool) {
    return pool->timeout.mean > 0 || has_flag(&pool->config, KK_POOL_QUEUE_LIMIT);
}

static bool can_retry(const pool_state *pool) {
    return pool->config.retries != 0 && can_fail(pool);
}

static bool sets(const kk_setting *setting, const char *field, uint32_t pool) {
    return strcmp(setting->at.field->name, field) == 0 &&
           (setting->at.id == 0 || setting->at.id == pool);
}

/* Returns the kinds of change that the setting cancels. */
static uint32_t apply_setting(kk_pool_config *config, const kk_setting *setting) {
    const double value = isinf(setting->value) ? 0 : setting->value;
    uint32_t cancelled = 0;
    if (sets(setting, "workers", KK_CALLER)) {
        config->workers = value != 0 ? (uint64_t)value : KK_UNLIMITED_WORKERS;
        cancelled = KK_KIND_BIT(KK_CHANGE_WORKERS);
    }
    if (sets(setting, "workers", KK_DEPENDENCY)) {
        config->dependency_slots = (uint64_t)value;
        cancelled |=
            KK_KIND_BIT(KK_CHANGE_DEPENDENCY_SLOTS) | KK_KIND_BIT(KK_CHANGE_UNLIMITED_SLOTS);
    } else if (sets(setting, "rate", KK_DEPENDENCY)) {
        config->dependency_rate = value;
        cancelled = KK_KIND_BIT(KK_CHANGE_DEPENDENCY_RATE) | KK_KIND_BIT(KK_CHANGE_UNLIMITED_RATE);
    } else if (sets(setting, "cores", KK_CALLER)) {
        config->cores = (uint64_t)value;
    } else if (sets(setting, "retries", 0)) {
        config->retries = (uint64_t)value;
    } else if (sets(setting, "nonblocking", KK_CALLER)) {
        config->flags |= KK_POOL_NONBLOCKING;
    }
    return cancelled;
}

static kk_alterations apply_variant(kk_pool_config *config, kk_variant variant) {
    kk_alterations altered = {.traffic = variant.traffic};
    altered.ignored_kinds = variant.without_incidents ? KK_KIND_BIT(KK_CHANGE_OUTAGE) : 0;
    for (size_t i = 0; i < variant.count; i++) {
        altered.ignored_kinds |= apply_setting(config, &variant.settings[i]);
    }
    config->arrival_rate = kk_scaled_rate(config->arrival_rate, variant.traffic);
    if (config->clients != 0) {
        const double clients = floor((double)config->clients * variant.traffic + 0.5);
        config->clients = (uint64_t)fmin(fmax(clients, 1), KK_MAX_COUNT);
    }
    return altered;
}

static uint64_t begin_pool(void *model, kk_variant variant, bool *is_replay) {
    pool_model *pool = model;
    pool->now = pool->given;
    pool->now.traffic = variant.traffic;
    const uint32_t cancelled = apply_variant(&pool->now.config, variant).ignored_kinds;
    for (size_t i = 0; i < pool->subject->event_count; i++) {
        kk_event *event = &pool->subject->events[i];
        event->is_cancelled =
            (KK_KIND_BIT(kk_change_at(&pool->given.config, event->change).kind) & cancelled) != 0;
    }
    *is_replay = false;
    return 0;
}

/* The kinds that mean "none" or "no limit" have a value of 0. */
static void apply_to_pool_state(void *model, kk_event event) {
    pool_state *pool = &((pool_model *)model)->now;
    const kk_change change = kk_change_at(&pool->config, event.change);
    if (change.kind <= KK_CHANGE_NO_ARRIVALS) {
        pool->config.arrival_rate = kk_scaled_rate(change.value, pool->traffic);
    } else if (change.kind == KK_CHANGE_WORKERS) {
        pool->config.workers = (uint64_t)change.value;
    } else if (change.kind <= KK_CHANGE_UNLIMITED_SLOTS) {
        pool->config.dependency_slots = (uint64_t)change.value;
    } else if (change.kind <= KK_CHANGE_UNLIMITED_RATE) {
        pool->config.dependency_rate = change.value;
    } else if (change.kind == KK_CHANGE_CALL) {
        pool->call = kk_profile_of(&change.duration);
    } else {
        pool->outages = event.ends_upset ? pool->outages - 1 : pool->outages + 1;
    }
}

/* In the reference model, taking a token costs a worker's turn. */
static kk_profile before_call(const pool_state *pool) {
    const double turns = has_flag(&pool->config, KK_POOL_REFERENCE_MODEL) ? 1 : 0;
    return kk_profile_sum(pool->work, (kk_profile){turns, 0, turns});
}

static double round_of(const pool_state *pool) {
    const double round = pool->think.mean + before_call(pool).mean + pool->call.mean;
    return pool->config.clients != 0 ? fmax(round, 1) : 0;
}

static double offered_rate(const pool_state *pool) {
    return pool->config.arrival_rate + kk_ratio((double)pool->config.clients, round_of(pool));
}

static kk_load pool_load(const pool_state *pool, double capacity, kk_profile hold) {
    const kk_pool_config *config = &pool->config;
    const double rate = offered_rate(pool), offered = rate * hold.mean;
    const bool is_paced = config->arrivals == KK_ARRIVALS_PACED;
    kk_load load = {.offered = offered,
                    .capacity = capacity,
                    .replicas = 1,
                    .most_replicas = 1,
                    .hold = hold,
                    .irregularity = is_paced ? 0 : 1,
                    .room = (double)INFINITY,
                    .patience = (double)INFINITY,
                    .round = round_of(pool),
                    .is_lifo = config->queue_order == KK_QUEUE_LIFO};
    if (pool->timeout.mean > 0) {
        load.patience = fmax(pool->timeout.mean - before_call(pool).mean - pool->call.mean, 0);
    }
    if (has_flag(config, KK_POOL_DROP_ABANDONED) && pool->timeout.mean > 0) {
        load.room = rate * pool->timeout.mean;
    }
    if (has_flag(config, KK_POOL_QUEUE_LIMIT)) {
        load.room = fmin(load.room, (double)config->queue_limit);
    }
    load.sure = load.round == 0 && isinf(load.room) ? offered : 0;
    return load;
}

/* Returns how many limits there are. Only the workers' queue turns anyone away, so the others have
 * its room and as many again as there are workers. */
static size_t set_pool_loads(const pool_state *pool, kk_load *loads) {
    const kk_pool_config *config = &pool->config;
    const bool blocks = !has_flag(config, KK_POOL_NONBLOCKING);
    const double workers = config->workers != KK_UNLIMITED_WORKERS ? (double)config->workers : 0;
    const kk_profile call = blocks ? kk_profile_sum(pool->call, pool->call_wait) : (kk_profile){0};
    kk_load *slots = &loads[kk_limit_of(KK_DEPENDENCY, KK_LIMIT_WORKERS)];
    for (size_t limit = 0; limit < 2 * (size_t)KK_LIMIT_KINDS; limit++) {
        loads[limit] = pool_load(pool, 0, (kk_profile){0});
    }
    loads[KK_LIMIT_WORKERS] = pool_load(pool, workers, kk_profile_sum(before_call(pool), call));
    loads[KK_LIMIT_CORES] = pool_load(pool, (double)config->cores, pool->work);
    *slots = pool_load(pool, (double)config->dependency_slots, pool->call);
    slots->is_down = pool->outages != 0;
    if (config->dependency_rate != 0) {
        slots[KK_LIMIT_RATE] =
            pool_load(pool, 1, (kk_profile){.mean = 1 / config->dependency_rate});
    }
    size_t limits = 0;
    for (size_t limit = 0; limit < 2 * (size_t)KK_LIMIT_KINDS; limit++) {
        limits += loads[limit].capacity > 0 && loads[limit].offered > 0;
        loads[limit].room += limit != KK_LIMIT_WORKERS ? (double)config->workers : 0;
    }
    return limits;
}

/* Clients ask again as soon as they are answered, time out or are turned away. */
static double rate_of_clients(const pool_state *pool, double fullest) {
    const kk_pool_config *config = &pool->config;
    const double clients = (double)config->clients, served = offered_rate(pool) / fmax(fullest, 1);
    if (has_flag(config, KK_POOL_QUEUE_LIMIT) &&
        clients > (double)config->workers + (double)config->queue_limit) {
        return fmax(served, clients / fmax(pool->think.mean + pool->backoff.mean, 1));
    }
    return pool->timeout.mean > 0
               ? fmax(served, clients / fmax(pool->think.mean + pool->timeout.mean, 1))
               : served;
}

static kk_demand weigh_pool(void *model, uint64_t from, uint64_t to, kk_load *loads) {
    const pool_state *pool = &((pool_model *)model)->now;
    const kk_pool_config *config = &pool->config;
    const size_t limits = set_pool_loads(pool, loads);
    const bool is_closed = config->clients != 0;
    /* Workers that wait for another limit serve less than their load suggests, and a token bucket
     * loses what it cannot save. */
    const bool interact =
        limits > 1 && (loads[KK_LIMIT_WORKERS].capacity > 0 ||
                       (config->dependency_slots != 0 && config->dependency_rate != 0));
    kk_demand demand = {.request = kk_profile_sum(before_call(pool), pool->call),
                        .timeout = loads->is_lifo ? 0 : pool->timeout.reach,
                        .clients = (double)config->clients,
                        .shortest_piece = (double)(to - from),
                        .loads_suffice = !can_retry(pool) &&
                                         !has_flag(config, KK_POOL_REFERENCE_MODEL) &&
                                         (is_closed ? pool->timeout.mean == 0 : !interact)};
    double fullest = 0;
    for (size_t limit = 0; limit < 2 * (size_t)KK_LIMIT_KINDS; limit++) {
        fullest = fmax(fullest, kk_fullness_of(&loads[limit]));
        loads[limit].may_be_more = !demand.loads_suffice;
    }
    const double rate = is_closed ? rate_of_clients(pool, fullest) : config->arrival_rate;
    const double retries = can_retry(pool) ? (double)config->retries : 0;
    const bool is_plain = !can_fail(pool) && !is_closed && !interact;
    const double cost = rate * (is_plain ? 1 : 2) * (1 + retries * (fullest > 0.9 ? 0.5 : 0.1));
    const double round = kk_ratio(demand.clients, rate),
                 reach = fmax(demand.request.reach, fmax(4 * round, pool->think.reach));
    const double backoffs = fullest > 0.9 || config->change_count != 0
                                ? pool->backoff.mean * (ldexp(1, (int)fmin(retries, 10)) - 1) +
                                      retries * pool->timeout.mean
                                : 0;
    demand.groups[0] = (kk_group_demand){rate,  cost,         rate * (1 + retries),
                                         reach, cost * reach, .memory = round + backoffs};
    return demand;
}

static void delay_pool(void *model, const kk_profile *waits, kk_load *loads) {
    pool_state pool = ((pool_model *)model)->now;
    pool.call_wait = waits[KK_DEPENDENCY - 1];
    set_pool_loads(&pool, loads);
}

static void visits_to_pool(void *model, const kk_service_target *target, double *visits) {
    (void)model;
    (void)target;
    visits[KK_CALLER - 1] = visits[KK_DEPENDENCY - 1] = 1;
}

static kk_formula formula_of_pool(const void *model, const kk_service_target *target) {
    const pool_state *pool = &((const pool_model *)model)->now;
    const kk_pool_config *config = &pool->config;
    const bool has_one_step = pool->work.mean == 0 || pool->call.mean == 0;
    const bool has_other_limits =
        config->cores != 0 || config->dependency_slots != 0 || config->dependency_rate != 0;
    const bool is_exact = config->arrivals == KK_ARRIVALS_POISSON && config->arrival_rate > 0 &&
                          config->flags == 0 && config->queue_order != KK_QUEUE_LIFO &&
                          !can_fail(pool) && !has_other_limits && has_one_step &&
                          kk_is_exponential(pool->work.mean == 0 ? &config->call : &config->work);
    return (kk_formula){is_exact, target->measure == KK_MEASURE_LATENCY, KK_CALLER};
}

static void lead_pool_in(void *engine, uint64_t turns, uint64_t with_all_traffic) {
    (void)with_all_traffic;
    kk_engine_set_speed(engine, 0, 0);
    kk_engine_run_row(engine, turns);
}

static bool advance_pool(void *context, uint64_t from, uint64_t to, uint64_t speed,
                         kk_totals *totals) {
    kk_engine *engine = context;
    const kk_meter *meter = &engine->meter;
    kk_engine_set_speed(engine, from, speed);
    if (to > from) {
        kk_engine_run_row(engine, (to - from + speed - 1) / speed);
        totals->succeeded += (double)meter->row.latency.count;
        totals->latency += kapasite_wide_to_double(meter->row.latency.sum);
    }
    totals->turn = engine->now;
    totals->backlog = (double)meter->tally.backlog;
    totals->attempts = (double)(meter->tally.requests + meter->tally.retries);
    totals->failed = (double)meter->tally.failed;
    totals->work = totals->attempts * (engine->mode == KK_PLAIN && !engine->is_closed ? 1 : 2);
    return engine->memory.status == KAPASITE_OK;
}

static kapasite_status run_pool(const void *model, kk_run *run) {
    static const kk_controls controls = {.lead_in = lead_pool_in, .advance = advance_pool};
    const pool_model *pool = model;
    kk_pool_config config = pool->given.config;
    kk_alterations altered = apply_variant(&config, run->variant);
    altered.resample = run->resample;
    config.turns = run->turns;
    config.warmup_turns = run->warmup_turns;
    config.run += run->number;
    kk_engine *engine = kk_engine_create(&config, altered);
    if (engine == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    for (size_t i = 0; i < pool->subject->watch_count; i++) {
        kk_add_watch(&engine->watches[pool->targets[i].measure], &run->watches[i]);
    }
    kk_drive(run, 0, &controls, engine);
    kk_show_overdue(engine);
    const kapasite_status status = engine->memory.status;
    run->is_cut_short = status != KAPASITE_OK;
    run->starved = (double)kk_count_starved(engine, run->middle);
    if (run->figures != NULL) {
        const kk_pool_summary summary = kk_summarize_run(engine);
        kk_figures_set(run->figures, &summary);
        run->usage[kk_limit_of(KK_CALLER, KK_LIMIT_WORKERS)] = summary.worker_utilization;
        run->usage[kk_limit_of(KK_CALLER, KK_LIMIT_CORES)] = summary.core_utilization;
        run->usage[kk_limit_of(KK_DEPENDENCY, KK_LIMIT_WORKERS)] = summary.slot_utilization;
        run->usage[kk_limit_of(KK_DEPENDENCY, KK_LIMIT_RATE)] = summary.dependency_utilization;
    }
    kk_engine_destroy(engine);
    return status == KAPASITE_ERR_LIMIT ? KAPASITE_OK : status;
}

static size_t fewer_samples(size_t fewest, const kk_duration *duration) {
    const size_t count = duration->sample_count;
    return count != 0 && (fewest == 0 || count < fewest) ? count : fewest;
}

static void list_pool_events(kk_study *study, const kk_pool_config *config) {
    kk_subject *subject = &study->subject;
    kk_events events = {0};
    for (uint32_t i = 0; i < config->change_count; i++) {
        const kk_change change = kk_change_at(config, i);
        const bool is_outage = change.kind == KK_CHANGE_OUTAGE;
        kk_add_events(study, &events, i, change.time,
                      is_outage ? change.time + (uint64_t)change.value : 0);
        subject->has_incidents = subject->has_incidents || is_outage;
        subject->fewest_samples = fewer_samples(subject->fewest_samples, &change.duration);
    }
    subject->incidents_pool = subject->has_incidents ? KK_DEPENDENCY : 0;
    kk_set_events(study, &events);
}

/* Without both work and a call, not to block would only mean to have no limit, or nothing. */
static void list_pool_fixes(kk_study *study, pool_model *pool) {
    const pool_state *given = &pool->given;
    kk_settings nonblocking = {0}, no_retries = {0};
    kk_add_setting(study, &nonblocking, KK_PART_POOL, KK_CALLER, "nonblocking", 1);
    kk_add_setting(study, &no_retries, KK_PART_TRAFFIC, 0, "retries", 0);
    if (!has_flag(&given->config, KK_POOL_NONBLOCKING)) {
        pool->fixes[study->subject.fix_count++] =
            (kk_fix){KK_FIX_NONBLOCKING, KK_CALLER, 0, kk_variant_of(&nonblocking, 1),
                     given->work.mean > 0 && given->call.mean > 0};
    }
    if (given->config.retries != 0) {
        pool->fixes[study->subject.fix_count++] =
            (kk_fix){KK_FIX_NO_RETRIES, 0, 0, kk_variant_of(&no_retries, 1), true};
    }
}

void kk_take_pool(kk_study *study, const kk_pool_config *config, const kk_service_target *target) {
    pool_model *pool = kapasite_arena_take(&study->arena, 1, sizeof *pool);
    if (pool == NULL) {
        return;
    }
    kk_subject *subject = &study->subject;
    pool->subject = subject;
    pool->given = (pool_state){*config,
                               kk_profile_of(&config->work),
                               kk_profile_of(&config->call),
                               kk_profile_of(&config->think),
                               kk_profile_of(&config->timeout),
                               kk_profile_of(&config->backoff),
                               .traffic = 1};
    *subject =
        (kk_subject){.model = pool,
                     .pools = 2,
                     .groups = 1,
                     .figure_count = KK_SUMMARY_FIGURES,
                     .targets = pool->targets,
                     .fixes = pool->fixes,
                     .fewest_samples = fewer_samples(
                         fewer_samples(config->think.sample_count, &config->work), &config->call),
                     .is_pool = true,
                     .is_closed = config->clients != 0,
                     .can_collapse = can_retry(&pool->given),
                     .is_thinnable = config->clients == 0,
                     .begin = begin_pool,
                     .apply = apply_to_pool_state,
                     .weigh = weigh_pool,
                     .delay = delay_pool,
                     .visits = visits_to_pool,
                     .formula = formula_of_pool,
                     .run = run_pool};
    if (target != NULL) {
        pool->targets[subject->target_count++] = *target;
    }
    subject->watch_count = subject->target_count;
    if (can_fail(&pool->given)) {
        pool->targets[subject->watch_count++] = kk_watch_on_failures(
            KK_PART_SERVICE, 0, target != NULL ? target->max_failed_share : KK_TOLERATED_FAILURES);
    }
    list_pool_events(study, config);
    list_pool_fixes(study, pool);
}
