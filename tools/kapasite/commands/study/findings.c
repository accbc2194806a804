#include "commands/study/findings.h"

#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Resamples that differ by less than this factor leave nothing worth saying. */
#define NOTABLE_SPREAD 1.25

enum {
    FEW_REQUESTS = 1000,
    SLIGHT_BACKLOG = 50,
    SHORT_RUNS = KK_DOUBT_SHORT_RUN | KK_DOUBT_SHORT_WARMUP | KK_DOUBT_HEAVY_TAIL
};

static const char *const doubt_names[] = {"short_run", "short_warmup", "heavy_tail",
                                          "imprecise", "close_call",   "approximate"};

static const char *const recovery_names[] = {[KK_RECOVERY_COMPLETE] = "complete",
                                             [KK_RECOVERY_UNDER_WAY] = "under_way",
                                             [KK_RECOVERY_NEVER] = "never"};

static const figure recovery_figures[] = {
    {"recovery_s", "Time to recover", AS_SECONDS, 0},
    {"worst_spell.from_s", "Worst spell, from", AS_SECONDS, FIGURE_UNLESS_ZERO},
    {"worst_spell.length_s", "Its length", AS_SECONDS, FIGURE_UNLESS_ZERO},
    {"worst_spell.peak_backlog", "Its peak backlog", AS_COUNT, FIGURE_UNLESS_ZERO},
    {"worst_spell.peak_latency_ms", "Its peak mean latency", AS_MILLISECONDS, FIGURE_UNLESS_ZERO},
    {"worst_spell.failed", "Its requests that failed", AS_COUNT, FIGURE_UNLESS_ZERO},
    {"worst_spell.failed_share", "Their share", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"worst_spell.goodput_per_s", "Its goodput", AS_RATE, FIGURE_UNLESS_ZERO},
    {0},
};

static json_t *spell_record(const kk_findings *findings, double second) {
    if (findings->spell_to == 0) {
        return json_null();
    }
    json_t *spell = json_object();
    record_set_real(spell, "from_s", findings->spell_from / second);
    record_set_real(spell, "to_s", findings->spell_to / second);
    record_set_real(spell, "length_s", (findings->spell_to - findings->spell_from) / second);
    record_set_real(spell, "peak_backlog", findings->spell_backlog);
    record_set_real(spell, "peak_latency_ms",
                    findings->spell_goodput > 0 ? findings->spell_latency * 1000 / second
                                                : (double)NAN);
    record_set_real(spell, "failed", findings->spell_failures);
    record_set_real(spell, "failed_share", findings->spell_failed_share);
    record_set_real(spell, "goodput_per_s", findings->spell_goodput * second);
    return spell;
}

static bool is_recovery_timed(const kk_findings *findings) {
    return findings->recovery == KK_RECOVERY_COMPLETE ||
           (findings->recovery == KK_RECOVERY_UNDER_WAY && findings->recovery_turns.mean > 0);
}

static void record_recovery(const scenario *one) {
    const kk_findings *findings = &one->measured;
    record_set(one->record, "recovery",
               has_schedule(one) ? json_string(recovery_names[findings->recovery]) : json_null());
    record_seconds(one->record, "recovery_s",
                   is_recovery_timed(findings) ? &findings->recovery_turns : NULL, &one->chosen);
    record_set_real(one->record, "recovered_share",
                    has_schedule(one) ? findings->recovered_share : (double)NAN);
    record_set(one->record, "worst_spell", spell_record(findings, one->chosen.turns_per_second));
}

static json_t *resampled_record(const kk_findings *findings, double second) {
    if (findings->resamples == 0) {
        return json_null();
    }
    double scale = findings->resampled_unsteady_share < 1 ? 1000 / second : (double)NAN;
    json_t *record = json_object();
    record_set_real(record, "overloaded_share", findings->resampled_unsteady_share);
    record_set_real(record, "latency_ms.mean.low", findings->resampled_latency_mean.low * scale);
    record_set_real(record, "latency_ms.mean.high", findings->resampled_latency_mean.high * scale);
    record_set_real(record, "latency_ms.p99.low", findings->resampled_latency_p99.low * scale);
    record_set_real(record, "latency_ms.p99.high", findings->resampled_latency_p99.high * scale);
    return record;
}

