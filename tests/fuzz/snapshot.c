/* Reads the fuzzer's bytes as a snapshot; then as a block with sound checksums, which a fuzzer
 * would never find. What the reader gives, a restore must account for and a save must keep. */
#include "snapshot/forgery.h"

static kapasite_status walk(tape reel, uint64_t *entries) {
    counting_allocator counter;
    counting_allocator_start(&counter);
    kb_snapshot_reader *reader = NULL;
    assert_ok(kb_snapshot_reader_create(tape_read, &reel, &counter.hooks, &reader));
    kb_snapshot_entry entry;
    kapasite_status status = KAPASITE_OK;
    while ((status = kb_snapshot_reader_next(reader, &entry, sizeof entry)) == KAPASITE_OK) {
        require(entry.time_left > 0 && entry.key_size + entry.value_size < reel.size);
        ++*entries;
    }
    kb_snapshot_reader_destroy(reader);
    require(counter.bytes == 0 && counter.peak_bytes <= 3 * reel.size + 70000);
    return status == KAPASITE_DONE ? KAPASITE_OK : status;
}

static void try_snapshot(tape reel) {
    uint64_t entries = 0;
    const kapasite_status status = walk(reel, &entries);
    const subject first = make(STORE, MANUAL), second = make(STORE, MANUAL);
    kb_restore_counts counts;
    const kb_restore_options options = counting_into(&counts);
    require(play(first, reel, &options) == status);
    require(counts.restored + counts.left_out == entries && counts.restored == entries_in(first));

    const tape again = record(first);
    assert_ok(play(second, again, NULL));
    require_same(first, second);
    end(first);
    end(second);
    free(again.bytes);
    free(reel.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size > 1) {
        tape raw = {.most_per_read = data[size - 1]};
        assert_ok(tape_write(&raw, data, size));
        try_snapshot(raw);
        try_snapshot(forge(0, data + 1, size - 1, data[0]));
    }
    return 0;
}
