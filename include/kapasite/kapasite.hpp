/** @file
 * libkapasite for C++17: handles that own, keys as `string_view`, TTLs from `chrono`, and ranges.
 *
 * Each member is the C function of that name, whose header has the rules. For the rest of the C
 * interface, `c()` gives a handle's pointer.
 *
 * **Errors** are statuses, alone or in a kapasite::result, so all of this works without exceptions.
 * Only result::value() throws one of its own. What your callback throws passes through, once the
 * library has been left in order.
 *
 * It is one file, so that it can be dropped into a project beside `kapasite.h`.
 */
#ifndef KAPASITE_KAPASITE_HPP
#define KAPASITE_KAPASITE_HPP

#include "kapasite.h"

#include <chrono>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/** The C++ interface. */
namespace kapasite {

/** What result::value() throws. */
class error : public std::exception {
  public:
    /** For any status but #KAPASITE_OK. */
    explicit error(kapasite_status status) noexcept : status_(status) {
    }
    /** Why there was no value. */
    kapasite_status status() const noexcept {
        return status_;
    }
    /** The status, in words. */
    const char *what() const noexcept override {
        return kapasite_status_text(status_);
    }

  private:
    kapasite_status status_;
};

/** A status and, if that is #KAPASITE_OK, a value. */
template <class T> class [[nodiscard]] result {
  public:
    /** With any other status, `value` is only what `*` gives. */
    result(kapasite_status status, T value = T()) : status_(status), value_(std::move(value)) {
    }
    /** The call's status. */
    kapasite_status status() const noexcept {
        return status_;
    }
    /** Whether there is a value. */
    explicit operator bool() const noexcept {
        return status_ == KAPASITE_OK;
    }
    /** The value, or an empty one. */
    T &operator*() &noexcept {
        return value_;
    }
    /** The value, or an empty one. */
    const T &operator*() const &noexcept {
        return value_;
    }
    /** Moves the value out, so that it outlives a temporary result. */
    T operator*() && {
        return std::move(value_);
    }
    /** The value, or an empty one. */
    T *operator->() noexcept {
        return &value_;
    }
    /** The value, or an empty one. */
    const T *operator->() const noexcept {
        return &value_;
    }
    /** The value. With none, it throws kapasite::error, or aborts where exceptions are off. */
    const T &value() const & {
        insist();
        return value_;
    }
    /** As above, moved out. */
    T value() && {
        insist();
        return std::move(value_);
    }

  private:
    void insist() const {
        if (status_ != KAPASITE_OK) {
#ifdef __cpp_exceptions
            throw error(status_);
#else
            std::abort();
#endif
        }
    }

    kapasite_status status_;
    T value_;
};

/** A length of time on a handle's clock. */
struct ticks {
    /** None. */
    constexpr ticks() noexcept = default;
    /** So many ticks, of whatever clock. */
    constexpr explicit ticks(int64_t ticks_of_the_clock) noexcept : count(ticks_of_the_clock) {
    }
    /** For a clock of milliseconds, as the default one is. It rounds up, and takes a duration too
     * long to count for kapasite::forever. */
    template <class Rep, class Period>
    constexpr ticks(std::chrono::duration<Rep, Period> duration) noexcept : count(KB_TTL_FOREVER) {
        const double rough = std::chrono::duration<double, std::milli>(duration).count();
        if (!(rough > -1e18)) {
            count = -KB_TTL_FOREVER;
        } else if (rough < 1e18) {
            count = std::chrono::ceil<std::chrono::milliseconds>(duration).count();
        }
    }

