/** @file
 * A model of a service, fitted to its access log or to its traces. All times are in seconds.
 *
 * Add requests, spans or both, call kk_fit_finish(), and take the model with kk_fit_make_service().
 * The other functions in fit_model.h say what was measured, and how far to trust it.
 *
 * - **Requests** give one pool, and an operation for each route. They may come in any order, so
 *   long as none is more than #KK_FIT_REORDER_DEPTH places from its place in order of arrival.
 *   Memory does not grow with their number. A route that uses no worker has no pool.
 * - **Spans** give a pool for each service, and for each callee that has no spans of its own. They
 *   may come in any order, and are all kept until the end. Their flags show caches, transactions
 *   and pools of connections.
 * - With **both**, the spans give the model. The requests give the arrivals, and the time for which
 *   a worker is held outside its root span.
 *
 * A measured time includes the wait for a worker. kk_fit_set_workers() takes that wait out: in one
 * first-come-first-served queue, a request starts at the later of its arrival and the moment when
 * the first worker falls free. That needs every request, with times good to a millisecond. Where a
 * log's times, or those of a pool that calls no other, show how many workers there were, the fit
 * does so unasked.
 *
 * The model keeps the rate's curve and bursts, and any slow spells. Failed requests fail in it, and
 * health checks and scrapes are a traffic of their own.
 *
 * A fit **checks itself**: it replays its input through the model, with no limits. If short steps,
 * each drawn by itself, do not reproduce the measured times, it records whole requests as well; see
 * service_recording.h.
 *
 * The same input gives the same bits on every platform. After #KAPASITE_ERR_NO_MEMORY, a fit gives
 * that status for every call, and can only be destroyed.
 */
#ifndef KAPASITE_FIT_H
#define KAPASITE_FIT_H

#include <kapasite/fit_model.h>
#include <kapasite/hooks.h>
#include <kapasite/service_routes.h>

/** How far out of order requests may come: 2^18 places. */
#define KK_FIT_REORDER_DEPTH 262144

/** The most spans in one fit. Each takes about 250 bytes at the peak. */
#define KK_FIT_MAX_SPANS 10000000

/** Bits of kk_fit_config::flags. */
enum kk_fit_flag {
    KK_FIT_KEEP_WAITS = 1, /**< Take no wait out for workers that were not given. */
    /** Leave out the self-check, and so any recording. It is for a caller who wants no model. */
    KK_FIT_UNCHECKED = 2
};

/** How to fit. */
typedef struct kk_fit_config {
    uint32_t struct_size; /**< `sizeof(kk_fit_config)`. */
    uint32_t flags;       /**< Bits of #kk_fit_flag; none by default. */
    double from;          /**< Leave out what arrives less than this long after the first. */
    double until;         /**< Leave out what arrives this long after it, or later; 0 for never. */
    const kapasite_allocator *allocator; /**< NULL for malloc. */
    const void *reserved_pointer;        /**< Must be NULL. */
    /** The share of all requests that were added, up to 1. 0, the default, goes by their weights.
     */
    double sampled;
} kk_fit_config;

/** Bits of kk_fit_request::flags and kk_fit_span::flags. */
enum kk_fit_input_flag {
    KK_FIT_INPUT_FAILED = 1,      /**< It ended in an error. */
    KK_FIT_INPUT_NO_START = 2,    /**< When it began is not known. */
    KK_FIT_INPUT_NO_DURATION = 4, /**< For a span: how long it took is not known. */
    /** For a request: its start is not good to a millisecond, so its wait is left in. */
    KK_FIT_INPUT_ROUGH_START = 8,
    /** For a request: it is known to have used no worker, as when a proxy serves a file. */
    KK_FIT_INPUT_NO_WORKER = 16,
    /** For a request: it only counts arrivals, as metrics do. `weight` of them came in `duration`
     * from `start`. Add their times apart, with #KK_FIT_INPUT_NO_START. */
    KK_FIT_INPUT_PERIOD = 32,
    /** For a span: it waits for a connection, which the call after it uses. */
    KK_FIT_INPUT_POOL_WAIT = 64,
    KK_FIT_INPUT_BEGIN = 128,       /**< For a span: it begins a transaction. */
    KK_FIT_INPUT_COMMIT = 256,      /**< For a span: it ends one, or rolls it back. */
    KK_FIT_INPUT_CACHE_READ = 512,  /**< For a span: it gets a key from a cache. */
    KK_FIT_INPUT_CACHE_WRITE = 1024 /**< For a span: it puts one. */
};

/** One line of a log. */
typedef struct kk_fit_request {
    uint32_t struct_size; /**< `sizeof(kk_fit_request)`. */
    uint32_t flags;       /**< Bits of #kk_fit_input_flag. */
    double start;         /**< Its arrival, on any clock; within 10^12 of 0. */
    double duration;      /**< From its arrival to its end; from 0 to 10^9. */
    kk_text route;        /**< Such as "GET /item/7?page=2", or a label; may be empty. */
    /** How many requests it stands for, up to 10^15; 0 means 1. With a start it is a sample of
     * them, and without one a summary. */
    double weight;
    double wait;     /**< The part of `duration` that it is known to have spent in a queue. */
    kk_text replica; /**< The server that answered it; may be empty. */
} kk_fit_request;

