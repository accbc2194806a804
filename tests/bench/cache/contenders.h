// Five caches behind one interface. Only ours keeps deadlines and reads a clock, and only ours and
// RocksDB's have a limit. The maps keep key and value in one block, and those with locks overwrite
// in place. Only liburcu uses the number of entries that each is given.
#ifndef KAPASITE_BENCH_CACHE_CONTENDERS_H
#define KAPASITE_BENCH_CACHE_CONTENDERS_H

#include <kapasite/kapasite.hpp>

#include <libcuckoo/cuckoohash_map.hh>
#include <rocksdb/cache.h>
#include <tbb/concurrent_hash_map.h>

#define _LGPL_SOURCE // NOLINT(bugprone-reserved-identifier): for its inline reads
#include <urcu.h>
#include <urcu/rculfhash.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cmath>
#include <cstring>

using Text = std::string_view;

class Kapasite {
  public:
    static constexpr const char *name = "kb_cache";

    explicit Kapasite(size_t) {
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

    explicit HyperClock(size_t) {
    }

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

    explicit Tbb(size_t) {
    }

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

    explicit Cuckoo(size_t) {
    }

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

// A thread that uses liburcu must be registered with it.
struct RcuThread {
    RcuThread() {
        rcu_register_thread();
    }
    ~RcuThread() {
        rcu_unregister_thread();
    }
};

// Its table is sized in advance, and lasts until the program ends.
class Urcu {
  public:
    static constexpr const char *name = "liburcu";

    explicit Urcu(size_t entries)
        : table_(cds_lfht_new(size_t{4} << std::ilogb(double(entries)), 1, 0, 0, nullptr)) {
    }
    void put(Text key, Text value) {
        Node *node =
            new (operator new(sizeof(Node) + key.size() + value.size())) Node{{}, {}, key.size()};
        key.copy(node->bytes(), key.size());
        value.copy(node->bytes() + key.size(), value.size());
        rcu_read_lock();
        cds_lfht_node *old =
            cds_lfht_add_replace(table_, TextHash()(key), has_key, &key, &node->link);
        rcu_read_unlock();
        if (old) {
            call_rcu(&reinterpret_cast<Node *>(old)->waiting, drop);
        }
    }
    bool get(Text key, void *buffer, size_t size) {
        cds_lfht_iter found{};
        rcu_read_lock();
        cds_lfht_lookup(table_, TextHash()(key), has_key, &key, &found);
        if (found.node) {
            std::memcpy(buffer, reinterpret_cast<Node *>(found.node)->bytes() + key.size(), size);
        }
        rcu_read_unlock();
        return found.node;
    }

  private:
    struct Node {
        cds_lfht_node link;
        rcu_head waiting;
        size_t key_size;
        char *bytes() {
            return reinterpret_cast<char *>(this + 1);
        }
    };

    static int has_key(cds_lfht_node *link, const void *key) {
        Node *node = reinterpret_cast<Node *>(link);
        return Text(node->bytes(), node->key_size) == *static_cast<const Text *>(key);
    }
    static void drop(rcu_head *waiting) {
        operator delete(reinterpret_cast<char *>(waiting) - offsetof(Node, waiting));
    }

    cds_lfht *table_;
};

#endif
