#include "read/requests/columns.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_KEYS = 512, /* in a log */
    MOST_LISTED = 12,

    /* Below the ranks that names have: */
    RANK_UPSTREAM = 0,
    RANK_BY_UNIT = -1,
    RANK_BARE_SECONDS = -2,
    RANK_BARE_NUMBER = -3,
    RANK_NEVER = -4
};

#define EACH_COLUMN(each, plan)                                                                    \
    for (const column *each = (plan)->columns; (each) < (plan)->columns + (plan)->count; (each)++)

static const request_format plain_formats[] = {
    [SYNTAX_JSON] = {{"json-lines", "JSON lines"},
                     .cure = "log one under a key such as duration_ms"},
    [SYNTAX_WORDS] = {{"key-value", "key=value lines"},
                      .cure = "log one under a key such as duration_ms"},
    [SYNTAX_TABLE] = {{"plain", "a table"}, .stamps = STAMP_START},
};

static const unit *unit_called(const char *symbol) {
    return symbol ? time_unit_named(slice_of(symbol)) : NULL;
}

/* ---- The survey ---- */

static void note_step(column *seen, double value) {
    if (isnan(seen->first)) {
        seen->first = value;
    } else if (value != seen->latest) {
        seen->rises += value > seen->latest;
        seen->even_steps += value - seen->latest == seen->step;
        seen->step = value - seen->latest;
    }
    seen->latest = value;
}

static void note_time(column *seen, slice value, amount time) {
    size_t decimals = decimals_of(value);
    seen->times++;
    seen->with_unit += time.unit != NULL;
    seen->first_unit = seen->first_unit ? seen->first_unit : time.unit;
    seen->has_lists |= slice_has(value, ", ") || slice_has(value, " : ");
    seen->under_one += time.number < 1;
    seen->positives += time.number > 0;
    seen->sum_of_logs += time.number > 0 ? log(time.number) : 0;
    seen->least_decimals = decimals < seen->least_decimals ? decimals : seen->least_decimals;
    seen->most_decimals = decimals > seen->most_decimals ? decimals : seen->most_decimals;
    seen->largest_whole = fmax(seen->largest_whole, is_whole_number(value) ? time.number : 0);
    seen->mark = seen->mark ? seen->mark : mark_shown_by(value);
}

/* Those that servers and proxies really send. */
static bool is_http_status(int code) {
    static const int highest[] = {0, 101, 208, 308, 431, 530};
    return (code >= 0 && code < 600 && code <= highest[code / 100]) || code == 460 || code == 499;
}

static void note_value(column *seen, slice value, bool is_table) {
    if (is_untimed(value)) {
        return;
    }
    seen->example = seen->filled++ ? seen->example : formatted("%.*s", EXCERPT(value));
    seen->repeats += slice_hash(value, 0) == seen->latest_hash;
    seen->latest_hash = slice_hash(value, 0);
    seen->statuses += is_http_status(status_in(value));
    seen->successes += status_in(value) >= 200 && status_in(value) <= 204;
    seen->clients += seen->means.role == ROLE_SIDE && side_of(value) == SIDE_CLIENT;

    fields alone = {.of[ROLE_STAMP] = value};
    instant stamp;
    amount time;
    problem is_no_time;
    bool is_stamp =
        read_instant(value, &seen->order, &stamp) ||
        read_stamp(&alone, ROLE_STAMP, &(stamp_reader){.order = ORDER_DAY_FIRST}, &stamp);
    bool is_time = is_table && looks_numeric(value)
                       ? read_time_amount(value, MARK_PROBABLY_COMMA, &time, &is_no_time)
                       : read_logged_time(value, MARK_POINT, &time);
    if (is_stamp) {
        seen->stamps++;
        seen->resolution = fmin(seen->resolution, stamp.resolution);
    }
    if (is_time) {
        note_time(seen, value, time);
    }
    if (is_stamp || is_time) {
        seen->total += is_stamp ? stamp.seconds : time.number;
        note_step(seen, is_stamp ? stamp.seconds : time.number);
    }
}

/* A table's columns are known by their places, and a log's by their keys. NULL past the limit. */
static column *column_for(column_plan *plan, slice key, size_t place) {
    size_t index = plan->is_table ? place : 0;
    while (!plan->is_table && index < plan->count && !slice_equals(plan->columns[index].key, key)) {
        index++;
    }
    if (index == plan->count && (plan->is_table || index < MOST_KEYS)) {
        char *name = slice_copy(key);
        plan->columns = reserve(plan->columns, &plan->capacity, ++plan->count, sizeof(column));
        plan->columns[index] = (column){.key = {name, key.size},
                                        .name = name,
                                        .means = meaning_of(key),
                                        .place = place,
                                        .least_decimals = SIZE_MAX,
                                        .resolution = (double)INFINITY,
                                        .first = (double)NAN};
    }
    return index < plan->count ? &plan->columns[index] : NULL;
}

