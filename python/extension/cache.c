/* kapasite.Cache. The calls on one key keep the GIL, since letting it go would cost more than they
 * do. That is safe because the library runs no callback while it holds a lock. */
#include "encoding.h"
#include "files.h"

#include <structmember.h>

enum {
    MOST_PARAMETERS = 4,
    /* A longer value is copied straight into an object of its own. */
    LONGEST_ON_STACK = 2048,
};

/* ## Arguments. Python's own parser would take as long as a get. */

typedef struct signature {
    const char *method;
    Py_ssize_t required, count;
    const char *names[MOST_PARAMETERS];
} signature;

/* A method's arguments as Python passes them: the values of the keywords follow the others. */
typedef struct arguments {
    PyObject *const *values;
    Py_ssize_t positional;
    PyObject *keywords;
} arguments;

static inline bool is_named(PyObject *keyword, const char *name) {
    if (!PyUnicode_IS_COMPACT_ASCII(keyword)) {
        return PyUnicode_CompareWithASCIIString(keyword, name) == 0;
    }
    return (size_t)PyUnicode_GET_LENGTH(keyword) == strlen(name) &&
           memcmp((PyASCIIObject *)keyword + 1, name, strlen(name)) == 0;
}

/* Puts each argument in its parameter's place in `bound`, which starts as NULLs. Once it is inlined
 * the names are constants. */
__attribute__((always_inline)) static inline bool
bind_arguments(const signature *wanted, arguments given, PyObject **bound) {
    if (given.positional > wanted->count) {
        PyErr_Format(PyExc_TypeError, "%s() takes at most %zd arguments (%zd given)",
                     wanted->method, wanted->count, given.positional);
        return false;
    }
    for (Py_ssize_t i = 0; i < wanted->count; i++) {
        bound[i] = i < given.positional ? given.values[i] : NULL;
    }
    for (Py_ssize_t k = 0; given.keywords != NULL && k < PyTuple_GET_SIZE(given.keywords); k++) {
        PyObject *keyword = PyTuple_GET_ITEM(given.keywords, k);
        bool is_bound = false;
        for (Py_ssize_t i = 0; i < wanted->count; i++) {
            if (bound[i] == NULL && is_named(keyword, wanted->names[i])) {
                bound[i] = given.values[given.positional + k];
                is_bound = true;
            }
        }
        if (!is_bound) {
            PyErr_Format(PyExc_TypeError, "%s() got an unexpected or repeated argument %R",
                         wanted->method, keyword);
            return false;
        }
    }
    for (Py_ssize_t i = 0; i < wanted->required; i++) {
        if (bound[i] == NULL) {
            PyErr_Format(PyExc_TypeError, "%s() is missing its argument '%s'", wanted->method,
                         wanted->names[i]);
            return false;
        }
    }
    return true;
}

/* ## Reading */

static PyObject *raise_missing(PyObject *key) {
    PyErr_SetObject(PyExc_KeyError, key);
    return NULL;
}

/* The get has been counted, and has told the value's size, which may change again. */
static kapasite_status read_long_value(kp_cache *self, const kp_bytes *key, size_t size,
                                       PyObject **value) {
    for (;;) {
        PyObject *copy = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
        if (copy == NULL) {
            return KAPASITE_ERR_NO_MEMORY;
        }
        kb_entry entry = {0};
        const kapasite_status status =
            kb_cache_peek(self->handle, key->data, key->size, PyBytes_AS_STRING(copy), size, &entry,
                          sizeof entry);
        if (status == KAPASITE_OK) {
            *value = entry.value_size == size
                         ? kp_decode_copy(self->state, copy)
                         : kp_decode_value(self->state, entry.value, entry.value_size);
        }
        Py_DECREF(copy);
        if (status != KAPASITE_ERR_LIMIT) {
            return status;
        }
        size = entry.value_size;
    }
}

/* A pin saves a long value a lookup and a long str a copy, but is slower for a short one. So it is
 * used for as long as the values stay long. */
static kapasite_status read_in_place(kp_cache *self, const kp_bytes *key, PyObject **value) {
    kb_pin *pin;
    const kapasite_status status = kb_cache_pin(self->handle, key->data, key->size, &pin);
    size_t size = 0;
    const void *data = kb_pin_value(pin, &size);
    if (size <= LONGEST_ON_STACK) {
        atomic_store_explicit(&self->expects_long_value, false, memory_order_relaxed);
    }
    if (status == KAPASITE_OK) {
        *value = kp_decode_value(self->state, data, size);
        kb_pin_release(pin);
    }
    return status;
}

