#include "trace/step.h"

#include "base/memory.h"

#include <kapasite/ttl_store.h>

static const struct {
    const char *name;
    operation_kind kind;
    uint32_t conditions;
} named_operations[] = {
    {"get", OP_READ, 0},
    {"set", OP_WRITE, 0},
    {"delete", OP_DELETE, 0},
    {"gets", OP_READ, 0},
    {"get_lease", OP_READ, 0},
    {"read", OP_READ, 0},
    {"set_lease", OP_WRITE, 0},
    {"put", OP_WRITE, 0},
    {"write", OP_WRITE, 0},
    {"add", OP_WRITE, KB_PUT_IF_ABSENT},
    {"replace", OP_WRITE, KB_PUT_IF_PRESENT},
    {"cas", OP_WRITE, KB_PUT_IF_PRESENT},
    {"append", OP_APPEND, KB_PUT_IF_PRESENT | KB_PUT_KEEP_TTL},
    {"prepend", OP_APPEND, KB_PUT_IF_PRESENT | KB_PUT_KEEP_TTL},
    {"incr", OP_INCREMENT, KB_PUT_IF_PRESENT},
    {"decr", OP_INCREMENT, KB_PUT_IF_PRESENT},
    {"touch", OP_SET_TTL, 0},
    {"expire", OP_SET_TTL, 0},
    {"del", OP_DELETE, 0},
    {"remove", OP_DELETE, 0},
};

void step_begin(trace_step *step, int64_t time) {
    step->time = time;
    step->count = 0;
    step->repeats = 1;
    step->is_skipped = step->is_invalid = false;
}

void step_add(trace_step *step, operation added) {
    if (step->count == step->capacity) {
        step->operations =
            reserve(step->operations, &step->capacity, step->count + 1, sizeof added);
    }
    step->operations[step->count++] = added;
}

void step_skip(trace_step *step, span name) {
    step->skipped = name;
    step->is_skipped = true;
}

void step_add_named(trace_step *step, span name, operation item) {
    for (size_t i = 0; i < COUNT_OF(named_operations); i++) {
        if (span_is(name, named_operations[i].name)) {
            item.kind = named_operations[i].kind;
            item.conditions = named_operations[i].conditions;
            step_add(step, item);
            return;
        }
    }
    step_skip(step, name);
}
