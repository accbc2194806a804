#include "study/allocation.h"

#include "core/elementary.h"
#include "sim/figures.h"

#include <string.h>

enum {
    PRICING_STEPS = 24,
    NESTING_PASSES = 4
};

/* So that a pool that no target seems to wait for still grows on the highest rungs. */
static const double least_visits = 1e-4;

static double visits_at(const kk_study *study, size_t target, uint32_t pool) {
    return study->visits[target * study->subject.pools + pool - 1];
}

/* The share of a target's slack that a queue takes. The last target is that few requests fail. */
static double harm_of(const kk_study *study, size_t index, uint32_t pool, const kk_load *load) {
    const kk_subject *subject = &study->subject;
    if (load->capacity == 0) {
        return 0;
    }
    if (index == subject->target_count) {
        return kk_wait_at(load, 0).loss / fmax(subject->targets[0].max_failed_share, 1e-6);
    }
    const kk_service_target *target = &subject->targets[index];
    const double visits = visits_at(study, index, pool);
    if (visits == 0 && index != 0) {
        return 0;
    }
    const kk_wait wait = kk_wait_at(load, target->limit);
    const double added = kk_added_by(&wait, target, &study->unhindered[index], target->limit);
    return fmax(visits, least_visits) *
           fmin(added / kk_slack_of(target, &study->unhindered[index]), 1e9);
}

/* Waits that are each harmless add up where there are many. */
static double drag_of(const kk_study *study, size_t index, uint32_t pool, double mean_wait) {
    if (index == study->subject.target_count || kk_is_on_mean(&study->subject.targets[index])) {
        return 0;
    }
    return visits_at(study, index, pool) * mean_wait / study->subject.targets[index].limit;
}

static kk_load with_size(kk_load load, const kk_dimension *dimension, size_t kind, int64_t size) {
    if (dimension == NULL) {
        return load;
    }
    if (dimension->setting == KK_SIZE_WORKERS) {
        load.capacity = kind == KK_LIMIT_WORKERS ? (double)size : load.capacity;
    } else if (dimension->setting != KK_SIZE_AUTOSCALE_TARGET) {
        load.replicas = load.most_replicas = (double)size;
    }
    return load;
}

/* What a pool does at some size. */
typedef struct toll {
    double worst;  /* the most of any one target's slack that it takes */
    double priced; /* what that, and the workers that its queue holds up, are worth */
    kk_profile wait;
    bool overflows;
} toll;

/* Adds each target's harm to `harms`, unless that is NULL. */
static toll toll_of(const kk_allocation *a, uint32_t pool, const kk_dimension *dimension,
                    int64_t size, double shift, double *harms) {
    const kk_study *study = a->study;
    toll sum = {0};
    for (kk_limit_kind kind = KK_LIMIT_WORKERS; kind < KK_LIMIT_KINDS; kind++) {
        const kk_load load = with_size(a->loads[kk_limit_of(pool, kind)], dimension, kind, size);
        if (load.capacity == 0 || load.offered == 0) {
            continue;
        }
        const kk_wait wait = kk_wait_at(&load, 0);
        const double mean = fmin(kk_mean_wait(&wait), 100 * load.hold.mean);
        sum.overflows =
            sum.overflows ||
            (isinf(wait.least) && (dimension == NULL || dimension->setting != KK_SIZE_WORKERS ||
                                   kind == KK_LIMIT_WORKERS));
        sum.wait = kk_profile_sum(
            sum.wait, (kk_profile){mean, fmin(2 * wait.scale, 100 * load.hold.mean) * mean, 0});
        if (dimension != NULL && dimension->setting == KK_SIZE_WORKERS) {
            sum.priced += 2 * load.depth * mean * load.offered / load.hold.mean / load.replicas *
                          dimension->cost;
        }
        for (size_t i = 0; i <= study->subject.target_count; i++) {
            const double harm = harm_of(study, i, pool, &load),
                         all = harm + drag_of(study, i, pool, mean);
            const bool is_own = dimension != NULL &&
                                (dimension->setting != KK_SIZE_WORKERS || kind == KK_LIMIT_WORKERS);
            sum.worst = is_own ? fmax(sum.worst, harm) : sum.worst;
            sum.priced += all > 0 ? all * kapasite_exp(a->prices[i] + shift) : 0;
            if (harms != NULL) {
                harms[i] += dimension != NULL ? all : 0;
            }
        }
    }
    return sum;
}

/* Alone, a pool may take all of a target's slack. Among others it stops where one more is not worth
 * its cost. Far short of that every size is as bad as the next, so the test only counts near the
 * slack. */
