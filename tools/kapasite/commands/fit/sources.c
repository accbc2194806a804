#include "commands/fit/sources.h"

#include "base/memory.h"
#include "read/requests/account.h"
#include "read/requests/metrics/metrics.h"
#include "read/requests/queueing.h"
#include "read/requests/requests.h"
#include "read/requests/spans/traces.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    TIMES_OF_A_HISTOGRAM = 2000
};

bool read_route(slice value, void *field, problem *why) {
    route_list *routes = field;
    return routes->count < MOST_EXCLUDED_ROUTES
               ? read_path(value, &routes->patterns[routes->count++], why)
               : MISUSE(why, "past the limit of %d routes", MOST_EXCLUDED_ROUTES);
}

/* ---- Copies ----
 *
 * Two servers may log requests that look alike, so no one line shows that a log has been given
 * twice, or overlaps another. A copy is a run of the same lines in the same order, from where one
 * of the two logs begins. */

typedef struct logged_mark {
    uint32_t hash;
    float start; /* after its log's first */
} logged_mark;

typedef struct earlier_log {
    double first_start;
    size_t first, end; /* among the marks */
} earlier_log;

typedef struct copy_finder {
    logged_mark *marks;
    size_t mark_count, mark_capacity;
    earlier_log *logs; /* and then the current one, once it has a request */
    size_t log_count, log_capacity;
    bool keeps_marks; /* since another file follows */

    uint64_t seen, copies;   /* of the current log */
    size_t next, end_of_run; /* the marks that it is repeating, if they differ */
} copy_finder;

/* A start from a coarse clock has been moved at random within its step. */
static void find_run(copy_finder *finder, uint32_t hash, double start, double step) {
    for (const earlier_log *log = finder->logs; log < finder->logs + finder->log_count; log++) {
        for (size_t at = log->first; at < log->end && (at == log->first || finder->seen == 0);
             at++) {
            double since = (double)finder->marks[at].start;
            if (finder->marks[at].hash == hash &&
                fabs(log->first_start + since - start) <= step + 1e-6 + 1e-6 * fabs(since)) {
                finder->next = at;
                finder->end_of_run = log->end;
                return;
            }
        }
    }
}

static bool is_copy(copy_finder *finder, const request *taken, double step) {
    if ((!finder->keeps_marks && !finder->log_count) || isnan(taken->start)) {
        return false;
    }
    double figures[] = {taken->duration, taken->status};
    uint32_t hash = (uint32_t)slice_hash(
        taken->name,
        slice_hash(taken->replica, slice_hash((slice){(const char *)figures, sizeof figures}, 0)));
    if (finder->next == finder->end_of_run || finder->marks[finder->next].hash != hash) {
        finder->next = finder->end_of_run = 0;
        find_run(finder, hash, taken->start, step > 0.0011 ? step : 0);
    }
    if (finder->keeps_marks) {
        finder->logs = reserve(finder->logs, &finder->log_capacity, finder->log_count + 1,
                               sizeof *finder->logs);
        earlier_log *log = &finder->logs[finder->log_count];
        if (finder->seen == 0) {
            *log = (earlier_log){taken->start, finder->mark_count, 0};
        }
        finder->marks = reserve(finder->marks, &finder->mark_capacity, finder->mark_count + 1,
                                sizeof *finder->marks);
        finder->marks[finder->mark_count++] =
            (logged_mark){hash, (float)(taken->start - log->first_start)};
        log->end = finder->mark_count;
    }
    bool is_repeating = finder->next != finder->end_of_run;
    finder->seen++;
    finder->next += is_repeating;
    finder->copies += is_repeating;
    return is_repeating;
}

/* ---- Files ---- */

typedef struct source_reading {
    source_reader *reader;
    file_account account; /* of the current file */
    copy_finder copies;
    metric_store *metrics; /* NULL until there are some */
    char *metrics_name;
} source_reading;

static bool take_request(const request *taken, void *context, problem *why) {
    source_reading *reading = context;
    if (reading->account.is_summary || taken->weight != 1) {
        return FAIL(why, "this is a summary, and this command needs a line for each request; as it "
                         "is, it can give a step's times, as in 'wait: file:PATH'");
    }
    if (is_copy(&reading->copies, taken, reading->account.start_resolution)) {
        return true;
    }
    route_bytes route;
    kk_fit_request added = as_fit_request(taken, &reading->account, &route);
    added.wait = taken->queue_time > 0 ? fmin(taken->queue_time, taken->duration) : 0;
    return reading->reader->take(&added, reading->reader->context, why);
}

