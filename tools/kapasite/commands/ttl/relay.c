#include "commands/ttl/relay.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH_STEPS = 8192,
    BATCH_OPERATIONS = 2 * BATCH_STEPS,
    BATCH_TEXT = 1 << 20,
    CACHE_LINE = 128
};

typedef struct kept_step {
    int64_t time;
    uint64_t line, skips;
    uint32_t count;
    uint32_t skipped_size : 31, is_invalid : 1;
} kept_step;

/* The text has each step's keys and then its skipped name, end to end. */
typedef struct batch {
    kept_step steps[BATCH_STEPS];
    kb_operation *operations;
    char *text;
    size_t step_count, operation_count, operation_capacity, text_size, text_capacity;
    bool is_last;
    bool follows_refusal; /* as of when it was last taken */
    char gap[CACHE_LINE]; /* so that the threads share no line */
} batch;

struct relay {
    batch batches[2];
    batch *filling;
    bool has_thread;
    pthread_t thread;
    pthread_barrier_t swap;

    /* The taker's, until the end. */
    step_taker take;
    void *context;
    uint64_t refused_line; /* 0 for none */
    problem why;
};

relay *relay_start(step_taker take, void *context) {
    relay *hand = allocate(1, sizeof *hand);
    hand->filling = hand->batches;
    hand->take = take;
    hand->context = context;
    for (batch *each = hand->batches; each < hand->batches + 2; each++) {
        each->text = reserve(NULL, &each->text_capacity, 1, 1);
        each->operations = reserve(NULL, &each->operation_capacity, 1, sizeof(kb_operation));
    }
    return hand;
}

static void take_batch(relay *hand, batch *full) {
    const step_taker take = hand->take;
    void *context = hand->context;
    const char *text = full->text;
    trace_step step = {.operations = full->operations};
    bool is_good = hand->refused_line == 0;
    for (const kept_step *kept = full->steps; is_good && kept < full->steps + full->step_count;
         kept++) {
        step.operations += step.count;
        step.time = kept->time;
        step.count = kept->count;
        for (size_t i = 0; i < step.count; text += step.operations[i++].key_size) {
            step.operations[i].key = text;
        }
        step.skips = kept->skips;
        step.skipped = (span){text, kept->skipped_size};
        step.is_invalid = kept->is_invalid;
        text += kept->skipped_size;
        if (!(is_good = take(context, &step, &hand->why))) {
            hand->refused_line = kept->line;
        }
    }
    full->follows_refusal = !is_good;
    full->step_count = full->operation_count = full->text_size = 0;
}

static void *take_batches(void *context) {
    relay *hand = context;
    bool is_last = false;
    for (size_t turn = 0; !is_last; turn ^= 1) {
        pthread_barrier_wait(&hand->swap);
        is_last = hand->batches[turn].is_last;
        take_batch(hand, &hand->batches[turn]);
    }
    return NULL;
}

static bool start_thread(relay *hand) {
    if (pthread_barrier_init(&hand->swap, NULL, 2) != 0) {
        return false;
    }
    bool has_started = pthread_create(&hand->thread, NULL, take_batches, hand) == 0;
    if (!has_started) {
        pthread_barrier_destroy(&hand->swap);
    }
    return has_started;
}

static void hand_over(relay *hand) {
    hand->has_thread = hand->has_thread || (!hand->filling->is_last && start_thread(hand));
    if (hand->has_thread) {
        pthread_barrier_wait(&hand->swap);
        hand->filling = &hand->batches[hand->filling == hand->batches];
    } else {
        take_batch(hand, hand->filling);
    }
}

static inline void keep_text(batch *open, const void *text, size_t size) {
    if (open->text_size + size > open->text_capacity) {
        open->text = reserve(open->text, &open->text_capacity, open->text_size + size, 1);
    }
    memcpy(open->text + open->text_size, text, size);
    open->text_size += size;
}

bool relay_pass(relay *hand, const trace_step *step, uint64_t line) {
    batch *open = hand->filling;
    size_t needed = open->operation_count + step->count;
    if (needed > open->operation_capacity) {
        open->operations =
            reserve(open->operations, &open->operation_capacity, needed, sizeof(kb_operation));
    }
    for (size_t i = 0; i < step->count; i++) {
        open->operations[open->operation_count++] = step->operations[i];
        keep_text(open, step->operations[i].key, step->operations[i].key_size);
    }
    kept_step *kept = &open->steps[open->step_count++];
    *kept = (kept_step){.time = step->time, .line = line, .count = (uint32_t)step->count};
    if (step->skips) {
        kept->skips = step->skips;
        kept->skipped_size = step->skipped.size & INT32_MAX;
        kept->is_invalid = step->is_invalid;
        keep_text(open, step->skipped.data, step->skipped.size);
    }
    if (open->step_count == BATCH_STEPS || needed >= BATCH_OPERATIONS ||
        open->text_size >= BATCH_TEXT) {
        hand_over(hand);
    }
    return !hand->filling->follows_refusal;
}

bool relay_finish(relay *hand, uint64_t *line, problem *why) {
    hand->filling->is_last = true;
    hand_over(hand);
    if (hand->has_thread) {
        pthread_join(hand->thread, NULL);
        pthread_barrier_destroy(&hand->swap);
    }
    *line = hand->refused_line;
    if (*line) {
        *why = hand->why;
    }
    for (batch *each = hand->batches; each < hand->batches + 2; each++) {
        free(each->operations);
        free(each->text);
    }
    free(hand);
    return *line == 0;
}
