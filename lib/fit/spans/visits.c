#include "fit/spans/visits.h"

#include "core/arithmetic.h"

#include <math.h>
#include <string.h>

enum {
    DEEPEST_VISIT = 20,
    DEEPEST_STRETCH = 3,
    INNER_SPANS_SEARCHED = 3,
    MOST_PHASES = 8 /* of a call */
};

#define LATEST_DETACHED_START 1.0 /* seconds after its caller's end */

typedef enum span_role {
    ROLE_INNER,
    ROLE_WAITING, /* for a connection */
    ROLE_CALLING,
    ROLE_SERVING
} span_role;

/* What may be added to one service's clock to put all its spans inside their parents in another. */
typedef struct skew_range {
    double least, most;
} skew_range;

typedef struct waiting_span {
    uint32_t span;
    uint32_t client; /* the span that made the call, if this is all that it led to */
    bool is_awaited;
} waiting_span;

typedef struct visit_finder {
    kapasite_arena *arena;
    const kk_held_span *spans;
    const kapasite_names *texts;
    kk_visits *visits;
    kk_fit_summary *summary;
    uint64_t reached;
    kapasite_names service_pairs;
    KAPASITE_LIST(skew_range) skews; /* one for each pair */

    /* Of the visit that is being opened. */
    uint32_t current;
    KAPASITE_LIST(waiting_span) stack;
} visit_finder;

static bool has_server(const visit_finder *finder, const kk_held_span *client) {
    uint32_t child = client->tree.first_child;
    for (int passed = 0; child != KAPASITE_NO_ID && passed <= MOST_PHASES; passed++) {
        if (finder->spans[child].kind == KK_SPAN_SERVER) {
            return true;
        }
        child = finder->spans[child].tree.next_sibling;
    }
    return false;
}

/* Whether two peers are the same, or one only adds a port. */
static bool is_same_host(const visit_finder *finder, uint32_t one, uint32_t other) {
    const kk_text names[] = {kapasite_names_text(finder->texts, one),
                             kapasite_names_text(finder->texts, other)};
    const kk_text shorter = names[names[1].size < names[0].size];
    const kk_text longer = names[names[1].size >= names[0].size];
    return one == other || (memcmp(shorter.data, longer.data, shorter.size) == 0 &&
                            longer.data[shorter.size] == ':');
}

/* Libraries give client spans to the phases of a call too, such as looking up its host or sending
 * its headers. Those leave out the wait for the answer, so the span around them is the call. */
static bool is_phase_of_call(const visit_finder *finder, const kk_held_span *span) {
    const kk_held_span *outer = span;
    for (int level = 0; level < INNER_SPANS_SEARCHED && outer->tree.parent != KAPASITE_NO_ID;
         level++) {
        outer = &finder->spans[outer->tree.parent];
        if (outer->service != span->service || outer->kind == KK_SPAN_SERVER) {
            return false;
        }
        if (outer->kind == KK_SPAN_CLIENT && outer->peer != KAPASITE_NO_ID &&
            kk_span_is_timed(outer)) {
            return span->start < outer->start + outer->duration && !has_server(finder, span) &&
                   (span->peer == KAPASITE_NO_ID || is_same_host(finder, span->peer, outer->peer));
        }
    }
    return false;
}

static span_role role_of(const visit_finder *finder, const kk_held_span *span) {
    if (!kk_span_is_timed(span)) {
        return ROLE_INNER;
    }
    if (span->kind == KK_SPAN_SERVER || span->kind == KK_SPAN_CONSUMER) {
        return ROLE_SERVING;
    }
    if ((span->flags & KK_FIT_INPUT_POOL_WAIT) != 0) {
        return is_phase_of_call(finder, span) ? ROLE_INNER : ROLE_WAITING;
    }
    if (span->kind == KK_SPAN_CLIENT || span->kind == KK_SPAN_PRODUCER ||
        span->peer != KAPASITE_NO_ID) {
        return is_phase_of_call(finder, span) ? ROLE_INNER : ROLE_CALLING;
    }
    const bool changes_service = span->tree.parent != KAPASITE_NO_ID &&
                                 finder->spans[span->tree.parent].service != span->service;
    return changes_service ? ROLE_SERVING : ROLE_INNER;
}

