/* The logarithm and the exponential, from IEEE 754's basic operations alone. Each C library rounds
 * its own differently, which would change seeded results. Both are good to a few units in the last
 * place. */
#ifndef KAPASITE_CORE_ELEMENTARY_H
#define KAPASITE_CORE_ELEMENTARY_H

/* `x` is a positive normal number. */
double kapasite_log(double x);

/* `x` is from -700 to 700. */
double kapasite_exp(double x);

/* The chance that a standard normal variate is above `z`, to 12 digits; 0 past 37. */
double kapasite_normal_tail(double z);

/* The z that a standard normal variate is below with probability `share`, from above 0 to below 1.
 */
double kapasite_normal_quantile(double share);

#endif
