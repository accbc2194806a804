/* The published measurements of a blocking call's cost, from the reference model. */
#include <kapasite/pool.h>

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static const uint64_t workers = 8;
static const double work = 1, call = 20;
static const double slow_dependency = 0.35, fast_dependency = 2;

static kk_pool_summary simulate(uint64_t pool_size, double call_turns, double rate, bool blocks) {
    const kk_pool_config config = {
        .struct_size = sizeof config,
        .flags = KK_POOL_REFERENCE_MODEL | (blocks ? 0U : KK_POOL_NONBLOCKING),
        .turns = 20000,
        .workers = pool_size,
        .arrival_rate = 3,
        .work = {.mean = work},
        .call = {.mean = call_turns},
        .dependency_rate = rate,
    };
    kk_pool_sim *sim = NULL;
    kk_pool_summary summary;
    if (kk_pool_sim_create(&config, &sim) != KAPASITE_OK || kk_pool_sim_run(sim) != KAPASITE_OK ||
        kk_pool_sim_summary(sim, &summary, sizeof summary) != KAPASITE_OK) {
        fputs("the simulation failed\n", stderr);
        exit(EXIT_FAILURE);
    }
    kk_pool_sim_destroy(sim);
    return summary;
}

static void print_heading(const char *title) {
    printf("\n%-40s %10s %11s %10s %15s %9s\n", title, "throughput", "worker use", "wait share",
           "dependency use", "in flight");
}

static void print_row(const char *label, kk_pool_summary row) {
    printf("%-40s %10.4f %11.4f %10.4f %15.4f %9" PRIu64 "\n", label, row.throughput,
           row.worker_utilization, row.wait_share, row.dependency_utilization, row.peak_in_flight);
}

static void print_two_causes(void) {
    print_heading("Two causes of one symptom");
    print_row("cause 1: dependency saturated (D=0.35)",
              simulate(workers, call, slow_dependency, true));
    print_row("cause 2: blocking call (D=2.0)", simulate(workers, call, fast_dependency, true));
    print_row("cause 1, non-blocking", simulate(workers, call, slow_dependency, false));
    print_row("cause 2, non-blocking", simulate(workers, call, fast_dependency, false));
}

static void print_the_fix(void) {
    const kk_pool_summary before = simulate(workers, call, fast_dependency, true);
    const kk_pool_summary after = simulate(workers, call, fast_dependency, false);
    printf("\nGain of the fix for cause 2: %.4f -> %.4f requests a turn = %.2f times\n",
           before.throughput, after.throughput, after.throughput / before.throughput);
    printf(
        "Blocking workers for that throughput: %.4f x (%.0f+%.0f) = %.0f, or %.0f times as many\n",
        after.throughput, call, work, after.throughput * (call + work), (call + work) / work);
    printf("Its cost in flight: %" PRIu64 " -> %" PRIu64
           " (%.2f times); dependency use %.4f -> %.4f\n",
           before.peak_in_flight, after.peak_in_flight,
           (double)after.peak_in_flight / (double)before.peak_in_flight,
           before.dependency_utilization, after.dependency_utilization);

    const double turns_a_second = 1000, peak_demand = 513.89;
    const double blocking = before.throughput * turns_a_second;
    const double nonblocking = after.throughput * turns_a_second;
    printf(
        "\nAt 1 ms a turn, a process serves %.2f requests a second blocking, %.2f non-blocking\n",
        blocking, nonblocking);
    printf("Processes needed for %.2f requests a second: %.0f and %.0f\n", peak_demand,
           ceil(peak_demand / blocking), ceil(peak_demand / nonblocking));
}

static void print_more_workers(void) {
    static const uint64_t sizes[] = {8, 16, 42, 84};
    print_heading("More blocking workers (D=2.0)");
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        char label[32];
        snprintf(label, sizeof label, "%" PRIu64 " workers", sizes[i]);
        print_row(label, simulate(sizes[i], call, fast_dependency, true));
    }
}

static void print_shorter_calls(void) {
    static const double calls[] = {20, 5, 2, 1};
    puts("\nThe cost of blocking as the call gets shorter (D=2.0)");
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        const double blocking = simulate(workers, calls[i], fast_dependency, true).throughput;
        const double nonblocking = simulate(workers, calls[i], fast_dependency, false).throughput;
        printf("call of %2.0f turns: blocking %.4f, non-blocking %.4f, ratio %.2f\n", calls[i],
               blocking, nonblocking, nonblocking / blocking);
    }
}

int main(void) {
    printf("%" PRIu64 " workers, local work of %.0f turn, a call of %.0f turns;"
           " D is the dependency's calls a turn\n",
           workers, work, call);
    printf("Ceiling when blocking: %" PRIu64 "/(%.0f+%.0f) = %.4f requests a turn;"
           " when not: min(%" PRIu64 "/%.0f, D)\n",
           workers, call, work, (double)workers / (call + work), workers, work);
    print_two_causes();
    print_the_fix();
    print_more_workers();
    print_shorter_calls();
    return EXIT_SUCCESS;
}
