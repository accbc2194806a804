#include "commands/study/findings.h"

#include "base/memory.h"
#include "commands/study/figures.h"

#include <math.h>
#include <stdio.h>

/* Resamples that differ by less than this factor leave nothing worth saying. */
#define NOTABLE_SPREAD 1.25

/* As pool_findings.h states. */
#define TOLERATED_FAILURES 0.01

static const char *const doubt_names[] = {"short_run", "short_warmup", "heavy_tail",
                                          "imprecise", "close_call",   "approximate"};

static const char *const recovery_names[] = {[KK_RECOVERY_COMPLETE] = "complete",
                                             [KK_RECOVERY_UNDER_WAY] = "under_way",
                                             [KK_RECOVERY_NEVER] = "never"};

static const figure recovery_figures[] = {
    {"recovery_s", "Time to recover", AS_SECONDS, 0},
    {"worst_spell.from_s", "Worst spell, from", AS_SECONDS, FIGURE_UNLESS_ZERO},
    {"worst_spell.to_s", "Worst spell, to", AS_SECONDS, FIGURE_UNLESS_ZERO},
    {"worst_spell.peak_backlog", "Its peak backlog", AS_COUNT, FIGURE_UNLESS_ZERO},
    {"worst_spell.peak_latency_ms", "Its peak latency", AS_MILLISECONDS, FIGURE_UNLESS_ZERO},
    {"worst_spell.failed_share", "Its requests that failed", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"worst_spell.goodput_per_s", "Its goodput", AS_RATE, FIGURE_UNLESS_ZERO},
    {0},
};

static bool is_word(const json_t *value, const char *word) {
    return json_is_string(value) && span_is(span_of(json_string_value(value)), word);
}

static bool has_doubt(const json_t *record, const char *name) {
    const json_t *names = json_object_get(record, "doubts");
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (is_word(json_array_get(names, i), name)) {
            return true;
        }
    }
    return false;
}

void record_doubts(json_t *record, uint32_t doubts) {
    if (!json_object_get(record, "doubts")) {
        record_set(record, "doubts", json_array());
    }
    for (size_t bit = 0; bit < COUNT_OF(doubt_names); bit++) {
        if (doubts >> bit & 1 && !has_doubt(record, doubt_names[bit])) {
            json_array_append_new(json_object_get(record, "doubts"), json_string(doubt_names[bit]));
        }
    }
}

static json_t *spell_record(const kk_findings *findings, double second) {
    if (findings->spell_to == 0) {
        return json_null();
    }
    json_t *spell = json_object();
    record_set_real(spell, "from_s", findings->spell_from / second);
    record_set_real(spell, "to_s", findings->spell_to / second);
    record_set_real(spell, "peak_backlog", findings->spell_backlog);
    record_set_real(spell, "peak_latency_ms",
                    findings->spell_goodput > 0 ? findings->spell_latency * 1000 / second
                                                : (double)NAN);
    record_set_real(spell, "failed_share", findings->spell_failed_share);
    record_set_real(spell, "goodput_per_s", findings->spell_goodput * second);
    return spell;
}

