#include "fit/result/fitted.h"

#include "core/assert.h"
#include "fit/result/naming.h"

#include <math.h>

#define LONGEST_BURST 10.0 /* seconds */
#define NEGLIGIBLE_SPREAD 0.02
#define NEGLIGIBLE_LOAD 0.005

bool kk_fitted_note(kk_fitted *fitted, kapasite_status status) {
    if (fitted->status == KAPASITE_OK) {
        fitted->status = status;
    }
    return fitted->status == KAPASITE_OK;
}

void kk_describe_pool(kk_fitted_pool *pool, const kk_fitted_queue *queue) {
    const kk_text name = pool->facts.name;
    const uint32_t flags = pool->facts.flags;
    pool->facts = kk_queue_findings(queue, &pool->inflation);
    pool->facts.name = name;
    pool->facts.flags |= flags;
    pool->settings.workers = queue->workers != 0 ? queue->workers : pool->facts.workers;
    if (pool->settings.per == 0) {
        pool->settings.replicas = kk_count_replicas(queue, &pool->settings.balance);
    }
}

uint32_t kk_fitted_add_operation(kk_fitted *fitted, kk_text name, uint32_t pool,
                                 const kk_times *times, double measured_sum) {
    KAPASITE_ASSERT(times->weight > 0);
    const kk_fitted_operation added = {
        .facts = {.pool = pool,
                  .name = name,
                  .count = (uint64_t)round(fmin(times->count, 0x1p63)),
                  .measured_mean = measured_sum / times->weight,
                  .mean = kk_times_mean(times),
                  .deviation = sqrt(kk_times_variance(times))}};
    return KAPASITE_APPEND(fitted->arena, fitted->operations, added)
               ? (uint32_t)fitted->operations.count
               : 0;
}

bool kk_failures_differ(const kk_times *successes, const kk_times *failures) {
    if (successes->weight == 0 || failures->weight == 0) {
        return false;
    }
    const double gap = fabs(kk_times_mean(failures) - kk_times_mean(successes));
    const double error =
        sqrt(kk_times_variance(successes) * (1 / successes->count + 1 / failures->count));
    return gap > 2 * error && gap * failures->weight > NEGLIGIBLE_LOAD * successes->sum;
}

void kk_make_failure_part(kk_fitted *fitted, uint32_t endpoint, uint32_t part) {
    kk_fitted_operation *failure = kk_fitted_at(fitted, part);
    failure->facts.flags |= KK_FIT_OPERATION_PART;
    failure->facts.pool = 0;
    failure->facts.failed_share = 1;
    failure->owner = endpoint;
    failure->suffix = "failure";
    kk_fitted_at(fitted, endpoint)->failure = part;
}

/* ---- The service ---- */

static uint64_t turn_at(double seconds) {
    return (uint64_t)fmin(seconds * KK_FITTED_SECOND + 0.5, (double)KK_MAX_TURNS - 1);
}

static double rate_in_turns(double rate) {
    return rate > 0 ? fmin(fmax(rate / KK_FITTED_SECOND, 0x1p-48), KK_MAX_RATE) : 0;
}

static void add_pools(const kk_fitted *fitted) {
    for (size_t i = 0; i < fitted->pools.count; i++) {
        kk_service_pool pool = fitted->pools.items[i].settings;
        pool.struct_size = sizeof pool;
        pool.flags |= KK_SERVICE_POOL_WORK_SHARE;
        kk_name_pool(fitted->service, kk_service_add_pool(fitted->service, &pool),
                     fitted->pools.items[i].facts.name);
    }
    for (size_t i = 0; i < fitted->spells.count; i++) {
        const kk_spell *spell = &fitted->spells.items[i];
        kk_service_change change = {.struct_size = sizeof change,
                                    .kind = KK_SERVICE_SLOW,
                                    .target = spell->pool,
                                    .time = turn_at(kk_model_time(fitted->arrivals, spell->from)),
                                    .until = turn_at(kk_model_time(fitted->arrivals, spell->until)),
                                    .value = spell->slowness};
        if (change.until > change.time) {
            kk_service_add_change(fitted->service, &change);
        }
    }
}

