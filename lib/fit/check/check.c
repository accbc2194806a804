#include "fit/check/check.h"

#include "fit/check/comparison.h"

enum {
    MOST_RUNS_FOR_FIGURES = 20
};

kapasite_status kk_run_check(kk_check *check, kk_study_options options) {
    if (!kk_prepare_replay(check)) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    const uint64_t last_end = kk_choose_replay_length(check, &options);
    kk_service_report *report = NULL;
    kapasite_status status = kk_service_replicate(check->model, &check->config, &options, &report);
    if (status == KAPASITE_OK && kk_compare_replay(check, report) && !check->is_of_self) {
        kk_judge_replay(check, report);
        kk_service_config shorter = check->config;
        shorter.turns =
            kapasite_min(shorter.turns, kapasite_max(last_end, shorter.warmup_turns + 1));
        options.runs = kapasite_min(options.runs, MOST_RUNS_FOR_FIGURES);
        status = kk_service_replicate(check->model, &shorter, &options, &check->report);
    }
    kk_service_report_destroy(report);
    return status != KAPASITE_OK ? status : check->arena.status;
}

kapasite_status kk_check_create(const kk_service *service, kk_check **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    if (!kk_has_part(service, KK_PART_TRAFFIC, 1) || !kk_has_part(service, KK_PART_OPERATION, 1)) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_arena arena = kapasite_arena_start(&service->arena.allocator);
    kk_check *check = kapasite_arena_take(&arena, 1, sizeof *check);
    if (check == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    check->arena = arena;
    kapasite_status status = kk_service_copy(service, &check->model);
    if (status == KAPASITE_OK) {
        status = kk_router_create(service, KK_ROUTER_BY_NAME, &check->router);
    }
    if (status != KAPASITE_OK) {
        kk_check_destroy(check);
        return status;
    }
    *out = check;
    return KAPASITE_OK;
}

void kk_check_destroy(kk_check *check) {
    if (check != NULL && check->is_busy) {
        check->is_doomed = true;
    } else if (check != NULL) {
        check->is_busy = true;
        kk_service_report_destroy(check->report);
        kk_router_destroy(check->router);
        kk_service_destroy(check->model);
        kapasite_arena_release(&check->arena);
    }
}

/* Begins a call that may reach the caller's callbacks. */
static kapasite_status enter_check(kk_check *check) {
    if (check == NULL || check->is_busy) {
        return check == NULL ? KAPASITE_ERR_INVALID : KAPASITE_ERR_REENTRY;
    }
    if (!kapasite_arena_ok(&check->arena) || check->summary.requests != 0) {
        return kapasite_arena_ok(&check->arena) ? KAPASITE_ERR_INVALID : check->arena.status;
    }
    check->is_busy = true;
    return KAPASITE_OK;
}

static kapasite_status leave_check(kk_check *check, kapasite_status status) {
    check->is_busy = false;
    if (status == KAPASITE_ERR_NO_MEMORY) {
        check->arena.status = status;
    }
    if (check->is_doomed) {
        kk_check_destroy(check);
    }
    return status;
}

static kapasite_status add_to_check(kk_check *check, const kk_fit_request *request) {
    kk_fit_request local;
    const kapasite_status status = kk_request_read(&local, request);
    if (status != KAPASITE_OK ||
        (local.flags & (KK_FIT_INPUT_NO_START | KK_FIT_INPUT_PERIOD)) != 0) {
        return status != KAPASITE_OK ? status : KAPASITE_ERR_INVALID;
    }
    if (check->requests.count == KK_CHECK_MAX_REQUESTS) {
        return KAPASITE_ERR_LIMIT;
    }
    local.wait = 0;
    const char *route = local.route.size > 0 ? local.route.data : "";
    const kk_timed added =
        kk_timed_of(&local, kk_router_find(check->router, route, local.route.size));
    if (!KAPASITE_APPEND(&check->arena, check->requests, added)) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    return added.kind != 0 ? KAPASITE_OK : KAPASITE_NOT_FOUND;
}

kapasite_status kk_check_add(kk_check *check, const kk_fit_request *request) {
    const kapasite_status status = enter_check(check);
    return status != KAPASITE_OK ? status : leave_check(check, add_to_check(check, request));
}

/* Copies the caller's structs, whose fields the study will check. */
static kapasite_status read_settings(kk_check *check, const kk_service_config *config,
                                     const kk_study_options *given, kk_study_options *options) {
    kapasite_fault fault = KAPASITE_NO_FAULT;
    if (config != NULL) {
        fault =
            kapasite_struct_in(&check->config, sizeof check->config, config,
                               KAPASITE_SIZE_THROUGH(kk_service_config, rng_context), UINT32_MAX);
    }
    if (given != NULL && fault.text == NULL) {
        fault =
            kapasite_struct_in(options, sizeof *options, given,
                               KAPASITE_SIZE_THROUGH(kk_study_options, max_requests), UINT32_MAX);
    }
    check->config.struct_size = sizeof check->config;
    options->struct_size = sizeof *options;
    return fault.status;
}

kapasite_status kk_check_run(kk_check *check, const kk_service_config *config,
                             const kk_study_options *options, kk_check_summary *out,
                             size_t out_size) {
    kapasite_status status = enter_check(check);
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_study_options local = {.flags = 0};
    status = check->requests.count > 0 && kapasite_output_ok(out, out_size)
                 ? read_settings(check, config, options, &local)
                 : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        status = kk_run_check(check, local);
    }
    if (status == KAPASITE_OK) {
        kapasite_struct_out(out, out_size, &check->summary, sizeof check->summary);
    }
    return leave_check(check, status);
}