static inline kapasite_status read_copy(kp_cache *self, const kp_bytes *key, PyObject **value) {
    char buffer[LONGEST_ON_STACK];
    size_t size;
    const kapasite_status status =
        kb_cache_get(self->handle, key->data, key->size, buffer, sizeof buffer, &size);
    if (status == KAPASITE_OK) {
        *value = kp_decode_value(self->state, buffer, size);
    } else if (status == KAPASITE_ERR_LIMIT) {
        atomic_store_explicit(&self->expects_long_value, true, memory_order_relaxed);
        return read_long_value(self, key, size, value);
    }
    return status;
}

/* With no `fallback`, a miss is a KeyError. */
static inline PyObject *read_value(kp_cache *self, PyObject *key, PyObject *fallback) {
    kp_bytes bytes;
    if (!kp_encode_key(key, &bytes)) {
        return NULL;
    }
    PyObject *value = NULL;
    const kapasite_status status =
        atomic_load_explicit(&self->expects_long_value, memory_order_relaxed)
            ? read_in_place(self, &bytes, &value)
            : read_copy(self, &bytes, &value);
    kp_release(&bytes);
    if (status == KAPASITE_NOT_FOUND) {
        return fallback != NULL ? Py_NewRef(fallback) : raise_missing(key);
    }
    return status == KAPASITE_OK ? value : kp_raise(status);
}

static PyObject *cache_get(kp_cache *self, PyObject *const *values, Py_ssize_t count,
                           PyObject *keywords) {
    static const signature wanted = {"get", 1, 2, {"key", "default"}};
    PyObject *bound[MOST_PARAMETERS];
    if (!bind_arguments(&wanted, (arguments){values, count, keywords}, bound)) {
        return NULL;
    }
    return read_value(self, bound[0], bound[1] != NULL ? bound[1] : Py_None);
}

static PyObject *cache_get_item(kp_cache *self, PyObject *key) {
    return read_value(self, key, NULL);
}

/* Milliseconds, 0 without an entry, or -1 with an exception. */
static int64_t time_left(kp_cache *self, PyObject *key) {
    kp_bytes bytes;
    if (!kp_encode_key(key, &bytes)) {
        return -1;
    }
    int64_t ms = 0;
    const kapasite_status status = kb_cache_time_left(self->handle, bytes.data, bytes.size, &ms);
    kp_release(&bytes);
    if (status < 0) {
        kp_raise(status);
        return -1;
    }
    return ms;
}

static int cache_contains(kp_cache *self, PyObject *key) {
    const int64_t ms = time_left(self, key);
    return ms < 0 ? -1 : ms > 0;
}

static PyObject *cache_time_left(kp_cache *self, PyObject *key) {
    const int64_t ms = time_left(self, key);
    if (ms <= 0) {
        return ms == 0 ? Py_NewRef(Py_None) : NULL;
    }
    return PyFloat_FromDouble(ms == KB_TTL_FOREVER ? HUGE_VAL : (double)ms / 1000);
}

/* ## Writing */

/* Whether a write applied, as a bool. `size` is that of its value. */
static PyObject *outcome_of(kp_cache *self, kapasite_status status, size_t size) {
    if (status == KAPASITE_ERR_LIMIT) {
        return PyErr_Format(self->state->too_large_error,
                            "the cache cannot make room for a value of %zu bytes", size);
    }
    return status >= 0 ? Py_NewRef(status == KAPASITE_OK ? Py_True : Py_False) : kp_raise(status);
}

/* A value with no time to live counts as stored, and gone at once. */
static inline kapasite_status put(kb_cache *cache, const kp_bytes *key, const kp_bytes *value,
                                  int64_t ttl, bool only_if_absent) {
    if (!only_if_absent) {
        return ttl > 0 ? kb_cache_put(cache, key->data, key->size, value->data, value->size, ttl)
                       : kb_cache_remove(cache, key->data, key->size);
    }
    if (ttl == 0) {
        const kapasite_status status = kb_cache_time_left(cache, key->data, key->size, &ttl);
        return status == KAPASITE_NOT_FOUND ? KAPASITE_OK : KAPASITE_NOT_APPLIED;
    }
    const kb_put_options options = {
        .struct_size = sizeof options, .flags = KB_PUT_IF_ABSENT, .ttl = ttl};
    return kb_cache_put_with(cache, key->data, key->size, value->data, value->size, &options);
}

