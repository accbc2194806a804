#include "commands/fit/writer.h"

#include "base/memory.h"
#include "read/model_file/reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    COMMENT_WIDTH = 96
};

typedef struct model_writer {
    const fitted_model *model;
    FILE *out;
    model_output *output;
    size_t *steps;
} model_writer;

/* Text that YAML could take for anything else goes in quotes, which are JSON's too. */
static void write_scalar(FILE *out, const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    const char *rest = text + (strncmp(text, "file:", 5) == 0 && text[5] ? 5 : 0);
    if (is_small_letter(lower_case(*text)) && rest[strspn(rest, plain)] == '\0' &&
        !slice_is_any(slice_of(text), "null true false yes no on off y n")) {
        fputs(text, out);
        return;
    }
    json_t *quoted = safe_string(slice_of(text));
    json_dumpf(quoted, out, JSON_ENCODE_ANY);
    json_decref(quoted);
}

/* `text` is printable. */
static void write_comment(FILE *out, const char *label, const char *text) {
    int column = fprintf(out, "# %s:", label);
    while (*(text += strspn(text, " "))) {
        int size = (int)strcspn(text, " ");
        if (column + 1 + size > COMMENT_WIDTH) {
            column = fprintf(out, "\n#  ") - 1;
        }
        column += fprintf(out, " %.*s", size, text);
        text += size;
    }
    fputc('\n', out);
}

static void write_heading(FILE *out, const fitted_model *model, const report *found) {
    for (size_t i = 0; i < json_array_size(found->facts); i++) {
        write_comment(out, cell_text(found->facts, i, 0), cell_text(found->facts, i, 1));
    }
    for (size_t i = 0; i < json_array_size(found->warnings); i++) {
        write_comment(out, "Warning", json_string_value(json_array_get(found->warnings, i)));
    }
    write_comment(out, "Assumed",
                  model->summary.spans
                      ? "arrivals are at random; each time is drawn by itself, and does not change "
                        "with the load; a service's own time is work, which matters once you give "
                        "its pool cores."
                      : "arrivals are at random; a request holds a worker for all its time, which "
                        "does not change with the load.");
    fprintf(out, "version: %d\n", MODEL_VERSION);
}

static void write_pools(const model_writer *to) {
    fputs("\npools:\n", to->out);
    for (uint32_t id = 1; id <= to->model->summary.pools; id++) {
        const fitted_pool *pool = &to->model->pools[id];
        fputs("  ", to->out);
        write_scalar(to->out, pool->name);
        if (pool->workers) {
            fprintf(to->out, ": {workers: %llu}  # as given\n", (unsigned long long)pool->workers);
        } else {
            fputs(": {workers: unlimited}  # not measured: set it\n", to->out);
        }
    }
}

static char *samples_text(const kk_duration *time) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = or_exit(open_memstream(&bytes, &size));
    fputs("latency_ms\n", out);
    for (size_t i = 0; i < time->sample_count; i++) {
        fprintf(out, "%.4f\n", time->samples[i] * 1000);
    }
    fclose(out);
    return bytes;
}

static void write_samples(const model_writer *to, const char *owner, const kk_duration *time) {
    char *value = formatted("file:%s", add_data_file(to->output, owner, samples_text(time)));
    write_scalar(to->out, value);
    free(value);
}

static void write_time(const model_writer *to, const char *owner, const kk_fit_step *step) {
    const char *note = step->kind == KK_FIT_STEP_TRANSIT    ? "in transit to its callees and back"
                       : step->kind == KK_FIT_STEP_OVERHEAD ? "outside the root span, by the log"
                                                            : NULL;
    fprintf(to->out, "      - %s: ", step->kind == KK_FIT_STEP_OWN_TIME ? "work" : "wait");
    if (step->time.sample_count) {
        write_samples(to, owner, &step->time);
        fprintf(to->out, "  # mean %s%s", show(AS_SECONDS, step->mean).text, note ? ", " : "");
    } else {
        double ms = step->mean * 1000;
        int decimals = ms > 0 ? (int)fmin(6, fmax(0, 3 - floor(log10(ms)))) : 0;
        fprintf(to->out, "%.*fms%s", decimals, ms, note ? "  # " : "");
    }
    fprintf(to->out, "%s\n", note ? note : "");
}

static void write_call(const model_writer *to, const kk_fit_step *step, bool is_grouped) {
    bool has_options = step->times != 1 || step->chance != 1;
    fputs(is_grouped ? "          - " : "      - ", to->out);
    fputs(has_options ? "{call: " : is_grouped ? "" : "call: ", to->out);
    write_scalar(to->out, to->model->operations[step->operation].name);
    if (step->times != 1) {
        fprintf(to->out, ", times: %.*g", step->times < 1000 ? 4 : 9, step->times);
    }
    if (step->chance != 1) {
        fprintf(to->out, ", chance: %.4g%%", 100 * step->chance);
    }
    fputs(has_options ? "}\n" : "\n", to->out);
}

