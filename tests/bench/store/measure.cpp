/* Measures one store once, in a process of its own, so that none inherits another's heap.
 * Usage: measure STORE JOB ENTRIES. Each line of output is "name figure proof", where the proof is
 * a sum over the results that must be the same for every store. It waits for a line of input, or
 * the input's end, before each figure, so that several stores can take turns. */
#include "library_store.h"
#include "peers.h"

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <string>

namespace {

constexpr size_t block_size = 256, batch_size = 16;
constexpr uint64_t least_operations = 2000000;

/* Read at run time, so that no store is compiled for these sizes. */
volatile size_t key_size = 16, value_size = 24;

uint64_t mix(uint64_t bits) {
    bits = (bits + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 29)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 32);
}

uint64_t below(uint64_t draw, uint64_t bound) {
    return static_cast<uint64_t>((static_cast<unsigned __int128>(mix(draw)) * bound) >> 64);
}

/* 60, 300 or 1800 s, for 30, 50 and 20% of keys, plus up to a tenth. */
int64_t ttl_for(uint64_t draw) {
    const uint64_t kind = below(draw * 2, 10);
    const uint64_t ttl = kind < 3 ? 60000 : kind < 8 ? 300000 : 1800000;
    return static_cast<int64_t>(ttl + below(draw * 2 + 1, ttl / 10));
}

struct request {
    uint64_t key_words[2], value_words[3];
    int64_t ttl;
    bytes key, value;

    void prepare(uint64_t number, uint64_t draw) {
        key_words[0] = 0x3a6e6f6973736573; /* "session:" */
        key_words[1] = value_words[0] = value_words[1] = value_words[2] = number;
        ttl = ttl_for(draw);
        key = {reinterpret_cast<const char *>(key_words), key_size};
        value = {reinterpret_cast<const char *>(value_words), value_size};
    }
};

/* The first word alone. Reading more adds a wait that both sides share, and so evens them out. */
uint64_t read_value(const char *value) {
    if (value == nullptr) {
        return 0;
    }
    uint64_t first = 0;
    std::memcpy(&first, value, sizeof first);
    return 1 + first;
}

double now_ns() {
    const auto time = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::nano>(time).count();
}

double resident_bytes() {
    std::ifstream status("/proc/self/smaps_rollup");
    std::string word;
    double kib = 0;
    while (status >> word && word != "Anonymous:") {
    }
    status >> kib;
    return kib * 1024;
}

void wait_for_turn() {
    std::fflush(stdout);
    std::getchar();
}

void report(const char *name, double figure, uint64_t proof) {
    std::printf("%s %.3f %" PRIu64 "\n", name, figure, proof);
    wait_for_turn();
}

/* Nanoseconds for each of `count` requests. They are prepared a block ahead, outside the timing. */
template <class Pick, class Run> double time_blocks(uint64_t count, Pick pick, Run run) {
    request block[block_size];
    double total = 0;
    for (uint64_t done = 0; done < count; done += block_size) {
        const size_t size = std::min<uint64_t>(block_size, count - done);
        for (size_t i = 0; i < size; i++) {
            pick(block[i], done + i);
        }
        const double start = now_ns();
        run(block, size);
        total += now_ns() - start;
    }
    return total / static_cast<double>(count);
}

template <class Store, class Pick> double time_puts(Store &store, uint64_t count, Pick pick) {
    return time_blocks(count, pick, [&](const request *block, size_t size) {
        for (size_t i = 0; i < size; i++) {
            store.put(block[i].key, block[i].value, block[i].ttl);
        }
    });
}

template <class Store> double fill(Store &store, uint64_t entries) {
    return time_puts(store, entries, [](request &next, uint64_t i) { next.prepare(i, i); });
}

template <class Store>
void measure_gets(Store &store, const char *name, uint64_t first, uint64_t entries) {
    uint64_t proof = 0;
    const auto pick = [&](request &next, uint64_t i) {
        next.prepare(first + below(i, entries), 0);
    };
    const double time = time_blocks(least_operations, pick, [&](const request *block, size_t size) {
        uint64_t sum = 0;
        for (size_t i = 0; i < size; i++) {
            sum += read_value(store.get(block[i].key));
        }
        proof += sum;
    });
    report(name, time, proof);
}

template <class Store> void measure_batches(Store &store, uint64_t entries) {
    uint64_t proof = 0;
    const auto pick = [&](request &next, uint64_t i) { next.prepare(below(~i, entries), 0); };
    const double time = time_blocks(least_operations, pick, [&](const request *block, size_t size) {
        for (const request *batch = block; batch < block + size; batch += batch_size) {
            bytes keys[batch_size];
            const char *values[batch_size];
            std::transform(batch, batch + batch_size, keys, [](const request &r) { return r.key; });
            store.get_many(keys, values, batch_size);
            for (const char *value : values) {
                proof += read_value(value);
            }
        }
    });
    report("hit16", time, proof);
}

template <class Store> void measure_reads_and_overwrites(Store &store, uint64_t entries) {
    measure_gets(store, "hit", 0, entries);
    measure_batches(store, entries);
    measure_gets(store, "miss", entries, UINT32_MAX);
    const double time = time_puts(store, least_operations / 2, [&](request &next, uint64_t i) {
        next.prepare(below(i + entries, entries), i + entries);
    });
    report("overwrite", time, store.size());
}

