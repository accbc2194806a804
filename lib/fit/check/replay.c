#include "fit/check/replay.h"

#include "core/random.h"
#include "fit/measure/arrivals.h"
#include "model/settings.h"

enum {
    FEWEST_RUNS = 2,
    USUAL_RUNS = 10,
    REQUESTS_IN_ALL_RUNS = 3000000,
    MOST_SHORT_RUNS = 100,
    REQUESTS_IN_SHORT_RUNS = 700000,
    MOST_RUNS_OF_SELF = 40,
    REQUESTS_IN_RUNS_OF_SELF = 100000,
    MOST_STOOD_FOR = 1000000
};

#define SECONDS_TO_DRAIN 600

/* Leaves the requests that will be replayed, in order, with their starts counted from the first. */
static bool arrange_requests(kk_check *check) {
    kk_timed *requests = check->requests.items;
    kk_check_summary *summary = &check->summary;
    if (!KK_SORT_LIST(&check->arena, check->requests)) {
        return false;
    }
    const double beginning =
        check->is_of_self ? 0 : kk_beginning_of(requests, check->requests.count);
    bool is_routed = false;
    for (size_t i = 0; i < check->requests.count; i++) {
        is_routed |= requests[i].kind != 0 && requests[i].start >= beginning;
    }
    summary->lead = fmax(0, beginning - requests[0].start);
    double clock_step = 0.001;
    size_t kept = 0;
    double first = beginning;
    for (size_t i = 0; i < check->requests.count; i++) {
        kk_timed request = requests[i];
        summary->early += request.start < beginning;
        summary->unmatched += request.kind == 0;
        if (request.start >= beginning && (request.kind != 0 || !is_routed)) {
            first = kept == 0 && !check->is_of_self ? request.start : first;
            request.start -= first;
            requests[kept++] = request;
        }
        if (fabs(request.duration * 1000 - round(request.duration * 1000)) > 1e-3) {
            clock_step = 1e-6;
        }
    }
    check->clock_step = fmax(check->clock_step, clock_step);
    check->requests.count = kept;
    summary->requests = kept;
    summary->length = requests[kept - 1].start;
    return true;
}

static void silence_traffic(kk_service *model, uint32_t id) {
    kk_service_set_curve(model, id, NULL, 0);
    for (const kk_field *field = kk_next_field(KK_PART_TRAFFIC, NULL); field != NULL;
         field = kk_next_field(KK_PART_TRAFFIC, field)) {
        kk_service_set(model, KK_PART_TRAFFIC, id, field->name,
                       kk_usual_value(field, kk_second_of(model)));
    }
    if (!kk_can_choose(&kk_traffic_of(model, id)->given)) {
        kk_service_set_mix(model, id, &(kk_mix_entry){.operation = 1, .weight = 1}, 1);
    }
    for (uint32_t at = kk_count_of(model, KK_PART_CHANGE); at > 0; at--) {
        const kk_service_change *change = kk_change_of(model, at);
        if (kk_part_changed_by(change) == KK_PART_TRAFFIC && change->target == id) {
            kk_service_remove_change(model, at);
        }
    }
}

/* `is_measured` is by operation. */
static bool calls_what_was_measured(const kk_check *check, uint32_t id, const bool *is_measured) {
    const kk_service_traffic *traffic = &kk_traffic_of(check->model, id)->given;
    bool calls = traffic->kind == KK_TRAFFIC_REPLAYED ||
                 (traffic->operation != 0 && is_measured[traffic->operation]);
    for (size_t i = 0; i < traffic->mix_count; i++) {
        calls |= is_measured[traffic->mix[i].operation];
    }
    return calls;
}

static bool choose_traffic(kk_check *check) {
    bool *is_measured =
        kapasite_arena_take(&check->arena, kk_checked_operations(check) + 1, sizeof(bool));
    if (is_measured == NULL) {
        return false;
    }
    for (size_t i = 0; i < check->requests.count; i++) {
        is_measured[check->requests.items[i].kind] = true;
    }
    for (uint32_t id = kk_count_of(check->model, KK_PART_TRAFFIC); id > 0; id--) {
        if (check->is_of_self || calls_what_was_measured(check, id, is_measured) ||
            (id == 1 && check->summary.traffic == 0)) {
            silence_traffic(check->model, id);
            check->summary.traffic = id;
        }
    }
    return true;
}

