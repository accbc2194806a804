/* One run of a recording, through a cache of one size. */
#ifndef KAPASITE_REPLAY_RERUN_H
#define KAPASITE_REPLAY_RERUN_H

#include "replay/recording.h"

#include <kapasite/replay.h>

/* In the sample, and after the warm-up. */
typedef struct kb_rerun {
    uint64_t misses, first_misses, removed_misses;
    double entries; /* the mean while it was full, or else the most */
    uint64_t peak_bytes;
    int64_t filled_at;
} kb_rerun;

/* `cache` has the limit, already cut to the sample's share. */
kapasite_status kb_run_recording(const kb_recording *recording, kb_replay_config cache,
                                 kb_rerun *result);

#endif
