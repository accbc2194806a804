#include "fit/stages.h"

#include <math.h>

enum {
    FEWEST_SIGHTINGS = 3,
    ONE_SIGHTING_IN = 50 /* visits */
};

/* Rounded clocks make calls in a row seem to overlap a little. */
static bool calls_overlap(const kk_visit *earlier, const kk_visit *later) {
    const double shorter = fmin(earlier->call_time, later->call_time);
    return kk_call_end(earlier) - later->called_at > shorter / 4 + 2e-6;
}

kk_call_run kk_stage_from(kk_call_run calls, size_t first) {
    const kk_visit *longest = kk_call_at(calls, first);
    size_t end = first + 1;
    for (; end < calls.count; end++) {
        const kk_visit *call = kk_call_at(calls, end);
        if (!calls_overlap(longest, call) && (call->flags & KK_VISIT_JOINS) == 0) {
            break;
        }
        longest = kk_call_end(call) > kk_call_end(longest) ? call : longest;
    }
    return kk_calls_within(calls, first, end - first);
}

/* A call follows the one that ended nearest to its start, since that is what it waited for. */
static size_t lane_for(const kk_lanes *lanes, const kk_visit *call) {
    size_t best = lanes->count;
    double least_gap = (double)INFINITY;
    for (size_t lane = 0; lane < lanes->count; lane++) {
        const double gap = fabs(call->called_at - kk_call_end(lanes->latest[lane]));
        if (gap < least_gap &&
            (lanes->count == KK_MOST_LANES || !calls_overlap(lanes->latest[lane], call))) {
            best = lane;
            least_gap = gap;
        }
    }
    return best;
}

size_t kk_lanes_place(kk_lanes *lanes, const kk_visit *call) {
    const size_t best = lane_for(lanes, call);
    if (best == lanes->count) {
        lanes->count++;
    } else {
        lanes->is_overfull |= calls_overlap(lanes->latest[best], call);
    }
    lanes->latest[best] = call;
    return best;
}

typedef struct lane_tail {
    uint32_t operation;
    uint16_t length;
} lane_tail;

/* A link is a callee, the one before it in a lane, and how far along the lane that is. */
typedef struct link_evidence {
    size_t followed; /* it came straight after its lane, and not after another */
    size_t waited;   /* it came only once another lane had ended too */
} link_evidence;

typedef struct lane_mender {
    kapasite_arena *arena;
    kapasite_names links;
    KAPASITE_LIST(link_evidence) evidence;
    size_t enough; /* 0 while that is being gathered */
    kk_lanes lanes;
    lane_tail tails[KK_MOST_LANES];
} lane_mender;

static uint64_t link_of(lane_tail tail, const kk_visit *call) {
    return (uint64_t)tail.operation << 40 | (uint64_t)call->operation << 16 | tail.length;
}

static bool count_link(lane_mender *mender, size_t lane, const kk_visit *call, bool has_waited) {
    const uint32_t id = kapasite_names_add(mender->arena, &mender->links,
                                           link_of(mender->tails[lane], call), KAPASITE_NO_TEXT);
    if (id == KAPASITE_NO_ID ||
        !KAPASITE_RESERVE(mender->arena, mender->evidence, (size_t)id + 1)) {
        return false;
    }
    mender->evidence.items[id].followed += !has_waited;
    mender->evidence.items[id].waited += has_waited;
    return true;
}

/* A call that outlives the other lanes says nothing of them, unless it repeats its own lane's. */
static bool learn_links(lane_mender *mender, size_t followed, const kk_visit *call, bool overlaps) {
    if (followed == mender->lanes.count || mender->lanes.count == 1) {
        return true;
    }
    if (overlaps) {
        return count_link(mender, followed, call, false);
    }
    bool good = true;
    for (size_t lane = 0; good && lane < mender->lanes.count; lane++) {
        const bool is_repeat = mender->tails[lane].operation == call->operation;
        good = !is_repeat || count_link(mender, lane, call, lane != followed);
    }
    return good;
}

static bool continues_lane(const lane_mender *mender, size_t lane, const kk_visit *call) {
    if (mender->enough == 0 || lane == mender->lanes.count) {
        return false;
    }
    const uint32_t id =
        kapasite_names_find(&mender->links, link_of(mender->tails[lane], call), KAPASITE_NO_TEXT);
    const link_evidence seen =
        id != KAPASITE_NO_ID ? mender->evidence.items[id] : (link_evidence){0};
    return seen.followed >= mender->enough && seen.waited <= seen.followed / ONE_SIGHTING_IN;
}

static bool follow_lanes(lane_mender *mender, kk_visit *calls, size_t count) {
    kk_lanes *lanes = &mender->lanes;
    const kk_visit *longest = NULL;
    lanes->count = 0;
    for (kk_visit *call = calls; call < calls + count; call++) {
        const bool overlaps = longest != NULL && calls_overlap(longest, call);
        const size_t followed = lane_for(lanes, call);
        if (mender->enough == 0 && !learn_links(mender, followed, call, overlaps)) {
            return false;
        }
        if (!overlaps && continues_lane(mender, followed, call)) {
            call->flags |= KK_VISIT_JOINS;
        } else if (!overlaps) {
            lanes->count = 0;
            longest = call;
        }
        const size_t known = lanes->count;
        const size_t lane = kk_lanes_place(lanes, call);
        const uint16_t before = lane < known ? mender->tails[lane].length : 0;
        mender->tails[lane] = (lane_tail){call->operation, (uint16_t)(before + 1)};
        longest = longest == NULL || kk_call_end(call) > kk_call_end(longest) ? call : longest;
    }
    return true;
}

bool kk_mend_lanes(kapasite_arena *arena, kk_visit *visits, const uint32_t *members, size_t count) {
    lane_mender mender = {.arena = arena};
    bool good = true;
    for (size_t i = 0; good && i < count; i++) {
        good =
            follow_lanes(&mender, visits + visits[members[i]].first_call, visits[members[i]].calls);
    }
    mender.enough = FEWEST_SIGHTINGS + count / ONE_SIGHTING_IN;
    for (size_t i = 0; good && mender.links.keys.count > 0 && i < count; i++) {
        good =
            follow_lanes(&mender, visits + visits[members[i]].first_call, visits[members[i]].calls);
    }
    kapasite_names_free(arena, &mender.links);
    kapasite_arena_give_back(arena, mender.evidence.items);
    return good;
}