    int64_t count = 0; /**< As the C functions take it. */
};

/** As a TTL or a wait: no end. */
inline constexpr ticks forever(KB_TTL_FOREVER);

/** An input struct of the C interface, zeroed but for its `struct_size`. */
template <class Struct> constexpr Struct sized() noexcept {
    Struct zeroed{};
    zeroed.struct_size = sizeof zeroed;
    return zeroed;
}

/** @cond */
namespace detail {

struct ender {
    // clang-format off
    void operator()(kb_cache *handle) const noexcept { kb_cache_destroy(handle); }
    void operator()(kb_entry_iter *handle) const noexcept { kb_entry_iter_destroy(handle); }
    void operator()(kb_fetch_queue *handle) const noexcept { kb_fetch_queue_destroy(handle); }
    void operator()(kb_load *handle) const noexcept { kb_load_fail(handle, 0); }
    void operator()(kb_pin *handle) const noexcept { kb_pin_release(handle); }
    void operator()(kb_snapshot_reader *handle) const noexcept { kb_snapshot_reader_destroy(handle); }
    void operator()(kb_ttl_store *handle) const noexcept { kb_ttl_store_destroy(handle); }
    void operator()(kb_turn_iter *handle) const noexcept { kb_turn_iter_destroy(handle); }
    void operator()(kb_waiter *handle) const noexcept { kb_waiter_cancel(handle); }
    void operator()(kk_pool_sim *handle) const noexcept { kk_pool_sim_destroy(handle); }
    void operator()(kk_service *handle) const noexcept { kk_service_destroy(handle); }
    void operator()(kk_service_report *handle) const noexcept { kk_service_report_destroy(handle); }
    void operator()(kk_service_sim *handle) const noexcept { kk_service_sim_destroy(handle); }
    void operator()(kk_turn_iter *handle) const noexcept { kk_turn_iter_destroy(handle); }
    // clang-format on
};

inline std::string_view view(const void *bytes, size_t size) noexcept {
    return {static_cast<const char *>(bytes), size};
}

// Calls a function that ends with a pointer to its answer.
template <class Answer, class Function, class... Arguments>
result<Answer> ask(Function function, Arguments... arguments) {
    Answer answer{};
    const kapasite_status status = function(arguments..., &answer);
    return {status, answer};
}

// Calls a function that ends with an output struct and its size.
template <class Struct, class Function, class... Arguments>
result<Struct> read(Function function, Arguments... arguments) {
    Struct out{};
    const kapasite_status status = function(arguments..., &out, sizeof out);
    return {status, out};
}

template <class Function, class Handle>
result<kb_restore_counts> restore(Function function, Handle *handle, const std::string &path,
                                  std::optional<ticks> elapsed) {
    kb_restore_counts counts{};
    auto options = sized<kb_restore_options>();
    options.flags = elapsed ? KB_RESTORE_ELAPSED : 0;
    options.elapsed = elapsed.value_or(ticks()).count;
    options.counts = &counts;
    options.counts_size = sizeof counts;
    const kapasite_status status = function(handle, path.c_str(), &options);
    return {status, counts};
}

// Carries what a callback throws around the library's frames. Until then the answer is KB_KEEP.
template <class Function> struct shielded {
    Function &function;
    std::exception_ptr thrown = nullptr;

    template <class... Arguments> static uint32_t call(void *context, Arguments... arguments) {
        auto &self = *static_cast<shielded *>(context);
#ifdef __cpp_exceptions
        try {
            return self.thrown ? KB_KEEP : self.function(arguments...);
        } catch (...) {
            self.thrown = std::current_exception();
            return KB_KEEP;
        }
#else
        return self.function(arguments...);
#endif
    }

    kapasite_status pass(kapasite_status status) const {
        if (thrown) {
            std::rethrow_exception(thrown);
        }
        return status;
    }
};

inline kb_put_options lasting(ticks ttl, ticks stale_ttl) noexcept {
    auto options = sized<kb_put_options>();
    options.ttl = ttl.count;
    options.stale_ttl = stale_ttl.count;
    return options;
}

} // namespace detail
/** @endcond */

/** Owns any handle of the C interface, such as `handle<kk_service>`. It can be moved. An empty one
 * gives #KAPASITE_ERR_INVALID to every call. */
template <class Handle> class handle {
  public:
    /** The C type. */
    using c_type = Handle;
    /** Takes over `owned`. */
    explicit handle(Handle *owned = nullptr) noexcept : owned_(owned) {
    }
    /** The pointer, for the C functions. */
    Handle *c() const noexcept {
        return owned_.get();
    }
    /** Whether it owns one. */
    explicit operator bool() const noexcept {
        return owned_ != nullptr;
    }
    /** Gives the pointer up. */
    Handle *release() noexcept {
        return owned_.release();
    }

  private:
    std::unique_ptr<Handle, detail::ender> owned_;
};

/** Calls a C function whose last parameter receives a new handle, and owns that:
 * `make<handle<kk_service>>(kk_service_create, nullptr)`. */
template <class Owner, class Function, class... Arguments>
result<Owner> make(Function function, Arguments... arguments) {
    const auto made = detail::ask<typename Owner::c_type *>(function, arguments...);
    return {made.status(), Owner(*made)};
}

/** Rows or entries for one range-for. A failure ends the loop early, and shows in status(). */
template <class Row, class Next> class range {
  public:
    /** `next` fills in a row and gives #KAPASITE_OK, until it gives #KAPASITE_DONE. */
    range(kapasite_status start, Next next) : status_(start), next_(std::move(next)) {
    }

    /** @cond */
    struct sentinel {};
    struct iterator {
        range *owner;
        const Row &operator*() const noexcept {
            return owner->row_;
        }
        iterator &operator++() {
            if (owner->status_ == KAPASITE_OK) {
                owner->status_ = owner->next_(owner->row_);
            }
            return *this;
        }
        bool operator!=(sentinel) const noexcept {
            return owner->status_ == KAPASITE_OK;
        }
    };
    iterator begin() {
        return ++iterator{this};
    }
    sentinel end() const noexcept {
        return {};
    }
    /** @endcond */

    /** #KAPASITE_DONE after the last row; else #KAPASITE_OK, or the failure. */
    kapasite_status status() const noexcept {
        return status_;
    }

  private:
    kapasite_status status_;
    Next next_;
    Row row_{};
};

/** An entry, as a range or a callback lends it: until the loop moves on, or the callback ends. */
struct entry {
    std::string_view key;   /**< Its key. */
    std::string_view value; /**< Its value. */
    ticks time_left;        /**< At least 1, or kapasite::forever. */

