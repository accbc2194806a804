#include "fit/spans/spans.h"

#include "fit/measure/queue.h"
#include "model/route.h"

#include <math.h>
#include <string.h>

enum {
    DETAIL_BYTES = 400,
    DIFFERENT_DETAILS =
        65521, /* which bounds the chains of calls, if the values do not stand out */
    MOST_ROOTS_FOR_EACH_SERVED = 20 /* past that, the server is there for health checks */
};

/* Leaves out the values, so that each run of a query has the same hash. */
static uint32_t hash_of_detail(kk_text detail) {
    uint32_t hash = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < detail.size && i < DETAIL_BYTES; i++) {
        const unsigned char c = (unsigned char)detail.data[i];
        is_quoted ^= c == '\'';
        hash = is_quoted || c < 'A' ? hash : hash * 31 + c;
    }
    return hash % DIFFERENT_DETAILS;
}

/* KAPASITE_NO_ID if memory runs out. */
static uint32_t hold_text(kk_span_set *set, kk_text text) {
    const uint32_t id =
        kapasite_names_add(set->arena, &set->texts, 0, kk_text_cut(text, KK_FIT_MAX_NAME));
    return id != KAPASITE_NO_ID && KAPASITE_RESERVE(set->arena, set->services, (size_t)id + 1)
               ? id
               : KAPASITE_NO_ID;
}

/* A service in a namespace is "namespace/name", until the name alone is known to be enough. */
static uint32_t hold_service(kk_span_set *set, const kk_fit_span *span) {
    char bytes[2 * KK_FIT_MAX_NAME];
    const kk_text group = kk_text_cut(span->group, KK_FIT_MAX_NAME / 4);
    const kk_text name = kk_text_cut(span->service, KK_FIT_MAX_NAME);
    const size_t group_size = group.size > 0 ? group.size + 1 : 0;
    memcpy(bytes, group.data, group.size);
    bytes[group.size] = '/';
    memcpy(bytes + group_size, name.data, name.size);
    const uint32_t id = hold_text(set, (kk_text){bytes, group_size + name.size});
    if (id != KAPASITE_NO_ID) {
        kk_service_text *service = &set->services.items[id];
        service->is_service = true;
        service->group_size = (uint8_t)group_size;
        service->has_fine_clock |= fabs(span->start * 1000 - round(span->start * 1000)) > 9e-4;
    }
    return id;
}

bool kk_spans_add(kk_span_set *set, const kk_fit_span *span) {
    kk_route_buffer buffer;
    kk_held_span held = {.given = {span->trace, span->id, span->parent},
                         .start = span->start,
                         .duration = span->duration,
                         .key = (uint32_t)(span->key ^ span->key >> 32),
                         .weight = (float)span->weight,
                         .flags = (uint16_t)span->flags,
                         .kind = (uint8_t)span->kind};
    const bool is_of_cache =
        (span->flags & (KK_FIT_INPUT_CACHE_READ | KK_FIT_INPUT_CACHE_WRITE)) != 0;
    held.service = hold_service(set, span);
    held.name = hold_text(set, kk_route_folded(span->name, &buffer));
    held.peer = span->peer.size > 0 ? hold_text(set, span->peer) : KAPASITE_NO_ID;
    held.detail = is_of_cache ? hold_text(set, span->detail) : hash_of_detail(span->detail);
    held.instance = kk_number_replica(set->arena, &set->instances, span->instance);
    set->flags |= span->flags;
    return kapasite_arena_ok(set->arena) && KAPASITE_APPEND(set->arena, set->spans, held);
}

/* ---- Names ----
 *
 * A peer "name:port" may be one of several servers that share the name, as two databases share a
 * host, and so may a service "namespace/name". Where it is the only one, the name alone is enough.
 */

typedef struct long_name {
    uint32_t stem;            /* one of the texts; + 1 */
    uint32_t services, peers; /* how many have this text for their stem */
} long_name;

/* Empty if there is nothing to drop. A numeric address or localhost says nothing without its port.
 */
static kk_text stem_of_peer(kk_text peer) {
    const char *colon = memchr(peer.data, ':', peer.size);
    const size_t size = colon != NULL ? (size_t)(colon - peer.data) : 0;
    const bool is_address = (peer.data[0] >= '0' && peer.data[0] <= '9') || peer.data[0] == '[' ||
                            strncmp(peer.data, "localhost:", strlen("localhost:")) == 0;
    const bool is_url = size > 0 && colon[1] == '/';
    return (kk_text){peer.data, is_address || is_url ? 0 : size};
}

