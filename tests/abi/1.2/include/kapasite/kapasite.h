/** @file
 * Everything in libkapasite: the store and the cache (`kb_`), and the simulators (`kk_`).
 *
 * These rules hold for the whole interface, but a `kb_cache` has its own on threads and callbacks.
 *
 * - **Input structs** start with `struct_size`, which you set to the struct's `sizeof`. Zero the
 *   rest and set what you need: 0 is "off" or the documented default. The library copies the
 *   struct and what it points to, contexts aside.
 * - **Output structs** come with their size as an argument, from 8 to 65,536 bytes. The library
 *   writes exactly that many, zeroes what it does not know, and says in `filled_size` how many
 *   hold data.
 * - **Errors** are negative statuses. A NULL pointer, where a function does not say that it takes
 *   one, gives #KAPASITE_ERR_INVALID. The library never prints, exits or aborts.
 * - **Threads:** a handle, with its iterators, serves one thread at a time, even for `const`
 *   calls. Separate handles share nothing.
 * - **Callbacks** run on the calling thread, inside the call, and must return normally. From
 *   inside one, a call that could change the handle gives #KAPASITE_ERR_REENTRY, and a `destroy`
 *   takes effect when the outer call returns, which ends whatever that call lent.
 * - **Lifetimes:** every `destroy` accepts NULL. A handle and its iterators may be destroyed in
 *   either order; an orphan's `next` gives #KAPASITE_ERR_INVALID. Contexts must outlive both.
 */
#ifndef KAPASITE_KAPASITE_H
#define KAPASITE_KAPASITE_H

#include <kapasite/cache.h>
#include <kapasite/fit.h>
#include <kapasite/pool.h>
#include <kapasite/replay.h>
#include <kapasite/replay_sizing.h>
#include <kapasite/service.h>
#include <kapasite/snapshot.h>
#include <kapasite/ttl.h>
#include <kapasite/version.h>

#endif
