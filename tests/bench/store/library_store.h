/* kb_ttl_store, with the peers' interface. */
#ifndef KAPASITE_BENCH_LIBRARY_STORE_H
#define KAPASITE_BENCH_LIBRARY_STORE_H

#include <kapasite/ttl.h>

#include <cstdlib>
#include <string_view>

template <uint32_t flags> class library_store {
  public:
    library_store() {
        kb_ttl_config config{};
        config.struct_size = sizeof config;
        config.flags = flags;
        check(kb_ttl_store_create(&config, &store));
    }
    library_store(const library_store &) = delete;
    ~library_store() {
        kb_ttl_store_destroy(store);
    }
    void set_time(int64_t time) {
        check(kb_ttl_store_set_time(store, time));
    }
    void put(std::string_view key, std::string_view value, int64_t ttl) {
        check(kb_ttl_store_put(store, key.data(), key.size(), value.data(), value.size(), ttl));
    }
    const char *get(std::string_view key) {
        const void *value = nullptr;
        size_t size = 0;
        kb_ttl_store_get(store, key.data(), key.size(), &value, &size);
        return static_cast<const char *>(value);
    }
    /* Up to 16 keys. */
    void get_many(const std::string_view *keys, const char **values, size_t size) {
        kb_lookup lookups[16];
        for (size_t i = 0; i < size; i++) {
            lookups[i] = {keys[i].data(), keys[i].size(), nullptr, 0};
        }
        check(kb_ttl_store_get_many(store, lookups, size, sizeof *lookups));
        for (size_t i = 0; i < size; i++) {
            values[i] = static_cast<const char *>(lookups[i].value);
        }
    }
    void sweep() {
        check(kb_ttl_store_sweep(store, KB_TTL_NO_BUDGET));
    }
    kb_ttl_stats stats() const {
        kb_ttl_stats stats;
        check(kb_ttl_store_stats(store, &stats, sizeof stats));
        return stats;
    }
    uint64_t size() const {
        return stats().held_entries;
    }

  private:
    kb_ttl_store *store = nullptr;

    static void check(kapasite_status status) {
        if (status != KAPASITE_OK) {
            std::abort();
        }
    }
};

#endif