/* Makes `count` random arrivals over `length`, with the sample's operations in their shares. */
static void stand_in_for_sample(const kk_check *check, double weight, double length,
                                kk_keyed *arrivals, size_t count) {
    kapasite_random random = kapasite_random_start(check->config.seed, NULL, NULL);
    const kk_timed *request = check->requests.items;
    double reached = (double)request->weight;
    for (size_t i = 0; i < count; i++) {
        while (reached < ((double)i + 0.5) * weight / (double)count &&
               request < check->requests.items + check->requests.count - 1) {
            reached += (double)(++request)->weight;
        }
        arrivals[i] = (kk_keyed){length * kapasite_random_unit(&random), request->kind};
    }
}

/* A large sample is stood in for by a shorter time at its rate. With no limits the rate makes no
 * difference, so a self-check keeps the whole time, with its slow spells, and thins the rate. */
static bool set_arrivals(kk_check *check) {
    const kk_timed *requests = check->requests.items;
    size_t count = check->requests.count;
    double weight = 0;
    bool is_sample = false;
    for (size_t i = 0; i < count; i++) {
        weight += (double)requests[i].weight;
        is_sample |= requests[i].weight != (check->is_of_self ? requests[0].weight : 1);
    }
    if (is_sample) {
        count = check->is_of_self ? REQUESTS_IN_RUNS_OF_SELF / FEWEST_RUNS
                                  : (size_t)fmin(ceil(weight), MOST_STOOD_FOR);
    }
    kk_keyed *order = kapasite_arena_take_unzeroed(&check->arena, count, sizeof *order);
    kk_arrival *arrivals = kapasite_arena_take_unzeroed(&check->arena, count, sizeof *arrivals);
    if (arrivals == NULL) {
        return false;
    }
    if (is_sample) {
        const double share = check->is_of_self ? 1 : fmin((double)count / weight, 1);
        stand_in_for_sample(check, weight, check->summary.length * share, order, count);
        kk_sort(&check->arena, order, count, sizeof *order);
    }
    for (size_t i = 0; i < count; i++) {
        const kk_keyed next =
            is_sample ? order[i] : (kk_keyed){requests[i].start, requests[i].kind};
        arrivals[i] = (kk_arrival){.time = kk_checked_turns(check, next.key), .operation = next.id};
    }
    const bool good = kapasite_arena_ok(&check->arena) &&
                      kk_service_set_arrivals(check->model, check->summary.traffic, arrivals,
                                              count) == KAPASITE_OK;
    kapasite_arena_give_back(&check->arena, arrivals);
    kapasite_arena_give_back(&check->arena, order);
    return good;
}

bool kk_prepare_replay(kk_check *check) {
    return arrange_requests(check) && choose_traffic(check) && set_arrivals(check);
}

static uint64_t runs_within(uint64_t requests, uint64_t arrivals, uint64_t most) {
    return kapasite_min(kapasite_max(requests / arrivals, FEWEST_RUNS), most);
}

/* Near a pool's limit, the p99 of ten runs of a short log can be 10% off by chance. */
static uint64_t usual_runs(bool is_of_self, uint64_t arrivals) {
    if (is_of_self) {
        /* More runs cannot make up for a sample of a handful. */
        return runs_within(REQUESTS_IN_RUNS_OF_SELF, arrivals,
                           kapasite_min(KK_RUNS_FOR_A_SPREAD + arrivals / 2, MOST_RUNS_OF_SELF));
    }
    return kapasite_max(runs_within(REQUESTS_IN_ALL_RUNS, arrivals, USUAL_RUNS),
                        runs_within(REQUESTS_IN_SHORT_RUNS, arrivals, MOST_SHORT_RUNS));
}

uint64_t kk_choose_replay_length(kk_check *check, kk_study_options *options) {
    const kk_service_traffic *replay = &kk_traffic_of(check->model, check->summary.traffic)->given;
    double end = 0;
    double longest = 0;
    for (size_t i = 0; i < check->requests.count; i++) {
        end = fmax(end, check->requests.items[i].start + check->requests.items[i].duration);
        longest = fmax(longest, check->requests.items[i].duration);
    }
    if (check->config.turns == 0) {
        check->config.turns = kk_checked_turns(check, 1.1 * end + 2 * longest + SECONDS_TO_DRAIN);
    }
    if (options->runs == 0) {
        options->runs = usual_runs(check->is_of_self, replay->arrival_count);
    }
    options->flags = 0;
    check->summary.runs = options->runs;
    const uint64_t last = replay->arrivals[replay->arrival_count - 1].time;
    return last + kk_checked_turns(check, end - check->summary.length) + 1;
}
