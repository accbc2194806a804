/* The rate of arrivals over time. It is a list of blocks, each with a level rate, and as few as the
 * arrivals allow: one for a level rate, some dozens for a day's curve, and one for each burst. */
#ifndef KAPASITE_FIT_MEASURE_ARRIVALS_H
#define KAPASITE_FIT_MEASURE_ARRIVALS_H

#include "fit/measure/batch.h"

/* A silence in which nothing seems to have been recorded. */
typedef struct kk_break {
    double from, until;
} kk_break;

/* All zeros has seen nothing. */
typedef struct kk_arrivals_seen {
    bool has_beginning;
    double beginning; /* of the recording, before any request is left out */

    /* A block's `count` is of measured arrivals, and its `sum` of those that they stand for. Blocks
     * may overlap until the end, since a log may be several servers' one after another. */
    KAPASITE_LIST(kk_block) blocks;
    double threshold;     /* the least by which they were told apart; 0 for no batch yet */
    bool has_lost_bursts; /* there were too many to keep */

    /* Once they are finished, the blocks are on the model's clock; a level rate has none. */
    double start;
    KAPASITE_LIST(kk_break) breaks;

    double requests, probes, excluded; /* as measured */
    double weight;                     /* that the requests stand for */
    double failed, failed_time;
    uint64_t replayed_workers, modelled_workers;

    int64_t second;
    double seconds_seen;
    double recent[3]; /* the arrivals in that second, and in the two before it */
    double roughness; /* the sum of the squared second differences of such counts */
} kk_arrivals_seen;

/* When a recording began, from its first requests, which are in order and at least one. */
double kk_beginning_of(const kk_timed *requests, size_t count);

/* Flags the requests that lie outside the config's period. They are in order. */
void kk_exclude_by_period(kk_arrivals_seen *seen, const kk_fit_config *config, kk_timed *requests,
                          size_t count);

/* Counts a request in the totals alone, as for one that has no start. */
void kk_count_request(kk_arrivals_seen *seen, const kk_timed *request);

/* Counts the batch's requests, and adds their arrivals. `next_start` is that of the request after
 * them, or NAN. With `is_checked` it keeps as much detail as sizing one queue for them needs. The
 * batch need not be open. */
bool kk_add_arrivals(kapasite_arena *arena, kk_arrivals_seen *seen, const kk_call_batch *batch,
                     double next_start, bool is_checked);

/* Adds arrivals that metrics have counted. */
bool kk_add_period(kapasite_arena *arena, kk_arrivals_seen *seen, kk_block period);

/* Joins the blocks up, finds the breaks, and fills in what the summary says of requests. `sampled`
 * is as in the config. */
bool kk_finish_arrivals(kapasite_arena *arena, kk_arrivals_seen *seen, double sampled,
                        kk_fit_summary *summary);

/* Once they are finished: the time in the model, which starts at 0 and has no breaks. */
double kk_model_time(const kk_arrivals_seen *seen, double time);

/* Whether the model sizes within a worker, or a tenth, of a plain replay, or above it. */
static inline bool kk_sizes_agree(uint64_t replayed, uint64_t modelled) {
    return modelled + 1 >= replayed || 10 * modelled >= 9 * replayed;
}

#endif
