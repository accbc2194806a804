/* The outline of a model's schedule: when it starts and ends, and what to recover from. */
#ifndef KAPASITE_STUDY_STORY_H
#define KAPASITE_STUDY_STORY_H

#include "study/subject.h"

typedef struct kk_story {
    bool has_events, has_upset;
    uint64_t first, last; /* when the first event starts, and the last is over */
    uint64_t settled;     /* when the last setting changes; 0 if none does */

    /* The last upset or, with none, the schedule as a whole. */
    uint64_t calm_from, calm_to; /* the undisturbed time before it, under the same settings */
    uint64_t trouble_end;
    uint64_t next_setting; /* UINT64_MAX for none */
    uint64_t briefest;     /* of the upsets that last; else 0 */
} kk_story;

/* Of the events before turn `end`. */
kk_story kk_story_of(const kk_subject *subject, uint64_t end);

#endif
