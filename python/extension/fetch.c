/* The Fetch and Queue types, which _loading.py drives.
 *
 * A Fetch is a context manager, and however its block ends, it gives up its load or its place in a
 * queue. That is done here because an interrupt or a RecursionError can cut Python code short.
 *
 * Within the block, the context variable `enclosing` is the pair (fetch, its earlier value). */
#include "fetch.h"

#include "encoding.h"

#include <structmember.h>

enum {
    /* A waiting thread looks for signals this often. */
    WAIT_SLICE_MS = 50,
    /* After a failed reload, the stale value is served this long before the next try. */
    RETRY_MS = 1000,
};

/* A kb_fetch_queue. One thread uses it, but the collector may end its fetches on another. */
typedef struct queue {
    PyObject ob_base;
    kp_cache *cache;
    kb_fetch_queue *handle;
    PyObject *answered; /* while it runs, a list of the ids of fetches */
} queue;

typedef struct fetch {
    PyObject ob_base;
    kp_cache *cache;
    PyObject *key; /* bytes */
    kp_load_times times;
    kapasite_status status;
    /* The value's bytes, or NULL. A pin would take up room while the load ran, and could not be
     * read after a fork. */
    PyObject *copy;
    int64_t stale_until;
    kb_load *load;
    long long inherited_at; /* which _loading.py sets */
    queue *queue;
    kb_waiter *waiter;
    PyObject *token; /* which resets `enclosing` */
} fetch;

bool kp_read_load_times(PyObject *ttl, PyObject *stale, PyObject *takeover, kp_load_times *times) {
    times->stale = 0;
    if (!kp_read_time(ttl, "ttl", &times->ttl) ||
        (stale != Py_None && !kp_read_time(stale, "stale", &times->stale)) ||
        !kp_read_time(takeover, "takeover", &times->takeover)) {
        return false;
    }
    if (times->ttl == 0 || times->takeover == 0) {
        PyErr_Format(PyExc_ValueError, "%s must be positive, or None for ever",
                     times->ttl == 0 ? "ttl" : "takeover");
        return false;
    }
    return true;
}

static kb_fetch_options options_for(const kp_load_times *times, int64_t wait_ms) {
    return (kb_fetch_options){.struct_size = sizeof(kb_fetch_options),
                              .wait_ms = wait_ms,
                              .load_timeout = times->takeover};
}

/* Keeps the cache's `loaders` up to date. They only spare a long wait, so a failure is let pass.
 * An exception that is on its way stays set. The ids are the system's, since a forked child gives
 * Python's to its new threads again. */
static void set_load(fetch *self, kb_load *load) {
    if (load == self->load) {
        return;
    }
    self->load = load;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    if (load == NULL) {
        PyDict_DelItem(self->cache->loaders, self->key);
    } else {
        PyObject *thread = PyLong_FromUnsignedLong(PyThread_get_thread_native_id());
        if (thread != NULL) {
            PyDict_SetItem(self->cache->loaders, self->key, thread);
            Py_DECREF(thread);
        }
    }
    PyErr_Restore(type, error, traceback);
}

/* Takes over `pin` and `load`. It runs no Python code, and leaves no exception set. */
static void take_answer(fetch *self, kapasite_status status, kb_pin *pin, kb_load *load) {
    self->status = status;
    set_load(self, load);
    if (pin == NULL) {
        return;
    }
    size_t size = 0;
    const char *data = kb_pin_value(pin, &size);
    Py_XSETREF(self->copy, PyBytes_FromStringAndSize(data, (Py_ssize_t)size));
    if (self->copy == NULL) {
        PyErr_Clear();
        self->status = KAPASITE_ERR_NO_MEMORY;
    }
    kb_pin_info info = {0};
    kb_pin_describe(pin, &info, sizeof info);
    kb_cache_now(self->cache->handle, &self->stale_until);
    self->stale_until += Py_MIN(info.time_left, KB_TTL_FOREVER - self->stale_until);
    kb_pin_release(pin);
}

