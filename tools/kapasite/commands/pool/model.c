#include "commands/pool/model.h"

#include <kapasite/pool_config.h>

#include <math.h>

const char *const step_names[STEPS] = {"work", "call", "think", "timeout", "backoff"};

static bool read_pool_count(slice value, void *field, problem *why) {
    return read_count_within(value, 1, KK_MAX_COUNT, field, why);
}

static bool read_count_limit(slice value, void *field, problem *why) {
    *(optional_count *)field = (optional_count){0};
    return lifts_limit(value) || read_pool_count(value, field, why);
}

static bool read_queue_limit(slice value, void *field, problem *why) {
    *(optional_count *)field = (optional_count){0};
    return lifts_limit(value) || read_count(value, field, why);
}

static bool read_rate_limit(slice value, void *field, problem *why) {
    *(optional_real *)field = (optional_real){0};
    return lifts_limit(value) || read_positive_rate(value, field, why);
}

static bool read_retries(slice value, void *field, problem *why) {
    return read_count_within(value, 0, KK_MAX_RETRIES, field, why);
}

static bool read_timeout(slice value, void *field, problem *why) {
    distribution *timeout = field;
    *timeout = (distribution){0};
    return lifts_limit(value) ||
           (read_distribution(value, timeout, why) &&
            (timeout->seconds.mean + timeout->seconds.high > 0 || timeout->path.size ||
             MISUSE(why, "must be above 0; leave it out to wait for ever")));
}

#define FIELD(name) offsetof(pool_model, name)

const option_spec model_options[] = {
    {"workers", "N", read_pool_count, FIELD(workers), "the size of the pool"},
    {"cores", "N", read_count_limit, FIELD(cores),
     "how many workers can do local work at once; 1 is an interpreter lock (default: unlimited)"},
    {"nonblocking", NULL, read_switch, FIELD(nonblocking),
     "free a worker when its call starts, not when it ends"},
    {"rate", "RATE", read_rate, FIELD(rate), "requests that arrive at random, as in 300/s"},
    {"paced", NULL, read_switch, FIELD(paced), "space the arrivals evenly"},
    {"clients", "N", read_pool_count, FIELD(clients),
     "in place of --rate: clients that each wait for an answer before they ask again"},
    {"think", "DURATION", read_distribution, FIELD(steps[STEP_THINK]),
     "a client's pause before each request (default: 0)"},
    {"work", "DURATION", read_distribution, FIELD(steps[STEP_WORK]),
     "a request's local work (default: 0)"},
    {"call", "DURATION", read_distribution, FIELD(steps[STEP_CALL]),
     "its call to the dependency (default: 0)"},
    {"slots", "N", read_count_limit, FIELD(slots),
     "calls that the dependency takes at once (default: unlimited)"},
    {"dependency-rate", "RATE", read_rate_limit, FIELD(dependency_rate),
     "calls that it admits (default: unlimited)"},
    {"burst", "N", read_pool_count, FIELD(burst),
     "admissions that it saves up when idle (default: 4)"},
    {"queue", "N", read_queue_limit, FIELD(queue),
     "requests that may wait for a worker; the rest are rejected (default: unlimited)"},
    {"lifo", NULL, read_switch, FIELD(lifo), "serve the newest waiting request first"},
    {"drop-abandoned", NULL, read_switch, FIELD(drop_abandoned),
     "do not run a request that timed out in the queue"},
    {"timeout", "DURATION", read_timeout, FIELD(steps[STEP_TIMEOUT]),
     "how long a client waits for each attempt (default: none)"},
    {"retries", "N", read_retries, FIELD(retries),
     "further attempts after a timeout or rejection (default: 0)"},
    {"backoff", "DURATION", read_distribution, FIELD(steps[STEP_BACKOFF]),
     "the pause before the first retry, doubled for each later one (default: 0)"},
    {"jitter", "SHARE", read_share, FIELD(jitter),
     "cut each backoff by a random share up to this; 100% is full jitter (default: 0)"},
    {"outage", "FROM..TO", read_outage, FIELD(planned),
     "the dependency admits no call, as in 30s..40s; repeatable"},
    {"at", "TIME:NAME=VALUE", read_change, FIELD(planned),
     "change rate, workers, slots, dependency-rate or call, as in 60s:rate=600/s; repeatable"},
    {0},
};

double peak_rate(const pool_model *model) {
    double peak = model->rate.value;
    for (size_t i = 0; i < model->planned.count; i++) {
        const change *each = &model->planned.changes[i];
        peak = fmax(peak, each->kind == KK_CHANGE_ARRIVAL_RATE ? each->value : 0);
    }
    return peak;
}

bool can_reject_clients(const pool_model *model) {
    return model->queue.given &&
           model->clients.value > count_or(model->workers, 1) + model->queue.value;
}

bool check_model(const pool_model *model, problem *why) {
    bool is_closed = model->clients.given;
    bool backs_off = model->retries.value && has_step(model, STEP_BACKOFF);
    const struct {
        bool is_broken;
        const char *message;
    } rules[] = {
        {!is_closed && peak_rate(model) == 0,
         "say how requests arrive, as in --rate 300/s or --clients 50"},
        {is_closed && (model->rate.given || peak_rate(model) > 0),
         "--clients and --rate are two ways for requests to arrive; choose one"},
        {is_closed && model->paced, "--paced needs --rate, not --clients"},
        {!is_closed && has_step(model, STEP_THINK), "--think needs --clients"},
        {is_closed && !has_step(model, STEP_WORK) && !has_step(model, STEP_CALL),
         "--clients needs --work or --call"},
        {can_reject_clients(model) && !has_step(model, STEP_THINK) && !backs_off,
         "a client that --queue turns away would ask again at once, without end; add --think"},
        {model->drop_abandoned && !has_step(model, STEP_TIMEOUT),
         "--drop-abandoned needs --timeout"},
        {has_step(model, STEP_BACKOFF) && !model->retries.given, "--backoff needs --retries"},
        {model->jitter.value > 0 && !has_step(model, STEP_BACKOFF), "--jitter needs --backoff"},
    };
    for (size_t i = 0; i < sizeof rules / sizeof rules[0]; i++) {
        if (rules[i].is_broken) {
            return MISUSE(why, "%s", rules[i].message);
        }
    }
    return true;
}
