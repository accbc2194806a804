/* kapasite ttl replay */
#include "cli/progress.h"
#include "commands.h"
#include "trace/reader.h"
#include "ttl/findings.h"

enum {
    STEPS_BETWEEN_UPDATES = 16384
};

typedef struct replay_settings {
    trace_hints trace;
    cache_settings cache;
    output_settings output;
} replay_settings;

static bool read_trace_format(span value, void *field, problem *why) {
    for (trace_format format = TRACE_MONITOR; format <= TRACE_CSV; format++) {
        if (span_is(value, trace_format_names[format])) {
            *(trace_format *)field = format;
            return true;
        }
    }
    return MISUSE(why, "'%.*s' is not one of monitor, twitter and csv", EXCERPT(value));
}

static bool read_column_choice(span value, void *field, problem *why) {
    const char **columns = field;
    span name;
    span column;
    span_split(value, "=", &name, &column);
    for (trace_field each = 0; each < FIELDS && column.size; each++) {
        if (span_is(name, field_names[each])) {
            columns[each] = column.data;
            return true;
        }
    }
    return MISUSE(why,
                  "'%.*s' is not FIELD=COLUMN, with a field of time, op, key, size, ttl, key_size "
                  "or op_count",
                  EXCERPT(value));
}

static bool read_date_order(span value, void *field, problem *why) {
    *(date_order *)field = span_is(value, "dmy") ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
    return span_is_any(value, "dmy mdy") ||
           MISUSE(why, "'%.*s' is neither dmy nor mdy", EXCERPT(value));
}

static const option_spec trace_options[] = {
    {"trace", "FORMAT", read_trace_format, offsetof(trace_hints, format),
     "monitor, twitter or csv (default: as the first recognisable line says)"},
    {"column", "FIELD=NAME", read_column_choice, offsetof(trace_hints, columns),
     "the CSV column, by name or number, that holds time, op, key, size, ttl, key_size or "
     "op_count; repeatable"},
    {"time-unit", "UNIT", read_time_unit, offsetof(trace_hints, time_unit),
     "the unit of bare times (default: the header's, or s)"},
    {"ttl-unit", "UNIT", read_time_unit, offsetof(trace_hints, ttl_unit),
     "the unit of bare TTLs (default: the header's, or s)"},
    {"decimal", "MARK", read_decimal_mark, offsetof(trace_hints, mark),
     "comma or point, where a number such as 1,234 could be either"},
    {"date-order", "ORDER", read_date_order, offsetof(trace_hints, order),
     "dmy or mdy, where a date such as 01/05/2024 could be either"},
    {0},
};

static const option_spec what_if_options[] = {
    {"ttl", "TIME", read_ttl_option, offsetof(cache_settings, ttl),
     "give every entry this TTL, or never, in place of its own"},
    {"max-ttl", "TIME", read_ttl_option, offsetof(cache_settings, max_ttl),
     "cut longer TTLs, and endless ones, to this"},
    {"refill", NULL, read_switch, offsetof(cache_settings, refill),
     "when a limit or a shorter TTL causes a miss, store the entry again, as an application would"},
    {0},
};

static bool play(trace_reader *trace, trial *run, problem *why) {
    progress meter = progress_start();
    read_result result = READ_OK;
    for (uint64_t steps = 1; (result = trace_next(trace, why)) == READ_OK; steps++) {
        if (!trial_apply(run, &trace->step, why)) {
            lines_blame(trace->lines, why);
            break;
        }
        if (steps % STEPS_BETWEEN_UPDATES == 0) {
            progress_update(&meter, (double)steps, "line", lines_share_read(trace->lines));
        }
    }
    progress_end(&meter);
    return result == READ_END &&
           (run->has_started || FAIL(why, "%s: the trace has no operations", trace->lines->name));
}

