/* The calendar and its heap together, against a plain list. */
#include "support/test.h"

#include "sim/service/parts/calendar.h"

enum {
    ENTRIES = 300,
    STEPS = 200000
};

typedef struct trial {
    kk_calendar calendar;
    kk_timers heap;
    kapasite_arena memory;
    kk_calendar_entry entries[ENTRIES]; /* an item of 0 is not set */
    uint64_t now, serial, random, refused;
} trial;

static kk_calendar_entry *first_of_list(trial *t) {
    kk_calendar_entry *first = NULL;
    for (kk_calendar_entry *entry = t->entries; entry < t->entries + ENTRIES; entry++) {
        if (entry->timer.item != 0 &&
            (first == NULL || kk_timer_precedes(entry->timer, first->timer))) {
            first = entry;
        }
    }
    return first;
}

static void take_first(trial *t) {
    kk_calendar_entry *expected = first_of_list(t);
    t->now = kapasite_min(t->calendar.next_due, t->heap.next_due);
    assert_int_equal(t->now, expected->timer.due);
    const bool is_in_heap =
        t->heap.next_due == t->now && kk_timers_peek(&t->heap) == expected->timer.item;
    if (is_in_heap) {
        kk_timers_pop(&t->heap);
    } else {
        require(kk_calendar_pop(&t->calendar) == expected);
    }
    expected->timer.item = 0;
}

/* The lengths swing between all alike and a million times apart. */
static void timers_come_out_in_order_whatever_its_shape(void **state) {
    (void)state;
    static trial t;
    t.heap = KK_NO_TIMERS;
    t.memory = kapasite_arena_start(NULL);
    kk_calendar_start(&t.calendar);
    uint64_t longest = 1;
    for (uint64_t step = 0; step < STEPS; step++) {
        kk_calendar_entry *entry = &t.entries[test_below(&t.random, ENTRIES)];
        if (entry->timer.item == 0) {
            entry->timer = (kk_timer){t.now + test_below(&t.random, longest), ++t.serial};
            if (!kk_calendar_add(&t.calendar, entry, t.now)) {
                kk_timers_push(&t.heap, entry->timer, &t.memory);
                t.refused++;
            }
        } else if (step % 5 == 0 && kk_calendar_remove(&t.calendar, entry)) {
            entry->timer.item = 0;
        } else {
            take_first(&t);
        }
        if (step % 500 == 0) {
            kk_calendar_fit(&t.calendar, t.now, &t.heap, &t.memory, &t.memory);
        }
        longest = step % 3000 == 0 ? UINT64_C(1) << test_below(&t.random, 21) : longest;
    }
    assert_in_range(t.refused, t.serial / 100, t.serial / 2);
    kapasite_arena_release(&t.memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_come_out_in_order_whatever_its_shape)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