static void add_operation(kk_fitted *fitted, uint32_t id) {
    const kk_fitted_operation *found = kk_fitted_at(fitted, id);
    const kk_service_operation operation = {.struct_size = sizeof operation,
                                            .pool = found->facts.pool,
                                            .fails = found->failure == 0 ? found->facts.failed_share
                                                                         : 0};
    if (kk_service_add_operation(fitted->service, &operation) == 0) {
        return;
    }
    if (found->owner != 0) {
        KAPASITE_ASSERT(found->owner < id);
        kk_claim_name(fitted->service, KK_PART_OPERATION, id,
                      kk_service_name(fitted->service, KK_PART_OPERATION, found->owner),
                      found->suffix);
    } else {
        /* The name of a call often leaves out whom it calls: "GET", or "SELECT". */
        const bool is_alone = fitted->operations.count == 1 && *found->facts.name.data == '*';
        kk_name_part(fitted->service, KK_PART_OPERATION, id,
                     kk_is_endpoint(found) ? 0 : found->facts.pool,
                     is_alone ? (kk_text){"all", 3} : found->facts.name);
    }
    const bool is_other_probes = found->weights[KK_OBSERVED] == 0 && found->facts.name.size == 1;
    if (kk_is_endpoint(found) && found->facts.name.size > 0 && !is_other_probes) {
        kk_service_add_route(fitted->service, id, found->facts.name.data);
    }
    if (found->failure != 0) {
        kk_add_call_step(fitted, id,
                         (kk_service_step){.kind = KK_STEP_CALL, .operation = found->failure}, 1,
                         found->facts.failed_share);
    }
}

/* After the last block the rate is the mean again. A study takes the first rate to have held for
 * ever, so a curve that begins with a burst has an instant of the mean before it. */
static bool add_curve(const kk_fitted *fitted, uint32_t traffic, double rate) {
    const kk_block *blocks = fitted->arrivals->blocks.items;
    const size_t count = fitted->arrivals->blocks.count;
    kk_rate_point *curve = kapasite_arena_take(fitted->arena, 2 * count + 3, sizeof *curve);
    if (curve == NULL) {
        return false;
    }
    double weight = 0;
    for (size_t i = 0; i < count; i++) {
        weight += blocks[i].sum;
    }
    const uint64_t lead = blocks[0].until < LONGEST_BURST ? 1 : 0;
    size_t points = 0;
    if (lead != 0) {
        curve[points++] = (kk_rate_point){0, rate_in_turns(rate)};
        curve[points++] = (kk_rate_point){lead, rate_in_turns(rate)};
    }
    for (size_t i = 0; i < count; i++) {
        const double length = blocks[i].until - blocks[i].from;
        const double level =
            rate_in_turns(rate * blocks[i].sum / weight * blocks[count - 1].until / length);
        curve[points++] = (kk_rate_point){kapasite_max(turn_at(blocks[i].from), lead), level};
        curve[points++] = (kk_rate_point){turn_at(blocks[i].until), level};
    }
    curve[points] = (kk_rate_point){curve[points - 1].time, rate_in_turns(rate)};
    kk_service_set_curve(fitted->service, traffic, curve, points + 1);
    kapasite_arena_give_back(fitted->arena, curve);
    return true;
}

static double weight_of_traffic(const kk_fitted *fitted, kk_fitted_traffic which) {
    double weight = 0;
    for (size_t i = 0; i < fitted->operations.count; i++) {
        weight += fitted->operations.items[i].weights[which];
    }
    return weight;
}

/* Also fills in each operation's share of it. */
static bool add_traffic(kk_fitted *fitted, kk_fitted_traffic which) {
    static const char *const names[] = {"observed", "background", "probes"};
    const double weight = weight_of_traffic(fitted, which);
    kk_mix_entry *mix = kapasite_arena_take(fitted->arena, fitted->operations.count, sizeof *mix);
    kk_service_traffic traffic = {.struct_size = sizeof traffic,
                                  .flags = which == KK_PROBES ? KK_SERVICE_TRAFFIC_PROBE : 0,
                                  .mix = mix};
    for (uint32_t id = 1; mix != NULL && id <= fitted->operations.count; id++) {
        kk_fitted_operation *operation = kk_fitted_at(fitted, id);
        double *shares[] = {&operation->facts.share, &operation->facts.background_share,
                            &operation->facts.probe_share};
        if (operation->weights[which] > 0) {
            *shares[which] = operation->weights[which] / weight;
            mix[traffic.mix_count++] = (kk_mix_entry){.operation = id, .weight = *shares[which]};
        }
    }
    kk_fit_summary *summary = &fitted->summary;
    const double ratio = weight / weight_of_traffic(fitted, KK_OBSERVED);
    double *rates[] = {&summary->rate, &summary->background_rate, &summary->probe_rate};
    *rates[which] = summary->rate * ratio;
    const double rate = summary->rate > 0 ? *rates[which] : ratio;
    traffic.rate = rate_in_turns(rate);
    const uint32_t id =
        traffic.mix_count > 0 ? kk_service_add_traffic(fitted->service, &traffic) : 0;
    kk_service_set_name(fitted->service, KK_PART_TRAFFIC, id, names[which]);
    kapasite_arena_give_back(fitted->arena, mix);
    const bool has_curve = id != 0 && which == KK_OBSERVED && fitted->arrivals->blocks.count > 0;
    return mix != NULL && (!has_curve || add_curve(fitted, id, rate));
}

