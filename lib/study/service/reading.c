#include "study/service/reading.h"

#include "sim/service/popularity.h"
#include "study/measure.h"
#include "study/outlook.h"

#include <math.h>

static const double notable_loss = 0.1, ample_load = 0.8, mostly_blocked = 0.5;

uint32_t kk_cause_at(const kk_service *model, size_t limit) {
    static const uint32_t causes[] = {KK_CAUSE_WORKERS, KK_CAUSE_CORES, KK_CAUSE_SLOWDOWN,
                                      KK_CAUSE_RATE, KK_CAUSE_WORKERS};
    return kk_pool_of_limit(model, limit) != 0 ? causes[limit % KK_LIMITS_OF_POOL]
                                               : KK_CAUSE_OUTAGE;
}

uint32_t kk_pool_of_last_incident(const kk_service *model) {
    const kk_service_change *last = NULL;
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_CHANGE); id++) {
        const kk_service_change *change = kk_change_of(model, id);
        if (change->kind <= KK_SERVICE_SLOW && (last == NULL || change->time >= last->time)) {
            last = change;
        }
    }
    return last != NULL ? last->target : 0;
}

/* The study has the last word on the whole, and no part of a steady whole can grow. */
static void read_sheets(kk_service_report *report, const kk_study *study) {
    const bool is_steady = (report->measurement.flags & KK_FOUND_STEADY) != 0;
    for (size_t sheet = 0; sheet < kk_sheets_in(report->shape); sheet++) {
        kk_pool_estimates *estimates = &report->estimates[sheet];
        *estimates = kk_study_estimates_at(study, sheet * KK_SHEET_SIZE);
        estimates->flags |= is_steady ? KK_STATS_STEADY : 0U;
        for (size_t figure = 0; figure < KK_FIGURES; figure++) {
            report->figures[sheet * KK_FIGURES + figure] =
                kk_study_figure(study, sheet * KK_SHEET_SIZE + KK_SHEET_FIGURES + figure);
        }
    }
    report->estimates[0].flags &= is_steady ? UINT32_MAX : ~(uint32_t)KK_STATS_STEADY;
}

static void read_accounts(kk_service_report *report, const kk_study *study, uint32_t endpoint) {
    const kk_stretch reach = report->plan->reach_of[endpoint];
    for (size_t place = reach.first; place < reach.first + reach.count; place++) {
        const size_t first = kk_account_figure(report->shape, place);
        for (size_t use = 0; use < KK_USES; use++) {
            report->accounts[place].turns[use] = kk_study_figure(study, first + use).mean;
        }
        for (size_t run = 0; run < study->batch.runs; run++) {
            report->has_requests[endpoint] |= !isnan(study->outcomes[run].figures[first]);
        }
    }
}

/* The value that most runs have, if any does (Boyer and Moore). */
static uint32_t usual_id(const kk_study *study, size_t figure) {
    uint32_t leader = 0;
    size_t lead = 0;
    for (size_t run = 0; run < study->batch.runs; run++) {
        const uint32_t id = (uint32_t)study->outcomes[run].figures[figure];
        leader = lead == 0 ? id : leader;
        lead = id == leader ? lead + 1 : lead - 1;
    }
    return leader;
}

static void weigh_with_measured_misses(kk_inquiry *inquiry, kk_variant variant) {
    const kk_service_report *report = inquiry->report;
    kk_flows *flows = &inquiry->scales->flows;
    kk_study_weigh(&inquiry->study, variant, inquiry->study.story.settled);
    for (uint32_t id = 1; id <= kk_count_of(report->shape, KK_PART_CACHE); id++) {
        const double gets = kk_figure_in(report, KK_PART_CACHE, id, KK_FIGURE_GET_RATE).mean;
        const double loads = kk_figure_in(report, KK_PART_CACHE, id, KK_FIGURE_LOAD_RATE).mean;
        flows->caches[id].miss_share = gets > 0 ? loads / gets : flows->caches[id].miss_share;
    }
    kk_flows_follow_misses(flows);
}

static void read_loads(kk_service_pool_findings *found, const kk_flows *flows, uint32_t id) {
    kk_load loads[KK_LIMITS_OF_POOL];
    kk_loads_of_pool(flows, id, loads);
    found->offered_load = flows->pools[id].workers.expected;
    for (kk_pool_limit limit = KK_ON_WORKERS; limit < KK_LIMITS_OF_POOL; limit++) {
        if (kk_fullness_of(&loads[limit]) > found->load) {
            found->load = kk_fullness_of(&loads[limit]);
            found->limit = kk_cause_at(flows->model, kk_limit_of_pool(id, limit));
        }
    }
}

