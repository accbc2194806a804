#include "read/model_file/reader.h"

#include "base/memory.h"
#include "cli/values.h"
#include "read/model_file/reading.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A part may only name those of the kinds before it. */
static const enum kk_part kinds[] = {KK_PART_POOL, KK_PART_CACHE, KK_PART_OPERATION,
                                     KK_PART_TRAFFIC};

static bool read_version(slice value, void *into, problem *why) {
    optional_count *version = into;
    return read_positive_count(value, version, why) &&
           (version->value <= MODEL_VERSION ||
            MISUSE(why,
                   "this file is of version %.*s, and this kapasite reads up to version %d; "
                   "use a later release",
                   EXCERPT(value), MODEL_VERSION));
}

/* The version comes first, since a later one may have sections that this release would refuse. */
static bool check_outline(reading *from, const node *root) {
    const node *typed = node_under(root, "version");
    optional_count version = {0};
    return (!typed || read_text_with(from, typed, "version", read_version, &version)) &&
           check_keys(from, root, "a model",
                      "pools caches operations traffic changes doubts version", KK_PART_SERVICE);
}

static bool name_parts(reading *from, const node *root, enum kk_part kind) {
    const node *section = node_under(root, words_for[kind].section);
    if (section && section->kind != NODE_MAP && section->kind != NODE_NOTHING) {
        return REFUSE(from, section, "%s: expected a map, with each %s under its name",
                      words_for[kind].section, words_for[kind].noun);
    }
    for (size_t at = 0; section && at < section->count; at += 2) {
        if (!add_named_part(from, kind, section->items[at])) {
            return false;
        }
    }
    bool is_required = kind == KK_PART_OPERATION || kind == KK_PART_TRAFFIC;
    return kk_service_count(from->model, kind) || !is_required ||
           REFUSE(from, section ? section : root, "a model needs '%s'", words_for[kind].section);
}

static bool has_key(const node *map, const char *key) {
    return node_under(map, key) && !is_null(node_under(map, key));
}

static const char *conflict_in(const node *map, enum kk_part kind) {
    if (kind == KK_PART_OPERATION && !node_under(map, "steps")) {
        return "it needs 'steps'";
    }
    if (kind != KK_PART_TRAFFIC) {
        return NULL;
    }
    if (has_key(map, "rate") + has_key(map, "clients") + has_key(map, "arrivals") > 1) {
        return "'rate', 'clients' and 'arrivals' are three ways for requests to arrive; choose one";
    }
    return has_key(map, "mix") && has_key(map, "call") ? "give 'mix' or 'call', not both" : NULL;
}

static bool read_part(reading *from, part_ref part, const node *map) {
    char *what = formatted("%s '%s'", words_for[part.kind].noun,
                           kk_service_name(from->model, part.kind, part.id));
    bool good = check_keys(from, map, what, "", part.kind) && read_part_fields(from, part, map) &&
                (!conflict_in(map, part.kind) ||
                 REFUSE(from, map, "%s: %s", what, conflict_in(map, part.kind))) &&
                check_needs(from, part.kind, map);
    free(what);
    return good;
}

static bool read_doubts(reading *from, const node *doubts) {
    for (size_t i = 0; doubts && doubts->kind != NODE_NOTHING && i < count_of_values(doubts); i++) {
        const node *doubt = value_at(doubts, i);
        if (doubt->kind != NODE_TEXT) {
            return REFUSE(from, doubt, "doubts: expected a list of sentences, each in quotes");
        }
        if (from->source->files) {
            keep_doubt(from->source->files, doubt);
        }
    }
    return true;
}

static bool read_sections(reading *from, const node *root) {
    bool good = check_outline(from, root) && read_doubts(from, node_under(root, "doubts"));
    for (size_t i = 0; good && i < COUNT_OF(kinds); i++) {
        good = name_parts(from, root, kinds[i]);
    }
    for (size_t i = 0; good && i < COUNT_OF(kinds); i++) {
        const node *section = node_under(root, words_for[kinds[i]].section);
        for (uint32_t id = 1; good && id <= kk_service_count(from->model, kinds[i]); id++) {
            good = read_part(from, (part_ref){kinds[i], id}, section->items[2 * id - 1]);
        }
    }
    return good &&
           (!node_under(root, "changes") || read_changes(from, node_under(root, "changes")));
}

/* A setting, with its value parsed and its field found. */
typedef struct prepared_setting {
    char *label;
    document value;
    setting_target target;
} prepared_setting;

