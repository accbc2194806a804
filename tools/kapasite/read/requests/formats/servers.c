/* The logs of web servers and frameworks. */
#include "read/requests/format.h"

#define W3C                                                                                        \
    .field_list = "#Fields:", .decimal_unit = "s", .stamps = STAMP_END, .is_http = true,           \
    .cure = "add time-taken to the logged fields"

/* The verdict is the line's message, which stands last unless the line is JSON. */
static omission note_failed_job(void *state, const fields *row, request *found) {
    const char *space = slice_last(row->line, ' ');
    slice last = slice_after(row->line, space ? (size_t)(space - row->line.data) + 1 : 0);
    (void)state;
    found->failed |= slice_is(last, "fail") || slice_is(row->of[ROLE_KIND], "fail");
    return OMIT_NONE;
}

const request_format server_formats[] = {
    {{"access-log", "an access log"},
     .templates = {"$_[$time] \"$request\" $status $number ..."},
     .next_word = 8,
     .is_http = true,
     .cure =
         "add $request_time and $msec to nginx's log_format, %D to Apache's LogFormat, or %(D)s "
         "to gunicorn's access_log_format; if it has one in another form, give --log-format"},
    {{"uwsgi", "a uWSGI log"},
     .templates = {"$_ bytes} [$start_time] $method $uri => generated $number bytes in $duration "
                   "($protocol $status) ..."},
     .is_http = true},
    {{"morgan", "a morgan log"}, /* its formats "tiny", "short" and "dev" */
     .templates = {"$method $uri $status $number - $duration ms",
                   "$_ $method $uri $status $number - $duration ms",
                   "$_ $method $uri HTTP/$version $status $number - $duration ms",
                   "$method $uri $status $duration ms - $number"}},
    {{"rails", "a Rails log"}, .templates = {"${_}Completed $status $_ in $duration ..."}},

    /* The standard's unit is the second, but IIS writes whole milliseconds. */
    {{"w3c", "an IIS log"}, .mark = "#Software: Microsoft", .whole_unit = "ms", W3C},
    {{"w3c", "an IIS log"}, .mark = " sc-win32-status ", .whole_unit = "ms", W3C},
    {{"w3c", "a Tomcat log"}, .mark = "#Software: Apache Tomcat", .whole_unit = "s", W3C},
    {{"w3c", "a W3C log"}, .mark = "#Fields:", W3C},

    {{"ecs", "an Elastic Common Schema log"},
     .signs = "ecs.version event.duration",
     .names = {[ROLE_DURATION] = "event.duration"},
     .whole_unit = "ns"},
    {{"pino", "a pino-http or Fastify log"},
     .signs = "req.url|reqId res.statusCode responseTime",
     .whole_unit = "ms",
     .decimal_unit = "ms"},
    {{"lograge", "a Rails log"},
     .signs = "controller action duration view",
     .whole_unit = "ms",
     .decimal_unit = "ms"},
    {{"sidekiq", "a Sidekiq log"},
     .signs = "jid|ctx.jid elapsed|ctx.elapsed",
     .decimal_unit = "s",
     .stamps = STAMP_END,
     .sift = note_failed_job},
    {.label = {0}},
};
