#include "study/fake_engine.h"

#include "sim/figures.h"
#include "support/test.h"

/* A variant of the model. */
typedef struct setup {
    fake *model;
    double workers[MOST_POOLS], traffic;
    bool has_incident;
} setup;

typedef struct fake_engine {
    setup as;
    kk_run *run;
    uint64_t random;
    double next_arrival;
    kk_totals totals;
} fake_engine;

static setup setup_of(fake *model, kk_variant variant) {
    setup made = {model, .traffic = variant.traffic,
                  .has_incident = model->incident_until != 0 && !variant.without_incidents};
    const kk_field *workers = kk_field_of(KK_PART_POOL, 0, "workers").field;
    for (uint32_t id = 1; id <= model->pools; id++) {
        made.workers[id - 1] = model->workers;
        for (const kk_setting *each = variant.settings;
             variant.count != 0 && each < variant.settings + variant.count; each++) {
            if (each->at.field == workers && (each->at.id == 0 || each->at.id == id)) {
                made.workers[id - 1] = each->value;
            }
        }
    }
    return made;
}

static uint64_t begin(void *context, kk_variant variant, bool *is_replay) {
    setup *now = context;
    *now = setup_of(now->model, variant);
    *is_replay = false;
    return 0;
}

static void apply(void *context, kk_event event) {
    (void)context;
    (void)event;
}

static kk_demand weigh(void *context, uint64_t from, uint64_t to, kk_load *loads) {
    const setup *now = context;
    const kk_profile time = {QUICK, 0, QUICK};
    const double offered = now->model->load * now->traffic, rate = now->traffic / GAP;
    for (uint32_t id = 1; id <= now->model->pools; id++) {
        for (kk_limit_kind kind = KK_LIMIT_WORKERS; kind < KK_LIMIT_KINDS; kind++) {
            loads[kk_limit_of(id, kind)] = (kk_load){.replicas = 1,
                                                     .most_replicas = 1,
                                                     .irregularity = 1,
                                                     .room = INFINITY,
                                                     .patience = INFINITY};
        }
        kk_load *workers = &loads[kk_limit_of(id, KK_LIMIT_WORKERS)];
        workers->offered = workers->sure = offered;
        workers->capacity = isinf(now->workers[id - 1]) ? 0 : now->workers[id - 1];
        workers->hold = time;
    }
    return (kk_demand){.groups = {{.rate = rate,
                                   .cost = 100 * rate,
                                   .attempts = rate,
                                   .reach = SLOW,
                                   .fill = rate * SLOW}},
                       .request = time,
                       .shortest_piece = (double)(to - from),
                       .loads_suffice = true};
}

static void delay(void *context, const kk_profile *waits, kk_load *loads) {
    (void)waits;
    weigh(context, 0, 0, loads);
}

static void visit_every_pool(void *context, const kk_service_target *target, double *visits) {
    const setup *now = context;
    (void)target;
    for (size_t i = 0; i < now->model->pools; i++) {
        visits[i] = 1;
    }
}

static kk_formula no_formula(const void *context, const kk_service_target *target) {
    (void)context;
    (void)target;
    return (kk_formula){0};
}

static fate fate_at(const setup *as, uint64_t time) {
    const fake *model = as->model;
    const bool is_in_incident =
        as->has_incident && time >= model->incident_at && time < model->incident_until;
    return model->rule(model, (moment){as->workers, as->traffic, is_in_incident});
}

static void serve(fake_engine *engine, uint64_t arrived, fate odds) {
    const double lot = (double)test_below(&engine->random, 1000000) / 1e6;
    const uint64_t time = lot < odds.failed_share + odds.slow_share ? SLOW : QUICK;
    kk_totals *totals = &engine->totals;
    totals->attempts++;
    totals->work += 100;
    if (lot < odds.failed_share) {
        totals->failed++;
        kk_watch_failure(engine->run->watches, arrived);
    } else {
        totals->succeeded++;
        totals->latency += (double)time;
        kk_watch_time(engine->run->watches, arrived, time);
    }
}

