#include "study/queueing.h"

#include "core/elementary.h"
#include "sim/figures.h"

#include <math.h>

static const double rounding = 1e-9;

static double decay(double exponent) {
    return exponent < 700 ? kapasite_exp(-fmax(exponent, -700)) : 0;
}

static double variability_at(const kk_load *load) {
    return load->irregularity + kk_variability_of(load->hold);
}

bool kk_is_too_much(const kk_load *load, double offered) {
    const double margin = variability_at(load) > 0 ? 1 + rounding : 1 - rounding;
    return load->capacity > 0 && offered * margin >= load->capacity * load->most_replicas;
}

/* The chance that all servers are busy where nobody may wait. 1 / B is the sum over k of
 * c (c - 1) ... (c - k + 1) / load^k, whose terms rise, and then fall. */
static double erlang_b(double load, double servers) {
    double sum = 1, term = 1;
    for (uint64_t k = 0; (double)k < servers && term > sum * 1e-17; k++) {
        term *= (servers - (double)k) / load;
        sum += term;
        if (sum > 1e30) {
            return 0;
        }
    }
    return 1 / sum;
}

/* One replica's queue, or that of them all. */
typedef struct station {
    double load, servers, room;
    double hold, hold_variability, irregularity;
} station;

/* Regular arrivals keep the servers in use nearer their mean, which acts as more to spare. */
static double chance_of_full(const station *s) {
    const double peakedness = 1 + (s->irregularity - 1) / (1 + s->hold_variability);
    const double spare = (s->servers - s->load) / sqrt(fmax(peakedness, rounding));
    return erlang_b(s->load, spare > 0 ? s->load + spare : s->servers);
}

/* A queue at load r forgets where it was in about v / (1 - r)^2 arrivals, where v is the sum of the
 * squared coefficients of variation of its arrivals and holds. */
static kk_wait endless_queue(const station *s) {
    const double spare = s->servers - s->load, full = chance_of_full(s);
    const double scale = s->hold * (s->irregularity + s->hold_variability) / 2 / spare;
    return (kk_wait){.chance = full / (1 - s->load / s->servers * (1 - full)),
                     .scale = scale,
                     .memory = 2 * scale * s->servers / spare};
}

/* The M/M/c/K queue, with its room scaled by the variability. Past its capacity it stays nearly
 * full. It forgets once it has crossed its room, by drift or by chance. */
static kk_wait bounded_queue(const station *s) {
    const double variability = fmax(s->irregularity + s->hold_variability, rounding);
    const double drift = kapasite_log(s->load / s->servers), full = chance_of_full(s);
    const double places = s->room * 2 / variability, at_top = decay(-fmin(drift * places, 300));
    const double ratio = s->load / s->servers;
    const double below_top = fabs(drift) > rounding ? (1 - at_top) / (1 - ratio) : places;
    const double all = 1 + full * ratio * below_top;
    const double longest = s->room * s->hold / s->servers;
    const double spread = s->hold * variability / 2 / fmax(fabs(s->servers - s->load), rounding);
    const double scale = fmin(spread, longest / 3);
    const double crossing = fmin(s->room * s->room / fmax(4 * variability, 1),
                                 variability / fmax(drift * drift, rounding));
    return (kk_wait){.chance = full * below_top / all,
                     .least = drift > 0 ? longest - 2 * scale : 0,
                     .scale = scale,
                     .loss = full * at_top / all,
                     .memory = crossing * s->hold / s->load};
}

/* Clients wait for what they lack of the pool, by Little's law, and there are only so many. */
static kk_wait closed_queue(const station *s, double round) {
    const double spread = sqrt(round * s->hold / s->load);
    const double forced = (s->load / s->servers - 1) * round;
    kk_wait wait = {.chance = 1, .least = fmax(forced - spread, 0), .scale = spread};
    if (s->load < s->servers) {
        wait = endless_queue(s);
        wait.scale = fmin(wait.scale, spread);
    }
    wait.memory = 0;
    return wait;
}

static double share_longer(const kk_wait *wait, double time) {
    if (time < wait->least) {
        return wait->chance;
    }
    return wait->scale > 0 ? wait->chance * decay((time - wait->least) / wait->scale) : 0;
}

/* Beside holds that are far longer, the brief ones only take their share of the servers. The long
 * ones make the long waits, when they happen to fill the rest. */
