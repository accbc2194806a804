#include "read/requests/logs/plan.h"

#include "read/requests/logs/duration_key.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

fields fields_by_plan(const log_plan *plan, const pair_list *pairs) {
    fields line = {0};
    for (role each = ROLE_DURATION; each < ROLES; each++) {
        if (plan->keys[each].size) {
            line.of[each] = pairs_find(pairs, plan->keys[each]);
        }
    }
    return line;
}

static void assign(log_plan *plan, role given, const key_facts *facts, const unit *bare) {
    if (facts) {
        plan->keys[given] = facts->key;
        plan->rules.units[given] = bare ? bare : facts->means.unit;
    }
}

static const key_facts *best_named(const survey *found, role wanted) {
    const key_facts *best = NULL;
    for (const key_facts *facts = found->keys; facts < found->keys + found->key_count; facts++) {
        if (facts->means.role == wanted && (!best || facts->means.rank > best->means.rank)) {
            best = facts;
        }
    }
    return best;
}

static bool holds_stamps(const key_facts *facts) {
    role named = facts->means.role;
    bool is_bare_msec = is_numbered(facts->key) && facts->least_decimals == 3;
    return facts->stamps * 2 > facts->filled &&
           (named == ROLE_STAMP || named == ROLE_END || named == ROLE_DATE || is_bare_msec);
}

/* A line may start with a timestamp that has no name, in one word or in two. */
static void assign_bare_stamp(log_plan *plan) {
    const key_facts *first = survey_find(plan->found, slice_of("1"));
    const key_facts *second = survey_find(plan->found, slice_of("2"));
    if (!first || first->stamps * 2 <= first->filled || !strchr(first->example, '-')) {
        return;
    }
    if (first->resolution <= 1) {
        assign(plan, ROLE_STAMP, first, NULL);
    } else if (second && second->stamps * 2 > second->filled) {
        assign(plan, ROLE_DATE, first, NULL);
        assign(plan, ROLE_STAMP, second, NULL);
    }
}

/* The finest clock, down to a millisecond, and then the best name. */
static const key_facts *best_stamp(const survey *found) {
    const key_facts *best = NULL;
    double finest = (double)INFINITY;
    for (const key_facts *facts = found->keys; facts < found->keys + found->key_count; facts++) {
        double resolution = fmax(facts->resolution, 0.001);
        if (holds_stamps(facts) &&
            (!best || resolution < finest ||
             (resolution == finest && facts->means.rank > best->means.rank))) {
            best = facts;
            finest = resolution;
        }
    }
    return best;
}

/* Of nginx's times with no name, the longest after the request's own. */
static const key_facts *bare_upstream(const survey *found, const key_facts *duration) {
    const key_facts *best = NULL;
    for (const key_facts *facts = found->keys; facts < found->keys + found->key_count; facts++) {
        if (facts != duration && is_bare_seconds(facts) && (!best || facts->total > best->total)) {
            best = facts;
        }
    }
    return best;
}

static void assign_details(log_plan *plan, const log_format *format, const key_facts *duration) {
    static const role named[] = {ROLE_DATE, ROLE_FRACTION, ROLE_REQUEST, ROLE_METHOD,
                                 ROLE_NAME, ROLE_STATUS,   ROLE_VERDICT};
    for (size_t i = 0; i < sizeof named / sizeof named[0]; i++) {
        assign(plan, named[i], best_named(plan->found, named[i]), NULL);
    }
    const key_facts *upstream = best_named(plan->found, ROLE_UPSTREAM);
    assign(plan, ROLE_UPSTREAM, upstream ? upstream : bare_upstream(plan->found, duration), NULL);
    const key_facts *stamp = best_stamp(plan->found);
    assign(plan, ROLE_STAMP, stamp, NULL);
    if (!stamp) {
        assign_bare_stamp(plan);
    }
    plan->rules.stamps = stamp && stamp->means.stamps ? stamp->means.stamps : format->stamps;
    plan->rules.codes = format->codes;
    if (format->signs && format->codes == CODES_HTTP) {
        plan->keys[ROLE_ERROR] = slice_of(plan->is_k6 ? "data.tags.error" : "error");
    }
}

/* A line is written when its request ends. So stamps are starts if the lines are in better order
 * once their durations are added. */
static stamp_meaning meaning_by_order(log_splitter *log, log_plan *plan) {
    line_position start = log->lines->position;
    problem met_again_later;
    instant stamp;
    double latest[2] = {0, 0};
    int steps_back[2] = {0, 0};
    while (splitter_next(log, &met_again_later) == READ_OK) {
        fields line = fields_by_plan(plan, &log->pairs);
        double duration = 0;
        unsigned parts = 0;
        if (read_stamp(&line, &plan->rules, &stamp) &&
            read_logged_time(line.of[ROLE_DURATION], plan->rules.units[ROLE_DURATION], &duration,
                             &parts) == TIME_OK) {
            steps_back[0] += stamp.seconds < latest[0];
            steps_back[1] += stamp.seconds + duration + stamp.resolution < latest[1];
            latest[0] = stamp.seconds;
            latest[1] = stamp.seconds + duration;
        }
    }
    lines_seek(log->lines, start);
    plan->rules.clock = (day_counter){0};
    return steps_back[1] < steps_back[0] ? STAMP_START : STAMP_END;
}

