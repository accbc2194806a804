/* kapasite(1), in roff. */
#ifndef MANUAL_MAN_PAGE_H
#define MANUAL_MAN_PAGE_H

#include "cli/options.h"

void print_man_page(const command *const *commands);

#endif
