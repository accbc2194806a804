#include "pool/inputs.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    ENOUGH_SAMPLES = 100
};

static const struct {
    const char *key, *phrase;
} sources[] = {[FROM_TABLE] = {"plain", ""},
               [FROM_JMETER] = {"jmeter", "JMeter's "},
               [FROM_K6] = {"k6", "k6's "},
               [FROM_HEY] = {"hey", "hey's "}};

static bool read_column(span value, void *field, problem *why) {
    span name;
    span column;
    bool is_qualified = span_split(value, "=", &name, &column);
    size_t step = 0;
    while (step < STEPS && !(is_qualified && span_is(name, step_names[step]))) {
        step++;
    }
    column = step < STEPS ? column : value;
    ((const char **)field)[step] = column.data;
    return column.size || MISUSE(why, "the column's name is empty");
}

const option_spec input_options[] = {
    {"column", "NAME", read_column, offsetof(input_settings, columns),
     "the column to read, by name or number; work=NAME or call=NAME for that option's file alone"},
    {"unit", "UNIT", read_time_unit, offsetof(input_settings, unit),
     "the unit of bare numbers: ns, us, ms or s (default: the header's)"},
    {"decimal", "MARK", read_decimal_mark, offsetof(input_settings, mark),
     "comma or point, where a number such as 1,234 could be either"},
    {0},
};

const input_file *inputs_find(const inputs *loaded, step_name step, const distribution *wanted) {
    for (size_t i = 0; wanted->path.size && i < loaded->count; i++) {
        if (loaded->files[i].step == step &&
            span_equals(span_of(loaded->files[i].path), wanted->path)) {
            return &loaded->files[i];
        }
    }
    return NULL;
}

static bool load_file(inputs *loaded, step_name step, const distribution *wanted,
                      const input_settings *settings, const output_settings *output, problem *why) {
    if (!wanted->path.size || inputs_find(loaded, step, wanted)) {
        return true;
    }
    loaded->files =
        reserve(loaded->files, &loaded->capacity, loaded->count + 1, sizeof(input_file));
    input_file *file = &loaded->files[loaded->count++];
    *file = (input_file){.step = step, .path = span_copy(wanted->path)};
    if (!protect_input(output, file->path, why)) {
        return false;
    }
    latency_hints hints = {settings->columns[settings->columns[step] ? step : STEPS],
                           settings->unit, settings->mark};
    line_reader lines;
    bool read =
        lines_open(&lines, file->path, why) && read_latencies(&lines, &hints, &file->samples, why);
    lines_close(&lines);
    return read;
}

bool inputs_load(inputs *loaded, const pool_model *model, const input_settings *settings,
                 const output_settings *output, problem *why) {
    bool good = true;
    for (step_name step = 0; good && step < STEPS; step++) {
        good = load_file(loaded, step, &model->steps[step], settings, output, why);
    }
    for (size_t i = 0; good && i < model->planned.count; i++) {
        good = load_file(loaded, STEP_CALL, &model->planned.changes[i].call, settings, output, why);
    }
    return good;
}

void inputs_free(inputs *loaded) {
    for (size_t i = 0; i < loaded->count; i++) {
        free(loaded->files[i].path);
        free_latencies(&loaded->files[i].samples);
    }
    free(loaded->files);
}

double mean_time(const inputs *loaded, step_name step, const distribution *of) {
    const input_file *file = inputs_find(loaded, step, of);
    return file ? file->samples.mean : of->seconds.mean + (of->seconds.low + of->seconds.high) / 2;
}

static void warn_of_doubts(report *found, const input_file *file) {
    const latency_samples *samples = &file->samples;
    if (samples->count < ENOUGH_SAMPLES) {
        report_warn(found, "%s: only %s, too few to show the slow tail; p99 needs at least %d",
                    file->path, show_counted((double)samples->count, "sample").text,
                    ENOUGH_SAMPLES);
    }
    if (samples->empty_cells) {
        report_warn(found, "%s: left out %s with an empty latency", file->path,
                    show_counted((double)samples->empty_cells, "row").text);
    }
    if (samples->total_rows) {
        report_warn(found, "%s: left out %s of totals or averages", file->path,
                    show_counted((double)samples->total_rows, "row").text);
    }
}

void describe_inputs(report *found, const inputs *loaded) {
    for (const input_file *file = loaded->files; file && file < loaded->files + loaded->count;
         file++) {
        const latency_samples *samples = &file->samples;
        const latency_layout *layout = &samples->layout;
        char *column = layout->column_name ? formatted("'%s'", layout->column_name)
                                           : formatted("%zu", layout->duration + 1);
        report_fact(found, "File", "%s: %s from %scolumn %s, in %s; their mean is %s", file->path,
                    show_counted((double)samples->count, "sample").text,
                    sources[layout->source].phrase, column, samples->unit->symbol,
                    show(AS_SECONDS, samples->mean).text);
        free(column);
        warn_of_doubts(found, file);
    }
}

static json_t *file_record(const input_file *file) {
    const latency_layout *layout = &file->samples.layout;
    json_t *record = json_object();
    record_set(record, "file", safe_string(span_of(file->path)));
    record_set(record, "format", json_string(sources[layout->source].key));
    record_set(record, "column",
               layout->column_name ? safe_string(span_of(layout->column_name))
                                   : json_sprintf("%zu", layout->duration + 1));
    record_set(record, "unit", json_string(file->samples.unit->symbol));
    record_set_count(record, "samples", file->samples.count);
    record_set_real(record, "mean_ms", file->samples.mean * 1000);
    return record;
}

void record_inputs(json_t *record, const inputs *loaded, const pool_model *model) {
    json_t *by_step = json_object();
    for (step_name step = 0; step < STEPS; step++) {
        const input_file *file = inputs_find(loaded, step, &model->steps[step]);
        if (file) {
            record_set(by_step, step_names[step], file_record(file));
        }
    }
    record_set(record, "inputs", by_step);
}
