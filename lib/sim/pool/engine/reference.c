/* The reference model: the rules behind the published measurements, which never change. It has a
 * loop of its own, and shares only the engine's containers and meters. */
#include "sim/pool/engine/loops.h"

/* A rate is a binary64 that gains `rate` each turn, and gives up its whole part. The rounding is
 * part of the published figures. */
static uint64_t accrue(double *fraction, double rate) {
    const double sum = *fraction + rate;
    const int64_t whole = (int64_t)sum;
    *fraction = sum - (double)whole;
    return (uint64_t)whole;
}

static void queue_arrivals(kk_engine *engine, uint64_t now) {
    uint64_t arrivals = accrue(&engine->reference.arrival_fraction, engine->arrivals.rate);
    for (; arrivals != 0 && kk_queue_push(&engine->for_worker, now, &engine->memory); arrivals--) {
        kk_enter(&engine->meter, KK_QUEUED, now);
        engine->meter.tally.requests++;
    }
}

/* Taking a token costs a turn, and those that a turn does not use lapse. */
static void hand_out_tokens(kk_engine *engine, uint64_t now) {
    const double rate = engine->dependency.rate;
    const uint64_t end = now + 1 + (uint64_t)engine->config.call.mean;
    uint64_t tokens = rate != 0 ? accrue(&engine->reference.token_fraction, rate) : UINT64_MAX;
    for (; tokens != 0 && engine->for_admission.count != 0; tokens--) {
        const uint64_t index = kk_queue_pop_oldest(&engine->for_admission);
        const kk_attempt attempt = *kk_attempt_at(engine, index);
        kk_close_record(engine, index);
        const uint64_t wait = now - attempt.arrived - attempt.worked;
        kapasite_histogram_add(&engine->meter.row.wait, wait);
        kk_note_time(engine, KK_MEASURE_WAIT, attempt.arrived, wait);
        engine->meter.tally.tokens_taken++;
        kk_leave(&engine->meter, KK_AWAITING_DEPENDENCY, now);
        kk_enter(&engine->meter, KK_TAKING_TOKEN, now);
        kk_timers_push(&engine->calls, (kk_timer){end, attempt.born}, &engine->memory);
    }
}

static void put_workers_to_work(kk_engine *engine, uint64_t now) {
    const uint64_t length = (uint64_t)engine->config.work.mean;
    while (engine->for_worker.count != 0 && engine->held_workers < engine->workers) {
        uint64_t index = 0;
        kk_leave(&engine->meter, KK_QUEUED, now);
        engine->held_workers++;
        engine->in_flight++;
        if (kk_open_record(engine, kk_queue_pop_oldest(&engine->for_worker), &index)) {
            kk_begin_work(engine, index, length, now);
        }
    }
}

static void end_turn(kk_engine *engine, uint64_t now) {
    kk_meter *meter = &engine->meter;
    while (meter->levels[KK_TAKING_TOKEN].count != 0) {
        kk_leave(meter, KK_TAKING_TOKEN, now);
        kk_enter(meter, KK_CALLING, now);
        engine->held_workers -= !engine->blocks;
    }
    while (engine->calls.next_due == now) {
        kk_leave(meter, KK_CALLING, now);
        const uint64_t born = kk_timers_pop(&engine->calls);
        kapasite_histogram_add(&meter->row.latency, now - born);
        kk_note_time(engine, KK_MEASURE_LATENCY, born, now - born);
        engine->held_workers -= engine->blocks;
        engine->in_flight--;
    }
    while (engine->work.next_due == now) {
        kk_leave(meter, KK_WORKING, now);
        kk_await_admission(engine, kk_index_of(kk_timers_pop(&engine->work)), now);
    }
    kk_raise_peak(&meter->row.peak_in_flight, engine->in_flight);
}

void kk_run_reference_turns(kk_engine *engine, uint64_t stop) {
    uint64_t now = engine->now;
    while (now != stop && engine->memory.status == KAPASITE_OK) {
        queue_arrivals(engine, now);
        hand_out_tokens(engine, now);
        put_workers_to_work(engine, now);
        kk_raise_peak(&engine->meter.row.peak_queued, engine->for_worker.count);
        if (engine->memory.status == KAPASITE_OK) {
            end_turn(engine, ++now);
        }
    }
    engine->now = now;
}
