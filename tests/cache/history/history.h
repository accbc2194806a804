/* A record of what threads asked of one key of a cache, and a check that it is linearizable: that
 * the calls can be put in one order, each between its start and its end, in which a plain model
 * gives the same answers. Keys do not affect each other, so each is checked alone. */
#ifndef KAPASITE_TESTS_HISTORY_H
#define KAPASITE_TESTS_HISTORY_H

#include <kapasite/kapasite.h>

#include <stdbool.h>

enum {
    MOST_THREADS = 8,
    MOST_CALLS = 384 /* by one thread on one key */
};

typedef enum call_kind {
    CALL_GET,
    CALL_PIN,
    CALL_PUT,
    CALL_PUT_IF_ABSENT,
    CALL_REMOVE,
    CALL_CLEAR,
    /* A purge overtakes loads at one moment and removes the entry at another, so it is kept as a
     * CALL_OVERTAKE and then as itself. */
    CALL_OVERTAKE,
    CALL_REMOVE_PREFIX,
    CALL_REMOVE_IF,
    CALL_SET_TTL,
    CALL_TIME_LEFT,
    CALL_ADD,
    CALL_SWAP, /* a modify that replaces whatever it finds */
    CALL_TAKE, /* a modify that removes whatever it finds */
    CALL_FETCH,
    CALL_FINISH,
    CALL_FAIL,
    CALL_KINDS
} call_kind;

/* A value's bytes follow from these two. A size of 0 is no value, and -1 a torn one. */
typedef struct value {
    int64_t number, size;
} value;

typedef struct call {
    call_kind kind;
    kapasite_status status;
    uint64_t started, ended;  /* on one counter for all threads */
    int64_t earliest, latest; /* what the cache's clock may have shown meanwhile */
    value given, seen;        /* a delta, a sum and a time left are numbers of size 8 */
    int64_t ticks;            /* a TTL, a refresh window or a retry_after */
    int64_t load_timeout;
    int64_t load; /* the load that it began or ended; 0 for none */
} call;

typedef struct history {
    size_t counts[MOST_THREADS];
    call calls[MOST_THREADS][MOST_CALLS];
} history;

bool is_linearizable(const history *calls);

/* Prints the calls around the first that no order could explain. */
void explain_history(const history *calls);

#endif
