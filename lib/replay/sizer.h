/* The sizer's handle: it records a trace, and measures caches of given sizes on it. */
#ifndef KAPASITE_REPLAY_SIZER_H
#define KAPASITE_REPLAY_SIZER_H

#include "replay/recording.h"

#include <kapasite/replay.h>
#include <kapasite/replay_sizing.h>

enum {
    KB_REMEMBERED_POINTS = 64
};

struct kb_sizer {
    kb_room room;
    kb_intake intake;
    kb_replay_config cache;
    kb_recording recording;
    uint64_t reads; /* after the warm-up, of every key */

    /* What is known since the last step. */
    bool is_summarized;
    kb_sizer_summary summary;
    kb_size_point unlimited;
    kb_size_point points[KB_REMEMBERED_POINTS];
    size_t point_count;
};

/* Starts a call, with the summary up to date, unless it fails. `sizer` may be NULL. */
kapasite_status kb_sizer_enter_question(kb_sizer *sizer);

/* Ends the call, and returns `status`. */
kapasite_status kb_sizer_leave(kb_sizer *sizer, kapasite_status status);

kapasite_status kb_sizer_point(kb_sizer *sizer, uint64_t memory_bytes, kb_size_point *point);

#endif
