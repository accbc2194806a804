#include "read/requests/spans/draft.h"

#include "base/memory.h"
#include "base/number.h"
#include "read/requests/request.h"
#include "read/text/timestamp.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_SERVER_ERROR = 500
};

void draft_set(span_draft *draft, span_field field, slice value) {
    draft->sizes[field] = value.size < MOST_FIELD_BYTES ? value.size : MOST_FIELD_BYTES;
    memcpy(draft->bytes[field], value.data, draft->sizes[field]);
    draft->present |= UINT64_C(1) << field;
}

#define ATTRIBUTE(key, field)                                                                      \
    { {key, sizeof(key) - 1}, field }

span_field field_of_attribute(slice key) {
    static const struct {
        slice key;
        span_field field;
    } attributes[] = {
        ATTRIBUTE("http.request.method", FIELD_METHOD),
        ATTRIBUTE("http.method", FIELD_METHOD),
        ATTRIBUTE("http.route", FIELD_ROUTE),
        ATTRIBUTE("url.path", FIELD_PATH),
        ATTRIBUTE("http.target", FIELD_PATH),
        ATTRIBUTE("http.path", FIELD_PATH),
        ATTRIBUTE("url.full", FIELD_URL),
        ATTRIBUTE("http.url", FIELD_URL),
        ATTRIBUTE("http.response.status_code", FIELD_HTTP_STATUS),
        ATTRIBUTE("http.status_code", FIELD_HTTP_STATUS),
        ATTRIBUTE("server.address", FIELD_ADDRESS),
        ATTRIBUTE("net.peer.name", FIELD_ADDRESS),
        ATTRIBUTE("peer.hostname", FIELD_ADDRESS),
        ATTRIBUTE("server.port", FIELD_PORT),
        ATTRIBUTE("net.peer.port", FIELD_PORT),
        ATTRIBUTE("peer.service", FIELD_PEER),
        ATTRIBUTE("service.peer.name", FIELD_PEER),
        ATTRIBUTE("db.system.name", FIELD_DATABASE),
        ATTRIBUTE("db.system", FIELD_DATABASE),
        ATTRIBUTE("db.type", FIELD_DATABASE),
        ATTRIBUTE("messaging.system", FIELD_DATABASE),
        ATTRIBUTE("db.query.text", FIELD_QUERY),
        ATTRIBUTE("db.statement", FIELD_QUERY),
        ATTRIBUTE("sql.query", FIELD_QUERY),
        ATTRIBUTE("redis.raw_command", FIELD_QUERY),
        ATTRIBUTE("redis.key", FIELD_CACHE_KEY),
        ATTRIBUTE("db.redis.key", FIELD_CACHE_KEY),
        ATTRIBUTE("cache.key", FIELD_CACHE_KEY),
        ATTRIBUTE("db.operation.name", FIELD_VERB),
        ATTRIBUTE("db.operation", FIELD_VERB),
        ATTRIBUTE("w3c.tracestate", FIELD_TRACE_STATE),
        ATTRIBUTE("sampler.type", FIELD_SAMPLER),
        ATTRIBUTE("sampler.param", FIELD_SAMPLED_SHARE),
        ATTRIBUTE("SampleRate", FIELD_SAMPLED_ONE_IN),
        ATTRIBUTE("service.namespace", FIELD_OWN_NAMESPACE),
        ATTRIBUTE("k8s.pod.name", FIELD_OWN_POD),
        ATTRIBUTE("service.instance.id", FIELD_OWN_INSTANCE),
        ATTRIBUTE("host.name", FIELD_OWN_HOST),
        ATTRIBUTE("hostname", FIELD_OWN_HOST),
        ATTRIBUTE("span.kind", FIELD_KIND),
        ATTRIBUTE("otel.status_code", FIELD_STATUS),
        ATTRIBUTE("error", FIELD_ERROR),
    };
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        if (attributes[i].key.size == key.size && slice_equals(attributes[i].key, key)) {
            return attributes[i].field;
        }
    }
    return FIELD_NONE;
}

uint64_t hash_of_id(slice id) {
    if (id.size && id.data[id.size - 1] == '=') {
        return slice_equals(id, slice_of("AAAAAAAAAAA=")) ? 0 : slice_hash(id, 0); /* base64 */
    }
    char digits[MOST_FIELD_BYTES];
    slice_skip(&id, "0x");
    while (id.size && id.data[0] == '0') {
        id = slice_after(id, 1);
    }
    for (size_t i = 0; i < id.size; i++) {
        digits[i] = lower_case(id.data[i]);
    }
    return id.size ? slice_hash((slice){digits, id.size}, 0) : 0;
}

