/* A what-if's gain, for a reader. Over a model that serves nothing it is only a rank, and is left
 * to the JSON. */
#ifndef COMMAND_COMMANDS_STUDY_GAIN_H
#define COMMAND_COMMANDS_STUDY_GAIN_H

#include "report/report.h"

/* A smaller gain is not worth a word. */
#define NOTABLE_GAIN 0.01

/* A new copy of a what-if's record, for a table. */
json_t *what_if_row(json_t *what_if, const json_t *as_is);

/* Goes on with a sentence: " would serve 300/s (+20%)". */
void say_what_it_would_serve(report *found, const json_t *what_if, const json_t *as_is);

#endif
