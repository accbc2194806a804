#ifndef _WIN32
#define _DEFAULT_SOURCE
#endif

#include "core/os/alarm.h"

#include "core/arithmetic.h"

#include <errno.h>
#include <stddef.h>

/* A longer delay goes off early, and its owner sets it again. */
static int32_t alarm_delay(int64_t ms) {
    return (int32_t)kapasite_min((uint64_t)ms, 3600000);
}

#ifdef __linux__

#include <inttypes.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    MOST_RINGS_HEARD = 1024
};

static int open_bell_socket(void) {
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static socklen_t address_bell(struct sockaddr_un *address, uint64_t group, uint32_t bell) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                                "kapasite-%016" PRIx64 "-%" PRIu32, group, bell);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static bool watch_with(const kapasite_alarm *alarm, int watched) {
    struct epoll_event event = {.events = EPOLLIN};
    return watched >= 0 && epoll_ctl((int)alarm->descriptor, EPOLL_CTL_ADD, watched, &event) == 0;
}

static void hang_bell(kapasite_alarm *alarm, uint64_t group) {
    alarm->socket = open_bell_socket();
    if (!watch_with(alarm, alarm->socket)) {
        return;
    }
    for (alarm->bell = 0; alarm->bell < KAPASITE_BELLS; alarm->bell++) {
        struct sockaddr_un address;
        const socklen_t size = address_bell(&address, group, alarm->bell);
        if (bind(alarm->socket, (struct sockaddr *)&address, size) == 0) {
            return;
        }
    }
}

kapasite_status kapasite_alarm_open(kapasite_alarm *alarm, uint64_t group) {
    *alarm = (kapasite_alarm){epoll_create1(EPOLL_CLOEXEC), -1, -1, KAPASITE_NO_BELL};
    if (alarm->descriptor < 0) {
        return KAPASITE_ERR_IO;
    }
    alarm->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (!watch_with(alarm, alarm->timer)) {
        kapasite_alarm_close(alarm);
        return KAPASITE_ERR_IO;
    }
    if (group != 0) {
        hang_bell(alarm, group);
    }
    return KAPASITE_OK;
}

void kapasite_alarm_close(kapasite_alarm *alarm) {
    const int cause = errno;
    const int descriptors[] = {(int)alarm->descriptor, alarm->timer, alarm->socket};
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++) {
        if (descriptors[i] >= 0) {
            close(descriptors[i]);
        }
    }
    errno = cause;
}

void kapasite_alarm_set(const kapasite_alarm *alarm, int64_t delay_ms) {
    const int32_t ms = alarm_delay(delay_ms);
    /* A time of 0 would unset it. */
    const struct itimerspec when = {.it_value = {ms / 1000, ms % 1000 * 1000000L + 1}};
    timerfd_settime(alarm->timer, 0, &when, NULL);
}

bool kapasite_alarm_silence(const kapasite_alarm *alarm) {
    timerfd_settime(alarm->timer, 0, &(struct itimerspec){0}, NULL);
    int rings = 0;
    char sound = 0;
    while (alarm->bell != KAPASITE_NO_BELL && rings < MOST_RINGS_HEARD &&
           recv(alarm->socket, &sound, 1, 0) >= 0) {
        rings++;
    }
    return rings != 0;
}

void kapasite_ring_bells(uint64_t group, const uint64_t bells[KAPASITE_BELLS / 64]) {
    const int cause = errno;
    int ringer = -1;
    for (uint32_t bell = 0; bell < KAPASITE_BELLS; bell++) {
        if (bells[bell / 64] >> bell % 64 & 1) {
            struct sockaddr_un address;
            const socklen_t size = address_bell(&address, group, bell);
            ringer = ringer >= 0 ? ringer : open_bell_socket();
            sendto(ringer, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, size);
        }
    }
    if (ringer >= 0) {
        close(ringer);
    }
    errno = cause;
}

#else

void kapasite_ring_bells(uint64_t group, const uint64_t bells[KAPASITE_BELLS / 64]) {
    (void)group;
    (void)bells;
}

#ifdef _WIN32

#include <windows.h>

kapasite_status kapasite_alarm_open(kapasite_alarm *alarm, uint64_t group) {
    (void)group;
    *alarm = (kapasite_alarm){.descriptor = (intptr_t)CreateWaitableTimerW(NULL, TRUE, NULL),
                              .bell = KAPASITE_NO_BELL};
    if (alarm->descriptor == 0) {
        errno = EMFILE;
        return KAPASITE_ERR_IO;
    }
    return KAPASITE_OK;
}

void kapasite_alarm_close(kapasite_alarm *alarm) {
    CloseHandle((HANDLE)alarm->descriptor);
}

void kapasite_alarm_set(const kapasite_alarm *alarm, int64_t delay_ms) {
    const LARGE_INTEGER from_now = {.QuadPart = -1 - INT64_C(10000) * alarm_delay(delay_ms)};
    SetWaitableTimer((HANDLE)alarm->descriptor, &from_now, 0, NULL, NULL, FALSE);
}

/* Only setting a timer takes its signal away. */
bool kapasite_alarm_silence(const kapasite_alarm *alarm) {
    kapasite_alarm_set(alarm, INT64_MAX);
    CancelWaitableTimer((HANDLE)alarm->descriptor);
    return false;
}

#else

#include <fcntl.h>
#include <sys/event.h>
#include <sys/time.h>
#include <unistd.h>

static void change_timer(const kapasite_alarm *alarm, unsigned short action, int32_t ms) {
    struct kevent change;
    EV_SET(&change, 0, EVFILT_TIMER, action, 0, ms, NULL);
    kevent((int)alarm->descriptor, &change, 1, NULL, 0, NULL);
}

kapasite_status kapasite_alarm_open(kapasite_alarm *alarm, uint64_t group) {
    (void)group;
    *alarm = (kapasite_alarm){.descriptor = kqueue(), .bell = KAPASITE_NO_BELL};
    if (alarm->descriptor < 0) {
        return KAPASITE_ERR_IO;
    }
    fcntl((int)alarm->descriptor, F_SETFD, FD_CLOEXEC);
    return KAPASITE_OK;
}

void kapasite_alarm_close(kapasite_alarm *alarm) {
    close((int)alarm->descriptor);
}

void kapasite_alarm_set(const kapasite_alarm *alarm, int64_t delay_ms) {
    change_timer(alarm, EV_DELETE, 0);
    change_timer(alarm, EV_ADD | EV_ONESHOT, alarm_delay(delay_ms));
}

bool kapasite_alarm_silence(const kapasite_alarm *alarm) {
    change_timer(alarm, EV_DELETE, 0);
    return false;
}

#endif
#endif
