#include "replay/subject.h"

#include "core/arithmetic.h"

#include <string.h>

/* With a roster, an entry's value is its place there. */
static uint32_t place_in(const void *value) {
    uint32_t place = 0;
    memcpy(&place, value, sizeof place);
    return place;
}

static void on_entry_leaving(void *context, const kb_entry *entry) {
    kb_subject *subject = context;
    subject->held.entries--;
    subject->held.bytes -= entry->charge;
    subject->evicted += entry->cause == KB_CAUSE_EVICTED;
    if (subject->ledger != NULL) {
        kb_ledger_remove(subject->ledger, entry->deadline, entry->charge);
    }
    if (subject->has_roster) {
        kb_roster_remove(&subject->roster, place_in(entry->value));
    }
}

void kb_subject_open(kb_subject *subject, kb_room *room, const kb_replay_config *config,
                     kb_replay_policy policy) {
    const kb_footprint_model *footprint = kb_footprint_model_of(config->footprint);
    const uint64_t max_bytes = config->max_bytes ? config->max_bytes - footprint->fixed_bytes : 0;
    const bool is_lru = config->eviction == KB_EVICTION_LRU && (max_bytes || config->max_entries);
    const bool has_databases = config->flags & KB_REPLAY_DATABASES;
    *subject = (kb_subject){
        .room = room,
        .has_roster = is_lru || has_databases,
        .is_lru = is_lru,
        .fixed_ttl = config->fixed_ttl,
        .max_ttl = config->max_ttl ? config->max_ttl : KB_TTL_FOREVER,
        .deadline_bytes = footprint->deadline_bytes,
        .most = {config->max_entries ? config->max_entries : UINT64_MAX,
                 max_bytes ? max_bytes : UINT64_MAX},
    };
    subject->store =
        kb_room_store(room, (kb_ttl_config){.expiry = policy.expiry,
                                            .sample_size = policy.sample_size,
                                            .max_entries = is_lru ? 0 : config->max_entries,
                                            .max_charged_bytes = is_lru ? 0 : max_bytes,
                                            .hash_seed = config->seed,
                                            .seed = config->seed,
                                            .on_removal = on_entry_leaving,
                                            .removal_context = subject});
    if (subject->has_roster) {
        kb_roster_open(&subject->roster, room, has_databases);
    }
}

void kb_subject_close(kb_subject *subject) {
    /* Nothing needs to hear of these removals. */
    subject->ledger = NULL;
    subject->has_roster = false;
    kb_ttl_store_destroy(subject->store);
    kb_roster_close(&subject->roster);
}

void kb_subject_set_time(kb_subject *subject, int64_t now) {
    if (now > subject->now) {
        subject->now = now;
        kb_ttl_store_set_time(subject->store, now);
        if (subject->ledger != NULL) {
            kb_ledger_advance(subject->ledger, now);
        }
    }
}

int64_t kb_subject_ttl_for(const kb_subject *subject, int64_t ttl) {
    ttl = subject->fixed_ttl && ttl > 0 ? subject->fixed_ttl : ttl;
    return ttl < subject->max_ttl ? ttl : subject->max_ttl;
}

static int64_t deadline_in_force(const kb_subject *subject, int64_t ttl) {
    return kb_trace_deadline(subject->now, kb_subject_ttl_for(subject, ttl));
}

static uint64_t deadline_charge(const kb_subject *subject, int64_t deadline) {
    return deadline != KB_TTL_FOREVER ? subject->deadline_bytes : 0;
}

static uint64_t bare_charge(const kb_subject *subject, const kb_entry *entry) {
    return entry->charge - deadline_charge(subject, entry->deadline);
}

static bool peek_entry(const kb_subject *subject, const kb_digest *key, kb_entry *entry) {
    return kb_ttl_store_peek(subject->store, key, sizeof *key, entry, sizeof *entry) == KAPASITE_OK;
}

static bool use_entry(kb_subject *subject, const kb_digest *key) {
    const void *value = NULL;
    if (kb_ttl_store_get(subject->store, key, sizeof *key, &value, NULL) != KAPASITE_OK) {
        return false;
    }
    if (subject->is_lru) {
        kb_roster_use(&subject->roster, place_in(value));
    }
    return true;
}

void kb_subject_remove(kb_subject *subject, const kb_digest *key) {
    kb_ttl_store_remove(subject->store, key, sizeof *key);
}

static void evict_least_used(kb_subject *subject) {
    while (subject->held.entries > subject->most.entries ||
           subject->held.bytes > subject->most.bytes) {
        const kb_digest key = kb_roster_least_used(&subject->roster);
        subject->evicted += kb_ttl_store_remove(subject->store, &key, sizeof key) == KAPASITE_OK;
    }
}

static void note_stored(kb_subject *subject, int64_t deadline, uint64_t charge) {
    subject->held.entries++;
    subject->held.bytes += charge;
    if (subject->ledger != NULL) {
        kb_ledger_add(subject->ledger, deadline, charge);
    }
    if (subject->is_lru) {
        evict_least_used(subject);
    }
    subject->peak.entries = kapasite_max(subject->peak.entries, subject->held.entries);
    subject->peak.bytes = kapasite_max(subject->peak.bytes, subject->held.bytes);
}

