#include "plain_model.h"

#include "plain_parts.h"

static struct {
    sketch s;
    plain_result result;
    uint64_t now, clients, clock;
    list timers, agenda, waiting, joined, hung;
    call calls[MOST];
    attempt attempts[MOST];
    size_t call_count, attempt_count;
    origin of_step[OPERATIONS + 1][STEPS], of_traffic[TRAFFICS + 1];
    uint64_t held[POOLS + 1][REPLICAS], load[POOLS + 1][REPLICAS + 1],
        load_since[POOLS + 1][REPLICAS + 1];
    uint64_t next_replica[POOLS + 1], outages[POOLS + 1], slow_spells[POOLS + 1];
    uint64_t idle_since[POOLS + 1][REPLICAS]; /* while it offers to take from a shared queue */
    uint64_t hangs[POOLS + 1][REPLICAS];
    uint32_t struck[CHANGES][REPLICAS]; /* each in its turn, from 1 */
    uint64_t cached_until[CACHES + 1];
    attempt *loader[CACHES + 1];
} w;

static void add(list *to, happening what, uint64_t due, attempt *a, call *c) {
    require(to->count < MOST);
    to->entries[to->count++] = (entry){what, due, a, c};
}

static entry take(list *from, size_t place) {
    const entry taken = from->entries[place];
    memmove(&from->entries[place], &from->entries[place + 1],
            (--from->count - place) * sizeof taken);
    return taken;
}

static uint32_t pool_of(const attempt *a) {
    return w.s.pool_of[a->call->operation];
}

static bool has_flag(uint32_t pool, uint32_t flag) {
    return (w.s.pools[pool].flags & flag) != 0;
}

static uint32_t host_of(uint32_t pool) {
    return w.s.pools[pool].per != 0 ? w.s.pools[pool].per : pool;
}

static bool hangs(uint32_t pool, uint32_t replica) {
    return w.hangs[host_of(pool)][replica] != 0;
}

static bool is_open(uint32_t pool, uint32_t replica) {
    return w.outages[pool] == 0 && !hangs(pool, replica);
}

static const sketch_step *step_of(const attempt *a) {
    return &w.s.steps[a->call->operation][a->step];
}

/* Traffic 0 takes the tally of inner calls, and is never read. */
#define TALLY(a, change)                                                                           \
    (w.result.operations[(a)->call->operation].change, w.result.traffics[(a)->call->traffic].change)

static void change_load(const attempt *a, int64_t by) {
    w.load[pool_of(a)][a->replica] += (uint64_t)by;
    w.load_since[pool_of(a)][a->replica] = ++w.clock;
}

static bool has_free_worker(uint32_t pool, uint32_t replica) {
    return w.s.pools[pool].workers == 0 || w.held[pool][replica] < w.s.pools[pool].workers;
}

static void hold(attempt *a) {
    a->holds = true;
    w.held[pool_of(a)][a->replica]++;
}

static void begin(attempt *a) {
    hold(a);
    a->is_running = true;
    TALLY(a, running += 1);
    TALLY(a, started += 1);
    TALLY(a, wait_sum += w.now - a->arrived);
    add(&w.agenda, GOES_ON, 0, a, NULL);
}

static void stop_waiting(attempt *a) {
    size_t place = 0;
    while (w.waiting.entries[place].attempt != a) {
        place++;
    }
    take(&w.waiting, place);
    TALLY(a, queued -= a->is_queued);
    a->is_queued = a->is_resuming = false;
}

static attempt *next_to_serve(uint32_t pool, uint32_t replica) {
    attempt *fresh = NULL, *resuming = NULL;
    for (size_t i = 0; i < w.waiting.count; i++) {
        attempt *a = w.waiting.entries[i].attempt;
        if (pool_of(a) != pool || (a->replica != replica && a->replica != SHARED)) {
            continue;
        }
        if (a->is_resuming) {
            resuming = resuming != NULL ? resuming : a;
        } else if (is_open(pool, replica) &&
                   (fresh == NULL || has_flag(pool, KK_SERVICE_POOL_LIFO))) {
            fresh = a;
        }
    }
    return resuming != NULL && (fresh == NULL || resuming->waiting_since <= fresh->arrived)
               ? resuming
               : fresh;
}

