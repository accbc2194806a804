#include "read/requests/fields.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

enum {
    SWITCHING_PROTOCOLS = 101,
    CLIENT_GAVE_UP = 499 /* nginx's own status, just below those of a server's errors */
};

#define DAY 86400.0
#define LONGEST_PAUSE 7200.0 /* between one line and the next, in a file that is in order */

/* Names as a heading holds them: in lower case, without punctuation or a unit. */
static const struct {
    role role;
    int rank;
    const char *names;
} vocabulary[] = {
    {ROLE_DURATION, RANK_EXACT,
     "requesttime reqtime rt duration latency elapsed elapsedtime responsetime resptime timetaken "
     "took totaltime dur requestduration requestlatency httpduration processingtime eventduration "
     "responselatency"},
    {ROLE_DURATION, RANK_LOOSE, "rtt grpctime"},
    {ROLE_UPSTREAM, RANK_EXACT,
     "upstreamresponsetime upstreamtime urt apptime upstreamservicetime upstreamduration "
     "upstreamlatency originduration originresponseduration integrationlatency"},
    {ROLE_QUEUE, RANK_EXACT, "queuetime upstreamqueuetime queueduration timequeue tw"},
    {ROLE_UNIT, RANK_EXACT, "unit units timeunit durationunit latencyunit"},
    {ROLE_STAMP, RANK_EXACT,
     "start starttime startedat started startutc starttimestamp requeststart begin arrival "
     "arrivaltime arrivedat offset starttimeunixnano receivedat requestreceivedtimestamp"},
    {ROLE_STAMP, RANK_FAIR, "timestamp time ts t datetime when epoch timelocal timeiso8601 msec"},
    {ROLE_END, RANK_EXACT,
     "end endtime endedat finishedat finished completedat endtimestamp requestend endtimeunixnano "
     "stagetimestamp"},
    {ROLE_DATE, RANK_EXACT, "date"},
    {ROLE_FRACTION, RANK_EXACT, "timefraction"},
    {ROLE_REQUEST, RANK_EXACT, "request requestline req"},
    {ROLE_METHOD, RANK_EXACT, "method requestmethod httpmethod httprequestmethod csmethod verb"},
    {ROLE_NAME, RANK_EXACT + 2, "route httproute endpoint handler label spanname"},
    {ROLE_NAME, RANK_EXACT, "requesturi path requestpath urlpath httppath csuristem csuri"},
    {ROLE_NAME, RANK_FAIR,
     "uri url requesturl httpurl httptarget operation operationname requestoperation rpcmethod "
     "grpcmethod"},
    {ROLE_NAME, RANK_LOOSE, "name ingress"},
    {ROLE_STATUS, RANK_EXACT,
     "status statuscode responsecode responsestatus httpstatus httpstatuscode scstatus "
     "httpresponsestatuscode downstreamstatus elbstatuscode"},
    {ROLE_STATUS, RANK_FAIR, "code"},
    {ROLE_STATUS, RANK_LOOSE, "outcome result"},
    {ROLE_GRPC_STATUS, RANK_EXACT,
     "grpccode grpcstatus grpcstatuscode grpcresponsestatus rpcgrpcstatuscode"},
    {ROLE_VERDICT, RANK_EXACT, "success succeeded ok expectedresponse"},
    {ROLE_ERROR, RANK_EXACT,
     "error err errormessage errmessage errortype exception failed iserror haserror exceptioncode"},
    {ROLE_SIDE, RANK_EXACT, "upstreamcluster reporter spankind direction grpccomponent"},
    {ROLE_SIDE, RANK_LOOSE,
     "kind msg message event logger loggername component sourcecontext category itemtype"},
    {ROLE_KIND, RANK_EXACT, "type stage"},
    {ROLE_STREAMING, RANK_EXACT, "grpctype grpcmethodtype"},
    {ROLE_REQUEST_ID, RANK_EXACT, "requestid reqid xrequestid queryid auditid jid"},
    {ROLE_REPLICA, RANK_EXACT,
     "upstreamaddr upstreamaddress upstreamhost serviceaddr dyno replica serviceinstanceid"},
    {ROLE_REPLICA, RANK_FAIR, "pod podname k8spodname"},
    {ROLE_REPLICA, RANK_LOOSE, "instance instanceid"},
    {ROLE_TRACE, RANK_EXACT, "traceid"},
    {ROLE_SPAN, RANK_EXACT, "spanid"},
    {ROLE_SPAN, RANK_LOOSE, "id"},
    {ROLE_PARENT, RANK_EXACT, "parentid parentspanid parentspan traceparentid"},
    {ROLE_COUNT, RANK_EXACT,
     "count counts frequency freq occurrences observations requestcount samplecount numrequests "
     "numberofrequests countofrequests numsamples numberofsamples callcount doccount eventcount "
     "reqcount countofrecords numcalls numberofcalls"},
    {ROLE_COUNT, RANK_LOOSE,
     "requests reqs samples calls hits n cnt num weight share percent percentage probability"},
    {ROLE_RATE, RANK_EXACT, "rate requestrate rps qps tps rpm throughput"},
};

