/* kapasite ttl inspect */
#include "commands/ttl/contents.h"
#include "commands/ttl/family.h"
#include "read/cache_traces/step.h"
#include "read/text/lines.h"
#include "report/output.h"

#include <string.h>
#include <time.h>

typedef struct inspect_settings {
    const char *separators;
    optional_count depth;
    output_settings output;
} inspect_settings;

static bool read_separators(slice value, void *field, problem *why) {
    *(const char **)field = value.data;
    return value.size || MISUSE(why, "needs at least one character");
}

static const option_spec prefix_options[] = {
    {"separators", "CHARACTERS", read_separators, offsetof(inspect_settings, separators),
     "what ends a part of a key (default: a colon, or in a key without one, any of /|#._-)"},
    {"depth", "N", read_positive_count, offsetof(inspect_settings, depth),
     "how many parts of a key make its prefix (default: 1)"},
    {0},
};

typedef struct snapshot_file {
    line_reader input;
    slice unread;
    problem *why;
} snapshot_file;

static bool fill(snapshot_file *file) {
    return file->unread.size ||
           lines_next_block(&file->input, &file->unread, file->why) != READ_FAILED;
}

static kapasite_status give_bytes(void *context, void *buffer, size_t capacity, size_t *size) {
    snapshot_file *file = context;
    if (!fill(file)) {
        return KAPASITE_ERR_IO;
    }
    *size = capacity < file->unread.size ? capacity : file->unread.size;
    memcpy(buffer, file->unread.data, *size);
    file->unread = slice_after(file->unread, *size);
    return KAPASITE_OK;
}

static int64_t age_of(const kb_snapshot_info *info) {
    struct timespec clock = {0};
    clock_gettime(CLOCK_REALTIME, &clock);
    int64_t now = (int64_t)clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
    bool has_aged = info->saved_at_ms > 0 && info->saved_at_ms < now;
    return has_aged && (info->flags & KB_SNAPSHOT_DEFAULT_CLOCK) ? now - info->saved_at_ms : 0;
}

static kapasite_status add_entries(snapshot_file *file, contents *held) {
    kb_snapshot_reader *reader = NULL;
    checked(kb_snapshot_reader_create(give_bytes, file, NULL, &reader));
    kb_snapshot_entry entry;
    kapasite_status status = kb_snapshot_reader_next(reader, &entry, sizeof entry);
    kb_snapshot_reader_info(reader, &held->info, sizeof held->info);
    held->age = age_of(&held->info);
    for (; status == KAPASITE_OK; status = kb_snapshot_reader_next(reader, &entry, sizeof entry)) {
        contents_add(held, &entry);
    }
    kb_snapshot_reader_info(reader, &held->info, sizeof held->info);
    kb_snapshot_reader_destroy(reader);
    return checked(status);
}

static bool read_snapshot(snapshot_file *file, contents *held, problem *why) {
    kapasite_status status = add_entries(file, held);
    const kb_snapshot_info *info = &held->info;
    const char *name = file->input.name;
    if (status == KAPASITE_ERR_UNSUPPORTED) {
        return FAIL(why, "%s: unsupported, at byte %llu: %s (version %llu)", name,
                    (unsigned long long)info->problem_offset, info->problem,
                    (unsigned long long)info->version);
    }
    if (status == KAPASITE_ERR_CORRUPT) {
        return FAIL(why, "%s: corrupt, at byte %llu, after %s: %s", name,
                    (unsigned long long)info->problem_offset,
                    show_counted((double)info->entries, "sound key").text, info->problem);
    }
    return status == KAPASITE_DONE && fill(file) &&
           (file->unread.size == 0 ||
            FAIL(why, "%s: corrupt, at byte %llu: more follows the snapshot's end", name,
                 (unsigned long long)info->bytes_read));
}

static void describe_file(report *found, const char *name, const kb_snapshot_info *info) {
    bool is_default = info->flags & KB_SNAPSHOT_DEFAULT_CLOCK;
    char date[40] = "at an unknown time";
    time_t seconds = (time_t)(info->saved_at_ms / 1000);
    struct tm parts;
    if (gmtime_r(&seconds, &parts)) {
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S UTC", &parts);
    }
    report_fact(found, "Snapshot", "%s, %s, in format version %llu", name,
                show(AS_BYTES, (double)info->bytes_read).text, (unsigned long long)info->version);
    report_fact(found, "Saved", "%s, on %s", date,
                is_default ? "the default clock" : "the program's own clock, which counts ticks");
    record_set(found->document, "file", safe_string(slice_of(name)));
    record_set_count(found->document, "version", info->version);
    record_set_count(found->document, "snapshot_bytes", info->bytes_read);
    record_set(found->document, "saved_at_ms", json_integer(info->saved_at_ms));
    record_set(found->document, "default_clock", json_boolean(is_default));
}

static bool run_inspect(const void *parsed, const char *path, problem *why) {
    const inspect_settings *settings = parsed;
    if (!check_destinations(&settings->output, why) ||
        !protect_input(&settings->output, path, why)) {
        return false;
    }
    snapshot_file file = {.why = why};
    contents held = {.separators = settings->separators, .depth = count_or(settings->depth, 1)};
    report found = report_new("What a snapshot holds", NULL);
    bool done = lines_open(&file.input, path, why) && read_snapshot(&file, &held, why);
    if (done) {
        describe_file(&found, file.input.name, &held.info);
        describe_contents(&found, &held);
        done = deliver(&settings->output, &found, why);
    }
    report_free(&found);
    contents_free(&held);
    lines_close(&file.input);
    return done;
}

static const option_group groups[] = {
    {"Prefixes", prefix_options, 0},
    {"Output", page_options, offsetof(inspect_settings, output)},
    {0},
};

const command ttl_inspect_command = {
    .family = "ttl",
    .name = "inspect",
    .operand = "FILE",
    .summary = "Check a snapshot, and say what it holds",
    .details = "FILE is a snapshot that a store or a cache saved. It may be compressed, and - is "
               "standard input. Every checksum is checked. It gives the entries and their bytes by "
               "key prefix, and by when they expire.",
    .examples = "  kapasite ttl inspect cache.snapshot\n"
                "  kapasite ttl inspect cache.snapshot --depth 2 --format json\n",
    .groups = groups,
    .settings_size = sizeof(inspect_settings),
    .run = run_inspect,
};
