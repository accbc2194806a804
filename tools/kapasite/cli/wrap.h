/* Paragraphs for a terminal. */
#ifndef COMMAND_CLI_WRAP_H
#define COMMAND_CLI_WRAP_H

#include "base/text.h"

#include <stdio.h>

size_t characters_in(slice text);

/* Writes a paragraph from column `indent`, where the line stands now. */
void write_wrapped(FILE *out, const char *text, size_t indent);

#endif