static void record_recovery(json_t *record, const kk_findings *findings, const timing *chosen) {
    bool is_scheduled = findings->recovery != KK_RECOVERY_NOT_NEEDED;
    bool is_timed =
        findings->recovery == KK_RECOVERY_COMPLETE ||
        (findings->recovery == KK_RECOVERY_UNDER_WAY && findings->recovery_turns.mean > 0);
    record_set(record, "recovery",
               is_scheduled ? json_string(recovery_names[findings->recovery]) : json_null());
    record_seconds(record, "recovery_s", is_timed ? &findings->recovery_turns : NULL, chosen);
    record_set_real(record, "recovered_share",
                    is_scheduled ? findings->recovered_share : (double)NAN);
    record_set(record, "worst_spell", spell_record(findings, chosen->turns_per_second));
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

void record_findings(json_t *record, const kk_findings *findings, const timing *chosen) {
    record_set(record, "steady", json_boolean(findings->flags & KK_FOUND_STEADY));
    record_set(record, "keeps_up", json_boolean(findings->flags & KK_FOUND_KEEPS_UP));
    record_set_real(record, "load", findings->load);
    record_set(record, "over_capacity", json_boolean(findings->flags & KK_FOUND_OVER_CAPACITY));
    record_set_real(record, "starved", findings->starved);
    record_recovery(record, findings, chosen);
    record_set(record, "resampled", resampled_record(findings, chosen->turns_per_second));
    record_doubts(record, findings->doubts);
    record_set_count(record, "runs", chosen->runs);
    record_set_real(record, "duration_s", chosen->seconds);
    record_set_real(record, "warmup_s", chosen->warmup_seconds);
    put_intervals_last(record);
}

bool is_steady(const json_t *record) {
    return json_is_true(json_object_get(record, "steady"));
}

bool is_deadlocked(const json_t *record) {
    return json_is_array(json_object_get(record, "deadlock"));
}

bool keeps_up(const json_t *record) {
    return json_is_true(json_object_get(record, "keeps_up"));
}

bool fails_too_many(const json_t *record) {
    return record_number(record, "failed_share") > TOLERATED_FAILURES;
}

bool has_schedule(const json_t *record) {
    return json_is_string(json_object_get(record, "recovery"));
}

shown show_load(double load) {
    shown words = show(AS_SHARE, load);
    if (load > 1 && load < 1.1) {
        snprintf(words.text, sizeof words.text, "%.5g%%", load * 100);
    }
    return words;
}

static void warn_of_length(report *found, const char *name, const kk_findings *findings,
                           const timing *chosen) {
    const char *fault =
        findings->doubts & KK_DOUBT_SHORT_RUN      ? "the runs are too short for its load"
        : findings->doubts & KK_DOUBT_SHORT_WARMUP ? "the warm-up is too short for it to fill"
        : findings->doubts & KK_DOUBT_HEAVY_TAIL   ? "the runs are too short for its tail"
                                                   : NULL;
    double needed = findings->turns_needed / chosen->turns_per_second;
    if (fault && findings->flags & KK_FOUND_STEADY) {
        report_warn(found,
                    "%s: %s, so the true times may be above their intervals; it takes %s of "
                    "about %s",
                    name, fault, needed > chosen->seconds ? "a --duration" : "a --warmup",
                    show(AS_SECONDS, needed > chosen->seconds ? needed : needed / 2).text);
    } else if (findings->doubts & KK_DOUBT_IMPRECISE) {
        report_warn(found,
                    "%s: the budget ended before its latency was known to 3%%; read the "
                    "intervals, or raise --effort",
                    name);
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

void warn_of_findings(report *found, const char *name, const kk_findings *findings,
                      const timing *chosen) {
    warn_of_length(found, name, findings, chosen);
    if (findings->doubts & KK_DOUBT_CLOSE_CALL) {
        report_warn(found,
                    "%s is so near its capacity that the runs could not settle whether it is "
                    "steady; raise --effort or --duration",
                    name);
    }
    warn_of_samples(found, name, findings, chosen);
}

static bool recovery_is(const json_t *record, enum kk_recovery state) {
    return is_word(json_object_get(record, "recovery"), recovery_names[state]);
}

void report_recovery(report *found, json_t *record) {
    if (has_schedule(record)) {
        report_estimates(found, record, recovery_figures);
    }
    if (record_number(record, "worst_spell.to_s") > 0) {
        marks_add(&found->over_time.spells, record_number(record, "worst_spell.from_s"),
                  record_number(record, "worst_spell.to_s"), "worst spell");
    }
}

static void say_time_to_recover(report *found, const json_t *record) {
    double recovered = record_number(record, "recovered_share");
    if (record_number(record, "recovery_s") > 0) {
        report_say(
            found,
            recovery_is(record, KK_RECOVERY_COMPLETE)
                ? " It takes %s to recover."
                : " It is still draining when the run ends, and at that pace takes %s to recover.",
            record_show(record, "recovery_s", AS_SECONDS).text);
    } else if (recovery_is(record, KK_RECOVERY_COMPLETE)) {
        report_say(found, " It needs no time to recover.");
    } else if (recovery_is(record, KK_RECOVERY_UNDER_WAY)) {
        report_say(found, " It has yet to recover when the run ends or the next change comes.");
    } else if (recovery_is(record, KK_RECOVERY_NEVER) && recovered > 0) {
        report_say(found, " It recovers in only %s of the runs.", show(AS_SHARE, recovered).text);
    } else if (recovery_is(record, KK_RECOVERY_NEVER)) {
        report_say(found, " It never recovers.");
    }
}

static void say_spell(report *found, const json_t *spell) {
    report_say(found, " In its worst spell, from %s to %s, the backlog reaches %s",
               record_show(spell, "from_s", AS_SECONDS).text,
               record_show(spell, "to_s", AS_SECONDS).text,
               record_show(spell, "peak_backlog", AS_COUNT).text);
    bool has_failures = record_number(spell, "failed_share") > 0;
    if (record_number(spell, "peak_latency_ms") > 0 &&
        record_number(spell, "failed_share") < 0.99) {
        report_say(found, "%s latency %s", has_failures ? "," : " and",
                   record_show(spell, "peak_latency_ms", AS_MILLISECONDS).text);
    }
    if (has_failures) {
        report_say(found, ", and %s of requests fail",
                   record_show(spell, "failed_share", AS_SHARE).text);
    }
    report_say(found, ".");
}

void say_recovery(report *found, const json_t *record) {
    say_time_to_recover(found, record);
    if (json_is_object(json_object_get(record, "worst_spell"))) {
        say_spell(found, json_object_get(record, "worst_spell"));
    }
}

void say_findings(report *found, const json_t *record) {
    if (record_number(record, "starved") > 0 && is_steady(record)) {
        report_say(found,
                   " Some starve: a run ends with %s still waiting while later ones are served.",
                   show_counted(round(record_number(record, "starved")), "request").text);
    }
    say_recovery(found, record);
    if (json_is_true(json_object_get(record, "over_capacity"))) {
        if (has_doubt(record, "short_warmup") && record_number(record, "goodput_per_s") > 0) {
            report_say(found, " Its waits keep growing, so timeouts may fail far more requests "
                              "than these runs show.");
        }
    } else if (has_doubt(record, "short_run") || has_doubt(record, "short_warmup") ||
               has_doubt(record, "heavy_tail")) {
        report_say(found, " The runs were too short to settle its times, which may be higher.");
    }
}
