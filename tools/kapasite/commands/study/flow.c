#include "commands/study/flow.h"

#include "base/memory.h"
#include "commands/study/findings.h"
#include "commands/study/goal.h"
#include "commands/study/load_curve.h"

#include <math.h>
#include <stdlib.h>

enum {
    USUAL_ROWS = 200,
    MOST_ROWS_IN_ALL = 1000000,
    /* The requests in a charted run: of a model that does not change, and of one that does. */
    CHARTED_IF_LEVEL = 2000000,
    CHARTED_AT_MOST = 1000000000
};

bool start_study(study *running, problem *why) {
    const study_settings *settings = running->settings;
    running->threads = thread_pool_of(settings->length.jobs.value);
    running->options = study_options(&settings->length, &running->threads);
    return check_destinations(&settings->output, why);
}

/* A pool's config does not say how long a turn is, so the usual window is given too. */
kk_study_options options_for(const study *running, const timing *chosen) {
    const study_settings *settings = running->settings;
    kk_study_options options = running->options;
    if (settings->goal.window.given || !settings->length.duration.given) {
        double seconds = real_or(settings->goal.window, USUAL_WINDOW_SECONDS);
        options.window_turns = (uint64_t)fmin(fmax(turns_in(chosen, seconds), 1), KK_MAX_TURNS);
    }
    return options;
}

static void name_scenario(const study *running, size_t index, scenario *one) {
    const variations *varied = &running->settings->varied;
    if (!running->posed->compares) {
        one->name = formatted("the %s", running->kind->noun);
        one->record = json_incref(running->found.document);
        return;
    }
    const char *source =
        running->source_count > 1 ? running->source_names[index / scenario_count(varied)] : NULL;
    one->record = scenario_record(varied, index % scenario_count(varied), source, &one->name);
}

static bool run_scenario(study *running, size_t index, problem *why) {
    scenario *one = &running->scenarios[index];
    name_scenario(running, index, one);
    if ((running->count > 1 && !running->kind->load(running, index, &one->chosen, why)) ||
        !running->kind->ask(running, one, why)) {
        return false;
    }
    if (running->posed->record) {
        running->posed->record(running, one);
    }
    record_targets(&running->settings->goal, one);
    record_findings(one);
    running->kind->record(running, one);
    put_intervals_last(one->record);
    warn_of_findings(&running->found, one, running->settings->goal.count != 0);
    return true;
}

/* A study may skip through time, but a chart's run cannot. */
static double seconds_to_chart(const study *running, const scenario *one) {
    double requests = has_schedule(one) ? CHARTED_AT_MOST : CHARTED_IF_LEVEL;
    double affordable = seconds_in(one, requests / one->whole.attempt_rate.mean);
    return running->settings->length.duration.given ? one->chosen.seconds
                                                    : fmin(one->chosen.seconds, affordable);
}

/* The longest schedule; else the span that every scenario has run. */
static double span_of_charts(const study *running) {
    double longest = 0;
    double shortest = (double)INFINITY;
    for (const scenario *one = running->scenarios; one < running->scenarios + running->count;
         one++) {
        longest = has_schedule(one) ? fmax(longest, seconds_to_chart(running, one)) : longest;
        shortest = fmin(shortest, seconds_to_chart(running, one));
    }
    return longest > 0 ? longest : shortest;
}

static double longest_series(const study *running) {
    double rows = fmin(MOST_SERIES_ROWS, MOST_ROWS_IN_ALL / (double)running->count);
    return rows * real_or(running->settings->output.interval, (double)INFINITY);
}

/* A track may outlast its own runs to fill the charts, but by no more than ten times. */
static bool chart_scenarios(study *running, problem *why) {
    double seconds = fmin(span_of_charts(running), longest_series(running));
    double row_seconds = real_or(running->settings->output.interval, seconds / USUAL_ROWS);
    bool good = true;
    for (size_t i = 0; good && i < running->count; i++) {
        const scenario *one = &running->scenarios[i];
        timing length = one->chosen;
        good = running->count == 1 || running->kind->load(running, i, &length, why);
        length.seconds = fmin(seconds, 10 * seconds_to_chart(running, one));
        length.warmup_seconds =
            one->chosen.warmup_seconds * fmin(length.seconds / one->chosen.seconds, 1);
        good = good && running->kind->chart(running, i, length, row_seconds, why);
    }
    return good;
}

/* Every scenario is loaded, and so checked, before any is run. */
bool answer_question(study *running, problem *why) {
    const study_settings *settings = running->settings;
    size_t count =
        scenario_count(&settings->varied) * (running->source_count ? running->source_count : 1);
    if (count > MOST_SCENARIOS) {
        return MISUSE(why, "the combinations are past the limit of %d scenarios", MOST_SCENARIOS);
    }
    running->count = count;
    running->scenarios = allocate(count, sizeof(scenario));
    bool good = check_goal(&settings->goal, running->posed->asked >= KK_QUESTION_SIZE,
                           running->kind->noun, why);
    for (size_t i = 0; good && i < count; i++) {
        good = running->kind->load(running, i, &running->scenarios[i].chosen, why);
    }
    if (good && settings->length.duration.value > longest_series(running)) {
        return MISUSE(why, "the series is past the limit of 100,000 rows, or 1,000,000 in all "
                           "scenarios; lengthen --interval");
    }
    for (size_t i = 0; good && i < count; i++) {
        good = run_scenario(running, i, why);
    }
    if (!good) {
        return false;
    }
    running->kind->show(running);
    describe_runs(&running->found, running->scenarios, count);
    if (!running->posed->compares) {
        report_recovery(&running->found, running->scenarios);
        report_targets(&running->found, &settings->goal, running->scenarios);
    }
    running->posed->conclude(running);
    if (settings->output.html_path && !running->posed->compares &&
        !chart_load_curve(running, options_for(running, &running->scenarios->chosen), why)) {
        return false;
    }
    return !wants_series(&settings->output) || chart_scenarios(running, why);
}

/* For capacity, that is with the model's own traffic. */
static bool misses_a_target(const study *running) {
    bool misses = false;
    for (const scenario *one = running->scenarios; one < running->scenarios + running->count;
         one++) {
        misses = misses || !has_flag(one, KK_REPORT_MEETS_GOAL) || one->findings.factor < 1;
    }
    return misses;
}

bool end_study(study *running, bool is_answered, problem *why) {
    progress_end(&running->threads.meter);
    bool good = is_answered && deliver(&running->settings->output, &running->found, why);
    if (good && running->settings->goal.is_strict && misses_a_target(running)) {
        problem_set(why, STATUS_MISSED, "a target is not met, and --strict was given");
        good = false;
    }
    for (size_t i = 0; i < running->count; i++) {
        free_scenario(&running->scenarios[i]);
    }
    free(running->scenarios);
    report_free(&running->found);
    return good;
}