/* By how much a call may seem to outlast its caller, which did wait for it. */
static double slack_of(const kk_held_span *span) {
    return 0.001 + span->duration / 10;
}

static bool can_have_waited(const kk_held_span *caller, const kk_held_span *callee) {
    return callee->kind != KK_SPAN_CONSUMER &&
           callee->duration <= caller->duration + slack_of(callee);
}

/* Names the two clocks that a span and its parent were timed by. */
static uint64_t services_of(const visit_finder *finder, const kk_held_span *span) {
    const kk_held_span *parent = &finder->spans[span->tree.parent];
    return kapasite_hash_step(kapasite_pair_tag(parent->service, span->service),
                              kapasite_pair_tag(parent->instance, span->instance));
}

static bool narrow_skew(visit_finder *finder, const kk_held_span *span) {
    const kk_held_span *parent = &finder->spans[span->tree.parent];
    if (parent->service == span->service || !kk_span_is_timed(parent) ||
        span->kind == KK_SPAN_CONSUMER || span->duration > parent->duration) {
        return true;
    }
    const double least = parent->start - span->start;
    const skew_range own = {least, least + parent->duration - span->duration};
    finder->summary->skewed_spans += own.least > slack_of(span) || own.most < -slack_of(span);
    const uint32_t pair = kapasite_names_add(finder->arena, &finder->service_pairs,
                                             services_of(finder, span), KAPASITE_NO_TEXT);
    if (pair >= finder->skews.count) {
        return pair != KAPASITE_NO_ID && KAPASITE_APPEND(finder->arena, finder->skews, own);
    }
    skew_range *range = &finder->skews.items[pair];
    *range = (skew_range){fmax(range->least, own.least), fmin(range->most, own.most)};
    return true;
}

/* 0 if the clocks agree, or if no one offset explains them. */
static double skew_of(const visit_finder *finder, const kk_held_span *span) {
    const uint32_t pair =
        kapasite_names_find(&finder->service_pairs, services_of(finder, span), KAPASITE_NO_TEXT);
    const skew_range range = pair != KAPASITE_NO_ID ? finder->skews.items[pair] : (skew_range){0};
    const bool is_skewed = range.least <= range.most + 0.001 && (range.least > 0 || range.most < 0);
    return is_skewed ? (range.least + range.most) / 2 : 0;
}

/* Whether a client span only wraps what really made or served the call. */
static bool leads_to_call(const visit_finder *finder, const kk_held_span *client,
                          const kk_held_span *parent, int levels) {
    for (uint32_t at = parent->tree.first_child; at != KAPASITE_NO_ID;
         at = finder->spans[at].tree.next_sibling) {
        const kk_held_span *child = &finder->spans[at];
        if (role_of(finder, child) >= ROLE_CALLING
                ? can_have_waited(client, child)
                : levels > 1 && leads_to_call(finder, client, child, levels - 1)) {
            return true;
        }
    }
    return false;
}

/* A span's one child beside the phases of a call, or KAPASITE_NO_ID. */
static uint32_t only_child(const visit_finder *finder, uint32_t parent) {
    uint32_t only = KAPASITE_NO_ID;
    for (uint32_t at = finder->spans[parent].tree.first_child; at != KAPASITE_NO_ID;
         at = finder->spans[at].tree.next_sibling) {
        const kk_held_span *child = &finder->spans[at];
        if (child->kind != KK_SPAN_CLIENT || !kk_span_is_timed(child) ||
            !is_phase_of_call(finder, child)) {
            if (only != KAPASITE_NO_ID) {
                return KAPASITE_NO_ID;
            }
            only = at;
        }
    }
    return only;
}

