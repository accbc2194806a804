#include "fit/result/naming.h"

#include "core/assert.h"
#include "core/names.h"
#include "model/route.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_SLUG_BYTES = 40,
    MOST_STEM_BYTES = KK_MAX_NAME - 20 /* which leaves room for a suffix and a number */
};

typedef struct part_name {
    char text[KK_MAX_NAME + 1];
    size_t size;
} part_name;

/* The first character of some text, with its size; 0 unless it is valid UTF-8. */
static uint32_t first_character(kk_text text, size_t *size) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char first = (unsigned char)text.data[0];
    const size_t wanted = 1U + (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
    *size = 1;
    if (wanted == 1 || wanted > text.size || first >= 0xf8) {
        return first < 0x80 ? first : 0;
    }
    uint32_t character = first & (0xffU >> (wanted + 1));
    for (size_t i = 1; i < wanted; i++) {
        if (((unsigned char)text.data[i] & 0xc0) != 0x80) {
            return 0;
        }
        character = character << 6 | ((unsigned char)text.data[i] & 0x3fU);
    }
    const bool is_surrogate = character >= 0xd800 && character < 0xe000;
    if (character < least[wanted] || character > 0x10ffff || is_surrogate) {
        return 0;
    }
    *size = wanted;
    return character;
}

/* Past ASCII, all but controls, punctuation and symbols. */
static bool is_letter_or_digit(uint32_t c) {
    if (c < 0xc0) {
        return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
    }
    return c < 0x2000 || (c >= 0x3040 && c < 0xe000);
}

static part_name slug_of(kk_text label) {
    part_name slug = {.size = 0};
    size_t at = label.size >= 5 && memcmp(label.data, "GET /", 5) == 0 ? 5 : 0;
    bool is_parted = false;
    for (size_t size = 0; at < label.size; at += size) {
        const uint32_t c = first_character((kk_text){label.data + at, label.size - at}, &size);
        const char *closing = c == '{' ? memchr(label.data + at, '}', label.size - at) : NULL;
        if (closing != NULL) {
            size = (size_t)(closing - label.data) - at;
        }
        if (!is_letter_or_digit(c)) {
            is_parted = slug.size > 0;
            continue;
        }
        if (slug.size + is_parted + size > MOST_SLUG_BYTES) {
            break;
        }
        if (is_parted) {
            slug.text[slug.size++] = '-';
        }
        memcpy(slug.text + slug.size, label.data + at, size);
        if (c >= 'A' && c <= 'Z') {
            slug.text[slug.size] = (char)(c | 0x20);
        }
        slug.size += size;
        is_parted = false;
    }
    return slug;
}

void kk_name_pool(kk_service *service, uint32_t id, kk_text label) {
    part_name name = {.size = 0};
    for (size_t at = 0, size = 0; at < label.size; at += size) {
        const uint32_t c = first_character((kk_text){label.data + at, label.size - at}, &size);
        const bool is_safe = (c >= ' ' && c < 0x7f) || is_letter_or_digit(c);
        memcpy(name.text + name.size, is_safe ? label.data + at : "?", is_safe ? size : 1);
        name.size += is_safe ? size : 1;
    }
    kk_claim_name(service, KK_PART_POOL, id, name.size > 0 ? name.text : "web", "");
}

void kk_claim_name(kk_service *service, uint32_t part, uint32_t id, const char *stem,
                   const char *ending) {
    const kk_text kept = kk_text_cut((kk_text){stem, strlen(stem)}, MOST_STEM_BYTES);
    char name[KK_MAX_NAME + 1];
    const size_t size = (size_t)snprintf(name, sizeof name, "%.*s%s%s", (int)kept.size, kept.data,
                                         kept.size > 0 && *ending != '\0' ? "-" : "", ending);
    KAPASITE_ASSERT(size > 0 && size + 6 < sizeof name);
    for (unsigned number = 2; kk_service_find(service, part, name, strlen(name)) != 0; number++) {
        (void)snprintf(name + size, sizeof name - size, "-%u", number);
    }
    kk_service_set_name(service, part, id, name);
}

void kk_name_part(kk_service *service, uint32_t part, uint32_t id, uint32_t pool, kk_text label) {
    const part_name slug = slug_of(label);
    const char *own = slug.text;
    if (slug.size == 0) {
        own = memchr(label.data, '/', label.size) != NULL ? "root" : "other";
    }
    const char *pools_name = pool != 0 ? kk_service_name(service, KK_PART_POOL, pool) : NULL;
    const part_name host =
        slug_of(pools_name != NULL ? (kk_text){pools_name, strlen(pools_name)} : KAPASITE_NO_TEXT);
    kk_claim_name(service, part, id, strstr(own, host.text) == NULL ? host.text : "", own);
}