static void read_pool_findings(kk_inquiry *inquiry, kk_variant variant, uint32_t id) {
    kk_service_report *report = inquiry->report;
    const size_t sheet = kk_sheet_of(report->shape, KK_PART_POOL, id);
    const uint64_t size = variant.sizes[kk_limit_of_pool(id, KK_ON_WORKERS)];
    kk_service_pool_findings *found = &report->pools[id];
    *found = (kk_service_pool_findings){
        .blocked_on = usual_id(&inquiry->study, sheet * KK_SHEET_SIZE + KK_SHEET_BLOCKED_ON),
        .blocked_share =
            kk_study_figure(&inquiry->study, sheet * KK_SHEET_SIZE + KK_SHEET_BLOCKED_SHARE).mean,
        .workers = kk_count_in_variant(kk_pool_of(report->shape, id)->workers, size)};
    read_loads(found, &inquiry->scales->flows, id);
    if ((report->measurement.flags & KK_FOUND_OVER_CAPACITY) != 0 && found->load >= 1) {
        report->estimates[sheet].flags &= ~(uint32_t)KK_STATS_STEADY;
    }
    found->flags |= (report->estimates[sheet].flags & KK_STATS_STEADY) != 0 ? KK_REPORT_STEADY : 0U;
    if (kk_figure_in(report, KK_PART_POOL, id, KK_FIGURE_DEADLOCKED).mean > 0) {
        found->flags |= KK_REPORT_DEADLOCK;
    }
}

typedef double (*pool_measure)(const kk_service_report *report, uint32_t id);

/* As attempts that are waiting, on average. */
static double time_lost_in(const kk_service_report *report, uint32_t id) {
    const kk_pool_estimates *pool = kk_estimates_in(report, KK_PART_POOL, id);
    return pool->mean_queued.mean +
           pool->core_wait_share.mean *
               kk_figure_in(report, KK_PART_POOL, id, KK_FIGURE_BUSY_WORKERS).mean;
}

static double rejections_in(const kk_service_report *report, uint32_t id) {
    const kk_pool_estimates *pool = kk_estimates_in(report, KK_PART_POOL, id);
    return pool->rejected_share.mean * pool->attempt_rate.mean;
}

static double overload_of(const kk_service_report *report, uint32_t id) {
    return report->pools[id].load >= 1 ? report->pools[id].load : 0;
}

static double deadlocks_in(const kk_service_report *report, uint32_t id) {
    return kk_figure_in(report, KK_PART_POOL, id, KK_FIGURE_DEADLOCKED).mean;
}

/* 0 if it is 0 for all. */
static uint32_t pool_with_most(const kk_service_report *report, pool_measure measure) {
    uint32_t found = 0;
    double most = 0;
    for (uint32_t id = 1; id <= kk_count_of(report->shape, KK_PART_POOL); id++) {
        found = measure(report, id) > most ? id : found;
        most = fmax(most, measure(report, id));
    }
    return found;
}

static bool loses_much_time(const kk_service_report *report) {
    const kk_pool_estimates *all = report->estimates;
    double lost = 0;
    for (uint32_t id = 1; id <= kk_count_of(report->shape, KK_PART_POOL); id++) {
        lost += time_lost_in(report, id);
    }
    return lost > notable_loss * (all->mean_queued.mean + all->mean_in_flight.mean);
}

static uint32_t end_of_blocking(const kk_service_report *report, uint32_t id) {
    for (uint32_t hops = 0; id != 0 && hops < KK_MAX_CALL_DEPTH; hops++) {
        const kk_service_pool_findings *pool = &report->pools[id];
        const bool is_behind_fuller = report->pools[pool->blocked_on].load > pool->load;
        if (pool->blocked_on == 0 ||
            pool->blocked_share < (is_behind_fuller ? notable_loss : mostly_blocked)) {
            break;
        }
        id = pool->blocked_on;
    }
    return id;
}

/* A spell fills the pools above the one that it strikes, however little they wait for it over the
 * whole run. */
static uint32_t struck_below(const kk_service_report *report, uint32_t first) {
    const uint32_t struck = kk_pool_of_last_incident(report->shape);
    uint32_t id = report->measurement.spell_to != 0 ? first : 0;
    for (uint32_t hops = 0; id != 0 && id != struck && hops < KK_MAX_CALL_DEPTH; hops++) {
        id = report->pools[id].load < ample_load ? report->pools[id].blocked_on : 0;
    }
    return id != 0 && id == struck ? struck : first;
}

