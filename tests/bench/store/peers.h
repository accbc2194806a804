/* The stores that C and C++ programmers build by hand: a hash table of malloc'd nodes, plus an
 * indexed binary heap of deadlines. All of it is inlined into the benchmark. */
#ifndef KAPASITE_BENCH_PEERS_H
#define KAPASITE_BENCH_PEERS_H

#include <boost/unordered/unordered_flat_set.hpp>
#include <glib.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

using bytes = std::string_view;

/* Two 128-bit multiply-folds over a key's first and last 8 bytes: as fast as a fair hash gets. */
inline uint64_t hash_key(bytes key) {
    const auto fold = [](uint64_t a, uint64_t b) {
        const unsigned __int128 product = static_cast<unsigned __int128>(a) * b;
        return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    };
    uint64_t first = 0, last = 0;
    std::memcpy(&first, key.data(), 8);
    std::memcpy(&last, key.data() + key.size() - 8, 8);
    return fold(fold(first ^ 0xa0761d6478bd642f, last ^ 0xe7037ed1a0b428db),
                key.size() ^ 0x8ebc6af09c88c6e3);
}

#define HASH_FUNCTION(key, size, hash)                                                             \
    ((hash) = static_cast<unsigned>(hash_key({reinterpret_cast<const char *>(key), (size)})))
#include <uthash.h>

/* Followed in memory by its key and its value. */
struct node {
    int64_t deadline;
    uint32_t heap_position;
    uint16_t key_size, value_size;

    bytes key() const {
        return {reinterpret_cast<const char *>(this + 1), key_size};
    }
    char *value() {
        return reinterpret_cast<char *>(this + 1) + key_size;
    }
};

class deadline_heap {
  public:
    node *due(int64_t now) const {
        return !items.empty() && items[0].deadline <= now ? items[0].entry : nullptr;
    }
    void push(node *entry) {
        items.emplace_back();
        settle(items.size() - 1, {entry->deadline, entry});
    }
    void update(node *entry) {
        settle(entry->heap_position, {entry->deadline, entry});
    }
    void erase(const node *entry) {
        const item last = items.back();
        items.pop_back();
        if (last.entry != entry) {
            settle(entry->heap_position, last);
        }
    }
    template <class Visit> void for_each(Visit visit) const {
        for (const item &each : items) {
            visit(each.entry);
        }
    }

  private:
    /* The deadline is repeated here, so that comparing touches no node. */
    struct item {
        int64_t deadline;
        node *entry;
    };
    std::vector<item> items;

    void place(size_t at, item moved) {
        items[at] = moved;
        moved.entry->heap_position = static_cast<uint32_t>(at);
    }
    void settle(size_t at, item moved) {
        for (; at > 0 && items[(at - 1) / 2].deadline > moved.deadline; at = (at - 1) / 2) {
            place(at, items[(at - 1) / 2]);
        }
        for (size_t child = 2 * at + 1; child < items.size(); at = child, child = 2 * at + 1) {
            child += child + 1 < items.size() && items[child + 1].deadline < items[child].deadline;
            if (items[child].deadline >= moved.deadline) {
                break;
            }
            place(at, items[child]);
        }
        place(at, moved);
    }
};

class boost_table {
  public:
    static constexpr size_t prefix = 0;
    node *find(bytes key) const {
        const auto found = set.find(key);
        return found != set.end() ? *found : nullptr;
    }
    void insert(node *entry) {
        set.insert(entry);
    }
    void erase(node *entry) {
        set.erase(entry);
    }
    void clear() {
        set.clear();
    }

  private:
    static bytes key_of(bytes key) {
        return key;
    }
    static bytes key_of(const node *entry) {
        return entry->key();
    }
    struct hash {
        using is_transparent = void;
        using is_avalanching = void;
        template <class Key> size_t operator()(const Key &key) const {
            return hash_key(key_of(key));
        }
    };
    struct equal {
        using is_transparent = void;
        template <class A, class B> bool operator()(const A &a, const B &b) const {
            return key_of(a) == key_of(b);
        }
    };
    boost::unordered_flat_set<node *, hash, equal> set;
};

