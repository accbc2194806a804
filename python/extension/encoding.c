/* A value's size and last byte tell its type. The common large values are laid out as Python
 * already has them, so that the cache copies straight from the object:
 *
 *   8 bytes            an int that fits them, as kb_cache_add() counts
 *   UTF-8, NUL         a str
 *   0x80 ... '.'       a pickle
 *   double, FLOAT      a float
 *   NONE, FALSE, TRUE  those constants
 *   data, BYTES        bytes that would pass for one of these
 *   anything else      bytes
 *
 * Any but an int that would come to 8 bytes has PADDING after it. */
#include "encoding.h"

#include <math.h>

typedef enum value_tag {
    TAG_TEXT = 0,
    TAG_PICKLE = '.',
    TAG_FLOAT = 0xF8,
    TAG_NONE,
    TAG_FALSE,
    TAG_TRUE,
    TAG_BYTES,
    TAG_PADDING,
    UNTAGGED = 0x100,
} value_tag;

enum {
    PICKLE_OPENING = 0x80,
    PICKLE_PROTOCOL = 5,
    /* Python keeps the UTF-8 that it is asked for with the string, which suits only a short one. */
    LONGEST_KEPT_UTF8 = 256,
    ASCII_BLOCK = 64,
};

typedef uint64_t sixteen_bytes __attribute__((vector_size(16)));

static bool point_to(kp_bytes *out, const char *data, Py_ssize_t size, PyObject *owner) {
    out->data = data;
    out->size = (size_t)size;
    out->owner = owner;
    return true;
}

/* It takes over the reference to `bytes`, which may be NULL after a failure. */
static bool own(kp_bytes *out, PyObject *bytes) {
    return bytes != NULL && point_to(out, PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes), bytes);
}

/* Adds a byte at the start or the end. A failure releases `bytes`. */
static bool add_byte(kp_bytes *bytes, unsigned char byte, bool is_first) {
    const size_t size = bytes->size;
    PyObject *owner = NULL;
    char *room = bytes->small;
    if (size >= sizeof bytes->small) {
        if ((owner = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size + 1)) == NULL) {
            kp_release(bytes);
            return false;
        }
        room = PyBytes_AS_STRING(owner);
    }
    memmove(room + is_first, bytes->data, size);
    room[is_first ? 0 : size] = (char)byte;
    kp_release(bytes);
    return point_to(bytes, room, (Py_ssize_t)size + 1, owner);
}

bool kp_encode_text(PyObject *text, kp_bytes *out) {
    if (PyUnicode_IS_COMPACT_ASCII(text)) {
        return point_to(out, PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text), NULL);
    }
    if (PyUnicode_GetLength(text) <= LONGEST_KEPT_UTF8) {
        Py_ssize_t size = 0;
        const char *utf8 = PyUnicode_AsUTF8AndSize(text, &size);
        if (utf8 != NULL) {
            return point_to(out, utf8, size, NULL);
        }
        PyErr_Clear();
    }
    return own(out, PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass"));
}

bool kp_encode_any_key(PyObject *key, kp_bytes *out) {
    bool is_done = false;
    if (PyUnicode_Check(key)) {
        is_done = kp_encode_text(key, out);
    } else if (PyBytes_Check(key)) {
        point_to(out, PyBytes_AS_STRING(key), PyBytes_GET_SIZE(key), NULL);
        is_done = add_byte(out, KP_BYTES_KEY, true);
    } else {
        PyErr_Format(PyExc_TypeError, "a key must be str or bytes, not %s", Py_TYPE(key)->tp_name);
    }
    if (is_done && out->size > KB_MAX_KEY_SIZE) {
        PyErr_Format(PyExc_ValueError, "the key takes %zu bytes, and the limit is %d", out->size,
                     KB_MAX_KEY_SIZE);
        kp_release(out);
        return false;
    }
    return is_done;
}

