/* The handle: checks what callers give, and passes it to the log's fit or the spans'. */
#include "fit/log.h"
#include "fit/peers.h"
#include "fit/traces.h"
#include "model/route.h"

#include <string.h>

#define LATEST_START 1e12
#define LONGEST_DURATION 1e9
#define MOST_FITTED_WORKERS 1000000

struct kk_fit {
    kapasite_arena arena;
    kk_fit_config config;
    kk_log_fit log;
    kk_span_set spans;
    kk_known_workers known;
    kk_fitted model;
    bool is_finished, is_out_of_memory;
    bool is_doomed; /* its allocator asked for it to be destroyed */
};

static kapasite_fault read_fit_config(kk_fit_config *local, const kk_fit_config *given) {
    const kk_fit_config usual = {.struct_size = sizeof usual};
    const kapasite_fault fault =
        kapasite_struct_in(local, sizeof *local, given != NULL ? given : &usual,
                           KAPASITE_SIZE_THROUGH(kk_fit_config, reserved_pointer), 0);
    if (fault.text != NULL) {
        return fault;
    }
    if (!(local->from >= 0)) {
        return kapasite_invalid("from: must be 0 or more");
    }
    if (!(local->until == 0 || local->until > local->from)) {
        return kapasite_invalid("until: must be 0, or later than from");
    }
    return local->reserved_pointer != NULL ? kapasite_unsupported("reserved_pointer: must be NULL")
                                           : kapasite_allocator_check(local->allocator);
}

const char *kk_fit_config_check(const kk_fit_config *config) {
    kk_fit_config local;
    return read_fit_config(&local, config).text;
}

