#include "sim/arrivals.h"

#include <math.h>

static void fill_paced(kk_arrival_clock *clock) {
    const kapasite_wide gap = kk_gap_of(clock->rate);
    for (size_t i = 0; i < KK_BATCH; i++) {
        clock->batch[i] = clock->time.high;
        clock->time = kapasite_wide_add(clock->time, gap);
    }
}

/* A batch is summed in a double, from its first whole turn, so precision does not fade with time.
 * It spans under 2^48 * 64 * KK_BATCH turns, which an int64_t holds. */
static void fill_poisson(kk_arrival_clock *clock) {
    const kapasite_ziggurat *ziggurat = kk_ziggurat(clock->ziggurats, KAPASITE_EXPONENTIAL);
    const double mean_gap = 1 / clock->rate;
    const uint64_t base = clock->time.high;
    double offset = (double)(clock->time.low >> 11) * 0x1p-53;
    /* Chance falls short of this once in 10^100 batches; a broken generator would stop the clock.
     */
    const double least_end = offset + mean_gap * KK_BATCH / 16;
    kapasite_variate_words(&clock->random, clock->batch, KK_BATCH);
    for (size_t i = 0; i < KK_BATCH; i++) {
        offset += mean_gap * kapasite_variate(ziggurat, clock->batch[i], &clock->random);
        clock->batch[i] = base + (uint64_t)(int64_t)offset;
    }
    const double end = offset > least_end ? offset : least_end;
    clock->time = kapasite_wide_add((kapasite_wide){base, 0}, kk_fixed_point(end));
}

static kk_curve_piece scaled_piece(const kk_arrival_clock *clock) {
    kk_curve_piece piece = kk_piece_of_curve(clock->curve, clock->curve_count, clock->piece);
    piece.rate *= clock->curve_scale;
    piece.slope *= clock->curve_scale;
    return piece;
}

/* When a piece has had so many requests: the root of a quadratic, in the form that does not cancel.
 * Like a gap, it errs a hair late. */
static uint64_t time_in_piece(const kk_curve_piece *piece, double requests) {
    const double squared = piece->rate * piece->rate + 2 * piece->slope * requests;
    const double rates = piece->rate + sqrt(squared > 0 ? squared : 0);
    const double turns = requests > 0 ? requests * (2 + 0x1p-48) / rates : 0;
    return kapasite_min(piece->start + kk_whole_turns(turns), piece->end);
}

/* Counted in the requests that the curve expects, arrivals are one apart: exactly, or on average.
 * This gives each one's place on that count, and moves the clock past them. */
static void space_out(kk_arrival_clock *clock, double *places) {
    double place = clock->requests;
    if (clock->is_poisson) {
        const kapasite_ziggurat *ziggurat = kk_ziggurat(clock->ziggurats, KAPASITE_EXPONENTIAL);
        kapasite_variate_words(&clock->random, clock->batch, KK_BATCH);
        for (size_t i = 0; i < KK_BATCH; i++) {
            place += kapasite_variate(ziggurat, clock->batch[i], &clock->random);
            places[i] = place;
        }
    } else {
        for (size_t i = 0; i < KK_BATCH; i++) {
            places[i] = place++;
        }
    }
    clock->requests = fmax(place, clock->requests + KK_BATCH / 16.0); /* as in fill_poisson() */
}

static void fill_from_curve(kk_arrival_clock *clock) {
    double places[KK_BATCH];
    space_out(clock, places);
    double passed = 0; /* the requests of the pieces that this batch has left behind */
    size_t i = 0;
    for (;; clock->piece++) {
        const kk_curve_piece piece = scaled_piece(clock);
        const double whole = kk_requests_in_piece(&piece, piece.end);
        for (; i < KK_BATCH && places[i] - passed < whole && whole > 0; i++) {
            clock->batch[i] = time_in_piece(&piece, places[i] - passed);
        }
        if (i == KK_BATCH || clock->piece == clock->curve_count) {
            break;
        }
        passed += whole;
    }
    for (size_t k = 0;
         k < i && (clock->schedule.speed != 1 || clock->schedule.turn != clock->schedule.time);
         k++) {
        clock->batch[k] = kk_turn_at(clock->schedule, clock->batch[k]);
    }
    for (; i < KK_BATCH; i++) {
        clock->batch[i] = KK_NEVER;
    }
    clock->requests -= passed;
}

void kk_arrivals_refill(kk_arrival_clock *clock) {
    if (clock->curve != NULL) {
        fill_from_curve(clock);
    } else if (clock->is_poisson) {
        fill_poisson(clock);
    } else {
        fill_paced(clock);
    }
    clock->used = 0;
}

/* Where a new rate starts from. Poisson arrivals have no memory, so nothing is owed. */
static kapasite_wide start_of_rate(const kk_arrival_clock *clock, double rate, uint64_t now) {
    if (clock->is_poisson || clock->rate == 0) {
        return (kapasite_wide){now, 0};
    }
    const kapasite_wide unused =
        kapasite_wide_times(kk_gap_of(clock->rate), KK_BATCH - clock->used + 1);
    return kk_carry_over(kapasite_wide_subtract(clock->time, unused), now, clock->rate, rate);
}

void kk_arrivals_set_rate(kk_arrival_clock *clock, double rate, uint64_t now) {
    if (rate == 0) {
        clock->rate = 0;
        clock->next_due = KK_NEVER;
    } else if (rate != clock->rate) {
        clock->time = start_of_rate(clock, rate, now);
        clock->rate = rate;
        clock->used = KK_BATCH;
        kk_arrivals_advance(clock);
    }
}

/* While the schedule's clock runs k times faster, each piece has a k-th of its requests. */
void kk_arrivals_follow_curve(kk_arrival_clock *clock, const kk_model_traffic *traffic,
                              double share, kk_clock schedule, uint64_t now) {
    const uint64_t time = kk_time_at(schedule, now);
    if (schedule.speed == 0) {
        clock->curve = NULL;
        kk_arrivals_set_rate(
            clock, share != 0 ? kk_scaled_rate(kk_rate_at(traffic, time), share) : 0, now);
        return;
    }
    const double scale = kk_curve_scale(traffic) * share / (double)schedule.speed;
    const bool is_on_same_clock = clock->curve != NULL && clock->schedule.speed == schedule.speed &&
                                  kk_time_at(clock->schedule, now) == time;
    if (is_on_same_clock && scale == clock->curve_scale) {
        return;
    }
    double owed = 0;
    if (!clock->is_poisson && clock->next_due != KK_NEVER && scale != 0 && is_on_same_clock) {
        const uint64_t due = kk_time_at(schedule, clock->next_due);
        owed =
            kk_requests_between(traffic, time, due) / kk_curve_scale(traffic) * clock->curve_scale;
    }
    clock->schedule = schedule;
    clock->curve = traffic->given.curve;
    clock->curve_count = traffic->given.curve_count;
    clock->curve_scale = scale;
    clock->piece = kk_piece_at(clock->curve, clock->curve_count, time);
    const kk_curve_piece piece = scaled_piece(clock);
    clock->requests = kk_requests_in_piece(&piece, time) + owed;
    clock->used = KK_BATCH;
    kk_arrivals_advance(clock);
}
