#include "commands/service/source.h"

#include "base/memory.h"
#include "cli/nearest.h"
#include "commands/service/outcome.h"
#include "commands/service/picture.h"
#include "commands/service/sizes.h"
#include "commands/service/tables.h"

#include <math.h>
#include <stdlib.h>

static bool read_setting(slice value, void *field, problem *why) {
    setting_list *sets = field;
    if (sets->count == MOST_SETTINGS) {
        return MISUSE(why, "past the limit of 1,000 settings");
    }
    sets->items[sets->count].option = "--set";
    return split_setting(value, &sets->items[sets->count++], why);
}

const option_spec set_options[] = {
    {"set", "NAME.FIELD=VALUE", read_setting, 0,
     "change a pool, cache or traffic of the file, as in web.workers=8; or an operation's pool, "
     "its one work or wait, or an option of all its calls; repeatable"},
    {0},
};

bool load_service(service_study *own, size_t index, problem *why) {
    const setting_list *sets = &own->settings->sets;
    const variations *varied = &own->settings->study.varied;
    const timing_settings *length = &own->settings->study.length;
    size_t each = scenario_count(varied);
    setting *all = allocate(sets->count + varied->count + 1, sizeof *all);
    for (size_t i = 0; i < sets->count; i++) {
        all[i] = sets->items[i];
    }
    for (size_t i = 0; i < varied->count; i++) {
        all[sets->count + i] =
            (setting){"--vary", varied->options[i].name, scenario_value(varied, index % each, i)};
    }
    model_source source = {&own->sources[index / each], all, sets->count + varied->count,
                           &own->files, .is_traffic_unused = own->is_traffic_unused};
    bool good = build_plan(&own->plan, source, length, why);
    free(all);
    /* A short --duration is the way to ask about the calm before a file's changes. */
    if (good && own->plan.late_changes && !own->has_dropped_changes) {
        report_warn(&own->base.found, "left out %s that would come after the run's end at %s",
                    show_counted((double)own->plan.late_changes, "change").text,
                    show(AS_SECONDS, length->duration.value).text);
        own->has_dropped_changes = true;
    }
    return good;
}

static bool find_subject(const kk_service *model, slice name, kk_service_target *made,
                         problem *why) {
    static const enum kk_part kinds[] = {KK_PART_OPERATION, KK_PART_TRAFFIC, KK_PART_POOL};
    name_search search = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        made->part = kinds[i];
        made->id = find_in_section(model, kinds[i], name);
        if (made->id) {
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        offer_parts(&search, model, kinds[i]);
    }
    return refuse_name(&search, "operation, traffic or pool", why);
}

/* `targets` has room for all. */
static bool make_goal(const service_study *own, kk_service_target *targets, kk_service_goal *goal,
                      problem *why) {
    const study *running = &own->base;
    const goal_settings *typed = &running->settings->goal;
    *goal = (kk_service_goal){.struct_size = sizeof *goal,
                              .targets = targets,
                              .target_count = typed->count,
                              .target_size = sizeof *targets,
                              .pools = running->sized_pools,
                              .pool_count = running->sized_count,
                              .max_workers = typed->max_workers.value,
                              .settings = running->sized_settings,
                              .spare = running->spare};
    for (size_t i = 0; i < typed->count; i++) {
        slice subject = typed->targets[i].subject;
        targets[i] = target_in_turns(typed, i, &own->plan.chosen);
        if (subject.size && !find_subject(own->plan.service, subject, &targets[i], why)) {
            return FAIL_AT(why, "--target");
        }
    }
    const char *refusal = typed->count ? kk_service_goal_check(own->plan.service, goal) : NULL;
    return !refusal || MISUSE(why, "--target: %s", refusal);
}

static bool load_scenario(study *running, size_t index, timing *chosen, problem *why) {
    service_study *own = (service_study *)running;
    kk_service_target targets[MOST_TARGETS];
    kk_service_goal goal;
    bool good = load_service(own, index, why) &&
                find_sized_pools(running, own->plan.service, own->settings->sized.items,
                                 own->settings->sized.count, why) &&
                make_goal(own, targets, &goal, why);
    *chosen = own->plan.chosen;
    return good;
}

static bool ask_of_service(study *running, scenario *one, problem *why) {
    service_study *own = (service_study *)running;
    kk_service *model = own->plan.service;
    kk_study_options options = options_for(running, &one->chosen);
    kk_service_target targets[MOST_TARGETS];
    kk_service_goal goal;
    if (!make_goal(own, targets, &goal, why) ||
        !study_succeeded(kk_service_study(model, &own->plan.config, running->posed->asked,
                                          goal.target_count ? &goal : NULL, &options, &one->result),
                         why)) {
        return false;
    }
    adopt_result(one);
    if (has_flag(one, KK_REPORT_CACHES_TOO_LARGE)) {
        return FAIL(why,
                    "%s: the caches would pass the limit of 16,777,216 entries; dividing their "
                    "keys, ttl and max-entries by one factor keeps about the same hit share",
                    own->sources[(size_t)(one - running->scenarios) /
                                 scenario_count(&running->settings->varied)]
                        .path);
    }
    if (one->findings.factor > 0) {
        kk_service_scale_traffic(model, 0, one->findings.factor);
    }
    adopt_sizes(running, one, model);
    read_parts_of_service(one, model);
    return true;
}

