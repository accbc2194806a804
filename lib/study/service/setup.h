/* Makes a study's subject of a service. */
#ifndef KAPASITE_STUDY_SERVICE_SETUP_H
#define KAPASITE_STUDY_SERVICE_SETUP_H

#include "study/service/subject.h"

typedef KAPASITE_LIST(kk_service_target) kk_targets;

/* `service` has its model, plan and config, and must outlast the study. Afterwards the caller
 * destroys its draft. The targets are complete, and in the study's arena. */
void kk_take_service(kk_study *study, kk_studied_service *service, kk_targets targets);

#endif
