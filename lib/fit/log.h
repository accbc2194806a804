/* Fits a log as it streams by. A log is in the order in which requests ended, so they wait in a
 * heap of bounded size, which gives them back in order of arrival. */
#ifndef KAPASITE_FIT_LOG_H
#define KAPASITE_FIT_LOG_H

#include "core/names.h"
#include "fit/model.h"
#include "fit/station.h"
#include "fit/traffic.h"

typedef struct kk_logged_route {
    kk_tally served;
    double measured_time;
    kk_tally failures; /* until the end, when the slow ones join `served` */
    double wait_of_failures;
    kk_moments logs; /* of the times that the station left */
    kk_passing passing;
    uint64_t unserved;           /* successes that are known to have used no worker */
    double lines, time_of_lines; /* with those that failed, or are still in the heap */
} kk_logged_route;

/* All zeros, with the arena and the config, is an empty log. */
typedef struct kk_log_fit {
    kapasite_arena *arena;
    const kk_fit_config *config;
    kapasite_names names;
    KAPASITE_LIST(kk_logged_route) routes; /* one for each name */
    kk_ranking pending;
    double latest_arrival;
    uint64_t added, out_of_order;
    kk_moments logs; /* as a route's, of all, less what is usual for each */
    kk_station station;
    kk_traffic_meter traffic;
} kk_log_fit;

bool kk_log_add(kk_log_fit *log, const kk_fit_request *request);

/* Takes in what is pending, and the slow failures. */
bool kk_log_end(kk_log_fit *log);

/* After the end: makes the whole model. */
bool kk_log_make_model(kk_log_fit *log, kk_fitted *model);

#endif
