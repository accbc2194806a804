#include <kapasite/kapasite.h>

#include <cstdio>

int main() {
    kk_pool_config pool{};
    pool.struct_size = sizeof pool;
    pool.turns = 20000; // of 1 ms each
    pool.workers = 8;
    pool.arrival_rate = 3;
    pool.work.mean = 1;
    pool.call.mean = 20;
    pool.dependency_rate = 2;

    kk_pool_diagnosis found;
    if (kk_pool_diagnose(&pool, nullptr, &found, sizeof found) != KAPASITE_OK) {
        return 1;
    }
    std::printf("%s: %.0f/s now, %.0f/s without blocking\n", kk_verdict_name(found.verdict),
                found.as_is.goodput * 1000, found.nonblocking.goodput * 1000);
}
