#include "base/problem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_CHOICES = 12
};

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

void add_choice(choice_list *choices, const char *format, ...) {
    size_t used = strlen(choices->text);
    va_list values;
    va_start(values, format);
    char *choice = formatted_from(format, values);
    va_end(values);
    if (choices->count++ <= MOST_CHOICES) {
        snprintf(choices->text + used, sizeof choices->text - used, "%s%s", used ? ", " : "",
                 choices->count > MOST_CHOICES ? "..." : choice);
    }
    free(choice);
}

bool ask_to_choose(const choice_list *choices, const char *trouble, const char *option,
                   problem *why) {
    return choices->count ? FAIL(why, "%s; choose among %s with %s", trouble, choices->text, option)
                          : FAIL(why, "%s", trouble);
}
