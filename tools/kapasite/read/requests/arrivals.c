#include "read/requests/arrivals.h"

#include "base/memory.h"
#include "base/show.h"
#include "read/requests/beginning.h"
#include "read/requests/requests.h"

#include <stdlib.h>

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
} arrival_list;

static bool collect(const request *taken, void *context, problem *why) {
    arrival_list *list = context;
    arrival added = {.time = taken->start, .duration = (float)taken->duration};
    if (taken->weight != 1) {
        return FAIL(why, "arrivals need a row for each request, and this one has a count");
    }
    if (list->count == MOST_ARRIVALS) {
        return FAIL(why, "past the limit of 20,000,000 arrivals; the busiest hours will do");
    }
    if (list->sort(taken, list->context, &added.kind)) {
        list->items = reserve(list->items, &list->capacity, list->count + 1, sizeof added);
        list->items[list->count++] = added;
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
    file_hints wanted = *hints;
    wanted.only_arrivals = true;
    *arrivals = (arrival_times){0};
    bool good = read_request_file(path, &wanted, collect, &list, &arrivals->account, why);
    if (good && list.count) {
        put_in_order(&list, arrivals);
    }
    free(list.items);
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