static void lead_in(void *context, uint64_t turns, uint64_t with_all_traffic) {
    fake_engine *engine = context;
    (void)with_all_traffic;
    engine->totals.turn += turns;
    engine->next_arrival += (double)turns;
}

/* No row spans an event, so its requests all have the same odds. */
static bool advance(void *context, uint64_t from, uint64_t to, uint64_t speed, kk_totals *totals) {
    fake_engine *engine = context;
    const fate odds = fate_at(&engine->as, from);
    engine->totals.turn += (to - from + speed - 1) / speed;
    while (engine->next_arrival < (double)engine->totals.turn) {
        serve(engine, (uint64_t)engine->next_arrival, odds);
        engine->next_arrival += GAP / engine->as.traffic;
    }
    *totals = engine->totals;
    return true;
}

static kapasite_status run_once(const void *context, kk_run *run) {
    static const kk_controls controls = {.lead_in = lead_in, .advance = advance};
    fake *model = ((const setup *)context)->model;
    fake_engine engine = {setup_of(model, run->variant), run,
                          .random = 0x9E3779B97F4A7C15 * (run->number + 1)};
    const fate odds = fate_at(&engine.as, 0);
    run->watches[0].next = &run->watches[1];
    kk_drive(run, 0, &controls, &engine);
    run->is_deadlocked = odds.is_deadlocked;
    if (run->figures != NULL) {
        const kk_pool_summary summary = {.turn = run->turns,
                                         .turns = run->turns,
                                         .requests = (uint64_t)engine.totals.attempts,
                                         .attempts = (uint64_t)engine.totals.attempts,
                                         .succeeded = (uint64_t)engine.totals.succeeded,
                                         .failed = (uint64_t)engine.totals.failed};
        kk_figures_set(run->figures, &summary);
    }
    model->runs++;
    model->requests += (uint64_t)engine.totals.attempts;
    model->fewest_workers_run = fmin(model->fewest_workers_run, engine.as.workers[0]);
    return odds.is_out_of_memory ? KAPASITE_ERR_NO_MEMORY : KAPASITE_OK;
}

kapasite_status ask_fake(fake *model, uint32_t asked, kk_service_report **out) {
    static const uint32_t no_parts[KK_PART_CACHE + 1] = {0};
    kk_service_target targets[2] = {model->target};
    targets[0].limit = LIMIT;
    require(kk_target_complete(targets).text == NULL);
    targets[1] = kk_watch_on_failures(KK_PART_SERVICE, 0, targets[0].max_failed_share);
    model->pools += model->pools == 0;
    model->fewest_workers_run = INFINITY;
    model->options.struct_size = sizeof model->options;

    kk_study_options options;
    require(kk_study_options_read(&options, &model->options, (kk_length){0}).text == NULL);
    const kapasite_allocator allocator = kapasite_allocator_or_default(NULL);
    kk_question question = {.study = kk_study_start(&options, (kk_length){0}, &allocator)};
    setup now = {.model = model};
    question.study.subject = (kk_subject){.model = &now,
                                          .pools = model->pools,
                                          .groups = 1,
                                          .figure_count = KK_SUMMARY_FIGURES,
                                          .targets = targets,
                                          .target_count = 1,
                                          .watch_count = 2,
                                          .second = 1000,
                                          .has_incidents = model->incident_until != 0,
                                          .begin = begin,
                                          .apply = apply,
                                          .weigh = weigh,
                                          .delay = delay,
                                          .visits = visit_every_pool,
                                          .formula = no_formula,
                                          .run = run_once};
    kk_events events = {0};
    if (model->incident_until != 0) {
        kk_add_events(&question.study, &events, 0, model->incident_at, model->incident_until);
    }
    kk_set_events(&question.study, &events);

    kk_dimension dimensions[MOST_POOLS];
    for (uint32_t id = 1; id <= model->pools; id++) {
        dimensions[id - 1] =
            (kk_dimension){.pool = id,
                           .most = model->most_workers != 0 ? model->most_workers : KK_MAX_COUNT,
                           .cost = 1};
    }
    kk_open_report(&question, no_parts);
    kk_answer_question(&question, asked, dimensions, model->pools);
    return kk_close_report(&question, out);
}
