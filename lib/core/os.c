#ifdef _WIN32
#define _CRT_RAND_S
#else
#define _DEFAULT_SOURCE
#endif

#include "core/os.h"

#ifdef _WIN32

#include <stdlib.h>
#include <string.h>
#include <windows.h>

int64_t kapasite_os_monotonic_ms(void) {
    LARGE_INTEGER count, per_second;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&per_second);
    return count.QuadPart / per_second.QuadPart * 1000 +
           count.QuadPart % per_second.QuadPart * 1000 / per_second.QuadPart;
}

bool kapasite_os_entropy(void *bytes, size_t size) {
    unsigned word = 0;
    for (size_t filled = 0; filled < size; filled += sizeof word) {
        if (rand_s(&word) != 0) {
            return false;
        }
        memcpy((unsigned char *)bytes + filled, &word, sizeof word);
    }
    return true;
}

#else

#include <sys/random.h>
#include <time.h>
#include <unistd.h>

int64_t kapasite_os_monotonic_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + (uint32_t)now.tv_nsec / 1000000;
}

bool kapasite_os_entropy(void *bytes, size_t size) {
    return getentropy(bytes, size) == 0;
}

#endif