const kk_service_report *kk_check_report(const kk_check *check) {
    return check != NULL ? check->report : NULL;
}

const kk_service *kk_check_model(const kk_check *check) {
    return kk_check_report(check) != NULL ? check->model : NULL;
}

kapasite_status kk_check_get(const kk_check *check, uint32_t operation, kk_comparison *out,
                             size_t out_size) {
    if (kk_check_report(check) == NULL || operation > kk_checked_operations(check) ||
        !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    if (check->comparisons[operation].requests == 0 && operation != 0) {
        return KAPASITE_NOT_FOUND;
    }
    kapasite_struct_out(out, out_size, &check->comparisons[operation], sizeof(kk_comparison));
    return KAPASITE_OK;
}

static void measure_rows(const kk_check *check, double seconds, kk_check_row *rows, size_t count) {
    for (size_t row = 0; row < count; row++) {
        rows[row] = (kk_check_row){0, 0, (double)NAN, (double)NAN};
    }
    for (size_t i = 0; i < check->requests.count; i++) {
        const kk_timed *request = &check->requests.items[i];
        const double row = floor((request->start + request->duration) / seconds);
        if (kk_is_compared(check, request) && row < (double)count) {
            rows[(size_t)row].measured_rate += (double)request->weight;
            rows[(size_t)row].measured_mean += (double)request->weight * request->duration;
        }
    }
    for (kk_check_row *row = rows; row < rows + count; row++) {
        row->measured_mean =
            row->measured_rate > 0 ? row->measured_mean / row->measured_rate : (double)NAN;
        row->measured_rate /= seconds;
    }
}

kapasite_status kk_check_over_time(const kk_check *check, double seconds, kk_check_row *rows,
                                   size_t count) {
    if (kk_check_report(check) == NULL || rows == NULL || !(seconds > 0)) {
        return KAPASITE_ERR_INVALID;
    }
    measure_rows(check, seconds, rows, count);
    const double second = kk_second_of(check->model);
    const uint64_t turns = kapasite_max(kk_checked_turns(check, seconds), 1);
    const uint32_t traffic = check->summary.traffic;
    kk_service_config config = check->config;
    config.warmup_turns = 0;
    kk_service_sim *sim = NULL;
    const kapasite_status status = kk_service_sim_create(check->model, &config, &sim);
    kk_pool_summary row = {.filled_size = 0};
    for (size_t i = 0; i < count && kk_service_sim_next_row(sim, turns) == KAPASITE_OK; i++) {
        kk_service_sim_summary(sim, KK_PERIOD_ROW, KK_PART_TRAFFIC, traffic, &row, sizeof row);
        rows[i].predicted_rate = (double)row.succeeded / seconds;
        rows[i].predicted_mean = row.succeeded > 0 ? row.latency_mean / second : (double)NAN;
    }
    kk_service_sim_destroy(sim);
    return status;
}