static bool put_entry(kb_subject *subject, const kb_digest *key, uint32_t conditions,
                      int64_t deadline, uint64_t charge) {
    const kb_put_options options = {.struct_size = sizeof options,
                                    .flags = conditions | KB_PUT_DEADLINE | KB_PUT_CHARGE,
                                    .deadline = deadline,
                                    .charge = charge + deadline_charge(subject, deadline)};
    if (subject->is_lru && options.charge > subject->most.bytes && deadline > subject->now) {
        subject->refused++;
        return false;
    }
    const uint32_t place = subject->has_roster ? kb_roster_add(&subject->roster, key) : 0;
    if (subject->has_roster && place == 0) {
        return false;
    }
    const kapasite_status status = kb_ttl_store_put_with(subject->store, key, sizeof *key, &place,
                                                         place != 0 ? sizeof place : 0, &options);
    if (kb_room_allowed(subject->room, status)) {
        note_stored(subject, deadline, options.charge);
        return true;
    }
    subject->refused += status == KAPASITE_ERR_LIMIT;
    if (place != 0) {
        kb_roster_remove(&subject->roster, place);
    }
    return false;
}

bool kb_subject_store(kb_subject *subject, const kb_digest *key, kb_fill fill) {
    return put_entry(subject, key, 0, deadline_in_force(subject, fill.ttl), fill.charge);
}

bool kb_subject_copy(const kb_subject *subject, const kb_digest *key, kb_fill *fill) {
    kb_entry entry;
    if (!peek_entry(subject, key, &entry)) {
        return false;
    }
    *fill = (kb_fill){entry.time_left, bare_charge(subject, &entry)};
    return true;
}

bool kb_subject_read(kb_subject *subject, const kb_replay_action *read, const kb_fill *fill) {
    const bool is_hit = use_entry(subject, &read->key);
    uint64_t misses = is_hit ? 0 : read->repeats;
    if (fill != NULL && !is_hit && kb_subject_store(subject, &read->key, *fill)) {
        subject->fills++;
        misses = 1;
    }
    subject->misses += misses;
    subject->hits += read->repeats - misses;
    return is_hit;
}

static void apply_write(kb_subject *subject, const kb_replay_action *write) {
    int64_t deadline = deadline_in_force(subject, write->ttl);
    uint64_t charge = write->key_charge;
    kb_entry old;
    if ((write->conditions & KB_PUT_KEEP_TTL) && peek_entry(subject, &write->key, &old)) {
        deadline = old.deadline;
        charge = write->kind == KB_OP_APPEND ? bare_charge(subject, &old) : charge;
    }
    put_entry(subject, &write->key, write->conditions & ~(uint32_t)KB_PUT_KEEP_TTL, deadline,
              charge + write->value_charge);
}

/* The listener hears nothing of a new deadline, so the ledger is told here. */
static void apply_new_ttl(kb_subject *subject, const kb_replay_action *change) {
    const kb_digest *key = &change->key;
    kb_entry old;
    const bool is_live = peek_entry(subject, key, &old);
    const int64_t ttl = kb_subject_ttl_for(subject, change->ttl);
    const kapasite_status status =
        kb_ttl_store_set_ttl(subject->store, key, sizeof *key, ttl, change->conditions);
    if (!is_live || status != KAPASITE_OK || ttl <= 0) {
        return;
    }
    const int64_t deadline = kb_trace_deadline(subject->now, ttl);
    if (subject->ledger != NULL) {
        kb_ledger_remove(subject->ledger, old.deadline, old.charge);
        kb_ledger_add(subject->ledger, deadline, old.charge);
    }
    if (deadline_charge(subject, deadline) != deadline_charge(subject, old.deadline) &&
        !put_entry(subject, key, 0, deadline, bare_charge(subject, &old))) {
        kb_subject_remove(subject, key);
    } else if (subject->is_lru) {
        use_entry(subject, key);
    }
}

static void flush_database(kb_subject *subject, uint16_t database) {
    for (kb_digest key; kb_roster_any_in(&subject->roster, database, &key);) {
        kb_subject_remove(subject, &key);
    }
}

void kb_subject_change(kb_subject *subject, const kb_replay_action *action) {
    switch (action->kind) {
    case KB_OP_SET_TTL:
        apply_new_ttl(subject, action);
        break;
    case KB_OP_DELETE:
        kb_subject_remove(subject, &action->key);
        break;
    case KB_OP_FLUSH_DATABASE:
        flush_database(subject, action->key.database);
        break;
    case KB_OP_FLUSH_ALL:
        kb_ttl_store_clear(subject->store);
        break;
    default:
        if (action->kind != KB_OP_INCREMENT || !use_entry(subject, &action->key)) {
            apply_write(subject, action);
        }
    }
}
