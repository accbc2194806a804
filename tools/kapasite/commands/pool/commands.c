/* kapasite pool run, diagnose, size, capacity and compare */
#include "base/memory.h"
#include "commands/pool/describe.h"
#include "commands/pool/family.h"
#include "commands/pool/outcome.h"
#include "commands/pool/plan.h"
#include "commands/pool/timeline.h"
#include "commands/study/figures.h"
#include "commands/study/flow.h"

#include <kapasite/pool_diagnosis.h>

#include <math.h>
#include <stdlib.h>

enum {
    NOMINAL_RATE = 100 /* for a capacity with no traffic given; the answer does not depend on it */
};

typedef struct pool_settings {
    study_settings study;
    pool_model model;
    input_settings files;
} pool_settings;

typedef struct pool_study {
    study base;
    const pool_settings *settings;
    inputs files;
    pool_model model; /* in hand, as is its plan */
    plan pool;
} pool_study;

static bool apply_scenario(const variations *varied, size_t index, pool_model *model,
                           problem *why) {
    static const option_group variable[] = {{"", model_options, 0}, {0}};
    for (size_t i = 0; i < varied->count; i++) {
        size_t offset = 0;
        const option_spec *option = find_option(variable, varied->options[i].name, &offset);
        if (!option) {
            return MISUSE(
                why, "--vary: '%.*s' is not an option of the pool, such as workers, rate or lifo",
                EXCERPT(varied->options[i].name));
        }
        slice value = scenario_value(varied, index, i);
        bool adds_no_change =
            option->offset == offsetof(pool_model, planned) && slice_is(value, "none");
        if (!adds_no_change && !option->read(value, (char *)model + option->offset, why)) {
            return FAIL_AT(why, "--vary %s", option->name);
        }
    }
    return true;
}

static bool check_workers(const pool_model *model, bool are_sized, problem *why) {
    bool are_set = model->workers.given;
    for (size_t i = 0; i < model->planned.count; i++) {
        are_set = are_set || model->planned.changes[i].kind == KK_CHANGE_WORKERS;
    }
    if (are_sized) {
        return !are_set || MISUSE(why, "size finds the number of workers; leave out --workers, or "
                                       "bound it with --max-workers");
    }
    return model->workers.given || MISUSE(why, "say how large the pool is, as in --workers 8");
}

static bool load_pool(study *running, size_t index, timing *chosen, problem *why) {
    pool_study *own = (pool_study *)running;
    const study_settings *settings = running->settings;
    pool_model *model = &own->model;
    input_settings files = own->settings->files;
    files.hints.is_shared = running->count > 1;
    *model = own->settings->model;
    running->has_no_traffic = running->posed->asked == KK_QUESTION_CAPACITY &&
                              !model->clients.given && !model->rate.given && peak_rate(model) == 0;
    if (running->has_no_traffic && has_step(model, STEP_THINK)) {
        model->clients = (optional_count){true, 1};
    } else if (running->has_no_traffic) {
        model->rate = (optional_real){true, NOMINAL_RATE};
    }
    free_plan(&own->pool);
    bool good = apply_scenario(&settings->varied, index, model, why) &&
                check_workers(model, running->sized_count != 0, why) && check_model(model, why) &&
                inputs_load(&own->files, model, &files, &settings->output, why) &&
                make_plan(&own->pool, model, &own->files, &settings->length, why);
    *chosen = own->pool.chosen;
    return good;
}

/* `changes` are the config's own. */
static void scale_traffic(kk_pool_config *config, kk_change *changes, double factor) {
    double clients = config->clients ? fmax(round((double)config->clients * factor), 1) : 0;
    config->clients = (uint64_t)fmin(clients, KK_MAX_COUNT);
    config->arrival_rate = fmin(config->arrival_rate * factor, KK_MAX_RATE);
    for (size_t i = 0; i < config->change_count; i++) {
        if (changes[i].kind == KK_CHANGE_ARRIVAL_RATE) {
            changes[i].value = fmin(changes[i].value * factor, KK_MAX_RATE);
        }
    }
}

