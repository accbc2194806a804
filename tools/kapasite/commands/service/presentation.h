/* From a study's result to the report. */
#ifndef COMMAND_COMMANDS_SERVICE_PRESENTATION_H
#define COMMAND_COMMANDS_SERVICE_PRESENTATION_H

#include "commands/service/inquiry.h"

/* Adopts the length of `asked->result`, adds its figures to `record`, warns of its doubts, and adds
 * its rows to the series if they are wanted. `scenario` is NULL if there is only one. */
bool take_result(service_inquiry *asked, service_plan *plan, const char *scenario, json_t *record,
                 problem *why);

/* For a command about one service: take_result() into the document, with the facts, a table for
 * each kind of part, the CSV's rows, and the page's pictures. */
bool present_result(service_inquiry *asked, problem *why);

void describe_changes(report *found, const kk_service *model);

#endif
