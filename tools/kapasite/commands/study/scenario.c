#include "commands/study/scenario.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void adopt_result(scenario *one) {
    kk_service_report_findings(one->result, &one->findings, sizeof one->findings);
    kk_service_report_measurement(one->result, &one->measured, sizeof one->measured);
    kk_service_report_estimates(one->result, KK_PART_SERVICE, 0, &one->whole, sizeof one->whole);
    one->chosen.seconds = seconds_in(one, (double)one->measured.turns);
    one->chosen.warmup_seconds = seconds_in(one, (double)one->measured.warmup_turns);
    one->chosen.runs = one->measured.runs;
    one->has_times = is_steady(one);
}

void read_parts(scenario *one, enum kk_part kind, uint32_t count) {
    one->counts[kind] = count;
    one->parts[kind] = allocate(count + 1, sizeof(part));
    for (uint32_t id = 1; id <= count; id++) {
        part *each = &one->parts[kind][id];
        each->id = id;
        kk_service_report_estimates(one->result, kind, id, &each->figures, sizeof each->figures);
        if (kind == KK_PART_POOL) {
            kk_service_report_pool(one->result, id, &each->pool, sizeof each->pool);
        }
    }
}

void free_scenario(scenario *one) {
    for (size_t kind = 0; kind < PART_KINDS; kind++) {
        for (uint32_t id = 1; id <= one->counts[kind]; id++) {
            free(one->parts[kind][id].name);
        }
        free(one->parts[kind]);
    }
    kk_service_report_destroy(one->result);
    json_decref(one->record);
    free(one->name);
}

const part *part_named(const scenario *one, enum kk_part kind, const char *name) {
    for (uint32_t id = 1; id <= one->counts[kind]; id++) {
        if (strcmp(one->parts[kind][id].name, name) == 0) {
            return &one->parts[kind][id];
        }
    }
    return NULL;
}

double figure_of(const scenario *one, enum kk_part kind, uint32_t id, enum kk_figure which) {
    kk_interval value = {0};
    kk_service_report_figure(one->result, kind, id, which, &value);
    return value.mean;
}

size_t highest_parts(const scenario *one, enum kk_part kind, part_rank rank, const part **highest,
                     size_t most) {
    size_t count = 0;
    for (uint32_t id = 1; id <= one->counts[kind]; id++) {
        const part *each = &one->parts[kind][id];
        double own = rank(one, each);
        if (isnan(own) || (count == most && own <= rank(one, highest[most - 1]))) {
            continue;
        }
        count += count < most;
        size_t at = count - 1;
        for (; at > 0 && own > rank(one, highest[at - 1]); at--) {
            highest[at] = highest[at - 1];
        }
        highest[at] = each;
    }
    return count;
}

double requests_if_endpoint(const scenario *one, const part *operation) {
    (void)one;
    return operation->is_endpoint ? (double)operation->figures.requests : (double)NAN;
}

bool what_if_at(const scenario *one, size_t index, kk_service_what_if *out) {
    *out = (kk_service_what_if){0};
    return kk_service_report_what_if(one->result, index, out, sizeof *out) == KAPASITE_OK;
}

bool target_at(const scenario *one, size_t index, kk_service_target_findings *out) {
    *out = (kk_service_target_findings){0};
    return kk_service_report_target(one->result, index, out, sizeof *out) == KAPASITE_OK;
}

shown show_turns(const scenario *one, double turns) {
    return isinf(turns) ? (shown){"no answer"} : show(AS_SECONDS, seconds_in(one, turns));
}

void add_word(word_list *list, char *text) {
    if (list->count < COUNT_OF(list->items)) {
        list->items[list->count] = text;
    } else {
        free(text);
    }
    list->count++;
}

void say_list(report *found, word_list *list) {
    size_t room = COUNT_OF(list->items);
    size_t listed = list->count > room ? room - 1 : list->count;
    for (size_t i = 0; i < listed; i++) {
        const char *before = i + 1 == list->count ? " and " : ", ";
        report_say(found, "%s%s", i ? before : "", list->items[i]);
    }
    if (listed < list->count) {
        report_say(found, " and %zu more", list->count - listed);
    }
    for (size_t i = 0; i < room; i++) {
        free(list->items[i]);
    }
}
