#include "read/requests/columns.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_STATISTICS = 20,
    TELLING_RISES = 10
};

enum {
    /* How well a column suits a role. The ranks of names are added to BY_NAME. */
    AS_BARE_NUMBER = 1,
    AS_BARE_SECONDS,
    BY_UNIT,
    AS_UPSTREAM,
    BY_NAME,
    BY_VALUES_TOO = 20,
    BY_FORMAT = 100
};

#define SERIES_STEP 10.0 /* seconds: rows this far apart, and evenly, are a dashboard's */

static const request_format plain_formats[] = {
    [SYNTAX_JSON] = {.label = {"json-lines", "JSON lines"}},
    [SYNTAX_WORDS] = {.label = {"key-value", "key=value lines"}},
    [SYNTAX_TABLE] = {{"plain", "a table"}, .stamps = STAMP_START},
};

static const unit *unit_called(const char *symbol) {
    return symbol ? time_unit_named(slice_of(symbol)) : NULL;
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
    choice_list choices = {0};
    EACH_COLUMN(each, plan) {
        if (holds_numbers(each) && each->means.role != ROLE_STATUS) {
            add_choice(&choices, "'%.*s' (%s)", EXCERPT(each->key), each->example);
        }
    }
    ask_to_choose(&choices, trouble, option, why);
    bool may_be_log = plan->is_table && plan->count > 2 && is_numbered(plan->columns[0].key);
    return may_be_log && FAIL(why, "%s; for a log, give --log-format", why->message);
}

/* ---- How well a column suits each role ----
 *
 * 0 is not at all. The whole part of a score is its rank, and the fraction only breaks ties. */

static double as_fraction(double number) {
    return 0.25 + 0.2 * number / (1 + fabs(number));
}

/* Whether a field with no name has times as nginx writes them, or gunicorn's %(L)s. */
static bool is_bare_seconds(const column_plan *plan, const column *seen) {
    return !plan->is_table && is_numbered(seen->key) && holds_numbers(seen) && !seen->with_unit &&
           seen->least_decimals == seen->most_decimals &&
           (seen->most_decimals == 3 || seen->most_decimals == 6);
}

/* Of nginx's times with no name, an upstream's may be a list or "-", and is a part of the
 * request's; but it has its own clock, and often comes out a tick longer. */
static double as_bare_seconds(const column_plan *plan, const column *seen) {
    double ticks = 0.002 * sqrt((double)plan->rows) * (double)seen->place;
    bool is_like_upstream = seen->has_lists || seen->filled < plan->rows;
    return AS_BARE_SECONDS + (is_like_upstream ? 0 : 0.5) + as_fraction(seen->total - ticks);
}

static double as_duration(const column_plan *plan, const column *seen) {
    role named = seen->means.role;
    const unit *own = seen->means.unit ? seen->means.unit : seen->first_unit;
    if (named == ROLE_DURATION && (seen->times || !seen->filled || !plan->is_keyed)) {
        return BY_NAME + seen->means.rank + as_fraction(own ? 5 - log10(own->size) : 0);
    }
    /* "time_ms" is a duration unless it only rises. */
    bool is_plain_time = named == ROLE_STAMP && !seen->means.stamps &&
                         (seen->rises + seen->repeats + 1 < seen->filled || seen->filled < 5);
    if (!holds_numbers(seen) || (named != ROLE_NONE && named != ROLE_UPSTREAM && !is_plain_time)) {
        return plan->is_table && plan->count == 1 ? AS_BARE_NUMBER : 0;
    }
    if (named == ROLE_UPSTREAM) {
        return AS_UPSTREAM;
    }
    bool is_ragged = plan->is_table && is_numbered(seen->key) && seen->times < plan->rows;
    if ((seen->with_unit * 2 > seen->times || seen->means.unit) && !is_ragged) {
        return BY_UNIT;
    }
    if (plan->is_keyed || !(plan->is_table || is_numbered(seen->key))) {
        return 0;
    }
    return is_bare_seconds(plan, seen) ? as_bare_seconds(plan, seen) : AS_BARE_NUMBER;
}

/* The finest clock, down to a millisecond, and then the best name. In a table, stamps may also be
 * plain numbers that count from the start of a test. */
