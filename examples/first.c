#include <kapasite/kapasite.h>

#include <stdio.h>

int main(void) {
    kb_ttl_store *store;
    if (kb_ttl_store_create(NULL, &store) != KAPASITE_OK) {
        return 1;
    }
    const void *user;
    size_t size;
    if (kb_ttl_store_put(store, "session:7", 9, "ada", 3, 30000) == KAPASITE_OK && /* for 30 s */
        kb_ttl_store_get(store, "session:7", 9, &user, &size) == KAPASITE_OK) {
        printf("session:7 belongs to %.*s\n", (int)size, (const char *)user);
    }
    kb_ttl_store_destroy(store);
    return 0;
}