    /** A view of a #kb_entry or a #kb_snapshot_entry. */
    template <class Plain> static entry of(const Plain &from) noexcept {
        return {detail::view(from.key, from.key_size), detail::view(from.value, from.value_size),
                ticks(from.time_left)};
    }
};

/** @cond */
namespace detail {

template <class Row, class Next> range<Row, Next> range_of(kapasite_status start, Next next) {
    return {start, std::move(next)};
}

template <class Row, class Iter, class Create, class... Arguments>
auto rows_of(kapasite_status (*next)(Iter *, Row *, size_t), Create create,
             Arguments... arguments) {
    auto made = make<handle<Iter>>(create, arguments...);
    const kapasite_status start = made.status();
    return range_of<Row>(start, [next, iter = std::move(*made)](Row &row) {
        return next(iter.c(), &row, sizeof row);
    });
}

template <class Plain, class Iter, class Create, class... Arguments>
auto entries_of(kapasite_status (*next)(Iter *, Plain *, size_t), Create create,
                Arguments... arguments) {
    auto made = make<handle<Iter>>(create, arguments...);
    const kapasite_status start = made.status();
    return range_of<entry>(start, [next, iter = std::move(*made)](entry &row) {
        const auto found = read<Plain>(next, iter.c());
        row = entry::of(*found);
        return found.status();
    });
}

template <class Function, class Handle, class Choose>
result<uint64_t> remove_if(Function function, Handle *handle, Choose &choose) {
    auto decide = [&](const kb_entry *found) {
        const entry seen = entry::of(*found);
        return choose(seen) ? KB_REMOVE : KB_KEEP;
    };
    shielded<decltype(decide)> shield{decide};
    uint64_t removed = 0;
    const kapasite_status status = function(handle, decltype(shield)::call, &shield, &removed);
    return {shield.pass(status), removed};
}

} // namespace detail
/** @endcond */

/** A #kb_ttl_store, for one thread at a time. */
class store : public handle<kb_ttl_store> {
  public:
    using handle::handle;

    /** kb_ttl_store_create(). */
    static result<store> create(const kb_ttl_config &config = sized<kb_ttl_config>()) {
        return make<store>(kb_ttl_store_create, &config);
    }
    /** kb_ttl_store_put(). */
    kapasite_status put(std::string_view key, std::string_view value, ticks ttl) {
        return kb_ttl_store_put(c(), key.data(), key.size(), value.data(), value.size(), ttl.count);
    }
    /** kb_ttl_store_get(). The value is borrowed, until the store's next call that is not const. */
    result<std::string_view> get(std::string_view key) {
        const void *value = nullptr;
        const auto size =
            detail::ask<size_t>(kb_ttl_store_get, c(), key.data(), key.size(), &value);
        return {size.status(), detail::view(value, *size)};
    }
    /** kb_ttl_store_remove(). */
    kapasite_status remove(std::string_view key) {
        return kb_ttl_store_remove(c(), key.data(), key.size());
    }
    /** kb_ttl_store_remove_prefix(); the value is how many were removed. */
    result<uint64_t> remove_prefix(std::string_view prefix) {
        return detail::ask<uint64_t>(kb_ttl_store_remove_prefix, c(), prefix.data(), prefix.size());
    }
    /** kb_ttl_store_remove_if(), for the entries of which `choose(const entry &)` is true. */
    template <class Choose> result<uint64_t> remove_if(Choose choose) {
        return detail::remove_if(kb_ttl_store_remove_if, c(), choose);
    }
    /** kb_ttl_store_set_ttl(). */
    kapasite_status set_ttl(std::string_view key, ticks ttl, uint32_t conditions = 0) {
        return kb_ttl_store_set_ttl(c(), key.data(), key.size(), ttl.count, conditions);
    }
    /** kb_ttl_store_sweep(). */
    kapasite_status sweep(uint64_t budget = KB_TTL_NO_BUDGET) {
        return kb_ttl_store_sweep(c(), budget);
    }
    /** kb_ttl_store_stats(). */
    result<kb_ttl_stats> stats() const {
        return detail::read<kb_ttl_stats>(kb_ttl_store_stats, c());
    }
    /** kb_ttl_store_save(). */
    kapasite_status save(const std::string &path) {
        return kb_ttl_store_save(c(), path.c_str());
    }
    /** kb_ttl_store_restore(). `*` gives the counts whatever the status. */
    result<kb_restore_counts> restore(const std::string &path, std::optional<ticks> elapsed = {}) {
        return detail::restore(kb_ttl_store_restore, c(), path, elapsed);
    }
    /** Each live kapasite::entry, as kb_entry_iter_next() gives them. */
    auto entries() {
        return detail::entries_of(kb_entry_iter_next, kb_entry_iter_create, c());
    }
    /** Each #kb_turn_stats of a workload, as kb_turn_iter_next() gives them. */
    auto rows(const kb_workload_config &workload, uint64_t turns_per_row) {
        return detail::rows_of(kb_turn_iter_next, kb_turn_iter_create, c(), &workload,
                               turns_per_row);
    }
};

/** A #kb_pin, released with this. */
class pin : public handle<kb_pin> {
  public:
    using handle::handle;

