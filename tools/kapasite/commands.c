#include "commands.h"

#include "base/memory.h"

const command *const *all_commands(void) {
    static const command *const *const families[] = {pool_commands, service_commands, fit_commands,
                                                     ttl_commands};
    static const command **all;
    static size_t capacity;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const command *const *each = families[i]; *each; each++) {
            all = reserve(all, &capacity, count + 2, sizeof(const command *));
            all[count++] = *each;
            all[count] = NULL;
        }
    }
    return all;
}
