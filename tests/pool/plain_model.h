/* The pool's rules, turn by turn, with no timers, queues or cleverness: one list of attempts that
 * is searched for whatever comes next. It takes whole fixed durations, and rates that binary holds
 * exactly. */
#ifndef KAPASITE_TESTS_PLAIN_MODEL_H
#define KAPASITE_TESTS_PLAIN_MODEL_H

#include "pool/pools.h"

enum {
    PLAIN_ROOM = 8192
};

typedef enum place {
    THINKING,
    BACKING_OFF,
    QUEUED,
    FOR_CORE,
    WORKING,
    FOR_ADMISSION,
    CALLING,
    GONE
} place;

typedef struct plain_attempt {
    place place;
    uint64_t order, joined_order; /* when it came to its place, and to the queue */
    uint64_t due, born, deadline, waited, retries;
    bool abandoned;
} plain_attempt;

typedef struct plain_model {
    kk_pool_config config;
    plain_attempt attempts[PLAIN_ROOM];
    uint64_t used, at[GONE + 1], order, now, outage_end;
    double arrivals_due, next_token, latency_sum, wait_sum;
    kk_pool_summary counts;
} plain_model;

static inline void move(plain_model *m, plain_attempt *a, place to, uint64_t due) {
    m->at[a->place]--;
    m->at[to]++;
    a->place = to;
    a->due = due;
    a->order = m->order++;
}

static inline plain_attempt *spawn(plain_model *m, place where, uint64_t due) {
    size_t i = 0;
    while (i < m->used && m->attempts[i].place != GONE) {
        i++;
    }
    require(i < PLAIN_ROOM);
    m->used += i == m->used;
    m->attempts[i] = (plain_attempt){.place = GONE, .born = due};
    move(m, &m->attempts[i], where, due);
    return &m->attempts[i];
}

/* The first, or the last, to come to a place, of those that are due. */
static inline plain_attempt *find(plain_model *m, place where, bool last) {
    plain_attempt *found = NULL;
    for (plain_attempt *a = m->attempts; a < m->attempts + m->used; a++) {
        if (a->place == where && a->due <= m->now &&
            (found == NULL || (a->order > found->order) == last)) {
            found = a;
        }
    }
    return found;
}

