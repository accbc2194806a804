/* What happens to a service while it runs. */
#include "read/model_file/reading.h"

#include "base/memory.h"
#include "cli/values.h"

#include <math.h>
#include <stdlib.h>

#define USUAL_ROLLOUT_SHARE 0.25

enum {
    MOST_CHANGES = 1000
};

static bool add_change(reading *from, const node *at, const kk_service_change *change,
                       double rate_factor) {
    double end = from->source->end;
    if (kk_service_count(from->model, KK_PART_CHANGE) + from->late_changes == MOST_CHANGES) {
        return REFUSE(from, at, "past the limit of 1,000 changes");
    }
    if (end > 0 && (double)change->time >= round(turns_of(from->model, end))) {
        from->late_changes++;
        return true;
    }
    uint32_t id = kk_service_count(from->model, KK_PART_CHANGE) + 1;
    *notes_on(from, (part_ref){KK_PART_CHANGE, id}) =
        (part_notes){.at = at, .rate_factor = rate_factor};
    return kk_service_add_change(from->model, change) || check_as_library(from);
}

static bool refuse_to_change(const reading *from, const setting_target *target) {
    char *choices = NULL;
    kk_field_info field;
    for (size_t i = 0; field_at(from->model, target->part.kind, i, &field); i++) {
        if (field.change) {
            append(&choices, "%s%s", choices ? ", " : "these can: ", field.name);
        }
    }
    problem_set(from->why, STATUS_USAGE, "'%.*s' cannot change during a run; %s",
                EXCERPT(target->field), choices ? choices : "to slow an operation, use 'slow'");
    free(choices);
    return false;
}

typedef struct setting_change {
    reading *from;
    kk_service_change change;
    double rate_factor;
} setting_change;

static bool read_setting(slice text, void *into, problem *why) {
    setting_change *read = into;
    setting split = {0};
    setting_target target = {0};
    kk_field_info field;
    if (!split_setting(text, &split, why) || !find_setting(read->from, split.name, &target, why)) {
        return false;
    }
    if (!find_field(read->from, target.part.kind, target.field, &field, NULL) || !field.change) {
        return refuse_to_change(read->from, &target);
    }
    read->change.kind = field.change;
    read->change.target = target.part.id;
    document value;
    bool good = parse_value(NULL, split.value, &value, why);
    if (good && field.change == KK_SERVICE_SET_RATE && is_factor(value.root)) {
        good = read_factor(value.root->text, &read->rate_factor, why);
    } else if (good) {
        good = read_value(read->from, &field, value.root, &read->change.value);
    }
    free_document(&value);
    return good;
}

static bool add_settings(reading *from, const node *value, const kk_service_change *timed) {
    for (size_t i = 0; i < count_of_values(value); i++) {
        const node *text = value_at(value, i);
        setting_change read = {from, *timed, 0};
        if (!read_text_with(from, text, "set", read_setting, &read) ||
            !add_change(from, text, &read.change, read.rate_factor)) {
            return false;
        }
    }
    return true;
}

/* Something outside can fail or be slow too: it gets a pool of its own name, with no limit. */
static bool give_pool_to_outsider(reading *from, const node *name) {
    uint32_t id = find_part(from->model, KK_PART_OPERATION, name->text);
    if (!id || pool_of(from->model, id) || find_part(from->model, KK_PART_POOL, name->text)) {
        return true;
    }
    return add_named_part(from, KK_PART_POOL, name) &&
           succeeded(kk_service_set(from->model, KK_PART_OPERATION, id, "pool",
                                    kk_service_count(from->model, KK_PART_POOL)));
}

static bool read_if_there(reading *from, const node *map, const char *key, option_reader read,
                          void *into) {
    const node *value = node_under(map, key);
    return !value || is_null(value) || read_text_with(from, value, key, read, into);
}

static bool read_times(reading *from, const node *map, kk_service_change *change) {
    optional_real at = {0};
    optional_real until = {0};
    if (!read_if_there(from, map, "at", read_time, &at) ||
        !read_if_there(from, map, "until", read_time, &until)) {
        return false;
    }
    if (!at.given) {
        return REFUSE(from, map, "a change needs its time, as in 'at: 60s'");
    }
    if (until.given && until.value <= at.value) {
        return REFUSE(from, map, "'until' must come after 'at'");
    }
    /* What no run can reach is as good as never. */
    double last = (double)KK_MAX_TURNS;
    change->time = (uint64_t)fmin(round(turns_of(from->model, at.value)), last - 1);
    if (until.given) {
        change->until = (uint64_t)fmin(
            fmax(round(turns_of(from->model, until.value)), (double)change->time + 1), last);
    }
    return true;
}

