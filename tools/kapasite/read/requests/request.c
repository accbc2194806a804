#include "read/requests/request.h"

#include "base/memory.h"
#include "base/show.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A median outside these is likelier to be a wrong unit than a service's. */
#define SHORTEST_MEDIAN 1e-4
#define LONGEST_MEDIAN 30.0
#define COMMONEST_MEDIAN 0.05

/* A request may log a line for each of its queries. Past this many, those lines are the file. */
#define MOST_OTHER_TIMES 50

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

request blank_request(void) {
    return (request){.duration = (double)NAN,
                     .queue_time = (double)NAN,
                     .start = (double)NAN,
                     .weight = 1,
                     .method = {"", 0},
                     .name = {"", 0},
                     .replica = {"", 0}};
}

bool sink_begin(request_sink *sink, file_format format, unsigned takes, problem *why) {
    const file_hints *hints = sink->hints;
    const struct {
        unsigned bit;
        bool is_given;
        const char *name;
    } options[] = {
        {TAKES_COLUMN, hints->column, "--column"},
        {TAKES_COUNT_COLUMN,
         hints->count_column && !slice_is(slice_of(hints->count_column), "none"), "--count-column"},
        {TAKES_RATE_COLUMN, hints->rate_column, "--rate-column"},
        {TAKES_UNIT, hints->unit, "--unit"},
        {TAKES_DECIMAL, hints->mark == MARK_COMMA, "--decimal"},
        {TAKES_TIMESTAMPS, hints->stamps, "--timestamps"},
    };
    sink->account->format = format;
    for (size_t i = 0; i < COUNT_OF(options) && !hints->is_shared; i++) {
        if (options[i].is_given && !(takes & options[i].bit)) {
            return FAIL(why, "this is %s, in which %s has nothing to settle; leave it out",
                        format.name, options[i].name);
        }
    }
    return true;
}

/* Offers first the unit that would make the times most like a service's. */
static bool ask_for_unit(const char *trouble, double typical, problem *why) {
    const char *symbols[] = {"ms", "s", "us", "ns"};
    double least_gap = (double)INFINITY;
    double likeliest = 0;
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        const char *symbol = symbols[i];
        double time = typical * time_unit_named(slice_of(symbol))->size;
        if (fabs(log(time / COMMONEST_MEDIAN)) < least_gap) {
            least_gap = fabs(log(time / COMMONEST_MEDIAN));
            likeliest = time;
            symbols[i] = symbols[0];
            symbols[0] = symbol;
        }
    }
    return FAIL(why, "%s; add --unit %s if a typical request took %s, or else --unit %s, %s or %s",
                trouble, symbols[0], show(AS_SECONDS, likeliest).text, symbols[1], symbols[2],
                symbols[3]);
}

bool sink_choose_unit(request_sink *sink, unit_evidence evidence, problem *why) {
    const file_hints *hints = sink->hints;
    file_account *account = sink->account;
    bool has_rival = evidence.rival && evidence.typical * evidence.rival->size <= LONGEST_MEDIAN;
    const unit *own = evidence.stated || has_rival ? evidence.stated : evidence.usual;
    bool is_users = hints->unit && !(hints->is_shared && evidence.stated);
    account->unit = is_users ? hints->unit : own;
    sink->is_unit_assumed = own && !is_users && !evidence.stated && wants_durations(hints);
    if (evidence.stated && evidence.stated != account->unit) {
        account_doubt(account, "read in %s, as --unit says, though the file's own unit is %s",
                      account->unit->symbol, own->symbol);
    }
    if (account->unit || evidence.typical == 0) {
        return true;
    }
    char trouble[200];
    snprintf(trouble, sizeof trouble, "nothing says what unit %s'%.100s' is in",
             is_whole_number(slice_of(account->field)) ? "column " : "", account->field);
    return ask_for_unit(trouble, evidence.typical, why);
}

bool sink_send(request_sink *sink, const request *found, problem *why) {
    file_account *account = sink->account;
    double weight = found->weight;
    if (found->duration > MOST_DURATION) {
        return FAIL(why, "%.3g days is too long to be a latency; check --column and --unit",
                    found->duration / 86400);
    }
    if (sink->sent++ == MOST_FILE_REQUESTS) {
        return FAIL(why, "past the limit of 100,000,000 requests; a part of the file will do");
    }
    account->requests += weight;
    account->failed += found->failed ? weight : 0;
    account->instant += found->duration == 0 ? weight : 0;
    sink->has_fine_times = sink->has_fine_times || found->duration != floor(found->duration);
    account->total_duration += isnan(found->duration) ? 0 : found->duration * weight;
    if (found->status >= 400 && !found->failed && wants_durations(sink->hints)) {
        account->turned_away += weight;
    }
    /* A time of 0 is the same in every unit, and a failure may be as quick or slow as it likes. */
    if (sink->is_unit_assumed && found->duration > 0 && !found->failed) {
        sink->tested += weight;
        sink->too_short += found->duration < SHORTEST_MEDIAN ? weight : 0;
        sink->too_long += found->duration > LONGEST_MEDIAN ? weight : 0;
        sink->sum_of_logs += weight * log(found->duration);
    }
    return !sink->take || sink->take(found, sink->context, why);
}

bool sink_check(const request_sink *sink, problem *why) {
    const file_account *account = sink->account;
    uint64_t others = account->left_out[OMIT_NO_STATUS];
    uint64_t unread = others > MOST_OTHER_TIMES * sink->sent ? others : sink->unread;
    if (unread > sink->sent) {
        return FAIL(why,
                    "read as %s, it has %s, but %s with a time in another form, such as line %llu; "
                    "describe the requests' lines with --log-format, or give a file of only those",
                    account->format.name, show_counted((double)sink->sent, "request").text,
                    show_counted((double)unread, "line").text,
                    (unsigned long long)sink->first_unread_line);
    }
    if (wants_durations(sink->hints) && !sink->has_fine_times &&
        account->instant * 2 > account->requests) {
        return FAIL(why, "most of its times are 0, so its clock is too coarse for them; log finer "
                         "ones, as with %%D in place of %%T");
    }
    if (2 * fmax(sink->too_short, sink->too_long) <= sink->tested) {
        return true;
    }
    char trouble[200];
    snprintf(trouble, sizeof trouble, "in %s, the usual unit of %s, most of its times would be %s",
             account->unit->symbol, account->format.name,
             sink->too_short > sink->too_long ? "under 0.1 ms" : "over 30 s");
    return ask_for_unit(trouble, exp(sink->sum_of_logs / sink->tested) / account->unit->size, why);
}

/* SplitMix64's finaliser. */
double scatter(uint64_t index) {
    uint64_t bits = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}
