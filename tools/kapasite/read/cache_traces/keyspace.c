#include "read/cache_traces/keyspace.h"

#include <float.h>
#include <math.h>

enum {
    SCORE_BYTES = 8,
    MOST_SEARCHED = 512
};

/* Redis takes no plus sign and no leading zero. */
bool read_redis_integer(slice text, int64_t *value) {
    *value = 0;
    if (text.size == 1 && text.data[0] == '0') {
        return true;
    }
    int sign = slice_skip(&text, "-") ? -1 : 1;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]) || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, sign * (text.data[i] - '0'), value)) {
            return false;
        }
    }
    return text.size && text.data[0] != '0';
}

/* With its tag, and its length for walking backwards. */
static uint64_t packed_integer_bytes(int64_t integer) {
    static const int64_t bounds[] = {1 << 12, 1 << 15, 1 << 23, INT64_C(1) << 31};
    if (integer >= 0 && integer < 128) {
        return 2;
    }
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        if (integer >= -bounds[i] && integer < bounds[i]) {
            return 3 + i;
        }
    }
    return 10;
}

void note_packed_text(redis_value *value, slice text) {
    int64_t integer = 0;
    value->added_bytes += text.size;
    value->added_packed += read_redis_integer(text, &integer)
                               ? packed_integer_bytes(integer)
                               : text.size + (text.size < 64 ? 2 : 4);
}

/* A score that is not whole is kept as text: a few digits if it is round, and else 17. */
void note_packed_score(redis_value *value, double score) {
    value->added_bytes += SCORE_BYTES;
    if (score == floor(score) && fabs(score) < 0x1p62) {
        value->added_packed += packed_integer_bytes((int64_t)score);
    } else {
        value->added_packed += round(score * 1000) / 1000 == score && fabs(score) < 1e6 ? 8 : 20;
    }
}

/* The members that a collection has now are taken to pack as all that were added did. */
static uint64_t encoded_bytes(const redis_value *value) {
    if (value->type == REDIS_STRING) {
        return value->room;
    }
    if (value->type == REDIS_SET && !value->has_text_member) {
        return value->integer_bytes * json_object_size(value->members);
    }
    double ratio =
        value->added_bytes ? (double)value->added_packed / (double)value->added_bytes : 0;
    return (uint64_t)fmin(ratio * (double)value->bytes, (double)KB_MAX_ITEM_BYTES);
}

static uint64_t member_bytes(const redis_value *value, slice name, double figure) {
    if (value->type == REDIS_HASH) {
        return name.size + (uint64_t)figure;
    }
    return name.size + (value->type == REDIS_SORTED_SET ? SCORE_BYTES : 0);
}

static slice name_at(void *place) {
    return (slice){json_object_iter_key(place), json_object_iter_key_len(place)};
}

/* A member is its figure, or for a field with a TTL, a pair of its figure and its deadline. */
static double figure_of(const json_t *member) {
    return json_real_value(json_is_array(member) ? json_array_get(member, 0) : member);
}

static int64_t deadline_of(const json_t *member) {
    return json_is_array(member) ? json_integer_value(json_array_get(member, 1)) : KB_TTL_FOREVER;
}

static double figure_at(void *place) {
    return figure_of(json_object_iter_value(place));
}

double member_figure(const redis_value *value, slice name) {
    const json_t *found = json_object_getn(value->members, name.data, name.size);
    return found ? figure_of(found) : (double)NAN;
}

int64_t member_deadline(const redis_value *value, slice name) {
    return deadline_of(json_object_getn(value->members, name.data, name.size));
}

void member_remove(redis_value *value, slice name) {
    const json_t *found = json_object_getn(value->members, name.data, name.size);
    if (found) {
        value->bytes -= member_bytes(value, name, figure_of(found));
        value->timed_members -= json_is_array(found);
        json_object_deln(value->members, name.data, name.size);
    }
}

