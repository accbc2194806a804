/* Writes an operation's steps, from the shape of its visits.
 *
 * A step can repeat or skip only one call. So what is repeated or skipped together, or follows in
 * one lane of a stage, becomes an operation of its own, a part, whose steps are found the same way.
 */
#ifndef KAPASITE_FIT_STEPS_H
#define KAPASITE_FIT_STEPS_H

#include "fit/model.h"
#include "fit/visits.h"

/* `members` are the operation's visits. */
bool kk_write_steps(kapasite_arena *arena, const kk_visit *visits, const uint32_t *members,
                    size_t count, kk_fitted *model, uint32_t operation);

#endif