static double as_stamp(const column_plan *plan, const column *seen) {
    role named = seen->means.role;
    bool is_named = named == ROLE_STAMP || named == ROLE_END || named == ROLE_DATE;
    if (!holds_stamps(seen)) {
        bool is_first = seen->place == 0 && holds_numbers(seen) && plan->needs_stamps;
        return plan->is_table ? 2 * (named == ROLE_STAMP) + is_first : 0;
    }
    bool is_like_msec = !plan->is_table && is_numbered(seen->key) && seen->least_decimals == 3;
    if (is_named || is_like_msec) {
        return BY_VALUES_TOO - round(log10(fmax(seen->resolution, 0.001))) +
               as_fraction(seen->means.rank);
    }
    return plan->is_table && (seen->place == 0 || !seen->times) ? BY_NAME : 0;
}

bool holds_amounts(const column_plan *plan, const column *each) {
    role named = each->means.role;
    if (each == plan->of[ROLE_STAMP] || each == plan->of[ROLE_STATUS] || !each->example) {
        return false;
    }
    return named == ROLE_COUNT || named == ROLE_RATE ||
           (!named && is_digit(each->example[0]) && !holds_stamps(each) && !each->with_unit);
}

/* Beside durations. Times that only rise, beside whole numbers, look like a histogram. */
static bool is_like_count(const column_plan *plan, const column *seen) {
    const column *times = plan->of[ROLE_DURATION];
    bool is_beside_bounds =
        times && plan->count == 2 && times->rises + 1 == times->filled && !seen->most_decimals;
    return holds_amounts(plan, seen) &&
           (is_beside_bounds || slice_has(seen->key, "count") || slice_has(seen->key, "Count"));
}

static double suitability(const column_plan *plan, const column *seen, role wanted) {
    const char *own = plan->format->names[wanted];
    double by_name = seen->means.role == wanted ? BY_NAME + seen->means.rank : 0;
    if (own && is_same_name(seen->key, slice_of(own))) {
        return BY_FORMAT;
    }
    switch (wanted) {
    case ROLE_DURATION:
        return as_duration(plan, seen);
    case ROLE_UPSTREAM:
        return is_bare_seconds(plan, seen) ? AS_BARE_SECONDS + as_fraction(seen->total) : by_name;
    case ROLE_STAMP:
        return plan->is_interval ? by_name : as_stamp(plan, seen);
    case ROLE_STATUS:
        if (by_name > 0) {
            return by_name + (holds_statuses(seen) ? BY_VALUES_TOO : 0);
        }
        return !seen->means.role && !seen->means.unit && seen->successes &&
               seen->statuses == seen->filled && seen->filled * 10 >= plan->rows * 9 &&
               !heading_of(seen->key).byte_unit;
    case ROLE_UNIT:
        return seen->units && seen->units == seen->filled ? by_name : 0;
    case ROLE_KIND: /* or a message, if it varies */
        if (seen->means.role != ROLE_KIND && seen->means.role != ROLE_SIDE) {
            return 0;
        }
        return seen->repeats + 1 < seen->filled;
    case ROLE_SIDE:
        by_name = seen->means.rank == RANK_EXACT ? by_name : 0;
        return seen->clients ? BY_VALUES_TOO : by_name;
    case ROLE_COUNT:
        return by_name > 0 ? by_name : is_like_count(plan, seen);
    case ROLE_RATE: /* or a count, or a column with no telling name, in a series over time */
        return holds_amounts(plan, seen) && (seen->means.role || !counts_up(seen))
                   ? 1 + seen->means.rank + by_name
                   : 0;
    default:
        return by_name;
    }
}

typedef struct choice {
    const column *best; /* NULL if none suits */
    int rank;
    bool is_tied; /* with a column that is not just the same thing in another unit */
} choice;

static choice choose(const column_plan *plan, role wanted) {
    choice made = {0};
    double best = 0;
    EACH_COLUMN(each, plan) {
        double score = each == plan->of[ROLE_DURATION] ? 0 : suitability(plan, each, wanted);
        if ((int)score != made.rank) {
            made.is_tied &= score < best;
        } else if (made.best && made.rank != AS_BARE_SECONDS) {
            heading one = heading_of(each->key);
            heading other = heading_of(made.best->key);
            made.is_tied |= score == best || strcmp(one.name, other.name) != 0;
        }
        if (score > best) {
            best = score;
            made = (choice){each, (int)score, made.is_tied};
        }
    }
    return made;
}

