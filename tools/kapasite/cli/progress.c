#include "cli/progress.h"

#include "base/show.h"

#include <math.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\x1b[K"

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

progress progress_start(void) {
    return (progress){.on_terminal = isatty(STDERR_FILENO), .next_update = seconds_now() + 0.2};
}

void progress_update(progress *meter, double count, const char *noun, double share) {
    if (!meter->on_terminal || seconds_now() < meter->next_update) {
        return;
    }
    meter->next_update = seconds_now() + 0.1;
    meter->is_shown = true;
    fprintf(stderr, ERASE_LINE "%s done", show_counted(count, noun).text);
    if (!isnan(share)) {
        fprintf(stderr, " (%.0f%%)", share * 100);
    }
}

void progress_end(progress *meter) {
    if (meter->is_shown) {
        fputs(ERASE_LINE, stderr);
    }
    meter->is_shown = false;
}