static inline uint64_t later(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline void free_client(plain_model *m, uint64_t earliest) {
    if (m->config.clients != 0) {
        spawn(m, THINKING, later(m->now + (uint64_t)m->config.think.mean, earliest));
    }
}

static inline void lose(plain_model *m, plain_attempt lost, uint64_t earliest) {
    if (lost.retries == m->config.retries) {
        m->counts.failed++;
        free_client(m, earliest);
        return;
    }
    const uint64_t due = m->now + ((uint64_t)m->config.backoff.mean << lost.retries);
    plain_attempt *retry = spawn(m, BACKING_OFF, later(due, earliest));
    retry->born = lost.born;
    retry->retries = lost.retries + 1;
}

static inline void complete(plain_model *m, plain_attempt *a, uint64_t earliest) {
    move(m, a, GONE, 0);
    m->counts.completed++;
    if (!a->abandoned) {
        m->counts.succeeded++;
        m->latency_sum += (double)(m->now - a->born);
        free_client(m, earliest);
    }
}

static inline plain_attempt *find_expired(plain_model *m) {
    plain_attempt *found = NULL;
    for (plain_attempt *a = m->attempts; a < m->attempts + m->used; a++) {
        if (a->place >= QUEUED && a->place != GONE && !a->abandoned && a->deadline == m->now &&
            (found == NULL || a->joined_order < found->joined_order)) {
            found = a;
        }
    }
    return found;
}

static inline void end_steps_and_deadlines(plain_model *m) {
    for (plain_attempt *a; (a = find(m, CALLING, false)) != NULL;) {
        complete(m, a, m->now);
    }
    for (plain_attempt *a; (a = find(m, WORKING, false)) != NULL;) {
        move(m, a, FOR_ADMISSION, 0);
    }
    for (plain_attempt *a; m->config.timeout.mean != 0 && (a = find_expired(m)) != NULL;) {
        a->abandoned = true;
        m->counts.timed_out++;
        lose(m, *a, m->now);
    }
}

static inline void apply(plain_model *m, const kk_change *change) {
    kk_pool_config *c = &m->config;
    const uint32_t kind = change->kind;
    if (kind <= KK_CHANGE_NO_ARRIVALS) {
        m->arrivals_due = c->arrival_rate != 0 ? m->arrivals_due : 0;
        c->arrival_rate = change->value;
    } else if (kind == KK_CHANGE_WORKERS) {
        c->workers = (uint64_t)change->value;
    } else if (kind == KK_CHANGE_DEPENDENCY_SLOTS || kind == KK_CHANGE_UNLIMITED_SLOTS) {
        c->dependency_slots = (uint64_t)change->value;
    } else if ((kind == KK_CHANGE_DEPENDENCY_RATE || kind == KK_CHANGE_UNLIMITED_RATE) &&
               change->value != c->dependency_rate) {
        const double owed = (m->next_token - (double)m->now) * c->dependency_rate;
        c->dependency_rate = change->value;
        m->next_token = change->value != 0 ? fmax((double)m->now + owed / change->value, 0) : 0;
    } else if (kind == KK_CHANGE_CALL) {
        c->call = change->duration;
    } else if (kind == KK_CHANGE_OUTAGE) {
        m->outage_end = later(m->outage_end, m->now + (uint64_t)change->value);
    }
}

static inline void join(plain_model *m, plain_attempt *a) {
    move(m, a, QUEUED, 0);
    a->joined_order = a->order;
    a->deadline = m->now + (uint64_t)m->config.timeout.mean;
    m->counts.attempts++;
}

static inline void join_all(plain_model *m) {
    for (plain_attempt *a;
         (a = find(m, BACKING_OFF, false)) != NULL || (a = find(m, THINKING, false)) != NULL;) {
        join(m, a);
    }
    m->arrivals_due += m->config.arrival_rate;
    while (m->arrivals_due > 0) {
        m->arrivals_due--;
        join(m, spawn(m, THINKING, m->now));
    }
}

static inline bool admit_one(plain_model *m) {
    const kk_pool_config *c = &m->config;
    plain_attempt *a = find(m, FOR_ADMISSION, false);
    if (a == NULL || m->now < m->outage_end ||
        (c->dependency_slots != 0 && m->at[CALLING] >= c->dependency_slots) ||
        (c->dependency_rate != 0 && floor(m->next_token) > (double)m->now)) {
        return false;
    }
    if (c->dependency_rate != 0) {
        const double saved = (double)(c->dependency_burst - 1) / c->dependency_rate;
        m->next_token = fmax(m->next_token, (double)m->now - saved) + 1 / c->dependency_rate;
    }
    m->counts.calls_started++;
    m->wait_sum += (double)a->waited;
    move(m, a, CALLING, m->now + (uint64_t)c->call.mean);
    if (c->call.mean == 0) {
        complete(m, a, m->now + 1);
    }
    return true;
}

static inline bool give_one_core(plain_model *m) {
    plain_attempt *a = find(m, FOR_CORE, false);
    if (a == NULL || (m->config.cores != 0 && m->at[WORKING] >= m->config.cores)) {
        return false;
    }
    move(m, a, m->config.work.mean != 0 ? WORKING : FOR_ADMISSION,
         m->now + (uint64_t)m->config.work.mean);
    return true;
}

static inline uint64_t blocked_workers(const plain_model *m) {
    const bool blocks = (m->config.flags & KK_POOL_NONBLOCKING) == 0;
    return m->at[FOR_CORE] + m->at[FOR_ADMISSION] + (blocks ? m->at[CALLING] : 0);
}

static inline bool give_one_worker(plain_model *m) {
    plain_attempt *a = find(m, QUEUED, m->config.queue_order == KK_QUEUE_LIFO);
    if (a == NULL || m->at[WORKING] + blocked_workers(m) >= m->config.workers) {
        return false;
    }
    const bool drops = a->abandoned && (m->config.flags & KK_POOL_DROP_ABANDONED) != 0;
    m->counts.dropped += drops;
    move(m, a, drops ? GONE : FOR_CORE, 0);
    return true;
}

static inline void start_and_reject(plain_model *m) {
    while (admit_one(m) || give_one_core(m) || give_one_worker(m)) {
    }
    m->counts.peak_in_flight =
        later(m->counts.peak_in_flight,
              m->at[FOR_CORE] + m->at[WORKING] + m->at[FOR_ADMISSION] + m->at[CALLING]);
    while ((m->config.flags & KK_POOL_QUEUE_LIMIT) != 0 && m->at[QUEUED] > m->config.queue_limit) {
        plain_attempt *a = find(m, QUEUED, true);
        require(a != NULL);
        move(m, a, GONE, 0);
        m->counts.rejected++;
        lose(m, *a, m->now + 1);
    }
}

static inline void plain_turn(plain_model *m) {
    for (size_t i = 0; i < m->config.change_count; i++) {
        if (m->config.changes[i].time == m->now) {
            apply(m, &m->config.changes[i]);
        }
    }
    join_all(m);
    start_and_reject(m);
    m->counts.working_turns += m->at[WORKING];
    m->counts.blocked_turns += blocked_workers(m);
    for (plain_attempt *a = m->attempts; a < m->attempts + m->used; a++) {
        a->waited += a->place == QUEUED || a->place == FOR_CORE || a->place == FOR_ADMISSION;
    }
    m->now++;
    end_steps_and_deadlines(m);
}

static inline void plain_run(plain_model *m, kk_pool_config config) {
    memset(m, 0, sizeof *m);
    m->config = config;
    for (uint64_t client = 0; client < config.clients; client++) {
        free_client(m, 0);
    }
    while (m->now < config.turns) {
        plain_turn(m);
    }
}

#endif
