#include "ttl/put_options.h"

enum {
    KNOWN_FLAGS =
        KB_PUT_IF_ABSENT | KB_PUT_IF_PRESENT | KB_PUT_KEEP_TTL | KB_PUT_DEADLINE | KB_PUT_CHARGE,
};

static kapasite_fault check(const kb_put_options *options) {
    const uint32_t flags = options->flags;
    if ((flags & KB_PUT_IF_ABSENT) && (flags & KB_PUT_IF_PRESENT)) {
        return kapasite_invalid("flags: KB_PUT_IF_ABSENT and KB_PUT_IF_PRESENT cannot both hold");
    }
    if (options->deadline != 0 && !(flags & KB_PUT_DEADLINE)) {
        return kapasite_invalid("deadline: needs the flag KB_PUT_DEADLINE");
    }
    if (options->charge != 0 && !(flags & KB_PUT_CHARGE)) {
        return kapasite_invalid("charge: needs the flag KB_PUT_CHARGE");
    }
    if (options->ttl != 0 && (flags & KB_PUT_DEADLINE)) {
        return kapasite_invalid("ttl: must be 0 with KB_PUT_DEADLINE");
    }
    if (options->ttl < 0 || (options->ttl == 0 && !(flags & (KB_PUT_DEADLINE | KB_PUT_KEEP_TTL)))) {
        return kapasite_invalid("ttl: must be at least 1, or KB_TTL_FOREVER");
    }
    return KAPASITE_NO_FAULT;
}

kapasite_fault kb_put_options_read(kb_put_options *options, const kb_put_options *given) {
    const kapasite_fault fault =
        kapasite_struct_in(options, sizeof *options, given,
                           KAPASITE_SIZE_THROUGH(kb_put_options, charge), KNOWN_FLAGS);
    return fault.text != NULL ? fault : check(options);
}

const char *kb_put_options_check(const kb_put_options *options) {
    kb_put_options copy;
    return kb_put_options_read(&copy, options).text;
}
