/* A server's own description of its log, as --log-format takes it: the string, or the whole
 * directive as a configuration file has it. */
#include "base/memory.h"
#include "read/requests/format.h"

#include <stdlib.h>
#include <string.h>

typedef struct translation {
    const char *from, *to;
} translation;

/* Each list has the letters of the fields that become one of nginx's, and ends with what any other
 * field becomes. */
static const translation apache_fields[] = {
    {"D", "${request_time_us}"}, {"T", "${request_time_s}"}, {"t", "[${start_time}]"},
    {"r", "${request}"},         {"m", "${method}"},         {"U", "${path}"},
    {"s", "${status}"},          {"bBIO", "${number}"},      {"uioenC", "${_}"},
    {NULL, "${other}"},
};

static const translation gunicorn_fields[] = {
    {"D", "${request_time_us}"},
    {"M", "${request_time_ms}"},
    {"LT", "${request_time_s}"},
    {"t", "[${time_local}]"},
    {"r", "${request}"},
    {"m", "${method}"},
    {"U", "${path}"},
    {"s", "${status}"},
    {"bB", "${number}"},
    {"hlHpq", "${other}"},
    {NULL, "${_}"},
};

static const char *translate(const translation *known, slice name) {
    while (known->from && !(name.size == 1 && strchr(known->from, name.data[0]))) {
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

static bool is_whole_directive(slice text) {
    slice name;
    slice_split(text, "=", &name, &(slice){0});
    slice_split(name, " ", &name, &(slice){0});
    return (slice_is_any(
                name,
                "log_format LogFormat CustomLog access_log_format accesslog.format pattern") &&
            name.size < text.size) ||
           slice_skip(&text, "'") || (slice_skip(&text, "\"") && slice_has(text, "\\\""));
}

/* Undoes a configuration file's \", &quot; and \t. Of a whole directive, keeps only what is inside
 * quotes, which joins the pieces of nginx's long formats and drops a format's name. */
static char *unescaped(slice text) {
    bool is_quoted = is_whole_directive(text = slice_trimmed(text));
    char *result = allocate(text.size + 1, 1);
    char *end = result;
    char quote = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (is_quoted && (quote ? c == quote : c == '"' || c == '\'')) {
            quote = (char)(quote ? 0 : c);
            continue;
        }
        if (c == '\\' && i + 1 < text.size && strchr("\"'t\\", text.data[i + 1])) {
            c = (char)(text.data[++i] == 't' ? '\t' : text.data[i]);
        }
        slice rest = slice_after(text, i);
        if (slice_skip(&rest, "&quot;")) {
            c = '"';
            i = text.size - rest.size - 1;
        }
        if ((quote || !is_quoted) && c != '\n') {
            *end++ = c;
        }
    }
    return result;
}

static char *translate_percents(slice directive, void (*take_field)(slice *rest, char **text)) {
    char *whole = unescaped(directive);
    slice rest = slice_of(whole);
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
    free(whole);
    return text;
}

static char *translate_nginx(slice directive) {
    return slice_has(directive, "$") ? unescaped(directive) : NULL;
}

static char *translate_gunicorn(slice directive) {
    return slice_has(directive, "%(") ? translate_percents(directive, take_gunicorn_field) : NULL;
}

static char *translate_apache(slice directive) {
    return translate_percents(directive, take_apache_field);
}

static void take_tomcat_field(slice *rest, char **text) {
    if (rest->size && rest->data[0] == 'D') {
        *rest = slice_after(*rest, 1);
        append(text, "${time_taken}");
    } else {
        take_apache_field(rest, text);
    }
}

/* Tomcat has Apache's letters, but its %D was in milliseconds until version 10. Only Apache has
 * "%>s" and "LogFormat". */
static char *translate_tomcat(slice directive) {
    bool is_apache = slice_has(directive, "%>") || slice_has(directive, "LogFormat");
    return is_apache || !slice_has(directive, "%D")
               ? NULL
               : translate_percents(directive, take_tomcat_field);
}

const request_format directive_formats[] = {
    {{"nginx", "an nginx log"},
     .translate = translate_nginx,
     .stamps = STAMP_END,
     .is_http = true,
     .cure = "add $request_time and $msec to nginx's log_format"},
    {{"gunicorn", "a gunicorn log"},
     .translate = translate_gunicorn,
     .stamps = STAMP_END,
     .is_http = true,
     .cure = "add %(D)s to gunicorn's access_log_format"},
    {{"apache", "an Apache or Tomcat log"},
     .translate = translate_tomcat,
     .whole_unit = "us",
     .rival_unit = "ms",
     .is_http = true},
    {{"apache", "an Apache log"},
     .translate = translate_apache,
     .is_http = true,
     .cure = "add %D to Apache's LogFormat"},
    {.label = {0}},
};
