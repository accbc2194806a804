#include "read/cache_traces/monitor.h"

#include "read/cache_traces/redis_call.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_ARGUMENTS = 1 << 20,
    LONGEST_COMMAND_NAME = 24
};

typedef struct line_start {
    int64_t time;
    int64_t database;
} line_start;

static size_t take_integer(slice *text, size_t most_digits, int64_t *value) {
    size_t count = 0;
    for (*value = 0; count < most_digits && count < text->size && is_digit(text->data[count]);
         count++) {
        *value = *value * 10 + (text->data[count] - '0');
    }
    *text = slice_after(*text, count);
    return count;
}

static bool take_start(slice *line, line_start *start) {
    int64_t seconds = 0;
    int64_t fraction = 0;
    slice_skip(line, "+"); /* as the server sends it, which nc and telnet keep */
    if (!take_integer(line, 12, &seconds) || !slice_skip(line, ".")) {
        return false;
    }
    size_t digits = take_integer(line, 9, &fraction);
    for (; digits < 9; digits++) {
        fraction *= 10;
    }
    start->time = seconds * 1000 + fraction / 1000000;
    return slice_skip(line, " [") && take_integer(line, 9, &start->database) &&
           slice_skip(line, " ");
}

bool looks_like_monitor(slice line) {
    line_start start;
    return take_start(&line, &start);
}

uint32_t oldest_server_for(slice line) {
    slice before;
    slice name;
    slice_split(line, "] \"", &before, &line);
    slice_split(line, "\"", &name, &line);
    if (slice_is(name, "delifeq")) {
        return KB_FOOTPRINT_VALKEY_9;
    }
    if (slice_is_any(name, "hsetex hgetex hgetdel msetex increx delex digest xdelex xackdel")) {
        return KB_FOOTPRINT_REDIS_8;
    }
    return slice_is_any(name, "hexpire hpexpire hexpireat hpexpireat") ? KB_FOOTPRINT_REDIS_7_2
                                                                       : KB_FOOTPRINT_REDIS;
}

static int hex_value(char c) {
    c = lower_case(c);
    if (is_digit(c)) {
        return c - '0';
    }
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* `text` starts after the backslash. */
static bool take_escape(slice *text, char *byte) {
    static const char letters[] = {'\\', '"', 'n', 'r', 't', 'a', 'b'};
    static const char bytes[] = {'\\', '"', '\n', '\r', '\t', '\a', '\b'};
    const char *letter = text->size ? memchr(letters, text->data[0], sizeof letters) : NULL;
    if (letter) {
        *byte = bytes[letter - letters];
        *text = slice_after(*text, 1);
        return true;
    }
    if (text->size < 3 || text->data[0] != 'x' || hex_value(text->data[1]) < 0 ||
        hex_value(text->data[2]) < 0) {
        return false;
    }
    *byte = (char)(hex_value(text->data[1]) * 16 + hex_value(text->data[2]));
    *text = slice_after(*text, 3);
    return true;
}

/* `text` starts after the opening quote. Moves `*out` past what it writes. */
static bool take_quoted(slice *text, char **out, problem *why) {
    while (text->size) {
        char byte = text->data[0];
        *text = slice_after(*text, 1);
        if (byte == '"') {
            return true;
        }
        if (byte == '\\' && !take_escape(text, &byte)) {
            return FAIL(why, "bad escape '\\%.*s'", (int)(text->size < 3 ? text->size : 3),
                        text->data);
        }
        *(*out)++ = byte;
    }
    return FAIL(why, "a quote is never closed");
}

/* `text` starts after the first quote. */
static bool split_words(monitor_reader *monitor, slice text, problem *why) {
    monitor->bytes = reserve(monitor->bytes, &monitor->byte_capacity, text.size + 1, 1);
    monitor->count = 0;
    char *out = monitor->bytes;
    do {
        if (monitor->count == MOST_ARGUMENTS) {
            return FAIL(why, "the command is past the limit of 1,048,576 arguments");
        }
        const char *word = out;
        if (!take_quoted(&text, &out, why)) {
            return false;
        }
        monitor->words =
            reserve(monitor->words, &monitor->capacity, monitor->count + 1, sizeof(slice));
        monitor->words[monitor->count++] = (slice){word, (size_t)(out - word)};
    } while (slice_skip(&text, " \""));
    return slice_trimmed(text).size == 0 ||
           FAIL(why, "expected a quoted argument at '%.*s'", EXCERPT(text));
}

static kb_ttl_store *index_commands(void) {
    const redis_command *const tables[] = {redis_key_commands, redis_string_commands,
                                           redis_list_commands, redis_member_commands};
    kb_ttl_store *by_name = keyspace_new_store(NULL);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const redis_command *each = tables[i]; each->names; each++) {
            for (slice name, rest = slice_of(each->names); rest.size;) {
                slice_split(rest, " ", &name, &rest);
                checked(kb_ttl_store_put(by_name, name.data, name.size, each, sizeof *each,
                                         KB_TTL_FOREVER));
            }
        }
    }
    return by_name;
}

static const redis_command *command_named(monitor_reader *monitor, slice name) {
    char small[LONGEST_COMMAND_NAME] = "";
    size_t size = 0;
    for (; size < name.size && size < sizeof small; size++) {
        small[size] = lower_case(name.data[size]);
    }
    if (!monitor->commands) {
        monitor->commands = index_commands();
    }
    const void *found = NULL;
    kb_ttl_store_get(monitor->commands, small, size, &found, NULL);
    return found;
}

static void model_command(monitor_reader *monitor, uint32_t database, trace_step *step) {
    const redis_command *known = command_named(monitor, monitor->words[0]);
    monitor->keys.step = step;
    if (known) {
        redis_call call = {&monitor->keys, database, monitor->words + 1, monitor->count - 1,
                           known->variant};
        step->is_invalid =
            call.count < known->least || call.count > known->most || !known->model(&call);
    }
    step->skipped = monitor->words[0];
    step->skips = !known || step->is_invalid;
}

bool read_monitor_line(monitor_reader *monitor, slice line, trace_step *step, problem *why) {
    line_start start;
    slice rest = line;
    slice client;
    if (!take_start(&rest, &start) || !slice_split(rest, "] \"", &client, &rest)) {
        return FAIL(why, "expected SECONDS.MICROS [DB CLIENT] \"COMMAND\", not '%.*s'",
                    EXCERPT(line));
    }
    if (start.database >= KB_MAX_DATABASES) {
        return FAIL(why, "the database is past the limit of %d", KB_MAX_DATABASES - 1);
    }
    if (!split_words(monitor, rest, why)) {
        return false;
    }
    step_begin(step, start.time);
    model_command(monitor, (uint32_t)start.database, step);
    return true;
}

void monitor_close(monitor_reader *monitor) {
    free(monitor->bytes);
    free(monitor->words);
    keyspace_free(&monitor->keys);
    kb_ttl_store_destroy(monitor->commands);
}
