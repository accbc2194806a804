#include "commands/fit/comparison.h"

#include "base/memory.h"
#include "commands/study/figures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SHOWN_ROUTES = 30
};

/* By kk_statistic. */
static const struct {
    const char *key;
    const char *label; /* NULL unless it is judged and shown */
    uint64_t enough;   /* requests of one operation, for a word about it */
} statistics[] = {{"mean", "mean", 30}, {"p50", "median", 30}, {"p90", NULL, 0}, {"p95", NULL, 0},
                  {"p99", "p99", 100},  {"p999", NULL, 0},     {"max", NULL, 0}};

static int busier_first(const void *first, const void *second) {
    const compared_operation *one = first;
    const compared_operation *other = second;
    if (one->figures.requests != other->figures.requests) {
        return one->figures.requests > other->figures.requests ? -1 : 1;
    }
    return strcmp(one->name, other->name);
}

comparison_list list_comparisons(const kk_service *model, const kk_check *check,
                                 const kk_fit *fit) {
    uint32_t operations = kk_service_count(model, KK_PART_OPERATION);
    comparison_list list = {allocate(operations + 1, sizeof *list.items), 0};
    for (uint32_t id = 0; id <= operations; id++) {
        compared_operation *item = &list.items[list.count];
        item->name = id ? kk_service_name(model, KK_PART_OPERATION, id) : "all requests";
        item->id = id;
        kapasite_status status =
            check ? kk_check_get(check, id, &item->figures, sizeof item->figures)
                  : kk_fit_get_self_check(fit, id, &item->figures, sizeof item->figures);
        list.count += status == KAPASITE_OK || id == 0;
    }
    qsort(list.items + 1, list.count - 1, sizeof *list.items, busier_first);
    return list;
}

static json_t *comparison_record(const compared_operation *compared) {
    const kk_comparison *figures = &compared->figures;
    json_t *record = json_pack("{ss}", "name", compared->name);
    record_set_count(record, "requests", figures->requests);
    record_set_count(record, "slow_failures", figures->slow_failures);
    for (size_t i = 0; i < COUNT_OF(statistics); i++) {
        char path[32];
        const kk_interval *predicted = &figures->predicted[i];
        snprintf(path, sizeof path, "measured_ms.%s", statistics[i].key);
        record_set_real(record, path, 1000 * figures->measured[i]);
        snprintf(path, sizeof path, "predicted_ms.%s", statistics[i].key);
        record_set_real(record, path, 1000 * predicted->mean);
        if (!isnan(predicted->mean)) {
            record_set_interval(record, path, 1000 * predicted->low, 1000 * predicted->high);
        }
        snprintf(path, sizeof path, "error.%s", statistics[i].key);
        record_set_real(record, path, figures->error[i]);
    }
    record_set_real(record, "measured_failed_share", figures->measured_failed_share);
    record_set_real(record, "predicted_failed_share", figures->predicted_failed_share);
    put_intervals_last(record);
    return record;
}

void record_comparisons(json_t *record, json_t *rows, comparison_list list) {
    json_t *operations = json_object();
    for (size_t i = 0; i < list.count; i++) {
        json_t *each = comparison_record(&list.items[i]);
        if (i == 0) {
            json_object_update(record, each);
        } else {
            json_object_set(operations, list.items[i].name, each);
        }
        json_array_append(rows, each);
        json_decref(each);
    }
    json_object_del(record, "name");
    record_set(record, "operations", operations);
}

static shown show_known(quantity kind, double value) {
    return isnan(value) ? (shown){"-"} : show(kind, value);
}

static void add_rows(json_t *table, const compared_operation *compared) {
    const kk_comparison *figures = &compared->figures;
    for (size_t i = 0; i < COUNT_OF(statistics); i++) {
        if (statistics[i].label) {
            json_array_append_new(table,
                                  json_pack("[ssssss]", i ? "" : compared->name,
                                            i ? "" : show(AS_COUNT, (double)figures->requests).text,
                                            statistics[i].label,
                                            show_known(AS_SECONDS, figures->measured[i]).text,
                                            show_known(AS_SECONDS, figures->predicted[i].mean).text,
                                            show_known(AS_GAIN, figures->error[i]).text));
        }
    }
}

void show_comparisons(report *found, comparison_list list) {
    /* One route is all of the traffic, so it is shown once. */
    size_t count = list.count == 2 ? 1 : (size_t)fmin((double)list.count, MOST_SHOWN_ROUTES + 1);
    json_t *table = json_pack("[[ssssss]]", "Operation", "Requests", "Latency", "Measured",
                              "Predicted", "Error");
    for (size_t row = 0; row < count; row++) {
        add_rows(table, &list.items[row]);
    }
    json_array_append_new(found->tables, table);
    for (size_t i = 0; i < COUNT_OF(statistics); i++) {
        if (!statistics[i].label) {
            continue;
        }
        char *title = formatted("Latency by operation: %s", statistics[i].label);
        bar_chart *bars = report_add_bars(found, title, AS_MILLISECONDS, BARS_PAIRED);
        for (size_t row = 0; row < count; row++) {
            bars_add_row(bars, list.items[row].name);
            bars_add(bars, "measured", 1000 * list.items[row].figures.measured[i]);
            bars_add(bars, "predicted", 1000 * list.items[row].figures.predicted[i].mean);
        }
        free(title);
    }
}

uint32_t worst_statistic(const compared_operation *compared) {
    const double *errors = compared->figures.error;
    uint32_t worst = KK_STATISTIC_MEAN;
    for (uint32_t i = 0; i < COUNT_OF(statistics); i++) {
        if (statistics[i].label &&
            (!compared->id || compared->figures.requests >= statistics[i].enough) &&
            fabs(errors[i]) > fabs(errors[worst])) {
            worst = i;
        }
    }
    return worst;
}

double error_worth_saying(const compared_operation *compared) {
    bool has_enough =
        !compared->id || compared->figures.requests >= statistics[KK_STATISTIC_MEAN].enough;
    return has_enough ? fabs(compared->figures.error[worst_statistic(compared)]) : (double)NAN;
}

shown show_error(const kk_comparison *figures, uint32_t statistic) {
    shown made;
    double error = figures->error[statistic];
    snprintf(made.text, sizeof made.text, "%s is %.40s too %s", statistics[statistic].label,
             show(AS_SHARE, fabs(error)).text, error < 0 ? "low" : "high");
    return made;
}