/** Values of kk_fit_span::kind, which are OpenTelemetry's. */
enum kk_span_kind {
    KK_SPAN_UNKNOWN = 0,  /**< Judged by its service and its peer. */
    KK_SPAN_INTERNAL = 1, /**< A part of its parent's work. */
    KK_SPAN_SERVER = 2,   /**< Handles a call. */
    KK_SPAN_CLIENT = 3,   /**< Makes a call, and waits for it. */
    KK_SPAN_PRODUCER = 4, /**< Sends a message. */
    KK_SPAN_CONSUMER = 5  /**< Handles a message, for which nobody waits. */
};

/** One span of a trace. A server span may have the id of its client span, as in Zipkin. */
typedef struct kk_fit_span {
    uint32_t struct_size; /**< `sizeof(kk_fit_span)`. */
    uint32_t flags;       /**< Bits of #kk_fit_input_flag. */
    uint32_t kind;        /**< A #kk_span_kind. */
    uint32_t reserved;    /**< Must be 0. */
    uint64_t trace;       /**< The trace's id, or a hash of it. */
    uint64_t id;          /**< Its own id within the trace. */
    uint64_t parent;      /**< Its parent's id; 0 for a root. */
    double start;         /**< On its own host's clock; within 10^12 of 0. */
    double duration;      /**< From 0 to 10^9. */
    kk_text service;      /**< Where it ran. */
    kk_text name;         /**< What it did; a route, if it has one. */
    /** What it called, if anything. "db:5432" becomes "db", unless "db:" starts another too. */
    kk_text peer;
    /** What tells it from other calls of its name, such as a query's text. Numbers and quoted
     * values in it are ignored. May be empty. */
    kk_text detail;

    /** How many traces its own stands for, up to 10^15; 0 means 1. It is read from a root. */
    double weight;
    /** Of a cache's read or write, a hash of the key; 0 if that is hidden. Calls to one peer with
     * one `detail` are of one cache. */
    uint64_t key;
    kk_text group;    /**< The service's namespace; may be empty. */
    kk_text instance; /**< The service's replica; may be empty. */
} kk_fit_span;

/** Says why kk_fit_create() would refuse `config`. O(1).
 * @return NULL for a good config, or for NULL; else static text that starts with the wrong field.
 */
KAPASITE_API const char *kk_fit_config_check(const kk_fit_config *config);

/** Makes an empty fit, which the caller destroys. O(1).
 * @param config NULL for the defaults.
 * @param out Receives the fit, or NULL on failure.
 * @return #KAPASITE_OK; an error that kk_fit_config_check() explains; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_fit_create(const kk_fit_config *config, kk_fit **out);

/** Frees the fit, and all that it lent. Cannot fail. */
KAPASITE_API void kk_fit_destroy(kk_fit *fit);

/** Says how many workers each replica of a pool had while it was measured, so that the wait for
 * them is taken out. Call it before adding anything. O(1).
 * @param fit The fit.
 * @param pool A service or a peer of the spans; NULL for the pool that requests arrive at.
 * @param workers From 1 to 1,000,000.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_fit_set_workers(kk_fit *fit, const char *pool, uint64_t workers);

/** Leaves out the requests whose route fits `pattern`, as kk_route_match() judges, with all their
 * calls. Call it before adding anything. O(size).
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_fit_exclude(kk_fit *fit, const char *pattern);

/** Adds a request. On average O(log #KK_FIT_REORDER_DEPTH).
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID, also once the fit is finished;
 * #KAPASITE_ERR_UNSUPPORTED; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_fit_add_request(kk_fit *fit, const kk_fit_request *request);

/** Adds a span. O(1).
 * @return As kk_fit_add_request() does; #KAPASITE_ERR_LIMIT past #KK_FIT_MAX_SPANS.
 */
KAPASITE_API kapasite_status kk_fit_add_span(kk_fit *fit, const kk_fit_span *span);

/** Steps through the requests that the spans record: each root span, and each server span whose
 * trace began outside them. Those with no start or no duration are passed over. So are consumers'
 * spans and lone spans that serve nothing, if a twentieth of the roots are servers'. The first call
 * costs O(spans), and no span can be added after it.
 * @param fit A fit, finished or not.
 * @param cursor 0 at first; the call moves it on.
 * @param out,out_size Receive a request, with `filled_size` in place of its `struct_size`. Its
 * route is folded, and lasts as long as the fit.
 * @return #KAPASITE_OK; #KAPASITE_DONE; #KAPASITE_ERR_INVALID; #KAPASITE_ERR_NO_MEMORY.
 */
KAPASITE_API kapasite_status kk_fit_next_root(kk_fit *fit, uint64_t *cursor, kk_fit_request *out,
                                              size_t out_size);

/** Fits the model; a second call only repeats the summary. O(spans log spans), and a few short
 * simulations. If nothing succeeded, the model has no operations.
 * @param fit The fit.
 * @param out,out_size Receive the summary.
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID; #KAPASITE_ERR_NO_MEMORY; #KAPASITE_ERR_LIMIT if the
 * model would pass a limit of service_parts.h, after which every call gives that.
 */
KAPASITE_API kapasite_status kk_fit_finish(kk_fit *fit, kk_fit_summary *out, size_t out_size);

#endif
