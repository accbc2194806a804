/* kapasite ttl simulate. Puts and gets are evenly paced, to the millisecond, and go through the
 * same replay as a trace. Every put is a new key, and a get asks for one that was put earlier. */
#include "cli/progress.h"
#include "commands/ttl/comparison.h"
#include "commands/ttl/family.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_CLASSES = 64,
    STEPS_BETWEEN_UPDATES = 65536
};

#define MOST_PUTS 2e8
#define MOST_GETS 5e9
#define MOST_SWEEPS 1e8

typedef struct ttl_mix {
    struct {
        optional_real ttl, share;
    } classes[MOST_CLASSES];
    size_t count;
} ttl_mix;

typedef struct traffic_settings {
    optional_real puts, gets, duration, hot_share;
    optional_count key_size, value_size, hot_keys;
    ttl_mix mix;
} traffic_settings;

typedef struct simulate_settings {
    traffic_settings traffic;
    cache_settings cache;
    output_settings output;
} simulate_settings;

typedef struct generator {
    const ttl_mix *mix;
    double put_rate, get_rate, seconds, hot_share;
    uint64_t key_bytes, value_bytes, hot_keys;
    uint64_t random_state;
    uint64_t puts, gets; /* made so far */
    uint64_t key;        /* the latest operation's */
} generator;

/* Classes without a share split what the others leave. */
static bool settle_shares(ttl_mix *mix, problem *why) {
    double total = 0;
    double unshared = 0;
    for (size_t i = 0; i < mix->count; i++) {
        total += mix->classes[i].share.value;
        unshared += !mix->classes[i].share.given;
    }
    for (size_t i = 0; i < mix->count; i++) {
        optional_real *share = &mix->classes[i].share;
        share->value = share->given ? share->value : (1 - total) / unshared;
    }
    return (unshared > 0 ? total < 1 : fabs(total - 1) < 0.0011) ||
           MISUSE(why, "the shares add up to %s; they must make 100%%", show(AS_SHARE, total).text);
}

static bool read_mix(slice value, void *field, problem *why) {
    ttl_mix *mix = field;
    *mix = (ttl_mix){0};
    for (bool more = true; more; mix->count++) {
        slice item;
        slice share;
        more = slice_split(value, ",", &item, &value);
        bool has_share = slice_split(item, ":", &item, &share);
        if (mix->count == MOST_CLASSES) {
            return MISUSE(why, "past the limit of %d TTLs", MOST_CLASSES);
        }
        if (!read_ttl_option(item, &mix->classes[mix->count].ttl, why) ||
            (has_share && !read_share(share, &mix->classes[mix->count].share, why))) {
            return false;
        }
    }
    return settle_shares(mix, why);
}

static const option_spec traffic_options[] = {
    {"puts", "RATE", read_positive_rate, offsetof(traffic_settings, puts),
     "new keys, as in 20/s; required"},
    {"gets", "RATE", read_rate, offsetof(traffic_settings, gets),
     "reads of earlier keys (default: none)"},
    {"ttl", "LIST", read_mix, offsetof(traffic_settings, mix),
     "one TTL, or several with their shares of the puts, as in 60s:30%,5m:50%,never:20%; required"},
    {"duration", "TIME", read_positive_time, offsetof(traffic_settings, duration),
     "how long the traffic lasts (default: 1h)"},
    {"key-size", "SIZE", read_size, offsetof(traffic_settings, key_size),
     "what a key is charged (default: 16B)"},
    {"value-size", "SIZE", read_size, offsetof(traffic_settings, value_size),
     "what a value is charged (default: 100B)"},
    {"hot-keys", "N", read_positive_count, offsetof(traffic_settings, hot_keys),
     "how many of the newest keys are hot (default: 2000)"},
    {"hot-share", "SHARE", read_share, offsetof(traffic_settings, hot_share),
     "the gets that go to a hot key; the rest go to any key ever put (default: 70%)"},
    {0},
};

static generator generator_of(const simulate_settings *settings) {
    const traffic_settings *given = &settings->traffic;
    return (generator){.mix = &given->mix,
                       .put_rate = given->puts.value,
                       .get_rate = given->gets.value,
                       .seconds = real_or(given->duration, 3600),
                       .hot_share = real_or(given->hot_share, 0.7),
                       .key_bytes = count_or(given->key_size, 16),
                       .value_bytes = count_or(given->value_size, 100),
                       .hot_keys = count_or(given->hot_keys, 2000),
                       .random_state = settings->cache.seed.value};
}

static bool check_traffic(const generator *load, const cache_settings *cache_wanted, problem *why) {
    if (load->put_rate == 0 || load->mix->count == 0) {
        return MISUSE(why, "say what is stored, as in --puts 20/s --ttl 5m");
    }
    if (load->key_bytes + load->value_bytes > KB_MAX_ITEM_BYTES) {
        return MISUSE(why, "--key-size and --value-size are past the limit of 64GiB");
    }
    if (load->put_rate * load->seconds > MOST_PUTS || load->get_rate * load->seconds > MOST_GETS) {
        return MISUSE(why,
                      "the traffic is past the limit of %s puts and %s gets; shorten --duration or "
                      "lower the rates",
                      show(AS_COUNT, MOST_PUTS).text, show(AS_COUNT, MOST_GETS).text);
    }
    return load->seconds / real_or(cache_wanted->sweep_every, 1) <= MOST_SWEEPS ||
           MISUSE(why, "past the limit of %s sweeps; shorten --duration or lengthen --sweep-every",
                  show(AS_COUNT, MOST_SWEEPS).text);
}

