#include "fit/measure/arrivals.h"

#include "core/elementary.h"
#include "core/random.h"
#include "fit/measure/queue.h"

#include <math.h>

enum {
    FEWEST_TO_SIZE = 300,
    MOST_BLOCKS = 65536,
    DRAWS_OF_THE_MODEL = 3
};

#define FEWEST_SECONDS 20
#define FEWEST_ARRIVALS 50
#define FEWEST_MISSING 20  /* arrivals, for a lull not to be chance */
#define SHORTEST_BREAK 120 /* seconds, if it is a quarter of the whole */
#define SURE_BREAK 3600
#define SHORTEST_BLOCK 0.001
#define BURSTY_DISPERSION 1.5
#define UNEVEN_RATIO 1.2
#define NEGLIGIBLE_CHANGE 0.03

static bool is_break(double silence, double whole, double usual_gap) {
    return silence > FEWEST_MISSING * usual_gap &&
           (silence >= SURE_BREAK || (silence >= SHORTEST_BREAK && silence >= whole / 4));
}

/* A request is written down when it ends, so a recording has long ones that arrived before it
 * began, but not the short ones that came with them. It was surely on for the first to end. A stray
 * line from another day is passed over first. */
double kk_beginning_of(const kk_timed *requests, size_t count) {
    const double last = requests[count - 1].start;
    size_t first = 0;
    for (size_t i = 1; i <= count / FEWEST_ARRIVALS; i++) {
        if (is_break(requests[i].start - requests[i - 1].start, last - requests[0].start,
                     (last - requests[i].start) / (double)(count - i))) {
            first = i;
        }
    }
    size_t first_to_end = first;
    for (size_t i = first; i < count; i++) {
        const kk_timed *best = &requests[first_to_end];
        if (requests[i].start + requests[i].duration < best->start + best->duration) {
            first_to_end = i;
        }
    }
    const double later = (double)(count - first_to_end);
    const double lead = requests[first_to_end].start - requests[first].start;
    const bool lacks_arrivals =
        later >= FEWEST_ARRIVALS &&
        later * lead > (double)(2 * (first_to_end - first) + FEWEST_MISSING) *
                           (last - requests[first_to_end].start);
    return requests[lacks_arrivals ? first_to_end : first].start;
}

void kk_exclude_by_period(kk_arrivals_seen *seen, const kk_fit_config *config, kk_timed *requests,
                          size_t count) {
    if (!seen->has_beginning && count > 0) {
        seen->beginning = kk_beginning_of(requests, count);
        seen->has_beginning = true;
    }
    for (size_t i = 0; i < count; i++) {
        const double since = requests[i].start - seen->beginning;
        seen->excluded += (requests[i].flags & KK_TIMED_EXCLUDED) != 0;
        if ((config->from > 0 && since < config->from) ||
            (config->until > 0 && since >= config->until)) {
            requests[i].flags |= KK_TIMED_EXCLUDED;
        }
    }
}

void kk_count_request(kk_arrivals_seen *seen, const kk_timed *request) {
    const double weight = (double)request->weight;
    const double count = (request->flags & KK_FIT_INPUT_NO_START) != 0 ? weight : 1;
    if ((request->flags & KK_TIMED_EXCLUDED) != 0) {
        return;
    }
    if ((request->flags & KK_TIMED_PROBE) != 0) {
        seen->probes += count;
        return;
    }
    seen->requests += count;
    seen->weight += weight;
    if ((request->flags & KK_FIT_INPUT_FAILED) != 0) {
        seen->failed += count;
        seen->failed_time += count * request->duration;
    }
}

/* ---- Blocks ---- */

static double length_of(const kk_block *block) {
    return block->until - block->from;
}

static double rate_in(const kk_block *block) {
    return block->sum / length_of(block);
}

