#include "study/service/subject.h"

static void set_on_parts(kk_service *draft, kk_setting setting) {
    const uint32_t last = setting.at.id != 0 ? setting.at.id : kk_count_of(draft, setting.at.part);
    for (kk_field_ref at = setting.at; at.id <= last; at.id++) {
        if (at.id != 0 && kk_has_field(draft, at)) {
            kk_set_field(draft, at, setting.value);
            kk_cancel_changes(draft, at);
        }
    }
}

/* An autoscaler would have followed the traffic's growth, which is no spike. */
void kk_make_variant(kk_service *draft, kk_variant variant) {
    for (size_t i = 0; i < variant.count; i++) {
        set_on_parts(draft, variant.settings[i]);
    }
    kk_service_change *changes = kk_parts_to_alter(draft, KK_PART_CHANGE);
    for (uint32_t id = 1; variant.without_incidents && id <= kk_count_of(draft, KK_PART_CHANGE);
         id++) {
        changes[id].kind = kk_is_incident(&changes[id]) ? 0 : changes[id].kind;
    }
    if (variant.traffic != 1) {
        kk_scale_traffic(draft, 0, variant.traffic);
        set_on_parts(draft, (kk_setting){kk_field_of(KK_PART_POOL, 0, "autoscale.settled"), 1});
    }
}
