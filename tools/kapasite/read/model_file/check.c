#include "read/model_file/check.h"

#include "base/memory.h"
#include "read/model_file/changes.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_NAMED_IN_CIRCLE = 8
};

typedef enum visit {
    UNSEEN,
    ON_THE_PATH,
    CLEARED
} visit;

typedef struct circle_search {
    const service_model *model;
    visit *visits;  /* by id */
    uint32_t *next; /* by id: whom it calls on the path */
    problem *why;
} circle_search;

bool blame_part(const service_model *model, enum kk_part kind, uint32_t id, size_t line,
                problem *why) {
    const model_part *part = part_of(model, kind, id);
    problem_locate(why, "%s '%s'", words_for[kind].noun, part->name);
    return blame_line(model->source, line ? line : part->line, why);
}

static bool refuse_circle(const circle_search *search, uint32_t last, const model_step *step) {
    char *names = NULL;
    size_t count = 0;
    for (uint32_t id = step->operation; id != last; id = search->next[id], count++) {
        if (count <= MOST_NAMED_IN_CIRCLE) {
            append(&names, "%s -> ",
                   count < MOST_NAMED_IN_CIRCLE ? name_of(search->model, KK_PART_OPERATION, id)
                                                : "...");
        }
    }
    problem_set(search->why, STATUS_FAILED, "its calls go in a circle: %s%s -> %s",
                names ? names : "", name_of(search->model, KK_PART_OPERATION, last),
                name_of(search->model, KK_PART_OPERATION, step->operation));
    free(names);
    return blame_part(search->model, KK_PART_OPERATION, last, step->line, search->why);
}

/* The library finds circles too, but has no names to list. */
static bool has_no_circle(const circle_search *search, uint32_t id) {
    const step_list *steps = &part_of(search->model, KK_PART_OPERATION, id)->operation.steps;
    search->visits[id] = ON_THE_PATH;
    for (size_t i = 0; i < steps->count; i++) {
        uint32_t callee = search->next[id] = steps->items[i].operation;
        if (callee && search->visits[callee] == ON_THE_PATH) {
            return refuse_circle(search, id, &steps->items[i]);
        }
        if (callee && search->visits[callee] == UNSEEN && !has_no_circle(search, callee)) {
            return false;
        }
    }
    search->visits[id] = CLEARED;
    return true;
}

static bool check_calls(const service_model *model, problem *why) {
    uint32_t count = model->parts[KK_PART_OPERATION].count;
    circle_search search = {model, allocate(count + 1, sizeof(visit)),
                            allocate(count + 1, sizeof(uint32_t)), why};
    bool good = true;
    for (uint32_t id = 1; good && id <= count; id++) {
        good = search.visits[id] == CLEARED || has_no_circle(&search, id);
    }
    free(search.visits);
    free(search.next);
    return good;
}

static const char *lack_in(enum kk_part kind, const model_part *part) {
    const model_traffic *traffic = &part->traffic;
    if (kind == KK_PART_CACHE) {
        return part->cache.keys.given ? NULL : "say how many 'keys' are read from it";
    }
    if (kind == KK_PART_POOL) {
        return part->pool.per && part->pool.replicas.value > 1
                   ? "'per' gives it that pool's replicas, so it takes no 'replicas'"
                   : NULL;
    }
    if (is_given(&traffic->arrivals) || traffic->replayed.count) {
        return NULL;
    }
    if (!traffic->rate.given && !traffic->clients.given) {
        return "say how requests arrive, with 'rate', 'clients' or 'arrivals'";
    }
    return traffic->mix.count ? NULL : "say what it calls, with 'call' or 'mix'";
}

static bool check_parts(const service_model *model, enum kk_part kind, problem *why) {
    for (uint32_t id = 1; id <= model->parts[kind].count; id++) {
        const char *lack = lack_in(kind, part_of(model, kind, id));
        if (lack) {
            return FAIL(why, "%s", lack) || blame_part(model, kind, id, 0, why);
        }
    }
    return true;
}

static bool can_overflow(const service_model *model, uint32_t id, uint64_t clients) {
    const model_pool *pool = &part_of(model, KK_PART_POOL, id)->pool;
    const model_pool *host = pool->per ? &part_of(model, KK_PART_POOL, pool->per)->pool : pool;
    double room = (double)pool->workers.value + (double)pool->queue.value;
    return pool->queue.given && pool->workers.given && !pool->nonblocking &&
           (double)clients > room * fmax((double)host->replicas.value, 1);
}

/* Whether a call can fail before any time has passed. */
static bool can_fail_at_once(const service_model *model, const call_settings *call, uint32_t id,
                             uint64_t clients) {
    const model_operation *operation = &part_of(model, KK_PART_OPERATION, id)->operation;
    const model_step *first = operation->steps.count ? operation->steps.items : NULL;
    if (call->is_optional || (call->retries.value && is_given(&call->backoff))) {
        return false;
    }
    return call->breaker.share > 0 ||
           (operation->pool && can_overflow(model, operation->pool, clients)) ||
           (first && first->kind == KK_STEP_CALL &&
            can_fail_at_once(model, &first->call, first->operation, clients));
}

static bool check_clients(const service_model *model, problem *why) {
    for (uint32_t id = 1; id <= model->parts[KK_PART_TRAFFIC].count; id++) {
        const model_traffic *traffic = &part_of(model, KK_PART_TRAFFIC, id)->traffic;
        bool spins = traffic->clients.given && !is_given(&traffic->think);
        for (size_t i = 0; spins && i < traffic->mix.count; i++) {
            spins = can_fail_at_once(model, &traffic->call, traffic->mix.entries[i].operation,
                                     traffic->clients.value);
        }
        if (spins) {
            return FAIL(why, "a client that a full queue or a breaker turns away would ask again "
                             "at once, without end; give it 'think'") ||
                   blame_part(model, KK_PART_TRAFFIC, id, 0, why);
        }
    }
    return true;
}

static const char *misfit_in(const service_model *model, const model_change *change) {
    const model_part *part = part_of(model, changed_part(change), change->target);
    if (change->kind == KK_SERVICE_SET_RATE && !part->traffic.rate.given) {
        return "that traffic has no 'rate' to change";
    }
    if (change->kind == KK_SERVICE_SET_CLIENTS && !part->traffic.clients.given) {
        return "that traffic has no 'clients' to change";
    }
    return !is_incident(change) && change->until.given && isnan(value_after(model, change))
               ? "only a fixed timeout can come back at 'until'"
               : NULL;
}

bool check_whole_model(const service_model *model, problem *why) {
    for (size_t i = 0; i < model->change_count; i++) {
        const char *misfit = misfit_in(model, &model->changes[i]);
        if (misfit) {
            return FAIL(why, "set: %s", misfit) ||
                   blame_line(model->source, model->changes[i].line, why);
        }
    }
    return check_parts(model, KK_PART_POOL, why) && check_parts(model, KK_PART_CACHE, why) &&
           check_parts(model, KK_PART_TRAFFIC, why) && check_calls(model, why) &&
           check_clients(model, why);
}
