/* The load is doubled until the latency leaves the chart. Then the longest piece of the line is
 * halved, again and again, which puts most points in the bend. */
#include "commands/study/load_curve.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_POINTS = 16,
    MOST_LINES = 3,
    MOST_DOUBLINGS = 4,
    MOST_REQUESTS_FOR_A_POINT = 50000000,

    /* Less effort does not shorten a schedule, or a given length. */
    REQUESTS_FOR_A_POINT = 200000,
    REQUESTS_OF_A_LONG_RUN = 10000000,
    POINTS_OF_LONG_RUNS = 8
};

#define SHARE_OF_EFFORT 0.03
#define MORE_EFFORT 16 /* times that, for a point in the bend, where short runs flatter a queue */
#define WIDEST_MARGIN 0.1
#define LEAST_EFFORT 0.001
#define NARROWEST_PIECE 0.04   /* of the width; in any less, chance would make the line jagged */
#define WEIGHT_OF_THE_EDGE 5.0 /* of the piece in which the load becomes too much */
#define LIGHT_LOAD 0.125       /* of the lightest that is marked */

typedef struct load_point {
    double factor;                   /* on the traffic of the model in hand */
    double milliseconds[MOST_LINES]; /* NAN where there is no such time */
    double margin;                   /* the widest of their intervals, as a share */
    double failing_share;
    bool is_steady;
} load_point;

typedef struct load_curve {
    study *running;
    const scenario *one;
    const goal_settings *goal;
    kk_study_options options;
    kapasite_status status;

    load_point points[MOST_POINTS]; /* by rising factor */
    size_t count, most_points, lines;
    double today;   /* its factor; NAN if the user gave no traffic */
    double ceiling; /* the most milliseconds on the chart */
} load_curve;

/* With targets, the times are theirs, so that the line crosses a target at the capacity. */
static load_point read_point(const load_curve *curve, double factor, kk_service_report *result) {
    scenario at = {.result = result, .chosen = curve->one->chosen};
    adopt_result(&at);
    load_point point = {factor, .failing_share = at.findings.failing_share,
                        .is_steady = is_steady(&at)};
    kk_interval turns[MOST_LINES] = {at.whole.latency_p99, at.whole.latency_p50};
    for (size_t line = 0; line < curve->lines; line++) {
        kk_service_target_findings fared;
        if (target_at(&at, line, &fared)) {
            turns[line] = fared.achieved;
        }
        double time = turns[line].mean;
        bool has_time = point.is_steady && at.whole.goodput.mean > 0 && isfinite(time);
        point.milliseconds[line] = has_time ? 1000 * seconds_in(&at, time) : (double)NAN;
        if (has_time && time > 0) {
            point.margin = fmax(point.margin, turns[line].high / time - 1);
        }
    }
    return point;
}

static void insert_point(load_curve *curve, load_point point) {
    size_t at = curve->count++;
    for (; at > 0 && curve->points[at - 1].factor > point.factor; at--) {
        curve->points[at] = curve->points[at - 1];
    }
    curve->points[at] = point;
}

static bool measure_with(load_curve *curve, const kk_study_options *options, load_point *point) {
    kk_service_report *result = NULL;
    kapasite_status status =
        curve->running->kind->measure(curve->running, point->factor, options, &result);
    if (status != KAPASITE_OK) {
        /* A load that is too great or too costly to simulate only ends the line. */
        curve->status = status == KAPASITE_ERR_NO_MEMORY ? status : KAPASITE_OK;
        return false;
    }
    *point = read_point(curve, point->factor, result);
    kk_service_report_destroy(result);
    return true;
}

static bool measure_point(load_curve *curve, double factor) {
    load_point point = {.factor = factor};
    if (curve->status != KAPASITE_OK || curve->count == curve->most_points ||
        !measure_with(curve, &curve->options, &point)) {
        return false;
    }
    bool is_on_chart = !(point.milliseconds[0] > curve->ceiling && curve->ceiling > 0);
    if (point.margin > WIDEST_MARGIN && is_on_chart && curve->options.runs == 0) {
        kk_study_options longer = curve->options;
        longer.effort *= MORE_EFFORT;
        measure_with(curve, &longer, &point);
    }
    insert_point(curve, point);
    return true;
}

