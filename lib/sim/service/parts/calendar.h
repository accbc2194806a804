/* A calendar queue: timers that are due soon, in O(1) however many there are.
 *
 * Time is cut into days, and a ring of them covers the near future. A day is so short that most
 * have no timer, and few have two; a bitmap finds the next that has any. A timer that lies beyond
 * the ring, or whose day is crowded, is refused, and its owner keeps it in a heap. So the
 * calendar's shape decides only how fast a run is, and never what happens in it. */
#ifndef KAPASITE_SIM_SERVICE_PARTS_CALENDAR_H
#define KAPASITE_SIM_SERVICE_PARTS_CALENDAR_H

#include "core/assert.h"
#include "sim/timers.h"

enum {
    KK_FEWEST_DAYS = 256
};

/* A timer, inside whatever it is for. A day's entries form a ring, in the order they are due. */
typedef struct kk_calendar_entry {
    struct kk_calendar_entry *next;
    kk_timer timer;
} kk_calendar_entry;

typedef struct kk_calendar {
    uint64_t next_due;        /* KK_NEVER when empty */
    size_t count, last_day;   /* the days are a power of two, so the last is a mask */
    uint32_t day_bits;        /* a day is 2^day_bits turns */
    kk_calendar_entry **days; /* the last entry of each, or NULL */
    uint64_t *has_entries;    /* a bit for each day */

    uint64_t taken, fitted_at; /* since it was last fitted to its timers, and when that was */
    kk_calendar_entry *first_days[KK_FEWEST_DAYS];
    uint64_t first_bits[KK_FEWEST_DAYS / 64];
} kk_calendar;

/* It is all zeros, and does not move afterwards. */
void kk_calendar_start(kk_calendar *calendar);

/* Chooses the length and number of its days, by how it has been used. What no longer fits goes to
 * `heap`. O(its timers + its days) if they change. */
void kk_calendar_fit(kk_calendar *calendar, uint64_t now, kk_timers *heap,
                     kapasite_arena *heap_memory, kapasite_arena *memory);

/* Returns whether the entry was there. Its timer is as it was when added. */
bool kk_calendar_remove(kk_calendar *calendar, kk_calendar_entry *entry);

/* Drops the entries whose items are not live. */
void kk_calendar_keep(kk_calendar *calendar, uint64_t now, kk_liveness_fn is_live,
                      const void *context);

/* For an entry that is due before the last of its day. */
bool kk_calendar_insert(kk_calendar_entry *last, kk_calendar_entry *entry);

static inline size_t kk_day_of(const kk_calendar *calendar, uint64_t turn) {
    return (size_t)(turn >> calendar->day_bits) & calendar->last_day;
}

/* The entry is due no earlier than `now`. It comes out after those with the same time. Returns
 * false if it does not fit. */
static inline bool kk_calendar_add(kk_calendar *calendar, kk_calendar_entry *entry, uint64_t now) {
    const uint64_t due = entry->timer.due;
    KAPASITE_ASSERT(due >= now);
    if (KAPASITE_UNLIKELY((due >> calendar->day_bits) - (now >> calendar->day_bits) >
                          calendar->last_day)) {
        return false;
    }
    const size_t day = kk_day_of(calendar, due);
    kk_calendar_entry *last = calendar->days[day];
    if (KAPASITE_LIKELY(last == NULL)) {
        calendar->days[day] = entry->next = entry;
        calendar->has_entries[day / 64] |= UINT64_C(1) << day % 64;
    } else {
        const bool is_last = due >= last->timer.due;
        if (is_last || due < last->next->timer.due) {
            entry->next = last->next;
            last->next = entry;
            calendar->days[day] = is_last ? entry : last;
        } else if (!kk_calendar_insert(last, entry)) {
            return false;
        }
    }
    calendar->count++;
    calendar->next_due = kapasite_min(calendar->next_due, due);
    return true;
}

/* There is one. */
static inline kk_calendar_entry *kk_calendar_first(const kk_calendar *calendar) {
    return calendar->days[kk_day_of(calendar, calendar->next_due)]->next;
}

/* No entry is due before `day`. */
static inline void kk_calendar_find_next(kk_calendar *calendar, size_t day) {
    if (KAPASITE_UNLIKELY(calendar->count == 0)) {
        calendar->next_due = KK_NEVER;
        return;
    }
    uint64_t bits = calendar->has_entries[day / 64] >> day % 64;
    while (KAPASITE_UNLIKELY(bits == 0)) {
        day = ((day | 63) + 1) & calendar->last_day;
        bits = calendar->has_entries[day / 64];
    }
    calendar->next_due = calendar->days[day + kapasite_lowest_bit(bits)]->next->timer.due;
}

static inline kk_calendar_entry *kk_calendar_pop(kk_calendar *calendar) {
    const size_t day = kk_day_of(calendar, calendar->next_due);
    kk_calendar_entry *last = calendar->days[day], *first = last->next;
    const bool is_alone = first == last;
    last->next = first->next;
    calendar->days[day] = is_alone ? NULL : last;
    calendar->has_entries[day / 64] ^= (uint64_t)is_alone << day % 64;
    calendar->count--;
    calendar->taken++;
    kk_calendar_find_next(calendar, day);
    return first;
}

#endif