static void describe_source(source_reader *reader, const char *path, const file_account *account) {
    if (account->requests > 0) {
        state_file(reader->found, path, account);
        json_array_append_new(reader->inputs, file_record(path, account));
    } else {
        report_fact(reader->found, "File", "%s: %s", path, account->format.name);
        json_array_append_new(reader->inputs,
                              json_pack("{soss}", "file", safe_string(slice_of(path)), "format",
                                        account->format.key));
    }
}

static bool read_log(source_reading *reading, line_reader *lines, problem *why) {
    copy_finder *copies = &reading->copies;
    copies->seen = copies->copies = copies->next = copies->end_of_run = 0;
    if (!read_requests(lines, &reading->reader->hints, take_request, reading, &reading->account,
                       why)) {
        return false;
    }
    copies->log_count += copies->keeps_marks && copies->seen > 0;
    if (copies->copies) {
        report_fact(reading->reader->found, "Copies",
                    "left out %s of %s that an earlier file has too",
                    show_counted((double)copies->copies, "request").text, lines->name);
    }
    return true;
}

/* Only the first of a folder's files of traces is described, under the folder's name. */
static bool read_file(source_reading *reading, const char *path, const char *described_as,
                      problem *why) {
    source_reader *reader = reading->reader;
    line_reader lines;
    bool good = lines_open(&lines, path, why);
    if (good && reader->takes_metrics && holds_metrics(&lines)) {
        reading->metrics = reading->metrics ? reading->metrics : metrics_new(&reader->hints);
        append(&reading->metrics_name, "%s%s", reading->metrics_name ? ", " : "", lines.name);
        good = metrics_add(reading->metrics, &lines, why);
    } else if (good) {
        bool is_traces = holds_spans(&lines);
        good = is_traces ? read_spans(&lines, reader->fit, &reading->account, why)
                         : read_log(reading, &lines, why);
        if (good && (described_as || !is_traces)) {
            describe_source(reader, is_traces && described_as != path ? described_as : lines.name,
                            &reading->account);
        }
        if (good) {
            warn_of_reading(reader->found, lines.name, &reading->account);
        }
        reader->start_resolution =
            fmax(reader->start_resolution, reading->account.start_resolution);
        account_free(&reading->account);
        reading->account = (file_account){0};
    }
    lines_close(&lines);
    return good;
}

static bool is_folder(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

static int is_shown(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static int by_name(const struct dirent **one, const struct dirent **other) {
    return strcmp((*one)->d_name, (*other)->d_name);
}

static bool read_folder(source_reading *reading, const char *folder, problem *why) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_shown, by_name);
    bool good = true;
    size_t files = 0;
    for (int i = 0; i < count; i++) {
        char *path = formatted("%s/%s", folder, entries[i]->d_name);
        if (good && !is_folder(path)) {
            good = read_file(reading, path, files++ == 0 ? folder : NULL, why);
        }
        free(path);
        free(entries[i]);
    }
    free(entries);
    return good && (files > 0 || FAIL(why, "%s: the folder has no file that can be read", folder));
}

bool check_source(const char *path, const output_settings *output, problem *why) {
    return is_folder(path) || (check_input(path, why) && protect_input(output, path, why));
}

/* ---- Metrics ---- */

static bool add_histogram(const source_reader *reader, histogram *shape, kk_fit_request added,
                          problem *why) {
    if (!(shape->total > 0)) {
        return true;
    }
    double times[TIMES_OF_A_HISTOGRAM];
    bool good = histogram_times(shape, times, COUNT_OF(times), why);
    added.flags |= KK_FIT_INPUT_NO_START;
    added.weight = shape->total / TIMES_OF_A_HISTOGRAM;
    for (size_t i = 0; good && i < COUNT_OF(times); i++) {
        added.duration = times[i];
        good = reader->take(&added, reader->context, why);
    }
    return good;
}

