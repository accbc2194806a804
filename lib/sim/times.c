#include "sim/times.h"

kk_time_figures kk_time_figures_of(const kapasite_histogram *times) {
    static const double shares[] = {0.5, 0.9, 0.95, 0.99, 0.999, 1};
    kk_time_figures figures = {.mean = kk_mean_time(times)};
    kapasite_histogram_quantiles(times, shares, sizeof shares / sizeof *shares, figures.quantiles);
    return figures;
}
