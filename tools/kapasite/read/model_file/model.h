/* A service as its file describes it, in seconds. The parts of each kind have the library's ids:
 * from 1, in the file's order. A model borrows the text of its document and of its settings. */
#ifndef COMMAND_READ_MODEL_FILE_MODEL_H
#define COMMAND_READ_MODEL_FILE_MODEL_H

#include "cli/nearest.h"
#include "cli/values.h"
#include "read/model_file/document.h"
#include "read/requests/distribution.h"

#include <kapasite/service_change.h>
#include <kapasite/service_parts.h>

#include <jansson.h>

enum {
    MODEL_VERSION = 1,
    PART_KINDS = KK_PART_CACHE + 1,
    MOST_NAME_BYTES = 200,
    MOST_MODEL_CHANGES = 1000,
    COMMAND_LINE = 0 /* the line of a value that --set or --vary gave */
};

typedef struct model_time {
    distribution typed;
    size_t line;
} model_time;

typedef struct breaker_settings {
    double share; /* 0 for no breaker */
    optional_count window;
    optional_real pause;
} breaker_settings;

typedef struct call_settings {
    optional_real times, chance, jitter, retry_budget;
    optional_count retries;
    model_time timeout, backoff;
    breaker_settings breaker;
    bool is_optional;
} call_settings;

/* How a call stands to the step before it. */
typedef enum step_link {
    LINK_AFTER,
    LINK_PARALLEL,
    LINK_INSTEAD
} step_link;

typedef struct model_step {
    enum kk_step_kind kind;
    step_link link;
    size_t line;
    model_time duration;
    uint32_t operation, cache;
    call_settings call;
} model_step;

typedef struct step_list {
    model_step *items;
    size_t count, capacity;
} step_list;

typedef struct model_operation {
    uint32_t pool;
    step_list steps;
    const node *routes; /* of a log, that it stands for: a text, a list of them, or NULL */
} model_operation;

typedef struct slowdown_terms {
    optional_real contention, coherency;
} slowdown_terms;

/* A limit that is not given is no limit. */
typedef struct model_pool {
    optional_count workers, cores, replicas, queue, burst;
    optional_real max_wait, rate;
    slowdown_terms slowdown;
    uint32_t balance, per;
    bool lifo, drop_abandoned, nonblocking;
} model_pool;

typedef struct model_cache {
    optional_count keys, max_entries;
    optional_real zipf, ttl, ttl_jitter;
    uint32_t per;
    bool single_flight, starts_cold;
} model_cache;

typedef struct operation_mix {
    kk_mix_entry *entries;
    size_t count;
} operation_mix;

/* Borrowed. An operation's id of 0, or no ids at all, leaves the choice to the traffic's mix. */
typedef struct replayed_requests {
    const double *seconds; /* in order, from 0 */
    const uint32_t *operations;
    size_t count;
} replayed_requests;

typedef struct model_traffic {
    optional_real rate;
    optional_count clients;
    model_time think;
    model_time arrivals;        /* only its path is set */
    replayed_requests replayed; /* from `arrivals`, once read; if any, they are what is sent */
    bool paced;
    operation_mix mix;
    call_settings call;
} model_traffic;

typedef struct model_part {
    char *name; /* printable */
    size_t line;
    union {
        model_traffic traffic;
        model_operation operation;
        model_pool pool;
        model_cache cache;
    };
} model_part;

typedef struct part_list {
    model_part *items;
    uint32_t count;
    size_t capacity;
    json_t *ids; /* by name, as typed */
} part_list;

typedef struct model_change {
    enum kk_service_change_kind kind;
    uint32_t target;
    size_t line;
    optional_real at, until;
    double value;          /* in seconds or a second, where the field is a time or a rate */
    span text;             /* of a setting, as typed */
    size_t restored_field; /* a setting's place in its part, whose value returns at `until` */
} model_change;

typedef struct service_model {
    const document *source;
    part_list parts[PART_KINDS]; /* by kk_part */
    model_change *changes;
    size_t change_count, change_capacity;
    size_t step_count;
    struct setting_document *settings;
} service_model;

typedef struct part_words {
    const char *noun, *section;
} part_words;

/* By kk_part. A section's name is also its key in the JSON. */
extern const part_words words_for[PART_KINDS];

static inline model_part *part_of(const service_model *model, enum kk_part kind, uint32_t id) {
    return &model->parts[kind].items[id - 1];
}

static inline const char *name_of(const service_model *model, enum kk_part kind, uint32_t id) {
    return part_of(model, kind, id)->name;
}

static inline bool is_given(const model_time *time) {
    return time->typed.text.size > 0;
}

/* 0 if there is none of that name. */
uint32_t find_part(const service_model *model, enum kk_part kind, span name);

/* As find_part(), but the name may start with its section, as in "pools.web". */
uint32_t find_in_section(const service_model *model, enum kk_part kind, span name);

void offer_parts(name_search *search, const service_model *model, enum kk_part kind);

/* As find_part(), but a wrong name is refused, with the nearest right one. */
bool require_part(const service_model *model, enum kk_part kind, span name, uint32_t *id,
                  problem *why);

/* Adds a part of zeros, which may move the others of its kind. */
bool add_part(service_model *model, enum kk_part kind, span name, size_t line, problem *why);

/* A document for a setting's value, which lives as long as the model. */
document *add_setting_document(service_model *model);

void free_model(service_model *model);

#endif
