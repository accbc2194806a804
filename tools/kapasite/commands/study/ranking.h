/* The conclusion of a comparison. */
#ifndef COMMAND_COMMANDS_STUDY_RANKING_H
#define COMMAND_COMMANDS_STUDY_RANKING_H

#include "report/report.h"

/* Each scenario has a name, the keys of record_findings(), and goodput_per_s, failed_share and
 * latency_ms.p99. `noun` is "pool" or "service". Closed clients set their own pace, so their
 * scenarios are ranked by how much they serve. */
void conclude_on_scenarios(report *found, const json_t *scenarios, const char *noun,
                           bool is_closed);

#endif
