/* kapasite service run */
#include "commands/service/family.h"
#include "commands/service/outcome.h"
#include "commands/service/presentation.h"
#include "commands/service/spending.h"
#include "commands/service/words.h"

static double load_of(const json_t *pool) {
    return record_number(pool, "load");
}

static void say_where_it_waits(report *found, const json_t *record) {
    if (record_text(record, "bottleneck")) {
        report_say(found, " The queues point to %s as the bottleneck.",
                   record_text(record, "bottleneck"));
        say_bottleneck_load(found, record);
        say_who_is_blocked(found, record);
        return;
    }
    json_t *fullest = highest_records(record, KK_PART_POOL, load_of, 1);
    const json_t *pool = json_array_get(fullest, 0);
    if (load_of(pool) > 0) {
        report_say(found, " The pool with the highest load is %s, at %s.", record_name(pool),
                   record_show(pool, "load", AS_SHARE).text);
    }
    json_decref(fullest);
}

static bool answer(service_inquiry *asked, problem *why) {
    report *found = &asked->found;
    const service_plan *plan = &asked->plan;
    if (!prepare_plan(asked, &asked->plan, why) ||
        !study_succeeded(
            kk_service_replicate(plan->service, &plan->config, &asked->study, &asked->result),
            why) ||
        !present_result(asked, why)) {
        return false;
    }
    report_spending(found, found->document, false);
    say_how_it_fares(found, found->document);
    if (!is_deadlocked(found->document)) {
        say_where_it_waits(found, found->document);
    }
    return true;
}

static bool run_service(const void *settings, const char *path, problem *why) {
    return inquire_of_model(settings, path, "A service under load", answer, why);
}

static const option_group groups[] = {SERVICE_OPTION_GROUPS};

const command service_run_command = {
    .family = "service",
    .name = "run",
    .operand = "MODEL",
    .summary = "Show how each endpoint, pool and cache fares",
    .details = "The figures are means over independent runs. A deadlock, or a backlog that never "
               "settles, is an answer and not an error." MODEL_HELP,
    .examples = "  kapasite service run examples/services/shop.yaml\n"
                "  kapasite service run examples/services/shop.yaml --set users.rate=80/s \\\n"
                "      --html shop.html\n",
    .groups = groups,
    .settings_size = sizeof(service_settings),
    .run = run_service,
};