void free_column_plan(column_plan *plan) {
    for (; plan->count; plan->count--) {
        free(plan->columns[plan->count - 1].name);
        free(plan->columns[plan->count - 1].example);
    }
    free(plan->columns);
    plan->columns = NULL;
    plan->capacity = plan->rows = 0;
}

bool is_of_kind(slice value, slice kind) {
    value.size = value.size > kind.size && value.data[kind.size] == '.' ? kind.size : value.size;
    return value.size == kind.size && is_same_name(value, kind);
}

/* Only rows that have the `needed` key, and the plan's kind under `kind_key`, count. Either may be
 * NULL. A last line with no end may be cut anywhere, and does not count. */
static void survey(record_reader *records, column_plan *plan, const char *needed,
                   const char *kind_key) {
    line_position start = records->lines->position;
    const pair_list *pairs = &records->pairs;
    problem met_again_later;
    free_column_plan(plan);
    for (size_t i = 0; plan->is_table && i < records->table.names.count; i++) {
        column_for(plan, records->table.names.items[i].key, i);
    }
    while (records_next(records, &met_again_later) == READ_OK) {
        if (!pairs->count || (records->lines->unterminated && plan->rows && !plan->is_table) ||
            (needed && !pairs_find(pairs, slice_of(needed)).data) ||
            (kind_key && !is_of_kind(pairs_find(pairs, slice_of(kind_key)), plan->kind))) {
            continue;
        }
        plan->rows++;
        for (size_t i = 0; i < pairs->count; i++) {
            column *seen = column_for(plan, pairs->items[i].key, i);
            if (seen && seen->last_row < plan->rows) {
                seen->last_row = plan->rows;
                note_value(seen, pairs->items[i].value, plan->is_table);
            }
        }
    }
    lines_seek(records->lines, start);
}

static bool holds_stamps(const column *seen) {
    return seen->stamps * 2 > seen->filled;
}

/* A long request in nanoseconds can pass for a timestamp, but not every one. */
static bool holds_numbers(const column *seen) {
    return seen->times * 2 > seen->filled && seen->stamps < seen->times;
}

static bool holds_statuses(const column *seen) {
    return seen->successes && seen->statuses * 10 >= seen->filled * 9;
}

/* As a serial number does. */
static bool counts_up(const column *seen) {
    return seen->filled >= 2 && seen->rises + 1 == seen->filled &&
           seen->latest - seen->first == (double)seen->rises;
}

static bool has_even_steps(const column *stamps) {
    size_t steps = stamps->filled - stamps->repeats - 1;
    return steps >= 2 && (stamps->even_steps + 1) * 10 >= steps * 8 && fabs(stamps->step) >= 1;
}

/* ---- Finding a column, and asking for one ---- */

/* By its name, as it is or as a heading holds it, or by its number. */
static const column *column_called(const column_plan *plan, const char *wanted) {
    slice name = slice_of(wanted ? wanted : "");
    slice_skip(&name, "$");
    heading choice = heading_of(name);
    const column *alike = NULL;
    EACH_COLUMN(each, plan) {
        heading title = heading_of(each->key);
        if (name.size && is_same_name(each->key, name)) {
            return each;
        }
        if (!alike && choice.name[0] && strcmp(title.name, choice.name) == 0 &&
            (!choice.time_unit || choice.time_unit == title.time_unit)) {
            alike = each;
        }
    }
    size_t number = is_whole_number(name) ? strtoul(name.data, NULL, 10) : 0;
    return plan->is_table && number >= 1 && number <= plan->count ? &plan->columns[number - 1]
                                                                  : alike;
}

/* Lists the columns that hold numbers, and is always false. */
static bool ask_for_column(const column_plan *plan, const char *trouble, const char *option,
                           problem *why) {
    char *listed = NULL;
    size_t count = 0;
    EACH_COLUMN(each, plan) {
        if (holds_numbers(each) && each->means.role != ROLE_STATUS && count++ < MOST_LISTED) {
            append(&listed, "%s'%.*s' (%s)", listed ? ", " : "; choose among ", EXCERPT(each->key),
                   each->example);
        }
    }
    if (listed) {
        append(&listed, "%s with %s", count > MOST_LISTED ? ", ..." : "", option);
    }
    bool may_be_log = plan->is_table && plan->count > 2 && is_numbered(plan->columns[0].key);
    problem_set(why, STATUS_FAILED, "%s%s%s", trouble, listed ? listed : "",
                may_be_log ? "; for a log, give --log-format" : "");
    free(listed);
    return false;
}

