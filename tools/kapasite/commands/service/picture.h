/* The service as a graph of its traffic, pools, caches and outside calls. */
#ifndef COMMAND_COMMANDS_SERVICE_PICTURE_H
#define COMMAND_COMMANDS_SERVICE_PICTURE_H

#include "commands/study/scenario.h"

/* Of a large model it draws what matters most: the
 * bottleneck, then the busiest, each with a way to it from the traffic. */
void draw_service(report *found, const kk_service *model, const scenario *one);

#endif
