#include "read/requests/account.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    ENOUGH_SAMPLES = 100
};

#define MANY_FAILED 0.05
#define MANY_INSTANT 0.25
#define MANY_TURNED_AWAY 0.2

/* A bucket whose top is more than this many times its bottom leaves a percentile in doubt. */
#define COARSE_RATIO 1.5

static const struct {
    const char *key, *noun, *kind;
    bool is_usual; /* for its format, and so no cause for a warning */
} omissions[OMISSION_KINDS] = {
    [OMIT_NOT_REQUEST] = {"not_requests", "line", "with no request", false},
    [OMIT_UNREAD] = {"other_forms", "line", "with a time, but not in the form of the rest", false},
    [OMIT_NO_DURATION] = {"no_duration", "row", "whose value is empty, - or -1", false},
    [OMIT_NO_START] = {"no_start", "row",
                       "with no timestamp that can be read, such as 2024-05-01T12:00:00.250Z",
                       false},
    [OMIT_NO_STATUS] = {"no_status", "line", "with no status, timing something else", false},
    [OMIT_TOTAL] = {"totals", "row", "of totals or averages", false},
    [OMIT_NOT_CONNECTED] = {"not_connected", "request", "whose connection failed", false},
    [OMIT_CUT_SHORT] = {"cut_short", "line", "cut short", false},
    [OMIT_OTHER_METRIC] = {"other_metrics", "row", "of other metrics", true},
    [OMIT_UNTIMED_START] = {"untimed_start", "line", "at its start, where none has a duration",
                            false},
    [OMIT_NOT_METRIC] = {"not_metrics", "line", "with no metric", false},
    [OMIT_NO_SPREAD] = {"no_spread", "label set", "with no buckets or quantiles", false},
    [OMIT_PART] = {"sub_results", "part", "of other requests", true},
    [OMIT_CLIENT_SIDE] = {"client_side", "outbound call", "that the service made", true},
    [OMIT_TRANSACTION] = {"transactions", "total", "of other rows", true},
    [OMIT_CONNECTION] = {"connections", "long-lived connection", "such as WebSockets", false},
};

const char *omission_noun(omission kind) {
    return omissions[kind].noun;
}

static void add_omission(char **text, const file_account *account, omission kind) {
    if (account->left_out[kind]) {
        append(text, "%s%s %s", *text ? " and " : "",
               show_counted((double)account->left_out[kind], omissions[kind].noun).text,
               omissions[kind].kind);
    }
}

char *omissions_text(const file_account *account) {
    char *text = NULL;
    for (omission kind = 0; kind < OMISSION_KINDS; kind++) {
        add_omission(&text, account, kind);
    }
    return text;
}

void state_file(report *found, const char *path, const file_account *account) {
    char *text = formatted("%s from %s",
                           account->is_uncounted ? "shares of the samples"
                                                 : show_counted(account->requests, "sample").text,
                           account->format.name);
    if (account->field && account->unit) {
        bool is_number = is_whole_number(slice_of(account->field));
        append(&text, is_number ? ", column %s, in %s" : ", '%s', in %s", account->field,
               account->unit->symbol);
        append(&text, "%s; their mean is %s",
               account->is_summary && !account->is_uncounted ? ", by their counts" : "",
               show(AS_SECONDS, account->total_duration / account->requests).text);
    }
    if (account->failed >= 0.5) {
        append(&text, "; %s failed", show(AS_COUNT, account->failed).text);
    }
    char *usual = NULL;
    for (omission kind = 0; kind < OMISSION_KINDS; kind++) {
        if (omissions[kind].is_usual) {
            add_omission(&usual, account, kind);
        }
    }
    report_fact(found, "File", "%s: %s%s%s", path, text, usual ? "; left out " : "",
                usual ? usual : "");
    free(usual);
    free(text);
}

static void warn_of_omissions(report *found, const char *path, const file_account *account) {
    for (omission kind = 0; kind < OMISSION_KINDS; kind++) {
        char *text = NULL;
        add_omission(&text, account, kind);
        if (text && !omissions[kind].is_usual) {
            report_warn(found, "%s: left out %s", path, text);
        }
        free(text);
    }
}

bool has_few_samples(const file_account *account) {
    return account->field && account->requests < ENOUGH_SAMPLES - 0.5 && !account->is_uncounted;
}

