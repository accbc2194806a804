#include "study/service/findings.h"

static bool furnish_report(kk_service_report *report, const kk_service *model) {
    kapasite_arena *arena = &report->arena;
    const size_t sheets = kk_sheets_in(model);
    report->shape = kk_service_draft(model);
    report->estimates = kapasite_arena_take(arena, sheets, sizeof *report->estimates);
    report->figures = kapasite_arena_take(arena, sheets * KK_FIGURES, sizeof *report->figures);
    report->accounts =
        kapasite_arena_take(arena, report->plan->reached.count, sizeof *report->accounts);
    report->has_requests =
        kapasite_arena_take(arena, model->lists[KK_PART_OPERATION].count, sizeof(bool));
    report->pools =
        kapasite_arena_take(arena, model->lists[KK_PART_POOL].count, sizeof *report->pools);
    report->targets = kapasite_arena_take(arena, report->target_count, sizeof *report->targets);
    return report->shape != NULL && kapasite_arena_ok(arena);
}

kapasite_status kk_report_create(const kk_service *model, size_t target_count,
                                 kk_service_report **out) {
    *out = NULL;
    kk_plan *plan = NULL;
    const kapasite_status status = kk_plan_create(model, &plan);
    if (status != KAPASITE_OK) {
        return status;
    }
    kapasite_arena arena = kapasite_arena_start(&model->arena.allocator);
    kk_service_report *report = kapasite_arena_take(&arena, 1, sizeof *report);
    if (report == NULL) {
        kk_plan_destroy(plan);
        return KAPASITE_ERR_NO_MEMORY;
    }
    *report = (kk_service_report){.arena = arena, .plan = plan, .target_count = target_count};
    if (!furnish_report(report, model)) {
        kk_service_report_destroy(report);
        return KAPASITE_ERR_NO_MEMORY;
    }
    *out = report;
    return KAPASITE_OK;
}

void kk_service_report_destroy(kk_service_report *report) {
    if (report != NULL) {
        kk_service_destroy(report->shape);
        kk_plan_destroy(report->plan);
        kapasite_arena_release(&report->arena);
    }
}

void kk_report_add_what_if(kk_service_report *report, kk_service_what_if what_if) {
    (void)KAPASITE_APPEND(&report->arena, report->what_ifs, what_if);
}

static kapasite_status check_reading(const kk_service_report *report, const void *out,
                                     size_t out_size, uint32_t part, uint32_t id) {
    return report != NULL && kapasite_output_ok(out, out_size)
               ? kk_part_check(report->shape, part, id, true)
               : KAPASITE_ERR_INVALID;
}

static kapasite_status check_item(const kk_service_report *report, const void *out,
                                  size_t out_size) {
    return check_reading(report, out, out_size, KK_PART_SERVICE, 0);
}

kapasite_status kk_service_report_findings(const kk_service_report *report,
                                           kk_service_findings *out, size_t out_size) {
    const kapasite_status status = check_item(report, out, out_size);
    if (status == KAPASITE_OK) {
        kapasite_struct_out(out, out_size, &report->findings, sizeof report->findings);
    }
    return status;
}

kapasite_status kk_service_report_measurement(const kk_service_report *report, kk_findings *out,
                                              size_t out_size) {
    const kapasite_status status = check_item(report, out, out_size);
    if (status == KAPASITE_OK) {
        kapasite_struct_out(out, out_size, &report->measurement, sizeof report->measurement);
    }
    return status;
}

kapasite_status kk_service_report_estimates(const kk_service_report *report, uint32_t part,
                                            uint32_t id, kk_pool_estimates *out, size_t out_size) {
    const kapasite_status status = check_reading(report, out, out_size, part, id);
    if (status == KAPASITE_OK) {
        kapasite_struct_out(out, out_size, kk_estimates_in(report, part, id),
                            sizeof(kk_pool_estimates));
    }
    return status;
}

kapasite_status kk_service_report_figure(const kk_service_report *report, uint32_t part,
                                         uint32_t id, uint32_t figure, kk_interval *out) {
    const kapasite_status status = report == NULL || out == NULL ? KAPASITE_ERR_INVALID
                                   : figure >= KK_FIGURES
                                       ? KAPASITE_ERR_UNSUPPORTED
                                       : kk_part_check(report->shape, part, id, false);
    if (status == KAPASITE_OK) {
        *out = kk_figure_in(report, part, id, figure);
    }
    return status;
}

