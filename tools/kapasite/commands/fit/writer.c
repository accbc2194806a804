#include "commands/fit/writer.h"

#include "base/memory.h"
#include "read/model_file/reader.h"
#include "read/model_file/recordings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LINE_WIDTH = 96,
    MOST_POINTS_IN_PLACE = 33
};

typedef struct model_writer {
    const fitted_model *fitted;
    const kk_service *model;
    FILE *out;
    model_output *output;
} model_writer;

/* ---- Values ---- */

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

static void write_name(const model_writer *to, enum kk_part kind, uint32_t id) {
    write_scalar(to->out, kk_service_name(to->model, kind, id));
}

/* Takes over `bytes`. */
static void write_file(const model_writer *to, const char *label, char *bytes) {
    char *value = formatted("file:%s", add_data_file(to->output, label, or_exit(bytes)));
    write_scalar(to->out, value);
    free(value);
}

/* Breaks `text`, which is printable, at its spaces. Each further line starts with `margin`. */
static void write_wrapped(FILE *out, int column, const char *margin, const char *text) {
    while (*(text += strspn(text, " "))) {
        int size = (int)strcspn(text, " ");
        if (column + 1 + size > LINE_WIDTH) {
            column = fprintf(out, "\n%s", margin) - 1;
        }
        column += fprintf(out, " %.*s", size, text);
        text += size;
    }
    fputc('\n', out);
}

/* To four figures, which is more than any measurement is good for. */
static double rounded(double value) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.4g", value);
    return strtod(digits, NULL);
}

static void write_value(const model_writer *to, const kk_field_info *field, double value) {
    if (field->unit == KK_UNIT_POOL) {
        write_name(to, KK_PART_POOL, (uint32_t)value);
    } else if (isinf(value)) {
        fputs("unlimited", to->out);
    } else {
        fputs(show_value(to->model, field, field->unit == KK_UNIT_COUNT ? value : rounded(value))
                  .text,
              to->out);
    }
}

static char *samples_text(const model_writer *to, const kk_duration *time) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = or_exit(open_memstream(&bytes, &size));
    fputs("latency_ms\n", out);
    for (size_t i = 0; i < time->sample_count; i++) {
        fprintf(out, "%.4f\n", time->samples[i] * 1000 / second_of(to->model));
    }
    fclose(out);
    return bytes;
}

static double rate_of_point(const model_writer *to, const kk_rate_point *point) {
    return point->rate * second_of(to->model);
}

/* A fitted curve is steps, so all points but the first come in pairs, each a jump. */
static void write_curve(const model_writer *to, uint32_t id) {
    kk_service_traffic traffic = traffic_of(to->model, id);
    const kk_rate_point *curve = traffic.curve;
    double second = second_of(to->model);
    if (traffic.curve_count <= MOST_POINTS_IN_PLACE) {
        fprintf(to->out, "\n      0s: %.4g/s", rate_of_point(to, curve));
        for (const kk_rate_point *at = curve + 1; at + 1 < curve + traffic.curve_count; at += 2) {
            fprintf(to->out, "\n      %.12gs: [%.4g/s, %.4g/s]", (double)at->time / second,
                    rate_of_point(to, at), rate_of_point(to, at + 1));
        }
        return;
    }
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = or_exit(open_memstream(&bytes, &size));
    fputs("time_s,rate_per_s\n", out);
    for (const kk_rate_point *at = curve; at < curve + traffic.curve_count; at++) {
        fprintf(out, "%.6f,%.6g\n", (double)at->time / second, rate_of_point(to, at));
    }
    fclose(out);
    fputc(' ', to->out);
    write_file(to, "rate", bytes);
    fprintf(to->out, "  # mean %s", show(AS_RATE, traffic.rate * second).text);
}

/* Writes each field that does not have its usual value, after `before`, and then after `between`.
 * Those that a person should look at are written in any case. Durations are left to the steps. */
static void write_fields(const model_writer *to, enum kk_part kind, uint32_t id, const char *before,
                         const char *between) {
    kk_field_info field;
    for (size_t i = 0; field_at(to->model, kind, i, &field); i++) {
        double value = 0;
        if (field.unit == KK_UNIT_DURATION ||
            kk_service_get(to->model, kind, id, field.name, &value) != KAPASITE_OK ||
            (value == field.usual && field.change != KK_SERVICE_SET_WORKERS)) {
            continue;
        }
        fprintf(to->out, "%s%s:", before, field.name);
        before = between;
        if (field.change == KK_SERVICE_SET_RATE && traffic_of(to->model, id).curve_count) {
            write_curve(to, id);
        } else {
            fputc(' ', to->out);
            write_value(to, &field, value);
        }
    }
}

