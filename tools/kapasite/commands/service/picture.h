/* The service as a graph of its traffic, pools, caches and outside calls. */
#ifndef COMMAND_COMMANDS_SERVICE_PICTURE_H
#define COMMAND_COMMANDS_SERVICE_PICTURE_H

#include "read/model_file/parts.h"
#include "report/report.h"

/* `record` is that of record_service(). Of a large model it draws what matters most: the
 * bottleneck, then the busiest, each with a way to it from the traffic. */
void draw_service(report *found, const kk_service *model, const json_t *record);

#endif