/* The failures that even a light load has are no sign of too much. */
static bool is_too_much(const load_curve *curve, const load_point *point) {
    double allowed =
        real_or(curve->goal->max_failed, curve->points->failing_share + TOLERATED_FAILURES);
    return !point->is_steady || point->failing_share > allowed;
}

static double greatest_time(const load_curve *curve, const load_point *point) {
    double most = (double)NAN;
    for (size_t line = 0; line < curve->lines && !is_too_much(curve, point); line++) {
        most = fmax(most, point->milliseconds[line]);
    }
    return most;
}

/* From 0 to 1, which is off the chart. */
static double height_of(const load_curve *curve, const load_point *point) {
    return fmin(greatest_time(curve, point) / curve->ceiling, 1);
}

/* It leaves room over the targets, and over every point so far. */
static double choose_ceiling(const load_curve *curve) {
    double ceiling = curve->goal->count ? 0 : 5 * greatest_time(curve, curve->points);
    for (size_t line = 0; line < curve->lines && line < curve->goal->count; line++) {
        ceiling = fmax(ceiling, 2000 * curve->goal->targets[line].seconds);
    }
    for (size_t i = 0; i < curve->count; i++) {
        ceiling = fmax(ceiling, 1.5 * greatest_time(curve, &curve->points[i]));
    }
    return ceiling;
}

/* The factor in the middle of the longest piece; 0 if that would show nothing new. */
static double next_factor(const load_curve *curve) {
    double width = curve->points[curve->count - 1].factor;
    double longest = 0;
    double middle = 0;
    for (const load_point *left = curve->points; left + 1 < curve->points + curve->count; left++) {
        double across = (left[1].factor - left->factor) / width;
        double length = hypot(across, height_of(curve, left + 1) - height_of(curve, left));
        bool is_seen = height_of(curve, left) < 1 || height_of(curve, left + 1) < 1;
        if (is_too_much(curve, left) != is_too_much(curve, left + 1)) {
            is_seen = true;
            length = fmax(length, WEIGHT_OF_THE_EDGE * across);
        }
        if (is_seen && across > NARROWEST_PIECE && length > longest) {
            longest = length;
            middle = (left->factor + left[1].factor) / 2;
        }
    }
    return middle;
}

static void measure_curve(load_curve *curve) {
    insert_point(curve, read_point(curve, 1, curve->one->result));
    if (!isnan(curve->today) && curve->today != 1) {
        measure_point(curve, curve->today);
    }
    measure_point(curve, LIGHT_LOAD * fmin(curve->points->factor, 1 / curve->one->measured.load));
    curve->ceiling = choose_ceiling(curve);
    for (int i = 0; i < MOST_DOUBLINGS; i++) {
        const load_point *last = &curve->points[curve->count - 1];
        if (height_of(curve, last) >= 1 || !measure_point(curve, 2 * last->factor)) {
            break;
        }
    }
    while (next_factor(curve) > 0 && measure_point(curve, next_factor(curve))) {
    }
}

/* Traffic that varies, or that waits for its answers, has no one rate. */
static axis_style axis_of_load(const load_curve *curve, double *scale) {
    const scenario *one = curve->one;
    if (!isnan(curve->today) && (one->is_closed || has_schedule(one))) {
        *scale = 1 / curve->today;
        return (axis_style){AS_SHARE, .label = "Traffic, as a share of today's"};
    }
    if (one->is_closed) {
        *scale = (double)curve->running->clients;
        return (axis_style){AS_COUNT, .label = "Clients"};
    }
    *scale = one->findings.rate * one->chosen.turns_per_second;
    return (axis_style){AS_RATE, .label = "Requests"};
}

/* It ends where it first leaves the chart. */
static void draw_line(const load_curve *curve, plot *drawn, size_t line, double scale) {
    for (const load_point *at = curve->points;
         at < curve->points + curve->count && !is_too_much(curve, at); at++) {
        double time = at->milliseconds[line];
        if (at > curve->points && time > curve->ceiling) {
            const load_point *before = at - 1;
            double share =
                (curve->ceiling - before->milliseconds[line]) / (time - before->milliseconds[line]);
            plot_add_point(drawn, scale * (before->factor + share * (at->factor - before->factor)),
                           curve->ceiling);
            return;
        }
        plot_add_point(drawn, scale * at->factor, time);
    }
}

