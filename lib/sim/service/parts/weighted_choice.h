/* Draws one of several things by their weights, in O(1).
 *
 * They are laid along a line as long as there are things. Each has a slot, which also names the
 * thing that a search starts from for a point between its own number and the next. */
#ifndef KAPASITE_SIM_SERVICE_PARTS_WEIGHTED_CHOICE_H
#define KAPASITE_SIM_SERVICE_PARTS_WEIGHTED_CHOICE_H

#include "core/random.h"

typedef struct kk_choice {
    double end; /* at first, its weight */
    uint32_t first;
} kk_choice;

/* Some weight is above 0. */
static inline void kk_choices_arrange(kk_choice *choices, uint32_t count) {
    for (uint32_t i = 1; i < count; i++) {
        choices[i].end += choices[i - 1].end;
    }
    for (uint32_t i = 0, point = 0; i < count; i++) {
        choices[i].end = choices[i].end / choices[count - 1].end * count;
        for (; point < choices[i].end; point++) {
            choices[point].first = i;
        }
    }
}

static inline uint32_t kk_draw_choice(const kk_choice *choices, uint32_t count,
                                      kapasite_random *random) {
    const double point = kapasite_random_unit(random) * count;
    uint32_t drawn = choices[(uint32_t)point].first;
    while (choices[drawn].end <= point) {
        drawn++;
    }
    return drawn;
}

#endif