void record_findings(scenario *one) {
    const kk_findings *findings = &one->measured;
    json_t *record = one->record;
    json_t *doubts = json_array();
    for (size_t bit = 0; bit < COUNT_OF(doubt_names); bit++) {
        if ((findings->doubts | one->findings.doubts) >> bit & 1) {
            json_array_append_new(doubts, json_string(doubt_names[bit]));
        }
    }
    record_set(record, "steady", json_boolean(is_steady(one)));
    record_set(record, "keeps_up", json_boolean(keeps_up(one)));
    record_set_real(record, "load", findings->load);
    record_set_real(record, "peak_load", findings->peak_load);
    record_set_real(record, "behind_s", seconds_in(one, findings->turns_behind));
    record_set(record, "over_capacity", json_boolean(findings->flags & KK_FOUND_OVER_CAPACITY));
    record_set_real(record, "starved", findings->starved);
    record_recovery(one);
    record_set(record, "resampled", resampled_record(findings, one->chosen.turns_per_second));
    record_set(record, "doubts", doubts);
    record_set_count(record, "runs", one->chosen.runs);
    record_set_real(record, "duration_s", one->chosen.seconds);
    record_set_real(record, "warmup_s", one->chosen.warmup_seconds);
}

shown show_load(double load) {
    shown words = show(AS_SHARE, load);
    if (load > 1 && load < 1.1) {
        snprintf(words.text, sizeof words.text, "%.5g%%", load * 100);
    }
    return words;
}

static const char *shortness_in_words(uint32_t doubts) {
    if (doubts & KK_DOUBT_SHORT_RUN) {
        return "the runs are too short for its load";
    }
    return doubts & KK_DOUBT_SHORT_WARMUP ? "the warm-up is too short for it to fill"
                                          : "the runs are too short for its tail";
}

static void warn_of_length(report *found, const scenario *one, bool has_goal) {
    uint32_t doubts = one->measured.doubts;
    double needed = seconds_in(one, one->measured.turns_needed);
    bool is_of_run = needed > one->chosen.seconds;
    if (doubts & SHORT_RUNS && is_steady(one) && (has_goal || needed == 0)) {
        report_warn(found, "%s: %s, so %s may be above their intervals", one->name,
                    shortness_in_words(doubts),
                    has_goal ? "times other than a target's" : "the true times");
    } else if (doubts & SHORT_RUNS && is_steady(one)) {
        report_warn(
            found,
            "%s: %s, so the true times may be above their intervals; it takes a %s of about %s",
            one->name, shortness_in_words(doubts), is_of_run ? "--duration" : "--warmup",
            show(AS_SECONDS, is_of_run ? needed : needed / 2).text);
    } else if (doubts & KK_DOUBT_IMPRECISE && !has_goal) {
        report_warn(found,
                    "%s: the runs ended before its latency was known to 3%%; read the intervals, "
                    "or raise --effort or --duration",
                    one->name);
    }
    if (doubts & KK_DOUBT_CLOSE_CALL) {
        report_warn(found,
                    "%s is so near its capacity that the runs could not settle whether it is "
                    "steady; raise --effort or --duration",
                    one->name);
    }
}

static bool is_notable(const kk_interval *range) {
    return range->high > range->low * NOTABLE_SPREAD;
}

static void warn_of_samples(report *found, const char *name, const kk_findings *findings,
                            const timing *chosen) {
    const kk_interval *mean = &findings->resampled_latency_mean;
    const kk_interval *p99 = &findings->resampled_latency_p99;
    double second = chosen->turns_per_second;
    if (is_notable(mean) || is_notable(p99)) {
        report_warn(found,
                    "%s: the intervals take the samples as exact, but they are few: resampled, "
                    "they give a p99 latency of %s to %s, and a mean of %s to %s",
                    name, show(AS_SECONDS, p99->low / second).text,
                    show(AS_SECONDS, p99->high / second).text,
                    show(AS_SECONDS, mean->low / second).text,
                    show(AS_SECONDS, mean->high / second).text);
    }
    if (findings->resampled_unsteady_share > 0) {
        report_warn(found,
                    "%s: so few samples cannot show that it is steady: %s of resamples overload it",
                    name, show(AS_SHARE, findings->resampled_unsteady_share).text);
    }
}