static uint64_t queued_at(uint32_t pool, uint32_t replica) {
    uint64_t count = 0;
    for (size_t i = 0; i < w.waiting.count; i++) {
        const attempt *a = w.waiting.entries[i].attempt;
        count += a->is_queued && pool_of(a) == pool && a->replica == replica;
    }
    return count;
}

static void move_to(attempt *a, uint32_t replica) {
    a->replica = replica;
    if (pool_of(a) == 1 || w.s.pools[pool_of(a)].per != 0) {
        a->web_replica = replica + 1;
    }
}

static void offer_to_take(uint32_t pool, uint32_t replica) {
    if (w.idle_since[pool][replica] == 0 && has_free_worker(pool, replica) &&
        queued_at(pool, SHARED) == 0) {
        w.idle_since[pool][replica] = ++w.clock;
    }
}

/* The one whose offer is oldest. An offer that it cannot keep lapses. */
static uint32_t choose_taker(uint32_t pool) {
    for (;;) {
        uint32_t oldest = SHARED;
        for (uint32_t i = 0; i < w.s.pools[pool].replicas; i++) {
            const uint64_t since = w.idle_since[pool][i];
            oldest =
                since != 0 && (oldest == SHARED || since < w.idle_since[pool][oldest]) ? i : oldest;
        }
        if (oldest == SHARED) {
            return SHARED;
        }
        w.idle_since[pool][oldest] = 0;
        if (is_open(pool, oldest) && has_free_worker(pool, oldest)) {
            return oldest;
        }
    }
}

static void serve(uint32_t pool, uint32_t replica) {
    for (attempt *a = next_to_serve(pool, replica); a != NULL && has_free_worker(pool, replica);
         a = next_to_serve(pool, replica)) {
        stop_waiting(a);
        if (a->is_running) {
            hold(a);
            add(&w.agenda, GOES_ON, 0, a, NULL);
        } else if (a->is_abandoned && has_flag(pool, KK_SERVICE_POOL_DROP_ABANDONED)) {
            change_load(a, -1);
            TALLY(a, dropped += 1);
        } else {
            move_to(a, replica);
            begin(a);
        }
    }
    offer_to_take(pool, replica);
}

static void let_go(attempt *a) {
    if (a->holds) {
        a->holds = false;
        w.held[pool_of(a)][a->replica]--;
        serve(pool_of(a), a->replica);
    }
}

static uint32_t choose_replica(const attempt *a) {
    const uint32_t id = pool_of(a);
    const kk_service_pool *pool = &w.s.pools[id];
    const uint64_t count = w.s.pools[host_of(id)].replicas;
    if (pool->per != 0 && a->web_replica != 0) {
        return a->web_replica - 1;
    }
    if (has_flag(id, KK_SERVICE_POOL_SHARED_QUEUE)) {
        return queued_at(id, SHARED) == 0 ? choose_taker(id) : SHARED;
    }
    if (pool->balance == KK_BALANCE_ROUND_ROBIN) {
        return (uint32_t)(w.next_replica[id]++ % count);
    }
    uint32_t best = 0;
    for (uint32_t i = 1; i < count; i++) {
        const bool is_longer = w.load_since[id][i] < w.load_since[id][best];
        best = w.load[id][i] < w.load[id][best] + is_longer ? i : best;
    }
    return best;
}

static void refuse(attempt *a) {
    TALLY(a, rejected += 1);
    a->has_left = true;
    add(&w.agenda, IS_REFUSED, 0, a, NULL);
}

static void arrive(attempt *a) {
    const uint32_t id = pool_of(a);
    const kk_service_pool *pool = &w.s.pools[id];
    move_to(a, choose_replica(a));
    TALLY(a, attempts += 1);
    const uint64_t ahead = queued_at(id, a->replica);
    if (a->replica != SHARED && ahead == 0 && is_open(id, a->replica) &&
        has_free_worker(id, a->replica)) {
        change_load(a, 1);
        begin(a);
        offer_to_take(id, a->replica);
    } else if (has_flag(id, KK_SERVICE_POOL_QUEUE_LIMIT) && ahead >= pool->queue_limit) {
        refuse(a);
    } else {
        change_load(a, 1);
        a->is_queued = true;
        TALLY(a, queued += 1);
        add(&w.waiting, GOES_ON, 0, a, NULL);
        if (pool->max_wait != 0) {
            add(&w.timers, WAITED_ENOUGH, w.now + pool->max_wait, a, NULL);
        }
    }
}

