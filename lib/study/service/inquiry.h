/* A study of a service, from the caller's arguments to the report. */
#ifndef KAPASITE_STUDY_SERVICE_INQUIRY_H
#define KAPASITE_STUDY_SERVICE_INQUIRY_H

#include "study/service/findings.h"
#include "study/service/scales.h"

typedef struct kk_inquiry {
    kk_brief brief;
    kk_service_goal goal; /* zeros for none */
    kk_scales *scales;
    kapasite_arena arena;
    kk_study study;
    kk_service_report *report;
} kk_inquiry;

typedef enum kk_goal_use {
    KK_NO_GOAL,
    KK_GOAL_OF_TARGETS,
    KK_GOAL_WITH_POOLS
} kk_goal_use;

typedef struct kk_service_question {
    const kk_service *service;
    const kk_service_config *config;
    const kk_study_options *options;
    const kk_service_goal *goal;
    kk_goal_use goal_use;
    bool may_resample; /* unless there are changes, whose runs cannot be made shorter */
    void (*answer)(kk_inquiry *inquiry); /* fills in the report; a failure sticks in the study */
} kk_service_question;

kapasite_status kk_inquire(kk_service_question asked, kk_service_report **out);

#endif
