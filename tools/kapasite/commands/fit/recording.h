/* A log as `service check` needs it: each request's arrival, operation and measured time. */
#ifndef COMMAND_COMMANDS_FIT_RECORDING_H
#define COMMAND_COMMANDS_FIT_RECORDING_H

#include "read/model_file/parts.h"
#include "read/requests/request.h"

typedef struct recorded_request {
    double start, duration;
    uint32_t operation; /* 0 if no route of the model fits */
    bool failed;
    bool is_slow_failure; /* it is compared as a success is */
} recorded_request;

typedef struct recording {
    recorded_request *requests; /* in order of arrival, which counts from the first */
    size_t count, capacity;
    file_account account;

    /* Requests that no operation stands for are left out, unless that is all of them. */
    size_t unmatched;
    char *unmatched_example;
    bool is_routed;
} recording;

/* The recording must be freed whether or not this succeeds. */
bool read_recording(const char *path, const file_hints *hints, const kk_service *model,
                    recording *log, problem *why);

/* Marks the failures that a fit keeps among its times, so that like is compared with like. Not if
 * the model has failures of its own to stand for them: `predicted_share` of its requests. */
void mark_slow_failures(recording *log, const kk_service *model, double predicted_share);

void free_recording(recording *log);

#endif
