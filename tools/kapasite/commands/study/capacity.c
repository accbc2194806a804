/* How far can its traffic grow, and what gives way first? */
#include "commands/study/findings.h"
#include "commands/study/goal.h"
#include "commands/study/what_if.h"

#include <math.h>
#include <stdlib.h>

static double rate_at_capacity(const scenario *one) {
    return (one->is_closed ? one->whole.goodput.mean : one->findings.rate) *
           one->chosen.turns_per_second;
}

static double peak_at_capacity(const scenario *one) {
    return one->is_closed ? rate_at_capacity(one)
                          : one->findings.peak_rate * one->chosen.turns_per_second;
}

static void record_capacity(study *running, scenario *one) {
    double if_met = has_flag(one, KK_REPORT_MEETS_GOAL) ? 1 : (double)NAN;
    double if_given = running->has_no_traffic ? (double)NAN : if_met;
    double factor = one->findings.factor, possible = fmax(one->findings.most_possible, factor);
    kk_service_what_if beyond;
    record_set_real(one->record, "rate_per_s", if_met * rate_at_capacity(one));
    record_set_real(one->record, "peak_rate_per_s", if_met * peak_at_capacity(one));
    record_set_real(one->record, "factor", if_given * factor);
    record_set_real(one->record, "most_possible_per_s",
                    if_met * rate_at_capacity(one) * possible / factor);
    record_set(one->record, "at_least", json_boolean(has_flag(one, KK_REPORT_AT_LEAST)));
    record_search(one);
    record_set(one->record, "beyond",
               what_if_at(one, 0, &beyond) ? miss_record(running, &beyond) : json_null());
}

static void say_what_gives_way(study *running) {
    report *found = &running->found;
    const scenario *one = running->scenarios;
    const kk_service_findings *findings = &one->findings;
    kk_service_what_if beyond;
    if (!what_if_at(one, 0, &beyond)) {
        report_say(found, " The search ended there, with nothing giving way.");
        return;
    }
    char *miss = miss_in_words(&running->settings->goal, one, &beyond);
    double more = beyond.value / findings->factor - 1;
    report_say(found, " With %s more, %s.", more < 0.001 ? "any" : show(AS_SHARE, more).text, miss);
    free(miss);
    if (findings->cause == KK_CAUSE_OUTAGE) {
        report_say(found, " The %s sets that limit.",
                   running->kind->names_its_parts ? "worst incident" : "outage");
    } else if (findings->bottleneck) {
        char *limit = running->kind->limit_in_words(one);
        report_say(found, " What gives way first is %s.", limit);
        free(limit);
    }
    if (findings->doubts & KK_DOUBT_CLOSE_CALL) {
        report_say(
            found, " That is the safe end of a range that reaches %s.",
            show(AS_RATE, peak_at_capacity(one) * findings->most_possible / findings->factor).text);
    }
}

static void say_capacity(study *running) {
    report *found = &running->found;
    const scenario *one = running->scenarios;
    double factor = one->findings.factor;
    bool varies = peak_at_capacity(one) > rate_at_capacity(one);
    bool is_less = factor < 1 && !running->has_no_traffic;
    report_say(found, "The %s meets ", running->kind->noun);
    say_goal(found, &running->settings->goal);
    report_say(found, " %s%s %s", is_less ? "only " : "",
               has_flag(one, KK_REPORT_AT_LEAST) ? "at" : "up to",
               running->clients ? show_counted((double)running->clients, "client").text
                                : show(AS_RATE, peak_at_capacity(one)).text);
    if (varies) {
        report_say(found, " at its peak");
    }
    if (!running->has_no_traffic) {
        report_say(found, ", which is %s of the traffic given", show(AS_SHARE, factor).text);
    }
    say_achieved(found, &running->settings->goal, one);
    report_say(found, ".");
    say_what_gives_way(running);
    say_recovery(found, one);
}

static void conclude_capacity(study *running) {
    report *found = &running->found;
    const scenario *one = running->scenarios;
    if (!has_flag(one, KK_REPORT_MEETS_GOAL)) {
        report_say(found, "No traffic is light enough to meet ");
        say_goal(found, &running->settings->goal);
        say_obstacle(running);
    } else if (has_flag(one, KK_REPORT_NO_LIMITS)) {
        report_say(found, "%s, so the model meets ",
                   running->kind->names_its_parts ? "No pool has a limit that the traffic meets"
                                                  : "Nothing holds a worker or meets a limit");
        say_goal(found, &running->settings->goal);
        report_say(found,
                   " at any traffic. To find a capacity, give it the limits that the real %s has.",
                   running->kind->noun);
    } else {
        say_capacity(running);
    }
    say_doubts_of_search(running, "the capacity");
}

const question capacity_question = {KK_QUESTION_CAPACITY, false, record_capacity,
                                    conclude_capacity};