/* Small stores are filled and emptied many times over, so that there is enough to time. */
template <class Store> void measure_operations(uint64_t entries) {
    const uint64_t repeats = std::max<uint64_t>(1, least_operations / 4 / entries);
    double inserting = 0, reclaiming = 0;
    uint64_t proof = 0;
    for (uint64_t repeat = 0; repeat < repeats; repeat++) {
        const double resident = resident_bytes();
        Store store;
        inserting += fill(store, entries);
        if (repeat == 0) {
            report("bytes", (resident_bytes() - resident) / static_cast<double>(entries), entries);
            measure_reads_and_overwrites(store, entries);
        }
        const double start = now_ns();
        for (const int64_t time : {70000, 340000, 2000000}) { /* past each class of TTL */
            store.set_time(time);
            store.sweep();
            proof += store.size();
        }
        reclaiming += (now_ns() - start) / static_cast<double>(entries);
    }
    report("insert", inserting / static_cast<double>(repeats), entries);
    report("reclaim", reclaiming / static_cast<double>(repeats), proof);
}

/* A tick has 20 inserts, 60 gets and a sweep, and lasts as long as keeps `entries` alive. */
template <class Store> void measure_churn(uint64_t entries) {
    constexpr uint64_t puts = 20, gets = 60, hot = 2000, mean_ttl = 554400, longest_ttl = 1980000;
    const uint64_t tick = std::max<uint64_t>(1, puts * mean_ttl / entries);
    const uint64_t warm_ticks = longest_ttl / tick, ticks = least_operations / (puts + gets);
    Store store;
    request block[puts + gets];
    uint64_t keys = 0, proof = 0;
    double total = 0;
    for (uint64_t turn = 0; turn < warm_ticks + ticks; turn++) {
        const size_t size = turn < warm_ticks ? puts : puts + gets;
        for (size_t i = 0; i < puts; i++, keys++) {
            block[i].prepare(keys, keys);
        }
        for (size_t i = puts; i < size; i++) {
            const uint64_t draw = 2 * (turn * size + i);
            const uint64_t window = below(draw, 10) < 7 ? std::min(hot, keys) : keys;
            block[i].prepare(keys - 1 - below(draw + 1, window), 0);
        }
        const double start = now_ns();
        store.set_time(static_cast<int64_t>(turn * tick));
        for (size_t i = 0; i < puts; i++) {
            store.put(block[i].key, block[i].value, block[i].ttl);
        }
        for (size_t i = puts; i < size; i++) {
            proof += read_value(store.get(block[i].key));
        }
        store.sweep();
        total += turn < warm_ticks ? 0 : now_ns() - start;
    }
    report("churn", total / static_cast<double>(ticks * (puts + gets)), proof + store.size());
}

/* Each call's least time of three runs, which leaves out the machine's own pauses. */
template <class Store> void measure_worst_insert(uint64_t entries) {
    std::vector<double> least(entries, 1e18);
    for (int run = 0; run < 3; run++) {
        Store store;
        for (uint64_t i = 0; i < entries; i++) {
            request next;
            next.prepare(i, i);
            const double start = now_ns();
            store.put(next.key, next.value, next.ttl);
            least[i] = std::min(least[i], now_ns() - start);
        }
    }
    report("worst", *std::max_element(least.begin(), least.end()), entries);
}

template <class Store> void measure_memory(uint64_t entries) {
    const double resident = resident_bytes();
    Store store;
    fill(store, entries);
    report("bytes", (resident_bytes() - resident) / static_cast<double>(entries), store.size());
}

/* Bytes taken from the allocator for each survivor, once a random 90% have been swept. */
void measure_survivors(uint64_t entries) {
    library_store<KB_TTL_MANUAL_CLOCK> store;
    time_puts(store, entries, [](request &next, uint64_t i) {
        next.prepare(i, i);
        next.ttl = below(~i, 10) == 0 ? 1800000 : 60000;
    });
    store.set_time(60000);
    store.sweep();
    report("survivor",
           static_cast<double>(store.stats().allocated_bytes) / static_cast<double>(store.size()),
           entries);
}

void measure_default_clock(uint64_t entries) {
    library_store<0> store;
    report("insert", fill(store, entries), entries);
    measure_reads_and_overwrites(store, entries);
}

template <class Store> void measure(const std::string &job, uint64_t entries) {
    if (job == "operations") {
        measure_operations<Store>(entries);
    } else if (job == "churn") {
        measure_churn<Store>(entries);
    } else if (job == "worst") {
        measure_worst_insert<Store>(entries);
    } else {
        measure_memory<Store>(entries);
    }
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 4) {
        std::fputs("usage: measure STORE JOB ENTRIES\n", stderr);
        return 2;
    }
    const std::string store = argv[1], job = argv[2];
    const uint64_t entries = std::strtoull(argv[3], nullptr, 10);
    wait_for_turn();
    if (job == "survivors") {
        measure_survivors(entries);
    } else if (store == "default-clock") {
        measure_default_clock(entries);
    } else if (store == "kapasite" || store == "static") {
        measure<library_store<KB_TTL_MANUAL_CLOCK>>(job, entries);
    } else if (store == "boost") {
        measure<hand_made_store<boost_table>>(job, entries);
    } else if (store == "glib") {
        measure<hand_made_store<glib_table>>(job, entries);
    } else {
        measure<hand_made_store<uthash_table>>(job, entries);
    }
}
