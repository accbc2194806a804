/* The shells' completions: commands, options, the words that an option takes, and files. */
#ifndef MANUAL_COMPLETIONS_H
#define MANUAL_COMPLETIONS_H

#include "cli/options.h"

/* A family's commands stand together in `commands`. */
void print_bash_completion(const command *const *commands);
void print_zsh_completion(const command *const *commands);

#endif