/* So that the charts show the answer. */
static void adopt_answer(pool_study *own, const scenario *one) {
    kk_pool_config *config = &own->pool.config;
    double size = one->parts[KK_PART_POOL][CALLER].pool.size;
    if (own->base.sized_count) {
        config->workers = size > 0 ? (uint64_t)fmin(size, KK_MAX_COUNT)
                                   : count_or(own->base.settings->goal.max_workers, KK_MAX_COUNT);
    }
    scale_traffic(config, own->pool.changes, one->findings.factor > 0 ? one->findings.factor : 1);
    own->base.clients = one->findings.factor > 0 ? config->clients : 0;
}

static kapasite_status put_question(const study *running, const kk_pool_config *config,
                                    enum kk_study_question asked, const kk_study_options *options,
                                    kk_service_report **out) {
    const goal_settings *goal = &running->settings->goal;
    kk_service_target typed = target_in_turns(goal, 0, &((const pool_study *)running)->pool.chosen);
    kk_pool_target wanted = {
        sizeof wanted,  typed.flags, typed.measure,          0,
        typed.quantile, typed.limit, typed.max_failed_share, goal->max_workers.value};
    return kk_pool_study(config, asked, goal->count ? &wanted : NULL, options, out);
}

/* Newest first, those who are served have a latency even while the rest pile up. */
static bool ask_of_pool(study *running, scenario *one, problem *why) {
    pool_study *own = (pool_study *)running;
    kk_study_options options = options_for(running, &one->chosen);
    if (!study_succeeded(
            put_question(running, &own->pool.config, running->posed->asked, &options, &one->result),
            why)) {
        return false;
    }
    adopt_result(one);
    read_parts(one, KK_PART_POOL, DEPENDENCY);
    one->parts[KK_PART_POOL][CALLER].name = formatted("workers and cores");
    one->parts[KK_PART_POOL][DEPENDENCY].name = formatted("dependency");
    one->has_times |= own->model.lifo && one->whole.mean_queued.mean >= one->whole.backlog.mean / 4;
    one->is_closed = own->model.clients.given;
    adopt_answer(own, one);
    return true;
}

static void record_pool(study *running, scenario *one) {
    const pool_study *own = (pool_study *)running;
    uint64_t workers = own->pool.config.workers;
    if (own->model.workers.given) {
        record_set_count(one->record, "workers", workers);
    }
    record_pool_answer(running, one);
    record_estimates(
        one->record, &one->whole,
        (blanks){!one->has_times, !own->model.workers.given && workers == KK_MAX_COUNT},
        &one->chosen);
    record_inputs(one->record, &own->files, &own->model);
}

static void show_pool(study *running) {
    const pool_study *own = (pool_study *)running;
    const kk_pool_config *config = &own->pool.config;
    const scenario *one = running->scenarios;
    report *found = &running->found;
    describe_model(found, &own->settings->model);
    describe_inputs(found, &own->files);
    if (running->posed->asked == KK_QUESTION_DIAGNOSE) {
        report_fact(found, "Verdict", "%s", kk_verdict_name(one->findings.verdict));
    } else if (running->posed->asked == KK_QUESTION_SIZE) {
        report_fact(found, "Figures", "with %s; with no waiting, %s would be held on average",
                    config->workers == KK_MAX_COUNT
                        ? "unlimited workers"
                        : show_counted((double)config->workers, "worker").text,
                    show(AS_NUMBER, one->parts[KK_PART_POOL][CALLER].pool.offered_load).text);
    } else if (running->posed->asked == KK_QUESTION_CAPACITY) {
        report_fact(found, "Figures", "at %s",
                    config->clients ? show_counted((double)config->clients, "client").text
                                    : show_rate(one, config->arrival_rate).text);
    }
    if (!running->posed->compares) {
        json_array_append(found->rows, one->record);
        report_estimates(found, one->record, outcome_figures);
    }
}

