/* kapasite service check */
#include "base/memory.h"
#include "commands/fit/family.h"
#include "commands/fit/over_time.h"
#include "commands/service/presentation.h"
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

/* `is_logged` is by operation. */
static bool is_in_log(const kk_service *model, uint32_t id, const bool *is_logged) {
    kk_service_traffic traffic = traffic_of(model, id);
    bool is_in = traffic.kind == KK_TRAFFIC_REPLAYED;
    for (size_t i = 0; i < traffic.mix_count; i++) {
        is_in |= is_logged[traffic.mix[i].operation];
    }
    return is_in;
}

/* Its timeouts and retries go too: a log has a line for each attempt, as the server saw it. */
static void silence(kk_service *model, uint32_t traffic) {
    kk_field_info field;
    for (size_t i = 0; field_at(model, KK_PART_TRAFFIC, i, &field); i++) {
        kk_service_set(model, KK_PART_TRAFFIC, traffic, field.name, field.usual);
    }
    if (!traffic_of(model, traffic).mix_count) {
        kk_service_set_mix(model, traffic, &(kk_mix_entry){.operation = 1, .weight = 1}, 1);
    }
    for (uint32_t id = kk_service_count(model, KK_PART_CHANGE); id > 0; id--) {
        kk_service_change change = change_of(model, id);
        if (changed_part(model, &change, &field) == KK_PART_TRAFFIC && change.target == traffic) {
            kk_service_remove_change(model, id);
        }
    }
}

/* The log takes the place of each traffic that calls what it has, or else of the first. Returns the
 * id of the one that now replays it. */
static uint32_t put_in_place(kk_service *model, const recording *log, report *found) {
    kk_arrival *arrivals = allocate(log->count, sizeof *arrivals);
    bool *is_logged = allocate(kk_service_count(model, KK_PART_OPERATION) + 1, sizeof(bool));
    for (size_t i = 0; i < log->count; i++) {
        arrivals[i].time = (uint64_t)round(turns_of(model, log->requests[i].start));
        arrivals[i].operation = log->requests[i].operation;
        is_logged[arrivals[i].operation] = true;
    }
    uint32_t count = kk_service_count(model, KK_PART_TRAFFIC);
    uint32_t chosen = 1;
    while (chosen <= count && !is_in_log(model, chosen, is_logged)) {
        chosen++;
    }
    chosen = chosen <= count ? chosen : 1;
    char *replaced = NULL;
    char *kept = NULL;
    for (uint32_t id = 1; id <= count; id++) {
        bool is_replaced = id == chosen || is_in_log(model, id, is_logged);
        char **names = is_replaced ? &replaced : &kept;
        append(names, "%s%s", *names ? ", " : "", kk_service_name(model, KK_PART_TRAFFIC, id));
        if (is_replaced) {
            silence(model, id);
        }
    }
    succeeded(kk_service_set_arrivals(model, chosen, arrivals, log->count));
    free(arrivals);
    free(is_logged);
    report_fact(found, "Traffic", "the log's %s in %s, in place of %s%s%s",
                show_counted((double)log->count, "arrival").text,
                show(AS_SECONDS, log->requests[log->count - 1].start).text, replaced,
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

static bool replay_log(service_inquiry *asked, recording *log, problem *why) {
    service_plan *plan = &asked->plan;
    report *found = &asked->found;
    if (!prepare_plan(asked, plan, why)) {
        return false;
    }
    comparison both = {log, plan, NULL, put_in_place(plan->service, log, found)};
    asked->study = study_options(&asked->settings->length, &asked->hands);
    /* The limit goes by the rate, which says nothing of a log that is over in a moment. */
    if (log->requests[log->count - 1].start < 1) {
        asked->study.max_requests = 0;
    }
    if (!study_succeeded(
            kk_service_replicate(plan->service, &plan->config, &asked->study, &asked->result),
            why)) {
        return false;
    }
    both.result = asked->result;
    kk_pool_estimates whole = {0};
    kk_service_report_estimates(both.result, KK_PART_TRAFFIC, both.traffic, &whole, sizeof whole);
    mark_slow_failures(log, plan->service, whole.failed_share.mean);
    describe_changes(found, plan->service);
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
    asked->is_traffic_unused = true;
    bool good =
        prepare_plan(asked, &asked->plan, why) &&
        protect_input(&given->service.output, given->log_path, why) &&
        read_recording(given->log_path, &given->service.files, asked->plan.service, &log, why);
    if (good) {
        service_settings settled = given->service;
        settled.length = length_for(&log, settled.length);
        describe_log(&asked->found, given->log_path, &log);
        asked->settings = &settled;
        good = replay_log(asked, &log, why);
        asked->settings = &given->service;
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
