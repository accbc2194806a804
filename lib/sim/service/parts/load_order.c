#include "sim/service/parts/load_order.h"

void kk_load_order_add(kk_load_order *ranking, kk_rank *rank, kapasite_arena *memory) {
    if (!kapasite_buffer_cover(&ranking->rings, rank->load, sizeof(kk_rank *), memory)) {
        return;
    }
    kk_rank **first = (kk_rank **)ranking->rings.elements + rank->load;
    if (*first == NULL) {
        *first = rank->before = rank->after = rank;
    } else {
        rank->after = *first;
        rank->before = (*first)->before;
        rank->before->after = rank->after->before = rank;
    }
    if (rank->load < ranking->least || kk_least_loaded(ranking) == NULL) {
        ranking->least = rank->load;
    }
}

/* After this, only an addition makes `least` right again. */
static void unlink_rank(kk_load_order *ranking, kk_rank *rank) {
    if (rank->after == NULL) {
        return;
    }
    kk_rank **first = (kk_rank **)ranking->rings.elements + rank->load;
    if (*first == rank) {
        *first = rank->after != rank ? rank->after : NULL;
    }
    rank->before->after = rank->after;
    rank->after->before = rank->before;
    rank->before = rank->after = NULL;
}

void kk_load_order_remove(kk_load_order *ranking, kk_rank *rank) {
    unlink_rank(ranking, rank);
    while (ranking->least < ranking->rings.capacity && kk_least_loaded(ranking) == NULL) {
        ranking->least++;
    }
}

void kk_load_order_move(kk_load_order *ranking, kk_rank *rank, size_t load,
                        kapasite_arena *memory) {
    unlink_rank(ranking, rank);
    rank->load = load;
    kk_load_order_add(ranking, rank, memory);
}
