# The target `amalgamation`: the library as one source file and one header, and the caches alone
# likewise. Only it needs Python.
set(kapasite_amalgamation "${PROJECT_BINARY_DIR}/amalgamation")
file(GLOB_RECURSE ingredients CONFIGURE_DEPENDS lib/*.[ch] include/* cmake/amalgamation/*.c)
find_program(KAPASITE_PYTHON python3)
if(KAPASITE_PYTHON)
    set(script "${PROJECT_SOURCE_DIR}/cmake/amalgamation/amalgamate.py")
    add_custom_command(
        OUTPUT "${kapasite_amalgamation}/kapasite.c" "${kapasite_amalgamation}/kapasite.h"
               "${kapasite_amalgamation}/caches/kapasite.c" "${kapasite_amalgamation}/caches/kapasite.h"
        COMMAND "${KAPASITE_PYTHON}" -B "${script}"
                "${PROJECT_SOURCE_DIR}" "${kapasite_amalgamation}" ${PROJECT_VERSION}
        DEPENDS "${script}" ${ingredients} VERBATIM)
    add_custom_target(amalgamation DEPENDS "${kapasite_amalgamation}/kapasite.c")
else()
    add_custom_target(amalgamation
        COMMAND "${CMAKE_COMMAND}" -E echo "The amalgamation needs Python 3.9 (Debian: python3)"
        COMMAND "${CMAKE_COMMAND}" -E false VERBATIM)
endif()