static double rarity_if_endpoint(const scenario *one, const part *operation) {
    return -requests_if_endpoint(one, operation);
}

static void warn_of_few_requests(report *found, const scenario *one) {
    const part *rarest = NULL;
    highest_parts(one, KK_PART_OPERATION, rarity_if_endpoint, &rarest, 1);
    if (one->whole.requests < FEW_REQUESTS) {
        report_warn(found, "%s saw only %s after the warm-up; lengthen --duration", one->name,
                    show_counted((double)one->whole.requests, "request").text);
    } else if (rarest && rarest->figures.requests < FEW_REQUESTS) {
        report_warn(found, "%s: its rarest endpoint, %s, saw only %s, too few for a sure p99",
                    one->name, rarest->name,
                    show_counted((double)rarest->figures.requests, "request").text);
    }
}

void warn_of_findings(report *found, const scenario *one, bool has_goal) {
    if (has_flag(one, KK_REPORT_DEADLOCK)) {
        return;
    }
    if (has_flag(one, KK_REPORT_CUT_SHORT)) {
        report_warn(found, "%s had a run that ended early, at the simulator's limits", one->name);
    } else {
        warn_of_length(found, one, has_goal);
        warn_of_samples(found, one->name, &one->measured, &one->chosen);
        warn_of_few_requests(found, one);
    }
    if (has_flag(one, KK_REPORT_CIRCULAR_WAIT)) {
        report_warn(found,
                    "%s has pools that can wait for themselves; no run deadlocked, but runs cannot "
                    "rule it out, as a max-wait or a timeout would",
                    one->name);
    }
}

void describe_runs(report *found, const scenario *scenarios, size_t count) {
    const timing *first = &scenarios->chosen;
    double longest = 0;
    bool are_alike = true;
    for (size_t i = 0; i < count; i++) {
        const timing *each = &scenarios[i].chosen;
        longest = fmax(longest, each->seconds);
        are_alike = are_alike && each->seconds == first->seconds &&
                    each->warmup_seconds == first->warmup_seconds && each->runs == first->runs;
    }
    char *runs =
        formatted("each for as long as it needs, up to %s", show(AS_SECONDS, longest).text);
    if (are_alike) {
        free(runs);
        runs = formatted("%s of %s", show_counted((double)first->runs, "run").text,
                         show(AS_SECONDS, longest).text);
    }
    if (are_alike && first->warmup_seconds > 0) {
        append(&runs, ", leaving out the first %s", show(AS_SECONDS, first->warmup_seconds).text);
    }
    report_fact(found, "Simulated", "%s; seed %llu", runs, (unsigned long long)first->seed);
    free(runs);
}

/* Any change moves the backlog a little, which is not worth a word. Nor is a mean that a few slow
 * jobs raise. */
static bool has_bad_spell(const scenario *one) {
    const kk_findings *findings = &one->measured;
    double usual = one->whole.latency_p50.mean;
    if (findings->spell_backlog < SLIGHT_BACKLOG) {
        usual = fmax(usual, one->whole.latency_mean.mean);
    }
    return findings->spell_to > 0 && (findings->spell_failed_share > TOLERATED_FAILURES ||
                                      findings->spell_latency > 5 * usual || !keeps_up(one));
}

static bool is_recovery_notable(const scenario *one) {
    return has_schedule(one) && !has_flag(one, KK_REPORT_DEADLOCK) &&
           (one->measured.recovery != KK_RECOVERY_COMPLETE || has_bad_spell(one));
}

