/* How long to run, and whether a length was enough. Work is counted in the unit of
 * kk_demand::cost, never in time, so that a study's choices repeat. */
#ifndef KAPASITE_STUDY_LENGTH_H
#define KAPASITE_STUDY_LENGTH_H

#include "study/outlook.h"

/* A trial only has to fall on the right side of a limit, so it can be shorter than a measurement.
 */
#define KK_SHARE_FOR_TRIAL 0.1

/* The work of one run: at first, and at most. */
double kk_usual_allowance(const kk_study *study);
double kk_greatest_allowance(const kk_study *study);

/* The turns in which a run does that much work. */
double kk_turns_for(const kk_outlook *outlook, double allowance);

/* The turns, with a warm-up, that would leave no doubt. */
double kk_turns_needed(const kk_study *study, const kk_outlook *outlook);

/* A run of `turns`, or as the caller gave it, with its warm-up. */
kk_length kk_length_of(const kk_study *study, const kk_outlook *outlook, double turns);

/* A run of about `allowance`, or longer to fill the model and to see what decides its targets, but
 * with no more work than `most`. With a schedule, the run is about the changes, and goes on long
 * enough to show what follows. */
kk_length kk_first_length(const kk_study *study, const kk_outlook *outlook, double allowance,
                          double most);

/* The most turns for which a measurement follows a schedule's aftermath. */
double kk_longest_story(const kk_study *study, const kk_outlook *outlook);

/* Bits of kk_doubt, where a length under `share` of what is needed counts as too short. */
uint32_t kk_doubts_about(const kk_study *study, const kk_outlook *outlook, kk_length length,
                         double share);

/* A schedule fixes a run's length, and runs with many requests differ little. So where the study
 * chooses, this cuts the runs towards the work of all of them at `allowance`. */
void kk_fit_runs(kk_batch *batch, const kk_study *study, double allowance);

/* The study's runs of a variant, without figures. */
kk_batch kk_batch_of(const kk_study *study, const kk_outlook *outlook, kk_length length);

#endif
