#include "study/outlook.h"

#include "core/elementary.h"
#include "sim/times.h"
#include "study/erlang.h"

#include <math.h>

enum {
    MOST_PROBES = 16
};

/* With fewer memories in a run, its p99 is so biased that ten runs' interval misses the truth. */
static const double memories_in_span = 400, memories_in_warmup = 8;
static const double rounds_in_span = 10, rounds_in_warmup = 2;
/* With fewer requests past it, a run's quantile is little more than its maximum. */
static const double requests_past_quantile = 10;
static const double collapse_margin = 1.5;
static const double negligible_waiting = 0.002, rounding = 1e-9;

/* Only clockwork can run at exactly its capacity. */
static double vetoed_up_to(const kk_load *load, const kk_demand *demand) {
    return load->offered * (kk_variability_at(load, demand) > 0 ? 1 + rounding : 1 - rounding);
}

double kk_least_capacity(const kk_load *load, const kk_demand *demand) {
    return load->is_shed || load->is_closed ? 1 : floor(vetoed_up_to(load, demand)) + 1;
}

/* How many draws it takes until those not yet seen hold only about 1% of the `power`th moment, if
 * the duration is lognormal. */
static double draws_to_see_tail(kk_profile duration, double power) {
    const double sigma = sqrt(kapasite_log(1 + kk_variability_of(duration)));
    return 1 / kapasite_normal_tail(fmin(power * sigma + 2.3, 30));
}

/* In arrivals. A bounded queue forgets once it has crossed its room, by drift or by chance. */
static double queue_memory(const kk_load *load, double fullness, double variability) {
    const double slack = fmax(fabs(1 - fullness), rounding);
    const double unbounded = variability / (slack * slack);
    return load->is_shed ? fmin(unbounded, load->room * load->room / fmax(4 * variability, 1))
                         : unbounded;
}

static void heed_queue(kk_outlook *outlook, const kk_load *load, double fullness) {
    const bool is_rate = load->hold.mean == 0;
    const double servers = is_rate ? 1 : load->capacity;
    if (kk_erlang_c(fullness * servers, servers) < negligible_waiting) {
        return;
    }
    const double gap = (is_rate ? 1 : load->hold.mean) / load->offered;
    const double variability = kk_variability_at(load, &outlook->demand);
    const double memory = gap * queue_memory(load, fullness, variability);
    const double filling =
        fullness > 1 ? gap * load->room * fmin(fullness / (fullness - 1), load->room) : 0;
    outlook->has_queue = true;
    outlook->warmup = fmax(outlook->warmup, memories_in_warmup * memory + 2 * filling);
    outlook->span = fmax(outlook->span, memories_in_span * memory);
    if (!load->is_shed) {
        /* A long wait takes as many long holds at once as there are servers to spare. */
        const double spare = fmax(ceil(servers * (1 - fullness)), 1);
        outlook->tail_span =
            fmax(outlook->tail_span, gap * draws_to_see_tail(load->hold, 1 + 1 / spare));
    }
}

static void heed_load(kk_outlook *outlook, const kk_load *load, double measured) {
    const bool fits = vetoed_up_to(load, &outlook->demand) < load->capacity;
    outlook->load = fmax(outlook->load, kk_fullness_of(load));
    if (load->is_closed) {
        return;
    }
    outlook->is_surely_steady = outlook->is_surely_steady && fits;
    outlook->is_over_capacity = outlook->is_over_capacity || !(fits || load->is_shed);
    heed_queue(outlook, load, fmax(kk_fullness_of(load), fmin(measured, 0.999)));
}

static void heed_traffic(kk_outlook *outlook, const kk_demand *demand) {
    outlook->cost_per_turn = fmax(outlook->cost_per_turn, demand->request_rate * demand->cost);
    outlook->attempts_per_turn =
        fmax(outlook->attempts_per_turn, demand->request_rate * demand->attempts);
}

static void probe_schedule(kk_outlook *outlook, kk_study *study) {
    const kk_subject *subject = &study->subject;
    const kk_demand first = kk_study_weigh(study, outlook->variant, 0);
    heed_traffic(outlook, &first);
    for (size_t i = 0; i < subject->event_count; i += 1 + subject->event_count / MOST_PROBES) {
        const kk_event event = subject->event(subject->model, i);
        if (!event.is_upset && event.at < study->story.settled) {
            const kk_demand then = kk_study_weigh(study, outlook->variant, event.at);
            heed_traffic(outlook, &then);
        }
    }
}

/* In order of arrival, a request that starts at time t has waited t (1 - 1 / load). */
static double time_to_collapse(const kk_study *study, const kk_outlook *outlook) {
    if (!outlook->is_over_capacity || outlook->demand.is_lifo || study->story.has_events) {
        return 0;
    }
    return collapse_margin * outlook->demand.timeout / fmax(1 - 1 / outlook->load, rounding);
}

static kk_outlook look(kk_study *study, kk_variant variant, bool has_runs) {
    kk_outlook outlook = {.variant = variant};
    if (study->story.settled != 0) {
        probe_schedule(&outlook, study);
    }
    const kk_demand demand = outlook.demand = kk_study_weigh(study, variant, study->story.settled);
    heed_traffic(&outlook, &demand);
    outlook.is_surely_steady = demand.loads_suffice;
    for (size_t limit = 0; limit < study->subject.limit_count; limit++) {
        const kk_load *load = &study->loads[limit];
        if (load->capacity > 0 && load->offered > 0) {
            heed_load(&outlook, load,
                      has_runs && !demand.loads_suffice ? kk_usage_of(study, limit).share : 0);
        }
    }
    outlook.collapse = time_to_collapse(study, &outlook);
    outlook.fill = demand.request.reach + rounds_in_warmup * demand.memory + outlook.collapse;
    outlook.warmup = fmax(outlook.warmup, outlook.fill);
    outlook.span = fmax(outlook.span, rounds_in_span * fmax(demand.request.mean, demand.memory));
    if (demand.request_rate > 0) {
        outlook.tail_span =
            fmax(outlook.tail_span, draws_to_see_tail(demand.request, 1) / demand.request_rate);
    }
    outlook.target_span = kk_ratio(requests_past_quantile, demand.deciding_rate);
    outlook.tail_span = fmax(outlook.tail_span, outlook.target_span * (double)study->options.runs);
    return outlook;
}

kk_outlook kk_outlook_of(kk_study *study, kk_variant variant) {
    return look(study, variant, false);
}

kk_outlook kk_outlook_in_hindsight(kk_study *study) {
    return look(study, study->batch.order.variant, true);
}

size_t kk_highest_of(const double *values, size_t count, size_t *indexes, size_t most) {
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i] < 0) {
            continue;
        }
        size_t place = listed;
        listed += listed < most;
        for (; place > 0 && values[i] > values[indexes[place - 1]]; place--) {
            if (place < most) {
                indexes[place] = indexes[place - 1];
            }
        }
        if (place < most) {
            indexes[place] = i;
        }
    }
    return listed;
}