/* Of Poisson arrivals, without the terms that no joining changes. */
static double likelihood_of(double count, double length) {
    return count > 1e-12 ? count * kapasite_log(count / fmax(length, 1e-9)) : 0;
}

static double cost_of_joining_rates(const kk_block *one, const kk_block *other) {
    return likelihood_of(one->count, length_of(one)) +
           likelihood_of(other->count, length_of(other)) -
           likelihood_of(one->count + other->count, other->until - one->from);
}

/* A few arrivals that came together among many others, as after a client's stall, are no burst. */
static double cost_without_clumps(const kk_block *one, const kk_block *other) {
    const kk_block *denser = rate_in(one) > rate_in(other) ? one : other;
    const kk_block *sparser = denser == one ? other : one;
    const bool is_clump = denser->count < FEWEST_MISSING && sparser->count >= FEWEST_ARRIVALS;
    return is_clump ? 0 : cost_of_joining_rates(one, other);
}

/* Each stamp's arrivals get the time up to the next stamp. Several with one exact stamp are a
 * burst, and get an instant. `blocks` has room for one for each arrival. Returns how many it made.
 */
static size_t make_blocks(const kk_timed *arrivals, size_t count, double next_start,
                          kk_block *blocks) {
    size_t made = 0;
    for (size_t i = 0; i < count;) {
        kk_block block = {.from = arrivals[i].start};
        const bool is_exact = (arrivals[i].flags & KK_FIT_INPUT_ROUGH_START) == 0;
        for (; i < count && arrivals[i].start < block.from + SHORTEST_BLOCK / 2; i++) {
            block.count++;
            block.sum += (double)arrivals[i].weight;
        }
        block.until = i < count ? arrivals[i].start : next_start;
        if (!(block.until > block.from)) {
            /* The last arrival only marks the end, and any that came with it join the rest. */
            const double others = isnan(next_start) ? 1 - 1 / block.count : 1;
            if (made > 0) {
                blocks[made - 1].count += others * block.count;
                blocks[made - 1].sum += others * block.sum;
            }
        } else if (is_exact && block.count > 1 && length_of(&block) > 2 * SHORTEST_BLOCK) {
            blocks[made++] =
                (kk_block){block.from, block.from + SHORTEST_BLOCK, block.count, block.sum};
            blocks[made++] = (kk_block){block.from + SHORTEST_BLOCK, block.until, 0, 0};
        } else {
            blocks[made++] = block;
        }
    }
    return made;
}

/* A batch's arrivals, and the test of some blocks against them. */
typedef struct arrival_check {
    kapasite_arena *arena;
    const kk_call_batch *batch;
    KAPASITE_LIST(kk_timed) real, drawn; /* a real one's `kind` is its place in the batch */
    kapasite_random random;
    double mean_time;
    uint64_t replayed;
} arrival_check;

/* A time at random, as slow as the spell that the real arrival at `place` met. A batch of traces
 * has its spells further down, so its times keep their order. */
static double draw_time(arrival_check *check, size_t place) {
    const kk_call_batch *batch = check->batch;
    const kk_timed *real = check->real.items;
    if (batch->own == NULL) {
        return kk_served_time(&real[check->drawn.count % check->real.count]);
    }
    const size_t any = (size_t)kapasite_random_below(&check->random, check->real.count);
    return batch->own[real[any].kind] * batch->slowness[real[place].kind];
}

static uint64_t size_for_blocks(arrival_check *check, const kk_block *blocks, size_t count) {
    check->drawn.count = 0;
    size_t place = 0;
    for (const kk_block *block = blocks; block < blocks + count; block++) {
        double passed = 0; /* of the block's count */
        while ((passed -= kapasite_log(1 - kapasite_random_unit(&check->random))) < block->count) {
            kk_timed drawn = {.start = block->from + length_of(block) * passed / block->count};
            while (place + 1 < check->real.count &&
                   check->real.items[place + 1].start <= drawn.start) {
                place++;
            }
            drawn.duration = draw_time(check, place);
            if (!KAPASITE_APPEND(check->arena, check->drawn, drawn)) {
                return 0;
            }
        }
    }
    return kk_workers_needed(check->arena, check->drawn.items, check->drawn.count, check->mean_time,
                             check->replayed);
}