static value_tag tag_of(const unsigned char *data, size_t size) {
    if (size == 0) {
        return UNTAGGED;
    }
    const value_tag last = data[size - 1];
    const bool is_tag = last == TAG_TEXT || (last >= TAG_FLOAT && last <= TAG_PADDING) ||
                        (last == TAG_PICKLE && data[0] == PICKLE_OPENING);
    return is_tag ? last : UNTAGGED;
}

static bool encode_bytes(PyObject *value, kp_bytes *out) {
    point_to(out, PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value), NULL);
    return tag_of((const unsigned char *)out->data, out->size) == UNTAGGED ||
           add_byte(out, TAG_BYTES, false);
}

static bool encode_tagged(const void *data, size_t size, value_tag tag, kp_bytes *out) {
    memcpy(out->small, data, size);
    out->small[size] = (char)tag;
    return point_to(out, out->small, (Py_ssize_t)size + 1, NULL);
}

static bool encode_pickle(const kp_state *state, PyObject *value, kp_bytes *out) {
    PyObject *arguments[] = {value, PyLong_FromLong(PICKLE_PROTOCOL)};
    PyObject *pickle = PyObject_Vectorcall(state->dumps, arguments, 2, NULL);
    Py_DECREF(arguments[1]);
    return own(out, pickle);
}

/* A subclass is pickled, and so keeps its type. */
static bool encode_unpadded(const kp_state *state, PyObject *value, kp_bytes *out) {
    if (PyBytes_CheckExact(value)) {
        return encode_bytes(value, out);
    }
    if (PyUnicode_CheckExact(value)) {
        return kp_encode_text(value, out) &&
               point_to(out, out->data, (Py_ssize_t)out->size + 1, out->owner);
    }
    if (PyFloat_CheckExact(value)) {
        const double number = PyFloat_AS_DOUBLE(value);
        return encode_tagged(&number, sizeof number, TAG_FLOAT, out);
    }
    if (value == Py_None) {
        return encode_tagged("", 0, TAG_NONE, out);
    }
    if (PyBool_Check(value)) {
        return encode_tagged("", 0, value == Py_True ? TAG_TRUE : TAG_FALSE, out);
    }
    return encode_pickle(state, value, out);
}

bool kp_encode_value(const kp_state *state, PyObject *value, kp_bytes *out) {
    if (PyLong_CheckExact(value)) {
        int overflow = 0;
        const int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
        if (overflow == 0) {
            return point_to(out, memcpy(out->small, &number, sizeof number), sizeof number, NULL);
        }
    }
    return encode_unpadded(state, value, out) &&
           (out->size != sizeof(int64_t) || add_byte(out, TAG_PADDING, false));
}

/* `copy` is NULL, or a bytes object that starts at `data`. */
static PyObject *as_bytes(const char *data, size_t size, PyObject *copy) {
    if (copy != NULL && (size_t)PyBytes_GET_SIZE(copy) == size) {
        return Py_NewRef(copy);
    }
    return PyBytes_FromStringAndSize(data, (Py_ssize_t)size);
}

/* Looks at whole blocks, with no branch in one, so that it becomes vector instructions. The last
 * block overlaps the one before it. */
static inline bool is_ascii(const char *data, size_t size) {
    for (size_t start = 0; start < size; start += ASCII_BLOCK) {
        sixteen_bytes parts[ASCII_BLOCK / sizeof(sixteen_bytes)];
        memcpy(parts, data + Py_MIN(start, size - ASCII_BLOCK), sizeof parts);
        const sixteen_bytes all = parts[0] | parts[1] | parts[2] | parts[3];
        if ((all[0] | all[1]) & UINT64_C(0x8080808080808080)) {
            return false;
        }
    }
    return true;
}