static bool chart_pool(study *running, size_t index, timing length, double row_seconds,
                       problem *why) {
    kk_pool_config config = ((pool_study *)running)->pool.config;
    config.turns =
        (uint64_t)fmin(fmax((double)whole_turns(&length, length.seconds), 1), KK_MAX_TURNS);
    config.warmup_turns = (uint64_t)fmin((double)whole_turns(&length, length.warmup_seconds),
                                         (double)config.turns - 1);
    const char *name = running->posed->compares ? running->scenarios[index].name : "pool";
    if (has_schedule(&running->scenarios[index])) {
        running->found.over_time.opening_charts = 2; /* the throughput and the latency */
    }
    return study_succeeded(
        add_timeline(&running->found.over_time, name, &config, &length, row_seconds), why);
}

static kapasite_status measure_pool(study *running, double factor, const kk_study_options *options,
                                    kk_service_report **out) {
    const plan *pool = &((pool_study *)running)->pool;
    kk_pool_config config = pool->config;
    kk_change *changes = allocate(config.change_count + 1, sizeof *changes);
    for (size_t i = 0; i < config.change_count; i++) {
        changes[i] = pool->changes[i];
    }
    config.changes = changes;
    scale_traffic(&config, changes, factor);
    kapasite_status status = put_question(running, &config, KK_QUESTION_MEASURE, options, out);
    free(changes);
    return status;
}

static bool study_pool(const pool_settings *settings, const question *posed, const char *title,
                       problem *why) {
    static const family pools = {"pool",      load_pool,           ask_of_pool,  record_pool,
                                 show_pool,   chart_pool,          measure_pool, say_use_of_pool,
                                 say_verdict, pool_limit_in_words, false};
    const goal_settings *goal = &settings->study.goal;
    if (goal->targets->subject.size) {
        return MISUSE(why, "--target: a pool has no part named '%.*s'; write it as in 'p99<250ms'",
                      EXCERPT(goal->targets->subject));
    }
    if (posed->compares && settings->study.varied.count == 0) {
        return MISUSE(why, "say what to compare, as in --vary workers=4,8,16");
    }
    pool_study *own = allocate(1, sizeof *own);
    own->base = (study){&settings->study,
                        &pools,
                        posed,
                        report_new(title, &pool_series),
                        .sized_pools = {CALLER},
                        .sized_count = posed->asked == KK_QUESTION_SIZE};
    own->settings = settings;
    bool good = end_study(&own->base,
                          start_study(&own->base, why) && answer_question(&own->base, why), why);
    free_plan(&own->pool);
    inputs_free(&own->files);
    free(own);
    return good;
}

static bool run_pool(const void *settings, const char *operand, problem *why) {
    (void)operand;
    return study_pool(settings, &run_question, "A pool under load", why);
}

static bool diagnose_pool(const void *settings, const char *operand, problem *why) {
    (void)operand;
    return study_pool(settings, &diagnose_question, "What limits this pool", why);
}

static bool size_pool(const void *settings, const char *operand, problem *why) {
    (void)operand;
    return study_pool(settings, &size_question, "How many workers", why);
}

static bool find_capacity_of_pool(const void *settings, const char *operand, problem *why) {
    (void)operand;
    return study_pool(settings, &capacity_question, "How far traffic can grow", why);
}

static bool compare_pools(const void *settings, const char *operand, problem *why) {
    (void)operand;
    return study_pool(settings, &compare_question, "Pools side by side", why);
}

static const option_spec target_options[] = {
    {"target", "TARGET", read_only_target, 0,
     "any percentile or the mean of the latency, as in 'p99<250ms', or of the queue wait, as in "
     "'wait-p99<=10ms'"},
    GOAL_OPTIONS,
    {0},
};

static const option_spec search_options[] = {
    {"max-workers", "N", read_max_workers, offsetof(goal_settings, max_workers),
     "the most workers to try (default: 16,777,216)"},
    {0},
};

static const option_spec vary_options[] = {
    {"vary", "NAME=A,B,...", read_variation, 0,
     "the values to try for any option of the pool; a switch takes off,on, and a limit also takes "
     "none. Repeat it for every combination."},
    {0},
};

#define AT(field) offsetof(pool_settings, field)

#define TARGET_GROUP                                                                               \
    { "The target", target_options, AT(study.goal) }
#define POOL_GROUPS                                                                                \
    {"The pool", model_options, AT(model)}, {"The runs", timing_options, AT(study.length)},        \
        {"Latency files", input_options, AT(files)}, {"Output", output_options, AT(study.output)}, \
    {                                                                                              \
        0                                                                                          \
    }

