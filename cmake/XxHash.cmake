# Sets kapasite_xxhash_folder, which holds xxhash.h and its licence and nothing else.
#
# The header is all that is used, and it suits any target. It is copied because the host's whole
# include folder would shadow the C library of musl, MinGW or a cross compiler.
find_path(KAPASITE_XXHASH_INCLUDE_DIR xxhash.h PATHS /usr/local/include /usr/include
          CMAKE_FIND_ROOT_PATH_BOTH DOC "The folder that holds xxhash.h")
if(EXISTS "${KAPASITE_XXHASH_INCLUDE_DIR}/xxhash.h")
    file(STRINGS "${KAPASITE_XXHASH_INCLUDE_DIR}/xxhash.h" xxhash_is_recent
         REGEX "define XXH_VERSION_(MAJOR +[1-9]|MINOR +([89]|[1-9][0-9]))")
endif()
if(NOT xxhash_is_recent)
    message(FATAL_ERROR "libkapasite needs xxhash.h, 0.8 or later (Debian: libxxhash-dev)")
endif()

set(kapasite_xxhash_folder "${PROJECT_BINARY_DIR}/xxhash")
configure_file("${KAPASITE_XXHASH_INCLUDE_DIR}/xxhash.h" "${kapasite_xxhash_folder}/xxhash.h" COPYONLY)

# Its code is inlined, so binaries must carry the licence that the header opens with.
file(READ "${kapasite_xxhash_folder}/xxhash.h" opening LIMIT 4096)
string(FIND "${opening}" "*/" comment_end)
string(SUBSTRING "${opening}" 0 ${comment_end} licence)
string(REGEX REPLACE "^/\\*\n| \\* ?" "" licence "${licence}")
file(WRITE "${kapasite_xxhash_folder}/LICENSE.xxhash" "${licence}")