static kk_wait beside_brief_holds(station s, const kk_load *load, double notable, kk_wait plain) {
    const double brief = s.load * load->brief / load->offered;
    const double residual = s.hold * (1 + s.hold_variability) * s.load / (s.load - brief);
    s.servers -= brief + load->brief_hold / notable;
    s.load -= brief;
    s.hold = residual / 2;
    s.hold_variability = s.irregularity = 1;
    if (s.load >= s.servers) {
        return plain;
    }
    const kk_wait wait = endless_queue(&s);
    return wait.chance < plain.chance ? wait : plain;
}

kk_wait kk_wait_at(const kk_load *load, double notable) {
    if (load->capacity == 0 || load->offered <= 0 || load->hold.mean <= 0) {
        return (kk_wait){.error = 1};
    }
    const double together = load->is_pooled ? load->replicas : 1;
    const station s = {load->offered / load->replicas * together,
                       load->capacity * together,
                       load->room * together,
                       load->hold.mean,
                       kk_variability_of(load->hold),
                       load->irregularity / (load->takes_turns ? load->replicas : 1)};
    kk_wait wait = {.chance = 1, .least = (double)INFINITY, .memory = (double)INFINITY};
    if (load->round > 0) {
        wait = closed_queue(&s, load->round);
    } else if (isfinite(s.room)) {
        wait = bounded_queue(&s);
    } else if (s.load < s.servers * (1 - rounding)) {
        wait = endless_queue(&s);
        if (load->brief > 0 && notable > 0) {
            wait = beside_brief_holds(s, load, notable, wait);
        }
    } else if (variability_at(load) == 0 && s.load <= s.servers * (1 + rounding)) {
        wait = (kk_wait){0};
    }
    if (isfinite(load->patience)) {
        wait.loss += share_longer(&wait, load->patience);
    }
    const double oddness = fabs(s.hold_variability - 1) + fabs(s.irregularity - 1);
    wait.error = 1 + (load->round > 0 ? kk_ratio(wait.scale, wait.least + wait.scale) / 2
                                      : fmin(oddness / 2, 1));
    return wait;
}

/* In mean holds, a wait is exponential at the rate `spare`, and the service at rate 1. */
static double share_slower(double time, double waiting, double spare) {
    const double with_wait = fabs(spare - 1) < 1e-6
                                 ? (1 + time) * decay(time)
                                 : (spare * decay(time) - decay(spare * time)) / (spare - 1);
    return (1 - waiting) * decay(time) + waiting * with_wait;
}

double kk_exact_time(const kk_load *load, kk_formula formula, const kk_service_target *target) {
    const kk_wait wait = kk_wait_at(load, 0);
    const double service = formula.has_service ? load->hold.mean : 0, tail = 1 - target->quantile;
    if (kk_is_on_mean(target)) {
        return kk_mean_wait(&wait) + service;
    }
    if (service == 0) {
        return wait.chance > tail ? wait.scale * kapasite_log(wait.chance / tail) : 0;
    }
    const double spare = wait.chance > 0 ? service / wait.scale : 1;
    double low = 0, high = 80 * (1 + 1 / spare);
    for (int step = 0; step < 64; step++) {
        const double middle = (low + high) / 2;
        *(share_slower(middle, wait.chance, spare) > tail ? &low : &high) = middle;
    }
    return service * high;
}

double kk_late_allowance(const kk_service_target *target) {
    return fmax(1 - target->quantile, 1e-6);
}

/* They thin out towards the tail, down to an eighth of the allowance. */
void kk_place_tail_points(kk_unhindered *times, const kk_service_target *target,
                          double *quantiles) {
    const double step = kapasite_exp(kapasite_log(kk_late_allowance(target) / 8) / KK_TAIL_POINTS);
    double above = 1;
    for (size_t i = 0; i < KK_TAIL_POINTS; i++) {
        const double next = i + 1 < KK_TAIL_POINTS ? above * step : 0;
        times->shares[i] = above - next;
        quantiles[i] = 1 - (above + next) / 2;
        above = next;
    }
}

double kk_added_by(const kk_wait *wait, const kk_service_target *target, const kk_unhindered *times,
                   double limit) {
    if (kk_is_on_mean(target)) {
        return kk_mean_wait(wait);
    }
    double late = kk_failures_are_late(target) ? wait->loss : 0;
    for (size_t i = 0; wait->chance > 0 && i < KK_TAIL_POINTS && times->times[i] <= limit; i++) {
        late += times->shares[i] * share_longer(wait, limit - times->times[i]);
    }
    return late;
}

double kk_slack_of(const kk_service_target *target, const kk_unhindered *times) {
    const double all = kk_is_on_mean(target) ? target->limit : kk_late_allowance(target);
    const double taken = kk_is_on_mean(target) ? times->mean : times->late;
    return fmax(all - taken, all / 1000 + rounding * rounding);
}
