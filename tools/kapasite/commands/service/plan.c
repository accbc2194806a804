#include "commands/service/plan.h"

#include <math.h>

#define USUAL_SECOND 1e6

/* Notes a part's shortest duration, and returns its longest, in seconds. */
static double note_durations(const kk_service *model, enum kk_part kind, uint32_t id, pace *asked) {
    double longest = 0;
    kk_field_info field;
    for (size_t i = 0; field_at(model, kind, i, &field); i++) {
        double mean = field.unit == KK_UNIT_DURATION
                          ? value_of(model, kind, id, field.name) / second_of(model)
                          : 0;
        if (mean > 0 && isfinite(mean)) {
            asked->shortest_step = fmin(asked->shortest_step, mean);
            longest = fmax(longest, mean);
        }
    }
    return longest;
}

static pace pace_of(const kk_service *model) {
    pace asked = {.shortest_step = 1};
    double second = second_of(model);
    double longest_step = 0;
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_STEP); id++) {
        longest_step = fmax(longest_step, note_durations(model, KK_PART_STEP, id, &asked));
    }
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_TRAFFIC); id++) {
        kk_service_traffic traffic = traffic_of(model, id);
        double round_time = note_durations(model, KK_PART_TRAFFIC, id, &asked) + longest_step;
        asked.rate += traffic.rate * second + (double)traffic.clients / fmax(round_time, 1e-6);
        if (traffic.curve_count) {
            asked.last_change = fmax(asked.last_change,
                                     (double)traffic.curve[traffic.curve_count - 1].time / second);
        }
        if (traffic.arrival_count) {
            double length = (double)traffic.arrivals[traffic.arrival_count - 1].time / second;
            asked.rate += (double)traffic.arrival_count / fmax(length, 1);
        }
    }
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_CHANGE); id++) {
        kk_service_change change = change_of(model, id);
        asked.last_change =
            fmax(asked.last_change, fmax((double)change.time, (double)change.until) / second);
        asked.rate =
            fmax(asked.rate, change.kind == KK_SERVICE_SET_RATE ? change.value * second : 0);
    }
    return asked;
}

static bool read_in_turns(service_plan *plan, model_source source, double second, problem *why) {
    source.second = second;
    kk_service_destroy(plan->service);
    return read_model(&source, &plan->service, &plan->late_changes, why);
}

bool build_plan(service_plan *plan, model_source source, const timing_settings *length,
                problem *why) {
    timing *chosen = &plan->chosen;
    source.end = length->duration.value;
    if (!read_in_turns(plan, source, USUAL_SECOND, why) ||
        !choose_timing(length, pace_of(plan->service), chosen, why)) {
        return false;
    }
    plan->config = (kk_service_config){.struct_size = sizeof plan->config,
                                       .turns = whole_turns(chosen, chosen->seconds),
                                       .warmup_turns = whole_turns(chosen, chosen->warmup_seconds),
                                       .seed = chosen->seed};
    return chosen->turns_per_second == USUAL_SECOND ||
           read_in_turns(plan, source, chosen->turns_per_second, why);
}
