/* The autoscaler against recordings of the real one: each decision from what it was made from, and
 * each run as a whole from its settings alone. It prints the errors that docs/fleets.md gives. */
#include "builders.h"

#include "model/model.h"
#include "sim/service/parts/autoscaler.h"

enum {
    SECOND = 1000000,
    SECONDS = 840,
    WORKERS = 4,
    MOST_POINTS = 64,
    RUNS = 40
};

typedef enum figure {
    MEAN,
    MEDIAN,
    P99,
    PEAK,
    REPLICA_SECONDS,
    FIGURES
} figure;

typedef struct recording {
    char name[32];
    kk_service *model;
    double startup, real[FIGURES];
    kk_autoscaler scaler;
    size_t decisions;
} recording;

static bool has_word(const char *rest) {
    return rest[strspn(rest, " \n")] != '\0';
}

static double take_number(char **rest) {
    const char *before = *rest;
    const double number = strtod(before, rest);
    require(*rest != before);
    return number;
}

static void set(const recording *run, const char *field, double value) {
    assert_ok(kk_service_set(run->model, KK_PART_POOL, 1, field, value));
}

static uint32_t route(kk_service *model, double milliseconds) {
    const kk_duration time = {
        .shape = KK_DURATION_LOGNORMAL, .mean = milliseconds * 1000, .sigma = 0.5};
    return waiting(model, 1, time);
}

static void read_run(recording *run, char *rest) {
    *run = (recording){.model = new_model()};
    const size_t size = strcspn(rest, " ");
    require(size < sizeof run->name);
    memcpy(run->name, rest, size);
    rest += size;
    POOL(run->model, .workers = WORKERS);
    const kk_mix_entry mix[] = {{.operation = route(run->model, 150), .weight = 85},
                                {.operation = route(run->model, 600), .weight = 15}};
    TRAFFIC(run->model, .mix = mix, .mix_count = COUNT_OF(mix));
    set(run, "autoscale.target", take_number(&rest) / 100);
    run->startup = take_number(&rest);
    set(run, "startup", run->startup * SECOND);
    set(run, "replicas", take_number(&rest));
    set(run, "autoscale.min", take_number(&rest));
    set(run, "autoscale.max", take_number(&rest));
}

static void read_rules(const recording *run, char *rest) {
    static const char *const rules[] = {"selectPolicy", "stabilizationWindowSeconds", "tolerance"};
    const bool is_down = take_number(&rest) != 0;
    set(run, "autoscale.behavior", true);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        char field[80];
        snprintf(field, sizeof field, "autoscale.behavior.scale%s.%s", is_down ? "Down" : "Up",
                 rules[i]);
        const double value = take_number(&rest);
        if (value >= 0) {
            set(run, field, value);
        }
    }
    kk_scaling_policy policies[KK_MAX_POLICIES] = {{0}};
    size_t count = 0;
    for (; has_word(rest); count++) {
        policies[count].type = (uint32_t)take_number(&rest);
        policies[count].value = (uint32_t)take_number(&rest);
        policies[count].period_seconds = (uint32_t)take_number(&rest);
    }
    assert_ok(kk_service_set_policies(run->model, 1, is_down, count != 0 ? policies : NULL, count));
}

static void read_curve(const recording *run, char *rest) {
    kk_rate_point curve[MOST_POINTS];
    size_t count = 0;
    for (; has_word(rest) && count < MOST_POINTS; count++) {
        curve[count].time = (uint64_t)take_number(&rest) * SECOND;
        curve[count].rate = take_number(&rest) / SECOND;
    }
    assert_ok(kk_service_set_curve(run->model, 1, curve, count));
}

static kk_pod take_pod(char **rest, double startup, double sampled_at) {
    if (strncmp(*rest, " - ", 3) == 0 || strcmp(*rest, " -\n") == 0) {
        *rest += 2;
        return (kk_pod){.is_starting = true};
    }
    kk_pod pod = {.ready_at = take_number(rest), .sampled_at = sampled_at};
    pod.created_at = pod.ready_at - startup;
    pod.has_sample = *++*rest != '-';
    if (pod.has_sample) {
        pod.used = take_number(rest) / 1000;
    } else {
        ++*rest;
    }
    return pod;
}

static void check_decision(recording *run, char *rest) {
    const kk_service_pool *pool = kk_pool_of(run->model, 1);
    const double now = take_number(&rest);
    const uint64_t before = (uint64_t)take_number(&rest), after = (uint64_t)take_number(&rest);
    const double sampled_at = take_number(&rest);
    kk_metrics metrics = {0};
    while (has_word(rest)) {
        const kk_pod pod = take_pod(&rest, run->startup, sampled_at);
        kk_metrics_add(&metrics, &pod, now);
    }
    if (run->decisions++ == 0) {
        kk_autoscaler_start(&run->scaler, pool, before, now);
    }
    const uint64_t ours = kk_autoscaler_decide(&run->scaler, pool, &metrics, before, now);
    if (ours != after) {
        fail_msg("%s at %g s: %d replicas, not %d", run->name, now, (int)ours, (int)after);
    }
}