bool kk_start_service(kk_fitted *fitted) {
    kk_service_destroy(fitted->service);
    if (!kk_fitted_note(fitted, kk_service_create(&fitted->arena->allocator, &fitted->service))) {
        return false;
    }
    kk_service_set(fitted->service, KK_PART_SERVICE, 0, "second", KK_FITTED_SECOND);
    add_pools(fitted);
    for (uint32_t id = 1; id <= fitted->operations.count; id++) {
        add_operation(fitted, id);
    }
    return add_traffic(fitted, KK_OBSERVED) && add_traffic(fitted, KK_BACKGROUND) &&
           add_traffic(fitted, KK_PROBES) &&
           kk_fitted_note(fitted, fitted->service->refusal.fault.status);
}

bool kk_is_as_good_as_fixed(const kk_fitted *fitted, uint32_t operation, const kk_times *times) {
    return sqrt(kk_times_variance(times)) <=
           NEGLIGIBLE_SPREAD * kk_fitted_at(fitted, operation)->facts.mean;
}

bool kk_add_time_step(kk_fitted *fitted, uint32_t operation, uint32_t kind, kk_times *times,
                      bool is_recorded) {
    kk_service_step step = {.struct_size = sizeof step, .kind = kind};
    double *samples = NULL;
    if (is_recorded || kk_is_as_good_as_fixed(fitted, operation, times)) {
        step.duration.mean = fmin(kk_times_mean(times) * KK_FITTED_SECOND, (double)KK_MAX_TURNS);
    } else {
        /* Slices of equal weight are the times themselves only if those weigh the same. */
        const bool is_weighted =
            fabs(times->list.items[0].weight * times->count / times->weight - 1) > 1e-6;
        const size_t count = (size_t)fmin(is_weighted ? (double)INFINITY : ceil(times->count),
                                          KK_MOST_FITTED_SAMPLES);
        samples = kapasite_arena_take_unzeroed(fitted->arena, count, sizeof *samples);
        if (samples == NULL || !KK_SORT_LIST(fitted->arena, times->list)) {
            return false;
        }
        kk_times_slice(times, samples, count);
        for (size_t i = 0; i < count; i++) {
            samples[i] = fmin(samples[i] * KK_FITTED_SECOND, (double)KK_MAX_TURNS);
        }
        step.duration =
            (kk_duration){.shape = KK_DURATION_SAMPLES, .samples = samples, .sample_count = count};
    }
    kk_service_add_step(fitted->service, operation, &step);
    kapasite_arena_give_back(fitted->arena, samples);
    return kk_fitted_note(fitted, fitted->service->refusal.fault.status);
}

void kk_add_call_step(kk_fitted *fitted, uint32_t operation, kk_service_step step, double times,
                      double chance) {
    const bool is_sure = chance > 1 - 1e-9;
    kk_call_options options = {.struct_size = sizeof options,
                               .flags = is_sure ? 0 : KK_CALL_CHANCE,
                               .times = fmax(times, 1),
                               .chance = is_sure ? 0 : chance};
    if (step.operation != 0 && kk_fitted_at(fitted, step.operation)->detached > 0) {
        options.flags |= KK_CALL_OPTIONAL;
        options.timeout.mean = 1;
    }
    step.struct_size = sizeof step;
    step.options = step.operation != 0 ? &options : NULL;
    kk_service_add_step(fitted->service, operation, &step);
}
