#include "sim/pool/engine/meter.h"

#include <kapasite/pool_duration.h>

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

void kk_meter_close_row(kk_meter *meter) {
    const kk_span *row = &meter->row;
    kk_span *measured = &meter->measured;
    if (row->is_warmup) {
        measured->start = meter->tally;
        meter->warmup_successes += row->latency.count;
        return;
    }
    measured->peak_in_flight = kapasite_max(measured->peak_in_flight, row->peak_in_flight);
    measured->peak_queued = kapasite_max(measured->peak_queued, row->peak_queued);
    kapasite_histogram_merge(&measured->latency, &row->latency);
    kapasite_histogram_merge(&measured->wait, &row->wait);
}
