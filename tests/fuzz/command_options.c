/* Command lines, one word a line, through every subcommand's options. Nothing is run. */
#include "base/memory.h"
#include "commands.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WORDS = 64
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = slice_copy((slice){size ? (const char *)data : "", size});
    char *words[MOST_WORDS + 1] = {0};
    int count = 0;
    for (char *rest = text; rest && count < MOST_WORDS;) {
        words[count++] = strsep(&rest, "\n");
    }
    for (const command *const *each = all_commands(); *each; each++) {
        arguments parsed = {.settings = allocate(1, (*each)->settings_size)};
        problem why = {0};
        if (!parse_arguments(*each, count, words, &parsed, &why) &&
            (why.status != STATUS_USAGE || !why.message[0])) {
            abort();
        }
        free(parsed.settings);
    }
    free(text);
    return 0;
}