static bool push_children(visit_finder *finder, uint32_t parent, uint32_t client, bool is_awaited) {
    const uint32_t first = finder->spans[parent].tree.first_child;
    const uint32_t only = client != KAPASITE_NO_ID ? only_child(finder, parent) : KAPASITE_NO_ID;
    for (uint32_t at = first; at != KAPASITE_NO_ID; at = finder->spans[at].tree.next_sibling) {
        const waiting_span child = {at, at == only ? client : KAPASITE_NO_ID, is_awaited};
        if (!KAPASITE_APPEND(finder->arena, finder->stack, child)) {
            return false;
        }
    }
    return true;
}

static const kk_held_span *current_span(const visit_finder *finder) {
    return &finder->spans[kk_visit_at(finder->visits, finder->current)->span];
}

static bool has_own_clock(const visit_finder *finder, const kk_held_span *span) {
    return role_of(finder, span) == ROLE_SERVING && span->service != current_span(finder)->service;
}

static double start_in_caller(const visit_finder *finder, const kk_held_span *span) {
    const double skew = has_own_clock(finder, span) ? skew_of(finder, span) : 0;
    return span->start + skew - current_span(finder)->start;
}

/* Puts a call within its caller. False if the caller did not wait for it. */
static bool place_call(const visit_finder *finder, const kk_held_span *seen, kk_visit *call) {
    const kk_held_span *caller = current_span(finder);
    const double start = start_in_caller(finder, seen);
    call->call_time = fmin(seen->duration, caller->duration);
    const double latest_end =
        caller->duration + kk_clock_step(finder->visits->set, caller->service);
    call->called_at = fmax(0, fmin(start, latest_end - call->call_time));
    return can_have_waited(caller, seen) &&
           (has_own_clock(finder, seen) ||
            start + seen->duration <= caller->duration + slack_of(seen));
}

/* Work that nobody waits for still comes with its caller, and grows with it. But a timer that was
 * set during one request, or a job that keeps scheduling the next, stays in that trace for ever. */
static bool comes_with_caller(const visit_finder *finder, const kk_held_span *span) {
    const kk_visit *caller = kk_visit_at(finder->visits, finder->current);
    const bool is_prompt =
        start_in_caller(finder, span) <= caller->duration + LATEST_DETACHED_START;
    return caller->depth < DEEPEST_VISIT / 2 && (is_prompt || span->kind == KK_SPAN_CONSUMER);
}

static bool add_found(visit_finder *finder, waiting_span at, uint32_t pool, kk_visit_kind kind) {
    const kk_visit *caller = kk_visit_at(finder->visits, finder->current);
    kk_visit call = {.start = finder->spans[at.span].start,
                     .duration = finder->spans[at.span].duration,
                     .span = at.span,
                     .entry = caller->entry,
                     .cause = finder->current,
                     .pool = pool,
                     .kind = (uint8_t)kind,
                     .depth = (uint8_t)(caller->depth + 1)};
    const kk_held_span *seen = &finder->spans[at.client != KAPASITE_NO_ID ? at.client : at.span];
    const bool is_awaited = place_call(finder, seen, &call) && at.is_awaited;
    if (!is_awaited && kind == KK_VISIT_POOL_WAIT) {
        return true;
    }
    if (!is_awaited && comes_with_caller(finder, seen)) {
        call.is_detached = true;
        call.called_at = fmax(0, fmin(start_in_caller(finder, seen), caller->duration));
        call.call_time = 0;
    } else if (!is_awaited) {
        call.flags = KK_VISIT_BACKGROUND;
        call.depth = 0;
        call.entry = (uint32_t)finder->visits->list.count;
        finder->visits->set->spans.items[at.span].weight =
            kk_span_of(finder->visits, kk_visit_at(finder->visits, caller->entry))->weight;
    }
    return KAPASITE_APPEND(finder->arena, finder->visits->list, call);
}

/* A callee that gave spans of its own has its load from those. One that bears its caller's name
 * would have the model's workers wait for themselves. */
static uint32_t pool_behind(const visit_finder *finder, const kk_held_span *client) {
    const uint32_t own = current_span(finder)->service;
    const uint32_t pool = client->peer != KAPASITE_NO_ID ? client->peer : client->service;
    return pool == own || has_server(finder, client) ? KAPASITE_NO_ID : pool;
}

