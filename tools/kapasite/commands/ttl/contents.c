#include "commands/ttl/contents.h"

#include "read/cache_traces/step.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_PREFIXES_SHOWN = 20,
    LONGEST_PREFIX = 64,
    NEVER = LIFE_BANDS - 1
};

/* Where each band of time left ends, in milliseconds and in a caller's ticks. */
static const int64_t band_ends[2][NEVER] = {
    {10, 100, 1000, 10000, 100000, 1000000, KB_TTL_FOREVER - 1},
    {10000, 60000, 600000, 3600000, 86400000, 604800000, KB_TTL_FOREVER - 1},
};

/* Through the separator that ends its last part. Empty for a key that has none. */
static slice prefix_of(const contents *held, slice key) {
    key.size = key.size < LONGEST_PREFIX ? key.size : LONGEST_PREFIX;
    const char *separators = held->separators                  ? held->separators
                             : memchr(key.data, ':', key.size) ? ":"
                                                               : "/|#._-";
    slice prefix = {key.data, 0};
    uint64_t parts = 0;
    for (size_t i = 1; i < key.size && parts < held->depth; i++) {
        bool ends_part = key.data[i] && strchr(separators, key.data[i]);
        parts += ends_part && prefix.size != i;
        prefix.size = ends_part ? i + 1 : prefix.size;
    }
    return prefix;
}

static holding *holding_of(contents *held, slice prefix) {
    if (!held->by_prefix) {
        kb_ttl_config config = {.struct_size = sizeof config,
                                .flags = KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH};
        checked(kb_ttl_store_create(&config, &held->by_prefix));
    }
    void *found = NULL;
    while (kb_ttl_store_update(held->by_prefix, prefix.data, prefix.size, &found, NULL)) {
        checked(kb_ttl_store_put(held->by_prefix, prefix.data, prefix.size, &(holding){0},
                                 sizeof(holding), KB_TTL_FOREVER));
    }
    return found;
}

static void hold(holding *sum, const kb_snapshot_entry *entry) {
    sum->entries++;
    sum->bytes += entry->key_size + entry->value_size;
}

void contents_add(contents *held, const kb_snapshot_entry *entry) {
    size_t band = 0;
    while (band < NEVER && entry->time_left > band_ends[held->counts_milliseconds][band]) {
        band++;
    }
    hold(&held->all, entry);
    hold(&held->by_life[band], entry);
    hold(holding_of(held, prefix_of(held, (slice){entry->key, entry->key_size})), entry);
    if (entry->time_left <= held->age) {
        hold(&held->expired, entry);
    }
    held->key_bytes += entry->key_size;
    uint64_t room = INT64_MAX - held->charged_bytes;
    held->charged_bytes += entry->charge < room ? entry->charge : room;
}

void contents_free(contents *held) {
    kb_ttl_store_destroy(held->by_prefix);
}

static json_t *add_record(json_t *records, json_t *name, holding sum, const contents *held) {
    json_t *record = json_pack("{so}", "name", name);
    record_set_count(record, "entries", sum.entries);
    record_set_count(record, "bytes", sum.bytes);
    record_set_real(record, "share", (double)sum.bytes / (double)held->all.bytes);
    json_array_append_new(records, record);
    return record;
}

typedef struct named_holding {
    slice prefix;
    holding sum;
} named_holding;

static int by_falling_bytes(const void *one, const void *other) {
    const named_holding *a = one;
    const named_holding *b = other;
    if (a->sum.bytes != b->sum.bytes) {
        return a->sum.bytes > b->sum.bytes ? -1 : 1;
    }
    size_t shared = a->prefix.size < b->prefix.size ? a->prefix.size : b->prefix.size;
    int order = memcmp(a->prefix.data, b->prefix.data, shared);
    return order ? order : (int)a->prefix.size - (int)b->prefix.size;
}

/* The caller frees them. Their names are borrowed from the store. */
static named_holding *sorted_prefixes(const contents *held, size_t *count) {
    named_holding *all = NULL;
    size_t capacity = 0;
    kb_entry_iter *walk = NULL;
    checked(kb_entry_iter_create(held->by_prefix, &walk));
    for (kb_entry entry; kb_entry_iter_next(walk, &entry, sizeof entry) == KAPASITE_OK;) {
        all = reserve(all, &capacity, *count + 1, sizeof *all);
        all[(*count)++] =
            (named_holding){{entry.key, entry.key_size}, *(const holding *)entry.value};
    }
    kb_entry_iter_destroy(walk);
    if (all) {
        qsort(all, *count, sizeof *all, by_falling_bytes);
    }
    return all;
}