/* The format's own column for the role, or else the one whose name fits it best. */
static const column *best_named(const column_plan *plan, role wanted) {
    const column *best = NULL;
    EACH_COLUMN(each, plan) {
        if (each->means.role == wanted && each != plan->of[ROLE_DURATION] &&
            (!best || each->means.rank > best->means.rank)) {
            best = each;
        }
    }
    const column *own =
        plan->format->names[wanted] ? column_called(plan, plan->format->names[wanted]) : NULL;
    return own ? own : best;
}

/* ---- The duration ---- */

/* Whether a field with no name has times as nginx writes them, or gunicorn's %(L)s. */
static bool is_bare_seconds(const column_plan *plan, const column *seen) {
    return !plan->is_table && is_numbered(seen->key) && holds_numbers(seen) && !seen->with_unit &&
           seen->least_decimals == seen->most_decimals &&
           (seen->most_decimals == 3 || seen->most_decimals == 6);
}

static int rank_as_duration(const column_plan *plan, const column *seen, bool is_templated) {
    role named = seen->means.role;
    if (named == ROLE_DURATION &&
        (seen->times || !seen->filled || plan->is_table || is_templated)) {
        return seen->means.rank;
    }
    if (plan->is_table && plan->count == 1) {
        return RANK_BARE_NUMBER;
    }
    if (!holds_numbers(seen)) {
        return RANK_NEVER;
    }
    if (named == ROLE_UPSTREAM) {
        return RANK_UPSTREAM;
    }
    /* "time_ms" is a duration unless it only rises. */
    bool is_plain_time = named == ROLE_STAMP && !seen->means.stamps &&
                         (seen->rises + seen->repeats + 1 < seen->filled || seen->filled < 5);
    if (named != ROLE_NONE && !is_plain_time) {
        return RANK_NEVER;
    }
    if (seen->with_unit * 2 > seen->times || seen->means.unit) {
        bool is_ragged = plan->is_table && is_numbered(seen->key) && seen->times < plan->rows;
        return is_ragged ? RANK_BARE_NUMBER : RANK_BY_UNIT;
    }
    if (plan->is_table || (is_templated && is_numbered(seen->key))) {
        return is_bare_seconds(plan, seen) ? RANK_BARE_SECONDS : RANK_BARE_NUMBER;
    }
    return RANK_NEVER;
}

/* Of two of nginx's times with no name. An upstream's may be a list or "-", and is a part of the
 * request's; but it has its own clock, and often comes out a tick longer. */
static const column *likelier_request_time(const column *first, const column *second) {
    bool is_first_upstream = first->has_lists || first->filled < second->filled;
    bool is_second_upstream = second->has_lists || second->filled < first->filled;
    if (is_first_upstream != is_second_upstream) {
        return is_first_upstream ? second : first;
    }
    double ticks = 0.002 * sqrt((double)first->times);
    return second->total > first->total + ticks ? second : first;
}

/* How finely a column gives its times; 0 without a unit. */
static double fineness(const column *seen) {
    return seen->means.unit ? 1 / seen->means.unit->size : (double)(seen->with_unit > 0);
}

/* Of two columns of one rank, the one to take; NULL if the user must say. */
static const column *settle(const column *one, const column *other, int rank) {
    if (rank == RANK_BARE_SECONDS) {
        return likelier_request_time(one, other);
    }
    heading first = heading_of(one->key);
    heading second = heading_of(other->key);
    if (strcmp(first.name, second.name) != 0 || fineness(one) == fineness(other)) {
        return NULL;
    }
    return fineness(other) > fineness(one) ? other : one;
}

typedef struct duration_choice {
    const column *best;
    int rank;
    bool is_tied;
} duration_choice;

static duration_choice best_duration(const column_plan *plan, bool is_templated) {
    duration_choice choice = {column_called(plan, plan->format->names[ROLE_DURATION]), RANK_EXACT,
                              false};
    if (choice.best) {
        return choice;
    }
    choice.rank = RANK_NEVER;
    EACH_COLUMN(each, plan) {
        int rank = rank_as_duration(plan, each, is_templated);
        if (rank > choice.rank) {
            choice = (duration_choice){each, rank, false};
        } else if (rank == choice.rank && choice.best) {
            const column *winner = settle(choice.best, each, rank);
            choice =
                (duration_choice){winner ? winner : choice.best, rank, choice.is_tied || !winner};
        }
    }
    return choice;
}

