#include "read/requests/logs/duration_key.h"

#include "read/text/cells.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LISTED_KEYS = 12,
    LONGEST_LIKELY_MEAN = 10, /* in seconds */
    /* Below the ranks that names have: */
    RANK_UPSTREAM = 0,
    RANK_BY_UNIT = -1,
    RANK_BARE_SECONDS = -2,
    RANK_BARE_NUMBER = -3,
    RANK_NEVER = -4
};

static bool holds_times(const key_facts *facts) {
    return facts->times * 2 > facts->filled;
}

/* A long request in nanoseconds can pass for a timestamp, but not every one. */
static bool holds_durations(const key_facts *facts) {
    return holds_times(facts) && facts->stamps < facts->times;
}

bool is_bare_seconds(const key_facts *facts) {
    return is_numbered(facts->key) && holds_durations(facts) && !facts->with_unit &&
           facts->least_decimals == facts->most_decimals &&
           (facts->most_decimals == 3 || facts->most_decimals == 6);
}

static int rank_of(const log_splitter *log, const key_facts *facts) {
    bool is_all_dashes = facts->filled == 0 || (log->syntax == SYNTAX_TEMPLATE && !facts->times);
    if (facts->means.role == ROLE_DURATION && (facts->times || is_all_dashes)) {
        return facts->means.rank;
    }
    if (!holds_durations(facts)) {
        return RANK_NEVER;
    }
    if (facts->means.role == ROLE_UPSTREAM) {
        return RANK_UPSTREAM;
    }
    if (facts->with_unit * 2 > facts->times ||
        (facts->means.unit && facts->means.role != ROLE_FRACTION)) {
        return RANK_BY_UNIT;
    }
    if (is_numbered(facts->key) && log->syntax == SYNTAX_TEMPLATE) {
        return is_bare_seconds(facts) ? RANK_BARE_SECONDS : RANK_BARE_NUMBER;
    }
    return RANK_NEVER;
}

/* How finely a key gives its times; 0 without a unit. */
static double fineness(const key_facts *facts) {
    return facts->means.unit ? 1 / facts->means.unit->size : (double)(facts->with_unit > 0);
}

/* Of two of nginx's times with no name. An upstream's may be a list or "-", and is a part of the
 * request's; but it has its own clock, and often comes out a tick longer. */
static const key_facts *likelier_request_time(const key_facts *first, const key_facts *second) {
    bool is_first_upstream = first->has_lists || first->filled < second->filled;
    bool is_second_upstream = second->has_lists || second->filled < first->filled;
    if (is_first_upstream != is_second_upstream) {
        return is_first_upstream ? second : first;
    }
    double ticks = 0.002 * sqrt((double)first->times);
    return second->total > first->total + ticks ? second : first;
}

/* Of two keys of one rank, the one to take; NULL if the user must say. */
static const key_facts *settle(const key_facts *one, const key_facts *other, int rank) {
    heading one_title = heading_of(one->key);
    heading other_title = heading_of(other->key);
    if (rank == RANK_BARE_SECONDS) {
        return likelier_request_time(one, other);
    }
    if (strcmp(one_title.name, other_title.name) == 0) {
        return fineness(other) > fineness(one) ? other : one;
    }
    return NULL;
}

static bool ask_for_key(const survey *found, const char *trouble, problem *why) {
    char *listed = NULL;
    size_t count = 0;
    for (const key_facts *facts = found->keys; facts < found->keys + found->key_count; facts++) {
        if (holds_durations(facts) && facts->means.role != ROLE_STATUS &&
            count++ < MOST_LISTED_KEYS) {
            append(&listed, "%s'%.*s' (%s)", listed ? ", " : "", EXCERPT(facts->key),
                   facts->example);
        }
    }
    if (listed) {
        problem_set(why, STATUS_FAILED, "%s; choose among %s%s with --column", trouble, listed,
                    count > MOST_LISTED_KEYS ? ", ..." : "");
    } else {
        problem_set(why, STATUS_FAILED, "%s", trouble);
    }
    free(listed);
    return false;
}

