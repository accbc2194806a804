#include "commands/ttl/source.h"

#include "cli/progress.h"

enum {
    STEPS_BETWEEN_UPDATES = 16384
};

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
                  "'%.*s' is not FIELD=COLUMN, with a field of time, op, key, size, ttl, key_size, "
                  "op_count or hits",
                  EXCERPT(value));
}

const option_spec trace_options[] = {
    {"trace", "FORMAT", read_trace_format, offsetof(trace_hints, format),
     "monitor, twitter or csv (default: as the first recognisable line says)"},
    {"column", "FIELD=NAME", read_column_choice, offsetof(trace_hints, columns),
     "the CSV column, by name or number, that holds time, op, key, size, ttl, key_size, "
     "op_count or hits; repeatable"},
    {"time-unit", "UNIT", read_time_unit, offsetof(trace_hints, time_unit),
     "the unit of bare times (default: the header's, or s)"},
    {"ttl-unit", "UNIT", read_time_unit, offsetof(trace_hints, ttl_unit),
     "the unit of bare TTLs (default: the header's, or s)"},
    {"decimal", "MARK", read_decimal_mark, offsetof(trace_hints, mark),
     "comma or point, where a number such as 1,234 could be either"},
    {"date-order", "ORDER", read_date_order, offsetof(trace_hints, order),
     "dmy or mdy, where a date such as 01/05/2024 could be either"},
    {"rate", "RATE", read_positive_rate, offsetof(trace_hints, rate),
     "the operations' rate, as in 10k/s, for a trace with no times"},
    {"exptime", NULL, read_switch, offsetof(trace_hints, has_exptimes),
     "read a CSV file's TTLs as memcached does: -1 is past, and over 30 days is a Unix time"},
    {0},
};

bool source_open(trace_source *source, const char *path, const trace_hints *hints,
                 const output_settings *output, problem *why) {
    *source = (trace_source){0};
    return check_destinations(output, why) && protect_input(output, path, why) &&
           lines_open(&source->lines, path, why) &&
           trace_open(&source->reader, &source->lines, hints, why);
}

void source_close(trace_source *source) {
    traffic_free(&source->counts);
    if (source->reader.lines) {
        trace_close(&source->reader);
    }
    if (source->lines.name) {
        lines_close(&source->lines);
    }
}

typedef struct counted_taker {
    _Alignas(128) traffic *counts;
    step_taker take;
    void *context;
} counted_taker;

static bool count_and_take(void *context, const trace_step *step, problem *why) {
    const counted_taker *taker = context;
    return traffic_count(taker->counts, step, why) && taker->take(taker->context, step, why);
}

bool source_play(trace_source *source, step_taker take, void *context, problem *why) {
    line_position *position = &source->lines.position;
    counted_taker taker = {&source->counts, take, context};
    relay *hand = relay_start(count_and_take, &taker);
    progress meter = progress_start();
    read_result result = READ_OK;
    for (uint64_t steps = 1; (result = trace_next(&source->reader, why)) == READ_OK &&
                             relay_pass(hand, &source->reader.step, position->number);
         steps++) {
        if (steps % STEPS_BETWEEN_UPDATES == 0) {
            progress_update(&meter, (double)steps, "line", lines_share_read(&source->lines));
        }
    }
    progress_end(&meter);
    uint64_t refused_line = 0;
    if (!relay_finish(hand, &refused_line, why)) {
        position->number = refused_line;
        return lines_blame(&source->lines, why);
    }
    return result == READ_END && (source->counts.has_started ||
                                  FAIL(why, "%s: the trace has no operations", source->lines.name));
}

static bool has_column(const trace_reader *trace, trace_field field) {
    return trace->format == TRACE_CSV && trace->header.columns[field] != NO_COLUMN;
}

uint32_t server_footprint(const trace_source *source) {
    const trace_reader *trace = &source->reader;
    return trace->fields.has_exptimes || has_column(trace, FIELD_COUNT) ? KB_FOOTPRINT_MEMCACHED
                                                                        : KB_FOOTPRINT_REDIS;
}

