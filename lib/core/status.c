#include <kapasite/status.h>
#include <kapasite/version.h>

_Static_assert(sizeof(kapasite_status) == 4, "statuses are 32 bits wide");

const char *kapasite_status_text(kapasite_status status) {
    switch (status) {
    case KAPASITE_OK:
        return "ok";
    case KAPASITE_DONE:
        return "no more rows";
    case KAPASITE_AGAIN:
        return "the budget ran out with work left";
    case KAPASITE_NOT_FOUND:
        return "not found";
    case KAPASITE_NOT_APPLIED:
        return "a condition did not hold";
    case KAPASITE_ERR_INVALID:
        return "invalid argument";
    case KAPASITE_ERR_NO_MEMORY:
        return "out of memory";
    case KAPASITE_ERR_UNSUPPORTED:
        return "not supported by this version of the library";
    case KAPASITE_ERR_LIMIT:
        return "past a limit";
    case KAPASITE_ERR_REENTRY:
        return "called from inside a callback, from two threads at once, or to wait for its own "
               "load";
    case KAPASITE_ERR_IO:
        return "reading or writing failed";
    case KAPASITE_ERR_CORRUPT:
        return "not a snapshot or a cache, or one that is damaged or cut short";
    case KAPASITE_ERR_CLOCK:
        return "the wall clock is behind the time at which the snapshot was saved";
    default:
        return "unknown status";
    }
}

#define QUOTE(text) #text
#define DOTTED(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *kapasite_version(void) {
    return DOTTED(KAPASITE_VERSION_MAJOR, KAPASITE_VERSION_MINOR, KAPASITE_VERSION_PATCH);
}
