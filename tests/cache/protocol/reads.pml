/* A get without the lock (lib/cache/read.h), beside a writer that replaces the key's record, gives
 * the old slot to another key, and then overwrites the new record in place.
 *
 * A get that passes its checks must have one whole value of its own key, and no older one than it
 * has seen before. Each WITHOUT_ takes one part of the protocol away, and must break that. */
#define THREADS 2
#define PLACES 6
#define DEPTH 7
#include "memory.pml"

#define VERSION 0
#define LINK 1
#define WORD(slot, n) (2 + 2 * (slot) + (n))
#define OTHER_KEY 9

inline begin_write(version) {
    store(VERSION, version + 1);
#ifndef WITHOUT_WRITERS_FENCE
    release_fence()
#endif
}

inline end_write(version) {
#ifndef WITHOUT_WRITERS_RELEASE
    release_fence();
#endif
    store(VERSION, version + 2)
}

inline fill(slot, new) {
    store(WORD(slot, 0), new);
    store(WORD(slot, 1), new)
}

active proctype writer() {
    begin_write(0); fill(1, 1); store(LINK, 1); end_write(0);
    begin_write(2); fill(0, OTHER_KEY); end_write(2);
    begin_write(4); fill(1, 2); end_write(4)
}

inline check() {
#ifndef WITHOUT_READERS_FENCE
    acquire_fence();
#endif
    load(VERSION, again);
    holds = holds && again == version
}

active proctype reader() {
    byte gets, version, again, slot, first, second, newest;
    bool holds;
    for (gets : 1 .. 2) {
        load(VERSION, version);
#ifndef WITHOUT_READERS_ACQUIRE
        acquire_fence();
#endif
        version = version - version % 2;
        holds = true;
        load(LINK, slot);
#ifndef WITHOUT_READERS_ACQUIRE
        check();
#endif
        load(WORD(slot, 0), first);
        load(WORD(slot, 1), second);
        check();
        if
        :: holds ->
            assert(first == second && first != OTHER_KEY && first >= newest);
            assert(first == (version + 2) / 4); /* the value as of that version */
            newest = first
        :: else
        fi
    }
}
