#include "read/model_file/parts.h"

#include "base/memory.h"
#include "cli/limits.h"
#include "cli/nearest.h"
#include "read/model_file/calls.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ZIPF = 10
};

/* Shares that were each rounded to a whole percent may miss 100% by this much. */
#define ROUNDING_OF_A_SHARE 0.005

const char *const balance_names[] = {"round-robin", "random", "least-busy", "two-choices"};

static bool read_entry_limit(span value, void *field, problem *why) {
    *(optional_count *)field = (optional_count){0};
    return means_no_limit(value) || read_positive_count(value, field, why);
}

static bool read_replicas(span value, void *field, problem *why) {
    return read_count_within(value, 1, KK_MAX_REPLICAS, field, why);
}

static bool read_keys(span value, void *field, problem *why) {
    return read_count_within(value, 1, KK_MAX_CACHE_KEYS, field, why);
}

static bool read_zipf(span value, void *field, problem *why) {
    optional_real *zipf = field;
    zipf->given = true;
    return parse_number(value, &zipf->value, why) &&
           (zipf->value <= MOST_ZIPF || MISUSE(why, "must be from 0 to %d", MOST_ZIPF));
}

static bool read_balance(span value, void *field, problem *why) {
    name_search search = {.typed = value};
    for (uint32_t i = 0; i < COUNT_OF(balance_names); i++) {
        if (span_is(value, balance_names[i])) {
            *(uint32_t *)field = i;
            return true;
        }
        offer_name(&search, span_of(balance_names[i]));
    }
    return refuse_name(&search, "way", why);
}

static bool read_start(span value, void *field, problem *why) {
    *(bool *)field = span_is(value, "cold");
    return span_is_any(value, "warm cold") ||
           MISUSE(why, "'%.*s' is neither warm nor cold", EXCERPT(value));
}

static bool read_two_terms(span value, void *field, problem *why) {
    slowdown_terms *terms = field;
    span first;
    span second;
    bool has_both = span_split(value, ",", &first, &second);
    return means_no_limit(value) ||
           (read_share(span_trimmed(first), &terms->contention, why) &&
            (!has_both || read_share(span_trimmed(second), &terms->coherency, why)));
}

static bool read_slowdown(reading *from, const node *value, void *field) {
    static const field_spec fields[] = {
        {"contention", offsetof(slowdown_terms, contention), .read_text = read_share},
        {"coherency", offsetof(slowdown_terms, coherency), .read_text = read_share},
        {0}};
    static const field_group groups[] = {{fields, 0}, {0}};
    slowdown_terms *terms = field;
    *terms = (slowdown_terms){0};
    if (value->kind == NODE_MAP) {
        return read_map(from, value, "slowdown", groups, terms);
    }
    if (value->kind != NODE_LIST) {
        return read_text_with(from, value, "slowdown", read_two_terms, terms);
    }
    return value->count == 2
               ? read_field(from, &fields[0], value->items[0], &terms->contention) &&
                     read_field(from, &fields[1], value->items[1], &terms->coherency)
               : REFUSE(from, value, "slowdown: give contention and coherency, as in [3%%, 0.1%%]");
}

/* A pool's name, or "none" where no pool has that name. */
static bool read_pool_or_none(reading *from, const node *value, void *field) {
    *(uint32_t *)field = 0;
    return (value->kind == NODE_TEXT && span_is(value->text, "none") &&
            !find_part(from->model, KK_PART_POOL, value->text)) ||
           read_name_of(from, value, KK_PART_POOL, field);
}

static bool read_routes(reading *from, const node *value, void *field) {
    for (size_t i = 0; i < count_of_values(value); i++) {
        const node *route = value_at(value, i);
        if (route->kind != NODE_TEXT) {
            return REFUSE(from, route, "routes: expected text in quotes, as in \"GET /item/{id}\"");
        }
    }
    *(const node **)field = value;
    return true;
}

static bool read_think(reading *from, const node *value, void *field) {
    return read_model_time(from, value, "think", read_distribution, field);
}

static bool read_log_path(span value, void *field, problem *why) {
    distribution *log = field;
    *log = (distribution){.text = value, .path = value};
    return (span_skip(&log->path, "file:") && log->path.size) ||
           MISUSE(why, "'%.*s' is not file:PATH, as in file:access.log", EXCERPT(value));
}

static bool read_arrivals(reading *from, const node *value, void *field) {
    return read_model_time(from, value, "arrivals", read_log_path, field);
}

static kk_mix_entry *new_mix(operation_mix *mix, size_t count) {
    free(mix->entries);
    *mix = (operation_mix){allocate(count, sizeof *mix->entries), count};
    return mix->entries;
}

static bool read_only_call(reading *from, const node *value, void *field) {
    kk_mix_entry *entry = new_mix(field, 1);
    entry->weight = 1;
    return read_name_of(from, value, KK_PART_OPERATION, &entry->operation);
}

static bool is_percentage(span text) {
    return text.size && text.data[text.size - 1] == '%';
}

static bool read_weight(span value, void *field, problem *why) {
    return is_percentage(value) ? parse_share(value, field, why) : parse_number(value, field, why);
}

/* Percentages that miss 100% are a slip, which scaling them would hide. */
static bool check_mix(reading *from, const node *map, const operation_mix *mix) {
    double total = 0;
    size_t percentages = 0;
    for (size_t i = 0; i < mix->count; i++) {
        total += mix->entries[i].weight;
        percentages += is_percentage(map->items[2 * i + 1]->text);
    }
    if (percentages && fabs(total - 1) > ROUNDING_OF_A_SHARE * (double)mix->count + 1e-9) {
        return REFUSE(from, map, "mix: the shares add up to %.4g%%, not 100%%", 100 * total);
    }
    return total > 0 || REFUSE(from, map, "mix: every weight is 0");
}

