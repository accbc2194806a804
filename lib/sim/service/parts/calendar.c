#include "sim/service/parts/calendar.h"

enum {
    MOST_DAYS = 1 << 17,
    DAYS_FOR_EACH_TIMER = 32, /* so that the ring covers about eight mean lengths */
    DAYS_BETWEEN_TIMERS = 4,
    LONGEST_SEARCH = 8,
    FEWEST_TAKEN_TO_FIT = 64
};

void kk_calendar_start(kk_calendar *calendar) {
    calendar->next_due = KK_NEVER;
    calendar->last_day = KK_FEWEST_DAYS - 1;
    calendar->days = calendar->first_days;
    calendar->has_entries = calendar->first_bits;
}

bool kk_calendar_insert(kk_calendar_entry *last, kk_calendar_entry *entry) {
    kk_calendar_entry *before = last;
    for (int passed = 0; before->next->timer.due <= entry->timer.due; passed++) {
        if (passed == LONGEST_SEARCH) {
            return false;
        }
        before = before->next;
    }
    entry->next = before->next;
    before->next = entry;
    return true;
}

bool kk_calendar_remove(kk_calendar *calendar, kk_calendar_entry *entry) {
    const size_t day = kk_day_of(calendar, entry->timer.due);
    kk_calendar_entry *last = calendar->days[day], *before = last;
    while (before != NULL && before->next != entry) {
        before = before->next != last ? before->next : NULL;
    }
    if (before == NULL) {
        return false;
    }
    before->next = entry->next;
    if (before == entry) {
        calendar->days[day] = NULL;
        calendar->has_entries[day / 64] ^= UINT64_C(1) << day % 64;
    } else if (last == entry) {
        calendar->days[day] = before;
    }
    calendar->count--;
    if (entry->timer.due == calendar->next_due) {
        kk_calendar_find_next(calendar, day);
    }
    return true;
}

/* It is empty. Without the memory, it stays as it is. */
static void lengthen_ring(kk_calendar *calendar, size_t days, kapasite_arena *memory) {
    kk_calendar_entry **ring = kapasite_arena_take(memory, days, sizeof(kk_calendar_entry *));
    uint64_t *bits = kapasite_arena_take(memory, days / 64, sizeof *bits);
    if (bits == NULL) {
        return;
    }
    if (calendar->days != calendar->first_days) {
        kapasite_arena_give_back(memory, calendar->days);
        kapasite_arena_give_back(memory, calendar->has_entries);
    }
    calendar->days = ring;
    calendar->has_entries = bits;
    calendar->last_day = days - 1;
}

/* Returns them in order, linked to NULL. */
static kk_calendar_entry *take_all(kk_calendar *calendar) {
    kk_calendar_entry *first = NULL, **end = &first;
    calendar->taken -= calendar->count; /* these are not being used up */
    while (calendar->count != 0) {
        *end = kk_calendar_pop(calendar);
        end = &(*end)->next;
    }
    *end = NULL;
    return first;
}

void kk_calendar_keep(kk_calendar *calendar, uint64_t now, kk_liveness_fn is_live,
                      const void *context) {
    for (kk_calendar_entry *next = take_all(calendar); next != NULL;) {
        kk_calendar_entry *entry = next;
        next = entry->next;
        if (is_live(context, entry->timer.item)) {
            kk_calendar_add(calendar, entry, now);
        }
    }
}

void kk_calendar_fit(kk_calendar *calendar, uint64_t now, kk_timers *heap,
                     kapasite_arena *heap_memory, kapasite_arena *memory) {
    if (calendar->taken < FEWEST_TAKEN_TO_FIT) {
        return;
    }
    const uint64_t day = (now - calendar->fitted_at) / calendar->taken / DAYS_BETWEEN_TIMERS;
    const uint32_t day_bits = kapasite_highest_bit(day | 1);
    size_t days = calendar->last_day + 1;
    while (days < MOST_DAYS && days / DAYS_FOR_EACH_TIMER < calendar->count + heap->count) {
        days *= 2;
    }
    const bool is_near = day_bits == calendar->day_bits || day_bits + 1 == calendar->day_bits;
    if (!is_near || days != calendar->last_day + 1) {
        kk_calendar_entry *next = take_all(calendar);
        if (days != calendar->last_day + 1) {
            lengthen_ring(calendar, days, memory);
        }
        calendar->day_bits = day_bits;
        while (next != NULL) {
            kk_calendar_entry *entry = next;
            next = entry->next;
            if (!kk_calendar_add(calendar, entry, now)) {
                kk_timers_become_heap(heap); /* which puts ties back in their order */
                kk_timers_push(heap, entry->timer, heap_memory);
            }
        }
    }
    calendar->taken = 0;
    calendar->fitted_at = now;
}
