/* An outside program, valid as C and as C++, that uses enough to need libm and locks too. */
#include <kapasite/kapasite.h>

#include <stdio.h>
#include <string.h>

static int store_returns_a_value(void) {
    kb_ttl_store *store = NULL;
    const void *value = NULL;
    size_t size = 0;
    const int found = kb_ttl_store_create(NULL, &store) == KAPASITE_OK &&
                      kb_ttl_store_put(store, "key", 3, "value", 5, 3600000) == KAPASITE_OK &&
                      kb_ttl_store_get(store, "key", 3, &value, &size) == KAPASITE_OK &&
                      size == 5 && memcmp(value, "value", size) == 0;
    kb_ttl_store_destroy(store);
    return found;
}

static int pool_keeps_up(void) {
    kk_pool_config config;
    memset(&config, 0, sizeof config);
    config.struct_size = sizeof config;
    config.turns = 100;
    config.workers = 1;
    config.arrival_rate = 0.5;
    config.work.mean = 1;
    kk_pool_estimates estimates;
    return kk_pool_replicate(&config, NULL, &estimates, sizeof estimates) == KAPASITE_OK &&
           estimates.throughput.mean == 0.5;
}

int main(void) {
    if (!store_returns_a_value() || !pool_keeps_up()) {
        return 1;
    }
    puts(kapasite_version());
    return 0;
}
