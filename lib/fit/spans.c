#include "fit/spans.h"

#include "model/route.h"

enum {
    DETAIL_BYTES = 400,
    MOST_ROOTS_FOR_EACH_SERVED = 20 /* past that, the server is there for health checks */
};

/* Leaves out the values, so that each run of a query has the same hash. */
static uint16_t hash_of_detail(kk_text detail) {
    uint32_t hash = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < detail.size && i < DETAIL_BYTES; i++) {
        const unsigned char c = (unsigned char)detail.data[i];
        is_quoted ^= c == '\'';
        hash = is_quoted || c < 'A' ? hash : hash * 31 + c;
    }
    return (uint16_t)(hash ^ hash >> 16);
}

static uint32_t hold_text(kk_span_set *set, kk_text text) {
    return kapasite_names_add(set->arena, &set->texts, 0, kk_text_cut(text, KK_FIT_MAX_NAME));
}

bool kk_spans_add(kk_span_set *set, const kk_fit_span *span) {
    kk_route_buffer buffer;
    kk_held_span held = {.given = {span->trace, span->id, span->parent},
                         .start = span->start,
                         .duration = span->duration,
                         .detail = hash_of_detail(span->detail),
                         .kind = (uint8_t)span->kind,
                         .flags = (uint8_t)span->flags};
    if ((held.service = hold_text(set, span->service)) == KAPASITE_NO_ID ||
        (held.name = hold_text(set, kk_route_folded(span->name, &buffer))) == KAPASITE_NO_ID) {
        return false;
    }
    held.peer = span->peer.size > 0 ? hold_text(set, span->peer) : KAPASITE_NO_ID;
    return (held.peer != KAPASITE_NO_ID || span->peer.size == 0) &&
           KAPASITE_APPEND(set->arena, set->spans, held);
}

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

static void link_children(kk_held_span *spans, const uint32_t *parents, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        spans[i].tree.parent = parents[i];
        spans[i].tree.first_child = spans[i].tree.next_sibling = KAPASITE_NO_ID;
    }
    for (uint32_t i = count; i-- > 0;) {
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
