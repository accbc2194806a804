#include "read/requests/spans/batch.h"

#include "base/memory.h"

#include <stdlib.h>

static bool refuse_so_many(problem *why) {
    return FAIL(why, "past the limit of 10,000,000 spans; a part of the file will do");
}

static bool send_span(const span_batch *batch, const kk_fit_span *sent, problem *why) {
    kapasite_status status = kk_fit_add_span(batch->fit, sent);
    if (status == KAPASITE_ERR_NO_MEMORY) {
        out_of_memory();
    }
    return status == KAPASITE_OK ||
           (status == KAPASITE_ERR_LIMIT
                ? refuse_so_many(why)
                : FAIL(why, "a span starts after the year 30000; Jaeger and Zipkin count "
                            "microseconds"));
}

static kk_text kept_text(span_batch *batch, kk_text text) {
    batch->texts = batch->texts ? batch->texts : json_object();
    json_t *kept = json_object_getn(batch->texts, text.data, text.size);
    if (!kept) {
        kept = json_stringn_nocheck(text.data, text.size);
        json_object_setn_new_nocheck(batch->texts, text.data, text.size, kept);
    }
    return (kk_text){json_string_value(kept), text.size};
}

bool batch_add(span_batch *batch, const kk_fit_span *added, span process, problem *why) {
    bool is_untimed = added->flags & (KK_FIT_INPUT_NO_START | KK_FIT_INPUT_NO_DURATION);
    batch->untimed += is_untimed;
    if (added->kind == KK_SPAN_CONSUMER && !added->parent && !is_untimed) {
        batch->has_consumer_root = true;
        batch->consumer_start = added->start;
        batch->consumer_duration = added->duration;
    }
    if (batch->count++ == KK_FIT_MAX_SPANS) {
        return refuse_so_many(why);
    }
    if (added->service.size) {
        return send_span(batch, added, why);
    }
    batch->waiting =
        reserve(batch->waiting, &batch->capacity, batch->waiting_count + 1, sizeof *batch->waiting);
    kk_fit_span *kept = &batch->waiting[batch->waiting_count++];
    *kept = *added;
    kept->service = kept_text(batch, (kk_text){process.data, process.size});
    kept->name = kept_text(batch, added->name);
    kept->peer = kept_text(batch, added->peer);
    kept->detail = kept_text(batch, added->detail);
    return true;
}

void batch_name_process(span_batch *batch, span process, span service) {
    batch->services = batch->services ? batch->services : json_object();
    json_object_setn_new_nocheck(batch->services, process.data, process.size,
                                 json_stringn_nocheck(service.data, service.size));
}

static void forget_texts(span_batch *batch) {
    json_decref(batch->texts);
    json_decref(batch->services);
    batch->texts = batch->services = NULL;
}

bool batch_end(span_batch *batch, span service, problem *why) {
    service = service.size ? service : span_of("unknown_service");
    bool good = true;
    for (size_t i = 0; good && i < batch->waiting_count; i++) {
        kk_fit_span *sent = &batch->waiting[i];
        const json_t *name =
            json_object_getn(batch->services, sent->service.data, sent->service.size);
        sent->service = json_string_length(name)
                            ? (kk_text){json_string_value(name), json_string_length(name)}
                            : (kk_text){service.data, service.size};
        good = send_span(batch, sent, why);
    }
    batch->waiting_count = 0;
    forget_texts(batch);
    return good;
}

void batch_free(span_batch *batch) {
    forget_texts(batch);
    free(batch->waiting);
}
