/* Draws one of several things by their weights, in O(1).
 *
 * They are laid along a line as long as there are things. Each has a slot, which also names the
 * thing that a search starts from for a point between its own number and the next. */
#ifndef KAPASITE_SERVICE_LOTTERY_H
#define KAPASITE_SERVICE_LOTTERY_H

#include "core/random.h"

typedef struct kk_lot {
    double end; /* at first, its weight */
    uint32_t first;
} kk_lot;

/* Some weight is above 0. */
static inline void kk_lots_arrange(kk_lot *lots, uint32_t count) {
    for (uint32_t i = 1; i < count; i++) {
        lots[i].end += lots[i - 1].end;
    }
    for (uint32_t i = 0, point = 0; i < count; i++) {
        lots[i].end = lots[i].end / lots[count - 1].end * count;
        for (; point < lots[i].end; point++) {
            lots[point].first = i;
        }
    }
}

static inline uint32_t kk_draw_lot(const kk_lot *lots, uint32_t count, kapasite_random *random) {
    const double point = kapasite_random_unit(random) * count;
    uint32_t drawn = lots[(uint32_t)point].first;
    while (lots[drawn].end <= point) {
        drawn++;
    }
    return drawn;
}

#endif