    /** The bytes, which last as long as the pin. */
    std::string_view view() const noexcept {
        size_t size = 0;
        const void *bytes = kb_pin_value(c(), &size);
        return detail::view(bytes, size);
    }
    /** kb_pin_describe(). */
    result<kb_pin_info> describe() const {
        return detail::read<kb_pin_info>(kb_pin_describe, c());
    }
};

/** A #kb_load. If it is dropped before it has ended, it fails, and one waiter takes over. */
class load : public handle<kb_load> {
  public:
    using handle::handle;

    /** kb_load_finish_with(). */
    kapasite_status finish(std::string_view value, ticks ttl, ticks stale_ttl = ticks()) {
        const kb_put_options options = detail::lasting(ttl, stale_ttl);
        return kb_load_finish_with(release(), value.data(), value.size(), &options);
    }
    /** kb_load_reserve(). */
    result<char *> reserve(size_t size) {
        const auto room = detail::ask<void *>(kb_load_reserve, c(), size);
        return {room.status(), static_cast<char *>(*room)};
    }
    /** kb_load_commit(). `*` gives the pin even if the value was not kept. */
    result<pin> commit(size_t size, ticks ttl, ticks stale_ttl = ticks()) {
        const kb_put_options options = detail::lasting(ttl, stale_ttl);
        return make<pin>(kb_load_commit, release(), size, &options);
    }
    /** kb_load_renew(). */
    kapasite_status renew(const pin &value, ticks ttl, ticks stale_ttl = ticks()) {
        const kb_put_options options = detail::lasting(ttl, stale_ttl);
        return kb_load_renew(release(), value.c(), &options);
    }
    /** kb_load_fail_with(). */
    void fail(ticks retry_after = ticks(), std::string_view reason = {}) noexcept {
        kb_load_fail_with(release(), retry_after.count, reason.data(), reason.size());
    }
};

/** As #kb_fetch_options, but a fetch waits for ever by default. */
struct fetch_options {
    ticks wait = forever;   /**< Real milliseconds to wait for another's load. */
    ticks refresh_window{}; /**< In an entry's last so many fresh ticks, one caller reloads it. */
    ticks load_timeout{};   /**< This caller takes over a load that is so old; 0 is never. */
    ticks retry_after{};    /**< For how long a loader's failure or exception is remembered. */
    ticks stale_ttl{};      /**< As kb_put_options::stale_ttl, for what a loader returns. */
    bool wants_reason = false; /**< As #KB_FETCH_REASON. */
};

/** The outputs of kb_cache_fetch(), which says when each is set. */
struct started_fetch {
    kapasite_status status = KAPASITE_OK; /**< The call's status. */
    kapasite::pin value;                  /**< A hit. */
    kapasite::load load;                  /**< The duty to load the key. */
};

/** @cond */
namespace detail {

inline kb_fetch_options plain(const fetch_options &options) noexcept {
    auto made = sized<kb_fetch_options>();
    made.flags = options.wants_reason ? KB_FETCH_REASON : 0;
    made.wait_ms = options.wait.count;
    made.refresh_window = options.refresh_window.count;
    made.load_timeout = options.load_timeout.count;
    return made;
}

inline started_fetch start_fetch(kb_cache *cache, std::string_view key,
                                 const fetch_options &options) {
    const kb_fetch_options asked = plain(options);
    kb_pin *value = nullptr;
    const auto duty = ask<kb_load *>(kb_cache_fetch, cache, key.data(), key.size(), &asked, &value);
    return {duty.status(), pin(value), load(*duty)};
}

// Runs the loader if that falls to this caller. If it fails or throws, so does the load. If not,
// the old value is let go, since the new one may need its room.
template <class Value, class Loader>
std::optional<Value> run_loader(started_fetch &begun, Loader &loader, ticks retry_after) {
    if (!begun.load) {
        return std::nullopt;
    }
#ifdef __cpp_exceptions
    try {
#endif
        if (std::optional<Value> loaded{loader()}) {
            begun.value = pin();
            return loaded;
        }
#ifdef __cpp_exceptions
    } catch (...) {
        // A thread's cancellation has no exception_ptr, and must not be stopped.
        if (!begun.value || !std::current_exception()) {
            begun.load.fail(retry_after);
            throw;
        }
    }
#endif
    begun.load.fail(retry_after);
    return std::nullopt;
}

inline kb_cache_config cache_config(const kb_ttl_config &settings, uint64_t shards = 0) noexcept {
    auto config = sized<kb_cache_config>();
    config.store = &settings;
    config.shards = shards;
    return config;
}

} // namespace detail
/** @endcond */

/** What cache::fetch() gives: a pinned value, or the one that this caller loaded. */
class fetched {
  public:
    /** Nothing. */
    fetched() = default;
    /** A value from the cache. */
    explicit fetched(pin found) noexcept : found_(std::move(found)) {
    }
    /** A value from the loader. */
    explicit fetched(std::string loaded) noexcept : loaded_(std::move(loaded)) {
    }
    /** The bytes, which last until this is moved or destroyed. */
    std::string_view view() const noexcept {
        return found_ ? found_.view() : loaded_;
    }

