#include "commands/ttl/source.h"

#include "cli/progress.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCHES = 4,
    BATCH_SIZE = 4096, /* in steps, and in operations */
    BATCH_KEY_BYTES = 1 << 20,
    CACHE_LINE = 128,
    MOST_NAMES_SHOWN = 12,
    FEWEST_LATE_STEPS = 20 /* to refuse a trace for */
};

static bool read_trace_format(slice value, void *field, problem *why) {
    for (trace_format format = TRACE_MONITOR; format <= TRACE_CSV; format++) {
        if (slice_is(value, trace_format_names[format])) {
            *(trace_format *)field = format;
            return true;
        }
    }
    return MISUSE(why, "'%.*s' is not one of monitor, twitter and csv", EXCERPT(value));
}

static bool read_column_choice(slice value, void *field, problem *why) {
    const char **columns = field;
    slice name;
    slice column;
    slice_split(value, "=", &name, &column);
    for (trace_field each = 0; each < FIELDS && column.size; each++) {
        if (slice_is(name, field_names[each])) {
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
    if (source->reader.lines) {
        trace_close(&source->reader);
    }
    if (source->lines.name) {
        lines_close(&source->lines);
    }
}

/* Steps that have been read. Lines with the same time share one. */
typedef struct step_batch {
    struct batched_step {
        int64_t time;
        uint64_t line;
        size_t count;
    } steps[BATCH_SIZE];
    kb_operation *operations;
    char *keys; /* end to end */
    size_t step_count, operation_count, operation_capacity, key_bytes, key_capacity;
    char gap[CACHE_LINE]; /* so that the threads share no line */
} step_batch;

/* A ring of batches, which the reading thread fills and a second thread takes. */
typedef struct step_queue {
    step_batch batches[BATCHES];
    step_taker take;
    void *context;
    problem why; /* the taker's, until it has ended */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    uint64_t filled, taken;
    bool is_closed;
    uint64_t refused_line; /* 0 for none */
} step_queue;

/* Returns whether the batch has room for more. */
static bool add_to_batch(step_batch *batch, const trace_step *step, uint64_t line) {
    if (!batch->step_count || batch->steps[batch->step_count - 1].time != step->time) {
        batch->steps[batch->step_count++] = (struct batched_step){step->time, line, 0};
    }
    batch->steps[batch->step_count - 1].count += step->count;
    for (size_t i = 0; i < step->count; i++) {
        const kb_operation *operation = &step->operations[i];
        size_t key_end = batch->key_bytes + operation->key_size;
        if (batch->operation_count == batch->operation_capacity || key_end >= batch->key_capacity) {
            batch->operations = reserve(batch->operations, &batch->operation_capacity,
                                        batch->operation_count + 1, sizeof *operation);
            batch->keys = reserve(batch->keys, &batch->key_capacity, key_end + 1, 1);
        }
        batch->operations[batch->operation_count++] = *operation;
        memcpy(batch->keys + batch->key_bytes, operation->key, operation->key_size);
        batch->key_bytes = key_end;
    }
    return batch->step_count < BATCH_SIZE && batch->operation_count < BATCH_SIZE &&
           batch->key_bytes < BATCH_KEY_BYTES;
}

static read_result fill_batch(step_batch *batch, trace_reader *trace, problem *why) {
    batch->step_count = batch->operation_count = batch->key_bytes = 0;
    read_result result = READ_OK;
    while ((result = trace_next(trace, why)) == READ_OK &&
           add_to_batch(batch, &trace->step, trace->lines->position.number)) {
    }
    for (size_t i = 0, at = 0; i < batch->operation_count; at += batch->operations[i++].key_size) {
        batch->operations[i].key = batch->keys + at;
    }
    return result;
}

/* Returns the line of a step that was refused, or 0. */
static uint64_t take_batch(step_queue *queue, const step_batch *batch) {
    for (size_t i = 0, first = 0; i < batch->step_count; first += batch->steps[i++].count) {
        const struct batched_step *step = &batch->steps[i];
        if (!queue->take(queue->context, step->time, step->count ? &batch->operations[first] : NULL,
                         step->count, &queue->why)) {
            return step->line;
        }
    }
    return 0;
}

static void *take_batches(void *context) {
    step_queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    while (!queue->refused_line && !(queue->is_closed && queue->taken == queue->filled)) {
        if (queue->taken == queue->filled) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        const step_batch *batch = &queue->batches[queue->taken % BATCHES];
        pthread_mutex_unlock(&queue->lock);
        uint64_t refused_line = take_batch(queue, batch);
        pthread_mutex_lock(&queue->lock);
        queue->refused_line = refused_line;
        queue->taken++;
        pthread_cond_signal(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

/* Hands over a batch, and waits for a free one. Returns whether to go on reading. */
static bool pass_batch(step_queue *queue, bool is_last) {
    pthread_mutex_lock(&queue->lock);
    queue->filled++;
    queue->is_closed = is_last;
    pthread_cond_signal(&queue->changed);
    while (queue->filled - queue->taken == BATCHES && !queue->refused_line) {
        pthread_cond_wait(&queue->changed, &queue->lock);
    }
    bool goes_on = !is_last && !queue->refused_line;
    pthread_mutex_unlock(&queue->lock);
    return goes_on;
}

static bool play_through(step_queue *queue, trace_source *source, problem *why) {
    pthread_t taker;
    int error = pthread_create(&taker, NULL, take_batches, queue);
    if (error) {
        return FAIL(why, "cannot start a thread: %s", strerror(error));
    }
    progress meter = progress_start();
    read_result result = READ_OK;
    do {
        result = fill_batch(&queue->batches[queue->filled % BATCHES], &source->reader, why);
        progress_update(&meter, (double)source->lines.position.number, "line",
                        lines_share_read(&source->lines));
    } while (pass_batch(queue, result != READ_OK));
    pthread_join(taker, NULL);
    progress_end(&meter);
    if (queue->refused_line) {
        *why = queue->why;
        source->lines.position.number = queue->refused_line;
        return lines_blame(&source->lines, why);
    }
    return result == READ_END;
}

/* How often the trace does something to a key that is not modelled, and the commonest such name. */
static double count_unknown(const trace_reader *trace, const char **commonest) {
    static const char keyless[] =
        "acl auth client cluster command config dbsize discard echo eval eval_ro evalsha "
        "evalsha_ro exec fcall fcall_ro function hello info keys latency memory multi object ping "
        "psubscribe publish pubsub punsubscribe quit readonly replconf role scan script select "
        "slowlog spublish ssubscribe subscribe time unsubscribe unwatch wait watch";
    json_t *names = trace->counts.skipped_by_name;
    double sum = 0;
    double most = 0;
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at)) {
        slice name = slice_of(json_object_iter_key(at));
        double count = json_number_value(json_object_iter_value(at));
        if (trace->format != TRACE_MONITOR ||
            !(slice_is_any(name, keyless) || slice_has(name, "(invalid)"))) {
            sum += count;
            *commonest = count > most ? name.data : *commonest;
            most = fmax(most, count);
        }
    }
    return sum;
}

static double count_modelled(const traffic *counts) {
    double sum = 0;
    for (size_t kind = 0; kind < COUNT_OF(counts->by_kind); kind++) {
        sum += (double)counts->by_kind[kind];
    }
    return sum;
}

bool source_play(trace_source *source, step_taker take, void *context, problem *why) {
    step_queue *queue = allocate(1, sizeof *queue);
    queue->take = take;
    queue->context = context;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    bool is_whole = play_through(queue, source, why);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    for (size_t i = 0; i < BATCHES; i++) {
        free(queue->batches[i].operations);
        free(queue->batches[i].keys);
    }
    free(queue);
    const trace_reader *trace = &source->reader;
    if (!is_whole || !trace->counts.has_started) {
        return is_whole && FAIL(why, "%s: the trace has no operations", source->lines.name);
    }
    const traffic *counts = &trace->counts;
    if (counts->late_steps >= FEWEST_LATE_STEPS && counts->late_steps > counts->steps / 20) {
        return FAIL(why,
                    "%s: %s are seconds earlier than a line above them; sort the trace by time, "
                    "oldest first",
                    source->lines.name, show_counted((double)counts->late_steps, "line").text);
    }
    /* A Redis server may also carry queues and the like, beside its cache. */
    const char *unknown = "";
    return trace->format == TRACE_MONITOR ||
           count_unknown(trace, &unknown) <= count_modelled(&trace->counts) ||
           FAIL(why,
                "%s: most operations are unknown, such as '%s'; a trace's are get, set, delete, "
                "expire and memcached's. If they are in another column, give --column op=NAME",
                source->lines.name, unknown);
}

static json_t *traffic_record(const traffic *counts) {
    const uint64_t *of = counts->by_kind;
    json_t *record = json_object();
    record_set_real(record, "duration_s", (double)counts->now / 1000);
    record_set_count(record, "reads", of[KB_OP_READ]);
    record_set_count(record, "writes", of[KB_OP_WRITE] + of[KB_OP_APPEND] + of[KB_OP_INCREMENT]);
    record_set_count(record, "deletes", of[KB_OP_DELETE]);
    record_set_count(record, "ttl_changes", of[KB_OP_SET_TTL]);
    record_set_count(record, "flushes", of[KB_OP_FLUSH_DATABASE] + of[KB_OP_FLUSH_ALL]);
    record_set_count(record, "skipped", counts->skipped);
    record_set_count(record, "backward_times", counts->backward_times);
    return record;
}

static void append_counted(char **line, double count, const char *noun) {
    if (count > 0) {
        append(line, ", %s", show_counted(count, noun).text);
    }
}

static void describe_operations(report *found, const json_t *record, int64_t duration) {
    char *line = formatted("%s, %s", show_counted(record_number(record, "reads"), "read").text,
                           show_counted(record_number(record, "writes"), "write").text);
    append_counted(&line, record_number(record, "deletes"), "delete");
    append_counted(&line, record_number(record, "ttl_changes"), "TTL change");
    append_counted(&line, record_number(record, "flushes"), "flush command");
    report_fact(found, "Traffic", "%s over %s", line, show(AS_MILLISECONDS, (double)duration).text);
    free(line);
}

static void describe_skipped(report *found, json_t *names) {
    char *line = NULL;
    size_t listed = 0;
    for (void *at = json_object_iter(names); at && listed++ < MOST_NAMES_SHOWN;
         at = json_object_iter_next(names, at)) {
        append(&line, "%s%s %s", line ? ", " : "",
               show(AS_COUNT, json_number_value(json_object_iter_value(at))).text,
               json_object_iter_key(at));
    }
    if (line) {
        report_fact(found, "Skipped", "%s%s", line,
                    json_object_size(names) > MOST_NAMES_SHOWN
                        ? ", and more that --format json lists"
                        : "");
    }
    free(line);
}

json_t *describe_traffic(report *found, const traffic *counts) {
    json_t *record = traffic_record(counts);
    json_t *names = counts->skipped_by_name;
    describe_operations(found, record, counts->now);
    describe_skipped(found, names);
    json_object_update(found->document, record);
    json_object_set_new(found->document, "skipped_by_name",
                        names ? json_incref(names) : json_object());
    return record;
}

static void warn_of_lines(report *found, const trace_source *source) {
    const char *name = source->lines.name;
    const traffic *counts = &source->reader.counts;
    if (source->reader.was_cut_short) {
        report_warn(found, "%s:%llu: the last line is cut short, and was left out", name,
                    (unsigned long long)source->lines.position.number);
    }
    const char *commonest = "";
    double unknown = count_unknown(&source->reader, &commonest);
    if (unknown > (source->reader.format == TRACE_MONITOR ? count_modelled(counts) / 20 : 0)) {
        report_warn(found, "%s: skipped %s, such as '%s'", name,
                    show_counted(unknown, "unknown operation").text, commonest);
    }
    if (source->reader.fields.rate > 0 &&
        (source->reader.format == TRACE_TWITTER || trace_has_column(&source->reader, FIELD_TIME))) {
        report_warn(found, "%s: --rate takes the place of the trace's own times", name);
    }
    if (counts->backward_times) {
        report_warn(found, "%s: time went backwards on %s, and was held at the latest time seen",
                    name, show_counted((double)counts->backward_times, "line").text);
    }
}

static void warn_of_columns(report *found, const trace_reader *trace, const cache_settings *cache) {
    const char *name = trace->lines->name;
    if (!trace_has_column(trace, FIELD_TTL) && !cache->ttl.given && !cache->max_ttl.given) {
        report_warn(found, "%s: no column is the TTL, so nothing expires; see --column and --ttl",
                    name);
    }
    if (!trace_has_column(trace, FIELD_SIZE)) {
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
    char *line = formatted("%s, read as %s", trace->lines->name, kinds[trace->format]);
    if (fields->time_unit_is_inferred) {
        append(&line, "; its times are too large for seconds, and were read as %s",
               fields->of[FIELD_TIME]->symbol);
    } else if (fields->rate > 0) {
        append(&line, ", at an even %s", show(AS_RATE, fields->rate).text);
    }
    report_fact(found, "Trace", "%s", line);
    free(line);
    record_set(found->document, "file", safe_string(slice_of(trace->lines->name)));
    record_set(found->document, "trace", json_string(trace_format_names[trace->format]));
}

static void describe_recorded_hits(report *found, const trace_source *source) {
    uint64_t hits = source->reader.fields.recorded_hits;
    double share = (double)hits / (double)source->reader.counts.by_kind[KB_OP_READ];
    report_fact(found, "Recorded", "the trace's own cache had %s, %s of its reads",
                show_counted((double)hits, "hit").text, show(AS_SHARE, share).text);
    record_set_count(found->document, "recorded_hits", hits);
    record_set_real(found->document, "recorded_hit_share", share);
}

void describe_source(report *found, const trace_source *source, const cache_settings *cache) {
    const trace_reader *trace = &source->reader;
    describe_format(found, trace);
    if (trace_has_column(trace, FIELD_HITS) && source->reader.counts.by_kind[KB_OP_READ]) {
        describe_recorded_hits(found, source);
    }
    warn_of_lines(found, source);
    if (trace->format == TRACE_CSV) {
        warn_of_columns(found, trace, cache);
    }
    warn_of_ttls(found, trace);
}

bool check_traits(const trace_source *source, uint64_t traits, problem *why) {
    return !(traits & KB_TRACE_PERHAPS_ABSENT_KEYS) ||
           FAIL(why,
                "%s: many reads are of keys that the trace never writes, though it outlasts every "
                "TTL; add --warm if the cache holds those keys with no expiry, or --absent if they "
                "do not exist",
                source->lines.name);
}

void conclude_on_refills(report *found, const cache_settings *cache, uint64_t traits) {
    if ((traits & KB_TRACE_WARM) && !(traits & (KB_TRACE_FILLS | KB_TRACE_UNFILLED)) &&
        !cache->refill && !cache->no_refill) {
        report_say(found,
                   " The trace shows no misses, so it cannot tell whether the service stores "
                   "what it misses. The warm cache is taken to; if not, add --no-refill.");
    }
}

void conclude_on_traits(report *found, const cache_settings *cache, uint64_t traits) {
    if (traits & KB_TRACE_PERHAPS_EVICTS) {
        report_say(found, " More keys were missing than their TTLs explain, and the trace cannot "
                          "tell whether they were new or evicted. They are taken to be new; if the "
                          "server was full, a larger one does better, so add --evicting.");
    }
    if ((traits & KB_TRACE_UNFILLED) && !(traits & (KB_TRACE_WARM | KB_TRACE_FILLS)) &&
        !cache->warm && !cache->no_warm) {
        report_say(found, " This is from an empty start; for a cache that had been running, add "
                          "--warm --no-refill.");
    }
}

void describe_traits(report *found, const trace_source *source, uint64_t traits,
                     uint64_t inferred_keys, uint64_t absent_keys) {
    record_set(found->document, "shows_fills", json_boolean(traits & KB_TRACE_FILLS));
    record_set(found->document, "shows_eviction", json_boolean(traits & KB_TRACE_EVICTS));
    record_set_count(found->document, "inferred_keys", inferred_keys);
    record_set_count(found->document, "absent_keys", absent_keys);
    if (traits & KB_TRACE_WARM) {
        report_warn(found,
                    "%s: the cache looks to have been warm: the inferred hit ratio takes %s, read "
                    "with no write following, to have been there already; if they do not exist, "
                    "add --no-warm",
                    source->lines.name, show_counted((double)inferred_keys, "key").text);
    }
    if (traits & KB_TRACE_ABSENT_KEYS) {
        report_fact(found, "Absent",
                    "%s, read and never stored while other keys are, and so taken not to exist; "
                    "if the cache held them from before the trace, add --warm",
                    show_counted((double)absent_keys, "key").text);
    }
    if (traits & KB_TRACE_EVICTS) {
        report_fact(found, "Evicting",
                    "the traced cache seems to have been full, since keys that had been idle are "
                    "written again when read; those writes count as fills, not as updates");
    }
    if (traits & KB_TRACE_UNFILLED) {
        report_fact(found, "Fills",
                    "the service does not store %s when it misses them; see --refill",
                    traits & KB_TRACE_FILLS ? "some kinds of key" : "keys");
    }
}
