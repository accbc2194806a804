/* A traffic's `rate`: one rate, a curve of them in a map or a file, or so many times what it was.
 */
#include "read/model_file/reading.h"

#include "base/memory.h"
#include "cli/values.h"

#include <math.h>
#include <stdlib.h>

#define CURVE_EXAMPLE "{0s: 0/s, 10m: 200/s}"

bool is_factor(const node *value) {
    slice text = value->text;
    return value->kind == NODE_TEXT && text.size > 1 && is_digit(text.data[text.size - 2]) &&
           lower_case(text.data[text.size - 1]) == 'x' && !slice_has(text, "file:");
}

bool read_factor(slice value, void *into, problem *why) {
    double *factor = into;
    value.size -= value.size && lower_case(value.data[value.size - 1]) == 'x';
    return parse_number(value, factor, why) &&
           ((*factor > 0 && *factor <= MOST_FACTOR) ||
            MISUSE(why, "must be above 0, and at most 1,048,576"));
}

static bool scale_rate(reading *from, part_ref part, const node *value) {
    double factor = 0;
    if (value->home->path || !notes_on(from, part)->has_arrival_rule) {
        return REFUSE(from, value,
                      "rate: there is no rate yet for '%.*s' to multiply; give one such as 300/s",
                      EXCERPT(value->text));
    }
    if (!read_text_with(from, value, "rate", read_factor, &factor)) {
        return false;
    }
    factor = fmax(factor, 0x1p-48);
    if (notes_on(from, part)->arrivals) {
        notes_on(from, part)->replay_speed *= factor;
    }
    return succeeded(kk_service_scale_traffic(from->model, part.id, factor));
}

static uint64_t turn_at(const reading *from, double seconds) {
    return (uint64_t)fmin(round(turns_of(from->model, seconds)), (double)KK_MAX_TURNS);
}

/* A list of two rates is a jump from the one to the other. */
static bool read_points(reading *from, const node *map, kk_rate_point *points, size_t *count) {
    kk_field_info field;
    find_field(from, KK_PART_TRAFFIC, slice_of("rate"), &field, NULL);
    for (size_t at = 0; at < map->count; at += 2) {
        const node *time = map->items[at];
        const node *rates = map->items[at + 1];
        optional_real seconds = {0};
        if (!read_text_with(from, time, "rate", read_time, &seconds)) {
            return false;
        }
        uint64_t turn = turn_at(from, seconds.value);
        if (*count && turn < points[*count - 1].time) {
            return REFUSE(from, time, "rate: '%.*s' is earlier than '%.*s'; put the times in order",
                          EXCERPT(time->text), EXCERPT(map->items[at - 2]->text));
        }
        if (rates->kind == NODE_LIST && rates->count != 2) {
            return REFUSE(from, rates, "rate: a jump is two rates, as in 90s: [30/s, 90/s]");
        }
        for (size_t i = 0; i < count_of_values(rates); i++) {
            kk_rate_point *point = &points[(*count)++];
            point->time = turn;
            if (!read_value(from, &field, value_at(rates, i), &point->rate)) {
                return false;
            }
        }
    }
    return true;
}

static bool read_curve(reading *from, part_ref part, const node *map) {
    if (map->kind != NODE_MAP || map->count == 0) {
        return REFUSE(from, map, "rate: a curve is a map of times and rates, as in " CURVE_EXAMPLE);
    }
    kk_rate_point *points = allocate(map->count, sizeof *points);
    size_t count = 0;
    bool good = read_points(from, map, points, &count) &&
                (succeeded(kk_service_set_curve(from->model, part.id, points, count)) ||
                 REFUSE(from, map, "rate: a point is past the limits of the simulation's clock"));
    free(points);
    return good;
}

/* Until the file is read the rate is one a second, so that settings have something to multiply. */
static bool note_curve_file(reading *from, part_ref part, const node *value) {
    const kk_rate_point stand_in = {.rate = 1 / second_of(from->model)};
    notes_on(from, part)->curve_file = value;
    notes_on(from, part)->has_set_mean = false;
    return succeeded(kk_service_set_curve(from->model, part.id, &stand_in, 1));
}

bool read_traffic_rate(reading *from, part_ref part, const node *value) {
    slice path = value->text;
    bool is_file = value->kind == NODE_TEXT && slice_skip(&path, "file:") && path.size;
    if (is_factor(value)) {
        return scale_rate(from, part, value);
    }
    if (!is_file && value->kind != NODE_MAP && value->kind != NODE_LIST) {
        notes_on(from, part)->has_set_mean = true;
        return read_row(from, part, slice_of("rate"), value);
    }
    notes_on(from, part)->curve_file = NULL;
    if (!(is_file ? note_curve_file(from, part, value) : read_curve(from, part, value))) {
        return false;
    }
    note_row(from, part, slice_of("rate"));
    return true;
}

bool read_curve_file(reading *from, part_ref part) {
    const part_notes *notes = notes_on(from, part);
    const rate_series *rates = load_rates(from->source->files, notes->curve_file, from->why);
    if (!rates) {
        return false;
    }
    if (rates->count > KK_MAX_CURVE_POINTS) {
        return REFUSE(from, notes->curve_file,
                      "rate: the file is past the limit of 1,048,576 points");
    }
    double second = second_of(from->model);
    double as_set = traffic_of(from->model, part.id).rate;
    kk_rate_point *points = allocate(rates->count, sizeof *points);
    for (size_t i = 0; i < rates->count; i++) {
        double rate = rates->points[i].rate / second;
        points[i] =
            (kk_rate_point){turn_at(from, rates->points[i].time), rate >= 0x1p-48 ? rate : 0};
    }
    bool good = succeeded(kk_service_set_curve(from->model, part.id, points, rates->count));
    free(points);
    double own_mean = traffic_of(from->model, part.id).rate;
    if (good && own_mean == 0) {
        return REFUSE(from, notes->curve_file, "rate: every rate in the file is 0");
    }
    double mean = notes->has_set_mean ? as_set : own_mean * as_set * second;
    return (good && succeeded(kk_service_set(from->model, part.kind, part.id, "rate", mean))) ||
           REFUSE(from, notes->curve_file,
                  "rate: a rate is past the limits of the simulation's clock");
}
