#include "read/requests/logs/formats.h"

#define NGINX_CURE "add $request_time and $msec to nginx's log_format"
#define APACHE_CURE "add %D to Apache's LogFormat"
#define GUNICORN_CURE "add %(D)s to gunicorn's access_log_format"

/* Most begin with $_, which also passes over what syslog or a container's runtime puts first. */
const log_format templated_formats[] = {
    {{"nginx-ingress", "an ingress-nginx log"},
     "$_ [$time_local] \"$request\" $status $number \"$_\" \"$_\" $number $request_time [$_] [$_] "
     "$upstream_addr $upstream_response_length $upstream_response_time ...",
     .unit = "s",
     .stamps = STAMP_END,
     .codes = CODES_HTTP},
    {{"nginx-ingress", "an ingress-nginx log"},
     "$_ [$time_local] \"$request\" $status $number \"$_\" \"$_\" $number $request_time [$_] "
     "$upstream_addr $upstream_response_length $upstream_response_time ...",
     .unit = "s",
     .stamps = STAMP_END,
     .codes = CODES_HTTP},
    {{"envoy", "an Envoy log"},
     "$_[$start_time] \"$request\" $status $flags $number $number $duration "
     "$upstream_service_time \"$_",
     .unit = "ms",
     .codes = CODES_HTTP},
    {{"envoy", "an Envoy log"}, /* as Istio sets it up */
     "$_[$start_time] \"$request\" $status $flags $_\" $number $number $duration "
     "$upstream_service_time \"$_\" \"$_\" \"$_\" \"$_\" \"$_",
     .unit = "ms",
     .codes = CODES_HTTP},
    {{"access-log", "an access log"},
     "$_[$time] \"$request\" $status $number ...",
     .codes = CODES_HTTP,
     .next_word = 8,
     .cure = NGINX_CURE ", " APACHE_CURE ", or " GUNICORN_CURE
                        "; if it has one in another form, give --log-format"},
    {{"haproxy", "an HAProxy log"},
     "$_[$start_time] $frontend $backend $Tq/$Tw/$Tc/$upstream_time/$total_time $status $number "
     "$_ \"$request",
     .unit = "ms",
     .codes = CODES_HTTP},
    {{"haproxy", "an HAProxy log"}, /* of TCP connections */
     "$_[$start_time] $frontend $backend $Tw/$Tc/$total_time $number $flags $number/$number/$_",
     .unit = "ms"},
    {{"aws-alb", "an AWS load balancer's log"},
     "$_ $time $balancer $client $target ${processing_time:2} $status $target_code $number $number "
     "\"$request\" ...",
     .unit = "s",
     .stamps = STAMP_END,
     .codes = CODES_HTTP},
    {{"aws-alb", "an AWS load balancer's log"}, /* the classic one */
     "$time $balancer $client $target ${processing_time:2} $status $target_code $number $number "
     "\"$request\" ...",
     .unit = "s",
     .stamps = STAMP_START,
     .codes = CODES_HTTP},
    {{"uwsgi", "a uWSGI log"},
     "$_ bytes} [$start_time] $method $uri => generated $number bytes in $duration ($protocol "
     "$status) ...",
     .codes = CODES_HTTP},
    {{"gatling", "Gatling's log"}, "REQUEST\t$_\t$name\t$start\t$end\t$success ...", .unit = "ms"},
    {{"pgbench", "pgbench's log"},
     "$number $number $elapsed $number $end_time $time_fraction_us ...",
     .unit = "us",
     .is_all_numbers = true},
    {.format = {NULL, NULL}},
};

const log_format keyed_formats[] = {
    {{"k6", "k6's JSON"},
     .signs = "metric type data.time data.value",
     .duration = "data.value",
     .unit = "ms",
     .stamps = STAMP_END,
     .codes = CODES_HTTP,
     .kind_key = "metric"},
    {{"vegeta", "vegeta's JSON"},
     .signs = "code timestamp latency bytes_out bytes_in",
     .duration = "latency",
     .unit = "ns",
     .stamps = STAMP_START,
     .codes = CODES_HTTP},
    {{"caddy", "a Caddy log"},
     .signs = "logger request.uri duration",
     .duration = "duration",
     .unit = "s",
     .stamps = STAMP_END,
     .kind_key = "logger",
     .kind = "http.log.access"},
    {{"caddy", "a Caddy log"}, /* for the console, or with the logger's name taken out */
     .signs = "request.uri request.proto duration size status",
     .duration = "duration",
     .unit = "s",
     .stamps = STAMP_END},
    {{"envoy", "an Envoy log"},
     .signs = "response_flags duration",
     .duration = "duration",
     .unit = "ms",
     .codes = CODES_HTTP},
    {{"traefik", "a Traefik log"},
     .signs = "DownstreamStatus Duration",
     .duration = "Duration",
     .unit = "ns"},
    {{"ecs", "an Elastic Common Schema log"},
     .signs = "ecs.version event.duration",
     .duration = "event.duration",
     .unit = "ns"},
    {{"heroku", "Heroku's router log"}, .signs = "dyno connect service", .duration = "service"},
    {{"pino", "a pino-http log"},
     .signs = "req.url res.statusCode responseTime",
     .duration = "responseTime",
     .unit = "ms"},
    {{"lograge", "a Rails log"},
     .signs = "controller action duration view",
     .duration = "duration",
     .unit = "ms"},
    {.format = {NULL, NULL}},
};

const log_format nginx_format = {{"nginx", "an nginx log"},
                                 .unit = "s",
                                 .stamps = STAMP_END,
                                 .codes = CODES_HTTP,
                                 .cure = NGINX_CURE};
const log_format apache_format = {
    {"apache", "an Apache log"}, .codes = CODES_HTTP, .cure = APACHE_CURE};
const log_format gunicorn_format = {{"gunicorn", "a gunicorn log"},
                                    .stamps = STAMP_END,
                                    .codes = CODES_HTTP,
                                    .cure = GUNICORN_CURE};
const log_format w3c_format = {{"w3c", "an IIS or W3C log"},
                               .stamps = STAMP_END,
                               .codes = CODES_HTTP,
                               .cure = "add time-taken to the logged fields"};
const log_format json_format = {{"json-lines", "JSON lines"},
                                .cure = "log one under a key such as duration_ms"};
const log_format key_value_format = {{"key-value", "key=value lines"},
                                     .cure = "log one under a key such as duration_ms"};

bool has_signs(const log_format *format, const pair_list *pairs) {
    slice sign;
    for (slice rest = slice_of(format->signs); rest.size;) {
        slice_split(rest, " ", &sign, &rest);
        if (!pairs_find(pairs, sign).data) {
            return false;
        }
    }
    return true;
}

#define K6_HTTP "http_req_duration"
#define K6_GRPC "grpc_req_duration"

const char *k6_metric(slice start, const char *wanted) {
    if (wanted) {
        return wanted;
    }
    return slice_has(start, K6_GRPC) && !slice_has(start, K6_HTTP) ? K6_GRPC : K6_HTTP;
}

bool omit_k6_metric(request_sink *sink, slice metric) {
    file_account *account = sink->account;
    if (!sink->hints->column && (slice_is(metric, K6_GRPC) || slice_is(metric, K6_HTTP))) {
        account_doubt(account, "left out its %.*s; to read that instead, add --column %.*s",
                      EXCERPT(metric), EXCERPT(metric));
    }
    return sink_omit(sink, OMIT_OTHER_METRIC);
}