static void draw_lines(const load_curve *curve, plot *drawn, double scale) {
    for (size_t line = 0; line < curve->lines; line++) {
        const target *typed = &curve->goal->targets[line];
        char *label = curve->goal->count ? slice_copy(typed->measured)
                                         : formatted("%s", line == 0 ? "p99" : "p50");
        plot_add_line(drawn, label);
        free(label);
        draw_line(curve, drawn, line, scale);
        if (curve->goal->count) {
            label = formatted("target: %.*s", (int)typed->text.size, typed->text.data);
            plot_add_level(drawn, 1000 * typed->seconds, label);
            free(label);
        }
    }
}

/* A load with no time to show gets a rule in place of a dot. */
static void mark_load(const load_curve *curve, plot *drawn, const load_point *point,
                      const char *name, double scale) {
    double x = scale * point->factor;
    char *label = drawn->across.kind == AS_SHARE && point->factor == curve->today
                      ? formatted("%s", name)
                      : formatted("%s: %s", name, show(drawn->across.kind, x).text);
    if (is_too_much(curve, point) || isnan(point->milliseconds[0])) {
        marks_add(&drawn->marks, x, x, label);
    } else {
        plot_add_callout(drawn, x, point->milliseconds[0], label);
    }
    free(label);
}

static void draw_curve(const load_curve *curve) {
    double scale = 1;
    plot *drawn =
        report_add_plot(&curve->running->found, "Latency against load", axis_of_load(curve, &scale),
                        (axis_style){.kind = AS_MILLISECONDS});
    draw_lines(curve, drawn, scale);
    bool has_band = false;
    for (const load_point *at = curve->points; at < curve->points + curve->count; at++) {
        if (!has_band && is_too_much(curve, at)) {
            marks_add(&drawn->marks, scale * at->factor, (double)INFINITY,
                      at->is_steady ? "requests fail" : "cannot keep up");
            has_band = true;
        }
        if (at->factor == curve->today) {
            mark_load(curve, drawn, at, "today", scale);
        } else if (at->factor == 1) {
            mark_load(curve, drawn, at, "capacity", scale);
        }
    }
}

/* A search that found no answer leaves no model that the user would know. */
static bool has_curve(const study *running, const scenario *one) {
    bool is_search = running->posed->asked >= KK_QUESTION_SIZE;
    return one->measured.peak_load > 0 && !has_flag(one, KK_REPORT_AT_LEAST) &&
           (!is_search || has_flag(one, KK_REPORT_MEETS_GOAL));
}

static void economise(load_curve *curve) {
    const scenario *one = curve->one;
    kk_study_options *options = &curve->options;
    options->effort =
        fmax(SHARE_OF_EFFORT * (options->effort > 0 ? options->effort : 1), LEAST_EFFORT);
    options->max_requests = MOST_REQUESTS_FOR_A_POINT;
    options->flags &= ~(uint32_t)KK_STUDY_RESAMPLE;
    if (has_schedule(one) || !(options->flags & KK_STUDY_AUTO_LENGTH)) {
        double runs = (double)one->measured.runs;
        double in_each = (double)one->whole.requests / runs;
        options->runs = (uint64_t)fmin(ceil(REQUESTS_FOR_A_POINT / in_each), runs);
        curve->most_points = in_each > REQUESTS_OF_A_LONG_RUN ? POINTS_OF_LONG_RUNS : MOST_POINTS;
    }
}

bool chart_load_curve(study *running, kk_study_options options, problem *why) {
    const scenario *one = running->scenarios;
    const goal_settings *goal = &running->settings->goal;
    if (!has_curve(running, one)) {
        return true;
    }
    load_curve curve = {running,
                        one,
                        goal,
                        options,
                        .most_points = MOST_POINTS,
                        .lines = (size_t)fmin((double)goal->count, MOST_LINES),
                        .today = running->has_no_traffic ? (double)NAN : 1 / one->findings.factor};
    if (goal->count == 0) {
        /* A schedule's median tells mostly how long the runs went on after it. */
        curve.lines = has_schedule(one) ? 1 : 2;
    }
    economise(&curve);
    measure_curve(&curve);
    if (curve.count > 2 && height_of(&curve, curve.points) < 1) {
        draw_curve(&curve);
    }
    return study_succeeded(curve.status, why);
}