void warn_of_few_samples(report *found, const char *path, const file_account *account,
                         size_t others) {
    if (has_few_samples(account)) {
        report_warn(found, "%s: only %s, too few to show the slow tail; p99 needs at least %d%s%s",
                    path, show_counted(account->requests, "sample").text, ENOUGH_SAMPLES,
                    others ? "; likewise " : "",
                    others ? show_counted((double)others, "other file").text : "");
    }
}

void warn_of_figures(report *found, const char *path, const file_account *account) {
    double requests = account->requests;
    if (account->failed >= MANY_FAILED * requests) {
        report_warn(found,
                    "%s: %s of its requests failed (%s of %s), and their times are among these; "
                    "quick errors are no measure of the service",
                    path, show(AS_SHARE, account->failed / requests).text,
                    show(AS_COUNT, account->failed).text, show(AS_COUNT, requests).text);
    }
    if (account->instant >= MANY_INSTANT * requests) {
        report_warn(found, "%s: %s of its times are 0, so its clock may be too coarse for them",
                    path, show(AS_SHARE, account->instant / requests).text);
    }
}

static void warn_of_brackets(report *found, const char *path, const file_account *account) {
    char *text = NULL;
    for (size_t first = 0, last = 0; first < BRACKETS; first = ++last) {
        const bracket *known = &account->brackets[first];
        while (last + 1 < BRACKETS && account->brackets[last + 1].low == known->low &&
               account->brackets[last + 1].high == known->high) {
            last++;
        }
        if (known->high > COARSE_RATIO * known->low) {
            append(&text, "%sp%g", text ? ", " : "", known->quantile * 100);
            if (last > first) {
                append(&text, " to p%g", account->brackets[last].quantile * 100);
            }
            append(&text, isinf(known->high) ? " (over %s)" : " (between %s and %s)",
                   show(AS_SECONDS, known->low).text, show(AS_SECONDS, known->high).text);
        }
    }
    if (text) {
        report_warn(found,
                    "%s: its buckets are too coarse to fix its %s; an answer about such a "
                    "percentile is no surer, and needs finer buckets or a log",
                    path, text);
    }
    free(text);
}

static void warn_of_statuses(report *found, const char *path, const file_account *account) {
    if (account->turned_away > MANY_TURNED_AWAY * account->requests) {
        report_warn(found,
                    "%s: %s of its requests were turned away with a status of 4xx, and count as "
                    "successes; if they got no real work, take their lines out",
                    path, show(AS_SHARE, account->turned_away / account->requests).text);
    }
}

void warn_of_reading(report *found, const char *path, const file_account *account) {
    warn_of_brackets(found, path, account);
    warn_of_omissions(found, path, account);
    warn_of_statuses(found, path, account);
    for (size_t i = 0; i < account->doubt_count; i++) {
        report_warn(found, "%s: %s", path, account->doubts[i]);
    }
}

void describe_file(report *found, const char *path, const file_account *account) {
    state_file(found, path, account);
    warn_of_few_samples(found, path, account, 0);
    warn_of_figures(found, path, account);
    warn_of_reading(found, path, account);
}

json_t *file_record(const char *path, const file_account *account) {
    json_t *record = json_object();
    json_t *left_out = json_object();
    bool is_timed = account->field && account->unit;
    record_set(record, "file", safe_string(slice_of(path)));
    record_set(record, "format", json_string(account->format.key));
    record_set(record, "column", is_timed ? safe_string(slice_of(account->field)) : json_null());
    record_set(record, "unit", is_timed ? json_string(account->unit->symbol) : json_null());
    record_set(record, "samples",
               account->is_uncounted ? json_null()
                                     : json_integer(llround(fmin(account->requests, 1e18))));
    record_set_real(record, "mean_ms",
                    is_timed ? account->total_duration / account->requests * 1000 : (double)NAN);
    record_set_count(record, "failed", (uint64_t)round(account->failed));
    for (omission kind = 0; kind < OMISSION_KINDS; kind++) {
        if (account->left_out[kind]) {
            record_set_count(left_out, omissions[kind].key, account->left_out[kind]);
        }
    }
    record_set(record, "left_out", left_out);
    return record;
}
