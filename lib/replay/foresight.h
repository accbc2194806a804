/* A trace's next keys are known, so their cache misses can overlap instead of taking turns. */
#ifndef KAPASITE_REPLAY_FORESIGHT_H
#define KAPASITE_REPLAY_FORESIGHT_H

#include "replay/action.h"
#include "ttl/get.h"

enum {
    KB_FORESEEN_ACTIONS = 32
};

/* Starts loading the entries of up to KB_FORESEEN_ACTIONS actions. It changes nothing, so GCC
 * would drop a call that was not inlined. */
static KAPASITE_ALWAYS_INLINE void kb_foresee(const kb_ttl_store *store,
                                              const kb_replay_action *actions, size_t count) {
    kb_probe probes[KB_FORESEEN_ACTIONS];
    for (size_t i = 0; i < count; i++) {
        const kb_bytes key = {(const unsigned char *)&actions[i].key, sizeof actions[i].key};
        probes[i] = kb_index_prefetch(&store->index, kb_hash(&store->index.secret, key));
    }
    for (size_t i = 0; i < count; i++) {
        kb_first_candidate(store, probes[i]);
    }
}

/* For a loop over `count` actions, at each `index`. */
static KAPASITE_ALWAYS_INLINE void kb_foresee_from(const kb_ttl_store *store,
                                                   const kb_replay_action *actions, size_t index,
                                                   size_t count) {
    if (index % KB_FORESEEN_ACTIONS == 0) {
        kb_foresee(store, actions + index,
                   (size_t)kapasite_min(KB_FORESEEN_ACTIONS, count - index));
    }
}

#endif
