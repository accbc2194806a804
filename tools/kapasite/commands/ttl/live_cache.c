#include "commands/ttl/live_cache.h"

#include "base/memory.h"
#include "read/cache_traces/step.h"

#include <string.h>

enum {
    SCAN_BUDGET = 256
};

typedef struct readings {
    kb_ttl_config settings;
    kb_ttl_stats stats;
    kb_fetch_stats loads;
    uint64_t expired; /* on any path */
} readings;

/* A metric is a counter if its name ends in _total, and otherwise a gauge. */
typedef struct metric {
    const char *name, *label;
    quantity kind;
    size_t offset; /* of a uint64_t in the readings */
} metric;

#define AT(field) offsetof(readings, field)
static const metric metrics[] = {
    {"max_bytes", "Limit on memory", AS_BYTES, AT(settings.max_bytes)},
    {"max_entries", "Limit on entries", AS_COUNT, AT(settings.max_entries)},
    {"max_charged_bytes", "Limit on charges", AS_BYTES, AT(settings.max_charged_bytes)},
    {"allocated_bytes", "Memory in use", AS_BYTES, AT(stats.allocated_bytes)},
    {"pinned_bytes", "Memory pinned", AS_BYTES, AT(loads.pinned_bytes)},
    {"held_entries", "Entries held, live or dead", AS_COUNT, AT(stats.held_entries)},
    {"held_bytes", "Charges held", AS_BYTES, AT(stats.held_bytes)},
    {"hits_total", "Hits", AS_COUNT, AT(stats.hits)},
    {"misses_total", "Misses", AS_COUNT, AT(stats.misses)},
    {"avoidable_misses_total", "Misses that twice the limits would avoid", AS_COUNT,
     AT(stats.avoidable_misses)},
    {"puts_total", "Values stored", AS_COUNT, AT(stats.puts)},
    {"refused_total", "Puts refused for want of room", AS_COUNT, AT(stats.refused)},
    {"replaced_total", "Values overwritten", AS_COUNT, AT(stats.replaced)},
    {"removed_total", "Entries removed", AS_COUNT, AT(stats.removed)},
    {"evicted_total", "Entries evicted", AS_COUNT, AT(stats.evicted)},
    {"expired_total", "Entries expired", AS_COUNT, AT(expired)},
    {"cleared_total", "Entries cleared", AS_COUNT, AT(stats.cleared)},
    {"loads_total", "Loads begun", AS_COUNT, AT(loads.loads)},
    {"refreshes_total", "Loads that were refreshes", AS_COUNT, AT(loads.refreshes)},
    {"takeovers_total", "Loads that took over a slow one", AS_COUNT, AT(loads.takeovers)},
    {"finished_loads_total", "Loads finished", AS_COUNT, AT(loads.finished)},
    {"failed_loads_total", "Loads that failed or were killed", AS_COUNT, AT(loads.failed)},
    {"overtaken_loads_total", "Loads overtaken", AS_COUNT, AT(loads.overtaken)},
    {"running_loads", "Loads running", AS_COUNT, AT(loads.running)},
    {"waiting_fetches", "Fetches waiting", AS_COUNT, AT(loads.waiting)},
    {"shared_fetches_total", "Fetches served by another's load", AS_COUNT, AT(loads.shared)},
    {"timed_out_fetches_total", "Fetches that timed out", AS_COUNT, AT(loads.timed_out)},
    {"turned_away_fetches_total", "Fetches that met a failure", AS_COUNT, AT(loads.turned_away)},
    {"remembered_failures", "Failures remembered", AS_COUNT, AT(loads.remembered)},
};

static readings readings_of(const kb_cache *cache) {
    readings now = {0};
    kb_cache_describe(cache, &now.settings, sizeof now.settings);
    kb_cache_stats(cache, &now.stats, sizeof now.stats);
    kb_cache_fetch_stats(cache, &now.loads, sizeof now.loads);
    now.expired =
        now.stats.expired_on_access + now.stats.expired_by_sweep + now.stats.expired_at_limit;
    return now;
}

static uint64_t value_of(const readings *now, const metric *wanted) {
    uint64_t value = 0;
    memcpy(&value, (const char *)now + wanted->offset, sizeof value);
    return value;
}

static void write_label(FILE *out, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\') {
            fputc('\\', out);
        }
        fputc(*text, out);
    }
}

void write_prometheus(FILE *out, const char *path, const kb_cache *cache) {
    const readings now = readings_of(cache);
    json_t *printable = safe_string(slice_of(path));
    for (const metric *each = metrics; each < metrics + COUNT_OF(metrics); each++) {
        fprintf(out, "# HELP kapasite_cache_%s %s.\n", each->name, each->label);
        fprintf(out, "# TYPE kapasite_cache_%s %s\n", each->name,
                strstr(each->name, "_total") ? "counter" : "gauge");
        fprintf(out, "kapasite_cache_%s{cache=\"", each->name);
        write_label(out, json_string_value(printable));
        fprintf(out, "\"} %llu\n", (unsigned long long)value_of(&now, each));
    }
    json_decref(printable);
}

static uint32_t add_entry(void *held, const kb_entry *entry) {
    contents_add(held, &(kb_snapshot_entry){.key = entry->key,
                                            .key_size = entry->key_size,
                                            .value_size = entry->value_size,
                                            .time_left = entry->time_left,
                                            .charge = entry->charge});
    return KB_KEEP;
}

static void describe_counters(report *found, const readings *now) {
    json_t *counters = json_object();
    json_t *table = json_pack("[[ss]]", "Counter", "Value");
    for (const metric *each = metrics; each < metrics + COUNT_OF(metrics); each++) {
        uint64_t value = value_of(now, each);
        record_set_count(counters, each->name, value);
        if (value > 0) {
            json_array_append_new(
                table, json_pack("[ss]", each->label, show(each->kind, (double)value).text));
        }
    }
    record_set(found->document, "counters", counters);
    json_array_append_new(found->tables, table);
}

static void conclude(report *found, const kb_ttl_stats *stats) {
    double gets = (double)stats->hits + (double)stats->misses;
    if (gets == 0) {
        return;
    }
    report_say(found, " Of %s, %s hit.", show_counted(gets, "get").text,
               show(AS_SHARE, (double)stats->hits / gets).text);
    if (stats->avoidable_misses > 0) {
        report_say(found, " Twice the limits would have avoided about %s of the misses.",
                   show(AS_SHARE, (double)stats->avoidable_misses / (double)stats->misses).text);
    }
}

void describe_cache(report *found, const char *path, kb_cache *cache, contents *held) {
    const readings now = readings_of(cache);
    held->counts_milliseconds = !(now.settings.flags & KB_TTL_MANUAL_CLOCK);
    uint64_t cursor = 0;
    while (checked(kb_cache_scan(cache, &cursor, SCAN_BUDGET, add_entry, held)) == KAPASITE_AGAIN) {
    }
    report_fact(found, "Cache", "%s, on %s", path,
                held->counts_milliseconds ? "the default clock" : "a manual clock");
    record_set(found->document, "file", safe_string(slice_of(path)));
    record_set(found->document, "default_clock", json_boolean(held->counts_milliseconds));
    describe_counters(found, &now);
    report_say(found, "The cache uses %s of its %s. ",
               show(AS_BYTES, (double)now.stats.allocated_bytes).text,
               show(AS_BYTES, (double)now.settings.max_bytes).text);
    describe_contents(found, held, "Expires");
    conclude(found, &now.stats);
}
