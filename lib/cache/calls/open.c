/* Creating and joining a shared cache. Its file is a header, the state with its tables and shards,
 * and the arena.
 *
 * Whoever opens the file while no one else has it open is alone with it until they have joined.
 * They build the cache if it is not there, and otherwise check and restart it. */
#include "cache/arena.h"
#include "cache/balance.h"
#include "cache/handle.h"
#include "cache/recovery.h"
#include "ttl/config.h"

#include <errno.h>

#define FILE_MAGIC "\x89KAPSH\r\n"
#define MOST_SHARED_BYTES (UINT64_C(1) << 46)

enum {
    /* Raise this with any change to what the file holds, or to what its parts mean. */
    LAYOUT_REVISION = 2,
    BYTES_FOR_READER = 32 << 10,
    FEWEST_READERS = 32,
    MOST_READERS = 4096,
    /* The arena has this part more than the cap, for the ledger and for gaps. */
    SLACK_SHARE = 32,
    LEAST_SLACK = 64 << 10,
    MOST_TRIES = 2000,
    SAME_BOOT_MS = 60000,
};

/* It is written once, by the process that builds the cache. */
typedef struct file_description {
    /* Every layout starts with these three. */
    char magic[8];
    uint64_t layout, layout_inverted;

    kb_cache_settings settings;
    kb_secret secret;
    int64_t epoch; /* by the machine's own uptime */
    uint64_t bell_group;
    char boot_id[KAPASITE_BOOT_ID_SIZE];
} file_description;

typedef struct file_header {
    file_description description;
    uint64_t checksum;
    _Atomic uint64_t built; /* 0, and then the checksum again */
    _Atomic uint32_t last_member;
} file_header;

/* Where the parts lie, from the start of the file. */
typedef struct file_plan {
    kb_layout layout;
    size_t state, arena;
    uint64_t capacity, size;
    uint64_t fixed_bytes; /* what counts against the cap from the start */
} file_plan;

static uint64_t own_layout(void) {
    const uint32_t facts[] = {LAYOUT_REVISION,        sizeof(void *),   sizeof(file_header),
                              sizeof(kb_cache_state), sizeof(kb_shard), sizeof(kb_reader),
                              sizeof(kb_summary),     sizeof(kb_slab)};
    return XXH64(facts, sizeof facts, 0);
}

static uint64_t checksum_of(const file_header *header) {
    return XXH64(&header->description, sizeof header->description, 0) | 1;
}

static kapasite_fault read_shared_settings(kb_cache_settings *settings,
                                           const kb_cache_config *config) {
    memset(settings, 0, sizeof *settings);
    const kapasite_fault fault = kb_cache_settings_read(settings, config);
    kb_ttl_config *store = &settings->store;
    if (fault.text != NULL) {
        return fault;
    }
    if (store->max_bytes > kapasite_min(MOST_SHARED_BYTES, SIZE_MAX / 2)) {
        return kapasite_invalid("max_bytes: a shared cache needs one, of at most 64 TiB");
    }
    if (store->on_removal != NULL) {
        return kapasite_invalid("on_removal: a shared cache cannot have a listener");
    }
    if (store->allocator != NULL) {
        return kapasite_invalid("allocator: a shared cache has its own memory");
    }
    if (store->clock != NULL) {
        return kapasite_invalid("clock: a shared cache cannot have a clock callback");
    }
    if (store->rng != NULL) {
        return kapasite_invalid("rng: a shared cache cannot have a generator");
    }
    store->removal_context = store->clock_context = NULL;
    settings->homes = kb_shards_for_limits(
        kb_limits_of(store), (uint32_t)kapasite_min(settings->homes, KB_MOST_ARENA_OWNERS),
        settings->has_asked_for_shards);
    return KAPASITE_NO_FAULT;
}

const char *kb_cache_open_check(const kb_cache_config *config) {
    kb_cache_settings settings;
    return read_shared_settings(&settings, config).text;
}

static bool is_same_cache(const kb_ttl_config *one, const kb_ttl_config *other) {
    return one->max_entries == other->max_entries && one->max_bytes == other->max_bytes &&
           one->max_charged_bytes == other->max_charged_bytes && one->flags == other->flags &&
           one->expiry == other->expiry && one->entry_overhead == other->entry_overhead;
}

static file_plan plan_file(const kb_cache_settings *settings) {
    const uint64_t max_bytes = settings->store.max_bytes;
    const uint64_t readers =
        kapasite_min(kapasite_max(max_bytes / BYTES_FOR_READER, FEWEST_READERS), MOST_READERS);
    file_plan plan = {.layout = kb_layout_for(settings->homes, (uint32_t)readers),
                      .state = kb_whole_lines(sizeof(file_header))};
    const size_t end =
        plan.state + plan.layout.first_shard + settings->homes * kb_shard_size(true, true);
    plan.arena = (end + KB_UNIT - 1) / KB_UNIT * KB_UNIT;
    /* Counting every reader would leave little of a limit that is lowered far. */
    plan.fixed_bytes = plan.arena - (readers - FEWEST_READERS) * sizeof(kb_reader);
    plan.capacity =
        max_bytes - plan.fixed_bytes + kapasite_max(max_bytes / SLACK_SHARE, LEAST_SLACK);
    plan.size = plan.arena + kb_arena_size(plan.capacity);
    return plan;
}

