#include "commands/service/plan.h"

#include "base/memory.h"
#include "commands/service/translation.h"
#include "read/model_file/check.h"

#include <math.h>

/* Reads a model's files, and notes what it asks of the clock. */
typedef struct survey {
    service_model *model;
    model_files *files;
    pace asked;
    size_t samples; /* the library copies them for each use */
    problem *why;
} survey;

static bool survey_time(survey *seen, const model_time *time, double *mean) {
    const kk_duration *seconds = &time->typed.seconds;
    *mean = seconds->mean + (seconds->low + seconds->high) / 2;
    if (time->typed.path.size) {
        if (!load_samples(seen->files, seen->model, time, seen->why)) {
            return false;
        }
        const latency_samples *samples = loaded_samples(seen->files, seen->model, time);
        *mean = samples->mean;
        seen->samples += samples->count;
    }
    if (*mean > 0) {
        seen->asked.shortest_step = fmin(seen->asked.shortest_step, *mean);
    }
    return seen->samples <= KK_MAX_SAMPLES ||
           FAIL(seen->why, "past the limit of 67,108,864 samples, counting each use of a file") ||
           blame_line(seen->model->source, time->line, seen->why);
}

static bool survey_times(survey *seen, const call_settings *call, const model_time *own,
                         double *own_mean) {
    return survey_time(seen, &call->timeout, own_mean) &&
           survey_time(seen, &call->backoff, own_mean) && survey_time(seen, own, own_mean);
}

static bool survey_operations(survey *seen, double *longest_step) {
    const part_list *operations = &seen->model->parts[KK_PART_OPERATION];
    for (size_t i = 0; i < operations->count; i++) {
        const step_list *steps = &operations->items[i].operation.steps;
        for (size_t at = 0; at < steps->count; at++) {
            double mean = 0;
            if (!survey_times(seen, &steps->items[at].call, &steps->items[at].duration, &mean)) {
                return false;
            }
            *longest_step = fmax(*longest_step, mean);
        }
    }
    return true;
}

static bool survey_traffic(survey *seen, model_traffic *traffic, double longest_step) {
    const replayed_requests *replayed = &traffic->replayed;
    double think = 0;
    if (!survey_times(seen, &traffic->call, &traffic->think, &think) ||
        (is_given(&traffic->arrivals) && !replayed->count &&
         !load_arrivals(seen->files, seen->model, traffic, seen->why))) {
        return false;
    }
    if (replayed->count) {
        seen->asked.rate +=
            (double)replayed->count / fmax(replayed->seconds[replayed->count - 1], 1);
    } else {
        seen->asked.rate += traffic->clients.given
                                ? (double)traffic->clients.value / fmax(think + longest_step, 1e-6)
                                : traffic->rate.value;
    }
    return true;
}

static bool survey_changes(survey *seen) {
    for (size_t i = 0; i < seen->model->change_count; i++) {
        const model_change *change = &seen->model->changes[i];
        seen->asked.last_change =
            fmax(seen->asked.last_change, real_or(change->until, change->at.value));
        seen->asked.rate =
            fmax(seen->asked.rate, change->kind == KK_SERVICE_SET_RATE ? change->value : 0);
    }
    return seen->asked.rate > 0 || FAIL(seen->why, "no request ever arrives") ||
           blame_part(seen->model, KK_PART_TRAFFIC, 1, 0, seen->why);
}

static bool survey_model(survey *seen) {
    const part_list *traffic = &seen->model->parts[KK_PART_TRAFFIC];
    double longest_step = 0;
    bool good = survey_operations(seen, &longest_step);
    for (size_t i = 0; good && i < traffic->count; i++) {
        good = survey_traffic(seen, &traffic->items[i].traffic, longest_step);
    }
    return good && survey_changes(seen);
}

/* The library's fields are the file's, with underscores for hyphens. */
static void say_refusal(const char *refusal, problem *why) {
    problem_set(why, STATUS_FAILED, "%s", refusal);
    for (char *at = why->message; *at && *at != ':'; at++) {
        *at = (char)(*at == '_' ? '-' : *at);
    }
}

static bool check_service(const service_plan *plan, problem *why) {
    const service_model *model = &plan->model;
    kk_service_fault fault;
    const char *refusal = kk_service_check(plan->service, &fault, sizeof fault);
    if (!refusal) {
        return true;
    }
    if (fault.status == KAPASITE_ERR_NO_MEMORY) {
        out_of_memory();
    }
    say_refusal(refusal, why);
    if (fault.part == KK_PART_CHANGE && fault.id <= model->change_count) {
        return blame_line(model->source, model->changes[fault.id - 1].line, why);
    }
    if (fault.part == KK_PART_CHANGE || fault.id == 0) {
        return blame_line(model->source, model->source->root->line, why);
    }
    enum kk_part kind = (enum kk_part)fault.part;
    size_t line = kind == KK_PART_OPERATION && fault.item
                      ? part_of(model, kind, fault.id)->operation.steps.items[fault.item - 1].line
                      : 0;
    return blame_part(model, kind, fault.id, line, why);
}

bool rebuild_plan(service_plan *plan, const model_files *files, double traffic_factor,
                  problem *why) {
    kk_service_destroy(plan->service);
    if (kk_service_create(NULL, &plan->service) != KAPASITE_OK) {
        out_of_memory();
    }
    translate_model(
        &(translation){&plan->model, &plan->chosen, files, traffic_factor, plan->service});
    return check_service(plan, why);
}

bool build_plan(service_plan *plan, const timing_settings *length, model_files *files,
                problem *why) {
    survey seen = {&plan->model, files, {.shortest_step = 1}, 0, why};
    if (!check_whole_model(&plan->model, why) || !survey_model(&seen) ||
        !choose_timing(length, seen.asked, &plan->chosen, why)) {
        return false;
    }
    plan->config =
        (kk_service_config){.struct_size = sizeof plan->config,
                            .turns = whole_turns(&plan->chosen, plan->chosen.seconds),
                            .warmup_turns = whole_turns(&plan->chosen, plan->chosen.warmup_seconds),
                            .seed = plan->chosen.seed};
    return rebuild_plan(plan, files, 1, why);
}

kk_service_findings findings_of(const kk_service_report *result) {
    kk_service_findings found = {0};
    kk_service_report_findings(result, &found, sizeof found);
    return found;
}

void free_service_plan(service_plan *plan) {
    kk_service_destroy(plan->service);
    free_model(&plan->model);
}