/* Python's decoder takes a word at a time, which is several times slower than a copy. */
static inline PyObject *decode_text(const char *data, size_t size) {
    if (size < ASCII_BLOCK || !is_ascii(data, size)) {
        return PyUnicode_DecodeUTF8(data, (Py_ssize_t)size, "surrogatepass");
    }
    PyObject *text = PyUnicode_New((Py_ssize_t)size, 0x7F);
    if (text != NULL) {
        memcpy(PyUnicode_DATA(text), data, size);
    }
    return text;
}

static PyObject *unpickle(const kp_state *state, PyObject *pickle) {
    if (pickle == NULL) {
        return NULL;
    }
    PyObject *value = PyObject_CallOneArg(state->loads, pickle);
    Py_DECREF(pickle);
    return value;
}

static inline PyObject *decode(const kp_state *state, const char *data, size_t size,
                               PyObject *copy) {
    if (size == sizeof(int64_t)) {
        int64_t number = 0;
        memcpy(&number, data, sizeof number);
        return PyLong_FromLongLong(number);
    }
    if (size == sizeof(int64_t) + 1 && (unsigned char)data[size - 1] == TAG_PADDING) {
        size--;
    }
    const value_tag tag = tag_of((const unsigned char *)data, size);
    if (tag == UNTAGGED) {
        return as_bytes(data, size, copy);
    }
    if (tag == TAG_TEXT) {
        return decode_text(data, size - 1);
    }
    if (tag == TAG_PICKLE) {
        return unpickle(state, as_bytes(data, size, copy));
    }
    if (tag == TAG_BYTES) {
        return as_bytes(data, size - 1, copy);
    }
    if (tag == TAG_FLOAT && size == sizeof(double) + 1) {
        double number = 0;
        memcpy(&number, data, sizeof number);
        return PyFloat_FromDouble(number);
    }
    if (size == 1 && tag >= TAG_NONE && tag <= TAG_TRUE) {
        return tag == TAG_NONE ? Py_NewRef(Py_None) : PyBool_FromLong(tag == TAG_TRUE);
    }
    return PyErr_Format(PyExc_ValueError, "this value was not stored by Python");
}

PyObject *kp_decode_value(const kp_state *state, const void *data, size_t size) {
    return decode(state, data, size, NULL);
}

PyObject *kp_decode_copy(const kp_state *state, PyObject *copy) {
    return decode(state, PyBytes_AS_STRING(copy), (size_t)PyBytes_GET_SIZE(copy), copy);
}

static bool read_seconds(PyObject *time, const char *name, double *seconds) {
    PyObject *number = NULL;
    if (PyFloat_Check(time) || PyNumber_Check(time)) {
        number = Py_NewRef(time);
    } else if ((number = PyObject_CallMethod(time, "total_seconds", NULL)) == NULL) {
        if (PyErr_ExceptionMatches(PyExc_AttributeError)) {
            PyErr_Format(PyExc_TypeError, "%s must be seconds, a timedelta or None, not %s", name,
                         Py_TYPE(time)->tp_name);
        }
        return false;
    }
    *seconds = PyFloat_AsDouble(number);
    Py_DECREF(number);
    if (isnan(*seconds)) {
        PyErr_Format(PyExc_ValueError, "%s must not be NaN", name);
        return false;
    }
    return *seconds != -1 || !PyErr_Occurred();
}

bool kp_read_time(PyObject *time, const char *name, int64_t *ms) {
    double seconds = HUGE_VAL;
    if (time != NULL && PyLong_CheckExact(time)) {
        int overflow = 0;
        const long whole = PyLong_AsLongAndOverflow(time, &overflow);
        seconds = overflow == 0 ? (double)whole : overflow * HUGE_VAL;
    } else if (time != NULL && time != Py_None && !read_seconds(time, name, &seconds)) {
        return false;
    }
    const double exact = seconds * 1000;
    if (exact <= 0) {
        *ms = 0;
    } else if (exact >= (double)KB_TTL_FOREVER) {
        *ms = KB_TTL_FOREVER;
    } else {
        *ms = (int64_t)exact;
        *ms += (double)*ms < exact;
    }
    return true;
}