  private:
    pin found_;
    std::string loaded_;
};

/** What kapasite::cache and kapasite::typed_cache have in common. */
class basic_cache : public handle<kb_cache> {
  public:
    using handle::handle;

    /** kb_cache_remove(). */
    kapasite_status remove(std::string_view key) {
        return kb_cache_remove(c(), key.data(), key.size());
    }
    /** kb_cache_remove_prefix(); the value is how many were removed. */
    result<uint64_t> remove_prefix(std::string_view prefix) {
        return detail::ask<uint64_t>(kb_cache_remove_prefix, c(), prefix.data(), prefix.size());
    }
    /** kb_cache_clear(). */
    kapasite_status clear() {
        return kb_cache_clear(c());
    }
    /** kb_cache_set_ttl(). */
    kapasite_status set_ttl(std::string_view key, ticks ttl, uint32_t conditions = 0) {
        return kb_cache_set_ttl(c(), key.data(), key.size(), ttl.count, conditions);
    }
    /** kb_cache_sweep(). */
    kapasite_status sweep(uint64_t budget = KB_TTL_NO_BUDGET) {
        return kb_cache_sweep(c(), budget);
    }
    /** kb_cache_describe(). */
    result<kb_ttl_config> describe() const {
        return detail::read<kb_ttl_config>(kb_cache_describe, c());
    }
    /** kb_cache_stats(). */
    result<kb_ttl_stats> stats() const {
        return detail::read<kb_ttl_stats>(kb_cache_stats, c());
    }
    /** kb_cache_fetch_stats(). */
    result<kb_fetch_stats> fetch_stats() const {
        return detail::read<kb_fetch_stats>(kb_cache_fetch_stats, c());
    }
};

/** A #kb_cache, which threads can share. Its pins, loads and queues must end before it does. */
class cache : public basic_cache {
  public:
    using basic_cache::basic_cache;

    /** kb_cache_create(), with the settings of a store, whose limits are for the whole cache. */
    static result<cache> create(const kb_ttl_config &settings = sized<kb_ttl_config>(),
                                uint64_t shards = 0) {
        const kb_cache_config config = detail::cache_config(settings, shards);
        return make<cache>(kb_cache_create, &config);
    }
    /** kb_cache_open(): creates the cache that processes share at `path`, or joins it. */
    static result<cache> open(const std::string &path, const kb_ttl_config &settings) {
        const kb_cache_config config = detail::cache_config(settings);
        return make<cache>(kb_cache_open, path.c_str(), &config);
    }
    /** kb_cache_open() with no config: joins the cache at `path`, whatever its settings. */
    static result<cache> open(const std::string &path) {
        return make<cache>(kb_cache_open, path.c_str(), nullptr);
    }
    /** kb_cache_open() with no path: a cache that is shared with the children of later forks. */
    static result<cache> open(const kb_ttl_config &settings) {
        const kb_cache_config config = detail::cache_config(settings);
        return make<cache>(kb_cache_open, nullptr, &config);
    }
    /** kb_cache_put(). */
    kapasite_status put(std::string_view key, std::string_view value, ticks ttl) {
        return kb_cache_put(c(), key.data(), key.size(), value.data(), value.size(), ttl.count);
    }
    /** A copy of the value. */
    result<std::string> get(std::string_view key) {
        const auto found = pin(key);
        return {found.status(), std::string(found->view())};
    }
    /** kb_cache_pin(). */
    result<kapasite::pin> pin(std::string_view key) {
        return make<kapasite::pin>(kb_cache_pin, c(), key.data(), key.size());
    }
    /** kb_cache_remove_if(), for the entries of which `choose(const entry &)` is true. */
    template <class Choose> result<uint64_t> remove_if(Choose choose) {
        return detail::remove_if(kb_cache_remove_if, c(), choose);
    }
    /** kb_cache_add(); the value is the sum. */
    result<int64_t> add(std::string_view key, int64_t delta, ticks ttl) {
        return detail::ask<int64_t>(kb_cache_add, c(), key.data(), key.size(), delta, ttl.count);
    }
    /** kb_cache_save(). */
    kapasite_status save(const std::string &path) {
        return kb_cache_save(c(), path.c_str());
    }
    /** kb_cache_restore(). `*` gives the counts whatever the status. */
    result<kb_restore_counts> restore(const std::string &path, std::optional<ticks> elapsed = {}) {
        return detail::restore(kb_cache_restore, c(), path, elapsed);
    }