static void send_attempt(call *c) {
    origin *from = c->origin;
    c->last_sent = w.now;
    c->is_probe = from->is_open;
    if (from->is_open && w.now < from->probe_at) {
        add(&w.agenda, IS_BROKEN, 0, NULL, c);
        return;
    }
    from->probe_at = w.now + from->options->breaker_pause;
    require(w.attempt_count < MOST);
    attempt *a = c->current = &w.attempts[w.attempt_count++];
    *a = (attempt){
        .call = c, .arrived = w.now, .web_replica = c->caller != NULL ? c->caller->web_replica : 0};
    if (from->options->timeout.mean != 0) {
        add(&w.timers, TIMES_OUT, w.now + (uint64_t)from->options->timeout.mean, a, NULL);
    }
    arrive(a);
}

static void start_call(call *c) {
    c->retries = 0;
    c->origin->budget = fmin(c->origin->budget + c->origin->options->retry_budget, 10);
    send_attempt(c);
}

static call *new_call(call c) {
    require(w.call_count < MOST);
    w.calls[w.call_count] = c;
    return &w.calls[w.call_count++];
}

static void give_up(call *c) {
    if (c->current != NULL) {
        c->current->is_abandoned = true;
        if (!c->current->has_left) {
            TALLY(c->current, timed_out += 1);
        }
    }
    c->current = NULL;
}

static bool is_optional(const kk_call_options *options) {
    return (options->flags & KK_CALL_OPTIONAL) != 0;
}

static void pass_step(attempt *a, bool fails) {
    do {
        a->step++;
    } while (step_of(a)->given.flags == KK_STEP_PARALLEL);
    add(&w.agenda, fails ? FAILS : GOES_ON, 0, a, NULL);
}

static void end_calls(attempt *a, bool fails, bool is_loaded) {
    const uint32_t cache = step_of(a)->given.cache;
    if (cache != 0 && is_loaded) {
        w.cached_until[cache] = w.s.caches[cache].ttl != 0 ? w.now + w.s.caches[cache].ttl : MOST;
    }
    w.loader[cache] = w.loader[cache] != a ? w.loader[cache] : NULL;
    pass_step(a, fails);
    for (size_t i = 0; i < w.joined.count;) {
        attempt *follower = w.joined.entries[i].attempt;
        if (follower->leader == a) {
            take(&w.joined, i);
            pass_step(follower, !is_loaded && !is_optional(&step_of(follower)->call));
        } else {
            i++;
        }
    }
}

static void let_client_think(uint64_t least) {
    const uint64_t think = (uint64_t)w.s.traffics[2].think.mean;
    add(&w.timers, CLIENT_RETURNS, w.now + (think > least ? think : least), NULL, NULL);
}

static void end_request(const call *c, bool succeeded) {
    plain_tally *tally = &w.result.traffics[c->traffic];
    tally->succeeded += succeeded;
    tally->failed += !succeeded;
    tally->latency_sum += succeeded ? w.now - c->born : 0;
    w.result.requests[c->operation]++;
    w.result.request_turns[c->operation] += w.now - c->born;
    if (c->traffic == 2) {
        let_client_think(c->last_sent == w.now);
    }
}

static void end_call(call *c, bool succeeded) {
    if (c->caller == NULL) {
        end_request(c, succeeded);
        return;
    }
    const bool fails = !succeeded && !is_optional(c->origin->options);
    c->has_failed = c->has_failed || !succeeded;
    if (!fails && --c->left != 0) {
        start_call(c);
        return;
    }
    c->is_over = true;
    bool all_are_over = true;
    for (call *other = c->caller->calls; other != NULL; other = other->next_of_caller) {
        if (fails) {
            give_up(other);
            other->is_over = true;
        }
        all_are_over = all_are_over && other->is_over;
    }
    if (all_are_over) {
        end_calls(c->caller, fails, !c->has_failed);
    }
}

