// Gets and overwrites on one to a million entries, each a 16-byte key and a 24-byte value. A shared
// machine's speed drifts, so the contenders take turns, and a ratio is the median over rounds.
#include "contenders.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <functional>
#include <numeric>
#include <random>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

namespace {

using Clock = std::chrono::steady_clock;

constexpr uint32_t most_keys = 1000000, calls = 1200000, timed_calls = 400000;
constexpr size_t rounds = 5;
// Read at run time, so that no inlined peer is compiled for these sizes alone.
volatile size_t key_size = 16, value_size = 24;

struct Row {
    uint32_t keys, threads;
    double read_share, skew;
};

constexpr Row rows[] = {{1, 1, 1, 0},
                        {1, 2, 1, 0},
                        {10000, 1, 0.95, 0.99},
                        {10000, 2, 0.95, 0.99},
                        {most_keys, 1, 0.95, 0.99},
                        {most_keys, 2, 0.95, 0.99},
                        {most_keys, 2, 0.5, 0.99},
                        {most_keys, 2, 0.95, 0},
                        {most_keys, 8, 0.95, 0.99}};

struct Call {
    uint32_t number : 31, is_put : 1;
};

// Two words of key, then three of value.
using Entry = std::array<uint64_t, 5>;

Entry entry_numbered(uint64_t number) {
    return {number * 0xd6e8feb86659fd93, ~number, number, 0, number};
}

std::vector<Call> draw_calls(const Row &row) {
    const uint32_t keys = row.keys;
    std::mt19937_64 random(1);
    std::vector<uint32_t> number_of_rank(keys);
    std::iota(number_of_rank.begin(), number_of_rank.end(), 0);
    std::shuffle(number_of_rank.begin(), number_of_rank.end(), random);
    std::discrete_distribution<uint32_t> rank(
        keys, 0.5, keys + 0.5, [&](double place) { return std::pow(place, -row.skew); });
    std::bernoulli_distribution is_read(row.read_share);
    std::vector<Call> drawn(calls);
    for (Call &call : drawn) {
        call = {number_of_rank[rank(random)], !is_read(random)};
    }
    return drawn;
}

// Entries are made a batch ahead, so that no call waits for the stores that made its key.
// `around(index, call)` makes each call.
template <class Cache, class Around>
void make_calls(Cache &cache, const Call *drawn, size_t from, size_t to, Around around) {
    const size_t key_bytes = key_size, value_bytes = value_size;
    std::array<Entry, 200> batch;
    std::array<uint64_t, 3> found{};
    for (size_t at = from; at < to; at += batch.size()) {
        for (size_t i = 0; i < batch.size(); i++) {
            batch[i] = entry_numbered(drawn[at + i].number);
        }
        for (size_t i = 0; i < batch.size(); i++) {
            around(at + i, [&] {
                const char *bytes = reinterpret_cast<const char *>(batch[i].data());
                if (drawn[at + i].is_put) {
                    cache.put({bytes, key_bytes}, {bytes + key_bytes, value_bytes});
                } else if (!cache.get({bytes, key_bytes}, found.data(), value_bytes) ||
                           found[2] != batch[i][4]) {
                    std::fprintf(stderr, "%s lost a value\n", Cache::name);
                    std::_Exit(1);
                }
            });
        }
    }
}

constexpr auto plainly = [](size_t, auto call) { call(); };

template <class Cache> void fill(Cache &cache, uint32_t keys) {
    const RcuThread registered;
    std::vector<Call> puts(200);
    for (uint32_t first = 0; first < keys; first += 200) {
        for (uint32_t i = 0; i < 200; i++) {
            puts[i] = {(first + i) % keys, true};
        }
        make_calls(cache, puts.data(), 0, puts.size(), plainly);
    }
}

template <class Cache, class Around>
double seconds_for(Cache &cache, const Call *drawn, size_t count, size_t threads, int passes,
                   Around around) {
    std::vector<std::thread> crew;
    crew.reserve(threads);
    const Clock::time_point start = Clock::now();
    for (size_t i = 0; i < threads; i++) {
        crew.emplace_back([&, i] {
            const RcuThread registered;
            for (int pass = 0; pass < passes; pass++) {
                make_calls(cache, drawn, count / threads * i, count / threads * (i + 1), around);
            }
        });
    }
    for (std::thread &thread : crew) {
        thread.join();
    }
    return std::chrono::duration<double>(Clock::now() - start).count();
}

template <class Number> Number quantile(std::vector<Number> values, double share) {
    const auto place = values.begin() + std::lround(share * double(values.size() - 1));
    std::nth_element(values.begin(), place, values.end());
    return *place;
}

struct Contender {
    const char *name;
    std::function<double(const Call *, size_t threads)> millions_a_second, slow_call_ns;
};

template <class Cache> Contender enter(uint32_t keys) {
    const auto cache = std::make_shared<Cache>(keys);
    fill(*cache, keys);
    const int passes = keys < most_keys ? 4 : 1; // so that a turn is not too short to time
    const auto speed = [cache, passes](const Call *drawn, size_t threads) {
        return passes * (calls / seconds_for(*cache, drawn, calls, threads, passes, plainly)) / 1e6;
    };
    const auto slow_call = [cache](const Call *drawn, size_t threads) {
        std::vector<float> times(timed_calls);
        seconds_for(*cache, drawn, timed_calls, threads, 1, [&](size_t index, auto call) {
            const Clock::time_point start = Clock::now();
            call();
            times[index] = std::chrono::duration<float, std::nano>(Clock::now() - start).count();
        });
        return double(quantile(times, 0.999));
    };
    return {Cache::name, speed, slow_call};
}

double resident_bytes() {
    double total = 0, resident = 0, from_files = 0;
    std::ifstream("/proc/self/statm") >> total >> resident >> from_files;
    return (resident - from_files) * double(sysconf(_SC_PAGESIZE));
}

// In a process of its own, so that no contender reuses what another has freed.
template <class Cache> void print_memory() {
    std::fflush(stdout);
    if (fork() == 0) {
        const double before = resident_bytes();
        Cache cache(most_keys);
        const double empty = resident_bytes() - before;
        fill(cache, most_keys);
        std::printf("%-12s%15.1f%14.0f\n", Cache::name, (resident_bytes() - before) / most_keys,
                    empty / 1024);
        std::fflush(stdout);
        std::_Exit(0);
    }
    int status = 0;
    if (wait(&status) < 0 || status != 0) {
        std::_Exit(1);
    }
}

template <class... Caches> void print_heading(const char *title, const char *last) {
    std::printf("\n%s\n%-26s", title, "keys, threads, reads");
    (std::printf("%12s", Caches::name), ...);
    std::printf("%s\n", last);
}

void print_label(const Row &row) {
    std::printf("%7u, %u, %3.0f%%, %-8s", row.keys, row.threads, row.read_share * 100,
                row.skew > 0 ? "Zipf" : "flat");
}

void print_speeds(const Row &row, const Call *drawn, const std::vector<Contender> &all) {
    std::vector<std::vector<double>> speeds(all.size());
    std::vector<double> over_rocksdb(rounds), over_best(rounds, INFINITY);
    for (size_t round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < all.size(); turn++) {
            const size_t who = round % 2 ? all.size() - 1 - turn : turn;
            speeds[who].push_back(all[who].millions_a_second(drawn, row.threads));
        }
        over_rocksdb[round] = speeds[0].back() / speeds[1].back();
        for (size_t who = 1; who < all.size(); who++) {
            over_best[round] = std::min(over_best[round], speeds[0].back() / speeds[who].back());
        }
    }
    print_label(row);
    for (const std::vector<double> &of_one : speeds) {
        std::printf("%12.1f", quantile(of_one, 0.5));
    }
    for (const std::vector<double> &ratios : {over_rocksdb, over_best}) {
        std::printf("%7.2f (%.2f to %.2f)", quantile(ratios, 0.5), quantile(ratios, 0),
                    quantile(ratios, 1));
    }
    std::printf("\n");
}

