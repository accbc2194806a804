#include "sim/figures.h"

#include <math.h>

kk_time_figures kk_time_figures_of(const kapasite_histogram *times) {
    static const double shares[] = {0.5, 0.9, 0.95, 0.99, 0.999, 1};
    kk_time_figures figures = {.mean = kk_mean_time(times)};
    kapasite_histogram_quantiles(times, shares, sizeof shares / sizeof *shares, figures.quantiles);
    return figures;
}

void kk_report_shares(kk_pool_summary *out) {
    out->throughput = kk_ratio((double)out->completed, (double)out->turns);
    out->goodput = kk_ratio((double)out->succeeded, (double)out->turns);
    out->failed_share = kk_ratio((double)out->failed, (double)(out->succeeded + out->failed));
    out->rejected_share = kk_ratio((double)out->rejected, (double)out->attempts);
    out->delayed_share = kk_ratio((double)out->delayed, (double)out->calls_started);
}

void kk_report_times(kk_pool_summary *out, const kapasite_histogram *latencies,
                     const kapasite_histogram *waits) {
    const kk_time_figures latency = kk_time_figures_of(latencies), wait = kk_time_figures_of(waits);
    out->latency_mean = latency.mean;
    out->latency_p50 = latency.quantiles[0];
    out->latency_p90 = latency.quantiles[1];
    out->latency_p95 = latency.quantiles[2];
    out->latency_p99 = latency.quantiles[3];
    out->latency_p999 = latency.quantiles[4];
    out->latency_max = latency.quantiles[5];
    out->wait_mean = wait.mean;
    out->wait_p50 = wait.quantiles[0];
    out->wait_p90 = wait.quantiles[1];
    out->wait_p95 = wait.quantiles[2];
    out->wait_p99 = wait.quantiles[3];
    out->wait_p999 = wait.quantiles[4];
    out->wait_max = wait.quantiles[5];
}

/* A pool at exactly its capacity is the hardest to call. Its backlog is a random walk whose spread
 * is at most about the root of twice the attempts, while real overload grows in proportion. */
double kk_chance_growth(double attempts) {
    return 2 * sqrt(attempts);
}