    /** kb_cache_modify(). `decide(const entry *current, std::string &replacement)` returns a
     * #kb_action, and may be asked again. A replacement lasts `ttl`; 0 keeps the deadline. */
    template <class Decide> kapasite_status modify(std::string_view key, ticks ttl, Decide decide) {
        std::string bytes;
        auto ask = [&](const kb_entry *current, kb_replacement *replacement) -> kb_action {
            const entry seen = current ? entry::of(*current) : entry();
            bytes.clear();
            const kb_action action = decide(current ? &seen : nullptr, bytes);
            replacement->value = bytes.data();
            replacement->value_size = bytes.size();
            replacement->ttl = ttl.count;
            return action;
        };
        detail::shielded<decltype(ask)> shield{ask};
        return shield.pass(
            kb_cache_modify(c(), key.data(), key.size(), decltype(shield)::call, &shield));
    }

    /** What start_fetch() gives. */
    using started = started_fetch;

    /** kb_cache_fetch(), for a caller that loads later, or on another thread. */
    started start_fetch(std::string_view key, const fetch_options &options = {}) {
        return detail::start_fetch(c(), key, options);
    }

    /** The key's value. If it falls to this caller, `loader()` loads it, and it is kept for `ttl`
     * if there is room.
     * @param key,ttl,options The key, how long to keep a new value, and how to wait.
     * @param loader Returns a string, or an optional one whose `std::nullopt` is a failure. An
     * exception is a failure too, and passes through unless there is an old value to give.
     * @return As kb_cache_fetch(), but #KAPASITE_NOT_FOUND if `loader` failed. A failed refresh
     * gives the old value. Times that a put would refuse are #KAPASITE_ERR_INVALID.
     */
    template <class Loader>
    result<fetched> fetch(std::string_view key, ticks ttl, Loader &&loader,
                          const fetch_options &options = {}) {
        const kb_put_options lifetime = detail::lasting(ttl, options.stale_ttl);
        if (kb_put_options_check(&lifetime)) {
            return KAPASITE_ERR_INVALID;
        }
        started begun = start_fetch(key, options);
        if (auto loaded = detail::run_loader<std::string>(begun, loader, options.retry_after)) {
            begun.load.finish(*loaded, ttl, options.stale_ttl);
            return {KAPASITE_OK, fetched(std::move(*loaded))};
        }
        return {begun.status, fetched(std::move(begun.value))};
    }

    /** A copy of each kapasite::entry that kb_cache_scan() sees. The loop may change the cache. */
    auto entries() {
        return detail::range_of<entry>(KAPASITE_OK, scanner(c()));
    }

  private:
    class scanner {
      public:
        explicit scanner(kb_cache *scanned) noexcept : cache_(scanned) {
        }
        kapasite_status operator()(entry &row) {
            while (given_ == batch_.size() && status_ == KAPASITE_AGAIN) {
                refill();
            }
            if (given_ == batch_.size()) {
                return status_ == KAPASITE_OK ? KAPASITE_DONE : status_;
            }
            const copy &next = batch_[given_++];
            row = {next.key, next.value, next.time_left};
            return KAPASITE_OK;
        }

      private:
        struct copy {
            std::string key, value;
            ticks time_left;
        };

        void refill() {
            batch_.clear();
            given_ = 0;
            auto keep = [this](const kb_entry *found) {
                const entry seen = entry::of(*found);
                batch_.push_back({std::string(seen.key), std::string(seen.value), seen.time_left});
                return KB_KEEP;
            };
            detail::shielded<decltype(keep)> shield{keep};
            status_ =
                shield.pass(kb_cache_scan(cache_, &cursor_, 16, decltype(shield)::call, &shield));
        }

        kb_cache *cache_;
        uint64_t cursor_ = 0;
        std::vector<copy> batch_;
        size_t given_ = 0;
        kapasite_status status_ = KAPASITE_AGAIN;
    };
};

/** A fetch that waits in a kapasite::fetch_queue. Dropping it cancels the fetch, if its callback
 * has not been called. It must end before the queue does. */
class [[nodiscard]] waiter {
  public:
    /** Whether its callback is still to be called. */
    explicit operator bool() const noexcept {
        return state_ && state_->waiting;
    }

  private:
    friend class fetch_queue;

