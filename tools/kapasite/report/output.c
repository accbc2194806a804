#include "report/output.h"

#include "base/memory.h"
#include "report/formats.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef void (*report_writer)(FILE *out, const report *found);

typedef struct destination {
    const char *path;
    report_writer write; /* or NULL, to write `bytes` */
    slice bytes;
    char *target; /* the path, with links followed */
    char *draft;  /* a file beside the target, which is renamed once every report is whole */
} destination;

static const struct {
    const char *names;
    report_writer write;
} formats[] = {
    [FORMAT_TABLE] = {"table", write_text},
    [FORMAT_JSON] = {"json", write_json},
    [FORMAT_CSV] = {"csv", write_csv},
    [FORMAT_MARKDOWN] = {"markdown md", write_markdown},
};

static bool read_format(slice value, void *field, problem *why) {
    for (output_format format = 0; format < COUNT_OF(formats); format++) {
        if (slice_is_any(value, formats[format].names)) {
            *(output_format *)field = format;
            return true;
        }
    }
    return MISUSE(why, "'%.*s' is not one of table, json, csv and markdown", EXCERPT(value));
}

/* clang-format off */
#define FORMAT_OPTION                                                                              \
    {"format", "FORMAT", read_format, offsetof(output_settings, format),                           \
     "table (the default), json, csv or markdown"}
#define HTML_OPTION                                                                                \
    {"html", "PATH", read_path, offsetof(output_settings, html_path),                              \
     "also write one self-contained page with charts; with -, print only that"}
/* clang-format on */

const option_spec page_options[] = {FORMAT_OPTION, HTML_OPTION, {0}};

const option_spec output_options[] = {
    FORMAT_OPTION,
    {"series", "PATH", read_path, offsetof(output_settings, series_path),
     "also write the rows over time, as CSV; with -, print only them"},
    HTML_OPTION,
    {"interval", "TIME", read_positive_time, offsetof(output_settings, interval),
     "the length of a row over time (default: one that gives a few hundred rows)"},
    {0},
};

static bool is_standard(const char *path) {
    return path && strcmp(path, "-") == 0;
}

static bool is_file_path(const char *path) {
    return path && !is_standard(path);
}

static bool cannot_write(const char *path, problem *why) {
    return FAIL(why, "%s: cannot be written: %s", path, strerror(errno));
}

/* An absolute path without links, for a file that need not exist yet. NULL if its folder doesn't.
 */
static char *resolved(const char *path) {
    char *whole = realpath(path, NULL);
    if (whole || errno != ENOENT) {
        return whole;
    }
    const char *slash = strrchr(path, '/');
    char *folder = slice_copy(slash ? (slice){path, (size_t)(slash - path) + 1} : slice_of("."));
    char *real_folder = realpath(folder, NULL);
    whole = real_folder ? formatted("%s/%s", real_folder, slash ? slash + 1 : path) : NULL;
    free(real_folder);
    free(folder);
    return whole;
}

/* Such as /dev/stdout or a named pipe, which is written to and never replaced. */
static bool is_stream(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode);
}

bool check_writable(const char *path, problem *why) {
    if (!is_file_path(path) || is_stream(path)) {
        return true;
    }
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (exists && S_ISDIR(file.st_mode)) {
        errno = EISDIR;
        return cannot_write(path, why);
    }
    char *target = resolved(path);
    bool writable =
        target && (!exists || access(target, W_OK) == 0) && access(dirname(target), W_OK) == 0;
    free(target);
    return writable || cannot_write(path, why);
}

bool are_one_place(const char *one, const char *other) {
    if (!is_file_path(one) || !is_file_path(other)) {
        return is_standard(one) && is_standard(other);
    }
    char *first = resolved(one);
    char *second = resolved(other);
    bool same = first && second && strcmp(first, second) == 0 && !is_stream(first);
    free(first);
    free(second);
    return same;
}

bool check_destinations(const output_settings *output, problem *why) {
    if (are_one_place(output->series_path, output->html_path)) {
        return MISUSE(why, "--series and --html both name %s", output->html_path);
    }
    return check_writable(output->series_path, why) && check_writable(output->html_path, why);
}

