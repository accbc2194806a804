#include "sim/watch.h"

static bool is_counted(const kk_watch *watch, uint64_t arrived) {
    return watch != NULL && watch->log->count != 0 &&
           (arrived >= watch->log->rows->turn || watch->log->counting != KK_COUNT_ARRIVED);
}

static const kk_logged_row *row_of_arrival(const kk_row_log *log, uint64_t arrived) {
    const kk_logged_row *row = &log->rows[log->count - 1];
    if (KAPASITE_LIKELY(arrived >= row->turn)) {
        return row;
    }
    row = log->rows;
    for (size_t count = log->count; count > 1; count -= count / 2) {
        row += row[count / 2].turn <= arrived ? count / 2 : 0;
    }
    return row;
}

static inline void count_time(kk_watch *watch, uint64_t arrived, uint64_t time) {
    const kk_logged_row *row = row_of_arrival(watch->log, arrived);
    kk_slot *slot = &watch->slots[row->slot];
    slot->timed += row->weight;
    slot->late += time >= watch->first_late ? row->weight : 0;
    slot->sum += (double)(int64_t)time * row->weight;
    slot->seen++;
    if (watch->focus != NULL) {
        const int64_t times = (int64_t)(watch->focus[row->slot] * row->weight + 0.5);
        kapasite_histogram_add_many(watch->times, time, (uint64_t)times);
    }
}

void kk_watch_time(kk_watch *watch, uint64_t arrived, uint64_t time) {
    for (; is_counted(watch, arrived); watch = watch->next) {
        count_time(watch, arrived, time);
    }
}

void kk_watch_failure(kk_watch *watch, uint64_t arrived) {
    for (; is_counted(watch, arrived); watch = watch->next) {
        const kk_logged_row *row = row_of_arrival(watch->log, arrived);
        watch->slots[row->slot].failed += row->weight;
        watch->slots[row->slot].seen++;
    }
}

void kk_watch_unfinished(kk_watch *watch, uint64_t arrived, uint64_t time) {
    for (; watch != NULL && watch->log->count != 0; watch = watch->next) {
        const bool is_overdue = time >= watch->first_late;
        watch->overdue += is_overdue;
        if (is_overdue && watch->log->counting != KK_COUNT_ENDED && is_counted(watch, arrived)) {
            count_time(watch, arrived, time);
        }
    }
}