static void note_encoding(redis_value *value, slice name, double figure) {
    int64_t integer = 0;
    double longest = fmax((double)name.size, value->type == REDIS_HASH ? figure : 0);
    value->longest_member = (uint32_t)fmax(value->longest_member, longest);
    value->has_text_member = value->has_text_member || !read_redis_integer(name, &integer);
    uint8_t width = integer >= INT32_MIN && integer <= INT32_MAX ? 4 : 8;
    width = integer >= INT16_MIN && integer <= INT16_MAX ? 2 : width;
    value->integer_bytes = width > value->integer_bytes ? width : value->integer_bytes;
}

void member_put(redis_value *value, slice name, double figure, int64_t deadline) {
    member_remove(value, name);
    json_t *member = json_real(fmax(-DBL_MAX, fmin(figure, DBL_MAX))); /* JSON has no infinity */
    if (deadline != KB_TTL_FOREVER) {
        member = json_pack("[oI]", member, (json_int_t)deadline);
        value->timed_members++;
        value->has_member_ttls = true;
        value->last_member_deadline =
            deadline > value->last_member_deadline ? deadline : value->last_member_deadline;
    }
    json_object_setn_new_nocheck(value->members, name.data, name.size, member);
    value->bytes += member_bytes(value, name, figure);
    note_encoding(value, name, figure);
}

/* Removes the fields whose time is up. A large hash is gone through only now and then, so that a
 * command on it costs little on average. */
static void expire_members(redis_value *value, int64_t now) {
    if (value->timed_members == 0 ||
        ++value->uses_since_expiry < json_object_size(value->members) / MOST_SEARCHED * 64) {
        return;
    }
    value->uses_since_expiry = 0;
    value->last_member_deadline = 0;
    for (void *at = json_object_iter(value->members), *next = NULL; at; at = next) {
        next = json_object_iter_next(value->members, at);
        int64_t deadline = deadline_of(json_object_iter_value(at));
        if (deadline <= now) {
            member_remove(value, name_at(at));
        } else if (deadline != KB_TTL_FOREVER && deadline > value->last_member_deadline) {
            value->last_member_deadline = deadline;
        }
    }
}

static bool is_searched(const redis_value *value) {
    return value->type == REDIS_SORTED_SET && json_object_size(value->members) <= MOST_SEARCHED;
}

static void *extreme_member(const redis_value *value, bool highest) {
    void *best = json_object_iter(value->members);
    for (void *at = best; at && is_searched(value);
         at = json_object_iter_next(value->members, at)) {
        if (highest ? figure_at(at) > figure_at(best) : figure_at(at) < figure_at(best)) {
            best = at;
        }
    }
    return best;
}

void members_pop(redis_value *value, uint64_t count, bool highest) {
    for (; count && json_object_size(value->members); count--) {
        member_remove(value, name_at(extreme_member(value, highest)));
    }
}

void members_remove_scored(redis_value *value, score_range range) {
    bool searches = is_searched(value);
    for (void *at = json_object_iter(value->members), *next = NULL; at; at = next) {
        next = json_object_iter_next(value->members, at);
        if (figure_at(at) >= range.low && figure_at(at) <= range.high) {
            member_remove(value, name_at(at));
        } else if (!searches) {
            break;
        }
    }
}

void members_unite(redis_value *value, const redis_value *other) {
    for (void *at = json_object_iter(other->members); at;
         at = json_object_iter_next(other->members, at)) {
        member_put(value, name_at(at), figure_at(at), KB_TTL_FOREVER);
    }
}

void members_keep(redis_value *value, const redis_value *other, bool in_other) {
    for (void *at = json_object_iter(value->members), *next = NULL; at; at = next) {
        next = json_object_iter_next(value->members, at);
        if (!isnan(member_figure(other, name_at(at))) != in_other) {
            member_remove(value, name_at(at));
        }
    }
}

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

kb_ttl_store *keyspace_new_store(kb_removal_fn on_removal) {
    kb_ttl_config config = {.struct_size = sizeof config,
                            .flags = KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH,
                            .on_removal = on_removal};
    kb_ttl_store *store = NULL;
    checked(kb_ttl_store_create(&config, &store));
    return store;
}

