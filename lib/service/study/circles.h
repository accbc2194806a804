/* Whether a model's shape allows a deadlock, however rare. */
#ifndef KAPASITE_SERVICE_CIRCLES_H
#define KAPASITE_SERVICE_CIRCLES_H

#include "service/study/variant.h"

/* True if some pool's workers can wait for that pool, directly or through others, with nothing to
 * end the wait. `limits` tells which pools have a limit on workers. `region` shows any failure. */
bool kk_waits_in_circle(const kk_service *model, const kk_limit_kind *limits, kk_region *region);

#endif
