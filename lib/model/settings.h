/* Getting and setting the fields of a model's parts. The public calls by name are these, once they
 * have checked their arguments; a study makes its variants with them, in a draft. */
#ifndef KAPASITE_MODEL_SETTINGS_H
#define KAPASITE_MODEL_SETTINGS_H

#include "model/model.h"

/* One field of one part. */
typedef struct kk_field_ref {
    uint32_t part, id;
    const kk_field *field;
} kk_field_ref;

/* `name` is a field of that kind of part. O(fields), so keep the result. */
kk_field_ref kk_field_of(uint32_t part, uint32_t id, const char *name);

/* Steps differ in which fields they have. */
bool kk_has_field(const kk_service *model, kk_field_ref at);

double kk_get_field(const kk_service *model, kk_field_ref at);

/* `value` is in the field's range. */
void kk_set_field(kk_service *model, kk_field_ref at, double value);

/* Keeps a field as it is for the whole run: the changes to it get kind 0. */
void kk_cancel_changes(kk_service *draft, kk_field_ref at);

/* As kk_service_scale_traffic(). */
void kk_scale_traffic(kk_service *model, uint32_t traffic, double factor);

/* The change that ends a setting with an `until`. It restores the latest setting of that field that
 * is still in force, or else the model's own value. O(changes). */
kk_service_change kk_end_of_setting(const kk_service *model, const kk_service_change *setting);

#endif
