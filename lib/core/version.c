#include <kapasite/version.h>

#define QUOTE(text) #text
#define DOTTED(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *kapasite_version(void) {
    return DOTTED(KAPASITE_VERSION_MAJOR, KAPASITE_VERSION_MINOR, KAPASITE_VERSION_PATCH);
}
