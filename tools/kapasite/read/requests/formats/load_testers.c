/* Load testers that write a row for each request. */
#include "read/requests/format.h"

#define OMITS_FAILURES                                                                             \
    " leaves out requests that got no answer, so the slowest may be missing and failures are not " \
    "all counted"
#define K6                                                                                         \
    .kinds = "http_req_duration grpc_req_duration", .whole_unit = "ms", .decimal_unit = "ms",      \
    .stamps = STAMP_END, .is_http = true, .is_load_tester = true
#define VEGETA                                                                                     \
    .signs = "code timestamp latency bytes_out bytes_in", .whole_unit = "ns",                      \
    .stamps = STAMP_START, .is_http = true, .is_load_tester = true

static bool is_vegeta_row(const row_reader *rows) {
    enum {
        NANOSECOND_DIGITS = 19,
        NUMBERS = 5
    };
    bool fits = rows->cell_count > NUMBERS && rows_cell(rows, 0).size == NANOSECOND_DIGITS &&
                rows_cell(rows, 1).size <= 3;
    for (size_t column = 0; column < NUMBERS; column++) {
        fits = fits && is_whole_number(rows_cell(rows, column));
    }
    return fits;
}

const request_format load_tester_formats[] = {
    {{"k6", "k6's CSV"},
     .signs = "metric_name metric_value",
     .names = {[ROLE_DURATION] = "metric_value", [ROLE_KIND] = "metric_name", [ROLE_NAME] = "name"},
     K6},
    {{"k6", "k6's JSON"},
     .signs = "metric type data.time data.value",
     .names =
         {[ROLE_DURATION] = "data.value", [ROLE_KIND] = "metric", [ROLE_NAME] = "data.tags.name"},
     K6},
    {{"vegeta", "vegeta's CSV"},
     .is_table = true,
     .implied_header = "timestamp,code,latency,bytes_out,bytes_in,error,body,attack,seq,method,url",
     .is_its_row = is_vegeta_row,
     VEGETA},
    {{"vegeta", "vegeta's JSON"}, VEGETA},
    {{"oha", "oha's CSV"},
     .signs = "request-duration request-start DNS+dialup",
     .decimal_unit = "s",
     .offset_unit = "s",
     .doubt = "oha" OMITS_FAILURES},
    {{"hey", "hey's CSV"},
     .signs = "response-time DNS+dialup|Response-delay",
     .decimal_unit = "s",
     .offset_unit = "s",
     .doubt = "hey" OMITS_FAILURES},
    {{"ab", "ab's table"},
     .signs = "ttime ctime dtime",
     .names = {[ROLE_DURATION] = "ttime", [ROLE_STAMP] = "seconds"},
     .whole_unit = "ms",
     .stamps = STAMP_START},
    {{"gatling", "Gatling's log"}, .templates = {"REQUEST\t$_\t$name\t$start\t$end\t$success ..."}},
    {{"pgbench", "pgbench's log"},
     .templates = {"$number $number $elapsed $number $end_time $time_fraction_us ..."},
     .is_all_numbers = true,
     .whole_unit = "us"},
    {.label = {0}},
};
