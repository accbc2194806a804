/** @file
 * Reading and setting a model's fields by name.
 *
 * The names are those of the model file, such as "workers", "max-wait" and "breaker.pause". A value
 * is a number: a time is in turns, a rate is per turn, a share is 1 for all, and a switch is 0 or
 * 1. A limit that is lifted is `INFINITY`, and so is a "work-share" that was never given.
 *
 * ```c
 * double second;
 * kk_service_get(model, KK_PART_SERVICE, 0, "second", &second);
 * uint32_t users = kk_service_find(model, KK_PART_TRAFFIC, "users", 5);
 * kk_service_set(model, KK_PART_TRAFFIC, users, "rate", 50 / second);
 * ```
 *
 * A field that has no effect without another, as "backoff" has none without "retries", may be set
 * all the same, so the order of settings does not matter. kk_service_check() judges the whole.
 *
 * **Errors:** besides those that it lists, a function gives #KAPASITE_ERR_INVALID for a NULL
 * pointer, a part that the model does not have, or a model that has refused a part; and
 * #KAPASITE_NOT_FOUND for a field that the part does not have. That status is positive, so compare
 * with #KAPASITE_OK. These errors change nothing.
 */
#ifndef KAPASITE_SERVICE_FIELDS_H
#define KAPASITE_SERVICE_FIELDS_H

#include <kapasite/service_model.h>

/** What a field's value is. Later releases may add more. */
enum kk_unit {
    KK_UNIT_NUMBER = 0, /**< A plain number. */
    KK_UNIT_COUNT = 1,  /**< A whole number. */
    KK_UNIT_SHARE = 2,  /**< A share, where 1 is all. */
    KK_UNIT_TIME = 3,   /**< A whole number of turns. */
    KK_UNIT_RATE = 4,   /**< So many a turn. */
    KK_UNIT_SWITCH = 5, /**< 0 for off, and 1 for on. */
    KK_UNIT_CHOICE = 6, /**< An index into kk_field_info::choices. */
    KK_UNIT_POOL = 7,   /**< A pool's id, or 0 for none. */
    /** A kk_duration. To kk_service_set() it is a fixed time, and to kk_service_get() its mean. */
    KK_UNIT_DURATION = 8,
    KK_UNIT_CORES = 9, /**< Cores, with any fraction. */
    KK_UNIT_COST = 10  /**< So much a month. */
};

/** Bits of kk_field_info::flags. */
enum kk_field_flag {
    KK_FIELD_LIMIT = 1 /**< It is a limit, which `INFINITY` lifts. */
};

/** What there is to know about a field. Its texts are static. */
typedef struct kk_field_info {
    uint32_t filled_size; /**< How many bytes of this struct hold data. */
    uint32_t flags;       /**< Bits of #kk_field_flag. */
    uint32_t unit;        /**< A #kk_unit. */
    uint32_t change;      /**< The #kk_service_change_kind that sets it during a run, or 0. */

    double least; /**< The least value that it takes. */
    double most;  /**< The greatest, apart from a limit's `INFINITY`. */
    double usual; /**< Its value in a part that leaves it out. */

    const char *name; /**< Such as "max-wait". Those of one group share a start: "breaker.pause". */
    const char *needs;          /**< The name of a field without which it has no effect, or NULL. */
    const char *const *choices; /**< The words of a #KK_UNIT_CHOICE, and then NULL; else NULL. */
    const void *reserved_pointer; /**< NULL. */
} kk_field_info;

/** Describes field number `index`, from 0, of a kind of part. O(fields).
 * @param service The model, whose "second" gives the usual value of a time.
 * @param part A #kk_part.
 * @param index The numbers may differ between releases.
 * @param out,out_size Receive the description.
 * @return #KAPASITE_OK; #KAPASITE_DONE past the last.
 */
KAPASITE_API kapasite_status kk_service_field(const kk_service *service, uint32_t part,
                                              uint64_t index, kk_field_info *out, size_t out_size);