    struct state {
        virtual ~state() = default;
        handle<kb_waiter> waiting;
    };
    std::unique_ptr<state> state_;
};

/** A #kb_fetch_queue, for one event loop. */
class fetch_queue : public handle<kb_fetch_queue> {
  public:
    using handle::handle;

    /** kb_fetch_queue_create(). */
    static result<fetch_queue> create(const cache &served) {
        return make<fetch_queue>(kb_fetch_queue_create, served.c());
    }
    /** kb_fetch_queue_descriptor(). */
    int64_t descriptor() const noexcept {
        return kb_fetch_queue_descriptor(c());
    }
    /** kb_fetch_queue_run(). If callbacks throw, the rest still run, and the first exception then
     * passes through. */
    kapasite_status run() {
        const kapasite_status status = kb_fetch_queue_run(c());
        if (status == KAPASITE_OK && *thrown_) {
            std::rethrow_exception(std::exchange(*thrown_, nullptr));
        }
        return status;
    }
    /** kb_cache_fetch_async(). `done(started_fetch)` gets the answer: before this returns if there
     * is no need to wait, and otherwise inside run(), where it may drop its own waiter. */
    template <class Done>
    waiter fetch(std::string_view key, Done done, const fetch_options &options = {}) {
        auto state = std::make_unique<pending<Done>>(std::move(done), thrown_.get());
        const kb_fetch_options asked = detail::plain(options);
        kb_pin *value = nullptr;
        kb_load *duty = nullptr;
        const auto waiting =
            detail::ask<kb_waiter *>(kb_cache_fetch_async, c(), key.data(), key.size(), &asked,
                                     pending<Done>::call, state.get(), &value, &duty);
        waiter made;
        if (*waiting) {
            state->waiting = handle<kb_waiter>(*waiting);
            made.state_ = std::move(state);
        } else {
            state->done(started_fetch{waiting.status(), pin(value), load(duty)});
        }
        return made;
    }

  private:
    template <class Done> struct pending : waiter::state {
        pending(Done callback, std::exception_ptr *first)
            : done(std::move(callback)), thrown(first) {
        }

        static void call(void *context, kapasite_status status, kb_pin *value, kb_load *duty) {
            auto &self = *static_cast<pending *>(context);
            self.waiting.release();
            started_fetch answer{status, pin(value), load(duty)};
            // The callback may destroy `self`, so it is moved out first.
            [[maybe_unused]] std::exception_ptr &first = *self.thrown;
#ifdef __cpp_exceptions
            try {
#endif
                Done callback = std::move(self.done);
                callback(std::move(answer));
#ifdef __cpp_exceptions
            } catch (...) {
                first = first ? first : std::current_exception();
            }
#endif
        }

        Done done;
        std::exception_ptr *thrown;
    };