static bool ask_for_duration(const log_format *format, const survey *found, problem *why) {
    char *trouble = formatted("this is %s, but it has no duration: %s", format->format.name,
                              format->cure ? format->cure : "log one");
    ask_for_key(found, trouble, why);
    free(trouble);
    return false;
}

static const key_facts *find_wanted(const log_splitter *log, const survey *found, slice wanted) {
    uint64_t number = 0;
    problem is_a_name;
    slice_skip(&wanted, "$");
    for (size_t i = 0; i < found->key_count; i++) {
        if (found->keys[i].key.size == wanted.size &&
            strncasecmp(found->keys[i].key.data, wanted.data, wanted.size) == 0) {
            return &found->keys[i];
        }
    }
    bool is_field = !log->format->next_word && parse_count(wanted, &number, &is_a_name) &&
                    number >= 1 && number <= log->compiled.count && log->syntax == SYNTAX_TEMPLATE;
    return is_field ? survey_find(found, log->compiled.fields[number - 1].name) : NULL;
}

bool choose_duration_key(const log_splitter *log, const survey *found, const char *wanted,
                         const key_facts **chosen, problem *why) {
    if (wanted || log->format->duration) {
        *chosen = find_wanted(log, found, slice_of(wanted ? wanted : log->format->duration));
        return *chosen || ask_for_key(found, "--column matches nothing", why);
    }
    int best = RANK_NEVER;
    bool is_tied = false;
    *chosen = NULL;
    for (const key_facts *facts = found->keys; facts < found->keys + found->key_count; facts++) {
        int rank = rank_of(log, facts);
        if (rank > best) {
            *chosen = facts;
            best = rank;
            is_tied = false;
        } else if (rank == best && *chosen) {
            const key_facts *winner = settle(*chosen, facts, rank);
            is_tied |= !winner;
            *chosen = winner ? winner : *chosen;
        }
    }
    if (!*chosen && found->key_count == MOST_SURVEYED_KEYS) {
        return FAIL(why, "none of its first %d keys, which is the limit, is a duration",
                    MOST_SURVEYED_KEYS);
    }
    if (!*chosen) {
        return ask_for_duration(log->format, found, why);
    }
    return !is_tied || ask_for_key(found, "more than one field could be the duration", why);
}

const unit *unit_shown_by(const log_format *format, const key_facts *facts) {
    const char *name = format->unit;
    if (facts->means.unit) {
        return facts->means.unit;
    }
    if (format == &w3c_format) {
        name = facts->most_decimals ? "s" : "ms"; /* the standard's unit, and IIS's */
    } else if (!name && facts->most_decimals) {
        /* Others use these forms for milliseconds, but then few values are small. */
        bool is_small = facts->under_one * 2 >= facts->times;
        bool is_like_nginx =
            facts->means.is_nginx && facts->most_decimals <= 6 &&
            (is_small || (facts->least_decimals == 3 &&
                          facts->total < LONGEST_LIKELY_MEAN * (double)facts->times));
        name = is_like_nginx || (is_small && is_bare_seconds(facts)) ? "s" : NULL;
    }
    return name ? time_unit_named(slice_of(name)) : NULL;
}

bool ask_for_unit(const key_facts *facts, problem *why) {
    double mean = facts->times ? facts->total / (double)facts->times : 0;
    const char *example = facts->example ? facts->example : "-";
    const char *likeliest = "ms (or s, us, ns)";
    if (mean > 1e6 && !is_numbered(facts->key)) {
        likeliest = "ns (or us, ms, s)";
    } else if (mean > 2000) {
        likeliest = "us (or ms, s, ns)";
    } else if (facts->most_decimals &&
               (mean < 1 || (mean < LONGEST_LIKELY_MEAN && is_bare_seconds(facts)))) {
        likeliest = "s (or ms, us, ns)";
    }
    if (!is_numbered(facts->key)) {
        return FAIL(why, "nothing says what unit '%s' is in, under '%.*s'; add --unit %s", example,
                    EXCERPT(facts->key), likeliest);
    }
    return FAIL(why,
                "nothing says what unit '%s' is in, in field %s; if it is the duration, add --unit "
                "%s, or give --log-format. Apache's %%D and gunicorn's %%(D)s are in us, and "
                "nginx's $request_time in s",
                example, facts->name, likeliest);
}