kapasite_status kk_fit_create(const kk_fit_config *config, kk_fit **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kk_fit_config local = {0};
    const kapasite_status status = read_fit_config(&local, config).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    kapasite_arena arena = kapasite_arena_start(local.allocator);
    kk_fit *fit = kapasite_arena_take(&arena, 1, sizeof *fit);
    if (fit == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    fit->arena = arena;
    fit->config = local;
    fit->log.arena = fit->spans.arena = &fit->arena;
    fit->log.config = &fit->config;
    *out = fit;
    return KAPASITE_OK;
}

void kk_fit_destroy(kk_fit *fit) {
    if (fit != NULL && fit->arena.is_calling_out) {
        fit->is_doomed = true;
    } else if (fit != NULL) {
        kapasite_arena_release(&fit->arena);
    }
}

static kapasite_status check_fit(const kk_fit *fit) {
    if (fit == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    if (fit->arena.is_calling_out) {
        return KAPASITE_ERR_REENTRY;
    }
    return fit->is_out_of_memory ? KAPASITE_ERR_NO_MEMORY : KAPASITE_OK;
}

static kapasite_status check_open(const kk_fit *fit) {
    const kapasite_status status = check_fit(fit);
    return status == KAPASITE_OK && fit->is_finished ? KAPASITE_ERR_INVALID : status;
}

/* Ends a call that may have used the allocator, which may have destroyed the fit. */
static kapasite_status settle(kk_fit *fit, bool had_memory) {
    fit->is_out_of_memory = !had_memory;
    if (fit->is_doomed) {
        kk_fit_destroy(fit);
    }
    return had_memory ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
}

kapasite_status kk_fit_set_workers(kk_fit *fit, const char *pool, uint64_t workers) {
    const kapasite_status status = check_open(fit);
    if (status != KAPASITE_OK) {
        return status;
    }
    if (workers == 0 || workers > MOST_FITTED_WORKERS || fit->log.added > 0 ||
        fit->spans.spans.count > 0) {
        return KAPASITE_ERR_INVALID;
    }
    if (pool == NULL) {
        fit->log.station.workers = workers;
        return KAPASITE_OK;
    }
    const kk_text name = kk_text_cut((kk_text){pool, strlen(pool)}, KK_FIT_MAX_NAME);
    const kk_known_pool known = {kapasite_names_add(&fit->arena, &fit->spans.texts, 0, name),
                                 workers};
    return settle(fit,
                  known.name != KAPASITE_NO_ID && KAPASITE_APPEND(&fit->arena, fit->known, known));
}

static bool is_text(kk_text text) {
    return text.data != NULL || text.size == 0;
}

/* Sets a time that is not known to 0. */
static bool check_times(uint32_t flags, double *start, double *duration) {
    *start = (flags & KK_FIT_INPUT_NO_START) != 0 ? 0 : *start;
    *duration = (flags & KK_FIT_INPUT_NO_DURATION) != 0 ? 0 : *duration;
    return *start >= -LATEST_START && *start <= LATEST_START && *duration >= 0 &&
           *duration <= LONGEST_DURATION;
}

kapasite_status kk_fit_add_request(kk_fit *fit, const kk_fit_request *request) {
    kk_fit_request local;
    kapasite_status status = check_open(fit);
    if (status == KAPASITE_OK) {
        status = kapasite_struct_in(&local, sizeof local, request,
                                    KAPASITE_SIZE_THROUGH(kk_fit_request, route),
                                    KK_FIT_INPUT_FAILED | KK_FIT_INPUT_NO_START |
                                        KK_FIT_INPUT_ROUGH_START | KK_FIT_INPUT_NO_WORKER)
                     .status;
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    if (!check_times(local.flags, &local.start, &local.duration) || !is_text(local.route)) {
        return KAPASITE_ERR_INVALID;
    }
    return settle(fit, kk_log_add(&fit->log, &local));
}

kapasite_status kk_fit_add_span(kk_fit *fit, const kk_fit_span *span) {
    kk_fit_span local;
    kapasite_status status = check_open(fit);
    if (status == KAPASITE_OK) {
        status = kapasite_struct_in(&local, sizeof local, span,
                                    KAPASITE_SIZE_THROUGH(kk_fit_span, detail),
                                    KK_FIT_INPUT_FAILED | KK_HELD_UNTIMED)
                     .status;
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    if (local.kind > KK_SPAN_CONSUMER || local.reserved != 0) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    if (fit->spans.is_joined || !check_times(local.flags, &local.start, &local.duration) ||
        !is_text(local.service) || !is_text(local.name) || !is_text(local.peer) ||
        !is_text(local.detail)) {
        return KAPASITE_ERR_INVALID;
    }
    return fit->spans.spans.count < KK_FIT_MAX_SPANS
               ? settle(fit, kk_spans_add(&fit->spans, &local))
               : KAPASITE_ERR_LIMIT;
}

static bool close_spans(kk_span_set *set) {
    return set->is_joined || (kk_shorten_peers(set) && kk_spans_join(set));
}

static bool find_root(const kk_span_set *set, uint64_t *cursor, kk_fit_request *root) {
    while (*cursor < set->spans.count) {
        const kk_held_span *span = &set->spans.items[(*cursor)++];
        if (kk_span_is_root(span) && kk_span_is_timed(span) &&
            (span->flags & KK_HELD_BACKGROUND) == 0) {
            const uint32_t named = kk_span_behind_root(set->spans.items, (uint32_t)*cursor - 1);
            *root = (kk_fit_request){
                .flags = span->flags & KK_FIT_INPUT_FAILED,
                .start = span->start,
                .duration = span->duration,
                .route = kapasite_names_text(&set->texts, set->spans.items[named].name)};
            return true;
        }
    }
    return false;
}

kapasite_status kk_fit_next_root(kk_fit *fit, uint64_t *cursor, kk_fit_request *out,
                                 size_t out_size) {
    kapasite_status status = check_fit(fit);
    if (status != KAPASITE_OK || cursor == NULL || !kapasite_output_ok(out, out_size)) {
        return status != KAPASITE_OK ? status : KAPASITE_ERR_INVALID;
    }
    const bool is_joined = close_spans(&fit->spans);
    kk_fit_request root;
    const bool is_found = is_joined && find_root(&fit->spans, cursor, &root);
    if (is_found) {
        kapasite_struct_out(out, out_size, &root, sizeof root);
    }
    status = settle(fit, is_joined);
    return status == KAPASITE_OK && !is_found ? KAPASITE_DONE : status;
}

static bool make_model(kk_fit *fit) {
    if (!kk_log_end(&fit->log)) {
        return false;
    }
    if (fit->spans.spans.count == 0) {
        return kk_log_make_model(&fit->log, &fit->model);
    }
    return close_spans(&fit->spans) &&
           kk_traces_make_model(&fit->spans, &fit->known, &fit->log, &fit->model);
}

kapasite_status kk_fit_finish(kk_fit *fit, kk_fit_summary *out, size_t out_size) {
    const kapasite_status status = check_fit(fit);
    if (status != KAPASITE_OK || !kapasite_output_ok(out, out_size)) {
        return status != KAPASITE_OK ? status : KAPASITE_ERR_INVALID;
    }
    if (!fit->is_finished && make_model(fit)) {
        kk_fitted_sum_up(&fit->model);
        fit->is_finished = true;
    }
    if (fit->is_finished) {
        kapasite_struct_out(out, out_size, &fit->model.summary, sizeof *out);
    }
    return settle(fit, fit->is_finished);
}

static bool can_read(const kk_fit *fit, const void *out, size_t out_size) {
    return fit != NULL && fit->is_finished && kapasite_output_ok(out, out_size);
}

kapasite_status kk_fit_get_pool(const kk_fit *fit, uint32_t pool, kk_fit_pool *out,
                                size_t out_size) {
    if (!can_read(fit, out, out_size) || pool - 1 >= fit->model.pools.count) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_struct_out(out, out_size, &fit->model.pools.items[pool - 1], sizeof *out);
    return KAPASITE_OK;
}

kapasite_status kk_fit_get_operation(const kk_fit *fit, uint32_t operation, kk_fit_operation *out,
                                     size_t out_size) {
    if (!can_read(fit, out, out_size) || operation - 1 >= fit->model.operations.count) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_struct_out(out, out_size, &kk_fitted_at(&fit->model, operation)->facts, sizeof *out);
    return KAPASITE_OK;
}

kapasite_status kk_fit_get_step(const kk_fit *fit, uint32_t operation, uint32_t step,
                                kk_fit_step *out, size_t out_size) {
    if (!can_read(fit, out, out_size) || operation - 1 >= fit->model.operations.count ||
        step - 1 >= kk_fitted_at(&fit->model, operation)->steps.count) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_struct_out(out, out_size, &kk_fitted_at(&fit->model, operation)->steps.items[step - 1],
                        sizeof *out);
    return KAPASITE_OK;
}
