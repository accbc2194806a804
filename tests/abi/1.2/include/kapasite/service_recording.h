/** @file
 * Recorded runs of an operation, which keep together what was measured together.
 *
 * Ordinary steps are drawn one by one, in a fixed order. Real requests are often less tidy: a slow
 * call comes with other slow ones, or twelve calls go out three at a time. A **recording** lists
 * **runs** of an operation, each with the steps that it took, their order and their lengths. An
 * attempt follows one run. Its calls are real ones, so pools, caches and timeouts act on them.
 *
 * The steps still have the last word on averages. A recorded length is scaled so that a run spends
 * the step's fixed duration in it on average; a duration that is not fixed is drawn as usual.
 * Recorded calls are skipped or repeated so that a run makes `times` x `chance` on average.
 *
 * An attempt follows the run that its caller's run names. Without one, or on a retry, it draws its
 * own: first each run once, in a random order, and from then on any. A cache step is not recorded,
 * since the cache decides. But if its miss has as many runs as the step's own operation, the miss
 * follows the run of the number that was named for that operation.
 */
#ifndef KAPASITE_SERVICE_RECORDING_H
#define KAPASITE_SERVICE_RECORDING_H

#include <kapasite/service_model.h>

/** Values of kk_recorded_step::start. */
enum kk_recorded_start {
    KK_RECORDED_FIRST = 0, /**< It begins a new run. */
    KK_RECORDED_AFTER = 1, /**< It starts once all before it in its run have ended. */
    /** A call that begins another **branch**, which starts together with the call before it and any
     * other branches of that group. The group ends with its last branch. */
    KK_RECORDED_BRANCH = 2,
    KK_RECORDED_NEXT = 3 /**< A call that follows the call before it, in that call's branch. */
};

/** One step that a run took. This layout is frozen. */
typedef struct kk_recorded_step {
    uint32_t step;  /**< Its number in the operation, from 1: work, a wait or a call. */
    uint32_t start; /**< A #kk_recorded_start. */
    /** Of work or a wait, the length in turns. Of a call, the number of the callee's run, from 1;
     * 0, or a number that the callee does not have, leaves that to the callee. */
    double value;
} kk_recorded_step;

/** Gives an operation a copy of a recording, or with a `count` of 0 takes it away. O(count).
 *
 * The steps that it names must be neighbours, and begin and end with whole groups of calls. Steps
 * before and after them are taken in the ordinary way.
 * @param service The model.
 * @param operation An operation that has all the steps that the recording names.
 * @param steps,count The runs, one after another; up to #KK_MAX_SAMPLES steps in all.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID or #KAPASITE_ERR_LIMIT, which change nothing;
 * #KAPASITE_ERR_NO_MEMORY, which sticks as a refusal does.
 */
KAPASITE_API kapasite_status kk_service_set_recording(kk_service *service, uint32_t operation,
                                                      const kk_recorded_step *steps, size_t count);

/** An operation's recording, which lasts until the model is changed or destroyed; NULL if it has
 * none. O(1).
 * @param service,operation The model, and an operation's id.
 * @param count Receives the number of steps in it; may be NULL.
 */
KAPASITE_API const kk_recorded_step *kk_service_recording(const kk_service *service,
                                                          uint32_t operation, size_t *count);

#endif
