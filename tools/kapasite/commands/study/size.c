/* How large must it be? */
#include "commands/study/findings.h"
#include "commands/study/goal.h"
#include "commands/study/what_if.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_EXPLAINED = 4
};

static const enum kk_service_fix fix_of_setting[] = {[KK_SIZE_WORKERS] = KK_FIX_WORKERS,
                                                     [KK_SIZE_REPLICAS] = KK_FIX_REPLICAS,
                                                     [KK_SIZE_AUTOSCALE_MIN] = KK_FIX_AUTOSCALE_MIN,
                                                     [KK_SIZE_AUTOSCALE_TARGET] =
                                                         KK_FIX_AUTOSCALE_TARGET};

static const part *sized_pool(const study *running, size_t index) {
    return &running->scenarios->parts[KK_PART_POOL][running->sized_pools[index]];
}

static char *size_in_words(const study *running, size_t index, double size) {
    const part *pool = sized_pool(running, index);
    uint32_t fix = fix_of_setting[running->sized_settings[index]];
    if (fix == KK_FIX_WORKERS && pool->replicas > 1) {
        return formatted("%s in each replica of %s", show_counted(size, "worker").text, pool->name);
    }
    return fix_in_words(running, &(kk_service_what_if){.fix = fix, .id = pool->id, .value = size});
}

static void record_sizing(study *running, scenario *one) {
    (void)running;
    record_search(one);
}

static void say_leaner(study *running) {
    const scenario *one = running->scenarios;
    kk_service_what_if tried;
    for (size_t i = 0, said = 0; said < MOST_EXPLAINED && what_if_at(one, i, &tried); i++) {
        bool is_telling =
            running->sized_count <= MOST_EXPLAINED || !(tried.flags & KK_REPORT_UNSURE);
        if (tried.flags & KK_REPORT_MEETS_GOAL || !is_telling) {
            continue;
        }
        char *miss = miss_in_words(&running->settings->goal, one, &tried);
        bool is_alone = running->sized_count == 1;
        report_say(&running->found, " With %s%s%s, %s.",
                   tried.fix == KK_FIX_AUTOSCALE_TARGET ? "the next higher target" : "one fewer",
                   is_alone ? "" : " in ", is_alone ? "" : one->parts[KK_PART_POOL][tried.id].name,
                   miss);
        free(miss);
        said++;
    }
}

static void say_range(study *running) {
    word_list ends = {0};
    for (size_t i = 0; i < running->sized_count; i++) {
        const kk_service_pool_findings *pool = &sized_pool(running, i)->pool;
        if (pool->leanest_possible != pool->size) {
            add_word(&ends, size_in_words(running, i, pool->leanest_possible));
        }
    }
    if (ends.count && running->scenarios->findings.doubts & KK_DOUBT_CLOSE_CALL) {
        report_say(&running->found, " That is the safe end of a range that reaches ");
    } else if (ends.count) {
        report_say(&running->found, " It might just do with ");
    }
    say_list(&running->found, &ends);
    report_say(&running->found, "%s", ends.count ? "." : "");
}

static void say_sizes(study *running) {
    report *found = &running->found;
    const scenario *one = running->scenarios;
    const goal_settings *goal = &running->settings->goal;
    word_list sizes = {0};
    kk_service_target_findings first;
    for (size_t i = 0; i < running->sized_count; i++) {
        add_word(&sizes, size_in_words(running, i, sized_pool(running, i)->pool.size));
    }
    report_say(found, "It takes ");
    say_list(found, &sizes);
    report_say(found, " to meet ");
    say_goal(found, goal);
    if (running->spare) {
        report_say(found, " with %s lost", show_counted((double)running->spare, "replica").text);
    }
    say_achieved(found, goal, one);
    report_say(found, ".");
    if (running->cost > 0) {
        report_say(found, " The service then costs %s a month",
                   show(AS_NUMBER, running->cost).text);
        say_span_of_cost(found, one);
        report_say(found, ".");
    }
    say_leaner(running);
    say_range(running);
    target_at(one, 0, &first);
    if (goal->count == 1 && first.flags & KK_REPORT_BY_FORMULA && !one->findings.doubts) {
        report_say(found,
                   " That is exact, by Erlang's formula, and the other figures are simulated.");
    }
    if (one->measured.starved > 0) {
        report_say(found, " But some starve: a run ends with %s still waiting past that time.",
                   show_counted(round(fmax(first.overdue, 1)), "request").text);
    }
    say_recovery(found, one);
}

static const char *sizes_in_general(const study *running) {
    static const char *const words[] = {"number of workers", "number of replicas",
                                        "autoscaler's minimum", "autoscaler's target"};
    for (size_t i = 1; i < running->sized_count; i++) {
        if (running->sized_settings[i] != running->sized_settings[0]) {
            return "size";
        }
    }
    return words[running->sized_settings[0]];
}

static void conclude_sizing(study *running) {
    if (has_flag(running->scenarios, KK_REPORT_MEETS_GOAL)) {
        say_sizes(running);
    } else {
        report_say(&running->found, "No %s meets ", sizes_in_general(running));
        say_goal(&running->found, &running->settings->goal);
        say_obstacle(running);
    }
    say_doubts_of_search(running, "the size");
}

const question size_question = {KK_QUESTION_SIZE, false, record_sizing, conclude_sizing};
