/* Random services that use every feature, and the studies of one that has heavy tails. */
#include "platforms/mix.h"
#include "service/sketch.h"

static void mix_number(uint64_t *digest, double number) {
    mix_words(digest, (const char *)&number, (const char *)(&number + 1));
}

static void mix_part(uint64_t *digest, const kk_service_sim *sim, uint32_t part, uint32_t id) {
    for (uint32_t figure = 0; figure <= KK_FIGURE_COST_PER_MONTH; figure++) {
        mix_number(digest, figure_of(sim, part, id, figure));
    }
    if (part != KK_PART_CACHE) {
        const kk_pool_summary summary = summary_of(sim, part, id);
        mix_words(digest, (const char *)&summary.turn, (const char *)(&summary + 1));
    }
}

static uint64_t service_runs(uint64_t seed) {
    enum {
        SKETCHES = 25
    };
    uint64_t digest = 0;
    for (uint64_t i = 0; i < SKETCHES; i++) {
        sketch s;
        draw_sketch(&s, seed * SKETCHES + i, false);
        kk_service *model = model_of(&s);
        if (model == NULL) {
            continue;
        }
        kk_service_sim *sim = start(model, CONFIG(.turns = BUSY_TURNS, .seed = seed));
        OK(kk_service_sim_run(sim));
        mix_part(&digest, sim, KK_PART_SERVICE, 0);
        for (uint32_t id = 1; id <= POOLS; id++) {
            mix_part(&digest, sim, KK_PART_POOL, id);
        }
        for (uint32_t id = 1; id <= CACHES; id++) {
            mix_part(&digest, sim, KK_PART_CACHE, id);
        }
        kk_service_sim_destroy(sim);
    }
    return digest;
}

/* The database is pool 1, and the web workers pool 2. */
static kk_service *new_shop(void) {
    kk_service *model = new_model();
    const kk_duration skewed = {.shape = KK_DURATION_LOGNORMAL, .mean = 3000, .sigma = 1};
    const uint32_t query = waiting(model, POOL(model, .workers = 3), skewed);
    const uint32_t web = POOL(model, .workers = 6, .cores = 2, .coherency = 0.001);
    const uint32_t page = working(model, web, exponential(1000));
    const uint32_t cache =
        CACHE(model, .keys = 5000, .zipf = 0.9, .ttl = 400000, .max_entries = 100);
    STEP(model, page, .kind = KK_STEP_CACHE, .cache = cache, .operation = query);
    TRAFFIC(model, .rate = 0.001, .operation = page);
    return model;
}

/* Destroys the report. */
static void mix_report(uint64_t *digest, kk_service_report *report) {
    kk_service_findings findings;
    OK(kk_service_report_findings(report, &findings, sizeof findings));
    mix(digest, (uint64_t)findings.cause << 32 | findings.bottleneck);
    mix(digest, (uint64_t)findings.flags << 32 | findings.doubts);
    MIX_FIELDS(digest, findings, deadlocked_runs, rate);
    const kk_pool_estimates estimates = estimates_of(report, KK_PART_SERVICE, 0);
    MIX_FIELDS(digest, estimates, runs, wait_max);
    kk_service_report_destroy(report);
}

static uint64_t service_studies(uint64_t seed) {
    kk_service *model = new_shop();
    const kk_service_config *config = CONFIG(.seed = seed);
    const kk_study_options *options = SIZED(kk_study_options, .runs = 3, .effort = 0.002,
                                            .flags = KK_STUDY_AUTO_LENGTH | KK_STUDY_AUTO_WARMUP);
    const kk_service_goal *goal =
        SIZED(kk_service_goal, .targets = SIZED(kk_service_target, .quantile = 0.9, .limit = 12000),
              .target_count = 1, .target_size = sizeof(kk_service_target),
              .pools = (const uint32_t[]){1, 2}, .pool_count = 2);
    uint64_t digest = 0;
    kk_service_report *report = NULL;
    OK(kk_service_diagnose(model, config, options, &report));
    mix_report(&digest, report);
    OK(kk_service_size(model, config, goal, options, &report));
    mix_report(&digest, report);
    OK(kk_service_capacity(model, config, goal, options, &report));
    mix_report(&digest, report);
    kk_service_destroy(model);
    return digest;
}

int main(void) {
    print_digests("service runs", service_runs, 8);
    print_digests("service studies", service_studies, 2);
    return EXIT_SUCCESS;
}
