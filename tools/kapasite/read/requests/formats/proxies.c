/* The logs of proxies and load balancers. Most templates begin with $_, which also passes over what
 * syslog or a container's runtime puts first. */
#include "read/requests/format.h"

#include <math.h>
#include <string.h>

#define INGRESS_START                                                                              \
    "$_ [$time_local] \"$request\" $status $number \"$_\" \"$_\" $number $request_time [$_] "
#define INGRESS_END "$upstream_addr $upstream_response_length $upstream_response_time ..."
#define ENVOY_START "$_[$start_time] \"$request\" $status $flags "
#define ENVOY_END                                                                                  \
    "$number $number $duration $upstream_service_time \"$_\" \"$_\" \"$_\" \"$_\" "                \
    "\"$upstream_host\""
#define HAPROXY_START "$_[$start_time] $frontend $backend/$replica "
#define BALANCER_END                                                                               \
    "$balancer $client $upstream_addr ${processing_time:2} $status $target_code $number $number "  \
    "\"$request\" ..."

/* When a target never answers, AWS writes -1 for the times. A later field has the request's start.
 */
static omission time_failure(void *state, const fields *row, request *found) {
    slice request_line = row->of[ROLE_REQUEST];
    instant start;
    (void)state;
    if (isnan(found->duration) && found->status >= 460) {
        slice rest = slice_after(row->line,
                                 (size_t)(request_line.data - row->line.data) + request_line.size);
        if (read_instant(find_timestamp(rest), &(date_order){0}, &start) &&
            start.seconds <= found->start) {
            found->duration = round((found->start - start.seconds) * 1e6) / 1e6;
        }
    }
    found->failed |= found->status == 460; /* the client gave up */
    return OMIT_NONE;
}

/* A response that the server broke off keeps its 200. The fourth word after the status says who
 * ended the session. */
static omission note_broken_response(void *state, const fields *row, request *found) {
    slice status = row->of[ROLE_STATUS];
    (void)state;
    if (status.data) {
        slice word = slice_of("");
        slice rest = slice_after(row->line, (size_t)(status.data - row->line.data));
        for (int i = 0; i <= 4; i++) {
            slice_split(rest, " ", &word, &rest);
        }
        found->failed |= word.size == 4 && word.data[0] && strchr("SsDKRI", word.data[0]);
    }
    return OMIT_NONE;
}

const request_format proxy_formats[] = {
    {{"nginx-ingress", "an ingress-nginx log"},
     .templates = {INGRESS_START "[$_] " INGRESS_END, INGRESS_START INGRESS_END},
     .decimal_unit = "s",
     .stamps = STAMP_END,
     .is_http = true},
    {{"envoy", "an Envoy log"},
     .templates = {ENVOY_START "$_\" " ENVOY_END " $upstream_cluster ...", /* as Istio sets it up */
                   ENVOY_START "$_\" " ENVOY_END, ENVOY_START ENVOY_END " ..."},
     .whole_unit = "ms",
     .is_http = true},
    {{"envoy", "an Envoy log"},
     .signs = "response_flags duration",
     .whole_unit = "ms",
     .is_http = true},
    {{"haproxy", "an HAProxy log"},
     .templates = {HAPROXY_START
                   "$Tq/$Tw/$Tc/$upstream_time/$total_time $status $number $_ \"$request",
                   HAPROXY_START "$Tw/$Tc/$total_time $number $flags $number/$number/$_"},
     .whole_unit = "ms",
     .is_http = true,
     .sift = note_broken_response},
    {{"aws-alb", "an AWS load balancer's log"},
     .templates = {"$_ $end_time " BALANCER_END},
     .decimal_unit = "s",
     .is_http = true,
     .sift = time_failure},
    {{"aws-alb", "a classic AWS load balancer's log"},
     .templates = {"$start_time " BALANCER_END},
     .decimal_unit = "s",
     .is_http = true},
    {{"squid", "a Squid log"},
     .templates = {"$end_time $elapsed $client $cache/$status $number $method $url ..."},
     .whole_unit = "ms",
     .is_http = true},
    {{"caddy", "a Caddy log"},
     .signs = "logger request.uri duration",
     .names = {[ROLE_KIND] = "logger"},
     .kinds = "http.log.access",
     .decimal_unit = "s",
     .stamps = STAMP_END,
     .is_http = true},
    {{"caddy", "a Caddy log"}, /* for the console, or with the logger's name taken out */
     .signs = "request.uri request.proto duration size status",
     .decimal_unit = "s",
     .stamps = STAMP_END,
     .is_http = true},
    {{"traefik", "a Traefik log"},
     .signs = "DownstreamStatus Duration",
     .whole_unit = "ns",
     .is_http = true},
    {{"heroku", "Heroku's router log"},
     .signs = "dyno connect service",
     .names = {[ROLE_DURATION] = "service"}},
    {{"kong", "a Kong log"},
     .signs = "latencies.request latencies.kong",
     .names = {[ROLE_DURATION] = "latencies.request", [ROLE_UPSTREAM] = "latencies.proxy"},
     .whole_unit = "ms"},
    {{"cloudflare", "a Cloudflare log"},
     .signs = "EdgeStartTimestamp EdgeEndTimestamp",
     .names = {[ROLE_STAMP] = "EdgeStartTimestamp",
               [ROLE_END] = "EdgeEndTimestamp",
               [ROLE_METHOD] = "ClientRequestMethod",
               [ROLE_NAME] = "ClientRequestURI",
               [ROLE_STATUS] = "EdgeResponseStatus",
               [ROLE_REPLICA] = "OriginIP"}},
    {.label = {0}},
};