static uint32_t kind_of(const span_draft *draft) {
    static const char *const names[] = {
        [KK_SPAN_INTERNAL] = "internal", [KK_SPAN_SERVER] = "server",
        [KK_SPAN_CLIENT] = "client",     [KK_SPAN_PRODUCER] = "producer",
        [KK_SPAN_CONSUMER] = "consumer",
    };
    if (draft_has(draft, FIELD_PREDECESSOR) && !draft_has(draft, FIELD_PARENT)) {
        return KK_SPAN_CONSUMER;
    }
    slice text = draft_text(draft, FIELD_KIND);
    slice_skip(&text, "span_kind_");
    slice_skip(&text, "spankind.");
    for (uint32_t kind = KK_SPAN_INTERNAL; kind < COUNT_OF(names); kind++) {
        if (text.size == 1 ? text.data[0] == '0' + (int)kind : slice_is(text, names[kind])) {
            return kind;
        }
    }
    return draft_has(draft, FIELD_ROUTE) ? KK_SPAN_SERVER : KK_SPAN_UNKNOWN;
}

/* A double cannot hold nanoseconds since 1970, so whole numbers are kept whole. */
static bool read_ticks(const span_draft *draft, span_field field, uint64_t *ticks) {
    slice text = draft_text(draft, field);
    if (is_whole_number(text) && text.size < 20) {
        *ticks = 0;
        for (size_t i = 0; i < text.size; i++) {
            *ticks = *ticks * 10 + (uint64_t)(text.data[i] - '0');
        }
        return true;
    }
    double value = 0;
    bool is_number = text.size && take_number(&text, MARK_POINT, &value) == NUMBER_OK &&
                     text.size == 0 && value < 1e19;
    *ticks = is_number ? (uint64_t)(value + 0.5) : 0;
    return is_number;
}

static bool read_date_time(const span_draft *draft, span_field field, double *seconds) {
    date_order order = 0;
    instant read = {0};
    bool is_read = draft_has(draft, field) && read_instant(draft_text(draft, field), &order, &read);
    *seconds = read.seconds;
    return is_read;
}

/* A span that has not ended has an end of 0. */
static void set_times(const span_draft *draft, kk_fit_span *made) {
    uint64_t start = 0;
    uint64_t end = 0;
    bool has_start = true;
    bool has_duration = false;
    if (read_ticks(draft, FIELD_START_NS, &start)) {
        has_duration = read_ticks(draft, FIELD_END_NS, &end) && end >= start;
        made->start = (double)start / 1e9;
        made->duration = (double)(end - start) / 1e9;
    } else if (read_date_time(draft, FIELD_START_DATE, &made->start)) {
        has_duration = read_date_time(draft, FIELD_END_DATE, &made->duration);
        made->duration -= made->start;
    } else {
        has_start = read_ticks(draft, FIELD_START_US, &start);
        has_duration = read_ticks(draft, FIELD_DURATION_US, &end);
        made->start = (double)start / 1e6;
        made->duration = (double)end / 1e6;
    }
    has_duration &= made->duration >= 0 && made->duration <= MOST_DURATION;
    made->flags |=
        (has_start ? 0 : KK_FIT_INPUT_NO_START) | (has_duration ? 0 : KK_FIT_INPUT_NO_DURATION);
}

static bool has_failed(const span_draft *draft) {
    uint64_t status = 0;
    return (draft_has(draft, FIELD_STATUS) &&
            slice_is_any(draft_text(draft, FIELD_STATUS), "2 error status_code_error")) ||
           (draft_has(draft, FIELD_ERROR) && !slice_is(draft_text(draft, FIELD_ERROR), "false")) ||
           (read_ticks(draft, FIELD_HTTP_STATUS, &status) && status >= FIRST_SERVER_ERROR);
}

static slice joined(char *bytes, slice first, char between, slice second) {
    if (!first.size || !second.size) {
        return first.size ? first : second;
    }
    memcpy(bytes, first.data, first.size);
    bytes[first.size] = between;
    memcpy(bytes + first.size + 1, second.data, second.size);
    return (slice){bytes, first.size + 1 + second.size};
}

static slice either(slice preferred, slice other) {
    return preferred.size ? preferred : other;
}

