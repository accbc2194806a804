/* Finds the stretches of time in which a pool was clearly slower, or quicker, than it usually is.
 */
#ifndef KAPASITE_FIT_MEASURE_SPELLS_H
#define KAPASITE_FIT_MEASURE_SPELLS_H

#include "fit/measure/batch.h"

typedef struct kk_spell {
    double from, until; /* on the measurements' clock */
    double slowness;
    uint32_t pool;
} kk_spell;

typedef KAPASITE_LIST(kk_spell) kk_spells;

/* The batch has been compared. Adds its spells to the list, and takes them out of its times. */
bool kk_find_spells(kapasite_arena *arena, kk_call_batch *batch, uint32_t pool, kk_spells *spells);

#endif
