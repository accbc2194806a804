/* The public reader. */
#include "core/allocator.h"
#include "snapshot/reader.h"

static kapasite_status create_reader(kb_snapshot_source source, const kapasite_allocator *given,
                                     kb_snapshot_reader **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_snapshot_reader opened;
    kapasite_status status = kapasite_allocator_check(given).status;
    if (status == KAPASITE_OK) {
        status = kb_reader_open(&opened, source, kapasite_allocator_or_default(given));
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    *out = kapasite_allocate(&opened.allocator, sizeof opened);
    if (*out == NULL) {
        kb_reader_close(&opened);
        return KAPASITE_ERR_NO_MEMORY;
    }
    **out = opened;
    return KAPASITE_OK;
}

kapasite_status kb_snapshot_reader_open(const char *path, const kapasite_allocator *allocator,
                                        kb_snapshot_reader **out) {
    return create_reader((kb_snapshot_source){.path = path}, allocator, out);
}

kapasite_status kb_snapshot_reader_create(kb_snapshot_read_fn read, void *context,
                                          const kapasite_allocator *allocator,
                                          kb_snapshot_reader **out) {
    return create_reader((kb_snapshot_source){.read = read, .context = context}, allocator, out);
}

void kb_snapshot_reader_destroy(kb_snapshot_reader *reader) {
    if (reader != NULL) {
        kb_snapshot_reader closing = *reader;
        kapasite_release(&closing.allocator, reader, sizeof closing);
        kb_reader_close(&closing);
    }
}

kapasite_status kb_snapshot_reader_next(kb_snapshot_reader *reader, kb_snapshot_entry *out,
                                        size_t out_size) {
    if (reader == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    if (reader->is_in_call) {
        return KAPASITE_ERR_REENTRY;
    }
    kb_saved saved;
    reader->is_in_call = true;
    const size_t count = kb_reader_take(reader, &saved, 1);
    reader->is_in_call = false;
    if (count == 0) {
        return reader->status;
    }
    const kb_snapshot_entry entry = {
        .flags = saved.has_charge ? KB_SNAPSHOT_OWN_CHARGE : 0,
        .key = saved.key.data,
        .key_size = saved.key.size,
        .value = saved.value.data,
        .value_size = saved.value.size,
        .time_left = saved.time_left,
        .charge = saved.has_charge ? saved.charge : saved.key.size + saved.value.size,
    };
    kapasite_struct_out(out, out_size, &entry, sizeof entry);
    return KAPASITE_OK;
}

kapasite_status kb_snapshot_reader_info(const kb_snapshot_reader *reader, kb_snapshot_info *out,
                                        size_t out_size) {
    if (reader == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_struct_out(out, out_size, &reader->info, sizeof reader->info);
    return KAPASITE_OK;
}