static slice path_in(const span_draft *draft) {
    return either(draft_text(draft, FIELD_PATH), draft_text(draft, FIELD_URL));
}

/* A server span's own name may be just "GET", or a handler's, which no log has. */
static slice route_of(span_draft *draft) {
    slice name = draft_text(draft, FIELD_NAME);
    slice route = draft_text(draft, FIELD_ROUTE);
    if (!route.size || route.data[0] != '/') {
        route = slice_has(name, " /") ? slice_of("") : path_in(draft);
    }
    slice method = draft_text(draft, FIELD_METHOD);
    bool says_more = route.size && (method.size || !slice_has(name, " /"));
    return says_more ? joined(draft->name, method, ' ', route) : name;
}

static slice host_in(slice url) {
    slice before;
    slice host;
    if (!slice_split(url, "://", &before, &host)) {
        return slice_of("");
    }
    slice_split(host, "/", &host, &before);
    slice_split(host, "?", &host, &before);
    return slice_split(host, "@", &before, &url) ? url : host;
}

/* OpenTelemetry leaves out a port that is the usual one. Of a system that is not known here, its
 * name does as well. */
static slice port_of(const span_draft *draft) {
    static const struct {
        const char *users, *port;
    } usual[] = {
        {"http", "80"},
        {"https", "443"},
        {"postgresql postgres", "5432"},
        {"mysql mariadb", "3306"},
        {"mssql microsoft.sql_server", "1433"},
        {"oracle oracle.db", "1521"},
        {"redis valkey", "6379"},
        {"memcached", "11211"},
        {"mongodb", "27017"},
        {"cassandra", "9042"},
        {"elasticsearch opensearch", "9200"},
        {"kafka", "9092"},
        {"rabbitmq", "5672"},
    };
    if (draft_text(draft, FIELD_PORT).size) {
        return draft_text(draft, FIELD_PORT);
    }
    slice url = draft_text(draft, FIELD_URL);
    slice system = draft_text(draft, FIELD_DATABASE);
    slice user = system;
    slice part;
    slice port;
    if (slice_split(host_in(url), ":", &part, &port) && is_whole_number(port)) {
        return port;
    }
    if (!system.size && slice_split(url, "://", &part, &port)) {
        user = part;
    }
    for (size_t i = 0; user.size && i < COUNT_OF(usual); i++) {
        if (slice_is_any(user, usual[i].users)) {
            return slice_of(usual[i].port);
        }
    }
    return system;
}

/* A numeric address or localhost says less than any name. What follows a name's colon tells apart
 * the servers that share it, and the fit drops that where there is only one. */
static slice peer_of(span_draft *draft, uint32_t kind) {
    slice service = draft_text(draft, FIELD_PEER);
    slice system = draft_text(draft, FIELD_DATABASE);
    slice named = either(service, system);
    if (kind != KK_SPAN_CLIENT && kind != KK_SPAN_PRODUCER && kind != KK_SPAN_UNKNOWN) {
        return kind == KK_SPAN_INTERNAL ? named : slice_of("");
    }
    slice host = draft_text(draft, FIELD_ADDRESS);
    if (!host.size && !named.size && kind) {
        host = host_in(draft_text(draft, FIELD_URL));
    }
    if (!host.size) {
        return named;
    }
    bool is_nameless = is_digit(host.data[0]) || host.data[0] == ':' || slice_is(host, "localhost");
    if (is_nameless && service.size) {
        return service;
    }
    char bytes[2 * MOST_FIELD_BYTES + 1];
    bool has_port = host.data[0] != ':' && slice_has(host, ":");
    slice server = has_port ? host : joined(bytes, host, ':', port_of(draft));
    size_t used = 0;
    if (is_nameless && system.size) {
        memcpy(draft->peer, system.data, system.size);
        used = system.size;
        draft->peer[used++] = ':';
    }
    memcpy(draft->peer + used, server.data, server.size);
    return (slice){draft->peer, used + server.size};
}

static slice detail_of(span_draft *draft) {
    slice path = path_in(draft);
    return draft_has(draft, FIELD_QUERY) || !path.size
               ? draft_text(draft, FIELD_QUERY)
               : (slice){draft->detail,
                         kk_route_fold(path.data, path.size, draft->detail, sizeof draft->detail)};
}

