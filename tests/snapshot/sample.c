/* Takes the sample between platforms, releases and readers.
 *
 *   snapshot_sample save FILE    saves it
 *   snapshot_sample check FILE   fails unless both handles restore exactly it
 *   snapshot_sample list FILE    prints any snapshot's entries as the library reads them */
#include "snapshot/sample.h"

static void save(const char *path) {
    const subject it = make_sample(CACHE);
    assert_ok(CALL(it, save, path));
    end(it);
}

static void check(const char *path) {
    const subject expected = make_sample(STORE);
    for (kind which = STORE; which < KINDS; which++) {
        const subject it = make(which, MANUAL);
        assert_ok(CALL(it, restore, path, NULL));
        require_same(it, expected);
        end(it);
    }
    end(expected);
}

static void print_hex(const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        printf("%02x", ((const unsigned char *)bytes)[i]);
    }
    printf(",");
}

static void list(const char *path) {
    kb_snapshot_reader *reader = NULL;
    assert_ok(kb_snapshot_reader_open(path, NULL, &reader));
    kb_snapshot_entry entry;
    kapasite_status status = KAPASITE_OK;
    while ((status = kb_snapshot_reader_next(reader, &entry, sizeof entry)) == KAPASITE_OK) {
        print_hex(entry.key, entry.key_size);
        print_hex(entry.value, entry.value_size);
        printf("%lld,", entry.time_left == KB_TTL_FOREVER ? 0 : (long long)entry.time_left);
        if (entry.flags & KB_SNAPSHOT_OWN_CHARGE) {
            printf("%llu", (unsigned long long)entry.charge);
        }
        printf("\n");
    }
    require(status == KAPASITE_DONE);
    kb_snapshot_reader_destroy(reader);
}

int main(int count, char **words) {
    const struct {
        const char *name;
        void (*run)(const char *path);
    } actions[] = {{"save", save}, {"check", check}, {"list", list}};
    for (size_t i = 0; count == 3 && i < COUNT_OF(actions); i++) {
        if (strcmp(words[1], actions[i].name) == 0) {
            actions[i].run(words[2]);
            return 0;
        }
    }
    fputs("usage: snapshot_sample save|check|list FILE\n", stderr);
    return 2;
}
