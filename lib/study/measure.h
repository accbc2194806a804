/* How does the model fare? Runs it for as long as that takes to say. */
#ifndef KAPASITE_STUDY_MEASURE_H
#define KAPASITE_STUDY_MEASURE_H

#include "study/study.h"

#include <kapasite/pool_findings.h>

/* `variant.sizes` is NULL for the limits as given. The runs are left as the latest batch. */
kk_findings kk_study_measure(kk_study *study, kk_variant variant);

/* Afterwards, one of the engine's own figures over those runs. A NAN in a run is left out. */
kk_interval kk_study_figure(const kk_study *study, size_t figure);

#endif