/* A server span within another of its service is the same request, seen by a second library. */
static bool is_same_request(const visit_finder *finder, waiting_span at) {
    const kk_held_span *span = &finder->spans[at.span];
    kk_visit unused;
    return at.is_awaited && span->service == current_span(finder)->service &&
           role_of(finder, &finder->spans[span->tree.parent]) != ROLE_CALLING &&
           at.client == KAPASITE_NO_ID && place_call(finder, span, &unused);
}

/* What lies within a wait for a connection is the making of one. */
static uint64_t count_timed_below(const visit_finder *finder, const kk_held_span *span,
                                  int levels) {
    uint64_t count = 0;
    for (uint32_t at = span->tree.first_child; levels > 0 && at != KAPASITE_NO_ID;
         at = finder->spans[at].tree.next_sibling) {
        count += kk_span_is_timed(&finder->spans[at]) +
                 count_timed_below(finder, &finder->spans[at], levels - 1);
    }
    return count;
}

static bool take_span(visit_finder *finder, waiting_span at) {
    const kk_held_span *span = &finder->spans[at.span];
    const span_role role = role_of(finder, span);
    finder->reached += kk_span_is_timed(span);
    if (role == ROLE_INNER || (role == ROLE_SERVING && is_same_request(finder, at))) {
        return push_children(finder, at.span, at.client, at.is_awaited);
    }
    if (role == ROLE_SERVING) {
        return add_found(finder, at, span->service, KK_VISIT_SERVER);
    }
    if (role == ROLE_WAITING) {
        at.client = KAPASITE_NO_ID;
        finder->reached += count_timed_below(finder, span, INNER_SPANS_SEARCHED);
        return add_found(finder, at, KAPASITE_NO_ID, KK_VISIT_POOL_WAIT);
    }
    if (leads_to_call(finder, span, span, INNER_SPANS_SEARCHED)) {
        return push_children(finder, at.span, at.span, at.is_awaited);
    }
    at.client = KAPASITE_NO_ID;
    return add_found(finder, at, pool_behind(finder, span), KK_VISIT_OPAQUE) &&
           push_children(finder, at.span, KAPASITE_NO_ID, false);
}

/* Appends the current visit's calls, and what it left running. */
static bool open_visit(visit_finder *finder) {
    kk_visit *visit = kk_visit_at(finder->visits, finder->current);
    if (visit->depth == DEEPEST_VISIT && visit->kind == KK_VISIT_SERVER) {
        visit->kind = KK_VISIT_OPAQUE;
    }
    const bool has_insides = visit->kind == KK_VISIT_SERVER || visit->kind == KK_VISIT_CLIENT;
    bool good = !has_insides || push_children(finder, visit->span, KAPASITE_NO_ID, true);
    while (good && finder->stack.count > 0) {
        good = take_span(finder, finder->stack.items[--finder->stack.count]);
    }
    return good;
}

static bool add_root(visit_finder *finder, uint32_t place) {
    const kk_held_span *root = &finder->spans[place];
    const bool is_background = (root->flags & KK_HELD_BACKGROUND) != 0;
    kk_visit entry = {.start = root->start,
                      .duration = root->duration,
                      .span = place,
                      .entry = (uint32_t)finder->visits->list.count,
                      .cause = KAPASITE_NO_ID,
                      .pool = root->service,
                      .flags = is_background ? KK_VISIT_BACKGROUND : KK_VISIT_REQUEST};
    entry.flags |= !is_background && (root->flags & KK_FIT_INPUT_FAILED) != 0 ? KK_VISIT_FAILED : 0;
    if (kk_span_behind_root(finder->spans, place) != place) {
        entry.kind = KK_VISIT_CLIENT;
    } else if (root->kind == KK_SPAN_CLIENT && root->tree.first_child == KAPASITE_NO_ID &&
               root->peer != KAPASITE_NO_ID) {
        entry.pool = root->peer;
        entry.kind = KK_VISIT_OPAQUE;
    }
    finder->reached++;
    return KAPASITE_APPEND(finder->arena, finder->visits->list, entry);
}