void report_recovery(report *found, const scenario *one) {
    const kk_findings *findings = &one->measured;
    if (is_recovery_notable(one)) {
        report_estimates(found, one->record, recovery_figures);
    }
    if (has_bad_spell(one)) {
        marks_add(&found->over_time.spells, seconds_in(one, findings->spell_from),
                  seconds_in(one, findings->spell_to), "worst spell");
    }
}

static void say_deadlock(report *found, const scenario *one) {
    word_list pools = {0};
    for (uint32_t id = 1; id <= one->counts[KK_PART_POOL]; id++) {
        if (one->parts[KK_PART_POOL][id].pool.flags & KK_REPORT_DEADLOCK) {
            add_word(&pools, formatted("%s", one->parts[KK_PART_POOL][id].name));
        }
    }
    report_say(found, "The service deadlocks: the workers of ");
    say_list(found, &pools);
    report_say(
        found,
        " all wait for calls that are queued %s them. That ended %s of %s, after %s on average.",
        pools.count > 1 ? "among" : "behind",
        show(AS_COUNT, (double)one->findings.deadlocked_runs).text,
        show_counted((double)one->chosen.runs, "run").text,
        show_turns(one, one->findings.deadlock_turn).text);
}

static void say_overload(report *found, const scenario *one, const char *noun) {
    const kk_pool_estimates *whole = &one->whole;
    report_say(found, "The %s is overloaded: ", noun);
    if (!has_figures(one)) {
        report_say(found, "it outgrew the simulator's limits before the warm-up ended.");
        return;
    }
    if (one->measured.flags & KK_FOUND_OVER_CAPACITY) {
        report_say(found, "it is offered %s of its capacity, so ",
                   show_load(one->measured.load).text);
    }
    report_say(
        found,
        "its backlog never settles. In these runs it served %s, and ended with %s waiting. %s",
        show_rate(one, whole->goodput.mean).text, show(AS_COUNT, whole->backlog.mean).text,
        one->has_times && whole->goodput.mean > 0
            ? "The latency shown is that of the requests it serves; the rest are starved."
            : "It has no steady latency.");
}

/* The whole can hide a small traffic or a rare endpoint that fails. */
static void say_failures(report *found, const scenario *one) {
    const kk_service_findings *findings = &one->findings;
    const kk_pool_estimates *whole = &one->whole;
    if (findings->failing_id && whole->failed_share.mean <= TOLERATED_FAILURES) {
        report_say(found, "%s of the requests %s %s fail",
                   show(AS_SHARE, findings->failing_share).text,
                   findings->failing_part == KK_PART_TRAFFIC ? "from" : "to",
                   one->parts[findings->failing_part][findings->failing_id].name);
        return;
    }
    report_say(found, "%s of requests fail", show(AS_SHARE, whole->failed_share.mean).text);
    if (fmax(whole->rejected_share.mean, whole->timed_out_share.mean) >=
            whole->failed_share.mean / 2 &&
        one->counts[KK_PART_OPERATION] == 0) {
        report_say(found, ", because %s",
                   whole->rejected_share.mean >= whole->timed_out_share.mean ? "the queue is full"
                                                                             : "they time out");
    }
}

static void say_steady(report *found, const scenario *one, const char *noun) {
    const kk_findings *findings = &one->measured;
    if (keeps_up(one)) {
        report_say(found, "The %s keeps up%s: it", noun,
                   has_bad_spell(one) ? ", apart from a bad spell" : "");
    } else if (findings->turns_behind > 0 && findings->load < 1) {
        report_say(found, "The %s falls behind for %s", noun,
                   show_turns(one, findings->turns_behind).text);
        if (findings->peak_load >= 1) {
            report_say(found, ", when its load reaches %s", show_load(findings->peak_load).text);
        }
    } else {
        report_say(found, "The backlog is steady");
    }
    if (!keeps_up(one) && fails_too_many(one)) {
        report_say(found, findings->turns_behind > 0 && findings->load < 1 ? ", and " : ", but ");
        say_failures(found, one);
    }
    report_say(found, "%s serves %s with a p99 latency of %s%s.", keeps_up(one) ? "" : ". It",
               show_rate(one, one->whole.goodput.mean).text,
               show_turns(one, one->whole.latency_p99.mean).text,
               has_schedule(one) ? ", over whole runs with their changes" : "");
}

