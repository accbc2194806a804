/* A get with one load for each key. A fresh hit gives its value. Anything else gives a Fetch
 * object, through which Python waits, or loads the value. */
#ifndef KAPASITE_PYTHON_FETCH_H
#define KAPASITE_PYTHON_FETCH_H

#include "module.h"

/* In milliseconds. */
typedef struct kp_load_times {
    int64_t ttl, stale, takeover;
} kp_load_times;

bool kp_read_load_times(PyObject *ttl, PyObject *stale, PyObject *takeover, kp_load_times *times);

PyObject *kp_fetch(kp_cache *cache, const char *key, size_t key_size, const kp_load_times *times);

/* fetch(cache, key, ttl, takeover) */
PyObject *kp_fetch_key(PyObject *module, PyObject *args);

#endif
