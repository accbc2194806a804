/* kapasite service fit */
#include "base/memory.h"
#include "cli/limits.h"
#include "cli/nearest.h"
#include "commands/fit/family.h"
#include "commands/fit/findings.h"
#include "commands/fit/sources.h"
#include "commands/fit/writer.h"
#include "read/model_file/parts.h"
#include "read/requests/file_options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SOURCES = 256,
    MOST_KNOWN_POOLS = 64,
    MOST_GIVEN_WORKERS = 1000000
};

/* What the user says of some pools. */
typedef struct pool_facts {
    struct pool_fact {
        slice name; /* empty for the pool that requests arrive at */
        double value;
    } items[MOST_KNOWN_POOLS];
    size_t count;
} pool_facts;

typedef struct source_list {
    const char *paths[MOST_SOURCES];
    size_t count;
} source_list;

typedef struct fit_settings {
    const char *model_path;
    bool is_forced;
    source_list more;
    pool_facts workers, work_shares;
    route_list excluded;
    optional_real sampled, from, until, covered;
    file_hints files;
    output_settings output;
} fit_settings;

static bool read_more(slice value, void *field, problem *why) {
    source_list *more = field;
    return more->count < MOST_SOURCES - 1 ? read_path(value, &more->paths[more->count++], why)
                                          : MISUSE(why, "past the limit of %d files", MOST_SOURCES);
}

/* [POOL=]VALUE, or several with commas between them. */
static bool read_pool_facts(slice value, pool_facts *facts,
                            bool (*read)(slice text, double *number, problem *why), problem *why) {
    for (bool has_more = true, is_first = true; has_more; is_first = false) {
        slice item;
        has_more = slice_split(value, ",", &item, &value);
        const char *equals = slice_last(item, '=');
        slice name = {item.data, equals ? (size_t)(equals - item.data) : 0};
        if (facts->count == MOST_KNOWN_POOLS) {
            return MISUSE(why, "past the limit of %d pools", MOST_KNOWN_POOLS);
        }
        if (!is_first && is_whole_number(item) && item.size == 3) {
            return MISUSE(why, "write a number without commas, which separate the pools");
        }
        struct pool_fact *fact = &facts->items[facts->count++];
        fact->name = slice_trimmed(name);
        if (!read(slice_trimmed(slice_after(item, name.size + !!equals)), &fact->value, why)) {
            return false;
        }
    }
    return true;
}

static bool parse_workers(slice text, double *workers, problem *why) {
    optional_count count = {0};
    bool good = means_no_limit(text) || read_count_within(text, 1, MOST_GIVEN_WORKERS, &count, why);
    *workers = count.given ? (double)count.value : (double)INFINITY;
    return good;
}

static bool read_workers(slice value, void *field, problem *why) {
    return read_pool_facts(value, field, parse_workers, why);
}

static bool parse_work_share(slice text, double *share, problem *why) {
    return parse_share(text, share, why) &&
           ((*share > 0 && *share <= 1) || MISUSE(why, "must be above 0, and at most 100%%"));
}

static bool read_work_shares(slice value, void *field, problem *why) {
    return read_pool_facts(value, field, parse_work_share, why);
}

static bool read_sampled(slice value, void *field, problem *why) {
    return read_share(value, field, why) &&
           (((optional_real *)field)->value >= 1e-15 || MISUSE(why, "must be above 0"));
}

static bool read_model_path(slice value, void *field, problem *why) {
    char *shown_as = printable(value);
    bool is_printable = strlen(shown_as) == value.size;
    free(shown_as);
    if (slice_is(value, "-") || !is_printable) {
        return MISUSE(why, "give a file's name, which the sample files beside it are named after");
    }
    return read_path(value, field, why);
}

/* All that can be refused before a long read. */
static bool check_settings(const fit_settings *settings, const source_list *sources, problem *why) {
    const char *model = settings->model_path;
    if (settings->until.given && settings->until.value <= settings->from.value) {
        return MISUSE(why, "--until must be later than --from");
    }
    if (are_one_place(settings->output.html_path, model)) {
        return MISUSE(why, "--html and --output both name %s", model);
    }
    for (size_t i = 0; i < sources->count; i++) {
        if (!check_source(sources->paths[i], &settings->output, why)) {
            return false;
        }
        if (would_overwrite(model, sources->paths[i])) {
            return MISUSE(why, "--output would overwrite the input, %s", model);
        }
    }
    const char *page = settings->output.html_path;
    return check_destinations(&settings->output, why) &&
           (!page || check_page_path(page, settings->is_forced, why)) &&
           (!model || check_model_path(model, settings->is_forced, why));
}

