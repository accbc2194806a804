#include "core/elementary.h"

#include <stdint.h>
#include <string.h>

/* ln 2 in two parts. The first ends in zeros, so that its product with an exponent is exact. */
static const double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;

enum {
    FRACTION_BITS = 52,
    EXPONENT_BIAS = 1023
};

static double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(exponent + EXPONENT_BIAS) << FRACTION_BITS;
    double power = 0;
    memcpy(&power, &bits, sizeof power);
    return power;
}

static int exponent_of(double x) {
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    return (int)(bits >> FRACTION_BITS) - EXPONENT_BIAS;
}

/* With x = m * 2^e and m near 1, log m = 2 atanh(s) for s = (m - 1) / (m + 1), under 0.172. */
double kapasite_log(double x) {
    int exponent = exponent_of(x);
    double m = x / power_of_two(exponent);
    if (m > 1.4142135623730951) {
        m /= 2;
        exponent++;
    }
    const double s = (m - 1) / (m + 1);
    double series = 0;
    for (int odd = 21; odd > 1; odd -= 2) {
        series = (series + 1.0 / odd) * (s * s);
    }
    return exponent * ln2_high + (2 * s + (2 * s * series + exponent * ln2_low));
}

/* With x = k ln 2 + r and |r| under 0.347, e^r is a Taylor series. Its even and odd terms are
 * summed side by side, which halves the chain of dependent operations. */
double kapasite_exp(double x) {
    static const double inverse_factorials[] = {1.0 / 2,        1.0 / 6,         1.0 / 24,
                                                1.0 / 120,      1.0 / 720,       1.0 / 5040,
                                                1.0 / 40320,    1.0 / 362880,    1.0 / 3628800,
                                                1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
    const int k = (int)(x * 1.4426950408889634 + (EXPONENT_BIAS + 0.5)) - EXPONENT_BIAS;
    const double r = (x - k * ln2_high) - k * ln2_low;
    double even = 0, odd = 0;
    for (int term = 10; term >= 0; term -= 2) {
        even = (even + inverse_factorials[term]) * (r * r);
        odd = (odd + inverse_factorials[term + 1]) * (r * r);
    }
    return (1 + (r + (even + r * odd))) * power_of_two(k);
}

/* Near 0, the series z + z^3/3 + z^5/15 + ...; further out, Laplace's continued fraction. */
static double upper_tail(double z) {
    const double density = 0.3989422804014327 * kapasite_exp(-z * z / 2);
    double sum = z;
    if (z < 2.5) {
        for (int odd = 81; odd > 1; odd -= 2) {
            sum = z + sum * z * z / odd;
        }
        return 0.5 - density * sum;
    }
    for (int depth = 80; depth > 0; depth--) {
        sum = z + depth / sum;
    }
    return density / sum;
}

double kapasite_normal_tail(double z) {
    const double distance = z < 0 ? -z : z;
    const double tail = distance < 37 ? upper_tail(distance) : 0;
    return z < 0 ? 1 - tail : tail;
}

double kapasite_normal_quantile(double share) {
    const double tail = share < 0.5 ? share : 1 - share;
    double low = 0, high = 37;
    for (int step = 0; step < 64; step++) {
        const double middle = (low + high) / 2;
        *(upper_tail(middle) > tail ? &low : &high) = middle;
    }
    return share < 0.5 ? -low : low;
}
