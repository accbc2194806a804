#include "commands/service/inquiry.h"

#include "base/memory.h"

#include <stdlib.h>

static bool read_setting(span value, void *field, problem *why) {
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

bool prepare_scenario(service_inquiry *asked, const setting *more, size_t count, service_plan *plan,
                      problem *why) {
    const setting_list *sets = &asked->settings->sets;
    const timing_settings *length = &asked->settings->length;
    setting *all = allocate(sets->count + count + 1, sizeof *all);
    for (size_t i = 0; i < sets->count + count; i++) {
        all[i] = i < sets->count ? sets->items[i] : more[i - sets->count];
    }
    model_source source = {&asked->source, all, sets->count + count, &asked->files,
                           .is_traffic_unused = asked->is_traffic_unused};
    bool good = build_plan(plan, source, length, why);
    free(all);
    /* A short --duration is the way to ask about the calm before a file's changes. */
    if (good && plan->late_changes && !asked->has_dropped_changes) {
        report_warn(&asked->found, "left out %s that would come after the run's end at %s",
                    show_counted((double)plan->late_changes, "change").text,
                    show(AS_SECONDS, length->duration.value).text);
        asked->has_dropped_changes = true;
    }
    return good;
}

static void describe_source(service_inquiry *asked) {
    const setting_list *sets = &asked->settings->sets;
    char *line = formatted("%s", asked->source.path);
    for (size_t i = 0; i < sets->count; i++) {
        append(&line, ", %s%s", i ? "" : "with ", sets->items[i].name.data);
    }
    report_fact(&asked->found, "Model", "%s", line);
    free(line);
}

static bool conduct(service_inquiry *asked, service_answer answer, problem *why) {
    asked->hands = crew_of(asked->settings->length.jobs.value);
    asked->study = study_options(&asked->settings->length, &asked->hands);
    describe_source(asked);
    bool answered = answer(asked, why);
    progress_end(&asked->hands.meter);
    if (answered) {
        describe_files(&asked->found, &asked->files);
    }
    return answered;
}

bool inquire_of_model(const service_settings *settings, const char *path, const char *title,
                      service_answer answer, problem *why) {
    service_inquiry asked = {.settings = settings,
                             .files = {.hints = &settings->files, .output = &settings->output},
                             .found = report_new(title, NULL)};
    bool done = check_destinations(&settings->output, why) &&
                protect_input(&settings->output, path, why) &&
                read_document(path, &asked.source, why) && conduct(&asked, answer, why) &&
                deliver(&settings->output, &asked.found, why);
    report_free(&asked.found);
    free_timeline(&asked.rows);
    kk_service_report_destroy(asked.result);
    kk_service_destroy(asked.plan.service);
    free_files(&asked.files);
    free_document(&asked.source);
    return done;
}