/* Calls a function of _loading.py. */
static bool call_loading(const char *function, PyObject *subject, PyObject *error) {
    PyObject *loading = PyImport_ImportModule("kapasite._loading");
    PyObject *result =
        loading != NULL ? PyObject_CallMethod(loading, function, "OO", subject, error) : NULL;
    Py_XDECREF(loading);
    Py_XDECREF(result);
    return result != NULL;
}

static bool log_error(const char *message, PyObject *error) {
    PyObject *text = PyUnicode_FromString(message);
    const bool is_logged = text != NULL && call_loading("log_error", text, error);
    Py_XDECREF(text);
    return is_logged;
}

/* Takes over `pin` and `load`. */
static PyObject *make_fetch(kp_cache *cache, PyObject *key, const kp_load_times *times,
                            kapasite_status status, kb_pin *pin, kb_load *load) {
    PyTypeObject *type = (PyTypeObject *)cache->state->fetch_type;
    fetch *self = key != NULL ? (fetch *)type->tp_alloc(type, 0) : NULL;
    if (self == NULL) {
        Py_XDECREF(key);
        kb_pin_release(pin);
        kb_load_fail(load, 0);
        return NULL;
    }
    self->cache = (kp_cache *)Py_NewRef(cache);
    self->key = key;
    self->times = *times;
    take_answer(self, status, pin, load);
    return (PyObject *)self;
}

static PyObject *try_fetch(kp_cache *cache, const char *key, size_t key_size,
                           const kp_load_times *times) {
    const kb_fetch_options options = options_for(times, 0);
    kb_pin *pin;
    kb_load *load;
    const kapasite_status status =
        kb_cache_fetch(cache->handle, key, key_size, &options, &pin, &load);
    if (status == KAPASITE_OK && load == NULL) {
        size_t size;
        const void *data = kb_pin_value(pin, &size);
        PyObject *value = kp_decode_value(cache->state, data, size);
        kb_pin_release(pin);
        return value;
    }
    if (status < 0) {
        return kp_raise(status);
    }
    return make_fetch(cache, PyBytes_FromStringAndSize(key, (Py_ssize_t)key_size), times, status,
                      pin, load);
}

/* A shared cache outlives a deployment, which may have moved or changed a result's class. Such a
 * result would raise until it expired, so it is loaded again. */
PyObject *kp_fetch(kp_cache *cache, const char *key, size_t key_size, const kp_load_times *times) {
    PyObject *found = try_fetch(cache, key, key_size, times);
    if (found != NULL || !PyErr_ExceptionMatches(PyExc_Exception) ||
        PyErr_ExceptionMatches(PyExc_MemoryError) || PyErr_ExceptionMatches(PyExc_RecursionError)) {
        return found;
    }
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    const bool is_logged = log_error("A stored result cannot be read; loading it again", error);
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    if (!is_logged) {
        return NULL;
    }
    kb_cache_remove(cache->handle, key, key_size);
    return try_fetch(cache, key, key_size, times);
}

PyObject *kp_fetch_key(PyObject *module, PyObject *args) {
    const kp_state *state = PyModule_GetState(module);
    PyObject *cache, *key, *ttl, *takeover;
    kp_load_times times;
    kp_bytes bytes;
    if (!PyArg_ParseTuple(args, "O!OOO", state->cache_type, &cache, &key, &ttl, &takeover) ||
        !kp_read_load_times(ttl, Py_None, takeover, &times) || !kp_encode_key(key, &bytes)) {
        return NULL;
    }
    PyObject *found = kp_fetch((kp_cache *)cache, bytes.data, bytes.size, &times);
    kp_release(&bytes);
    return found;
}

/* ## Waiting */

static void leave_queue(fetch *self) {
    if (self->queue != NULL) {
        Py_BEGIN_CRITICAL_SECTION(self->queue);
        kb_waiter_cancel(self->waiter);
        self->waiter = NULL;
        Py_END_CRITICAL_SECTION();
        Py_CLEAR(self->queue);
    }
}