/* A start and an end say more than a name such as "db_duration" does, if their clock is fine. */
static bool prefers_interval(const column_plan *plan, int rank) {
    const column *start = best_named(plan, ROLE_STAMP);
    const column *end = best_named(plan, ROLE_END);
    if (!start || !end || rank >= RANK_FAIR) {
        return false;
    }
    if (holds_stamps(start) && holds_stamps(end)) {
        return end->resolution < 1 || rank <= RANK_BARE_NUMBER;
    }
    return plan->is_table && holds_numbers(start) && holds_numbers(end) && rank < RANK_LOOSE;
}

/* Counts and averages over time are no list of requests. */
static bool check_is_list(const column_plan *plan, duration_choice choice, problem *why) {
    const column *stamps = best_named(plan, ROLE_STAMP);
    bool has_counts = best_named(plan, ROLE_COUNT) || best_named(plan, ROLE_RATE);
    if (stamps && choice.rank <= RANK_BARE_NUMBER && plan->is_table &&
        (choice.best ? has_even_steps(stamps) && plan->rows > 4 && !stamps->repeats : has_counts)) {
        return FAIL(why,
                    "this is a series over time, with no latencies; it can be a traffic's "
                    "'rate: file:PATH'. If a column does hold latencies, name it with --column");
    }
    return !choice.best || !names_a_statistic(choice.best->key) || choice.is_tied ||
           FAIL(why,
                "'%s' sums up many requests in each row, so their spread is lost; give a row for "
                "each request, or add --column '%s' to draw from these figures all the same",
                choice.best->name, choice.best->name);
}

static read_result choose_duration(const record_reader *records, const file_hints *hints,
                                   column_plan *plan, problem *why) {
    duration_choice choice = best_duration(plan, records->syntax == SYNTAX_TEMPLATE);
    const column *wanted = column_called(plan, hints->column);
    size_t number = hints->column ? strtoul(hints->column, NULL, 10) : 0;
    if (!wanted && !plan->format->next_word && number >= 1 &&
        number <= records->templates[0].count) {
        slice name = records->templates[0].fields[number - 1].name;
        EACH_COLUMN(each, plan) {
            wanted = slice_equals(each->key, name) ? each : wanted;
        }
    }
    if (!wants_durations(hints) && plan->is_table) {
        plan->of[ROLE_DURATION] = choice.rank >= RANK_LOOSE && !choice.is_tied ? choice.best : NULL;
        return READ_OK;
    }
    if (hints->column && (wanted || plan->kind.data != hints->column)) {
        plan->of[ROLE_DURATION] = wanted;
        return wanted || ask_for_column(plan, "--column matches nothing", "--column", why)
                   ? READ_OK
                   : READ_END;
    }
    plan->is_interval = prefers_interval(plan, choice.rank);
    if (plan->is_interval) {
        return READ_OK;
    }
    if (!check_is_list(plan, choice, why)) {
        return READ_FAILED;
    }
    if (choice.is_tied) {
        ask_for_column(plan, "more than one column could be the latency", "--column", why);
    } else if (!choice.best) {
        char *trouble = formatted(
            "found no latencies: this is %s, but it has no duration%s%s%s",
            plan->format->label.name, plan->count == MOST_KEYS ? " among its first 512 keys" : "",
            plan->format->cure ? ": " : "", plan->format->cure ? plan->format->cure : "");
        ask_for_column(plan, trouble, "--column", why);
        free(trouble);
    }
    plan->of[ROLE_DURATION] = choice.is_tied ? NULL : choice.best;
    return plan->of[ROLE_DURATION] || !wants_durations(hints) ? READ_OK : READ_END;
}

static double typical_value(const column *seen) {
    bool is_mostly_bare = seen->positives && seen->with_unit * 2 < seen->times;
    return is_mostly_bare ? exp(seen->sum_of_logs / (double)seen->positives) : 0;
}

static const unit *usual_unit(const column_plan *plan, const column *seen) {
    const request_format *known = plan->format;
    /* "1.172" may be a whole number, as a spreadsheet saves it. */
    bool has_decimals =
        seen->most_decimals && (known->decimal_unit || seen->mark || !plan->is_table);
    const char *symbol = has_decimals ? known->decimal_unit : known->whole_unit;
    /* Others use nginx's forms for milliseconds, but then few values are small. */
    bool is_small = seen->under_one * 2 >= seen->times;
    bool has_nginx_decimals = seen->most_decimals == 3 || seen->most_decimals == 6;
    bool is_like_nginx = (seen->means.is_nginx && has_nginx_decimals &&
                          (is_small || (seen->least_decimals == 3 && typical_value(seen) < 10))) ||
                         (is_small && is_bare_seconds(plan, seen));
    return unit_called(!symbol && is_like_nginx ? "s" : symbol);
}