/* A query's step is the shortest time between two of its points. A longer one is a gap. */
static bool add_rates(const source_reader *reader, const route_metrics *route, double duration,
                      kk_fit_request added, problem *why) {
    added.flags = KK_FIT_INPUT_PERIOD;
    added.duration = duration;
    added.weight = route->succeeded.total + route->failed.total;
    if (route->rate_count < 2) {
        return reader->take(&added, reader->context, why);
    }
    for (size_t i = 1; i < route->rate_count; i++) {
        added.duration = fmin(added.duration, route->rates[i].time - route->rates[i - 1].time);
    }
    bool good = true;
    for (size_t i = 0; good && i < route->rate_count; i++) {
        added.start = route->rates[i].time - added.duration;
        added.weight = fmax(route->rates[i].rate * added.duration, 1e-9);
        good = reader->take(&added, reader->context, why);
    }
    return good;
}

static void say_what_buckets_leave_open(report *found, const file_account *account) {
    char *ranges = NULL;
    for (const bracket *each = account->brackets; each < account->brackets + BRACKETS; each++) {
        if (each->quantile == 0.5 || each->quantile == 0.99) {
            append(&ranges, "%s between %s and %s",
                   each->quantile == 0.5 ? "the median is" : ", and p99",
                   show(AS_SECONDS, each->low).text,
                   isinf(each->high) ? "any time longer" : show(AS_SECONDS, each->high).text);
        }
    }
    if (ranges) {
        report_fact(found, "Buckets", "they say only that %s", ranges);
    }
    report_warn(found, "the times come from metrics, and include any wait for a worker");
    free(ranges);
}

static bool add_metrics(source_reading *reading, service_metrics *metrics, problem *why) {
    source_reader *reader = reading->reader;
    double duration = real_or(reader->covered, metrics->duration);
    if (!(duration > 0)) {
        return FAIL(why, "%s: %s, so the rate is not known; %s with --covers, as in --covers 5m",
                    reading->metrics_name,
                    metrics->scrapes > 1 ? "the scrapes have no timestamps"
                                         : "one scrape counts from an unknown start",
                    metrics->scrapes > 1 ? "give the time between them"
                                         : "add a later one with --with, or give the time");
    }
    for (route_metrics *route = metrics->routes; route < metrics->routes + metrics->route_count;
         route++) {
        kk_fit_request added = {.struct_size = sizeof added,
                                .route = {route->name, strlen(route->name)}};
        kk_fit_request failed = added;
        failed.flags = KK_FIT_INPUT_FAILED;
        if (!add_histogram(reader, &route->succeeded, added, why) ||
            !add_histogram(reader, &route->failed, failed, why) ||
            !add_rates(reader, route, duration, added, why)) {
            return false;
        }
    }
    reader->has_metrics = true;
    reader->replicas = metrics->replicas;
    describe_source(reader, reading->metrics_name, &metrics->account);
    warn_of_reading(reader->found, reading->metrics_name, &metrics->account);
    say_what_buckets_leave_open(reader->found, &metrics->account);
    return true;
}

bool read_sources(source_reader *reader, const char *const *paths, size_t count, problem *why) {
    source_reading reading = {.reader = reader};
    reader->inputs = json_array();
    reader->hints.is_shared |= count > 1 || is_folder(paths[0]);
    bool good = true;
    for (size_t i = 0; good && i < count; i++) {
        reading.copies.keeps_marks = i + 1 < count || is_folder(paths[i]);
        good = is_folder(paths[i]) ? read_folder(&reading, paths[i], why)
                                   : read_file(&reading, paths[i], paths[i], why);
    }
    if (good && reading.metrics) {
        service_metrics metrics;
        good = (json_array_size(reader->inputs) == 0 ||
                MISUSE(why, "%s: metrics cannot be fitted together with a log or traces",
                       reading.metrics_name));
        if (good) {
            good = metrics_finish(reading.metrics, &metrics, why) &&
                   add_metrics(&reading, &metrics, why);
            free_service_metrics(&metrics);
        }
    } else if (good && reader->covered.given) {
        good = MISUSE(why, "--covers is for scrapes of Prometheus's metrics");
    }
    if (reading.metrics) {
        metrics_free(reading.metrics);
    }
    free(reading.metrics_name);
    free(reading.copies.marks);
    free(reading.copies.logs);
    return good;
}
