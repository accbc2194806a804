/* kapasite pool diagnose */
#include "base/memory.h"
#include "commands/pool/family.h"
#include "commands/pool/inquiry.h"
#include "commands/study/gain.h"

#include <kapasite/pool_diagnosis.h>

#include <math.h>

/* A gain under this is little, and a cut of the p99 latency under this share is not worth a word.
 */
#define LITTLE_GAIN 0.05
#define NOTABLE_SAVING 0.1

#define WHAT_IF(name, label, bit)                                                                  \
    { #name, label, offsetof(kk_pool_diagnosis, name), bit }

static const struct {
    const char *key, *label;
    size_t offset;
    uint32_t bit;
} what_ifs[] = {
    WHAT_IF(as_is, "As it is", KK_WHAT_IF_AS_IS),
    WHAT_IF(fewer_retries, "No retries", KK_WHAT_IF_FEWER_RETRIES),
    WHAT_IF(nonblocking, "Non-blocking calls", KK_WHAT_IF_NONBLOCKING),
    WHAT_IF(no_caller_limits, "Unlimited workers, cores", KK_WHAT_IF_NO_CALLER_LIMITS),
    WHAT_IF(no_dependency_limits, "Unlimited dependency", KK_WHAT_IF_NO_DEPENDENCY_LIMITS),
    WHAT_IF(no_limits, "Both unlimited", KK_WHAT_IF_NO_LIMITS),
};

static const figure what_if_figures[] = {
    {"goodput_per_s", "Goodput", AS_RATE, 0},
    {"gain", "Gain", AS_GAIN, 0},
    {"latency_ms.mean", "Mean", AS_MILLISECONDS, 0},
    {"latency_ms.p99", "p99", AS_MILLISECONDS, 0},
    {"in_flight.mean", "In flight", AS_NUMBER, 0},
    {"in_flight.peak", "At peak", AS_COUNT, 0},
    {0},
};

static json_t *what_if_record(const kk_pool_diagnosis *diagnosis, size_t which, double second) {
    const kk_what_if *result = (const void *)((const char *)diagnosis + what_ifs[which].offset);
    bool steady = diagnosis->steady_what_ifs & what_ifs[which].bit;
    double known = diagnosis->verdict == KK_VERDICT_INCONCLUSIVE ? (double)NAN : 1;
    double milliseconds = steady && result->goodput > 0 ? 1000 / second : (double)NAN;
    json_t *record = json_object();
    record_set_real(record, "goodput_per_s", known * result->goodput * second);
    record_set_real(record, "gain", known * result->gain);
    record_set_real(record, "in_flight.mean", known * result->mean_in_flight);
    record_set_real(record, "in_flight.peak", known * result->peak_in_flight);
    record_set_real(record, "latency_ms.mean", result->latency_mean * milliseconds);
    record_set_real(record, "latency_ms.p99", result->latency_p99 * milliseconds);
    record_set(record, "steady", isnan(known) ? json_null() : json_boolean(steady));
    return record;
}

static void report_what_ifs(inquiry *asked, const kk_pool_diagnosis *diagnosis) {
    json_t *by_key = json_object();
    json_t *named = json_array();
    for (size_t i = 0; i < COUNT_OF(what_ifs); i++) {
        json_t *record = what_if_record(diagnosis, i, asked->pool.chosen.turns_per_second);
        record_set(by_key, what_ifs[i].key, json_copy(record));
        record_set(record, "name", json_string(what_ifs[i].label));
        if (what_ifs[i].bit != KK_WHAT_IF_FEWER_RETRIES || asked->pool.config.retries) {
            json_array_append_new(named, what_if_row(record, json_object_get(by_key, "as_is")));
        }
        json_decref(record);
    }
    record_set_real(by_key, "no_limits.failed_share", diagnosis->failed_share_without_limits);
    record_set(asked->found.document, "what_if", by_key);
    report_row_each(&asked->found, "What if", named, what_if_figures);
    json_decref(named);
}

static const json_t *what_if(const report *found, const char *key) {
    return json_object_get(json_object_get(found->document, "what_if"), key);
}

static void say_fix(report *found, const char *fix, const char *key) {
    const json_t *result = what_if(found, key);
    report_say(found, " %s", fix);
    say_what_it_would_serve(found, result, what_if(found, "as_is"));
    report_say(found, ", with %s requests in flight",
               record_show(result, "in_flight.mean", AS_NUMBER).text);
    if (record_number(result, "latency_ms.p99") >= 0) {
        report_say(found, " and a p99 latency of %s",
                   record_show(result, "latency_ms.p99", AS_MILLISECONDS).text);
    }
    report_say(found, is_steady(result) ? "." : ", and still be overloaded.");
}

static double p99_of(const report *found, const char *key) {
    return record_number(what_if(found, key), "latency_ms.p99");
}

/* Names the one kind of limit that causes nearly all of the waiting, if there is one. */
static void say_waiting(report *found) {
    double as_is = p99_of(found, "as_is");
    double saving = as_is - p99_of(found, "no_limits");
    if (!(saving >= as_is * NOTABLE_SAVING)) {
        return;
    }
    double enough = as_is - saving * (1 - NOTABLE_SAVING);
    bool by_caller = p99_of(found, "no_caller_limits") <= enough;
    bool by_dependency = !by_caller && p99_of(found, "no_dependency_limits") <= enough;
    double then = p99_of(found, by_caller       ? "no_caller_limits"
                                : by_dependency ? "no_dependency_limits"
                                                : "no_limits");
    report_say(found, " But requests wait: %s would cut the p99 latency from %s to %s.",
               by_caller       ? "enough workers and cores"
               : by_dependency ? "an unlimited dependency"
                               : "lifting every limit",
               show(AS_MILLISECONDS, as_is).text, show(AS_MILLISECONDS, then).text);
}

static void say_short_timeout(report *found, const kk_pool_diagnosis *diagnosis) {
    report_say(found, "The timeout is too short: %s of requests fail, and ",
               show(AS_SHARE, diagnosis->failed_share).text);
    if (diagnosis->failed_share_without_limits >= diagnosis->failed_share * (1 - LITTLE_GAIN)) {
        report_say(found, "more capacity would not save them.");
    } else {
        report_say(found, "%s still would with no limits at all.",
                   show(AS_SHARE, diagnosis->failed_share_without_limits).text);
    }
}

static void say_saturation(report *found, const kk_pool_diagnosis *diagnosis, shown goodput) {
    report_say(found, "The dependency is saturated: it holds the pool to %s", goodput.text);
    if (diagnosis->no_caller_limits.gain < LITTLE_GAIN) {
        report_say(found, ", and more workers would gain little.");
    } else if (diagnosis->as_is.goodput == 0) {
        report_say(found, ".");
    } else {
        report_say(found, ", and more workers would gain only %s.",
                   show(AS_SHARE, diagnosis->no_caller_limits.gain).text);
    }
    say_fix(found, "With no limit on the dependency, the pool", "no_dependency_limits");
}

static void say_verdict(report *found, const kk_pool_diagnosis *diagnosis) {
    shown goodput = record_show(found->document, "goodput_per_s", AS_RATE);
    switch (diagnosis->verdict) {
    case KK_VERDICT_HEALTHY:
        report_say(
            found,
            "The pool is healthy: it serves %s, and would serve next to no more without any limit.",
            goodput.text);
        say_waiting(found);
        break;
    case KK_VERDICT_TIMEOUT_TOO_SHORT:
        say_short_timeout(found, diagnosis);
        break;
    case KK_VERDICT_RETRY_STORM:
        report_say(found, "It is a retry storm: attempts arrive at %s, and requests succeed at %s.",
                   record_show(found->document, "attempts_per_s", AS_RATE).text, goodput.text);
        say_fix(found, "Fewer retries is the fix: with none, the pool", "fewer_retries");
        break;
    case KK_VERDICT_DEPENDENCY_SATURATED:
        say_saturation(found, diagnosis, goodput);
        break;
    case KK_VERDICT_WORKERS_BLOCKED:
        report_say(found,
                   "The workers are blocked: they spend %s of their held time waiting, which holds "
                   "the pool to %s.",
                   show(AS_SHARE, diagnosis->wait_share).text, goodput.text);
        say_fix(found, "Non-blocking calls", "nonblocking");
        break;
    case KK_VERDICT_WORKERS_BUSY:
        report_say(found, "The workers are busy: local work holds the pool to %s.", goodput.text);
        say_fix(found, "Enough workers and cores", "no_caller_limits");
        break;
    case KK_VERDICT_SEVERAL_LIMITS:
        report_say(found, "Several limits hold the pool to %s, and no one fix stands out.",
                   goodput.text);
        say_fix(found, "Without any of them it", "no_limits");
        break;
    default:
        report_say(found, "The diagnosis is inconclusive: %s.",
                   diagnosis->flags & KK_DIAGNOSIS_CUT_SHORT
                       ? "a backlog outgrew the simulator's memory too soon; shorten --warmup"
                       : "no request ended after the warm-up; lengthen --duration");
    }
}

static void conclude(report *found, const kk_pool_diagnosis *diagnosis) {
    const json_t *record = found->document;
    bool blames_timeout = diagnosis->verdict == KK_VERDICT_TIMEOUT_TOO_SHORT;
    say_verdict(found, diagnosis);
    if (!is_steady(record)) {
        report_say(found, " As it is, the pool is overloaded: its backlog never settles.");
    } else if (fails_too_many(record) && !blames_timeout) {
        report_say(found, " As it is, %s of requests fail.",
                   record_show(record, "failed_share", AS_SHARE).text);
    }
    if (fails_too_many(what_if(found, "no_limits")) && !blames_timeout) {
        report_say(found, " Even with no limits, %s of requests would time out.",
                   show(AS_SHARE, diagnosis->failed_share_without_limits).text);
    }
    say_findings(found, record);
}

static void warn_of_evidence(inquiry *asked, const kk_pool_diagnosis *diagnosis) {
    if (diagnosis->flags & KK_DIAGNOSIS_FEW_REQUESTS) {
        report_warn(&asked->found, "a verdict needs about 10,000 requests, and this one had %s",
                    show(AS_COUNT, (double)diagnosis->requests).text);
    }
    if (diagnosis->flags & KK_DIAGNOSIS_CUT_SHORT) {
        report_warn(
            &asked->found, "a what-if ended early, so all were compared over %s",
            show(AS_SECONDS, (double)diagnosis->turns / asked->pool.chosen.turns_per_second).text);
    }
}

static bool answer(inquiry *asked, const void *context, problem *why) {
    (void)context;
    report *found = &asked->found;
    kk_pool_diagnosis diagnosis;
    measurement got;
    if (!study_succeeded(kk_pool_examine(&asked->pool.config, &asked->study, &diagnosis,
                                         sizeof diagnosis, &got.estimates, sizeof got.estimates,
                                         &got.findings, sizeof got.findings),
                         why)) {
        return false;
    }
    record_set(found->document, "verdict", json_string(kk_verdict_name(diagnosis.verdict)));
    if (!present_pool(asked, &got, why)) {
        return false;
    }
    report_fact(found, "Verdict", "%s", kk_verdict_name(diagnosis.verdict));
    report_what_ifs(asked, &diagnosis);
    conclude(found, &diagnosis);
    warn_of_evidence(asked, &diagnosis);
    return true;
}

static bool run_diagnosis(const void *parsed, const char *operand, problem *why) {
    (void)operand;
    const pool_settings *settings = parsed;
    question posed = {"What limits this pool", &settings->model, 1, answer, NULL};
    return require_workers(&settings->model, why) && inquire(settings, &posed, why);
}

static const option_group groups[] = {POOL_OPTION_GROUPS};

const command pool_diagnose_command = {
    .family = "pool",
    .name = "diagnose",
    .summary = "Say what limits a pool, and what each fix would gain",
    .details = "Runs the pool as it is and with each kind of limit lifted, on the same random "
               "draws. The verdict "
               "is healthy, timeout_too_short, retry_storm, dependency_saturated, workers_blocked, "
               "workers_busy, several_limits or inconclusive." DURATION_HELP,
    .examples = "  kapasite pool diagnose --workers 8 --rate 3000/s --work 1ms --call 20ms\n"
                "  kapasite pool diagnose --workers 64 --rate 900/s --call exp:20ms --slots 10\n",
    .groups = groups,
    .settings_size = sizeof(pool_settings),
    .run = run_diagnosis,
};