/* The real arrivals are one draw too, so only blocks that fall short every time are too coarse. */
static uint64_t best_size_for_blocks(arrival_check *check, const kk_block *blocks, size_t count) {
    uint64_t best = 0;
    for (int draw = 0;
         draw < DRAWS_OF_THE_MODEL && (draw == 0 || !kk_sizes_agree(check->replayed, best));
         draw++) {
        best = kapasite_max(best, size_for_blocks(check, blocks, count));
    }
    return best;
}

/* Bursts that are each too small to stand out from chance may matter together. So clumps come back,
 * and the threshold falls, until the sizes agree. If they never do, detail is not what is missing.
 */
static size_t choose_blocks(arrival_check *check, kk_arrivals_seen *seen, double next_start,
                            kk_block *blocks) {
    static const double eased[] = {1, 1, 0.5, 0.3, 0.18, 0.1, 1};
    size_t count = 0;
    uint64_t modelled = 0;
    double threshold = 0;
    for (size_t i = 0; i < sizeof eased / sizeof *eased; i++) {
        threshold = eased[i] * kk_clear_difference((double)check->real.count);
        count = make_blocks(check->real.items, check->real.count, next_start, blocks);
        count = kk_join_blocks(blocks, count, cost_of_joining_rates, threshold);
        if (i == 0) {
            count = kk_join_blocks(blocks, count, cost_without_clumps, threshold);
        }
        modelled = check->replayed != 0 && count != 0 ? best_size_for_blocks(check, blocks, count)
                                                      : check->replayed;
        if (kk_sizes_agree(check->replayed, modelled)) {
            break;
        }
    }
    seen->threshold = seen->threshold == 0 ? threshold : fmin(seen->threshold, threshold);
    if (check->replayed > seen->replayed_workers) {
        seen->replayed_workers = check->replayed;
        seen->modelled_workers = modelled;
    }
    return count;
}

/* Second differences are blind to a rate that is level or changes steadily. For Poisson arrivals
 * their squares average six times the rate. After three empty seconds they are 0. */
static void add_to_roughness(kk_arrivals_seen *seen, double arrival) {
    const int64_t second = (int64_t)floor(arrival - seen->beginning);
    if (seen->seconds_seen == 0 && seen->recent[0] == 0) {
        seen->second = second;
    }
    for (int passed = 0; seen->second < second && passed < 3; passed++, seen->second++) {
        const double bend = seen->recent[0] - 2 * seen->recent[1] + seen->recent[2];
        seen->roughness += ++seen->seconds_seen >= 3 ? bend * bend : 0;
        seen->recent[2] = seen->recent[1];
        seen->recent[1] = seen->recent[0];
        seen->recent[0] = 0;
    }
    if (seen->second <= second) {
        seen->second = second;
        seen->recent[0]++;
    }
}

/* One from before the beginning is no arrival, unless it is another log's, which came late. */
static bool gather_arrivals(arrival_check *check, kk_arrivals_seen *seen) {
    for (size_t i = 0; i < check->batch->count; i++) {
        kk_timed request = check->batch->calls[i];
        kk_count_request(seen, &request);
        const bool is_early =
            request.start < seen->beginning && (request.flags & KK_TIMED_LATE) == 0;
        if ((request.flags & (KK_TIMED_EXCLUDED | KK_TIMED_PROBE)) != 0 || is_early) {
            continue;
        }
        add_to_roughness(seen, request.start);
        request.kind = (uint32_t)i;
        if (!KAPASITE_APPEND(check->arena, check->real, request)) {
            return false;
        }
        check->mean_time +=
            (kk_served_time(&request) - check->mean_time) / (double)check->real.count;
    }
    return true;
}

