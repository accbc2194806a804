#include "commands/service/picture.h"

#include "base/memory.h"
#include "commands/service/outcome.h"

#include <math.h>
#include <stdlib.h>

enum {
    USUAL_BOXES = 32
};

/* Places are numbered from 1: all parts in turn, by kind. An operation in a pool is at the pool's.
 */
typedef struct place {
    enum kk_part kind;
    const part *found;
    size_t parent; /* on a shortest way from the traffic */
    size_t box;    /* from 1; 0 if it is not drawn */
    bool is_reached;
} place;

typedef struct arrow {
    size_t from, to;
} arrow;

typedef struct sketch {
    const kk_service *model;
    const scenario *one;
    size_t before[PART_KINDS + 1]; /* how many places each kind has before it */
    place *places;
    arrow *arrows;
    size_t arrow_count, arrow_capacity;
    graph *drawn;
} sketch;

static size_t place_count(const sketch *made) {
    return made->before[PART_KINDS];
}

static size_t place_of(const sketch *made, enum kk_part kind, uint32_t id) {
    uint32_t pool = kind == KK_PART_OPERATION ? pool_of(made->model, id) : 0;
    return pool ? made->before[KK_PART_POOL] + pool : made->before[kind] + id;
}

static void list_places(sketch *made) {
    for (enum kk_part kind = KK_PART_TRAFFIC; kind <= KK_PART_CACHE; kind++) {
        made->before[kind + 1] = made->before[kind] + kk_service_count(made->model, kind);
    }
    made->places = allocate(place_count(made) + 1, sizeof *made->places);
    for (enum kk_part kind = KK_PART_TRAFFIC; kind <= KK_PART_CACHE; kind++) {
        for (uint32_t id = 1; id <= kk_service_count(made->model, kind); id++) {
            made->places[made->before[kind] + id] =
                (place){kind, &made->one->parts[kind][id], .is_reached = kind == KK_PART_TRAFFIC};
        }
    }
}

static size_t add_arrow(sketch *made, size_t from, enum kk_part kind, uint32_t id) {
    made->arrows =
        reserve(made->arrows, &made->arrow_capacity, made->arrow_count + 1, sizeof *made->arrows);
    made->arrows[made->arrow_count++] = (arrow){from, place_of(made, kind, id)};
    return place_of(made, kind, id);
}

static void add_arrows_of_traffic(sketch *made, uint32_t id) {
    kk_service_traffic traffic = traffic_of(made->model, id);
    for (size_t i = 0; i < traffic.mix_count; i++) {
        add_arrow(made, id, KK_PART_OPERATION, traffic.mix[i].operation);
    }
    uint32_t candidates = traffic.mix_count ? 0 : kk_service_count(made->model, KK_PART_OPERATION);
    for (uint32_t routed = 1; routed <= candidates; routed++) {
        if (made->one->parts[KK_PART_OPERATION][routed].is_endpoint) {
            add_arrow(made, id, KK_PART_OPERATION, routed);
        }
    }
}

static void add_arrows_of_operation(sketch *made, uint32_t id) {
    for (uint32_t at = 0; (at = kk_service_next_step(made->model, id, at));) {
        kk_service_step step = step_of(made->model, at);
        size_t from = place_of(made, KK_PART_OPERATION, id);
        if (step.cache) {
            from = add_arrow(made, from, KK_PART_CACHE, step.cache);
        }
        if (step.operation) {
            add_arrow(made, from, KK_PART_OPERATION, step.operation);
        }
    }
}

static void find_ways(sketch *made) {
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < made->arrow_count; i++) {
            place *to = &made->places[made->arrows[i].to];
            if (made->places[made->arrows[i].from].is_reached && !to->is_reached) {
                to->is_reached = has_grown = true;
                to->parent = made->arrows[i].from;
            }
        }
    }
}

/* NULL for a place that is in no trouble. */
static const char *alarm_at(const sketch *made, const place *at) {
    if (at->found->pool.flags & KK_REPORT_DEADLOCK) {
        return "deadlocked";
    }
    return at->kind == KK_PART_POOL && at->found->id == made->one->findings.bottleneck
               ? "bottleneck"
               : NULL;
}

static shown phrase(const char *before, shown value, const char *after) {
    shown words;
    snprintf(words.text, sizeof words.text, "%s%.40s%s", before, value.text, after);
    return words;
}

