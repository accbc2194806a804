/* kapasite service check */
#include "base/memory.h"
#include "commands/fit/family.h"
#include "commands/fit/over_time.h"
#include "commands/service/presentation.h"
#include "read/model_file/changes.h"
#include "read/requests/account.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_RUNS = 10,
    FEWEST_RUNS = 2,
    REQUESTS_IN_ALL_RUNS = 3000000,
    SECONDS_TO_DRAIN = 600
};

typedef struct check_settings {
    service_settings service;
    const char *log_path;
} check_settings;

/* The log's arrivals, as a traffic borrows them. */
typedef struct replay {
    double *seconds;
    uint32_t *operations;
    bool *is_logged; /* by operation */
} replay;

static replay replay_of(const recording *log, const service_model *model) {
    replay made = {allocate(log->count, sizeof(double)), allocate(log->count, sizeof(uint32_t)),
                   allocate(model->parts[KK_PART_OPERATION].count + 1, sizeof(bool))};
    for (size_t i = 0; i < log->count; i++) {
        made.seconds[i] = log->requests[i].start;
        made.operations[i] = log->requests[i].operation;
        made.is_logged[made.operations[i]] = true;
    }
    return made;
}

static bool is_in_log(const model_traffic *traffic, const replay *arrivals) {
    bool is_logged = is_given(&traffic->arrivals);
    for (size_t i = 0; i < traffic->mix.count; i++) {
        is_logged |= arrivals->is_logged[traffic->mix.entries[i].operation];
    }
    return is_logged;
}

/* Its timeouts and retries go too: a log has a line for each attempt, as the server saw it. */
static void silence(service_model *model, uint32_t id) {
    model_traffic *traffic = &part_of(model, KK_PART_TRAFFIC, id)->traffic;
    *traffic = (model_traffic){.mix = traffic->mix};
    size_t kept = 0;
    for (size_t i = 0; i < model->change_count; i++) {
        if (changed_part(&model->changes[i]) != KK_PART_TRAFFIC || model->changes[i].target != id) {
            model->changes[kept++] = model->changes[i];
        }
    }
    model->change_count = kept;
}

static void set_idle(model_traffic *traffic) {
    traffic->rate.given = true;
    if (!traffic->mix.count) {
        traffic->mix = (operation_mix){allocate(1, sizeof(kk_mix_entry)), 1};
        traffic->mix.entries[0] = (kk_mix_entry){.operation = 1, .weight = 1};
    }
}

/* The log takes the place of each traffic that calls what it has, or else of the first. Returns the
 * id of the one that now replays it. */
static uint32_t put_in_place(service_model *model, const replay *arrivals, size_t count,
                             report *found) {
    part_list *all = &model->parts[KK_PART_TRAFFIC];
    uint32_t chosen = 1;
    while (chosen <= all->count && !is_in_log(&all->items[chosen - 1].traffic, arrivals)) {
        chosen++;
    }
    chosen = chosen <= all->count ? chosen : 1;
    char *replaced = NULL;
    char *kept = NULL;
    for (uint32_t id = 1; id <= all->count; id++) {
        model_part *part = part_of(model, KK_PART_TRAFFIC, id);
        bool is_replaced = id == chosen || is_in_log(&part->traffic, arrivals);
        char **names = is_replaced ? &replaced : &kept;
        append(names, "%s%s", *names ? ", " : "", part->name);
        if (is_replaced) {
            silence(model, id);
        }
        if (is_replaced && id != chosen) {
            set_idle(&part->traffic);
        }
    }
    part_of(model, KK_PART_TRAFFIC, chosen)->traffic.replayed =
        (replayed_requests){arrivals->seconds, arrivals->operations, count};
    report_fact(found, "Traffic", "the log's %s in %s, in place of %s%s%s",
                show_counted((double)count, "arrival").text,
                show(AS_SECONDS, arrivals->seconds[count - 1]).text, replaced,
                kept ? ", and beside " : "", kept ? kept : "");
    free(replaced);
    free(kept);
    return chosen;
}

static void describe_log(report *found, const char *path, const recording *log) {
    state_file(found, path, &log->account);
    warn_of_reading(found, path, &log->account);
    record_set(found->document, "log", file_record(path, &log->account));
    record_set_count(found->document, "unmatched", log->unmatched);
    if (log->is_routed && log->unmatched) {
        report_warn(found,
                    "left out %s that no operation stands for, such as '%s'; give an operation "
                    "'routes' that fit them, or \"*\" for all others",
                    show_counted((double)log->unmatched, "request").text, log->unmatched_example);
    } else if (log->unmatched) {
        report_warn(found, "no operation stands for the log's routes, so the model's own mix was "
                           "used, and only all requests together are compared; give the "
                           "operations 'routes'");
    }
    if (log->account.start_resolution >= 1) {
        report_warn(found,
                    "the log's clock steps by %s, so arrivals are spread at random within each "
                    "step, and shorter bursts are lost",
                    show(AS_SECONDS, log->account.start_resolution).text);
    }
}

