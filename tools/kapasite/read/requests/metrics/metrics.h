/* What Prometheus's metrics say of requests. One histogram or summary is read, over all of its
 * labels, or over those that the user names, as in --column 'http_seconds{handler="/cart"}'.
 *
 * As a file of times or of a rate, they are one more format. This is for a fit, which wants each
 * route by itself, and what happened between the first scrape and the last. */
#ifndef COMMAND_READ_REQUESTS_METRICS_METRICS_H
#define COMMAND_READ_REQUESTS_METRICS_METRICS_H

#include "read/requests/histogram.h"
#include "read/requests/metrics/store.h"

typedef struct route_metrics {
    char *name; /* "GET /cart" or "/cart", as the labels have it; empty if they have none */

    /* In seconds, in order of time, with the bounds that all of the route's series share. The total
     * may be 0, and so is the mean if the file has no sum. histogram_times() draws from them. */
    histogram succeeded, failed;

    /* Of all its requests, from a range query. Each rate is the mean of the step that ends at its
     * time, in seconds since 1970. Scrapes give no points: divide by the duration. */
    rate_point *rates;
    size_t rate_count;
} route_metrics;

typedef struct service_metrics {
    route_metrics *routes; /* those with any request, by name */
    size_t route_count;
    double duration; /* that the counts cover; NAN for one scrape, or scrapes with no timestamps */
    size_t scrapes;  /* 1 means that the counts are all since the processes started */
    size_t replicas; /* the pods or instances that had requests; 0 if no label names them */
    file_account account; /* with the brackets of all routes together */
} service_metrics;

/* Once, after the last metrics_add(). The result must be freed whether or not it succeeds. */
bool metrics_finish(metric_store *store, service_metrics *found, problem *why);
void free_service_metrics(service_metrics *found);

#endif
