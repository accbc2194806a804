/* Which operation a logged request stands for. */
#ifndef COMMAND_READ_MODEL_FILE_ROUTES_H
#define COMMAND_READ_MODEL_FILE_ROUTES_H

#include "read/model_file/model.h"
#include "read/requests/logs/request.h"

typedef struct router {
    json_t *patterns; /* operations' ids, by folded pattern */
    json_t *known;    /* likewise, by the routes seen lately */
} router;

/* Operations stand for their `routes`. With `by_name_too`, one that has none, and that no other
 * calls, stands for its name as a label or as the start of a path; or, if it is the only one that
 * no other calls, for every request. */
router router_for(const service_model *model, bool by_name_too);

/* The id of the operation that fits best; 0 if none does. */
uint32_t operation_for(router *routes, const request *logged);

void free_router(router *routes);

#endif
