#include "base/problem.h"

#include <stdio.h>
#include <stdlib.h>

void problem_set(problem *why, exit_status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *message = formatted_from(format, values);
    va_end(values);
    why->status = status;
    snprintf(why->message, sizeof why->message, "%s", message);
    free(message);
}

void problem_locate(problem *why, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *place = formatted_from(format, values);
    va_end(values);
    problem_set(why, why->status, "%s: %s", place, why->message);
    free(place);
}
