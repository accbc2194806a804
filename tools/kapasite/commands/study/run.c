/* How does it fare? */
#include "commands/study/findings.h"
#include "commands/study/goal.h"

static void conclude_run(study *running) {
    report *found = &running->found;
    const scenario *one = running->scenarios;
    say_how_it_fares(found, one, running->kind->noun);
    say_if_met(found, &running->settings->goal, one);
    if (!has_flag(one, KK_REPORT_DEADLOCK)) {
        running->kind->say_use(found, one);
        say_findings(found, one);
    }
}

const question run_question = {KK_QUESTION_MEASURE, .conclude = conclude_run};
