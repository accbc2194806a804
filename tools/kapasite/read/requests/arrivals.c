#include "read/requests/arrivals.h"

#include "base/memory.h"
#include "base/show.h"
#include "read/requests/queueing.h"
#include "read/requests/requests.h"

#include <kapasite/fit.h>

#include <math.h>
#include <stdlib.h>

#define TOO_MANY "past the limit of 20,000,000 arrivals; the busiest hours will do"

typedef struct arrival {
    double time;
    float duration;
    uint32_t kind;
} arrival;

typedef struct arrival_list {
    arrival_sorter sort;
    void *context;
    arrival *items;
    size_t count, capacity;
    rate_series series; /* of a file that is one, and the account of any file */
    size_t point_capacity;
} arrival_list;

enum {
    ENOUGH_FOR_THE_BEGINNING = 1 << 16
};

static double beginning_of(const void *requests, size_t count, request_at at) {
    kk_fit *fit = new_measuring_fit();
    for (size_t i = 0; i < count && i < ENOUGH_FOR_THE_BEGINNING; i++) {
        timed_request each = at(requests, i);
        kk_fit_request added = {.struct_size = sizeof added,
                                .start = each.start,
                                .duration = isnan(each.duration) ? 0 : each.duration};
        kk_fit_add_request(fit, &added);
    }
    kk_fit_summary summary;
    if (kk_fit_finish(fit, &summary, sizeof summary) != KAPASITE_OK) {
        out_of_memory();
    }
    kk_fit_destroy(fit);
    return summary.requests ? summary.start : -(double)INFINITY;
}

size_t count_before_beginning(const void *requests, size_t count, request_at at,
                              file_account *account) {
    double beginning = beginning_of(requests, count, at);
    size_t early = 0;
    while (at(requests, early).start < beginning) {
        early++;
    }
    if (early) {
        account_doubt(account, "left out %s from up to %s before the log began",
                      show_counted((double)early, "request").text,
                      show(AS_SECONDS, beginning - at(requests, 0).start).text);
    }
    return early;
}

static bool add_arrival(arrival_list *list, const request *taken, problem *why) {
    arrival added = {.time = taken->start, .duration = (float)taken->duration};
    if (list->count == MOST_ARRIVALS) {
        return FAIL(why, TOO_MANY);
    }
    if (list->sort(taken, list->context, &added.kind)) {
        list->items = reserve(list->items, &list->capacity, list->count + 1, sizeof added);
        list->items[list->count++] = added;
    }
    return true;
}

static bool collect(const request *taken, void *context, problem *why) {
    arrival_list *list = context;
    rate_series *series = &list->series;
    if (!series->account.series) {
        return list->sort ? add_arrival(list, taken, why)
                          : FAIL(why, "this has a row for each request, so give it as 'arrivals'; "
                                      "for a series, add --count-column or --rate-column");
    }
    series->points =
        reserve(series->points, &list->point_capacity, series->count + 1, sizeof(rate_point));
    series->points[series->count++] = (rate_point){taken->start, taken->weight};
    return series->count <= MOST_ARRIVALS || FAIL(why, "past the limit of 20,000,000 rows");
}

/* For numbers, and for points, which start with their time. */
static int in_order_of_time(const void *one, const void *other) {
    double gap = *(const double *)one - *(const double *)other;
    return (gap > 0) - (gap < 0);
}

size_t merge_rate_points(rate_point *points, size_t count) {
    size_t kept = 0;
    if (count) {
        qsort(points, count, sizeof *points, in_order_of_time);
    }
    for (size_t i = 0; i < count; i++) {
        if (kept && points[kept - 1].time == points[i].time) {
            points[kept - 1].rate += points[i].rate;
        } else {
            points[kept++] = points[i];
        }
    }
    return kept;
}

static double median_step(const rate_series *series) {
    double *steps = allocate(series->count, sizeof *steps);
    for (size_t i = 1; i < series->count; i++) {
        steps[i - 1] = series->points[i].time - series->points[i - 1].time;
    }
    qsort(steps, series->count - 1, sizeof *steps, in_order_of_time);
    double median = steps[(series->count - 2) / 2];
    free(steps);
    return median;
}

/* Each count becomes a level that lasts until the next row. A step that has no row had no request,
 * which is how a database's GROUP BY and CloudWatch both write it. */
static void level_counts(rate_series *series) {
    double step = median_step(series);
    rate_point *levels = allocate(4 * series->count, sizeof *levels);
    size_t count = 0;
    for (size_t i = 0; i < series->count; i++) {
        rate_point row = series->points[i];
        double next = i + 1 < series->count ? series->points[i + 1].time : row.time + step;
        double end = next - row.time < 1.5 * step ? next : row.time + step;
        levels[count++] = (rate_point){row.time, row.rate / (end - row.time)};
        levels[count++] = (rate_point){end, row.rate / (end - row.time)};
        if (end < next) {
            levels[count++] = (rate_point){end, 0};
            levels[count++] = (rate_point){next, 0};
        }
    }
    free(series->points);
    series->points = levels;
    series->count = count;
}

