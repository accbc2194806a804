#include "cli/nearest.h"

#include <stdlib.h>

enum {
    COMPARED_SIZE = 64
};

static size_t least(size_t one, size_t other) {
    return one < other ? one : other;
}

static bool alike(char one, char other) {
    return lower_case(one) == lower_case(other) || (one == '_' && other == '-');
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edits_between(slice one, slice other) {
    unsigned char edits[COMPARED_SIZE + 1][COMPARED_SIZE + 1];
    size_t rows = least(one.size, COMPARED_SIZE);
    size_t columns = least(other.size, COMPARED_SIZE);
    size_t best = 0;
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            best = i + j;
            if (i && j) {
                best =
                    least(least(edits[i - 1][j], edits[i][j - 1]) + 1,
                          (size_t)edits[i - 1][j - 1] + !alike(one.data[i - 1], other.data[j - 1]));
            }
            if (i > 1 && j > 1 && alike(one.data[i - 1], other.data[j - 2]) &&
                alike(one.data[i - 2], other.data[j - 1])) {
                best = least(best, (size_t)edits[i - 2][j - 2] + 1);
            }
            edits[i][j] = (unsigned char)best;
        }
    }
    return best;
}

void offer_name(name_search *search, slice name) {
    size_t distance = edits_between(search->typed, name);
    if (search->count == 0 || distance < search->distance) {
        search->nearest = name;
        search->distance = distance;
    }
    if (search->count < MOST_LISTED_NAMES) {
        search->first[search->count] = name;
    }
    search->count++;
}

bool refuse_name(const name_search *search, const char *noun, problem *why) {
    if (search->count == 0) {
        return MISUSE(why, "unknown %s '%.*s'; the model has none", noun, EXCERPT(search->typed));
    }
    size_t longer =
        search->typed.size + search->nearest.size - least(search->typed.size, search->nearest.size);
    if (search->distance * 2 <= longer || search->count > MOST_LISTED_NAMES) {
        return MISUSE(why, "unknown %s '%.*s'; did you mean '%.*s'?", noun, EXCERPT(search->typed),
                      EXCERPT(search->nearest));
    }
    char *choices = NULL;
    for (size_t i = 0; i < search->count; i++) {
        append(&choices, "%s%.*s", i ? ", " : "", EXCERPT(search->first[i]));
    }
    problem_set(why, STATUS_USAGE, "unknown %s '%.*s'; the choices are: %s", noun,
                EXCERPT(search->typed), choices);
    free(choices);
    return false;
}
