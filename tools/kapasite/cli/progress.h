/* One line on standard error that says how far the work is. It shows on a terminal only, and only
 * once the work has proved slow. One thread at a time may use it. */
#ifndef COMMAND_CLI_PROGRESS_H
#define COMMAND_CLI_PROGRESS_H

#include <stdbool.h>

typedef struct progress {
    bool on_terminal, is_shown;
    double next_update; /* in monotonic seconds */
} progress;

progress progress_start(void);

/* Shows "`count` `noun`s", and the share done unless that is NAN. */
void progress_update(progress *meter, double count, const char *noun, double share);

/* Erases the line. */
void progress_end(progress *meter);

#endif