/* ---- The duration and its unit ---- */

/* A start and an end say more than a name such as "db_duration" does, if their clock is fine. */
static bool prefers_interval(column_plan *plan, int rank) {
    plan->is_interval = true;
    const column *start = choose(plan, ROLE_STAMP).best;
    const column *end = choose(plan, ROLE_END).best;
    if (!start || !end || rank >= BY_NAME + RANK_FAIR) {
        return false;
    }
    if (holds_stamps(start) && holds_stamps(end)) {
        return end->resolution < 1 || rank <= AS_BARE_NUMBER;
    }
    return plan->is_table && holds_numbers(start) && holds_numbers(end) && rank < BY_NAME;
}

/* Whether each row is a step in time, as on a dashboard, with nothing that a request has. */
static bool is_regular(const column_plan *plan, const column *stamps) {
    return plan->is_table && stamps && has_even_steps(stamps) && plan->rows > 4 &&
           !stamps->repeats && !choose(plan, ROLE_STATUS).best;
}

/* A load tester's report may be one object, and a table may have a row for each statistic. */
static bool is_report(const column_plan *plan) {
    size_t percentiles = 0;
    EACH_COLUMN(each, plan) {
        percentiles += names_a_statistic(each->key);
    }
    return plan->is_table
               ? plan->rows <= MOST_STATISTICS && plan->columns->statistics * 2 > plan->rows
               : plan->rows == 1 && percentiles;
}

/* A file is what it is: a series, buckets, sums and averages are no list of requests. */
static bool check_is_list(const column_plan *plan, choice times, const file_hints *hints,
                          problem *why) {
    const column *stamps = choose(plan, ROLE_STAMP).best;
    const column *amounts = choose(plan, ROLE_RATE).best;
    const column *counts = stamps || !plan->is_table ? NULL : choose(plan, ROLE_COUNT).best;
    if (plan->is_table && times.rank <= AS_BARE_NUMBER &&
        (times.best ? is_regular(plan, stamps) : stamps && amounts)) {
        return FAIL(why,
                    "this is a series over time, with no latencies; it can be a traffic's "
                    "'rate: file:PATH'. If a column does hold latencies, name it with --column");
    }
    heading title = heading_of(times.best ? times.best->key : slice_of(""));
    bool has_bounds = column_called(plan, "le") || (counts && strstr(title.name, "bucket"));
    bool is_one_column = times.best && !times.is_tied;
    if (is_report(plan) ||
        (is_one_column && (column_called(plan, "percentile") || column_called(plan, "quantile") ||
                           (has_bounds && !hints->count_column)))) {
        return FAIL(why,
                    "it has buckets or percentiles, not requests; give only the columns of one "
                    "distribution, headed as le_ms,count or from_ms,to_ms,count or "
                    "percentile,latency_ms");
    }
    bool is_sum = counts && counts->means.rank == RANK_EXACT && counts->means.role == ROLE_COUNT &&
                  (strstr(title.name, "total") || strstr(title.name, "sum"));
    bool is_of_step = is_regular(plan, stamps) && !choose(plan, ROLE_NAME).best &&
                      (fabs(stamps->step) >= SERIES_STEP || (amounts && amounts->means.role));
    if (is_one_column && (is_sum || is_of_step || names_a_statistic(times.best->key))) {
        return FAIL(why,
                    "'%s' seems to sum up many requests in each row; give a row for each request, "
                    "or add --column '%s' to take these figures for single requests' times",
                    times.best->name, times.best->name);
    }
    return true;
}

/* A number may also be that of a field in the log's format. */
static const column *wanted_duration(const record_reader *records, const column_plan *plan,
                                     const char *wanted) {
    size_t number = strtoul(wanted, NULL, 10);
    const column *found = column_called(plan, wanted);
    if (!found && !plan->format->next_word && number >= 1 &&
        number <= records->templates[0].count) {
        char *name = slice_copy(records->templates[0].fields[number - 1].name);
        found = column_called(plan, name);
        free(name);
    }
    return found;
}