static const option_group size_groups[] = {
    {"The search", search_options, AT(study.goal)}, TARGET_GROUP, POOL_GROUPS};
static const option_group compare_groups[] = {
    {"The scenarios", vary_options, AT(study.varied)}, TARGET_GROUP, POOL_GROUPS};
static const option_group target_groups[] = {TARGET_GROUP, POOL_GROUPS};
static const option_group plain_groups[] = {POOL_GROUPS};

#define DURATION_HELP                                                                              \
    "\n\nA DURATION is 20ms, exp:20ms, uniform:5ms..40ms, lognormal:p50=20ms,p99=200ms, or "       \
    "file:PATH for measured times: one a line, a CSV column, an access log, or a load tester's "   \
    "export."

static const command pool_run_command = {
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
    .groups = target_groups,
    .settings_size = sizeof(pool_settings),
    .run = run_pool,
};

static const command pool_diagnose_command = {
    .family = "pool",
    .name = "diagnose",
    .summary = "Say what limits a pool, and what each fix would gain",
    .details = "Runs the pool as it is and with each kind of limit lifted, on the same random "
               "draws. The verdict "
               "is healthy, timeout_too_short, retry_storm, dependency_saturated, workers_blocked, "
               "workers_busy, several_limits or inconclusive." DURATION_HELP,
    .examples = "  kapasite pool diagnose --workers 8 --rate 3000/s --work 1ms --call 20ms\n"
                "  kapasite pool diagnose --workers 64 --rate 900/s --call exp:20ms --slots 10\n",
    .groups = plain_groups,
    .settings_size = sizeof(pool_settings),
    .run = diagnose_pool,
};

static const command pool_size_command = {
    .family = "pool",
    .name = "size",
    .summary = "Find the fewest workers that meet a target",
    .details = "The answer always meets the target: the pool is steady, few requests fail, and the "
               "time is under the limit beyond the error of the runs. When no number of workers "
               "can, the limit in the way is named. It takes no --workers." DURATION_HELP,
    .examples = "  kapasite pool size --rate 300/s --call file:latencies.csv --target 'p99<250ms'\n"
                "  kapasite pool size --clients 400 --think 1s --call exp:20ms \\\n"
                "      --target 'wait-p99<10ms'\n",
    .groups = size_groups,
    .settings_size = sizeof(pool_settings),
    .run = size_pool,
};

static const command pool_capacity_command = {
    .family = "pool",
    .name = "capacity",
    .summary = "Find how far traffic can grow, and what gives way first",
    .details = "Multiplies the rate or the clients by one factor, and finds the greatest at which "
               "the pool is steady, fails few requests and meets the target. Without --rate or "
               "--clients it finds a rate, or with --think a number of clients." DURATION_HELP,
    .examples =
        "  kapasite pool capacity --workers 8 --rate 200/s --call exp:20ms --target 'p99<250ms'\n"
        "  kapasite pool capacity --workers 32 --slots 16 --think 1s --call exp:20ms \\\n"
        "      --target 'p99<250ms'\n",
    .groups = target_groups,
    .settings_size = sizeof(pool_settings),
    .run = find_capacity_of_pool,
};

static const command pool_compare_command = {
    .family = "pool",
    .name = "compare",
    .summary = "Run several variants of a pool side by side",
    .details = "Each scenario is what `pool run` gives for its options, and all share their random "
               "draws." DURATION_HELP,
    .examples = "  kapasite pool compare --vary workers=4,8,16,32 --rate 300/s --call exp:20ms\n"
                "  kapasite pool compare --vary lifo=off,on --vary queue=none,8 --workers 2 \\\n"
                "      --rate 200/s --work exp:20ms --timeout 1s --html overload.html\n",
    .groups = compare_groups,
    .settings_size = sizeof(pool_settings),
    .run = compare_pools,
};

const command *const pool_commands[] = {
    &pool_run_command,      &pool_diagnose_command, &pool_size_command,
    &pool_capacity_command, &pool_compare_command,  NULL,
};
