/* kapasite ttl inspect */
#include "commands/ttl/contents.h"
#include "commands/ttl/family.h"
#include "commands/ttl/live_cache.h"
#include "read/cache_traces/step.h"
#include "read/text/lines.h"
#include "report/output.h"

#include <errno.h>
#include <string.h>
#include <time.h>

typedef struct inspect_settings {
    const char *separators;
    optional_count depth;
    bool prometheus;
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

static const option_spec live_options[] = {
    {"prometheus", NULL, read_switch, offsetof(inspect_settings, prometheus),
     "print only its counters, in Prometheus's text format; this reads no entry"},
    {0},
};

typedef struct snapshot_file {
    line_reader input;
    kb_snapshot_info info;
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
    kb_snapshot_reader_info(reader, &file->info, sizeof file->info);
    held->counts_milliseconds = file->info.flags & KB_SNAPSHOT_DEFAULT_CLOCK;
    held->age = age_of(&file->info);
    for (; status == KAPASITE_OK; status = kb_snapshot_reader_next(reader, &entry, sizeof entry)) {
        contents_add(held, &entry);
    }
    kb_snapshot_reader_info(reader, &file->info, sizeof file->info);
    kb_snapshot_reader_destroy(reader);
    return checked(status);
}

static bool read_snapshot(snapshot_file *file, contents *held, problem *why) {
    kapasite_status status = add_entries(file, held);
    const kb_snapshot_info *info = &file->info;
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

static bool show_snapshot(const inspect_settings *settings, const snapshot_file *file,
                          const contents *held, problem *why) {
    if (settings->prometheus) {
        return FAIL(why, "%s is a snapshot, which has no counters for --prometheus",
                    file->input.name);
    }
    report found = report_new("What a snapshot holds", NULL);
    describe_file(&found, file->input.name, &file->info);
    report_say(&found, "The snapshot is sound. ");
    describe_contents(&found, held, "Expires, from the save");
    bool done = deliver(&settings->output, &found, why);
    report_free(&found);
    return done;
}

/* `why` comes in saying why the file is no snapshot, which stands if it is no cache either. */
static bool join_cache(const char *path, kb_cache **cache, problem *why) {
    kapasite_status status = checked(kb_cache_open(path, NULL, cache));
    if (status == KAPASITE_ERR_UNSUPPORTED) {
        return FAIL(why, "%s: a shared cache that only the library that made it can read", path);
    }
    if (status == KAPASITE_ERR_IO) {
        return FAIL(why, "%s: not a snapshot, and cannot be opened as a shared cache: %s%s", path,
                    strerror(errno),
                    errno == EACCES ? " (run as its owner; its mode must be 0600)" : "");
    }
    if (status == KAPASITE_ERR_CORRUPT) {
        size_t used = strlen(why->message);
        snprintf(why->message + used, sizeof why->message - used,
                 "; nor is it a sound shared cache");
    }
    return status == KAPASITE_OK;
}

static bool show_cache(const inspect_settings *settings, const char *path, contents *held,
                       problem *why) {
    kb_cache *cache = NULL;
    if (!join_cache(path, &cache, why)) {
        return false;
    }
    bool done = true;
    if (settings->prometheus) {
        write_prometheus(stdout, path, cache);
    } else {
        report found = report_new("What a shared cache holds", NULL);
        describe_cache(&found, path, cache, held);
        done = deliver(&settings->output, &found, why);
        report_free(&found);
    }
    kb_cache_destroy(cache);
    return done;
}

static bool run_inspect(const void *parsed, const char *path, problem *why) {
    const inspect_settings *settings = parsed;
    const output_settings *output = &settings->output;
    if (settings->prometheus && (output->format != FORMAT_TABLE || output->html_path ||
                                 settings->separators || settings->depth.given)) {
        return MISUSE(why, "--prometheus goes with no other option");
    }
    if (!check_destinations(output, why) || !protect_input(output, path, why)) {
        return false;
    }
    snapshot_file file = {.why = why};
    contents held = {.separators = settings->separators, .depth = count_or(settings->depth, 1)};
    bool done = lines_open(&file.input, path, why);
    if (done && read_snapshot(&file, &held, why)) {
        done = show_snapshot(settings, &file, &held, why);
    } else if (done) {
        bool may_be_cache =
            file.info.version == 0 && file.info.bytes_read > 0 && strcmp(path, "-") != 0;
        done = may_be_cache && show_cache(settings, path, &held, why);
    }
    contents_free(&held);
    lines_close(&file.input);
    return done;
}

static const option_group groups[] = {
    {"Prefixes", prefix_options, 0},
    {"A shared cache", live_options, 0},
    {"Output", page_options, offsetof(inspect_settings, output)},
    {0},
};

const command ttl_inspect_command = {
    .family = "ttl",
    .name = "inspect",
    .operand = "FILE",
    .summary = "Say what a snapshot or a shared cache holds",
    .details = "FILE is a snapshot that a store or a cache saved. It may be compressed, and - is "
               "standard input. Every checksum is checked. It gives the entries and their bytes by "
               "key prefix, and by when they expire. FILE may also be a cache that processes "
               "share, which goes on serving; then it gives the limits and counters too.",
    .examples = "  kapasite ttl inspect cache.snapshot\n"
                "  kapasite ttl inspect cache.snapshot --depth 2 --format json\n",
    .groups = groups,
    .settings_size = sizeof(inspect_settings),
    .run = run_inspect,
};
