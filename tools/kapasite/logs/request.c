#include "logs/request.h"

#include <math.h>
#include <stdlib.h>

/* A clock at least this fine is taken at its word. */
#define FINE_RESOLUTION 0.0011

void account_free(file_account *account) {
    free(account->field);
    for (size_t i = 0; i < account->doubt_count; i++) {
        free(account->doubts[i]);
    }
    *account = (file_account){0};
}

void account_doubt(file_account *account, const char *format, ...) {
    if (account->doubt_count < MOST_DOUBTS) {
        va_list values;
        va_start(values, format);
        account->doubts[account->doubt_count++] = formatted_from(format, values);
        va_end(values);
    }
}

request blank_request(void) {
    return (request){.duration = (double)NAN,
                     .start = (double)NAN,
                     .weight = 1,
                     .upstream = (double)NAN,
                     .method = {"", 0},
                     .name = {"", 0}};
}

bool sink_send(request_sink *sink, const request *found, problem *why) {
    file_account *account = sink->account;
    if (isnan(sink->hints->only_arrivals ? found->start : found->duration)) {
        account->left_out[sink->hints->only_arrivals ? OMIT_NO_START : OMIT_NO_DURATION]++;
        return true;
    }
    if (found->duration > MOST_SECONDS) {
        return FAIL(why, "%.3g years is too long to be a latency; check --column and --unit",
                    found->duration / MOST_SECONDS * 10);
    }
    if (sink->sent++ == MOST_REQUESTS) {
        return FAIL(why, "past the limit of 100,000,000 requests; a part of the file will do");
    }
    account->requests += found->weight;
    account->failed += found->failed ? found->weight : 0;
    account->total_duration += isnan(found->duration) ? 0 : found->duration * found->weight;
    return sink->take(found, sink->context, why);
}

/* From 0 to 1, and the same on every run: SplitMix64's finaliser. */
static double scatter(uint64_t index) {
    uint64_t bits = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

void sink_stamp(request_sink *sink, request *found, double stamp, double resolution,
                stamp_meaning usual) {
    /* Some programs drop a fraction's last zeros, so the finest stamp so far shows the clock. */
    double *step = &sink->account->start_resolution;
    *step = *step > 0 && *step < resolution ? *step : resolution;
    bool marks_end = (sink->hints->stamps ? sink->hints->stamps : usual) == STAMP_END;
    found->start = stamp + (*step > FINE_RESOLUTION ? *step * scatter(sink->sent) : 0) -
                   (marks_end && !isnan(found->duration) ? found->duration : 0);
}
