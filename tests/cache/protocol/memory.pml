/* A weak memory for the other models, since Spin's own is sequentially consistent.
 *
 * Each location keeps every value that it has had. A thread has a view: for each location, the
 * oldest of those that it may still read. A plain load returns that one or any later one, so stores
 * can be seen late and out of order, as on aarch64. Views pass from thread to thread as C11 says:
 *
 * - A store carries the view that its thread had at its last release.
 * - A load gathers the view that its value carries, and the next acquire adds that to its thread's.
 * - A sequentially consistent fence also trades views with the last such fence.
 *
 * A model defines THREADS, PLACES and DEPTH, and numbers its threads from 0 by `_pid`. */
typedef view { byte at[PLACES] }
typedef place { byte last; byte value[DEPTH]; view carried[DEPTH] }

place memory[PLACES];
view own[THREADS], released[THREADS], gathered[THREADS], fenced;
hidden byte i;

inline merge(to, from) {
    d_step {
        for (i : 0 .. PLACES - 1) {
            to.at[i] = (from.at[i] > to.at[i] -> from.at[i] : to.at[i])
        }
        skip
    }
}

inline release_fence() { merge(released[_pid], own[_pid]) }
inline acquire_fence() { merge(own[_pid], gathered[_pid]) }

inline full_fence() {
    atomic {
        acquire_fence();
        merge(own[_pid], fenced);
        merge(fenced, own[_pid]);
        release_fence()
    }
}

inline load(where, result) {
    atomic {
        do
        :: own[_pid].at[where] < memory[where].last -> own[_pid].at[where]++
        :: break
        od;
        result = memory[where].value[own[_pid].at[where]];
        merge(gathered[_pid], memory[where].carried[own[_pid].at[where]])
    }
}

inline store(where, new) {
    atomic {
        memory[where].last++;
        memory[where].value[memory[where].last] = new;
        merge(memory[where].carried[memory[where].last], released[_pid]);
        own[_pid].at[where] = memory[where].last
    }
}

/* A compare-and-swap that acquires and releases. It sees the newest value. */
inline swap_if(where, expected, new, has_swapped) {
    atomic {
        own[_pid].at[where] = memory[where].last;
        merge(own[_pid], memory[where].carried[memory[where].last]);
        has_swapped = (memory[where].value[memory[where].last] == expected);
        if
        :: has_swapped -> release_fence(); store(where, new)
        :: else
        fi
    }
}
