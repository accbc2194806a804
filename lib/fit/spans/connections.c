#include "fit/spans/connections.h"

#include "core/assert.h"
#include "model/route.h"

#include <math.h>
#include <stdio.h>

enum {
    MOST_CALLS_FOR_A_WAIT = 100,
    MOST_CANDIDATES = 64 /* calls that are looked at for one wait, or for one connection */
};

/* One connection that the current visit held. Its places are in the visit's list of calls. */
typedef struct held_connection {
    double length; /* first, for sorting */
    uint32_t wait; /* the visit, or KAPASITE_NO_ID */
    uint32_t pool, number;
    size_t first, last;
    bool is_transaction, is_open;
} held_connection;

typedef struct connection_finder {
    kk_visits *visits;
    kapasite_names pairs;         /* a service and a pool that it calls */
    KAPASITE_LIST(double) counts; /* by pair, the waits that such a call came straight after */

    kk_keyed_list calls; /* a key is the number of the call's connection, or 0 */
    KAPASITE_LIST(held_connection) held;
    double clock_step;
} connection_finder;

static kk_visit *call_at(const connection_finder *finder, size_t place) {
    return kk_visit_at(finder->visits, finder->calls.items[place].id);
}

static uint16_t flags_of_call(const connection_finder *finder, size_t place) {
    return kk_span_of(finder->visits, call_at(finder, place))->flags;
}

