include("${CMAKE_CURRENT_LIST_DIR}/kapasite-targets.cmake")
