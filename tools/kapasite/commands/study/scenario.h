/* One model, and what the library found about it. Sentences and tables are made from this, and so
 * is the JSON, which is never read back. */
#ifndef COMMAND_COMMANDS_STUDY_SCENARIO_H
#define COMMAND_COMMANDS_STUDY_SCENARIO_H

#include "commands/study/timing.h"
#include "read/model_file/parts.h"

/* As pool_findings.h states. */
#define TOLERATED_FAILURES 0.01

/* A traffic, operation, pool or cache. */
typedef struct part {
    char *name;
    uint32_t id;
    kk_pool_estimates figures;
    kk_service_pool_findings pool;
    double replicas; /* of a pool, at the start */
    bool is_steady;  /* else its times only tell how long the runs were */
    bool is_endpoint;
    bool is_background; /* an operation whose caller starts it and moves on */
    bool has_quota;     /* a CPU limit is what its cores are */
    bool is_autoscaled, scales_by_queue;
} part;

typedef struct scenario {
    char *name; /* "the pool", or its settings */
    json_t *record;
    timing chosen;

    kk_service_report *result;
    kk_service_findings findings;
    kk_findings measured;
    kk_pool_estimates whole;
    bool has_times; /* of the whole */
    bool is_closed; /* all its traffic is */

    part *parts[PART_KINDS]; /* by id; part 0 is all zeros */
    uint32_t counts[PART_KINDS];
} scenario;

/* Reads the findings from its `result`, and adopts their length. */
void adopt_result(scenario *one);

/* Makes room for so many parts of a kind, and reads what the result has of them. */
void read_parts(scenario *one, enum kk_part kind, uint32_t count);

void free_scenario(scenario *one);

/* NULL if it has none of that name. */
const part *part_named(const scenario *one, enum kk_part kind, const char *name);

/* The mean of one of a part's kk_figure. */
double figure_of(const scenario *one, enum kk_part kind, uint32_t id, enum kk_figure which);

/* Lists up to `most` parts, highest first, and returns how many. A rank of NAN leaves one out. */
typedef double (*part_rank)(const scenario *one, const part *each);
size_t highest_parts(const scenario *one, enum kk_part kind, part_rank rank, const part **highest,
                     size_t most);

double requests_if_endpoint(const scenario *one, const part *operation);

/* Each is false past the last. */
bool what_if_at(const scenario *one, size_t index, kk_service_what_if *out);
bool target_at(const scenario *one, size_t index, kk_service_target_findings *out);

static inline bool has_flag(const scenario *one, enum kk_report_flag flag) {
    return one->findings.flags & flag;
}

static inline bool is_steady(const scenario *one) {
    return has_flag(one, KK_REPORT_STEADY);
}

static inline bool keeps_up(const scenario *one) {
    return one->measured.flags & KK_FOUND_KEEPS_UP;
}

static inline bool fails_too_many(const scenario *one) {
    return one->findings.failing_share > TOLERATED_FAILURES;
}

static inline bool has_schedule(const scenario *one) {
    return one->measured.recovery != KK_RECOVERY_NOT_NEEDED;
}

/* A run that outgrows the simulator within its warm-up leaves none. */
static inline bool has_figures(const scenario *one) {
    return one->whole.requests != 0 || !(one->whole.flags & KK_STATS_CUT_SHORT);
}

static inline double seconds_in(const scenario *one, double turns) {
    return turns / one->chosen.turns_per_second;
}

/* An infinite time is a quantile that falls among the failures. */
shown show_turns(const scenario *one, double turns);

static inline shown show_rate(const scenario *one, double per_turn) {
    return show(AS_RATE, per_turn * one->chosen.turns_per_second);
}

/* A list for a sentence, which starts as zeros: "a", "a, b and c", or the first few and a count. */
typedef struct word_list {
    char *items[6];
    size_t count;
} word_list;

/* Takes over `text`. */
void add_word(word_list *list, char *text);

/* Says the list, and frees it. */
void say_list(report *found, word_list *list);

#endif
