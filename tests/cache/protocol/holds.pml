/* Two readers hold a large value (lib/cache/holds.h) while a writer takes it out of the store.
 *
 * No reader may see it freed, and it must be freed exactly once. A reader's guard, in a cache with
 * an allocator, is the same handshake. Each WITHOUT_ takes one part of the protocol away. */
#define THREADS 3
#define PLACES 5
#define DEPTH 4
#include "memory.pml"

#define VERSION 0
#define IS_GONE 1 /* from the index */
#define IS_FREED 2
#define CELL(reader) (3 + (reader))

#define EMPTY 0
#define HELD 1
#define COUNTED 2

/* The lock orders all that is done under it, so these need no weak memory. */
bool is_locked;
byte holders, frees, ended;
view lock_view;

inline lock() { atomic { !is_locked -> is_locked = true; merge(own[_pid], lock_view) } }
inline unlock() { atomic { merge(lock_view, own[_pid]); is_locked = false } }

inline free_if_unheld() {
    if
    :: holders == 0 -> frees++; store(IS_FREED, 1)
    :: else
    fi
}

inline end() {
    atomic { ended++; assert(frees <= 1 && (ended < THREADS || frees == 1)) }
}

active [2] proctype reader() {
    byte version, seen;
    bool has_swapped;
    load(VERSION, version);
    acquire_fence();
    load(IS_GONE, seen);
    if
    :: seen == 0 && version % 2 == 0 ->
        store(CELL(_pid), HELD);
#ifndef WITHOUT_READERS_FENCE
        full_fence();
#endif
        load(VERSION, seen);
        if
        :: seen == version -> assert(frees == 0) /* it reads the value here */
        :: else
        fi;
        swap_if(CELL(_pid), HELD, EMPTY, has_swapped);
        if
        :: !has_swapped -> lock(); store(CELL(_pid), EMPTY); holders--; free_if_unheld(); unlock()
        :: else
        fi
    :: else
    fi;
    end()
}

active proctype writer() {
    byte other, seen;
    bool has_swapped;
    lock();
    store(VERSION, 1);
    release_fence();
    store(IS_GONE, 1);
#ifndef WITHOUT_WRITERS_FENCE
    full_fence();
#endif
    for (other : 0 .. 1) {
        load(CELL(other), seen);
        if
        :: seen == HELD -> swap_if(CELL(other), HELD, COUNTED, has_swapped); holders = holders + has_swapped
        :: else
        fi
    }
    free_if_unheld();
    release_fence();
    store(VERSION, 2);
    unlock();
    end()
}