class glib_table {
  public:
    static constexpr size_t prefix = 0;
    glib_table() = default;
    glib_table(const glib_table &) = delete;
    ~glib_table() {
        g_hash_table_destroy(table);
    }
    node *find(bytes key) const {
        struct {
            node header;
            char key[64];
        } probe;
        probe.header.key_size = static_cast<uint16_t>(key.copy(probe.key, sizeof probe.key));
        return static_cast<node *>(g_hash_table_lookup(table, &probe));
    }
    void insert(node *entry) {
        g_hash_table_add(table, entry);
    }
    void erase(node *entry) {
        g_hash_table_remove(table, entry);
    }
    void clear() {
        g_hash_table_remove_all(table);
    }

  private:
    static guint hash(gconstpointer entry) {
        return static_cast<guint>(hash_key(static_cast<const node *>(entry)->key()));
    }
    static gboolean equal(gconstpointer a, gconstpointer b) {
        return static_cast<const node *>(a)->key() == static_cast<const node *>(b)->key();
    }
    GHashTable *table = g_hash_table_new(hash, equal);
};

/* uthash is intrusive: its handle lies just before the node. */
class uthash_table {
    struct link {
        UT_hash_handle hh;
    };
    link *head = nullptr;

  public:
    static constexpr size_t prefix = sizeof(link);
    node *find(bytes key) const {
        link *found = nullptr;
        HASH_FIND(hh, head, key.data(), key.size(), found);
        return found != nullptr ? reinterpret_cast<node *>(found + 1) : nullptr;
    }
    void insert(node *entry) {
        link *added = reinterpret_cast<link *>(entry) - 1;
        HASH_ADD_KEYPTR(hh, head, entry->key().data(), entry->key_size, added);
    }
    void erase(node *entry) {
        link *removed = reinterpret_cast<link *>(entry) - 1;
        if (head != nullptr) {
            HASH_DEL(head, removed);
        }
    }
    void clear() {
        HASH_CLEAR(hh, head);
    }
};

template <class Table> class hand_made_store {
  public:
    hand_made_store() = default;
    hand_made_store(const hand_made_store &) = delete;
    ~hand_made_store() {
        table.clear();
        heap.for_each(release);
    }
    void set_time(int64_t time) {
        now = time;
    }
    void put(bytes key, bytes value, int64_t ttl) {
        node *entry = table.find(key);
        if (entry != nullptr && entry->value_size == value.size()) {
            value.copy(entry->value(), value.size());
            entry->deadline = now + ttl;
            heap.update(entry);
            return;
        }
        if (entry != nullptr) {
            remove(entry);
        }
        entry = make_node(key, value, now + ttl);
        table.insert(entry);
        heap.push(entry);
        count++;
    }
    const char *get(bytes key) {
        node *entry = table.find(key);
        if (entry != nullptr && entry->deadline <= now) {
            remove(entry);
            return nullptr;
        }
        return entry != nullptr ? entry->value() : nullptr;
    }
    void get_many(const bytes *keys, const char **values, size_t size) {
        for (size_t i = 0; i < size; i++) {
            values[i] = get(keys[i]);
        }
    }
    void sweep() {
        while (node *entry = heap.due(now)) {
            remove(entry);
        }
    }
    uint64_t size() const {
        return count;
    }

  private:
    Table table;
    deadline_heap heap;
    int64_t now = 0;
    uint64_t count = 0;

    static node *make_node(bytes key, bytes value, int64_t deadline) {
        void *block = std::malloc(Table::prefix + sizeof(node) + key.size() + value.size());
        node *entry = new (static_cast<char *>(block) + Table::prefix) node{
            deadline, 0, static_cast<uint16_t>(key.size()), static_cast<uint16_t>(value.size())};
        key.copy(reinterpret_cast<char *>(entry + 1), key.size());
        value.copy(entry->value(), value.size());
        return entry;
    }
    static void release(node *entry) {
        std::free(reinterpret_cast<char *>(entry) - Table::prefix);
    }
    void remove(node *entry) {
        heap.erase(entry);
        table.erase(entry);
        release(entry);
        count--;
    }
};

#endif