static bool read_portion(slice text, void *into, problem *why) {
    kk_portion *portion = into;
    *portion = (kk_portion){0};
    if (is_percentage(text)) {
        return parse_share(text, &portion->share, why);
    }
    return (parse_count(text, &portion->count, why) && portion->count <= KK_MAX_REPLICAS) ||
           MISUSE(why, "'%.*s' is not a count of replicas, or a share such as 33%%", EXCERPT(text));
}

static bool is_some(kk_portion portion) {
    return portion.count != 0 || portion.share != 0;
}

static bool read_portions(reading *from, const node *map, kk_service_change *change) {
    if (change->kind == KK_SERVICE_ROLLOUT) {
        change->surge.share = change->unavailable.share = USUAL_ROLLOUT_SHARE;
    }
    if (!read_if_there(from, map, "replicas", read_portion, &change->replicas) ||
        !read_if_there(from, map, "surge", read_portion, &change->surge) ||
        !read_if_there(from, map, "unavailable", read_portion, &change->unavailable)) {
        return false;
    }
    const node *replicas = node_under(map, "replicas");
    if (replicas && !is_null(replicas) && !is_some(change->replicas)) {
        return REFUSE(from, replicas, "replicas: must be above 0; leave it out for all of them");
    }
    return change->kind != KK_SERVICE_ROLLOUT || is_some(change->surge) ||
           is_some(change->unavailable) ||
           REFUSE(from, map, "a rollout cannot move with both 'surge' and 'unavailable' at 0");
}

static bool add_incident(reading *from, const node *map, const incident_word *word,
                         kk_service_change *change) {
    const node *name = node_under(map, word->key);
    if ((word->kind == KK_SERVICE_FLUSH || word->kind == KK_SERVICE_ROLLOUT) && change->until) {
        return REFUSE(from, map, "a %s takes no 'until'", word->key);
    }
    if (word->kind == KK_SERVICE_SLOW && change->value == 0) {
        return REFUSE(from, map, "'slow' needs a factor, as in 'by: 3'");
    }
    return (word->part != KK_PART_POOL || give_pool_to_outsider(from, name)) &&
           read_name_of(from, name, word->part, &change->target) &&
           add_change(from, map, change, 0);
}

static bool read_change(reading *from, const node *map) {
    kk_service_change change = {.struct_size = sizeof change};
    if (!check_keys(
            from, map, "a change",
            "at until by replicas surge unavailable outage slow flush crash hang rollout set",
            KK_PART_SERVICE)) {
        return false;
    }
    const node *settings = node_under(map, "set");
    const incident_word *incident = NULL;
    size_t count = settings != NULL;
    for (const incident_word *word = incident_words; word->key; word++) {
        if (node_under(map, word->key)) {
            incident = word;
            count++;
        }
    }
    if (count != 1) {
        return REFUSE(from, map,
                      "a change needs just one of 'outage', 'slow', 'flush', 'crash', 'hang', "
                      "'rollout' and 'set'");
    }
    change.kind = incident ? incident->kind : 0;
    if (!read_times(from, map, &change) || !read_portions(from, map, &change) ||
        !read_if_there(from, map, "by", read_factor, &change.value)) {
        return false;
    }
    if (change.value != 0 && !node_under(map, "slow")) {
        return REFUSE(from, map, "'by' needs 'slow'");
    }
    return incident ? add_incident(from, map, incident, &change)
                    : add_settings(from, settings, &change);
}

bool read_changes(reading *from, const node *list) {
    if (list->kind != NODE_LIST && list->kind != NODE_NOTHING) {
        return REFUSE(from, list, "changes: expected a list, with each change after its own '-'");
    }
    for (size_t i = 0; i < list->count; i++) {
        if (!read_change(from, list->items[i])) {
            return false;
        }
    }
    return true;
}

/* A change cannot be altered, so each in turn goes from the front of the list to its end. */
bool multiply_changed_rates(reading *from) {
    uint32_t count = kk_service_count(from->model, KK_PART_CHANGE);
    for (uint32_t id = 1; id <= count; id++) {
        const part_notes *notes = notes_on(from, (part_ref){KK_PART_CHANGE, id});
        kk_service_change change = change_of(from->model, 1);
        if (notes->rate_factor != 0) {
            change.value = notes->rate_factor * traffic_of(from->model, change.target).rate;
        }
        kk_service_remove_change(from->model, 1);
        if (!kk_service_add_change(from->model, &change)) {
            return REFUSE(from, notes->at, "set: the rate comes out past the limit");
        }
    }
    return true;
}
