#include "read/model_file/calls.h"

#include "base/memory.h"
#include "cli/limits.h"

#include <string.h>

#define USUAL_BREAKER_SHARE 0.5

bool read_model_time(reading *from, const node *value, const char *label, option_reader read,
                     model_time *time) {
    time->line = line_of(from, value);
    return read_text_with(from, value, label, read, &time->typed);
}

static bool read_timeout_text(span value, void *field, problem *why) {
    distribution *timeout = field;
    *timeout = (distribution){0};
    return means_no_limit(value) ||
           (read_distribution(value, timeout, why) &&
            (timeout->seconds.mean + timeout->seconds.high > 0 || timeout->path.size ||
             MISUSE(why, "must be above 0; leave it out to wait for ever")));
}

static bool read_timeout(reading *from, const node *value, void *field) {
    return read_model_time(from, value, "timeout", read_timeout_text, field);
}

static bool read_backoff(reading *from, const node *value, void *field) {
    return read_model_time(from, value, "backoff", read_distribution, field);
}

static bool read_retry_budget(span value, void *field, problem *why) {
    *(optional_real *)field = (optional_real){0};
    return means_no_limit(value) || span_is(value, "off") || read_share(value, field, why);
}

static bool read_times(span value, void *field, problem *why) {
    optional_real *times = field;
    times->given = true;
    return parse_number(value, &times->value, why) &&
           (times->value <= KK_MAX_CALLS || MISUSE(why, "past the limit of 16,777,216"));
}

static bool read_window(span value, void *field, problem *why) {
    return read_count_within(value, 1, KK_MAX_BREAKER_WINDOW, field, why);
}

/* A share of the window, or a whole number of failures in a row. */
static bool read_failures(span value, void *field, problem *why) {
    breaker_settings *breaker = field;
    if (strspn(value.data, "0123456789") == value.size) {
        breaker->share = 1;
        return read_window(value, &breaker->window, why);
    }
    return parse_share(value, &breaker->share, why) &&
           (breaker->share > 0 || MISUSE(why, "must be above 0"));
}

static bool read_breaker_text(span value, void *field, problem *why) {
    if (span_is_any(value, "off no false none")) {
        ((breaker_settings *)field)->share = 0;
        return true;
    }
    return span_is_any(value, "on yes true") || read_failures(value, field, why) ||
           MISUSE(
               why,
               "'%.*s' is not on, off, a share of failures such as 50%%, up to 1,024 failures in "
               "a row, or {failures: 50%%, window: 20, pause: 5s}",
               EXCERPT(value));
}

static bool read_breaker(reading *from, const node *value, void *field) {
    static const field_spec fields[] = {
        {"failures", 0, .read_text = read_failures},
        {"window", offsetof(breaker_settings, window), .read_text = read_window},
        {"pause", offsetof(breaker_settings, pause), .read_text = read_positive_time},
        {0}};
    static const field_group groups[] = {{fields, 0}, {0}};
    *(breaker_settings *)field = (breaker_settings){.share = USUAL_BREAKER_SHARE};
    if (value->kind != NODE_MAP) {
        return read_text_with(from, value, "breaker", read_breaker_text, field);
    }
    const node *failures = node_under(value, "failures");
    if (failures && failures->kind == NODE_TEXT && !strpbrk(failures->bytes, "%.") &&
        node_under(value, "window")) {
        return REFUSE(from, failures,
                      "failures: with a 'window', give a share of it, such as 50%%");
    }
    return read_map(from, value, "a breaker", groups, field);
}

#define CALL(name) offsetof(call_settings, name)

const field_spec retry_fields[] = {
    {"timeout", CALL(timeout), .read_node = read_timeout},
    {"retries", CALL(retries), .read_text = read_retries},
    {"backoff", CALL(backoff), .read_node = read_backoff},
    {"jitter", CALL(jitter), .read_text = read_share},
    {"retry-budget", CALL(retry_budget), .read_text = read_retry_budget},
    {"breaker", CALL(breaker), .read_node = read_breaker},
    {0},
};

const field_spec repeat_fields[] = {
    {"times", CALL(times), .read_text = read_times},
    {"chance", CALL(chance), .read_text = read_share},
    {"optional", CALL(is_optional), .read_text = read_switch},
    {0},
};

bool check_call(reading *from, const node *at, const call_settings *call) {
    if (!call->retries.given && (is_given(&call->backoff) || call->retry_budget.given)) {
        return REFUSE(from, at, "'%s' needs 'retries'",
                      is_given(&call->backoff) ? "backoff" : "retry-budget");
    }
    return call->jitter.value == 0 || is_given(&call->backoff) ||
           REFUSE(from, at, "'jitter' needs 'backoff'");
}

static bool read_work(reading *from, const node *value, void *field) {
    ((model_step *)field)->kind = KK_STEP_WORK;
    return read_model_time(from, value, "work", read_distribution,
                           &((model_step *)field)->duration);
}

static bool read_wait(reading *from, const node *value, void *field) {
    ((model_step *)field)->kind = KK_STEP_WAIT;
    return read_model_time(from, value, "wait", read_distribution,
                           &((model_step *)field)->duration);
}

const field_spec own_time_fields[] = {
    {"work", 0, .read_node = read_work},
    {"wait", 0, .read_node = read_wait},
    {0},
};