static double number_in(const span_draft *draft, span_field field) {
    slice text = draft_text(draft, field);
    double value = 0;
    return text.size && take_number(&text, MARK_POINT, &value) == NUMBER_OK ? value : 0;
}

/* OpenTelemetry's "ot=th:c" is the share that was dropped, in hexadecimal digits after the point.
 * Before that it was "ot=p:2", for one in 2^2. 0 if the state has neither. */
static double share_in_trace_state(slice state) {
    slice item;
    if (!slice_split(state, "ot=", &item, &state)) {
        return 0;
    }
    slice_split(state, ",", &state, &item);
    while (state.size) {
        slice_split(state, ";", &item, &state);
        int power = 0;
        if (slice_skip(&item, "p:") && take_digits(&item, 2, &power)) {
            return ldexp(1, -power);
        }
        if (slice_skip(&item, "th:")) {
            double kept = 1;
            for (size_t i = 0; i < item.size && i < 14; i++) {
                char digit = lower_case(item.data[i]);
                kept -= ldexp(is_digit(digit) ? digit - '0' : digit - 'a' + 10, -4 * (int)(i + 1));
            }
            return kept;
        }
    }
    return 0;
}

/* How many traces this one stands for, if the span says so; else 0. */
static double weight_of(const span_draft *draft) {
    double share = share_in_trace_state(draft_text(draft, FIELD_TRACE_STATE));
    if (share == 0 && slice_is(draft_text(draft, FIELD_SAMPLER), "probabilistic")) {
        share = number_in(draft, FIELD_SAMPLED_SHARE);
    }
    double weight = share > 0 ? 1 / share : number_in(draft, FIELD_SAMPLED_ONE_IN);
    return weight >= 1 && weight <= MOST_WEIGHT ? weight : 0;
}

/* Such as "generic-pool.acquire", "pg-pool.connect", "HikariDataSource.getConnection",
 * "ConnectionPool#checkout", or SQLAlchemy's "connect". */
static bool waits_for_connection(const span_draft *draft, bool is_cache) {
    char bytes[64];
    slice name = draft_text(draft, FIELD_NAME);
    if (name.size < strlen("acquire") || name.size > sizeof bytes ||
        memchr(name.data, '/', name.size)) {
        return false;
    }
    size_t last_word = 0;
    for (size_t i = 0; i < name.size; i++) {
        bytes[i] = lower_case(name.data[i]);
        last_word = strchr(".#: ", bytes[i]) ? i + 1 : last_word;
    }
    slice owner = {bytes, last_word};
    slice verb = {bytes + last_word, name.size - last_word};
    bool is_of_pool = slice_has(owner, "pool") || slice_has(owner, "conn");
    return slice_is_any(verb,
                        "getconnection get_connection acquireconnection acquire_connection") ||
           (is_of_pool && slice_is_any(verb, "acquire checkout borrow borrowobject")) ||
           (slice_has(owner, "pool") &&
            slice_is_any(verb, "connect connection getconn get wait")) ||
           (!owner.size && slice_is(verb, "connect") && draft_has(draft, FIELD_DATABASE) &&
            !is_cache);
}

/* Keys such as "user:17:cart" and "p17" are of the caches "user" and "p". */
static slice cache_of_key(slice key) {
    size_t letters = 0;
    while (letters < key.size && !is_digit(key.data[letters])) {
        letters++;
    }
    const char *colon = slice_last((slice){key.data, letters}, ':');
    if (colon) {
        return (slice){key.data, (size_t)(colon - key.data)};
    }
    return (slice){key.data, is_whole_number(slice_after(key, letters)) ? letters : 0};
}

static kk_text as_text(slice text) {
    return (kk_text){text.data, text.size};
}

/* Zipkin's spans name no system, so the callee's name or the span's must show it. */
static bool calls_one_of(const span_draft *draft, const char *systems) {
    static const span_field fields[] = {FIELD_DATABASE, FIELD_PEER, FIELD_NAME};
    bool is_named = false;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        slice text = draft_text(draft, fields[i]);
        slice word = {text.data, 0};
        while (word.size < text.size && is_small_letter(lower_case(text.data[word.size]))) {
            word.size++;
        }
        is_named |= word.size >= 2 && slice_is_any(word, systems);
    }
    return is_named;
}

/* What a call to a database or a cache does. Its name may be "COMMIT", "pg.query:COMMIT shop",
 * "sql/commit" or "redis-GET". */
