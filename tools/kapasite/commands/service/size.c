/* kapasite service size */
#include "commands/service/family.h"
#include "commands/service/goal.h"
#include "commands/service/outcome.h"
#include "commands/service/presentation.h"
#include "commands/service/spending.h"
#include "commands/service/what_if.h"
#include "commands/service/words.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_EXPLAINED = 4
};

typedef struct size_settings {
    service_settings service;
    goal_settings goal;
    setting_list pools; /* each a list of names */
    optional_count max_workers;
} size_settings;

typedef struct sized_pools {
    uint32_t ids[KK_MAX_PARTS];
    size_t count;
} sized_pools;

static bool read_pool_names(span value, void *field, problem *why) {
    setting_list *lists = field;
    if (lists->count == MOST_SETTINGS) {
        return MISUSE(why, "past the limit of 1,000 lists");
    }
    lists->items[lists->count++].name = value;
    return true;
}

static bool is_sized(const sized_pools *sized, uint32_t id) {
    for (size_t i = 0; i < sized->count; i++) {
        if (sized->ids[i] == id) {
            return true;
        }
    }
    return false;
}

/* A name may itself hold a comma. */
static bool add_pools(const kk_service *model, span list, sized_pools *sized, problem *why) {
    for (bool more = true; more;) {
        span name = list;
        uint32_t id = 0;
        more = !find_part(model, KK_PART_POOL, list) && span_split(list, ",", &name, &list);
        if (!require_part(model, KK_PART_POOL, span_trimmed(name), &id, why)) {
            return FAIL_AT(why, "--size");
        }
        if (!is_sized(sized, id)) {
            sized->ids[sized->count++] = id;
        }
    }
    return true;
}

static void drop_changes_of_workers(service_inquiry *asked, const sized_pools *sized) {
    kk_service *model = asked->plan.service;
    for (uint32_t id = kk_service_count(model, KK_PART_CHANGE); id > 0; id--) {
        kk_service_change change = change_of(model, id);
        if (change.kind == KK_SERVICE_SET_WORKERS && is_sized(sized, change.target)) {
            char *words = change_in_words(model, &change);
            report_warn(&asked->found, "left out the change %s, since that pool is being sized",
                        words);
            free(words);
            kk_service_remove_change(model, id);
        }
    }
}

/* Into the model too, whose run the series and the page then show. */
static void take_workers(service_inquiry *asked, const sized_pools *sized) {
    kk_service_findings whole = findings_of(asked->result);
    bool is_met = whole.flags & KK_REPORT_MEETS_GOAL;
    json_t *by_pool = is_met ? json_object() : json_null();
    for (size_t i = 0; i < sized->count; i++) {
        kk_service_pool_findings found = {0};
        kk_service_report_pool(asked->result, sized->ids[i], &found, sizeof found);
        kk_service_set(asked->plan.service, KK_PART_POOL, sized->ids[i], "workers",
                       found.workers ? (double)found.workers : (double)INFINITY);
        json_object_set_new(by_pool,
                            kk_service_name(asked->plan.service, KK_PART_POOL, sized->ids[i]),
                            json_integer((json_int_t)found.workers));
    }
    record_set(asked->found.document, "workers", by_pool);
    record_set(asked->found.document, "obstacle",
               is_met ? json_null() : json_string(kk_service_cause_name(whole.cause)));
}

static void record_one_fewer(service_inquiry *asked, const goal_settings *goal) {
    json_t *by_key = what_if_records(&asked->plan, asked->result);
    json_t *tried = records_in(by_key);
    json_t *by_pool = json_object();
    for (size_t i = 0; i < json_array_size(tried); i++) {
        json_t *record = json_array_get(tried, i);
        record_miss(record, asked, goal, i);
        json_object_set(by_pool, record_text(record, "pool"), record);
    }
    record_set(asked->found.document, "with_one_fewer", by_pool);
    json_decref(tried);
    json_decref(by_key);
}