    // On the heap, so that the waiters still find it after a move.
    std::unique_ptr<std::exception_ptr> thrown_ = std::make_unique<std::exception_ptr>();
};

/** A cache of objects, which threads can share. An object lives until it has left the cache and
 * its last user has let go. Limit it by `max_entries` or `max_charged_bytes`.
 *
 * The values of its `c()` are pointers: neither write nor save them through the C calls. */
template <class T> class typed_cache : public basic_cache {
  public:
    using basic_cache::basic_cache;

    /** How an object is held. */
    using pointer = std::shared_ptr<const T>;

    /** What a loader returns. */
    struct loaded {
        pointer object;              /**< Null is a failure. */
        ticks ttl;                   /**< With 0 or less it is never fresh; waiters still get it. */
        uint64_t charge = sizeof(T); /**< What it counts against `max_charged_bytes`. */
    };

    /** As cache::create(). A listener is #KAPASITE_ERR_INVALID: use the objects' destructor. */
    static result<typed_cache> create(kb_ttl_config settings = sized<kb_ttl_config>()) {
        if (settings.on_removal) {
            return KAPASITE_ERR_INVALID;
        }
        settings.on_removal = [](void *, const kb_entry *gone) { delete box_at(gone->value); };
        const kb_cache_config config = detail::cache_config(settings);
        return make<typed_cache>(kb_cache_create, &config);
    }
    /** kb_cache_put_with(). A null object is #KAPASITE_ERR_INVALID. */
    kapasite_status put(std::string_view key, pointer object, ticks ttl,
                        uint64_t charge = sizeof(T)) {
        if (!object) {
            return KAPASITE_ERR_INVALID;
        }
        return keep(std::move(object), charge, detail::lasting(ttl, ticks()), kb_cache_put_with,
                    c(), key.data(), key.size());
    }
    /** The key's object. */
    result<pointer> get(std::string_view key) {
        const auto found = make<pin>(kb_cache_pin, c(), key.data(), key.size());
        return answer(found.status(), *found);
    }
    /** kb_cache_remove_if(), where `choose(std::string_view key, const T &)` is true. */
    template <class Choose> result<uint64_t> remove_if(Choose choose) {
        auto unboxed = [&](const entry &seen) {
            return choose(seen.key, **box_at(seen.value.data()));
        };
        return detail::remove_if(kb_cache_remove_if, c(), unboxed);
    }
    /** As cache::fetch(), but `loader()` returns a `loaded`, and so chooses the TTL and charge.
     */
    template <class Loader>
    result<pointer> fetch(std::string_view key, Loader &&loader,
                          const fetch_options &options = {}) {
        if (options.stale_ttl.count < 0) {
            return KAPASITE_ERR_INVALID;
        }
        auto checked = [&]() -> std::optional<loaded> {
            loaded made = loader();
            return made.object ? std::optional(std::move(made)) : std::nullopt;
        };
        started_fetch begun = detail::start_fetch(c(), key, options);
        auto made = detail::run_loader<loaded>(begun, checked, options.retry_after);
        if (!made) {
            return answer(begun.status, begun.value);
        }
        kb_put_options lifetime = detail::lasting(made->ttl, options.stale_ttl);
        if (lifetime.ttl <= 0) {
            lifetime.ttl = 0;
            lifetime.flags = KB_PUT_DEADLINE;
            kb_cache_now(c(), &lifetime.deadline);
        }
        keep(made->object, made->charge, lifetime,
             [&](auto... value) { return kb_load_finish_with(begun.load.release(), value...); });
        return {KAPASITE_OK, std::move(made->object)};
    }

  private:
    // A value is the address of a shared_ptr on the heap, which the listener deletes.
    static const pointer *box_at(const void *value) noexcept {
        return *static_cast<const pointer *const *>(value);
    }

    static result<pointer> answer(kapasite_status status, const pin &value) {
        return {status, status == KAPASITE_OK ? *box_at(value.view().data()) : nullptr};
    }

    template <class Write, class... Arguments>
    static kapasite_status keep(pointer object, uint64_t charge, kb_put_options options,
                                Write write, Arguments... arguments) {
        options.flags |= KB_PUT_CHARGE;
        options.charge = charge;
        const pointer *box = new pointer(std::move(object));
        const kapasite_status status = write(arguments..., &box, sizeof(void *), &options);
        if (status != KAPASITE_OK) {
            delete box;
        }
        return status;
    }
};

/** Each kapasite::entry of a snapshot, as kb_snapshot_reader_next() gives them. The range's status
 * ends as #KAPASITE_DONE only if the whole file is sound. */
inline auto snapshot_entries(const std::string &path) {
    return detail::entries_of(kb_snapshot_reader_next, kb_snapshot_reader_open, path.c_str(),
                              nullptr);
}

/** A #kk_pool_sim. */
class pool_sim : public handle<kk_pool_sim> {
  public:
    using handle::handle;

    /** kk_pool_sim_create(). */
    static result<pool_sim> create(const kk_pool_config &config) {
        return make<pool_sim>(kk_pool_sim_create, &config);
    }
    /** kk_pool_sim_run(). */
    kapasite_status run() {
        return kk_pool_sim_run(c());
    }
    /** kk_pool_sim_summary(). */
    result<kk_pool_summary> summary() const {
        return detail::read<kk_pool_summary>(kk_pool_sim_summary, c());
    }
    /** Each #kk_turn_stats, as kk_turn_iter_next() gives them. */
    auto rows(uint64_t turns_per_row) {
        return detail::rows_of(kk_turn_iter_next, kk_turn_iter_create, c(), turns_per_row);
    }
};

/** A #kk_service_sim. */
class service_sim : public handle<kk_service_sim> {
  public:
    using handle::handle;

    /** kk_service_sim_create(). */
    static result<service_sim> create(const handle<kk_service> &service,
                                      const kk_service_config &config) {
        return make<service_sim>(kk_service_sim_create, service.c(), &config);
    }
    /** kk_service_sim_run(). */
    kapasite_status run() {
        return kk_service_sim_run(c());
    }
    /** kk_service_sim_summary(); by default, of the whole service and run. */
    result<kk_pool_summary> summary(uint32_t period = KK_PERIOD_RUN,
                                    uint32_t part = KK_PART_SERVICE, uint32_t id = 0) const {
        return detail::read<kk_pool_summary>(kk_service_sim_summary, c(), period, part, id);
    }
    /** The whole service's #kk_pool_summary for each row. The loop may read any part's too. */
    auto rows(uint64_t turns_per_row) {
        return detail::range_of<kk_pool_summary>(
            KAPASITE_OK, [sim = c(), turns_per_row](auto &row) {
                const kapasite_status status = kk_service_sim_next_row(sim, turns_per_row);
                return status != KAPASITE_OK
                           ? status
                           : kk_service_sim_summary(sim, KK_PERIOD_ROW, KK_PART_SERVICE, 0, &row,
                                                    sizeof row);
            });
    }
};

} // namespace kapasite

#endif