/* Where a block begins or ends, and what that does to the rates. */
typedef struct block_edge {
    double time, count, sum;
    int open;
} block_edge;

/* Makes the blocks follow one another with no gaps, by adding up those that overlap. */
static bool add_up_blocks(kapasite_arena *arena, kk_arrivals_seen *seen) {
    const size_t count = 2 * seen->blocks.count;
    block_edge *edges = kapasite_arena_take_unzeroed(arena, count, sizeof *edges);
    for (size_t i = 0; edges != NULL && i < count; i += 2) {
        const kk_block *block = &seen->blocks.items[i / 2];
        edges[i] = (block_edge){block->from, block->count / length_of(block), rate_in(block), 1};
        edges[i + 1] = (block_edge){block->until, -edges[i].count, -edges[i].sum, -1};
    }
    if (edges == NULL || !kk_sort(arena, edges, count, sizeof *edges)) {
        return false;
    }
    seen->blocks.count = 0;
    block_edge now = {.open = 0};
    for (size_t i = 0; i + 1 < count; i++) {
        now.open += edges[i].open;
        now.count = now.open > 0 ? fmax(0, now.count + edges[i].count) : 0;
        now.sum = now.open > 0 ? fmax(0, now.sum + edges[i].sum) : 0;
        const double length = edges[i + 1].time - edges[i].time;
        const kk_block block = {edges[i].time, edges[i + 1].time, now.count * length,
                                now.sum * length};
        if (length > 0 && !KAPASITE_APPEND(arena, seen->blocks, block)) {
            return false;
        }
    }
    kapasite_arena_give_back(arena, edges);
    return true;
}

/* Memory is bounded, so a very long log's weakest bursts are given up. */
static bool keep_blocks_few(kapasite_arena *arena, kk_arrivals_seen *seen, size_t most) {
    if (!add_up_blocks(arena, seen)) {
        return false;
    }
    double threshold = seen->threshold > 0 ? seen->threshold : kk_clear_difference(seen->requests);
    do {
        seen->blocks.count = kk_join_blocks(seen->blocks.items, seen->blocks.count,
                                            cost_of_joining_rates, threshold);
        seen->has_lost_bursts |= seen->blocks.count > most && seen->threshold > 0;
        threshold *= 1.25;
    } while (seen->blocks.count > most);
    return true;
}

bool kk_add_period(kapasite_arena *arena, kk_arrivals_seen *seen, kk_block period) {
    return KAPASITE_APPEND(arena, seen->blocks, period) &&
           (seen->blocks.count < 2 * (size_t)MOST_BLOCKS ||
            keep_blocks_few(arena, seen, MOST_BLOCKS));
}

bool kk_add_arrivals(kapasite_arena *arena, kk_arrivals_seen *seen, const kk_call_batch *batch,
                     double next_start, bool is_checked) {
    arrival_check check = {arena, batch, .random = kapasite_random_start(0, NULL, NULL)};
    kk_block *blocks = kapasite_arena_take_unzeroed(arena, batch->count, sizeof *blocks);
    if (blocks == NULL || !gather_arrivals(&check, seen)) {
        return false;
    }
    if (is_checked && check.real.count >= FEWEST_TO_SIZE) {
        check.replayed = kk_workers_needed(arena, check.real.items, check.real.count,
                                           check.mean_time, seen->replayed_workers);
    }
    const size_t count = choose_blocks(&check, seen, next_start, blocks);
    bool good = kapasite_arena_ok(arena);
    for (size_t i = 0; good && i < count; i++) {
        good = kk_add_period(arena, seen, blocks[i]);
    }
    kapasite_arena_give_back(arena, blocks);
    kapasite_arena_give_back(arena, check.real.items);
    kapasite_arena_give_back(arena, check.drawn.items);
    return good;
}

