# The shared library hides these pieces, so the suite compiles its own copy.
set(core_sources elementary.c histogram.c random.c structs.c variates.c)
list(TRANSFORM core_sources PREPEND "${PROJECT_SOURCE_DIR}/lib/core/")
kapasite_add_suite(core core.c ${core_sources})
