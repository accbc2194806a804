#include "read/requests/beginning.h"

#include "base/memory.h"
#include "base/show.h"

#include <kapasite/fit.h>

#include <math.h>

static double beginning_of(const void *requests, size_t count, request_at at) {
    kk_fit *fit = NULL;
    kk_fit_create(NULL, &fit);
    for (size_t i = 0; i < count && i < KK_FIT_REORDER_DEPTH; i++) {
        timed_request each = at(requests, i);
        kk_fit_request added = {.struct_size = sizeof added,
                                .start = each.start,
                                .duration = isnan(each.duration) ? 0 : each.duration};
        kk_fit_add_request(or_exit(fit), &added);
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