static meaning look_up(const heading *title) {
    meaning found = {.unit = title->time_unit, .period = 1};
    for (size_t i = 0; i < COUNT_OF(vocabulary) && !found.role; i++) {
        if (heading_is(title, vocabulary[i].names)) {
            found.role = vocabulary[i].role;
            found.rank = vocabulary[i].rank;
        }
    }
    found.is_nginx =
        heading_is(title, "requesttime reqtime rt upstreamresponsetime upstreamtime "
                          "urt apptime upstreamheadertime uht upstreamconnecttime uct");
    if (found.role == ROLE_END || heading_is(title, "msec")) {
        found.stamps = STAMP_END;
    } else if (found.role == ROLE_STAMP && found.rank == RANK_EXACT) {
        found.stamps = STAMP_START;
    }
    return found;
}

static bool has_any(const heading *title, const char *parts) {
    slice part;
    for (slice rest = slice_of(parts); rest.size;) {
        slice_split(rest, " ", &part, &rest);
        if (memmem(title->name, strlen(title->name), part.data, part.size)) {
            return true;
        }
    }
    return false;
}

/* The seconds that a rate is for, in "rpm", "req/s", "calls per minute", "sum(rate(x[5m]))",
 * "rate(x[5m]) * 60" or "increase(x[5m])". Any other name gives 0. */
static double period_in(slice name, const heading *title, role named) {
    slice window;
    slice rest;
    problem is_no_time;
    double seconds = 0;
    if (slice_has(name, "quantile(") || slice_has(name, "_sum")) {
        return 0;
    }
    if (slice_has(name, "increase(") && slice_split(name, "[", &window, &rest) &&
        slice_split(rest, "]", &window, &rest)) {
        return parse_seconds(window, &seconds, &is_no_time) ? seconds : 0;
    }
    if (slice_has(name, "rate(") && slice_split(name, "*", &window, &rest)) {
        return parse_number(rest, &seconds, &is_no_time) ? seconds : 0;
    }
    size_t size = strlen(title->name);
    bool is_per = slice_has(name, "/") || (size > 3 && strcmp(title->name + size - 3, "per") == 0);
    if (title->time_unit && is_per && named != ROLE_DURATION && named != ROLE_STAMP) {
        return title->time_unit->size;
    }
    if (size >= 3 && strcmp(title->name + size - 3, "rpm") == 0) {
        return 60;
    }
    return named == ROLE_RATE || slice_has(name, "rate(");
}

meaning meaning_of(slice name) {
    heading whole = heading_of(name);
    meaning found = look_up(&whole);
    const char *dot = slice_last(name, '.');
    if (strstr(whole.name, "header")) {
        return found;
    }
    if (!found.role && dot) {
        heading last = heading_of(slice_after(name, (size_t)(dot - name.data)));
        found = look_up(&last);
        found.rank--;
        found.unit = whole.time_unit;
    }
    double period = period_in(name, &whole, found.role);
    if (period > 0) {
        return (meaning){ROLE_RATE, found.role ? RANK_EXACT : RANK_FAIR, .period = period};
    }
    if (!found.role && has_any(&whole, "latenc duration elapsed responsetime requesttime "
                                       "servicetime timetaken calltime")) {
        found.role = ROLE_DURATION;
        found.rank = RANK_LOOSE;
    }
    return found;
}

bool names_a_statistic(slice name) {
    heading title = heading_of(name);
    return has_any(&title, "avg average mean median p50 p75 p9 percentile quantile");
}

bool names_another_quantity(slice name) {
    heading title = heading_of(name);
    return title.byte_unit || slice_has(name, "%") ||
           has_any(&title, "cpu memory percent pct fraction utili usage queue inflight concurren");
}