static void record_scenario(study *running, scenario *one) {
    record_sizes(running, one);
    record_service(running, one, ((service_study *)running)->plan.service);
}

static void show_service(study *running) {
    const service_study *own = (service_study *)running;
    const scenario *one = running->scenarios;
    report *found = &running->found;
    if (running->posed->asked == KK_QUESTION_CAPACITY && one->findings.factor > 0) {
        report_fact(found, "Figures", "at %s times the model's traffic",
                    show(AS_NUMBER, one->findings.factor).text);
    } else if (running->spare && has_flag(one, KK_REPORT_MEETS_GOAL)) {
        report_fact(found, "Figures", "with %s lost",
                    show_counted((double)running->spare, "replica").text);
    }
    if (running->source_count == 1) {
        describe_changes(found, own->plan.service);
    }
    if (!running->posed->compares) {
        report_parts(found, one, running->posed->asked == KK_QUESTION_DIAGNOSE);
    }
    if (!running->posed->compares && wants_series(&running->settings->output)) {
        draw_service(found, own->plan.service, one);
    }
}

static bool chart_service(study *running, size_t index, timing length, double row_seconds,
                          problem *why) {
    service_study *own = (service_study *)running;
    series *all = &running->found.over_time;
    service_plan *plan = &own->plan;
    plan->chosen = length;
    plan->config.turns =
        (uint64_t)fmin(fmax((double)whole_turns(&length, length.seconds), 1), KK_MAX_TURNS);
    plan->config.warmup_turns = (uint64_t)fmin((double)whole_turns(&length, length.warmup_seconds),
                                               (double)plan->config.turns - 1);
    own->rows.parts = running->scenarios;
    bool good = add_track(&own->rows, all,
                          running->posed->compares ? running->scenarios[index].name : "service",
                          plan, row_seconds, why);
    if (good && index + 1 == running->count) {
        choose_charts(&own->rows, all, plan->service);
    }
    return good;
}

static kapasite_status measure_service(study *running, double factor,
                                       const kk_study_options *options, kk_service_report **out) {
    const service_study *own = (service_study *)running;
    kk_service_target targets[MOST_TARGETS];
    kk_service_goal goal;
    kk_service *scaled = NULL;
    make_goal(own, targets, &goal, &(problem){0}); /* as it did when it was loaded */
    goal.pool_count = goal.spare = 0;
    kapasite_status status = kk_service_copy(own->plan.service, &scaled);
    if (status == KAPASITE_OK) {
        status = kk_service_scale_traffic(scaled, 0, factor);
    }
    if (status == KAPASITE_OK) {
        status = kk_service_study(scaled, &own->plan.config, KK_QUESTION_MEASURE,
                                  goal.target_count ? &goal : NULL, options, out);
    }
    kk_service_destroy(scaled);
    return status;
}

static bool read_sources(service_study *own, problem *why) {
    const study *running = &own->base;
    const setting_list *sets = &own->settings->sets;
    char *line = NULL;
    bool good = true;
    for (size_t i = 0; good && i < running->source_count; i++) {
        const char *path = running->source_names[i];
        good = protect_input(&running->settings->output, path, why) &&
               read_document(path, &own->sources[i], why);
        append(&line, "%s%s", i ? ", " : "", good ? own->sources[i].path : "");
    }
    for (size_t i = 0; i < sets->count; i++) {
        append(&line, ", %s%s", i ? "" : "with ", sets->items[i].name.data);
    }
    report_fact(&own->base.found, "Model", "%s", line);
    free(line);
    return good;
}

bool study_models(const service_settings *settings, const char *path, const char *title,
                  const question *posed, service_answer answer, problem *why) {
    static const family services = {"service",
                                    load_scenario,
                                    ask_of_service,
                                    record_scenario,
                                    show_service,
                                    chart_service,
                                    measure_service,
                                    say_where_it_waits,
                                    say_cause_in_service,
                                    service_limit_in_words,
                                    true};
    size_t count = settings->paths.count ? settings->paths.count : 1;
    service_study own = {{&settings->study, &services, posed, report_new(title, NULL),
                          settings->paths.count ? settings->paths.items : &path, count,
                          .spare = settings->spare.value},
                         settings,
                         allocate(count, sizeof(document)),
                         .files = {.hints = &settings->files, .output = &settings->study.output}};
    bool good = start_study(&own.base, why) && read_sources(&own, why) &&
                (posed ? answer_question(&own.base, why) : answer(&own, why));
    if (good) {
        describe_files(&own.base.found, &own.files);
    }
    good = end_study(&own.base, good, why);
    free_timeline(&own.rows);
    kk_service_destroy(own.plan.service);
    free_files(&own.files);
    for (size_t i = 0; i < count; i++) {
        free_document(&own.sources[i]);
    }
    free(own.sources);
    return good;
}
