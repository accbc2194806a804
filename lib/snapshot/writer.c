#include "snapshot/writer.h"

#include <errno.h>

static void emit(kb_snapshot_writer *writer, const unsigned char *bytes, size_t size) {
    if (writer->status == KAPASITE_OK && size > 0) {
        writer->status = writer->write(writer->context, bytes, size);
        writer->cause = errno;
    }
}

static void emit_buffer(kb_snapshot_writer *writer, const unsigned char *end) {
    emit(writer, writer->buffer, (size_t)(end - writer->buffer));
}

/* Follows a part with its checksum, and returns the end of that. */
static unsigned char *seal(kb_snapshot_writer *writer, unsigned char *part, size_t size) {
    writer->checksum = kb_checksum(part, size, writer->checksum);
    return kb_put_number(part + size, writer->checksum);
}

static unsigned char *put_sealed_number(kb_snapshot_writer *writer, unsigned char *at,
                                        uint64_t number) {
    kb_put_number(at, number);
    return seal(writer, at, KB_NUMBER_SIZE);
}

void kb_writer_begin(kb_snapshot_writer *writer, uint32_t flags, int64_t saved_at_ms) {
    unsigned char *at = writer->buffer;
    at = kb_put_number(at, kb_load_little_endian((const unsigned char *)KB_SNAPSHOT_MAGIC));
    at = kb_put_number(at, (uint64_t)flags << 32 | KB_SNAPSHOT_VERSION);
    kb_put_number(at, (uint64_t)saved_at_ms);
    emit_buffer(writer, seal(writer, writer->buffer, KB_HEADER_SIZE));
}

static void emit_gathered(kb_snapshot_writer *writer) {
    if (writer->gathered > 0) {
        unsigned char *entries = put_sealed_number(writer, writer->buffer, writer->gathered);
        emit_buffer(writer, seal(writer, entries, writer->gathered));
        writer->gathered = 0;
    }
}

static void emit_large(kb_snapshot_writer *writer, const kb_saved *entry) {
    unsigned char *lead = writer->buffer + KB_BLOCK_START;
    const size_t lead_size = (size_t)(kb_put_lead(lead, entry) - lead);
    put_sealed_number(writer, writer->buffer, lead_size + entry->key.size + entry->value.size);
    emit_buffer(writer, lead + lead_size);
    emit(writer, entry->key.data, entry->key.size);
    emit(writer, entry->value.data, entry->value.size);

    XXH64_state_t state;
    XXH64_reset(&state, writer->checksum);
    XXH64_update(&state, lead, lead_size);
    XXH64_update(&state, entry->key.data, entry->key.size);
    XXH64_update(&state, entry->value.data, entry->value.size);
    writer->checksum = XXH64_digest(&state);
    emit_buffer(writer, kb_put_number(writer->buffer, writer->checksum));
}

void kb_writer_add_to_new_block(kb_snapshot_writer *writer, const kb_saved *entry) {
    emit_gathered(writer);
    if (kb_writer_has_room(writer, entry)) {
        kb_writer_gather(writer, entry);
    } else {
        emit_large(writer, entry);
    }
}

kapasite_status kb_writer_end(kb_snapshot_writer *writer) {
    emit_gathered(writer);
    unsigned char *count = put_sealed_number(writer, writer->buffer, 0);
    emit_buffer(writer, put_sealed_number(writer, count, writer->entries));
    return writer->status;
}