/* SplitMix64, as a number from 0 up to 1. */
static double draw(generator *load) {
    uint64_t bits = load->random_state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return (double)((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

static void make_put(generator *load, kb_operation *put) {
    double left = draw(load);
    size_t chosen = 0;
    while (chosen + 1 < load->mix->count && (left -= load->mix->classes[chosen].share.value) >= 0) {
        chosen++;
    }
    put->kind = KB_OP_WRITE;
    put->ttl = ticks_of(load->mix->classes[chosen].ttl.value);
    load->key = load->puts++;
}

static void make_get(generator *load, kb_operation *get) {
    bool is_hot = draw(load) < load->hot_share;
    uint64_t choices = is_hot && load->hot_keys < load->puts ? load->hot_keys : load->puts;
    get->kind = KB_OP_READ;
    load->key = load->puts - 1 - (uint64_t)(draw(load) * (double)choices);
    load->gets++;
}

/* Makes the next operation and returns its time in seconds. A put goes first in a tie. */
static double generate(generator *load, kb_operation *made) {
    double next_put = (double)load->puts / load->put_rate;
    double next_get = load->get_rate > 0 ? (double)load->gets / load->get_rate : (double)INFINITY;
    if (next_put <= next_get) {
        make_put(load, made);
    } else {
        make_get(load, made);
    }
    return fmin(next_put, next_get);
}

static bool take_step(policy_comparison *run, traffic *counts, const trace_step *step,
                      problem *why) {
    traffic_count(counts, step);
    return step_policies(run, step->time, step->operations, step->count, why);
}

static bool play(generator *load, policy_comparison *run, traffic *counts, problem *why) {
    kb_operation made = {.flags = KB_OPERATION_KEY_BYTES,
                         .key = &load->key,
                         .key_size = sizeof load->key,
                         .key_bytes = load->key_bytes,
                         .value_bytes = load->value_bytes,
                         .repeats = 1};
    trace_step step = {.operations = &made, .count = 1};
    progress meter = progress_start();
    bool good = true;
    for (uint64_t steps = 1; good; steps++) {
        double seconds = generate(load, &made);
        if (seconds >= load->seconds * (1 - 1e-14)) {
            break;
        }
        step.time = (int64_t)(seconds * 1000 + 1e-6);
        good = take_step(run, counts, &step, why);
        if (steps % STEPS_BETWEEN_UPDATES == 0) {
            progress_update(&meter, (double)steps, "operation", seconds / load->seconds);
        }
    }
    progress_end(&meter);
    return good && take_step(run, counts, &(trace_step){.time = ticks_of(load->seconds)}, why);
}

static void describe_workload(report *found, const generator *load) {
    char *ttls = NULL;
    for (size_t i = 0; i < load->mix->count; i++) {
        double ttl = load->mix->classes[i].ttl.value;
        append(&ttls, "%s%s (%s)", i ? ", " : "", isinf(ttl) ? "none" : show(AS_SECONDS, ttl).text,
               show(AS_SHARE, load->mix->classes[i].share.value).text);
    }
    report_fact(found, "Puts", "%s, of %s each, with a TTL of %s",
                show(AS_RATE, load->put_rate).text,
                show(AS_BYTES, (double)(load->key_bytes + load->value_bytes)).text, ttls);
    if (load->get_rate > 0) {
        report_fact(found, "Gets", "%s, %s of them for the newest %s",
                    show(AS_RATE, load->get_rate).text, show(AS_SHARE, load->hot_share).text,
                    show_counted((double)load->hot_keys, "key").text);
    }
    free(ttls);
}

static bool run_simulate(const void *parsed, const char *operand, problem *why) {
    (void)operand;
    const simulate_settings *settings = parsed;
    generator load = generator_of(settings);
    if (!check_traffic(&load, &settings->cache, why) ||
        !check_destinations(&settings->output, why)) {
        return false;
    }
    kb_replay_config config = config_of(&settings->cache, KB_FOOTPRINT_REDIS, KB_FOOTPRINT_PLAIN);
    traffic counts = {0};
    policy_comparison run;
    report found = report_new("Expiry policies on generated traffic", &cache_series);
    bool done = open_policies(&run, config, &settings->cache, &settings->output, why) &&
                play(&load, &run, &counts, why);
    if (done) {
        describe_workload(&found, &load);
        finish_policies(&run);
        describe_policies(&found, &run, &counts);
        done = deliver(&settings->output, &found, why);
    }
    report_free(&found);
    close_policies(&run);
    return done;
}

static const option_group groups[] = {
    {"The traffic", traffic_options, offsetof(simulate_settings, traffic)},
    {"Expiry and limits", expiry_options, offsetof(simulate_settings, cache)},
    {"The cache", cache_options, offsetof(simulate_settings, cache)},
    {"Output", output_options, offsetof(simulate_settings, output)},
    {0},
};

const command ttl_simulate_command = {
    .family = "ttl",
    .name = "simulate",
    .summary = "Compare expiry policies on generated traffic",
    .details =
        "Every put stores a new key, and every get asks for a key that was put earlier, whether "
        "or not it is still there. The same traffic runs through one real store for each policy.",
    .examples = "  kapasite ttl simulate --puts 20/s --gets 60/s --ttl 60s:30%,5m:50%,30m:20%\n"
                "  kapasite ttl simulate --puts 200/s --gets 1k/s --ttl 5m --duration 10m \\\n"
                "      --max-memory 4MiB\n",
    .groups = groups,
    .settings_size = sizeof(simulate_settings),
    .run = run_simulate,
};