static void note_statement(const span_draft *draft, bool is_cache, kk_fit_span *made) {
    slice query = slice_trimmed(draft_text(draft, FIELD_QUERY));
    slice verb;
    slice rest;
    slice_split(either(query, either(draft_text(draft, FIELD_VERB), draft_text(draft, FIELD_NAME))),
                " ", &verb, &rest);
    verb.size -= verb.size && verb.data[verb.size - 1] == ';';
    for (const char *mark = ":./-"; *mark; mark++) {
        const char *last = slice_last(verb, *mark);
        verb = last ? slice_after(verb, (size_t)(last - verb.data) + 1) : verb;
    }
    if (!is_cache) {
        if (slice_is_any(verb, "begin begin_tx begintx begin_transaction") ||
            (slice_is(verb, "start") && slice_skip(&rest, "transaction"))) {
            made->flags |= KK_FIT_INPUT_BEGIN;
        } else if (slice_is_any(verb, "commit rollback") && !slice_skip(&rest, "to ")) {
            made->flags |= KK_FIT_INPUT_COMMIT;
        }
        return;
    }
    bool reads = slice_is_any(verb, "get getex gets hget hgetall hmget");
    if (reads || slice_is_any(verb, "set setex psetex setnx add put hset hmset")) {
        slice key;
        slice_split(query.size ? rest : query, " ", &key, &rest);
        key = either(draft_text(draft, FIELD_CACHE_KEY), key);
        bool is_hidden = !key.size || key.data[0] == '?' || key.data[0] == '[';
        made->flags |= reads ? KK_FIT_INPUT_CACHE_READ : KK_FIT_INPUT_CACHE_WRITE;
        made->key = is_hidden ? 0 : slice_hash(key, 0);
        made->detail = as_text(is_hidden ? slice_of("") : cache_of_key(key));
    }
}

static void note_role(const span_draft *draft, kk_fit_span *made) {
    bool is_call = made->peer.size || made->kind == KK_SPAN_CLIENT;
    bool is_cache = is_call && (draft_has(draft, FIELD_CACHE_KEY) ||
                                calls_one_of(draft, "redis valkey memcached"));
    if (made->parent && waits_for_connection(draft, is_cache)) {
        made->flags |= KK_FIT_INPUT_POOL_WAIT;
    } else if (is_cache || draft_has(draft, FIELD_DATABASE) || draft_has(draft, FIELD_QUERY) ||
               (is_call &&
                calls_one_of(draft, "sql jdbc db pg postgres postgresql mysql mariadb"))) {
        note_statement(draft, is_cache, made);
    }
}

void place_span(const span_draft *draft, span_field first, kk_fit_span *placed) {
    kk_text *texts[] = {&placed->service, &placed->group, &placed->instance, &placed->instance,
                        &placed->instance};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!texts[i]->size) {
            *texts[i] = as_text(draft_text(draft, (span_field)(first + i)));
        }
    }
}

kk_fit_span finish_draft(span_draft *draft) {
    kk_fit_span made = {.struct_size = sizeof made,
                        .flags = has_failed(draft) ? KK_FIT_INPUT_FAILED : 0,
                        .kind = kind_of(draft),
                        .trace = hash_of_id(draft_text(draft, FIELD_TRACE)),
                        .id = hash_of_id(draft_text(draft, FIELD_ID)),
                        .parent = hash_of_id(either(draft_text(draft, FIELD_PARENT),
                                                    draft_text(draft, FIELD_PREDECESSOR))),
                        .weight = weight_of(draft)};
    place_span(draft, FIELD_OWN_SERVICE, &made);
    place_span(draft, FIELD_SERVICE, &made);
    bool serves = made.kind == KK_SPAN_SERVER || (made.kind == KK_SPAN_UNKNOWN && !made.parent);
    made.name = as_text(serves ? route_of(draft) : draft_text(draft, FIELD_NAME));
    made.peer = as_text(serves ? slice_of("") : peer_of(draft, made.kind));
    made.detail = as_text(serves ? slice_of("") : detail_of(draft));
    if (draft_has(draft, FIELD_OWN_PORT)) {
        made.instance =
            as_text(joined(draft->instance, (slice){made.instance.data, made.instance.size}, ':',
                           draft_text(draft, FIELD_OWN_PORT)));
    }
    if (!serves && (draft_has(draft, FIELD_DATABASE) || !draft_has(draft, FIELD_METHOD))) {
        note_role(draft, &made);
    }
    set_times(draft, &made);
    return made;
}
