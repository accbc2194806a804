# This processor, with musl as the C library (Debian: musl-tools).
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_HOST_SYSTEM_PROCESSOR})
set(CMAKE_C_COMPILER musl-gcc)
# Its programs run as they are, but CMake starts none without an emulator.
set(CMAKE_CROSSCOMPILING_EMULATOR env)
