#include "fit/peers.h"

#include <string.h>

typedef struct peer_name {
    uint32_t stem;    /* one of the spans' texts: this one, up to its colon */
    uint32_t servers; /* how many longer peers have this for their stem */
    bool is_seen;
    bool is_service; /* so its name is whole */
} peer_name;

/* 0 if there is nothing to drop. A numeric address or localhost says nothing without its port. */
static size_t stem_size(kk_text peer) {
    const char *colon = memchr(peer.data, ':', peer.size);
    const size_t size = colon != NULL ? (size_t)(colon - peer.data) : 0;
    const bool is_address = (peer.data[0] >= '0' && peer.data[0] <= '9') || peer.data[0] == '[' ||
                            strncmp(peer.data, "localhost:", strlen("localhost:")) == 0;
    const bool is_url = size > 0 && colon[1] == '/';
    return is_address || is_url ? 0 : size;
}

static bool find_stem(kk_span_set *set, peer_name *names, uint32_t peer) {
    const kk_text text = kapasite_names_text(&set->texts, peer);
    const size_t size = names[peer].is_service ? 0 : stem_size(text);
    char copy[KK_FIT_MAX_NAME];
    memcpy(copy, text.data, size);
    const uint32_t stem =
        size > 0 ? kapasite_names_add(set->arena, &set->texts, 0, (kk_text){copy, size}) : peer;
    if (stem == KAPASITE_NO_ID) {
        return false;
    }
    names[peer].is_seen = true;
    names[peer].stem = stem;
    names[stem].servers += stem != peer;
    return true;
}

bool kk_shorten_peers(kk_span_set *set) {
    /* Each text may add a stem. */
    peer_name *names = kapasite_arena_take(set->arena, 2 * set->texts.keys.count, sizeof *names);
    bool good = names != NULL;
    for (size_t i = 0; good && i < set->spans.count; i++) {
        names[set->spans.items[i].service].is_service = true;
    }
    for (size_t i = 0; good && i < set->spans.count; i++) {
        const uint32_t peer = set->spans.items[i].peer;
        good = peer == KAPASITE_NO_ID || names[peer].is_seen || find_stem(set, names, peer);
    }
    for (size_t i = 0; good && i < set->spans.count; i++) {
        uint32_t *peer = &set->spans.items[i].peer;
        if (*peer != KAPASITE_NO_ID && names[names[*peer].stem].servers == 1) {
            *peer = names[*peer].stem;
        }
    }
    kapasite_arena_give_back(set->arena, names);
    return good;
}