static bool is_loading_on_this_thread(const fetch *self) {
    PyObject *thread = PyObject_CallMethod(self->cache->loaders, "get", "Oi", self->key, 0);
    const bool is_so =
        thread != NULL && PyLong_AsUnsignedLong(thread) == PyThread_get_thread_native_id();
    Py_XDECREF(thread);
    return is_so;
}

/* It does not wait for a task or a greenlet that it would keep from running. */
static PyObject *fetch_wait(fetch *self, PyObject *Py_UNUSED(nothing)) {
    if (is_loading_on_this_thread(self) || PyErr_Occurred()) {
        return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    }
    const kb_fetch_options options = options_for(&self->times, WAIT_SLICE_MS);
    leave_queue(self);
    while (self->status == KAPASITE_AGAIN) {
        kb_pin *pin;
        kb_load *load;
        if (PyErr_CheckSignals() != 0) {
            return NULL;
        }
        PyThreadState *thread = PyEval_SaveThread();
        const kapasite_status status =
            kb_cache_fetch(self->cache->handle, PyBytes_AS_STRING(self->key),
                           (size_t)PyBytes_GET_SIZE(self->key), &options, &pin, &load);
        PyEval_RestoreThread(thread);
        take_answer(self, status, pin, load);
    }
    Py_RETURN_NONE;
}

/* A failure leaves its exception for queue_run() to find. */
static void hear_answer(void *context, kapasite_status status, kb_pin *pin, kb_load *load) {
    fetch *self = context;
    self->waiter = NULL;
    take_answer(self, status, pin, load);
    PyObject *id = PyLong_FromVoidPtr(self);
    if (id != NULL) {
        PyList_Append(self->queue->answered, id);
        Py_DECREF(id);
    }
}

static PyObject *fetch_join(fetch *self, PyObject *given) {
    queue *joined = (queue *)given;
    if (!Py_IS_TYPE(given, (PyTypeObject *)self->cache->state->queue_type) ||
        joined->cache != self->cache) {
        return PyErr_Format(PyExc_TypeError, "expected a queue of the same cache");
    }
    leave_queue(self);
    if (self->status == KAPASITE_AGAIN) {
        const kb_fetch_options options = options_for(&self->times, KB_TTL_FOREVER);
        kb_pin *pin;
        kb_load *load;
        self->queue = (queue *)Py_NewRef(joined);
        Py_BEGIN_CRITICAL_SECTION(joined);
        const kapasite_status status = kb_cache_fetch_async(
            joined->handle, PyBytes_AS_STRING(self->key), (size_t)PyBytes_GET_SIZE(self->key),
            &options, hear_answer, self, &pin, &load, &self->waiter);
        take_answer(self, status, pin, load);
        Py_END_CRITICAL_SECTION();
    }
    Py_RETURN_NONE;
}

/* ## Loading */

static void end_load(fetch *self, int64_t retry_after) {
    kb_load_fail(self->load, retry_after);
    set_load(self, NULL);
}

static PyObject *fetch_hand_on(fetch *self, PyObject *Py_UNUSED(nothing)) {
    end_load(self, 0);
    Py_RETURN_NONE;
}

/* A value that is too large to keep is no error: the caller has it, and so do the waiters. */
static PyObject *fetch_finish(fetch *self, PyObject *value) {
    kp_bytes bytes;
    if (!kp_encode_value(self->cache->state, value, &bytes)) {
        return NULL;
    }
    if (self->load != NULL) {
        const kb_put_options options = {
            .struct_size = sizeof options, .ttl = self->times.ttl, .stale_ttl = self->times.stale};
        self->status = kb_load_finish_with(self->load, bytes.data, bytes.size, &options);
        set_load(self, NULL);
    }
    kp_release(&bytes);
    Py_CLEAR(self->copy);
    return Py_NewRef(value);
}

