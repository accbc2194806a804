/* A traffic's rate over time. All of these serve level traffic too, and leave out scheduled changes
 * and replays. */
#ifndef KAPASITE_MODEL_CURVE_H
#define KAPASITE_MODEL_CURVE_H

#include "model/parts.h"

/* Works out the mean of the traffic's checked curve, which a rate of 0 becomes. O(points). */
void kk_note_curve(kk_model_traffic *traffic);

/* What the rates of its points are to be multiplied by. */
static inline double kk_curve_scale(const kk_model_traffic *traffic) {
    return traffic->curve_mean != 0 ? traffic->given.rate / traffic->curve_mean : 0;
}

/* The turn from which the rate stays level. */
static inline uint64_t kk_curve_end(const kk_model_traffic *traffic) {
    const size_t count = traffic->given.curve_count;
    return count != 0 ? traffic->given.curve[count - 1].time : 0;
}

/* A straight piece of a curve, as given. Piece n ends at point n, from 0; the last never ends. */
typedef struct kk_curve_piece {
    uint64_t start, end;
    double rate, slope; /* at its start, and the gain in each turn */
} kk_curve_piece;

kk_curve_piece kk_piece_of_curve(const kk_rate_point *curve, size_t count, size_t number);

/* The number of the piece that the time just after `turn` lies in. O(log points). */
size_t kk_piece_at(const kk_rate_point *curve, size_t count, uint64_t turn);

/* The requests in a piece, from its start up to `turn`. */
static inline double kk_requests_in_piece(const kk_curve_piece *piece, uint64_t turn) {
    const double turns = (double)(turn - piece->start);
    return turns * (piece->rate + piece->slope * turns / 2);
}

/* Requests a turn, just after `turn`. O(log points). */
double kk_rate_at(const kk_model_traffic *traffic, uint64_t turn);

typedef struct kk_rate_range {
    double lowest, highest;
} kk_rate_range;

/* Over the time from one turn up to a later one. O(log points + the points between). */
kk_rate_range kk_rates_between(const kk_model_traffic *traffic, uint64_t from, uint64_t to);

/* The requests to expect from one turn up to a later one. O(log points + the points between). */
double kk_requests_between(const kk_model_traffic *traffic, uint64_t from, uint64_t to);

#endif
