#include "files.h"

#include <kapasite/snapshot.h>

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A path for messages, and for the system. */
typedef struct file_name {
    PyObject *text, *bytes;
} file_name;

static bool read_name(PyObject *path, file_name *name) {
    if (!PyUnicode_FSDecoder(path, &name->text)) {
        return false;
    }
    if ((name->bytes = PyUnicode_EncodeFSDefault(name->text)) == NULL) {
        Py_DECREF(name->text);
        return false;
    }
    return true;
}

static void release_name(file_name *name) {
    Py_DECREF(name->text);
    Py_DECREF(name->bytes);
}

/* Raises the OSError that goes with `number`, with advice after the system's own words. */
static void raise_about_file(int number, const char *advice, const file_name *name) {
    PyObject *error =
        PyObject_CallFunction(PyExc_OSError, "iNO", number,
                              PyUnicode_FromFormat("%s%s", strerror(number), advice), name->text);
    if (error != NULL) {
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
        Py_DECREF(error);
    }
}

static PyObject *limit_or_none(uint64_t limit) {
    return limit != 0 ? PyLong_FromUnsignedLongLong(limit) : Py_NewRef(Py_None);
}

PyObject *kp_show_limits(const kb_cache *cache) {
    kb_ttl_config limits = {0};
    kb_cache_describe(cache, &limits, sizeof limits);
    PyObject *bytes = limit_or_none(limits.max_bytes);
    PyObject *entries = bytes != NULL ? limit_or_none(limits.max_entries) : NULL;
    PyObject *text = entries != NULL
                         ? PyUnicode_FromFormat("max_bytes=%R, max_entries=%R", bytes, entries)
                         : NULL;
    Py_XDECREF(bytes);
    Py_XDECREF(entries);
    return text;
}

static void raise_other_limits(const file_name *name) {
    kb_cache *existing = NULL;
    kb_cache_open(PyBytes_AS_STRING(name->bytes), NULL, &existing);
    PyObject *limits = kp_show_limits(existing);
    kb_cache_destroy(existing);
    if (limits != NULL) {
        PyErr_Format(PyExc_ValueError,
                     "the cache at %R has other settings (%U); "
                     "to change them, use a new path or remove that file",
                     name->text, limits);
        Py_DECREF(limits);
    }
}

static void raise_not_opened(kapasite_status status, int number, const file_name *name) {
    if (status == KAPASITE_NOT_FOUND) {
        raise_about_file(ENOENT, " (to create a cache, give max_bytes)", name);
    } else if (status == KAPASITE_ERR_IO && number == EACCES) {
        raise_about_file(number, " (a cache's file must be this user's own, with mode 0600)", name);
    } else if (status == KAPASITE_ERR_IO) {
        raise_about_file(number, number == ENOSPC ? " (all of max_bytes is set aside at once)" : "",
                         name);
    } else if (status == KAPASITE_ERR_INVALID) {
        raise_other_limits(name);
    } else if (status == KAPASITE_ERR_CORRUPT) {
        PyErr_Format(PyExc_ValueError, "%R is not a cache, or is damaged", name->text);
    } else if (status == KAPASITE_ERR_UNSUPPORTED) {
        PyErr_Format(PyExc_ValueError,
                     "cannot share %R: another release of kapasite made it, or this is not Linux",
                     name->text);
    } else {
        kp_raise(status);
    }
}

/* So that a process which starts in another folder can be handed the cache. */
static PyObject *absolute_path(PyObject *text) {
    PyObject *paths = PyImport_ImportModule("os.path");
    PyObject *path = paths != NULL ? PyObject_CallMethod(paths, "realpath", "O", text) : NULL;
    Py_XDECREF(paths);
    return path;
}

static bool open_shared(kp_cache *cache, PyObject *path, const kb_cache_config *config) {
    file_name name;
    if (!read_name(path, &name)) {
        return false;
    }
    PyThreadState *thread = PyEval_SaveThread();
    const kapasite_status status =
        kb_cache_open(PyBytes_AS_STRING(name.bytes), config, &cache->handle);
    const int number = errno;
    PyEval_RestoreThread(thread);
    if (status == KAPASITE_OK) {
        cache->path = absolute_path(name.text);
    } else {
        raise_not_opened(status, number, &name);
    }
    release_name(&name);
    return cache->path != NULL;
}