static PyObject *fetch_value(fetch *self, PyObject *Py_UNUSED(nothing)) {
    if (self->copy == NULL) {
        return kp_raise(self->status);
    }
    PyObject *copy = self->copy;
    self->copy = NULL; /* a context that was copied meanwhile may keep the fetch for long */
    PyObject *value = kp_decode_copy(self->cache->state, copy);
    Py_DECREF(copy);
    return value;
}

static PyObject *fetch_enter(fetch *self, PyObject *Py_UNUSED(nothing)) {
    PyObject *enclosing = self->cache->state->enclosing, *outer = NULL;
    if (PyContextVar_Get(enclosing, NULL, &outer) == 0) {
        PyObject *chain = PyTuple_Pack(2, self, outer);
        Py_DECREF(outer);
        Py_XSETREF(self->token, chain != NULL ? PyContextVar_Set(enclosing, chain) : NULL);
        Py_XDECREF(chain);
    }
    if (self->token == NULL) {
        end_load(self, 0);
        return NULL;
    }
    Py_RETURN_NONE;
}

static PyObject *serve_stale_after(fetch *self, PyObject *error) {
    int64_t now = 0;
    kb_cache_now(self->cache->handle, &now);
    end_load(self, Py_MIN(RETRY_MS, self->stale_until - now));
    if (now >= self->stale_until) {
        Py_RETURN_FALSE;
    }
    return log_error("A reload failed; serving the old value", error) ? Py_NewRef(Py_True) : NULL;
}

/* It swallows the exception of a reload while the stale value can still be served. */
static PyObject *fetch_exit(fetch *self, PyObject *const *values, Py_ssize_t count) {
    leave_queue(self);
    /* The collector closes an abandoned coroutine in another context, which has nothing to reset.
     */
    if (self->token != NULL &&
        PyContextVar_Reset(self->cache->state->enclosing, self->token) != 0) {
        PyErr_Clear();
    }
    Py_CLEAR(self->token);
    const bool has_failed =
        self->load != NULL && count == 3 && PyErr_GivenExceptionMatches(values[0], PyExc_Exception);
    if (has_failed && self->copy != NULL) {
        return serve_stale_after(self, values[1]);
    }
    const bool is_done = !has_failed || self->inherited_at == 0 ||
                         call_loading("share_failure", (PyObject *)self, values[1]);
    end_load(self, 0);
    return is_done ? Py_NewRef(Py_False) : NULL;
}

static PyObject *fetch_is_waiting(fetch *self, void *Py_UNUSED(nothing)) {
    return PyBool_FromLong(self->status == KAPASITE_AGAIN);
}

static PyObject *fetch_is_loading(fetch *self, void *Py_UNUSED(nothing)) {
    return PyBool_FromLong(self->load != NULL);
}

static PyObject *fetch_is_answered(fetch *self, void *Py_UNUSED(nothing)) {
    return PyBool_FromLong(self->copy != NULL && self->load == NULL);
}

static PyObject *fetch_is_overtaken(fetch *self, void *Py_UNUSED(nothing)) {
    return PyBool_FromLong(self->status == KAPASITE_NOT_APPLIED);
}

static int fetch_traverse(fetch *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->token);
    return 0;
}

static void fetch_dealloc(fetch *self) {
    PyObject_GC_UnTrack(self);
    leave_queue(self);
    end_load(self, 0);
    Py_XDECREF(self->token);
    Py_XDECREF(self->copy);
    Py_DECREF(self->key);
    Py_DECREF(self->cache);
    kp_free_object(self);
}

