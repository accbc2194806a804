#ifdef _WIN32
#define _CRT_RAND_S
#else
#define _DEFAULT_SOURCE
#define _FILE_OFFSET_BITS 64
#define _TIME_BITS 64
#endif

#include "core/os/system.h"

#ifdef _WIN32

#include <stdlib.h>
#include <string.h>
#include <windows.h>

int64_t kapasite_os_uptime_ms(void) {
    LARGE_INTEGER count, per_second;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&per_second);
    return count.QuadPart / per_second.QuadPart * 1000 +
           count.QuadPart % per_second.QuadPart * 1000 / per_second.QuadPart;
}

int64_t kapasite_os_wall_ms(void) {
    const int64_t ms_from_1601_to_1970 = INT64_C(11644473600000);
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return ((int64_t)now.dwHighDateTime << 32 | now.dwLowDateTime) / 10000 - ms_from_1601_to_1970;
}

int64_t kapasite_os_uptime_shift_ms(void) {
    return 0;
}

int64_t kapasite_os_coarse_mark(void) {
    return (int64_t)GetTickCount64();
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

uint32_t kapasite_os_processors(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwNumberOfProcessors;
}

size_t kapasite_os_page_size(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwPageSize;
}

void *kapasite_os_map(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void kapasite_os_unmap(void *pages, size_t size) {
    (void)size;
    VirtualFree(pages, 0, MEM_RELEASE);
}

void kapasite_os_purge(void *pages, size_t size) {
    VirtualAlloc(pages, size, MEM_RESET, PAGE_READWRITE);
    VirtualUnlock(pages, size); /* of pages that are not locked, this trims the working set */
}

void kapasite_os_prefault(void *bytes, size_t size) {
    (void)bytes;
    (void)size;
}

#else

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

/* Where there is no CLOCK_BOOTTIME, as on macOS, CLOCK_MONOTONIC counts suspended time itself. */
#ifdef CLOCK_BOOTTIME
#define UPTIME_CLOCK CLOCK_BOOTTIME
#else
#define UPTIME_CLOCK CLOCK_MONOTONIC
#endif

static inline int64_t read_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + (uint32_t)now.tv_nsec / 1000000;
}

int64_t kapasite_os_uptime_ms(void) {
    return read_ms(UPTIME_CLOCK);
}

int64_t kapasite_os_wall_ms(void) {
    return read_ms(CLOCK_REALTIME);
}

int64_t kapasite_os_uptime_shift_ms(void) {
    char text[128] = "";
    FILE *offsets = fopen("/proc/self/timens_offsets", "re");
    if (offsets != NULL) {
        text[fread(text, 1, sizeof text - 1, offsets)] = '\0';
        fclose(offsets);
    }
    char *line = strstr(text, "boottime");
    if (line == NULL) {
        return 0;
    }
    const int64_t seconds = strtoll(line + strlen("boottime"), &line, 10);
    return seconds * 1000 + strtol(line, NULL, 10) / 1000000;
}

/* Of the coarse clocks, only the wall clock jumps when the machine wakes. time() is cheaper still,
 * but a clock that is set back could show the same second twice. */
int64_t kapasite_os_coarse_mark(void) {
#ifdef CLOCK_REALTIME_COARSE
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return (int64_t)((uint64_t)now.tv_sec << 30 | (uint32_t)now.tv_nsec);
#else
    return kapasite_os_uptime_ms();
#endif
}

bool kapasite_os_entropy(void *bytes, size_t size) {
    return getentropy(bytes, size) == 0;
}

uint32_t kapasite_os_processors(void) {
    const long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (uint32_t)count : 1;
}

size_t kapasite_os_page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

void *kapasite_os_map(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
        return NULL;
    }
#ifdef MADV_NOHUGEPAGE
    madvise(pages, size, MADV_NOHUGEPAGE); /* or the kernel may fill purged pages in again */
#endif
    return pages;
}

void kapasite_os_unmap(void *pages, size_t size) {
    munmap(pages, size);
}

/* On macOS and the BSDs MADV_DONTNEED keeps the contents, and MADV_FREE is what lets them go. */
void kapasite_os_purge(void *pages, size_t size) {
#ifdef __linux__
    madvise(pages, size, MADV_DONTNEED);
#else
    madvise(pages, size, MADV_FREE);
#endif
}

void kapasite_os_prefault(void *bytes, size_t size) {
#ifdef __linux__
    const int populate_write = 23; /* MADV_POPULATE_WRITE; kernels before 5.14 refuse it */
    const size_t into_page = (uintptr_t)bytes % kapasite_os_page_size();
    madvise((unsigned char *)bytes - into_page, size + into_page, populate_write);
#else
    (void)bytes;
    (void)size;
#endif
}

#endif