template <class... Caches> void compare() {
    std::printf("Resident memory\n%27s%14s\n", "bytes an entry", "KiB if empty");
    (print_memory<Caches>(), ...);
    const kb_ttl_stats empty = kapasite::cache::create()->stats().value();
    std::printf("An empty default kb_cache allocates %.0f KiB.\n",
                double(empty.allocated_bytes) / 1024);

    std::vector<Contender> all;
    uint32_t keys = 0;
    print_heading<Caches...>("Million calls a second",
                             "        over HyperClock    over the best peer");
    for (const Row &row : rows) {
        if (row.keys != keys) {
            keys = row.keys;
            all = {enter<Caches>(keys)...};
        }
        print_speeds(row, draw_calls(row).data(), all);
    }
    print_heading<Caches...>("99.9th percentile of a call, in ns, with one reading of the clock",
                             "");
    for (const Row &row : rows) {
        if (row.keys == keys) {
            const std::vector<Call> drawn = draw_calls(row);
            print_label(row);
            for (const Contender &contender : all) {
                std::printf("%12.0f", contender.slow_call_ns(drawn.data(), row.threads));
            }
            std::printf("\n");
        }
    }
}

} // namespace

int main() { // NOLINT(bugprone-exception-escape): that fails the run
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    compare<Kapasite, HyperClock, Tbb, Cuckoo, Urcu>();
}