static bool find_stem(kk_span_set *set, long_name *names, uint32_t id) {
    if (id == KAPASITE_NO_ID || names[id].stem != 0) {
        return true;
    }
    const kk_service_text service = set->services.items[id];
    const kk_text text = kapasite_names_text(&set->texts, id);
    const kk_text part = service.is_service ? (kk_text){text.data + service.group_size,
                                                        text.size - service.group_size}
                                            : stem_of_peer(text);
    char copy[KK_FIT_MAX_NAME];
    const uint32_t stem =
        part.size > 0 ? hold_text(set, (kk_text){memcpy(copy, part.data, part.size), part.size})
                      : id;
    if (stem == KAPASITE_NO_ID) {
        return false;
    }
    names[id].stem = stem + 1;
    *(service.is_service ? &names[stem].services : &names[stem].peers) +=
        service.is_service || stem != id;
    return true;
}

static bool shorten_names(kk_span_set *set) {
    /* Each text may add a stem. */
    long_name *names = kapasite_arena_take(set->arena, 2 * set->texts.keys.count, sizeof *names);
    kk_held_span *spans = set->spans.items;
    bool good = names != NULL;
    for (size_t i = 0; good && i < set->spans.count; i++) {
        good = find_stem(set, names, spans[i].service) && find_stem(set, names, spans[i].peer);
    }
    for (size_t i = 0; good && i < set->spans.count; i++) {
        kk_service_text *texts = set->services.items;
        const uint32_t stem = names[spans[i].service].stem - 1;
        if (names[stem].services == 1) {
            texts[stem].has_fine_clock = texts[spans[i].service].has_fine_clock;
            spans[i].service = stem;
        }
        uint32_t *peer = &spans[i].peer;
        if (*peer != KAPASITE_NO_ID) {
            *peer = names[names[*peer].stem - 1].peers == 1 ? names[*peer].stem - 1 : *peer;
            texts[*peer].is_called |= (spans[i].flags & KK_FIT_INPUT_POOL_WAIT) == 0;
        }
    }
    kapasite_arena_give_back(set->arena, names);
    return good;
}

/* ---- Trees ---- */

/* Finds spans by their ids. A server span and its client may share one, so the side is part of the
 * key. */
typedef struct span_index {
    kk_held_span *spans;
    uint32_t *slots; /* each a place + 1, or 0 */
    size_t mask;
} span_index;

static bool is_serving(const kk_held_span *span) {
    return span->kind == KK_SPAN_SERVER || span->kind == KK_SPAN_CONSUMER;
}

static uint32_t *slot_of_span(const span_index *index, uint64_t trace, uint64_t id, bool serving) {
    for (size_t at = (size_t)kapasite_hash_step(kapasite_hash_step(0, trace), id);; at++) {
        uint32_t *slot = &index->slots[at & index->mask];
        const kk_held_span *span = *slot != 0 ? &index->spans[*slot - 1] : NULL;
        if (span == NULL ||
            (span->given.id == id && span->given.trace == trace && is_serving(span) == serving)) {
            return slot;
        }
    }
}

/* Of two spans with one key, one is a copy or a fragment, unless they began at different times:
 * those are a retry's two servers. */
static void index_span(const span_index *index, uint32_t place) {
    kk_held_span *span = &index->spans[place];
    uint32_t *slot = slot_of_span(index, span->given.trace, span->given.id, is_serving(span));
    kk_held_span *earlier = *slot != 0 ? &index->spans[*slot - 1] : NULL;
    if (earlier == NULL) {
        *slot = place + 1;
    } else if (!kk_span_is_timed(earlier)) {
        earlier->flags |= KK_HELD_REPEATED;
        *slot = place + 1;
    } else if (!kk_span_is_timed(span) || span->start == earlier->start) {
        span->flags |= KK_HELD_REPEATED;
    }
}

static bool names_a_parent(const kk_held_span *span) {
    return span->given.parent_id != 0 && span->given.parent_id != span->given.id;
}

static uint32_t find_parent(const span_index *index, const kk_held_span *span) {
    const uint64_t trace = span->given.trace;
    const uint32_t own_client =
        is_serving(span) ? *slot_of_span(index, trace, span->given.id, false) - 1 : KAPASITE_NO_ID;
    if (own_client != KAPASITE_NO_ID || !names_a_parent(span)) {
        return own_client;
    }
    const uint32_t server = *slot_of_span(index, trace, span->given.parent_id, true) - 1;
    const uint32_t client = *slot_of_span(index, trace, span->given.parent_id, false) - 1;
    if (server == KAPASITE_NO_ID || client == KAPASITE_NO_ID) {
        return server != KAPASITE_NO_ID ? server : client;
    }
    const bool is_on_clients_side = span->service == index->spans[client].service &&
                                    span->service != index->spans[server].service;
    return is_on_clients_side ? client : server;
}