static bool choose_unit(request_sink *sink, column_plan *plan, problem *why) {
    const column *seen = plan->of[ROLE_DURATION];
    file_account *account = sink->account;
    bool has_number = is_numbered(seen->key) && !plan->is_table;
    account->field =
        plan->kind.size && plan->format->kinds && slice_has(slice_of(plan->format->kinds), " ")
            ? slice_copy(plan->kind)
            : formatted(has_number ? "field %.*s" : "%.*s", EXCERPT(seen->key));
    unit_evidence shown = {seen->means.unit, usual_unit(plan, seen),
                           unit_called(plan->format->rival_unit),
                           wants_durations(sink->hints) ? typical_value(seen) : 0};
    if (!sink_choose_unit(sink, shown, why)) {
        return false;
    }
    plan->bare = account->unit;
    if (seen->with_unit * 2 > seen->times) {
        account->unit = seen->first_unit;
        sink->is_unit_assumed = false;
    }
    plan->decimals = is_bare_seconds(plan, seen) ? seen->most_decimals : 0;
    plan->mark = plan->mark ? plan->mark : seen->mark;
    if (names_a_statistic(seen->key)) {
        account_doubt(account, "'%s' sums up many requests in each row, so their spread is lost",
                      seen->name);
    }
    return true;
}

static bool choose_interval(request_sink *sink, column_plan *plan, problem *why) {
    const column *start = plan->of[ROLE_STAMP] = best_named(plan, ROLE_STAMP);
    const column *end = plan->of[ROLE_END] = best_named(plan, ROLE_END);
    double mean = end->total / (double)end->filled - start->total / (double)start->filled;
    file_account *account = sink->account;
    plan->stamps = STAMP_START;
    account->field = formatted("%.*s - %.*s", EXCERPT(end->key), EXCERPT(start->key));
    if (!holds_stamps(end)) {
        bool has_unit = sink_choose_unit(
            sink, (unit_evidence){end->means.unit, .typical = fmax(mean, 1e-9)}, why);
        plan->clock.offset_unit = account->unit;
        return has_unit;
    }
    account->unit = unit_called(end->resolution < 1 ? "ms" : "s");
    return end->resolution < 1 || mean >= 2 * end->resolution || !wants_durations(sink->hints) ||
           FAIL(why,
                "'%s' and '%s' are in whole seconds, which is too coarse for its requests; "
                "export finer timestamps, or name a duration with --column",
                start->name, end->name);
}

/* ---- The other roles ---- */

/* The finest clock, down to a millisecond, and then the best name. */
static const column *best_stamp(const column_plan *plan) {
    const column *best = NULL;
    double finest = (double)INFINITY;
    EACH_COLUMN(each, plan) {
        role named = each->means.role;
        bool is_unnamed_stamp = plan->is_table
                                    ? each->place == 0 || !each->times
                                    : is_numbered(each->key) && each->least_decimals == 3;
        bool is_named = named == ROLE_STAMP || named == ROLE_END || named == ROLE_DATE;
        double resolution =
            is_named || !plan->is_table ? fmax(each->resolution, 0.001) : 1e6 + each->resolution;
        if (holds_stamps(each) && (is_named || is_unnamed_stamp) &&
            each != plan->of[ROLE_DURATION] &&
            (resolution < finest ||
             (best && resolution == finest && each->means.rank > best->means.rank))) {
            best = each;
            finest = resolution;
        }
    }
    return best;
}