/* The real service began the log as the model does, and went on until its last request ended. */
static timing_settings length_for(const recording *log, timing_settings given) {
    double end = 0;
    for (size_t i = 0; i < log->count; i++) {
        end = fmax(end, log->requests[i].start + 2 * log->requests[i].duration);
    }
    double runs = fmax(FEWEST_RUNS, fmin(USUAL_RUNS, REQUESTS_IN_ALL_RUNS / (double)log->count));
    given.duration = (optional_real){true, real_or(given.duration, 1.1 * end + SECONDS_TO_DRAIN)};
    given.warmup.given = true;
    given.runs = (optional_count){true, count_or(given.runs, (uint64_t)runs)};
    return given;
}

static bool replay_log(service_inquiry *asked, recording *log, const replay *arrivals,
                       problem *why) {
    service_plan *plan = &asked->plan;
    report *found = &asked->found;
    comparison both = {log, plan, NULL, put_in_place(&plan->model, arrivals, log->count, found)};
    asked->study = study_options(&asked->settings->length, &asked->hands);
    /* The limit goes by the rate, which says nothing of a log that is over in a moment. */
    if (arrivals->seconds[log->count - 1] < 1) {
        asked->study.max_requests = 0;
    }
    if (!prepare_plan(asked, plan, why) ||
        !study_succeeded(
            kk_service_replicate(plan->service, &plan->config, &asked->study, &asked->result),
            why)) {
        return false;
    }
    both.result = asked->result;
    kk_pool_estimates whole = {0};
    kk_service_report_estimates(both.result, KK_PART_TRAFFIC, both.traffic, &whole, sizeof whole);
    mark_slow_failures(log, &plan->model, whole.failed_share.mean);
    describe_changes(found, &plan->model);
    report_fact(found, "Simulated", "%s; seed %llu",
                show_counted((double)plan->chosen.runs, "run").text,
                (unsigned long long)plan->chosen.seed);
    report_comparison(found, &both);
    const output_settings *output = &asked->settings->output;
    return !wants_series(output) ||
           compare_over_time(&found->over_time, &both, output->interval, why);
}

/* The options for files are about the log, and not about the model's samples. */
static bool answer(service_inquiry *asked, problem *why) {
    static const file_hints no_hints;
    const check_settings *given = (const check_settings *)asked->settings;
    recording log = {0};
    asked->files.hints = &no_hints;
    bool good =
        protect_input(&given->service.output, given->log_path, why) &&
        read_recording(given->log_path, &given->service.files, &asked->plan.model, &log, why);
    if (good) {
        service_settings settled = given->service;
        settled.length = length_for(&log, settled.length);
        replay arrivals = replay_of(&log, &asked->plan.model);
        describe_log(&asked->found, given->log_path, &log);
        asked->settings = &settled;
        good = replay_log(asked, &log, &arrivals, why);
        asked->settings = &given->service;
        free(arrivals.seconds);
        free(arrivals.operations);
        free(arrivals.is_logged);
    }
    free_recording(&log);
    return good;
}

static bool run_check(const void *settings, const char *path, problem *why) {
    if (strcmp(path, "-") == 0 && strcmp(((const check_settings *)settings)->log_path, "-") == 0) {
        return MISUSE(why, "the model and the log cannot both be standard input");
    }
    return inquire_of_model(settings, path, "A model beside a log", answer, why);
}

static const option_group groups[] = {SERVICE_OPTION_GROUPS};

const command service_check_command = {
    .family = "service",
    .name = "check",
    .operand = "MODEL",
    .second_operand = "LOG",
    .second_offset = offsetof(check_settings, log_path),
    .summary = "Replay a log through a model, and show predicted beside measured",
    .details = "LOG is an access log, a load tester's results or traces. Each of its requests "
               "arrives when it really did, at the operation whose routes or name fit it. Give the "
               "pools the sizes that they had then, with --set. The runs cover the whole log, with "
               "no warm-up, unless --duration or --warmup say otherwise.",
    .examples = "  kapasite service check web.yaml examples/access.log --html check.html\n",
    .groups = groups,
    .settings_size = sizeof(check_settings),
    .run = run_check,
};
