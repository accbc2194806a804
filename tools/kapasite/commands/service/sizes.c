#include "commands/service/sizes.h"

#include "base/memory.h"
#include "commands/study/what_if.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* By kk_sized_setting. */
static const struct {
    const char *field;
    uint32_t change;
} sizables[] = {{"workers", KK_SERVICE_SET_WORKERS},
                {"replicas", KK_SERVICE_SET_REPLICAS},
                {"autoscale.min", KK_SERVICE_SET_AUTOSCALE_MIN},
                {"autoscale.target", 0}};

/* A pool's own name comes first, since it may hold a point. Returns its id, or 0. */
static uint32_t find_sized(const kk_service *model, slice *name, uint32_t *sized) {
    *sized = KK_SIZE_WORKERS;
    for (uint32_t i = 0; !find_part(model, KK_PART_POOL, *name) && i < COUNT_OF(sizables); i++) {
        size_t size = strlen(sizables[i].field) + 1;
        slice ending = slice_after(*name, name->size > size ? name->size - size : name->size);
        if (slice_skip(&ending, ".") && slice_is(ending, sizables[i].field)) {
            name->size -= size;
            *sized = i;
            break;
        }
    }
    return find_part(model, KK_PART_POOL, *name);
}

static bool check_sized(const kk_service *model, uint32_t id, uint32_t sized, problem *why) {
    const char *name = kk_service_name(model, KK_PART_POOL, id);
    bool is_autoscaled = value_of(model, KK_PART_POOL, id, "autoscale.max") != 0;
    if (sized == KK_SIZE_REPLICAS && is_autoscaled) {
        return MISUSE(why, "%s has an autoscaler; size %s.autoscale.min or %s.autoscale.target",
                      name, name, name);
    }
    if (sized == KK_SIZE_REPLICAS && value_of(model, KK_PART_POOL, id, "per") != 0) {
        return MISUSE(
            why, "%s has one replica in each of another pool's; size that pool's replicas", name);
    }
    return sized <= KK_SIZE_REPLICAS || is_autoscaled ||
           MISUSE(why, "%s has no autoscaler; size %s.replicas", name, name);
}

static bool add_sized(study *running, const kk_service *model, slice name, problem *why) {
    uint32_t sized = 0;
    uint32_t id = find_sized(model, &name, &sized);
    slice pool, field;
    if (!id && slice_split(name, ".", &pool, &field) && find_part(model, KK_PART_POOL, pool)) {
        return MISUSE(
            why,
            "'%.*s' cannot be sized; write workers, replicas, autoscale.min or autoscale.target",
            EXCERPT(field));
    }
    if ((!id && !require_part(model, KK_PART_POOL, name, &id, why)) ||
        !check_sized(model, id, sized, why)) {
        return false;
    }
    for (size_t i = 0; i < running->sized_count; i++) {
        if (running->sized_pools[i] == id) {
            return running->sized_settings[i] == sized ||
                   MISUSE(why, "%.*s is named twice; size one of its settings at a time",
                          EXCERPT(name));
        }
    }
    running->sized_pools[running->sized_count] = id;
    running->sized_settings[running->sized_count++] = sized;
    return true;
}

static void drop_changes(study *running, kk_service *model, uint32_t pool, uint32_t kind) {
    for (uint32_t id = kk_service_count(model, KK_PART_CHANGE); id > 0; id--) {
        kk_service_change change = change_of(model, id);
        if (change.kind == kind && change.target == pool) {
            char *words = change_in_words(model, &change);
            report_warn(&running->found, "left out the change %s, since that pool is being sized",
                        words);
            free(words);
            kk_service_remove_change(model, id);
        }
    }
}

