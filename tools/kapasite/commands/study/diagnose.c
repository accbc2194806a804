/* What limits it, and what would each fix gain? */
#include "commands/study/findings.h"
#include "commands/study/what_if.h"

#include <math.h>
#include <stdlib.h>

/* A smaller gain is not worth a word. */
#define NOTABLE_GAIN 0.01

static bool find_recommended(const scenario *one, kk_service_what_if *tried) {
    for (size_t i = 0; what_if_at(one, i, tried); i++) {
        if (tried->flags & KK_REPORT_RECOMMENDED) {
            return true;
        }
    }
    return false;
}

static void record_diagnosis(study *running, scenario *one) {
    kk_service_what_if tried;
    record_set(one->record, "recommended",
               find_recommended(one, &tried) ? what_if_record(running, &tried) : json_null());
}

/* Whether a what-if only repeats the one that lifts every limit. */
static bool lifts_the_only_limits(const scenario *one, const kk_service_what_if *tried) {
    kk_service_what_if other;
    for (size_t i = 0; what_if_at(one, i, &other); i++) {
        bool lifts_another = other.fix == KK_FIX_NO_LIMITS && other.id && other.id != tried->id;
        if (lifts_another || other.fix == KK_FIX_NO_INCIDENTS) {
            return false;
        }
    }
    return tried->fix == KK_FIX_NO_LIMITS && tried->id;
}

/* Over a model that serves nothing a gain is only a rank, and is left to the JSON. */
static void report_what_ifs(study *running) {
    static const figure figures[] = {{"goodput_per_s", "Goodput", AS_RATE, 0},
                                     {"gain", "Gain", AS_GAIN, 0},
                                     {"failed_share", "Failed", AS_SHARE, FIGURE_UNLESS_ZERO},
                                     {"latency_ms.p99", "p99", AS_MILLISECONDS, 0},
                                     {"in_flight.mean", "In flight", AS_NUMBER, 0},
                                     {"steady", "Steady", AS_NUMBER, 0},
                                     {0}};
    const scenario *one = running->scenarios;
    json_t *rows = json_array();
    kk_service_what_if tried;
    for (size_t i = 0; what_if_at(one, i, &tried); i++) {
        if (lifts_the_only_limits(one, &tried)) {
            continue;
        }
        json_t *row = what_if_record(running, &tried);
        if (one->whole.goodput.mean == 0) {
            record_set(row, "gain", json_null());
        }
        if (tried.flags & KK_REPORT_DEADLOCK) {
            record_set(row, "steady", json_string("deadlocks"));
        }
        json_array_append_new(rows, row);
    }
    report_row_each(&running->found, "What if", rows, figures);
    json_decref(rows);
}

static void say_what_if(study *running, const kk_service_what_if *tried) {
    report *found = &running->found;
    const scenario *one = running->scenarios;
    char *words = fix_in_words(running, tried);
    report_say(found, " With %s it would serve %s", words, show_rate(one, tried->goodput).text);
    if (one->whole.goodput.mean > 0 && fabs(tried->gain) >= NOTABLE_GAIN) {
        report_say(found, " (%s)", show(AS_GAIN, tried->gain).text);
    }
    if (!(tried->flags & KK_REPORT_STEADY)) {
        report_say(found, ", and still be overloaded");
    } else if (tried->goodput > 0) {
        report_say(found, ", with a p99 latency of %s", show_turns(one, tried->latency_p99).text);
    }
    if (tried->failed_share > TOLERATED_FAILURES) {
        report_say(found, "; %s of requests would fail", show(AS_SHARE, tried->failed_share).text);
    }
    report_say(found, ".");
    free(words);
}

/* Where no fix that a team could make helps, it tells how much there is to gain at all. */
static void conclude_diagnosis(study *running) {
    report *found = &running->found;
    const scenario *one = running->scenarios;
    kk_service_what_if tried;
    report_what_ifs(running);
    say_how_it_fares(found, one, running->kind->noun);
    running->kind->say_cause(found, one);
    if (!find_recommended(one, &tried)) {
        tried = what_if_for(one, KK_FIX_NO_LIMITS, 0);
    }
    if (!(tried.flags & KK_REPORT_DEADLOCK) && (tried.goodput > 0 || tried.failed_share > 0)) {
        say_what_if(running, &tried);
    }
    say_findings(found, one);
}

const question diagnose_question = {KK_QUESTION_DIAGNOSE, false, record_diagnosis,
                                    conclude_diagnosis};
