#include "commands/study/timing.h"

#include "read/model_file/parts.h"

#include <math.h>

enum {
    USUAL_RUNS = 10,
    MOST_JOBS = 1024,
    MOST_EFFORT = 100,
    ENOUGH_REQUESTS = 100000
};

#define MOST_REQUESTS UINT64_C(10000000000)

static bool read_runs(slice value, void *field, problem *why) {
    return read_count_within(value, 1, KK_MAX_RUNS, field, why);
}

static bool read_jobs(slice value, void *field, problem *why) {
    return read_count_within(value, 1, MOST_JOBS, field, why);
}

static bool read_effort(slice value, void *field, problem *why) {
    optional_real *effort = field;
    effort->given = true;
    return parse_number(value, &effort->value, why) &&
           ((effort->value >= 0.001 && effort->value <= MOST_EFFORT) ||
            MISUSE(why, "must be from 0.001 to %d", MOST_EFFORT));
}

const option_spec timing_options[] = {
    {"duration", "TIME", read_positive_time, offsetof(timing_settings, duration),
     "the simulated length of a run, with its warm-up (default: until the answer is settled)"},
    {"warmup", "TIME", read_time, offsetof(timing_settings, warmup),
     "the start that the figures leave out (default: a tenth to a half, as the load and the tail "
     "need; none with changes)"},
    {"effort", "N", read_effort, offsetof(timing_settings, effort),
     "without --duration, scales the work allowed for settling an answer (default: 1, a few "
     "seconds)"},
    {"runs", "N", read_runs, offsetof(timing_settings, runs),
     "independent runs, which give the 95% intervals (default: 10, or as the budget allows)"},
    {"seed", "N", read_count, offsetof(timing_settings, seed),
     "seeds every random choice (default: 0)"},
    {"jobs", "N", read_jobs, offsetof(timing_settings, jobs),
     "threads to use, which never changes the result (default: one for each core)"},
    {0},
};

/* Waits are off by percents unless a step lasts hundreds of turns. But nanoseconds run out after
 * 78 hours. */
static double turns_per_second_for(const timing_settings *settings, pace model) {
    double needed = settings->warmup.value +
                    fmax(5 * model.last_change, ENOUGH_REQUESTS / fmax(model.rate, 1e-9));
    double seconds = real_or(settings->duration, needed);
    bool needs_nanoseconds = fmin(model.shortest_step, real_or(settings->duration, 1)) < 500e-6;
    return needs_nanoseconds && seconds * 1e9 <= (double)KK_MAX_TURNS ? 1e9 : 1e6;
}

bool choose_timing(const timing_settings *settings, pace model, timing *chosen, problem *why) {
    *chosen = (timing){.seconds = settings->duration.value,
                       .warmup_seconds = settings->warmup.value,
                       .turns_per_second = turns_per_second_for(settings, model),
                       .runs = count_or(settings->runs, USUAL_RUNS),
                       .seed = settings->seed.value};
    if (settings->duration.given && chosen->warmup_seconds >= chosen->seconds) {
        return MISUSE(why, "--warmup must be shorter than --duration, which includes it");
    }
    double least = fmax(chosen->warmup_seconds, model.last_change);
    return real_or(settings->duration, least) * chosen->turns_per_second < (double)KK_MAX_TURNS ||
           MISUSE(why, "%s is past the limit of 3,257 days",
                  settings->duration.given ? "--duration" : "the run");
}

double turns_in(const timing *chosen, double seconds) {
    return turns_at(chosen->turns_per_second, seconds);
}

uint64_t whole_turns(const timing *chosen, double seconds) {
    return (uint64_t)round(turns_in(chosen, seconds));
}

kk_study_options study_options(const timing_settings *settings, thread_pool *threads) {
    return (kk_study_options){
        .struct_size = sizeof(kk_study_options),
        .flags =
            (uint32_t)((settings->duration.given ? 0 : KK_STUDY_AUTO_LENGTH) |
                       (settings->warmup.given ? 0 : KK_STUDY_AUTO_WARMUP) | KK_STUDY_RESAMPLE),
        .runs = settings->runs.value,
        .spread = spread_over_threads,
        .spread_context = threads,
        .effort = settings->effort.value,
        .max_requests = MOST_REQUESTS,
    };
}

bool study_succeeded(kapasite_status status, problem *why) {
    if (status == KAPASITE_ERR_LIMIT) {
        return MISUSE(why,
                      "this could simulate a number of requests past the limit of %s; shorten "
                      "--duration or lower --runs",
                      show(AS_COUNT, (double)MOST_REQUESTS).text);
    }
    return status == KAPASITE_OK ||
           FAIL(why, "the simulation failed: %s%s", kapasite_status_text(status),
                status == KAPASITE_ERR_NO_MEMORY ? "; fewer --jobs need less" : "");
}
