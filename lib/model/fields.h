/* The table of a model's fields. Whatever handles fields reads it: the checks of a part, getting
 * and setting by name, scheduled changes, a study's variants and, through kk_service_field(), the
 * model file. A new field needs its member in a public struct, and its row in fields.c.
 *
 * A field's value is a double, with INFINITY for a lifted limit. A part keeps it as its public
 * struct does: as 0 for no limit or, where 0 is a real value, beside a flag that says it is set. */
#ifndef KAPASITE_MODEL_FIELDS_H
#define KAPASITE_MODEL_FIELDS_H

#include "core/compiler.h"
#include "model/duration.h"

#include <kapasite/service_fields.h>

/* The struct that holds a field. The others go by their kk_part. */
enum {
    KK_CALL_OPTIONS = KK_PART_STEP + 1, /* which traffic and steps both have */
    KK_STEP_OPTIONS,                    /* those of a kk_call_options that only steps take */
    KK_SCALE_UP,                        /* a pool's two kk_scaling_rules */
    KK_SCALE_DOWN
};

typedef enum kk_storage {
    KK_AS_DOUBLE,
    KK_AS_UINT32,
    KK_AS_UINT64,
    KK_AS_DURATION,
    KK_AS_FLAG /* nothing but the bit */
} kk_storage;

typedef struct kk_field {
    const char *name;
    uint32_t holder;
    enum kk_unit unit;
    kk_storage storage;
    uint32_t flag; /* in the struct's `flags`: the value itself, or that it is set */
    size_t offset;

    double least, most;
    bool is_limit;
    double usual;       /* what a struct's 0, or a missing flag, stands for; a time is in seconds */
    uint32_t step_kind; /* the only kind of step that has it, or 0 */
    uint32_t change;    /* the kk_service_change_kind that sets it, or 0 */
    const char *needs;
    const char *const *choices;

    const char *fault; /* about the struct's member, for a value out of range */
    const kk_duration_texts *duration_faults;
} kk_field;

/* The fields that the service as a whole has. */
typedef struct kk_model_settings {
    uint32_t struct_size, flags;
    double second; /* in turns; 0 if the model does not say */
} kk_model_settings;

/* A kind of part's fields, in turn: start from NULL, and stop at NULL. */
const kk_field *kk_next_field(uint32_t part, const kk_field *field);

/* Each is NULL if there is none. */
const kk_field *kk_field_named(uint32_t part, const char *name);
const kk_field *kk_field_changed_by(uint32_t change_kind);

/* Whether the field takes `value`. */
kapasite_fault kk_value_check(const kk_field *field, double value, const char *text);

/* `holder` is the struct that the field is in. `value` has been checked. */
double kk_field_load(const kk_field *field, const void *holder);
void kk_field_store(const kk_field *field, void *holder, double value);

static inline kk_duration *kk_duration_in(const kk_field *field, const void *holder) {
    return (kk_duration *)(void *)((char *)kapasite_without_const(holder) + field->offset);
}

/* The value of a field that a part leaves out. `second` is in turns. */
double kk_usual_value(const kk_field *field, double second);

/* These two take a caller's struct, and `kind` says which. The first checks each field's range. */
kapasite_fault kk_fields_check(uint32_t kind, const void *holder);
void kk_fields_fill_defaults(uint32_t kind, void *holder, double second);

/* The bits of the struct's `flags` that its fields use. */
uint32_t kk_field_flags(uint32_t kind);

#endif
