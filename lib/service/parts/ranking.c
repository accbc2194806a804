#include "service/parts/ranking.h"

void kk_ranking_add(kk_ranking *ranking, kk_rank *rank, kk_memory *memory) {
    if (!kk_array_cover(&ranking->rings, rank->load, sizeof(kk_rank *), memory)) {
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

void kk_ranking_remove(kk_ranking *ranking, kk_rank *rank) {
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

void kk_ranking_move(kk_ranking *ranking, kk_rank *rank, size_t load, kk_memory *memory) {
    kk_ranking_remove(ranking, rank);
    rank->load = load;
    kk_ranking_add(ranking, rank, memory);
}