static void tell_breaker(const call *c, bool succeeded) {
    origin *from = c->origin;
    const uint64_t window = from->options->breaker_window;
    if (window == 0 || from->is_open) {
        from->is_open = from->is_open && !(c->is_probe && succeeded);
        from->heard = 0;
        return;
    }
    from->history[from->heard++ % window] = !succeeded;
    double failures = 0;
    for (size_t i = 0; i < window; i++) {
        failures += from->history[i];
    }
    from->is_open = from->heard >= window && failures / (double)window >= 0.5;
    from->probe_at = w.now + from->options->breaker_pause;
}

static void hear(call *c, bool succeeded) {
    const kk_call_options *options = c->origin->options;
    const bool has_budget = (options->flags & KK_CALL_RETRY_BUDGET) != 0;
    c->current = NULL;
    tell_breaker(c, succeeded);
    if (succeeded || c->retries == options->retries || (has_budget && c->origin->budget < 1)) {
        end_call(c, succeeded);
        return;
    }
    c->origin->budget -= has_budget;
    const uint64_t pause = (uint64_t)options->backoff.mean << c->retries++;
    add(&w.timers, BACKOFF_ENDS, w.now + (pause != 0 ? pause : c->last_sent == w.now), NULL, c);
}

static void finish(attempt *a, bool succeeded) {
    plain_tally *tally = &w.result.operations[a->call->operation];
    tally->succeeded += succeeded;
    tally->latency_sum += succeeded ? w.now - a->arrived : 0;
    TALLY(a, completed += 1);
    TALLY(a, running -= 1);
    a->is_running = false;
    change_load(a, -1);
    let_go(a);
    if (!a->is_abandoned) {
        hear(a->call, succeeded);
    }
}

static void make_calls(attempt *a) {
    uint32_t place = a->step;
    const sketch_step *steps = w.s.steps[a->call->operation];
    a->calls = NULL;
    do {
        a->calls = new_call((call){.origin = &w.of_step[a->call->operation][place],
                                   .operation = steps[place].given.operation,
                                   .caller = a,
                                   .left = (uint64_t)steps[place].call.times,
                                   .next_of_caller = a->calls});
        start_call(a->calls);
    } while (steps[++place].given.flags == KK_STEP_PARALLEL);
}

static uint32_t height_of(uint32_t operation) {
    uint32_t height = 0;
    for (const sketch_step *step = w.s.steps[operation]; step->given.kind != 0; step++) {
        const uint32_t through =
            step->given.operation != 0 ? height_of(step->given.operation) + 1 : 0;
        height = through > height ? through : height;
    }
    return height;
}

static bool read_cache(attempt *a, uint32_t cache) {
    attempt *loader = w.loader[cache];
    w.result.gets[cache]++;
    if (w.now < w.cached_until[cache]) {
        w.result.hits[cache]++;
        return true;
    }
    if (loader != NULL &&
        height_of(step_of(loader)->given.operation) < height_of(a->call->operation)) {
        a->leader = loader;
        add(&w.joined, GOES_ON, 0, a, NULL);
        return false;
    }
    if (loader == NULL && (w.s.caches[cache].flags & KK_SERVICE_CACHE_SINGLE_FLIGHT) != 0) {
        w.loader[cache] = a;
    }
    make_calls(a);
    return false;
}

/* Returns whether the step is over. */
static bool take_step(attempt *a, const kk_service_step *step) {
    if (has_flag(pool_of(a), KK_SERVICE_POOL_NONBLOCKING) && step->kind != KK_STEP_WORK) {
        let_go(a);
    } else if (!a->holds && has_free_worker(pool_of(a), a->replica)) {
        hold(a);
    } else if (!a->holds) {
        a->is_resuming = true;
        a->waiting_since = w.now;
        add(&w.waiting, GOES_ON, 0, a, NULL);
        return false;
    }
    if (step->kind == KK_STEP_CACHE) {
        return read_cache(a, step->cache);
    }
    const uint64_t length = (uint64_t)step->duration.mean << w.slow_spells[pool_of(a)];
    if (step->kind == KK_STEP_CALL) {
        make_calls(a);
    } else if (length != 0) {
        add(&w.timers, STEP_ENDS, w.now + length, a, NULL);
    }
    return step->kind != KK_STEP_CALL && length == 0;
}

