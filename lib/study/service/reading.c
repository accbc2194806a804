#include "study/service/reading.h"

#include "sim/service/popularity.h"
#include "study/service/circles.h"
#include "study/service/loads.h"
#include "study/service/run.h"

static const double notable_loss = 0.1, ample_load = 0.8, mostly_blocked = 0.5;

/* No part of a steady whole can grow. */
static void read_sheets(kk_service_report *report, const kk_judgement *j) {
    for (size_t sheet = 0; sheet < kk_sheets_in(report->counts); sheet++) {
        if (sheet != 0) {
            report->estimates[sheet] = kk_estimates_at(&j->batch, sheet * KK_SHEET_SIZE);
            report->estimates[sheet].flags |= kk_is_steady_by(j) ? KK_STATS_STEADY : 0U;
        }
        for (size_t figure = 0; figure < KK_FIGURES; figure++) {
            report->figures[sheet * KK_FIGURES + figure] =
                kk_figure_over_runs(&j->batch, sheet * KK_SHEET_SIZE + KK_SHEET_FIGURES + figure);
        }
    }
}

static double figure_of_run(const kk_batch *batch, size_t run, size_t figure) {
    return batch->figures[run * batch->subject->figure_count + figure];
}

static void read_accounts(kk_service_report *report, const kk_studied_service *s,
                          const kk_batch *batch, uint32_t endpoint) {
    const kk_stretch reach = s->plan->reach_of[endpoint];
    bool has_requests = false;
    for (size_t run = 0; reach.count != 0 && run < batch->plan->shown; run++) {
        has_requests = has_requests ||
                       !isnan(figure_of_run(batch, run, kk_account_figure(s->counts, reach.first)));
    }
    report->time_of[endpoint] =
        (kk_stretch){report->time_parts.count, has_requests ? reach.count : 0};
    for (size_t place = reach.first; has_requests && place < reach.first + reach.count; place++) {
        double turns[KK_USES];
        for (size_t use = 0; use < KK_USES; use++) {
            turns[use] = kk_figure_over_runs(batch, kk_account_figure(s->counts, place) + use).mean;
        }
        (void)KAPASITE_APPEND(&report->arena, report->time_parts,
                              kk_time_part_of(s->model, kk_reached_at(s->plan, place), turns));
    }
}

/* The value that most runs have, if any does (Boyer and Moore). */
static uint32_t usual_id(const kk_batch *batch, size_t figure) {
    uint32_t leader = 0;
    for (size_t run = 0, lead = 0; run < batch->plan->shown; run++) {
        const uint32_t id = (uint32_t)figure_of_run(batch, run, figure);
        leader = lead == 0 ? id : leader;
        lead = id == leader ? lead + 1 : lead - 1;
    }
    return leader;
}

/* Arithmetic takes a cache's policy to be perfect. With no schedule, the runs know better. */
static void weigh_measured_misses(kk_question *question, kk_load *loads) {
    kk_studied_service *s = question->study.subject.model;
    kk_service_report *report = question->report;
    for (uint32_t id = 1; id <= s->counts[KK_PART_CACHE]; id++) {
        const double gets = kk_figure_in(report, KK_PART_CACHE, id, KK_FIGURE_GET_RATE)->mean;
        if (gets > 0) {
            s->flows.caches[id].miss_share =
                kk_figure_in(report, KK_PART_CACHE, id, KK_FIGURE_LOAD_RATE)->mean / gets;
        }
    }
    kk_flows_follow_misses(&s->flows);
    kk_set_service_loads(s, loads);
    report->measurement.load = 0;
    for (uint32_t id = 1; id <= report->pool_count; id++) {
        kk_service_pool_findings *found = &report->pools[id];
        found->offered_load = loads[kk_limit_of(id, KK_LIMIT_WORKERS)].offered;
        found->peak_load = found->load =
            found->limit != 0
                ? kk_fullness_of(&loads[kk_limit_of(id, found->limit - KK_CAUSE_WORKERS)])
                : 0;
        report->measurement.peak_load = report->measurement.load =
            fmax(report->measurement.load, found->load);
    }
}

static void read_pool_findings(kk_service_report *report, const kk_judgement *j, uint32_t id) {
    const size_t sheet = kk_sheet_of(report->counts, KK_PART_POOL, id);
    kk_service_pool_findings *found = &report->pools[id];
    found->blocked_on = usual_id(&j->batch, sheet * KK_SHEET_SIZE + KK_SHEET_BLOCKED_ON);
    found->blocked_share =
        kk_figure_over_runs(&j->batch, sheet * KK_SHEET_SIZE + KK_SHEET_BLOCKED_SHARE).mean;
    if (j->estimate.is_over_capacity && found->load >= 1) {
        report->estimates[sheet].flags &= ~(uint32_t)KK_STATS_STEADY;
    }
    found->flags = (report->estimates[sheet].flags & KK_STATS_STEADY) != 0 ? KK_REPORT_STEADY : 0U;
    if (kk_figure_in(report, KK_PART_POOL, id, KK_FIGURE_DEADLOCKED)->mean > 0) {
        found->flags |= KK_REPORT_DEADLOCK;
    }
}

typedef double (*pool_measure)(const kk_service_report *report, uint32_t id);

/* As attempts that are waiting, on average. */
static double time_lost_in(const kk_service_report *report, uint32_t id) {
    const kk_pool_estimates *pool = kk_estimates_in(report, KK_PART_POOL, id);
    return pool->mean_queued.mean +
           pool->core_wait_share.mean *
               kk_figure_in(report, KK_PART_POOL, id, KK_FIGURE_BUSY_WORKERS)->mean;
}