static inline PyObject *write_value(kp_cache *self, PyObject *key, PyObject *value, PyObject *ttl,
                                    bool only_if_absent) {
    kp_bytes key_bytes, value_bytes;
    int64_t ms;
    if (!kp_read_time(ttl, "ttl", &ms) || !kp_encode_key(key, &key_bytes)) {
        return NULL;
    }
    PyObject *outcome = NULL;
    if (kp_encode_value(self->state, value, &value_bytes)) {
        const kapasite_status status =
            put(self->handle, &key_bytes, &value_bytes, ms, only_if_absent);
        outcome = outcome_of(self, status, value_bytes.size);
        kp_release(&value_bytes);
    }
    kp_release(&key_bytes);
    return outcome;
}

static PyObject *without_result(PyObject *outcome) {
    Py_XDECREF(outcome);
    return outcome != NULL ? Py_NewRef(Py_None) : NULL;
}

static PyObject *cache_set(kp_cache *self, PyObject *const *values, Py_ssize_t count,
                           PyObject *keywords) {
    static const signature wanted = {"set", 2, 3, {"key", "value", "ttl"}};
    PyObject *bound[MOST_PARAMETERS];
    if (!bind_arguments(&wanted, (arguments){values, count, keywords}, bound)) {
        return NULL;
    }
    return without_result(write_value(self, bound[0], bound[1], bound[2], false));
}

static PyObject *cache_add(kp_cache *self, PyObject *const *values, Py_ssize_t count,
                           PyObject *keywords) {
    static const signature wanted = {"add", 2, 3, {"key", "value", "ttl"}};
    PyObject *bound[MOST_PARAMETERS];
    if (!bind_arguments(&wanted, (arguments){values, count, keywords}, bound)) {
        return NULL;
    }
    return write_value(self, bound[0], bound[1], bound[2], true);
}

static PyObject *set_ttl(kp_cache *self, PyObject *key, int64_t ms) {
    kp_bytes bytes;
    if (!kp_encode_key(key, &bytes)) {
        return NULL;
    }
    const kapasite_status status = kb_cache_set_ttl(self->handle, bytes.data, bytes.size, ms, 0);
    kp_release(&bytes);
    return outcome_of(self, status, 0);
}

static PyObject *cache_touch(kp_cache *self, PyObject *const *values, Py_ssize_t count,
                             PyObject *keywords) {
    static const signature wanted = {"touch", 2, 2, {"key", "ttl"}};
    PyObject *bound[MOST_PARAMETERS];
    int64_t ms;
    if (!bind_arguments(&wanted, (arguments){values, count, keywords}, bound) ||
        !kp_read_time(bound[1], "ttl", &ms)) {
        return NULL;
    }
    return set_ttl(self, bound[0], ms);
}

static PyObject *cache_delete(kp_cache *self, PyObject *key) {
    return set_ttl(self, key, 0);
}

static int cache_set_item(kp_cache *self, PyObject *key, PyObject *value) {
    PyObject *outcome =
        value != NULL ? write_value(self, key, value, NULL, false) : cache_delete(self, key);
    const bool is_missing = outcome == Py_False;
    Py_XDECREF(outcome);
    if (is_missing) {
        raise_missing(key);
    }
    return outcome == NULL || is_missing ? -1 : 0;
}

/* An increment in Python's own arithmetic, for what kb_cache_add() cannot count. */
typedef struct increment {
    const kp_state *state;
    PyObject *delta;
    int64_t ttl;
    bool may_create;
    PyObject *sum; /* NULL with an exception, or for want of an entry */
    kp_bytes encoded;
} increment;

static void forget_sum(increment *adding) {
    if (adding->sum != NULL) {
        kp_release(&adding->encoded);
        Py_CLEAR(adding->sum);
    }
}