static bool joins_group(const kk_fit_step *step) {
    return step->kind == KK_FIT_STEP_PARALLEL || step->kind == KK_FIT_STEP_ALTERNATIVE;
}

static kk_fit_step fitted_step(const fitted_model *model, uint32_t operation, uint32_t number) {
    kk_fit_step step = {0};
    kk_fit_get_step(model->fit, operation, number, &step, sizeof step);
    return step;
}

static void write_steps(const model_writer *to, uint32_t id) {
    const fitted_operation *operation = &to->model->operations[id];
    fputs("    steps:\n", to->out);
    for (uint32_t number = 1; number <= operation->facts.steps; number++) {
        kk_fit_step step = fitted_step(to->model, id, number);
        kk_fit_step next = fitted_step(to->model, id, number + 1);
        if (!joins_group(&step) && joins_group(&next)) {
            fprintf(to->out, "      - %s:\n",
                    next.kind == KK_FIT_STEP_PARALLEL ? "parallel" : "one-of");
            ++*to->steps;
        }
        ++*to->steps;
        if (step.operation) {
            write_call(to, &step, joins_group(&step) || joins_group(&next));
        } else {
            write_time(to, operation->name, &step);
        }
    }
}

static void write_measurement(FILE *out, const kk_fit_operation *facts) {
    if (facts->flags & KK_FIT_OPERATION_PART) {
        fputs(":  # calls that are made together\n", out);
        return;
    }
    char *label = printable(span_of_text(facts->name));
    fprintf(out, ":  # %s%s%s measured, mean %s", facts->share > 0 ? "" : label,
            facts->share > 0 ? "" : ": ", show(AS_COUNT, (double)facts->count).text,
            show(AS_SECONDS, facts->measured_mean).text);
    if (facts->measured_mean > facts->mean * 1.001) {
        fprintf(out, ", or %s without the wait for a worker", show(AS_SECONDS, facts->mean).text);
    }
    fputc('\n', out);
    free(label);
}

static void write_operation(const model_writer *to, uint32_t id) {
    const fitted_operation *operation = &to->model->operations[id];
    fputs("  ", to->out);
    write_scalar(to->out, operation->name);
    write_measurement(to->out, &operation->facts);
    if (operation->facts.share > 0 && operation->facts.name.size) {
        fputs("    routes: ", to->out);
        write_scalar(to->out, operation->facts.name.data);
        fputc('\n', to->out);
    }
    if (operation->facts.pool) {
        fputs("    pool: ", to->out);
        write_scalar(to->out, to->model->pools[operation->facts.pool].name);
        fputc('\n', to->out);
    }
    write_steps(to, id);
}

static void write_traffic(const model_writer *to, bool is_background) {
    const kk_fit_summary *summary = &to->model->summary;
    double rate = (is_background ? summary->background_rate : summary->rate) * to->model->scale;
    fputs(is_background ? "  background:  # calls that no request waits for\n" : "  observed:\n",
          to->out);
    if (rate > 0) {
        fprintf(to->out, "    rate: %.*g/s\n    mix:\n", rate < 1000 ? 4 : 7, rate);
    } else {
        fputs("    rate: 1/s  # not measured: set it\n    mix:\n", to->out);
    }
    for (uint32_t id = 1; id <= summary->operations; id++) {
        const fitted_operation *operation = &to->model->operations[id];
        double share = is_background ? operation->facts.background_share : operation->facts.share;
        if (share > 0) {
            fputs("      ", to->out);
            write_scalar(to->out, operation->name);
            fprintf(to->out, ": %.4g%%\n", 100 * share);
        }
    }
}

size_t compose_model(const fitted_model *model, const report *found, model_output *output) {
    size_t steps = 0;
    char *bytes = NULL;
    size_t size = 0;
    model_writer to = {model, or_exit(open_memstream(&bytes, &size)), output, &steps};
    write_heading(to.out, model, found);
    write_pools(&to);
    fputs("\noperations:\n", to.out);
    for (uint32_t id = 1; id <= model->summary.operations; id++) {
        write_operation(&to, id);
    }
    fputs("\ntraffic:\n", to.out);
    write_traffic(&to, false);
    if (model->summary.background_rate > 0) {
        write_traffic(&to, true);
    }
    fclose(to.out);
    add_model_file(output, bytes);
    return steps;
}
