#include "read/requests/file_options.h"

bool read_words(span value, void *field, problem *why) {
    *(const char **)field = value.data;
    return value.size || MISUSE(why, "it is empty");
}

bool read_stamp_meaning(span value, void *field, problem *why) {
    *(stamp_meaning *)field = span_is(value, "start") ? STAMP_START : STAMP_END;
    return span_is_any(value, "start end") ||
           MISUSE(why, "'%.*s' is neither start nor end", EXCERPT(value));
}

const option_spec file_options[] = {
    {"column", "NAME", read_words, offsetof(file_hints, column),
     "the column, key or metric that holds the durations, by name or number"},
    COMMON_FILE_OPTIONS(0),
    {0},
};