/* Stamps may also be plain numbers, that count from the start of a test. */
static bool choose_stamp(request_sink *sink, column_plan *plan, problem *why) {
    const file_hints *hints = sink->hints;
    bool is_needed = !wants_durations(hints) && plan->is_table;
    const column *wanted = is_needed ? column_called(plan, hints->column) : NULL;
    const column *stamp = column_called(plan, plan->format->names[ROLE_STAMP]);
    stamp =
        wanted && wanted->means.role != ROLE_DURATION && hints->use != FOR_RATE ? wanted : stamp;
    stamp = stamp ? stamp : best_stamp(plan);
    stamp = stamp || !plan->is_table ? stamp : best_named(plan, ROLE_STAMP);
    stamp = !stamp && is_needed && plan->columns != plan->of[ROLE_DURATION] &&
                    holds_numbers(plan->columns)
                ? plan->columns
                : stamp;
    plan->of[ROLE_STAMP] = stamp;
    plan->stamps = stamp && stamp->means.stamps ? stamp->means.stamps : plan->format->stamps;
    if (!stamp || holds_stamps(stamp)) {
        return true;
    }
    plan->clock.offset_unit =
        stamp->means.unit ? stamp->means.unit : unit_called(plan->format->offset_unit);
    plan->clock.offset_unit =
        plan->clock.offset_unit || !is_needed ? plan->clock.offset_unit : hints->unit;
    return plan->clock.offset_unit || !is_needed || !holds_numbers(stamp) ||
           FAIL(
               why,
               "nothing says what unit the moments under '%s' are in; add --unit s (or ms, us, ns)",
               stamp->name);
}

static void choose_details(column_plan *plan) {
    const column *duration = plan->of[ROLE_DURATION];
    for (role each = ROLE_UPSTREAM; each < ROLE_COUNT; each++) {
        plan->of[each] = each == ROLE_STAMP || each == ROLE_END ? NULL : best_named(plan, each);
    }
    const column **status = &plan->of[ROLE_STATUS];
    const column **upstream = &plan->of[ROLE_UPSTREAM];
    const column **side = &plan->of[ROLE_SIDE];
    *side =
        *side && (*side)->means.rank > RANK_LOOSE && !is_same_name((*side)->key, slice_of("kind"))
            ? *side
            : NULL;
    EACH_COLUMN(each, plan) {
        /* The values may show what a name does not. */
        bool may_be_status = each->means.role == ROLE_STATUS ||
                             (!each->means.role && !each->means.unit &&
                              each->statuses == each->filled && !heading_of(each->key).byte_unit);
        if (each != duration && may_be_status && holds_statuses(each) &&
            (!*status || (!holds_statuses(*status) && each->means.role))) {
            *status = each;
        }
        if (each != duration && is_bare_seconds(plan, each) &&
            (!*upstream || (is_numbered((*upstream)->key) && each->total > (*upstream)->total))) {
            *upstream = each;
        }
        *side = each->clients && !(*side && (*side)->clients) ? each : *side;
    }
    plan->is_http = plan->format->is_http || (*status && holds_statuses(*status));
    if (slice_has(plan->kind, "grpc")) {
        plan->of[ROLE_GRPC_STATUS] = *status;
        *status = NULL;
    }
    plan->clock.fraction_unit =
        plan->of[ROLE_FRACTION] ? plan->of[ROLE_FRACTION]->means.unit : NULL;
}

/* Spans are told from their requests by their parents, or by their kinds. */
static bool choose_span_ids(column_plan *plan, problem *why) {
    const column *trace = plan->of[ROLE_TRACE];
    const column *id = plan->of[ROLE_SPAN];
    bool has_spans =
        id && (trace ? trace->repeats || plan->is_table : id->means.rank == RANK_EXACT);
    if (!has_spans || !plan->of[ROLE_PARENT]) {
        plan->of[ROLE_SPAN] = plan->of[ROLE_PARENT] = NULL;
    }
    return !has_spans || plan->of[ROLE_PARENT] || plan->of[ROLE_SIDE] || plan->of[ROLE_STATUS] ||
           !trace || trace->repeats * 2 < trace->filled ||
           FAIL(why, "its rows are the spans of traces, and nothing says which are requests; "
                     "export each span's parent, or only the roots");
}

/* ---- Counts and rates ---- */

bool holds_amounts(const column_plan *plan, const column *each) {
    role named = each->means.role;
    return each != plan->of[ROLE_STAMP] && each != plan->of[ROLE_STATUS] && each->example &&
           is_digit(each->example[0]) && !holds_stamps(each) && !each->with_unit &&
           (named == ROLE_NONE || named == ROLE_COUNT || named == ROLE_RATE);
}

/* What a table of moments and amounts is: the heading may say, or else the file's name, and a count
 * has no fraction. */
static role role_of_amounts(const column *amounts, const column *stamps, const char *path) {
    const char *slash = strrchr(path, '/');
    slice file = slice_of(slash ? slash : path);
    if (amounts->means.role) {
        return amounts->means.role;
    }
    if (amounts->mark || fabs(stamps->step) == 1 || slice_has(slice_of(amounts->example), "/")) {
        bool has_fractions = amounts->total != floor(amounts->total);
        if (has_fractions || !amounts->mark || fabs(stamps->step) == 1) {
            return ROLE_RATE;
        }
    }
    return slice_has(file, "_count") || slice_has(file, "-count") ? ROLE_COUNT : ROLE_NONE;
}