static kapasite_status describe_new_cache(file_header *header, const kb_cache_settings *settings) {
    file_description *description = &header->description;
    memset(header, 0, sizeof *header);
    memcpy(description->magic, FILE_MAGIC, sizeof description->magic);
    description->layout = own_layout();
    description->layout_inverted = ~own_layout();
    memcpy(&description->settings, settings, sizeof *settings);
    description->epoch = kb_default_epoch() + kapasite_os_uptime_shift_ms();
    kapasite_boot_id(description->boot_id);
    if (!kb_choose_secret(&settings->store, &description->secret) ||
        !kapasite_os_entropy(&description->bell_group, sizeof description->bell_group)) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    description->bell_group |= 1;
    header->checksum = checksum_of(header);
    return KAPASITE_OK;
}

/* Where a boot has no name, the date on which it began will do. */
static bool is_of_this_boot(const file_description *description, bool is_in_use) {
    char boot_id[KAPASITE_BOOT_ID_SIZE];
    kapasite_boot_id(boot_id);
    if (boot_id[0] != 0 && description->boot_id[0] != 0) {
        return memcmp(boot_id, description->boot_id, sizeof boot_id) == 0;
    }
    const int64_t epoch = kb_default_epoch() + kapasite_os_uptime_shift_ms();
    return is_in_use ||
           (description->epoch > epoch - SAME_BOOT_MS && description->epoch < epoch + SAME_BOOT_MS);
}

/* KAPASITE_NOT_FOUND if the file is empty or half built, and KAPASITE_NOT_APPLIED if it is from an
 * earlier boot. */
static kapasite_status judge_header(const kapasite_shared_file *file, const file_header *header) {
    const file_description *description = &header->description;
    const uint64_t built = atomic_load(&header->built);
    if (file->size != 0 &&
        (memcmp(description->magic, FILE_MAGIC, sizeof description->magic) != 0 ||
         description->layout != ~description->layout_inverted)) {
        return KAPASITE_ERR_CORRUPT;
    }
    if (!file->is_private) {
        errno = EACCES;
        return KAPASITE_ERR_IO;
    }
    if (file->size == 0) {
        return KAPASITE_NOT_FOUND;
    }
    if (description->layout != own_layout()) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    if (file->size < sizeof *header || header->checksum != checksum_of(header) ||
        (built != 0 && built != header->checksum)) {
        return KAPASITE_ERR_CORRUPT;
    }
    if (built == 0) {
        return KAPASITE_NOT_FOUND;
    }
    if (!is_of_this_boot(description, !file->is_alone)) {
        return KAPASITE_NOT_APPLIED;
    }
    return file->size == plan_file(&description->settings).size ? KAPASITE_OK
                                                                : KAPASITE_ERR_CORRUPT;
}

static file_header *header_of(const kb_cache *cache) {
    return kb_follow(cache->file.mapping, 0);
}

/* If the child cannot become a member, it passes for its parent. Its locks still work, but no one
 * could tell that it had died. */
static void fork_shared_cache(void *context, kapasite_fork_step step) {
    kb_cache *cache = context;
    uint32_t member = 0;
    if (step != KAPASITE_IN_CHILD) {
        return;
    }
    const int cause = errno;
    if (kapasite_shared_file_rejoin(&cache->file, &header_of(cache)->last_member, &member) ==
        KAPASITE_OK) {
        cache->member = member;
    }
    kb_forget_threads(cache);
    errno = cause;
}

/* Until it has joined, the process is no one: so if it dies, its locks are known to be dead. */
static kb_cache *make_shared_handle(const kapasite_shared_file *file,
                                    const file_description *description, const file_plan *plan) {
    kb_cache *cache = kb_make_handle(&description->settings, sizeof(kb_arena));
    if (cache != NULL) {
        cache->member = KAPASITE_NO_ONE;
        cache->epoch = description->epoch - kapasite_os_uptime_shift_ms();
        cache->secret = description->secret;
        cache->fork_watcher.notify = fork_shared_cache;
        cache->reap = kb_reap_dead_members;
        cache->sharing = &kb_shared_cache;
        cache->arena = kb_follow(cache, sizeof *cache);
        *cache->arena = kb_arena_at(file->mapping + plan->arena, plan->capacity);
        cache->file = *file;
        cache->bell_group = description->bell_group;
        kb_attach_state(cache, kb_follow(file->mapping, plan->state), &plan->layout);
    }
    return cache;
}