bool kp_open(kp_cache *cache, PyObject *path, uint64_t max_bytes, uint64_t max_entries) {
    const kb_ttl_config store = {
        .struct_size = sizeof store, .max_bytes = max_bytes, .max_entries = max_entries};
    const kb_cache_config config = {.struct_size = sizeof config, .store = &store};
    if (path != Py_None && max_bytes == 0 && max_entries == 0) {
        return open_shared(cache, path, NULL);
    }
    const char *fault =
        path != Py_None ? kb_cache_open_check(&config) : kb_cache_config_check(&config);
    if (fault != NULL) {
        /* Here it is None that means no limit. */
        const char *end = strstr(fault, ", or 0 for");
        PyObject *message = PyUnicode_FromStringAndSize(
            fault, end != NULL ? end - fault : (Py_ssize_t)strlen(fault));
        if (message != NULL) {
            PyErr_SetObject(PyExc_ValueError, message);
            Py_DECREF(message);
        }
        return false;
    }
    if (path != Py_None) {
        return open_shared(cache, path, &config);
    }
    const kapasite_status status = kb_cache_create(&config, &cache->handle);
    cache->path = status == KAPASITE_OK ? Py_NewRef(Py_None) : kp_raise(status);
    return cache->path != NULL;
}

/* A snapshot in the place of the cache's file would keep every new worker from starting. */
static bool check_is_elsewhere(const kp_cache *cache, const file_name *name) {
    PyObject *path = absolute_path(name->text);
    const int is_same = path != NULL ? PyObject_RichCompareBool(path, cache->path, Py_EQ) : -1;
    Py_XDECREF(path);
    if (is_same > 0) {
        PyErr_Format(PyExc_ValueError, "%R is the cache itself; a snapshot needs another path",
                     name->text);
    }
    return is_same == 0;
}

PyObject *kp_save(kp_cache *cache, PyObject *path) {
    file_name name;
    if (!read_name(path, &name)) {
        return NULL;
    }
    if (!check_is_elsewhere(cache, &name)) {
        release_name(&name);
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    const kapasite_status status = kb_cache_save(cache->handle, PyBytes_AS_STRING(name.bytes));
    const int number = errno;
    PyEval_RestoreThread(thread);
    if (status == KAPASITE_ERR_IO) {
        raise_about_file(number, "", &name);
    } else if (status != KAPASITE_OK) {
        kp_raise(status);
    }
    release_name(&name);
    return status == KAPASITE_OK ? Py_NewRef(Py_None) : NULL;
}

/* Unpickling runs code, so whoever can write a snapshot could act as this user. It is the open file
 * that is judged, since another could take its name. Gives -1 with an exception. */
static int open_trusted(const file_name *name) {
    const int file = open(PyBytes_AS_STRING(name->bytes), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat facts;
    if (file < 0 || fstat(file, &facts) != 0) {
        raise_about_file(errno, "", name);
    } else if (!S_ISREG(facts.st_mode)) {
        raise_about_file(S_ISDIR(facts.st_mode) ? EISDIR : EINVAL, " (a snapshot is a file)", name);
    } else if (facts.st_uid != geteuid() && facts.st_uid != 0) {
        raise_about_file(EACCES, " (another user owns this snapshot, so it is not trusted)", name);
    } else if (facts.st_mode & (S_IWGRP | S_IWOTH)) {
        raise_about_file(EACCES, " (other users can write this snapshot, so it is not trusted)",
                         name);
    } else {
        return file;
    }
    if (file >= 0) {
        close(file);
    }
    return -1;
}

static kapasite_status read_file(void *file, void *buffer, size_t capacity, size_t *size) {
    ssize_t got = 0;
    do {
        got = read(*(int *)file, buffer, capacity);
    } while (got < 0 && errno == EINTR);
    *size = got > 0 ? (size_t)got : 0;
    return got >= 0 ? KAPASITE_OK : KAPASITE_ERR_IO;
}

static void raise_not_restored(kapasite_status status, int number, const file_name *name) {
    if (status == KAPASITE_ERR_IO) {
        raise_about_file(number, "", name);
    } else if (status == KAPASITE_ERR_CORRUPT) {
        PyErr_Format(PyExc_ValueError, "%R is not a snapshot, or is damaged", name->text);
    } else if (status == KAPASITE_ERR_UNSUPPORTED) {
        PyErr_Format(PyExc_ValueError, "%R needs a later release of kapasite", name->text);
    } else if (status == KAPASITE_ERR_CLOCK) {
        PyErr_Format(PyExc_ValueError, "the clock is behind the time at which %R was saved",
                     name->text);
    } else {
        kp_raise(status);
    }
}

PyObject *kp_restore(kp_cache *cache, PyObject *path) {
    file_name name;
    if (!read_name(path, &name)) {
        return NULL;
    }
    PyObject *restored = NULL;
    int file = open_trusted(&name);
    if (file >= 0) {
        kb_restore_counts counts = {0};
        const kb_restore_options options = {
            .struct_size = sizeof options, .counts = &counts, .counts_size = sizeof counts};
        PyThreadState *thread = PyEval_SaveThread();
        const kapasite_status status =
            kb_cache_restore_from(cache->handle, read_file, &file, &options);
        const int number = errno;
        close(file);
        PyEval_RestoreThread(thread);
        if (status == KAPASITE_OK) {
            restored = PyLong_FromUnsignedLongLong(counts.restored);
        } else {
            raise_not_restored(status, number, &name);
        }
    }
    release_name(&name);
    return restored;
}