static kk_fit *start_fit(const fit_settings *settings) {
    kk_fit_config config = {.struct_size = sizeof config,
                            .from = settings->from.value,
                            .until = settings->until.value,
                            .sampled = settings->sampled.value};
    for (size_t i = 0; i < settings->workers.count; i++) {
        config.flags |= isinf(settings->workers.items[i].value) ? KK_FIT_KEEP_WAITS : 0;
    }
    kk_fit *fit = NULL;
    kk_fit_create(&config, &fit);
    for (size_t i = 0; i < settings->workers.count; i++) {
        const struct pool_fact *fact = &settings->workers.items[i];
        char *name = slice_copy(fact->name);
        if (isfinite(fact->value)) {
            kk_fit_set_workers(fit, *name ? name : NULL, (uint64_t)fact->value);
        }
        free(name);
    }
    for (size_t i = 0; i < settings->excluded.count; i++) {
        kk_fit_exclude(fit, settings->excluded.patterns[i]);
    }
    return or_exit(fit);
}

static bool add_request(const kk_fit_request *taken, void *fit, problem *why) {
    return succeeded(kk_fit_add_request(fit, taken)) || FAIL(why, "the timestamp is out of range");
}

static bool finish_fit(const fit_settings *settings, kk_fit *fit, fitted_model *fitted,
                       problem *why) {
    const kk_fit_summary *summary = &fitted->summary;
    if (!succeeded(kk_fit_finish(fit, &fitted->summary, sizeof *summary))) {
        return FAIL(why, "the model would be past the limit of 4,096 operations, 65,536 steps, or "
                         "16,777,216 calls in a request; fit fewer services");
    }
    if (summary->requests == 0 && summary->excluded) {
        return FAIL(why, "--exclude leaves no request");
    }
    if (summary->requests == 0) {
        return settings->from.given || settings->until.given
                   ? FAIL(why, "no request arrived between --from and --until, which count from "
                               "the first")
                   : FAIL(why, "none of the %s is a root, or a server span, with a duration",
                          show_counted((double)summary->spans, "span").text);
    }
    return succeeded(kk_fit_make_service(fit, &fitted->model)) ||
           FAIL(why,
                "all of the %s failed, after %s on average, so they are no measure of the service",
                show_counted((double)summary->requests, "request").text,
                show(AS_SECONDS, summary->failed_mean).text);
}

/* The id of the pool that an option names; else 0, with a problem. */
static uint32_t pool_named(const fitted_model *fitted, slice name, const char *option,
                           problem *why) {
    name_search search = {.typed = name};
    for (uint32_t id = 1; id <= fitted->summary.pools; id++) {
        kk_fit_pool facts = fitted_pool(fitted, id);
        if (name.size ? slice_equals(name, (slice){facts.name.data, facts.name.size})
                      : facts.flags & KK_FIT_POOL_FRONT) {
            return id;
        }
    }
    offer_parts(&search, fitted->model, KK_PART_POOL);
    if (fitted->summary.spans == 0) {
        return MISUSE(why, "%s: a log has one pool, so give a number alone", option);
    }
    return refuse_name(&search, "pool", why) || FAIL_AT(why, "%s", option);
}

/* The fit has the workers already, so they are only checked here. */
static bool apply_settings(const fit_settings *settings, const source_reader *reader,
                           fitted_model *fitted, problem *why) {
    for (size_t i = 0; i < settings->workers.count; i++) {
        if (!pool_named(fitted, settings->workers.items[i].name, "--workers", why)) {
            return false;
        }
    }
    for (size_t i = 0; i < settings->work_shares.count; i++) {
        const struct pool_fact *fact = &settings->work_shares.items[i];
        uint32_t pool = pool_named(fitted, fact->name, "--work-share", why);
        if (!pool) {
            return false;
        }
        kk_service_set(fitted->model, KK_PART_POOL, pool, "work-share", fact->value);
    }
    if (reader->replicas) {
        kk_service_set(fitted->model, KK_PART_POOL, 1, "replicas", (double)reader->replicas);
    }
    if (settings->excluded.count && !fitted->summary.excluded) {
        report_warn(reader->found, "no request's route fits --exclude");
    }
    return !reader->has_metrics || (!settings->from.given && !settings->until.given) ||
           MISUSE(why, "--from and --until cannot cut metrics; query that period instead");
}

