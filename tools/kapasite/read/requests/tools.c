#include "read/requests/tools.h"

#include "base/memory.h"
#include "read/text/cells.h"

#define OMITS_FAILURES                                                                             \
    " leaves out requests that got no answer, so the slowest may be missing and failures are "     \
    "not all counted"

const table_tool plain_table = {.format = {"plain", "a table"}, .stamps = STAMP_START};

static const table_tool tools[] = {
    {.format = {"jmeter", "JMeter's CSV"},
     .duration = "elapsed",
     .unit = "ms",
     .signs = "timestamp label success responsecode responsemessage threadname",
     .least_signs = 2,
     .stamps = STAMP_START,
     .kind = "responsemessage",
     .quirk = QUIRK_JMETER},
    {.format = {"k6", "k6's CSV"},
     .duration = "metricvalue",
     .unit = "ms",
     .signs = "metricname",
     .least_signs = 1,
     .stamps = STAMP_END,
     .codes = CODES_HTTP,
     .kind = "metricname",
     .quirk = QUIRK_K6},
    {.format = {"oha", "oha's CSV"},
     .duration = "requestduration",
     .unit = "s",
     .signs = "requeststart dnsdialup",
     .least_signs = 2,
     .stamps = STAMP_START,
     .doubt = "oha" OMITS_FAILURES},
    {.format = {"hey", "hey's CSV"},
     .duration = "responsetime",
     .unit = "s",
     .signs = "dnsdialup responsedelay",
     .least_signs = 1,
     .stamps = STAMP_START,
     .doubt = "hey" OMITS_FAILURES},
    {.format = {"ab", "ab's table"},
     .duration = "ttime",
     .unit = "ms",
     .signs = "ctime dtime",
     .least_signs = 2,
     .stamp = "seconds",
     .stamps = STAMP_START},
    {.format = {"vegeta", "vegeta's CSV"},
     .duration = "latency",
     .unit = "ns",
     .signs = "timestamp code bytesout bytesin attack seq",
     .least_signs = 4,
     .stamps = STAMP_START,
     .codes = CODES_HTTP},
};

const table_tool *tool_of_header(const row_reader *rows) {
    for (const table_tool *tool = tools; tool < tools + COUNT_OF(tools); tool++) {
        int signs = 0;
        bool has_duration = rows_column(rows, tool->duration) != NO_COLUMN;
        for (size_t column = 0; has_duration && column < rows->width; column++) {
            heading title = heading_of(rows_cell(rows, column));
            signs += heading_is(&title, tool->signs);
        }
        if (signs >= tool->least_signs) {
            return tool;
        }
    }
    return &plain_table;
}

const char *header_implied_by(const row_reader *rows) {
    enum {
        NANOSECOND_DIGITS = 19,
        LEAST_VEGETA_COLUMNS = 6
    };
    if (slice_is_any(rows_cell(rows, 7), "true false") && looks_numeric(rows_cell(rows, 1))) {
        return "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success";
    }
    bool is_vegeta = rows->cell_count >= LEAST_VEGETA_COLUMNS &&
                     rows_cell(rows, 0).size == NANOSECOND_DIGITS && rows_cell(rows, 1).size <= 3;
    for (size_t column = 0; column < 5; column++) {
        is_vegeta = is_vegeta && is_whole_number(rows_cell(rows, column));
    }
    return is_vegeta ? "timestamp,code,latency,bytes_out,bytes_in,error,body,attack,seq,method,url"
                     : NULL;
}
