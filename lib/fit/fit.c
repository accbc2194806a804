/* The handle: checks what callers give, and passes it to the log's fit or the spans'. */
#include "core/assert.h"
#include "fit/findings.h"
#include "fit/traces.h"
#include "model/route.h"

#include <string.h>

#define MOST_FITTED_WORKERS 1000000

struct kk_fit {
    kapasite_arena arena;
    kk_fit_config config;
    kk_fitted fitted;
    kk_log_fit log;
    kk_span_set spans;
    kk_known_workers known;
    kapasite_names excluded;
    bool is_finished;
    bool is_busy;   /* in a call that may use the allocator */
    bool is_doomed; /* the allocator asked for it to be destroyed */
};

static kapasite_fault read_fit_config(kk_fit_config *local, const kk_fit_config *given) {
    const kk_fit_config usual = {.struct_size = sizeof usual};
    const kapasite_fault fault =
        kapasite_struct_in(local, sizeof *local, given != NULL ? given : &usual,
                           KAPASITE_SIZE_THROUGH(kk_fit_config, reserved_pointer),
                           KK_FIT_KEEP_WAITS | KK_FIT_UNCHECKED);
    if (fault.text != NULL) {
        return fault;
    }
    if (!(local->from >= 0)) {
        return kapasite_invalid("from: must be 0 or more");
    }
    if (!(local->until == 0 || local->until > local->from)) {
        return kapasite_invalid("until: must be 0, or later than from");
    }
    if (!(local->sampled == 0 || (local->sampled >= 1e-15 && local->sampled <= 1))) {
        return kapasite_invalid("sampled: must be 0, or a share from 10^-15 to 1");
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
    fit->fitted.arena = fit->spans.arena = &fit->arena;
    fit->fitted.config = &fit->config;
    fit->log.fitted = &fit->fitted;
    fit->log.excluded = &fit->excluded;
    *out = fit;
    return KAPASITE_OK;
}

void kk_fit_destroy(kk_fit *fit) {
    if (fit != NULL && fit->is_busy) {
        fit->is_doomed = true;
    } else if (fit != NULL) {
        fit->is_busy = true;
        kk_service_destroy(fit->fitted.service);
        kapasite_arena_release(&fit->arena);
    }
}

static kapasite_status check_fit(const kk_fit *fit) {
    if (fit == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    return fit->is_busy ? KAPASITE_ERR_REENTRY : fit->fitted.status;
}

static kapasite_status check_open(const kk_fit *fit) {
    const kapasite_status status = check_fit(fit);
    return status == KAPASITE_OK && fit->is_finished ? KAPASITE_ERR_INVALID : status;
}

static kapasite_status check_empty(const kk_fit *fit) {
    const kapasite_status status = check_open(fit);
    const bool has_input =
        status == KAPASITE_OK && (fit->log.added > 0 || fit->spans.spans.count > 0);
    return has_input ? KAPASITE_ERR_INVALID : status;
}

/* Ends a call that set `is_busy`. The allocator may have destroyed the fit meanwhile. */
static kapasite_status settle(kk_fit *fit) {
    kk_fitted_note(&fit->fitted, fit->arena.status);
    const kapasite_status status = fit->fitted.status;
    fit->is_busy = false;
    if (fit->is_doomed) {
        kk_fit_destroy(fit);
    }
    return status;
}

kapasite_status kk_fit_set_workers(kk_fit *fit, const char *pool, uint64_t workers) {
    const kapasite_status status = check_empty(fit);
    if (status != KAPASITE_OK || workers == 0 || workers > MOST_FITTED_WORKERS) {
        return status != KAPASITE_OK ? status : KAPASITE_ERR_INVALID;
    }
    fit->is_busy = true;
    kk_known_pool known = {KAPASITE_NO_ID, workers};
    if (pool != NULL) {
        const kk_text name = kk_text_cut((kk_text){pool, strlen(pool)}, KK_FIT_MAX_NAME);
        known.name = kapasite_names_add(&fit->arena, &fit->spans.texts, 0, name);
    } else {
        fit->log.queue.workers = workers;
    }
    (void)KAPASITE_APPEND(&fit->arena, fit->known, known);
    return settle(fit);
}

kapasite_status kk_fit_exclude(kk_fit *fit, const char *pattern) {
    const kapasite_status status = check_empty(fit);
    if (status != KAPASITE_OK || pattern == NULL) {
        return status != KAPASITE_OK ? status : KAPASITE_ERR_INVALID;
    }
    fit->is_busy = true;
    kk_route_buffer buffer;
    kapasite_names_add(&fit->arena, &fit->excluded, 0,
                       kk_route_folded((kk_text){pattern, strlen(pattern)}, &buffer));
    return settle(fit);
}

kapasite_status kk_fit_add_request(kk_fit *fit, const kk_fit_request *request) {
    kk_fit_request local;
    kapasite_status status = check_open(fit);
    if (status == KAPASITE_OK) {
        status = kk_request_read(&local, request);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    fit->is_busy = true;
    kk_log_add(&fit->log, &local);
    return settle(fit);
}

static kapasite_status read_span(kk_fit_span *local, const kk_fit_span *given) {
    const uint32_t known_flags = KK_FIT_INPUT_FAILED | KK_HELD_UNTIMED | KK_FIT_INPUT_POOL_WAIT |
                                 KK_FIT_INPUT_BEGIN | KK_FIT_INPUT_COMMIT |
                                 KK_FIT_INPUT_CACHE_READ | KK_FIT_INPUT_CACHE_WRITE;
    const kapasite_fault fault = kapasite_struct_in(
        local, sizeof *local, given, KAPASITE_SIZE_THROUGH(kk_fit_span, detail), known_flags);
    if (fault.text != NULL) {
        return fault.status;
    }
    if (local->kind > KK_SPAN_CONSUMER || local->reserved != 0) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    const bool is_sound =
        kk_read_measured_times(local->flags, &local->start, &local->duration, &local->weight) &&
        kk_is_text(local->service) && kk_is_text(local->name) && kk_is_text(local->peer) &&
        kk_is_text(local->detail) && kk_is_text(local->group) && kk_is_text(local->instance);
    return is_sound ? KAPASITE_OK : KAPASITE_ERR_INVALID;
}

kapasite_status kk_fit_add_span(kk_fit *fit, const kk_fit_span *span) {
    kk_fit_span local;
    kapasite_status status = check_open(fit);
    if (status == KAPASITE_OK) {
        status = read_span(&local, span);
    }
    if (status != KAPASITE_OK || fit->spans.is_joined) {
        return status != KAPASITE_OK ? status : KAPASITE_ERR_INVALID;
    }
    if (fit->spans.spans.count == KK_FIT_MAX_SPANS) {
        return KAPASITE_ERR_LIMIT;
    }
    fit->is_busy = true;
    kk_spans_add(&fit->spans, &local);
    return settle(fit);
}

static bool close_spans(kk_span_set *set) {
    return set->is_joined || kk_spans_join(set);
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
                .route = kapasite_names_text(&set->texts, set->spans.items[named].name),
                .weight = (double)span->weight};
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
    fit->is_busy = true;
    kk_fit_request root;
    const bool is_found = close_spans(&fit->spans) && find_root(&fit->spans, cursor, &root);
    if (is_found) {
        kapasite_struct_out(out, out_size, &root, sizeof root);
    }
    status = settle(fit);
    return status == KAPASITE_OK && !is_found ? KAPASITE_DONE : status;
}

static bool make_model(kk_fit *fit) {
    if (!kk_log_end(&fit->log)) {
        return false;
    }
    if (fit->spans.spans.count == 0) {
        return kk_log_make_model(&fit->log);
    }
    return close_spans(&fit->spans) && kk_traces_make_model(&fit->spans, &fit->known, &fit->log);
}

kapasite_status kk_fit_finish(kk_fit *fit, kk_fit_summary *out, size_t out_size) {
    const kapasite_status status = check_fit(fit);
    if (status != KAPASITE_OK || !kapasite_output_ok(out, out_size)) {
        return status != KAPASITE_OK ? status : KAPASITE_ERR_INVALID;
    }
    fit->is_busy = true;
    if (!fit->is_finished) {
        fit->is_finished =
            make_model(fit) && kk_complete_findings(&fit->fitted) && kapasite_arena_ok(&fit->arena);
        KAPASITE_ASSERT(fit->is_finished || !kapasite_arena_ok(&fit->arena) ||
                        fit->fitted.status != KAPASITE_OK);
    }
    if (fit->is_finished) {
        kapasite_struct_out(out, out_size, &fit->fitted.summary, sizeof *out);
    }
    return settle(fit);
}

static bool can_read(const kk_fit *fit, const void *out, size_t out_size) {
    return fit != NULL && fit->is_finished && kapasite_output_ok(out, out_size);
}

kapasite_status kk_fit_make_service(const kk_fit *fit, kk_service **out) {
    if (out != NULL) {
        *out = NULL;
    }
    if (out == NULL || fit == NULL || !fit->is_finished) {
        return KAPASITE_ERR_INVALID;
    }
    return fit->fitted.service != NULL ? kk_service_copy(fit->fitted.service, out)
                                       : KAPASITE_NOT_FOUND;
}

kapasite_status kk_fit_get_doubt(const kk_fit *fit, uint64_t index, kk_fit_doubt *out,
                                 size_t out_size) {
    if (!can_read(fit, out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    if (index >= fit->fitted.doubts.count) {
        return KAPASITE_DONE;
    }
    kapasite_struct_out(out, out_size, &fit->fitted.doubts.items[index], sizeof *out);
    return KAPASITE_OK;
}

kapasite_status kk_fit_get_self_check(const kk_fit *fit, uint32_t operation, kk_comparison *out,
                                      size_t out_size) {
    if (!can_read(fit, out, out_size) || operation > fit->fitted.operations.count) {
        return KAPASITE_ERR_INVALID;
    }
    if (fit->fitted.self_check == NULL || fit->fitted.self_check[operation].requests == 0) {
        return KAPASITE_NOT_FOUND;
    }
    kapasite_struct_out(out, out_size, &fit->fitted.self_check[operation], sizeof *out);
    return KAPASITE_OK;
}

kapasite_status kk_fit_get_pool(const kk_fit *fit, uint32_t pool, kk_fit_pool *out,
                                size_t out_size) {
    if (!can_read(fit, out, out_size) || pool - 1 >= fit->fitted.pools.count) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_struct_out(out, out_size, &fit->fitted.pools.items[pool - 1].facts, sizeof *out);
    return KAPASITE_OK;
}

kapasite_status kk_fit_get_operation(const kk_fit *fit, uint32_t operation, kk_fit_operation *out,
                                     size_t out_size) {
    if (!can_read(fit, out, out_size) || operation - 1 >= fit->fitted.operations.count) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_struct_out(out, out_size, &kk_fitted_at(&fit->fitted, operation)->facts, sizeof *out);
    return KAPASITE_OK;
}

kapasite_status kk_fit_get_step(const kk_fit *fit, uint32_t operation, uint32_t step,
                                kk_fit_step *out, size_t out_size) {
    if (!can_read(fit, out, out_size) || operation - 1 >= fit->fitted.operations.count ||
        step - 1 >= kk_fitted_at(&fit->fitted, operation)->steps.count) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_struct_out(out, out_size,
                        &kk_fitted_at(&fit->fitted, operation)->steps.items[step - 1], sizeof *out);
    return KAPASITE_OK;
}