static void add_pool_box(sketch *made, const place *at) {
    const part *pool = at->found;
    const char *alarm = alarm_at(made, at);
    double held = pool->pool.workers ? pool->figures.worker_utilization.mean : (double)NAN;
    double busy = figure_of(made->one, KK_PART_POOL, pool->id, KK_FIGURE_BUSY_WORKERS);
    shown size = show_workers(pool);
    shown use = isnan(held) ? phrase("", show(AS_NUMBER, busy), " busy")
                            : phrase("", show(AS_SHARE, held), " held");
    const char *lines[] = {"pool", size.text, use.text};
    box_look style = pool->pool.limit ? BOX_PLAIN : BOX_DASHED;
    if (alarm || is_blocked(pool)) {
        lines[0] = alarm ? alarm : "blocked";
        style = alarm ? BOX_ALARMED : BOX_WARNED;
    }
    add_box(made->drawn, pool->name, lines, style, held);
}

static void add_place_box(sketch *made, const place *at) {
    const scenario *one = made->one;
    const part *each = at->found;
    if (at->kind == KK_PART_POOL) {
        add_pool_box(made, at);
    } else if (at->kind == KK_PART_CACHE) {
        double hits = figure_of(one, at->kind, each->id, KK_FIGURE_HIT_SHARE);
        shown first = phrase("", show(AS_SHARE, hits), " hits");
        shown second = phrase(
            "", show_rate(one, figure_of(one, at->kind, each->id, KK_FIGURE_MISS_RATE)), " miss");
        add_box(made->drawn, each->name, (const char *const[]){"cache", first.text, second.text},
                BOX_PLAIN, hits);
    } else {
        bool is_traffic = at->kind == KK_PART_TRAFFIC,
             has_times = each->is_steady && each->figures.goodput.mean > 0;
        shown rate = show_rate(one, each->figures.attempt_rate.mean);
        shown time = phrase("p99 ", show_turns(one, each->figures.latency_p99.mean), "");
        const char *const lines[] = {is_traffic ? "traffic" : "outside", rate.text,
                                     has_times ? time.text : ""};
        add_box(made->drawn, each->name, lines, is_traffic ? BOX_ROUND : BOX_DASHED, (double)NAN);
    }
}

static void draw_with_its_way(sketch *made, size_t last, size_t most) {
    size_t added = 0;
    for (size_t at = last; at && !made->places[at].box; at = made->places[at].parent) {
        added++;
    }
    for (size_t at = last; made->drawn->count + added <= most && added;
         at = made->places[at].parent, added--) {
        add_place_box(made, &made->places[at]);
        made->places[at].box = made->drawn->count;
    }
}

typedef struct ranked_place {
    size_t place;
    double weight;
} ranked_place;

static double weight_of(const sketch *made, const place *at) {
    const kk_pool_estimates *figures = &at->found->figures;
    if (alarm_at(made, at)) {
        return (double)INFINITY;
    }
    return at->kind == KK_PART_CACHE ? 1
                                     : figures->mean_queued.mean + figures->worker_utilization.mean;
}

static int by_weight(const void *one, const void *other) {
    const ranked_place *first = one;
    const ranked_place *second = other;
    return first->weight != second->weight ? (first->weight < second->weight ? 1 : -1)
                                           : (first->place > second->place ? 1 : -1);
}

/* Returns how many places could have been drawn. A model that fits keeps the file's order. */
static size_t choose_boxes(sketch *made) {
    ranked_place *ranked = allocate(place_count(made), sizeof *ranked);
    size_t count = 0;
    for (size_t at = 1; at <= place_count(made); at++) {
        if (made->places[at].is_reached) {
            ranked[count++] = (ranked_place){at, weight_of(made, &made->places[at])};
        }
    }
    if (count > USUAL_BOXES) {
        qsort(ranked, count, sizeof *ranked, by_weight);
    }
    for (size_t i = 0; i < count; i++) {
        draw_with_its_way(made, ranked[i].place,
                          isinf(ranked[i].weight) ? MOST_BOXES : USUAL_BOXES);
    }
    free(ranked);
    return count;
}

void draw_service(report *found, const kk_service *model, const scenario *one) {
    sketch made = {model, one, .drawn = allocate(1, sizeof(graph))};
    list_places(&made);
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_TRAFFIC); id++) {
        add_arrows_of_traffic(&made, id);
    }
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_OPERATION); id++) {
        add_arrows_of_operation(&made, id);
    }
    find_ways(&made);
    size_t reached = choose_boxes(&made);
    for (size_t i = 0; i < made.arrow_count; i++) {
        size_t from = made.places[made.arrows[i].from].box;
        size_t to = made.places[made.arrows[i].to].box;
        if (from && to) {
            made.drawn->arrows[from - 1][to - 1] = true;
        }
    }
    made.drawn->caption = made.drawn->count == reached
                              ? formatted("The service")
                              : formatted("The service: the %zu that matter most, of %s parts",
                                          made.drawn->count, show(AS_COUNT, (double)reached).text);
    found->picture = made.drawn;
    free(made.places);
    free(made.arrows);
}