void say_how_it_fares(report *found, const scenario *one, const char *noun) {
    if (has_flag(one, KK_REPORT_DEADLOCK)) {
        say_deadlock(found, one);
    } else if (!is_steady(one)) {
        say_overload(found, one, noun);
    } else if (one->whole.goodput.mean > 0) {
        say_steady(found, one, noun);
    } else {
        report_say(found, one->whole.failed_share.mean > 0
                              ? "Every request fails."
                              : "No request finished after the warm-up; lengthen --duration.");
    }
}

static void say_time_to_recover(report *found, const scenario *one) {
    const kk_findings *findings = &one->measured;
    shown time = show_turns(one, findings->recovery_turns.mean);
    bool is_timed = findings->recovery_turns.mean > 0;
    if (findings->recovery == KK_RECOVERY_COMPLETE) {
        if (is_timed) {
            report_say(found, " It takes %s to recover.", time.text);
        }
    } else if (findings->recovery == KK_RECOVERY_UNDER_WAY && is_timed) {
        report_say(found,
                   " It is still draining when the run ends, and at that pace takes %s to recover.",
                   time.text);
    } else if (findings->recovery == KK_RECOVERY_UNDER_WAY) {
        report_say(found, " It has yet to recover when the run ends or the next change comes.");
    } else if (findings->recovered_share > 0) {
        report_say(found, " It recovers in only %s of the runs.",
                   show(AS_SHARE, findings->recovered_share).text);
    } else {
        report_say(found, " It never recovers.");
    }
}

static void say_spell(report *found, const scenario *one) {
    const kk_findings *findings = &one->measured;
    bool has_failures = findings->spell_failed_share >= 0.001;
    report_say(found, " In its worst spell, of %s from %s, the backlog reaches %s",
               show_turns(one, findings->spell_to - findings->spell_from).text,
               show_turns(one, findings->spell_from).text,
               show(AS_COUNT, findings->spell_backlog).text);
    if (findings->spell_goodput > 0 && findings->spell_failed_share < 0.99) {
        report_say(found, "%s mean latency %s", has_failures ? "," : " and",
                   show_turns(one, findings->spell_latency).text);
    }
    if (has_failures) {
        report_say(found, ", and about %s fail (%s)",
                   show_counted(fmax(round(findings->spell_failures), 1), "request").text,
                   show(AS_SHARE, findings->spell_failed_share).text);
    }
    report_say(found, ".");
}

void say_recovery(report *found, const scenario *one) {
    const kk_findings *findings = &one->measured;
    if (!is_recovery_notable(one)) {
        return;
    }
    say_time_to_recover(found, one);
    if (findings->spell_to > 0) {
        say_spell(found, one);
    }
}

void say_span_of_cost(report *found, const scenario *one) {
    for (uint32_t id = 1; has_schedule(one) && id <= one->counts[KK_PART_POOL]; id++) {
        if (one->parts[KK_PART_POOL][id].is_autoscaled) {
            report_say(found, ", if the whole month is like these %s",
                       show(AS_SECONDS, one->chosen.seconds).text);
            return;
        }
    }
}

void say_findings(report *found, const scenario *one) {
    const kk_findings *findings = &one->measured;
    if (findings->starved > 0 && is_steady(one)) {
        report_say(found,
                   " Some starve: a run ends with %s still waiting while later ones are served.",
                   show_counted(round(findings->starved), "request").text);
    }
    say_recovery(found, one);
    if (findings->flags & KK_FOUND_OVER_CAPACITY) {
        if (findings->doubts & KK_DOUBT_SHORT_WARMUP && one->whole.goodput.mean > 0) {
            report_say(found, " Its waits keep growing, so timeouts may fail far more requests "
                              "than these runs show.");
        }
    } else if (findings->doubts & SHORT_RUNS) {
        report_say(found, " The runs were too short to settle its times, which may be higher.");
    }
}