static void go_on(attempt *a) {
    for (; step_of(a)->given.kind != 0; a->step++) {
        if (!take_step(a, &step_of(a)->given)) {
            return;
        }
    }
    finish(a, true);
}

static void request(uint32_t traffic, uint32_t operation) {
    start_call(new_call((call){.origin = &w.of_traffic[traffic],
                               .operation = operation,
                               .traffic = traffic,
                               .born = w.now}));
}

static void happen_to_attempt(happening what, attempt *a) {
    if (what == STEP_ENDS) {
        a->step++;
        what = GOES_ON;
    }
    if ((what == GOES_ON || what == FAILS) && hangs(pool_of(a), a->replica)) {
        add(&w.hung, what, 0, a, NULL);
    } else if (what == GOES_ON) {
        go_on(a);
    } else if (what == FAILS) {
        finish(a, false);
    } else if (what == WAITED_ENOUGH && a->is_queued) {
        stop_waiting(a);
        change_load(a, -1);
        refuse(a);
    } else if (what != WAITED_ENOUGH && a->call->current == a) {
        if (what == TIMES_OUT) {
            give_up(a->call);
        }
        hear(a->call, false);
    }
}

static void happen(entry e) {
    if (e.attempt != NULL) {
        happen_to_attempt(e.what, e.attempt);
    } else if (e.call == NULL && w.clients != 0) {
        request(2, w.s.traffics[2].operation);
    } else if (e.call != NULL && !e.call->is_over && e.what == BACKOFF_ENDS) {
        send_attempt(e.call);
    } else if (e.call != NULL && !e.call->is_over) {
        end_call(e.call, false);
    }
}

static void work_through_agenda(void) {
    while (w.agenda.count != 0) {
        happen(take(&w.agenda, 0));
    }
}

static void fire_timers(happening first, happening last) {
    for (size_t i = 0; i < w.timers.count;) {
        const entry *e = &w.timers.entries[i];
        if (e->due == w.now && e->what >= first && e->what <= last) {
            happen(take(&w.timers, i));
            work_through_agenda();
        } else {
            i++;
        }
    }
}

static void stop_hanging(uint32_t pool, uint32_t replica) {
    for (size_t i = 0; i < w.hung.count;) {
        const entry *e = &w.hung.entries[i];
        if (pool_of(e->attempt) == pool && e->attempt->replica == replica) {
            add(&w.agenda, e->what, 0, e->attempt, NULL);
            take(&w.hung, i);
        } else {
            i++;
        }
    }
    serve(pool, replica);
}

/* The host goes on first, and then the pools that are `per` it, from the last. */
static void change_hang(uint32_t host, uint32_t replica, bool is_end) {
    w.hangs[host][replica] += is_end ? UINT64_MAX : 1;
    if (!hangs(host, replica)) {
        stop_hanging(host, replica);
        for (uint32_t pool = POOLS; pool > host; pool--) {
            if (host_of(pool) == host) {
                stop_hanging(pool, replica);
            }
        }
    }
}

static void apply_hang(const kk_service_change *change, bool is_end) {
    const uint64_t replicas = w.s.pools[change->target].replicas;
    const uint64_t count = change->replicas.count != 0 ? change->replicas.count : replicas;
    uint32_t *struck = w.struck[change - w.s.changes], chosen = 0;
    for (int takes_hung = 0; !is_end && takes_hung <= 1; takes_hung++) {
        for (uint32_t i = 0; i < replicas && chosen < count; i++) {
            const bool is_next =
                change->replicas.count == 0 || hangs(change->target, i) == takes_hung;
            struck[i] = struck[i] == 0 && is_next ? ++chosen : struck[i];
        }
    }
    for (uint32_t turn = 1; turn <= replicas; turn++) {
        for (uint32_t i = 0; i < replicas; i++) {
            if (struck[i] == turn) {
                change_hang(change->target, i, is_end);
            }
        }
    }
    work_through_agenda();
}