/* The first call that may have begun after the wait at `place` ended. */
static size_t first_after_wait(const connection_finder *finder, size_t place) {
    const kk_visit *wait = call_at(finder, place);
    const double earliest = fmax(wait->called_at, kk_call_end(wait) - finder->clock_step) - 1e-4;
    size_t low = 0;
    for (size_t high = finder->calls.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (call_at(finder, middle)->called_at < earliest) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* A wait may name its peer in a way that no call does. */
static bool may_use_wait(const connection_finder *finder, const kk_visit *wait, size_t place) {
    const kk_visit *call = call_at(finder, place);
    const kk_held_span *waiting = kk_span_of(finder->visits, wait);
    return call->kind != KK_VISIT_POOL_WAIT && call->pool != KAPASITE_NO_ID &&
           finder->calls.items[place].key == 0 &&
           (waiting->peer == KAPASITE_NO_ID || waiting->peer == call->pool ||
            !finder->visits->set->services.items[waiting->peer].is_called);
}

/* Most waits do not say whom they are for, and a coarse clock may leave several calls that could
 * have come next. The one whose pool most often follows a wait is taken. With `is_counting`, this
 * only gathers those counts. Returns the call's place, or SIZE_MAX. */
static size_t find_user(connection_finder *finder, size_t place, bool is_counting) {
    const kk_visit *wait = call_at(finder, place);
    const uint32_t service = kk_span_of(finder->visits, wait)->service;
    const size_t first = first_after_wait(finder, place);
    size_t best = SIZE_MAX;
    double best_count = -1;
    double latest = (double)INFINITY;
    for (size_t at = first; at < finder->calls.count && at < first + MOST_CANDIDATES &&
                            call_at(finder, at)->called_at <= latest;
         at++) {
        if (!may_use_wait(finder, wait, at)) {
            continue;
        }
        latest = fmin(latest, call_at(finder, at)->called_at + 1.5 * finder->clock_step);
        const uint32_t pair = kapasite_names_add(
            finder->visits->arena, &finder->pairs,
            kapasite_pair_tag(service, call_at(finder, at)->pool), KAPASITE_NO_TEXT);
        if (pair == KAPASITE_NO_ID ||
            !KAPASITE_RESERVE(finder->visits->arena, finder->counts, (size_t)pair + 1)) {
            return SIZE_MAX;
        }
        finder->counts.items[pair] += is_counting;
        if (finder->counts.items[pair] > best_count) {
            best = at;
            best_count = finder->counts.items[pair];
        }
    }
    return best;
}

static held_connection *open_connection(connection_finder *finder, uint32_t wait, size_t place) {
    const held_connection opened = {.wait = wait,
                                    .pool = call_at(finder, place)->pool,
                                    .number = (uint32_t)finder->held.count + 1,
                                    .first = place,
                                    .last = place,
                                    .is_open = true};
    finder->calls.items[place].key = opened.number;
    if (!KAPASITE_APPEND(finder->visits->arena, finder->held, opened)) {
        return NULL;
    }
    return &finder->held.items[opened.number - 1];
}

/* The open connection to the call's pool that fell idle last before the call. */
static held_connection *idle_connection(const connection_finder *finder, size_t place) {
    const kk_visit *call = call_at(finder, place);
    for (size_t at = place; at-- > 0 && at + MOST_CANDIDATES > place;) {
        const size_t number = (size_t)finder->calls.items[at].key;
        held_connection *held = number != 0 ? &finder->held.items[number - 1] : NULL;
        if (held != NULL && held->is_open && held->pool == call->pool && held->last == at &&
            kk_call_end(call_at(finder, at)) <= call->called_at + finder->clock_step) {
            return held;
        }
    }
    return NULL;
}

/* Many drivers begin a transaction with no span. It then began with the first statement since the
 * last connection to that pool. */
static held_connection *open_before_commit(connection_finder *finder, size_t commit) {
    held_connection *held = open_connection(finder, KAPASITE_NO_ID, commit);
    for (size_t at = commit; held != NULL && at-- > 0;) {
        if (call_at(finder, at)->pool == held->pool &&
            call_at(finder, at)->kind == KK_VISIT_OPAQUE) {
            if (finder->calls.items[at].key != 0) {
                break;
            }
            finder->calls.items[at].key = held->number;
            held->first = at;
        }
    }
    return held;
}

static void follow_call(connection_finder *finder, size_t place) {
    const uint16_t flags = flags_of_call(finder, place);
    const size_t number = (size_t)finder->calls.items[place].key;
    held_connection *held =
        number != 0 ? &finder->held.items[number - 1] : idle_connection(finder, place);
    KAPASITE_ASSERT(number == 0 || held != NULL);
    if (held == NULL && (flags & KK_FIT_INPUT_BEGIN) != 0) {
        held = open_connection(finder, KAPASITE_NO_ID, place);
    } else if (held == NULL && (flags & KK_FIT_INPUT_COMMIT) != 0) {
        held = open_before_commit(finder, place);
    }
    if (held != NULL) {
        finder->calls.items[place].key = held->number;
        held->last = place;
        held->length =
            kk_call_end(call_at(finder, place)) - call_at(finder, held->first)->called_at;
        held->is_transaction |= (flags & (KK_FIT_INPUT_BEGIN | KK_FIT_INPUT_COMMIT)) != 0;
        held->is_open = held->wait != KAPASITE_NO_ID || (flags & KK_FIT_INPUT_COMMIT) == 0;
    }
}

/* The connection was taken when the wait ended. A gap that the clock cannot tell from 0 is none. */
static void put_wait_before(const connection_finder *finder, kk_visit *holder, kk_visit *wait) {
    const double gap = holder->called_at - kk_call_end(wait);
    const double earlier = wait->call_time + (gap > finder->clock_step ? gap : 0);
    holder->wait = wait->call_time;
    holder->duration = holder->call_time += earlier;
    holder->start = wait->start;
    holder->called_at = wait->called_at;
    holder->flags |= KK_VISIT_POOLED;
}

/* The calls that lie within a connection are made while it is held. Shorter connections have been
 * made stretches already, and take the place of their first calls in the list. */
static uint32_t make_stretch(connection_finder *finder, const held_connection *held) {
    kk_visits *visits = finder->visits;
    const uint32_t caller = call_at(finder, held->first)->cause;
    const double end = kk_call_end(call_at(finder, held->last));
    const uint32_t stretch =
        kk_add_stretch(visits, held->is_transaction ? KK_VISIT_TRANSACTION : KK_VISIT_CONNECTION,
                       finder->calls.items[held->first].id, end);
    for (size_t at = held->first; stretch != KAPASITE_NO_ID && at <= held->last; at++) {
        kk_visit *call = call_at(finder, at);
        const bool is_its_own = finder->calls.items[at].key == held->number;
        const bool lies_within =
            call->cause == caller && call->pool != held->pool && call->kind != KK_VISIT_POOL_WAIT &&
            (finder->calls.items[at].key == 0) && kk_call_end(call) <= end + finder->clock_step;
        if (is_its_own && call->kind == KK_VISIT_OPAQUE) {
            call->flags |= KK_VISIT_ABSORBED;
        } else if (is_its_own || lies_within) {
            kk_move_into_stretch(visits, finder->calls.items[at].id, stretch);
        }
    }
    return stretch;
}

static bool hold_connection(connection_finder *finder, const held_connection *held) {
    uint32_t holder = finder->calls.items[held->first].id;
    if (held->first != held->last || call_at(finder, held->first)->kind != KK_VISIT_OPAQUE) {
        holder = make_stretch(finder, held);
    }
    if (holder == KAPASITE_NO_ID) {
        return false;
    }
    finder->calls.items[held->first] = (kk_keyed){0, holder};
    if (held->wait != KAPASITE_NO_ID) {
        put_wait_before(finder, kk_visit_at(finder->visits, holder),
                        kk_visit_at(finder->visits, held->wait));
    }
    return true;
}

static bool search_visit(connection_finder *finder, uint32_t id, bool is_counting) {
    kk_visits *visits = finder->visits;
    if (!kk_list_calls(visits, id, &finder->calls)) {
        return false;
    }
    finder->held.count = 0;
    finder->clock_step = kk_step_of_calls(visits, kk_visit_at(visits, id));
    size_t awaited = 0;
    for (size_t at = 0; at < finder->calls.count; at++) {
        if (!call_at(finder, at)->is_detached) {
            finder->calls.items[awaited++] = (kk_keyed){0, finder->calls.items[at].id};
        }
    }
    finder->calls.count = awaited;
    for (size_t at = 0; at < finder->calls.count; at++) {
        if (call_at(finder, at)->kind != KK_VISIT_POOL_WAIT) {
            continue;
        }
        const size_t user = find_user(finder, at, is_counting);
        if (!is_counting) {
            call_at(finder, at)->flags |= KK_VISIT_ABSORBED;
        }
        if (user != SIZE_MAX && !is_counting) {
            open_connection(finder, finder->calls.items[at].id, user);
        }
    }
    for (size_t at = 0;
         !is_counting && at < finder->calls.count && kapasite_arena_ok(visits->arena); at++) {
        if (call_at(finder, at)->kind != KK_VISIT_POOL_WAIT &&
            call_at(finder, at)->pool != KAPASITE_NO_ID) {
            follow_call(finder, at);
        }
    }
    bool good = kapasite_arena_ok(visits->arena) && KK_SORT_LIST(visits->arena, finder->held);
    for (size_t i = 0; good && i < finder->held.count; i++) {
        good = hold_connection(finder, &finder->held.items[i]);
    }
    return good;
}

/* ---- Names ---- */

static uint32_t joined_name(kk_visits *visits, uint32_t first, const char *link, uint32_t second) {
    kapasite_names *texts = &visits->set->texts;
    char name[3 * KK_FIT_MAX_NAME];
    const int size =
        snprintf(name, sizeof name, "%s%s%s", kapasite_names_text(texts, first).data, link,
                 second != KAPASITE_NO_ID ? kapasite_names_text(texts, second).data : "");
    return kapasite_names_add(visits->arena, texts, 0,
                              kk_text_cut((kk_text){name, (size_t)size}, KK_FIT_MAX_NAME));
}

static uint32_t calling_service(const kk_visits *visits, const kk_visit *visit) {
    const kk_visit *caller =
        visit->cause != KAPASITE_NO_ID ? kk_visit_at(visits, visit->cause) : visit;
    return kk_span_of(visits, kk_host_of(visits, caller))->service;
}

typedef struct pool_use {
    uint32_t owner; /* the first service to have connections to it in a pool of its own, + 1 */
    size_t calls, pooled;
} pool_use;

/* A few waits are put before the wrong call, so a pool must have more than a few. */
static bool name_pools(kk_visits *visits) {
    pool_use *uses =
        kapasite_arena_take(visits->arena, visits->set->texts.keys.count, sizeof *uses);
    for (size_t id = 0; uses != NULL && id < visits->list.count; id++) {
        const kk_visit *visit = kk_visit_at(visits, id);
        if (visit->pool != KAPASITE_NO_ID && (visit->flags & KK_VISIT_ABSORBED) == 0) {
            pool_use *use = &uses[visit->pool];
            use->calls++;
            if ((visit->flags & KK_VISIT_POOLED) != 0 && use->pooled++ == 0) {
                use->owner = calling_service(visits, visit) + 1;
            }
        }
    }
    for (size_t id = 0; uses != NULL && id < visits->list.count; id++) {
        kk_visit *visit = kk_visit_at(visits, id);
        const pool_use *use = visit->pool != KAPASITE_NO_ID ? &uses[visit->pool] : NULL;
        if (use == NULL || use->pooled <= use->calls / MOST_CALLS_FOR_A_WAIT) {
            visit->flags &= (uint8_t)~KK_VISIT_POOLED;
            continue;
        }
        const uint32_t caller = calling_service(visits, visit);
        const bool is_owners = caller + 1 == use->owner;
        if ((visit->flags & KK_VISIT_POOLED) != 0 && !is_owners) {
            visit->pool = joined_name(visits, visit->pool, "-from-", caller);
        } else if (visit->kind == KK_VISIT_SERVER || !is_owners) {
            visit->pool = joined_name(visits, visit->pool, "-service", KAPASITE_NO_ID);
        }
    }
    kapasite_arena_give_back(visits->arena, uses);
    return kapasite_arena_ok(visits->arena);
}

bool kk_find_connections(kk_visits *visits) {
    if ((visits->set->flags &
         (KK_FIT_INPUT_POOL_WAIT | KK_FIT_INPUT_BEGIN | KK_FIT_INPUT_COMMIT)) == 0) {
        return true;
    }
    connection_finder finder = {.visits = visits};
    for (int is_counting = 1; is_counting >= 0; is_counting--) {
        for (uint32_t id = 0; id < visits->of_spans; id++) {
            if (kk_visit_at(visits, id)->first_call != KAPASITE_NO_ID &&
                !search_visit(&finder, id, is_counting)) {
                return false;
            }
        }
    }
    kk_link_visits(visits);
    return name_pools(visits);
}
