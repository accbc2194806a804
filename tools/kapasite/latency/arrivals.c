#include "latency/arrivals.h"

#include "base/memory.h"
#include "base/show.h"
#include "latency/requests.h"

#include <stdlib.h>

static bool collect(const request *taken, void *context, problem *why) {
    arrival_times *arrivals = context;
    if (taken->weight != 1) {
        return FAIL(why, "arrivals need a row for each request, and this one has a count");
    }
    if (arrivals->count == MOST_ARRIVALS) {
        return FAIL(why, "past the limit of 20,000,000 arrivals; the busiest hours will do");
    }
    arrivals->times =
        reserve(arrivals->times, &arrivals->capacity, arrivals->count + 1, sizeof(double));
    arrivals->times[arrivals->count++] = taken->start;
    return true;
}

static int earlier_first(const void *one, const void *other) {
    double gap = *(const double *)one - *(const double *)other;
    return (gap > 0) - (gap < 0);
}

bool read_arrival_file(const char *path, const file_hints *hints, arrival_times *arrivals,
                       problem *why) {
    file_hints wanted = *hints;
    wanted.only_arrivals = true;
    *arrivals = (arrival_times){0};
    if (!read_request_file(path, &wanted, collect, arrivals, &arrivals->account, why)) {
        return false;
    }
    qsort(arrivals->times, arrivals->count, sizeof(double), earlier_first);
    for (size_t i = arrivals->count; i-- > 0;) {
        arrivals->times[i] -= arrivals->times[0];
    }
    if (arrivals->account.start_resolution >= 1) {
        account_doubt(&arrivals->account,
                      "its clock steps by %s, so arrivals are spread at random within each step, "
                      "and shorter bursts are lost",
                      show(AS_SECONDS, arrivals->account.start_resolution).text);
    }
    return true;
}

void free_arrivals(arrival_times *arrivals) {
    free(arrivals->times);
    account_free(&arrivals->account);
}