static bool choose_series(const char *path, column_plan *plan, problem *why) {
    const column *stamps = plan->of[ROLE_STAMP];
    const column *best = NULL;
    size_t rivals = 0;
    int best_rank = -1;
    EACH_COLUMN(each, plan) {
        int rank = each->means.rank + (each->means.role == ROLE_RATE ? RANK_EXACT : 0);
        if (holds_amounts(plan, each) && (each->means.role || !counts_up(each)) &&
            rank >= best_rank) {
            rivals = rank > best_rank ? 1 : rivals + 1;
            best = rank > best_rank ? each : best;
            best_rank = rank;
        }
    }
    bool is_even = has_even_steps(stamps) || plan->rows == 2;
    if (!best || (best_rank < RANK_EXACT && !(is_even && (best_rank || !stamps->repeats)))) {
        return true;
    }
    if (rivals > 1) {
        return ask_for_column(
            plan, "more than one column could be the traffic",
            "--count-column or --rate-column, or add up rates with --rate-column all", why);
    }
    role kind = role_of_amounts(best, stamps, path);
    plan->of[kind] = best;
    return kind ||
           FAIL(why,
                "'%s' may be a count of the requests in each step, or a rate a second; add "
                "--count-column '%s' or --rate-column '%s' (or --count-column none, if each row is "
                "one request)",
                best->name, best->name, best->name);
}

/* A row is one request, unless a table has a column of counts. A name such as "hits" or "n" may as
 * well be a fact about one request, where rows have an id or a timestamp. The user is told of any
 * choice that could be wrong. */
static void choose_weights(file_account *account, column_plan *plan) {
    const column *duration = plan->of[ROLE_DURATION];
    const column *count = best_named(plan, ROLE_COUNT);
    bool is_sure = count && count->means.rank == RANK_EXACT;
    bool are_single = plan->of[ROLE_STAMP] || column_called(plan, "id") || !plan->is_table;
    EACH_COLUMN(each, plan) {
        /* Times that only rise, beside whole numbers, look like a histogram. */
        bool is_beside_bounds = plan->count == 2 && duration->rises + 1 == duration->filled &&
                                holds_amounts(plan, each) && !each->most_decimals;
        slice name = each->key;
        bool is_like_count =
            (slice_has(name, "count") || slice_has(name, "Count")) && holds_numbers(each);
        count = !count && !are_single && each != duration && (is_beside_bounds || is_like_count)
                    ? each
                    : count;
    }
    bool is_serial =
        count && (count->first <= 1 || are_single) && count->filled >= (is_sure ? 8 : 2) &&
        (are_single ? count->rises * 10 > count->filled * 8 || counts_up(count) : counts_up(count));
    if (!count || is_serial || plan->format->signs || (!plan->is_table && !is_sure)) {
        return;
    }
    if (plan->is_table && count->means.role && (is_sure || plan->count == 2 || !are_single)) {
        plan->of[ROLE_COUNT] = count;
    }
    if (!plan->of[ROLE_COUNT]) {
        char *choice = plan->count == 2 && plan->is_table ? formatted("%zu", count->place + 1)
                                                          : formatted("'%s'", count->name);
        account_doubt(account,
                      "took each row for one request; if '%s' counts a row's requests, add "
                      "--count-column %s",
                      count->name, choice);
        free(choice);
    } else if (!is_sure && plan->count > 2) {
        account_doubt(
            account,
            "took '%s' for a count of each row's requests; if it is not, add --count-column none",
            count->name);
    }
}

static bool choose_amounts(const char *path, request_sink *sink, column_plan *plan, problem *why) {
    const file_hints *hints = sink->hints;
    const char *rates = wants_durations(hints) ? NULL : hints->rate_column;
    bool has_no_counts = hints->count_column && slice_is(slice_of(hints->count_column), "none");
    plan->of[ROLE_COUNT] = column_called(plan, hints->count_column);
    plan->of[ROLE_RATE] = column_called(plan, rates);
    plan->sums_rates = rates && !plan->of[ROLE_RATE] && slice_is(slice_of(rates), "all");
    if (plan->of[ROLE_COUNT] || plan->of[ROLE_RATE] || plan->sums_rates || has_no_counts) {
        return true;
    }
    if ((hints->count_column || rates) && !hints->is_shared) {
        return rates
                   ? ask_for_column(plan, "--rate-column matches nothing", "--rate-column", why)
                   : ask_for_column(plan, "--count-column matches nothing", "--count-column", why);
    }
    if (plan->of[ROLE_DURATION] && hints->use != FOR_RATE) {
        choose_weights(sink->account, plan);
        return true;
    }
    return wants_durations(hints) || !plan->of[ROLE_STAMP] || plan->is_interval ||
           choose_series(path, plan, why);
}

