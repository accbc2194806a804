#include "cache/sighting.h"

#include "cache/holding.h"
#include "ttl/removal.h"

kb_sighting kb_sight(kb_shard *shard, kb_record *record, unsigned char *copy) {
    kb_sighting sighting = {.entry = kb_describe(&shard->store, record, KB_CAUSE_NONE),
                            .has_charge = record->has_charge};
    if (record->spilled) {
        sighting.held = kb_block_hold(shard, record, 1);
    } else {
        sighting.entry.key = memcpy(copy, record->body, kb_sighting_copy_size(record));
        sighting.entry.value = copy + kb_padded(record->key_size);
    }
    return sighting;
}

/* A block that is held is never overwritten or reused. */
bool kb_sighting_has_value(const kb_sighting *sighting, kb_record *record) {
    if (sighting->held != NULL || record->spilled) {
        return record->spilled && kb_spill_pin(kb_record_spill(record)) == sighting->held;
    }
    const kb_body body = kb_record_body(record);
    return body.value_size == sighting->entry.value_size &&
           memcmp(body.value, sighting->entry.value, body.value_size) == 0;
}

void kb_sighting_end(const kb_sighting *sighting) {
    if (sighting->held != NULL) {
        kb_let_go(sighting->held);
    }
}