/* Makes the rows that were read into points, and counts their requests. */
static bool finish_series(rate_series *series, const char *path, problem *why) {
    bool is_curve = series->account.series == SERIES_OF_POINTS;
    for (size_t i = 1; i < series->count; i++) {
        is_curve &= series->points[i].time >= series->points[i - 1].time;
    }
    series->count = is_curve ? series->count : merge_rate_points(series->points, series->count);
    if (series->points[0].time == series->points[series->count - 1].time) {
        return FAIL(why, "%s: it has only one moment, and a series needs two or more", path);
    }
    if (series->account.series == SERIES_OF_COUNTS) {
        level_counts(series);
    }
    series->account.requests = 0;
    for (rate_point *point = series->points + series->count; point-- > series->points;) {
        if (point > series->points) {
            series->account.requests +=
                (point->time - point[-1].time) * (point->rate + point[-1].rate) / 2;
        }
        point->time -= series->points->time;
    }
    return true;
}

static bool read_file(const char *path, file_hints hints, arrival_list *list, problem *why) {
    hints.use = list->sort ? FOR_ARRIVALS : FOR_RATE;
    return read_request_file(path, &hints, collect, list, &list->series.account, why) &&
           (!list->series.account.series || finish_series(&list->series, path, why));
}

bool read_rate_file(const char *path, const file_hints *hints, rate_series *series, problem *why) {
    arrival_list list = {0};
    bool is_read = read_file(path, *hints, &list, why);
    *series = list.series;
    return is_read;
}

void free_rate_series(rate_series *series) {
    free(series->points);
    account_free(&series->account);
}

/* Gives each stretch its own number of requests, at random moments that follow its slope. */
static bool spread_series(arrival_list *list, const char *path, problem *why) {
    const rate_series *series = &list->series;
    double due = 0.5;
    uint64_t made = 0;
    if (series->account.requests > MOST_ARRIVALS) {
        return FAIL(why, "%s: " TOO_MANY ", or give it as a 'rate'", path);
    }
    for (size_t i = 0; i + 1 < series->count; i++) {
        const rate_point *from = &series->points[i];
        double length = from[1].time - from->time;
        double low = from->rate;
        double high = from[1].rate;
        for (due += length * (low + high) / 2; (double)made + 1 <= due; made++) {
            double share = scatter(made);
            double rate = sqrt(low * low + share * (high * high - low * low));
            request spread = blank_request();
            spread.start =
                from->time + length * (low + rate > 0 ? share * (low + high) / (low + rate) : 0);
            if (!add_arrival(list, &spread, why)) {
                return false;
            }
        }
    }
    return true;
}

static int earlier_first(const void *one, const void *other) {
    const arrival *first = one;
    const arrival *second = other;
    return first->time != second->time
               ? (first->time > second->time ? 1 : -1)
               : (first->kind > second->kind) - (first->kind < second->kind);
}

static timed_request arrival_at(const void *items, size_t place) {
    const arrival *found = (const arrival *)items + place;
    return (timed_request){found->time, (double)found->duration};
}

static void put_in_order(arrival_list *list, arrival_times *arrivals) {
    qsort(list->items, list->count, sizeof *list->items, earlier_first);
    size_t early = count_before_beginning(list->items, list->count, arrival_at, &arrivals->account);
    const arrival *kept = list->items + early;
    arrivals->count = list->count - early;
    arrivals->times = allocate(arrivals->count, sizeof *arrivals->times);
    arrivals->kinds = allocate(arrivals->count, sizeof *arrivals->kinds);
    for (size_t i = 0; i < arrivals->count; i++) {
        arrivals->times[i] = kept[i].time - kept[0].time;
        arrivals->kinds[i] = kept[i].kind;
    }
}

bool read_arrival_file(const char *path, const file_hints *hints, arrival_sorter sort,
                       void *context, arrival_times *arrivals, problem *why) {
    arrival_list list = {.sort = sort, .context = context};
    bool good = read_file(path, *hints, &list, why) && spread_series(&list, path, why);
    *arrivals = (arrival_times){.account = list.series.account};
    if (good && list.count) {
        put_in_order(&list, arrivals);
    }
    free(list.items);
    free(list.series.points);
    if (arrivals->account.start_resolution >= 1) {
        account_doubt(&arrivals->account,
                      "its clock steps by %s, so arrivals are spread at random within each step, "
                      "and shorter bursts are lost",
                      show(AS_SECONDS, arrivals->account.start_resolution).text);
    }
    return good;
}

void free_arrivals(arrival_times *arrivals) {
    free(arrivals->kinds);
    free(arrivals->times);
    account_free(&arrivals->account);
}