static double rejections_in(const kk_service_report *report, uint32_t id) {
    const kk_pool_estimates *pool = kk_estimates_in(report, KK_PART_POOL, id);
    return pool->rejected_share.mean * pool->attempt_rate.mean;
}

static double overload_of(const kk_service_report *report, uint32_t id) {
    return report->pools[id].load >= 1 ? report->pools[id].load : 0;
}

static double deadlocks_in(const kk_service_report *report, uint32_t id) {
    return kk_figure_in(report, KK_PART_POOL, id, KK_FIGURE_DEADLOCKED)->mean;
}

/* 0 if it is 0 for all. */
static uint32_t pool_with_most(const kk_service_report *report, pool_measure measure) {
    uint32_t found = 0;
    double most = 0;
    for (uint32_t id = 1; id <= report->pool_count; id++) {
        found = measure(report, id) > most ? id : found;
        most = fmax(most, measure(report, id));
    }
    return found;
}

static bool loses_much_time(const kk_service_report *report) {
    const kk_pool_estimates *all = report->estimates;
    double lost = 0;
    for (uint32_t id = 1; id <= report->pool_count; id++) {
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
static uint32_t struck_below(const kk_service_report *report, uint32_t first, uint32_t struck) {
    uint32_t id = report->measurement.spell_to != 0 ? first : 0;
    for (uint32_t hops = 0; id != 0 && id != struck && hops < KK_MAX_CALL_DEPTH; hops++) {
        id = report->pools[id].load < ample_load ? report->pools[id].blocked_on : 0;
    }
    return id != 0 && id == struck ? struck : first;
}

static uint32_t bottleneck_by_queues(const kk_service_report *report, uint32_t struck) {
    const bool is_steady = (report->findings.flags & KK_REPORT_STEADY) != 0;
    const bool fails = report->findings.failing_share > KK_TOLERATED_FAILURES;
    uint32_t id = is_steady ? 0 : pool_with_most(report, overload_of);
    if (id == 0 && fails) {
        id = pool_with_most(report, rejections_in);
    }
    if (id == 0 && (!is_steady || loses_much_time(report))) {
        id = pool_with_most(report, time_lost_in);
    }
    return struck_below(report, end_of_blocking(report, id), struck);
}

static void read_cause(kk_service_report *report, uint32_t struck) {
    kk_service_findings *found = &report->findings;
    if ((found->flags & KK_REPORT_DEADLOCK) != 0) {
        found->bottleneck = pool_with_most(report, deadlocks_in);
        found->cause = KK_CAUSE_DEADLOCK;
        return;
    }
    found->bottleneck = bottleneck_by_queues(report, struck);
    const kk_service_pool_findings *pool = &report->pools[found->bottleneck];
    const kk_pool_estimates *all = report->estimates;
    if ((found->flags & KK_REPORT_CUT_SHORT) != 0 && all->requests == 0 && pool->load < 1) {
        found->cause = KK_CAUSE_BUDGET;
    } else if (found->bottleneck != 0) {
        const bool is_struck = struck == found->bottleneck;
        found->cause = is_struck && pool->load < 1 ? KK_CAUSE_OUTAGE : pool->limit;
    } else if (all->goodput.mean == 0 && all->failed_share.mean == 0) {
        found->cause = KK_CAUSE_NO_REQUESTS;
    } else if (found->failing_share > KK_TOLERATED_FAILURES) {
        found->cause = KK_CAUSE_TIMEOUT;
    }
}

static bool outgrows_caches(const kk_studied_service *s) {
    double entries = 0;
    for (uint32_t id = 1; id <= s->counts[KK_PART_CACHE]; id++) {
        const kk_service_cache *cache = kk_cache_of(s->draft, id);
        const kk_occupancy occupancy = kk_occupancy_of(cache, kk_gets_at_store(&s->flows, id));
        entries += kk_expected_entries(&occupancy) * kk_replicas_of(&s->flows, cache->per);
    }
    return entries > (double)s->config.max_cache_entries;
}

void kk_read_service(kk_question *question, const kk_judgement *j) {
    kk_study *study = &question->study;
    kk_service_report *report = question->report;
    const kk_studied_service *s = study->subject.model;
    kk_load *loads =
        kapasite_arena_take(&study->arena, kk_limits_in(&study->subject), sizeof *loads);
    if (!kk_study_ok(study)) {
        return;
    }
    read_sheets(report, j);
    for (uint32_t id = 1; id <= s->counts[KK_PART_OPERATION]; id++) {
        read_accounts(report, s, &j->batch, id);
    }
    kk_walk walk = kk_walk_start(study, j->variant);
    for (uint32_t id = 1; id <= report->pool_count; id++) {
        report->pools[id].workers = kk_pool_of(s->draft, id)->workers;
    }
    kk_weigh_between(&walk, j->estimate.horizon, j->estimate.horizon, loads);
    if (!j->estimate.has_schedule && s->counts[KK_PART_CACHE] != 0) {
        weigh_measured_misses(question, loads);
    }
    for (uint32_t id = 1; id <= report->pool_count; id++) {
        read_pool_findings(report, j, id);
    }
    kk_service_findings *found = &report->findings;
    found->deadlock_turn = kk_figure_in(report, KK_PART_SERVICE, 0, KK_FIGURE_DEADLOCK_TURN)->mean;
    found->flags |=
        j->conclusion.is_cut_short && outgrows_caches(s) ? KK_REPORT_CACHES_TOO_LARGE : 0U;
    found->flags |= kk_waits_in_circle(s->draft, &study->arena) ? KK_REPORT_CIRCULAR_WAIT : 0U;
    read_cause(report, study->subject.incidents_pool);
}
