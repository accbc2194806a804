/* kapasite pool capacity */
#include "base/memory.h"
#include "commands/pool/family.h"
#include "commands/pool/goal.h"
#include "commands/pool/inquiry.h"

#include <kapasite/pool_capacity.h>

#include <math.h>
#include <stdlib.h>

enum {
    NOMINAL_RATE = 100 /* where no traffic is given; the answer does not depend on it */
};

typedef struct capacity_settings {
    pool_settings pool;
    pool_goal goal;
} capacity_settings;

static bool has_traffic(const pool_model *model) {
    return model->clients.given || model->rate.given || peak_rate(model) > 0;
}

static void scale_traffic(pool_model *model, const kk_pool_headroom *room) {
    model->clients.value = room->clients;
    model->rate.value *= room->factor;
    for (size_t i = 0; i < model->planned.count; i++) {
        change *each = &model->planned.changes[i];
        each->value *= each->kind == KK_CHANGE_ARRIVAL_RATE ? room->factor : 1;
    }
}

static json_t *name_if(bool applies, uint32_t obstacle) {
    return applies && obstacle != KK_OBSTACLE_NONE ? json_string(kk_obstacle_name(obstacle))
                                                   : json_null();
}

static void record_headroom(inquiry *asked, const kk_pool_headroom *room, const target *wanted) {
    json_t *record = asked->found.document;
    const timing *chosen = &asked->pool.chosen;
    bool is_met = room->factor > 0;
    bool has_time_beyond = has_time(room->beyond_misses);
    record_set_real(record, "rate_per_s",
                    is_met ? room->arrival_rate * chosen->turns_per_second : (double)NAN);
    record_set(record, "clients",
               room->clients ? json_integer((json_int_t)room->clients) : json_null());
    record_set_real(record, "factor",
                    is_met && has_traffic(&asked->settings->model) ? room->factor : (double)NAN);
    record_set(record, "at_least", json_boolean(is_met && !room->beyond_misses));
    record_set(record, "bottleneck", name_if(is_met, room->obstacle));
    record_set(record, "obstacle", name_if(!is_met, room->obstacle));
    record_set(record, "target", safe_string(wanted->text));
    record_time(record, "achieved_ms", is_met ? &room->achieved : NULL, chosen);
    record_time(record, "beyond_ms", is_met && has_time_beyond ? &room->beyond : NULL, chosen);
    record_time(record, "without_limits_ms",
                room->obstacle == KK_OBSTACLE_SERVICE_TIME ? &room->beyond : NULL, chosen);
}

static shown show_traffic(const json_t *record) {
    double clients = record_number(record, "clients");
    return clients > 0 ? show_counted(clients, "client")
                       : record_show(record, "rate_per_s", AS_RATE);
}

static void say_capacity(report *found, const kk_pool_headroom *room, const target *wanted) {
    const json_t *record = found->document;
    double factor = record_number(record, "factor");
    report_say(found, "The pool meets %.*s %s %s", EXCERPT(wanted->text),
               !room->beyond_misses ? "at"
               : factor < 1         ? "only up to"
                                    : "up to",
               show_traffic(record).text);
    if (factor > 0) {
        report_say(found, ", which is %s of the traffic given", show(AS_SHARE, factor).text);
    }
    report_say(found, "; the %s is then %s.", show_measure(wanted).text,
               record_show(record, "achieved_ms", AS_MILLISECONDS).text);
    if (!room->beyond_misses) {
        report_say(found, " The search ended there, with nothing giving way.");
    } else if (room->beyond_misses == KK_MISS_TIME) {
        report_say(found, " Past that, %s.", obstacle_in_words(room->obstacle));
    } else {
        report_say(found, " Past that it %s: %s.",
                   show_miss(room->beyond_misses, 0, room->beyond_failed_share).text,
                   obstacle_in_words(room->obstacle));
    }
}

static void conclude(inquiry *asked, const kk_pool_headroom *room, const target *wanted) {
    report *found = &asked->found;
    if (room->factor > 0) {
        say_capacity(found, room, wanted);
        say_recovery(found, found->document);
    } else {
        report_say(found, "No traffic is light enough to meet %.*s: %s.", EXCERPT(wanted->text),
                   obstacle_in_words(room->obstacle));
        say_time_without_limits(found, room->obstacle, wanted);
    }
    say_if_unsettled(found, room->doubts, "the capacity", &asked->settings->length);
}

static bool answer(inquiry *asked, const void *context, problem *why) {
    pool_model *model = *(pool_model *const *)context;
    const pool_goal *goal = &((const capacity_settings *)asked->settings)->goal;
    json_t *record = asked->found.document;
    kk_pool_target wanted =
        target_in_turns(&goal->wanted, goal->max_failed, (optional_count){0}, &asked->pool.chosen);
    kk_pool_headroom room;
    if (!study_succeeded(
            kk_pool_capacity(&asked->pool.config, &wanted, &asked->study, &room, sizeof room),
            why)) {
        return false;
    }
    record_headroom(asked, &room, &goal->wanted);
    if (room.factor > 0) {
        scale_traffic(model, &room);
    }
    report_fact(&asked->found, "Figures", "at %s",
                model->clients.given ? show_counted((double)model->clients.value, "client").text
                                     : show(AS_RATE, model->rate.value).text);
    if (!take_up(asked, model, why) ||
        !present_answer(asked, (search_runs){room.runs, room.turns, room.warmup_turns}, why)) {
        return false;
    }
    if (room.clients) {
        record_set_real(record, "rate_per_s", record_number(record, "goodput_per_s"));
    }
    conclude(asked, &room, &goal->wanted);
    return true;
}

static bool run_capacity(const void *parsed, const char *operand, problem *why) {
    (void)operand;
    const capacity_settings *settings = parsed;
    pool_model *model = allocate(1, sizeof *model);
    *model = settings->pool.model;
    if (!has_traffic(model) && has_step(model, STEP_THINK)) {
        model->clients = (optional_count){true, 1};
    } else if (!has_traffic(model)) {
        model->rate = (optional_real){true, NOMINAL_RATE};
    }
    question posed = {"How far traffic can grow", model, 1, answer, (const void *)&model};
    bool good = require_target(&settings->goal, why) && require_workers(model, why) &&
                inquire(&settings->pool, &posed, why);
    free(model);
    return good;
}

static const option_group groups[] = {
    {"The target", pool_goal_options, offsetof(capacity_settings, goal)}, POOL_OPTION_GROUPS};

const command pool_capacity_command = {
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
    .groups = groups,
    .settings_size = sizeof(capacity_settings),
    .run = run_capacity,
};
