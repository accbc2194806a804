/* Why the command must stop. A function that can fail returns false and fills in a problem; only
 * main prints it. */
#ifndef COMMAND_BASE_PROBLEM_H
#define COMMAND_BASE_PROBLEM_H

#include "base/text.h"

typedef enum exit_status {
    STATUS_DONE = 0,
    STATUS_FAILED = 1, /* bad input, or a run that failed */
    STATUS_USAGE = 2,
    STATUS_MISSED = 3 /* the answer was given, and is not what a script asked it to be */
} exit_status;

typedef struct problem {
    exit_status status;
    char message[2048];
} problem;

void problem_set(problem *why, exit_status status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts the place, such as an option or a file's line, before the message. */
void problem_locate(problem *why, const char *format, ...) PRINTF_LIKE(2, 3);

/* What an option could name, for a message that asks the user to choose. All zeros is empty. */
typedef struct choice_list {
    char text[1600];
    size_t count;
} choice_list;

void add_choice(choice_list *choices, const char *format, ...) PRINTF_LIKE(2, 3);

/* Always false. */
bool ask_to_choose(const choice_list *choices, const char *trouble, const char *option,
                   problem *why);

/* Each is false, as in `return FAIL(why, "...")`. */
#define FAIL(why, ...) (problem_set(why, STATUS_FAILED, __VA_ARGS__), false)
#define MISUSE(why, ...) (problem_set(why, STATUS_USAGE, __VA_ARGS__), false)
#define FAIL_AT(why, ...) (problem_locate(why, __VA_ARGS__), false)

#endif
