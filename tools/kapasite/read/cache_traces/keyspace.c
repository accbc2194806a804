#include "read/cache_traces/keyspace.h"

static void on_value_leaving(void *context, const kb_entry *entry) {
    (void)context;
    json_decref(((const redis_value *)entry->value)->members);
}

static uint32_t place_of(const keyspace *keys, uint32_t database) {
    return database ^ keys->swaps[database];
}

void keyspace_swap(keyspace *keys, uint32_t one, uint32_t other) {
    uint32_t ones_place = place_of(keys, one);
    keys->swaps[one] = one ^ place_of(keys, other);
    keys->swaps[other] = other ^ ones_place;
}

/* With its clock at the step's time. */
static kb_ttl_store *store_of(keyspace *keys, redis_key key) {
    kb_ttl_store **store = &keys->databases[place_of(keys, key.database)];
    if (!*store) {
        kb_ttl_config config = {.struct_size = sizeof config,
                                .flags = KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH,
                                .on_removal = on_value_leaving};
        checked(kb_ttl_store_create(&config, store));
    }
    kb_ttl_store_set_time(*store, keys->step->time);
    return *store;
}

void keyspace_free(keyspace *keys) {
    for (size_t i = 0; i < KB_MAX_DATABASES; i++) {
        kb_ttl_store_destroy(keys->databases[i]);
        keys->databases[i] = NULL;
    }
}

redis_value *keyspace_find(keyspace *keys, redis_key key) {
    void *found = NULL;
    kb_ttl_store_update(store_of(keys, key), key.name.data, key.name.size, &found, NULL);
    return found;
}

int64_t keyspace_time_left(keyspace *keys, redis_key key) {
    int64_t ttl = 0;
    kb_ttl_store_time_left(store_of(keys, key), key.name.data, key.name.size, &ttl);
    return ttl;
}

static kb_operation *add_operation(keyspace *keys, uint32_t kind, redis_key key) {
    kb_operation *added = step_add(keys->step, kind, key.name);
    added->database = place_of(keys, key.database);
    return added;
}

void keyspace_read(keyspace *keys, redis_key key) {
    add_operation(keys, KB_OP_READ, key);
}

void keyspace_delete(keyspace *keys, redis_key key) {
    kb_ttl_store_remove(store_of(keys, key), key.name.data, key.name.size);
    add_operation(keys, KB_OP_DELETE, key);
}

void keyspace_set_ttl(keyspace *keys, redis_key key, uint32_t conditions, int64_t ttl) {
    kb_ttl_store_set_ttl(store_of(keys, key), key.name.data, key.name.size, ttl, conditions);
    kb_operation *change = add_operation(keys, KB_OP_SET_TTL, key);
    change->conditions = conditions;
    change->ttl = ttl;
}

void keyspace_flush(keyspace *keys, uint32_t kind, uint32_t database) {
    redis_key nameless = {database, span_of("")};
    if (kind == KB_OP_FLUSH_ALL) {
        keyspace_free(keys);
    } else {
        kb_ttl_store_clear(store_of(keys, nameless));
    }
    add_operation(keys, kind, nameless);
}

static uint32_t value_type_of(const redis_value *value) {
    static const uint32_t types[] = {
        [REDIS_STRING] = KB_VALUE_STRING, [REDIS_HASH] = KB_VALUE_HASH,
        [REDIS_SET] = KB_VALUE_SET,       [REDIS_SORTED_SET] = KB_VALUE_SORTED_SET,
        [REDIS_LIST] = KB_VALUE_LIST,     [REDIS_STREAM] = KB_VALUE_STREAM};
    if (value->type == REDIS_STRING && value->contents == HOLDS_INTEGER) {
        return KB_VALUE_INTEGER;
    }
    return value->type == REDIS_SET && !value->has_text_member ? KB_VALUE_INTEGER_SET
                                                               : types[value->type];
}

kb_operation *keyspace_write(keyspace *keys, redis_key key, redis_value value, uint32_t conditions,
                             int64_t ttl) {
    /* With no TTL, the deadline of 0 is past. */
    kb_put_options options = {.struct_size = sizeof options,
                              .flags = conditions | (ttl > 0 ? 0 : KB_PUT_DEADLINE),
                              .ttl = ttl > 0 ? ttl : 0};
    json_incref(value.members);
    if (checked(kb_ttl_store_put_with(store_of(keys, key), key.name.data, key.name.size, &value,
                                      sizeof value, &options)) != KAPASITE_OK) {
        json_decref(value.members);
    }
    kb_operation *write = add_operation(keys, KB_OP_WRITE, key);
    write->conditions = conditions;
    write->ttl = ttl;
    write->value_bytes = value.bytes < KB_MAX_ITEM_BYTES ? value.bytes : KB_MAX_ITEM_BYTES;
    write->value_type = value_type_of(&value);
    write->longest_member = value.longest_member;
    write->members = value.members ? json_object_size(value.members) : value.items;
    return write;
}