static bool survey_span(visit_finder *finder, uint32_t place) {
    const kk_held_span *span = &finder->spans[place];
    if (!kk_span_is_timed(span)) {
        const bool is_repeated = (span->flags & KK_HELD_REPEATED) != 0;
        finder->summary->repeated_spans += is_repeated;
        finder->summary->untimed_spans += !is_repeated;
        return true;
    }
    if (span->tree.parent == KAPASITE_NO_ID) {
        return !kk_span_is_root(span) || add_root(finder, place);
    }
    return role_of(finder, span) != ROLE_SERVING || narrow_skew(finder, span);
}

bool kk_find_visits(kk_visits *visits, kk_fit_summary *summary) {
    const kk_span_set *set = visits->set;
    visit_finder finder = {.arena = set->arena,
                           .spans = set->spans.items,
                           .texts = &set->texts,
                           .visits = visits,
                           .summary = summary};
    bool good = true;
    for (uint32_t place = 0; good && place < set->spans.count; place++) {
        good = survey_span(&finder, place);
    }
    for (; good && finder.current < visits->list.count; finder.current++) {
        good = open_visit(&finder);
    }
    summary->spans = set->spans.count;
    summary->stray_spans =
        summary->spans - summary->repeated_spans - summary->untimed_spans - finder.reached;
    visits->of_spans = visits->list.count;
    kk_link_visits(visits);
    return good;
}

void kk_link_visits(kk_visits *visits) {
    for (size_t id = 0; id < visits->list.count; id++) {
        kk_visit_at(visits, id)->first_call = kk_visit_at(visits, id)->next_call = KAPASITE_NO_ID;
    }
    for (uint32_t id = 0; id < visits->list.count; id++) {
        kk_visit *call = kk_visit_at(visits, id);
        if ((call->flags & (KK_VISIT_ENTRY | KK_VISIT_ABSORBED)) == 0) {
            call->next_call = kk_visit_at(visits, call->cause)->first_call;
            kk_visit_at(visits, call->cause)->first_call = id;
        }
    }
}

bool kk_list_calls(const kk_visits *visits, uint32_t id, kk_keyed_list *calls) {
    calls->count = 0;
    for (uint32_t at = kk_visit_at(visits, id)->first_call; at != KAPASITE_NO_ID;
         at = kk_visit_at(visits, at)->next_call) {
        const kk_visit *call = kk_visit_at(visits, at);
        /* The length counts for less than a microsecond, which is all that a start is good to. */
        const double key = round(call->called_at * 1e6) + call->call_time / (call->call_time + 1);
        if (!KAPASITE_APPEND(visits->arena, *calls, ((kk_keyed){key, at}))) {
            return false;
        }
    }
    return KK_SORT_LIST(visits->arena, *calls);
}

uint32_t kk_add_stretch(kk_visits *visits, kk_visit_kind kind, uint32_t first, double end) {
    const kk_visit *call = kk_visit_at(visits, first);
    const double length = fmax(0, end - call->called_at);
    const kk_visit stretch = {.start = kk_host_of(visits, kk_visit_at(visits, call->cause))->start +
                                       call->called_at,
                              .duration = length,
                              .called_at = call->called_at,
                              .call_time = length,
                              .span = call->span,
                              .entry = call->entry,
                              .cause = call->cause,
                              .first_call = KAPASITE_NO_ID,
                              .pool = call->pool,
                              .kind = (uint8_t)kind};
    return KAPASITE_APPEND(visits->arena, visits->list, stretch) ? (uint32_t)visits->list.count - 1
                                                                 : KAPASITE_NO_ID;
}

void kk_move_into_stretch(kk_visits *visits, uint32_t call, uint32_t stretch) {
    kk_visit *moved = kk_visit_at(visits, call);
    kk_visit *into = kk_visit_at(visits, stretch);
    const unsigned depth = kk_is_stretch(moved) ? moved->depth + 1U : 0;
    if (depth <= DEEPEST_STRETCH) {
        moved->cause = stretch;
        into->depth = (uint8_t)kapasite_max(into->depth, depth);
    }
}
