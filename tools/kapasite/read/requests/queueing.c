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

kapasite_status add_to_fit(kk_fit *fit, const request *taken, const file_account *account) {
    char route[4 * KK_FIT_MAX_NAME];
    size_t size = 0;
    if (taken->method.size && taken->name.size && taken->method.size < KK_FIT_MAX_NAME) {
        size = taken->method.size;
        memcpy(route, taken->method.data, size);
        route[size++] = ' ';
    }
    size_t kept = taken->name.size < sizeof route - size ? taken->name.size : sizeof route - size;
    memcpy(route + size, taken->name.data, kept);
    kk_fit_request added = {
        .struct_size = sizeof added,
        .flags = (taken->failed ? KK_FIT_INPUT_FAILED : 0u) |
                 (taken->is_proxys_own ? KK_FIT_INPUT_NO_WORKER : 0u) |
                 (isnan(taken->start) ? KK_FIT_INPUT_NO_START : 0u) |
                 (account->start_resolution > EXACT_CLOCK ? KK_FIT_INPUT_ROUGH_START : 0u),
        .start = taken->start,
        .duration = taken->duration,
        .route = {route, size + kept}};
    return kk_fit_add_request(fit, &added);
}

void watch_request(queue_watch *watch, const request *taken, const file_account *account) {
    if (isnan(taken->start) || taken->weight != 1 ||
        (watch->seen++ >= WATCHED_WHOLE && watch->seen / STRETCH % ONE_STRETCH_IN != 0)) {
        return;
    }
    if (!watch->fit && kk_fit_create(NULL, &watch->fit) != KAPASITE_OK) {
        out_of_memory();
    }
    add_to_fit(watch->fit, taken, account);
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
