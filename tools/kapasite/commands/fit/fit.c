/* kapasite service fit */
#include "base/memory.h"
#include "cli/nearest.h"
#include "commands/fit/family.h"
#include "commands/fit/findings.h"
#include "commands/fit/sources.h"
#include "commands/fit/writer.h"
#include "read/model_file/parts.h"
#include "read/requests/file_options.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SOURCES = 256,
    MOST_KNOWN_POOLS = 64,
    MOST_GIVEN_WORKERS = 1000000
};

typedef struct known_pools {
    struct known_pool {
        slice name; /* empty for the pool that requests arrive at */
        uint64_t workers;
    } items[MOST_KNOWN_POOLS];
    size_t count;
} known_pools;

typedef struct source_list {
    const char *paths[MOST_SOURCES];
    size_t count;
} source_list;

typedef struct fit_settings {
    const char *model_path;
    bool is_forced;
    source_list more;
    known_pools known;
    optional_real sampled, from, until;
    file_hints files;
    output_settings output;
} fit_settings;

static bool read_more(slice value, void *field, problem *why) {
    source_list *more = field;
    return more->count < MOST_SOURCES - 1 ? read_path(value, &more->paths[more->count++], why)
                                          : MISUSE(why, "past the limit of %d files", MOST_SOURCES);
}

static bool read_workers(slice value, void *field, problem *why) {
    known_pools *known = field;
    for (bool has_more = true; has_more;) {
        slice item;
        has_more = slice_split(value, ",", &item, &value);
        const char *equals = slice_last(item, '=');
        slice name = {item.data, equals ? (size_t)(equals - item.data) : 0};
        optional_count workers = {0};
        if (known->count == MOST_KNOWN_POOLS) {
            return MISUSE(why, "past the limit of %d pools", MOST_KNOWN_POOLS);
        }
        if (known->count && is_whole_number(item) && item.size == 3 && item.data[-1] == ',') {
            return MISUSE(why, "write a number without commas, which separate the pools");
        }
        if (!read_count_within(slice_trimmed(slice_after(item, name.size + !!equals)), 1,
                               MOST_GIVEN_WORKERS, &workers, why)) {
            return false;
        }
        known->items[known->count++] = (struct known_pool){slice_trimmed(name), workers.value};
    }
    return true;
}

static bool read_sampled(slice value, void *field, problem *why) {
    return read_share(value, field, why) &&
           (((optional_real *)field)->value > 0 || MISUSE(why, "must be above 0"));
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
        if (!check_input(sources->paths[i], why) ||
            !protect_input(&settings->output, sources->paths[i], why)) {
            return false;
        }
        if (would_overwrite(model, sources->paths[i])) {
            return MISUSE(why, "--output would overwrite the input, %s", model);
        }
    }
    return check_destinations(&settings->output, why) &&
           (!model || check_model_path(model, settings->is_forced, why));
}

/* Waits can be worked out only from every request, which a sample of traces does not have. */
static bool is_sample(const fit_settings *settings) {
    return real_or(settings->sampled, 1) < 1;
}

static kk_fit *start_fit(const fit_settings *settings) {
    kk_fit_config config = {
        .struct_size = sizeof config, .from = settings->from.value, .until = settings->until.value};
    kk_fit *fit = NULL;
    kk_fit_create(&config, &fit);
    for (size_t i = 0; i < settings->known.count; i++) {
        const struct known_pool *pool = &settings->known.items[i];
        char *name = slice_copy(pool->name);
        kk_fit_set_workers(fit, *name ? name : NULL, pool->workers);
        free(name);
    }
    return or_exit(fit);
}

static bool read_sources(const fit_settings *settings, const source_list *sources, kk_fit *fit,
                         report *found, bool *has_log, problem *why) {
    record_set(found->document, "inputs", json_array());
    log_list logs = {0};
    file_hints hints = settings->files;
    hints.is_shared = sources->count > 1;
    bool good = true;
    for (size_t i = 0; good && i < sources->count; i++) {
        line_reader lines;
        good = lines_open(&lines, sources->paths[i], why) &&
               read_source(fit, &lines, &hints, found, &logs, why);
        lines_close(&lines);
    }
    *has_log = logs.count > 0;
    free(logs.periods);
    return good;
}

static bool finish_fit(const fit_settings *settings, kk_fit *fit, kk_fit_summary *summary,
                       problem *why) {
    if (kk_fit_finish(fit, summary, sizeof *summary) != KAPASITE_OK) {
        out_of_memory();
    }
    if (summary->requests == 0) {
        return settings->from.given || settings->until.given
                   ? FAIL(why, "no request arrived between --from and --until, which count from "
                               "the first")
                   : FAIL(why, "none of the %s is a root, or a server span, with a duration",
                          show_counted((double)summary->spans, "span").text);
    }
    if (summary->operations == 0) {
        return FAIL(why,
                    "all of the %s failed, after %s on average, so they are no measure of the "
                    "service",
                    show_counted((double)summary->requests, "request").text,
                    show(AS_SECONDS, summary->failed_mean).text);
    }
    return summary->operations <= KK_MAX_PARTS ||
           FAIL(why, "the model would be past the limit of 4,096 operations; fit fewer services");
}

