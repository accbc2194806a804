#include "read/requests/survey.h"

#include "base/memory.h"

#include <stdlib.h>

static void note_step(column *seen, double value) {
    if (isnan(seen->first)) {
        seen->first = value;
    } else if (value != seen->latest) {
        seen->rises += value > seen->latest;
        seen->even_steps += value - seen->latest == seen->step;
        seen->step = value - seen->latest;
    }
    seen->latest = value;
}

static void note_time(column *seen, slice value, amount time) {
    size_t decimals = decimals_of(value);
    seen->times++;
    seen->with_unit += time.unit != NULL;
    seen->first_unit = seen->first_unit ? seen->first_unit : time.unit;
    seen->has_lists |= slice_has(value, ", ") || slice_has(value, " : ");
    seen->has_fractions |= time.number != floor(time.number) && !depends_on_mark(value);
    seen->under_one += time.number < 1;
    seen->positives += time.number > 0;
    seen->sum_of_logs += time.number > 0 ? log(time.number) : 0;
    seen->least_decimals = decimals < seen->least_decimals ? decimals : seen->least_decimals;
    seen->most_decimals = decimals > seen->most_decimals ? decimals : seen->most_decimals;
    if (is_whole_number(value) && value.size > seen->most_whole_digits) {
        seen->most_whole_digits = value.size;
    }
    seen->mark = seen->mark ? seen->mark : mark_shown_by(value);
}

static void note_value(column *seen, slice value, bool is_table) {
    if (is_untimed(value)) {
        return;
    }
    seen->example = seen->filled++ ? seen->example : formatted("%.*s", EXCERPT(value));
    seen->repeats += slice_hash(value, 0) == seen->latest_hash;
    seen->latest_hash = slice_hash(value, 0);
    seen->statuses += is_http_status(status_in(value));
    seen->successes += status_in(value) >= 200 && status_in(value) <= 204;
    seen->statistics += is_table && !seen->place && labels_a_statistic(value);
    seen->units += seen->means.role == ROLE_UNIT && time_unit_named(value);
    /* A "type" such as "internal" may be a type of request, but a dependency is not. */
    bool may_be_side = seen->means.role == ROLE_SIDE ||
                       (seen->means.role == ROLE_KIND && slice_has(value, "ependenc"));
    seen->clients += may_be_side && side_of(value) == SIDE_CLIENT;

    fields alone = {.of[ROLE_STAMP] = value};
    instant stamp;
    amount time;
    problem is_no_time;
    bool is_stamp =
        read_instant(value, &seen->order, &stamp) ||
        read_stamp(&alone, ROLE_STAMP, &(stamp_reader){.order = ORDER_DAY_FIRST}, &stamp);
    bool is_time = is_table && looks_numeric(value)
                       ? read_time_amount(value, MARK_PROBABLY_COMMA, &time, &is_no_time)
                       : read_logged_time(value, MARK_POINT, &time);
    if (is_stamp) {
        seen->stamps++;
        seen->resolution = fmin(seen->resolution, stamp.resolution);
    }
    if (is_time) {
        note_time(seen, value, time);
    }
    if (is_stamp || is_time) {
        seen->total += is_stamp ? stamp.seconds : time.number;
        note_step(seen, is_stamp ? stamp.seconds : time.number);
    }
}

column *column_for(column_plan *plan, slice key, size_t place) {
    size_t index = plan->is_table ? place : 0;
    while (!plan->is_table && index < plan->count && !slice_equals(plan->columns[index].key, key)) {
        index++;
    }
    if (index == plan->count && (plan->is_table || index < MOST_KEYS)) {
        char *name = slice_copy(key);
        plan->columns = reserve(plan->columns, &plan->capacity, ++plan->count, sizeof(column));
        plan->columns[index] = (column){.key = {name, key.size},
                                        .name = name,
                                        .means = meaning_of(key),
                                        .place = place,
                                        .least_decimals = SIZE_MAX,
                                        .resolution = (double)INFINITY,
                                        .first = (double)NAN};
    }
    return index < plan->count ? &plan->columns[index] : NULL;
}

void free_column_plan(column_plan *plan) {
    for (; plan->count; plan->count--) {
        free(plan->columns[plan->count - 1].name);
        free(plan->columns[plan->count - 1].example);
    }
    free(plan->columns);
    plan->columns = NULL;
    plan->capacity = plan->rows = 0;
}

bool is_of_kind(slice value, slice kind) {
    value.size = value.size > kind.size && value.data[kind.size] == '.' ? kind.size : value.size;
    return value.size == kind.size && is_same_name(value, kind);
}

void survey_rows(record_reader *records, column_plan *plan, const char *needed,
                 const char *kind_key) {
    line_position start = records->lines->position;
    const pair_list *pairs = &records->pairs;
    problem met_again_later;
    free_column_plan(plan);
    for (size_t i = 0; plan->is_table && i < records->table.names.count; i++) {
        column_for(plan, records->table.names.items[i].key, i);
    }
    while (records_next(records, &met_again_later) == READ_OK) {
        if (!pairs->count || (records->lines->unterminated && plan->rows && !plan->is_table) ||
            (needed && !pairs_find(pairs, slice_of(needed)).data) ||
            (kind_key && !is_of_kind(pairs_find(pairs, slice_of(kind_key)), plan->kind))) {
            continue;
        }
        plan->rows++;
        for (size_t i = 0; i < pairs->count; i++) {
            column *seen = column_for(plan, pairs->items[i].key, i);
            if (seen && seen->last_row < plan->rows) {
                seen->last_row = plan->rows;
                note_value(seen, pairs->items[i].value, plan->is_table);
            }
        }
    }
    lines_seek(records->lines, start);
}
