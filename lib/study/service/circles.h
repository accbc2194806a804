/* Whether a model's shape allows a deadlock, however rare. */
#ifndef KAPASITE_STUDY_SERVICE_CIRCLES_H
#define KAPASITE_STUDY_SERVICE_CIRCLES_H

#include "model/model.h"

/* True if some pool's workers can wait for that pool, directly or through others, with nothing to
 * end the wait. `arena` shows any failure. */
bool kk_waits_in_circle(const kk_service *model, kapasite_arena *arena);

#endif