static void say_sizes(report *found, const char *goal) {
    json_t *workers = json_object_get(found->document, "workers");
    json_t *phrases = json_array();
    for (void *at = json_object_iter(workers); at; at = json_object_iter_next(workers, at)) {
        const json_t *pool = part_record(found->document, KK_PART_POOL, json_object_iter_key(at));
        json_array_append_new(
            phrases,
            json_sprintf("%s in %s%s", show_counted(record_number(pool, "workers"), "worker").text,
                         record_number(pool, "replicas") > 1 ? "each replica of " : "",
                         record_name(pool)));
    }
    char *sizes = list_in_words(phrases);
    report_say(found, "It takes %s to meet %s.", sizes, goal);
    free(sizes);
    json_decref(phrases);
}

static void conclude(report *found, const goal_settings *typed, kk_service_findings whole) {
    char *goal = goal_in_words(typed);
    json_t *fewer = records_in(json_object_get(found->document, "with_one_fewer"));
    if (whole.flags & KK_REPORT_MEETS_GOAL) {
        say_sizes(found, goal);
    } else {
        report_say(found, "No number of workers in those pools meets %s", goal);
        say_obstacle(found, whole.cause);
    }
    for (size_t i = 0; i < json_array_size(fewer) && i < MOST_EXPLAINED; i++) {
        const json_t *tried = json_array_get(fewer, i);
        bool is_alone = json_object_size(json_object_get(found->document, "workers")) == 1;
        report_say(found, " With one fewer%s%s, %s.", is_alone ? "" : " in ",
                   is_alone ? "" : record_text(tried, "pool"), record_text(tried, "misses"));
    }
    say_doubts_of_search(found, whole.doubts);
    json_decref(fewer);
    free(goal);
}

static bool search(service_inquiry *asked, const size_settings *settings, sized_pools *sized,
                   problem *why) {
    service_plan *plan = &asked->plan;
    service_goal goal;
    if (!prepare_plan(asked, plan, why)) {
        return false;
    }
    for (size_t i = 0; i < settings->pools.count; i++) {
        if (!add_pools(plan->service, settings->pools.items[i].name, sized, why)) {
            return false;
        }
    }
    drop_changes_of_workers(asked, sized);
    if (!make_goal(&goal, &settings->goal, plan, why)) {
        return false;
    }
    goal.wanted.pools = sized->ids;
    goal.wanted.pool_count = sized->count;
    goal.wanted.max_workers = settings->max_workers.value;
    return check_goal(&goal, plan, why) &&
           study_succeeded(kk_service_size(plan->service, &plan->config, &goal.wanted,
                                           &asked->study, &asked->result),
                           why);
}

static bool answer(service_inquiry *asked, problem *why) {
    const size_settings *settings = (const size_settings *)asked->settings;
    report *found = &asked->found;
    sized_pools sized = {0};
    if (!search(asked, settings, &sized, why)) {
        return false;
    }
    take_workers(asked, &sized);
    record_targets(asked, &settings->goal);
    record_one_fewer(asked, &settings->goal);
    if (!present_result(asked, why)) {
        return false;
    }
    report_spending(found, found->document, false);
    report_targets(found);
    conclude(found, &settings->goal, findings_of(asked->result));
    return true;
}

static bool run_sizing(const void *parsed, const char *path, problem *why) {
    const size_settings *settings = parsed;
    return require_targets(&settings->goal, why) &&
           (settings->pools.count || MISUSE(why, "say which pools to size, as in --size web,db")) &&
           inquire_of_model(&settings->service, path, "How many workers", answer, why);
}

static const option_spec size_options[] = {
    {"size", "POOL,...", read_pool_names, offsetof(size_settings, pools),
     "the pools to size, whose workers in the model are ignored; required, and repeatable"},
    {"max-workers", "N", read_max_workers, offsetof(size_settings, max_workers),
     "the most workers to try in a replica (default: 16,777,216)"},
    {0},
};

static const option_group groups[] = {{"The pools", size_options, 0},
                                      {"The targets", goal_options, offsetof(size_settings, goal)},
                                      SERVICE_OPTION_GROUPS};

const command service_size_command = {
    .family = "service",
    .name = "size",
    .operand = "MODEL",
    .summary = "Find the fewest workers that meet every target",
    .details = "Finds workers for each replica of the named pools, such that no pool can give one "
               "up. The service must also be steady, with few failures. When no numbers can, the "
               "limit in the way is named." MODEL_HELP,
    .examples =
        "  kapasite service size examples/services/shop.yaml --size web,db --target 'p99<1s'\n",
    .groups = groups,
    .settings_size = sizeof(size_settings),
    .run = run_sizing,
};