/* ---- The whole plan ---- */

/* Some tools write a row for each metric. The user may name one; else it is the first of the
 * format's kinds that the file has. */
static void choose_kind(const record_reader *records, const file_hints *hints, column_plan *plan) {
    slice kinds = slice_of(plan->format->kinds);
    slice start = lines_peek(records->lines);
    if (hints->column && !column_called(plan, hints->column) && slice_has(kinds, " ")) {
        plan->kind = slice_of(hints->column);
        return;
    }
    slice_split(kinds, " ", &plan->kind, &kinds);
    if (kinds.size && !memmem(start.data, start.size, plan->kind.data, plan->kind.size) &&
        slice_has(start, kinds.data)) {
        plan->kind = kinds;
    }
}

static void choose_format(record_reader *records, const file_hints *hints, column_plan *plan) {
    pair_list *keys = &records->pairs;
    keys->count = 0;
    EACH_COLUMN(each, plan) {
        pairs_add(keys, each->key, each->key);
    }
    plan->format = records->format ? records->format : format_with_keys(keys, plan->is_table);
    plan->format = plan->format ? plan->format : &plain_formats[records->syntax];
    if (plan->format->kinds) {
        choose_kind(records, hints, plan);
    }
}

/* Surveys again, so that the other roles go by the rows that are requests. */
static void narrow_survey(record_reader *records, column_plan *plan) {
    const column *kind = plan->kind.size ? best_named(plan, ROLE_KIND) : NULL;
    size_t place = plan->of[ROLE_DURATION]->place;
    char *duration = slice_copy(plan->of[ROLE_DURATION]->key);
    char *kind_key = kind ? slice_copy(kind->key) : NULL;
    survey(records, plan, duration, kind_key);
    if (!plan->rows) {
        survey(records, plan, duration, NULL);
    }
    plan->of[ROLE_DURATION] = column_for(plan, slice_of(duration), place);
    free(duration);
    free(kind_key);
}

static unsigned options_taken(const column_plan *plan, const file_hints *hints) {
    const column *duration = plan->of[ROLE_DURATION];
    bool has_bare_times = duration ? duration->with_unit < duration->times || !duration->times ||
                                         duration->first_unit == hints->unit
                                   : plan->clock.offset_unit != NULL;
    return TAKES_COLUMN | TAKES_COUNT_COLUMN | TAKES_DECIMAL | (has_bare_times ? TAKES_UNIT : 0) |
           (wants_durations(hints) ? 0 : TAKES_RATE_COLUMN) |
           (plan->of[ROLE_STAMP] || !plan->is_table ? TAKES_TIMESTAMPS : 0);
}

read_result plan_columns(record_reader *records, request_sink *sink, column_plan *plan,
                         problem *why) {
    const file_hints *hints = sink->hints;
    *plan = (column_plan){.is_table = records->syntax == SYNTAX_TABLE, .mark = hints->mark};
    survey(records, plan, NULL, NULL);
    choose_format(records, hints, plan);
    sink->account->format = plan->format->label;
    if (!plan->count) {
        problem_set(why, STATUS_FAILED, "none of its lines has the form that %s gives",
                    hints->log_format ? "--log-format" : "its header");
        return READ_END;
    }
    read_result result = choose_duration(records, hints, plan, why);
    if (result != READ_OK) {
        return result;
    }
    if (plan->of[ROLE_DURATION]) {
        narrow_survey(records, plan);
    }
    choose_details(plan);
    bool is_planned =
        (plan->is_interval ? choose_interval(sink, plan, why) : choose_stamp(sink, plan, why)) &&
        (!plan->of[ROLE_DURATION] || choose_unit(sink, plan, why)) && choose_span_ids(plan, why) &&
        choose_amounts(records->lines->name, sink, plan, why) &&
        sink_begin(sink, plan->format->label, options_taken(plan, hints), why);
    const column *dates = plan->of[plan->of[ROLE_DATE] ? ROLE_DATE : ROLE_STAMP];
    plan->clock.order = hints->order || !dates ? hints->order : dates->order;
    plan->stamps = hints->stamps && !plan->is_interval ? hints->stamps : plan->stamps;
    return is_planned ? READ_OK : READ_FAILED;
}
