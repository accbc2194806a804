#include "read/cache_traces/members.h"

#include "read/cache_traces/redis_call.h"

#include <float.h>
#include <math.h>

enum {
    SCORE_BYTES = 8,
    MOST_SEARCHED = 512
};

static uint64_t member_bytes(const redis_value *value, span name, double figure) {
    return name.size + (value->type == REDIS_HASH         ? (uint64_t)figure
                        : value->type == REDIS_SORTED_SET ? SCORE_BYTES
                                                          : 0);
}

static span name_at(void *place) {
    return (span){json_object_iter_key(place), json_object_iter_key_len(place)};
}

static double figure_at(void *place) {
    return json_real_value(json_object_iter_value(place));
}

double member_figure(const redis_value *value, span name) {
    const json_t *found = json_object_getn(value->members, name.data, name.size);
    return found ? json_real_value(found) : (double)NAN;
}

void member_remove(redis_value *value, span name) {
    double figure = member_figure(value, name);
    if (!isnan(figure)) {
        value->bytes -= member_bytes(value, name, figure);
        json_object_deln(value->members, name.data, name.size);
    }
}

static void note_encoding(redis_value *value, span name, double figure) {
    int64_t integer = 0;
    double longest = fmax((double)name.size, value->type == REDIS_HASH ? figure : 0);
    value->longest_member = (uint32_t)fmax(value->longest_member, longest);
    value->has_text_member = value->has_text_member || !read_redis_integer(name, &integer);
}

/* JSON has no infinity. */
void member_put(redis_value *value, span name, double figure) {
    member_remove(value, name);
    json_object_setn_new_nocheck(value->members, name.data, name.size,
                                 json_real(fmax(-DBL_MAX, fmin(figure, DBL_MAX))));
    value->bytes += member_bytes(value, name, figure);
    note_encoding(value, name, figure);
}

static bool is_searched(const redis_value *value) {
    return value->type == REDIS_SORTED_SET && json_object_size(value->members) <= MOST_SEARCHED;
}

static void *extreme_member(const redis_value *value, bool highest) {
    void *best = json_object_iter(value->members);
    for (void *at = best; at && is_searched(value);
         at = json_object_iter_next(value->members, at)) {
        best = (highest ? figure_at(at) > figure_at(best) : figure_at(at) < figure_at(best)) ? at
                                                                                             : best;
    }
    return best;
}

void members_pop(redis_value *value, uint64_t count, bool highest) {
    for (; count && json_object_size(value->members); count--) {
        member_remove(value, name_at(extreme_member(value, highest)));
    }
}

void members_remove_scored(redis_value *value, score_range range) {
    bool searches = is_searched(value);
    for (void *at = json_object_iter(value->members), *next = NULL; at; at = next) {
        next = json_object_iter_next(value->members, at);
        if (figure_at(at) >= range.low && figure_at(at) <= range.high) {
            member_remove(value, name_at(at));
        } else if (!searches) {
            break;
        }
    }
}

void members_unite(redis_value *value, const redis_value *other) {
    for (void *at = json_object_iter(other->members); at;
         at = json_object_iter_next(other->members, at)) {
        member_put(value, name_at(at), figure_at(at));
    }
}

void members_keep(redis_value *value, const redis_value *other, bool in_other) {
    for (void *at = json_object_iter(value->members), *next = NULL; at; at = next) {
        next = json_object_iter_next(value->members, at);
        if (!isnan(member_figure(other, name_at(at))) != in_other) {
            member_remove(value, name_at(at));
        }
    }
}
