/* The Memo type, which turns the calls of one memoized function into keys.
 *
 * A key is KP_CALL_KEY, the function's name, and a form for each argument. A form starts with a
 * letter for its type and tells its own length, so two keys are equal only if all their parts are.
 * Nothing in one depends on an address or a hash seed. Types that are not known here go to
 * stable_form() in _keys.py, which describes them in types that are. */
#include "encoding.h"
#include "fetch.h"

enum {
    /* Arguments that take more are replaced by their SHA-256. */
    LONGEST_FORMS = 2048,
    LONGEST_NAME = 1024,
    LONGEST_HEAD = 11, /* a letter, and 64 bits by sevens */
};

typedef struct memo {
    PyObject ob_base;
    kp_cache *cache;
    kp_load_times times;
    PyObject *prefix; /* bytes */
    /* The function's named parameters. The first `positional` can be passed by position, and those
     * from `first_keyword` on by name. */
    PyObject *names;
    Py_ssize_t positional, first_keyword;
    PyObject *defaults;     /* by name; only those that have a form */
    PyObject *key_function; /* or None */
    PyObject *stable_form, *digest;
} memo;

typedef struct writer {
    const memo *memo;
    char *data;
    size_t size, capacity;
    char small[512];
} writer;

static void start_writing(writer *out, const memo *self) {
    out->memo = self;
    out->data = out->small;
    out->size = 0;
    out->capacity = sizeof out->small;
}

static void end_writing(writer *out) {
    if (out->data != out->small) {
        PyMem_Free(out->data);
    }
}

static bool grow(writer *out, size_t more) {
    if (more > KB_MAX_VALUE_SIZE - out->size) {
        PyErr_SetString(PyExc_ValueError, "the arguments of a memoized call take over 1 GiB");
        return false;
    }
    const size_t capacity = Py_MIN(2 * (out->size + more), KB_MAX_VALUE_SIZE);
    const bool is_small = out->data == out->small;
    char *data = PyMem_Realloc(is_small ? NULL : out->data, capacity);
    if (data == NULL) {
        PyErr_NoMemory();
        return false;
    }
    out->data = is_small ? memcpy(data, out->small, out->size) : data;
    out->capacity = capacity;
    return true;
}

static inline bool write_bytes(writer *out, const char *data, size_t size) {
    if (size > out->capacity - out->size && !grow(out, size)) {
        return false;
    }
    memcpy(out->data + out->size, data, size);
    out->size += size;
    return true;
}

/* A letter, and a number in as few bytes as it needs. */
static inline bool write_head(writer *out, char letter, uint64_t number) {
    if (LONGEST_HEAD > out->capacity - out->size && !grow(out, LONGEST_HEAD)) {
        return false;
    }
    char *next = out->data + out->size;
    *next++ = letter;
    for (; number >= 0x80; number >>= 7) {
        *next++ = (char)(number | 0x80);
    }
    *next++ = (char)number;
    out->size = (size_t)(next - out->data);
    return true;
}

static bool write_string(writer *out, char letter, const char *data, size_t size) {
    return write_head(out, letter, size) && write_bytes(out, data, size);
}

static bool write_text(writer *out, PyObject *text) {
    kp_bytes bytes;
    if (!kp_encode_text(text, &bytes)) {
        return false;
    }
    const bool is_written = write_string(out, 's', bytes.data, bytes.size);
    kp_release(&bytes);
    return is_written;
}

static bool write_form(writer *out, PyObject *object);

/* It takes over `items`: a tuple or a list that no other code can change, or NULL. */
static bool write_items(writer *out, char letter, PyObject *items) {
    if (items == NULL) {
        return false;
    }
    bool is_written = Py_EnterRecursiveCall(" in the arguments of a memoized call") == 0;
    if (is_written) {
        is_written = write_head(out, letter, (uint64_t)PySequence_Fast_GET_SIZE(items));
        for (Py_ssize_t i = 0; is_written && i < PySequence_Fast_GET_SIZE(items); i++) {
            is_written = write_form(out, PySequence_Fast_GET_ITEM(items, i));
        }
        Py_LeaveRecursiveCall();
    }
    Py_DECREF(items);
    return is_written;
}

static bool write_described(writer *out, PyObject *object) {
    PyObject *description =
        PyObject_CallFunctionObjArgs(out->memo->stable_form, object, out->memo, NULL);
    PyObject *items = description != NULL ? PySequence_Tuple(description) : NULL;
    Py_XDECREF(description);
    return write_items(out, 'o', items);
}

