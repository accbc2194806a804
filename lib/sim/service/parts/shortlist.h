/* A few timers in order, for less than kk_timers costs. They slide along an array between two
 * sentinels, so that no loop tests a bound: the timer that came out last is due no later than any
 * new one, and the place after the latest is never due. */
#ifndef KAPASITE_SIM_SERVICE_PARTS_SHORTLIST_H
#define KAPASITE_SIM_SERVICE_PARTS_SHORTLIST_H

#include "core/compiler.h"
#include "sim/turns.h"

#include <string.h>

enum {
    KK_SHORTLIST_ROOM = 48,
    KK_SHORTLIST_PLACES = 8 * KK_SHORTLIST_ROOM
};

typedef struct kk_listed {
    uint64_t due;
    void *item;
} kk_listed;

typedef struct kk_shortlist {
    kk_listed *first, *end;
    kk_listed places[KK_SHORTLIST_PLACES];
} kk_shortlist;

static inline void kk_shortlist_start(kk_shortlist *list) {
    list->places[0].due = 0;
    list->first = list->end = &list->places[1];
    list->end->due = KK_NEVER;
}

static inline bool kk_shortlist_has_room(const kk_shortlist *list) {
    return list->end - list->first < KK_SHORTLIST_ROOM;
}

/* There is room. It comes out after those that are due at the same time. */
static inline void kk_shortlist_add(kk_shortlist *list, kk_listed timer) {
    if (KAPASITE_UNLIKELY(list->end == &list->places[KK_SHORTLIST_PLACES - 1])) {
        const size_t count = (size_t)(list->end - list->first);
        list->first = memcpy(&list->places[1], list->first, count * sizeof(kk_listed));
        list->end = list->first + count;
    }
    kk_listed *hole = list->end++;
    hole[1].due = KK_NEVER;
    for (; hole[-1].due > timer.due; hole--) {
        hole[0] = hole[-1];
    }
    *hole = timer;
}

static inline void *kk_shortlist_pop(kk_shortlist *list) {
    return list->first++->item;
}

/* Drops the timers whose items are not live. */
static inline void kk_shortlist_keep(kk_shortlist *list, bool (*is_live)(const void *item)) {
    kk_listed *kept = list->first;
    for (const kk_listed *timer = list->first; timer < list->end; timer++) {
        if (is_live(timer->item)) {
            *kept++ = *timer;
        }
    }
    list->end = kept;
    list->end->due = KK_NEVER;
}

#endif
