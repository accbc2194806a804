/* Opening a cache, and its snapshots: the calls that take a path, and say what was wrong with it.
 * They let other threads run meanwhile. */
#ifndef KAPASITE_PYTHON_FILES_H
#define KAPASITE_PYTHON_FILES_H

#include "module.h"

/* Sets the cache's handle and its path. A limit of 0 is none, and `path` may be None. */
bool kp_open(kp_cache *cache, PyObject *path, uint64_t max_bytes, uint64_t max_entries);

/* Text such as "max_bytes=1048576, max_entries=None". */
PyObject *kp_show_limits(const kb_cache *cache);

PyObject *kp_save(kp_cache *cache, PyObject *path);
PyObject *kp_restore(kp_cache *cache, PyObject *path);

#endif
