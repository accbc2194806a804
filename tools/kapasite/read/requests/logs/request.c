#include "read/requests/logs/request.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SWITCHING_PROTOCOLS = 101,
    FIRST_CLIENT_ERROR = 400
};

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
    va_list values;
    va_start(values, format);
    char *doubt = formatted_from(format, values);
    va_end(values);
    bool is_new = account->doubt_count < MOST_DOUBTS;
    for (size_t i = 0; is_new && i < account->doubt_count; i++) {
        is_new = strcmp(account->doubts[i], doubt) != 0;
    }
    if (is_new) {
        account->doubts[account->doubt_count++] = doubt;
    } else {
        free(doubt);
    }
}

const unit *account_choose_unit(file_account *account, const file_hints *hints, const unit *own) {
    if (hints->unit && own && own != hints->unit) {
        account_doubt(account, "read in %s, as --unit says, though the file's own unit is %s",
                      hints->unit->symbol, own->symbol);
    }
    account->unit = hints->unit ? hints->unit : own;
    return account->unit;
}

request blank_request(void) {
    return (request){.duration = (double)NAN,
                     .start = (double)NAN,
                     .weight = 1,
                     .method = {"", 0},
                     .name = {"", 0}};
}

bool sink_send(request_sink *sink, const request *found, problem *why) {
    file_account *account = sink->account;
    if (isnan(sink->hints->only_arrivals ? found->start : found->duration)) {
        return sink_omit(sink, sink->hints->only_arrivals ? OMIT_NO_START : OMIT_NO_DURATION);
    }
    if (found->duration > MOST_DURATION) {
        return FAIL(why, "%.3g days is too long to be a latency; check --column and --unit",
                    found->duration / 86400);
    }
    if (sink->sent++ == MOST_FILE_REQUESTS) {
        return FAIL(why, "past the limit of 100,000,000 requests; a part of the file will do");
    }
    account->requests += found->weight;
    account->failed += found->failed ? found->weight : 0;
    account->instant += found->duration == 0 ? found->weight : 0;
    account->total_duration += isnan(found->duration) ? 0 : found->duration * found->weight;
    if (!sink->hints->only_arrivals) {
        bool is_turned_away = found->status >= FIRST_CLIENT_ERROR && !found->failed;
        account->turned_away += is_turned_away ? found->weight : 0;
        account->upgraded_time +=
            found->status == SWITCHING_PROTOCOLS ? found->duration * found->weight : 0;
    }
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
