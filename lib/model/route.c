#include "model/route.h"

#include <string.h>

enum {
    LONGEST_METHOD = 9
};

static char upper_case(char c) {
    return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

static kk_text text_after(kk_text text, size_t count) {
    return (kk_text){text.data + count, text.size - count};
}

static kk_text text_before(kk_text text, char stop) {
    const char *found = memchr(text.data, stop, text.size);
    return (kk_text){text.data, found != NULL ? (size_t)(found - text.data) : text.size};
}

/* Takes the next piece that is not empty. At the end it is empty. */
static kk_text take_piece(kk_text *text, char separator) {
    while (text->size > 0 && text->data[0] == separator) {
        *text = text_after(*text, 1);
    }
    const kk_text piece = text_before(*text, separator);
    *text = text_after(*text, piece.size);
    return piece;
}

static bool starts_with(kk_text text, const char *prefix) {
    size_t at = 0;
    while (prefix[at] != 0 && at < text.size &&
           upper_case(text.data[at]) == upper_case(prefix[at])) {
        at++;
    }
    return prefix[at] == 0;
}

static bool same_but_for_case(kk_text one, kk_text other) {
    size_t at = 0;
    while (at < one.size && at < other.size &&
           upper_case(one.data[at]) == upper_case(other.data[at])) {
        at++;
    }
    return at == one.size && at == other.size;
}

kk_text kk_text_cut(kk_text text, size_t most) {
    if (text.size <= most) {
        return text.size > 0 ? text : (kk_text){"", 0};
    }
    while (most > 0 && ((unsigned char)text.data[most] & 0xc0) == 0x80) {
        most--;
    }
    return (kk_text){text.data, most};
}

/* Splits "GET /a/b", "/a/b" or "GET https://host/a/b". False for any other text. */
static bool split_request(kk_text text, kk_text *method, kk_text *path) {
    *method = take_piece(&text, ' ');
    *path = take_piece(&text, ' ');
    if (memchr(method->data, '/', method->size) != NULL) {
        *path = *method;
        method->size = 0;
    }
    if (starts_with(*path, "http://") || starts_with(*path, "https://")) {
        take_piece(path, '/');
        take_piece(path, '/');
    } else if (!starts_with(*path, "/")) {
        return false;
    }
    return method->size <= LONGEST_METHOD;
}

static bool is_placeholder(kk_text segment) {
    return segment.size > 0 && segment.data[0] != 0 && strchr("{:<[*(", segment.data[0]) != NULL;
}

typedef struct character_counts {
    size_t digits, hex_letters, dashes, at_signs;
} character_counts;

static character_counts count_characters(kk_text word) {
    character_counts counts = {0};
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] == '%') {
            counts.at_signs += starts_with(text_after(word, i), "%40");
            i += 2;
            continue;
        }
        const char c = upper_case(word.data[i]);
        counts.digits += c >= '0' && c <= '9';
        counts.hex_letters += c >= 'A' && c <= 'F';
        counts.dashes += c == '-';
        counts.at_signs += c == '@';
    }
    return counts;
}

/* A number, a date, a UUID or a hash. */
static bool is_surely_an_id(kk_text word, character_counts has) {
    return has.digits > 0 && has.digits + has.hex_letters + has.dashes == word.size &&
           (has.hex_letters == 0 || word.size >= 8);
}

/* Also "SKU-10442", a token or an address, but not "v2", "oauth2" or "sha256". */
static bool is_likely_an_id(kk_text word) {
    const character_counts has = count_characters(word);
    return !is_placeholder(word) && (is_surely_an_id(word, has) || has.digits >= 4 ||
                                     has.at_signs > 0 || (has.digits >= 3 && word.size >= 12));
}

typedef struct route_writer {
    char *bytes;
    size_t size;
} route_writer;

static void write_piece(route_writer *out, kk_text piece) {
    piece = kk_text_cut(piece, KK_FIT_MAX_NAME - out->size);
    memcpy(out->bytes + out->size, piece.data, piece.size);
    out->size += piece.size;
}

static void write_literal(route_writer *out, const char *literal) {
    write_piece(out, (kk_text){literal, strlen(literal)});
}

/* Such as ".json", which says what is served. */
static kk_text extension_of(kk_text segment) {
    for (size_t size = 1; size <= 6 && size < segment.size; size++) {
        const kk_text tail = text_after(segment, segment.size - size);
        if (tail.data[0] == '.' && size > 1 && upper_case(tail.data[1]) >= 'A' &&
            count_characters(segment).at_signs == 0) {
            return tail;
        }
    }
    return text_after(segment, segment.size);
}