/* A step has one of these. Those that make calls are read last, after the options beside them. */
static const field_spec verbs[] = {
    {"work", 0, .read_node = read_work},
    {"wait", 0, .read_node = read_wait},
    {.name = "call"},
    {.name = "parallel"},
    {.name = "one-of"},
    {.name = "cache"},
    {0},
};
static const field_spec miss_field[] = {{.name = "miss"}, {0}};
static const field_spec callee_field[] = {
    {"call", offsetof(model_step, operation), .names = KK_PART_OPERATION}, {0}};

#define CALL_OPTIONS                                                                               \
    {retry_fields, offsetof(model_step, call)}, {                                                  \
        repeat_fields, offsetof(model_step, call)                                                  \
    }

static bool add_step(reading *from, const node *at, step_list *steps, const model_step *step) {
    if (from->model->step_count++ == KK_MAX_STEPS) {
        return REFUSE(from, at, "past the limit of 65,536 steps in a model");
    }
    steps->items = reserve(steps->items, &steps->capacity, steps->count + 1, sizeof *steps->items);
    steps->items[steps->count++] = *step;
    return check_call(from, at, &step->call);
}

/* An operation's name, or a map of `call` and options that add to those of `step`. */
static bool read_callee(reading *from, const node *value, model_step *step) {
    static const field_group groups[] = {{callee_field, 0}, CALL_OPTIONS, {0}};
    step->line = line_of(from, value);
    if (value->kind != NODE_MAP) {
        return read_name_of(from, value, KK_PART_OPERATION, &step->operation);
    }
    return read_map(from, value, "a call", groups, step) &&
           (step->operation || REFUSE(from, value, "say which operation to 'call'"));
}

static bool read_group(reading *from, const node *list, step_link link, const model_step *shared,
                       step_list *steps) {
    if (list->kind != NODE_LIST || list->count == 0) {
        return REFUSE(from, list, "expected a list of calls, as in [price, stock]");
    }
    for (size_t i = 0; i < list->count; i++) {
        model_step step = *shared;
        step.link = i ? link : LINK_AFTER;
        if (link == LINK_INSTEAD && !step.call.chance.given) {
            step.call.chance = (optional_real){true, 1 / (double)list->count};
        }
        if (!read_callee(from, list->items[i], &step) ||
            !add_step(from, list->items[i], steps, &step)) {
            return false;
        }
    }
    return true;
}

/* NULL if it is refused. */
static const char *find_verb(reading *from, const node *map) {
    const char *found = NULL;
    for (const field_spec *verb = verbs; verb->name; verb++) {
        if (node_under(map, verb->name) && found) {
            (void)REFUSE(from, node_under(map, verb->name),
                         "'%s' and '%s' are two steps; start each with its own '-'", found,
                         verb->name);
            return NULL;
        }
        found = node_under(map, verb->name) ? verb->name : found;
    }
    if (!found) {
        (void)REFUSE(from, map, "a step needs work, wait, call, parallel, one-of or cache");
    }
    return found;
}

static bool refuse_options(reading *from, const node *map, const char *verb) {
    const node *key = map->items[span_is(map->items[0]->text, verb) ? 2 : 0];
    return REFUSE(from, key, "'%s' is for a call, and this '%s' makes none", key->bytes, verb);
}

static bool read_lookup(reading *from, const node *map, model_step *step) {
    const node *miss = node_under(map, "miss");
    step->kind = KK_STEP_CACHE;
    return read_name_of(from, node_under(map, "cache"), KK_PART_CACHE, &step->cache) &&
           (miss ? read_callee(from, miss, step)
                 : map->count == 2 || refuse_options(from, map, "cache"));
}

static bool read_step(reading *from, const node *map, step_list *steps) {
    static const field_group groups[] = {{verbs, 0}, {miss_field, 0}, CALL_OPTIONS, {0}};
    model_step step = {.kind = KK_STEP_CALL, .line = line_of(from, map)};
    const char *verb = read_map(from, map, "a step", groups, &step) ? find_verb(from, map) : NULL;
    if (!verb) {
        return false;
    }
    const node *value = node_under(map, verb);
    if (node_under(map, "miss") && strcmp(verb, "cache") != 0) {
        return REFUSE(from, node_under(map, "miss"), "'miss' needs 'cache' in the same step");
    }
    if (span_is_any(span_of(verb), "parallel one-of")) {
        return read_group(from, value, *verb == 'p' ? LINK_PARALLEL : LINK_INSTEAD, &step, steps);
    }
    bool good = strcmp(verb, "call") == 0    ? read_callee(from, value, &step)
                : strcmp(verb, "cache") == 0 ? read_lookup(from, map, &step)
                                             : map->count == 2 || refuse_options(from, map, verb);
    return good && add_step(from, map, steps, &step);
}

bool read_steps(reading *from, const node *list, void *field) {
    step_list *steps = field;
    steps->count = 0;
    if (list->kind != NODE_LIST) {
        return REFUSE(from, list, "steps: expected a list, with each step after its own '-'");
    }
    for (size_t i = 0; i < list->count; i++) {
        if (!read_step(from, list->items[i], steps)) {
            return false;
        }
    }
    return true;
}
