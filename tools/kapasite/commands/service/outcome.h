/* What a study found, as a record in real units: the whole service's figures, and each part's by
 * its name under "traffic", "operations", "pools" and "caches". */
#ifndef COMMAND_COMMANDS_SERVICE_OUTCOME_H
#define COMMAND_COMMANDS_SERVICE_OUTCOME_H

#include "commands/service/plan.h"
#include "commands/study/findings.h"

/* `plan` has adopted the study's length. */
void record_service(json_t *record, const service_plan *plan, const kk_service_report *result);

/* A part's name, or null for an id of 0. */
json_t *name_or_null(const kk_service *model, enum kk_part kind, uint32_t id);

/* NULL if the record has no part of that name, or `name` is NULL. */
json_t *part_record(const json_t *record, enum kk_part kind, const char *name);

/* The caller releases the list, which is in the model's order. */
json_t *part_records(const json_t *record, enum kk_part kind);

/* Likewise, up to `most` of them, highest first. A rank of NAN leaves a part out. */
json_t *highest_records(const json_t *record, enum kk_part kind, double (*rank)(const json_t *),
                        size_t most);

/* A rank. */
double requests_if_endpoint(const json_t *operation);

/* Of a pool's record: "6 workers", "2 x 6 workers" or "unlimited". */
shown show_workers(const json_t *pool);

/* Whether a pool's workers lose much of their held time in another pool's queue. */
bool is_blocked(const json_t *pool);

/* NULL if the service has none. */
static inline json_t *bottleneck_record(const json_t *record) {
    return part_record(record, KK_PART_POOL, record_text(record, "bottleneck"));
}

/* An operation that traffic calls. */
static inline bool is_endpoint(const json_t *operation) {
    return json_is_true(json_object_get(operation, "endpoint"));
}

#endif