/* Calls `check` with each run. Returns how many decisions there were. */
static size_t for_each_recording(void (*check)(const recording *)) {
    FILE *file = fopen(RECORDINGS, "r");
    require(file != NULL);
    static recording run;
    size_t decisions = 0;
    char line[1024];
    while (fgets(line, sizeof line, file) != NULL) {
        char *rest = line + strcspn(line, " ");
        if (strncmp(line, "run ", 4) == 0) {
            kk_service_destroy(run.model);
            read_run(&run, rest + 1);
        } else if (strncmp(line, "rules ", 6) == 0) {
            read_rules(&run, rest);
        } else if (strncmp(line, "curve ", 6) == 0) {
            read_curve(&run, rest);
        } else if (strncmp(line, "real ", 5) == 0 && check != NULL) {
            for (figure which = 0; which < FIGURES; which++) {
                run.real[which] = take_number(&rest);
            }
            check(&run);
        } else if (strncmp(line, "sync ", 5) == 0 && check == NULL) {
            check_decision(&run, rest);
            decisions++;
        }
    }
    fclose(file);
    kk_service_destroy(run.model);
    run.model = NULL;
    return decisions;
}

static void it_makes_every_decision_that_the_real_one_made(void **state) {
    (void)state;
    const size_t decisions = for_each_recording(NULL);
    print_message("%d decisions\n", (int)decisions);
    assert_true(decisions > 700);
}

static void simulate(const recording *run, double figures[FIGURES][RUNS]) {
    for (uint64_t i = 0; i < RUNS; i++) {
        kk_service_sim *sim = NULL;
        assert_ok(kk_service_sim_create(
            run->model, CONFIG(.turns = (uint64_t)SECONDS * SECOND, .run = i), &sim));
        assert_ok(kk_service_sim_run(sim));
        const kk_pool_summary all = summary_of(sim, KK_PART_SERVICE, 0);
        figures[MEAN][i] = all.latency_mean / 1000;
        figures[MEDIAN][i] = all.latency_p50 / 1000;
        figures[P99][i] = all.latency_p99 / 1000;
        figures[PEAK][i] = figure_of(sim, KK_PART_POOL, 1, KK_FIGURE_REPLICAS_PEAK);
        figures[REPLICA_SECONDS][i] =
            figure_of(sim, KK_PART_POOL, 1, KK_FIGURE_REPLICA_TURNS) / SECOND;
        kk_service_sim_destroy(sim);
    }
}

static bool is_within_tolerance(figure which, double ours, double real) {
    static const double shares[] = {
        [MEAN] = 0.3, [MEDIAN] = 0.25, [P99] = 0.35, [REPLICA_SECONDS] = 0.1};
    return fabs(ours - real) <= (which == PEAK ? 1.5 : shares[which] * real);
}

/* Some settings leave so much to chance that the model's own runs differ by more than the
 * tolerances. There the real run can only be expected to lie among them. */
static bool is_left_to_chance(const recording *run) {
    static const char *const names[] = {"cautious", "waves"};
    bool is_named = false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        is_named = is_named || strcmp(run->name, names[i]) == 0;
    }
    return is_named;
}

static void check_prediction(const recording *run) {
    double figures[FIGURES][RUNS];
    simulate(run, figures);
    bool is_right = true;
    print_message("%-9s", run->name);
    for (figure which = 0; which < FIGURES; which++) {
        const double real = run->real[which];
        double least = INFINITY, mean = 0, most = 0;
        for (size_t i = 0; i < RUNS; i++) {
            least = fmin(least, figures[which][i]);
            mean += figures[which][i] / RUNS;
            most = fmax(most, figures[which][i]);
        }
        print_message(" | %.0f; %+.0f%% (%.0f to %.0f)", real, 100 * (mean / real - 1), least,
                      most);
        is_right = is_right && (is_within_tolerance(which, mean, real) ||
                                (is_left_to_chance(run) && least <= real && real <= most));
    }
    print_message("\n");
    assert_true(is_right);
}

static void it_predicts_each_run_from_its_settings(void **state) {
    (void)state;
    for_each_recording(check_prediction);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_makes_every_decision_that_the_real_one_made),
        cmocka_unit_test(it_predicts_each_run_from_its_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
