#include "read/requests/logs/roles.h"

#include "base/memory.h"
#include "read/text/cells.h"

#include <string.h>

/* Names as a heading holds them: in lower case, without punctuation or a unit. */
static const struct {
    const char *names;
    meaning means;
} vocabulary[] = {
    {"requesttime reqtime rt", {.role = ROLE_DURATION, .rank = RANK_EXACT, .is_nginx = true}},
    {"duration latency elapsed elapsedtime responsetime resptime timetaken took totaltime dur "
     "requestduration requestlatency httpduration processingtime eventduration",
     {.role = ROLE_DURATION, .rank = RANK_EXACT}},
    {"upstreamresponsetime upstreamtime urt apptime",
     {.role = ROLE_UPSTREAM, .rank = RANK_EXACT, .is_nginx = true}},
    {"upstreamservicetime upstreamduration upstreamlatency originduration",
     {.role = ROLE_UPSTREAM, .rank = RANK_EXACT}},
    {"start starttime startedat started startutc starttimestamp requeststart begin arrival "
     "arrivaltime arrivedat offset",
     {.role = ROLE_STAMP, .rank = RANK_EXACT, .stamps = STAMP_START}},
    {"msec", {.role = ROLE_STAMP, .rank = RANK_FAIR, .stamps = STAMP_END}},
    {"timestamp time ts t datetime when epoch timelocal timeiso8601",
     {.role = ROLE_STAMP, .rank = RANK_FAIR}},
    {"end endtime endedat finishedat endtimestamp",
     {.role = ROLE_END, .rank = RANK_EXACT, .stamps = STAMP_END}},
    {"date", {.role = ROLE_DATE, .rank = RANK_EXACT}},
    {"timefraction", {.role = ROLE_FRACTION, .rank = RANK_EXACT}},
    {"request requestline req", {.role = ROLE_REQUEST, .rank = RANK_EXACT}},
    {"method requestmethod httpmethod csmethod verb", {.role = ROLE_METHOD, .rank = RANK_EXACT}},
    {"route httproute endpoint handler label datatagsname",
     {.role = ROLE_NAME, .rank = RANK_EXACT + 2}},
    {"requesturi path requestpath urlpath httppath csuristem csuri",
     {.role = ROLE_NAME, .rank = RANK_EXACT}},
    {"uri url requesturl httpurl operation", {.role = ROLE_NAME, .rank = RANK_FAIR}},
    {"name", {.role = ROLE_NAME, .rank = RANK_LOOSE}},
    {"status statuscode responsecode responsestatus httpstatus httpstatuscode scstatus "
     "downstreamstatus",
     {.role = ROLE_STATUS, .rank = RANK_EXACT}},
    {"code", {.role = ROLE_STATUS, .rank = RANK_FAIR}},
    {"success ok expectedresponse", {.role = ROLE_VERDICT, .rank = RANK_EXACT}},
    {"error", {.role = ROLE_ERROR, .rank = RANK_EXACT}},
    {"threadname", {.role = ROLE_THREAD, .rank = RANK_EXACT}},
    {"count counts frequency freq occurrences observations requestcount samplecount "
     "numrequests numberofrequests countofrequests numsamples numberofsamples callcount "
     "doccount eventcount reqcount numcalls numberofcalls",
     {.role = ROLE_COUNT, .rank = RANK_EXACT}},
    {"requests samples calls hits n cnt num weight share percent percentage probability",
     {.role = ROLE_COUNT, .rank = RANK_LOOSE}},
};

bool speaks_of_duration(const char *name) {
    static const char *const telling[] = {"latenc",      "duration",    "elapsed",   "responsetime",
                                          "requesttime", "servicetime", "timetaken", "calltime"};
    for (size_t i = 0; i < COUNT_OF(telling); i++) {
        if (strstr(name, telling[i])) {
            return true;
        }
    }
    return false;
}

static meaning look_up(const heading *title) {
    for (size_t i = 0; i < COUNT_OF(vocabulary); i++) {
        if (heading_is(title, vocabulary[i].names)) {
            return vocabulary[i].means;
        }
    }
    return (meaning){.role = ROLE_NONE};
}

meaning meaning_of(slice name) {
    heading whole = heading_of(name);
    meaning found = look_up(&whole);
    const char *dot = name.size ? memrchr(name.data, '.', name.size) : NULL;
    if (strstr(whole.name, "header")) {
        return found;
    }
    if (!found.role && dot) {
        heading last = heading_of(slice_after(name, (size_t)(dot - name.data)));
        found = look_up(&last);
        found.rank--;
    }
    if (!found.role && speaks_of_duration(whole.name)) {
        found = (meaning){.role = ROLE_DURATION, .rank = RANK_LOOSE};
    }
    found.unit = whole.time_unit;
    return found;
}
