/* Three members of a shared cache fetch one key, and any two may die at any step
 * (lib/cache/recovery.h, lib/cache/fetching.c). The kernel orders a death before whatever learns of
 * it, so this model has Spin's own memory.
 *
 * Each survivor must end with a whole value, and no two live members may load at once. Each
 * WITHOUT_ takes one part of the protocol away. */
#define MEMBERS 3
#define NO_ONE MEMBERS
#define LOADS(member) (is_loading[member] && !is_dead[member])

bool is_dead[MEMBERS + 1];
bool is_loading[MEMBERS];
byte deaths;

byte holder = NO_ONE, loader = NO_ONE, version;
bool is_in_index, is_filled; /* the record is the truth, and is vacant until it is filled */
byte words[2];

inline begin_write() { version = version | 1 }

inline unlock() {
    version = version + version % 2;
    holder = NO_ONE
}

inline lock() {
    if
    :: atomic { holder == NO_ONE -> holder = _pid }
#ifndef WITHOUT_TAKING_LOCKS
    :: atomic { is_dead[holder] -> holder = _pid };
        begin_write();
#ifndef WITHOUT_REBUILDING
        is_in_index = is_filled
#endif
#endif
    fi
}

active [MEMBERS] proctype member() {
    byte seen, first, second;
    {
        do
        :: seen = version - version % 2;
            if
            :: is_in_index ->
                first = words[0];
                second = words[1];
                if
                :: version == seen -> break
                :: else
                fi
            :: else
            fi;
            lock();
            if
            :: is_in_index -> first = words[0]; second = words[1]; unlock(); break
            :: !is_in_index && (loader == NO_ONE || is_dead[loader]) ->
                atomic { assert(!(LOADS(0) || LOADS(1) || LOADS(2))); is_loading[_pid] = true };
                loader = _pid;
                unlock();
                lock();
                begin_write();
                is_in_index = true;
                words[0] = _pid + 1;
                words[1] = _pid + 1;
                is_filled = true;
                is_loading[_pid] = false;
                loader = NO_ONE;
                unlock()
            :: else ->
                unlock();
#ifdef WITHOUT_LOOKING_AGAIN
                loader == NO_ONE
#else
                loader == NO_ONE || is_dead[loader]
#endif
            fi
        od;
        assert(first == second && first != 0)
    } unless { is_dead[_pid] }
}

active proctype killer() {
    byte victim;
    do
    :: deaths < MEMBERS - 1 -> select(victim : 0 .. MEMBERS - 1); is_dead[victim] = true; deaths++
    :: break
    od
}
