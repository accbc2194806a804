/* The parts of a kk_service, as the command finds them and speaks of them. */
#ifndef COMMAND_READ_MODEL_FILE_PARTS_H
#define COMMAND_READ_MODEL_FILE_PARTS_H

#include "base/show.h"
#include "cli/nearest.h"

#include <kapasite/service.h>

enum {
    PART_KINDS = KK_PART_CACHE + 1 /* those that have names and figures */
};

typedef struct part_words {
    const char *noun, *section;
} part_words;

/* By kk_part. A section's name is also its key in the JSON. */
extern const part_words words_for[PART_KINDS];

/* 0 if there is none of that name. */
uint32_t find_part(const kk_service *model, enum kk_part kind, slice name);

/* As find_part(), but the name may start with its section, as in "pools.web". */
uint32_t find_in_section(const kk_service *model, enum kk_part kind, slice name);

void offer_parts(name_search *search, const kk_service *model, enum kk_part kind);

/* As find_part(), but a wrong name is refused, with the nearest right one. */
bool require_part(const kk_service *model, enum kk_part kind, slice name, uint32_t *id,
                  problem *why);

/* Each takes a part that the model has, and the first a field that the part has. */
double value_of(const kk_service *model, enum kk_part kind, uint32_t id, const char *field);
kk_service_traffic traffic_of(const kk_service *model, uint32_t id);
kk_service_step step_of(const kk_service *model, uint32_t id);
kk_service_change change_of(const kk_service *model, uint32_t id);

static inline uint32_t pool_of(const kk_service *model, uint32_t operation) {
    return (uint32_t)value_of(model, KK_PART_OPERATION, operation, "pool");
}

/* In turns. */
static inline double second_of(const kk_service *model) {
    return value_of(model, KK_PART_SERVICE, 0, "second");
}

/* With `second` turns in a second. Whole turns stay whole, despite the rounding of decimals. */
double turns_at(double second, double seconds);

static inline double turns_of(const kk_service *model, double seconds) {
    return turns_at(second_of(model), seconds);
}

/* False past the last field of that kind of part. */
bool field_at(const kk_service *model, enum kk_part kind, size_t index, kk_field_info *field);

/* A field's value, as a file or --set takes it: "8", "none", "2s", "116/s". */
shown show_value(const kk_service *model, const kk_field_info *field, double value);

/* "60%", or for a queue "30". */
shown show_autoscale_target(const kk_service *model, uint32_t pool, double target);

/* The kind of part that a change is about. For a setting, `field` receives what it sets; for an
 * incident, zeros. */
enum kk_part changed_part(const kk_service *model, const kk_service_change *change,
                          kk_field_info *field);

/* "outage of db", or "users.rate=116/s". The caller frees it. */
char *change_in_words(const kk_service *model, const kk_service_change *change);

/* An incident, as the file spells it: `{at: 60s, outage: db}`. */
typedef struct incident_word {
    const char *key; /* NULL ends the table */
    enum kk_service_change_kind kind;
    enum kk_part part;
} incident_word;

extern const incident_word incident_words[];

/* Ends the process if the library is out of memory; else says whether the call succeeded. */
bool succeeded(kapasite_status status);

/* The operation that a logged request stands for, or 0. */
uint32_t operation_for(kk_router *router, slice method, slice name);

#endif