static read_result choose_duration(const record_reader *records, const file_hints *hints,
                                   column_plan *plan, problem *why) {
    choice times = choose(plan, ROLE_DURATION);
    if (plan->needs_stamps && plan->is_table) {
        plan->of[ROLE_DURATION] = times.rank >= BY_NAME && !times.is_tied ? times.best : NULL;
        return READ_OK;
    }
    if (hints->column && plan->kind.data != hints->column) {
        plan->of[ROLE_DURATION] = wanted_duration(records, plan, hints->column);
        ask_for_column(plan, "--column matches nothing", "--column", why);
        return plan->of[ROLE_DURATION] ? READ_OK : READ_END;
    }
    plan->is_interval = prefers_interval(plan, times.rank);
    if (plan->is_interval || !check_is_list(plan, times, hints, why)) {
        return plan->is_interval ? READ_OK : READ_FAILED;
    }
    plan->of[ROLE_DURATION] = times.is_tied ? NULL : times.best;
    if (plan->of[ROLE_DURATION] || plan->needs_stamps) {
        return READ_OK;
    }
    char *trouble = formatted(
        "found no latencies: this is %s, but it has no duration%s: %s", plan->format->label.name,
        plan->count == MOST_KEYS ? " among its first 512 keys" : "",
        plan->format->cure ? plan->format->cure : "record one, under a name such as duration_ms");
    ask_for_column(plan, times.is_tied ? "more than one column could be the latency" : trouble,
                   "--column", why);
    free(trouble);
    return READ_END;
}

static double typical_value(const column *seen) {
    bool is_mostly_bare = seen->positives && seen->with_unit * 2 < seen->times;
    return is_mostly_bare ? exp(seen->sum_of_logs / (double)seen->positives) : 0;
}