/* A name may itself hold a comma. */
bool find_sized_pools(study *running, kk_service *model, const setting *lists, size_t count,
                      problem *why) {
    for (size_t i = 0; i < count; i++) {
        slice list = lists[i].name;
        for (bool more = true; more;) {
            slice name = list, whole = list;
            uint32_t sized = 0;
            more = !find_sized(model, &whole, &sized) && slice_split(list, ",", &name, &list);
            if (!add_sized(running, model, slice_trimmed(name), why)) {
                return FAIL_AT(why, "--size");
            }
        }
    }
    bool has_replicas = false;
    for (size_t i = 0; i < running->sized_count; i++) {
        drop_changes(running, model, running->sized_pools[i],
                     sizables[running->sized_settings[i]].change);
        has_replicas = has_replicas || running->sized_settings[i] == KK_SIZE_REPLICAS;
    }
    return has_replicas || !running->spare ||
           MISUSE(why, "--spare needs a pool whose replicas are sized, as in --size api.replicas");
}

/* Where there is no answer, the figures are of the most workers, or else of the safest setting. */
void adopt_sizes(study *running, const scenario *one, kk_service *model) {
    running->cost = figure_of(one, KK_PART_SERVICE, 0, KK_FIGURE_COST_PER_MONTH);
    for (size_t i = 0; i < running->sized_count; i++) {
        uint32_t id = running->sized_pools[i], sized = running->sized_settings[i];
        kk_service_pool_findings found = {0};
        kk_service_report_pool(one->result, id, &found, sizeof found);
        double value = found.size;
        if (sized == KK_SIZE_WORKERS) {
            value = found.workers ? (double)found.workers : (double)INFINITY;
        } else if (sized == KK_SIZE_REPLICAS) {
            value = value > 0 ? value - (double)running->spare
                              : figure_of(one, KK_PART_POOL, id, KK_FIGURE_REPLICAS_PEAK);
            running->cost += (double)running->spare * value_of(model, KK_PART_POOL, id, "cost");
        }
        if (value > 0) {
            kk_service_set(model, KK_PART_POOL, id, sizables[sized].field, value);
        }
    }
}

static json_t *size_or_null(double size) {
    if (size <= 0 || isinf(size)) {
        return json_null();
    }
    return size == floor(size) ? json_integer((json_int_t)size) : json_real(size);
}

/* Under an autoscaler, a pool's replicas are the minimum that was found, or else the most that it
 * had. */
static double replicas_in_answer(const scenario *one, const part *pool, uint32_t sized) {
    if (sized == KK_SIZE_AUTOSCALE_TARGET) {
        return ceil(figure_of(one, KK_PART_POOL, pool->id, KK_FIGURE_REPLICAS_PEAK));
    }
    return sized == KK_SIZE_WORKERS ? pool->replicas : pool->pool.size;
}

void record_sizes(const study *running, const scenario *one) {
    static const char *const keys[] = {"workers", "replicas", "settings", "leanest_possible"};
    json_t *by_name[COUNT_OF(keys)];
    if (running->sized_count == 0) {
        return;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        by_name[i] = has_flag(one, KK_REPORT_MEETS_GOAL) ? json_object() : json_null();
        record_set(one->record, keys[i], by_name[i]);
    }
    for (size_t i = 0; has_flag(one, KK_REPORT_MEETS_GOAL) && i < running->sized_count; i++) {
        const part *pool = &one->parts[KK_PART_POOL][running->sized_pools[i]];
        char *key = formatted("%s.%s", pool->name, sizables[running->sized_settings[i]].field);
        json_object_set_new(by_name[0], pool->name, size_or_null((double)pool->pool.workers));
        json_object_set_new(
            by_name[1], pool->name,
            size_or_null(replicas_in_answer(one, pool, running->sized_settings[i])));
        json_object_set_new(by_name[2], key, size_or_null(pool->pool.size));
        json_object_set_new(by_name[3], key, size_or_null(pool->pool.leanest_possible));
        free(key);
    }
    json_t *fewer = json_object();
    kk_service_what_if tried;
    for (size_t i = 0; what_if_at(one, i, &tried); i++) {
        json_object_set_new(fewer, one->parts[KK_PART_POOL][tried.id].name,
                            miss_record(running, &tried));
    }
    record_set(one->record, "with_one_fewer", fewer);
}
