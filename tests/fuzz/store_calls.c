/* Reads the fuzzer's bytes as a config and a sequence of store calls, checked against the model. */
#include "ttl/model.h"

enum {
    MAX_STEPS = 300
};

typedef struct script {
    const uint8_t *bytes;
    size_t size, steps;
} script;

static uint64_t read_below(void *context, uint64_t bound) {
    script *input = context;
    uint64_t value = 0;
    for (uint64_t range = bound - 1; range != 0 && input->size > 0; range >>= 8, input->size--) {
        value = value << 8 | *input->bytes++;
    }
    return value % bound;
}

static bool has_more(void *context) {
    script *input = context;
    return input->size > 0 && input->steps++ < MAX_STEPS;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    script input = {data, size, 0};
    const uint32_t policy = (uint32_t)read_below(&input, KB_EXPIRY_REDIS + 1);
    run_against_model((choices){read_below, has_more, &input}, policy);
    return 0;
}
