/* The one flow behind the `pool` and `service` commands: load every scenario, put the question to
 * the library for each, answer it, chart it, and deliver the report. */
#ifndef COMMAND_COMMANDS_STUDY_FLOW_H
#define COMMAND_COMMANDS_STUDY_FLOW_H

#include "commands/study/study.h"

/* `running` has its first four fields. Each of these gives false on failure; end_study() follows in
 * any case, and delivers the report if `is_answered`. */
bool start_study(study *running, problem *why);
bool answer_question(study *running, problem *why);
bool end_study(study *running, bool is_answered, problem *why);

/* Of a scenario's clock. */
kk_study_options options_for(const study *running, const timing *chosen);

#endif
