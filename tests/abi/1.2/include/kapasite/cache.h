/** @file
 * Everything about the cache for threaded programs. Start reading at cache_calls.h.
 */
#ifndef KAPASITE_CACHE_H
#define KAPASITE_CACHE_H

#include <kapasite/cache_calls.h>
#include <kapasite/cache_fetch.h>

#endif
