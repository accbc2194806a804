/* What the parts of the extension share. They use the library's public headers alone.
 *
 * As in Python's own C interface, a function that gives false or NULL has set an exception. */
#ifndef KAPASITE_PYTHON_MODULE_H
#define KAPASITE_PYTHON_MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <kapasite/cache.h>

#include <stdatomic.h>
#include <stdbool.h>

/* Before Python 3.13 the GIL does this. */
#ifndef Py_BEGIN_CRITICAL_SECTION
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#endif

/* Python's tables keep every kind of function as one type. */
#define KP_METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define KP_SLOT(function) (__extension__(void *)(function))

/* Each interpreter has its own. */
typedef struct kp_state {
    PyObject *cache_type, *memo_type, *fetch_type, *queue_type;
    PyObject *too_large_error;
    PyObject *dumps, *loads; /* pickle's */
    PyObject *enclosing;     /* a ContextVar: see fetch.c */
} kp_state;

/* A kapasite.Cache. The handle lasts as long as the object, so that no call can meet a cache that
 * another thread has closed. */
typedef struct kp_cache {
    PyObject ob_base;
    kb_cache *handle;
    kp_state *state;   /* which its type keeps alive */
    PyObject *path;    /* an absolute one, or None */
    PyObject *loaders; /* a dict: the thread of each key that this process is loading */
    PyObject *weak_references;
    atomic_bool expects_long_value; /* a hint from the last get, and the only field that changes */
} kp_cache;

extern PyType_Spec kp_cache_spec, kp_memo_spec, kp_fetch_spec, kp_queue_spec;

/* Gives how many entries it removed. An empty prefix is that of the str keys. */
PyObject *kp_remove_prefix(kp_cache *cache, const char *prefix, size_t size);

/* The last step of a deallocation. */
void kp_free_object(void *object);

/* Raises the exception for a failure that has no more particular one, and gives NULL. */
PyObject *kp_raise(kapasite_status status);

#endif
