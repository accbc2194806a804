/* kapasite service run, diagnose, size, capacity and compare */
#include "commands/service/family.h"
#include "commands/service/source.h"

static bool run_service(const void *settings, const char *path, problem *why) {
    return study_models(settings, path, "A service under load", &run_question, NULL, why);
}

static bool diagnose_service(const void *settings, const char *path, problem *why) {
    return study_models(settings, path, "What limits this service", &diagnose_question, NULL, why);
}

static bool size_service(const void *parsed, const char *path, problem *why) {
    const service_settings *settings = parsed;
    return (settings->sized.count || MISUSE(why, "say which pools to size, as in --size web,db")) &&
           study_models(settings, path, "How large it must be", &size_question, NULL, why);
}

static bool find_capacity_of_service(const void *settings, const char *path, problem *why) {
    return study_models(settings, path, "How far traffic can grow", &capacity_question, NULL, why);
}

static bool compare_services(const void *parsed, const char *path, problem *why) {
    const service_settings *settings = parsed;
    if (settings->study.varied.count == 0 && settings->paths.count == 1) {
        return MISUSE(
            why, "say what to compare, as in --vary web.workers=4,8,16, or name another model");
    }
    return study_models(settings, path, "Services side by side", &compare_question, NULL, why);
}

static bool read_pool_names(slice value, void *field, problem *why) {
    setting_list *lists = field;
    if (lists->count == MOST_SETTINGS) {
        return MISUSE(why, "past the limit of 1,000 lists");
    }
    lists->items[lists->count++].name = value;
    return true;
}

static bool read_spare(slice value, void *field, problem *why) {
    return read_count_within(value, 0, KK_MAX_REPLICAS, field, why);
}

#define AT(field) offsetof(service_settings, field)

static const option_spec target_options[] = {
    {"target", "TARGET", read_another_target, 0,
     "a percentile or the mean of the latency, or of the wait for a worker: of all traffic, as in "
     "'p99<250ms', or of one operation, traffic or pool, as in 'item.p99<300ms' and "
     "'db.wait-p99<10ms'; repeatable"},
    GOAL_OPTIONS,
    {0},
};

static const option_spec size_options[] = {
    {"size", "POOL,...", read_pool_names, AT(sized),
     "what to find: a pool's workers, as in web, or web.replicas, web.autoscale.min or "
     "web.autoscale.target; required, and repeatable"},
    {"spare", "N", read_spare, AT(spare),
     "sized replicas must meet the targets with so many of each pool's lost (default: 0)"},
    {"max-workers", "N", read_max_workers, AT(study.goal.max_workers),
     "the most workers to try in a replica (default: 16,777,216)"},
    {0},
};

static const option_spec vary_options[] = {
    {"vary", "NAME.FIELD=A,B,...", read_variation, AT(study.varied),
     "the values to try for anything that --set takes; a switch takes off,on, and a limit also "
     "takes none. Repeat it for every combination."},
    {0},
};

#define TARGET_GROUP                                                                               \
    { "The targets", target_options, AT(study.goal) }

static const option_group size_groups[] = {
    {"The pools", size_options, 0}, TARGET_GROUP, SERVICE_OPTION_GROUPS};
static const option_group compare_groups[] = {
    {"The scenarios", vary_options, 0}, TARGET_GROUP, SERVICE_OPTION_GROUPS};
static const option_group target_groups[] = {TARGET_GROUP, SERVICE_OPTION_GROUPS};
static const option_group plain_groups[] = {SERVICE_OPTION_GROUPS};

static const command service_run_command = {
    .family = "service",
    .name = "run",
    .operand = "MODEL",
    .summary = "Show how each endpoint, pool and cache fares",
    .details = "The figures are means over independent runs. A deadlock, or a backlog that never "
               "settles, is an answer and not an error." MODEL_HELP,
    .examples = "  kapasite service run examples/services/shop.yaml\n"
                "  kapasite service run examples/services/shop.yaml --set users.rate=80/s \\\n"
                "      --html shop.html\n",
    .groups = target_groups,
    .settings_size = sizeof(service_settings),
    .run = run_service,
};

static const command service_diagnose_command = {
    .family = "service",
    .name = "diagnose",
    .operand = "MODEL",
    .summary = "Say which pool is the cause, and what each fix would gain",
    .details =
        "Runs the service as it is and with each suspect's limits lifted, on the same random "
        "draws. That tells the pool that is the cause from those that are only full of "
        "requests blocked on it." MODEL_HELP,
    .examples = "  kapasite service diagnose examples/services/busy-workers.yaml\n",
    .groups = plain_groups,
    .settings_size = sizeof(service_settings),
    .run = diagnose_service,
};

static const command service_size_command = {
    .family = "service",
    .name = "size",
    .operand = "MODEL",
    .summary = "Find the fewest workers or replicas that meet every target",
    .details = "Finds sizes that meet the targets, such that no pool can give one up; with costs, "
               "the cheapest. The service must also be steady, with few failures. When no sizes "
               "can, the limit in the way is named." MODEL_HELP,
    .examples =
        "  kapasite service size examples/services/shop.yaml --size web,db --target 'p99<1s'\n",
    .groups = size_groups,
    .settings_size = sizeof(service_settings),
    .run = size_service,
};

static const command service_capacity_command = {
    .family = "service",
    .name = "capacity",
    .operand = "MODEL",
    .summary = "Find how far traffic can grow, and what gives way first",
    .details =
        "Multiplies every traffic's rate or clients by one factor, and finds the greatest at "
        "which the service is steady, fails few requests and meets every target." MODEL_HELP,
    .examples =
        "  kapasite service capacity examples/services/shop.yaml --target 'item.p99<300ms'\n",
    .groups = target_groups,
    .settings_size = sizeof(service_settings),
    .run = find_capacity_of_service,
};

static const command service_compare_command = {
    .family = "service",
    .name = "compare",
    .operand = "MODEL",
    .second_offset = AT(paths),
    .repeats_operand = true,
    .summary = "Run several models, or variants of one, side by side",
    .details = "Every scenario gets the answer that run would give it, on the same random "
               "draws." MODEL_HELP,
    .examples = "  kapasite service compare examples/services/shop.yaml --vary db.workers=2,4\n",
    .groups = compare_groups,
    .settings_size = sizeof(service_settings),
    .run = compare_services,
};

const command *const service_commands[] = {
    &service_run_command,      &service_diagnose_command, &service_size_command,
    &service_capacity_command, &service_compare_command,  NULL,
};
