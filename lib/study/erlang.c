#include "study/erlang.h"

#include "core/elementary.h"

#include <math.h>

/* 1 / B is the sum over k of c (c - 1) ... (c - k + 1) / load^k, whose terms rise, then fall. */
double kk_erlang_c(double load, double servers) {
    if (servers == 0 || load <= 0 || load >= servers) {
        return servers != 0 && load > 0 ? 1 : 0;
    }
    double sum = 1, term = 1;
    for (uint64_t left = (uint64_t)servers; left > 0 && term > sum * 1e-17; left--) {
        term *= (double)left / load;
        sum += term;
        if (sum > 1e30) {
            return 0;
        }
    }
    return 1 / (sum - load / servers * (sum - 1));
}

static double decay(double exponent) {
    return exponent < 700 ? kapasite_exp(-exponent) : 0;
}

/* In mean service times, a wait is exponential at rate `spare`, and the service at rate 1. */
static double share_slower_than(double time, double waiting, double spare) {
    const double with_wait = fabs(spare - 1) < 1e-6
                                 ? (1 + time) * decay(time)
                                 : (spare * decay(time) - decay(spare * time)) / (spare - 1);
    return (1 - waiting) * decay(time) + waiting * with_wait;
}

static double latency_quantile(double tail, double waiting, double spare) {
    double low = 0, high = 80 * (1 + 1 / spare);
    for (int step = 0; step < 64; step++) {
        const double middle = (low + high) / 2;
        *(share_slower_than(middle, waiting, spare) > tail ? &low : &high) = middle;
    }
    return high;
}

double kk_erlang_time(kk_erlang_queue queue, const kk_pool_target *target) {
    const double waiting = kk_erlang_c(queue.load, queue.servers);
    const double spare = waiting != 0 ? queue.servers - queue.load : 1;
    const double tail = fmax(1 - target->quantile, 1e-15);
    if ((target->flags & KK_TARGET_MEAN) != 0) {
        return queue.service * (waiting / spare + (target->measure == KK_MEASURE_WAIT ? 0 : 1));
    }
    if (target->measure == KK_MEASURE_WAIT) {
        return waiting > tail ? queue.service * kapasite_log(waiting / tail) / spare : 0;
    }
    return queue.service * latency_quantile(tail, waiting, spare);
}
