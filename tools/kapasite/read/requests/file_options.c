#include "read/requests/file_options.h"

bool read_words(slice value, void *field, problem *why) {
    *(const char **)field = value.data;
    return value.size || MISUSE(why, "it is empty");
}

bool read_stamp_meaning(slice value, void *field, problem *why) {
    *(stamp_meaning *)field = slice_is(value, "start") ? STAMP_START : STAMP_END;
    return slice_is_any(value, "start end") ||
           MISUSE(why, "'%.*s' is neither start nor end", EXCERPT(value));
}

const option_spec file_options[] = {
    {"column", "NAME", read_words, offsetof(file_hints, column),
     "the column, key or metric that holds the durations, by name or number"},
    COMMON_FILE_OPTIONS(0),
    {0},
};