static uint32_t add_delta(void *context, const kb_entry *current, kb_replacement *replacement) {
    increment *adding = context;
    PyObject *number = NULL;
    if (current != NULL) {
        number = kp_decode_value(adding->state, current->value, current->value_size);
    } else if (adding->may_create) {
        number = PyLong_FromLong(0);
    }
    forget_sum(adding);
    adding->sum = number != NULL ? PyNumber_Add(number, adding->delta) : NULL;
    Py_XDECREF(number);
    if (adding->sum == NULL || !kp_encode_value(adding->state, adding->sum, &adding->encoded)) {
        Py_CLEAR(adding->sum);
        return KB_KEEP;
    }
    replacement->value = adding->encoded.data;
    replacement->value_size = adding->encoded.size;
    replacement->ttl = current != NULL ? 0 : adding->ttl;
    return current != NULL || adding->ttl > 0 ? KB_REPLACE : KB_KEEP;
}

/* NULL without an exception if there is no entry. */
static PyObject *increment_key(kp_cache *self, const kp_bytes *key, increment *adding) {
    if (adding->may_create && adding->ttl > 0 && PyLong_CheckExact(adding->delta)) {
        int overflow = 0;
        int64_t sum = 0;
        const int64_t delta = PyLong_AsLongLongAndOverflow(adding->delta, &overflow);
        if (overflow == 0 && kb_cache_add(self->handle, key->data, key->size, delta, adding->ttl,
                                          &sum) == KAPASITE_OK) {
            return PyLong_FromLongLong(sum);
        }
    }
    const kapasite_status status =
        kb_cache_modify(self->handle, key->data, key->size, add_delta, adding);
    PyObject *sum =
        status >= 0 ? Py_XNewRef(adding->sum) : outcome_of(self, status, adding->encoded.size);
    forget_sum(adding);
    return sum;
}

static PyObject *cache_incr(kp_cache *self, PyObject *const *values, Py_ssize_t count,
                            PyObject *keywords) {
    static const signature wanted = {"incr", 1, 4, {"key", "delta", "ttl", "create"}};
    PyObject *bound[MOST_PARAMETERS];
    if (!bind_arguments(&wanted, (arguments){values, count, keywords}, bound)) {
        return NULL;
    }
    if (bound[1] != NULL && !PyNumber_Check(bound[1])) {
        return PyErr_Format(PyExc_TypeError, "delta must be a number, not %s",
                            Py_TYPE(bound[1])->tp_name);
    }
    increment adding;
    kp_bytes key;
    const int may_create = bound[3] != NULL ? PyObject_IsTrue(bound[3]) : true;
    if (may_create < 0 || !kp_read_time(bound[2], "ttl", &adding.ttl) ||
        !kp_encode_key(bound[0], &key)) {
        return NULL;
    }
    adding.state = self->state;
    adding.delta = bound[1] != NULL ? Py_NewRef(bound[1]) : PyLong_FromLong(1);
    adding.may_create = may_create;
    adding.sum = NULL;
    adding.encoded.size = 0;
    PyObject *sum = increment_key(self, &key, &adding);
    Py_DECREF(adding.delta);
    kp_release(&key);
    return sum != NULL || PyErr_Occurred() ? sum : raise_missing(bound[0]);
}

/* ## The whole cache. These can take long, and let other threads run. */

static uint32_t choose_text_keys(void *Py_UNUSED(context), const kb_entry *entry) {
    const unsigned char *key = entry->key;
    return entry->key_size == 0 || key[0] < KP_CALL_KEY ? KB_REMOVE : KB_KEEP;
}

PyObject *kp_remove_prefix(kp_cache *cache, const char *prefix, size_t size) {
    uint64_t removed = 0;
    PyThreadState *thread = PyEval_SaveThread();
    const kapasite_status status =
        size != 0 ? kb_cache_remove_prefix(cache->handle, prefix, size, &removed)
                  : kb_cache_remove_if(cache->handle, choose_text_keys, NULL, &removed);
    PyEval_RestoreThread(thread);
    return status == KAPASITE_OK ? PyLong_FromUnsignedLongLong(removed) : kp_raise(status);
}

static PyObject *cache_delete_prefix(kp_cache *self, PyObject *prefix) {
    kp_bytes bytes;
    if (!kp_encode_key(prefix, &bytes)) {
        return NULL;
    }
    PyObject *removed = kp_remove_prefix(self, bytes.data, bytes.size);
    kp_release(&bytes);
    return removed;
}

