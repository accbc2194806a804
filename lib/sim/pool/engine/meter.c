#include "sim/pool/engine/meter.h"

#include "sim/clock.h"

#include <string.h>

bool kk_meter_start(kk_meter *meter, kapasite_arena *arena) {
    const size_t each = kapasite_bucket_of(KK_MAX_TURNS) + 1;
    uint64_t *buckets = kapasite_arena_take(arena, 4 * each, sizeof *buckets);
    if (buckets == NULL) {
        return false;
    }
    meter->row.latency = kapasite_histogram_over(buckets);
    meter->row.wait = kapasite_histogram_over(buckets + each);
    meter->measured.latency = kapasite_histogram_over(buckets + 2 * each);
    meter->measured.wait = kapasite_histogram_over(buckets + 3 * each);
    return true;
}

void kk_meter_open_row(kk_meter *meter, bool is_warmup) {
    kk_span *row = &meter->row;
    row->start = meter->tally;
    row->peak_in_flight = row->peak_queued = 0;
    row->is_warmup = is_warmup;
    kapasite_histogram_clear(&row->latency);
    kapasite_histogram_clear(&row->wait);
}

void kk_meter_integrate(kk_meter *meter, uint64_t now, uint64_t workers, uint64_t slots) {
    kk_pool_counts *tally = &meter->tally;
    const uint64_t turns = now - tally->turn;
    uint64_t gained[KK_STAGES];
    for (kk_stage stage = KK_QUEUED; stage < KK_STAGES; stage++) {
        gained[stage] = kk_level_integrate(meter->levels[stage], now, &tally->stage_turns[stage]);
    }
    kapasite_wide_grow(&tally->worker_turns, workers * turns);
    if (slots != UINT64_MAX) {
        kapasite_wide_grow(&tally->slot_turns, slots * turns);
        kapasite_wide_grow(&tally->used_slot_turns, gained[KK_CALLING]);
    }
    tally->turn = now;
}

static void count_row_again(kk_pool_counts *period, const kk_pool_counts *start,
                            const kk_pool_counts *end, uint64_t times) {
    kk_count_again(&period->turn, start->turn, end->turn, times);
    kk_count_again(&period->requests, start->requests, end->requests, times);
    kk_count_again(&period->retries, start->retries, end->retries, times);
    kk_count_again(&period->failed, start->failed, end->failed, times);
    kk_count_again(&period->timed_out, start->timed_out, end->timed_out, times);
    kk_count_again(&period->late, start->late, end->late, times);
    kk_count_again(&period->rejected, start->rejected, end->rejected, times);
    kk_count_again(&period->dropped, start->dropped, end->dropped, times);
    kk_count_again(&period->tokens_taken, start->tokens_taken, end->tokens_taken, times);
    for (kk_stage stage = KK_QUEUED; stage < KK_STAGES; stage++) {
        kk_count_wide_again(&period->stage_turns[stage], start->stage_turns[stage],
                            end->stage_turns[stage], times);
    }
    kk_count_wide_again(&period->worker_turns, start->worker_turns, end->worker_turns, times);
    kk_count_wide_again(&period->slot_turns, start->slot_turns, end->slot_turns, times);
    kk_count_wide_again(&period->used_slot_turns, start->used_slot_turns, end->used_slot_turns,
                        times);
    period->tokens_offered -= (end->tokens_offered - start->tokens_offered) * (double)times;
}

void kk_meter_close_row(kk_meter *meter, uint64_t weight) {
    const kk_span *row = &meter->row;
    kk_span *measured = &meter->measured;
    if (row->is_warmup) {
        measured->start = meter->tally;
        meter->warmup_successes += row->latency.count;
        return;
    }
    measured->peak_in_flight = kapasite_max(measured->peak_in_flight, row->peak_in_flight);
    measured->peak_queued = kapasite_max(measured->peak_queued, row->peak_queued);
    kapasite_histogram_merge_many(&measured->latency, &row->latency, weight);
    kapasite_histogram_merge_many(&measured->wait, &row->wait, weight);
    count_row_again(&measured->start, &row->start, &meter->tally, weight - 1);
}
