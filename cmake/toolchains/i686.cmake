# 32-bit x86 Linux, run under qemu (Debian: gcc-i686-linux-gnu libc6-dev-i386-cross qemu-user).
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR i686)
set(CMAKE_C_COMPILER i686-linux-gnu-gcc)
# The search path keeps a 32-bit C library of the host's from being mixed with this loader.
set(CMAKE_CROSSCOMPILING_EMULATOR
    qemu-i386 -L /usr/i686-linux-gnu -E LD_LIBRARY_PATH=/usr/i686-linux-gnu/lib)