bool would_overwrite(const char *path, const char *input) {
    struct stat source;
    struct stat file;
    return (is_standard(input) ? fstat(STDIN_FILENO, &source) : stat(input, &source)) == 0 &&
           is_file_path(path) && stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
           file.st_dev == source.st_dev && file.st_ino == source.st_ino;
}

bool protect_input(const output_settings *output, const char *input, problem *why) {
    if (would_overwrite(output->series_path, input)) {
        return MISUSE(why, "--series would overwrite the input, %s", output->series_path);
    }
    return !would_overwrite(output->html_path, input) ||
           MISUSE(why, "--html would overwrite the input, %s", output->html_path);
}

static mode_t permissions_for(const char *target) {
    struct stat file;
    mode_t mask = umask(0);
    umask(mask);
    return stat(target, &file) == 0 ? file.st_mode & 0777 : 0666 & ~mask;
}

static FILE *open_draft(destination *place) {
    place->target = resolved(place->path);
    if (!place->target) {
        return NULL;
    }
    int folder_size = (int)(strrchr(place->target, '/') - place->target);
    char *draft = formatted("%.*s/.kapasite-XXXXXX", folder_size, place->target);
    int descriptor = mkstemp(draft);
    if (descriptor < 0) {
        free(draft);
        return NULL;
    }
    place->draft = draft;
    fchmod(descriptor, permissions_for(place->target));
    return or_exit(fdopen(descriptor, "w"));
}

static bool write_to(FILE *out, const destination *place, const report *found, problem *why) {
    if (!out) {
        return cannot_write(place->path, why);
    }
    if (place->write) {
        place->write(out, found);
    } else {
        fwrite(place->bytes.data, 1, place->bytes.size, out);
    }
    bool complete = !ferror(out);
    return (fclose(out) == 0 && complete) || errno == EPIPE || cannot_write(place->path, why);
}

static bool settle_draft(destination *place, bool keep, problem *why) {
    bool kept = keep && (!place->draft || rename(place->draft, place->target) == 0 ||
                         cannot_write(place->path, why));
    if (!kept && place->draft) {
        unlink(place->draft);
    }
    free(place->draft);
    free(place->target);
    return kept;
}

/* Signals wait until the drafts are gone, so that Ctrl-C leaves none behind. */
static bool replace_files(destination *places, size_t count, const report *found, problem *why) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool good = true;
    for (destination *place = places; good && place < places + count; place++) {
        if (is_file_path(place->path) && !is_stream(place->path)) {
            good = write_to(open_draft(place), place, found, why);
        }
    }
    for (destination *place = places; place < places + count; place++) {
        good = settle_draft(place, good, why);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return good;
}

static bool write_files(destination *places, size_t count, const report *found, problem *why) {
    for (destination *place = places; place < places + count; place++) {
        if (is_file_path(place->path) && is_stream(place->path) &&
            !write_to(fopen(place->path, "w"), place, found, why)) {
            return false;
        }
    }
    return replace_files(places, count, found, why);
}

bool write_whole(const whole_file *files, size_t count, problem *why) {
    destination *places = allocate(count, sizeof *places);
    bool good = true;
    for (size_t i = 0; good && i < count; i++) {
        places[i] = (destination){.path = files[i].path, .bytes = files[i].bytes};
        good = check_writable(files[i].path, why);
    }
    good = good && write_files(places, count, NULL, why);
    free(places);
    return good;
}

bool deliver(const output_settings *output, const report *found, problem *why) {
    destination places[] = {{.path = output->series_path, .write = write_series_csv},
                            {.path = output->html_path, .write = write_html}};
    report_writer printed = formats[output->format].write;
    for (destination *place = places; place < places + COUNT_OF(places); place++) {
        printed = is_standard(place->path) ? place->write : printed;
    }
    if (!write_files(places, COUNT_OF(places), found, why)) {
        return false;
    }
    for (size_t i = 0; i < json_array_size(found->warnings); i++) {
        fprintf(stderr, "kapasite: warning: %s\n",
                json_string_value(json_array_get(found->warnings, i)));
    }
    printed(stdout, found);
    return true;
}