/* ---- The end ---- */

/* A silence has the arrival before it in its block, and perhaps one or two more. */
static bool may_be_break(const kk_block *block) {
    return block->count < 3.5 && length_of(block) >= SHORTEST_BREAK;
}

/* Metrics say when nothing came, so only batches have breaks. `whole` receives all the rest. */
static bool find_breaks(kapasite_arena *arena, kk_arrivals_seen *seen, kk_block *whole) {
    const kk_block *blocks = seen->blocks.items;
    const size_t count = seen->blocks.count;
    kk_block rest = {0};
    for (size_t i = 0; i < count; i++) {
        rest.until += may_be_break(&blocks[i]) ? 0 : length_of(&blocks[i]);
        rest.count += blocks[i].count;
    }
    for (size_t i = 0; i < count; i++) {
        if (may_be_break(&blocks[i]) && rest.count >= FEWEST_ARRIVALS && seen->threshold > 0 &&
            is_break(length_of(&blocks[i]), blocks[count - 1].until - blocks[0].from,
                     rest.until > 0 ? rest.until / rest.count : (double)INFINITY)) {
            if (!KAPASITE_APPEND(arena, seen->breaks,
                                 ((kk_break){blocks[i].from, blocks[i].until}))) {
                return false;
            }
        } else {
            whole->until += length_of(&blocks[i]);
            whole->count += blocks[i].count;
            whole->sum += blocks[i].sum;
        }
    }
    return true;
}

double kk_model_time(const kk_arrivals_seen *seen, double time) {
    double since = time - seen->start;
    for (size_t i = 0; i < seen->breaks.count && seen->breaks.items[i].from < time; i++) {
        since -= fmin(time, seen->breaks.items[i].until) - seen->breaks.items[i].from;
    }
    return fmax(since, 0);
}

/* Puts the blocks on the model's clock. Those on each side of a break may then be alike. */
static void close_breaks(kk_arrivals_seen *seen, double rate) {
    size_t kept = 0;
    bool is_level = true;
    for (size_t i = 0; i < seen->blocks.count; i++) {
        kk_block block = seen->blocks.items[i];
        block.from = kept > 0 ? seen->blocks.items[kept - 1].until : 0;
        block.until = kk_model_time(seen, block.until);
        if (length_of(&block) > 1e-5) {
            seen->blocks.items[kept++] = block;
        }
    }
    kept = kk_join_blocks(seen->blocks.items, kept, cost_of_joining_rates, seen->threshold);
    for (size_t i = 0; i < kept; i++) {
        is_level &= fabs(rate_in(&seen->blocks.items[i]) - rate) <= NEGLIGIBLE_CHANGE * rate;
    }
    seen->blocks.count = is_level ? 0 : kept;
}

/* The busiest period of a length starts with a block, or near enough. */
static kk_block busiest_of_length(const kk_arrivals_seen *seen, double length) {
    const kk_block *blocks = seen->blocks.items;
    const size_t count = seen->blocks.count;
    kk_block busiest = {.until = length};
    kk_block inside = {0}; /* the blocks from `first` up to `end` */
    for (size_t first = 0, end = 0; first < count; first++) {
        const double until = blocks[first].from + length;
        for (; end < count && blocks[end].until <= until; end++) {
            inside.count += blocks[end].count;
            inside.sum += blocks[end].sum;
        }
        kk_block period = {blocks[first].from, until, inside.count, inside.sum};
        if (end < count) {
            const double share = (until - blocks[end].from) / length_of(&blocks[end]);
            period.count += share * blocks[end].count;
            period.sum += share * blocks[end].sum;
        }
        busiest = period.sum > busiest.sum ? period : busiest;
        inside.count -= blocks[first].count;
        inside.sum -= blocks[first].sum;
    }
    return busiest;
}