/* ---- Parts ---- */

static void open_part(const model_writer *to, enum kk_part kind, uint32_t id) {
    if (id == 1) {
        fprintf(to->out, "\n%s:\n", words_for[kind].section);
    }
    fputs("  ", to->out);
    write_name(to, kind, id);
    fputc(':', to->out);
}

static void write_pool(const model_writer *to, uint32_t id) {
    open_part(to, KK_PART_POOL, id);
    write_fields(to, KK_PART_POOL, id, " {", ", ");
    const char *note = "as given";
    if (isinf(value_of(to->model, KK_PART_POOL, id, "workers"))) {
        note = "not measured: set them";
    } else if (fitted_pool(to->fitted, id).flags & KK_FIT_POOL_WORKERS_SHOWN) {
        note = "as the times show";
    }
    fprintf(to->out, "}  # workers %s\n", note);
}

static void write_time(const model_writer *to, uint32_t operation, uint32_t id) {
    kk_service_step step = step_of(to->model, id);
    const char *verb = step.kind == KK_STEP_WORK ? "work" : "wait";
    double mean = value_of(to->model, KK_PART_STEP, id, verb);
    fprintf(to->out, "      - %s: ", verb);
    if (step.duration.sample_count) {
        write_file(to, kk_service_name(to->model, KK_PART_OPERATION, operation),
                   samples_text(to, &step.duration));
        fprintf(to->out, "  # mean %s", show(AS_SECONDS, mean / second_of(to->model)).text);
    } else {
        write_value(to, &(kk_field_info){.unit = KK_UNIT_DURATION}, round(mean * 1000) / 1000);
    }
    fputc('\n', to->out);
}

/* A fit gives no other call a timeout. */
static bool is_detached(const model_writer *to, uint32_t step) {
    return value_of(to->model, KK_PART_STEP, step, "optional") != 0;
}

static bool has_options(const model_writer *to, uint32_t step) {
    return is_detached(to, step) || value_of(to->model, KK_PART_STEP, step, "times") != 1 ||
           value_of(to->model, KK_PART_STEP, step, "chance") != 1;
}

static void write_call(const model_writer *to, uint32_t id, bool is_grouped) {
    kk_service_step step = step_of(to->model, id);
    bool is_plain = !step.cache && !has_options(to, id);
    fputs(is_grouped ? "          - " : "      - ", to->out);
    if (step.cache) {
        fputs("{cache: ", to->out);
        write_name(to, KK_PART_CACHE, step.cache);
        fputs(step.operation ? ", miss: " : "", to->out);
    } else if (!is_plain || !is_grouped) {
        fputs(is_plain ? "call: " : "{call: ", to->out);
    }
    if (step.operation) {
        write_name(to, KK_PART_OPERATION, step.operation);
    }
    write_fields(to, KK_PART_STEP, id, ", ", ", ");
    if (is_detached(to, id)) {
        fputs(", timeout: 1us}  # started, and not waited for\n", to->out);
    } else {
        fputs(is_plain ? "\n" : "}\n", to->out);
    }
}

static void write_steps(const model_writer *to, uint32_t operation) {
    fputs("\n    steps:\n", to->out);
    for (uint32_t id = 0; (id = kk_service_next_step(to->model, operation, id));) {
        kk_service_step step = step_of(to->model, id);
        uint32_t next_flags =
            step_of(to->model, kk_service_next_step(to->model, operation, id)).flags;
        if (!step.flags && next_flags) {
            fprintf(to->out, "      - %s:\n",
                    next_flags == KK_STEP_PARALLEL ? "parallel" : "one-of");
        }
        if (step.kind == KK_STEP_WORK || step.kind == KK_STEP_WAIT) {
            write_time(to, operation, id);
        } else {
            write_call(to, id, step.flags || next_flags);
        }
    }
}

