#include "read/requests/logs/dialects.h"

#include "base/memory.h"
#include "read/requests/logs/template.h"

#include <stdlib.h>
#include <string.h>

typedef struct translation {
    const char *from, *to;
} translation;

/* Each list ends with what any other field becomes. */
static const translation apache_fields[] = {{"D", "${request_time_us}"},
                                            {"T", "${request_time_s}"},
                                            {"t", "[${start_time}]"},
                                            {"r", "${request}"},
                                            {"m", "${method}"},
                                            {"U", "${path}"},
                                            {"s", "${status}"},
                                            {"b", "${number}"},
                                            {"B", "${number}"},
                                            {"I", "${number}"},
                                            {"O", "${number}"},
                                            {"u", "${_}"},
                                            {"i", "${_}"},
                                            {"o", "${_}"},
                                            {"e", "${_}"},
                                            {"n", "${_}"},
                                            {"C", "${_}"},
                                            {NULL, "${other}"}};

static const translation gunicorn_fields[] = {{"D", "${request_time_us}"},
                                              {"M", "${request_time_ms}"},
                                              {"L", "${request_time_s}"},
                                              {"T", "${request_time_s}"},
                                              {"t", "[${time_local}]"},
                                              {"r", "${request}"},
                                              {"m", "${method}"},
                                              {"U", "${path}"},
                                              {"s", "${status}"},
                                              {"b", "${number}"},
                                              {"B", "${number}"},
                                              {"h", "${other}"},
                                              {"l", "${other}"},
                                              {"H", "${other}"},
                                              {"p", "${other}"},
                                              {"q", "${other}"},
                                              {NULL, "${_}"}};

static const char *translate(const translation *known, slice name) {
    while (known->from && !slice_equals(slice_of(known->from), name)) {
        known++;
    }
    return known->to;
}

/* Apache's %{FORMAT}t. */
static void add_apache_time(char **text, slice format) {
    bool is_end = slice_skip(&format, "end:");
    slice_skip(&format, "begin:");
    if (slice_is_any(format, "msec_frac usec_frac")) {
        append(text, "${time_fraction_%cs}", format.data[0]);
    } else if (slice_is_any(format, "%z %Z")) {
        append(text, "${other}");
    } else {
        int spaces = 0;
        for (size_t i = 0; i < format.size; i++) {
            spaces += format.data[i] == ' ';
        }
        bool has_time = !slice_has(format, "%") || slice_has(format, "%T") ||
                        slice_has(format, "%H") || slice_has(format, "%s");
        append(text, "${%s:%d}", !has_time ? "date" : is_end ? "end_time" : "start_time", spaces);
    }
}

/* What follows a percent sign: conditions, {an argument} and a letter, or ^ and two. */
static void take_apache_field(slice *rest, char **text) {
    slice argument = {NULL, 0};
    while (rest->size && rest->data[0] && strchr("<>!,0123456789{", rest->data[0])) {
        if (slice_skip(rest, "{")) {
            slice_split(*rest, "}", &argument, rest);
        } else {
            *rest = slice_after(*rest, 1);
        }
    }
    slice letter = {rest->data, rest->size > 2 && rest->data[0] == '^' ? 3 : rest->size > 0};
    *rest = slice_after(*rest, letter.size);
    if (argument.size && slice_equals(letter, slice_of("t"))) {
        add_apache_time(text, argument);
    } else if (argument.size && slice_equals(letter, slice_of("T"))) {
        append(text, "${request_time_%.*s}", EXCERPT(argument));
    } else {
        append(text, "%s", translate(apache_fields, letter));
    }
}

/* What follows a percent sign: (a name) and a letter. */
static void take_gunicorn_field(slice *rest, char **text) {
    slice name;
    slice_skip(rest, "(");
    slice_split(*rest, ")", &name, rest);
    *rest = slice_after(*rest, rest->size > 0);
    append(text, "%s", translate(gunicorn_fields, name));
}

static char *translate_percents(slice rest, void (*take_field)(slice *rest, char **text)) {
    char *text = formatted("%s", "");
    for (bool has_field = true; has_field;) {
        slice plain;
        has_field = slice_split(rest, "%", &plain, &rest);
        append(&text, "%.*s", (int)plain.size, plain.data);
        if (has_field && slice_skip(&rest, "%")) {
            append(&text, "%%");
        } else if (has_field) {
            take_field(&rest, &text);
        }
    }
    return text;
}

static bool is_quote(char c) {
    return c == '"' || c == '\'';
}

/* Undoes a configuration file's \" and \t. With `is_quoted`, keeps only what is inside quotes,
 * which joins the pieces of nginx's long formats and drops a format's name. */
static char *unescaped(slice text, bool is_quoted) {
    char *result = allocate(text.size + 1, 1);
    char *end = result;
    char quote = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (is_quoted && (quote ? c == quote : is_quote(c))) {
            quote = (char)(quote ? 0 : c);
            continue;
        }
        if (c == '\\' && i + 1 < text.size && strchr("\"'t\\", text.data[i + 1])) {
            c = (char)(text.data[++i] == 't' ? '\t' : text.data[i]);
        }
        if ((quote || !is_quoted) && c != '\n') {
            *end++ = c;
        }
    }
    return result;
}

static bool is_whole_directive(slice text) {
    return slice_skip(&text, "log_format ") || slice_skip(&text, "LogFormat ") ||
           slice_skip(&text, "access_log_format") || slice_skip(&text, "'") ||
           (slice_skip(&text, "\"") && slice_has(text, "\\\""));
}

char *template_from_directive(const char *directive, const log_format **format) {
    slice given = slice_trimmed(slice_of(directive));
    char *plain = unescaped(given, is_whole_directive(given));
    if (strchr(plain, '$')) {
        *format = &nginx_format;
        return plain;
    }
    bool is_gunicorn = strstr(plain, "%(");
    char *text =
        translate_percents(slice_of(plain), is_gunicorn ? take_gunicorn_field : take_apache_field);
    *format = is_gunicorn ? &gunicorn_format : &apache_format;
    free(plain);
    return text;
}

char *template_from_w3c(slice names, char separator) {
    char *text = formatted("%s", "");
    names = slice_trimmed(names);
    for (size_t count = 0; names.size && count <= MOST_TEMPLATE_FIELDS; count++) {
        slice name = take_spaced_value(&names);
        names = slice_trimmed(names);
        append(&text, "${%.*s}%.*s", EXCERPT(name), names.size > 0, &separator);
    }
    return text;
}