/* What a restart keeps of the state, and would trust. */
static bool has_sound_state(const kb_cache *cache, const file_plan *plan) {
    const kb_cache_state *state = cache->state;
    const uint32_t shards = atomic_load(&state->shard_count),
                   metered = atomic_load(&state->metered);
    bool is_sound = cache->readers->count == plan->layout.reader_count &&
                    atomic_load(&cache->readers->next) == NULL &&
                    atomic_load(&state->fixed_bytes) == plan->fixed_bytes && shards != 0 &&
                    (shards & (shards - 1)) == 0 && shards <= kb_home_count(cache) &&
                    kb_limit_on(cache, KB_BYTES) <= cache->config.max_bytes &&
                    kb_limit_on(cache, KB_BYTES) >= KB_MIN_MAX_BYTES;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        const uint64_t limit = kb_limit_on(cache, resource);
        is_sound &= limit == KB_NO_LIMIT || (limit != 0 && (metered >> resource & 1));
    }
    for (uint32_t number = 0; number <= cache->home_mask; number++) {
        is_sound &= atomic_load(&cache->shards[number]) ==
                    plan->layout.first_shard + number * kb_shard_size(true, true);
    }
    return is_sound;
}

/* On success the handle has the file. */
static kapasite_status join_cache(kapasite_shared_file *file, const file_header *header,
                                  kb_cache **out) {
    const file_plan plan = plan_file(&header->description.settings);
    kapasite_status status = kapasite_shared_file_map(file);
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_cache *cache = make_shared_handle(file, &header->description, &plan);
    if (cache == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    if (atomic_load(&header->built) == 0) {
        kb_arena_reset_bounds(cache->arena);
        kb_start_state(cache, &plan.layout, kb_home_count(cache), plan.fixed_bytes);
        atomic_store(&header_of(cache)->built, header->checksum);
    } else if (!has_sound_state(cache, &plan) || (file->is_alone && !kb_cache_is_sound(cache))) {
        status = KAPASITE_ERR_CORRUPT;
    } else if (file->is_alone) {
        kb_restart_cache(cache);
    }
    if (status == KAPASITE_OK) {
        status = kapasite_shared_file_join(file, &header_of(cache)->last_member, &cache->member);
    }
    if (status != KAPASITE_OK) {
        kb_free_handle(cache);
        return status;
    }
    cache->file = *file;
    kapasite_forks_watch(&cache->fork_watcher);
    *out = cache;
    return KAPASITE_OK;
}

/* A failure leaves no memory in use, and no file that was not there. */
static kapasite_status build_cache(kapasite_shared_file *file, const char *path,
                                   const kb_cache_settings *settings, kb_cache **out) {
    file_header header;
    kapasite_status status = describe_new_cache(&header, settings);
    if (status == KAPASITE_OK) {
        status = kapasite_shared_file_reset(file, &header, sizeof header, plan_file(settings).size);
    }
    if (status == KAPASITE_OK) {
        status = join_cache(file, &header, out);
    }
    if (status != KAPASITE_OK && file->is_alone) {
        const int cause = errno;
        kapasite_shared_file_reset(file, "", 0, 0);
        if (file->is_new) {
            kapasite_shared_file_remove(path);
        }
        errno = cause;
    }
    return status;
}

/* KAPASITE_AGAIN if it is to be built, and others are about to find that out too. */
static kapasite_status open_cache_in(kapasite_shared_file *file, const char *path,
                                     const kb_cache_settings *wanted, kb_cache **out) {
    file_header header;
    kapasite_status status = kapasite_shared_file_read_head(file, &header, sizeof header);
    if (status == KAPASITE_OK) {
        status = judge_header(file, &header);
    }
    const kb_cache_settings *found = &header.description.settings;
    if (status == KAPASITE_OK) {
        return wanted == NULL || is_same_cache(&wanted->store, &found->store)
                   ? join_cache(file, &header, out)
                   : KAPASITE_ERR_INVALID;
    }
    if (status < 0 || (status == KAPASITE_NOT_FOUND && wanted == NULL)) {
        return status;
    }
    return file->is_alone ? build_cache(file, path, wanted != NULL ? wanted : found, out)
                          : KAPASITE_AGAIN;
}

static kapasite_status try_opening(const char *path, const kb_cache_settings *wanted,
                                   kb_cache **out) {
    kapasite_shared_file file;
    kapasite_forks_pause();
    kapasite_status status = kapasite_shared_file_open(&file, path, wanted != NULL);
    if (status == KAPASITE_OK) {
        status = open_cache_in(&file, path, wanted, out);
        if (status != KAPASITE_OK) {
            kapasite_shared_file_close(&file);
        }
    }
    kapasite_forks_resume();
    return status;
}

kapasite_status kb_cache_open(const char *path, const kb_cache_config *config, kb_cache **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_cache_settings settings;
    const bool may_create = config != NULL || path == NULL;
    kapasite_status status =
        may_create ? read_shared_settings(&settings, config).status : KAPASITE_OK;
    if (status != KAPASITE_OK) {
        return status;
    }
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        status = try_opening(path, may_create ? &settings : NULL, out);
        if (status != KAPASITE_AGAIN) {
            return status;
        }
        kapasite_thread_nap();
    }
    errno = EBUSY;
    return KAPASITE_ERR_IO;
}