static void write_operation(const model_writer *to, uint32_t id) {
    kk_fit_operation facts = fitted_operation(to->fitted, id);
    const char *route = kk_service_route(to->model, id, 0);
    char *label = printable((slice){facts.name.data, facts.name.size});
    bool is_labelled = !route && !(facts.flags & KK_FIT_OPERATION_PART);
    open_part(to, KK_PART_OPERATION, id);
    fprintf(to->out, "  # %s%s%s measured, mean %s", is_labelled ? label : "",
            is_labelled ? ": " : "", show(AS_COUNT, (double)facts.count).text,
            show(AS_SECONDS, facts.measured_mean).text);
    free(label);
    if (facts.measured_mean > facts.mean * 1.01) {
        fprintf(to->out, ", or %s without waits for workers", show(AS_SECONDS, facts.mean).text);
    }
    if (route) {
        fputs("\n    routes: ", to->out);
        write_scalar(to->out, route);
    }
    write_fields(to, KK_PART_OPERATION, id, "\n    ", "\n    ");
    if (kk_service_recording(to->model, id, NULL)) {
        fputs("\n    recorded: ", to->out);
        write_file(to, kk_service_name(to->model, KK_PART_OPERATION, id),
                   recording_text(to->model, id));
    }
    write_steps(to, id);
}

static void write_traffic(const model_writer *to, uint32_t id) {
    kk_service_traffic traffic = traffic_of(to->model, id);
    open_part(to, KK_PART_TRAFFIC, id);
    write_fields(to, KK_PART_TRAFFIC, id, "\n    ", "\n    ");
    fputs("\n    mix:\n", to->out);
    for (const kk_mix_entry *entry = traffic.mix; entry < traffic.mix + traffic.mix_count;
         entry++) {
        fputs("      ", to->out);
        write_name(to, KK_PART_OPERATION, entry->operation);
        fprintf(to->out, ": %.4g%%\n", 100 * entry->weight);
    }
}

static void write_spell(const model_writer *to, uint32_t id) {
    kk_service_change change = change_of(to->model, id);
    fprintf(to->out, "%s  - {at: %.12gs, until: %.12gs, slow: ",
            id == 1 ? "\nchanges:  # slow spells, as measured\n" : "",
            (double)change.time / second_of(to->model),
            (double)change.until / second_of(to->model));
    write_name(to, KK_PART_POOL, change.target);
    fprintf(to->out, ", by: %.4g}\n", change.value);
}

static void write_cache(const model_writer *to, uint32_t id) {
    open_part(to, KK_PART_CACHE, id);
    write_fields(to, KK_PART_CACHE, id, " {", ", ");
    fputs("}\n", to->out);
}

static void write_heading(const model_writer *to, const report *found) {
    for (size_t i = 0; i < json_array_size(found->facts); i++) {
        write_wrapped(to->out, fprintf(to->out, "# %s:", cell_text(found->facts, i, 0)), "#  ",
                      cell_text(found->facts, i, 1));
    }
    if (to->fitted->summary.flags & KK_FIT_SUMMARY_RECORDED) {
        write_wrapped(to->out, fprintf(to->out, "#"), "#",
                      "Where an operation is 'recorded', its steps are averages, and the file has "
                      "each request's own times and order of calls. You can change the averages, "
                      "and add steps at the end.");
    }
    fprintf(to->out, "version: %d\n", MODEL_VERSION);
    for (size_t i = 0; i < json_array_size(found->warnings); i++) {
        fputs(i ? "  - >-\n   " : "\ndoubts:  # every answer repeats these\n  - >-\n   ", to->out);
        write_wrapped(to->out, 3, "   ", json_string_value(json_array_get(found->warnings, i)));
    }
}

void compose_model(const fitted_model *fitted, const report *found, model_output *output) {
    static const struct {
        enum kk_part kind;
        void (*write)(const model_writer *to, uint32_t id);
    } sections[] = {{KK_PART_POOL, write_pool},
                    {KK_PART_CACHE, write_cache},
                    {KK_PART_OPERATION, write_operation},
                    {KK_PART_TRAFFIC, write_traffic},
                    {KK_PART_CHANGE, write_spell}};
    char *bytes = NULL;
    size_t size = 0;
    model_writer to = {fitted, fitted->model, or_exit(open_memstream(&bytes, &size)), output};
    write_heading(&to, found);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        for (uint32_t id = 1; id <= kk_service_count(to.model, sections[i].kind); id++) {
            sections[i].write(&to, id);
        }
    }
    fclose(to.out);
    add_model_file(output, or_exit(bytes));
}