bool labels_a_statistic(slice label) {
    heading title = heading_of(label);
    double quantile = 0;
    return heading_is(&title, "count minimum maximum std stdev stddev standarddeviation") ||
           (read_percentile(label, &quantile) && (quantile == 0 || quantile >= 0.25));
}

bool is_untimed(slice text) {
    return text.size == 0 || (text.data[0] == '-' && (text.size == 1 || slice_is(text, "-1")));
}

/* Takes an item of a list, with the unit that follows it. */
static slice take_item(slice *text) {
    slice item = {text->data, 0};
    while (item.size < text->size &&
           (text->data[item.size] != ' ' ||
            (item.size + 1 < text->size && (unsigned char)text->data[item.size + 1] >= 'a'))) {
        item.size++;
    }
    *text = slice_after(*text, item.size);
    item.size -= item.size && item.data[item.size - 1] == ',';
    while (text->size && (text->data[0] == ' ' || text->data[0] == ':')) {
        *text = slice_after(*text, 1);
    }
    return item;
}

bool read_logged_time(slice text, decimal_mark mark, amount *time) {
    bool has_time = false;
    while (text.size) {
        slice item = take_item(&text);
        amount part;
        problem is_no_time;
        slice_skip(&item, "+");  /* HAProxy's mark on a time that was logged early */
        slice_skip(&item, "PT"); /* as Java writes a duration */
        if (item.size == 1 && item.data[0] == '-') {
            continue;
        }
        if (!item.size || item.data[0] > '9' || item.data[0] == '-' ||
            !(read_time_amount(item, mark, &part, &is_no_time) || read_stopwatch(item, &part)) ||
            (has_time && part.unit != time->unit)) {
            return false;
        }
        *time = (amount){part.number + (has_time ? time->number : 0), part.unit};
        has_time = true;
    }
    return has_time;
}

size_t decimals_of(slice number) {
    number = slice_after(number, leading_digits(number));
    return slice_skip(&number, ".") || slice_skip(&number, ",") ? leading_digits(number) : 0;
}

static bool read_offset(slice text, const unit *bare, instant *stamp) {
    double step = pow(10, -(double)decimals_of(text));
    double count = 0;
    if (!bare || take_number(&text, MARK_PROBABLY_COMMA, &count) != NUMBER_OK || text.size) {
        return false;
    }
    *stamp = (instant){count * bare->size, step * bare->size};
    return stamp->seconds <= MOST_SECONDS;
}

static double on_its_day(stamp_reader *clock, double time_of_day) {
    double step = clock->has_begun ? time_of_day - clock->latest : 0;
    double midnights = -round(step / DAY);
    clock->has_leapt |= fabs(step + midnights * DAY) > LONGEST_PAUSE;
    clock->days += clock->has_leapt ? 0 : midnights;
    clock->has_begun = true;
    clock->latest = time_of_day;
    return time_of_day + clock->days * DAY;
}

bool read_stamp(const fields *row, role which, stamp_reader *clock, instant *stamp) {
    slice text = row->of[which];
    instant part;
    if (text.size > 2 && text.data[0] == '[') {
        text = (slice){text.data + 1, text.size - 2};
    }
    if (!text.size || !read_instant(text, &clock->order, stamp)) {
        return text.size && read_offset(text, clock->offset_unit, stamp);
    }
    if (stamp->seconds <= DAY) {
        bool has_date =
            row->of[ROLE_DATE].size && read_instant(row->of[ROLE_DATE], &clock->order, &part);
        stamp->seconds =
            has_date ? stamp->seconds + part.seconds : on_its_day(clock, stamp->seconds);
    }
    if (row->of[ROLE_FRACTION].size && stamp->resolution == 1 &&
        read_offset(row->of[ROLE_FRACTION], clock->fraction_unit, &part)) {
        *stamp = (instant){stamp->seconds + part.seconds, part.resolution};
    }
    return true;
}

/* The path of a whole URL. Anything else comes back as it is. */
static slice without_origin(slice name) {
    slice rest = name;
    if (!slice_skip(&rest, "http://") && !slice_skip(&rest, "https://")) {
        return name;
    }
    const char *slash = memchr(rest.data, '/', rest.size);
    return slash ? slice_after(rest, (size_t)(slash - rest.data)) : slice_of("/");
}

