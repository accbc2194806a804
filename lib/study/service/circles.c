/* Operations and pools make a graph of who can wait for whom. An operation waits for its pool and
 * for its callees, and a pool for whatever its operations call. Nodes that nothing waits for are
 * peeled off, which leaves some only if there is a circle (Kahn). */
#include "study/service/circles.h"

#include "model/duration.h"

typedef struct wait_node {
    uint32_t waiters;
    uint32_t next_operation; /* a pool's first; an operation's next in its pool */
} wait_node;

/* The operations come first, by id, and then the pools. */
typedef struct wait_graph {
    const kk_service *model;
    uint32_t operations;
    wait_node *nodes;
    uint32_t *peeled, peeled_count;
} wait_graph;

typedef void (*wait_visit)(wait_graph *graph, uint32_t awaited);

static void add_waiter(wait_graph *graph, uint32_t awaited) {
    graph->nodes[awaited].waiters++;
}

static void drop_waiter(wait_graph *graph, uint32_t awaited) {
    if (--graph->nodes[awaited].waiters == 0) {
        graph->peeled[graph->peeled_count++] = awaited;
    }
}

static void visit_callees(wait_graph *graph, uint32_t operation, wait_visit visit) {
    for (const kk_model_step *step = kk_first_step(graph->model, operation); step != NULL;
         step = kk_next_step(graph->model, step)) {
        if (step->given.operation != 0 && kk_duration_is_unset(&step->call.timeout)) {
            visit(graph, step->given.operation);
        }
    }
}

static bool can_hold_up_for_ever(const wait_graph *graph, uint32_t id) {
    const kk_service_pool *pool = kk_pool_of(graph->model, id);
    const bool has_no_queue =
        (pool->flags & KK_SERVICE_POOL_QUEUE_LIMIT) != 0 && pool->queue_limit == 0;
    return pool->workers != 0 && pool->max_wait == 0 && !has_no_queue &&
           kk_holds_workers_throughout(pool);
}

static void visit_awaited(wait_graph *graph, uint32_t node, wait_visit visit) {
    if (node > graph->operations) {
        for (uint32_t id = graph->nodes[node].next_operation; id != 0;
             id = graph->nodes[id].next_operation) {
            visit_callees(graph, id, visit);
        }
        return;
    }
    const uint32_t pool = kk_operation_of(graph->model, node)->given.pool;
    if (pool != 0 && can_hold_up_for_ever(graph, pool)) {
        visit(graph, graph->operations + pool);
    }
    visit_callees(graph, node, visit);
}

bool kk_waits_in_circle(const kk_service *model, kapasite_arena *arena) {
    wait_graph graph = {.model = model, .operations = kk_count_of(model, KK_PART_OPERATION)};
    const uint32_t count = graph.operations + kk_count_of(model, KK_PART_POOL);
    graph.nodes = kapasite_arena_take(arena, (size_t)count + 1, sizeof *graph.nodes);
    graph.peeled = kapasite_arena_take(arena, count, sizeof *graph.peeled);
    if (graph.nodes == NULL || graph.peeled == NULL) {
        return false;
    }
    for (uint32_t id = 1; id <= graph.operations; id++) {
        const uint32_t pool = kk_operation_of(model, id)->given.pool;
        if (pool != 0) {
            graph.nodes[id].next_operation = graph.nodes[graph.operations + pool].next_operation;
            graph.nodes[graph.operations + pool].next_operation = id;
        }
    }
    for (uint32_t node = 1; node <= count; node++) {
        visit_awaited(&graph, node, add_waiter);
    }
    for (uint32_t node = 1; node <= count; node++) {
        if (graph.nodes[node].waiters == 0) {
            graph.peeled[graph.peeled_count++] = node;
        }
    }
    for (uint32_t i = 0; i < graph.peeled_count; i++) {
        visit_awaited(&graph, graph.peeled[i], drop_waiter);
    }
    return graph.peeled_count < count;
}