static void name_field(file_account *account, const log_plan *plan, const key_facts *duration) {
    if (plan->is_k6) {
        account->field = formatted("%s", plan->kind);
    } else {
        account->field =
            formatted(is_numbered(duration->key) ? "field %.*s" : "%.*s", EXCERPT(duration->key));
    }
}

/* Surveys again, so that the other roles go to keys of the lines that have a duration. */
static const key_facts *narrow_survey(log_splitter *log, log_plan *plan, const key_facts *chosen) {
    survey *wide = plan->found;
    plan->found = survey_new(log, chosen->key);
    const key_facts *again = survey_find(plan->found, chosen->key);
    survey_free(wide);
    return again;
}

static bool plan_duration(log_splitter *log, request_sink *sink, log_plan *plan,
                          const key_facts **duration, problem *why) {
    const char *wanted = plan->is_k6 ? NULL : sink->hints->column;
    if (!choose_duration_key(log, plan->found, wanted, duration, why)) {
        return false;
    }
    const key_facts *facts = *duration = narrow_survey(log, plan, *duration);
    if (!facts) {
        return FAIL(why, "its lines have more than %d keys", MOST_SURVEYED_KEYS);
    }
    const unit *bare =
        account_choose_unit(sink->account, sink->hints, unit_shown_by(log->format, facts));
    if (!bare && facts->with_unit * 2 < facts->times) {
        return ask_for_unit(facts, why);
    }
    assign(plan, ROLE_DURATION, facts, bare);
    plan->decimals = is_bare_seconds(facts) ? facts->most_decimals : 0;
    name_field(sink->account, plan, facts);
    return true;
}

/* Some logs give a start and an end instead of a duration. */
static bool plan_interval(request_sink *sink, log_plan *plan) {
    const key_facts *start = best_named(plan->found, ROLE_STAMP);
    const key_facts *end = best_named(plan->found, ROLE_END);
    if (!start || !end || !holds_stamps(start) || !holds_stamps(end)) {
        return false;
    }
    assign(plan, ROLE_STAMP, start, NULL);
    assign(plan, ROLE_END, end, NULL);
    plan->rules.stamps = STAMP_START;
    sink->account->field = formatted("%.*s - %.*s", EXCERPT(end->key), EXCERPT(start->key));
    sink->account->unit = time_unit_named(slice_of(end->resolution < 1 ? "ms" : "s"));
    return true;
}

/* A line is one request unless the user says otherwise. */
static bool plan_count(request_sink *sink, log_plan *plan, problem *why) {
    const char *wanted = sink->hints->count_column;
    const key_facts *facts =
        wanted ? survey_find(plan->found, slice_of(wanted)) : best_named(plan->found, ROLE_COUNT);
    if (wanted) {
        assign(plan, ROLE_COUNT, facts, NULL);
        sink->account->is_summary = facts;
        return facts || slice_is(slice_of(wanted), "none") ||
               FAIL(why, "--count-column matches no key");
    }
    if (facts && facts->means.rank == RANK_EXACT && facts->times) {
        account_doubt(sink->account,
                      "took each line for one request; if '%.*s' counts a line's requests, add "
                      "--count-column '%.*s'",
                      EXCERPT(facts->key), EXCERPT(facts->key));
    }
    return true;
}

static void plan_kind(const log_splitter *log, const file_hints *hints, log_plan *plan) {
    const log_format *format = log->format;
    plan->keys[ROLE_KIND] = slice_of(format->kind_key ? format->kind_key : "");
    plan->is_k6 = format->kind_key && !format->kind;
    plan->kind = plan->is_k6 ? k6_metric(lines_peek(log->lines), hints->column) : format->kind;
}

read_result plan_log(log_splitter *log, request_sink *sink, log_plan *plan, problem *why) {
    const key_facts *duration = NULL;
    *plan = (log_plan){.found = survey_new(log, slice_of(""))};
    sink->account->format = log->format->format;
    if (!plan->found->lines) {
        problem_set(why, STATUS_FAILED, "none of its lines has the form that %s gives",
                    sink->hints->log_format ? "--log-format" : "its header");
        return READ_END;
    }
    plan_kind(log, sink->hints, plan);
    bool is_timed = plan_duration(log, sink, plan, &duration, why);
    assign_details(plan, log->format, duration);
    is_timed = is_timed || (!duration && !sink->hints->column && plan_interval(sink, plan));
    if (is_timed && !plan_count(sink, plan, why)) {
        return READ_FAILED;
    }
    if (plan->is_k6 && strstr(plan->kind, "grpc")) {
        plan->rules.codes = CODES_GRPC;
    }
    if (!plan->rules.stamps) {
        plan->rules.stamps = meaning_by_order(log, plan);
    }
    return is_timed || sink->hints->only_arrivals ? READ_OK : duration ? READ_FAILED : READ_END;
}

void log_plan_free(log_plan *plan) {
    survey_free(plan->found);
}