static void warn_of_doubts(report *found, const trace_reader *trace, const trial *run) {
    const char *name = trace->lines->name;
    if (trace->was_cut_short) {
        report_warn(found, "%s:%llu: the last line is cut short, and was left out", name,
                    (unsigned long long)trace->lines->position.number);
    }
    if (trace->format != TRACE_MONITOR && run->traffic.skipped) {
        report_warn(found, "%s: skipped %s, such as '%s'", name,
                    show_counted((double)run->traffic.skipped, "unknown operation").text,
                    json_object_iter_key(json_object_iter(run->skipped_by_name)));
    }
    if (run->traffic.backward_times) {
        report_warn(found, "%s: time went backwards on %s, and was held at the latest time seen",
                    name, show_counted((double)run->traffic.backward_times, "line").text);
    }
    if (trace->format == TRACE_CSV && trace->header.columns[FIELD_TTL] == NO_COLUMN &&
        !run->settings->ttl.given && !run->settings->max_ttl.given) {
        report_warn(found, "%s: no column is the TTL, so nothing expires; see --column and --ttl",
                    name);
    }
    if (trace->format == TRACE_CSV && trace->header.columns[FIELD_SIZE] == NO_COLUMN) {
        report_warn(found, "%s: no column is the size, so only keys are charged; see --column",
                    name);
    }
}

static void describe_trace(report *found, const trace_reader *trace) {
    static const char *const kinds[] = {[TRACE_MONITOR] = "a redis-cli monitor capture",
                                        [TRACE_TWITTER] = "a Twitter trace",
                                        [TRACE_CSV] = "CSV"};
    const unit *times = trace->units.of[FIELD_TIME];
    bool inferred = trace->units.time_unit_is_inferred;
    report_fact(found, "Trace", "%s, read as %s%s%s", trace->lines->name, kinds[trace->format],
                inferred ? "; its times are too large for seconds, and were read as " : "",
                inferred ? times->symbol : "");
    record_set(found->document, "file", safe_string(span_of(trace->lines->name)));
    record_set(found->document, "trace", json_string(trace_format_names[trace->format]));
}

static bool replay_trace(trace_reader *trace, const replay_settings *settings, problem *why) {
    trial run;
    trial_open(&run, &settings->cache, &settings->output, trace->format == TRACE_MONITOR);
    bool done = play(trace, &run, why);
    if (done) {
        report found = report_new("Expiry policies on a trace", &cache_series);
        describe_trace(&found, trace);
        warn_of_doubts(&found, trace, &run);
        done = deliver_trial(&run, &found, &settings->output, why);
        report_free(&found);
    }
    trial_close(&run);
    return done;
}

static bool replay_lines(line_reader *lines, const replay_settings *settings, problem *why) {
    trace_reader trace;
    bool done =
        trace_open(&trace, lines, &settings->trace, why) && replay_trace(&trace, settings, why);
    trace_close(&trace);
    return done;
}

static bool run_replay(const void *parsed, const char *path, problem *why) {
    const replay_settings *settings = parsed;
    if (!check_destinations(&settings->output, why) ||
        !protect_input(&settings->output, path, why)) {
        return false;
    }
    line_reader lines;
    bool done = lines_open(&lines, path, why) && replay_lines(&lines, settings, why);
    lines_close(&lines);
    return done;
}

static const option_group groups[] = {
    {"The cache", cache_options, offsetof(replay_settings, cache)},
    {"What if", what_if_options, offsetof(replay_settings, cache)},
    {"The trace", trace_options, offsetof(replay_settings, trace)},
    {"Output", output_options, offsetof(replay_settings, output)},
    {0},
};

const command ttl_replay_command = {
    .family = "ttl",
    .name = "replay",
    .operand = "TRACE",
    .summary = "Compare expiry policies on a recorded cache trace",
    .details =
        "TRACE is a capture from redis-cli monitor, one of Twitter's cache traces, or CSV with "
        "the columns time, op, key, size and ttl. It may be compressed, and - is standard "
        "input. It runs on its own clock through one real store for each policy.",
    .examples = "  kapasite ttl replay capture.log --expiry lazy,sampled:20,ordered\n"
                "  kapasite ttl replay trace.csv.gz --max-memory 64MiB --max-ttl 5m --refill\n"
                "  kapasite ttl replay - --html report.html < capture.log\n",
    .groups = groups,
    .settings_size = sizeof(replay_settings),
    .run = run_replay,
};
