/* Checks of a caller's fields, written as a list whose first fault is the verdict. */
#ifndef KAPASITE_MODEL_CHECKS_H
#define KAPASITE_MODEL_CHECKS_H

#include "core/structs.h"

static inline kapasite_fault kk_invalid_if(bool wrong, const char *text) {
    return wrong ? kapasite_invalid(text) : KAPASITE_NO_FAULT;
}

static inline kapasite_fault kk_unsupported_if(bool unknown, const char *text) {
    return unknown ? kapasite_unsupported(text) : KAPASITE_NO_FAULT;
}

static inline kapasite_fault kk_count_check(uint64_t count, uint64_t least, uint64_t most,
                                            const char *text) {
    return count > most ? kapasite_past_limit(text) : kk_invalid_if(count < least, text);
}

static inline kapasite_fault kk_share_check(double share, const char *text) {
    return kk_invalid_if(!(share >= 0 && share <= 1), text);
}

static inline kapasite_fault kk_first_fault(const kapasite_fault *faults, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (faults[i].text != NULL) {
            return faults[i];
        }
    }
    return KAPASITE_NO_FAULT;
}

#define KK_FIRST_FAULT(array) kk_first_fault(array, sizeof(array) / sizeof *(array))

/* Of a config's `max_backlog_bytes`. */
enum {
    KK_LEAST_BACKLOG_BYTES = 4096,
    KK_USUAL_BACKLOG_BYTES = 256 << 20
};

static inline kapasite_fault kk_backlog_bytes_check(uint64_t bytes) {
    return kk_count_check(bytes, KK_LEAST_BACKLOG_BYTES, UINT64_C(1) << 34,
                          "max_backlog_bytes: must be 0, or from 4096 bytes to 16 GiB");
}

#endif