static PyMethodDef fetch_methods[] = {
    {"__enter__", KP_METHOD(fetch_enter), METH_NOARGS, NULL},
    {"__exit__", KP_METHOD(fetch_exit), METH_FASTCALL, NULL},
    {"wait", KP_METHOD(fetch_wait), METH_NOARGS, NULL},
    {"join", KP_METHOD(fetch_join), METH_O, NULL},
    {"hand_on", KP_METHOD(fetch_hand_on), METH_NOARGS, NULL},
    {"finish", KP_METHOD(fetch_finish), METH_O, NULL},
    {"value", KP_METHOD(fetch_value), METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef fetch_properties[] = {
    {"is_waiting", (getter)fetch_is_waiting, NULL, NULL, NULL},
    {"is_loading", (getter)fetch_is_loading, NULL, NULL, NULL},
    {"is_answered", (getter)fetch_is_answered, NULL, NULL, NULL},
    {"is_overtaken", (getter)fetch_is_overtaken, NULL, NULL, NULL},
    {0},
};

static PyMemberDef fetch_members[] = {
    {"cache", T_OBJECT, offsetof(fetch, cache), READONLY, NULL},
    {"key", T_OBJECT, offsetof(fetch, key), READONLY, NULL},
    {"inherited_at", T_LONGLONG, offsetof(fetch, inherited_at), 0, NULL},
    {0},
};

static PyType_Slot fetch_slots[] = {
    {Py_tp_dealloc, KP_SLOT(fetch_dealloc)}, {Py_tp_traverse, KP_SLOT(fetch_traverse)},
    {Py_tp_methods, fetch_methods},          {Py_tp_getset, fetch_properties},
    {Py_tp_members, fetch_members},          {0, NULL},
};

PyType_Spec kp_fetch_spec = {
    .name = "kapasite._native.Fetch",
    .basicsize = sizeof(fetch),
    .flags = Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = fetch_slots,
};

/* ## Queue */

static PyObject *queue_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
    const kp_state *state = PyType_GetModuleState(type);
    PyObject *cache;
    if (!PyArg_ParseTuple(args, "O!", state->cache_type, &cache)) {
        return NULL;
    }
    queue *self = (queue *)type->tp_alloc(type, 0);
    if (self == NULL) {
        return NULL;
    }
    self->cache = (kp_cache *)Py_NewRef(cache);
    const kapasite_status status = kb_fetch_queue_create(self->cache->handle, &self->handle);
    if (status != KAPASITE_OK) {
        kp_raise(status);
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static void queue_dealloc(queue *self) {
    kb_fetch_queue_destroy(self->handle);
    Py_DECREF(self->cache);
    kp_free_object(self);
}

static PyObject *queue_fileno(queue *self, PyObject *Py_UNUSED(nothing)) {
    return PyLong_FromLongLong(kb_fetch_queue_descriptor(self->handle));
}

/* It gives ids, since a fetch that is being freed on another thread must not be revived. */
static PyObject *queue_run(queue *self, PyObject *Py_UNUSED(nothing)) {
    PyObject *answered = PyList_New(0);
    if (answered == NULL) {
        return NULL;
    }
    kapasite_status status;
    Py_BEGIN_CRITICAL_SECTION(self);
    self->answered = answered;
    status = kb_fetch_queue_run(self->handle);
    self->answered = NULL;
    Py_END_CRITICAL_SECTION();
    if (status != KAPASITE_OK) {
        kp_raise(status);
    }
    if (PyErr_Occurred()) {
        Py_CLEAR(answered);
    }
    return answered;
}

static PyMethodDef queue_methods[] = {
    {"fileno", KP_METHOD(queue_fileno), METH_NOARGS, NULL},
    {"run", KP_METHOD(queue_run), METH_NOARGS, NULL},
    {0},
};

static PyType_Slot queue_slots[] = {
    {Py_tp_new, KP_SLOT(queue_new)},
    {Py_tp_dealloc, KP_SLOT(queue_dealloc)},
    {Py_tp_methods, queue_methods},
    {0, NULL},
};

PyType_Spec kp_queue_spec = {
    .name = "kapasite._native.Queue",
    .basicsize = sizeof(queue),
    .flags = Py_TPFLAGS_IMMUTABLETYPE,
    .slots = queue_slots,
};