static bool write_model(const char *path, const fitted_model *fitted, report *found, problem *why) {
    model_output output = {.path = path};
    if (path) {
        compose_model(fitted, found, &output);
    }
    bool good = !path || write_model_output(&output, why);
    conclude_fit(found, fitted, path, output.count - 1);
    free_model_output(&output);
    return good;
}

static bool run_fit(const void *given, const char *path, problem *why) {
    const fit_settings *settings = given;
    source_list sources = {{path}, settings->more.count + 1};
    memcpy(sources.paths + 1, settings->more.paths, settings->more.count * sizeof(const char *));
    if (!check_settings(settings, &sources, why)) {
        return false;
    }
    kk_fit *fit = start_fit(settings);
    report found = report_new("A model fitted to measurements", NULL);
    source_reader reader = {settings->files, fit, add_request, fit, true, settings->covered,
                            .found = &found};
    fitted_model fitted = {.fit = fit};
    bool good = read_sources(&reader, sources.paths, sources.count, why);
    record_set(found.document, "inputs", reader.inputs);
    good = good && (finish_fit(settings, fit, &fitted, why) || FAIL_AT(why, "%s", path)) &&
           apply_settings(settings, &reader, &fitted, why) &&
           (report_fitted(&found, &fitted, why) || FAIL_AT(why, "%s", path)) &&
           write_model(settings->model_path, &fitted, &found, why) &&
           deliver(&settings->output, &found, why);
    kk_service_destroy(fitted.model);
    report_free(&found);
    kk_fit_destroy(fit);
    return good;
}

static const option_spec fit_options[] = {
    {"output", "PATH", read_model_path, offsetof(fit_settings, model_path),
     "write the model to this file, and its samples beside it"},
    {"force", NULL, read_switch, offsetof(fit_settings, is_forced),
     "replace that file even if a person wrote or changed it"},
    {"workers", "[POOL=]N", read_workers, offsetof(fit_settings, workers),
     "the workers of each replica that served these requests, so that the wait for them is taken "
     "out; or unlimited, to keep the times as they are; with traces, also those of any pool, as in "
     "db=4; repeatable"},
    {"work-share", "[POOL=]SHARE", read_work_shares, offsetof(fit_settings, work_shares),
     "the share of a pool's own time that uses a core, as in api=30%; questions about cores and "
     "CPU need it; repeatable"},
    {"with", "FILE", read_more, offsetof(fit_settings, more),
     "more of the same log or traces; a later scrape; or, beside traces, the access log of the "
     "same run, which gives the rate and the time outside the spans; repeatable"},
    {"exclude", "ROUTE", read_route, offsetof(fit_settings, excluded),
     "leave out the requests for a route, such as /admin/**; repeatable"},
    {"sampled", "SHARE", read_sampled, offsetof(fit_settings, sampled),
     "the share of requests that the file has, such as 1%, in place of any that its spans state"},
    {"covers", "TIME", read_positive_time, offsetof(fit_settings, covered),
     "the time that scrapes of metrics count over, if they do not say"},
    {"from", "TIME", read_time, offsetof(fit_settings, from),
     "leave out what arrived less than this long after the first request"},
    {"until", "TIME", read_positive_time, offsetof(fit_settings, until),
     "leave out what arrived this long after the first request, or later"},
    {0},
};

static const option_group groups[] = {
    {"The fit", fit_options, 0},
    {"Measurement files", file_options, offsetof(fit_settings, files)},
    {"Output", page_options, offsetof(fit_settings, output)},
    {0},
};

const command service_fit_command = {
    .family = "service",
    .name = "fit",
    .operand = "FILE",
    .summary = "Make a model from an access log, traces or metrics",
    .details = "A log, or Prometheus's histograms, give one pool, web, and an operation for each "
               "route. Traces (OTLP JSON, Jaeger, Zipkin, a table of spans, or a folder of those) "
               "give a pool for each service and each thing that it calls. The traffic is named "
               "observed. The model is run on its own input before it is written.\n\nA logged time "
               "includes the wait for a worker, and a model that keeps that wait asks for too "
               "many. Fit a light run, or give --workers.",
    .examples = "  kapasite service fit examples/access.log --workers 4 --output web.yaml\n",
    .groups = groups,
    .settings_size = sizeof(fit_settings),
    .run = run_fit,
};