kapasite_status kk_service_report_time_part(const kk_service_report *report, uint32_t endpoint,
                                            uint64_t index, kk_time_part *out, size_t out_size) {
    const kapasite_status status =
        check_reading(report, out, out_size, KK_PART_OPERATION, endpoint);
    if (status != KAPASITE_OK) {
        return status;
    }
    const kk_stretch reach = report->plan->reach_of[endpoint];
    if (index >= reach.count || !report->has_requests[endpoint]) {
        return KAPASITE_DONE;
    }
    const size_t place = reach.first + (size_t)index;
    const kk_time_part part = kk_time_part_of(report->shape, kk_reached_at(report->plan, place),
                                              report->accounts[place].turns);
    kapasite_struct_out(out, out_size, &part, sizeof part);
    return KAPASITE_OK;
}

kapasite_status kk_service_report_pool(const kk_service_report *report, uint32_t pool,
                                       kk_service_pool_findings *out, size_t out_size) {
    const kapasite_status status = check_reading(report, out, out_size, KK_PART_POOL, pool);
    if (status == KAPASITE_OK) {
        kapasite_struct_out(out, out_size, &report->pools[pool], sizeof *report->pools);
    }
    return status;
}

static kapasite_status read_listed(const void *items, size_t count, size_t size, uint64_t index,
                                   void *out, size_t out_size) {
    if (index >= count) {
        return KAPASITE_DONE;
    }
    kapasite_struct_out(out, out_size, (const unsigned char *)items + (size_t)index * size, size);
    return KAPASITE_OK;
}

kapasite_status kk_service_report_target(const kk_service_report *report, uint64_t index,
                                         kk_service_target_findings *out, size_t out_size) {
    const kapasite_status status = check_item(report, out, out_size);
    return status != KAPASITE_OK ? status
                                 : read_listed(report->targets, report->target_count,
                                               sizeof *report->targets, index, out, out_size);
}

kapasite_status kk_service_report_what_if(const kk_service_report *report, uint64_t index,
                                          kk_service_what_if *out, size_t out_size) {
    const kapasite_status status = check_item(report, out, out_size);
    return status != KAPASITE_OK ? status
                                 : read_listed(report->what_ifs.items, report->what_ifs.count,
                                               sizeof(kk_service_what_if), index, out, out_size);
}

const char *kk_service_cause_name(uint32_t cause) {
    static const char *const names[] = {
        [KK_CAUSE_NONE] = "none",
        [KK_CAUSE_WORKERS] = "workers",
        [KK_CAUSE_CORES] = "cores",
        [KK_CAUSE_RATE] = "rate",
        [KK_CAUSE_SLOWDOWN] = "slowdown",
        [KK_CAUSE_OUTAGE] = "outage",
        [KK_CAUSE_SEVERAL_LIMITS] = "several_limits",
        [KK_CAUSE_SERVICE_TIME] = "service_time",
        [KK_CAUSE_TIMEOUT] = "timeout",
        [KK_CAUSE_RETRIES] = "retries",
        [KK_CAUSE_DEADLOCK] = "deadlock",
        [KK_CAUSE_MAX_WORKERS] = "max_workers",
        [KK_CAUSE_BUDGET] = "budget",
        [KK_CAUSE_NO_REQUESTS] = "no_requests",
    };
    return cause < sizeof names / sizeof *names ? names[cause] : "unknown";
}

const char *kk_service_fix_name(uint32_t fix) {
    static const char *const names[] = {
        [KK_FIX_NONE] = "none",
        [KK_FIX_WORKERS] = "workers",
        [KK_FIX_CORES] = "cores",
        [KK_FIX_RATE] = "rate",
        [KK_FIX_NO_LIMITS] = "no_limits",
        [KK_FIX_NONBLOCKING] = "nonblocking",
        [KK_FIX_NO_RETRIES] = "no_retries",
        [KK_FIX_RETRY_BUDGET] = "retry_budget",
        [KK_FIX_SINGLE_FLIGHT] = "single_flight",
        [KK_FIX_NO_INCIDENTS] = "no_incidents",
        [KK_FIX_TRAFFIC] = "traffic",
    };
    return fix < sizeof names / sizeof *names ? names[fix] : "unknown";
}