static PyObject *cache_clear(kp_cache *self, PyObject *Py_UNUSED(nothing)) {
    PyThreadState *thread = PyEval_SaveThread();
    const kapasite_status status = kb_cache_clear(self->handle);
    PyEval_RestoreThread(thread);
    return status == KAPASITE_OK ? Py_NewRef(Py_None) : kp_raise(status);
}

static PyObject *cache_stats(kp_cache *self, PyObject *Py_UNUSED(nothing)) {
    kb_ttl_stats store = {0};
    kb_fetch_stats fetches = {0};
    PyThreadState *thread = PyEval_SaveThread();
    kb_cache_sweep(self->handle, KB_TTL_NO_BUDGET); /* so that the entries are the live ones */
    kb_cache_fetch_stats(self->handle, &fetches, sizeof fetches);
    kb_cache_stats(self->handle, &store, sizeof store);
    PyEval_RestoreThread(thread);
    /* A call that waits asks again after each timeout, and is still one miss. */
    const uint64_t misses = store.misses - Py_MIN(store.misses, fetches.timed_out);
    const struct {
        const char *name;
        uint64_t value;
    } figures[] = {
        {"entries", store.held_entries},
        {"bytes", store.allocated_bytes},
        {"hits", store.hits},
        {"misses", misses},
        {"avoidable_misses", store.avoidable_misses},
        {"sets", store.puts},
        {"evicted", store.evicted},
        {"expired", store.expired_on_access + store.expired_by_sweep + store.expired_at_limit},
        {"loads", fetches.loads},
        {"waiting", fetches.waiting},
    };
    PyObject *stats = PyDict_New();
    for (size_t i = 0; stats != NULL && i < sizeof figures / sizeof *figures; i++) {
        PyObject *value = PyLong_FromUnsignedLongLong(figures[i].value);
        if (value == NULL || PyDict_SetItemString(stats, figures[i].name, value) != 0) {
            Py_CLEAR(stats);
        }
        Py_XDECREF(value);
    }
    return stats;
}

/* ## The object */

static bool read_limit(PyObject *given, const char *name, uint64_t *limit) {
    *limit = 0;
    if (given == Py_None) {
        return true;
    }
    if (!PyIndex_Check(given)) {
        PyErr_Format(PyExc_TypeError, "%s must be an int or None, not %s", name,
                     Py_TYPE(given)->tp_name);
        return false;
    }
    const Py_ssize_t number = PyNumber_AsSsize_t(given, NULL);
    if (number <= 0 && !PyErr_Occurred()) {
        PyErr_Format(PyExc_ValueError, "%s must be positive, or None for no limit", name);
    }
    *limit = (uint64_t)number;
    return number > 0;
}

static PyObject *cache_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"max_bytes", "path", "max_entries", NULL};
    PyObject *bytes = Py_None, *path = Py_None, *entries = Py_None;
    uint64_t max_bytes, max_entries;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|OOO:Cache", names, &bytes, &path, &entries) ||
        !read_limit(bytes, "max_bytes", &max_bytes) ||
        !read_limit(entries, "max_entries", &max_entries)) {
        return NULL;
    }
    kp_cache *self = (kp_cache *)type->tp_alloc(type, 0);
    if (self == NULL) {
        return NULL;
    }
    self->state = PyType_GetModuleState(type);
    self->loaders = PyDict_New();
    if (self->loaders == NULL || !kp_open(self, path, max_bytes, max_entries)) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static void cache_dealloc(kp_cache *self) {
    if (self->weak_references != NULL) {
        PyObject_ClearWeakRefs((PyObject *)self);
    }
    kb_cache_destroy(self->handle);
    Py_XDECREF(self->path);
    Py_XDECREF(self->loaders);
    kp_free_object(self);
}

static PyObject *cache_reduce(kp_cache *self, PyObject *Py_UNUSED(nothing)) {
    if (self->path == Py_None) {
        return PyErr_Format(PyExc_TypeError, "cannot pickle a Cache that has no path");
    }
    return Py_BuildValue("O(OO)", Py_TYPE(self), Py_None, self->path);
}

