#include "commands/service/inquiry.h"

#include "read/model_file/reader.h"
#include "read/model_file/setting.h"

#include <stdlib.h>

static bool read_setting(span value, void *field, problem *why) {
    setting_list *sets = field;
    span name;
    span new_value;
    if (sets->count == MOST_SETTINGS) {
        return MISUSE(why, "past the limit of 1,000 settings");
    }
    sets->items[sets->count++] = value;
    return split_setting(value, &name, &new_value, why);
}

const option_spec set_options[] = {
    {"set", "NAME.FIELD=VALUE", read_setting, 0,
     "change a pool, cache or traffic of the file, as in web.workers=8; or an operation's pool, "
     "its one work or wait, or an option of all its calls; repeatable"},
    {0},
};

bool load_model(const service_inquiry *asked, service_model *model, problem *why) {
    const setting_list *sets = &asked->settings->sets;
    bool good = read_model(&asked->source, model, why);
    for (size_t i = 0; good && i < sets->count; i++) {
        span name;
        span value;
        good = (split_setting(sets->items[i], &name, &value, why) &&
                apply_setting(model, name, value, why)) ||
               FAIL_AT(why, "--set %.*s", EXCERPT(name));
    }
    return good;
}

/* A short --duration is the way to ask about the calm before a file's changes. */
static void drop_late_changes(service_inquiry *asked, service_model *model) {
    optional_real end = asked->settings->length.duration;
    size_t kept = 0;
    for (size_t i = 0; i < model->change_count; i++) {
        if (!end.given || model->changes[i].at.value < end.value) {
            model->changes[kept++] = model->changes[i];
        }
    }
    if (kept < model->change_count && !asked->has_dropped_changes) {
        report_warn(&asked->found, "left out %s that would come after the run's end at %s",
                    show_counted((double)(model->change_count - kept), "change").text,
                    show(AS_SECONDS, end.value).text);
        asked->has_dropped_changes = true;
    }
    model->change_count = kept;
}

bool prepare_plan(service_inquiry *asked, service_plan *plan, problem *why) {
    drop_late_changes(asked, &plan->model);
    return build_plan(plan, &asked->settings->length, &asked->files, why);
}

static void describe_source(service_inquiry *asked) {
    const setting_list *sets = &asked->settings->sets;
    char *line = formatted("%s", asked->source.path);
    for (size_t i = 0; i < sets->count; i++) {
        append(&line, ", %s%s", i ? "" : "with ", sets->items[i].data);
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
    bool done =
        check_destinations(&settings->output, why) && protect_input(&settings->output, path, why) &&
        read_document(path, &asked.source, why) && load_model(&asked, &asked.plan.model, why) &&
        conduct(&asked, answer, why) && deliver(&settings->output, &asked.found, why);
    report_free(&asked.found);
    free_timeline(&asked.rows);
    kk_service_report_destroy(asked.result);
    free_service_plan(&asked.plan);
    free_files(&asked.files);
    free_document(&asked.source);
    return done;
}