static bool read_mix(reading *from, const node *map, void *field) {
    if (map->kind != NODE_MAP || map->count == 0) {
        return REFUSE(from, map, "mix: expected a map, as in {item: 85%%, orders: 15%%}");
    }
    kk_mix_entry *entry = new_mix(field, map->count / 2);
    for (size_t at = 0; at < map->count; at += 2, entry++) {
        if (!read_name_of(from, map->items[at], KK_PART_OPERATION, &entry->operation) ||
            !read_text_with(from, map->items[at + 1], "mix", read_weight, &entry->weight)) {
            return false;
        }
    }
    return check_mix(from, map, field);
}

#define AT(member) offsetof(model_part, member)

static const field_spec pool_fields[] = {
    {"workers", AT(pool.workers), .read_text = read_count_limit},
    {"cores", AT(pool.cores), .read_text = read_count_limit},
    {"replicas", AT(pool.replicas), .read_text = read_replicas},
    {"balance", AT(pool.balance), .read_text = read_balance},
    {"per", AT(pool.per), .read_node = read_pool_or_none},
    {"queue", AT(pool.queue), .read_text = read_queue_limit},
    {"lifo", AT(pool.lifo), .read_text = read_switch},
    {"max-wait", AT(pool.max_wait), .read_text = read_time_limit},
    {"drop-abandoned", AT(pool.drop_abandoned), .read_text = read_switch},
    {"rate", AT(pool.rate), .read_text = read_rate_limit},
    {"burst", AT(pool.burst), .read_text = read_pool_count},
    {"nonblocking", AT(pool.nonblocking), .read_text = read_switch},
    {"slowdown", AT(pool.slowdown), .read_node = read_slowdown},
    {0},
};

static const field_spec cache_fields[] = {
    {"keys", AT(cache.keys), .read_text = read_keys},
    {"zipf", AT(cache.zipf), .read_text = read_zipf},
    {"ttl", AT(cache.ttl), .read_text = read_time_limit},
    {"ttl-jitter", AT(cache.ttl_jitter), .read_text = read_share},
    {"max-entries", AT(cache.max_entries), .read_text = read_entry_limit},
    {"single-flight", AT(cache.single_flight), .read_text = read_switch},
    {"per", AT(cache.per), .read_node = read_pool_or_none},
    {"start", AT(cache.starts_cold), .read_text = read_start},
    {0},
};

static const field_spec operation_fields[] = {
    {"steps", AT(operation.steps), .read_node = read_steps},
    {"pool", AT(operation.pool), .read_node = read_pool_or_none},
    {"routes", AT(operation.routes), .read_node = read_routes},
    {0},
};

static const field_spec traffic_fields[] = {
    {"rate", AT(traffic.rate), .read_text = read_rate},
    {"paced", AT(traffic.paced), .read_text = read_switch},
    {"clients", AT(traffic.clients), .read_text = read_pool_count},
    {"think", AT(traffic.think), .read_node = read_think},
    {"arrivals", AT(traffic.arrivals), .read_node = read_arrivals},
    {"mix", AT(traffic.mix), .read_node = read_mix},
    {"call", AT(traffic.mix), .read_node = read_only_call},
    {0},
};

static const field_group pool_groups[] = {{pool_fields, 0}, {0}};
static const field_group cache_groups[] = {{cache_fields, 0}, {0}};
static const field_group operation_groups[] = {{operation_fields, 0}, {0}};
static const field_group traffic_groups[] = {
    {traffic_fields, 0}, {retry_fields, AT(traffic.call)}, {0}};

const field_group *const fields_of[PART_KINDS] = {
    [KK_PART_TRAFFIC] = traffic_groups,
    [KK_PART_OPERATION] = operation_groups,
    [KK_PART_POOL] = pool_groups,
    [KK_PART_CACHE] = cache_groups,
};

static const char *traffic_fault(const node *map, const model_traffic *traffic) {
    if (traffic->rate.given + traffic->clients.given + is_given(&traffic->arrivals) > 1) {
        return "'rate', 'clients' and 'arrivals' are three ways for requests to arrive; choose one";
    }
    if (node_under(map, "mix") && node_under(map, "call")) {
        return "give 'mix' or 'call', not both";
    }
    if (is_given(&traffic->think) && !traffic->clients.given) {
        return "'think' needs 'clients'";
    }
    return traffic->paced && !traffic->rate.given ? "'paced' needs 'rate'" : NULL;
}

static const char *fault_in(const node *map, enum kk_part kind, const model_part *part) {
    switch (kind) {
    case KK_PART_TRAFFIC:
        return traffic_fault(map, &part->traffic);
    case KK_PART_OPERATION:
        return node_under(map, "steps") ? NULL : "it needs 'steps'";
    case KK_PART_POOL:
        return part->pool.burst.given && !node_under(map, "rate") ? "'burst' needs 'rate'" : NULL;
    default:
        return part->cache.ttl_jitter.value > 0 && !node_under(map, "ttl")
                   ? "'ttl-jitter' needs 'ttl'"
                   : NULL;
    }
}

bool read_part(reading *from, const node *map, enum kk_part kind, model_part *part) {
    char *what = formatted("%s '%s'", words_for[kind].noun, part->name);
    bool good = read_map(from, map, what, fields_of[kind], part);
    const char *fault = good ? fault_in(map, kind, part) : NULL;
    good = good && (!fault || REFUSE(from, map, "%s: %s", what, fault));
    free(what);
    return good && (kind != KK_PART_TRAFFIC || check_call(from, map, &part->traffic.call));
}
