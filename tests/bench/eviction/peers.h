/* Plain versions of other eviction policies. Each counts the misses of a cache of `room` entries
 * that gets every key of a trace, and puts it on a miss. */
#ifndef KAPASITE_TESTS_BENCH_EVICTION_PEERS_H
#define KAPASITE_TESTS_BENCH_EVICTION_PEERS_H

#include "traces.h"

#include <stdbool.h>

enum {
    NOWHERE,
    RECENT,
    FREQUENT,
    RECENT_GHOSTS,
    FREQUENT_GHOSTS,
    QUEUES
};

/* Queues of keys, each a ring through a node of its own past the last key. */
typedef struct queues {
    struct node {
        uint32_t older, newer;
        uint8_t queue, reads;
    } * nodes;
    uint32_t ends, sizes[QUEUES];
} queues;

static inline queues queues_for(trace requests) {
    queues made = {zeroed(requests.distinct + QUEUES, sizeof(struct node)), requests.distinct, {0}};
    for (uint32_t end = made.ends; end < made.ends + QUEUES; end++) {
        made.nodes[end].older = made.nodes[end].newer = end;
    }
    return made;
}

static inline uint32_t oldest_in(const queues *q, uint8_t queue) {
    return q->nodes[q->ends + queue].newer;
}

/* Makes the key the newest of a queue. */
static inline void move_to(queues *q, uint32_t key, uint8_t queue) {
    struct node *node = &q->nodes[key], *end = &q->nodes[q->ends + queue];
    if (node->queue != NOWHERE) {
        q->nodes[node->older].newer = node->newer;
        q->nodes[node->newer].older = node->older;
        q->sizes[node->queue]--;
    }
    node->queue = queue;
    if (queue != NOWHERE) {
        node->older = end->older;
        node->newer = q->ends + queue;
        q->nodes[end->older].newer = key;
        end->older = key;
        q->sizes[queue]++;
    }
}

static inline void move_oldest(queues *q, uint8_t from, uint8_t to) {
    move_to(q, oldest_in(q, from), to);
}

static inline uint64_t lru_misses(trace requests, uint32_t room) {
    queues q = queues_for(requests);
    uint64_t misses = 0;
    for (uint32_t i = 0; i < requests.length; i++) {
        misses += q.nodes[requests.keys[i]].queue == NOWHERE;
        move_to(&q, requests.keys[i], RECENT);
        if (q.sizes[RECENT] > room) {
            move_oldest(&q, RECENT, NOWHERE);
        }
    }
    free(q.nodes);
    return misses;
}

/* ARC (Megiddo and Modha, 2003). `target` is the size that it wants for its recent part. */
static inline void arc_make_room(queues *q, uint8_t found, uint32_t room, double *target) {
    const uint32_t *size = q->sizes;
    if (found == RECENT_GHOSTS) {
        *target = fmin(room, *target + fmax(1, (double)size[FREQUENT_GHOSTS] / size[found]));
    } else if (found == FREQUENT_GHOSTS) {
        *target = fmax(0, *target - fmax(1, (double)size[RECENT_GHOSTS] / size[found]));
    } else if (size[RECENT] + size[RECENT_GHOSTS] == room) {
        move_oldest(q, size[RECENT] == room ? RECENT : RECENT_GHOSTS, NOWHERE);
    } else if (size[RECENT_GHOSTS] + size[FREQUENT_GHOSTS] == room) {
        move_oldest(q, FREQUENT_GHOSTS, NOWHERE);
    }
    if (size[RECENT] + size[FREQUENT] < room) {
        return;
    }
    const bool over =
        size[RECENT] > *target || (found == FREQUENT_GHOSTS && size[RECENT] >= *target);
    if (size[RECENT] > 0 && (over || size[FREQUENT] == 0)) {
        move_oldest(q, RECENT, RECENT_GHOSTS);
    } else {
        move_oldest(q, FREQUENT, FREQUENT_GHOSTS);
    }
}

static inline uint64_t arc_misses(trace requests, uint32_t room) {
    queues q = queues_for(requests);
    uint64_t misses = 0;
    double target = 0;
    for (uint32_t i = 0; i < requests.length; i++) {
        const uint8_t found = q.nodes[requests.keys[i]].queue;
        if (found != RECENT && found != FREQUENT) {
            misses++;
            arc_make_room(&q, found, room, &target);
        }
        move_to(&q, requests.keys[i], found == NOWHERE ? RECENT : FREQUENT);
    }
    free(q.nodes);
    return misses;
}

/* S3-FIFO (Yang and others, 2023): a step towards evicting one. Its small queue is a tenth. */
static inline void s3fifo_step(queues *q, uint32_t room) {
    const bool from_small = q->sizes[RECENT] > 0 && q->sizes[RECENT] >= room / 10;
    const uint32_t key = oldest_in(q, from_small ? RECENT : FREQUENT);
    struct node *node = &q->nodes[key];
    if (node->reads > (from_small ? 1 : 0)) {
        node->reads = (uint8_t)(from_small ? 0 : node->reads - 1);
        move_to(q, key, FREQUENT);
        return;
    }
    move_to(q, key, from_small ? RECENT_GHOSTS : NOWHERE);
    if (q->sizes[RECENT_GHOSTS] > room - room / 10) {
        move_oldest(q, RECENT_GHOSTS, NOWHERE);
    }
}

static inline uint64_t s3fifo_misses(trace requests, uint32_t room) {
    queues q = queues_for(requests);
    uint64_t misses = 0;
    for (uint32_t i = 0; i < requests.length; i++) {
        struct node *node = &q.nodes[requests.keys[i]];
        if (node->queue == RECENT || node->queue == FREQUENT) {
            node->reads = (uint8_t)(node->reads + (node->reads < 3));
            continue;
        }
        misses++;
        while (q.sizes[RECENT] + q.sizes[FREQUENT] == room) {
            s3fifo_step(&q, room);
        }
        node->reads = 0;
        move_to(&q, requests.keys[i], node->queue == RECENT_GHOSTS ? FREQUENT : RECENT);
    }
    free(q.nodes);
    return misses;
}

#endif