/* With its clock at the step's time. */
static kb_ttl_store *store_of(keyspace *keys, redis_key key) {
    kb_ttl_store **store = &keys->databases[place_of(keys, key.database)];
    if (!*store) {
        *store = keyspace_new_store(on_value_leaving);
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
    if (found) {
        expire_members(found, keys->step->time);
    }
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

static void set_stored_ttl(keyspace *keys, redis_key key, uint32_t conditions, int64_t ttl) {
    kb_ttl_store_set_ttl(store_of(keys, key), key.name.data, key.name.size, ttl, conditions);
}

static void change_ttl(keyspace *keys, redis_key key, uint32_t conditions, int64_t ttl) {
    set_stored_ttl(keys, key, conditions, ttl);
    kb_operation *change = add_operation(keys, KB_OP_SET_TTL, key);
    change->conditions = conditions;
    change->ttl = ttl;
}

static int64_t ttl_until(const keyspace *keys, int64_t deadline) {
    return deadline == KB_TTL_FOREVER ? deadline : deadline - keys->step->time;
}

/* A hash goes when its own TTL is up, or when all its fields' are. */
static int64_t hash_ttl(const keyspace *keys, const redis_value *hash) {
    bool all_expire = hash->timed_members == json_object_size(hash->members);
    return ttl_until(keys, all_expire && hash->last_member_deadline < hash->own_deadline
                               ? hash->last_member_deadline
                               : hash->own_deadline);
}

void keyspace_set_ttl(keyspace *keys, redis_key key, uint32_t conditions, int64_t ttl) {
    redis_value *hash = keyspace_find(keys, key);
    if (hash && hash->has_member_ttls) {
        /* The conditions are on the key's own TTL, so the store judges them on that. */
        set_stored_ttl(keys, key, 0, ttl_until(keys, hash->own_deadline));
        set_stored_ttl(keys, key, conditions, ttl);
        ttl = keyspace_time_left(keys, key);
        conditions = 0;
        if ((hash = keyspace_find(keys, key))) {
            hash->own_deadline = deadline_after(keys, ttl);
            ttl = hash_ttl(keys, hash);
        }
    }
    change_ttl(keys, key, conditions, ttl);
}

void keyspace_flush(keyspace *keys, uint32_t kind, uint32_t database) {
    redis_key nameless = {database, slice_of("")};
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
    bool replaces = value.type == REDIS_STRING && (conditions & KB_PUT_KEEP_TTL);
    const redis_value *old = replaces ? keyspace_find(keys, key) : NULL;
    if (old && old->has_member_ttls) {
        conditions &= ~(uint32_t)KB_PUT_KEEP_TTL;
        ttl = ttl_until(keys, old->own_deadline);
    }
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
    write->flags = value.has_member_ttls ? KB_OPERATION_MEMBER_TTLS : 0;
    write->conditions = conditions;
    write->ttl = ttl;
    write->value_bytes = value.bytes < KB_MAX_ITEM_BYTES ? value.bytes : KB_MAX_ITEM_BYTES;
    write->value_type = value_type_of(&value);
    write->encoded_bytes = encoded_bytes(&value);
    write->longest_member = value.longest_member;
    write->members = value.members ? json_object_size(value.members) : value.items;
    return write;
}

void keyspace_write_collection(keyspace *keys, redis_key key, redis_value value) {
    expire_members(&value, keys->step->time);
    if (!value.items && !json_object_size(value.members) && value.type != REDIS_STREAM) {
        keyspace_delete(keys, key);
        return;
    }
    int64_t time_left = value.has_member_ttls ? keyspace_time_left(keys, key) : 0;
    time_left = time_left ? time_left : KB_TTL_FOREVER;
    if (value.has_member_ttls && !value.own_deadline) {
        value.own_deadline = deadline_after(keys, time_left);
    }
    keyspace_write(keys, key, value, KB_PUT_KEEP_TTL, KB_TTL_FOREVER);
    if (value.has_member_ttls && hash_ttl(keys, &value) != time_left) {
        change_ttl(keys, key, 0, hash_ttl(keys, &value));
    }
}
