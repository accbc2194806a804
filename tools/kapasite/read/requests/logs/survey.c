#include "read/requests/logs/survey.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

static size_t index_of(const survey *found, slice key) {
    size_t index = 0;
    while (index < found->key_count && !slice_equals(found->keys[index].key, key)) {
        index++;
    }
    return index;
}

const key_facts *survey_find(const survey *found, slice key) {
    size_t index = index_of(found, key);
    return index < found->key_count ? &found->keys[index] : NULL;
}

size_t decimals_of(slice number) {
    number = slice_after(number, leading_digits(number));
    return slice_skip(&number, ".") ? leading_digits(number) : 0;
}

static void note_time(key_facts *facts, slice value) {
    double number = 0;
    unsigned parts = 0;
    time_result result = read_logged_time(value, NULL, &number, &parts);
    facts->with_unit += result == TIME_OK;
    if (result == TIME_BARE) {
        result = read_logged_time(value, time_unit_named(slice_of("s")), &number, &parts);
    }
    if (result == TIME_OK) {
        size_t decimals = decimals_of(value);
        facts->times++;
        facts->has_lists |= parts > 1;
        facts->total += number;
        facts->under_one += number < 1;
        facts->least_decimals = decimals < facts->least_decimals ? decimals : facts->least_decimals;
        facts->most_decimals = decimals > facts->most_decimals ? decimals : facts->most_decimals;
    }
}

static void note_value(key_facts *facts, slice value) {
    fields alone = {.of[ROLE_STAMP] = value};
    field_rules rules = {0};
    instant stamp;
    double time = 0;
    unsigned parts = 0;
    facts->seen++;
    if (read_logged_time(value, NULL, &time, &parts) == TIME_ABSENT) {
        return;
    }
    facts->example = facts->filled++ ? facts->example : formatted("%.*s", EXCERPT(value));
    if (read_stamp(&alone, &rules, &stamp)) {
        facts->stamps++;
        facts->resolution = fmin(facts->resolution, stamp.resolution);
    }
    if (is_digit(value.data[0]) || value.data[0] == '+' || value.data[0] == '-') {
        note_time(facts, value);
    }
}

static void note_pair(survey *found, const pair *item) {
    size_t index = index_of(found, item->key);
    if (index == MOST_SURVEYED_KEYS) {
        return;
    }
    if (index == found->key_count) {
        char *name = slice_copy(item->key);
        found->keys[found->key_count++] = (key_facts){.name = name,
                                                      .key = {name, item->key.size},
                                                      .means = meaning_of(item->key),
                                                      .least_decimals = SIZE_MAX,
                                                      .resolution = (double)INFINITY};
    }
    note_value(&found->keys[index], item->value);
}

survey *survey_new(log_splitter *log, slice needed) {
    survey *found = allocate(1, sizeof *found);
    line_position start = log->lines->position;
    problem met_again_later;
    while (splitter_next(log, &met_again_later) == READ_OK) {
        /* A last line with no end may be cut anywhere. */
        if (log->pairs.count == 0 || (needed.size && !pairs_find(&log->pairs, needed).data) ||
            (log->lines->unterminated && found->lines)) {
            continue;
        }
        found->lines++;
        for (size_t i = 0; i < log->pairs.count; i++) {
            note_pair(found, &log->pairs.items[i]);
        }
    }
    lines_seek(log->lines, start);
    return found;
}

void survey_free(survey *found) {
    for (size_t i = 0; found && i < found->key_count; i++) {
        free(found->keys[i].name);
        free(found->keys[i].example);
    }
    free(found);
}