static bool is_clearly_busier(const kk_block *busy, const kk_block *usual, double dispersion) {
    const double expected = usual->count / length_of(usual) * length_of(busy);
    return busy->count > UNEVEN_RATIO * expected &&
           busy->count > expected + 4.5 * sqrt(expected * fmax(1, dispersion)) + 4;
}

/* A period that is longer than the peak, as an hour is around a short load test, would dilute it.
 * So it shrinks for as long as that makes it clearly busier. */
static void find_busiest(const kk_arrivals_seen *seen, const kk_block *whole,
                         kk_fit_summary *summary) {
    static const double lengths[] = {3600, 900, 300, 60, 30, 10, 5, 0};
    const double *length = lengths;
    while (*length > summary->length / 10) {
        length++;
    }
    if (*length == 0 || whole->count < FEWEST_ARRIVALS) {
        return;
    }
    kk_block busiest = busiest_of_length(seen, *length);
    if (is_clearly_busier(&busiest, whole, summary->dispersion)) {
        summary->flags |= KK_FIT_SUMMARY_UNEVEN;
        while (*++length > 0) {
            const kk_block shorter = busiest_of_length(seen, *length);
            if (!is_clearly_busier(&shorter, &busiest, summary->dispersion)) {
                break;
            }
            busiest = shorter;
        }
    }
    summary->busiest_from = busiest.from - summary->start;
    summary->busiest_length = round(length_of(&busiest));
    summary->busiest_rate = summary->rate * rate_in(&busiest) / rate_in(whole);
}

static void judge_bursts(const kk_arrivals_seen *seen, const kk_block *whole,
                         kk_fit_summary *summary) {
    if (seen->seconds_seen == 0 || summary->length < FEWEST_SECONDS ||
        whole->count < FEWEST_ARRIVALS) {
        return;
    }
    summary->dispersion = seen->roughness / (6 * whole->count * (1 - 2 / summary->length));
    const double error = sqrt(4 / summary->length + 1 / whole->count);
    if (summary->dispersion > fmax(BURSTY_DISPERSION, 1 + 4 * error)) {
        summary->flags |= KK_FIT_SUMMARY_BURSTY;
    }
}

bool kk_finish_arrivals(kapasite_arena *arena, kk_arrivals_seen *seen, double sampled,
                        kk_fit_summary *summary) {
    kk_block whole = {0};
    if (!keep_blocks_few(arena, seen, MOST_BLOCKS) || !find_breaks(arena, seen, &whole)) {
        return false;
    }
    const double stated = seen->requests > 0 ? seen->weight / seen->requests : 1;
    const size_t count = seen->blocks.count;
    seen->start = count > 0 ? seen->blocks.items[0].from : seen->beginning;
    *summary =
        (kk_fit_summary){.requests = (uint64_t)round(fmin(seen->requests, 0x1p63)),
                         .failed = (uint64_t)round(fmin(seen->failed, 0x1p63)),
                         .failed_mean = seen->failed > 0 ? seen->failed_time / seen->failed : 0,
                         .start = seen->start,
                         .length = whole.until,
                         .probes = (uint64_t)round(fmin(seen->probes, 0x1p63)),
                         .excluded = (uint64_t)round(fmin(seen->excluded, 0x1p63)),
                         .scale = sampled > 0 ? 1 / sampled : stated,
                         .replayed_workers = seen->replayed_workers,
                         .modelled_workers = seen->modelled_workers};
    for (size_t i = 0; i < seen->breaks.count; i++) {
        summary->breaks += seen->breaks.items[i].until - seen->breaks.items[i].from;
    }
    if (whole.sum == 0 || seen->weight == 0) {
        seen->blocks.count = 0;
        return true;
    }
    summary->rate = rate_in(&whole) * summary->scale / stated;
    judge_bursts(seen, &whole, summary);
    find_busiest(seen, &whole, summary);
    close_breaks(seen, rate_in(&whole));
    return true;
}