static bool is_enough(const kk_allocation *a, const kk_dimension *dimension, int64_t size,
                      double shift) {
    const toll here = toll_of(a, dimension->pool, dimension, size, shift, NULL);
    if (here.overflows || here.worst > (a->count == 1 ? 1 : 4)) {
        return false;
    }
    return a->count == 1 ||
           here.priced - toll_of(a, dimension->pool, dimension, size + 1, shift, NULL).priced <=
               dimension->cost;
}

/* It strides out from the size that the dimension has, which is seldom far off. */
static int64_t size_at_price(const kk_allocation *a, const kk_dimension *dimension, double shift) {
    if (dimension->setting == KK_SIZE_AUTOSCALE_TARGET) {
        return (int64_t)fmin(fmax(dimension->usual + 4 * shift, 1), (double)dimension->most);
    }
    int64_t too_few = dimension->least - 1, enough = dimension->most;
    for (int64_t size = dimension->size, stride = 1; enough - too_few > 1; stride *= 2) {
        if (size <= too_few || size >= enough) {
            size = too_few + (enough - too_few) / 2;
            stride = enough - too_few;
        }
        const bool is_so = is_enough(a, dimension, size, shift);
        *(is_so ? &enough : &too_few) = size;
        size += is_so ? -stride : stride;
    }
    return enough;
}

/* A worker is held while its calls wait, so each pass carries the waits one pool further up. */
static void allocate_once(kk_allocation *a, double shift, double *harms) {
    const kk_subject *subject = &a->study->subject;
    for (uint32_t pool = 1; pool <= subject->pools; pool++) {
        a->waits[pool - 1] = toll_of(a, pool, NULL, 0, shift, NULL).wait;
    }
    for (kk_dimension *each = a->dimensions; each < a->dimensions + a->count; each++) {
        each->size = size_at_price(a, each, shift);
        a->waits[each->pool - 1] = toll_of(a, each->pool, each, each->size, shift, harms).wait;
    }
    memset(a->delayed, 0, kk_limits_in(subject) * sizeof *a->delayed);
    subject->delay(subject->model, a->waits, a->delayed);
    for (size_t limit = 0; limit < kk_limits_in(subject); limit++) {
        const double before = a->unhindered[limit].hold.mean;
        kk_load *load = &a->loads[limit];
        *load = a->estimate->limits[limit].busiest;
        if (before > 0 && a->delayed[limit].hold.mean > before && load->round == 0) {
            const double growth = a->delayed[limit].hold.mean / before;
            load->offered *= growth;
            load->hold = kk_profile_scaled(a->delayed[limit].hold, load->hold.mean / before);
        }
    }
}

/* The subject has been weighed for other variants since. */
static void take_up_model(kk_allocation *a) {
    a->walk = kk_walk_start(a->study, a->variant);
    kk_weigh_between(&a->walk, a->estimate->busiest_time, a->estimate->busiest_time, a->unhindered);
}

/* Each price moves by ever smaller steps, up while its target's slack is overdrawn, and else down.
 */
static void set_prices(kk_allocation *a) {
    const size_t count = a->study->subject.target_count + 1;
    double *harms = kapasite_arena_take(&a->study->arena, count, sizeof *harms);
    double step = 4;
    for (int i = 0; harms != NULL && i < PRICING_STEPS; i++) {
        memset(harms, 0, count * sizeof *harms);
        allocate_once(a, 0, harms);
        for (size_t target = 0; target < count; target++) {
            a->prices[target] += harms[target] > 1 ? step : -step;
        }
        step *= 0.8;
    }
}

static int64_t least_size_of(const kk_dimension *dimension, const kk_estimate *estimate) {
    int64_t least = 1;
    for (kk_limit_kind kind = KK_LIMIT_WORKERS;
         dimension->setting <= KK_SIZE_REPLICAS && kind < KK_LIMIT_KINDS; kind++) {
        const kk_load *load = &estimate->limits[kk_limit_of(dimension->pool, kind)].last;
        const bool is_workers = dimension->setting == KK_SIZE_WORKERS;
        if (is_workers ? kind == KK_LIMIT_WORKERS : load->capacity > 0) {
            const double needed = load->sure / (is_workers ? load->most_replicas : load->capacity);
            int64_t size = (int64_t)fmax(fmin(floor(needed), (double)dimension->most), 1);
            const kk_load sized = with_size(*load, dimension, kind, size);
            size += kk_is_too_much(&sized, load->sure);
            least = size > least ? size : least;
        }
    }
    return least < dimension->most ? least : dimension->most;
}

