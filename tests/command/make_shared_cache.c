/* make_shared_cache PATH [manual]: holds a known cache open, with a load running, until its input
 * ends. */
#include <kapasite/cache.h>

#include <stdio.h>

int main(int count, char **arguments) {
    const kb_ttl_config store = {.struct_size = sizeof store,
                                 .flags = count > 2 ? KB_TTL_MANUAL_CLOCK : 0,
                                 .max_bytes = 4 << 20};
    const kb_cache_config config = {.struct_size = sizeof config, .store = &store};
    kb_cache *cache = NULL;
    if (count < 2 || kb_cache_open(arguments[1], &config, &cache) != KAPASITE_OK) {
        return 1;
    }
    static char value[100000];
    kb_cache_put(cache, "img/1", 5, value, sizeof value, KB_TTL_FOREVER);
    for (int user = 0; user < 1000; user++) {
        char key[32];
        snprintf(key, sizeof key, "user:%03d", user);
        kb_cache_put(cache, key, 8, value, 10, 3000000);
    }
    for (int hit = 0; hit < 3; hit++) {
        kb_cache_get(cache, "user:007", 8, value, sizeof value, NULL);
    }
    kb_pin *pin = NULL;
    kb_load *load = NULL;
    kb_cache_fetch(cache, "absent", 6, NULL, &pin, &load);
    puts("ready");
    fflush(stdout);
    getchar();
    kb_load_fail(load, 0);
    kb_cache_destroy(cache);
    return 0;
}