static uint32_t bottleneck_by_queues(const kk_service_report *report) {
    const bool is_steady = (report->findings.flags & KK_REPORT_STEADY) != 0;
    const bool fails = report->estimates->failed_share.mean > KK_TOLERATED_FAILURES;
    uint32_t id = is_steady ? 0 : pool_with_most(report, overload_of);
    if (id == 0 && fails) {
        id = pool_with_most(report, rejections_in);
    }
    if (id == 0 && (!is_steady || loses_much_time(report))) {
        id = pool_with_most(report, time_lost_in);
    }
    return struck_below(report, end_of_blocking(report, id));
}

static void read_cause(kk_service_report *report) {
    kk_service_findings *found = &report->findings;
    if ((found->flags & KK_REPORT_DEADLOCK) != 0) {
        found->bottleneck = pool_with_most(report, deadlocks_in);
        found->cause = KK_CAUSE_DEADLOCK;
        return;
    }
    found->bottleneck = bottleneck_by_queues(report);
    const kk_service_pool_findings *pool = &report->pools[found->bottleneck];
    const kk_pool_estimates *all = report->estimates;
    if ((found->flags & KK_REPORT_CUT_SHORT) != 0 && all->requests == 0 && pool->load < 1) {
        found->cause = KK_CAUSE_BUDGET;
    } else if (found->bottleneck != 0) {
        const bool is_struck = kk_pool_of_last_incident(report->shape) == found->bottleneck;
        found->cause = is_struck && pool->load < 1 ? KK_CAUSE_OUTAGE : pool->limit;
    } else if (all->goodput.mean == 0 && all->failed_share.mean == 0) {
        found->cause = KK_CAUSE_NO_REQUESTS;
    } else if (all->failed_share.mean > KK_TOLERATED_FAILURES) {
        found->cause = KK_CAUSE_TIMEOUT;
    }
}

static bool outgrows_caches(const kk_inquiry *inquiry) {
    const kk_flows *flows = &inquiry->scales->flows;
    double entries = 0;
    for (uint32_t id = 1; id <= kk_count_of(flows->model, KK_PART_CACHE); id++) {
        const kk_service_cache *cache = kk_cache_of(flows->model, id);
        const kk_occupancy occupancy = kk_occupancy_of(cache, kk_gets_at_store(flows, id));
        entries += kk_expected_entries(&occupancy) * kk_replicas_of(flows, cache->per);
    }
    return entries > (double)inquiry->brief.config.max_cache_entries;
}

static kk_service_findings findings_of_batch(const kk_inquiry *inquiry, kk_variant variant) {
    const kk_service_report *report = inquiry->report;
    kk_service_findings found = {
        .flags = (report->measurement.flags & KK_FOUND_STEADY) != 0 ? KK_REPORT_STEADY : 0U,
        .doubts = report->measurement.doubts,
        .deadlock_turn = kk_figure_in(report, KK_PART_SERVICE, 0, KK_FIGURE_DEADLOCK_TURN).mean,
        .factor = variant.traffic,
        .rate = inquiry->scales->flows.request_rate};
    for (size_t run = 0; run < inquiry->study.batch.runs; run++) {
        const kk_outcome *outcome = &inquiry->study.outcomes[run];
        found.deadlocked_runs += outcome->is_deadlocked;
        found.flags |= (outcome->is_deadlocked ? KK_REPORT_DEADLOCK : 0U) |
                       (outcome->is_cut_short ? KK_REPORT_CUT_SHORT : 0U);
    }
    if ((found.flags & KK_REPORT_CUT_SHORT) != 0 && outgrows_caches(inquiry)) {
        found.flags |= KK_REPORT_CACHES_TOO_LARGE;
    }
    if (inquiry->study.subject.can_deadlock) {
        found.flags |= KK_REPORT_CIRCULAR_WAIT;
    }
    return found;
}

void kk_read_batch(kk_inquiry *inquiry, kk_variant variant, kk_findings measurement) {
    kk_service_report *report = inquiry->report;
    if (inquiry->study.status != KAPASITE_OK) {
        return;
    }
    report->measurement = measurement;
    read_sheets(report, &inquiry->study);
    for (uint32_t id = 1; id <= kk_count_of(report->shape, KK_PART_OPERATION); id++) {
        read_accounts(report, &inquiry->study, id);
    }
    weigh_with_measured_misses(inquiry, variant);
    for (uint32_t id = 1; id <= kk_count_of(report->shape, KK_PART_POOL); id++) {
        read_pool_findings(inquiry, variant, id);
    }
    report->findings = findings_of_batch(inquiry, variant);
    read_cause(report);
}
