#include "read/requests/queueing.h"

#include "base/memory.h"
#include "base/show.h"

#include <math.h>
#include <string.h>

/* The test needs unbroken stretches, but not all of a long file. */
enum {
    WATCHED_WHOLE = 100000,
    STRETCH = 20000,
    ONE_STRETCH_IN = 10
};

#define EXACT_CLOCK 0.0011

kk_fit *new_measuring_fit(void) {
    kk_fit *fit = NULL;
    kk_fit_create(&(kk_fit_config){.struct_size = sizeof(kk_fit_config),
                                   .flags = KK_FIT_KEEP_WAITS | KK_FIT_UNCHECKED},
                  &fit);
    return or_exit(fit);
}

kk_fit_request as_fit_request(const request *taken, const file_account *account,
                              route_bytes *buffer) {
    char *route = buffer->bytes;
    size_t size = 0;
    if (taken->method.size && taken->name.size && taken->method.size < KK_FIT_MAX_NAME) {
        size = taken->method.size;
        memcpy(route, taken->method.data, size);
        route[size++] = ' ';
    }
    size_t kept =
        taken->name.size < sizeof *buffer - size ? taken->name.size : sizeof *buffer - size;
    memcpy(route + size, taken->name.data, kept);
    kk_fit_request added = {
        .struct_size = sizeof added,
        .flags = (taken->failed ? KK_FIT_INPUT_FAILED : 0u) |
                 (taken->is_proxys_own ? KK_FIT_INPUT_NO_WORKER : 0u) |
                 (isnan(taken->start) ? KK_FIT_INPUT_NO_START : 0u) |
                 (account->start_resolution > EXACT_CLOCK ? KK_FIT_INPUT_ROUGH_START : 0u),
        .start = taken->start,
        .duration = taken->duration,
        .route = {route, size + kept},
        .replica = {taken->replica.data, taken->replica.size}};
    return added;
}

void watch_request(queue_watch *watch, const request *taken, const file_account *account) {
    if (isnan(taken->start) || taken->weight != 1 ||
        (watch->seen++ >= WATCHED_WHOLE && watch->seen / STRETCH % ONE_STRETCH_IN != 0)) {
        return;
    }
    watch->fit = watch->fit ? watch->fit : new_measuring_fit();
    route_bytes route;
    kk_fit_request added = as_fit_request(taken, account, &route);
    kk_fit_add_request(watch->fit, &added);
}

void end_watch(queue_watch *watch, file_account *account) {
    kk_fit_summary summary;
    kk_fit_pool pool;
    if (kk_fit_finish(watch->fit, &summary, sizeof summary) == KAPASITE_OK &&
        kk_fit_get_pool(watch->fit, 1, &pool, sizeof pool) == KAPASITE_OK &&
        (pool.flags & KK_FIT_POOL_QUEUED)) {
        account_doubt(account,
                      "its times rise with the requests in flight, from %s among few to %s among "
                      "many, so they include queueing and would call for too many workers; measure "
                      "at light load, or take the wait out with 'kapasite service fit --workers N'",
                      show(AS_SECONDS, pool.quiet_mean).text,
                      show(AS_SECONDS, pool.crowded_mean).text);
    }
    kk_fit_destroy(watch->fit);
}
