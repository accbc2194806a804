/* kapasite._native: the module, and its state in each interpreter. */
#include "fetch.h"

#include <kapasite/version.h>

void kp_free_object(void *object) {
    PyTypeObject *type = Py_TYPE((PyObject *)object);
    type->tp_free(object);
    Py_DECREF(type);
}

PyObject *kp_raise(kapasite_status status) {
    if (status == KAPASITE_ERR_NO_MEMORY) {
        return PyErr_NoMemory();
    }
    if (status == KAPASITE_ERR_IO) {
        return PyErr_SetFromErrno(PyExc_OSError);
    }
    return PyErr_Format(PyExc_RuntimeError, "the cache failed: %s", kapasite_status_text(status));
}

/* Keeps a new object, or NULL after a failure, in the state and in the module. */
static bool add(PyObject *module, const char *name, PyObject **kept, PyObject *object) {
    *kept = object;
    return PyModule_AddObjectRef(module, name, object) == 0;
}

static bool add_type(PyObject *module, PyObject **kept, PyType_Spec *spec) {
    return add(module, strrchr(spec->name, '.') + 1, kept,
               PyType_FromModuleAndSpec(module, spec, NULL));
}

static bool find_pickle(kp_state *state) {
    PyObject *pickle = PyImport_ImportModule("pickle");
    if (pickle == NULL) {
        return false;
    }
    state->dumps = PyObject_GetAttrString(pickle, "dumps");
    state->loads = state->dumps != NULL ? PyObject_GetAttrString(pickle, "loads") : NULL;
    Py_DECREF(pickle);
    return state->loads != NULL;
}

static int fill_module(PyObject *module) {
    kp_state *state = PyModule_GetState(module);
    const bool is_filled =
        find_pickle(state) && add_type(module, &state->cache_type, &kp_cache_spec) &&
        add_type(module, &state->memo_type, &kp_memo_spec) &&
        add_type(module, &state->fetch_type, &kp_fetch_spec) &&
        add_type(module, &state->queue_type, &kp_queue_spec) &&
        add(module, "TooLargeError", &state->too_large_error,
            PyErr_NewExceptionWithDoc("kapasite.TooLargeError",
                                      "The cache cannot make room for the value.", PyExc_ValueError,
                                      NULL)) &&
        add(module, "enclosing", &state->enclosing, PyContextVar_New("kapasite", Py_None)) &&
        PyModule_AddStringConstant(module, "version", kapasite_version()) == 0;
    return is_filled ? 0 : -1;
}

#define FOR_EACH_REFERENCE(state, DO)                                                              \
    DO((state)->cache_type);                                                                       \
    DO((state)->memo_type);                                                                        \
    DO((state)->fetch_type);                                                                       \
    DO((state)->queue_type);                                                                       \
    DO((state)->too_large_error);                                                                  \
    DO((state)->dumps);                                                                            \
    DO((state)->loads);                                                                            \
    DO((state)->enclosing)

static int traverse_module(PyObject *module, visitproc visit, void *arg) {
    kp_state *state = PyModule_GetState(module);
    FOR_EACH_REFERENCE(state, Py_VISIT);
    return 0;
}

static int clear_module(PyObject *module) {
    kp_state *state = PyModule_GetState(module);
    FOR_EACH_REFERENCE(state, Py_CLEAR);
    return 0;
}

static void free_module(void *module) {
    clear_module(module);
}

static PyMethodDef module_functions[] = {
    {"fetch", kp_fetch_key, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef_Slot module_slots[] = {
    {Py_mod_exec, KP_SLOT(fill_module)},
#ifdef Py_mod_multiple_interpreters
    {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
#endif
#ifdef Py_mod_gil
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "kapasite._native",
    .m_size = sizeof(kp_state),
    .m_methods = module_functions,
    .m_slots = module_slots,
    .m_traverse = traverse_module,
    .m_clear = clear_module,
    .m_free = free_module,
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&definition);
}