/** Reads a field of the part with that #kk_part and id. A step's id comes from
 * kk_service_next_step(). It has "work" or "wait" if it is of that kind, and the options of a call
 * if it makes one. Traffic that arrives in another way has 0 for its "rate" or "clients". O(fields
 * + samples).
 * @return #KAPASITE_OK.
 */
KAPASITE_API kapasite_status kk_service_get(const kk_service *service, uint32_t part, uint32_t id,
                                            const char *field, double *out);

/** Sets a field. Giving traffic a "rate" or "clients" makes its requests arrive that way. The
 * "rate" of a traffic with a curve is the curve's mean, so setting it scales the curve.
 *
 * The whole service, with id 0, has the field "second": how many turns a second has. Set it before
 * adding any part. Defaults that are real times, such as a breaker's pause, follow from it; they
 * take a turn for a microsecond if it is not set. O(fields).
 * @return #KAPASITE_OK; #KAPASITE_ERR_INVALID or #KAPASITE_ERR_LIMIT for a value out of range.
 */
KAPASITE_API kapasite_status kk_service_set(kk_service *service, uint32_t part, uint32_t id,
                                            const char *field, double value);

/** Reads a #KK_UNIT_DURATION. Its samples last until the model is changed or destroyed. O(fields).
 * @return #KAPASITE_OK.
 */
KAPASITE_API kapasite_status kk_service_get_duration(const kk_service *service, uint32_t part,
                                                     uint32_t id, const char *field,
                                                     kk_duration *out);

/** Sets a #KK_UNIT_DURATION to a copy of `duration`. O(fields + samples).
 * @return As kk_service_set(); #KAPASITE_ERR_NO_MEMORY, which sticks as a refusal does.
 */
KAPASITE_API kapasite_status kk_service_set_duration(kk_service *service, uint32_t part,
                                                     uint32_t id, const char *field,
                                                     const kk_duration *duration);

/** Replaces the operations that a traffic calls with a copy of `mix`. O(count).
 * @return As kk_service_set_duration().
 */
KAPASITE_API kapasite_status kk_service_set_mix(kk_service *service, uint32_t traffic,
                                                const kk_mix_entry *mix, size_t count);

/** Makes a traffic replay a copy of `arrivals`. Any of them that names no operation needs the
 * traffic to have a mix. O(count).
 * @return As kk_service_set_duration().
 */
KAPASITE_API kapasite_status kk_service_set_arrivals(kk_service *service, uint32_t traffic,
                                                     const kk_arrival *arrivals, size_t count);

/** Makes a traffic's rate follow a copy of `curve`, at the curve's own mean. Its requests come at
 * random, unless they were paced. With a `count` of 0, the rate becomes level at its mean.
 * O(count).
 * @return As kk_service_set_duration().
 */
KAPASITE_API kapasite_status kk_service_set_curve(kk_service *service, uint32_t traffic,
                                                  const kk_rate_point *curve, size_t count);

/** Replaces a pool's policies for one #kk_scaling_direction with a copy of `policies`. The rest of
 * a behavior is fields, such as "autoscale.behavior.scaleDown.stabilizationWindowSeconds".
 * O(count).
 * @return As kk_service_set_duration().
 */
KAPASITE_API kapasite_status kk_service_set_policies(kk_service *service, uint32_t pool,
                                                     uint32_t direction,
                                                     const kk_scaling_policy *policies,
                                                     size_t count);

/** Multiplies a traffic, or all but probes for an id of 0, as kk_service_capacity() does: its rate,
 * its curve or its clients, the changes to them, and the speed of a replay. O(traffics + changes).
 * @param service,traffic The model, and the id.
 * @param factor From 2^-48 to 2^48.
 * @return #KAPASITE_OK.
 */
KAPASITE_API kapasite_status kk_service_scale_traffic(kk_service *service, uint32_t traffic,
                                                      double factor);

#endif
