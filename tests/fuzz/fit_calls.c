/* Any spans and requests, with few ids and names so that they meet. The model must be whole. */
#include <kapasite/fit.h>

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    RECORD_BYTES = 6
};

static void require(bool holds) {
    if (!holds) {
        abort();
    }
}

static kk_text name_of(unsigned choice) {
    static const kk_text names[] = {{"", 0}, {"a", 1}, {"/b", 2}, {"GET /c/1", 8}};
    return names[choice & 3];
}

static void add_record(kk_fit *fit, const uint8_t *bytes) {
    static const uint32_t roles[8] = {[3] = KK_FIT_INPUT_POOL_WAIT,
                                      KK_FIT_INPUT_BEGIN,
                                      KK_FIT_INPUT_COMMIT,
                                      KK_FIT_INPUT_CACHE_READ,
                                      KK_FIT_INPUT_CACHE_WRITE};
    const uint32_t flags = bytes[0] >= 224 ? bytes[0] & 3u : 0;
    const kk_fit_span span = {.struct_size = sizeof span,
                              .flags = flags | roles[(bytes[5] & 15u) % 8],
                              .kind = (bytes[5] >> 4) % (KK_SPAN_CONSUMER + 1u),
                              .trace = bytes[0] & 31u,
                              .id = bytes[1] >> 4,
                              .parent = bytes[1] & 15u,
                              .start = bytes[2] / 100.0,
                              .duration = bytes[3] * bytes[3] / 10000.0,
                              .service = name_of(bytes[4]),
                              .name = name_of(bytes[4] >> 2),
                              .peer = name_of(bytes[4] >> 4),
                              .detail = name_of(bytes[4] >> 6),
                              .weight = bytes[0] >> 6,
                              .key = bytes[3] & 3u,
                              .group = name_of(bytes[0] == 31),
                              .instance = name_of(bytes[0])};
    const uint32_t unserved = bytes[5] == 0xf0 ? KK_FIT_INPUT_NO_WORKER : 0;
    const kk_fit_request request = {.struct_size = sizeof request,
                                    .flags = flags | unserved,
                                    .start = span.start,
                                    .duration = span.duration,
                                    .route = span.name};
    require(((bytes[5] & 15) == 0 ? kk_fit_add_request(fit, &request)
                                  : kk_fit_add_span(fit, &span)) == KAPASITE_OK);
}

/* A chain of calls that is longer than there are operations has gone in a circle. */
static uint32_t depth_of(const kk_fit *fit, uint32_t id, uint32_t room, uint32_t *depths) {
    kk_fit_operation operation;
    require(room > 0 && kk_fit_get_operation(fit, id, &operation, sizeof operation) == KAPASITE_OK);
    require(operation.steps > 0 && isfinite(operation.mean));
    uint32_t deepest = depths[id];
    for (uint32_t number = 1; depths[id] == 0 && number <= operation.steps; number++) {
        kk_fit_step step;
        require(kk_fit_get_step(fit, id, number, &step, sizeof step) == KAPASITE_OK);
        require(step.operation != 0 ? step.chance > 0 && step.chance <= 1 && step.times >= 1
                                    : step.mean >= 0 && isfinite(step.mean));
        const uint32_t below =
            step.operation != 0 ? depth_of(fit, step.operation, room - 1, depths) : 0;
        deepest = below >= deepest ? below + 1 : deepest;
    }
    return depths[id] = deepest;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kk_fit *fit = NULL;
    const kk_fit_config config = {.struct_size = sizeof config,
                                  .flags = size % 5 == 0 ? 0 : KK_FIT_UNCHECKED}; /* for speed */
    require(kk_fit_create(&config, &fit) == KAPASITE_OK);
    kk_fit_set_workers(fit, size % 2 ? "a" : NULL, size % RECORD_BYTES / 2);
    for (size_t at = 0; at + RECORD_BYTES <= size; at += RECORD_BYTES) {
        add_record(fit, data + at);
    }
    kk_fit_summary summary;
    require(kk_fit_finish(fit, &summary, sizeof summary) == KAPASITE_OK);
    require(summary.stray_spans <= summary.spans && isfinite(summary.rate));
    uint32_t *depths = calloc(summary.operations + 1, sizeof *depths);
    for (uint32_t id = 1; depths != NULL && id <= summary.operations; id++) {
        depth_of(fit, id, summary.operations, depths);
    }
    free(depths);
    kk_fit_destroy(fit);
    return 0;
}
