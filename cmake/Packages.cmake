# What `cpack` builds: a tarball of everything that is installed. debian/ has the Debian packages.
set(CPACK_GENERATOR TGZ)
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git" "^${PROJECT_SOURCE_DIR}/build")
include(CPack)