/* A dict keeps its order, which the function can see. */
static bool write_form(writer *out, PyObject *object) {
    if (PyLong_CheckExact(object)) {
        int overflow = 0;
        const int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
        if (overflow != 0) {
            return write_described(out, object);
        }
        return number >= 0 ? write_head(out, '+', (uint64_t)number)
                           : write_head(out, '-', -(uint64_t)number);
    }
    if (PyUnicode_CheckExact(object)) {
        return write_text(out, object);
    }
    if (object == Py_None || PyBool_Check(object)) {
        return write_head(out, object == Py_None ? 'n' : '?', object == Py_True);
    }
    if (PyFloat_CheckExact(object)) {
        const double number = PyFloat_AS_DOUBLE(object);
        uint64_t bits = 0;
        memcpy(&bits, &number, sizeof bits);
        return write_head(out, 'f', bits);
    }
    if (PyBytes_CheckExact(object)) {
        return write_string(out, 'b', PyBytes_AS_STRING(object), (size_t)PyBytes_GET_SIZE(object));
    }
    if (PyTuple_CheckExact(object)) {
        return write_items(out, '(', Py_NewRef(object));
    }
    if (PyList_CheckExact(object)) {
        return write_items(out, '[', PyList_AsTuple(object));
    }
    if (PyDict_CheckExact(object)) {
        return write_items(out, '{', PyDict_Items(object));
    }
    return write_described(out, object);
}

/* For a parameter that was not passed by position. `unused` counts the keywords that are left. */
static bool write_parameter(writer *out, Py_ssize_t index, PyObject *kwargs, Py_ssize_t *unused) {
    PyObject *name = PyTuple_GET_ITEM(out->memo->names, index), *value = NULL;
    if (*unused != 0 && index >= out->memo->first_keyword) {
        value = PyDict_GetItemWithError(kwargs, name);
        *unused -= value != NULL;
    }
    if (value == NULL && !PyErr_Occurred()) {
        value = PyDict_GetItemWithError(out->memo->defaults, name);
    }
    if (value == NULL) {
        return !PyErr_Occurred() && write_head(out, '_', 0);
    }
    return write_form(out, value);
}

/* The items of `kwargs` that no parameter from `first` on has taken. */
static PyObject *other_keywords(const memo *self, PyObject *kwargs, Py_ssize_t first) {
    PyObject *others = PyDict_Copy(kwargs);
    for (Py_ssize_t i = first; others != NULL && i < PyTuple_GET_SIZE(self->names); i++) {
        PyObject *name = PyTuple_GET_ITEM(self->names, i);
        const int has_it = PyDict_Contains(others, name);
        if (has_it < 0 || (has_it && PyDict_DelItem(others, name) != 0)) {
            Py_CLEAR(others);
        }
    }
    PyObject *items = others != NULL ? PyDict_Items(others) : NULL;
    Py_XDECREF(others);
    return items;
}

/* Each named parameter in turn, however it was passed, and then whatever is left over. So a call
 * that the function would refuse has a key of its own, and reaches it. No other code can reach
 * `kwargs` or the defaults, so their values may be borrowed. */
static bool write_arguments(writer *out, PyObject *args, PyObject *kwargs) {
    const memo *self = out->memo;
    const Py_ssize_t given = PyTuple_GET_SIZE(args), bound = Py_MIN(given, self->positional);
    Py_ssize_t unused = PyDict_GET_SIZE(kwargs);
    bool is_written = true;
    for (Py_ssize_t i = 0; is_written && i < PyTuple_GET_SIZE(self->names); i++) {
        is_written = i < bound ? write_form(out, PyTuple_GET_ITEM(args, i))
                               : write_parameter(out, i, kwargs, &unused);
    }
    if (is_written && given > bound) {
        is_written = write_items(out, '*', PyTuple_GetSlice(args, bound, given));
    }
    if (is_written && unused != 0) {
        is_written =
            write_items(out, '=', other_keywords(self, kwargs, Py_MAX(bound, self->first_keyword)));
    }
    return is_written;
}

static bool write_chosen_key(writer *out, PyObject *args, PyObject *kwargs) {
    PyObject *key = PyObject_Call(out->memo->key_function, args, kwargs);
    const bool is_written = key != NULL && write_head(out, 'k', 0) && write_form(out, key);
    Py_XDECREF(key);
    return is_written;
}

static bool shorten(writer *out, size_t start) {
    PyObject *digest = PyObject_CallFunction(out->memo->digest, "y#", out->data + start,
                                             (Py_ssize_t)(out->size - start));
    char *data = NULL;
    Py_ssize_t size = 0;
    out->size = start;
    const bool is_written = digest != NULL && PyBytes_AsStringAndSize(digest, &data, &size) == 0 &&
                            write_string(out, '#', data, (size_t)size);
    Py_XDECREF(digest);
    return is_written;
}

/* `values` are a call's args and kwargs. */
static bool write_key(writer *out, PyObject *const *values, Py_ssize_t count) {
    if (count != 2 || !PyTuple_Check(values[0]) || !PyDict_Check(values[1])) {
        PyErr_SetString(PyExc_TypeError, "expected a tuple and a dict");
        return false;
    }
    const memo *self = out->memo;
    const size_t start = (size_t)PyBytes_GET_SIZE(self->prefix);
    return write_bytes(out, PyBytes_AS_STRING(self->prefix), start) &&
           (self->key_function == Py_None ? write_arguments(out, values[0], values[1])
                                          : write_chosen_key(out, values[0], values[1])) &&
           (out->size - start <= LONGEST_FORMS || shorten(out, start));
}

