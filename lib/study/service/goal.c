#include "study/service/goal.h"

#include "model/checks.h"
#include "sim/service/engine/readout.h"
#include "study/target.h"

#define FIRST_TARGET_SIZE KAPASITE_SIZE_THROUGH(kk_service_target, max_failed_share)

kapasite_fault kk_goal_target(const kk_service_goal *goal, size_t index, kk_pool_target *target,
                              kk_service_target *about) {
    const void *given = (const unsigned char *)goal->targets + index * (size_t)goal->target_size;
    uint32_t size = 0;
    memcpy(&size, given, sizeof size);
    if (size != goal->target_size) {
        return kapasite_invalid("target_size: must be each target's struct_size");
    }
    const kapasite_fault fault =
        kapasite_struct_in(about, sizeof *about, given, FIRST_TARGET_SIZE,
                           KK_TARGET_MEAN | KK_TARGET_FAILED_SHARE | KK_TARGET_INCLUSIVE);
    if (fault.text != NULL) {
        return fault;
    }
    return kk_target_read(target, &(kk_pool_target){.struct_size = sizeof *target,
                                                    .flags = about->flags,
                                                    .measure = about->measure,
                                                    .reserved = about->reserved,
                                                    .quantile = about->quantile,
                                                    .limit = about->limit,
                                                    .max_failed_share = about->max_failed_share,
                                                    .max_workers = goal->max_workers});
}

static kapasite_fault check_goal_target(const kk_service_goal *goal, size_t index,
                                        const kk_service *model) {
    kk_pool_target target;
    kk_service_target about = {0};
    const kapasite_fault fault = kk_goal_target(goal, index, &target, &about);
    const kapasite_status status = kk_part_check(model, about.part, about.id, true);
    return fault.text != NULL || status == KAPASITE_OK
               ? fault
               : (kapasite_fault){status, "part, id: name no traffic, operation or pool"};
}

static kapasite_fault check_sized_pools(const kk_service_goal *goal, const kk_service *model) {
    if (goal->pool_count != 0 && goal->pools == NULL) {
        return kapasite_invalid("pools: is NULL");
    }
    bool is_named[KK_MAX_PARTS + 1] = {false};
    for (size_t i = 0; i < goal->pool_count; i++) {
        const uint32_t id = goal->pools[i];
        if (id == 0 || id > kk_count_of(model, KK_PART_POOL) || is_named[id]) {
            return kapasite_invalid("pools: each must name a pool, once");
        }
        is_named[id] = true;
    }
    return KAPASITE_NO_FAULT;
}

kapasite_fault kk_goal_read(kk_service_goal *goal, const kk_service_goal *given,
                            const kk_service *model) {
    kapasite_fault fault = kapasite_struct_in(
        goal, sizeof *goal, given, KAPASITE_SIZE_THROUGH(kk_service_goal, max_workers), 0);
    if (fault.text != NULL || model == NULL) {
        return fault.text != NULL ? fault : kapasite_invalid("service: is NULL");
    }
    const kapasite_fault faults[] = {
        kk_count_check(goal->target_count, 1, KK_MAX_PARTS, "targets: there must be 1 to 4096"),
        kk_invalid_if(goal->targets == NULL, "targets: is NULL"),
        kk_invalid_if(goal->target_size < FIRST_TARGET_SIZE ||
                          goal->target_size > KAPASITE_MAX_STRUCT_SIZE,
                      "target_size: must be sizeof(kk_service_target)"),
    };
    fault = KK_FIRST_FAULT(faults);
    for (size_t i = 0; fault.text == NULL && i < goal->target_count; i++) {
        fault = check_goal_target(goal, i, model);
    }
    return fault.text != NULL ? fault : check_sized_pools(goal, model);
}

const char *kk_service_goal_check(const kk_service *service, const kk_service_goal *goal) {
    kk_service_goal local;
    return kk_goal_read(&local, goal, service).text;
}