static const unit *usual_unit(const column_plan *plan, const column *seen) {
    const request_format *known = plan->format;
    /* A spreadsheet may save a whole number as "980.0" or "1.172". */
    bool has_decimals =
        seen->most_decimals && (known->decimal_unit || seen->has_fractions || !plan->is_table);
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
    slice name = plan->format->is_load_tester && plan->kind.size ? plan->kind : seen->key;
    account->field = formatted("%s%.*s", has_number ? "field " : "", EXCERPT(name));
    if (seen->means.unit || sink->hints->unit) {
        plan->of[ROLE_UNIT] = NULL;
    }
    const column *units = plan->of[ROLE_UNIT];
    const char *dot = slice_last(seen->key, '.');
    if (dot && strcmp(dot, ".nanos") == 0) {
        plan->nanos_prefix = (slice){seen->name, (size_t)(dot + 1 - seen->name)};
    }
    unit_evidence evidence = {units ? unit_called(units->example) : seen->means.unit,
                              usual_unit(plan, seen), unit_called(plan->format->rival_unit),
                              plan->needs_stamps ? 0 : typical_value(seen)};
    if (!sink_choose_unit(sink, evidence, why)) {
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
    const column *start = plan->of[ROLE_STAMP];
    const column *end = plan->of[ROLE_END];
    double mean = end->total / (double)end->filled - start->total / (double)start->filled;
    file_account *account = sink->account;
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

/* Spans are told from their requests by their parents, or by their kinds. */
static bool check_spans(column_plan *plan, problem *why) {
    const column *trace = plan->of[ROLE_TRACE];
    const column *id = plan->of[ROLE_SPAN];
    bool has_spans =
        id && (trace ? trace->repeats || plan->is_table : id->means.rank == RANK_EXACT);
    if (!has_spans || !plan->of[ROLE_PARENT] ||
        (!plan->of[ROLE_PARENT]->filled && trace && trace->repeats)) {
        plan->of[ROLE_SPAN] = plan->of[ROLE_PARENT] = NULL;
    }
    return !has_spans || plan->of[ROLE_PARENT] || plan->of[ROLE_SIDE] || plan->of[ROLE_STATUS] ||
           !trace || trace->repeats * 2 < trace->filled ||
           FAIL(why, "its rows are the spans of traces, and nothing says which are requests; "
                     "export each span's parent, or only the roots");
}

static bool choose_clock(const file_hints *hints, column_plan *plan, problem *why) {
    const column *wanted =
        hints->use == FOR_ARRIVALS && plan->is_table ? column_called(plan, hints->column) : NULL;
    if (wanted && wanted->means.role != ROLE_DURATION) {
        plan->of[ROLE_STAMP] = wanted;
    }
    const column *stamp = plan->of[ROLE_STAMP];
    const column *dates = plan->of[ROLE_DATE] ? plan->of[ROLE_DATE] : stamp;
    const column *fractions = plan->of[ROLE_FRACTION];
    plan->stamps = stamp && stamp->means.stamps ? stamp->means.stamps : plan->format->stamps;
    if (plan->is_interval || hints->stamps) {
        plan->stamps = plan->is_interval ? STAMP_START : hints->stamps;
    }
    plan->clock.order = hints->order || !dates ? hints->order : dates->order;
    plan->clock.fraction_unit = fractions ? fractions->means.unit : NULL;
    if (!stamp || !holds_numbers(stamp) || plan->is_interval) {
        return true;
    }
    const unit *own =
        stamp->means.unit ? stamp->means.unit : unit_called(plan->format->offset_unit);
    plan->clock.offset_unit = own || !plan->needs_stamps ? own : hints->unit;
    bool is_like_days =
        stamp->first > 36526 && stamp->latest < 73050 && stamp->has_fractions; /* 2000 to 2100 */
    return plan->clock.offset_unit || !plan->needs_stamps ||
           FAIL(why, "nothing says what unit '%s' is in; %sadd --unit s (or ms, us, ns)",
                stamp->name,
                is_like_days ? "if those are a spreadsheet's days, save them as dates; else " : "");
}

/* What a column of a series is. Its heading may say so, or else the file's name; a count has no
 * fraction; and in steps of a second, the two are the same. */
static role role_in_series(const column *amounts, const column *stamps, const char *path) {
    const char *slash = strrchr(path, '/');
    const char *file = slash ? slash : path;
    bool has_period = strchr(amounts->example, '/');
    if (amounts->means.role && !has_period) {
        return amounts->means.role;
    }
    if (!has_period && names_another_quantity(amounts->key)) {
        return ROLE_NONE;
    }
    if (amounts->has_fractions || fabs(stamps->step) == 1 || has_period) {
        return ROLE_RATE;
    }
    return strstr(file, "_count") || strstr(file, "-count") ? ROLE_COUNT : ROLE_NONE;
}

/* A restart makes a total fall now and then. A short ramp is likelier than a short total. */
static bool is_like_total(const column_plan *plan, const column *amounts) {
    bool is_long = plan->rows >= TELLING_RISES && amounts->means.role != ROLE_RATE &&
                   !amounts->has_fractions && amounts->rises * 10 > (plan->rows - 1) * 9;
    return is_long || (!amounts->means.role && slice_has(amounts->key, "_total") &&
                       amounts->rises * 10 > plan->rows * 8);
}

/* Requests come at any moment, and a series' rows at even steps. It may have several rows for each,
 * but so may a log whose clock is in whole seconds. A curve's points may be anywhere. */
static bool choose_series(const char *path, bool wants_rate, column_plan *plan, problem *why) {
    const column *stamps = plan->of[ROLE_STAMP];
    choice amounts = choose(plan, ROLE_RATE);
    bool is_named = amounts.best && amounts.best->means.role;
    bool is_even = (has_even_steps(stamps) || plan->rows == 2) &&
                   (!stamps->repeats || (is_named && fabs(stamps->step) > 1));
    bool is_curve = is_named && (wants_rate || (plan->count == 2 && amounts.rank > RANK_EXACT));
    if (!amounts.best || !(is_even || is_curve)) {
        return true;
    }
    if (amounts.is_tied) {
        return ask_for_column(
            plan, "more than one column could be the traffic",
            "--count-column or --rate-column, or add up rates with --rate-column all", why);
    }
    const char *name = amounts.best->name;
    role kind = role_in_series(amounts.best, stamps, path);
    plan->of[kind] = amounts.best;
    if (is_like_total(plan, amounts.best)) {
        return FAIL(
            why,
            "'%s' only rises, as a counter's running total does; export its rate() or each step's "
            "increase instead, or add --count-column '%s' if it does count each step alone",
            name, name);
    }
    if (!kind && names_another_quantity(amounts.best->key)) {
        return FAIL(why,
                    "'%s' does not seem to be traffic; give a series of requests, or add "
                    "--rate-column '%s' if it is their rate a second",
                    name, name);
    }
    return kind ||
           FAIL(why,
                "'%s' may be a count of the requests in each step, or a rate a second; add "
                "--count-column '%s' or --rate-column '%s' (or --count-column none, if each row is "
                "one request)",
                name, name, name);
}

/* A row is one request, unless a table has a column of counts. A name such as "hits" or "n" may as
 * well be a fact about one request, where rows have an id or a timestamp. The user is told of any
 * choice that could be wrong. */
static void choose_weights(file_account *account, column_plan *plan) {
    const column *count = choose(plan, ROLE_COUNT).best;
    bool are_single = plan->of[ROLE_STAMP] || column_called(plan, "id") || !plan->is_table;
    bool is_sure = count && count->means.rank == RANK_EXACT;
    bool are_moments = plan->of[ROLE_STAMP] && plan->of[ROLE_STAMP]->resolution < 1 &&
                       !has_even_steps(plan->of[ROLE_STAMP]);
    if (!count || plan->format->signs || (!is_sure && !plan->is_table) ||
        (are_single && !count->means.role)) {
        return;
    }
    bool is_serial = are_single ? count->rises * 10 > count->filled * 8 || counts_up(count)
                                : counts_up(count) && count->first <= 1;
    if (is_serial && (!is_sure || count->filled >= 8)) {
        return;
    }
    if (plan->is_table && count->means.role && !are_moments &&
        (is_sure || plan->count == 2 || !are_single)) {
        plan->of[ROLE_COUNT] = count;
        if (!is_sure && plan->count > 2) {
            account_doubt(account,
                          "took '%s' for a count of each row's requests; if it is not, add "
                          "--count-column none",
                          count->name);
        }
    } else if (plan->count == 2 && plan->is_table) {
        account_doubt(
            account,
            "took each row for one request; if column %zu counts them, add --count-column %zu",
            count->place + 1, count->place + 1);
    } else {
        account_doubt(account,
                      "took each row for one request; if '%s' counts them, add --count-column '%s'",
                      count->name, count->name);
    }
}

/* A log that keeps every failure and one success in a hundred is no fair sample as it stands. */
static bool check_sampling(const column_plan *plan, problem *why) {
    EACH_COLUMN(each, plan) {
        heading title = heading_of(each->key);
        if (heading_is(&title, "samplerate samplingrate sampleinterval sampleweight") &&
            holds_numbers(each) && each->repeats + 1 < each->filled) {
            return FAIL(why,
                        "its rows are sampled at different rates; add --count-column '%s' if each "
                        "stands for that many requests, or --count-column none",
                        each->name);
        }
    }
    return true;
}

static bool choose_amounts(const char *path, request_sink *sink, column_plan *plan, problem *why) {
    const file_hints *hints = sink->hints;
    const char *rates = plan->needs_stamps ? hints->rate_column : NULL;
    const char *wanted = rates ? rates : hints->count_column;
    const column *named = plan->of[rates ? ROLE_RATE : ROLE_COUNT] = column_called(plan, wanted);
    if (named || (wanted && slice_is(slice_of(wanted), rates ? "all" : "none"))) {
        plan->sums_rates = rates && !named;
        return true;
    }
    if (wanted && !hints->is_shared) {
        return ask_for_column(plan, "no column has that name",
                              rates ? "--rate-column" : "--count-column", why);
    }
    /* Beside a duration, only a telling name makes a number the traffic. */
    bool is_timed = plan->of[ROLE_DURATION] && hints->use != FOR_RATE;
    const column *amounts = choose(plan, ROLE_RATE).best;
    bool may_be_series =
        plan->needs_stamps && plan->of[ROLE_STAMP] && !plan->is_interval &&
        (!is_timed || (amounts && amounts->means.role && is_regular(plan, plan->of[ROLE_STAMP])));
    if (may_be_series) {
        return choose_series(path, hints->use == FOR_RATE, plan, why);
    }
    if (is_timed) {
        choose_weights(sink->account, plan);
    }
    return check_sampling(plan, why);
}

/* ---- The whole plan ---- */

/* Some tools write a row for each metric. The user may name one; else it is the first of the
 * format's kinds that the file has. */
static void choose_format(record_reader *records, const file_hints *hints, column_plan *plan) {
    pair_list *keys = &records->pairs;
    keys->count = 0;
    EACH_COLUMN(each, plan) {
        pairs_add(keys, each->key, each->key);
    }
    plan->format = records->format ? records->format : format_with_keys(keys, plan->is_table);
    plan->format = plan->format ? plan->format : &plain_formats[records->syntax];
    slice start = lines_peek(records->lines);
    slice other;
    if (!slice_split(slice_of(plan->format->kinds ? plan->format->kinds : ""), " ", &plan->kind,
                     &other)) {
        return;
    }
    if (hints->column && !column_called(plan, hints->column)) {
        plan->kind = slice_of(hints->column);
    } else if (!memmem(start.data, start.size, plan->kind.data, plan->kind.size) &&
               slice_has(start, other.data)) {
        plan->kind = other;
    }
}

/* Surveys again, so that the other roles go by the rows that are requests. */
static void narrow_survey(record_reader *records, column_plan *plan) {
    const column *kind = plan->kind.size ? choose(plan, ROLE_KIND).best : NULL;
    size_t place = plan->of[ROLE_DURATION]->place;
    char *duration = slice_copy(plan->of[ROLE_DURATION]->key);
    char *kind_key = kind ? slice_copy(kind->key) : NULL;
    survey_rows(records, plan, duration, kind_key);
    if (!plan->rows) {
        survey_rows(records, plan, duration, NULL);
    }
    plan->of[ROLE_DURATION] = column_for(plan, slice_of(duration), place);
    free(duration);
    free(kind_key);
}

static void choose_details(column_plan *plan) {
    for (role each = ROLE_UPSTREAM; each < ROLE_COUNT; each++) {
        plan->of[each] = each != ROLE_END || plan->is_interval ? choose(plan, each).best : NULL;
    }
    const column *status = plan->of[ROLE_STATUS];
    plan->is_http = plan->format->is_http || (status && holds_statuses(status));
    if (slice_has(plan->kind, "grpc")) {
        plan->of[ROLE_GRPC_STATUS] = status;
        plan->of[ROLE_STATUS] = NULL;
    }
}

static unsigned options_taken(const column_plan *plan, const file_hints *hints) {
    const column *times = plan->of[ROLE_DURATION];
    bool has_own_units = times && times->times && times->with_unit == times->times;
    bool takes_unit = times ? !has_own_units || times->first_unit == hints->unit
                            : plan->clock.offset_unit != NULL;
    return TAKES_COLUMN | TAKES_COUNT_COLUMN | TAKES_DECIMAL | (takes_unit ? TAKES_UNIT : 0) |
           (plan->needs_stamps ? TAKES_RATE_COLUMN : 0) |
           (plan->of[ROLE_STAMP] || !plan->is_table ? TAKES_TIMESTAMPS : 0);
}

read_result plan_columns(record_reader *records, request_sink *sink, column_plan *plan,
                         problem *why) {
    const file_hints *hints = sink->hints;
    *plan =
        (column_plan){.is_table = records->syntax == SYNTAX_TABLE,
                      .is_keyed = records->syntax == SYNTAX_JSON || records->syntax == SYNTAX_WORDS,
                      .needs_stamps = !wants_durations(hints),
                      .mark = hints->mark};
    survey_rows(records, plan, NULL, NULL);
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
    bool is_planned = choose_clock(hints, plan, why) &&
                      (!plan->is_interval || choose_interval(sink, plan, why)) &&
                      (!plan->of[ROLE_DURATION] || choose_unit(sink, plan, why)) &&
                      check_spans(plan, why) &&
                      choose_amounts(records->lines->name, sink, plan, why) &&
                      sink_begin(sink, plan->format->label, options_taken(plan, hints), why);
    return is_planned ? READ_OK : READ_FAILED;
}