static bool place_workers(const struct known_pool *known, fitted_model *model, problem *why) {
    name_search search = {.typed = known->name};
    for (uint32_t id = 1; id <= model->summary.pools; id++) {
        fitted_pool *pool = &model->pools[id];
        if (known->name.size ? slice_equals(known->name, span_of_text(pool->facts.name))
                             : pool->facts.flags & KK_FIT_POOL_FRONT) {
            pool->workers = pool->workers ? pool->workers : known->workers;
            return true;
        }
        offer_name(&search, slice_of(pool->name));
    }
    if (model->summary.spans == 0) {
        return MISUSE(why, "--workers: a log has one pool, so give a number alone");
    }
    return refuse_name(&search, "pool", why) || FAIL_AT(why, "--workers");
}

static bool apply_settings(const fit_settings *settings, bool has_log, fitted_model *model,
                           problem *why) {
    for (size_t i = 0; i < settings->known.count; i++) {
        if (!place_workers(&settings->known.items[i], model, why)) {
            return false;
        }
    }
    bool has_rate_from_log =
        has_log && model->summary.spans && !(model->summary.flags & KK_FIT_SUMMARY_LOG_DIFFERS);
    model->scale = has_rate_from_log ? 1 : 1 / real_or(settings->sampled, 1);
    model->from = settings->from.value;
    return true;
}

static bool write_model(const fit_settings *settings, const fitted_model *model, report *found,
                        problem *why) {
    model_output output = {.path = settings->model_path};
    bool good = compose_model(model, found, &output) <= KK_MAX_STEPS ||
                FAIL(why, "the model would be past the limit of 65,536 steps; fit fewer services");
    good = good && write_model_output(&output, why);
    conclude_fit(found, model, settings->model_path, output.count - 1);
    free_model_output(&output);
    return good;
}

static bool present_fit(const fit_settings *settings, bool has_log, fitted_model *model,
                        report *found, problem *why) {
    if (!apply_settings(settings, has_log, model, why)) {
        return false;
    }
    report_fitted(found, model);
    if (is_sample(settings) && settings->known.count) {
        report_warn(found, "a sample leaves out requests that held workers, so little of its wait "
                           "can be taken out; fit a light run");
    }
    if (!settings->model_path) {
        conclude_fit(found, model, NULL, 0);
    }
    return (!settings->model_path || write_model(settings, model, found, why)) &&
           deliver(&settings->output, found, why);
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
    kk_fit_summary summary;
    bool has_log = false;
    bool good = read_sources(settings, &sources, fit, &found, &has_log, why) &&
                (finish_fit(settings, fit, &summary, why) || FAIL_AT(why, "%s", path));
    if (good) {
        fitted_model model = name_fitted(fit, &summary);
        good = present_fit(settings, has_log, &model, &found, why);
        free_fitted(&model);
    }
    report_free(&found);
    kk_fit_destroy(fit);
    return good;
}

static const option_spec fit_options[] = {
    {"output", "PATH", read_model_path, offsetof(fit_settings, model_path),
     "write the model to this file, and its samples beside it"},
    {"force", NULL, read_switch, offsetof(fit_settings, is_forced),
     "replace that file even if a person wrote or changed it"},
    {"workers", "[POOL=]N", read_workers, offsetof(fit_settings, known),
     "the workers that served these requests, so that the wait for them is taken out; with traces, "
     "also those of any pool, as in db=4; repeatable"},
    {"with", "FILE", read_more, offsetof(fit_settings, more),
     "more of the same log or traces; or, beside traces, the access log of the same run, which "
     "gives the rate and the time outside the spans; repeatable"},
    {"sampled", "SHARE", read_sampled, offsetof(fit_settings, sampled),
     "the share of requests that the file has, such as 1%, which corrects the rate"},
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
    .summary = "Make a model from an access log or from traces",
    .details = "A log gives one pool, web, and an operation for each route. Traces (OTLP JSON, "
               "Jaeger or Zipkin) give a pool for each service and each thing that it calls. The "
               "traffic is named observed.\n\nA logged time includes the wait for a worker, and a "
               "model that keeps that wait asks for too many. Fit a light run, or give --workers.",
    .examples = "  kapasite service fit examples/access.log --workers 4 --output web.yaml\n",
    .groups = groups,
    .settings_size = sizeof(fit_settings),
    .run = run_fit,
};