static json_t *prefix_records(const contents *held) {
    json_t *records = json_array();
    size_t count = 0;
    named_holding *all = sorted_prefixes(held, &count);
    holding others = held->all;
    for (size_t i = 0; i < count && i < MOST_PREFIXES_SHOWN; i++) {
        add_record(records, all[i].prefix.size ? safe_string(all[i].prefix) : json_string("(none)"),
                   all[i].sum, held);
        others = (holding){others.entries - all[i].sum.entries, others.bytes - all[i].sum.bytes};
    }
    if (others.entries) {
        shown more = show_counted((double)(count - MOST_PREFIXES_SHOWN), "other");
        add_record(records, json_sprintf("(%s)", more.text), others, held);
    }
    free(all);
    return records;
}

static shown show_ticks(const contents *held, int64_t ticks) {
    return held->counts_milliseconds ? show(AS_MILLISECONDS, (double)ticks)
                                     : show_counted((double)ticks, "tick");
}

static json_t *life_records(const contents *held) {
    const int64_t *ends = band_ends[held->counts_milliseconds];
    json_t *records = json_array();
    for (size_t band = 0; band < LIFE_BANDS; band++) {
        if (held->by_life[band].entries == 0) {
            continue;
        }
        bool is_bounded = band < NEVER - 1;
        json_t *name = band == NEVER ? json_string("never")
                       : is_bounded
                           ? json_sprintf("within %s", show_ticks(held, ends[band]).text)
                           : json_sprintf("after %s", show_ticks(held, ends[band - 1]).text);
        record_set_real(add_record(records, name, held->by_life[band], held), "within_ticks",
                        is_bounded ? (double)ends[band] : (double)NAN);
    }
    return records;
}

static void add_breakdown(report *found, const char *corner, const char *title, json_t *records) {
    static const figure figures[] = {{"entries", "Entries", AS_COUNT, 0},
                                     {"bytes", "Bytes", AS_BYTES, 0},
                                     {"share", "Share", AS_SHARE, 0},
                                     {0}};
    report_row_each(found, corner, records, figures);
    bar_chart *picture = report_add_bars(found, title, AS_BYTES, BARS_PAIRED);
    for (size_t i = 0; i < json_array_size(records); i++) {
        bars_add_row(picture, record_name(json_array_get(records, i)));
        bars_add(picture, "keys and values", record_number(json_array_get(records, i), "bytes"));
    }
}

static void conclude(report *found, const contents *held) {
    report_say(found, "It holds %s, with %s of keys and values",
               show_counted((double)held->all.entries, "key").text,
               show(AS_BYTES, (double)held->all.bytes).text);
    if (held->by_life[NEVER].bytes) {
        report_say(found, ", of which %s never expires",
                   show(AS_BYTES, (double)held->by_life[NEVER].bytes).text);
    }
    report_say(found, ".");
    if (held->expired.entries) {
        report_say(found, " A restore now would leave out %s, or %s, as expired since the save.",
                   show_counted((double)held->expired.entries, "key").text,
                   show(AS_BYTES, (double)held->expired.bytes).text);
    }
}

void describe_contents(report *found, const contents *held, const char *expiry_heading) {
    json_t *document = found->document;
    record_set_count(document, "entries", held->all.entries);
    record_set_count(document, "bytes", held->all.bytes);
    record_set_count(document, "key_bytes", held->key_bytes);
    record_set_count(document, "value_bytes", held->all.bytes - held->key_bytes);
    record_set_count(document, "charged_bytes", held->charged_bytes);
    record_set_count(document, "expired_entries", held->expired.entries);
    record_set_count(document, "expired_bytes", held->expired.bytes);
    json_t *prefixes = prefix_records(held);
    json_t *lives = life_records(held);
    record_set(document, "prefixes", prefixes);
    record_set(document, "expiry", lives);
    json_array_extend(found->rows, prefixes);
    if (held->all.entries) {
        add_breakdown(found, "Prefix", "Bytes by key prefix", prefixes);
        add_breakdown(found, expiry_heading, "Bytes by when they expire", lives);
    }
    conclude(found, held);
}