static void apply(const kk_service_change *change, bool is_end) {
    kk_service_pool *pool = &w.s.pools[change->target];
    const uint64_t value = (uint64_t)change->value, step = is_end ? UINT64_MAX : 1;
    switch (change->kind) {
    case KK_SERVICE_OUTAGE:
        w.outages[change->target] += step;
        break;
    case KK_SERVICE_SLOW:
        w.slow_spells[change->target] += step;
        break;
    case KK_SERVICE_FLUSH:
        w.cached_until[change->target] = 0;
        break;
    case KK_SERVICE_SET_WORKERS:
        pool->workers = value;
        break;
    case KK_SERVICE_SET_MAX_WAIT:
        pool->max_wait = value;
        break;
    case KK_SERVICE_SET_QUEUE_LIMIT:
        pool->flags |= KK_SERVICE_POOL_QUEUE_LIMIT;
        pool->queue_limit = value;
        break;
    default:
        w.clients = value;
    }
    const bool touches_workers = change->kind != KK_SERVICE_SLOW &&
                                 change->kind != KK_SERVICE_FLUSH &&
                                 change->kind != KK_SERVICE_SET_CLIENTS;
    for (uint32_t replica = 0;
         touches_workers && replica < w.s.pools[host_of(change->target)].replicas; replica++) {
        serve(change->target, replica);
    }
    work_through_agenda();
}

static void begin_turn(void) {
    for (uint32_t is_end = 0; is_end <= 1; is_end++) {
        for (const kk_service_change *change = w.s.changes; change <= w.s.changes + CHANGES;
             change++) {
            if (is_end ? change->until == w.now && w.now != 0 : change->time == w.now) {
                (change->kind == KK_SERVICE_HANG ? apply_hang : apply)(change, is_end);
            }
        }
    }
    fire_timers(BACKOFF_ENDS, CLIENT_RETURNS);
    for (size_t i = 0; i < ARRIVALS; i++) {
        if (w.s.arrivals[i].time == w.now) {
            request(1, w.s.arrivals[i].operation);
            work_through_agenda();
        }
    }
}

static void count_turn(plain_tally *tallies, size_t last) {
    for (size_t id = 1; id <= last; id++) {
        tallies[id].queued_turns += tallies[id].queued;
        tallies[id].running_turns += tallies[id].running;
    }
}

static void reset(const sketch *given) {
    w.s = *given;
    w.result = (plain_result){0};
    w.now = w.clock = 0;
    w.timers.count = w.waiting.count = w.joined.count = w.hung.count = w.call_count =
        w.attempt_count = 0;
    memset(&w.of_step, 0, (size_t)((const char *)(&w + 1) - (const char *)&w.of_step));
    for (uint32_t id = 1; id <= OPERATIONS; id++) {
        for (size_t place = 0; place < STEPS; place++) {
            w.of_step[id][place].options = &given->steps[id][place].call;
        }
    }
    for (uint32_t id = 1; id <= TRAFFICS; id++) {
        w.of_traffic[id].options = &given->traffic_calls[id];
    }
    for (uint32_t id = 1; id <= POOLS; id++) {
        for (uint32_t replica = 0; replica < REPLICAS; replica++) {
            offer_to_take(id, replica);
        }
    }
    for (w.clients = 0; w.clients < given->traffics[2].clients; w.clients++) {
        let_client_think(0);
    }
}

plain_result run_plain_model(const sketch *given, uint64_t turns) {
    reset(given);
    while (w.now < turns) {
        begin_turn();
        count_turn(w.result.operations, OPERATIONS);
        count_turn(w.result.traffics, TRAFFICS);
        w.now++;
        fire_timers(STEP_ENDS, STEP_ENDS);
        fire_timers(TIMES_OUT, WAITED_ENOUGH);
    }
    for (uint32_t id = 1; id <= OPERATIONS; id++) {
        w.result.running_in[w.s.pool_of[id]] += w.result.operations[id].running;
    }
    return w.result;
}
