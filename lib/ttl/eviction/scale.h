/* How eviction weighs size.
 *
 * A miss costs about the same whatever the value's size, so an entry of twice the **weight** has to
 * be used twice as often to stay. Its weight is what it takes of the limit that is in the way.
 *
 * The **heavy** weight is that of the victim that a typical evicted byte came from. The hand takes
 * a credit from a heavy entry at each pass, and from one of a tenth the weight at every tenth. No
 * entry counts its passes: the hand's time, multiplied by the weight, says whether this one is due.
 * Where all weigh the same, all are heavy, and nothing changes. */
#ifndef KAPASITE_TTL_EVICTION_SCALE_H
#define KAPASITE_TTL_EVICTION_SCALE_H

#include "ttl/index/table.h"

enum {
    /* The heavy weight is at most so many means, which bounds the passes for each eviction. */
    KB_MOST_MEANS = 64,
    KB_VICTIMS_WEIGHED = 256, /* about so many of the latest decide it */
    KB_VICTIMS_BETWEEN_SETTINGS = 64,
    KB_TABLE_BYTES_FOR_ENTRY = 16,
};

/* All zeros is one on which every entry weighs 1. */
typedef struct kb_scale {
    kb_resource resource;
    uint32_t victims_left;   /* until it is set again */
    double weights, squares; /* of recent victims, as decaying sums */
    uint64_t mean, heavy;
    /* In 2^-64 of the time in which an entry of weight 1 loses a credit. */
    uint64_t time, lap, step;
} kb_scale;

static inline uint64_t kb_weight_of(const kb_scale *scale, const kb_table *table,
                                    kb_record *record) {
    if (scale->resource != KB_BYTES) {
        return scale->resource == KB_CHARGED ? kb_charge_of(table, record) : 1;
    }
    const uint64_t spill =
        kb_is_spilled(record) ? kb_record_spill(&table->slabs, record)->block.size : 0;
    return KB_TABLE_BYTES_FOR_ENTRY + sizeof *record + kb_body_size(record->header) + spill;
}

/* Readies it to choose a victim for want of `resource`. The table holds an entry. */
static inline void kb_scale_set(kb_scale *scale, kb_table *table, kb_resource resource) {
    if (scale->resource == resource && (scale->victims_left != 0 || resource == KB_ENTRIES)) {
        return;
    }
    if (scale->resource != resource) {
        *scale = (kb_scale){.resource = resource};
    }
    const uint64_t entries = table->entries.used;
    scale->mean = kapasite_max(kb_quota_for(table, resource)->used / entries, 1);
    const double typical = scale->weights > 0 ? scale->squares / scale->weights : 0;
    const double most =
        (double)kapasite_min(scale->mean, UINT64_MAX / 2 / KB_MOST_MEANS) * KB_MOST_MEANS;
    scale->heavy = kapasite_max((uint64_t)(typical < most ? typical : most), (scale->mean + 1) / 2);
    scale->lap = UINT64_MAX / scale->heavy;
    scale->step = scale->lap / entries;
    scale->victims_left = (uint32_t)kapasite_min(entries / KB_VICTIMS_BETWEEN_SETTINGS + 1,
                                                 KB_VICTIMS_BETWEEN_SETTINGS);
}

/* The hand passes an entry. Returns whether it is due to lose a credit, or else to go. */
static inline bool kb_scale_pass(kb_scale *scale, uint64_t weight, kb_ref ref) {
    scale->time += scale->step;
    const uint64_t phase = scale->time * weight + ref * UINT64_C(0x9e3779b97f4a7c15);
    return weight >= scale->heavy || phase < scale->lap * weight;
}

static inline void kb_scale_note_victim(kb_scale *scale, uint64_t weight) {
    if (scale->resource != KB_ENTRIES) {
        scale->weights += (double)weight - scale->weights / KB_VICTIMS_WEIGHED;
        scale->squares += (double)weight * (double)weight - scale->squares / KB_VICTIMS_WEIGHED;
        scale->victims_left = weight / 2 > scale->heavy ? 0 : scale->victims_left - 1;
    }
}

#endif
