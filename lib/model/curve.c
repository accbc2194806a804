#include "model/curve.h"

#include "core/arithmetic.h"
#include "core/assert.h"

#include <math.h>

kk_curve_piece kk_piece_of_curve(const kk_rate_point *curve, size_t count, size_t number) {
    KAPASITE_ASSERT(count != 0 && number <= count);
    if (number == 0) {
        return (kk_curve_piece){0, curve[0].time, curve[0].rate, 0};
    }
    const kk_rate_point *from = &curve[number - 1];
    if (number == count) {
        return (kk_curve_piece){from->time, UINT64_MAX, from->rate, 0};
    }
    const kk_rate_point *to = from + 1;
    const double turns = (double)kapasite_max(to->time - from->time, 1);
    return (kk_curve_piece){from->time, to->time, from->rate, (to->rate - from->rate) / turns};
}

size_t kk_piece_at(const kk_rate_point *curve, size_t count, uint64_t turn) {
    size_t low = 0, high = count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (curve[middle].time <= turn) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static double area_under(const kk_service_traffic *given, uint64_t from, uint64_t to) {
    double area = 0;
    for (size_t number = kk_piece_at(given->curve, given->curve_count, from); from < to; number++) {
        const kk_curve_piece piece = kk_piece_of_curve(given->curve, given->curve_count, number);
        const uint64_t end = kapasite_min(to, piece.end);
        area += kk_requests_in_piece(&piece, end) - kk_requests_in_piece(&piece, from);
        from = end;
    }
    return area;
}

void kk_note_curve(kk_model_traffic *traffic) {
    const kk_service_traffic *given = &traffic->given;
    traffic->curve_mean = 0;
    if (given->curve_count != 0) {
        const uint64_t end = kk_curve_end(traffic);
        const double area = area_under(given, 0, end);
        const double last = given->curve[given->curve_count - 1].rate;
        traffic->curve_mean = area > 0 ? area / (double)end : last;
        traffic->given.rate =
            given->rate != 0 ? given->rate : kk_scaled_rate(traffic->curve_mean, 1);
    }
}

static double rate_in_piece(const kk_curve_piece *piece, uint64_t turn) {
    return fmax(piece->rate + piece->slope * (double)(turn - piece->start), 0);
}

double kk_rate_at(const kk_model_traffic *traffic, uint64_t turn) {
    const kk_service_traffic *given = &traffic->given;
    if (given->curve_count == 0) {
        return given->rate;
    }
    const size_t number = kk_piece_at(given->curve, given->curve_count, turn);
    const kk_curve_piece piece = kk_piece_of_curve(given->curve, given->curve_count, number);
    return kk_curve_scale(traffic) * rate_in_piece(&piece, turn);
}

kk_rate_range kk_rates_between(const kk_model_traffic *traffic, uint64_t from, uint64_t to) {
    const kk_service_traffic *given = &traffic->given;
    kk_rate_range range = {kk_rate_at(traffic, from), kk_rate_at(traffic, from)};
    for (size_t number = kk_piece_at(given->curve, given->curve_count, from);
         given->curve_count != 0 && from < to; number++) {
        const kk_curve_piece piece = kk_piece_of_curve(given->curve, given->curve_count, number);
        const uint64_t end = kapasite_min(to, piece.end);
        if (end > from) {
            const double first = kk_curve_scale(traffic) * rate_in_piece(&piece, from);
            const double last = kk_curve_scale(traffic) * rate_in_piece(&piece, end);
            range.lowest = fmin(range.lowest, fmin(first, last));
            range.highest = fmax(range.highest, fmax(first, last));
        }
        from = end;
    }
    return range;
}

double kk_requests_between(const kk_model_traffic *traffic, uint64_t from, uint64_t to) {
    KAPASITE_ASSERT(from <= to);
    if (traffic->given.curve_count == 0) {
        return traffic->given.rate * (double)(to - from);
    }
    return kk_curve_scale(traffic) * area_under(&traffic->given, from, to);
}
