#include "cache/load_table.h"

enum {
    LOADS_IN_BUCKET = 4,
    BUCKET_GROWTH = 8,
    FAILURES_AT_ONCE = 64,
};

static size_t size_of_load(size_t key_size) {
    return sizeof(kb_load) + key_size;
}

static kb_load **bucket_for(const kb_load_table *loads, uint64_t hash) {
    return &loads->buckets[(size_t)hash & (loads->bucket_count - 1)];
}

/* The link to the key's load, or to NULL. */
static kb_load **link_to_load(const kb_load_table *loads, kb_key key) {
    kb_load **link = bucket_for(loads, key.hash);
    while (*link != NULL &&
           !((*link)->key.hash == key.hash && (*link)->key.bytes.size == key.bytes.size &&
             kb_bytes_match(key.bytes, (*link)->key.bytes.data))) {
        link = &(*link)->next;
    }
    return link;
}

static void file_load(const kb_load_table *loads, kb_load *load) {
    kb_load **bucket = bucket_for(loads, load->key.hash);
    load->next = *bucket;
    *bucket = load;
}

/* Takes empty buckets, and moves every load into them. */
static void use_buckets(kb_load_table *loads, kb_load **buckets, size_t count) {
    kb_load **old = loads->buckets;
    const size_t old_count = loads->bucket_count;
    loads->buckets = buckets;
    loads->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (kb_load *load; (load = old[i]) != NULL;) {
            old[i] = load->next;
            file_load(loads, load);
        }
    }
    if (old != &loads->only) {
        kapasite_release(loads->allocator, old, old_count * sizeof(kb_load *));
    }
}

/* Without the memory, the chains only grow longer. */
static void grow_buckets(kb_load_table *loads) {
    const size_t count = loads->bucket_count * BUCKET_GROWTH;
    kb_load **buckets = kapasite_allocate(loads->allocator, count * sizeof(kb_load *));
    if (buckets != NULL) {
        use_buckets(loads, memset(buckets, 0, count * sizeof(kb_load *)), count);
    }
}

void kb_loads_start(kb_load_table *loads, const kapasite_allocator *allocator,
                    size_t most_failure_bytes) {
    *loads = (kb_load_table){.allocator = allocator,
                             .most_failure_bytes = most_failure_bytes,
                             .bucket_count = 1,
                             .buckets = &loads->only};
}

void kb_loads_collect(const kb_load_table *loads, kb_load *load) {
    if (load->state == KB_LOAD_OVER && !load->has_owner && load->waiters == 0) {
        kapasite_event_end(&load->ended);
        kapasite_release(loads->allocator, load, size_of_load(load->key.bytes.size));
    }
}

static void unfile_load(kb_load_table *loads, kb_load *load) {
    *link_to_load(loads, load->key) = load->next;
    load->state = KB_LOAD_OVER;
    if (--loads->count == 0 && loads->bucket_count > 1) {
        use_buckets(loads, &loads->only, 1);
    }
}

static void stop_running(kb_load_table *loads, kb_load *load, uint64_t *outcomes) {
    ++*outcomes;
    loads->stats.running--;
    if (load->waiters != 0) {
        kapasite_event_announce(&load->ended);
    }
}

static void forget_failure(kb_load_table *loads, kb_load *load) {
    *(load->older != NULL ? &load->older->newer : &loads->oldest_failure) = load->newer;
    *(load->newer != NULL ? &load->newer->older : &loads->newest_failure) = load->older;
    loads->failure_bytes -= size_of_load(load->key.bytes.size);
    loads->stats.remembered--;
    unfile_load(loads, load);
    kb_loads_collect(loads, load);
}

static void remember_failure(kb_load_table *loads, kb_load *load) {
    const size_t size = size_of_load(load->key.bytes.size);
    while (loads->oldest_failure != NULL &&
           loads->failure_bytes + size > loads->most_failure_bytes) {
        forget_failure(loads, loads->oldest_failure);
    }
    load->state = KB_LOAD_REMEMBERED;
    load->older = loads->newest_failure;
    *(load->older != NULL ? &load->older->newer : &loads->oldest_failure) = load;
    loads->newest_failure = load;
    loads->failure_bytes += size;
    loads->stats.remembered++;
}

static void drop_load(kb_load_table *loads, kb_load *load) {
    if (load->state == KB_LOAD_REMEMBERED) {
        forget_failure(loads, load);
    } else {
        stop_running(loads, load, &loads->stats.overtaken);
        unfile_load(loads, load);
    }
}

kb_load *kb_loads_find(kb_load_table *loads, kb_key key, int64_t now) {
    kb_load *load = *link_to_load(loads, key);
    if (load != NULL && load->state == KB_LOAD_REMEMBERED && load->retry_at <= now) {
        forget_failure(loads, load);
        return NULL;
    }
    return load;
}

kb_load *kb_loads_begin(kb_load_table *loads, kb_cache *cache, kb_key key, int64_t now) {
    kb_load *load = kapasite_allocate(loads->allocator, size_of_load(key.bytes.size));
    if (load == NULL) {
        return NULL;
    }
    *load = (kb_load){
        .cache = cache,
        .key = {{memcpy(load + 1, key.bytes.data, key.bytes.size), key.bytes.size}, key.hash},
        .has_owner = true,
        .thread = kapasite_thread_id(),
        .began = now,
    };
    if (!kapasite_event_start(&load->ended)) {
        kapasite_release(loads->allocator, load, size_of_load(key.bytes.size));
        return NULL;
    }
    kb_loads_drop(loads, key);
    if (++loads->count > loads->bucket_count * LOADS_IN_BUCKET) {
        grow_buckets(loads);
    }
    file_load(loads, load);
    loads->stats.loads++;
    loads->stats.running++;
    return load;
}

void kb_loads_finish(kb_load_table *loads, kb_load *load, kb_pin *value) {
    load->value = value;
    stop_running(loads, load, &loads->stats.finished);
    unfile_load(loads, load);
}

void kb_loads_fail(kb_load_table *loads, kb_load *load, int64_t retry_at, int64_t now) {
    stop_running(loads, load, &loads->stats.failed);
    kb_loads_expire(loads, now);
    load->retry_at = retry_at;
    if (retry_at > now) {
        remember_failure(loads, load);
    } else {
        unfile_load(loads, load);
    }
}

void kb_loads_drop(kb_load_table *loads, kb_key key) {
    kb_load *load = *link_to_load(loads, key);
    if (load != NULL) {
        drop_load(loads, load);
    }
}

void kb_loads_drop_all(kb_load_table *loads) {
    for (size_t i = 0; loads->count != 0;) {
        if (loads->buckets[i] != NULL) {
            drop_load(loads, loads->buckets[i]);
        } else {
            i++;
        }
    }
}

void kb_loads_expire(kb_load_table *loads, int64_t now) {
    for (int i = 0; i < FAILURES_AT_ONCE && loads->oldest_failure != NULL &&
                    loads->oldest_failure->retry_at <= now;
         i++) {
        forget_failure(loads, loads->oldest_failure);
    }
}