static PyObject *memo_fetch(memo *self, PyObject *const *values, Py_ssize_t count) {
    writer key;
    start_writing(&key, self);
    PyObject *found = write_key(&key, values, count)
                          ? kp_fetch(self->cache, key.data, key.size, &self->times)
                          : NULL;
    end_writing(&key);
    return found;
}

static PyObject *memo_remove(memo *self, PyObject *const *values, Py_ssize_t count) {
    writer key;
    start_writing(&key, self);
    PyObject *outcome = NULL;
    if (write_key(&key, values, count)) {
        const kapasite_status status = kb_cache_remove(self->cache->handle, key.data, key.size);
        outcome = status >= 0 ? PyBool_FromLong(status == KAPASITE_OK) : kp_raise(status);
    }
    end_writing(&key);
    return outcome;
}

static PyObject *memo_remove_all(memo *self, PyObject *Py_UNUSED(nothing)) {
    return kp_remove_prefix(self->cache, PyBytes_AS_STRING(self->prefix),
                            (size_t)PyBytes_GET_SIZE(self->prefix));
}

static PyObject *what_was_written(writer *out, bool is_written) {
    PyObject *bytes =
        is_written ? PyBytes_FromStringAndSize(out->data, (Py_ssize_t)out->size) : NULL;
    end_writing(out);
    return bytes;
}

static PyObject *memo_form(memo *self, PyObject *object) {
    writer out;
    start_writing(&out, self);
    return what_was_written(&out, write_form(&out, object));
}

static PyObject *prefix_for(const memo *self, PyObject *name) {
    if (PyUnicode_GetLength(name) > LONGEST_NAME) {
        return PyErr_Format(PyExc_ValueError, "name must have at most %d characters", LONGEST_NAME);
    }
    writer out;
    start_writing(&out, self);
    out.data[out.size++] = (char)KP_CALL_KEY;
    return what_was_written(&out, write_text(&out, name));
}

static PyObject *memo_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
    const kp_state *state = PyType_GetModuleState(type);
    memo given;
    PyObject *name, *ttl, *stale, *takeover;
    if (!PyArg_ParseTuple(args, "O!U(OOO)(O!nnO!)OOO", state->cache_type, &given.cache, &name, &ttl,
                          &stale, &takeover, &PyTuple_Type, &given.names, &given.positional,
                          &given.first_keyword, &PyDict_Type, &given.defaults, &given.key_function,
                          &given.stable_form, &given.digest) ||
        !kp_read_load_times(ttl, stale, takeover, &given.times)) {
        return NULL;
    }
    memo *self = (memo *)type->tp_alloc(type, 0);
    if (self == NULL) {
        return NULL;
    }
    self->cache = (kp_cache *)Py_NewRef(given.cache);
    self->times = given.times;
    self->names = Py_NewRef(given.names);
    self->positional = given.positional;
    self->first_keyword = given.first_keyword;
    self->defaults = Py_NewRef(given.defaults);
    self->key_function = Py_NewRef(given.key_function);
    self->stable_form = Py_NewRef(given.stable_form);
    self->digest = Py_NewRef(given.digest);
    if ((self->prefix = prefix_for(self, name)) == NULL) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static int memo_traverse(memo *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->defaults);
    Py_VISIT(self->key_function);
    Py_VISIT(self->stable_form);
    Py_VISIT(self->digest);
    return 0;
}

static void memo_dealloc(memo *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->prefix);
    Py_DECREF(self->names);
    Py_DECREF(self->defaults);
    Py_DECREF(self->key_function);
    Py_DECREF(self->stable_form);
    Py_DECREF(self->digest);
    Py_DECREF(self->cache);
    kp_free_object(self);
}

static PyMethodDef memo_methods[] = {
    {"fetch", KP_METHOD(memo_fetch), METH_FASTCALL, NULL},
    {"remove", KP_METHOD(memo_remove), METH_FASTCALL, NULL},
    {"remove_all", KP_METHOD(memo_remove_all), METH_NOARGS, NULL},
    {"form", KP_METHOD(memo_form), METH_O, NULL},
    {0},
};

static PyType_Slot memo_slots[] = {
    {Py_tp_new, KP_SLOT(memo_new)},
    {Py_tp_dealloc, KP_SLOT(memo_dealloc)},
    {Py_tp_traverse, KP_SLOT(memo_traverse)},
    {Py_tp_methods, memo_methods},
    {0, NULL},
};

PyType_Spec kp_memo_spec = {
    .name = "kapasite._native.Memo",
    .basicsize = sizeof(memo),
    .flags = Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = memo_slots,
};