static void read_target(const fields *row, request *found) {
    slice rest;
    if (row->of[ROLE_REQUEST].size &&
        slice_split(row->of[ROLE_REQUEST], " ", &found->method, &rest)) {
        slice_split(rest, " ", &found->name, &rest);
    } else if (row->of[ROLE_REQUEST].size) {
        found->name = found->method;
        found->method = slice_of("");
    }
    found->method = row->of[ROLE_METHOD].size ? row->of[ROLE_METHOD] : found->method;
    found->name = without_origin(row->of[ROLE_NAME].size ? row->of[ROLE_NAME] : found->name);
}

int status_in(slice text) {
    int status = 0;
    size_t digits = take_digits(&text, 3, &status);
    if (digits == 1 && slice_is(text, "xx")) {
        return status * 100;
    }
    bool has_reason = digits == 3 && text.size > 2 && text.data[0] == ' ' && text.data[1] >= 'A';
    return digits && (text.size == 0 || has_reason || slice_is(text, ".0")) ? status : -1;
}

bool is_http_status(int code) {
    static const int highest[] = {0, 101, 208, 308, 431, 530};
    return (code >= 0 && code < 600 && code <= highest[code / 100]) || code == 460 || code == 499;
}

bool is_http_method(slice word) {
    return word.size > 2 && !is_small_letter(word.data[1]) &&
           slice_is_any(word, "GET POST PUT PATCH DELETE HEAD OPTIONS CONNECT");
}

/* The last of these words are gRPC's, for the codes that blame the server. */
static bool says_failure(slice text) {
    return text.size && lower_case(text.data[0]) != 'o' &&
           slice_is_any(text, "false ko no error fail failed failure timeout timedout -1 "
                              "server_error status_code_error canceled cancelled unknown "
                              "deadlineexceeded deadline_exceeded unimplemented internal "
                              "unavailable dataloss data_loss");
}

static bool has_failed(const fields *row, int status, bool is_http) {
    slice verdict = row->of[ROLE_VERDICT];
    slice grpc = row->of[ROLE_GRPC_STATUS];
    slice error = row->of[ROLE_ERROR];
    if (verdict.size) {
        return !slice_is(verdict, "true") && (says_failure(verdict) || slice_is(verdict, "0"));
    }
    if (grpc.size && (says_failure(grpc) || slice_is_any(grpc, "1 2 4 12 13 14 15"))) {
        return true;
    }
    if (status >= 100 || (status == 0 && is_http)) {
        return status == 0 || status >= CLIENT_GAVE_UP;
    }
    double number = 1;
    slice rest = error;
    bool is_zero = error.size && take_number(&rest, MARK_PROBABLY_COMMA, &number) == NUMBER_OK &&
                   number == 0 && rest.size <= 1; /* as "0" or "0.00%" */
    return says_failure(row->of[ROLE_STATUS]) ||
           (error.size && !is_zero &&
            !slice_is_any(error, "false no - ok none null nil <nil> n/a nan"));
}

void read_details(const fields *row, bool is_http, request *found) {
    int status = status_in(row->of[ROLE_STATUS]);
    read_target(row, found);
    found->status = status >= 100 ? (unsigned)status : 0;
    found->failed = has_failed(row, status, is_http);
    found->is_long_lived = status == SWITCHING_PROTOCOLS || slice_is(found->method, "CONNECT") ||
                           slice_is(found->method, "WATCH") ||
                           slice_is_any(row->of[ROLE_STREAMING], "server_stream bidi_stream");

    /* After retries, nginx lists each server that it tried. HAProxy writes <NOSRV> for none. */
    slice replica = row->of[ROLE_REPLICA];
    const char *space = slice_last(replica, ' ');
    replica = slice_after(replica, space ? (size_t)(space - replica.data) + 1 : 0);
    if (!is_untimed(replica) && replica.data[0] != '<') {
        found->replica = replica;
    }
}

call_side side_of(slice value) {
    static const char *const openings[] = {"outbound",    "outgoing",
                                           "http.client", "http_client",
                                           "httpclient",  "System.Net.Http.HttpClient"};
    if (is_untimed(value)) {
        return SIDE_UNKNOWN;
    }
    if (slice_skip(&value, "inbound")) {
        return SIDE_SERVER;
    }
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        if (slice_skip(&value, openings[i])) {
            return SIDE_CLIENT;
        }
    }
    if (!slice_skip(&value, "span_kind_")) {
        slice_skip(&value, "spankind.");
    }
    return slice_is_any(value, "client producer internal source egress dependency dependencies "
                               "AppDependencies PassthroughCluster "
                               "BlackHoleCluster")
               ? SIDE_CLIENT
               : SIDE_SERVER;
}
