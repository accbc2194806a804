/* kapasite pool run */
#include "commands/pool/family.h"
#include "commands/pool/inquiry.h"

static bool answer(inquiry *asked, const void *context, problem *why) {
    (void)context;
    measurement got;
    if (!measure_pool(asked, &got, why) || !present_pool(asked, &got, why)) {
        return false;
    }
    conclude_on_outcome(&asked->found, asked->found.document);
    return true;
}

static bool run_pool(const void *parsed, const char *operand, problem *why) {
    (void)operand;
    const pool_settings *settings = parsed;
    question posed = {"A pool under load", &settings->model, 1, answer, NULL};
    return require_workers(&settings->model, why) && inquire(settings, &posed, why);
}

static const option_group groups[] = {POOL_OPTION_GROUPS};

const command pool_run_command = {
    .family = "pool",
    .name = "run",
    .summary = "Show a pool's throughput, latency and queue",
    .details =
        "A request waits for a worker, does its local work, and calls the dependency. The figures "
        "are means over independent runs. A pool whose backlog never settles is reported as "
        "overloaded. After an outage or a change, it gives the time to recover and the worst "
        "spell." DURATION_HELP,
    .examples = "  kapasite pool run --workers 8 --rate 300/s --work 1ms --call exp:20ms\n"
                "  kapasite pool run --workers 30 --rate 280/s --call 100ms --timeout 1s \\\n"
                "      --retries 1 --outage 30s..40s --html storm.html\n",
    .groups = groups,
    .settings_size = sizeof(pool_settings),
    .run = run_pool,
};