kk_allocation kk_allocation_start(kk_study *study, kk_variant variant, const kk_estimate *estimate,
                                  kk_dimension *dimensions, size_t count) {
    kapasite_arena *arena = &study->arena;
    const size_t limits = kk_limits_in(&study->subject);
    kk_allocation a = {.study = study,
                       .dimensions = dimensions,
                       .count = count,
                       .variant = variant,
                       .estimate = estimate};
    a.loads = kapasite_arena_take(arena, limits, sizeof *a.loads);
    a.unhindered = kapasite_arena_take(arena, limits, sizeof *a.unhindered);
    a.delayed = kapasite_arena_take(arena, limits, sizeof *a.delayed);
    a.waits = kapasite_arena_take(arena, study->subject.pools, sizeof *a.waits);
    a.prices = kapasite_arena_take(arena, study->subject.target_count + 1, sizeof *a.prices);
    if (!kk_study_ok(study)) {
        return a;
    }
    for (size_t limit = 0; limit < limits; limit++) {
        a.loads[limit] = estimate->limits[limit].busiest;
    }
    for (size_t i = 0; i < count; i++) {
        dimensions[i].size = dimensions[i].least = least_size_of(&dimensions[i], estimate);
    }
    take_up_model(&a);
    if (count > 1) {
        set_prices(&a);
    }
    return a;
}

void kk_allocate_on_rung(kk_allocation *allocation, int64_t rung) {
    const int64_t priced = rung < KK_LAST_PRICED_RUNG ? rung : KK_LAST_PRICED_RUNG;
    const double growth = kapasite_exp((double)(rung - priced) / KK_RUNGS_IN_FOLD);
    take_up_model(allocation);
    for (size_t limit = 0; limit < kk_limits_in(&allocation->study->subject); limit++) {
        allocation->loads[limit] = allocation->estimate->limits[limit].busiest;
    }
    for (int pass = 0; pass < NESTING_PASSES * (allocation->count > 1 ? 2 : 1); pass++) {
        allocate_once(allocation, (double)priced / KK_RUNGS_IN_FOLD, NULL);
    }
    for (size_t i = 0; i < allocation->count; i++) {
        kk_dimension *dimension = &allocation->dimensions[i];
        dimension->size = (int64_t)fmin((double)dimension->size * growth, (double)dimension->most);
    }
}

int64_t kk_cheapest_rung(kk_allocation *allocation) {
    int64_t cheapest = 0;
    double least = (double)INFINITY;
    for (int64_t rung = INT64_C(4) * KK_RUNGS_IN_FOLD; rung >= KK_LOWEST_RUNG;
         rung -= KK_RUNGS_IN_FOLD / 2) {
        double cost = 0;
        kk_allocate_on_rung(allocation, rung);
        for (size_t i = 0; i < allocation->count; i++) {
            cost += allocation->dimensions[i].cost * (double)allocation->dimensions[i].size;
        }
        if (cost < 0.98 * least) {
            cheapest = rung;
            least = cost;
        }
    }
    return cheapest;
}

double kk_cost_of_one_fewer(kk_allocation *allocation, size_t dimension, size_t *target) {
    const kk_dimension *about = &allocation->dimensions[dimension];
    double most = 0;
    *target = 0;
    for (size_t i = 0; i < allocation->study->subject.target_count; i++) {
        double loss = 0;
        for (kk_limit_kind kind = KK_LIMIT_WORKERS; kind < KK_LIMIT_KINDS; kind++) {
            const kk_load *load = &allocation->loads[kk_limit_of(about->pool, kind)];
            const kk_load now = with_size(*load, about, kind, about->size);
            const kk_load fewer = with_size(*load, about, kind, about->size - 1);
            loss += harm_of(allocation->study, i, about->pool, &fewer) -
                    harm_of(allocation->study, i, about->pool, &now);
        }
        *target = loss > most ? i : *target;
        most = fmax(most, loss);
    }
    return most;
}

static bool is_bearable(const kk_study *study, const kk_estimate *estimate, double factor) {
    for (size_t i = 0; i <= study->subject.target_count; i++) {
        double harm = 0;
        for (size_t limit = 0; limit < kk_limits_in(&study->subject); limit++) {
            kk_load load = estimate->limits[limit].busiest;
            load.offered *= factor;
            load.brief *= factor;
            load.replicas = load.most_replicas;
            harm += load.round == 0 && isinf(load.room) && kk_fullness_of(&load) >= 1
                        ? 2
                        : harm_of(study, i, kk_pool_of_limit(limit), &load);
        }
        if (harm > 1) {
            return false;
        }
    }
    return true;
}

double kk_guess_traffic(kk_study *study, const kk_estimate *estimate) {
    double low = 1.0 / 16 / estimate->peak_load, high = 1024 / estimate->peak_load;
    for (int step = 0; step < 16; step++) {
        const double middle = sqrt(low * high);
        *(is_bearable(study, estimate, middle) ? &low : &high) = middle;
    }
    return low;
}
