#include "read/model_file/recordings.h"

#include "base/memory.h"
#include "base/units.h"
#include "read/text/rows.h"

#include <stdlib.h>

#define HEADER "run,step,name,start,value"

enum {
    COLUMN_RUN,
    COLUMN_STEP,
    COLUMN_NAME,
    COLUMN_START,
    COLUMN_VALUE
};

static const char *const start_words[] = {[KK_RECORDED_FIRST] = "first",
                                          [KK_RECORDED_AFTER] = "after",
                                          [KK_RECORDED_BRANCH] = "branch",
                                          [KK_RECORDED_NEXT] = "next"};

typedef struct step_name {
    const char *text;
    double turns; /* for each unit of the file's values; 1 for a call */
} step_name;

/* By number. The caller frees them. */
static step_name *name_steps(const kk_service *model, uint32_t operation, uint32_t *count) {
    step_name *names = NULL;
    size_t capacity = 0;
    *count = 0;
    for (uint32_t id = 0; (id = kk_service_next_step(model, operation, id));) {
        kk_service_step step = step_of(model, id);
        step_name name = {step.kind == KK_STEP_WORK ? "work" : "wait", second_of(model) / 1000};
        if (step.kind == KK_STEP_CALL) {
            name = (step_name){kk_service_name(model, KK_PART_OPERATION, step.operation), 1};
        } else if (step.kind == KK_STEP_CACHE) {
            name.text = "cache";
        }
        names = reserve(names, &capacity, ++*count + 1, sizeof *names);
        names[*count] = name;
    }
    return names;
}

char *recording_text(const kk_service *model, uint32_t operation) {
    uint32_t step_count = 0;
    step_name *names = name_steps(model, operation, &step_count);
    size_t count = 0;
    const kk_recorded_step *entries = kk_service_recording(model, operation, &count);
    char *text = NULL;
    size_t size = 0;
    FILE *out = or_exit(open_memstream(&text, &size));
    fputs(HEADER "\n", out);
    for (size_t i = 0, run = 0; i < count; i++) {
        const step_name *name = &names[entries[i].step];
        run += entries[i].start == KK_RECORDED_FIRST;
        fprintf(out, "%zu,%u,%s,%s,%.9g\n", run, entries[i].step, name->text,
                start_words[entries[i].start], entries[i].value / name->turns);
    }
    fclose(out);
    free(names);
    return or_exit(text);
}

static bool read_entry(const row_reader *rows, const step_name *names, uint32_t step_count,
                       kk_recorded_step *entry, problem *why) {
    uint64_t number = 0;
    slice name = rows_cell(rows, COLUMN_NAME);
    slice start = rows_cell(rows, COLUMN_START);
    *entry = (kk_recorded_step){0};
    if (!parse_count(rows_cell(rows, COLUMN_STEP), &number, why) ||
        !parse_number(rows_cell(rows, COLUMN_VALUE), &entry->value, why)) {
        return false;
    }
    if (number == 0 || number > step_count || !slice_equals(name, slice_of(names[number].text))) {
        return FAIL(why,
                    "step %llu was '%.*s' when this was recorded. Keep the recorded steps in their "
                    "places, and add others after them",
                    (unsigned long long)number, EXCERPT(name));
    }
    while (entry->start < COUNT_OF(start_words) && !slice_is(start, start_words[entry->start])) {
        entry->start++;
    }
    entry->step = (uint32_t)number;
    entry->value *= names[number].turns;
    return entry->start < COUNT_OF(start_words) ||
           FAIL(why, "'%.*s' is not first, after, branch or next", EXCERPT(start));
}

static bool read_entries(row_reader *rows, kk_service *model, uint32_t operation, problem *why) {
    uint32_t step_count = 0;
    step_name *names = name_steps(model, operation, &step_count);
    kk_recorded_step *entries = NULL;
    size_t count = 0;
    size_t capacity = 0;
    read_result result = READ_OK;
    while (count <= KK_MAX_SAMPLES && (result = rows_next(rows, why)) == READ_OK) {
        entries = reserve(entries, &capacity, count + 1, sizeof *entries);
        if (!read_entry(rows, names, step_count, &entries[count++], why)) {
            lines_blame(rows->lines, why);
            result = READ_FAILED;
            break;
        }
    }
    bool good = result != READ_FAILED &&
                ((count && succeeded(kk_service_set_recording(model, operation, entries, count))) ||
                 FAIL(why,
                      "%s: is no recording of these steps. It needs from 1 to 67,108,864 rows, of "
                      "which the first begins a run; only calls can be in a branch; and the steps "
                      "that it names must be neighbours, and no part of another 'parallel'",
                      rows->lines->name));
    free(entries);
    free(names);
    return good;
}

bool read_recording_file(const char *path, kk_service *model, uint32_t operation, problem *why) {
    line_reader lines;
    slice header = {0};
    bool good = lines_open(&lines, path, why) && lines_next(&lines, &header, why) != READ_FAILED;
    if (good) {
        row_reader rows;
        rows_open(&rows, &lines, MARK_POINT);
        lines_stream(&lines);
        good = rows_split_widest(&rows, header) && rows_column(&rows, "step") == COLUMN_STEP &&
               rows_column(&rows, "value") == COLUMN_VALUE;
        good = (good || FAIL(why, "%s: a recording starts with the line " HEADER, path)) &&
               read_entries(&rows, model, operation, why);
        rows_close(&rows);
    }
    lines_close(&lines);
    return good;
}