static bool prepare_setting(reading *from, const setting *given, prepared_setting *made) {
    made->label = formatted("%s %.*s", given->option, EXCERPT(given->name));
    return (find_setting(from, given->name, &made->target, from->why) ||
            FAIL_AT(from->why, "%s", made->label)) &&
           parse_value(made->label, given->value, &made->value, from->why);
}

static bool apply_settings(reading *from, const prepared_setting *settings, bool in_steps) {
    for (size_t i = 0; i < from->source->setting_count; i++) {
        if (settings[i].target.is_in_steps == in_steps &&
            !apply_setting(from, &settings[i].target, settings[i].value.root)) {
            return false;
        }
    }
    forget_given_fields(from);
    return true;
}

static bool fill_operations(reading *from) {
    for (uint32_t id = 1; id <= kk_service_count(from->model, KK_PART_OPERATION); id++) {
        const part_notes notes = *notes_on(from, (part_ref){KK_PART_OPERATION, id});
        for (size_t i = 0; notes.routes && i < count_of_values(notes.routes); i++) {
            succeeded(kk_service_add_route(from->model, id, value_at(notes.routes, i)->bytes));
        }
        if (notes.steps && !read_steps(from, id, notes.steps)) {
            return false;
        }
    }
    return true;
}

static const char *lack_in(reading *from, part_ref part) {
    const part_notes *notes = notes_on(from, part);
    if (part.kind == KK_PART_CACHE) {
        return notes->has_keys ? NULL : "say how many 'keys' are read from it";
    }
    if (!notes->has_arrival_rule) {
        return "say how requests arrive, with 'rate', 'clients' or 'arrivals'";
    }
    return notes->arrivals || traffic_of(from->model, part.id).mix_count
               ? NULL
               : "say what it calls, with 'call' or 'mix'";
}

/* A setting may supply what the file lacks. */
static bool check_complete(reading *from, enum kk_part kind) {
    for (part_ref part = {kind, 1}; part.id <= kk_service_count(from->model, kind); part.id++) {
        const char *lack = lack_in(from, part);
        if (lack) {
            return FAIL(from->why, "%s", lack) || blame_part(from, part, NULL);
        }
    }
    return true;
}

static bool check_some_traffic(reading *from) {
    bool has_some = from->source->is_traffic_unused;
    for (uint32_t id = 1; id <= kk_service_count(from->model, KK_PART_TRAFFIC); id++) {
        kk_service_traffic traffic = traffic_of(from->model, id);
        has_some |= traffic.rate > 0 || traffic.kind > KK_TRAFFIC_PACED;
    }
    for (uint32_t id = 1; id <= kk_service_count(from->model, KK_PART_CHANGE); id++) {
        kk_service_change change = change_of(from->model, id);
        has_some |= change.kind == KK_SERVICE_SET_RATE && change.value > 0;
    }
    return has_some || FAIL(from->why, "no request ever arrives") ||
           blame_part(from, (part_ref){KK_PART_TRAFFIC, 1}, NULL);
}

static bool has_replay(reading *from) {
    bool has_one = false;
    for (part_ref part = {KK_PART_TRAFFIC, 1}; part.id <= kk_service_count(from->model, part.kind);
         part.id++) {
        has_one |= notes_on(from, part)->arrivals != NULL;
    }
    return has_one;
}

static bool set_samples(reading *from, const pending_file *file, bool is_beside_log,
                        size_t *total) {
    const latency_samples *samples =
        load_samples(from->source->files, file->at, file->path, is_beside_log, from->why);
    if (!samples) {
        return false;
    }
    *total += samples->count;
    if (*total > KK_MAX_SAMPLES) {
        return REFUSE(from, file->at,
                      "past the limit of 67,108,864 samples, counting each use of a file");
    }
    double *turns = allocate(samples->count, sizeof *turns);
    double second = second_of(from->model);
    for (size_t i = 0; i < samples->count; i++) {
        turns[i] = turns_at(second, samples->times[i]);
    }
    kk_duration duration = {
        .shape = KK_DURATION_SAMPLES, .samples = turns, .sample_count = samples->count};
    bool good =
        succeeded(kk_service_set_duration(from->model, file->part.kind, file->part.id, file->field,
                                          &duration)) ||
        REFUSE(from, file->at, "%s: a time in the file is longer than any run", file->field);
    free(turns);
    return good;
}

