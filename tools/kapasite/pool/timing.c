#include "pool/timing.h"

#include <kapasite/pool_study.h>

#include <math.h>

enum {
    USUAL_RUNS = 10,
    MOST_JOBS = 1024
};

#define MOST_REQUESTS 1e10
#define MICROSECOND 1e-6

/* What the models ask of a run's length, all in seconds. */
typedef struct demands {
    double enough; /* gives the busiest model its share of requests */
    double least;  /* lets the slowest one settle */
    double first_change, last_change;
    double shortest_step;
    double attempts_per_second; /* of all the models together, at most */
} demands;

/* Clients ask again as soon as they are answered, time out or are turned away. */
static double closed_rate(const pool_model *model, const double means[STEPS]) {
    double clients = (double)model->clients.value;
    double service = means[STEP_WORK] + means[STEP_CALL];
    double workers = (double)count_or(model->workers, model->clients.value);
    if (can_reject_clients(model)) {
        return clients / fmax(means[STEP_THINK] +
                                  fmin(service, model->retries.value ? means[STEP_BACKOFF] : 0),
                              MICROSECOND);
    }
    double answer = model->nonblocking
                        ? service
                        : fmax(service, service * clients / workers - means[STEP_THINK]);
    answer = has_step(model, STEP_TIMEOUT) ? fmin(answer, means[STEP_TIMEOUT]) : answer;
    return clients / fmax(means[STEP_THINK] + answer, MICROSECOND);
}

static void add_schedule(demands *asked, const schedule *planned) {
    for (const change *each = planned->changes; each < planned->changes + planned->count; each++) {
        asked->first_change = fmin(asked->first_change, each->at);
        asked->last_change =
            fmax(asked->last_change, each->at + (each->kind == KK_CHANGE_OUTAGE ? each->value : 0));
    }
}

static void add_model(demands *asked, const pool_model *model, const inputs *loaded, effort cost) {
    double means[STEPS];
    for (step_name step = 0; step < STEPS; step++) {
        means[step] = mean_time(loaded, step, &model->steps[step]);
        asked->shortest_step =
            means[step] > 0 ? fmin(asked->shortest_step, means[step]) : asked->shortest_step;
    }
    double rate = model->clients.given ? closed_rate(model, means) : peak_rate(model);
    double unhindered_cycle = means[STEP_WORK] + means[STEP_CALL] + means[STEP_THINK];
    double cycle = fmax(unhindered_cycle, (double)model->clients.value / rate);
    if (cost.lifts_limits && model->clients.given) {
        rate = fmax(rate, (double)model->clients.value / fmax(unhindered_cycle, MICROSECOND));
    }
    asked->enough = fmin(asked->enough, cost.requests_per_run / rate);
    asked->least =
        fmax(asked->least,
             fmax(50 * cycle, fmin(20 * means[STEP_TIMEOUT], 20 * cost.requests_per_run / rate)));
    bool can_retry = has_step(model, STEP_TIMEOUT) || model->queue.given;
    asked->attempts_per_second += rate * (can_retry ? 1 + (double)model->retries.value : 1);
    add_schedule(asked, &model->planned);
}

static double rounded_up_to_two_figures(double value) {
    double place = pow(10, floor(log10(value)) - 1);
    return ceil(value / place - 1e-9) * place;
}

/* With a schedule the run is about the changes, and goes on long enough to show what follows. */
static double default_seconds(const demands *asked) {
    double wanted =
        asked->last_change > 0 ? fmax(5 * asked->last_change, asked->enough / 20) : asked->enough;
    return rounded_up_to_two_figures(fmin(fmax(wanted, asked->least), MOST_SECONDS / 2));
}

static bool check_timing(const timing *chosen, const demands *asked, effort cost, problem *why) {
    double requests = asked->attempts_per_second * chosen->seconds * (double)chosen->runs *
                      cost.simulations_per_run;
    if (chosen->warmup_seconds >= chosen->seconds) {
        return MISUSE(why, "--warmup must be shorter than --duration, which includes it");
    }
    if (requests > MOST_REQUESTS) {
        return MISUSE(why,
                      "this could simulate %s requests, past the limit of %s; shorten --duration "
                      "or lower --runs",
                      show(AS_COUNT, requests).text, show(AS_COUNT, MOST_REQUESTS).text);
    }
    return chosen->seconds * chosen->turns_per_second <= (double)KK_MAX_TURNS ||
           MISUSE(why, "--duration is past the limit of 3,257 days");
}

bool choose_length(const timing_settings *settings, const pool_model *models, size_t count,
                   const inputs *loaded, effort cost, timing *chosen, problem *why) {
    demands asked = {.enough = MOST_SECONDS, .first_change = MOST_SECONDS, .shortest_step = 1};
    for (size_t i = 0; i < count; i++) {
        add_model(&asked, &models[i], loaded, cost);
    }
    chosen->seconds = real_or(settings->duration, settings->warmup.value + default_seconds(&asked));
    chosen->warmup_seconds =
        real_or(settings->warmup, fmin(chosen->seconds / 10, asked.first_change / 2));
    chosen->runs = count_or(settings->runs, USUAL_RUNS);
    chosen->seed = settings->seed.value;
    /* Waits are off by percents unless a step lasts hundreds of turns. */
    bool needs_nanoseconds = fmin(asked.shortest_step, chosen->seconds) < 500 * MICROSECOND;
    chosen->turns_per_second =
        needs_nanoseconds && chosen->seconds * 1e9 <= (double)KK_MAX_TURNS ? 1e9 : 1e6;
    return check_timing(chosen, &asked, cost, why);
}