/* A proxy that passes a trace's id on, but sends no span of its own, leaves every request an
 * orphan. So an orphan is a request if its trace has no root, and over a fifth of its service's
 * server spans that name a parent are orphans too. */
static bool mark_strays(kk_span_set *set, const uint32_t *parents) {
    kapasite_names rooted_traces = {0};
    int32_t *orphans_lead =
        kapasite_arena_take(set->arena, set->texts.keys.count, sizeof *orphans_lead);
    for (size_t i = 0; orphans_lead != NULL && i < set->spans.count; i++) {
        const kk_held_span *span = &set->spans.items[i];
        if (parents[i] != KAPASITE_NO_ID || names_a_parent(span)) {
            orphans_lead[span->service] += !is_serving(span)              ? 0
                                           : parents[i] == KAPASITE_NO_ID ? 4
                                                                          : -1;
        } else if (kapasite_names_add(set->arena, &rooted_traces, span->given.trace,
                                      KAPASITE_NO_TEXT) == KAPASITE_NO_ID) {
            return false;
        }
    }
    for (size_t i = 0; orphans_lead != NULL && i < set->spans.count; i++) {
        kk_held_span *span = &set->spans.items[i];
        if (parents[i] == KAPASITE_NO_ID && names_a_parent(span) &&
            (!is_serving(span) || orphans_lead[span->service] <= 0 ||
             kapasite_names_find(&rooted_traces, span->given.trace, KAPASITE_NO_TEXT) !=
                 KAPASITE_NO_ID)) {
            span->flags |= KK_HELD_STRAY;
        }
    }
    kapasite_names_free(set->arena, &rooted_traces);
    kapasite_arena_give_back(set->arena, orphans_lead);
    return orphans_lead != NULL;
}

/* The last child comes first, so that a stack of them gives them back in order. */
static void link_children(kk_held_span *spans, const uint32_t *parents, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        spans[i].tree.parent = parents[i];
        spans[i].tree.first_child = spans[i].tree.next_sibling = KAPASITE_NO_ID;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (parents[i] != KAPASITE_NO_ID && (spans[i].flags & KK_HELD_REPEATED) == 0) {
            spans[i].tree.next_sibling = spans[parents[i]].tree.first_child;
            spans[parents[i]].tree.first_child = i;
        }
    }
}

/* A consumer's, or one that stands alone, as when a pool tests a connection. */
static bool serves_no_caller(const kk_held_span *root) {
    return root->kind == KK_SPAN_CONSUMER ||
           (root->kind != KK_SPAN_SERVER && root->kind != KK_SPAN_UNKNOWN &&
            root->tree.first_child == KAPASITE_NO_ID);
}

/* Where servers take requests, such roots are not among them. Elsewhere, as in the traces of a
 * queue's workers or of a load tester, they are all that there is. */
static void mark_background(kk_held_span *spans, uint32_t count) {
    uint64_t roots = 0;
    uint64_t served = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (kk_span_is_root(&spans[i]) && kk_span_is_timed(&spans[i])) {
            roots++;
            served += spans[kk_span_behind_root(spans, i)].kind == KK_SPAN_SERVER;
        }
    }
    for (uint32_t i = 0; roots <= MOST_ROOTS_FOR_EACH_SERVED * served && i < count; i++) {
        if (kk_span_is_root(&spans[i]) && serves_no_caller(&spans[i])) {
            spans[i].flags |= KK_HELD_BACKGROUND;
        }
    }
}

bool kk_spans_join(kk_span_set *set) {
    const uint32_t count = (uint32_t)set->spans.count;
    span_index index = {.spans = set->spans.items, .mask = 15};
    if (!shorten_names(set)) {
        return false;
    }
    while (index.mask < 2 * (size_t)count) {
        index.mask = 2 * index.mask + 1;
    }
    index.slots = kapasite_arena_take(set->arena, index.mask + 1 + count, sizeof *index.slots);
    if (index.slots == NULL) {
        return false;
    }
    uint32_t *parents = index.slots + index.mask + 1;
    for (uint32_t i = 0; i < count; i++) {
        index_span(&index, i);
    }
    for (uint32_t i = 0; i < count; i++) {
        parents[i] = find_parent(&index, &index.spans[i]);
    }
    if (!mark_strays(set, parents)) {
        return false;
    }
    link_children(index.spans, parents, count);
    mark_background(index.spans, count);
    kapasite_arena_give_back(set->arena, index.slots);
    set->is_joined = true;
    return true;
}
