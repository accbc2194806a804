// kapasite.hpp, built once with exceptions and once without.
#include <kapasite/kapasite.hpp>

#include <atomic>
#include <cstdio>
#include <map>
#include <thread>

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(...) require(static_cast<bool>(__VA_ARGS__), __LINE__, #__VA_ARGS__)

namespace {

using namespace std::chrono_literals;
using kapasite::ticks;

void require(bool holds, int line, const char *text) {
    if (!holds) {
        std::fprintf(stderr, "%s:%d: %s\n", __FILE__, line, text);
        std::abort();
    }
}

std::atomic<long> open_blocks;

const kapasite_allocator counted = {
    [](void *, size_t size) { return ++open_blocks, std::malloc(size); },
    [](void *, void *block, size_t) { --open_blocks, std::free(block); }, nullptr};

kb_ttl_config on_a_manual_clock() {
    auto config = kapasite::sized<kb_ttl_config>();
    config.flags = KB_TTL_MANUAL_CLOCK;
    config.allocator = &counted;
    return config;
}

kapasite::cache new_cache() {
    return kapasite::cache::create(on_a_manual_clock(), 4).value();
}

static_assert(ticks(30s).count == 30000 && ticks(1ns).count == 1 && ticks(1.5s).count == 1500);
static_assert(ticks(std::chrono::hours::max()).count == KB_TTL_FOREVER);
static_assert(ticks(std::chrono::hours::min()).count < 0);
static_assert(!std::is_convertible_v<int, ticks>, "a bare number has no unit");
static_assert(!std::is_copy_constructible_v<kapasite::pin> &&
              std::is_nothrow_move_constructible_v<kapasite::cache>);

void a_store_keeps_any_bytes_until_their_deadline() {
    auto store = kapasite::store::create(on_a_manual_clock()).value();
    const std::string_view key("a\0b", 3);
    REQUIRE(store.put(key, "one", 2s) == KAPASITE_OK);
    REQUIRE(store.put({}, {}, kapasite::forever) == KAPASITE_OK);
    REQUIRE(store.put("late", "", 0s) == KAPASITE_ERR_INVALID);
    REQUIRE(store.get("a").status() == KAPASITE_NOT_FOUND);
    kb_ttl_store_set_time(store.c(), 1999);
    REQUIRE(*store.get(key) == "one");
    REQUIRE(store.set_ttl(key, 1h, KB_IF_EARLIER) == KAPASITE_NOT_APPLIED);
    kb_ttl_store_set_time(store.c(), 2000);
    REQUIRE(store.sweep() == KAPASITE_OK && store.stats()->expired_by_sweep == 1);

    kapasite::store moved = std::move(store);
    REQUIRE(moved.remove("") == KAPASITE_OK);
    REQUIRE(kapasite::store().put("k", "v", 1s) == KAPASITE_ERR_INVALID);
}

template <class Handle> void a_loop_sees_every_entry(Handle handle) {
    std::map<std::string, std::string> put, seen;
    for (int i = 0; i < 500; i++) {
        const std::string key = std::to_string(i);
        REQUIRE(handle.put(key, put[key] = std::string(size_t(i) * 9, 'v'), 1min) == KAPASITE_OK);
    }
    for (const auto &[key, value, time_left] : handle.entries()) {
        REQUIRE(seen.emplace(key, value).second && time_left.count == 60000);
        REQUIRE(handle.remove(key) == KAPASITE_OK);
    }
    REQUIRE(seen == put);
    auto none = Handle().entries();
    REQUIRE(!(none.begin() != none.end()) && none.status() == KAPASITE_ERR_INVALID);
}

template <class Rows> uint64_t total(Rows rows, uint64_t kk_pool_summary::*counter) {
    uint64_t sum = 0, count = 0;
    for (const kk_pool_summary &row : rows) {
        sum += row.*counter;
        count++;
    }
    REQUIRE(count == 10 && rows.status() == KAPASITE_DONE);
    return sum;
}

void rows_add_up_to_the_run() {
    auto pool = kapasite::sized<kk_pool_config>();
    REQUIRE(kapasite::pool_sim::create(pool).status() == KAPASITE_ERR_INVALID);
    pool.turns = 1000;
    pool.workers = 2;
    pool.arrival_rate = 0.5;
    auto sim = kapasite::pool_sim::create(pool).value();
    REQUIRE(total(sim.rows(100), &kk_pool_summary::requests) == 500);
    REQUIRE(sim.run() == KAPASITE_OK && sim.summary()->requests == 500);

    const kb_key_class keys = {"k", nullptr, 5, 1};
    auto workload = kapasite::sized<kb_workload_config>();
    workload.turns = 30;
    workload.puts_per_turn = 2;
    workload.classes = &keys;
    workload.class_count = 1;
    workload.class_size = sizeof keys;
    auto store = kapasite::store::create(on_a_manual_clock()).value();
    uint64_t puts = 0;
    for (const kb_turn_stats &row : store.rows(workload, 7)) {
        puts += row.puts;
    }
    REQUIRE(puts == 60);
}

void a_service_runs_in_rows() {
    auto service =
        kapasite::make<kapasite::handle<kk_service>>(kk_service_create, &counted).value();
    const auto operation = kapasite::sized<kk_service_operation>();
    auto step = kapasite::sized<kk_service_step>();
    step.kind = KK_STEP_WAIT;
    step.duration.mean = 3;
    auto traffic = kapasite::sized<kk_service_traffic>();
    traffic.operation = kk_service_add_operation(service.c(), &operation);
    traffic.rate = 0.5;
    kk_service_add_step(service.c(), traffic.operation, &step);
    kk_service_add_traffic(service.c(), &traffic);

    auto config = kapasite::sized<kk_service_config>();
    config.turns = 1000;
    auto sim = kapasite::service_sim::create(service, config).value();
    const uint64_t requests = total(sim.rows(100), &kk_pool_summary::requests);
    REQUIRE(sim.run() == KAPASITE_OK && requests > 400 && sim.summary()->requests == requests);
}

void a_snapshot_goes_from_a_cache_to_a_store() {
    const std::string path = "wrapper-" + std::to_string(getpid()) + ".snapshot";
    auto cache = new_cache();
    auto store = kapasite::store::create(on_a_manual_clock()).value();
    REQUIRE(cache.restore(path).status() == KAPASITE_NOT_FOUND);
    REQUIRE(cache.put("brief", "", 1s) == KAPASITE_OK && cache.put("k", "v", 5s) == KAPASITE_OK);
    REQUIRE(cache.save(path) == KAPASITE_OK);
    const auto counts = store.restore(path, 2s).value();
    REQUIRE(counts.restored == 1 && counts.expired == 1 && store.save(path) == KAPASITE_OK);

    auto saved = kapasite::snapshot_entries(path);
    int seen = 0;
    for (const auto &[key, value, time_left] : saved) {
        REQUIRE(++seen == 1 && key == "k" && value == "v" && time_left.count == 3000);
    }
    REQUIRE(seen == 1 && saved.status() == KAPASITE_DONE && std::remove(path.c_str()) == 0);
}

void a_pin_outlives_its_entry() {
    auto cache = new_cache();
    const std::string large(100000, 'x');
    REQUIRE(cache.put("k", large, 1s) == KAPASITE_OK);
    const kapasite::pin held = cache.pin("k").value();
    REQUIRE(cache.put("k", "small", 1s) == KAPASITE_OK && *cache.get("k") == "small");
    REQUIRE(cache.set_ttl("k", 0s) == KAPASITE_OK && !cache.get("k") && !cache.pin("k"));
    REQUIRE(held.view() == large && cache.sweep() == KAPASITE_OK);
}

void threads_share_one_load_and_lose_no_change() {
    auto cache = new_cache();
    std::atomic<int> loads = 0;
    std::vector<std::thread> threads(8);
    for (std::thread &thread : threads) {
        thread = std::thread([&] {
            const auto page = cache.fetch("page", 1min, [&] {
                std::this_thread::sleep_for(20ms);
                return std::to_string(++loads);
            });
            REQUIRE(page && page->view() == "1" && cache.add("count", 2, 1min));
            const auto append = [](const kapasite::entry *old, std::string &replacement) {
                replacement.append(old ? old->value : "").append("+");
                return KB_REPLACE;
            };
            REQUIRE(cache.modify("log", 1min, append) == KAPASITE_OK);
        });
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
    REQUIRE(loads == 1 && *cache.add("count", 0, 1min) == 16 && *cache.get("log") == "++++++++");
}

void a_failed_load_is_remembered_and_a_failed_refresh_keeps_the_value() {
    auto cache = new_cache();
    kapasite::fetch_options options;
    options.retry_after = 1s;
    options.refresh_window = 5s;
    const auto fail = [] { return std::optional<std::string>(); };
    const auto succeed = [] { return "new"; };
    REQUIRE(cache.fetch("k", 0s, succeed).status() == KAPASITE_ERR_INVALID);
    REQUIRE(cache.fetch("k", 1min, fail, options).status() == KAPASITE_NOT_FOUND);
    REQUIRE(cache.fetch("k", 1min, succeed, options).status() == KAPASITE_NOT_APPLIED);

    REQUIRE(cache.put("old", "old", 4s) == KAPASITE_OK);
    REQUIRE(cache.fetch("old", 1min, fail, options).value().view() == "old");
    kb_cache_set_time(cache.c(), 1000);
    REQUIRE(cache.fetch("old", 1min, succeed, options).value().view() == "new");
    REQUIRE(*cache.get("old") == "new");
}

void a_dropped_load_is_handed_on() {
    auto cache = new_cache();
    const kapasite::fetch_options at_once = {0s};
    auto first = cache.start_fetch("k");
    REQUIRE(first.load && cache.start_fetch("k", at_once).status == KAPASITE_AGAIN);
    first = {};
    auto second = cache.start_fetch("k", at_once);
    REQUIRE(second.load.finish("v", 1s) == KAPASITE_OK && !second.load);
    REQUIRE(cache.start_fetch("k").value.view() == "v");
}

void a_value_of_most_of_the_cap_is_refreshed() {
    auto settings = on_a_manual_clock();
    settings.max_bytes = 8 << 20;
    auto cache = kapasite::cache::create(settings).value();
    kapasite::fetch_options options;
    options.stale_ttl = 1h;
    for (const char version : {'a', 'b', 'c'}) {
        kb_cache_set_time(cache.c(), version * int64_t{1000});
        const auto load = [&] { return std::string(5000000, version); };
        REQUIRE(cache.fetch("k", 1s, load, options)->view().back() == version);
        REQUIRE(cache.pin("k").value().view().back() == version);
    }
}

template <class Handle> void entries_go_by_prefix_and_by_predicate(Handle handle) {
    for (const char *key : {"a/1", "a/2", "b/1", "b/2"}) {
        REQUIRE(handle.put(key, key + 2, 1s) == KAPASITE_OK);
    }
    REQUIRE(*handle.remove_prefix("a/") == 2);
    REQUIRE(*handle.remove_if([](const kapasite::entry &seen) { return seen.value == "1"; }) == 1);
    REQUIRE(handle.get("b/2") && handle.stats()->held_entries == 1);
}

void a_load_is_written_in_place_renewed_or_failed_with_a_reason() {
    auto cache = new_cache();
    auto begun = cache.start_fetch("k");
    std::string("abc").copy(begun.load.reserve(5000).value(), 3);
    REQUIRE(begun.load.commit(3, 1s, 1min)->view() == "abc");
    kb_cache_set_time(cache.c(), 1500);
    begun = cache.start_fetch("k");
    REQUIRE(begun.value.describe()->age == 1500 && begun.value.describe()->flags == KB_PIN_STALE);
    REQUIRE(begun.load.renew(begun.value, 2s) == KAPASITE_OK);
    REQUIRE(cache.pin("k")->describe()->fresh_left == 2000);

    cache.start_fetch("gone").load.fail(1s, "404");
    kapasite::fetch_options options;
    options.wants_reason = true;
    begun = cache.start_fetch("gone", options);
    REQUIRE(begun.status == KAPASITE_NOT_APPLIED && begun.value.view() == "404");
}

void a_queue_answers_the_waiters_that_are_left() {
    auto cache = new_cache();
    auto queue = kapasite::fetch_queue::create(cache).value();
    kapasite::load duty;
    REQUIRE(!queue.fetch("k", [&](kapasite::started_fetch got) { duty = std::move(got.load); }));
    std::string seen;
    kapasite::waiter waiters[3];
    for (kapasite::waiter &own : waiters) {
        own = queue.fetch("k", [&, mark = std::make_unique<char>('!')](auto got) {
            own = {};
            seen.append(got.value.view()) += *mark;
        });
        REQUIRE(own);
    }
    waiters[1] = {};
    REQUIRE(duty.finish("v", 1s) == KAPASITE_OK && seen.empty());
    pollfd watched = {int(queue.descriptor()), POLLIN, 0};
    REQUIRE(poll(&watched, 1, 0) == 1 && queue.run() == KAPASITE_OK && seen == "v!v!");
}

void processes_share_a_cache() {
    const std::string path = "wrapper-" + std::to_string(getpid()) + ".cache";
    auto settings = kapasite::sized<kb_ttl_config>();
    settings.max_bytes = 1 << 20;
    REQUIRE(kapasite::cache::open(path).status() == KAPASITE_NOT_FOUND);
    auto named = kapasite::cache::open(path, settings).value();
    auto unnamed = kapasite::cache::open(settings).value();
    if (fork() == 0) {
        kapasite::cache::open(path)->put("k", "named", 1min);
        unnamed.put("k", "unnamed", 1min);
        _exit(0);
    }
    REQUIRE(wait(nullptr) > 0 && *named.get("k") == "named" && *unnamed.get("k") == "unnamed");
    REQUIRE(named.describe()->max_bytes == 1 << 20 && std::remove(path.c_str()) == 0);
}

using numbers = kapasite::typed_cache<int>;

numbers new_numbers() {
    auto settings = on_a_manual_clock();
    settings.max_charged_bytes = 100;
    return numbers::create(settings).value();
}

void an_object_is_held_only_while_it_is_cached() {
    const auto seven = std::make_shared<int>(7);
    auto cache = new_numbers();
    REQUIRE(cache.put("k", nullptr, 1s) == KAPASITE_ERR_INVALID);
    REQUIRE(cache.put("k", seven, 1s, 101) == KAPASITE_ERR_LIMIT && seven.use_count() == 1);
    for (const char *key : {"a", "b", "c"}) {
        REQUIRE(cache.put(key, seven, 1s, 40) == KAPASITE_OK);
    }
    REQUIRE(seven.use_count() == 3 && *cache.get("c") == seven && !cache.get("k"));
    REQUIRE(*cache.remove_if([](auto key, int number) { return key == "c" && number == 7; }) == 1);

    const auto lasting = [&](ticks ttl, uint64_t charge) {
        return [&seven, ttl, charge] { return numbers::loaded{seven, ttl, charge}; };
    };
    const auto purged = [&] {
        return cache.remove_prefix("k").value(), numbers::loaded{seven, 1s};
    };
    REQUIRE(*cache.fetch("k", lasting(1s, 101)) == seven && !cache.get("k"));
    REQUIRE(*cache.fetch("k", lasting(0s, 1)) == seven && !cache.get("k"));
    REQUIRE(*cache.fetch("k", purged) == seven && !cache.get("k"));
    REQUIRE(cache.fetch("k", [] { return numbers::loaded(); }).status() == KAPASITE_NOT_FOUND);
    REQUIRE(seven.use_count() == 2 && *cache.fetch("k", lasting(5s, 1)) == seven);
    kb_cache_set_time(cache.c(), 4999);
    REQUIRE(cache.sweep() == KAPASITE_OK && seven.use_count() == 2 && cache.get("k"));
    cache = numbers();
    REQUIRE(seven.use_count() == 1);
}

void waiters_share_an_object_even_if_it_is_not_kept(ticks ttl, uint64_t charge) {
    const auto seven = std::make_shared<int>(7);
    auto cache = new_numbers();
    std::atomic<int> loads = 0;
    const auto load = [&] {
        loads++;
        while (loads == 1 && cache.fetch_stats()->waiting < 3) {
            std::this_thread::sleep_for(1ms);
        }
        return numbers::loaded{seven, ttl, charge};
    };
    std::vector<std::thread> threads(4);
    for (std::thread &thread : threads) {
        thread = std::thread([&] { REQUIRE(*cache.fetch("k", load) == seven); });
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
    REQUIRE(loads == 1 && cache.clear() == KAPASITE_OK && seven.use_count() == 1);
}

#ifdef __cpp_exceptions
template <class Thrown, class Function> bool throws(Function function) {
    try {
        (void)function();
    } catch (const Thrown &) {
        return true;
    }
    return false;
}

void what_is_thrown_leaves_the_cache_in_order() {
    auto cache = new_cache();
    REQUIRE(throws<kapasite::error>([&] { return cache.get("k").value(); }));
    REQUIRE(throws<int>([&] { return cache.fetch("k", 1s, []() -> std::string { throw 1; }); }));
    REQUIRE(cache.fetch("k", 1s, [] { return std::string_view("v"); }, {0s})->view() == "v");
    const auto refuse = [](const kapasite::entry *, std::string &) -> kb_action { throw 1; };
    REQUIRE(throws<int>([&] { return cache.modify("k", 1s, refuse); }));
    REQUIRE(throws<int>([&] { return cache.remove_if([](auto &) -> bool { throw 1; }); }));
    REQUIRE(*cache.get("k") == "v");

    auto queue = kapasite::fetch_queue::create(cache).value();
    auto begun = cache.start_fetch("late");
    const auto first = queue.fetch("late", [](auto) { throw 1; });
    const auto second = queue.fetch("late", [](auto) { throw 2; });
    begun.load.finish("v", 1s);
    REQUIRE(throws<int>([&] { return queue.run(); }) && !first && !second);
    REQUIRE(queue.run() == KAPASITE_OK);
}

void a_loader_that_throws_has_failed() {
    auto cache = new_cache();
    kapasite::fetch_options options;
    options.retry_after = 1s;
    options.refresh_window = 1min;
    int calls = 0;
    const auto fail = [&]() -> std::string { throw ++calls; };
    REQUIRE(cache.put("old", "old", 5s) == KAPASITE_OK);
    for (int fetch = 0; fetch < 100; fetch++) {
        REQUIRE(cache.fetch("old", 1s, fail, options).value().view() == "old" && calls == 1);
    }
    REQUIRE(throws<int>([&] { return cache.fetch("new", 1s, fail, options); }));
    REQUIRE(cache.fetch("new", 1s, fail, options).status() == KAPASITE_NOT_APPLIED && calls == 2);
}
#endif

} // namespace

int main() { // NOLINT(bugprone-exception-escape): that fails the test
    a_store_keeps_any_bytes_until_their_deadline();
    a_loop_sees_every_entry(kapasite::store::create(on_a_manual_clock()).value());
    a_loop_sees_every_entry(new_cache());
    rows_add_up_to_the_run();
    a_service_runs_in_rows();
    a_snapshot_goes_from_a_cache_to_a_store();
    a_pin_outlives_its_entry();
    threads_share_one_load_and_lose_no_change();
    a_failed_load_is_remembered_and_a_failed_refresh_keeps_the_value();
    a_dropped_load_is_handed_on();
    a_value_of_most_of_the_cap_is_refreshed();
    entries_go_by_prefix_and_by_predicate(kapasite::store::create(on_a_manual_clock()).value());
    entries_go_by_prefix_and_by_predicate(new_cache());
    a_load_is_written_in_place_renewed_or_failed_with_a_reason();
    a_queue_answers_the_waiters_that_are_left();
    processes_share_a_cache();
    an_object_is_held_only_while_it_is_cached();
    waiters_share_an_object_even_if_it_is_not_kept(1s, 101);
    waiters_share_an_object_even_if_it_is_not_kept(0s, 1);
#ifdef __cpp_exceptions
    a_loader_that_throws_has_failed();
    what_is_thrown_leaves_the_cache_in_order();
#endif
    REQUIRE(open_blocks == 0);
}