static void write_path(route_writer *out, kk_text path) {
    path = text_before(text_before(text_before(path, '?'), '#'), ';');
    kk_text segment = take_piece(&path, '/');
    do {
        write_literal(out, "/");
        const kk_text extension = extension_of(segment);
        if (is_likely_an_id((kk_text){segment.data, segment.size - extension.size})) {
            write_literal(out, "{id}");
            segment = extension;
        }
        write_piece(out, segment);
    } while ((segment = take_piece(&path, '/')).size > 0);
}

static void write_label(route_writer *out, kk_text label) {
    for (kk_text word; (word = take_piece(&label, ' ')).size > 0;) {
        write_literal(out, out->size > 0 ? " " : "");
        write_piece(out, is_surely_an_id(word, count_characters(word)) && word.size > 2
                             ? (kk_text){"{id}", 4}
                             : word);
    }
}

kk_text kk_route_folded(kk_text text, kk_route_buffer *buffer) {
    char *out = buffer->bytes;
    route_writer writer = {out, 0};
    const kk_text whole = text.data != NULL ? text_before(text, 0) : (kk_text){"", 0};
    kk_text method;
    kk_text path;
    if (split_request(whole, &method, &path)) {
        for (; writer.size < method.size; writer.size++) {
            out[writer.size] = upper_case(method.data[writer.size]);
        }
        write_literal(&writer, method.size > 0 ? " " : "");
        write_path(&writer, path);
    } else {
        write_label(&writer, whole);
    }
    out[writer.size] = 0;
    return (kk_text){out, writer.size};
}

size_t kk_route_fold(const char *text, size_t size, char *out, size_t capacity) {
    kk_route_buffer buffer;
    const kk_text route = kk_route_folded((kk_text){text, size}, &buffer);
    if (out != NULL && capacity > 0) {
        const kk_text kept = kk_text_cut(route, capacity - 1);
        memcpy(out, kept.data, kept.size);
        out[kept.size] = 0;
    }
    return route.size;
}

bool kk_route_segment(kk_text route, uint32_t depth, size_t *start, size_t *end) {
    kk_text method;
    kk_text path;
    kk_text segment = {route.data, 0};
    const bool is_path = split_request(route, &method, &path);
    while (is_path && depth-- > 0) {
        segment = take_piece(&path, '/');
    }
    *start = (size_t)(segment.data - route.data);
    *end = *start + segment.size;
    return segment.size > 0;
}

static bool takes_the_rest(kk_text segment) {
    return (starts_with(segment, "*") && segment.size > 1) || starts_with(segment, "{*") ||
           starts_with(segment, "<path:") || starts_with(segment, "[...");
}

enum {
    FITS_ANYTHING = 1,
    FITS_THE_REST = 2,
    FITS_METHOD = 1,
    FITS_PLACEHOLDER = 2,
    FITS_ID = 4,
    FITS_EXACTLY = 8
};

static uint32_t match_path(kk_text pattern, kk_text path) {
    for (uint32_t score = FITS_THE_REST;;) {
        const kk_text wanted = take_piece(&pattern, '/');
        const kk_text segment = take_piece(&path, '/');
        if (takes_the_rest(wanted)) {
            return score;
        }
        if (wanted.size == 0 || segment.size == 0) {
            return wanted.size == segment.size ? score + FITS_PLACEHOLDER : 0;
        }
        if (same_but_for_case(wanted, segment)) {
            score += FITS_EXACTLY;
        } else if (is_placeholder(wanted)) {
            score += is_placeholder(segment) && wanted.data[0] != '*' ? FITS_ID : FITS_PLACEHOLDER;
        } else {
            return 0;
        }
    }
}

uint32_t kk_route_match(const char *pattern, const char *route) {
    if (pattern == NULL || route == NULL) {
        return 0;
    }
    if (strcmp(pattern, "*") == 0) {
        return FITS_ANYTHING;
    }
    const kk_text texts[] = {{pattern, strlen(pattern)}, {route, strlen(route)}};
    kk_text methods[2];
    kk_text paths[2];
    if (!split_request(texts[0], &methods[0], &paths[0]) ||
        !split_request(texts[1], &methods[1], &paths[1])) {
        return same_but_for_case(texts[0], texts[1]) ? FITS_EXACTLY : 0;
    }
    const uint32_t score = match_path(paths[0], paths[1]);
    if (score == 0 || methods[0].size == 0 || methods[1].size == 0) {
        return score;
    }
    return same_but_for_case(methods[0], methods[1]) ? score + FITS_METHOD : 0;
}
