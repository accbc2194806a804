#include "base/show.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static char *put_grouped(char *out, const char *digits) {
    for (size_t left = strlen(digits); left > 0; left--) {
        *out++ = *digits++;
        if (left > 1 && left % 3 == 1) {
            *out++ = ',';
        }
    }
    return out;
}

static shown amount(const char *sign, double value, const char *suffix) {
    char digits[32];
    shown result;
    char *end = stpcpy(result.text, value < 0 ? "-" : sign);
    value = fabs(value);
    if (value >= 99.95 && value < 1e18) {
        snprintf(digits, sizeof digits, "%.0f", value);
        end = put_grouped(end, digits);
    } else {
        end += snprintf(end, sizeof digits, "%.3g", value);
    }
    snprintf(end, sizeof result.text - (size_t)(end - result.text), "%s", suffix);
    return result;
}

static shown show_bytes(double bytes) {
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB"};
    size_t step = 0;
    for (; bytes >= 1024 && step + 1 < sizeof units / sizeof units[0]; step++) {
        bytes /= 1024;
    }
    return amount("", bytes, units[step]);
}

static shown show_seconds(double seconds) {
    static const struct {
        double from, size;
        const char *name;
    } units[] = {{172800, 86400, " d"}, {3600, 3600, " h"},       {1000, 60, " min"},
                 {0.9995, 1, " s"},     {0.9995e-3, 1e-3, " ms"}, {0.9995e-6, 1e-6, " us"}};
    if (seconds > 0 && seconds < 3600 && fmod(seconds, 60) == 0) {
        return amount("", seconds / 60, " min");
    }
    for (size_t i = 0; i < sizeof units / sizeof units[0]; i++) {
        if (seconds >= units[i].from) {
            return amount("", seconds / units[i].size, units[i].name);
        }
    }
    return amount("", seconds * 1e9, seconds > 0 ? " ns" : " s");
}

shown show(quantity kind, double value) {
    switch (kind) {
    case AS_COUNT:
        return amount("", round(value), "");
    case AS_SHARE:
        return amount("", value * 100, "%");
    case AS_GAIN:
        return amount(value >= 0.0005 ? "+" : "", round(value * 1000) / 10, "%");
    case AS_RATE:
        return amount("", value, "/s");
    case AS_BYTES:
        return show_bytes(value);
    case AS_SECONDS:
        return show_seconds(value);
    case AS_MILLISECONDS:
        return show_seconds(value / 1000);
    default:
        return amount("", value, "");
    }
}

shown show_counted(double count, const char *noun) {
    char suffix[48];
    snprintf(suffix, sizeof suffix, " %s%s", noun, count == 1 ? "" : "s");
    return amount("", round(count), suffix);
}