static PyObject *cache_repr(kp_cache *self) {
    PyObject *limits = kp_show_limits(self->handle);
    if (limits == NULL) {
        return NULL;
    }
    PyObject *text =
        PyUnicode_FromFormat("<%s path=%R, %U>", Py_TYPE(self)->tp_name, self->path, limits);
    Py_DECREF(limits);
    return text;
}

#define WITH_KEYWORDS (METH_FASTCALL | METH_KEYWORDS)

static PyMethodDef cache_methods[] = {
    {"get", KP_METHOD(cache_get), WITH_KEYWORDS,
     "get($self, key, default=None)\n--\n\nReturn a copy of the key's value, or the default."},
    {"set", KP_METHOD(cache_set), WITH_KEYWORDS,
     "set($self, key, value, ttl=None)\n--\n\n"
     "Store a copy of the value for ttl, which is seconds, a timedelta, or None for ever.\n\n"
     "A ttl of 0 or less deletes the key. If it raises, the old value stays."},
    {"add", KP_METHOD(cache_add), WITH_KEYWORDS,
     "add($self, key, value, ttl=None)\n--\n\nSet the key unless it has a value. Return whether it "
     "was set."},
    {"incr", KP_METHOD(cache_incr), WITH_KEYWORDS,
     "incr($self, key, delta=1, ttl=None, create=True)\n--\n\n"
     "Add to a number in one step, and return the sum. The entry keeps its deadline.\n\n"
     "A new one starts from 0 and lasts for ttl; with create=False it is a KeyError."},
    {"touch", KP_METHOD(cache_touch), WITH_KEYWORDS,
     "touch($self, key, ttl)\n--\n\nGive an entry a new ttl. Return whether there was one."},
    {"time_left", KP_METHOD(cache_time_left), METH_O,
     "time_left($self, key, /)\n--\n\n"
     "Return the seconds until the entry expires, which may be inf; or None without one."},
    {"delete", KP_METHOD(cache_delete), METH_O,
     "delete($self, key, /)\n--\n\nRemove an entry. Return whether there was one."},
    {"delete_prefix", KP_METHOD(cache_delete_prefix), METH_O,
     "delete_prefix($self, prefix, /)\n--\n\n"
     "Remove the keys that start with the prefix and have its type. Return how many."},
    {"clear", KP_METHOD(cache_clear), METH_NOARGS,
     "clear($self, /)\n--\n\nRemove every entry, memoized results included."},
    {"stats", KP_METHOD(cache_stats), METH_NOARGS,
     "stats($self, /)\n--\n\nFree what has expired, and return the counters of all processes."},
    {"save", KP_METHOD(kp_save), METH_O,
     "save($self, path, /)\n--\n\nWrite the entries to a snapshot, all or nothing."},
    {"restore", KP_METHOD(kp_restore), METH_O,
     "restore($self, path, /)\n--\n\n"
     "Add a snapshot's entries, less those that have expired or are here. Return how many.\n\n"
     "A file that another user could write is a PermissionError."},
    {"__reduce__", KP_METHOD(cache_reduce), METH_NOARGS, NULL},
    {0},
};

static PyMemberDef cache_members[] = {
    {"path", T_OBJECT, offsetof(kp_cache, path), READONLY, "The shared file, or None."},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(kp_cache, weak_references), READONLY, NULL},
    {0},
};

static PyType_Slot cache_slots[] = {
    {Py_tp_doc, "Cache(max_bytes=None, path=None, max_entries=None)\n--\n\n"
                "A cache with an expiry for each key, which any thread may use.\n\n"
                "With a path, every process that opens that file shares it. Creating the file\n"
                "needs max_bytes. With no limits given, it joins the cache that is there."},
    {Py_tp_new, KP_SLOT(cache_new)},
    {Py_tp_dealloc, KP_SLOT(cache_dealloc)},
    {Py_tp_repr, KP_SLOT(cache_repr)},
    {Py_tp_methods, cache_methods},
    {Py_tp_members, cache_members},
    {Py_mp_subscript, KP_SLOT(cache_get_item)},
    {Py_mp_ass_subscript, KP_SLOT(cache_set_item)},
    {Py_sq_contains, KP_SLOT(cache_contains)},
    {0, NULL},
};

/* It is left mutable, so that the package can add memoize(), which is written in Python. */
PyType_Spec kp_cache_spec = {
    .name = "kapasite.Cache",
    .basicsize = sizeof(kp_cache),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = cache_slots,
};
