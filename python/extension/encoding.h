/* Python's keys, values and times, as the cache keeps them. Snapshots hold these bytes, so their
 * meaning must never change. */
#ifndef KAPASITE_PYTHON_ENCODING_H
#define KAPASITE_PYTHON_ENCODING_H

#include "module.h"

/* A str key is its UTF-8. Other keys start with a byte that UTF-8 never has. */
enum {
    KP_CALL_KEY = 0xFE,
    KP_BYTES_KEY = 0xFF
};

/* An object's bytes. They lie in that object, in `small` or in `owner`, so it must not be moved. */
typedef struct kp_bytes {
    const char *data;
    size_t size;
    PyObject *owner;
    char small[232];
} kp_bytes;

/* After any of these has succeeded, the caller releases `out`. */

/* A NUL follows the bytes. A lone surrogate is encoded as any other character is. */
bool kp_encode_text(PyObject *text, kp_bytes *out);
bool kp_encode_any_key(PyObject *key, kp_bytes *out);
bool kp_encode_value(const kp_state *state, PyObject *value, kp_bytes *out);

static inline bool kp_encode_key(PyObject *key, kp_bytes *out) {
    if (!PyUnicode_CheckExact(key) || !PyUnicode_IS_COMPACT_ASCII(key) ||
        PyUnicode_GET_LENGTH(key) > KB_MAX_KEY_SIZE) {
        return kp_encode_any_key(key, out);
    }
    out->data = (const char *)((PyASCIIObject *)key + 1);
    out->size = (size_t)PyUnicode_GET_LENGTH(key);
    out->owner = NULL;
    return true;
}

static inline void kp_release(kp_bytes *bytes) {
    Py_XDECREF(bytes->owner);
}

/* It has read all of `data` before it runs any Python code. */
PyObject *kp_decode_value(const kp_state *state, const void *data, size_t size);

/* The same for a bytes object, which may be the result itself. */
PyObject *kp_decode_copy(const kp_state *state, PyObject *copy);

/* Seconds or a timedelta, rounded up to milliseconds. NULL and None are KB_TTL_FOREVER, and a
 * negative time is 0. `name` is the parameter's. */
bool kp_read_time(PyObject *time, const char *name, int64_t *ms);

#endif
