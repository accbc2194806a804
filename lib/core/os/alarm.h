/* Something for an event loop to watch: a descriptor that becomes readable at a set time.
 *
 * On Linux an alarm can also have a **bell**, which other processes ring by its number. A bell is a
 * socket in the abstract namespace, so it leaves no file and ends with its process. It cannot be
 * heard from another network namespace, so its owner must set the alarm as well. */
#ifndef KAPASITE_CORE_OS_ALARM_H
#define KAPASITE_CORE_OS_ALARM_H

#include <kapasite/status.h>

#include <stdbool.h>
#include <stdint.h>

enum {
    KAPASITE_BELLS = 256,
    KAPASITE_NO_BELL = KAPASITE_BELLS
};

typedef struct kapasite_alarm {
    intptr_t descriptor; /* on Windows, a handle to wait on */
    int timer, socket;   /* on Linux, what the descriptor watches */
    uint32_t bell;
} kapasite_alarm;

/* `group` names the processes that can ring its bell, or is 0 for an alarm with none. It also has
 * none if all the numbers are taken. KAPASITE_ERR_IO comes with errno set. */
kapasite_status kapasite_alarm_open(kapasite_alarm *alarm, uint64_t group);
void kapasite_alarm_close(kapasite_alarm *alarm);

/* Replaces any earlier setting. With 0 it goes off at once. Any thread may call this. */
void kapasite_alarm_set(const kapasite_alarm *alarm, int64_t delay_ms);

/* Unsets it, and makes the descriptor unreadable. Returns whether the bell had rung. */
bool kapasite_alarm_silence(const kapasite_alarm *alarm);

/* Rings each bell whose bit is set. It never waits. */
void kapasite_ring_bells(uint64_t group, const uint64_t bells[KAPASITE_BELLS / 64]);

#endif
