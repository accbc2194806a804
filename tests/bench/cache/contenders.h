// Four caches behind one interface. Only ours keeps deadlines and reads a clock, and only ours and
// RocksDB's have a limit. The maps overwrite in place, and keep key and value in one block.
#ifndef KAPASITE_BENCH_CACHE_CONTENDERS_H
#define KAPASITE_BENCH_CACHE_CONTENDERS_H

#include <kapasite/kapasite.hpp>

#include <libcuckoo/cuckoohash_map.hh>
#include <rocksdb/cache.h>
#include <tbb/concurrent_hash_map.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>

using Text = std::string_view;

class Kapasite {
  public:
    static constexpr const char *name = "kb_cache";

    Kapasite() {
        auto config = kapasite::sized<kb_ttl_config>();
        config.max_bytes = uint64_t{1} << 30;
        cache_ = kapasite::cache::create(config).value();
    }
    void put(Text key, Text value) {
        cache_.put(key, value, std::chrono::minutes(10));
    }
    bool get(Text key, void *buffer, size_t capacity) {
        size_t size = 0;
        return kb_cache_get(cache_.c(), key.data(), key.size(), buffer, capacity, &size) ==
               KAPASITE_OK;
    }

  private:
    kapasite::cache cache_;
};

class HyperClock {
  public:
    static constexpr const char *name = "HyperClock";

    void put(Text key, Text value) {
        void *copy = std::malloc(value.size());
        std::memcpy(copy, value.data(), value.size());
        cache_->Insert(key, copy, value.size(), drop).PermitUncheckedError();
    }
    bool get(Text key, void *buffer, size_t size) {
        rocksdb::Cache::Handle *found = cache_->Lookup(key);
        if (found) {
            std::memcpy(buffer, cache_->Value(found), size);
            cache_->Release(found);
        }
        return found;
    }

  private:
    static void drop(const rocksdb::Slice &, void *value) {
        std::free(value);
    }

    // Its table never grows. This gives it the 2^21 slots that a million entries need.
    std::shared_ptr<rocksdb::Cache> cache_ =
        rocksdb::HyperClockCacheOptions(size_t{256} << 20, 128).MakeSharedCache();
};

struct TextHash {
    size_t operator()(Text key) const {
        return XXH3_64bits(key.data(), key.size());
    }
    static size_t hash(Text key) {
        return TextHash()(key);
    }
    static bool equal(Text one, Text other) {
        return one == other;
    }
};

// A value and then its key, which the map's own key points into.
using Block = std::unique_ptr<char[]>;

inline std::pair<Text, Block> entry_of(Text key, Text value) {
    Block block(new char[value.size() + key.size()]);
    value.copy(block.get(), value.size());
    key.copy(block.get() + value.size(), key.size());
    const Text kept(block.get() + value.size(), key.size());
    return {kept, std::move(block)};
}

class Tbb {
  public:
    static constexpr const char *name = "TBB";

    void put(Text key, Text value) {
        Map::accessor writer;
        if (map_.find(writer, key)) {
            value.copy(writer->second.get(), value.size());
        } else {
            map_.emplace(entry_of(key, value));
        }
    }
    bool get(Text key, void *buffer, size_t size) {
        Map::const_accessor reader;
        return map_.find(reader, key) && std::memcpy(buffer, reader->second.get(), size);
    }

  private:
    using Map = tbb::concurrent_hash_map<Text, Block, TextHash>;
    Map map_;
};

class Cuckoo {
  public:
    static constexpr const char *name = "libcuckoo";

    void put(Text key, Text value) {
        if (!map_.update_fn(key, [&](Block &block) { value.copy(block.get(), value.size()); })) {
            auto [kept, block] = entry_of(key, value);
            map_.insert(kept, std::move(block));
        }
    }
    bool get(Text key, void *buffer, size_t size) {
        return map_.find_fn(key,
                            [&](const Block &block) { std::memcpy(buffer, block.get(), size); });
    }

  private:
    libcuckoo::cuckoohash_map<Text, Block, TextHash> map_;
};

#endif