static void warn_of_lines(report *found, const trace_source *source) {
    const char *name = source->lines.name;
    const traffic *counts = &source->counts;
    if (source->reader.was_cut_short) {
        report_warn(found, "%s:%llu: the last line is cut short, and was left out", name,
                    (unsigned long long)source->lines.position.number);
    }
    if (source->reader.format != TRACE_MONITOR && counts->skipped) {
        report_warn(found, "%s: skipped %s, such as '%s'", name,
                    show_counted((double)counts->skipped, "unknown operation").text,
                    json_object_iter_key(json_object_iter(counts->skipped_by_name)));
    }
    if (counts->backward_times) {
        report_warn(found, "%s: time went backwards on %s, and was held at the latest time seen",
                    name, show_counted((double)counts->backward_times, "line").text);
    }
}

static void warn_of_columns(report *found, const trace_reader *trace, const cache_settings *cache) {
    const char *name = trace->lines->name;
    if (!has_column(trace, FIELD_TTL) && !cache->ttl.given && !cache->max_ttl.given) {
        report_warn(found, "%s: no column is the TTL, so nothing expires; see --column and --ttl",
                    name);
    }
    if (!has_column(trace, FIELD_SIZE)) {
        report_warn(found, "%s: no column is the size, so only keys are charged; see --column",
                    name);
    }
}

static void warn_of_ttls(report *found, const trace_reader *trace) {
    const field_reader *fields = &trace->fields;
    uint64_t doubtful = fields->long_ttls + (fields->has_memcached_verbs ? fields->minus_ones : 0);
    if (doubtful) {
        report_warn(found,
                    "%s: on %s, the TTL is -1 or over 30 days, which to memcached is past; if the "
                    "trace is memcached's, add --exptime",
                    trace->lines->name, show_counted((double)doubtful, "line").text);
    }
    if (fields->unplaced_times) {
        report_warn(found,
                    "%s: on %s, the TTL is a Unix time, but the trace's times are not, so those "
                    "entries outlast it",
                    trace->lines->name, show_counted((double)fields->unplaced_times, "line").text);
    }
}

static void describe_format(report *found, const trace_reader *trace) {
    static const char *const kinds[] = {[TRACE_MONITOR] = "a redis-cli monitor capture",
                                        [TRACE_TWITTER] = "a Twitter trace",
                                        [TRACE_CSV] = "CSV"};
    const field_reader *fields = &trace->fields;
    bool inferred = fields->time_unit_is_inferred;
    bool is_paced = fields->rate > 0 && trace->format != TRACE_MONITOR;
    report_fact(found, "Trace", "%s, read as %s%s%s", trace->lines->name, kinds[trace->format],
                inferred   ? "; its times are too large for seconds, and were read as "
                : is_paced ? ", at an even "
                           : "",
                inferred   ? fields->of[FIELD_TIME]->symbol
                : is_paced ? show(AS_RATE, fields->rate).text
                           : "");
    record_set(found->document, "file", safe_string(span_of(trace->lines->name)));
    record_set(found->document, "trace", json_string(trace_format_names[trace->format]));
}

static void describe_recorded_hits(report *found, const trace_source *source) {
    uint64_t hits = source->reader.fields.recorded_hits;
    double share = (double)hits / (double)source->counts.by_kind[KB_OP_READ];
    report_fact(found, "Recorded", "the trace's own cache had %s, %s of its reads",
                show_counted((double)hits, "hit").text, show(AS_SHARE, share).text);
    record_set_count(found->document, "recorded_hits", hits);
    record_set_real(found->document, "recorded_hit_share", share);
}

void describe_source(report *found, const trace_source *source, const cache_settings *cache) {
    const trace_reader *trace = &source->reader;
    describe_format(found, trace);
    if (has_column(trace, FIELD_HITS) && source->counts.by_kind[KB_OP_READ]) {
        describe_recorded_hits(found, source);
    }
    warn_of_lines(found, source);
    if (trace->format == TRACE_CSV) {
        warn_of_columns(found, trace, cache);
    }
    warn_of_ttls(found, trace);
}
