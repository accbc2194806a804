#include "commands/fit/output.h"

#include "base/memory.h"
#include "read/model_file/document.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Up to `most` bytes of a regular file, which the caller frees. NULL if there is no such file, and
 * "?" if it cannot be read. */
static char *contents_of(const char *path, size_t most, size_t *size) {
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        return NULL;
    }
    FILE *file = fopen(path, "rb");
    if (!file) {
        *size = 1;
        return formatted("?");
    }
    size_t wanted = (uintmax_t)facts.st_size < most ? (size_t)facts.st_size : most;
    char *bytes = allocate(wanted + 1, 1);
    *size = fread(bytes, 1, wanted, file);
    fclose(file);
    return bytes;
}

static char *first_line_for(slice rest) {
    return formatted(
        "# Fitted by `kapasite service fit`, which replaces this file only while it is "
        "unchanged (%016llx).",
        (unsigned long long)slice_hash(rest, 0));
}

static bool is_as_fitted(slice text) {
    slice line;
    slice rest;
    slice_split(text, "\n", &line, &rest);
    char *expected = first_line_for(rest);
    bool is_same = slice_equals(line, slice_of(expected));
    free(expected);
    return is_same;
}

bool check_model_path(const char *path, bool is_forced, problem *why) {
    if (!check_writable(path, why)) {
        return false;
    }
    size_t size = 0;
    char *bytes = is_forced ? NULL : contents_of(path, MOST_DOCUMENT_BYTES, &size);
    bool may_replace = size == 0 || is_as_fitted((slice){bytes, size});
    free(bytes);
    return may_replace || FAIL(why,
                               "%s exists, and is not a model just as this command wrote it; give "
                               "--output another name, or add --force to replace it",
                               path);
}

bool check_page_path(const char *path, bool is_forced, problem *why) {
    static const char opening[] = "<!DOCTYPE html>";
    size_t size = 0;
    char *bytes = is_forced ? NULL : contents_of(path, strlen(opening), &size);
    bool may_replace = size == 0 || strcmp(bytes, opening) == 0;
    free(bytes);
    return may_replace || FAIL(why,
                               "%s exists, and is not a page; give --html another name, or add "
                               "--force to replace it",
                               path);
}

static void add_file(model_output *output, char *path, char *bytes) {
    output->files =
        reserve(output->files, &output->capacity, output->count + 1, sizeof *output->files);
    output->files[output->count].path = path;
    output->files[output->count++].bytes = bytes;
}

static bool holds_other_bytes(const char *path, slice wanted) {
    size_t size = 0;
    char *found = contents_of(path, wanted.size + 1, &size);
    bool differs = found && !slice_equals((slice){found, size}, wanted);
    free(found);
    return differs;
}

const char *add_data_file(model_output *output, const char *label, char *bytes) {
    slice stem = slice_of(output->path);
    const char *dot = strrchr(output->path, '.');
    if (dot && slice_is_any(slice_of(dot), ".yaml .yml")) {
        stem.size = (size_t)(dot - output->path);
    }
    /* Somebody may have edited the file of that name. Then another seed gives another name. */
    char *path = NULL;
    for (uint64_t seed = 0; !path || holds_other_bytes(path, slice_of(bytes)); seed++) {
        free(path);
        path = formatted("%.*s.%s.%08x.csv", (int)stem.size, stem.data, label,
                         (unsigned)(slice_hash(slice_of(bytes), seed) >> 32));
    }
    add_file(output, path, bytes);
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void add_model_file(model_output *output, char *bytes) {
    char *line = first_line_for(slice_of(bytes));
    add_file(output, formatted("%s", output->path), formatted("%s\n%s", line, bytes));
    free(line);
    free(bytes);
}

bool write_model_output(const model_output *output, problem *why) {
    whole_file *files = allocate(output->count, sizeof *files);
    for (size_t i = 0; i < output->count; i++) {
        files[i] = (whole_file){output->files[i].path, slice_of(output->files[i].bytes)};
    }
    bool good = write_whole(files, output->count, why);
    free(files);
    return good;
}

void free_model_output(model_output *output) {
    for (size_t i = 0; i < output->count; i++) {
        free(output->files[i].path);
        free(output->files[i].bytes);
    }
    free(output->files);
}