static bool set_arrivals(reading *from, uint32_t traffic, const node *at) {
    const arrival_times *log =
        load_arrivals(from->source->files, from->model, traffic, at, from->why);
    if (!log) {
        return false;
    }
    kk_arrival *arrivals = allocate(log->count, sizeof *arrivals);
    double second = second_of(from->model);
    for (size_t i = 0; i < log->count; i++) {
        arrivals[i].time = (uint64_t)fmin(round(turns_at(second, log->times[i])), 0x1p63);
        arrivals[i].operation = log->kinds[i];
    }
    bool good = succeeded(kk_service_set_arrivals(from->model, traffic, arrivals, log->count)) ||
                REFUSE(from, at, "arrivals: the log is longer than any run");
    free(arrivals);
    double speed = notes_on(from, (part_ref){KK_PART_TRAFFIC, traffic})->replay_speed;
    return good && (succeeded(kk_service_scale_traffic(from->model, traffic, speed)) ||
                    REFUSE(from, at, "arrivals: the log cannot be replayed at that speed"));
}

static bool expect_files(reading *from) {
    model_files *files = from->source->files;
    bool good = true;
    for (size_t i = 0; good && i < from->pending_count; i++) {
        const pending_file *file = &from->pending[i];
        good = !file->field || expect_file(files, file->at, file->path, from->why);
    }
    for (uint32_t id = 1; good && id <= kk_service_count(from->model, KK_PART_TRAFFIC); id++) {
        const part_notes *notes = notes_on(from, (part_ref){KK_PART_TRAFFIC, id});
        const node *file = notes->arrivals ? notes->arrivals : notes->curve_file;
        good = !file || from->source->is_traffic_unused ||
               expect_file(files, file, slice_after(file->text, strlen("file:")), from->why);
    }
    return good;
}

static bool read_files(reading *from) {
    if (!expect_files(from)) {
        return false;
    }
    bool is_beside_log = has_replay(from);
    size_t samples = 0;
    for (size_t i = 0; i < from->pending_count; i++) {
        if (from->pending[i].field &&
            !set_samples(from, &from->pending[i], is_beside_log, &samples)) {
            return false;
        }
    }
    for (uint32_t id = 1; id <= kk_service_count(from->model, KK_PART_OPERATION); id++) {
        const node *at = notes_on(from, (part_ref){KK_PART_OPERATION, id})->recorded;
        if (at && !load_recording(from->source->files, from->model, id, at, from->why)) {
            return false;
        }
    }
    for (part_ref part = {KK_PART_TRAFFIC, 1};
         !from->source->is_traffic_unused && part.id <= kk_service_count(from->model, part.kind);
         part.id++) {
        const part_notes *notes = notes_on(from, part);
        if ((notes->arrivals && !set_arrivals(from, part.id, notes->arrivals)) ||
            (notes->curve_file && !read_curve_file(from, part))) {
            return false;
        }
    }
    return check_as_library(from);
}

static bool read_amended(reading *from, prepared_setting *settings) {
    const model_source *source = from->source;
    bool good = read_sections(from, source->file->root);
    for (size_t i = 0; good && i < source->setting_count; i++) {
        good = prepare_setting(from, &source->settings[i], &settings[i]);
    }
    return good && apply_settings(from, settings, false) && fill_operations(from) &&
           apply_settings(from, settings, true) && check_complete(from, KK_PART_CACHE) &&
           check_complete(from, KK_PART_TRAFFIC) && check_autoscalers(from) &&
           check_as_library(from) && check_some_traffic(from) &&
           (!source->files || read_files(from)) && multiply_changed_rates(from);
}

bool read_model(const model_source *source, kk_service **model, size_t *late_changes,
                problem *why) {
    succeeded(kk_service_create(NULL, model));
    kk_service_set(*model, KK_PART_SERVICE, 0, "second", source->second);
    reading from = {.source = source, .model = *model, .why = why};
    prepared_setting *settings = allocate(source->setting_count + 1, sizeof *settings);
    bool good = read_amended(&from, settings);
    *late_changes = from.late_changes;
    for (size_t i = 0; i < source->setting_count; i++) {
        free(settings[i].label);
        free_document(&settings[i].value);
    }
    for (size_t kind = 0; kind < COUNT_OF(from.notes); kind++) {
        free(from.notes[kind].items);
    }
    free(from.pending);
    free(settings);
    return good;
}
